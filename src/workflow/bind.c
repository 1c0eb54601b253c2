/* Giving files to a workflow's names, and finding which of its steps the outputs need. */
#include "workflow/workflow.h"

#include <string.h>

#define PLACEHOLDER "{name}"

/* "cells" for "day 1/cells.ome.tif", "cells.nii.gz", "cells.zarr/" and "cells.h5:/raw". */
static vxm_status find_stem(vxm_owner *owner, const char *path, char **stem)
{
    char *name;
    VXM_TRY(vxm_own_text(owner, &name, "%s", path));
    for (char *colon = vxm_path_colon(name); colon && !vxm_path_look(name).exists; colon = strchr(colon + 1, ':')) {
        *colon = '\0';
        *colon = vxm_path_look(name).exists ? '\0' : ':';
    }
    vxm_path_trim(name);
    const bool plain_folder = vxm_path_look(name).folder && !vxm_ends_with(name, ".zarr");
    *stem = name = (char *)vxm_path_name(name);
    for (bool more = !plain_folder; more && *name && strrchr(name + 1, '.');) {
        more = vxm_ends_with(name, ".gz");
        *strrchr(name, '.') = '\0';
        more |= vxm_ends_with(name, ".ome");
    }
    return VXM_OK;
}

vxm_status vxm_fill_in(const vxm_binding *binding, const char *text, const char **filled)
{
    size_t size = strlen(text) + 1;
    char *made;
    *filled = text;
    if (!binding->stem || !strstr(text, PLACEHOLDER))
        return VXM_OK;
    for (const char *at = strstr(text, PLACEHOLDER); at; at = strstr(at + 1, PLACEHOLDER))
        size += strlen(binding->stem);
    VXM_NEW(binding->owner, made, (int64_t)size);
    for (const char *at; (at = strstr(text, PLACEHOLDER)); text = at + strlen(PLACEHOLDER))
        vxm_append(made, size, "%.*s%s", (int)(at - text), text, binding->stem);
    vxm_append(made, size, "%s", text);
    *filled = made;
    return VXM_OK;
}

/* `uses` picks those that no output needs; NULL picks all. */
static vxm_phrase list_names(const vxm_workflow *flow, bool assigned, const vxm_use *uses)
{
    vxm_phrase list = {{0}};
    for (const vxm_name *name = flow->names; name; name = name->next) {
        if (name->assigned == assigned && !(uses && uses[name->step->index].needed))
            vxm_append(list.text, sizeof list.text, "%s%s", *list.text ? ", " : "", name->text);
    }
    return list;
}

static vxm_status refuse_stray(const vxm_workflow *flow, const char *stray)
{
    const vxm_phrase inputs = list_names(flow, false, NULL);
    return VXM_FAIL(flow->owner->runtime, VXM_ERROR_USAGE,
                    "%s has no name '%s'. Its inputs are: %s. Its results are: %s.%s", flow->script, stray,
                    *inputs.text ? inputs.text : "none", list_names(flow, true, NULL).text,
                    vxm_suggest_name(flow, stray).text);
}

static vxm_status bind_name(vxm_binding *b, const vxm_name *name, const char *path)
{
    vxm_runtime *runtime = b->owner->runtime;
    vxm_use *use = &b->uses[name->step->index];
    if (!path || !*path)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "the file for %s is missing; write %s=FILE", name->text, name->text);
    if (!name->assigned && use->path)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is given twice; keep one", name->text);
    if (!name->assigned)
        return vxm_fill_in(b, path, &use->path);
    if (b->count == VXM_MAX_TARGETS)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "there are more than the limit of %d outputs", VXM_MAX_TARGETS);
    use->needed = use->as_image = true;
    b->names[b->count] = name;
    return vxm_fill_in(b, path, &b->paths[b->count++]);
}

/* One that takes a list opens its files by itself, unless a read line says how. */
static bool is_left_to_operation(const vxm_flow_step *step, const vxm_flow_step *input)
{
    return step->operation && vxm_takes_list(step->operation) && !(input->name && input->name->options);
}

static void mark_needed(const vxm_binding *b)
{
    for (const vxm_flow_step *step = b->flow->last; step; step = step->previous) {
        for (int i = 0; i < step->count && b->uses[step->index].needed; i++) {
            const vxm_argument *argument = &step->arguments[i];
            if (!argument->from)
                continue;
            vxm_use *use = &b->uses[argument->from->index];
            use->needed = true;
            if (!vxm_is_image_param(argument->param) || is_left_to_operation(step, argument->from))
                continue;
            use->as_pattern |= argument->param->role == VXM_PATTERN;
            use->as_grid |= argument->param->role == VXM_GRID;
            use->as_image |= argument->param->role != VXM_PATTERN && argument->param->role != VXM_GRID;
        }
    }
}

/* `stray` is a name that was given a file but is not the workflow's; or NULL. */
static vxm_status refuse_unbound(const vxm_workflow *flow, const vxm_name *name, const char *stray)
{
    const vxm_phrase hint = stray ? vxm_phrase_of(" A file is given for %s, which the script does not use.", stray)
                                  : vxm_suggest_name(flow, name->text);
    vxm_record_error(flow->owner->runtime, VXM_ERROR_USAGE,
                     "%s is neither assigned above nor given a file, as in %s=in.tif.%s", name->text, name->text,
                     hint.text);
    return vxm_blame(flow, name->place);
}

static vxm_status bind_inputs(vxm_binding *b, const char *stray)
{
    const char *each = b->request.each;
    for (const vxm_flow_step *step = b->flow->first; step; step = step->next) {
        vxm_use *use = &b->uses[step->index];
        if (step->path)
            VXM_TRY(vxm_fill_in(b, step->path, &use->path));
        if (!step->name || !use->needed || use->path)
            continue;
        if (!each && !b->request.input)
            return refuse_unbound(b->flow, step->name, stray);
        use->volume = b->request.input;
        use->path = each;
        each = NULL;
        b->lead = use->as_image ? step : NULL;
    }
    if (stray)
        return refuse_stray(b->flow, stray);
    if (!b->count)
        return VXM_FAIL(b->owner->runtime, VXM_ERROR_USAGE,
                        "nothing would be written. Give a result a file, as in %s=FILE. The results of %s are: %s",
                        b->flow->result->text, b->flow->script, list_names(b->flow, true, NULL).text);
    if (each)
        return VXM_FAIL(b->owner->runtime, VXM_ERROR_USAGE,
                        "%s has no input left for the files of --each. Leave one input without a file",
                        b->flow->script);
    return VXM_OK;
}

static void choose_lead(vxm_binding *b)
{
    for (const char *const *pair = b->request.files; *pair && !b->lead; pair += 2) {
        const vxm_name *name = vxm_name_in(b->flow, *pair);
        if (!name->assigned && b->uses[name->step->index].as_image)
            b->lead = name->step;
    }
    for (const vxm_flow_step *step = b->flow->first; step && !b->lead; step = step->next) {
        if (!step->count && !step->operation && b->uses[step->index].as_image)
            b->lead = step;
    }
}

vxm_status vxm_bind(vxm_owner *owner, const vxm_workflow *flow, const vxm_invocation *request, vxm_binding **binding)
{
    vxm_binding *b;
    const char *stray = NULL;
    VXM_NEW(owner, b, 1);
    *b = (vxm_binding){owner, flow, .request = *request};
    *binding = b;
    VXM_NEW(owner, b->uses, flow->step_count);
    if (request->each)
        VXM_TRY(find_stem(owner, request->each, &b->stem));
    for (const char *const *pair = request->files; pair && *pair; pair += 2) {
        const vxm_name *name = vxm_name_in(flow, pair[0]);
        if (name)
            VXM_TRY(bind_name(b, name, pair[1]));
        else if (!pair[1] || stray)
            return refuse_stray(flow, stray ? stray : pair[0]);
        stray = name ? stray : pair[0];
    }
    mark_needed(b);
    VXM_TRY(bind_inputs(b, stray));
    choose_lead(b);
    return VXM_OK;
}

void vxm_note_skipped(const vxm_binding *binding)
{
    const vxm_phrase results = list_names(binding->flow, true, binding->uses);
    if (*results.text)
        vxm_notify(binding->owner->runtime, VXM_NOTE, "skipping what no output needs: %s", results.text);
    for (const vxm_name *name = binding->flow->names; name; name = name->next) {
        const vxm_use *use = &binding->uses[name->step->index];
        if (!name->assigned && use->path && !use->needed)
            VXM_WARN(binding->owner->runtime, "%s=%s is not read, since no output needs it", name->text, use->path);
    }
}

vxm_status vxm_claim_all(vxm_claims *claims, const vxm_binding *binding)
{
    const vxm_workflow *flow = binding->flow;
    const char *each = binding->request.each;
    if (flow->script)
        VXM_TRY(vxm_claim(claims, flow->script, NULL));
    for (int i = 0; i < flow->step_count; i++) {
        if (binding->uses[i].path)
            VXM_TRY(vxm_claim(claims, binding->uses[i].path, NULL));
    }
    for (int i = 0; i < binding->count; i++) {
        const char *name = flow->script || binding->names[i]->further ? binding->names[i]->text : "the result";
        const vxm_operation *operation = binding->names[i]->step->operation;
        if (!operation || !operation->outputs->list) /* the root of a set is no file */
            VXM_TRY(vxm_claim(claims, binding->paths[i], each ? vxm_phrase_of("%s of %s", name, each).text : name));
    }
    return VXM_OK;
}
