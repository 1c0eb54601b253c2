/* Reading an image for registration. */
#include "ops/register/pyramid.h"

#include "base/elementary.h"
#include "engine/graph/evaluate.h"
#include "math/algebra.h"
#include "math/pose.h"
#include "ops/geometry/rearrange.h"
#include "ops/geometry/warp.h"

#include <math.h>
#include <string.h>

double vxm_finest_step(const vxm_info *info, double voxels)
{
    const vxm_affine world = vxm_world_of(info);
    const int axes = info->size[VXM_Z] > 1 ? 3 : 2;
    double finest = INFINITY, content = 1;
    for (int axis = 0; axis < axes; axis++) {
        finest = fmin(finest, vxm_step_length(&world, axis));
        content *= vxm_step_length(&world, axis) * (double)info->size[axis];
    }
    return fmax(finest, vxm_pow(content / voxels, 1.0 / axes));
}

/* The lattice about the centres of the image's voxels. `place` takes those to the lattice's coordinates. */
static vxm_lattice lattice_about(const vxm_info *info, const vxm_affine *place, double step)
{
    vxm_lattice lattice = {.step = step};
    for (int axis = 0; axis < 3; axis++) {
        double low = place->m[axis][3], high = low;
        for (int along = 0; along < 3; along++) {
            low += fmin(place->m[axis][along] * (double)(info->size[along] - 1), 0);
            high += fmax(place->m[axis][along] * (double)(info->size[along] - 1), 0);
        }
        lattice.size[axis] = (int64_t)fmin((high - low) / step + 1e-3, VXM_MAX_SIDE) + 1;
        lattice.origin[axis] = (low + high - (double)(lattice.size[axis] - 1) * step) / 2;
    }
    return lattice;
}

static vxm_status standardise(vxm_runtime *runtime, const vxm_node *image, vxm_pyramid *pyramid)
{
    const vxm_pyramid_level *level = pyramid->levels;
    const int64_t count = vxm_lattice_voxels(&level->lattice);
    double finite = 0, sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        finite += isfinite(level->voxels[i]) != 0;
        sum += isfinite(level->voxels[i]) ? level->voxels[i] : 0;
    }
    const double mean = pyramid->mean = sum / finite;
    for (int64_t i = 0; i < count; i++)
        squares += isfinite(level->voxels[i]) ? (level->voxels[i] - mean) * (level->voxels[i] - mean) : 0;
    const double deviation = pyramid->deviation = sqrt(squares / finite);
    if (!(deviation > 1e-6 * fabs(mean)))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s is the same everywhere, so there is nothing to register by",
                        vxm_node_origin(image));
    for (int64_t i = 0; i < count; i++)
        level->voxels[i] = isfinite(level->voxels[i]) ? (float)((level->voxels[i] - mean) / deviation) : NAN;
    return VXM_OK;
}

static vxm_status add_coarser(vxm_owner *owner, const vxm_pyramid_level *fine, vxm_pyramid_level *coarse)
{
    const int64_t *from = fine->lattice.size;
    coarse->lattice.step = 2 * fine->lattice.step;
    for (int axis = 0; axis < 3; axis++) {
        coarse->lattice.size[axis] = VXM_MAX(from[axis] / 2, 1);
        coarse->lattice.origin[axis] = fine->lattice.origin[axis] + (from[axis] > 1 ? fine->lattice.step / 2 : 0);
    }
    VXM_NEW(owner, coarse->voxels, vxm_lattice_voxels(&coarse->lattice));
    return VXM_OK;
}

static void halve(const vxm_pyramid_level *fine, const vxm_pyramid_level *coarse)
{
    const int64_t *from = fine->lattice.size, *size = coarse->lattice.size;
    const int64_t next[] = {from[0] > 1, from[1] > 1, from[2] > 1};
    memset(coarse->voxels, 0, (size_t)vxm_lattice_voxels(&coarse->lattice) * sizeof(float));
    for (int64_t line = 0; line < size[1] * size[2]; line++)
        for (int corner = 0; corner < 4; corner++) {
            const int64_t y = 2 * (line % size[1]) + (corner & 1) * next[1],
                          z = 2 * (line / size[1]) + corner / 2 * next[2];
            const float *row = fine->voxels + (z * from[1] + y) * from[0];
            for (int64_t x = 0; x < size[0]; x++)
                coarse->voxels[line * size[0] + x] += (row[2 * x] + row[2 * x + next[0]]) / 8;
        }
}

void vxm_fill_coarser_levels(const vxm_pyramid *pyramid)
{
    for (int i = 1; i < pyramid->count; i++)
        halve(&pyramid->levels[i - 1], &pyramid->levels[i]);
}

static void find_middle(vxm_pyramid *pyramid)
{
    const vxm_pyramid_level *level = &pyramid->levels[pyramid->count > 1];
    const int64_t *size = level->lattice.size;
    vxm_affine to_world = vxm_lattice_map(&level->lattice);
    to_world = vxm_compose(&pyramid->frame, &to_world);
    double sums[3] = {0}, squares = 0, weights = 1e-30;
    for (int64_t i = 0; i < vxm_lattice_voxels(&level->lattice); i++) {
        const int64_t line = i / size[0], z = line / size[1];
        const double at[] = {(double)(i % size[0]), (double)(line % size[1]), (double)z};
        const double weight = level->voxels[i] > 0 ? level->voxels[i] : 0;
        for (int axis = 0; axis < 3; axis++)
            sums[axis] += weight * at[axis];
        squares += weight * vxm_dot(3, at, at);
        weights += weight;
    }
    vxm_move_point(&to_world, sums[0] / weights, sums[1] / weights, sums[2] / weights, pyramid->middle);
    pyramid->radius =
        level->lattice.step * sqrt(fmax(squares / weights - vxm_dot(3, sums, sums) / (weights * weights), 1));
}

/* `place` takes the image's voxels to the lattice's coordinates. */
static void lay_out(const vxm_info *info, double step, vxm_affine *frame, vxm_affine *place, vxm_lattice *lattice)
{
    const vxm_affine world = vxm_world_of(info);
    vxm_affine from_frame;
    *frame = vxm_rigid_frame(&world);
    vxm_invert(frame, &from_frame);
    *place = vxm_compose(&from_frame, &world);
    *lattice = lattice_about(info, place, step);
}

vxm_lattice vxm_finest_lattice(const vxm_info *info, double step)
{
    vxm_affine frame, place;
    vxm_lattice lattice;
    lay_out(info, step, &frame, &place, &lattice);
    return lattice;
}

vxm_status vxm_read_pyramid(vxm_graph *graph, vxm_owner *owner, vxm_node *image, const vxm_info *info, double step,
                            int count, vxm_pyramid *pyramid)
{
    vxm_affine place, from_world;
    vxm_node *sampled;
    *pyramid = (vxm_pyramid){.count = count};
    vxm_pyramid_level *finest = pyramid->levels;
    lay_out(info, step, &pyramid->frame, &place, &finest->lattice);
    vxm_invert(&place, &from_world);
    const vxm_affine to_frame = vxm_lattice_map(&finest->lattice);
    const int64_t *size = finest->lattice.size;
    const vxm_warp warp = {{.size = {size[0], size[1], size[2]}},
                           vxm_compose(&from_world, &to_frame),
                           vxm_find_name("linear", vxm_interpolation_names),
                           VXM_BORDER_NEAREST,
                           .antialias = true};
    VXM_TRY(vxm_check_room(graph, "an image to register", 6.0 * (double)size[0] * (double)size[1] * (double)size[2]));
    VXM_TRY(vxm_crop(graph, image, &(vxm_box){.end = {info->size[0], info->size[1], info->size[2], 1, 1}}, &sampled));
    VXM_TRY(vxm_add_warp(graph, warp, sampled, &sampled));
    VXM_NEW(owner, finest->voxels, vxm_lattice_voxels(&finest->lattice));
    VXM_TRY(vxm_job_read(sampled, NULL, finest->voxels, VXM_FLOAT32));
    VXM_TRY(standardise(graph->runtime, image, pyramid));
    for (int i = 1; i < count; i++)
        VXM_TRY(add_coarser(owner, &pyramid->levels[i - 1], &pyramid->levels[i]));
    vxm_fill_coarser_levels(pyramid);
    find_middle(pyramid);
    return VXM_OK;
}
