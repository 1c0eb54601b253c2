/* Writing one or several results in one job. */
#include "api/parts/parts.h"
#include "api/sets/sets.h"
#include "engine/graph/sample.h"
#include "io/claims.h"

vxm_status vxm_describe_output(vxm_volume *volume, const char *path, const char *const *options, vxm_output_file *file,
                               bool *dry_run)
{
    vxm_runtime *runtime = volume->graph->runtime;
    int type = (int)volume->info.type;
    *dry_run = false;
    *file = (vxm_output_file){volume, path,
                              .options = {.compression = vxm_option(options, "compression"),
                                          .pyramid = vxm_option(options, "pyramid"),
                                          .shard = vxm_option(options, "shard")}};
    VXM_TRY(vxm_check_given(runtime, "an output", options,
                            (const vxm_param *const[]){vxm_packing_options, vxm_job_options, NULL}));
    VXM_TRY(vxm_parse_switch(runtime, options, "force", &file->options.force));
    VXM_TRY(vxm_parse_switch(runtime, options, "dry-run", dry_run));
    if (vxm_option(options, "type"))
        VXM_TRY(vxm_parse_choice(runtime, "--type", vxm_option(options, "type"), vxm_type_names, &type));
    if (vxm_option(options, "chunk"))
        VXM_TRY(vxm_parse_extent(runtime, "--chunk", vxm_option(options, "chunk"), file->options.chunk));
    if (volume->type != VXM_IMAGE && (vxm_option(options, "type") || file->options.chunk[0] ||
                                      file->options.compression || file->options.pyramid || file->options.shard))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is %s, which has no type, compression, chunks or pyramid", path,
                        vxm_value_noun(volume->type));
    file->type = (vxm_type)type;
    return VXM_OK;
}

static vxm_status claim_files(void *claims, vxm_graph *step)
{
    for (const char *const *path = step->files; path && *path; path++)
        VXM_TRY(vxm_claim(claims, *path, NULL));
    return VXM_OK;
}

static vxm_status check_apart(vxm_claims *claims, vxm_volume *const *volumes, const char *const *paths, int count)
{
    for (int i = 0; i < count; i++) {
        char *file;
        const char *member;
        if (volumes[i]->type == VXM_RESULTS) {
            VXM_TRY(count > 1 ? vxm_claim_members(claims, volumes[i], paths[i]) : VXM_OK);
            continue;
        }
        VXM_TRY(vxm_split_output(&claims->owner, paths[i], &file, &member));
        VXM_TRY(vxm_claim(claims, member && count == 1 ? paths[i] : file,
                          member && count > 1 ? paths[i] : vxm_phrase_of("result %d", i + 1).text));
    }
    VXM_TRY(vxm_visit_steps(volumes, count, claim_files, claims));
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
                              vxm_share share, bool dry_run)
{
    vxm_owner *owner = commit->owner;
    vxm_context *context = vxm_context_of(files[0].node);
    owner->runtime->done = 0;
    for (int i = 0; i < count; i++) {
        VXM_TRY(choose_sampling(&files[i]));
        VXM_TRY(vxm_enter_output(owner, share, options[i], &files[i]));
    }
    vxm_status status = vxm_job_write(commit, files, count, dry_run);
    const vxm_record record = context->engine.record;
    for (int i = 0; i < count && share.mode == VXM_RESUMED && !dry_run && status == VXM_OK; i++)
        status = vxm_finish_output(context, commit, files[i].options.journal, files[i].options.force);
    context->engine.record = record;
    return vxm_tell_of_kept_work(files[0].options.journal, status);
}

/* The outputs of one call: the sets of results, and the others. */
typedef struct writing {
    vxm_commit *commit;
    vxm_share share;
    bool dry_run;
    int set_count, file_count;
    vxm_output_file sets[VXM_MAX_TARGETS], files[VXM_MAX_TARGETS];
    const char *const *options[VXM_MAX_TARGETS]; /* of the files */
} writing;

static vxm_status sort_outputs(writing *w, vxm_volume *const *volumes, const char *const *paths,
                               const char *const *const *options, int count)
{
    vxm_runtime *runtime = w->commit->owner->runtime;
    if (count > VXM_MAX_TARGETS)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "there are %d outputs, but the limit is %d", count, VXM_MAX_TARGETS);
    for (int i = 0; i < count; i++) {
        const char *const *given = options ? options[i] : NULL;
        bool dry_run;
        if (!volumes[i] || volumes[i]->graph->runtime != runtime)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "result %d is NULL, or belongs to another context", i + 1);
        w->options[w->file_count] = given;
        vxm_output_file *file = volumes[i]->type == VXM_RESULTS ? &w->sets[w->set_count++] : &w->files[w->file_count++];
        VXM_TRY(vxm_check_mask_mark(volumes[i]));
        VXM_TRY(vxm_describe_output(volumes[i], paths[i], given, file, &dry_run));
        VXM_TRY(vxm_parse_share(runtime, given, &w->share));
        w->dry_run |= dry_run;
    }
    if (w->set_count && w->file_count && w->share.mode == VXM_SHARED)
        return VXM_FAIL(
            runtime, VXM_ERROR_USAGE,
            "a study that is run in parts must be the only output. Write the others from its files, once it "
            "is finished");
    return VXM_OK;
}

/* So that a file which cannot be written costs no study. */
static vxm_status plan_files(writing *w)
{
    vxm_runtime *runtime = w->commit->owner->runtime;
    runtime->quiet++;
    const vxm_status status = vxm_job_write(w->commit, w->files, w->file_count, true);
    runtime->quiet--;
    return status;
}

static vxm_status write_sets_first(writing *w, vxm_engine *engine)
{
    const double start = vxm_os_seconds();
    vxm_record total = {.dry_run = w->dry_run};
    if (w->file_count && !w->dry_run)
        VXM_TRY(plan_files(w));
    for (int i = 0; i < w->set_count; i++) {
        VXM_TRY(vxm_write_set(w->commit, &w->sets[i], w->share, w->dry_run));
        vxm_add_record(engine, &total, &engine->record);
    }
    if (w->file_count) {
        VXM_TRY(write_files(w->commit, w->files, w->options, w->file_count, w->share, w->dry_run));
        vxm_add_record(engine, &total, &engine->record);
    }
    engine->record = total;
    engine->record.seconds = vxm_os_seconds() - start;
    return VXM_OK;
}

vxm_status vxm_write_into(vxm_commit *commit, vxm_volume *const *volumes, const char *const *paths,
                          const char *const *const *options, int count)
{
    vxm_context *context = vxm_context_of(volumes[0]);
    vxm_claims claims = {.owner.runtime = vxm_begin_call(context)};
    writing w = {commit, .share = {VXM_FRESH, .parts = 1}};
    VXM_TRY(sort_outputs(&w, volumes, paths, options, count));
    const vxm_status status = check_apart(&claims, volumes, paths, count);
    vxm_empty(&claims.owner);
    VXM_TRY(status);
    VXM_TRY(vxm_remember_steps(volumes, count));
    VXM_TRY(w.set_count ? write_sets_first(&w, &context->engine)
                        : write_files(commit, w.files, w.options, count, w.share, w.dry_run));
    VXM_TRY(vxm_remember_findings(volumes, count));
    return vxm_remember_outputs(volumes, paths, count);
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
