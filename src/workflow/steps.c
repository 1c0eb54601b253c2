/* A workflow's lists of steps and names. */
#include "workflow/parse.h"

#include <string.h>
#include <strings.h>

vxm_status vxm_new_workflow(vxm_owner *owner, const char *script, vxm_workflow **flow)
{
    VXM_NEW(owner, *flow, 1);
    **flow = (vxm_workflow){.owner = owner, .script = script};
    return VXM_OK;
}

vxm_status vxm_add_step(vxm_workflow *flow, const vxm_flow_step *step, const vxm_flow_step **added)
{
    vxm_flow_step *made;
    if (flow->step_count == VXM_MAX_STEPS)
        return VXM_FAIL(flow->owner->runtime, VXM_ERROR_USAGE,
                        "there are more than the limit of %d steps and inputs. Split the work in two", VXM_MAX_STEPS);
    VXM_NEW(flow->owner, made, 1);
    *made = *step;
    VXM_NEW(flow->owner, made->arguments, step->count);
    for (int i = 0; i < step->count; i++)
        made->arguments[i] = step->arguments[i];
    made->index = flow->step_count++;
    made->previous = flow->last;
    *(flow->last ? &flow->last->next : &flow->first) = made;
    *added = flow->last = made;
    return VXM_OK;
}

bool vxm_is_name(const char *text, size_t length)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    return length > 0 && strspn(text, letters) >= length && !strchr("0123456789-", *text);
}

vxm_name *vxm_name_in(const vxm_workflow *flow, const char *text)
{
    vxm_name *name = flow->names;
    while (name && strcmp(name->text, text) != 0)
        name = name->next;
    return name;
}

vxm_phrase vxm_suggest_name(const vxm_workflow *flow, const char *typed)
{
    const char *others[VXM_MAX_STEPS + 1] = {0};
    int count = 0;
    for (const vxm_name *name = flow->names; name; name = name->next) {
        if (strcmp(name->text, typed) != 0)
            others[count++] = name->text;
    }
    return vxm_suggestion(typed, others);
}

static vxm_status add_name(vxm_workflow *flow, const char *text, int place, vxm_name **name)
{
    if (flow->name_count++ == VXM_MAX_STEPS)
        return VXM_FAIL(flow->owner->runtime, VXM_ERROR_USAGE,
                        "there are more than the limit of %d names. Split the work in two", VXM_MAX_STEPS);
    VXM_NEW(flow->owner, *name, 1);
    **name = (vxm_name){text, .place = place};
    *(flow->last_name ? &flow->last_name->next : &flow->names) = *name;
    flow->last_name = *name;
    return VXM_OK;
}

vxm_status vxm_assign(vxm_workflow *flow, const char *text, const vxm_flow_step *step, int place)
{
    vxm_name *name = vxm_name_in(flow, text);
    if (name && name->assigned)
        return VXM_FAIL(flow->owner->runtime, VXM_ERROR_USAGE,
                        "%s is already assigned on line %d. Give each result a name of its own", text, name->place);
    if (name)
        return VXM_FAIL(flow->owner->runtime, VXM_ERROR_USAGE,
                        "%s is assigned here, but line %d uses it before that. Assign a name above its uses, and give "
                        "a result another name than its input",
                        text, name->place);
    VXM_TRY(add_name(flow, text, place, &name));
    name->assigned = true;
    name->step = step;
    flow->result = name;
    return VXM_OK;
}

vxm_status vxm_step_of_name(vxm_workflow *flow, const char *text, int place, const vxm_flow_step **step)
{
    vxm_name *name = vxm_name_in(flow, text);
    if (!name) {
        VXM_TRY(add_name(flow, text, place, &name));
        VXM_TRY(vxm_add_step(flow, &(vxm_flow_step){.name = name, .place = place}, &name->step));
    }
    *step = name->step;
    return VXM_OK;
}

vxm_status vxm_step_of_file(vxm_workflow *flow, const char *path, int place, const vxm_flow_step **step)
{
    for (*step = flow->first; *step; *step = (*step)->next) {
        if ((*step)->path && strcmp((*step)->path, path) == 0)
            return VXM_OK;
    }
    return vxm_add_step(flow, &(vxm_flow_step){.path = path, .place = place}, step);
}

const vxm_param *vxm_param_of(const vxm_operation *operation, const char *name)
{
    for (const vxm_param *param = operation->params; param->name; param++) {
        if (strcasecmp(param->name, name) == 0 || (param->alias && strcasecmp(param->alias, name) == 0))
            return param;
    }
    return NULL;
}

vxm_param_kind vxm_kind_of(const vxm_operation *operation, const char *name)
{
    const vxm_param *param = vxm_param_of(operation, name);
    return param ? param->kind : VXM_TEXT;
}

vxm_status vxm_blame(const vxm_workflow *flow, int place)
{
    vxm_runtime *runtime = flow->owner->runtime;
    if (!place)
        return vxm_check_cancelled(runtime);
    return flow->script ? vxm_prefix_error(runtime, "%s, line %d: ", flow->script, place)
                        : vxm_prefix_error(runtime, "step %d of the chain: ", place);
}

vxm_status vxm_single_step(vxm_owner *owner, const vxm_operation *operation, const char *second,
                           const char *const *parameters, vxm_workflow **flow)
{
    vxm_argument arguments[2 + 2 * VXM_MAX_PARAMS] = {{.kind = VXM_VOLUME}, {.kind = vxm_second_kind(operation)}};
    vxm_flow_step step = {operation, .count = operation ? vxm_input_count(operation) : 1, .arguments = arguments};
    VXM_TRY(vxm_new_workflow(owner, NULL, flow));
    if (step.count > 0)
        VXM_TRY(vxm_step_of_name(*flow, VXM_CHAIN_INPUT, 0, &arguments[0].from));
    if (step.count > 1)
        VXM_TRY(vxm_step_of_file(*flow, second, 0, &arguments[1].from));
    const vxm_flow_step *result = arguments[0].from;
    for (; operation && *parameters; parameters += 2) {
        vxm_argument *argument = &arguments[step.count++];
        *argument = (vxm_argument){parameters[0], parameters[1], .kind = vxm_kind_of(operation, parameters[0])};
        if (argument->kind >= VXM_VOLUME)
            VXM_TRY(vxm_step_of_file(*flow, argument->text, 0, &argument->from));
    }
    if (operation)
        VXM_TRY(vxm_add_step(*flow, &step, &result));
    return vxm_assign(*flow, VXM_CHAIN_OUTPUT, result, 0);
}
