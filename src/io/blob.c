/* Binary records. */
#include "io/blob.h"

#include "base/os.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MOST_BYTES (512 * VXM_MIB)

vxm_status vxm_check_stretch(const vxm_file *file, int64_t offset, int64_t bytes)
{
    if (offset < 0 || bytes < 0 || offset > file->size || bytes > file->size - offset)
        return VXM_FAIL(file->runtime, VXM_ERROR_INPUT,
                        "%s is truncated or damaged: it promises %" PRId64 " bytes from byte %" PRId64
                        ", but has %" PRId64 " in all. Copy or export it again",
                        file->path, bytes, offset, file->size);
    return VXM_OK;
}

vxm_status vxm_blob_load(vxm_owner *owner, const vxm_file *file, int64_t offset, int64_t bytes, vxm_blob *blob)
{
    char *data;
    VXM_TRY(vxm_check_stretch(file, offset, bytes));
    if (bytes > MOST_BYTES)
        return VXM_FAIL(file->runtime, VXM_ERROR_INPUT, "%s has a block of metadata past the limit of %s", file->path,
                        vxm_bytes_text(MOST_BYTES).text);
    VXM_NEW(owner, data, bytes + 1);
    *blob = (vxm_blob){data, bytes, false};
    return vxm_file_read(file, offset, bytes, data);
}

int64_t vxm_blob_integer(const vxm_blob *bytes, int64_t at, int width)
{
    uint64_t value = 0;
    for (int i = 0; i < width && at >= 0 && at <= bytes->size - width; i++)
        value = value << 8 | (unsigned char)bytes->data[at + (bytes->big_endian ? i : width - 1 - i)];
    return (int64_t)value;
}

double vxm_blob_real(const vxm_blob *bytes, int64_t at, int width)
{
    const int64_t bits = vxm_blob_integer(bytes, at, width);
    float narrow;
    double wide;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    const double value = width == 4 ? narrow : wide;
    return isfinite(value) ? value : 0;
}

int64_t vxm_blob_signed(const vxm_blob *bytes, int64_t at, int width)
{
    const uint64_t sign = (uint64_t)1 << (8 * width - 1);
    return (int64_t)(((uint64_t)vxm_blob_integer(bytes, at, width) ^ sign) - sign);
}

bool vxm_blob_has(const vxm_blob *bytes, int64_t at, const char *mark)
{
    return at >= 0 && at <= bytes->size - (int64_t)strlen(mark) && memcmp(bytes->data + at, mark, strlen(mark)) == 0;
}

double vxm_leading_number(const char *text, double absent)
{
    const char *end = text;
    const double value = text ? vxm_os_parse_number(text, &end) : 0;
    return end != text && isfinite(value) ? value : absent;
}
