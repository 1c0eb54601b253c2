/* From the text of an operation's parameters to checked numbers. */
#include "ops/operation.h"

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
                    "%s is %s, which is at most %.3g voxels of %g %s and rounds to nothing. Check the unit and the "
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
                            "%s is %s, but the input's voxel size along %c, or its unit, is unknown. State it, as in "
                            "--voxel-size 0.2,0.2,1um, or give %s in voxels",
                            param->name, text, "xyz"[axis], param -> name);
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
        VXM_TRY(vxm_parse_triple(runtime, param->name, text, numbers));
        numbers->count = 3;
        return param->kind < VXM_INTEGERS && input ? to_voxels(runtime, param, text, input, numbers) : VXM_OK;
    }
    VXM_TRY(vxm_parse_numbers(runtime, param->name, text, numbers));
    if (param->kind == VXM_INTERVAL && (numbers->count != 2 || numbers->value[0] >= numbers->value[1]))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but must be two numbers, the lower first, as in 0,4095",
                        param->name, text);
    if (param->kind != VXM_INTERVAL && numbers->count != 1)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but must be one number; decimals take a point",
                        param->name, text);
    return VXM_OK;
}

static vxm_status parse_value(vxm_runtime *runtime, const vxm_param *param, const char *text, const vxm_info *input,
                              vxm_arg *arg)
{
    arg->text = text;
    if (param->kind == VXM_CHOICE || param->kind == VXM_SWITCH) {
        int index;
        VXM_TRY(vxm_parse_choice(runtime, param->name, text, param->choices ? param->choices : vxm_no_yes, &index));
        arg->value[0] = index;
        return VXM_OK;
    }
    if (param->kind >= VXM_TEXT)
        return VXM_OK;
    vxm_numbers numbers;
    VXM_TRY(parse_numbers(runtime, param, text, input, &numbers));
    const bool whole = param->kind == VXM_INTEGER || param->kind == VXM_INTEGERS || param->kind == VXM_WHOLE_LENGTHS;
    const bool limited = param->least < param->most;
    for (int i = 0; i < numbers.count; i++) {
        const double value = arg->value[i] = numbers.value[i];
        if (numbers.unit[i])
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but takes no unit", param->name, text);
        if ((whole && value != floor(value)) || (limited && (value < param->least || value > param->most)))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but must be %sfrom %.15g to %.15g%s", param->name,
                            text, whole ? "whole and " : "", param->least, param->most,
                            param->kind == VXM_LENGTHS || param->kind == VXM_WHOLE_LENGTHS ? " voxels" : "");
    }
    return VXM_OK;
}

vxm_status vxm_parse_args(vxm_runtime *runtime, const vxm_operation *operation, const char *const *given,
                          const vxm_info *input, vxm_args *args)
{
    const char *names[2 * VXM_MAX_PARAMS + 1] = {0};
    int count = 0;
    *args = (vxm_args){.operation = operation};
    for (const vxm_param *param = operation->params; param->name; param++) {
        names[count++] = param->name;
        if (param->alias)
            names[count++] = param->alias;
    }
    VXM_TRY(vxm_check_options(runtime, operation->name, given, names));
    for (int i = 0; operation->params[i].name; i++) {
        const vxm_param *param = &operation->params[i];
        const char *text = vxm_option(given, param->name);
        const char *by_alias = param->alias ? vxm_option(given, param->alias) : NULL;
        if (text && by_alias)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s and %s mean the same; keep one", param->name, param->alias);
        text = text ? text : by_alias;
        args->of[i].given = text;
        if (!text && param->required)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s needs %s, as in: voxmill %s", operation->name, param->name,
                            operation->example);
        if (text || param->default_value)
            VXM_TRY(parse_value(runtime, param, text ? text : param->default_value, input, &args->of[i]));
    }
    return VXM_OK;
}

const vxm_arg *vxm_arg_of(const vxm_args *args, const char *name)
{
    int i = 0;
    while (strcmp(args->operation->params[i].name, name) != 0)
        i++;
    return &args->of[i];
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
