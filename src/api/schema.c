/* The registry as JSON, from which every front and the reference are made. */
#include "api/clij_hints.h"
#include "api/context.h"

#include <ctype.h>
#include <string.h>

static const char *const type_names[] = {
    "number", "integer", "choice", "interval",  "lengths", "whole-lengths", "integers", "numbers", "text",   "switch",
    "image",  "labels",  "table",  "transform", "model",   "picture",       "list",     "mesh",    "results"};
static const char *const role_names[] = {
    NULL,          "pattern",         "grid",    "paired",       "placed",     "design",      "tests",  "groups",
    "matrix",      "written-path",    "axis",    "reduced-axis", "axis-order", "frame-index", "region", "voxel-size",
    "result-size", "matrix-or-field", "clauses", "pixel-pair"};
static const char *const category_names[] = {"Arithmetic",
                                             "Linear filters",
                                             "Rank filters and morphology",
                                             "Convolution and restoration",
                                             "Segmentation",
                                             "Labels",
                                             "Measurement",
                                             "Tables and neighbours",
                                             "Geometry",
                                             "Learning",
                                             "Registration",
                                             "Statistics",
                                             "Functional MRI",
                                             "Inspection and test data"};
_Static_assert(VXM_COUNT(type_names) == VXM_RESULTS_VALUE + 1, "a name for each kind");
_Static_assert(VXM_COUNT(role_names) == VXM_PIXEL_PAIR + 1, "a name for each role");
_Static_assert(VXM_COUNT(category_names) == VXM_CATEGORIES, "a name for each category");

static bool is_length(const vxm_param *param)
{
    return param->kind == VXM_LENGTHS || param->kind == VXM_WHOLE_LENGTHS;
}

/* The help, with all that a reader needs beside it. */
static json_t *explain(const vxm_param *param)
{
    char text[1024] = "";
    vxm_append(text, sizeof text, "%s", param->help);
    if (param->choices)
        vxm_append(text, sizeof text, ": %s", vxm_choices_text(param->choices).text);
    if (is_length(param))
        vxm_append(text, sizeof text, ". In voxels, up to %.15g, or with a unit: 0.5um", param->most);
    return json_string(text);
}

static json_t *describe_param(const vxm_param *param)
{
    const bool limited = param->least < param->most;
    json_t *choices = json_array();
    for (const char *const *choice = param->choices; choice && *choice; choice++)
        choices = vxm_json_append(choices, json_string(*choice));
    json_t *facts = json_pack("{ss ss? ss? ss ss? ss so sb ss? so}", "name", param->name, "alias", param->alias, "flag",
                              param->flag, "type", type_names[param->kind], "role", role_names[param->role], "form",
                              vxm_metavar_of(param), "help", explain(param), "list", param->list, "default",
                              param->default_value, "choices", choices);
    facts = vxm_json_with(facts, "required", json_boolean(param->required));
    if (vxm_is_value(param))
        return vxm_json_with(facts, "takes_study", json_boolean(param->takes_study));
    return vxm_json_merge(facts, json_pack("{so so sb ss?}", "minimum", limited ? json_real(param->least) : json_null(),
                                           "maximum", limited ? json_real(param->most) : json_null(), "above_minimum",
                                           param->above_least, "unit", is_length(param) ? "voxels" : param->unit));
}

json_t *vxm_describe_params(const vxm_param *params)
{
    json_t *list = json_array();
    for (; params && params->name; params++)
        list = params->hidden ? list : vxm_json_append(list, describe_param(params));
    return list;
}

static json_t *describe_inputs(const vxm_operation *operation)
{
    json_t *list = json_array();
    for (const vxm_param *input = operation->inputs; input && input->name; input++) {
        json_t *facts = vxm_json_with(describe_param(input), "positional", json_boolean(!input->named));
        facts = vxm_json_with(facts, "usual", json_boolean(input->usual));
        list = vxm_json_append(list, vxm_json_with(facts, "required", json_boolean(input->required || !input->named)));
    }
    return list;
}

/* "IMAGE SEEDS OUT" */
static vxm_phrase usage_of(const vxm_operation *operation)
{
    const vxm_value_type type = vxm_type_of_param(operation->outputs);
    const char *output = type == VXM_RESULTS ? "ROOT" : type == VXM_MODEL ? "MODEL" : "OUT";
    const int count = vxm_positional_count(operation);
    vxm_phrase words = {""};
    for (int i = 0; i < (vxm_takes_list(operation) ? 1 : count); i++) {
        const char *name = operation->inputs[i].name;
        vxm_append(words.text, sizeof words.text, "%s ", count == 1 && strcmp(name, "image") == 0 ? "in" : name);
    }
    for (char *letter = words.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    if (vxm_takes_list(operation))
        return vxm_phrase_of("%s%.*s... -o %s",
                             operation->inputs->usual ? "" : vxm_phrase_of("%s ", operation->inputs->flag).text,
                             (int)strlen(words.text) - 1, words.text, output);
    return vxm_phrase_of("%s%s%s", words.text, output,
                         type == VXM_TABLE || type == VXM_PICTURE ? vxm_value_extension(type) : "");
}

static json_t *describe_operation(const vxm_operation *one)
{
    return json_pack("{ss ss? ss ss ss ss ss so so so so sb}", "name", one->name, "alias", one->alias, "category",
                     category_names[one->category], "usage", usage_of(one).text, "summary", one->summary, "details",
                     one->details, "example", one->example, "inputs", describe_inputs(one), "outputs",
                     vxm_describe_params(one->outputs), "parameters", vxm_describe_params(one->params), "refused_flags",
                     vxm_describe_params(one->refused_flags), "reorients", one->reorients);
}

static json_t *describe_all(void)
{
    json_t *operations = json_array(), *counterparts = json_array();
    for (int category = 0; category < VXM_CATEGORIES; category++) {
        for (const vxm_operation *const *entry = vxm_operations; *entry; entry++)
            operations = (int)(*entry)->category == category ? vxm_json_append(operations, describe_operation(*entry))
                                                             : operations;
    }
    for (vxm_counterpart one = {0}; vxm_next_counterpart(&one);)
        counterparts =
            vxm_json_append(counterparts, json_pack("{ss ss ss?}", "names", one.theirs.text, "chain", one.chain.text,
                                                    "note", *one.note.text ? one.note.text : NULL));
    return json_pack("{so so}", "operations", operations, "clij2", counterparts);
}

vxm_status vxm_schema(vxm_context *context, const char *name, const char **json)
{
    vxm_runtime *runtime = vxm_begin_call(context);
    const vxm_operation *one = name ? vxm_find_operation(name) : NULL;
    if (name && *name && !one && vxm_find_maker(name))
        one = vxm_find_maker(name);
    if (name && *name && !one)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "there is no operation '%s'; 'voxmill operations' lists them.%s",
                        name, vxm_suggest_operation(name, NULL).text);
    json_t *groups = json_object();
    for (const vxm_option_group *group = vxm_option_groups; group->name; group++)
        groups = vxm_json_with(groups, group->name, vxm_describe_params(group->options));
    json_t *schema = !name ? describe_all()
                     : one ? json_pack("{s[o]}", "operations", describe_operation(one))
                           : json_pack("{s[]}", "operations");
    return vxm_hand_out(context, vxm_json_with(schema, "options", groups), json);
}
