/* CZI's segments, and the directory that gives each sub-block its place along every dimension. */
#include "io/formats/czi/czi.h"

#include <stdlib.h>
#include <string.h>

enum { DIRECTORY_HEADER = 128, ENTRY_HEADER = 32, DIMENSION_BYTES = 20, MOST_BLOCKS = 1 << 22 };

vxm_status vxm_czi_load_segment(vxm_owner *owner, const vxm_file *file, int64_t offset, const char *name, int64_t bytes,
                                vxm_blob *data)
{
    VXM_TRY(vxm_blob_load(owner, file, offset, VXM_CZI_SEGMENT_HEADER + bytes, data));
    if (!vxm_blob_has(data, 0, name))
        return VXM_DAMAGED(file, vxm_phrase_of("it lacks its segment %s, as when it was never closed", name).text);
    data->data += VXM_CZI_SEGMENT_HEADER;
    data->size = bytes;
    return VXM_OK;
}

/* A level of the pyramid is stored smaller than it is. */
static vxm_status read_entry(const vxm_array *array, const vxm_blob *entry, vxm_czi_block *block, bool *reduced)
{
    *block = (vxm_czi_block){.pixel_type = (int32_t)vxm_blob_signed(entry, 2, 4),
                             .compression = (int32_t)vxm_blob_signed(entry, 18, 4),
                             .offset = vxm_blob_signed(entry, 6, 8)};
    *reduced = false;
    if (vxm_blob_integer(entry, 14, 4) != 0)
        return vxm_refuse_variant(array, "pixels in several files");
    for (int64_t at = ENTRY_HEADER; at < entry->size; at += DIMENSION_BYTES) {
        const char *letter = entry->data[at] ? strchr(VXM_CZI_DIMENSIONS, entry->data[at]) : NULL;
        const int64_t size = vxm_blob_signed(entry, at + 8, 4), stated = vxm_blob_signed(entry, at + 16, 4);
        const int64_t stored = stated ? stated : size;
        if (!letter)
            return vxm_refuse_variant(array, "an unknown dimension");
        const int d = (int)(letter - VXM_CZI_DIMENSIONS);
        block->start[d] = (int32_t)vxm_blob_signed(entry, at + 4, 4);
        if (d > VXM_Y && d != VXM_CZI_TILE && size > 1)
            return vxm_refuse_variant(array, "several planes in one block, as line scans have");
        if (d > VXM_Y)
            continue;
        if (stored > size)
            return vxm_refuse_variant(array, "blocks that are stored enlarged, as PALM images are");
        *reduced |= stored < size;
        *(d == VXM_X ? &block->width : &block->height) = (int32_t)size;
    }
    if (block->width < 1 || block->height < 1 || block->width > VXM_MAX_SIDE || block->height > VXM_MAX_SIDE)
        return VXM_BAD_FILE(array, "is damaged: its directory lists a block of no valid size. Copy or export it again");
    return VXM_OK;
}

bool vxm_czi_same_image(const vxm_czi_block *a, const vxm_czi_block *b)
{
    return memcmp(a->start + VXM_CZI_SCENE, b->start + VXM_CZI_SCENE,
                  (VXM_CZI_RANK - VXM_CZI_SCENE) * sizeof *a->start) == 0;
}

static int compare_blocks(const void *first, const void *second)
{
    const vxm_czi_block *a = first, *b = second;
    for (int i = 0; i < VXM_CZI_RANK - 2; i++) {
        const int within = i - (VXM_CZI_RANK - VXM_CZI_SCENE);
        const int d = within < 0 ? VXM_CZI_SCENE + i : (int[]){VXM_T, VXM_C, VXM_Z, VXM_CZI_TILE}[within];
        if (a->start[d] != b->start[d])
            return a->start[d] < b->start[d] ? -1 : 1;
    }
    return (a->offset > b->offset) - (a->offset < b->offset);
}

vxm_status vxm_czi_read_directory(vxm_array *array, vxm_owner *owner, const vxm_file *file, int64_t offset,
                                  vxm_czi_block **blocks, int64_t *count)
{
    vxm_blob list;
    VXM_TRY(vxm_czi_load_segment(owner, file, offset, "ZISRAWDIRECTORY", DIRECTORY_HEADER, &list));
    const vxm_blob segment = {list.data - VXM_CZI_SEGMENT_HEADER, VXM_CZI_SEGMENT_HEADER, false};
    const int64_t listed = vxm_blob_integer(&list, 0, 4), used = vxm_blob_signed(&segment, 24, 8);
    if (listed > MOST_BLOCKS)
        return VXM_BAD_FILE(array, "lists more than the limit of %d blocks", MOST_BLOCKS);
    /* Some writers understate the bytes that they use. */
    const int64_t first = offset + VXM_CZI_SEGMENT_HEADER + DIRECTORY_HEADER;
    const int64_t bytes = VXM_MIN(VXM_MAX(used, vxm_blob_signed(&segment, 16, 8)), file->size - first);
    VXM_TRY(vxm_blob_load(owner, file, first, VXM_MIN(bytes, listed * (ENTRY_HEADER + VXM_CZI_RANK * DIMENSION_BYTES)),
                          &list));
    VXM_NEW(array->owner, *blocks, VXM_MIN(listed, list.size / ENTRY_HEADER) + 1);
    *count = 0;
    for (int64_t i = 0, at = 0; i < listed; i++) {
        const int64_t length = ENTRY_HEADER + DIMENSION_BYTES * vxm_blob_integer(&list, at + 28, 4);
        bool reduced;
        if (!vxm_blob_has(&list, at, "DV") || length > list.size - at)
            return VXM_DAMAGED(file, "its directory breaks off");
        VXM_TRY(read_entry(array, &(vxm_blob){list.data + at, length, false}, *blocks + *count, &reduced));
        *count += !reduced;
        at += length;
    }
    if (listed && !*count)
        return vxm_refuse_variant(array, "only blocks that are stored reduced");
    qsort(*blocks, (size_t)*count, sizeof **blocks, compare_blocks);
    return VXM_OK;
}
