/* Opening the files of many subjects, without a descriptor for each or the same warning for each. */
#include "api/operations.h"
#include "ops/stats/inference/subjects.h"
#include "ops/stats/permute/permute.h"

#include <string.h>

/* Beyond these, files stay closed until they are read. A stream holds buffers, and a process has some 1000 descriptors.
 */
enum { MOST_OPEN_STREAMS = 16, MOST_OPEN_FILES = 400 };

typedef struct filter {
    vxm_subject_files *files;
    const char *path;
    vxm_notice_callback notice;
    void *user;
} filter;

/* Holds back a notice that differs from the last only in the file's name. */
static void filter_notice(void *user, vxm_level level, const char *text)
{
    const filter *f = user;
    const char *name = strstr(text, f->path);
    const vxm_phrase rest =
        name ? vxm_phrase_of("%.*s%s", (int)(name - text), text, name + strlen(f->path)) : vxm_phrase_of("%s", text);
    if (strcmp(rest.text, f->files->last_notice.text) == 0)
        f->files->repeats += level == VXM_WARNING;
    else if (f->notice)
        f->notice(f->user, level, text);
    f->files->last_notice = rest;
}

vxm_status vxm_open_subject(vxm_subject_files *files, const char *path, vxm_volume **volume)
{
    vxm_runtime *runtime = files->owner->runtime;
    const bool many = files->count > (vxm_ends_with(path, ".gz") ? MOST_OPEN_STREAMS : MOST_OPEN_FILES);
    filter f = {files, path, runtime->notice, runtime->notice_user};
    vxm_on_notice(files->context, filter_notice, &f);
    const vxm_status status =
        vxm_open_with(files->context, many ? vxm_open_lazily : vxm_reader_open, path, files->given, volume);
    vxm_on_notice(files->context, f.notice, f.user);
    VXM_TRY(status);
    if (++files->opened == files->count && files->repeats)
        VXM_WARN(runtime, "the same holds for %d more of the %d files", files->repeats, files->count);
    return vxm_own_volume(files->owner, *volume);
}

vxm_file_options vxm_file_options_in(const char *const *given)
{
    static const char *const names[] = {VXM_READ_OPTIONS};
    vxm_file_options found = {{0}};
    for (int i = 0, count = 0; i < VXM_COUNT(names); i++) {
        if (vxm_option(given, names[i])) {
            found.pairs[count++] = names[i];
            found.pairs[count++] = vxm_option(given, names[i]);
        }
    }
    return found;
}

static vxm_status permute_files(vxm_subject_files *files, const char *const *paths, vxm_volume *mask, const char *root,
                                const char *const *given)
{
    vxm_volume **subjects;
    VXM_NEW(files->owner, subjects, VXM_MAX(files->count, 0)); /* NOLINT(bugprone-sizeof-expression) */
    for (int i = 0; i < files->count; i++)
        VXM_TRY(vxm_open_subject(files, paths[i], &subjects[i]));
    return vxm_permute(files->context, subjects, files->count, mask, root, given);
}

vxm_status vxm_permute_files(vxm_context *context, const char *const *paths, int count, vxm_volume *mask,
                             const char *root, const char *const *given)
{
    const vxm_file_options for_files = vxm_file_options_in(given);
    vxm_owner owner = {.runtime = vxm_begin_call(context)};
    const vxm_status status =
        permute_files(&(vxm_subject_files){&owner, context, for_files.pairs, .count = count}, paths, mask, root, given);
    vxm_empty(&owner);
    return status;
}
