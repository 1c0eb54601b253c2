/* A workflow's lists of steps and names. */
#include "api/spelling.h"
#include "workflow/parse.h"

#include <string.h>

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

vxm_status vxm_blame(const vxm_workflow *flow, int place)
{
    vxm_runtime *runtime = flow->owner->runtime;
    if (!place)
        return vxm_check_cancelled(runtime);
    return flow->script ? vxm_prefix_error(runtime, "%s, line %d: ", flow->script, place)
                        : vxm_prefix_error(runtime, "step %d of the chain: ", place);
}

void vxm_respell_for_chain(vxm_runtime *runtime, const vxm_operation *operation)
{
    char message[VXM_MESSAGE_SIZE];
    memcpy(message, runtime->message, sizeof message);
    vxm_respell(&(vxm_speller){.only = operation}, message, runtime->message);
}

vxm_status vxm_blame_step(const vxm_workflow *flow, const vxm_flow_step *step)
{
    if (step->place && step->operation)
        vxm_respell_for_chain(flow->owner->runtime, step->operation);
    return vxm_blame(flow, step->place);
}

vxm_status vxm_add_selection(vxm_workflow *flow, const vxm_flow_step *from, const char *output, int place,
                             const vxm_flow_step **added)
{
    vxm_argument input = {.param = vxm_image_input, .by_position = true, .from = from};
    return vxm_add_step(flow, &(vxm_flow_step){.output = output, .place = place, .count = 1, .arguments = &input},
                        added);
}
