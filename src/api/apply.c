/* Applying an operation by name. */
#include "api/context.h"
#include "api/operations.h"
#include "engine/graph/cast.h"
#include "engine/graph/sample.h"
#include "ops/geometry/match.h"

#include <ctype.h>
#include <string.h>

vxm_status vxm_begin_graph(vxm_context *context, vxm_graph **graph, vxm_volume **volume)
{
    *volume = NULL;
    vxm_begin_call(context);
    return vxm_graph_create(&context->engine, graph);
}

vxm_status vxm_end_graph(vxm_graph *graph, vxm_status status, vxm_volume **volume)
{
    const vxm_status first = vxm_first_error(graph->runtime, status);
    if (first != VXM_OK) {
        vxm_graph_release(graph);
        *volume = NULL;
    }
    return first;
}

vxm_status vxm_keep_recipe(vxm_graph *graph, const char *const *given, const vxm_param *params)
{
    char **recipe;
    int count = 0;
    VXM_NEW(&graph->owner, recipe, 2 * VXM_MAX_PARAMS + 1);
    for (; given && given[count]; count++)
        VXM_TRY(vxm_own_text(&graph->owner, &recipe[count], "%s", given[count]));
    for (; params && params->name; params++) {
        if (params->default_value && !vxm_option(given, params->name) &&
            !(params->alias && vxm_option(given, params->alias))) {
            recipe[count++] = (char *)params->name;
            recipe[count++] = (char *)params->default_value;
        }
    }
    graph->recipe = (const char *const *)recipe;
    return VXM_OK;
}

static void release_volume(void *volume)
{
    vxm_release(volume);
}

vxm_status vxm_own_volume(vxm_owner *owner, vxm_volume *volume)
{
    return vxm_defer(owner, release_volume, volume);
}

/* One call of an operation. */
typedef struct application {
    vxm_graph *graph;
    const vxm_operation *operation;
    vxm_volume *const *inputs;
    int input_count;
    uint32_t used;          /* a bit for each input */
    const vxm_node *placed; /* of the volumes so far, the one that says most of its grid */
} application;

static vxm_status admit(application *call, vxm_node *given, vxm_param_kind kind, vxm_node **node)
{
    if ((kind == VXM_TABLE_INPUT) != vxm_is_table(given))
        return VXM_FAIL(call->graph->runtime, VXM_ERROR_USAGE, "%s was given %s", call->operation->name,
                        vxm_is_table(given) ? "a table where it needs an image" : "an image where it needs a table");
    *node = given;
    VXM_TRY(vxm_graph_take(call->graph, given));
    if (kind != VXM_VOLUME)
        return VXM_OK;
    VXM_TRY(vxm_check_mask_mark(given));
    vxm_node *matched = given;
    if (call->placed && !call->operation->own_grids)
        VXM_TRY(vxm_match_grid(call->graph, call->placed, false, &matched));
    call->placed = vxm_better_placed(call->placed, matched == given ? given : NULL);
    *node = matched;
    return call->operation->any_type ? VXM_OK : vxm_narrow(call->graph, matched, node);
}

/* "@N" is the caller's input N; anything else is a file. */
static vxm_status find_named_input(application *call, const vxm_param *param, vxm_arg *arg)
{
    vxm_graph *graph = call->graph;
    vxm_volume *opened;
    if (arg->text[0] == '@' && isdigit((unsigned char)arg->text[1]) &&
        !arg->text[1 + strspn(arg->text + 1, "0123456789")]) {
        int64_t index;
        VXM_TRY(vxm_parse_integer(graph->runtime, vxm_phrase_of("the input that %s names", param->name).text,
                                  arg->text + 1, 0, call->input_count - 1, &index));
        call->used |= 1U << index;
        return admit(call, call->inputs[index], param->kind, &arg->node);
    }
    if (param->kind == VXM_TABLE_INPUT)
        return VXM_OK;
    VXM_TRY(vxm_open(vxm_context_of(call->inputs[0]), arg->text, NULL, &opened));
    VXM_TRY(vxm_own_volume(&graph->owner, opened));
    return admit(call, opened, param->kind, &arg->node);
}

static vxm_status wrong_count(const application *call)
{
    static const char *const counts[] = {"no input", "one input", "two inputs"};
    return VXM_FAIL(call->graph->runtime, VXM_ERROR_USAGE, "%s takes %s, but was given %d", call->operation->name,
                    counts[vxm_input_count(call->operation)], call->input_count);
}

static vxm_status check_inputs(const application *call)
{
    if (call->input_count < vxm_input_count(call->operation) || call->input_count > VXM_MAX_PARAMS)
        return wrong_count(call);
    for (int i = 0; i < call->input_count; i++) {
        if (!call->inputs[i] || call->inputs[i]->graph->engine != call->graph->engine)
            return VXM_FAIL(call->graph->runtime, VXM_ERROR_USAGE,
                            "an input of %s is NULL, or belongs to another context", call->operation->name);
    }
    return VXM_OK;
}

static unsigned changes_by(const vxm_operation *operation, const vxm_info *from, const vxm_info *to)
{
    unsigned changes = VXM_NEW_VALUES;
    if (operation->effect == VXM_DERIVES || to->kind != from->kind)
        changes |= VXM_NEW_QUANTITY;
    if (operation->effect == VXM_RESAMPLES || memcmp(to->size, from->size, 3 * sizeof *to->size) != 0)
        changes |= VXM_NEW_GRID;
    if (to->size[VXM_Z] != from->size[VXM_Z])
        changes |= VXM_NEW_PLANES;
    if (to->size[VXM_C] != from->size[VXM_C])
        changes |= VXM_NEW_CHANNELS;
    if (to->size[VXM_T] != from->size[VXM_T])
        changes |= VXM_NEW_TIMES;
    return changes;
}

/* A result has as much of its first input's metadata as is still true. */
static vxm_status pass_on_metadata(const application *call, vxm_info *info)
{
    if (call->operation->generates || call->operation->effect == VXM_REARRANGES)
        return VXM_OK;
    const vxm_info *from = &call->inputs[0]->info;
    info->metadata = from->metadata;
    return vxm_void_metadata(&call->graph->owner, info, changes_by(call->operation, from, info));
}

static bool lies_on_grid_of(const vxm_node *result, const vxm_node *input)
{
    return vxm_same_size(&result->info, &input->info) && vxm_same_grid(&result->info, &input->info, false);
}

/* For matching grids, and for telling labels that are not marked. A result that was resampled onto another input's
 * grid is paired as that input would be. */
static void pass_on_history(const application *call, const vxm_node *result)
{
    vxm_graph *graph = call->graph;
    if (call->operation->generates)
        return;
    const vxm_node *first = call->inputs[0], *model = first;
    const vxm_effect effect = call->operation->effect;
    for (int i = 1; i < graph->taken_count && effect == VXM_RESAMPLES; i++)
        model = lies_on_grid_of(result, graph->taken[i]) ? graph->taken[i] : model;
    graph->stated_kind = first->graph->stated_kind;
    graph->as_read = model->graph->as_read;
    graph->moved |= model->graph->moved || !vxm_same_size(&result->info, &model->info) ||
                    (effect == VXM_RESAMPLES && !lies_on_grid_of(result, model));
    graph->copies_values |= effect == VXM_REARRANGES || !vxm_type_is_float(result->info.type);
}

static vxm_status apply(vxm_graph *graph, const char *name, vxm_volume *const *inputs, int input_count,
                        const char *const *parameters, vxm_volume **result)
{
    const vxm_operation *operation = vxm_find_operation(name);
    if (!operation)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "there is no operation '%s'; 'voxmill operations' lists them.%s", name,
                        vxm_suggest_operation(name, NULL).text);
    const int positional = vxm_input_count(operation);
    application call = {graph, operation, inputs, input_count, .used = (1U << positional) - 1};
    vxm_node *image = NULL;
    vxm_args args;
    VXM_TRY(check_inputs(&call));
    VXM_NEW(&graph->owner, graph->taken, positional + VXM_MAX_PARAMS); /* NOLINT(bugprone-sizeof-expression) */
    graph->from_files = true;
    VXM_TRY(vxm_parse_args(graph->runtime, operation, parameters, positional ? &inputs[0]->info : NULL, &args));
    for (int i = 0; i < positional; i++)
        VXM_TRY(admit(&call, inputs[i], i ? vxm_second_kind(operation) : VXM_VOLUME, i ? &args.second : &image));
    for (int i = 0; operation->params[i].name; i++) {
        if (operation->params[i].kind >= VXM_VOLUME && args.of[i].text)
            VXM_TRY(find_named_input(&call, &operation->params[i], &args.of[i]));
    }
    if (call.used != (1U << input_count) - 1)
        return wrong_count(&call);
    graph->operation = operation->name;
    VXM_TRY(vxm_keep_recipe(graph, parameters, operation->params));
    VXM_TRY(operation->build(graph, &args, image, result));
    /* The caller's reference is to this graph, so the result must be a node of it. */
    if ((*result)->graph != graph)
        VXM_TRY(vxm_add_copy(graph, *result, &(*result)->info, result));
    pass_on_history(&call, *result);
    return pass_on_metadata(&call, &(*result)->info);
}

vxm_status vxm_apply(vxm_context *context, const char *operation, vxm_volume *const *inputs, int input_count,
                     const char *const *parameters, vxm_volume **result)
{
    vxm_graph *graph;
    vxm_volume *made;
    VXM_TRY(vxm_begin_graph(context, &graph, &made));
    const vxm_status status =
        vxm_end_graph(graph, apply(graph, operation, inputs, input_count, parameters, &made), &made);
    *result = made;
    return status;
}
