/* From the parameters radius, shape and border to a list of chords. */
#include "ops/morphology/neighbourhood.h"

#include <math.h>
#include <stdlib.h>

/* So that one voxel stays a short launch. */
#define LARGEST_BOX 0x1p23

const char *const vxm_shape_names[] = {"box", "sphere", "disc", NULL};
const vxm_param vxm_neighbourhood_params[] = {VXM_PARAM_RADIUS, VXM_PARAM_SHAPE, VXM_PARAM_BORDER, {0}};

/* ImageJ's disc holds the offsets with d^2 <= floor(r^2) + 1, after it has raised two ranges of radii. */
static double disc_extent(double radius)
{
    const double raised = radius >= 1.5 && radius < 1.75 ? 1.75 : radius >= 2.5 && radius < 2.85 ? 2.85 : radius;
    return radius > 0 ? sqrt(floor(raised * raised) + 1.25) : 0;
}

vxm_neighbourhood vxm_arg_neighbourhood(const vxm_args *args)
{
    enum { BOX, SPHERE, DISC };
    const double *radius = vxm_arg_of(args, "radius")->value;
    const int shape = vxm_arg_choice(args, "shape");
    vxm_neighbourhood around = {.sphere = shape != BOX, .border = vxm_arg_choice(args, "border")};
    bool whole = true;
    for (int axis = 0; axis < 3; axis++) {
        around.extent[axis] = shape != DISC ? radius[axis] : axis == VXM_Z ? 0 : disc_extent(radius[axis]);
        around.radius[axis] = (int)around.extent[axis];
        whole &= around.radius[axis] == around.extent[axis];
    }
    for (int axis = 0; axis < 3 && whole; axis++)
        around.extent[axis] = 0;
    return around;
}

vxm_neighbourhood vxm_neighbourhood_in(const vxm_node *image, vxm_neighbourhood around)
{
    int *radius = around.radius;
    radius[VXM_Z] = image->info.size[VXM_Z] == 1 ? 0 : radius[VXM_Z];
    around.sphere &= (radius[VXM_X] > 0) + (radius[VXM_Y] > 0) + (radius[VXM_Z] > 0) > 1;
    return around;
}

/* In integers where the radii are, so that offsets exactly on the surface are inside. */
static bool in_sphere(const vxm_neighbourhood *around, int64_t dx, int64_t dy, int64_t dz)
{
    const int *radius = around->radius;
    const double *extent = around->extent;
    if (extent[VXM_X] + extent[VXM_Y] + extent[VXM_Z] > 0) {
        const double x = (double)dx / fmax(extent[VXM_X], 1), y = (double)dy / fmax(extent[VXM_Y], 1),
                     z = (double)dz / fmax(extent[VXM_Z], 1);
        return x * x + y * y + z * z <= 1 + 1e-12;
    }
    const int64_t a = VXM_MAX(radius[0], 1);
    const int64_t b = VXM_MAX(radius[1], 1);
    const int64_t c = VXM_MAX(radius[2], 1);
    return dx * dx * b * b * c * c + dy * dy * a * a * c * c + dz * dz * a * a * b * b <= a * a * b * b * c * c;
}

/* Without ties, since sums follow this order. */
static int longest_first(const void *first, const void *second)
{
    const vxm_chord *a = first;
    const vxm_chord *b = second;
    if (a->radius != b->radius)
        return b->radius - a->radius;
    return a->dz != b->dz ? a->dz - b->dz : a->dx + a->dy - b->dx - b->dy;
}

vxm_status vxm_list_chords(vxm_graph *graph, vxm_neighbourhood around, int axis, vxm_chord_list *list)
{
    const int *radius = around.radius;
    const int across = VXM_Y - axis;
    if ((2.0 * radius[0] + 1) * (2.0 * radius[1] + 1) * (2.0 * radius[2] + 1) > LARGEST_BOX)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "a %s of radius %d,%d,%d is past the limit of 2^23 voxels in its box (radius 101 in 3D, 1447 "
                        "in 2D). Use a smaller radius%s",
                        vxm_shape_names[around.sphere], radius[0], radius[1], radius[2],
                        around.sphere ? ", or the shape box, which only median and mode limit" : "");
    *list = (vxm_chord_list){0};
    VXM_NEW(&graph->owner, list->chords, (int64_t)(2 * radius[across] + 1) * (2 * radius[VXM_Z] + 1));
    for (int dz = -radius[VXM_Z]; dz <= radius[VXM_Z]; dz++) {
        for (int offset = -radius[across]; offset <= radius[across]; offset++) {
            int end[2];
            end[across] = offset;
            end[axis] = radius[axis];
            while (around.sphere && end[axis] >= 0 && !in_sphere(&around, end[VXM_X], end[VXM_Y], dz))
                end[axis]--;
            if (end[axis] < 0)
                continue;
            list->chords[list->count++] =
                (vxm_chord){axis == VXM_X ? 0 : offset, axis == VXM_X ? offset : 0, dz, end[axis]};
            list->voxels += 2 * end[axis] + 1;
        }
    }
    qsort(list->chords, (size_t)list->count, sizeof *list->chords, longest_first);
    return VXM_OK;
}
