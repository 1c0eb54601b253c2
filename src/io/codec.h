/* The steps by which Zarr and HDF5 pack the bytes of a chunk. */
#ifndef VXM_IO_CODEC_H
#define VXM_IO_CODEC_H

#include "base/memory.h"

typedef enum vxm_codec {
    VXM_ZLIB,
    VXM_GZIP,
    VXM_ZSTD,
    VXM_BLOSC,
    VXM_LZF,
    VXM_SHUFFLE,
    VXM_CRC32C,
    /* These are as numcodecs defines them. Its two checksums come before the data. */
    VXM_LZ4,
    VXM_DELTA,
    VXM_CRC32,
    VXM_ADLER32
} vxm_codec;
enum { VXM_MOST_CODECS = 8 };

typedef struct vxm_codecs {
    int count;
    vxm_codec step[VXM_MOST_CODECS]; /* in the order of encoding */
    int value_bytes;
    int shuffled_bytes;  /* if the shuffle takes another width than the values'; otherwise 0 */
    vxm_type delta_type; /* any but float16 */
    int delta_big_endian;
} vxm_codecs;

/* The buffers and compressors of one thread. */
typedef struct vxm_coder {
    const vxm_codecs *codecs;
    int64_t room; /* of each buffer */
    char *packed; /* what the caller has read, for decoding */
    char *spare;
    struct libdeflate_decompressor *inflater;
    struct libdeflate_compressor *deflater;
    struct ZSTD_DCtx_s *zstd_decoder;
    struct ZSTD_CCtx_s *zstd_encoder;
} vxm_coder;

/* The most that a chunk takes once it is packed. */
int64_t vxm_packed_room(int64_t chunk_bytes);
/* What a coder for chunks of this size holds, with an allowance for the libraries' own memory. */
int64_t vxm_coder_bytes(const vxm_codecs *codecs, int64_t chunk_bytes);
/* The coder must stay where it is until its owner is emptied. */
vxm_status vxm_coder_start(vxm_owner *owner, const vxm_codecs *codecs, int64_t chunk_bytes, vxm_coder *coder);
/* Frees the compressors of a coder that no owner has. */
void vxm_coder_stop(void *coder);

/* One step. Returns how many bytes it made, or -1 if the data is damaged or does not fit. */
int64_t vxm_decode_step(vxm_coder *coder, vxm_codec codec, const char *from, int64_t bytes, char *to, int64_t room);
/* Decodes coder->packed. False unless that gives exactly `chunk_bytes`. */
bool vxm_decode(vxm_coder *coder, int64_t packed_bytes, void *to, int64_t chunk_bytes);
/* Encodes with zlib, gzip, zstd, Blosc and shuffling, replacing `*bytes`. NULL if memory ran out. */
const void *vxm_encode(vxm_coder *coder, const void *from, int64_t *bytes);
/* TIFF's LZW. Returns how many bytes it made, or -1 if the data is damaged or does not fit. That may be
 * more than is wanted. */
int64_t vxm_lzw_decode(const unsigned char *from, int64_t bytes, unsigned char *to, int64_t wanted, int64_t room);

#endif
