/* The command line of register, which may have a second output. */
#include "cli/cli.h"
#include "workflow/parse.h"

vxm_status cli_register(cli *call)
{
    const char *matrix = vxm_option(call->given, "save-transform");
    const vxm_flow_step *step;
    vxm_workflow *flow;
    VXM_TRY(
        vxm_single_step(&call->owner, call->operation, call->words[1], cli_given(call, CLI_PARAMETER).pairs, &flow));
    if (matrix) {
        vxm_argument registered = {.kind = VXM_VOLUME, .from = flow->result->step};
        VXM_TRY(vxm_add_step(
            flow, &(vxm_flow_step){vxm_find_operation("save-transform"), .count = 1, .arguments = &registered}, &step));
        VXM_TRY(vxm_assign(flow, "transform", step, 0));
    }
    return cli_run_once(call, flow,
                        (const char *const[]){VXM_CHAIN_INPUT, call->words[0], VXM_CHAIN_OUTPUT, call->words[2],
                                              matrix ? "transform" : NULL, matrix, NULL});
}
