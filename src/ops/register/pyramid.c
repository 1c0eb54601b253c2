/* Reading an image for registration. */
#include "ops/register/pyramid.h"

#include "engine/exec/job.h"
#include "math/algebra.h"
#include "math/pose.h"
#include "ops/geometry/rearrange.h"
#include "ops/geometry/warp.h"

#include <math.h>

double vxm_finest_step(const vxm_info *info, double voxels)
{
    const vxm_affine world = vxm_world_of(info);
    const int axes = info->size[VXM_Z] > 1 ? 3 : 2;
    double finest = INFINITY, content = 1;
    for (int axis = 0; axis < axes; axis++) {
        finest = fmin(finest, vxm_step_length(&world, axis));
        content *= vxm_step_length(&world, axis) * (double)info->size[axis];
    }
    return fmax(finest, pow(content / voxels, 1.0 / axes));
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

static vxm_status standardise(vxm_runtime *runtime, const vxm_node *image, const vxm_storey *storey)
{
    const int64_t count = vxm_lattice_voxels(&storey->lattice);
    double finite = 0, sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        finite += isfinite(storey->voxels[i]) != 0;
        sum += isfinite(storey->voxels[i]) ? storey->voxels[i] : 0;
    }
    const double mean = sum / finite;
    for (int64_t i = 0; i < count; i++)
        squares += isfinite(storey->voxels[i]) ? (storey->voxels[i] - mean) * (storey->voxels[i] - mean) : 0;
    const double deviation = sqrt(squares / finite);
    if (!(deviation > 1e-6 * fabs(mean)))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s is the same everywhere, so there is nothing to register by",
                        vxm_node_origin(image));
    for (int64_t i = 0; i < count; i++)
        storey->voxels[i] = isfinite(storey->voxels[i]) ? (float)((storey->voxels[i] - mean) / deviation) : NAN;
    return VXM_OK;
}

static vxm_status halve(vxm_owner *owner, const vxm_storey *fine, vxm_storey *coarse)
{
    const int64_t *from = fine->lattice.size, *size = coarse->lattice.size;
    int64_t next[3];
    coarse->lattice.step = 2 * fine->lattice.step;
    for (int axis = 0; axis < 3; axis++) {
        next[axis] = from[axis] > 1;
        coarse->lattice.size[axis] = VXM_MAX(from[axis] / 2, 1);
        coarse->lattice.origin[axis] = fine->lattice.origin[axis] + (double)next[axis] * fine->lattice.step / 2;
    }
    VXM_NEW(owner, coarse->voxels, vxm_lattice_voxels(&coarse->lattice));
    for (int64_t line = 0; line < size[1] * size[2]; line++)
        for (int corner = 0; corner < 4; corner++) {
            const int64_t y = 2 * (line % size[1]) + (corner & 1) * next[1],
                          z = 2 * (line / size[1]) + corner / 2 * next[2];
            const float *row = fine->voxels + (z * from[1] + y) * from[0];
            for (int64_t x = 0; x < size[0]; x++)
                coarse->voxels[line * size[0] + x] += (row[2 * x] + row[2 * x + next[0]]) / 8;
        }
    return VXM_OK;
}

static void find_middle(vxm_pyramid *pyramid)
{
    const vxm_storey *storey = &pyramid->storeys[pyramid->count > 1];
    const int64_t *size = storey->lattice.size;
    vxm_affine to_world = vxm_lattice_map(&storey->lattice);
    to_world = vxm_compose(&pyramid->frame, &to_world);
    double sums[3] = {0}, squares = 0, weights = 1e-30;
    for (int64_t i = 0; i < vxm_lattice_voxels(&storey->lattice); i++) {
        const int64_t line = i / size[0], z = line / size[1];
        const double at[] = {(double)(i % size[0]), (double)(line % size[1]), (double)z};
        const double weight = storey->voxels[i] > 0 ? storey->voxels[i] : 0;
        for (int axis = 0; axis < 3; axis++)
            sums[axis] += weight * at[axis];
        squares += weight * vxm_dot(3, at, at);
        weights += weight;
    }
    vxm_move_point(&to_world, sums[0] / weights, sums[1] / weights, sums[2] / weights, pyramid->middle);
    pyramid->radius =
        storey->lattice.step * sqrt(fmax(squares / weights - vxm_dot(3, sums, sums) / (weights * weights), 1));
}

vxm_status vxm_read_pyramid(vxm_graph *graph, vxm_owner *owner, vxm_node *image, const vxm_info *info, double step,
                            int count, vxm_pyramid *pyramid)
{
    const vxm_affine world = vxm_world_of(info);
    vxm_affine from_world, from_frame;
    vxm_node *sampled;
    *pyramid = (vxm_pyramid){vxm_rigid_frame(&world), .count = count};
    vxm_invert(&pyramid->frame, &from_frame);
    const vxm_affine place = vxm_compose(&from_frame, &world);
    vxm_invert(&place, &from_world);
    vxm_storey *finest = pyramid->storeys;
    finest->lattice = lattice_about(info, &place, step);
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
    VXM_TRY(standardise(graph->runtime, image, finest));
    for (int i = 1; i < count; i++)
        VXM_TRY(halve(owner, &pyramid->storeys[i - 1], &pyramid->storeys[i]));
    find_middle(pyramid);
    return VXM_OK;
}
