/* Finding and decoding the pixels of a CZI sub-block. */
#include "io/formats/czi/czi.h"

enum { LEAST_HEADER = 256, ENTRY = 16, ENTRY_HEADER = 32, DIMENSION_BYTES = 20 };

vxm_status vxm_czi_locate(const vxm_plane_source *source, vxm_plane_tile *tile)
{
    char start[VXM_CZI_SEGMENT_HEADER + ENTRY + ENTRY_HEADER];
    VXM_TRY(vxm_check_stretch(source->file, tile->offset, sizeof start));
    VXM_TRY(vxm_file_read(source->file, tile->offset, sizeof start, start));
    if (!vxm_blob_has(&(vxm_blob){start, sizeof start, false}, 0, "ZISRAWSUBBLOCK"))
        return VXM_DAMAGED(source->file, "a block is not where its directory says");
    const vxm_blob header = {start + VXM_CZI_SEGMENT_HEADER, ENTRY + ENTRY_HEADER, false};
    if (vxm_blob_signed(&header, ENTRY + 18, 4) != tile->packing)
        return VXM_DAMAGED(source->file, "a block has another compression than its directory says");
    const int64_t own = ENTRY + ENTRY_HEADER + DIMENSION_BYTES * vxm_blob_integer(&header, ENTRY + 28, 4);
    tile->offset += VXM_CZI_SEGMENT_HEADER + VXM_MAX(own, LEAST_HEADER) + vxm_blob_integer(&header, 0, 4);
    tile->bytes = vxm_blob_signed(&header, 8, 8);
    if (!tile->packing && tile->bytes != tile->height * tile->row_bytes)
        return VXM_DAMAGED(source->file, "a block has another number of bytes than its size needs");
    return VXM_OK;
}

/* The header is its own length, or that and a flag for the low bytes coming before the high ones. */
static int64_t decode_with_header(vxm_coder *coder, int64_t packed, char *to, int64_t bytes)
{
    const char *from = coder->packed;
    const int header = (unsigned char)from[0];
    if (packed < 4 || (header != 1 && (header != 3 || from[1] != 1)))
        return -1;
    const bool split = header == 3 && from[2] & 1 && coder->codecs->value_bytes == 2;
    const int64_t made =
        vxm_decode_step(coder, VXM_ZSTD, from + header, packed - header, split ? coder->spare : to, bytes);
    return split && made == bytes ? vxm_decode_step(coder, VXM_SHUFFLE, coder->spare, bytes, to, bytes) : made;
}

vxm_status vxm_czi_unpack(const vxm_plane_source *source, vxm_coder *coder, const vxm_plane_tile *tile, char *to)
{
    const int64_t bytes = tile->height * tile->row_bytes;
    int64_t made;
    switch (tile->packing) {
    case VXM_CZI_LZW:
        made = vxm_lzw_decode((unsigned char *)coder->packed, tile->bytes, (unsigned char *)to, bytes, bytes);
        break;
    case VXM_CZI_ZSTD:
        made = vxm_decode_step(coder, VXM_ZSTD, coder->packed, tile->bytes, to, bytes);
        break;
    case VXM_CZI_ZSTD_WITH_HEADER:
        made = decode_with_header(coder, tile->bytes, to, bytes);
        break;
    default:
        made = vxm_jpeg_xr_decode(coder->packed, tile, source->samples, coder->codecs->value_bytes, to) ? bytes : -1;
    }
    return made == bytes ? VXM_OK : VXM_DAMAGED(source->file, "a block does not decode to its size and type");
}
