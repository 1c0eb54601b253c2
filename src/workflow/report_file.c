/* The file of a report. */
#include "workflow/execute.h"

#include <string.h>

/* That of one run and that of a batch both start with the version. */
static bool starts_as_report(const char *text)
{
    static const char *const starts[] = {"\",\"dry_run\":", "\",\"files\":", "\",\"failed\":"};
    static const char version[] = "{\"version\":\"";
    char packed[64] = "";
    for (size_t length = 0; *text && length + 1 < sizeof packed; text++) {
        if (!strchr(" \t\r\n", *text))
            packed[length++] = *text;
    }
    const char *rest = strncmp(packed, version, strlen(version)) == 0 ? strchr(packed + strlen(version), '"') : NULL;
    for (int i = 0; rest && i < VXM_COUNT(starts); i++) {
        if (strncmp(rest, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

static vxm_status check_earlier(vxm_owner *owner, const char *path)
{
    const vxm_path_facts facts = vxm_path_look(path);
    char head[256] = "";
    vxm_file *earlier;
    if (facts.size == 0 || facts.folder)
        return VXM_OK;
    VXM_TRY(vxm_file_open(owner, path, &earlier));
    VXM_TRY(vxm_file_read(earlier, 0, VXM_MIN(earlier->size, (int64_t)sizeof head - 1), head));
    if (!starts_as_report(head))
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "%s exists and is no report of voxmill's, so not even --force replaces it. Choose another name",
                        path);
    return VXM_OK;
}

vxm_status vxm_start_report(vxm_owner *owner, const char *path, vxm_file **file)
{
    *file = NULL;
    if (!path)
        return VXM_OK;
    if (!vxm_ends_with(path, ".json"))
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "the report is %s, but its name must end in .json", path);
    vxm_owner passing = {.runtime = owner->runtime};
    const vxm_status status = check_earlier(&passing, path);
    vxm_empty(&passing);
    VXM_TRY(status);
    return vxm_file_create(owner, path, file);
}

vxm_status vxm_append_to_report(vxm_file *file, const char *text)
{
    VXM_TRY(vxm_file_write(file, file->size, (int64_t)strlen(text), text));
    file->size += (int64_t)strlen(text);
    return VXM_OK;
}

static vxm_status save_report(vxm_context *context, vxm_file *file, const char *rest)
{
    if (!rest)
        VXM_TRY(vxm_report(context, &rest));
    VXM_TRY(vxm_append_to_report(file, rest));
    VXM_TRY(vxm_append_to_report(file, "\n"));
    return vxm_file_commit(file);
}

void vxm_finish_report(vxm_context *context, vxm_file *file, const char *rest)
{
    if (save_report(context, file, rest) != VXM_OK)
        VXM_WARN(&context->engine.runtime, "the report is missing: %s", context->engine.runtime.message);
    vxm_clear_error(&context->engine.runtime);
}
