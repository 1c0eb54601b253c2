/* Projections along an axis. */
#include "ops/geometry/project.h"

#include "engine/graph/tile_context.h"
#include "ops/geometry/quantile.cl"
#include "ops/geometry/rearrange.h"

#include <math.h>

enum { MEDIAN = PROJECT_ARGMAX + 1, PERCENTILE };
enum { STRETCH = 4096 }; /* of a line in one launch, which keeps a work item short */

static vxm_cpu_needs cpu_needs(const void *params)
{
    return (vxm_cpu_needs){.piece = {4096, ((const project_params *)params)->axis == VXM_X ? 256 : 32, 4}};
}

VXM_DECLARE_KERNEL(project);
static const vxm_kernel project_kernel = {VXM_KERNEL(project, project_params), cpu_needs, .gpu_name = "project_typed"};

static vxm_cpu_needs quantile_cpu_needs(const void *params)
{
    return (vxm_cpu_needs){
        {1024, 16, 1}, (int64_t)((const quantile_params *)params)->length * VXM_MOST_LANES * (int64_t)sizeof(uint32_t)};
}

VXM_DECLARE_KERNEL(quantile);
static const vxm_kernel quantile_kernel = {VXM_KERNEL(quantile, quantile_params), quantile_cpu_needs,
                                           .gpu_name = "quantile_typed"};

static int volume_axis(int choice)
{
    return choice == PROJECT_TIME ? VXM_T : choice;
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const int axis = volume_axis(*(const int32_t *)node->work.params); /* both kernels' parameters start with it */
    vxm_box lines = *box;
    lines.end[axis] = node->inputs[input]->info.size[axis];
    return lines;
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    const project_params *params = node->work.params;
    const int64_t lines = vxm_side(box, VXM_X) * vxm_side(box, VXM_Y) * vxm_side(box, VXM_Z);
    return params->end > STRETCH ? lines * (int64_t)(sizeof(project_accumulator) / sizeof(uint32_t)) : 0;
}

static vxm_status compute(vxm_tile_context *context)
{
    const project_params *whole = context->node->work.params;
    const vxm_box *box = &context->box;
    project_params params = *whole;
    params.row = vxm_side(box, VXM_X);
    params.plane = params.row * vxm_side(box, VXM_Y);
    params.origin = -(box->first[VXM_X] + box->first[VXM_Y] * params.row + box->first[VXM_Z] * params.plane);
    for (; params.first < whole->end; params.first = params.end) {
        params.end = VXM_MIN(params.first + STRETCH, whole->end);
        VXM_TRY(
            vxm_launch_voxels(context, &params, context->node->work.cost * (params.end - params.first) / whole->end));
    }
    return VXM_OK;
}

static void specialise(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions)
{
    (void)kernel;
    vxm_add_text(definitions, "#define VXM_FIX_PARAMS fixed.method = %d;\n",
                 ((const project_params *)node->work.params)->method);
}

static vxm_type type_of(int method, vxm_type type, int64_t length)
{
    if (method == PROJECT_MAX || method == PROJECT_MIN)
        return type;
    if (method == PROJECT_ARGMAX)
        return VXM_UINT32;
    if (method != PROJECT_SUM || type == VXM_FLOAT32)
        return VXM_FLOAT32;
    if (vxm_type_is_signed(type))
        return vxm_smallest_integer(type) * length >= INT32_MIN ? VXM_INT32 : VXM_FLOAT32;
    return vxm_largest_integer(type) * length <= UINT32_MAX ? VXM_UINT32 : VXM_FLOAT32;
}

static void collapse(vxm_info *info, int axis)
{
    vxm_affine to_old = VXM_IDENTITY;
    if (axis == VXM_T) {
        info->time_step = 0;
    } else {
        to_old.m[axis][axis] = (double)info->size[axis];
        to_old.m[axis][3] = (double)(info->size[axis] - 1) / 2;
        vxm_regrid(info, &to_old);
    }
    info->size[axis] = 1;
}

vxm_status vxm_project(vxm_graph *graph, vxm_node *image, int axis, int method, vxm_node **result)
{
    const int64_t length = image->info.size[volume_axis(axis)];
    project_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params = (project_params){axis, method, .end = (int32_t)length, .length = (int32_t)length};
    vxm_info info = image->info;
    collapse(&info, volume_axis(axis));
    info.type = type_of(method, info.type, length);
    info.kind = method == PROJECT_MAX || method == PROJECT_MIN ? info.kind : VXM_INTENSITIES;
    const vxm_work work = {"project",
                           &project_kernel,
                           params,
                           .cost = (double)length * (method == PROJECT_STD ? 32 : 12),
                           .reads.need = need,
                           .compute = compute,
                           .specialise = specialise,
                           .workspace.words = workspace_words};
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}

static vxm_status add_quantile(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const int axis = vxm_arg_choice(args, "axis"), between = vxm_arg_choice(args, "between");
    vxm_info info = between == QUANTILE_LINEAR ? vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES) : image->info;
    quantile_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params = (quantile_params){axis, (int32_t)info.size[volume_axis(axis)],
                                (int32_t)rint(vxm_arg_or(args, "percent", 50) * QUANTILE_WHOLE / 100), between};
    collapse(&info, volume_axis(axis));
    const vxm_work work = {"project", &quantile_kernel, params,
                           .cost = 32.0 * vxm_type_size(image->info.type) * params->length, .reads.need = need};
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}

static vxm_status build_project(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const int axis = volume_axis(vxm_arg_choice(args, "axis"));
    const int method = vxm_arg_choice(args, "method");
    const int64_t length = image->info.size[axis];
    if (length == 1 && axis == VXM_Z && vxm_info_frames(&image->info) > 1)
        VXM_WARN(graph->runtime,
                 "%s is %s, so there is only one plane to project. If its planes were read as time points or channels, "
                 "add --axes z,y,x. To project over time, give --axis t",
                 vxm_node_origin(image), vxm_size_text(image->info.size).text);

    if (length == 1 && axis == VXM_T)
        VXM_WARN(graph->runtime,
                 "%s is %s, so there is only one time point to project. If its time points were read as planes or "
                 "channels, state its axes, as in --axes t,y,x",
                 vxm_node_origin(image), vxm_size_text(image->info.size).text);

    if (vxm_arg_of(args, "percent")->given != (method == PERCENTILE) ||
        (vxm_arg_of(args, "between")->given && method < MEDIAN))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "--percent goes with the method percentile, which needs it; and --between with that or median");
    return method < MEDIAN ? vxm_project(graph, image, vxm_arg_choice(args, "axis"), method, result)
                           : add_quantile(graph, args, image, result);
}

const vxm_operation vxm_op_project = {
    .name = "project",
    .category = VXM_GEOMETRY,
    .summary = "Reduce each line along an axis to one value, as in a maximum intensity projection",
    .details =
        "The axis is left with one voxel, which spans it; along t, each voxel's time course becomes one value. Max and "
        "min keep the type. Argmax is the index of the "
        "first maximum, as uint32. Integers are summed exactly, into uint32 or int32 where that cannot overflow, "
        "as for 16-bit data of up to 65536 planes, and otherwise rounded once to float32. All else is float32, "
        "summed in twice its precision; std divides by the count, and percentiles are NumPy's. NaN is ignored, and a "
        "line of nothing else "
        "gives NaN, or 0 for sum and argmax.",
    .example = "project in.tif mip.tif --method max",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){{"axis", VXM_CHOICE, "The axis to project along", "z",
                             .choices = (const char *const[]){"x", "y", "z", "t", NULL}, .role = VXM_REDUCED_AXIS},
                            {"method", VXM_CHOICE, "What to keep of each line", "max",
                             .choices = (const char *const[]){"max", "min", "sum", "mean", "std", "argmax", "median",
                                                              "percentile", NULL}},
                            {"percent", VXM_NUMBER, "For the method percentile", .most = 100},
                            {"between", VXM_CHOICE,
                             "For a median or percentile that lies between two values; lower and higher keep the type",
                             "linear", .choices = (const char *const[]){"linear", "lower", "higher", NULL}},
                            {0}},
    .revised = true,
    .build = build_project,
};
