/* The operation skeletonize. A tile takes one iteration in each sweep, and a whole frame takes all. */
#include "kernels/bits.h"
#include "ops/skeleton/thin.cl"
#include "ops/voxel/calc.h"

VXM_DECLARE_KERNEL(thin);
static const vxm_kernel kernel = {VXM_KERNEL(thin, thin_params)};

static const int32_t directions[][3] = {{0, -1, 0}, {0, 1, 0}, {1, 0, 0}, {-1, 0, 0}, {0, 0, 1}, {0, 0, -1}};

static vxm_bit_grid grid_around(const vxm_node *node, const vxm_box *box)
{
    const vxm_box around = vxm_node_need(node, 0, box, false);
    return vxm_grid_of(&around);
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    const vxm_bit_grid grid = grid_around(node, box);
    return THIN_HEADER_WORDS + 2 * vxm_grid_words(&grid);
}

static vxm_status peel(const vxm_tile_context *context, const vxm_bit_grid *grid, const int32_t direction[3])
{
    thin_params params = {*grid, THIN_MARK, {direction[0], direction[1], direction[2]}};
    VXM_TRY(vxm_launch_words(context, &params, grid, 600));
    params.phase = THIN_DELETE;
    for (int turn = 0; turn < 8; turn++) {
        for (int axis = 0; axis < 3; axis++)
            params.first[axis] = (grid->first[axis] + (turn >> axis)) & 1;
        const int64_t items[] = {grid->words, (grid->side[VXM_Y] - params.first[VXM_Y] + 1) / 2,
                                 (grid->side[VXM_Z] - params.first[VXM_Z] + 1) / 2};
        VXM_TRY(vxm_launch_items(context, &params, items, 300));
    }
    return VXM_OK;
}

static vxm_status thin_tile(vxm_tile_context *context)
{
    const vxm_bit_grid grid = grid_around(context->node, &context->box);
    const bool whole = vxm_is_whole_frame(context->node, &context->box);
    uint32_t found = 0;
    VXM_TRY(vxm_clear(context, 0, THIN_HEADER_WORDS));
    VXM_TRY(vxm_launch_words(context, &(thin_params){grid, .phase = THIN_PACK}, &grid, 100));
    do {
        VXM_TRY(vxm_clear(context, 0, THIN_FLAGS));
        for (int i = 0; i < (context->node->info.size[VXM_Z] > 1 ? 6 : 4); i++)
            VXM_TRY(peel(context, &grid, directions[i]));
        VXM_TRY(vxm_fetch(context, THIN_DELETED, 1, &found));
    } while (whole && found);
    VXM_TRY(vxm_launch_voxels(context, &(thin_params){grid, .phase = THIN_UNPACK}, 8));
    VXM_TRY(vxm_fetch(context, THIN_CHANGED, 1, &found));
    context->changed = found && !whole;
    return VXM_OK;
}

/* Over the turns of one direction the parity of x changes seven times, that of y three times and that of z once, and
 * marking reaches one further. A plane has four turns, and four directions. */
static vxm_status build_skeletonize(vxm_graph *graph, const vxm_args *args, vxm_node *mask, vxm_node **result)
{
    (void)args;
    const bool deep = mask->info.size[VXM_Z] > 1;
    const vxm_work work = {"skeletonize",
                           &kernel,
                           .cost = 100,
                           .reads.halo = {deep ? 6 * 8 : 4 * 4, deep ? 6 * 4 : 4 * 2, 6 * 2},
                           .compute = thin_tile,
                           .workspace.words = workspace_words,
                           .schedule = {.iterates = true, .launches = 56}};
    VXM_TRY(vxm_calc_of(graph, mask, NULL, vxm_phrase_of("abs(a) > 0"), &mask));
    return vxm_add_map(graph, &work, (vxm_node *[]){mask, NULL}, &mask->info, result);
}

const vxm_operation vxm_op_skeletonize = {
    .name = "skeletonize",
    .alias = "skeletonise",
    .category = VXM_SEGMENTATION,
    .summary = "Thin a mask to the lines through its middle",
    .details = "The method of Lee, Kashyap and Chu, as in Fiji's Skeletonize (2D/3D). It keeps the objects, their "
               "loops and their cavities; a cavity leaves a shell, so fill holes first. "
               "Voxels are deleted in another order than there, so a line may lie a voxel aside. It counts voxels: "
               "resample a stack whose voxels are far from cubes. "
               "Beyond the edge is background. The result is a uint8 mask, which branches measures.",
    .example = "skeletonize mask.tif skeleton.tif",
    .inputs = vxm_mask_input,
    .outputs = vxm_mask_output,
    .build = build_skeletonize,
};
