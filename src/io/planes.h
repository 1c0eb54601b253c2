/* Arrays whose planes are made of tiles, each stored apart, as microscopes write them. Tiles may lie anywhere: the
 * later covers the earlier, and what none covers is 0. */
#ifndef VXM_IO_PLANES_H
#define VXM_IO_PLANES_H

#include "io/chunks.h"

typedef struct vxm_plane_tile {
    int64_t number;              /* tells it from the file's other tiles */
    int64_t x, y, width, height; /* within the plane */
    int64_t offset, bytes;
    int64_t row_bytes; /* from one row to the next, once it is unpacked */
    int packing;       /* the format's own code; 0 for plain values */
} vxm_plane_tile;

/* The callbacks are called from any thread. Planes are numbered through the dimensions before the rows. */
typedef struct vxm_plane_source {
    const vxm_file *file;
    int samples;     /* interleaved; if there are several, they are the array's last dimension */
    bool blue_first; /* the first and the third sample change places */
    int64_t tile_height, tile_width;
    int64_t unpacked_bytes; /* the most that a packed tile takes; 0 if none is packed */
    /* A plane without tiles is missing, which is an error when it is read. */
    int64_t (*count)(const struct vxm_plane_source *source, int64_t plane);
    vxm_plane_tile (*tile)(const struct vxm_plane_source *source, int64_t plane, int64_t index);
    /* For a tile that is needed: corrects its offset and bytes by a header in the file. May be NULL. */
    vxm_status (*locate)(const struct vxm_plane_source *source, vxm_plane_tile *tile);
    /* From coder->packed, to `height` rows. The coder's spare buffer is free to use. */
    vxm_status (*unpack)(const struct vxm_plane_source *source, vxm_coder *coder, const vxm_plane_tile *tile, char *to);
    void *state;
} vxm_plane_source;

/* For a format that has set the type, and every dimension but the samples. Keeps a copy of the source. */
vxm_status vxm_array_use_planes(vxm_array *array, const vxm_plane_source *source);

#endif
