/* Giving a finished reconstruction the pose and the grid of an atlas. The subject keeps its own size. */
#include "ops/geometry/warp.h"
#include "ops/reconstruct/reconstruct.h"
#include "ops/register/align.h"
#include "ops/voxel/calc.h"

#include <math.h>

/* `to_atlas` takes the indices of the scene's grid to those of the atlas. */
static double share_cut_off(const vxm_scene *scene, const vxm_affine *to_atlas, const int64_t atlas_size[3])
{
    const int64_t *size = scene->grid.size;
    const float *coverage = scene->coverage;
    double all = 0, outside = 0;
    for (int64_t z = 0; z < size[2]; z++)
        for (int64_t y = 0; y < size[1]; y++)
            for (int64_t x = 0; x < size[0]; x++) {
                double at[3];
                bool inside = true;
                if (!(*coverage++ > 0))
                    continue;
                vxm_move_point(to_atlas, (double)x, (double)y, (double)z, at);
                for (int axis = 0; axis < 3; axis++)
                    inside &= at[axis] >= -0.5 && at[axis] <= (double)atlas_size[axis] - 0.5;
                all++;
                outside += !inside;
            }
    return outside / fmax(all, 1);
}

static vxm_status calc(vxm_graph *graph, const char *formula, vxm_node *a, vxm_node *b, vxm_node **result)
{
    return vxm_calc(graph, "reconstruct", formula, (vxm_node *[VXM_MAX_INPUTS]){a, b}, result);
}

/* The volume without the rim that was added around the mask. An atlas has no skull or fluid there, and these would
 * mislead the fit. */
static vxm_status cut_rim(vxm_reconstruction *r, vxm_node **result)
{
    const vxm_scene *scene = &r->scene;
    const double step = scene->grid.step;
    vxm_info info = r->grid;
    const vxm_box whole = vxm_box_of(info.size);
    vxm_buffer *buffer;
    uint8_t *outside;
    *result = r->to_align[0];
    if (scene->gaps > scene->wanted / 100) /* they would be widened too */
        return VXM_OK;
    VXM_NEW(&r->graph->owner, buffer, 1);
    VXM_NEW(&r->graph->owner, outside, vxm_lattice_voxels(&scene->grid));
    for (int64_t i = 0; i < vxm_lattice_voxels(&scene->grid); i++)
        outside[i] = !(scene->coverage[i] > 0);
    VXM_TRY(vxm_widen(r->runtime, outside, scene->grid.size, (double[]){step, step, step}, scene->dilation, 1));
    buffer->data = outside;
    info.type = VXM_UINT8;
    const vxm_store store = vxm_store_of_memory(buffer, VXM_UINT8, &whole);
    VXM_TRY(vxm_add_source(r->graph, &info, &store, result));
    return calc(r->graph, "where(b, 0, a)", r->to_align[0], *result, result);
}

static vxm_status warp_to_reference(vxm_graph *graph, const vxm_reconstruction *r, const vxm_node *map, vxm_warp *warp)
{
    *warp = (vxm_warp){.border = VXM_BORDER_ZERO, .antialias = true};
    return vxm_warp_through_world(graph, map, r->to_align[1], &r->from_output, warp);
}

static vxm_status sample(vxm_graph *graph, vxm_warp warp, const char *interpolation, vxm_node *map, vxm_node **result)
{
    warp.interpolation = vxm_find_name(interpolation, vxm_interpolation_names);
    return vxm_add_warp(graph, warp, map, result);
}

/* A cubic spline rings at the region's edge, so the result is cut at the region again, and at 0 unless the stacks have
 * negative values themselves. */
vxm_status vxm_move_to_reference(vxm_graph *graph, const vxm_reconstruction *r, vxm_node *const maps[2], int which,
                                 vxm_node **moved)
{
    const bool rings = which == VXM_VOLUME_MAP;
    const char *formula = rings && r->scene.least >= 0 ? "where(b > 0, max(a, 0), 0)" : "where(b > 0, a, 0)";
    vxm_node *region;
    vxm_warp warp;
    VXM_TRY(warp_to_reference(graph, r, maps[which], &warp));
    VXM_TRY(sample(graph, warp, "nearest", maps[VXM_COVERAGE_MAP], &region));
    VXM_TRY(sample(graph, warp, rings ? "cubic" : "linear", maps[which], moved));
    return calc(graph, formula, *moved, region, moved);
}

vxm_status vxm_align_to_reference(void *reconstruction, bool dry_run)
{
    vxm_reconstruction *r = reconstruction;
    vxm_alignment alignment = {VXM_RIGID_TO_ATLAS, .searches = true};
    vxm_node *atlas = r->to_align[1], *organ;
    const char *name = vxm_node_origin(atlas);
    vxm_affine to_atlas;
    vxm_warp warp;
    if (dry_run)
        return vxm_plan_alignment(r->graph, r->to_align[0], atlas, false);
    VXM_TRY(cut_rim(r, &organ));
    VXM_TRY(vxm_align(r->graph, organ, atlas, &alignment));
    vxm_notify(r->runtime, VXM_NOTE, "the volume correlates with %s by %.3f, and is %.2f times its size", name,
               alignment.correlation, alignment.scale);
    r->from_output = alignment.transform;
    VXM_TRY(warp_to_reference(r->graph, r, r->to_align[0], &warp));
    vxm_invert(&warp.to_input, &to_atlas);
    const double lost = share_cut_off(&r->scene, &to_atlas, atlas->info.size);
    if (lost > 0.001)
        VXM_WARN(r->runtime,
                 "%.1f%% of the region lies outside the grid of %s. To keep it, enlarge that with 'voxmill pad'",
                 100 * lost, name);
    return VXM_OK;
}
