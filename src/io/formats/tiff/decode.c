/* Decoding one strip or tile so that damage shows. libtiff stops once its buffer is full, and so never sees a checksum
 * or a stream that runs on; the codecs in common use are therefore run here, to their ends. */
#include "io/formats/tiff/decode.h"
#include "base/convert.h"

#include <string.h>

uint16_t vxm_tiff_unpack(const unsigned char *row, int64_t index, int bits)
{
    const int64_t end = (index + 1) * bits;
    uint32_t gathered = 0;
    for (int64_t byte = index * bits / 8; byte * 8 < end; byte++)
        gathered = gathered << 8 | row[byte];
    return (uint16_t)(gathered >> (-end & 7) & ((1U << bits) - 1));
}

static void add_up_packed(unsigned char *row, int64_t count, int64_t stride, int bits)
{
    for (int64_t i = stride; i < count; i++) {
        const uint32_t stored = vxm_tiff_unpack(row, i, bits);
        const int64_t end = (i + 1) * bits;
        const uint32_t sum = (stored + vxm_tiff_unpack(row, i - stride, bits)) & ((1U << bits) - 1);
        uint32_t change = (stored ^ sum) << (-end & 7);
        for (int64_t byte = (end - 1) / 8; change; change >>= 8)
            row[byte--] ^= (unsigned char)change;
    }
}

/* A sample at a time, so that its sum stays in a register. */
#define ADD_UP(type)                                                                                                   \
    for (int64_t first = 0; first < stride; first++) {                                                                 \
        type sum = 0;                                                                                                  \
        for (int64_t i = first; i < count; i += stride)                                                                \
            ((type *)row)[i] = sum = (type)(sum + ((type *)row)[i]);                                                   \
    }                                                                                                                  \
    break

/* Undoes the horizontal predictor. */
static void add_up(void *row, int64_t count, int64_t stride, int bits)
{
    switch (bits) {
    case 8:
        ADD_UP(uint8_t);
    case 16:
        ADD_UP(uint16_t);
    case 32:
        ADD_UP(uint32_t);
    case 64:
        ADD_UP(uint64_t);
    default:
        add_up_packed(row, count, stride, bits);
    }
}

/* The floating-point predictor stores a row as planes of bytes, the most significant first, and then differences. */
static void join_bytes(unsigned char *row, int64_t count, int64_t stride, int width, unsigned char *spare)
{
    add_up(row, count * width, stride, 8);
    memcpy(spare, row, (size_t)(count * width));
    for (int byte = 0; byte < width; byte++) {
        for (int64_t i = 0; i < count; i++)
            row[i * width + width - 1 - byte] = spare[byte * count + i];
    }
}

static int64_t row_bytes_of(const vxm_tiff_chunk *chunk)
{
    const vxm_tiff_layout *layout = chunk->layout;
    return (chunk->width * (layout->planar ? 1 : layout->samples) * layout->bits + 7) / 8;
}

static void restore_values(const vxm_tiff_chunk *chunk, bool swapped, unsigned char *spare)
{
    const int bits = chunk->layout->bits;
    const int64_t stride = chunk->layout->planar ? 1 : chunk->layout->samples;
    const int64_t count = chunk->width * stride;
    const bool planes = chunk->predictor == PREDICTOR_FLOATINGPOINT;
    if (swapped && bits >= 16)
        vxm_swap_bytes(count * chunk->rows, bits / 8, chunk->to);
    for (int64_t y = 0; y < chunk->rows && chunk->predictor > PREDICTOR_NONE; y++) {
        unsigned char *row = chunk->to + y * row_bytes_of(chunk);
        if (planes)
            join_bytes(row, count, stride, bits / 8, spare);
        else
            add_up(row, count, stride, bits);
    }
}

/* Returns how many bytes it made, or -1. Leaves LZW of TIFF 5, whose bits run the other way, to libtiff. */
static int64_t decode_here(vxm_tiff_handle *handle, vxm_coder *coder, const vxm_tiff_chunk *chunk, bool *declined)
{
    TIFF *tiff = handle->tiff;
    const uint32_t compression = vxm_tiff_field(handle, TIFFTAG_COMPRESSION);
    *declined = compression != COMPRESSION_DEFLATE && compression != COMPRESSION_ADOBE_DEFLATE &&
                compression != COMPRESSION_ZSTD && compression != COMPRESSION_LZW;
    if (*declined)
        return -1;
    unsigned char *packed = chunk->to + chunk->room;
    const uint64_t stored = TIFFGetStrileByteCount(tiff, chunk->number);
    const int64_t bytes = (int64_t)VXM_MIN(stored, (uint64_t)chunk->spare);
    if ((TIFFIsTiled(tiff) ? TIFFReadRawTile : TIFFReadRawStrip)(tiff, chunk->number, packed, bytes) != bytes)
        return -1;
    if (vxm_tiff_field(handle, TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB)
        TIFFReverseBits(packed, bytes);
    if (compression != COMPRESSION_LZW)
        return vxm_decode_step(coder, compression == COMPRESSION_ZSTD ? VXM_ZSTD : VXM_ZLIB, (const char *)packed,
                               bytes, (char *)chunk->to, chunk->room);
    *declined = bytes > 1 && packed[0] == 0 && packed[1] & 1;
    return *declined ? -1 : vxm_lzw_decode(packed, bytes, chunk->to, row_bytes_of(chunk) * chunk->rows, chunk->room);
}

vxm_status vxm_tiff_decode(vxm_tiff_handle *handle, vxm_coder *coder, const vxm_tiff_chunk *chunk)
{
    TIFF *tiff = handle->tiff;
    const int64_t row_bytes = row_bytes_of(chunk);
    const bool planes = chunk->predictor == PREDICTOR_FLOATINGPOINT;
    bool by_libtiff;
    handle->complaint.text[0] = '\0';
    int64_t made = decode_here(handle, coder, chunk, &by_libtiff);
    if (by_libtiff)
        made = (TIFFIsTiled(tiff) ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, chunk->number, chunk->to,
                                                                                chunk->room);
    /* The last strip may be filled up with whole rows. Only deflate has a checksum to vouch for any other length. */
    const uint32_t compression = vxm_tiff_field(handle, TIFFTAG_COMPRESSION);
    const bool unchecked = !by_libtiff && (compression == COMPRESSION_LZW || compression == COMPRESSION_ZSTD);
    const bool fits = made >= row_bytes * chunk->rows && (!unchecked || made % row_bytes == 0);
    if (!fits && !*handle->complaint.text)
        handle->complaint = vxm_phrase_of("part of its compressed data does not decode");
    if (*handle->complaint.text)
        return vxm_tiff_failure(handle);
    /* libtiff has put the bytes of each value in order, which planes of bytes must not have. */
    restore_values(chunk, TIFFIsBigEndian(tiff) && planes == by_libtiff, chunk->to + chunk->room);
    return VXM_OK;
}
