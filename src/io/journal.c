/* Keeping a job's description on disk, and comparing a later run's with it. */
#include "io/journal.h"

#include "base/checksum.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define TITLE "voxmill ledger"
#define PARTS "the number of parts"
#define RELEASE ".release" /* which 0.1.0 did not state */
#define REVISED ".revised"
#define RESTATED "job-restated" /* the job as a later release describes it */
enum { SUM_DIGITS = 8 };

static vxm_status append(vxm_journal *journal, const char *text)
{
    if (journal->count + 1 >= journal->room) {
        const char **before = journal->job;
        journal->room = 4 * journal->room + 64;
        VXM_NEW(journal->owner, journal->job, journal->room);
        if (before)
            memcpy(journal->job, before, (size_t)journal->count * sizeof *before);
    }
    journal->job[journal->count++] = text;
    return VXM_OK;
}

vxm_status vxm_journal_add(vxm_journal *journal, const char *name, const char *value)
{
    char *pair;
    VXM_TRY(vxm_own_text(journal->owner, &pair, "%s %s", name, value));
    pair[strlen(name)] = '\0';
    VXM_TRY(append(journal, pair));
    return append(journal, pair + strlen(name) + 1);
}

static vxm_status allocate(vxm_owner *owner, const char *path, vxm_share share, vxm_journal **journal)
{
    VXM_NEW(owner, *journal, 1);
    **journal = (vxm_journal){owner, .share = share};
    return vxm_own_text(owner, &(*journal)->path, "%s", path);
}

vxm_status vxm_journal_create(vxm_owner *owner, const char *path, vxm_share share, vxm_journal **journal)
{
    VXM_TRY(allocate(owner, path, share, journal));
    VXM_TRY(vxm_journal_add(*journal, TITLE, vxm_phrase_of("%d", VXM_JOURNAL_VERSION).text));
    VXM_TRY(vxm_journal_add(*journal, PARTS, vxm_phrase_of("%d", share.parts).text));
    return vxm_journal_add(*journal, RELEASE, VXM_VERSION);
}

static vxm_phrase sum_of(const char *text, int64_t bytes)
{
    return vxm_phrase_of("%08x", vxm_crc32(0, text, bytes));
}

static vxm_status save_job(const vxm_journal *journal, const char *path)
{
    size_t size = SUM_DIGITS + 1;
    char *text;
    for (int i = 0; i < journal->count; i++)
        size += strlen(journal->job[i]) + 1;
    VXM_NEW(journal->owner, text, (int64_t)size);
    char *end = text;
    for (int i = 0; i < journal->count; end += strlen(end) + 1, i++)
        memcpy(end, journal->job[i], strlen(journal->job[i]) + 1);
    memcpy(end, sum_of(text, end - text).text, SUM_DIGITS);
    return (journal->share.mode == VXM_SHARED ? vxm_file_save_first : vxm_file_save)(journal->owner->runtime, path,
                                                                                     text, (int64_t)size - 1);
}

static vxm_status read_job(vxm_journal *journal, const char *path, const char *folder)
{
    vxm_runtime *runtime = journal->owner->runtime;
    vxm_file *file;
    char *text;
    VXM_TRY(vxm_file_open(journal->owner, path, &file));
    VXM_NEW(journal->owner, text, file->size + (int64_t)sizeof TITLE + 1);
    VXM_TRY(vxm_file_read(file, 0, file->size, text));
    vxm_file_close(file); /* or its folder could not be removed, on NFS or Windows */
    const int64_t bytes = file->size - SUM_DIGITS;
    const long version = strcmp(text, TITLE) == 0 ? strtol(text + sizeof TITLE, NULL, 10) : 0;
    if (version > VXM_JOURNAL_VERSION)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "%s is of format %ld, from a newer voxmill; this one knows up to %d. Continue with that one",
                        folder, version, VXM_JOURNAL_VERSION);
    const bool whole = version > 0 && !text[bytes - 1] && strcmp(text + bytes, sum_of(text, bytes).text) == 0;
    for (const char *at = text; whole && at < text + bytes; at += strlen(at) + 1)
        VXM_TRY(append(journal, at));
    if (!journal->job || journal->count % 2 || !vxm_option(journal->job, PARTS))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s is damaged. Delete %s to start over", path, folder);
    return VXM_OK;
}

vxm_status vxm_journal_load(vxm_owner *owner, const char *path, vxm_journal **journal)
{
    char *folder, *job, *restated;
    int64_t parts;
    VXM_TRY(allocate(owner, path, (vxm_share){VXM_RESUMED, .parts = 1}, journal));
    VXM_TRY(vxm_folder_place(owner, path, VXM_SHARED, &folder));
    VXM_TRY(vxm_own_text(owner, &job, "%s/" VXM_NOTES_NAME "/job", folder));
    if (vxm_path_is_absent(job))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "there is nothing to finish, since %s holds no parts. %s",
                        folder,
                        vxm_path_look(path).exists ? "The output exists, and may be finished already"
                                                   : "Run them with --part, and name the output here as you did there");
    VXM_TRY(vxm_own_text(owner, &restated, "%s/" VXM_NOTES_NAME "/" RESTATED, folder));
    VXM_TRY(read_job(*journal, vxm_path_is_absent(restated) ? job : restated, folder));
    (*journal)->revised = vxm_option((*journal)->job, REVISED);
    VXM_TRY(vxm_parse_integer(owner->runtime, PARTS, vxm_option((*journal)->job, PARTS), 1, VXM_MOST_PARTS, &parts));
    (*journal)->share.parts = (int)parts;
    return VXM_OK;
}

vxm_phrase vxm_journal_stored(const vxm_journal *journal, const char *name)
{
    vxm_owner owner = {.runtime = journal->owner->runtime};
    vxm_journal *stored;
    const char *value =
        vxm_journal_load(&owner, journal->path, &stored) == VXM_OK ? vxm_option(stored->job, name) : NULL;
    const vxm_phrase found = vxm_phrase_of("%s", value ? value : "");
    vxm_empty(&owner);
    if (owner.runtime->status == VXM_ERROR_INPUT)
        vxm_clear_error(owner.runtime);
    return found;
}

/* The place of the first name of `one` that `other` lacks, or has another value for. Most stand in the same place. */
static int first_difference(const vxm_journal *one, const vxm_journal *other)
{
    for (int i = 2; one->job[i]; i += 2) {
        const char *name = one->job[i];
        if (*name == '.')
            continue;
        const bool in_step = i < other->count && other->job[i] && strcmp(other->job[i], name) == 0;
        const char *value = in_step ? other->job[i + 1] : vxm_option(other->job, name);
        const bool is_file = value && strstr(value, " (version ");
        if (!value || !(is_file ? vxm_same_name(value, one->job[i + 1]) : strcmp(value, one->job[i + 1]) == 0))
            return i;
    }
    return INT_MAX;
}

static vxm_status compare_contents(const vxm_journal *journal, const vxm_journal *stored)
{
    const char *const *was = stored->job;
    for (const char *const *is = journal->job; *is; is += 2) {
        if (!vxm_starts_with(*is, VXM_CONTENT_ENTRY))
            continue;
        while (*was && !vxm_starts_with(*was, VXM_CONTENT_ENTRY))
            was += 2;
        if (*was && strcmp(was[1], is[1]) != 0)
            return VXM_FAIL(journal->owner->runtime, VXM_ERROR_INPUT,
                            "%s has the name, size and date that it had when %s was begun, but holds other data. Put "
                            "the earlier one back, or delete that folder to start over",
                            *is + strlen(VXM_CONTENT_ENTRY), journal->folder->partial_path);
        was += *was ? 2 : 0;
    }
    return VXM_OK;
}

/* Whether 0.1.0 may have had another value for the same command. A grid is the size, the type, and then the geometry,
 * which it read less well. Work that is done again may also have another type, and with it other chunks. */
static bool is_corrected(const vxm_journal *journal, const char *name, const char *was, const char *is)
{
    if (strcmp(name, VXM_GRID_ENTRY) == 0) {
        const char *end = is;
        for (int i = 0; i < VXM_AXES + !journal->revised && end; i++)
            end = strchr(end + 1, ' ');
        return end && strncmp(was, is, (size_t)(end + 1 - is)) == 0;
    }
    if (journal->corrected && strcmp(name, journal->corrected) == 0)
        return true;
    return journal->revised && (strcmp(name, VXM_CHUNKS_ENTRY) == 0 || vxm_starts_with(name, "units of "));
}

static vxm_status refuse_change(const vxm_journal *journal, const vxm_journal *stored, const char *name,
                                const char *folder)
{
    const char *was = vxm_option(stored->job, name), *is = vxm_option(journal->job, name);
    char change[VXM_MESSAGE_SIZE] = "";
    if (strcmp(name, VXM_GRID_ENTRY) == 0)
        vxm_append(change, sizeof change, "the result has another size, type or geometry");
    else
        vxm_append(change, sizeof change, "%s was %s, and is now %s", name, was ? was : "absent", is ? is : "absent");
    return VXM_FAIL(journal->owner->runtime, VXM_ERROR_USAGE,
                    "the job has changed since %s was begun: %s. Run it as it was, or delete that folder to start over",
                    folder, change);
}

vxm_status vxm_journal_check_unchanged(const vxm_journal *journal)
{
    vxm_journal *stored;
    char *folder;
    if (!*vxm_journal_stored(journal, RELEASE).text)
        return VXM_OK;
    VXM_TRY(vxm_journal_load(journal->owner, journal->path, &stored));
    VXM_TRY(vxm_folder_place(journal->owner, journal->path, VXM_SHARED, &folder));
    const int place = first_difference(journal, stored);
    return place == INT_MAX ? VXM_OK : refuse_change(journal, stored, journal->job[place], folder);
}

static vxm_status compare_jobs(const vxm_journal *journal, const char *path, bool *first_release)
{
    vxm_journal stored = {.owner = journal->owner};
    VXM_TRY(read_job(&stored, path, journal->folder->partial_path));
    *first_release = vxm_journal_is_of_first_release(&stored);
    for (const char **entry = stored.job; *entry && *first_release; entry += 2) {
        const char *is = vxm_option(journal->job, *entry);
        if (is && is_corrected(journal, *entry, entry[1], is))
            entry[1] = is;
    }
    for (const char **entry = journal->job; *entry && *first_release; entry += 2) {
        if (!vxm_option(stored.job, *entry) && is_corrected(journal, *entry, "", entry[1]))
            VXM_TRY(vxm_journal_add(&stored, *entry, entry[1]));
    }
    const int before = first_difference(&stored, journal), now = first_difference(journal, &stored);
    if (before == INT_MAX && now == INT_MAX)
        return compare_contents(journal, &stored);
    return refuse_change(journal, &stored, before < now ? stored.job[before] : journal->job[now],
                         journal->folder->partial_path);
}

/* The first run to go on from 0.1.0 describes the job anew, for `finish` and for the other parts. */
static vxm_status restate_job(vxm_journal *journal)
{
    char *path;
    bool first_release;
    VXM_TRY(vxm_own_text(journal->owner, &path, "%s/" RESTATED, journal->folder->notes));
    if (journal->revised)
        VXM_TRY(vxm_journal_add(journal, REVISED, "yes"));
    if (vxm_path_is_absent(path))
        VXM_TRY(save_job(journal, path));
    return compare_jobs(journal, path, &first_release);
}

bool vxm_journal_is_of_first_release(const vxm_journal *journal)
{
    return !vxm_option(journal->job, RELEASE);
}

vxm_status vxm_journal_note(vxm_owner *owner, const vxm_journal *journal, int part, const char *kind, char **path)
{
    return vxm_own_text(owner, path, "%s/%d.%s", journal->folder->notes, part, kind);
}

static bool has_note(const vxm_journal *journal, int part, const char *kind)
{
    char path[VXM_PATH_SIZE] = "";
    vxm_append(path, sizeof path, "%s/%d.%s", journal->folder->notes, part, kind);
    return vxm_path_look(path).exists;
}

/* Forgets what this part did under 0.1.0, so that the output is no mixture of two results. */
static vxm_status start_part_over(vxm_journal *journal)
{
    const int part = journal->share.part;
    char *path;
    if (has_note(journal, part, "redone"))
        return VXM_OK;
    if (journal->log->size > 0 || has_note(journal, part, "done"))
        VXM_WARN(journal->owner->runtime,
                 "%s was begun by voxmill 0.1.0, whose result for it has been corrected since; "
                 "doing that work again",
                 journal->folder->partial_path);
    VXM_TRY(vxm_file_resize(journal->log, journal->log->size = 0));
    for (const char *const *kind = (const char *const[]){"done", "rows", NULL}; *kind; kind++) {
        VXM_TRY(vxm_journal_note(journal->owner, journal, part, *kind, &path));
        VXM_TRY(vxm_file_remove(journal->owner->runtime, path));
    }
    VXM_TRY(vxm_journal_note(journal->owner, journal, part, "redone", &path));
    return vxm_file_save(journal->owner->runtime, path, "", 0);
}

vxm_status vxm_journal_open(vxm_journal *journal)
{
    vxm_owner *owner = journal->owner;
    const vxm_share share = journal->share;
    char *job, *log, *what = journal->path;
    bool first_release = false;
    if (journal->folder)
        return VXM_OK;
    VXM_TRY(vxm_folder_create(owner, journal->path, share.mode, &journal->folder));
    VXM_TRY(vxm_own_text(owner, &job, "%s/job", journal->folder->notes));
    const bool begins = vxm_path_is_absent(job);
    if (begins && share.mode == VXM_RESUMED)
        journal->folder->lasting = false;
    if (begins)
        VXM_TRY(save_job(journal, job));
    if (!begins || share.mode == VXM_SHARED)
        VXM_TRY(compare_jobs(journal, job, &first_release));
    if (first_release && !vxm_journal_is_of_first_release(journal))
        VXM_TRY(restate_job(journal));
    if (share.mode == VXM_SHARED)
        VXM_TRY(vxm_own_text(owner, &what, "part %d of %s", share.part, journal->path));
    VXM_TRY(vxm_journal_note(owner, journal, share.part, "log", &log));
    VXM_TRY(vxm_file_continue(owner, log, what, &journal->log));
    return first_release && journal->revised ? start_part_over(journal) : VXM_OK;
}

void vxm_journal_hold(const vxm_journal *journal)
{
    journal->folder->lasting = vxm_journal_lasts(journal);
}

vxm_status vxm_journal_mark_done(const vxm_journal *journal)
{
    char *path;
    vxm_journal_hold(journal);
    VXM_TRY(vxm_folder_check_ours(journal->folder));
    VXM_TRY(vxm_folder_sync(journal->folder));
    VXM_TRY(vxm_journal_note(journal->owner, journal, journal->share.part, "done", &path));
    return vxm_file_save(journal->owner->runtime, path, "", 0);
}

/* Once any part has started over, all must. */
static bool is_done(const vxm_journal *journal, int part, bool any_redone)
{
    if (part == journal->share.parts)
        return true;
    return has_note(journal, part, "done") && (!any_redone || has_note(journal, part, "redone"));
}

/* They are listed as Slurm's --array takes them. */
vxm_status vxm_journal_check_done(const vxm_journal *journal)
{
    enum { LONGEST_LIST = 280 };
    const int parts = journal->share.parts;
    vxm_phrase list = {{0}};
    int missing = 0;
    bool any_redone = false;
    for (int part = 0; part < parts; part++)
        any_redone |= has_note(journal, part, "redone");
    for (int first = 0, end; first < parts; first = end + 1) {
        for (end = first; !is_done(journal, end, any_redone);)
            end++;
        if (end > first && strlen(list.text) < LONGEST_LIST)
            vxm_append(list.text, sizeof list.text, end > first + 1 ? "%s%d-%d" : "%s%d", missing ? "," : "", first,
                       end - 1);
        missing += end - first;
    }
    if (!missing)
        return VXM_OK;
    const char *units = vxm_option(journal->job, VXM_UNITS_ENTRY);
    if (units && vxm_starts_with(units, VXM_BY_PASSES))
        return VXM_FAIL(
            journal->owner->runtime, VXM_ERROR_INPUT,
            "%s lacks %d of its %d parts, which share a frame. Give the command that began it again; or run "
            "them all side by side with --part I/%d --pass all, and then finish again",
            journal->path, missing, parts, parts);
    return VXM_FAIL(journal->owner->runtime, VXM_ERROR_INPUT,
                    "%s lacks %d of its %d parts: %s%s. Run each with --part I/%d, and then finish again",
                    journal->path, missing, parts, list.text,
                    strlen(list.text) < LONGEST_LIST ? "" : " and perhaps more", parts);
}

vxm_status vxm_journal_refuse_damaged(const vxm_journal *journal, int part, const char *what)
{
    return VXM_FAIL(journal->owner->runtime, VXM_ERROR_INPUT,
                    "%s in %s is missing or damaged. Run --part %d/%d again, which redoes only that", what,
                    journal->folder->partial_path, part, journal->share.parts);
}
