/* Forms of pixels that dcm2niix misreads without an error. Its log does not name them, so the few elements that do are
 * looked up in the first file. */
#include "io/formats/dicom/checks.h"

#include <string.h>

#define DECODES_FRAMES 20250505 /* the oldest dcm2niix that is known to decode every frame and colour */
enum { ROWS = 0x10, COLUMNS = 0x11, SPACING = 0x30, BITS_STORED = 0x101, HIGH_BIT = 0x102, IS_SIGNED = 0x103 };
enum { ELEMENT_BYTES = 10, BEFORE_ROWS = 128, AFTER_ROWS = 512, META_BYTES = 1024, PIECE_VALUES = 1 << 17 };

/* The value of a 16-bit element of the group 0028 that starts here, with or without its type; otherwise -1. */
static int64_t value_at(const vxm_blob *header, int64_t at, int element)
{
    if (vxm_blob_integer(header, at, 4) != ((int64_t)element << 16 | 0x28))
        return -1;
    const bool is_short = vxm_blob_has(header, at + 4, "US\2") || vxm_blob_integer(header, at + 4, 4) == 2;
    return is_short ? vxm_blob_integer(header, at + 8, 2) : -1;
}

/* Where the image states its rows; -1 if that is not found. An icon has such elements too, with another size. */
static int64_t find_rows(const vxm_dicom_source *source)
{
    const vxm_blob *header = &source->header;
    const char *end = header->data + header->size;
    for (const char *mark = header->data; (mark = memchr(mark, 0x28, (size_t)(end - mark))) != NULL; mark++) {
        const int64_t at = mark - header->data;
        if (value_at(header, at, ROWS) == source->first.size[1] &&
            value_at(header, at + ELEMENT_BYTES, COLUMNS) == source->first.size[0])
            return at;
    }
    return -1;
}

static int64_t value_after(const vxm_blob *header, int64_t rows, int element)
{
    for (int64_t at = rows; rows >= 0 && at < rows + AFTER_ROWS; at += 2) {
        if (value_at(header, at, element) >= 0)
            return value_at(header, at, element);
    }
    return -1;
}

static bool has_text(const vxm_blob *header, int64_t first, int64_t end, const char *text)
{
    for (int64_t at = VXM_MAX(first, 0); at < end; at++) {
        if (vxm_blob_has(header, at, text))
            return true;
    }
    return false;
}

static bool has_syntax(const vxm_blob *header, const char *ending)
{
    return has_text(header, 0, META_BYTES, vxm_phrase_of("1.2.840.10008.1.2.%s", ending).text);
}

vxm_status vxm_dicom_extend_signs(vxm_owner *owner, const vxm_dicom_source *source, const char *path)
{
    enum { DATATYPE = 70, INT16 = 4, FIRST_VOXEL = 352 }; /* of NIfTI */
    const vxm_blob *header = &source->header;
    const int64_t rows = find_rows(source), bits = value_after(header, rows, BITS_STORED);
    vxm_file *file;
    vxm_blob type;
    uint16_t *values;
    if (value_after(header, rows, IS_SIGNED) != 1 || bits < 1 || bits >= 16 ||
        value_after(header, rows, HIGH_BIT) != bits - 1)
        return VXM_OK;
    VXM_TRY(vxm_file_continue(owner, path, "the series", &file));
    VXM_TRY(vxm_blob_load(owner, file, DATATYPE, 2, &type));
    VXM_NEW(owner, values, PIECE_VALUES);
    const unsigned sign = 1U << (bits - 1);
    const int64_t count = vxm_blob_integer(&type, 0, 2) == INT16 ? (file->size - FIRST_VOXEL) / 2 : 0;
    for (int64_t first = 0; first < count; first += PIECE_VALUES) {
        const int64_t length = VXM_MIN(count - first, PIECE_VALUES);
        VXM_TRY(vxm_file_read(file, FIRST_VOXEL + 2 * first, 2 * length, values));
        for (int64_t i = 0; i < length; i++)
            values[i] = (uint16_t)(((values[i] & (2 * sign - 1)) ^ sign) - sign);
        VXM_TRY(vxm_file_write(file, FIRST_VOXEL + 2 * first, 2 * length, values));
    }
    vxm_file_close(file);
    return VXM_OK;
}

/* The photometric interpretation comes shortly before the rows. */
static bool has_colours(const vxm_blob *header, int64_t rows, const char *name)
{
    return has_text(header, rows - BEFORE_ROWS, rows, name);
}

static const char *misread_by_old_versions(const vxm_dicom_source *source, int64_t rows)
{
    const vxm_blob *header = &source->header;
    const bool is_lossless_jpeg = has_syntax(header, "4.57") || has_syntax(header, "4.70");
    if (source->first.fragmented && !is_lossless_jpeg)
        return "several compressed frames in a file";
    if (has_colours(header, rows, "RGB") && has_syntax(header, "4.50"))
        return "JPEG in RGB";
    return has_colours(header, rows, "YBR") && !has_syntax(header, "4.") ? "YBR colours without JPEG" : NULL;
}

bool vxm_dicom_lacks_pixel_size(const vxm_dicom_source *source)
{
    bool lacks = source->first.spacing[0] == 1 && source->first.spacing[1] == 1 && find_rows(source) >= 0 &&
                 source->first.offset <= source->header.size;
    for (int64_t at = 0; lacks && at < source->first.offset; at++)
        lacks = vxm_blob_integer(&source->header, at, 4) != (SPACING << 16 | 0x28);
    return lacks;
}

vxm_status vxm_dicom_check_pixels(const vxm_array *array, const vxm_dicom_source *source)
{
    const vxm_blob *header = &source->header;
    const int64_t rows = find_rows(source);
    if (has_colours(header, rows, "PALETTE COLOR"))
        return vxm_refuse_variant(array, "a palette of colours");
    if (has_colours(header, rows, "RGB") && source->first.bits > 8)
        return vxm_refuse_variant(array, "colours of more than 8 bits");
    if (has_syntax(header, "2") && source->first.bits != 16)
        return vxm_refuse_variant(array, "big-endian pixels of other than 16 bits");
    const char *misread = source->version < DECODES_FRAMES ? misread_by_old_versions(source, rows) : NULL;
    if (misread)
        return VXM_BAD_FILE(
            array, "has %s, which this dcm2niix misreads. Install a later one, as of pip or conda-forge", misread);
    return VXM_OK;
}
