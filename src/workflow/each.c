/* One workflow over many files, in one context. What is wrong for all files is refused first; a file that fails later
 * is noted, and the next one is taken. */
#include "base/path.h"
#include "workflow/execute.h"

#include <string.h>

typedef struct outcome {
    vxm_status status;
    char *message; /* of a failure */
} outcome;

typedef struct batch {
    vxm_owner *owner;
    vxm_runtime *runtime;
    const vxm_request *asked;
    const vxm_workflow *flow;
    vxm_invocation request;
    const char *const *inputs;
    int count;
    const char *own_report; /* the path of each file's, with {name}; or NULL */
    outcome *outcomes;
    int done, failed;
    vxm_status first_failure;
    bool adds_to_one_file; /* an output of each is a dataset of the same HDF5 file */
    vxm_file *report;      /* for all files; or NULL */
} batch;

static vxm_status bind_file(const batch *b, vxm_owner *owner, int index, vxm_binding **binding, const char **report)
{
    vxm_invocation request = b->request;
    request.each = b->inputs[index];
    *report = NULL;
    VXM_TRY(vxm_bind(owner, b->flow, &request, binding));
    return b->own_report ? vxm_fill_in(*binding, b->own_report, report) : VXM_OK;
}

static vxm_status find_shared_file(batch *b, vxm_owner *owner)
{
    for (const char *const *pair = b->request.files; *pair; pair += 2) {
        char *file;
        const char *member;
        VXM_TRY(vxm_split_output(owner, pair[1], &file, &member));
        b->adds_to_one_file |= vxm_name_in(b->flow, pair[0])->assigned && member && !strstr(file, "{name}");
    }
    return VXM_OK;
}

static vxm_status claim_file(const batch *b, vxm_owner *owner, int index, vxm_claims *claims)
{
    vxm_binding *binding;
    const char *report;
    VXM_TRY(bind_file(b, owner, index, &binding, &report));
    if (index == 0)
        vxm_note_skipped(binding);
    for (const char *const *pair = b->request.files; *pair && b->count > 1; pair += 2) {
        if (vxm_name_in(b->flow, pair[0])->assigned && !strstr(pair[1], "{name}"))
            return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                            "every file's result would be written to %s. Put {name} in it, as in 'out/{name}.tif'",
                            pair[1]);
    }
    if (report)
        VXM_TRY(vxm_claim(claims, report, vxm_phrase_of("the report of %s", b->inputs[index]).text));
    return vxm_claim_all(claims, binding);
}

static vxm_status check_paths(const batch *b)
{
    vxm_claims claims = {.owner.runtime = b->runtime};
    vxm_status status = VXM_OK;
    for (int i = 0; i < b->count && status == VXM_OK; i++) {
        vxm_owner owner = {.runtime = b->runtime};
        status = claim_file(b, &owner, i, &claims);
        vxm_empty(&owner);
    }
    status = status == VXM_OK ? vxm_check_claims(&claims) : status;
    vxm_empty(&claims.owner);
    return status;
}

static void remove_if_empty(void *folder)
{
    vxm_remove_if_empty(folder);
}

/* Those that are still empty go with the owner, so that a dry run or a failure leaves none. */
static vxm_status make_folders_above(vxm_owner *owner, const char *path)
{
    for (const char *slash = strpbrk(path + vxm_path_root_length(path), VXM_SEPARATORS);
         slash && slash[1] && slash[-1] != ':'; slash = strpbrk(slash + 1, VXM_SEPARATORS)) {
        char *folder;
        VXM_TRY(vxm_own_text(owner, &folder, "%.*s", (int)(slash - path), path));
        if (!vxm_path_is_absent(folder))
            continue;
        if (!vxm_make_folders(folder))
            return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "cannot make the folder %s. Choose another place", folder);
        VXM_TRY(vxm_defer(owner, remove_if_empty, folder));
    }
    return VXM_OK;
}

static vxm_status prepare_file(const batch *b, vxm_owner *owner, vxm_owner *folders, int index, vxm_binding **binding,
                               const char **report)
{
    VXM_TRY(bind_file(b, owner, index, binding, report));
    for (int i = 0; i < (*binding)->count; i++)
        VXM_TRY(make_folders_above(folders, (*binding)->paths[i]));
    return *report ? make_folders_above(folders, *report) : VXM_OK;
}

/* `opened` tells a bad file from a workflow that does not suit it. */
static vxm_status plan_file(const batch *b, vxm_owner *owner, int index, bool *opened)
{
    vxm_binding *binding;
    const char *report;
    VXM_TRY(prepare_file(b, owner, owner, index, &binding, &report));
    const vxm_status status = vxm_build(binding);
    *opened = !binding->unreadable || strcmp(binding->unreadable, b->inputs[index]) != 0;
    VXM_TRY(status);
    return vxm_write_all(binding->volumes, binding->paths, binding->options, binding->count);
}

/* Some mistakes show only beside an image. The workflow is sound if it can be planned for any one file. */
static vxm_status plan_first(batch b)
{
    vxm_runtime *runtime = b.runtime;
    vxm_option_list options = {4, {"force", "yes", "dry-run", "yes"}};
    char message[2 * VXM_MESSAGE_SIZE] = "";
    vxm_status mistake = VXM_OK, status = VXM_ERROR_INPUT;
    for (const char *const *pair = b.request.options; pair && *pair; pair += 2)
        vxm_pick_option(&options, pair, *pair);
    b.request.options = options.pairs;
    runtime->quiet++;
    for (int i = 0; i < b.count && status != VXM_OK && status != VXM_CANCELLED; i++) {
        vxm_owner owner = {.runtime = runtime};
        bool opened = true;
        status = vxm_show_progress(runtime, 0);
        status = status == VXM_OK ? plan_file(&b, &owner, i, &opened) : status;
        if (status != VXM_OK && !mistake && (opened || status == VXM_ERROR_USAGE)) {
            mistake = status;
            vxm_append(message, sizeof message, "the workflow suits none of the files. For %s: %s", b.inputs[i],
                       runtime->message);
        }
        vxm_empty(&owner);
        vxm_clear_error(runtime);
    }
    runtime->quiet--;
    return status != VXM_OK && status != VXM_CANCELLED && mistake ? VXM_FAIL(runtime, mistake, "%s", message) : VXM_OK;
}

/* With a commit, the folders that it makes must last as long as that does. */
static vxm_status write_file(const batch *b, vxm_owner *owner, vxm_commit *commit, int index)
{
    vxm_binding *binding;
    const char *report;
    VXM_TRY(prepare_file(b, owner, commit ? commit->owner : owner, index, &binding, &report));
    return vxm_build_and_write(commit, binding, report);
}

static vxm_status try_file(const batch *b, vxm_commit *commit, int index)
{
    vxm_owner owner = {.runtime = b->runtime};
    b->runtime->subject = b->inputs[index];
    const vxm_status status = write_file(b, &owner, commit, index);
    b->runtime->subject = NULL;
    vxm_empty(&owner);
    return vxm_first_error(b->runtime, status);
}

static vxm_status append_outcome(const batch *b, int index)
{
    const outcome *result = &b->outcomes[index];
    const char *text = NULL;
    if (result->status == VXM_OK)
        VXM_TRY(vxm_report(b->request.context, &text));
    json_t *entry = json_pack("{so si so? so?}", "input", vxm_json_text(b->inputs[index]), "status",
                              (int)result->status, "error", result->message ? vxm_json_text(result->message) : NULL,
                              "report", text ? json_loads(text, 0, NULL) : NULL);
    VXM_TRY(vxm_hand_out(b->request.context, entry, &text));
    VXM_TRY(vxm_append_to_report(b->report, index ? ",\n" : "\n"));
    return vxm_append_to_report(b->report, text);
}

/* Each entry goes to the file at once, so that the report takes no memory. */
static void report_outcome(batch *b, int index)
{
    if (!b->report || append_outcome(b, index) == VXM_OK)
        return;
    VXM_WARN(b->runtime, "the report is missing: %s", b->runtime->message);
    vxm_clear_error(b->runtime);
    b->report = NULL;
}

static vxm_status take_file(batch *b, vxm_commit *commit, int index)
{
    outcome *result = &b->outcomes[index];
    result->status = vxm_show_progress(b->runtime, 0);
    if (result->status == VXM_OK)
        result->status = try_file(b, commit, index);
    if (result->status == VXM_CANCELLED)
        return VXM_CANCELLED;
    b->done++;
    if (result->status != VXM_OK) {
        VXM_TRY(vxm_own_text(b->owner, &result->message, "%s", vxm_message(b->request.context)));
        b->first_failure = b->failed++ ? b->first_failure : result->status;
    }
    if (b->asked->on_job)
        b->asked->on_job(b->asked->user, b->inputs[index], result->status);
    vxm_clear_error(b->runtime);
    report_outcome(b, index);
    return VXM_OK;
}

/* A file that failed after it had touched the commit may have left half a dataset in it. */
static vxm_status redo_group(const batch *b, vxm_commit *commit, int first)
{
    vxm_runtime *runtime = b->runtime;
    vxm_status status = VXM_OK;
    vxm_empty(commit->owner);
    *commit = (vxm_commit){.owner = commit->owner};
    runtime->quiet++;
    for (int i = first; i < b->done && status == VXM_OK; i++)
        status = b->outcomes[i].status == VXM_OK ? try_file(b, commit, i) : VXM_OK;
    runtime->quiet--;
    return status;
}

static vxm_status fill_group(batch *b, vxm_commit *commit)
{
    const int first = b->done, end = first + VXM_MIN(VXM_MAX(first, 1), b->count - first);
    while (b->done < end) {
        const int64_t changes = commit->changes;
        VXM_TRY(take_file(b, commit, b->done));
        if (b->outcomes[b->done - 1].status != VXM_OK && commit->changes != changes)
            return redo_group(b, commit, first);
    }
    return VXM_OK;
}

/* Adding to an HDF5 file copies it. So as many files as are done already share one commit, and the copies take no
 * longer in all than the datasets. If the group is lost, its files count as not done. */
static vxm_status take_group(batch *b)
{
    vxm_owner owner = {.runtime = b->runtime};
    vxm_commit commit = {.owner = &owner};
    const int first = b->done;
    const int64_t reported = b->report ? b->report->size : 0;
    vxm_status status = fill_group(b, &commit);
    if (status == VXM_OK)
        status = vxm_commit_run(&commit);
    vxm_empty(&owner);
    for (; status != VXM_OK && b->done > first; b->done--)
        b->failed -= b->outcomes[b->done - 1].status != VXM_OK;
    if (status != VXM_OK && b->report)
        vxm_file_resize(b->report, b->report->size = reported);
    return status;
}

static vxm_status take_files(batch *b)
{
    char cause[VXM_MESSAGE_SIZE] = "";
    vxm_status status = VXM_OK;
    if (b->report)
        VXM_TRY(vxm_append_to_report(b->report, "{\"version\": \"" VXM_VERSION "\", \"files\": ["));
    while (b->done < b->count && status == VXM_OK)
        status = b->adds_to_one_file ? take_group(b) : take_file(b, NULL, b->done);
    vxm_append(cause, sizeof cause, "%s", status == VXM_CANCELLED ? "cancelled" : b->runtime->message);
    vxm_clear_error(b->runtime);
    if (b->report)
        vxm_finish_report(b->request.context, b->report, vxm_phrase_of("\n], \"failed\": %d}", b->failed).text);
    if (status != VXM_OK)
        return VXM_FAIL(b->runtime, status, "%s%s after %d of %d files; nothing was written for the others", cause,
                        status == VXM_CANCELLED ? "" : ". Stopped", b->done, b->count);
    if (b->failed)
        return VXM_FAIL(b->runtime, b->first_failure, "%d of %d files failed", b->failed, b->count);
    if (!b->request.context->engine.record.dry_run)
        vxm_notify(b->runtime, VXM_NOTE, "%d of %d files done", b->done, b->count);
    return VXM_OK;
}

vxm_status vxm_execute_each(vxm_owner *owner, const vxm_request *request, const vxm_workflow *flow,
                            const vxm_invocation *invocation)
{
    const char *report = vxm_option(request->options, "report");
    int count = 0;
    while (request->each[count])
        count++;
    batch b = {owner,       owner->runtime, request, flow,
               *invocation, request->each,  count,   .own_report = report && strstr(report, "{name}") ? report : NULL};
    if (count == 0)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "--each needs files to run on, as in --each *.tif");
    VXM_NEW(owner, b.outcomes, count);
    VXM_TRY(check_paths(&b));
    VXM_TRY(find_shared_file(&b, owner));
    if (!vxm_device_word_weighs_jobs(vxm_engine_device_word(&invocation->context->engine)))
        VXM_TRY(vxm_engine_choose(&invocation->context->engine, 0));
    VXM_TRY(plan_first(b));
    if (report && !b.own_report)
        VXM_TRY(make_folders_above(owner, report));
    if (!b.own_report || !vxm_ends_with(report, ".json"))
        VXM_TRY(vxm_start_report(owner, report, &b.report));
    return take_files(&b);
}
