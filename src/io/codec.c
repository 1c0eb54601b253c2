/* Decoding and encoding chunks, through the libraries that define each codec. */
#include "io/codec.h"

#include "base/checksum.h"
#include "base/convert.h"
#include "base/info.h"

#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lzf.h>
#include <string.h>
#include <zstd.h>

int64_t vxm_packed_room(int64_t chunk_bytes)
{
    return chunk_bytes + chunk_bytes / 8 + 1024;
}

int64_t vxm_coder_bytes(const vxm_codecs *codecs, int64_t chunk_bytes)
{
    return vxm_packed_room(chunk_bytes) * (codecs->count > 1 ? 2 : 1) + VXM_MIN(2 * chunk_bytes, VXM_MIB) +
           256 * VXM_KIB;
}

void vxm_coder_stop(void *object)
{
    const vxm_coder *coder = object;
    libdeflate_free_decompressor(coder->inflater);
    libdeflate_free_compressor(coder->deflater);
    ZSTD_freeDCtx(coder->zstd_decoder);
    ZSTD_freeCCtx(coder->zstd_encoder);
}

vxm_status vxm_coder_start(vxm_owner *owner, const vxm_codecs *codecs, int64_t chunk_bytes, vxm_coder *coder)
{
    *coder = (vxm_coder){.codecs = codecs, .room = vxm_packed_room(chunk_bytes)};
    VXM_NEW(owner, coder->packed, coder->room);
    VXM_NEW(owner, coder->spare, codecs->count > 1 ? coder->room : 0);
    return vxm_defer(owner, vxm_coder_stop, coder);
}

/* With the width a constant, the compiler turns these loops into vector shuffles. */
static inline void interleave(const char *restrict from, char *restrict to, int64_t count, int width, bool apart)
{
    for (int64_t i = 0; apart && i < count; i++) {
        for (int byte = 0; byte < width; byte++)
            to[byte * count + i] = from[i * width + byte];
    }
    for (int64_t i = 0; !apart && i < count; i++) {
        for (int byte = 0; byte < width; byte++)
            to[i * width + byte] = from[byte * count + i];
    }
}

/* Puts the first bytes of all values together, then the second bytes, and so on; or undoes that. */
static int64_t shuffle(const char *from, int64_t bytes, char *to, int width, bool apart)
{
    const int64_t count = bytes / width;
    if (width == 2)
        interleave(from, to, count, 2, apart);
    else if (width == 4)
        interleave(from, to, count, 4, apart);
    else
        interleave(from, to, count, width, apart);
    memcpy(to + count * width, from + count * width, (size_t)(bytes % width));
    return bytes;
}

static int shuffled_width(const vxm_codecs *codecs)
{
    return codecs->shuffled_bytes ? codecs->shuffled_bytes : codecs->value_bytes;
}

static int64_t inflate(vxm_coder *coder, vxm_codec codec, const char *from, size_t bytes, char *to, size_t room)
{
    size_t made;
    if (!coder->inflater)
        coder->inflater = libdeflate_alloc_decompressor();
    if (!coder->inflater || (codec == VXM_ZLIB ? libdeflate_zlib_decompress : libdeflate_gzip_decompress)(
                                coder->inflater, from, bytes, to, room, &made) != LIBDEFLATE_SUCCESS)
        return -1;
    return (int64_t)made;
}

static int64_t check_sum(vxm_codec codec, const char *from, int64_t bytes, char *to, int64_t room)
{
    uint32_t stated;
    bytes -= (int64_t)sizeof stated;
    if (bytes < 0 || bytes > VXM_MIN(room, INT32_MAX))
        return -1;
    memcpy(&stated, codec == VXM_CRC32C ? from + bytes : from, sizeof stated);
    memcpy(to, codec == VXM_CRC32C ? from : from + sizeof stated, (size_t)bytes);
    if (codec == VXM_ADLER32)
        return libdeflate_adler32(1, to, (size_t)bytes) == stated ? bytes : -1;
    return (codec == VXM_CRC32C ? vxm_crc32c(to, bytes) : vxm_crc32(0, to, bytes)) == stated ? bytes : -1;
}

/* The block follows the size of its result. */
static int64_t decode_lz4(const char *from, int64_t bytes, char *to, int64_t room)
{
    uint32_t stated;
    if (bytes < (int64_t)sizeof stated || bytes > INT32_MAX)
        return -1;
    memcpy(&stated, from, sizeof stated);
    const int64_t made = LZ4_decompress_safe(from + sizeof stated, to, (int)(bytes - (int64_t)sizeof stated),
                                             (int)VXM_MIN(room, INT32_MAX));
    return made == stated ? made : -1;
}

#define ADD_UP(type)                                                                                                   \
    for (int64_t i = 1; i < count; i++)                                                                                \
        ((type *)values)[i] += ((type *)values)[i - 1];                                                                \
    break

/* Each value but the first is stored as its difference from the one before. Integers wrap around. */
static int64_t undo_delta(const vxm_codecs *codecs, const char *from, int64_t bytes, void *values)
{
    const int width = vxm_type_size(codecs->delta_type);
    const int64_t count = bytes / width;
    memcpy(values, from, (size_t)bytes);
    if (codecs->delta_big_endian)
        vxm_swap_bytes(count, width, values);
    switch (codecs->delta_type) {
    case VXM_FLOAT32:
        ADD_UP(float);
    case VXM_FLOAT64:
        ADD_UP(double);
    case VXM_UINT8:
    case VXM_INT8:
        ADD_UP(uint8_t);
    case VXM_UINT16:
    case VXM_INT16:
        ADD_UP(uint16_t);
    case VXM_UINT32:
    case VXM_INT32:
        ADD_UP(uint32_t);
    default:
        ADD_UP(uint64_t);
    }
    if (codecs->delta_big_endian)
        vxm_swap_bytes(count, width, values);
    return count * width;
}

int64_t vxm_decode_step(vxm_coder *coder, vxm_codec codec, const char *from, int64_t bytes, char *to, int64_t room)
{
    size_t made;
    switch (codec) {
    case VXM_ZLIB:
    case VXM_GZIP:
        return inflate(coder, codec, from, (size_t)bytes, to, (size_t)room);
    case VXM_ZSTD:
        if (!coder->zstd_decoder)
            coder->zstd_decoder = ZSTD_createDCtx();
        if (!coder->zstd_decoder)
            return -1;
        made = ZSTD_decompressDCtx(coder->zstd_decoder, to, (size_t)room, from, (size_t)bytes);
        return ZSTD_isError(made) ? -1 : (int64_t)made;
    case VXM_BLOSC:
        if (blosc_cbuffer_validate(from, (size_t)bytes, &made) != 0 || made > (size_t)room)
            return -1;
        return blosc_decompress_ctx(from, to, made, 1) == (int)made ? (int64_t)made : -1;
    case VXM_LZF:
        made = bytes ? lzf_decompress(from, (unsigned)bytes, to, (unsigned)room) : 0;
        return made ? (int64_t)made : -1;
    case VXM_SHUFFLE:
        return bytes <= room ? shuffle(from, bytes, to, shuffled_width(coder->codecs), false) : -1;
    case VXM_LZ4:
        return decode_lz4(from, bytes, to, room);
    case VXM_DELTA:
        return bytes <= room ? undo_delta(coder->codecs, from, bytes, to) : -1;
    default:
        return check_sum(codec, from, bytes, to, room);
    }
}

bool vxm_decode(vxm_coder *coder, int64_t packed_bytes, void *to, int64_t chunk_bytes)
{
    const char *from = coder->packed;
    int64_t bytes = packed_bytes;
    if (coder->codecs->count == 0 && bytes == chunk_bytes)
        memcpy(to, from, (size_t)bytes);
    for (int i = coder->codecs->count - 1; i >= 0 && bytes >= 0; i--) {
        char *next = i == 0 ? to : from == coder->packed ? coder->spare : coder->packed;
        bytes = vxm_decode_step(coder, coder->codecs->step[i], from, bytes, next, i == 0 ? chunk_bytes : coder->room);
        from = next;
    }
    return bytes == chunk_bytes;
}

/* With a checksum, so that damage shows. */
static size_t encode_zstd(vxm_coder *coder, const char *from, size_t bytes, char *to)
{
    if (!coder->zstd_encoder)
        coder->zstd_encoder = ZSTD_createCCtx();
    if (!coder->zstd_encoder)
        return 0;
    ZSTD_CCtx_setParameter(coder->zstd_encoder, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(coder->zstd_encoder, ZSTD_c_checksumFlag, 1);
    const size_t made = ZSTD_compress2(coder->zstd_encoder, to, (size_t)coder->room, from, bytes);
    return ZSTD_isError(made) ? 0 : made;
}

/* Returns 0 on failure. Fast settings, since image noise leaves little for slow ones to gain. */
static size_t encode_step(vxm_coder *coder, vxm_codec codec, const char *from, size_t bytes, char *to)
{
    const size_t room = (size_t)coder->room;
    const int width = coder->codecs->value_bytes;
    if (codec == VXM_SHUFFLE)
        return (size_t)shuffle(from, (int64_t)bytes, to, width, true);
    if (codec == VXM_BLOSC) {
        const int made = blosc_compress_ctx(5, BLOSC_SHUFFLE, (size_t)width, bytes, from, to, room, "lz4", 0, 1);
        return (size_t)VXM_MAX(made, 0);
    }
    if (codec == VXM_ZSTD)
        return encode_zstd(coder, from, bytes, to);
    if (!coder->deflater)
        coder->deflater = libdeflate_alloc_compressor(1);
    if (!coder->deflater)
        return 0;
    return (codec == VXM_GZIP ? libdeflate_gzip_compress : libdeflate_zlib_compress)(coder->deflater, from, bytes, to,
                                                                                     room);
}

const void *vxm_encode(vxm_coder *coder, const void *from, int64_t *bytes)
{
    for (int i = 0; i < coder->codecs->count && *bytes; i++) {
        char *next = from == coder->packed ? coder->spare : coder->packed;
        *bytes = (int64_t)encode_step(coder, coder->codecs->step[i], from, (size_t)*bytes, next);
        from = next;
    }
    return *bytes ? from : NULL;
}
