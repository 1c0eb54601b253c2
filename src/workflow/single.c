/* One operation and its files, as a workflow. */
#include "workflow/parse.h"

const char vxm_given_volume[] = "the given volume";

/* An operation that takes a list opens its files by itself, and may have more of them than a workflow has steps. */
static vxm_status add_argument(vxm_workflow *flow, vxm_flow_step *step, const char *name, const char *text)
{
    const vxm_param *param = vxm_param_of(step->operation, name);
    const bool is_input = param && vxm_is_value(param), by_position = is_input && !param->named;
    vxm_argument *argument = &step->arguments[by_position ? param - step->operation->inputs : step->count++];
    *argument = (vxm_argument){name, text, param, .by_position = by_position};
    if (text == vxm_given_volume)
        return vxm_step_of_name(flow, VXM_CHAIN_INPUT, 0, &argument->from);
    return is_input && !vxm_takes_list(step->operation) ? vxm_step_of_file(flow, text, 0, &argument->from) : VXM_OK;
}

static vxm_status add_operation(vxm_workflow *flow, const vxm_operation *operation, const char *const *arguments,
                                const vxm_flow_step **result)
{
    const int positional = vxm_positional_count(operation);
    vxm_flow_step step = {operation, .count = positional};
    int count = 0;
    for (const char *const *pair = arguments; pair && *pair; pair += 2, count++) {
        if (!pair[1])
            return VXM_FAIL(flow->owner->runtime, VXM_ERROR_USAGE, "--%s needs a value", *pair);
    }
    VXM_NEW(flow->owner, step.arguments, positional + count);
    if (positional) {
        *step.arguments = (vxm_argument){.param = operation->inputs, .by_position = true};
        VXM_TRY(vxm_step_of_name(flow, VXM_CHAIN_INPUT, 0, &step.arguments->from));
    }
    for (const char *const *pair = arguments; pair && *pair; pair += 2) {
        if (!vxm_output_of(operation, *pair))
            VXM_TRY(add_argument(flow, &step, pair[0], pair[1]));
    }
    for (int i = 1; i < positional; i++) {
        if (!step.arguments[i].from)
            return VXM_FAIL(flow->owner->runtime, VXM_ERROR_USAGE, "%s needs its input '%s'", operation->name,
                            operation->inputs[i].name);
    }
    return vxm_add_step(flow, &step, result);
}

vxm_status vxm_single_step(vxm_owner *owner, const vxm_operation *operation, const char *const *arguments,
                           vxm_option_list *files, vxm_workflow **flow)
{
    const vxm_flow_step *result, *selected;
    VXM_TRY(vxm_new_workflow(owner, NULL, flow));
    VXM_TRY(operation ? add_operation(*flow, operation, arguments, &result)
                      : vxm_step_of_name(*flow, VXM_CHAIN_INPUT, 0, &result));
    for (const char *const *pair = arguments; operation && pair && *pair; pair += 2) {
        const vxm_param *output = vxm_output_of(operation, *pair);
        if (!output)
            continue;
        if (vxm_name_in(*flow, output->name))
            return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "--%s is given twice; keep one", output->name);
        VXM_TRY(vxm_add_selection(*flow, result, output->name, 0, &selected));
        VXM_TRY(vxm_assign(*flow, output->name, selected, 0));
        (*flow)->last_name->further = true;
        vxm_pick_option(files, (const char *const[]){output->name, pair[1], NULL}, output->name);
    }
    return vxm_assign(*flow, VXM_CHAIN_OUTPUT, result, 0);
}
