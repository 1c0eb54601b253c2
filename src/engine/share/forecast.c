/* What a dry run says of a shared job. It plans the box in the middle of each pass, and guesses the rest. */
#include "engine/share/part.h"

enum { LIKELY_SWEEPS = 4 };
#define PACKED_SHARE 0.03 /* of the bytes of labels and masks */
#define VOXELS_A_ROW 5e3  /* of a table of objects */
#define SECONDS_A_ROW 5e-7

int vxm_likely_runs(const vxm_shared_node *own)
{
    if (!vxm_ends_loop(own))
        return 1;
    const vxm_loop *loop = own->loop;
    return loop->goes_on ? loop->most_iterations - loop->iteration
                         : VXM_MAX(VXM_MAX(LIKELY_SWEEPS, own->node->work.schedule.sweeps), loop->iteration);
}

static int64_t likely_bytes(const vxm_shared_node *own)
{
    const vxm_info *info = &own->node->info;
    return own->stored ? (int64_t)((double)vxm_info_bytes(info) * (vxm_is_likely_sparse(info) ? PACKED_SHARE : 1)) : 0;
}

static vxm_status add_bytes_read(void *bytes, vxm_shared_node *own, bool is_computed)
{
    *(int64_t *)bytes += is_computed ? 0 : likely_bytes(own);
    return VXM_OK;
}

static vxm_status forecast_pass(vxm_shared_part *part, vxm_shared_node *own)
{
    vxm_sharing_record *facts = part->facts;
    int64_t read = 0, held = 0;
    if (vxm_ends_loop(own))
        own->loop->iteration = 0;
    facts->passes += vxm_likely_runs(own);
    VXM_TRY(vxm_visit_pass(own, false, add_bytes_read, &read));
    for (const vxm_shared_node *earlier = part->division->nodes; earlier <= own; earlier++)
        held += earlier->last_use >= own->number ? likely_bytes(earlier) : 0;
    facts->read_bytes += vxm_likely_runs(own) * read;
    facts->written_bytes += vxm_likely_runs(own) * likely_bytes(own);
    facts->peak_bytes = VXM_MAX(facts->peak_bytes, held);
    own->volume = (vxm_shared_volume){.runtime = part->run->runtime, part->folder, .grid = own->grid};
    const int64_t *count = own->grid.count;
    return vxm_run_own_box(part, own, (int)((count[2] / 2 * count[1] + count[1] / 2) * count[0] + count[0] / 2), false);
}

vxm_status vxm_forecast_passes(vxm_shared_part *part)
{
    const vxm_run *run = part->run;
    vxm_shared_node *const first = part->division->nodes, *const end = first + part->division->count;
    for (vxm_shared_node *own = first; own < end; own++) {
        if (vxm_is_reduction(own->node) && own->node->work.rows.bytes)
            part->facts->merge_seconds += (double)vxm_info_voxels(&own->node->info) / VOXELS_A_ROW * SECONDS_A_ROW;
        VXM_TRY(own->has_pass ? forecast_pass(part, own) : VXM_OK);
    }
    for (const vxm_target *target = run->targets; target < run->targets + run->target_count; target++)
        VXM_TRY(vxm_visit_outputs(target, add_bytes_read, &part->facts->read_bytes));
    return VXM_OK;
}
