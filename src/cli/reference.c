/* The table of operations, and their counterparts in CLIJ2, as JSON. The reference pages are made from it. */
#include "api/clij2.h"
#include "cli/cli.h"

#include <stdio.h>

static json_t *describe_params(const vxm_param *param)
{
    json_t *list = json_array();
    for (; param->name; param++) {
        char text[1024];
        cli_explain(param, text, sizeof text);
        list = vxm_json_append(list, json_pack("{ss ss ss ss? sb}", "name", param->name, "form", cli_form_of(param),
                                               "help", text, "default", param->fallback, "required", param->required));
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
        counterparts = vxm_json_append(counterparts, json_pack("{ss ss}", "names", one->theirs, "chain", one->chain));
    VXM_TRY(vxm_hand_out(call->context, json_pack("{so so}", "operations", operations, "clij2", counterparts), &text));
    puts(text);
    return VXM_OK;
}
