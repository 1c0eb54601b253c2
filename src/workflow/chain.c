/* Applying a chain to a volume. */
#include "api/context.h"
#include "workflow/workflow.h"

static vxm_status apply_chain(vxm_context *context, vxm_owner *owner, const char *chain, vxm_volume *input,
                              vxm_volume **result)
{
    const vxm_invocation request = {context, (const char *const[]){VXM_CHAIN_OUTPUT, "the result", NULL},
                                    .input = input};
    vxm_workflow *flow;
    vxm_binding *binding;
    VXM_TRY(vxm_parse_chain(owner, chain, input != NULL, &flow));
    VXM_TRY(vxm_bind(owner, flow, &request, &binding));
    VXM_TRY(vxm_build(binding));
    *result = binding->volumes[0];
    vxm_share_volume(*result); /* the caller's, beside the owner's */
    return VXM_OK;
}

vxm_status vxm_apply_chain(vxm_context *context, const char *chain, vxm_volume *input, vxm_volume **result)
{
    vxm_owner owner = {.runtime = vxm_begin_call(context)};
    *result = NULL;
    const vxm_status status = apply_chain(context, &owner, chain, input, result);
    vxm_empty(&owner);
    return status;
}
