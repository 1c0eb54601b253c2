/* From the stored bytes of a strip or tile to its samples. */
#ifndef VXM_IO_FORMATS_TIFF_DECODE_H
#define VXM_IO_FORMATS_TIFF_DECODE_H

#include "io/codec.h"
#include "io/formats/tiff/tiff.h"

typedef struct vxm_tiff_chunk {
    const vxm_tiff_layout *layout;
    uint32_t number;
    int64_t width, rows;
    int predictor; /* which libtiff has been told to leave alone */
    unsigned char *to;
    int64_t room;
    int64_t spare; /* bytes behind the room: enough for the stored chunk, and for a row */
} vxm_tiff_chunk;

/* A chunk of the handle's present directory. Whole bytes come in the host's order, and packed bits stay packed. */
vxm_status vxm_tiff_decode(vxm_tiff_handle *handle, vxm_coder *coder, const vxm_tiff_chunk *chunk);
/* A sample of 1 to 15 bits, the most significant first. */
uint16_t vxm_tiff_unpack(const unsigned char *row, int64_t index, int bits);

#endif
