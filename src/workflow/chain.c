/* The public calls that take a workflow: a chain, or a script. */
#include "api/context.h"
#include "workflow/workflow.h"

static vxm_status apply_chain(vxm_context *context, vxm_owner *owner, const char *chain, vxm_volume *input,
                              vxm_volume **result)
{
    const vxm_request request = {context, (const char *const[]){VXM_CHAIN_OUTPUT, "the result", NULL}, .input = input};
    vxm_workflow *flow;
    vxm_binding *binding;
    VXM_TRY(vxm_parse_chain(owner, chain, input != NULL, &flow));
    VXM_TRY(vxm_bind(owner, flow, &request, &binding));
    VXM_TRY(vxm_build(binding));
    *result = binding->volumes[0];
    (*result)->graph->references++; /* the caller's, beside the owner's */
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

static vxm_status run_script(vxm_owner *owner, const char *path, const vxm_request *request)
{
    static const char *const names[] = {VXM_READ_OPTIONS, VXM_PACKING_OPTIONS, VXM_RUN_OPTIONS, NULL};
    vxm_workflow *flow;
    vxm_binding *binding;
    VXM_TRY(vxm_check_options(owner->runtime, "a script", request->options, names));
    VXM_TRY(vxm_load_script(owner, path, &flow));
    VXM_TRY(vxm_bind(owner, flow, request, &binding));
    VXM_TRY(vxm_check_paths(binding));
    vxm_note_skipped(binding);
    VXM_TRY(vxm_build(binding));
    return vxm_write_all(binding->volumes, binding->paths, binding->options, binding->count);
}

vxm_status vxm_run_script(vxm_context *context, const char *path, const char *const *files, const char *const *options)
{
    vxm_owner owner = {.runtime = vxm_begin_call(context)};
    const vxm_status status = run_script(&owner, path, &(vxm_request){context, files, .options = options});
    vxm_empty(&owner);
    return status;
}
