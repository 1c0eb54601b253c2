/* The launches that merge the pieces of a whole frame. The host only adds up a count for each group of them. */
#include "ops/segment/pieces.h"

#include "kernels/bits.h"
#include "kernels/lookup.h"
#include "ops/label/components.h"
#include "ops/segment/slic.h"

VXM_DECLARE_KERNEL(pieces);
const vxm_kernel vxm_pieces_kernel = {VXM_KERNEL(pieces, pieces_params)};

static int64_t strips_along(const vxm_box *box, int axis)
{
    return vxm_divide_up(vxm_side(box, axis), PIECES_STRIP) * vxm_side(box, 1 - axis) * vxm_side(box, VXM_Z);
}

static int64_t frame_voxels(const vxm_box *box)
{
    return vxm_side(box, VXM_X) * vxm_side(box, VXM_Y) * vxm_side(box, VXM_Z);
}

/* Every voxel may be a piece. */
static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    const int64_t strips = VXM_MAX(strips_along(box, VXM_X), strips_along(box, VXM_Y));
    return vxm_is_whole_frame(node, box) ? PER_LABEL_HEADER_WORDS + 2 * frame_voxels(box) + strips : 1;
}

static int64_t mirror_words(const vxm_node *node, const vxm_box *box)
{
    return vxm_is_whole_frame(node, box) ? vxm_divide_up(frame_voxels(box), PIECES_GROUP) : 1;
}

static vxm_status for_strips(const vxm_tile_context *context, pieces_params *params, int phase, double voxel_cost)
{
    int64_t strips[3];
    for (int axis = 0; axis < 3; axis++)
        strips[axis] = vxm_divide_up(params->layout.end[axis], axis == params->layout.axis ? PIECES_STRIP : 1);
    params->phase = phase;
    return vxm_launch_items(context, params, strips, voxel_cost * PIECES_STRIP);
}

static vxm_status for_pieces(const vxm_tile_context *context, pieces_params *params, int phase, int each)
{
    params->phase = phase;
    return vxm_launch_items(context, params, (int64_t[]){vxm_divide_up(params->count, each), 1, 1}, 100.0 * each);
}

static vxm_status run_iterations(const vxm_tile_context *context, pieces_params *params)
{
    VXM_TRY(vxm_send(context, 0, PER_LABEL_HEADER_WORDS,
                     (uint32_t[PER_LABEL_HEADER_WORDS]){[PIECES_WAITING] = PIECES_NONE}));
    VXM_TRY(for_pieces(context, params, PIECES_CLEAR, 1));
    VXM_TRY(for_strips(context, params, PIECES_SUM, 60));
    VXM_TRY(for_pieces(context, params, PIECES_START, 1));
    for (;;) {
        uint32_t waited;
        VXM_TRY(vxm_fetch(context, PIECES_WAITING, 1, &waited));
        if (waited != params->iteration++)
            return VXM_OK;
        VXM_TRY(for_strips(context, params, PIECES_GAPS, 150));
        VXM_TRY(for_strips(context, params, PIECES_REGIONS, 150));
        VXM_TRY(for_pieces(context, params, PIECES_SETTLE, 1));
    }
}

/* Pieces are in the order of their first voxels, so regions are in that of their lowest pieces. */
static vxm_status number_regions(const vxm_tile_context *context, pieces_params *params)
{
    const int64_t groups = vxm_divide_up(params->count, PIECES_GROUP);
    uint32_t before = 0;
    VXM_TRY(for_pieces(context, params, PIECES_COUNT, PIECES_GROUP));
    VXM_TRY(vxm_fetch(context, params->strips, groups, context->mirror));
    for (int64_t group = 0; group < groups; group++) {
        const uint32_t count = context->mirror[group];
        context->mirror[group] = before;
        before += count;
    }
    VXM_TRY(vxm_send(context, params->strips, groups, context->mirror));
    return for_pieces(context, params, PIECES_NUMBER, PIECES_GROUP);
}

static vxm_status compute(vxm_tile_context *context)
{
    vxm_pieces *pieces = context->node->work.state;
    const int64_t *size = context->node->info.size;
    const int64_t count = pieces->counts[context->frame];
    pieces->merged = vxm_is_whole_frame(context->node, &context->box) && !context->share;
    if (!pieces->merged)
        return vxm_launch_voxels(context, &(pieces_params){.phase = PIECES_COPY}, 6);
    pieces_params params = {{.end = {(int32_t)size[VXM_X], (int32_t)size[VXM_Y], (int32_t)size[VXM_Z]},
                             .axis = context->on_gpu ? VXM_Y : VXM_X,
                             .strip = PIECES_STRIP},
                            pieces->cell_voxels,
                            .regions = PER_LABEL_HEADER_WORDS + count,
                            .strips = PER_LABEL_HEADER_WORDS + 2 * count,
                            .count = (int32_t)count};
    VXM_TRY(run_iterations(context, &params));
    VXM_TRY(number_regions(context, &params));
    params.phase = PIECES_PAINT;
    return vxm_launch_voxels(context, &params, 20);
}

vxm_status vxm_merge_pieces(vxm_graph *graph, vxm_node *clusters, vxm_node *levels, int64_t cell_voxels,
                            vxm_node **labels)
{
    vxm_pieces *pieces;
    vxm_node *unmerged, *merged;
    VXM_NEW(&graph->owner, pieces, 1);
    VXM_TRY(vxm_label(graph, clusters, &(vxm_labelling){.connectivity = 1, .by_value = true}, &unmerged));
    *pieces = (vxm_pieces){cell_voxels, .counts = vxm_label_counts(unmerged), .counted = unmerged->work.after};
    const vxm_work work = {"merge pieces",
                           &vxm_pieces_kernel,
                           .cost = 200,
                           .state = pieces,
                           .compute = compute,
                           .workspace.words = workspace_words,
                           .workspace.mirrored = true,
                           .workspace.mirror_words = mirror_words,
                           .schedule.once = true,
                           .schedule.seam_seconds = 5e-8};
    VXM_TRY(vxm_add_map(graph, &work, (vxm_node *[]){unmerged, levels, NULL}, &unmerged->info, &merged));
    vxm_lookup lookup = {"number regions", VXM_UINT32, VXM_LABELS, .identity = &pieces->merged};
    VXM_TRY(vxm_merge_in_tables(graph, pieces, merged, levels, &lookup.after));
    return vxm_add_lookup(graph, &lookup, merged, NULL, labels);
}
