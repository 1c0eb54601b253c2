/* From the mask to the list of its voxels. */
#include "base/os.h"
#include "ops/geometry/match.h"
#include "ops/stats/permute/permute.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct mask_reading {
    const vxm_info *info;
    uint64_t *bits;
    int64_t not_a_number;
} mask_reading;

static vxm_status take_mask_tile(void *state, const vxm_box *tile, const void *const *values)
{
    enum { RUN = 256 };
    mask_reading *mask = state;
    const int64_t *size = mask->info->size;
    const char *next = values[0];
    double run[RUN];
    for (int64_t row = 0; row < vxm_side(tile, VXM_Y) * vxm_side(tile, VXM_Z); row++) {
        const int64_t y = tile->first[VXM_Y] + row % vxm_side(tile, VXM_Y),
                      z = tile->first[VXM_Z] + row / vxm_side(tile, VXM_Y);
        for (int64_t x = tile->first[VXM_X]; x < tile->end[VXM_X]; x += RUN) {
            const int64_t count = VXM_MIN(tile->end[VXM_X] - x, RUN), first = x + size[0] * (y + size[1] * z);
            vxm_to_doubles(count, mask->info->type, next, run);
            next += count * vxm_type_size(mask->info->type);
            for (int64_t i = 0; i < count; i++) {
                mask->not_a_number += isnan(run[i]) != 0;
                mask->bits[(first + i) / 64] |= (uint64_t)(fabs(run[i]) > 0) << (first + i) % 64;
            }
        }
    }
    return VXM_OK;
}

static vxm_status list_voxels(vxm_owner *passing, vxm_analysis *a, vxm_node *source)
{
    const int64_t all = vxm_info_voxels(&a->grid), words = vxm_divide_up(all, 64);
    vxm_support *support = &a->study.support;
    mask_reading mask = {source ? &source->info : NULL, NULL, 0};
    uint32_t *voxels;
    memcpy(support->size, a->grid.size, sizeof support->size);
    support->count = source ? 0 : all;
    if (source) {
        VXM_NEW(passing, mask.bits, words);
        VXM_TRY(vxm_job_visit(&source, 1, NULL, &(vxm_visitor){take_mask_tile, &mask}));
        for (int64_t word = 0; word < words; word++)
            support->count += __builtin_popcountll(mask.bits[word]);
    }
    if (mask.not_a_number)
        VXM_WARN(a->runtime, "%" PRId64 " voxels of the mask are NaN, and count as outside", mask.not_a_number);
    if (!support->count)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT, "the mask %s has no voxel that is not 0. Check how it was made",
                        vxm_node_origin(source));
    VXM_TRY(vxm_check_holding(a, support->count * (int64_t)sizeof *voxels, vxm_os_free_memory() / 2,
                              "the places of the voxels"));
    VXM_NEW(&a->results, voxels, support->count);
    support->voxels = voxels;
    for (uint32_t voxel = 0; voxel < all; voxel++) {
        if (!mask.bits || mask.bits[voxel / 64] >> voxel % 64 & 1)
            *voxels++ = voxel;
    }
    return VXM_OK;
}

/* A dry run needs only the number of voxels, which reorienting keeps. */
static vxm_node *mask_for_planning(vxm_node *mask)
{
    if (mask && mask->graph->operation && strcmp(mask->graph->operation, VXM_REORIENT) == 0)
        mask = mask->graph->taken[0];
    return mask && vxm_is_stored(mask) ? mask : NULL;
}

vxm_status vxm_read_support(vxm_analysis *a, bool dry_run)
{
    vxm_owner passing = {.runtime = a->runtime};
    const vxm_status status = list_voxels(&passing, a, dry_run ? mask_for_planning(a->mask) : a->mask);
    vxm_empty(&passing);
    return status;
}
