/* A file that is open only from its first read until it is verified. */
#include "ops/input/open.h"

#include "base/metadata.h"

#include <math.h>
#include <string.h>

#define OPENING_SECONDS 1e-3

typedef struct lazy_reader {
    vxm_reader reader;
    const char *path;
    vxm_read_options options;
    vxm_owner owner; /* of the open file */
    vxm_reader *open;
} lazy_reader;

static void close_file(void *object)
{
    lazy_reader *file = object;
    vxm_empty(&file->owner);
    file->open = NULL;
}

static vxm_status reopen(lazy_reader *file)
{
    const vxm_info *info = &file->reader.info;
    vxm_reader *open;
    VXM_TRY(vxm_reader_open(&file->owner, file->path, &file->options, &open));
    if (open->info.type != info->type || memcmp(open->info.size, info->size, sizeof info->size) != 0)
        return VXM_FAIL(file->owner.runtime, VXM_ERROR_INPUT, "%s changed while the job ran. Run it again",
                        file->reader.name);
    file->open = open;
    return VXM_OK;
}

static vxm_status open_and_read(vxm_reader *reader, const vxm_box *box, void *to)
{
    lazy_reader *file = reader->state;
    if (!file->open)
        VXM_TRY(reopen(file));
    return file->open->read(file->open, box, to);
}

static vxm_status verify_and_close(vxm_reader *reader)
{
    lazy_reader *file = reader->state;
    const vxm_status status = file->open && file->open->verify ? file->open->verify(file->open) : VXM_OK;
    close_file(file);
    return status;
}

static vxm_status copy_text(vxm_owner *owner, const char **text)
{
    char *copy = NULL;
    if (*text)
        VXM_TRY(vxm_own_text(owner, &copy, "%s", *text));
    *text = copy;
    return VXM_OK;
}

static vxm_status describe(vxm_owner *owner, lazy_reader *file, const char *path)
{
    const int64_t before = owner->runtime->bytes;
    vxm_reader *open;
    VXM_TRY(vxm_reader_open(&file->owner, path, &file->options, &open));
    vxm_access access = open->access;
    access.workspace_bytes += owner->runtime->bytes - before;
    access.seconds_per_byte = fmax(access.seconds_per_byte, OPENING_SECONDS / (double)vxm_info_bytes(&open->info));
    access.sequential = true;
    access.concurrent = false;
    file->path = path;
    file->reader =
        (vxm_reader){open->info, open->name, open->format, access, .read = open_and_read, verify_and_close, file};
    VXM_TRY(vxm_own_metadata(owner, &file->reader.info));
    const char **texts[] = {&file->path,         &file->reader.name, &file->reader.format,
                            &file->options.axes, &file->options.raw, &file->options.stored_type};
    for (int i = 0; i < VXM_COUNT(texts); i++)
        VXM_TRY(copy_text(owner, texts[i]));
    for (const vxm_file_link *link = open->files; link; link = link->next)
        VXM_TRY(vxm_copy_link(owner, link, &file->reader.files));
    return VXM_OK;
}

vxm_status vxm_open_lazily(vxm_owner *owner, const char *path, const vxm_read_options *options, vxm_reader **reader)
{
    lazy_reader *file;
    VXM_NEW(owner, file, 1);
    *file = (lazy_reader){.options = *options, .owner.runtime = owner->runtime};
    file->options.workspace_limit /= owner->runtime->threads;
    VXM_TRY(vxm_defer(owner, close_file, file));
    VXM_TRY(describe(owner, file, path));
    close_file(file);
    *reader = &file->reader;
    return VXM_OK;
}
