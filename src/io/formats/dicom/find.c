/* Telling whether a folder holds DICOM. Its files often have no extension, and lie some folders deep. */
#include "io/formats/dicom/dicom.h"

#include <string.h>

enum { MOST_FILES_TRIED = 256, MOST_DEPTH = 9, MOST_STRAY_PICTURES = 2 };

typedef struct search {
    vxm_runtime *runtime;
    char path[VXM_PATH_SIZE];
    int depth, tried, pictures;
    bool found;
} search;

/* The 128 bytes before the mark are free, and often hold the header of a TIFF. The group 2 follows it. */
bool vxm_is_surely_dicom(const vxm_head *head)
{
    return memcmp(head->bytes + 128, "DICM\2\0", 6) == 0;
}

/* Old files lack the mark, and start with an element of the group 8. */
bool vxm_looks_like_dicom(const vxm_head *head)
{
    const unsigned char *b = head->bytes;
    const bool explicit_type = b[4] >= 'A' && b[4] <= 'Z' && b[5] >= 'A' && b[5] <= 'Z';
    const bool bare = b[0] == 8 && b[1] == 0 && b[3] == 0 && (b[2] == 5 || b[2] == 8 || (b[2] == 0 && b[12] == 8)) &&
                      (explicit_type || (b[4] && !b[5] && !b[6] && !b[7])) &&
                      (b[2] == 0 || (b[8] >= 'A' && b[8] <= 'Z'));
    return memcmp(b + 128, "DICM", 4) == 0 || bare;
}

/* A file that may not be read is left to whichever reader needs it. */
static vxm_status try_file(search *job)
{
    vxm_owner owner = {.runtime = job->runtime};
    vxm_head head = {0};
    vxm_file *file;
    vxm_status status = vxm_file_open(&owner, job->path, &file);
    if (status == VXM_OK)
        status = vxm_file_read(file, 0, VXM_MIN(file->size, (int64_t)sizeof head.bytes), head.bytes);
    vxm_empty(&owner);
    job->found = vxm_looks_like_dicom(&head);
    if (status == VXM_ERROR_INPUT)
        vxm_clear_error(job->runtime);
    return vxm_check_cancelled(job->runtime);
}

static bool is_picture(const char *name)
{
    return vxm_ends_with(name, ".tif") || vxm_ends_with(name, ".tiff") || vxm_ends_with(name, ".png");
}

static vxm_status try_name(void *state, const char *name, bool *stop) // NOLINT(misc-no-recursion)
{
    search *job = state;
    const size_t length = strlen(job->path);
    if (*name == '.' || is_picture(name))
        return VXM_OK;
    vxm_append(job->path, sizeof job->path, "/%s", name);
    const vxm_path_facts facts = vxm_path_look(job->path);
    job->tried++;
    job->depth++;
    if (facts.folder && job->depth <= MOST_DEPTH)
        VXM_TRY(vxm_folder_visit(job->runtime, job->path, try_name, job));
    else if (!facts.folder && facts.size > 0)
        VXM_TRY(try_file(job));
    job->depth--;
    job->path[length] = '\0';
    *stop = job->found || job->tried >= MOST_FILES_TRIED;
    return VXM_OK;
}

static vxm_status count_picture(void *state, const char *name, bool *stop)
{
    search *job = state;
    job->pictures += *name != '.' && is_picture(name);
    *stop = job->pictures > MOST_STRAY_PICTURES;
    return VXM_OK;
}

/* A logo or a screenshot may lie beside the files, or beside their folders. */
vxm_status vxm_is_dicom_folder(vxm_runtime *runtime, const char *path, bool *found)
{
    search job = {.runtime = runtime};
    vxm_append(job.path, sizeof job.path, "%s", path);
    VXM_TRY(vxm_folder_visit(runtime, path, count_picture, &job));
    if (job.pictures <= MOST_STRAY_PICTURES)
        VXM_TRY(vxm_folder_visit(runtime, path, try_name, &job));
    *found = job.found;
    return VXM_OK;
}

static vxm_status look_for_empty(void *state, const char *name, bool *stop)
{
    search *job = state;
    const size_t length = strlen(job->path);
    vxm_append(job->path, sizeof job->path, "/%s", name);
    const vxm_path_facts facts = vxm_path_look(job->path);
    job->path[length] = '\0';
    *stop = job->found = *name != '.' && !is_picture(name) && facts.exists && !facts.folder && facts.size == 0;
    return VXM_OK;
}

vxm_status vxm_has_empty_file_beside(vxm_owner *owner, const char *path, bool *found)
{
    search job = {.runtime = owner->runtime};
    char *folder;
    VXM_TRY(vxm_path_folder(owner, path, &folder));
    vxm_append(job.path, sizeof job.path, "%s", folder);
    VXM_TRY(vxm_path_look(folder).folder ? vxm_folder_visit(owner->runtime, folder, look_for_empty, &job) : VXM_OK);
    *found = job.found;
    return VXM_OK;
}
