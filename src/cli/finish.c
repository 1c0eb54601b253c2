/* The command finish. */
#include "cli/cli.h"

vxm_status cli_finish(cli *call)
{
    for (int i = 0; i < call->word_count; i++) {
        VXM_TRY(vxm_finish(call->context, call->words[i], cli_given(call, CLI_FORCE).pairs));
        if (call->context->steps)
            cli_tell_of_analysis(call, call->words[i]);
        else
            vxm_notify(call->runtime, VXM_NOTE, "wrote %s", call->words[i]);
    }
    return VXM_OK;
}
