/* Giving a finished reconstruction the pose and the grid of an atlas. The subject keeps its own size. */
#include "ops/geometry/warp.h"
#include "ops/reconstruct/reconstruct.h"
#include "ops/register/align.h"
#include "ops/voxel/calc.h"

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

static vxm_status calc(vxm_reconstruction *r, const char *formula, vxm_node *a, vxm_node *b, vxm_node **result)
{
    return vxm_calc(r->graph, "reconstruct", formula, (vxm_node *[VXM_MAX_INPUTS]){a, b}, result);
}

/* The volume without the rim that was added around the mask. An atlas has no skull or fluid there, and these would
 * mislead the fit. */
static vxm_status cut_rim(vxm_reconstruction *r, vxm_node **result)
{
    const vxm_scene *scene = &r->scene;
    const double step = scene->grid.step;
    vxm_info info = r->volume->info;
    const vxm_box whole = vxm_box_of(info.size);
    vxm_buffer *buffer;
    uint8_t *outside;
    *result = r->volume;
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
    r->graph->origin = r->volume;
    return calc(r, "where(b, 0, a)", r->volume, *result, result);
}

static vxm_status sample(vxm_reconstruction *r, vxm_warp warp, const char *interpolation, vxm_node **image)
{
    warp.interpolation = vxm_find_name(interpolation, vxm_interpolation_names);
    return vxm_add_warp(r->graph, warp, *image, image);
}

/* A cubic spline rings at the region's edge, so the result is cut at the region again, and at 0 unless the stacks have
 * negative values themselves. */
static vxm_status resample(vxm_reconstruction *r, vxm_warp warp)
{
    const char *formula = r->scene.least < 0 ? "where(b > 0, a, 0)" : "where(b > 0, max(a, 0), 0)";
    vxm_node *region = r->coverage;
    VXM_TRY(sample(r, warp, "nearest", &region));
    VXM_TRY(sample(r, warp, "cubic", &r->volume));
    VXM_TRY(sample(r, warp, "linear", &r->coverage));
    VXM_TRY(calc(r, formula, r->volume, region, &r->volume));
    return calc(r, "where(b > 0, a, 0)", r->coverage, region, &r->coverage);
}

vxm_status vxm_move_to_reference(vxm_reconstruction *r)
{
    const char *name = vxm_arg_of(&r->args, "reference")->text;
    vxm_alignment alignment = {VXM_RIGID_TO_ATLAS, .searches = true};
    vxm_warp warp = {.border = VXM_BORDER_ZERO, .antialias = true};
    vxm_affine to_atlas;
    vxm_node *atlas, *organ;
    VXM_TRY(vxm_narrow(r->graph, r->reference, &atlas));
    VXM_TRY(cut_rim(r, &organ));
    VXM_TRY(vxm_align(r->graph, organ, atlas, &alignment));
    vxm_notify(r->runtime, VXM_NOTE, "the volume correlates with %s by %.3f, and is %.2f times its size", name,
               alignment.correlation, alignment.scale);
    vxm_invert(&alignment.transform, &r->to_output);
    VXM_TRY(vxm_warp_through_world(r->graph, r->volume, atlas, &alignment.transform, &warp));
    vxm_invert(&warp.to_input, &to_atlas);
    const double lost = share_cut_off(&r->scene, &to_atlas, atlas->info.size);
    if (lost > 0.001)
        VXM_WARN(r->runtime,
                 "%.1f%% of the region lies outside the grid of %s. To keep it, enlarge that with 'voxmill pad'",
                 100 * lost, name);
    return resample(r, warp);
}
