/* From the text of an operation's parameters to checked numbers. */
#include "ops/operation.h"

#include "ops/input/open.h"

#include <math.h>
#include <string.h>

/* The least sigma at which a Gaussian reaches a neighbour. */
#define SHORTEST_SIGMA 0.125

/* Refuses lengths, already in voxels, that were given with a unit and have no effect along any axis. */
static vxm_status check_effect(vxm_runtime *runtime, const vxm_param *param, const char *text, const vxm_info *input,
                               const vxm_numbers *numbers)
{
    const double *value = numbers->value;
    const bool flat = input->size[VXM_Z] == 1 && (value[VXM_X] != 0 || value[VXM_Y] != 0);
    const double shortest = param->kind == VXM_WHOLE_LENGTHS ? 0.5 : param->shortest ? param->shortest : SHORTEST_SIGMA;
    int longest = VXM_X;
    for (int axis = VXM_Y; axis <= (flat ? VXM_Y : VXM_Z); axis++)
        longest = value[axis] > value[longest] ? axis : longest;
    if (!numbers->unit[longest] || value[longest] <= 0 || value[longest] >= shortest)
        return VXM_OK;
    const double side = input->voxel_size[longest];
    return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                    "--%s is %s, which is at most %.3g voxels of %g %s and rounds to nothing. Check the unit and the "
                    "voxel size, and give at least %.3g%s, or 0",
                    param->name, text, value[longest], side, vxm_unit_names[input->unit], shortest * side,
                    vxm_unit_names[input->unit]);
}

static vxm_status to_voxels(vxm_runtime *runtime, const vxm_param *param, const char *text, const vxm_info *input,
                            vxm_numbers *numbers)
{
    for (int axis = 0; axis < 3; axis++) {
        double *value = &numbers->value[axis];
        if (!numbers->unit[axis] || *value == 0)
            continue;
        const bool known = input->unit && input->voxel_size[axis] > 0;
        if (!known && (axis < VXM_Z || input->size[VXM_Z] > 1))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "--%s is %s, but the input's voxel size along %c, or its unit, is unknown. State it, as in "
                            "--voxel-size 0.2,0.2,1um, or give it in voxels",
                            param->name, text, "xyz"[axis]);
        *value = known ? vxm_length_in(*value, numbers->unit[axis], input->unit) / input->voxel_size[axis] : 0;
    }
    VXM_TRY(check_effect(runtime, param, text, input, numbers));
    for (int axis = 0; axis < 3 && param->kind == VXM_WHOLE_LENGTHS; axis++)
        numbers->value[axis] = numbers->unit[axis] ? round(numbers->value[axis]) : numbers->value[axis];
    memset(numbers->unit, 0, sizeof numbers->unit);
    return VXM_OK;
}

static vxm_status parse_numbers(vxm_runtime *runtime, const vxm_param *param, const char *text, const vxm_info *input,
                                vxm_numbers *numbers)
{
    if (param->kind >= VXM_LENGTHS) {
        VXM_TRY(vxm_parse_triple(runtime, vxm_phrase_of("--%s", param->name).text, text, numbers));
        numbers->count = 3;
        return param->kind < VXM_INTEGERS && input ? to_voxels(runtime, param, text, input, numbers) : VXM_OK;
    }
    VXM_TRY(vxm_parse_numbers(runtime, vxm_phrase_of("--%s", param->name).text, text, numbers));
    if (param->kind == VXM_INTERVAL && (numbers->count != 2 || numbers->value[0] >= numbers->value[1]))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "--%s is '%s', but must be two numbers, the lower first, as in 0,4095", param->name, text);
    if (param->kind != VXM_INTERVAL && numbers->count != 1)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--%s is '%s', but must be one number; decimals take a point",
                        param->name, text);
    return VXM_OK;
}

static vxm_status parse_value(vxm_runtime *runtime, const vxm_param *param, const char *text, const vxm_info *input,
                              vxm_arg *arg)
{
    arg->text = text;
    if (param->kind == VXM_CHOICE || param->kind == VXM_SWITCH) {
        int index;
        VXM_TRY(vxm_parse_choice(runtime, vxm_phrase_of("--%s", param->name).text, text,
                                 param->choices ? param->choices : vxm_no_yes, &index));
        arg->value[0] = index;
        return VXM_OK;
    }
    if (param->kind >= VXM_TEXT)
        return VXM_OK;
    vxm_numbers numbers;
    VXM_TRY(parse_numbers(runtime, param, text, input, &numbers));
    const bool whole = param->kind == VXM_INTEGER || param->kind == VXM_INTEGERS ||
                       (param->kind == VXM_WHOLE_LENGTHS && !param->whole_unless);
    const bool limited = param->least < param->most;
    for (int i = 0; i < numbers.count; i++) {
        const double value = arg->value[i] = numbers.value[i];
        if (numbers.unit[i])
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--%s is '%s', but takes no unit", param->name, text);
        if (param->above_least && !(value > param->least && value <= param->most))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--%s is '%s', but must be a number above %g and up to %g",
                            param->name, text, param->least, param->most);
        if ((whole && value != floor(value)) || (limited && (value < param->least || value > param->most)))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--%s is '%s', but must be %sfrom %.15g to %.15g%s", param->name,
                            text, whole ? "whole and " : "", param->least, param->most,
                            param->kind == VXM_LENGTHS || param->kind == VXM_WHOLE_LENGTHS ? " voxels" : "");
    }
    return VXM_OK;
}

static vxm_status parse_given(vxm_runtime *runtime, const vxm_operation *operation, const vxm_param *param,
                              const char *const *given, const vxm_info *input, vxm_arg *arg)
{
    const char *text = vxm_option(given, param->name);
    const char *by_alias = param->alias ? vxm_option(given, param->alias) : NULL;
    if (text && by_alias && !param->list)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s and %s mean the same; keep one", param->name, param->alias);
    text = text ? text : by_alias;
    arg->given = text;
    if (!text && param->required && !param->list)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s needs --%s, as in %s", operation->name, param->name,
                        vxm_example_options(operation));
    text = text ? text : param->default_value;
    return text ? parse_value(runtime, param, text, input, arg) : VXM_OK;
}

static vxm_status check_fractions(vxm_runtime *runtime, const vxm_args *args, const vxm_param *param)
{
    const vxm_arg *arg = vxm_arg_of(args, param->name);
    const char *const *choices = vxm_param_of(args->operation, param->whole_unless)->choices;
    for (int axis = 0; axis < 3 && vxm_arg_choice(args, param->whole_unless) == 0; axis++) {
        if (arg->value[axis] != floor(arg->value[axis]))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "--%s is '%s', but must be whole for a %s. For fractions, --%s is %s", param->name,
                            arg->text, *choices, param->whole_unless, vxm_choices_text(choices + 1).text);
    }
    return VXM_OK;
}

vxm_status vxm_parse_args(vxm_runtime *runtime, const vxm_operation *operation, const char *const *given,
                          const vxm_info *input, vxm_args *args)
{
    static const vxm_param none[] = {{0}};
    const vxm_param *params = operation->params ? operation->params : none;
    const vxm_param *inputs = operation->inputs ? operation->inputs : none;
    const int first = inputs->name && !inputs->named && vxm_is_image_param(inputs); /* which has no name */
    const bool opens = vxm_takes_list(operation);
    *args = (vxm_args){.operation = operation};
    VXM_TRY(
        vxm_check_given(runtime, operation->name, given,
                        (const vxm_param *const[]){params, inputs + first, opens ? vxm_input_options : NULL, NULL}));
    for (int i = 0; params[i].name; i++)
        VXM_TRY(parse_given(runtime, operation, &params[i], given, input, &args->of[i]));
    for (int i = 0; params[i].name; i++)
        VXM_TRY(params[i].whole_unless ? check_fractions(runtime, args, &params[i]) : VXM_OK);
    for (int i = first; inputs[i].name; i++)
        VXM_TRY(parse_given(runtime, operation, &inputs[i], given, input, &args->inputs[i]));
    if (opens)
        vxm_pick_options(&args->read_options, given, vxm_input_options);
    return VXM_OK;
}

const vxm_arg *vxm_arg_of(const vxm_args *args, const char *name)
{
    const vxm_operation *operation = args->operation;
    const vxm_param *param = vxm_param_of(operation, name);
    return vxm_is_value(param) ? &args->inputs[param - operation->inputs] : &args->of[param - operation->params];
}

double vxm_arg_or(const vxm_args *args, const char *name, double otherwise)
{
    const vxm_arg *arg = vxm_arg_of(args, name);
    return arg->text ? arg->value[0] : otherwise;
}

int vxm_arg_choice(const vxm_args *args, const char *name)
{
    return (int)vxm_arg_of(args, name)->value[0];
}
