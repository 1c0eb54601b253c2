/* The table of operations, and their counterparts in CLIJ2, as JSON. The reference pages and the Python package are
 * made from it. */
#include "api/clij2.h"
#include "cli/cli.h"
#include "ops/reconstruct/reconstruct.h"

#include <stdio.h>

static json_t *describe_params(const vxm_param *param)
{
    static const char *const kinds[] = {"number",  "integer", "choice", "interval", "lengths", "lengths", "integers",
                                        "numbers", "text",    "switch", "image",    "image",   "image",   "table"};
    _Static_assert(VXM_COUNT(kinds) == VXM_TABLE_INPUT + 1, "a name for each kind");
    json_t *list = json_array();
    for (; param->name; param++) {
        char text[1024];
        json_t *choices = json_array();
        for (const char *const *choice = param->choices; choice && *choice; choice++)
            choices = vxm_json_append(choices, json_string(*choice));
        cli_explain(param, text, sizeof text);
        list = vxm_json_append(list, json_pack("{ss ss? ss ss ss ss? sb so sf}", "name", param->name, "alias",
                                               param->alias, "form", cli_form_of(param), "kind", kinds[param->kind],
                                               "help", text, "default", param->default_value, "required",
                                               param->required, "choices", choices, "least", param->least));
    }
    return list;
}

vxm_status cli_describe_operations(cli *call)
{
    json_t *operations = json_array();
    json_t *counterparts = json_array();
    const char *text;
    for (const vxm_operation *const *entry = vxm_operations; *entry; entry++) {
        const vxm_operation *one = *entry;
        operations = vxm_json_append(operations, json_pack("{ss ss? ss ss ss ss so}", "name", one->name, "alias",
                                                           one->alias, "usage", cli_usage_of(one), "summary",
                                                           one->summary, "details", one->details, "example",
                                                           one->example, "parameters", describe_params(one->params)));
    }
    for (const vxm_counterpart *one = vxm_counterparts; one->theirs; one++)
        counterparts = vxm_json_append(
            counterparts, json_pack("{ss ss ss?}", "names", one->theirs, "chain", one->chain, "note", one->note));
    VXM_TRY(vxm_hand_out(call->context,
                         json_pack("{so so so so}", "operations", operations, "clij2", counterparts, "permute",
                                   cli_describe_permute_flags(), "reconstruct",
                                   describe_params(vxm_reconstruction_options.params)),
                         &text));
    puts(text);
    return VXM_OK;
}
