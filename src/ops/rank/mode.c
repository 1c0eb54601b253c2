/* The mode filter. */
#include "ops/operation.h"
#include "ops/rank/visit.h"

/* The GPU's time for one voxel grows with the neighbourhood times the different values in it. */
enum { MOST_VOXELS = 1 << 17 };

/* Beyond this, a GPU gives each output a whole group. */
enum { MOST_FOR_ONE_ITEM = 1000 };

static bool group_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    *grid = vxm_visit_grid(tile, (int[]){1, 1, 1}, group_limit, 1);
    return true;
}

VXM_DECLARE_KERNEL(mode);
static const vxm_kernel item_kernel = {VXM_KERNEL(mode, vxm_rank_params), .cpu_needs = vxm_visit_cpu_needs};
static const vxm_kernel group_kernel = {VXM_KERNEL(mode, vxm_rank_params), vxm_visit_cpu_needs, "mode_by_group",
                                        group_grid};

static vxm_status build_mode(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_neighbourhood around = vxm_neighbourhood_in(image, vxm_arg_neighbourhood(args));
    vxm_visit visit;
    VXM_TRY(vxm_start_visit(graph, "mode", around, &visit));
    vxm_rank_params *params = visit.params;
    if (params->voxels > MOST_VOXELS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "a %s of radius %d,%d,%d holds %d voxels, past mode's limit of %d (a box of radius 24 in 3D, "
                        "180 in 2D). Use a smaller radius",
                        vxm_shape_names[around.sphere], around.radius[0], around.radius[1], around.radius[2],
                        params->voxels, MOST_VOXELS);
    /* The CPU's table stays at most half full. */
    while (1 << params->slot_bits < 2 * (2 * params->voxels + params->chords + 64))
        params->slot_bits++;
    params->own_words = 2 * params->chords + 5 * (1 << params->slot_bits) / 2;
    vxm_set_visit_piece(params, params->chords > 25 ? 16 : 64, 256, 4);
    visit.work.kernel = params->voxels > MOST_FOR_ONE_ITEM ? &group_kernel : &item_kernel;
    visit.work.cost = 100 + 4.0 * params->voxels;
    return vxm_add_map(graph, &visit.work, (vxm_node *[]){image, NULL}, &image->info, result);
}

const vxm_operation vxm_op_mode = {
    .name = "mode",
    .category = VXM_RANK_FILTERS,
    .summary = "Replace each voxel by the commonest value around it, smoothing labels",
    .details =
        "Of values that tie, the lowest wins. The background 0 counts like any label. The result has the input's "
        "type and exact values. All NaNs count as one value, which loses every tie. An image of one plane is "
        "filtered in x and y only. The neighbourhood may hold up to 2^17 voxels: a box of radius 24 in 3D, 180 "
        "in 2D.",
    .example = "mode in.tif out.tif --radius 2 --shape sphere",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .build = build_mode,
};
