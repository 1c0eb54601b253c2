/* Opening the files of a list. */
#include "ops/input/open.h"

#include <string.h>

/* Beyond these, files stay closed until they are read. A stream holds buffers, and a process has some 1000 descriptors.
 */
enum { MOST_OPEN_STREAMS = 16, MOST_OPEN_FILES = 400 };

typedef struct filter {
    vxm_file_list *files;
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

static vxm_status complete_name(vxm_owner *owner, const char **path)
{
    static const char *const extensions[] = {".nii.gz", ".nii", ".hdr", ".hdr.gz"};
    const char *given = *path;
    const vxm_path_facts facts = vxm_path_look(given);
    for (int i = 0; i < VXM_COUNT(extensions) && (!facts.exists || facts.folder); i++) {
        char *name;
        VXM_TRY(vxm_own_text(owner, &name, "%s%s", given, extensions[i]));
        if (vxm_path_look(name).exists && *path != given)
            return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "%s could be %s or %s. Name one in full", given, *path,
                            name);
        *path = vxm_path_look(name).exists ? name : *path;
    }
    return VXM_OK;
}

vxm_status vxm_open_listed(vxm_file_list *files, const char *path, vxm_node **volume)
{
    vxm_runtime *runtime = files->owner->runtime;
    VXM_TRY(complete_name(files->owner, &path));
    const bool many = files->count > (vxm_ends_with(path, ".gz") ? MOST_OPEN_STREAMS : MOST_OPEN_FILES);
    filter f = {files, path, runtime->notice, runtime->notice_user};
    runtime->notice = filter_notice;
    runtime->notice_user = &f;
    const vxm_status status =
        vxm_open_file(files->engine, many ? vxm_open_lazily : vxm_reader_open, path, NULL, files->options, volume);
    runtime->notice = f.notice;
    runtime->notice_user = f.user;
    VXM_TRY(status);
    if (++files->opened == files->count && files->repeats)
        VXM_WARN(runtime, "the same holds for %d more of the %d files", files->repeats, files->count);
    return vxm_own_volume(files->owner, *volume);
}
