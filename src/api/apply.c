/* Applying an operation by name. */
#include "api/context.h"
#include "api/operations.h"

vxm_status vxm_begin_graph(vxm_context *context, vxm_graph **graph, vxm_volume **volume)
{
    *volume = NULL;
    vxm_begin_call(context);
    return vxm_graph_create(&context->engine, graph);
}

vxm_status vxm_end_graph(vxm_graph *graph, vxm_status status, vxm_volume **volume)
{
    const vxm_status first = vxm_first_error(graph->host, status);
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
        if (params->fallback && !vxm_option(given, params->name)) {
            recipe[count++] = (char *)params->name;
            recipe[count++] = (char *)params->fallback;
        }
    }
    graph->recipe = (const char *const *)recipe;
    return VXM_OK;
}

static vxm_status apply(vxm_graph *graph, const char *name, vxm_volume *const *inputs, int input_count,
                        const char *const *parameters, vxm_volume **result)
{
    const vxm_operation *operation = vxm_find_operation(name);
    if (!operation) {
        const char *names[2 * VXM_MAX_OPERATIONS];
        vxm_list_operation_names(names);
        return VXM_FAIL(graph->host, VXM_ERROR_USAGE, "there is no operation '%s'; 'voxmill operations' lists them.%s",
                        name, vxm_suggestion(name, names).text);
    }
    if (input_count != !operation->generates)
        return VXM_FAIL(graph->host, VXM_ERROR_USAGE, "%s takes %s input, but was given %d", operation->name,
                        operation->generates ? "no" : "one", input_count);
    vxm_node *image = NULL;
    vxm_args args;
    if (input_count && (!inputs[0] || inputs[0]->graph->engine != graph->engine))
        return VXM_FAIL(graph->host, VXM_ERROR_USAGE, "the input of %s is NULL, or belongs to another context",
                        operation->name);
    VXM_TRY(vxm_parse_args(graph->host, operation, parameters, input_count ? &inputs[0]->info : NULL, &args));
    if (input_count)
        VXM_TRY(vxm_narrow(graph, inputs[0], &image));
    graph->operation = operation->name;
    VXM_TRY(vxm_keep_recipe(graph, parameters, operation->params));
    return operation->build(graph, &args, image, result);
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
