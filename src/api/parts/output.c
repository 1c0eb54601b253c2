/* An output's journal, and making the output from it once all parts are done. */
#include "api/parts/parts.h"
#include "api/registry.h"
#include "api/sets/sets.h"
#include "base/os.h"
#include "io/extras.h"

#include <inttypes.h>
#include <string.h>

#define METADATA_ENTRY ".metadata"
#define ORIGIN_ONLY_ENTRY ".origin-only"
#define SAMPLED_ENTRY ".sampled"
enum { INFO_NUMBERS = VXM_AXES + 7 + 2 * 13 };

static vxm_status parse_part(vxm_runtime *runtime, const char *const *options, vxm_share *share)
{
    const char *text = vxm_option(options, "part");
    const size_t length = text ? strspn(text, "0123456789") : 0;
    bool resume = false;
    int64_t part, parts;
    VXM_TRY(vxm_parse_switch(runtime, options, "resume", &resume));
    if (resume && share->mode == VXM_FRESH)
        share->mode = VXM_RESUMED;
    if (!text)
        return VXM_OK;
    if (!length || text[length] != '/')
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--part is '%s', but must be I/N with I from 0, as in 0/8", text);
    VXM_TRY(vxm_parse_integer(runtime, "the number of parts", text + length + 1, 1, VXM_MOST_PARTS, &parts));
    VXM_TRY(vxm_parse_integer(runtime, "the part, which counts from 0,", vxm_phrase_of("%.*s", (int)length, text).text,
                              0, parts - 1, &part));
    *share = (vxm_share){VXM_SHARED, (int)part, .parts = (int)parts};
    return VXM_OK;
}

vxm_status vxm_parse_share(vxm_runtime *runtime, const char *const *options, vxm_share *share)
{
    const char *pass = vxm_option(options, "pass"), *workers = vxm_option(options, "workers");
    bool dry_run = false;
    int64_t number = 0;
    VXM_TRY(parse_part(runtime, options, share));
    VXM_TRY(vxm_parse_switch(runtime, options, "dry-run", &dry_run));
    if (workers && (!dry_run || vxm_option(options, "part")))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "--workers goes with --scheduler, --slurm or --dry-run, and no --part");
    if (pass && !vxm_option(options, "part"))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--pass is of one part. Give that with --part I/N");
    if (workers) {
        VXM_TRY(vxm_parse_integer(runtime, "--workers", workers, 1, VXM_MOST_PARTS, &number));
        *share = (vxm_share){VXM_SHARED, .parts = (int)number, .has_passes = true};
    }
    if (!pass)
        return VXM_OK;
    share->has_passes = true;
    share->all_passes = strcmp(pass, "all") == 0;
    VXM_TRY(share->all_passes ? VXM_OK
                              : vxm_parse_integer(runtime, "--pass, unless it is all,", pass, 0, INT32_MAX, &number));
    share->pass = (int)number;
    return VXM_OK;
}

vxm_status vxm_tell_of_kept_work(const vxm_journal *journal, vxm_status status)
{
    if (status != VXM_CANCELLED || !journal || !journal->folder || !journal->folder->lasting)
        return status;
    vxm_clear_error(journal->owner->runtime);
    return VXM_FAIL(journal->owner->runtime, status,
                    "cancelled; what is done stays in %s, and the same run will continue it",
                    journal->folder->partial_path);
}

/* From the info to its numbers, or `back`. */
static void exchange(vxm_info *info, double numbers[INFO_NUMBERS], bool back)
{
#define EXCHANGE(field) (back ? (void)((field) = (__typeof__(field))*numbers++) : (void)(*numbers++ = (double)(field)))
    for (int axis = 0; axis < VXM_AXES; axis++)
        EXCHANGE(info->size[axis]);
    EXCHANGE(info->type);
    EXCHANGE(info->kind);
    EXCHANGE(info->unit);
    EXCHANGE(info->time_step);
    for (int axis = 0; axis < 3; axis++)
        EXCHANGE(info->voxel_size[axis]);
    for (vxm_placement *form = info->placement; form < info->placement + 2; form++) {
        EXCHANGE(form->space);
        for (int i = 0; i < 12; i++)
            EXCHANGE(form->matrix[i / 4][i % 4]);
    }
}

static vxm_status enter_info(vxm_journal *journal, vxm_info info)
{
    double numbers[INFO_NUMBERS];
    char text[32 * INFO_NUMBERS] = "";
    const char *metadata;
    VXM_TRY(vxm_metadata_text(journal->owner, &info, VXM_CARRIES_ATTACHMENTS, &metadata));
    if (metadata)
        VXM_TRY(vxm_journal_add(journal, METADATA_ENTRY, metadata));
    if (info.origin_only)
        VXM_TRY(vxm_journal_add(journal, ORIGIN_ONLY_ENTRY, "yes"));
    exchange(&info, numbers, false);
    for (int i = 0; i < INFO_NUMBERS; i++)
        vxm_append(text, sizeof text, "%s%.17g", i ? " " : "", numbers[i]);
    return vxm_journal_add(journal, VXM_GRID_ENTRY, text);
}

static vxm_info stored_info(const vxm_journal *journal)
{
    const char *text = vxm_option(journal->job, VXM_GRID_ENTRY);
    double numbers[INFO_NUMBERS];
    vxm_info info = {.origin_only = vxm_option(journal->job, ORIGIN_ONLY_ENTRY) != NULL};
    for (int i = 0; i < INFO_NUMBERS; i++)
        numbers[i] = vxm_os_parse_number(text, &text);
    exchange(&info, numbers, true);
    return info;
}

vxm_status vxm_enter_output(vxm_owner *owner, vxm_share share, const char *const *options, vxm_output_file *file)
{
    vxm_info info = file->node->info;
    vxm_journal *journal;
    char *path;
    const char *member;
    VXM_TRY(vxm_split_output(owner, file->path, &path, &member));
    if (share.mode == VXM_FRESH && !(vxm_output_has_journal(path) && file->node->graph->from_files))
        return VXM_OK;
    VXM_TRY(vxm_journal_create(owner, path, share, &journal));
    file->options.journal = journal;
    VXM_TRY(vxm_enter_volume(journal, file->node, ""));
    VXM_TRY(vxm_journal_add(journal, VXM_RESULT_ENTRY, file->node->type != VXM_IMAGE ? "rows" : "an image"));
    if (file->options.force)
        VXM_TRY(vxm_journal_add(journal, VXM_FORCE_ENTRY, "yes"));
    journal->revised |= file->options.sampled;
    if (file->options.sampled)
        VXM_TRY(vxm_journal_add(journal, SAMPLED_ENTRY, "yes"));
    if (member)
        VXM_TRY(vxm_journal_add(journal, "dataset", member));
    for (const vxm_param *option = vxm_packing_options; option->name; option++) {
        if (vxm_option(options, option->name))
            VXM_TRY(vxm_journal_add(journal, option->name, vxm_option(options, option->name)));
    }
    info.type = file->type;
    return enter_info(journal, info);
}

/* Each part's rows follow a header, which only the first keeps. */
static vxm_status append_rows(vxm_owner *owner, const vxm_journal *journal, int part, vxm_file *out)
{
    char bytes[64 << 10];
    vxm_file *rows;
    char *path;
    bool in_header = part > 0;
    VXM_TRY(vxm_journal_note(owner, journal, part, "rows", &path));
    if (vxm_path_look(path).size == 0)
        return vxm_journal_refuse_damaged(journal, part, "a file of rows");
    VXM_TRY(vxm_file_open(owner, path, &rows));
    for (int64_t first = 0; first < rows->size; first += (int64_t)sizeof bytes) {
        const int64_t count = VXM_MIN(rows->size - first, (int64_t)sizeof bytes);
        VXM_TRY(vxm_repeat_progress(owner->runtime));
        VXM_TRY(vxm_file_read(rows, first, count, bytes));
        int64_t start = 0;
        while (in_header && start < count)
            in_header = bytes[start++] != '\n';
        VXM_TRY(vxm_file_write(out, out->size, count - start, bytes + start));
        out->size += count - start;
    }
    return VXM_OK;
}

static vxm_status join_rows(vxm_owner *owner, vxm_commit *commit, const vxm_journal *journal, bool force)
{
    vxm_file *out;
    VXM_TRY(vxm_check_output(owner->runtime, journal->path, force));
    VXM_TRY(vxm_file_create(owner, journal->path, &out));
    for (int part = 0; part < journal->share.parts; part++) {
        vxm_owner own = {.runtime = owner->runtime};
        const vxm_status status = append_rows(&own, journal, part, out);
        vxm_empty(&own);
        VXM_TRY(status);
    }
    return vxm_commit_add_file(commit, out, vxm_replacing(force));
}

static vxm_status check_chunks(vxm_owner *owner, const vxm_writer *writer, const vxm_journal *journal)
{
    const vxm_box whole = vxm_box_of(writer->info.size);
    const int64_t *side = writer->access.chunk,
                  count = vxm_box_pieces(&whole, (int64_t[]){side[0], side[1], side[2], 1, 1});
    int64_t missing = count;
    uint8_t *bits;
    VXM_NEW(owner, bits, count / 8 + 1);
    for (int part = 0; part < journal->share.parts; part++)
        VXM_TRY(writer->mark_written(writer, part, bits));
    for (int64_t index = 0; index < count; index++)
        missing -= vxm_has_bit(bits, index);
    if (missing)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "%" PRId64 " of the %" PRId64 " chunks in %s are missing or damaged. Run the parts again; each "
                        "redoes only what it lacks",
                        missing, count, journal->folder->partial_path);
    return VXM_OK;
}

static vxm_status finish_image(vxm_context *context, vxm_owner *owner, vxm_commit *commit, vxm_journal *journal,
                               bool force)
{
    const char *const *job = journal->job, *member = vxm_option(job, "dataset");
    const char *options[2 * 4 + 1] = {"force", vxm_no_yes[force]}, **next = options + 2;
    vxm_info info = stored_info(journal);
    vxm_write_options settings = {force,
                                  vxm_option(job, "compression"),
                                  .pyramid = vxm_option(job, "pyramid"),
                                  .shard = vxm_option(job, "shard"),
                                  .workspace_limit = vxm_engine_workspace_limit(&context->engine),
                                  .sampled = vxm_option(job, SAMPLED_ENTRY),
                                  .commit = commit,
                                  .journal = journal};
    vxm_writer *writer;
    vxm_volume *staged;
    char *path;
    if (vxm_option(job, METADATA_ENTRY))
        VXM_TRY(vxm_parse_metadata(owner, vxm_option(job, METADATA_ENTRY), &info));
    VXM_TRY(vxm_own_text(owner, &path, "%s%s%s", journal->path, member ? ":/" : "", member ? member : ""));
    VXM_TRY(vxm_writer_prepare(owner, path, &info, &settings, &writer));
    VXM_TRY(check_chunks(owner, writer, journal));
    VXM_TRY(writer->start(writer));
    VXM_TRY(writer->finish(writer));
    if (!writer->staged)
        return VXM_OK;
    VXM_TRY(vxm_open(context, journal->folder->path, NULL, &staged));
    VXM_TRY(vxm_own_volume(owner, staged));
    staged->info = info;
    for (const char *const *name = (const char *const[]){"compression", "chunk", NULL}; *name; name++) {
        if (vxm_option(job, *name)) {
            *next++ = *name;
            *next++ = vxm_option(job, *name);
        }
    }
    vxm_output_file file;
    bool dry_run;
    VXM_TRY(vxm_describe_output(staged, path, options, &file, &dry_run));
    return vxm_job_write(commit, &file, 1, false);
}

vxm_status vxm_finish_output(vxm_context *context, vxm_commit *commit, vxm_journal *journal, bool force)
{
    vxm_owner owner = {.runtime = journal->owner->runtime};
    const bool is_image = strcmp(vxm_option(journal->job, VXM_RESULT_ENTRY), "an image") == 0;
    VXM_TRY(vxm_journal_open(journal));
    VXM_TRY(vxm_journal_check_done(journal));
    const vxm_status status =
        is_image ? finish_image(context, &owner, commit, journal, force) : join_rows(&owner, commit, journal, force);
    vxm_empty(&owner);
    journal->folder->lasting = true;
    VXM_TRY(status);
    return vxm_commit_retire(commit, journal->folder);
}

static vxm_status finish(vxm_context *context, vxm_owner *owner, const char *path, const char *const *options)
{
    vxm_journal *journal;
    char *file;
    const char *member;
    VXM_TRY(vxm_check_options(owner->runtime, "finish", options, (const char *const[]){"force", NULL}));
    VXM_TRY(vxm_split_output(owner, path, &file, &member));
    VXM_TRY(vxm_journal_load(owner, file, &journal));
    bool force = vxm_option(journal->job, VXM_FORCE_ENTRY);
    VXM_TRY(vxm_parse_switch(owner->runtime, options, "force", &force));
    if (!vxm_option(journal->job, VXM_GRID_ENTRY))
        return vxm_finish_set(context, journal, force);
    if (vxm_journal_is_of_first_release(journal))
        vxm_notify(owner->runtime, VXM_NOTE,
                   "voxmill 0.1.0 computed all of %s. If the changelog says that its result has changed, run the job "
                   "again",
                   path);
    json_decref(context->steps);
    json_decref(context->outputs);
    context->steps = context->outputs = NULL;
    context->engine.record = (vxm_record){0};
    vxm_commit commit = {.owner = owner};
    VXM_TRY(vxm_finish_output(context, &commit, journal, force));
    VXM_TRY(vxm_commit_run(&commit));
    vxm_notify(owner->runtime, VXM_NOTE, "wrote %s", path);
    return VXM_OK;
}

vxm_status vxm_finish(vxm_context *context, const char *path, const char *const *options)
{
    vxm_owner owner = {.runtime = vxm_begin_call(context)};
    const vxm_status status = finish(context, &owner, path, options);
    vxm_empty(&owner);
    return vxm_first_error(&context->engine.runtime, status);
}
