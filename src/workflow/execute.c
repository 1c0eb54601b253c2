/* From a request to its workflow, and one run of that. */
#include "workflow/execute.h"

#include <string.h>

vxm_status vxm_write_built(vxm_commit *commit, vxm_binding *b, const char *report)
{
    vxm_file *file;
    for (int i = 0; i < b->count && report && vxm_ends_with(report, ".json"); i++)
        VXM_TRY(vxm_check_not_input(b->volumes[i], report));
    VXM_TRY(vxm_start_report(b->owner, report, &file));
    if (commit)
        VXM_TRY(vxm_write_into(commit, b->volumes, b->paths, b->options, b->count));
    else
        VXM_TRY(vxm_write_all(b->volumes, b->paths, b->options, b->count));
    vxm_tell_of_outputs(b->volumes, b->paths, b->count, b->options[0]);
    if (file)
        vxm_finish_report(vxm_context_of(b->volumes[0]), file, NULL);
    return VXM_OK;
}

vxm_status vxm_build_and_write(vxm_commit *commit, vxm_binding *binding, const char *report)
{
    vxm_engine *engine = &binding->request.context->engine;
    bool dry_run = false;
    VXM_TRY(vxm_parse_switch(&engine->runtime, binding->request.options, "dry-run", &dry_run));
    engine->job_follows = !dry_run;
    const vxm_status status = vxm_build(binding);
    engine->job_follows = false;
    VXM_TRY(status);
    return vxm_write_built(commit, binding, report);
}

static vxm_status check_paths(vxm_claims *claims, const vxm_binding *binding, const char *report)
{
    VXM_TRY(vxm_claim_all(claims, binding));
    if (report && vxm_ends_with(report, ".json"))
        VXM_TRY(vxm_claim(claims, report, "the report"));
    return vxm_check_claims(claims);
}

static vxm_status execute_once(vxm_owner *owner, const vxm_request *request, const vxm_workflow *flow,
                               const vxm_invocation *invocation)
{
    const char *report = vxm_option(request->options, "report");
    vxm_claims claims = {.owner.runtime = owner->runtime};
    vxm_binding *binding;
    VXM_TRY(vxm_bind(owner, flow, invocation, &binding));
    const vxm_status status = check_paths(&claims, binding, report);
    vxm_empty(&claims.owner);
    VXM_TRY(status);
    vxm_note_skipped(binding);
    VXM_TRY(vxm_build_and_write(NULL, binding, report));
    if (request->on_job)
        request->on_job(request->user, NULL, VXM_OK);
    return VXM_OK;
}

/* The script's own files, and then its last result. */
static vxm_status load_script(vxm_owner *owner, const vxm_request *request, vxm_workflow **flow,
                              const char *const **files)
{
    const char **all;
    int count = 0;
    VXM_TRY(vxm_load_script(owner, request->script, flow));
    while (request->arguments && request->arguments[count])
        count += request->arguments[count + 1] ? 2 : 1;
    VXM_NEW(owner, all, count + 3);
    for (int i = 0; i < count; i++)
        all[i] = request->arguments[i];
    if (request->output && count % 2 == 0) {
        all[count] = (*flow)->result->text;
        all[count + 1] = request->output;
    }
    *files = all;
    return VXM_OK;
}

static vxm_status parse_steps(vxm_owner *owner, const vxm_request *request, vxm_option_list *files, vxm_workflow **flow)
{
    const vxm_operation *operation = request->operation ? vxm_find_operation(request->operation) : NULL;
    const bool takes_input = !operation || vxm_positional_count(operation) > 0;
    if (request->operation && !operation)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "there is no operation '%s'; 'voxmill operations' lists them.%s", request->operation,
                        vxm_suggest_operation(request->operation, NULL).text);
    if (!request->output || takes_input != (request->input || request->each) || (request->input && request->each))
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "the job needs an output, and %s",
                        takes_input ? "one input" : "no input by position");
    const char *const given[] = {VXM_CHAIN_OUTPUT, request->output, VXM_CHAIN_INPUT, request->input, NULL};
    vxm_pick_option(files, given, VXM_CHAIN_OUTPUT);
    vxm_pick_option(files, given, VXM_CHAIN_INPUT);
    if (request->chain)
        return vxm_parse_chain(owner, request->chain, true, flow);
    return vxm_single_step(owner, operation, request->arguments, files, flow);
}

static vxm_status execute(vxm_owner *owner, const vxm_request *request, vxm_invocation invocation)
{
    vxm_option_list files = {0};
    vxm_workflow *flow;
    if ((request->operation != NULL) + (request->chain != NULL) + (request->script != NULL) > 1)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "a request has one operation, chain or script at most");
    VXM_TRY(vxm_check_given(owner->runtime, request->script ? "a script" : "a job", request->options,
                            (const vxm_param *const[]){vxm_input_options, vxm_packing_options, vxm_job_options,
                                                       vxm_request_options, NULL}));
    invocation.files = files.pairs;
    VXM_TRY(request->script ? load_script(owner, request, &flow, &invocation.files)
                            : parse_steps(owner, request, &files, &flow));
    return (request->each ? vxm_execute_each : execute_once)(owner, request, flow, &invocation);
}

vxm_status vxm_execute_with(vxm_context *context, const vxm_request *request, vxm_volume *volume)
{
    vxm_owner owner = {.runtime = vxm_begin_call(context)};
    const vxm_status status =
        execute(&owner, request, (vxm_invocation){context, .options = request->options, .input = volume});
    vxm_empty(&owner);
    return vxm_first_error(&context->engine.runtime, status);
}

vxm_status vxm_execute(vxm_context *context, const vxm_request *request)
{
    return vxm_execute_with(context, request, NULL);
}

vxm_status vxm_run_script(vxm_context *context, const char *path, const char *const *files, const char *const *options)
{
    return vxm_execute(context, &(vxm_request){.script = path, .arguments = files, .options = options});
}
