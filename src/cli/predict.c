/* The command line of predict, which takes its model by position and may have a second output. */
#include "cli/cli.h"
#include "workflow/parse.h"

/* The common --type is meant for the classes. */
static vxm_status add_confidence(vxm_workflow *flow)
{
    static const char *const as_floats[] = {"type", "float32", NULL};
    vxm_argument classes = {.kind = VXM_VOLUME, .from = flow->result->step};
    const vxm_flow_step *step;
    VXM_TRY(vxm_add_step(flow, &(vxm_flow_step){vxm_find_operation("confidence"), .count = 1, .arguments = &classes},
                         &step));
    VXM_TRY(vxm_assign(flow, "confidence", step, 0));
    flow->last_name->options = as_floats;
    return VXM_OK;
}

vxm_status cli_predict(cli *call)
{
    const char *confidence = vxm_option(call->given, "confidence");
    vxm_workflow *flow;
    VXM_TRY(cli_give(call, "model", call->words[1], CLI_PARAMETER));
    VXM_TRY(vxm_single_step(&call->owner, call->operation, NULL, cli_given(call, CLI_PARAMETER).pairs, &flow));
    VXM_TRY(confidence ? add_confidence(flow) : VXM_OK);
    return cli_run_once(call, flow,
                        (const char *const[]){VXM_CHAIN_INPUT, call->words[0], VXM_CHAIN_OUTPUT, call->words[2],
                                              confidence ? "confidence" : NULL, confidence, NULL});
}
