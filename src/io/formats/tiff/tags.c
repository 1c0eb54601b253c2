/* Reading a directory's entries, and the binary records and texts that they point to. */
#include "io/formats/tiff/tags.h"

#include "base/os.h"

#include <math.h>
#include <string.h>

#define MOST_BYTES (512 * VXM_MIB)

int64_t vxm_tiff_integer(const vxm_tiff_bytes *bytes, int64_t at, int width)
{
    uint64_t value = 0;
    for (int i = 0; i < width && at >= 0 && at <= bytes->size - width; i++)
        value = value << 8 | (unsigned char)bytes->data[at + (bytes->big_endian ? i : width - 1 - i)];
    return (int64_t)value;
}

double vxm_tiff_real(const vxm_tiff_bytes *bytes, int64_t at, int width)
{
    const int64_t bits = vxm_tiff_integer(bytes, at, width);
    float narrow;
    double wide;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    const double value = width == 4 ? narrow : wide;
    return isfinite(value) ? value : 0;
}

vxm_status vxm_tiff_load(const vxm_tiff_tags *tags, int64_t place, int64_t size, vxm_tiff_bytes *bytes)
{
    char *data;
    *bytes = (vxm_tiff_bytes){"", 0, tags->entries.big_endian};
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
    const int count_bytes = word == 8 ? 8 : 2;
    vxm_tiff_bytes count;
    *tags = (vxm_tiff_tags){owner, handle->file, word, .entries.big_endian = TIFFIsBigEndian(handle->tiff)};
    if (!offset)
        offset = (int64_t)TIFFCurrentDirOffset(handle->tiff);
    VXM_TRY(vxm_tiff_load(tags, offset, count_bytes, &count));
    if (count.size < count_bytes)
        return VXM_OK;
    tags->place = offset + count_bytes;
    tags->count = vxm_tiff_integer(&count, 0, count_bytes) & UINT16_MAX;
    const int64_t size = tags->count * (4 + 2 * word);
    VXM_TRY(vxm_tiff_load(tags, tags->place, size + word, &tags->entries));
    tags->next = vxm_tiff_integer(&tags->entries, size, word);
    return VXM_OK;
}

vxm_tiff_tag vxm_tiff_find_tag(const vxm_tiff_tags *tags, int code, int repeat)
{
    const vxm_tiff_bytes *entries = &tags->entries;
    const int word = tags->word;
    for (int64_t i = 0; i < tags->count; i++) {
        const int64_t at = i * (4 + 2 * word);
        if (vxm_tiff_integer(entries, at, 2) != code || repeat-- > 0)
            continue;
        vxm_tiff_tag tag = {(int)vxm_tiff_integer(entries, at + 2, 2),
                            vxm_tiff_integer(entries, at + 4, word) & UINT32_MAX,
                            .pointer = vxm_tiff_integer(entries, at + 4 + word, word)};
        tag.bytes = tag.type <= TIFF_IFD8 ? tag.count * TIFFDataWidth((TIFFDataType)tag.type) : 0;
        tag.place = tag.bytes > word ? tag.pointer : tags->place + at + 4 + word;
        return tag;
    }
    return (vxm_tiff_tag){0};
}

vxm_status vxm_tiff_load_tag(const vxm_tiff_tags *tags, int code, int repeat, vxm_tiff_bytes *bytes)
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

double vxm_tiff_number(const char *text, double absent)
{
    const char *end = text;
    const double value = text ? vxm_os_parse_number(text, &end) : 0;
    return end != text && isfinite(value) ? value : absent;
}
