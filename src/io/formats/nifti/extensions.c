/* The extensions between a NIfTI header and the voxels. Each is its size, a code and its content, padded to a multiple
 * of 16 bytes. voxmill's extras are comments, such as "voxmill_unknown=z". */
#include "base/convert.h"
#include "io/field.h"
#include "io/formats/nifti/header.h"

#include <stdlib.h>
#include <string.h>

#define PREFIX "extension "
enum { AFNI = 4, COMMENT = 6, HEAD_BYTES = 8 };

/* AFNI's holds statistics of the values, and most others describe the array as it lies. */
static unsigned changes_that_void(int code)
{
    if (code == COMMENT)
        return VXM_NEW_QUANTITY;
    return VXM_NEW_QUANTITY | VXM_NEW_LAYOUT | (code == AFNI ? VXM_NEW_VALUES : 0);
}

static vxm_status read_if_there(vxm_stream stream, int64_t offset, int64_t bytes, void *to, bool *there)
{
    int64_t got = offset + bytes <= stream.file->size ? bytes : 0;
    VXM_TRY(stream.gzip ? vxm_gzip_read(stream.gzip, offset, bytes, to, &got)
                        : vxm_file_read(stream.file, offset, got, to));
    *there = got == bytes;
    return VXM_OK;
}

static vxm_status keep(vxm_array *array, vxm_stream stream, int64_t offset, const int32_t head[2], vxm_owner *owner)
{
    const int size = head[0] - HEAD_BYTES;
    const char *value;
    char *content;
    bool there;
    vxm_metadata *metadata;
    VXM_NEW(owner, content, size + 1);
    VXM_TRY(read_if_there(stream, offset + HEAD_BYTES, size, content, &there));
    if (!there)
        return VXM_OK;
    const int extra = head[1] == COMMENT ? vxm_extra_in(content, &value) : -1;
    if (extra >= 0)
        return vxm_array_note_extra(array, (vxm_extra)extra, value);
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    return vxm_attach(array->owner, metadata,
                      &(vxm_attachment){vxm_format_nifti.name, vxm_phrase_of(PREFIX "%d", head[1]).text, content, size,
                                        .voided_by = changes_that_void(head[1])});
}

/* As the standard asks, the list ends at an extension whose size makes no sense. */
vxm_status vxm_nifti_read_extensions(vxm_array *array, vxm_stream stream, const vxm_nifti *header, int64_t end)
{
    char flags[4] = {0};
    bool there;
    VXM_TRY(read_if_there(stream, vxm_nifti_bytes(header), sizeof flags, flags, &there));
    for (int64_t offset = vxm_nifti_bytes(header) + 4; flags[0] && offset + HEAD_BYTES <= end;) {
        int32_t head[2] = {0};
        VXM_TRY(read_if_there(stream, offset, sizeof head, head, &there));
        if (header->big_endian)
            vxm_swap_bytes(2, 4, head);
        if (!there || head[0] < HEAD_BYTES || head[0] > end - offset ||
            !vxm_may_attach(array, head[0], "some extensions"))
            break;
        vxm_owner owner = {.runtime = array->runtime};
        const vxm_status status = keep(array, stream, offset, head, &owner);
        vxm_empty(&owner);
        VXM_TRY(status);
        offset += head[0];
    }
    return VXM_OK;
}

/* Returns the size of the whole extension. */
static int64_t put_head(unsigned char *to, int64_t at, int code, int64_t content_bytes)
{
    const int32_t head[2] = {(int32_t)(vxm_divide_up(HEAD_BYTES + content_bytes, 16) * 16), code};
    if (to)
        memcpy(to + at, head, sizeof head);
    return head[0];
}

int64_t vxm_nifti_put_extensions(const vxm_info *info, const vxm_extras *extras, unsigned char *to)
{
    int64_t size = 0;
    for (const vxm_attachment *at = vxm_metadata_of(info)->attachments; at; at = at->next) {
        if (strcmp(at->format, vxm_format_nifti.name) != 0 || strncmp(at->name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        if (to && at->size)
            memcpy(to + size + HEAD_BYTES, at->bytes, (size_t)at->size);
        size += put_head(to, size, (int)strtol(at->name + strlen(PREFIX), NULL, 10), at->size);
    }
    for (int extra = 0; extra < VXM_EXTRAS; extra++) {
        if (!extras->text[extra])
            continue;
        const size_t bytes = strlen(vxm_extra_names[extra]) + strlen(extras->text[extra]) + 2;
        if (to)
            vxm_append((char *)to + size + HEAD_BYTES, bytes, "%s=%s", vxm_extra_names[extra], extras->text[extra]);
        size += put_head(to, size, COMMENT, (int64_t)bytes);
    }
    return size;
}
