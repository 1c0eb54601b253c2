/* Joining volumes along an axis. Each input is copied to its own stretch of the result. */
#include "engine/turn.h"
#include "ops/geometry/rearrange.h"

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

static vxm_status compute(vxm_turn *turn)
{
    const stacking *own = turn->node->work.state;
    const int axis = own->axis;
    for (int input = 0; input < turn->node->input_count; input++) {
        if (ignores(turn->node, input, &turn->box))
            continue;
        vxm_turn part = *turn;
        rearrange_params moves = VXM_IN_PLACE;
        part.launch.in[0] = turn->launch.in[input];
        part.launch.tile.in[0] = turn->launch.tile.in[input];
        if (axis <= VXM_Z) {
            moves.offset[axis] = (int32_t)-own->start[input];
            part.launch.tile.out.first[axis] = (int32_t)VXM_MAX(turn->box.first[axis], own->start[input]);
            part.launch.tile.out.end[axis] = (int32_t)VXM_MIN(turn->box.end[axis], own->start[input + 1]);
        }
        VXM_TRY(vxm_launch_voxels(&part, &moves, turn->node->work.cost));
    }
    return VXM_OK;
}

static bool holds(vxm_type wide, vxm_type type)
{
    if (wide == VXM_FLOAT32 || type == VXM_FLOAT32)
        return wide == type || (wide == VXM_FLOAT32 && vxm_type_size(type) < 4);
    return vxm_smallest_integer(wide) <= vxm_smallest_integer(type) &&
           vxm_largest_integer(wide) >= vxm_largest_integer(type);
}

static vxm_status choose_type(vxm_host *host, vxm_node *const *inputs, vxm_type *type)
{
    vxm_phrase types = {{0}};
    for (*type = VXM_UINT8; *type <= VXM_FLOAT32; ++*type) {
        vxm_node *const *input = inputs;
        while (*input && holds(*type, (*input)->info.type))
            input++;
        if (!*input)
            return VXM_OK;
    }
    for (int i = 0; inputs[i]; i++)
        vxm_append(types.text, sizeof types.text, "%s%s", i ? ", " : "", vxm_type_names[inputs[i]->info.type]);
    return VXM_FAIL(host, VXM_ERROR_INPUT,
                    "the inputs of stack are %s, and no type of 32 bits holds all their values. Convert them to one "
                    "type first, as in: voxmill convert in.tif out.tif --type float32",
                    types.text);
}

/* Stacks that are joined along x, y or z are expected to lie side by side, so only the others' origins count. */
static bool on_one_grid(const vxm_info *first, vxm_info other, int axis)
{
    if (first->unit)
        vxm_info_set_unit(&other, first->unit);
    const vxm_placement *a = vxm_info_placement(first);
    const vxm_placement *b = vxm_info_placement(&other);
    bool same = true;
    for (int row = 0; row < 3; row++) {
        const double sizes[] = {first->voxel_size[row], other.voxel_size[row]};
        const double slack = 1e-3 * fmin(sizes[0], sizes[1]);
        same &= slack == 0 || fabs(sizes[0] - sizes[1]) <= slack;
        for (int column = 0; a && b && slack > 0 && column < 3 + (axis > VXM_Z); column++)
            same &= fabs(a->matrix[row][column] - b->matrix[row][column]) <= (column == 3 ? 100 * slack : slack);
    }
    return same;
}

static vxm_status admit(vxm_node *first, vxm_node *other, int axis, vxm_info *info)
{
    vxm_host *host = first->graph->host;
    for (int across = 0; across < VXM_AXES; across++) {
        const int64_t side = other->info.size[across];
        if (across == axis)
            continue;
        if (side != info->size[across] && (across <= VXM_Z || (side > 1 && info->size[across] > 1)))
            return VXM_FAIL(host, VXM_ERROR_INPUT,
                            "%s is %s and %s is %s, but to be stacked along %c they must agree along %c. Make them "
                            "agree with %s",
                            vxm_node_origin(first), vxm_size_text(first->info.size).text, vxm_node_origin(other),
                            vxm_size_text(other->info.size).text, "xyzct"[axis], "xyzct"[across],
                            across <= VXM_Z ? "crop, pad or resample" : "select");
        info->size[across] = VXM_MAX(info->size[across], side);
    }
    if (!on_one_grid(&first->info, other->info, axis))
        VXM_WARN(host, "%s and %s differ in voxel size or place in the world; the stack has those of the first",
                 vxm_node_origin(first), vxm_node_origin(other));
    info->kind = other->info.kind == info->kind ? info->kind : VXM_INTENSITIES;
    return VXM_OK;
}

vxm_status vxm_stack(vxm_graph *graph, vxm_node *const *volumes, int count, int axis, vxm_node **result)
{
    static const rearrange_params in_place = VXM_IN_PLACE;
    vxm_node *inputs[VXM_MAX_INPUTS + 1] = {0};
    vxm_info info = volumes[0]->info;
    const vxm_info *parts[VXM_MAX_INPUTS];
    stacking *own;
    VXM_NEW(&graph->owner, own, 1);
    own->axis = axis;
    for (int i = 0; i < count; i++) {
        inputs[i] = volumes[i];
        parts[i] = &volumes[i]->info;
        VXM_TRY(admit(volumes[0], inputs[i], axis, &info));
        own->start[i + 1] = own->start[i] + inputs[i]->info.size[own->axis];
    }
    info.size[own->axis] = own->start[count];
    VXM_TRY(choose_type(graph->host, inputs, &info.type));
    VXM_TRY(vxm_check_size(graph->host, VXM_ERROR_INPUT, "the stack", info.size));
    VXM_TRY(vxm_join_metadata(&graph->owner, parts, count, axis, &info));
    const vxm_work work = {"stack",      &vxm_rearrange_kernel, &in_place,          .cost = 8,
                           .state = own, .need = need,          .ignores = ignores, .compute = compute};
    return vxm_add_map(graph, &work, inputs, &info, result);
}

static vxm_status build_stack(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *inputs[VXM_MAX_INPUTS] = {image, args->second};
    int count = 2;
    for (char name[] = "c"; *name <= 'f'; ++*name) {
        inputs[count] = vxm_arg_of(args, name)->node;
        count += inputs[count] != NULL;
    }
    return vxm_stack(graph, inputs, count, vxm_arg_choice(args, "axis"), result);
}

const vxm_operation vxm_op_stack = {
    .name = "stack",
    .summary = "Join two to six volumes as channels or time points, or side by side",
    .details = "The inputs must agree along the other axes, but one of a single channel or time point is repeated to "
               "match. The result has the narrowest type that holds all their types; uint32 with a signed type, and "
               "32-bit integers with floats, are refused. It has the first input's voxel size and place in the world.",
    .example = "stack in.tif in.tif twice.tif --axis c",
    .usage = "A B OUT",
    .two_inputs = true,
    .params = (const vxm_param[]){{"axis", VXM_CHOICE, "The axis that grows", "c",
                                   .choices = (const char *const[]){"x", "y", "z", "c", "t", NULL}},
                                  {"c", VXM_VOLUME, .help = "A third input"},
                                  {"d", VXM_VOLUME, .help = "A fourth input"},
                                  {"e", VXM_VOLUME, .help = "A fifth input"},
                                  {"f", VXM_VOLUME, .help = "A sixth input"},
                                  {0}},
    .effect = VXM_REARRANGES,
    .build = build_stack,
};
