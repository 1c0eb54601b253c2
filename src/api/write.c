/* Writing one or several results in one job. */
#include "api/parts/parts.h"
#include "engine/graph/sample.h"
#include "workflow/workflow.h"

/* Files that an operation reads by itself, such as a table or a matrix, are known only by its parameters. */
static vxm_status claim_parameters(vxm_claims *claims, vxm_volume *const *volumes, int count)
{
    vxm_node_list list;
    VXM_TRY(vxm_list_nodes(volumes, count, false, &list));
    for (int i = 0; i < list.count; i++) {
        const vxm_graph *graph = list.nodes[i]->graph;
        if (!graph->operation || (i > 0 && graph == list.nodes[i - 1]->graph))
            continue;
        for (const char *const *pair = graph->recipe; *pair; pair += 2) {
            const vxm_param *param = vxm_param_of(vxm_find_operation(graph->operation), pair[0]);
            if (param->kind >= VXM_TEXT && vxm_path_look(pair[1]).exists)
                VXM_TRY(vxm_claim(claims, pair[1], NULL));
        }
    }
    return VXM_OK;
}

static vxm_status check_apart(vxm_claims *claims, vxm_volume *const *volumes, const char *const *paths, int count)
{
    for (int i = 0; i < count; i++) {
        char *file;
        const char *member;
        VXM_TRY(vxm_split_output(&claims->owner, paths[i], &file, &member));
        VXM_TRY(vxm_claim(claims, member && count == 1 ? paths[i] : file,
                          member && count > 1 ? paths[i] : vxm_phrase_of("result %d", i + 1).text));
    }
    VXM_TRY(claim_parameters(claims, volumes, count));
    return vxm_check_claims(claims);
}

static vxm_status choose_sampling(vxm_output_file *file)
{
    if (!file->options.pyramid)
        return VXM_OK;
    VXM_TRY(vxm_looks_like_labels(file->node, &file->options.sampled));
    if (file->options.sampled)
        vxm_notify(
            file->node->graph->runtime, VXM_NOTE,
            "%s has whole numbers that are constant in patches, as labels have, so the pyramid takes the nearest "
            "value. If they are intensities, add --kind intensities",
            vxm_node_origin(file->node));
    return VXM_OK;
}

/* A resumed job is its only part, and its report is that of the part. */
static vxm_status write_files(vxm_commit *commit, vxm_output_file *files, const char *const *const *options, int count,
                              bool dry_run)
{
    vxm_owner *owner = commit->owner;
    vxm_context *context = vxm_context_of(files[0].node);
    vxm_share share = {VXM_FRESH, .parts = 1};
    for (int i = 0; i < count && options; i++)
        VXM_TRY(vxm_parse_share(owner->runtime, options[i], &share));
    owner->runtime->done = 0;
    for (int i = 0; i < count; i++) {
        VXM_TRY(choose_sampling(&files[i]));
        VXM_TRY(vxm_enter_output(owner, share, options ? options[i] : NULL, &files[i]));
    }
    vxm_status status = vxm_job_write(commit, files, count, dry_run);
    const vxm_record record = context->engine.record;
    for (int i = 0; i < count && share.mode == VXM_RESUMED && !dry_run && status == VXM_OK; i++)
        status = vxm_finish_output(context, commit, files[i].options.journal, files[i].options.force);
    context->engine.record = record;
    return vxm_tell_of_kept_work(files[0].options.journal, status);
}

vxm_status vxm_write_into(vxm_commit *commit, vxm_volume *const *volumes, const char *const *paths,
                          const char *const *const *options, int count)
{
    vxm_output_file files[VXM_MAX_TARGETS];
    bool any_dry = false;
    vxm_runtime *runtime = vxm_begin_call(vxm_context_of(volumes[0]));
    if (count > VXM_MAX_TARGETS)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "there are %d outputs, but the limit is %d", count, VXM_MAX_TARGETS);
    for (int i = 0; i < count; i++) {
        bool dry_run;
        if (!volumes[i] || volumes[i]->graph->runtime != runtime)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "result %d is NULL, or belongs to another context", i + 1);
        VXM_TRY(vxm_check_mask_mark(volumes[i]));
        VXM_TRY(vxm_describe_output(volumes[i], paths[i], options ? options[i] : NULL, &files[i], &dry_run));
        any_dry |= dry_run;
    }
    vxm_claims claims = {.owner.runtime = runtime};
    const vxm_status status = check_apart(&claims, volumes, paths, count);
    vxm_empty(&claims.owner);
    VXM_TRY(status);
    VXM_TRY(vxm_remember_steps(volumes, count));
    VXM_TRY(write_files(commit, files, options, count, any_dry));
    return vxm_remember_fits(volumes, count);
}

vxm_status vxm_write_all(vxm_volume *const *volumes, const char *const *paths, const char *const *const *options,
                         int count)
{
    if (count < 1)
        return VXM_OK;
    vxm_owner owner = {.runtime = volumes[0]->graph->runtime};
    vxm_commit commit = {.owner = &owner};
    vxm_status status = vxm_write_into(&commit, volumes, paths, options, count);
    if (status == VXM_OK)
        status = vxm_commit_run(&commit);
    vxm_empty(&owner);
    return status;
}

vxm_status vxm_write(vxm_volume *volume, const char *path, const char *const *options)
{
    return vxm_write_all(&volume, &path, &options, 1);
}
