/* libtiff handles that read through a vxm_file, with no memory mapping and no printing. */
#include "base/os.h"
#include "io/formats/tiff/tiff.h"

#include <stdio.h>
#include <string.h>

static tmsize_t read_bytes(thandle_t user, void *to, tmsize_t wanted)
{
    vxm_tiff_handle *handle = user;
    const bool inside = handle->position >= 0 && handle->position < handle->file->size;
    const int64_t bytes = inside ? VXM_MIN(wanted, handle->file->size - handle->position) : 0;
    handle->past_end |= bytes < wanted;
    if (vxm_file_read(handle->file, handle->position, bytes, to) != VXM_OK)
        return 0; /* libtiff takes -1 for a length, and writes before its buffer */
    handle->position += bytes;
    return bytes;
}

static tmsize_t write_nothing(thandle_t user, void *from, tmsize_t bytes)
{
    (void)user, (void)from, (void)bytes;
    return -1;
}

static toff_t seek(thandle_t user, toff_t offset, int whence)
{
    vxm_tiff_handle *handle = user;
    const int64_t base = whence == SEEK_CUR ? handle->position : whence == SEEK_END ? handle->file->size : 0;
    handle->position = (int64_t)((toff_t)base + offset);
    return (toff_t)handle->position;
}

static int close_nothing(thandle_t user)
{
    (void)user;
    return 0;
}

static toff_t file_size(thandle_t user)
{
    return (toff_t)((const vxm_tiff_handle *)user)->file->size;
}

static int keep_complaint(TIFF *tiff, void *user, const char *module, const char *format, va_list arguments)
{
    (void)tiff, (void)module;
    vxm_tiff_handle *handle = user;
    vxm_os_format(handle->complaint.text, sizeof handle->complaint.text, format, arguments);
    return 1;
}

/* Decoders that meet damage only warn, and make up the pixels. */
static int keep_damage(TIFF *tiff, void *user, const char *module, const char *format, va_list arguments)
{
    (void)tiff, (void)module;
    static const char *const signs[] = {"Corrupt JPEG",
                                        "Premature",
                                        "Improper JPEG strip",
                                        "Line length mismatch",
                                        "to avoid buffer overrun",
                                        "lack of data",
                                        "Inconsistent progression"};
    vxm_phrase warning;
    vxm_os_format(warning.text, sizeof warning.text, format, arguments);
    for (int i = 0; i < VXM_COUNT(signs); i++) {
        if (strstr(warning.text, signs[i]))
            ((vxm_tiff_handle *)user)->complaint = warning;
    }
    return 1;
}

vxm_status vxm_tiff_open(const vxm_file *file, vxm_tiff_handle *handle)
{
    *handle = (vxm_tiff_handle){.file = file};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return VXM_FAIL(file->runtime, VXM_ERROR_SPACE, "out of memory while opening %s", file->path);
    TIFFOpenOptionsSetErrorHandlerExtR(options, keep_complaint, handle);
    TIFFOpenOptionsSetWarningHandlerExtR(options, keep_damage, handle);
    handle->tiff = TIFFClientOpenExt(file->path, "rm", handle, read_bytes, write_nothing, seek, close_nothing,
                                     file_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    /* libtiff passes over a tag that it cannot read, and what it then makes of the file is a guess. */
    return handle->tiff && !handle->past_end && vxm_check_cancelled(file->runtime) == VXM_OK ? VXM_OK
                                                                                             : vxm_tiff_failure(handle);
}

void vxm_tiff_close(void *object)
{
    vxm_tiff_handle *handle = object;
    if (handle->tiff)
        TIFFClose(handle->tiff);
    handle->tiff = NULL;
}

vxm_status vxm_tiff_open_owned(vxm_owner *owner, const vxm_file *file, vxm_tiff_handle **handle)
{
    VXM_NEW(owner, *handle, 1);
    VXM_TRY(vxm_defer(owner, vxm_tiff_close, *handle));
    return vxm_tiff_open(file, *handle);
}

vxm_status vxm_tiff_go_to(vxm_tiff_handle *handle, int64_t number, bool *found)
{
    const vxm_file *file = handle->file;
    if (number < handle->number) {
        vxm_tiff_close(handle);
        VXM_TRY(vxm_tiff_open(file, handle));
    }
    for (; handle->number < number && !TIFFLastDirectory(handle->tiff); handle->number++) {
        if (handle->number + 1 == VXM_TIFF_MOST_DIRECTORIES)
            return VXM_FAIL(file->runtime, VXM_ERROR_INPUT, "%s has more than the limit of %d pages", file->path,
                            VXM_TIFF_MOST_DIRECTORIES);
        handle->complaint.text[0] = '\0';
        if (!TIFFReadDirectory(handle->tiff) || handle->past_end || vxm_check_cancelled(file->runtime) != VXM_OK)
            return vxm_tiff_failure(handle);
    }
    *found = handle->number == number;
    return VXM_OK;
}

uint32_t vxm_tiff_field(const vxm_tiff_handle *handle, uint32_t tag)
{
    const TIFFField *field = TIFFFindField(handle->tiff, tag, TIFF_ANY);
    uint16_t narrow = 0;
    uint32_t wide = 0;
    if (field && !TIFFFieldPassCount(field))
        TIFFGetFieldDefaulted(handle->tiff, tag, TIFFFieldSetGetSize(field) == 2 ? (void *)&narrow : (void *)&wide);
    return narrow | wide;
}

vxm_status vxm_tiff_failure(const vxm_tiff_handle *handle)
{
    const vxm_file *file = handle->file;
    if (handle->past_end)
        return VXM_FAIL(file->runtime, VXM_ERROR_INPUT,
                        "%s is truncated: it points to data past its end. Copy or export it again", file->path);
    return VXM_FAIL(file->runtime, VXM_ERROR_INPUT, "%s is damaged: %s. Copy or export it again", file->path,
                    *handle->complaint.text ? handle->complaint.text : "its pages do not link up");
}
