/* Reading a directory's entries, and the binary records and texts that they point to. */
#include "io/formats/tiff/tags.h"

#include <string.h>

#define MOST_BYTES (512 * VXM_MIB)

vxm_status vxm_tiff_load(const vxm_tiff_tags *tags, int64_t place, int64_t size, vxm_blob *bytes)
{
    char *data;
    *bytes = (vxm_blob){"", 0, tags->entries.big_endian};
    if (place < 0 || place >= tags->file->size || size <= 0)
        return VXM_OK;
    size = VXM_MIN(VXM_MIN(size, MOST_BYTES), tags->file->size - place);
    VXM_NEW(tags->owner, data, size + 1);
    bytes->data = data;
    bytes->size = size;
    return vxm_file_read(tags->file, place, size, data);
}

vxm_status vxm_tiff_read_tags(vxm_owner *owner, const vxm_tiff_handle *handle, int64_t offset, vxm_tiff_tags *tags)
{
    const int word = TIFFIsBigTIFF(handle->tiff) ? 8 : 4;
    *tags = (vxm_tiff_tags){owner, handle->file, word, .entries.big_endian = TIFFIsBigEndian(handle->tiff)};
    return vxm_tiff_move_tags(tags, offset ? offset : (int64_t)TIFFCurrentDirOffset(handle->tiff));
}

vxm_status vxm_tiff_move_tags(vxm_tiff_tags *tags, int64_t offset)
{
    const int word = tags->word;
    const int count_bytes = word == 8 ? 8 : 2;
    vxm_blob count;
    tags->count = tags->next = 0;
    VXM_TRY(vxm_tiff_load(tags, offset, count_bytes, &count));
    if (count.size < count_bytes)
        return VXM_OK;
    tags->place = offset + count_bytes;
    tags->count = vxm_blob_integer(&count, 0, count_bytes) & UINT16_MAX;
    const int64_t size = tags->count * (4 + 2 * word);
    VXM_TRY(vxm_tiff_load(tags, tags->place, size + word, &tags->entries));
    tags->next = vxm_blob_integer(&tags->entries, size, word);
    return VXM_OK;
}

vxm_tiff_tag vxm_tiff_find_tag(const vxm_tiff_tags *tags, int code, int repeat)
{
    const vxm_blob *entries = &tags->entries;
    const int word = tags->word;
    for (int64_t i = 0; i < tags->count; i++) {
        const int64_t at = i * (4 + 2 * word);
        if (vxm_blob_integer(entries, at, 2) != code || repeat-- > 0)
            continue;
        vxm_tiff_tag tag = {(int)vxm_blob_integer(entries, at + 2, 2),
                            vxm_blob_integer(entries, at + 4, word) & UINT32_MAX,
                            .pointer = vxm_blob_integer(entries, at + 4 + word, word)};
        tag.bytes = tag.type <= TIFF_IFD8 ? tag.count * TIFFDataWidth((TIFFDataType)tag.type) : 0;
        tag.place = tag.bytes > word ? tag.pointer : tags->place + at + 4 + word;
        return tag;
    }
    return (vxm_tiff_tag){0};
}

vxm_status vxm_tiff_load_tag(const vxm_tiff_tags *tags, int code, int repeat, vxm_blob *bytes)
{
    const vxm_tiff_tag tag = vxm_tiff_find_tag(tags, code, repeat);
    return vxm_tiff_load(tags, tag.place, tag.bytes, bytes);
}

vxm_phrase vxm_tiff_setting(const char *text, const char *key)
{
    for (const char *at = strstr(text, key); at; at = strstr(at + 1, key)) {
        const char *value = at + strlen(key) + strspn(at + strlen(key), " ");
        if (*value != '=' || (at > text && !strchr("\r\n.", at[-1])))
            continue;
        value += 1 + strspn(value + 1, " ");
        return vxm_phrase_of("%.*s", (int)VXM_MIN(strcspn(value, "\r\n"), sizeof(vxm_phrase)), value);
    }
    return (vxm_phrase){{0}};
}
