/* Joining volumes along an axis. Each input is copied to its own stretch of the result. */
#include "engine/graph/tile_context.h"
#include "ops/geometry/match.h"
#include "ops/geometry/wide.h"
#include "ops/operation.h"

#include <math.h>

typedef struct stacking {
    int axis;
    int64_t start[VXM_MAX_INPUTS + 1];
} stacking;

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const stacking *own = node->work.state;
    int64_t back[VXM_AXES] = {0};
    back[own->axis] = -own->start[input];
    return vxm_box_shift(box, back);
}

static bool ignores(const vxm_node *node, int input, const vxm_box *box)
{
    const stacking *own = node->work.state;
    return box->end[own->axis] <= own->start[input] || box->first[own->axis] >= own->start[input + 1];
}

static vxm_status compute(vxm_tile_context *context)
{
    const stacking *own = context->node->work.state;
    const int axis = own->axis;
    for (int input = 0; input < context->node->input_count; input++) {
        if (ignores(context->node, input, &context->box))
            continue;
        vxm_tile_context part = *context;
        rearrange_params moves = VXM_IN_PLACE;
        part.launch.in[0] = context->launch.in[input];
        part.launch.tile.in[0] = context->launch.tile.in[input];
        if (axis <= VXM_Z) {
            moves.offset[axis] = (int32_t)-own->start[input];
            part.launch.tile.out.first[axis] = (int32_t)VXM_MAX(context->box.first[axis], own->start[input]);
            part.launch.tile.out.end[axis] = (int32_t)VXM_MIN(context->box.end[axis], own->start[input + 1]);
        }
        VXM_TRY(vxm_launch_voxels(&part, &moves, context->node->work.cost));
    }
    return VXM_OK;
}

static bool holds(vxm_type wide, vxm_type type)
{
    const int room = vxm_type_size(wide), bytes = vxm_type_size(type);
    if (vxm_type_is_float(wide) == vxm_type_is_float(type) && vxm_type_is_signed(wide) == vxm_type_is_signed(type))
        return room >= bytes;
    return !vxm_type_is_float(type) && vxm_type_is_signed(wide) && room > bytes;
}

/* The narrowest that holds all, of those that kernels take unless an input is wider already. */
static vxm_status choose_type(vxm_runtime *runtime, vxm_node *const *inputs, bool wide, vxm_type *type)
{
    vxm_phrase types = {{0}};
    for (*type = VXM_UINT8; *type <= (wide ? VXM_FLOAT64 : VXM_FLOAT32); ++*type) {
        vxm_node *const *input = inputs;
        while (*input && holds(*type, (*input)->info.type))
            input++;
        if (!*input)
            return VXM_OK;
    }
    for (int i = 0; inputs[i]; i++)
        vxm_append(types.text, sizeof types.text, "%s%s", i ? ", " : "", vxm_type_names[inputs[i]->info.type]);
    return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                    "the inputs of stack are %s, and no type of %d bits holds all their values. Convert them to one "
                    "type first, as in: voxmill convert in.tif out.tif --type float32",
                    types.text, wide ? 64 : 32);
}

static vxm_status admit(vxm_node *first, vxm_node *other, int axis, vxm_info *info)
{
    vxm_runtime *runtime = first->graph->runtime;
    for (int across = 0; across < VXM_AXES; across++) {
        const int64_t side = other->info.size[across];
        if (across == axis)
            continue;
        if (side != info->size[across] && (across <= VXM_Z || (side > 1 && info->size[across] > 1)))
            return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                            "%s is %s and %s is %s, but to be stacked along %c they must agree along %c. Make them "
                            "agree with %s",
                            vxm_node_origin(first), vxm_size_text(first->info.size).text, vxm_node_origin(other),
                            vxm_size_text(other->info.size).text, "xyzct"[axis], "xyzct"[across],
                            across <= VXM_Z ? "crop, pad or resample" : "select");
        info->size[across] = VXM_MAX(info->size[across], side);
    }
    const double step = other->info.time_step;
    if (info->time_step > 0 && step > 0 && fabs(step - info->time_step) > 1e-4 * step) {
        VXM_WARN(runtime, "%s has a time step of %g s and %s of %g s, so the stack states none", vxm_node_origin(first),
                 info->time_step, vxm_node_origin(other), step);
        info->time_step = 0;
    }
    info->kind = other->info.kind == info->kind ? info->kind : VXM_INTENSITIES;
    return VXM_OK;
}

/* Brings the volumes to one orientation, and to types that kernels take unless all can be joined as they are read. */
static vxm_status prepare_inputs(vxm_graph *graph, vxm_node **inputs, int count, int axis, bool *wide)
{
    const vxm_node *placed = NULL;
    bool all_sources = true;
    *wide = false;
    for (int i = 0; i < count; i++) {
        if (placed)
            VXM_TRY(vxm_match_grid(graph, placed, axis <= VXM_Z, &inputs[i]));
        placed = vxm_better_placed(placed, inputs[i]);
        all_sources &= vxm_is_source(inputs[i]);
        *wide |= vxm_is_wide(inputs[i]);
    }
    *wide &= all_sources;
    for (int i = 0; i < count && !*wide; i++)
        VXM_TRY(vxm_narrow(graph, inputs[i], &inputs[i]));
    return VXM_OK;
}

vxm_status vxm_stack_volumes(vxm_graph *graph, vxm_node *const *volumes, int count, int axis, vxm_node **result)
{
    static const rearrange_params in_place = VXM_IN_PLACE;
    vxm_node *inputs[VXM_MAX_INPUTS + 1] = {0};
    const vxm_info *parts[VXM_MAX_INPUTS];
    vxm_info info = volumes[0]->info;
    stacking *own;
    bool wide;
    for (int i = 0; i < count; i++)
        inputs[i] = volumes[i];
    VXM_TRY(prepare_inputs(graph, inputs, count, axis, &wide));
    VXM_NEW(&graph->owner, own, 1);
    own->axis = axis;
    for (int i = 0; i < count; i++) {
        parts[i] = &inputs[i]->info;
        VXM_TRY(admit(volumes[0], inputs[i], axis, &info));
        own->start[i + 1] = own->start[i] + inputs[i]->info.size[own->axis];
    }
    info.size[own->axis] = own->start[count];
    VXM_TRY(choose_type(graph->runtime, inputs, wide, &info.type));
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_INPUT, "the stack", info.size));
    VXM_TRY(vxm_join_metadata(&graph->owner, parts, count, axis, &info));
    if (wide)
        return vxm_join_sources(graph, inputs, count, axis, &info, result);
    const vxm_work work = {"stack",
                           &vxm_rearrange_kernel,
                           &in_place,
                           .cost = 8,
                           .state = own,
                           .reads.need = need,
                           .reads.ignores = ignores,
                           .compute = compute};
    return vxm_add_map(graph, &work, inputs, &info, result);
}

static vxm_status build_stack(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *inputs[VXM_MAX_INPUTS] = {image, args->inputs[1].node};
    int count = 2;
    for (char name[] = "c"; *name <= 'f'; ++*name) {
        inputs[count] = vxm_arg_of(args, name)->node;
        count += inputs[count] != NULL;
    }
    return vxm_stack_volumes(graph, inputs, count, vxm_arg_choice(args, "axis"), result);
}

const vxm_operation vxm_op_stack = {
    .name = "stack",
    .category = VXM_GEOMETRY,
    .summary = "Join two to six volumes as channels or time points, or side by side",
    .details = "The inputs must agree along the other axes, but one of a single channel or time point is repeated to "
               "match. The result has the narrowest type that holds all their types; uint32 with a signed type, and "
               "32-bit integers with floats, are refused. It has the first input's voxel size and place in the world.",
    .example = "stack in.tif in.tif twice.tif --axis c",
    .inputs = (const vxm_param[]){{"a", VXM_IMAGE_VALUE, .help = "The first input"},
                                  {"b", VXM_IMAGE_VALUE, .help = "The second input"},
                                  {"c", VXM_IMAGE_VALUE, "A third input", .named = true},
                                  {"d", VXM_IMAGE_VALUE, "A fourth input", .named = true},
                                  {"e", VXM_IMAGE_VALUE, "A fifth input", .named = true},
                                  {"f", VXM_IMAGE_VALUE, "A sixth input", .named = true},
                                  {0}},
    .outputs = vxm_image_output,
    .any_type = true,
    .own_grids = true,
    .params = (const vxm_param[]){{"axis", VXM_CHOICE, "The axis that grows", "c",
                                   .choices = (const char *const[]){"x", "y", "z", "c", "t", NULL}, .role = VXM_AXIS},
                                  {0}},
    .effect = VXM_REARRANGES,
    .build = build_stack,
};
