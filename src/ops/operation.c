/* What descriptors share, and what follows from one. */
#include "ops/operation.h"

#include "engine/graph/evaluate.h"

#include <string.h>

const vxm_param vxm_image_input[] = {VXM_INPUT_IMAGE, {0}};
const vxm_param vxm_mask_input[] = {{"mask", VXM_IMAGE_VALUE, .help = "Its voxels that are not 0 count"}, {0}};
const vxm_param vxm_labels_input[] = {VXM_INPUT_LABELS, {0}};
const vxm_param vxm_image_output[] = {{"image", VXM_IMAGE_VALUE, .help = "The result"}, {0}};
const vxm_param vxm_mask_output[] = {{"mask", VXM_IMAGE_VALUE, .help = "The result, a mask"}, {0}};
const vxm_param vxm_labels_output[] = {{"labels", VXM_LABELS_VALUE, .help = "The result"}, {0}};
const vxm_param vxm_table_output[] = {{"table", VXM_TABLE_VALUE, .help = "The result"}, {0}};

int vxm_positional_count(const vxm_operation *operation)
{
    int count = 0;
    while (operation->inputs && operation->inputs[count].name && !operation->inputs[count].named)
        count++;
    return count;
}

bool vxm_takes_list(const vxm_operation *operation)
{
    return operation->inputs && operation->inputs->list;
}

const vxm_param *vxm_param_of(const vxm_operation *operation, const char *name)
{
    const vxm_param *param = vxm_find_param(operation->params, name);
    if (param || !operation->inputs)
        return param;
    return vxm_find_param(operation->inputs + !operation->inputs->named, name);
}

vxm_status vxm_state_as_output(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    (void)graph, (void)name;
    *result = state;
    return VXM_OK;
}

const vxm_param *vxm_output_of(const vxm_operation *operation, const char *name)
{
    return vxm_find_param(operation->outputs + 1, name);
}

static bool is_list_input(const vxm_operation *operation, const char *name)
{
    const vxm_param *input = operation ? vxm_find_param(operation->inputs, name) : NULL;
    return input && input->list;
}

vxm_status vxm_keep_arguments(vxm_graph *graph, const char *const *given, const vxm_operation *operation)
{
    char **words;
    int count = 0;
    VXM_NEW(&graph->owner, words, 2 * (VXM_MAX_PARAMS + VXM_MAX_NAMED_INPUTS + VXM_MAX_OPTIONS) + 1);
    for (const char *const *pair = given; pair && *pair; pair += 2) {
        for (int i = 0; i < 2 && !is_list_input(operation, *pair); i++)
            VXM_TRY(vxm_own_text(&graph->owner, &words[count++], "%s", pair[i]));
    }
    graph->given_words = count;
    for (const vxm_param *param = operation ? operation->params : NULL; param && param->name; param++) {
        if (param->default_value && !vxm_option(given, param->name) &&
            !(param->alias && vxm_option(given, param->alias))) {
            words[count++] = (char *)param->name;
            words[count++] = (char *)param->default_value;
        }
    }
    graph->arguments = (const char *const *)words;
    return VXM_OK;
}

static vxm_status copy_text(vxm_owner *owner, const char **text)
{
    const char *given = *text;
    return given ? vxm_own_text(owner, (char **)text, "%s", given) : VXM_OK;
}

vxm_status vxm_copy_args(vxm_owner *owner, const vxm_args *args, vxm_args **copy)
{
    VXM_NEW(owner, *copy, 1);
    **copy = *args;
    for (int i = 0; i < VXM_MAX_NAMED_INPUTS; i++)
        VXM_TRY(copy_text(owner, &(*copy)->inputs[i].text));
    for (int i = 0; i < VXM_MAX_PARAMS; i++)
        VXM_TRY(copy_text(owner, &(*copy)->of[i].text));
    for (int i = 0; i < args->read_options.count; i++)
        VXM_TRY(copy_text(owner, &(*copy)->read_options.pairs[i]));
    return VXM_OK;
}

vxm_status vxm_arg_file(vxm_owner *owner, const vxm_arg *arg, vxm_file_source *file)
{
    vxm_node *node = arg->node;
    vxm_collector all = {.owner = owner};
    char *name;
    if (node && node->contents.stored) {
        *file = (vxm_file_source){node->contents.name, node->contents.stored, node->contents.stored_bytes};
        return VXM_OK;
    }
    if (!node || node->contents.name)
        VXM_TRY(vxm_own_text(owner, &name, "%s", node ? node->contents.name : arg->text));
    else
        VXM_TRY(vxm_own_text(owner, &name, "the result of %s", node->graph->operation));
    if (node)
        VXM_TRY(vxm_job_read_bytes(node, &(vxm_sink){vxm_collect, .state = &all}));
    *file = (vxm_file_source){name, all.data, all.bytes};
    return VXM_OK;
}

const char *vxm_example_options(const vxm_operation *operation)
{
    const char *first = strstr(operation->example, " --");
    return first ? first + 1 : operation->example;
}
