/* The operations minimum and maximum. */
#include "ops/morphology/extreme.h"
#include "ops/operation.h"

#include "kernels/window.h"
#include "ops/morphology/sphere.cl"

#include <stdlib.h>

static vxm_cpu_needs sphere_cpu_needs(const void *params)
{
    const int64_t row = SPHERE_PIECE + ((const vxm_sweep_params *)params)->x_taps + 32;
    return (vxm_cpu_needs){{SPHERE_PIECE, 16, 4}, 2 * row * (int64_t)sizeof(uint32_t)};
}

VXM_DECLARE_KERNEL(extreme);
VXM_DECLARE_KERNEL(sphere);
static const vxm_kernel box_kernels[VXM_SWEEP_KERNELS] = VXM_SWEEP_KERNELS_OF(extreme);
static const vxm_kernel block_kernels[VXM_BLOCK_KERNELS] = VXM_BLOCK_KERNELS_OF(extreme);
static const vxm_kernel sphere_kernel = {VXM_KERNEL(sphere, vxm_sweep_params), .cpu_needs = sphere_cpu_needs,
                                         .takes_epilogue = true};

static void specialise_sphere(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions)
{
    enum { LARGEST_RADIUS = 12 }; /* for the registers, and the time to compile */
    const vxm_sweep_params *params = node->work.params;
    const vxm_chord *chords = node->work.constants.data;
    const int64_t *halo = node->work.reads.halo;
    const int radius[] = {(int)halo[VXM_X], (int)halo[VXM_Y], (int)halo[VXM_Z]};
    kernel->gpu_name = "sphere_typed";
    if (VXM_MAX(VXM_MAX(radius[VXM_X], radius[VXM_Y]), radius[VXM_Z]) > LARGEST_RADIUS)
        return;
    kernel->gpu_name = "sphere_march";
    kernel->gpu_grid = vxm_marching_grid;
    vxm_define_centred_window(definitions, radius, VXM_WINDOW_RUN, params->border);
    vxm_add_text(definitions, "#define EACH_COLUMN");
    for (int dx = -radius[VXM_X]; dx <= radius[VXM_X]; dx++) {
        for (int dy = -radius[VXM_Y]; dy <= radius[VXM_Y]; dy++) {
            int height = -1;
            for (const vxm_chord *chord = chords; chord < chords + params->taps; chord++)
                height = chord->dy == dy && chord->radius >= abs(dx) ? VXM_MAX(height, chord->dz) : height;
            if (height >= 0)
                vxm_add_text(definitions, " COLUMN(%d, %d, %d)", dx + radius[VXM_X], dy + radius[VXM_Y], height);
        }
    }
    vxm_add_text(definitions, "\n");
}

static vxm_status add_sphere(vxm_graph *graph, const vxm_sweep *sweep, vxm_neighbourhood around, vxm_node *image,
                             vxm_node **result)
{
    const int *radius = around.radius;
    vxm_chord_list list;
    vxm_sweep_params *params;
    VXM_TRY(vxm_list_chords(graph, around, VXM_X, &list));
    VXM_NEW(&graph->owner, params, 1);
    *params = (vxm_sweep_params){
        .taps = list.count, .x_taps = 2 * radius[0] + 1, .border = sweep->border, .flip = sweep->flip};
    const vxm_work work = {sweep->name,
                           &sphere_kernel,
                           params,
                           .cost = 12.0 * list.count + 4.0 * list.voxels,
                           .specialise = specialise_sphere,
                           .reads.halo = {radius[0], radius[1], radius[2]},
                           .constants.data = list.chords,
                           .constants.bytes = list.count * (int64_t)sizeof *list.chords};
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &image->info, result);
}

static vxm_status add_extreme(vxm_graph *graph, vxm_sweep sweep, vxm_node *image, vxm_neighbourhood around,
                              vxm_node **result)
{
    const int64_t *size = image->info.size;
    sweep.kernels = box_kernels;
    sweep.block_kernels = block_kernels;
    sweep.border = around.border;
    around = vxm_neighbourhood_in(image, around);
    for (int axis = 0; axis < 3; axis++) {
        /* A box that reaches past the whole axis finds nothing new. */
        sweep.taps[axis] = around.radius[axis] ? 2 * (int)VXM_MIN(around.radius[axis], size[axis]) + 1 : 0;
    }
    if (around.sphere)
        return add_sphere(graph, &sweep, around, image, result);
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

static vxm_status build_minimum(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return vxm_minimum(graph, image, vxm_arg_neighbourhood(args), result);
}

static vxm_status build_maximum(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return vxm_maximum(graph, image, vxm_arg_neighbourhood(args), result);
}

static const char details[] = "The result has the input's type and exact values. NaN is passed over, unless the whole "
                              "neighbourhood is NaN. An image of one plane is filtered in x and y only. The time for a "
                              "box grows little with its radius. " VXM_SPHERE_LIMIT;

const vxm_operation vxm_op_minimum = {
    .name = "minimum",
    .alias = "erode",
    .category = VXM_RANK_FILTERS,
    .summary = "Replace each voxel by the least around it, shrinking bright objects",
    .details = details,
    .example = "minimum in.tif out.tif --radius 2,2,1",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .build = build_minimum,
};

const vxm_operation vxm_op_maximum = {
    .name = "maximum",
    .alias = "dilate",
    .category = VXM_RANK_FILTERS,
    .summary = "Replace each voxel by the greatest around it, growing bright objects",
    .details = details,
    .example = "maximum in.tif out.tif --radius 3 --shape sphere",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .build = build_maximum,
};
