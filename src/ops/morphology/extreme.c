/* The operations minimum and maximum. */
#include "ops/morphology/extreme.h"

#include "ops/morphology/sphere.cl"

#include <stdlib.h>

/* So that one voxel of a sphere stays a short launch. */
#define LARGEST_SPHERE_BOX 0x1p23

const char *const vxm_shape_names[] = {"box", "sphere", NULL};

static vxm_cpu_needs sphere_cpu_needs(const void *params)
{
    const int64_t row = SPHERE_PIECE + ((const vxm_sweep_params *)params)->x_taps + 32;
    return (vxm_cpu_needs){{SPHERE_PIECE, 16, 4}, 2 * row * (int64_t)sizeof(uint32_t)};
}

VXM_DECLARE_KERNEL(extreme);
VXM_DECLARE_KERNEL(sphere);
static const vxm_kernel box_kernels[VXM_SWEEP_KERNELS] = VXM_SWEEP_KERNELS_OF(extreme);
static const vxm_kernel sphere_kernel = {VXM_KERNEL(sphere, vxm_sweep_params), .cpu_needs = sphere_cpu_needs};

/* In integers, so that offsets exactly on the surface are inside. */
static bool in_sphere(const int radius[3], int64_t dx, int64_t dy, int64_t dz)
{
    const int64_t a = VXM_MAX(radius[0], 1);
    const int64_t b = VXM_MAX(radius[1], 1);
    const int64_t c = VXM_MAX(radius[2], 1);
    return dx * dx * b * b * c * c + dy * dy * a * a * c * c + dz * dz * a * a * b * b <= a * a * b * b * c * c;
}

static int longest_first(const void *a, const void *b)
{
    return ((const sphere_chord *)b)->reach - ((const sphere_chord *)a)->reach;
}

static vxm_status add_sphere(vxm_graph *graph, const vxm_sweep *sweep, const int radius[3], vxm_node *image,
                             vxm_node **result)
{
    const double box = (2.0 * radius[0] + 1) * (2.0 * radius[1] + 1) * (2.0 * radius[2] + 1);
    if (box > LARGEST_SPHERE_BOX)
        return VXM_FAIL(
            graph->host, VXM_ERROR_USAGE,
            "a sphere of radius %d,%d,%d is past the limit of 2^23 voxels in its box (radius 101 in 3D, 1447 "
            "in 2D). Use the shape box, which has no such limit",
            radius[0], radius[1], radius[2]);
    vxm_sweep_params *params;
    sphere_chord *chords;
    VXM_NEW(&graph->owner, params, 1);
    VXM_NEW(&graph->owner, chords, (int64_t)(2 * radius[1] + 1) * (2 * radius[2] + 1));
    *params = (vxm_sweep_params){.x_taps = 2 * radius[0] + 1, .border = sweep->border, .flip = sweep->flip};
    vxm_work work = {sweep->name, &sphere_kernel, params, .halo = {radius[0], radius[1], radius[2]}, .table = chords};
    for (int dz = -radius[2]; dz <= radius[2]; dz++) {
        for (int dy = -radius[1]; dy <= radius[1]; dy++) {
            int reach = radius[0];
            while (reach >= 0 && !in_sphere(radius, reach, dy, dz))
                reach--;
            if (reach >= 0) {
                chords[params->taps++] = (sphere_chord){dy, dz, reach};
                work.cost += 16 + 8 * reach;
            }
        }
    }
    qsort(chords, (size_t)params->taps, sizeof *chords, longest_first);
    work.table_bytes = params->taps * (int64_t)sizeof *chords;
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &image->info, result);
}

static vxm_status add_extreme(vxm_graph *graph, vxm_sweep sweep, vxm_node *image, vxm_neighbourhood around,
                              vxm_node **result)
{
    const int64_t *size = image->info.size;
    int axes = 0;
    sweep.kernels = box_kernels;
    sweep.border = around.border;
    around.radius[VXM_Z] = size[VXM_Z] == 1 ? 0 : around.radius[VXM_Z];
    for (int axis = 0; axis < 3; axis++) {
        /* A box that reaches past the whole axis finds nothing new. */
        sweep.taps[axis] = around.radius[axis] ? 2 * (int)VXM_MIN(around.radius[axis], size[axis]) + 1 : 0;
        axes += around.radius[axis] > 0;
    }
    if (around.sphere && axes > 1)
        return add_sphere(graph, &sweep, around.radius, image, result);
    return vxm_add_sweeps(graph, &sweep, image, &image->info, result);
}

vxm_status vxm_minimum(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result)
{
    return add_extreme(graph, (vxm_sweep){.name = "minimum"}, image, around, result);
}

vxm_status vxm_maximum(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result)
{
    return add_extreme(graph, (vxm_sweep){.name = "maximum", .flip = UINT32_MAX}, image, around, result);
}

vxm_neighbourhood vxm_arg_neighbourhood(const vxm_args *args)
{
    const double *radius = vxm_arg_of(args, "radius")->value;
    return (vxm_neighbourhood){{(int)radius[0], (int)radius[1], (int)radius[2]},
                               vxm_arg_choice(args, "shape") == 1,
                               vxm_arg_choice(args, "border")};
}

static vxm_status build_minimum(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return vxm_minimum(graph, image, vxm_arg_neighbourhood(args), result);
}

static vxm_status build_maximum(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return vxm_maximum(graph, image, vxm_arg_neighbourhood(args), result);
}

static const vxm_param params[] = {VXM_PARAM_RADIUS, VXM_PARAM_SHAPE, VXM_PARAM_BORDER, {0}};
static const char details[] = "The result has the input's type and exact values. NaN is passed over, unless the whole "
                              "neighbourhood is NaN. An image of one plane is filtered in x and y only.";

const vxm_operation vxm_op_minimum = {
    .name = "minimum",
    .alias = "erode",
    .summary = "Replace each voxel by the least around it, shrinking bright objects",
    .details = details,
    .example = "minimum in.tif out.tif --radius 2,2,1",
    .params = params,
    .build = build_minimum,
};

const vxm_operation vxm_op_maximum = {
    .name = "maximum",
    .alias = "dilate",
    .summary = "Replace each voxel by the greatest around it, growing bright objects",
    .details = details,
    .example = "maximum in.tif out.tif --radius 3 --shape sphere",
    .params = params,
    .build = build_maximum,
};
