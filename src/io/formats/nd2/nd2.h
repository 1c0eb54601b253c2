/* The parts of reading Nikon ND2: its chunks, the loops of its experiment and its channels. */
#ifndef VXM_IO_FORMATS_ND2_ND2_H
#define VXM_IO_FORMATS_ND2_ND2_H

#include "io/formats/formats.h"
#include "io/tree.h"

enum { VXM_ND2_MOST_FRAMES = 1 << 22 };

typedef struct vxm_nd2_map {
    vxm_owner *owner; /* of the list and of all metadata */
    const vxm_file *file;
    bool is_xml; /* as the metadata of version 2 is */
    vxm_blob list;
} vxm_nd2_map;

vxm_status vxm_nd2_read_map(vxm_owner *owner, const vxm_file *file, vxm_nd2_map *map);
/* From the place of a chunk to that of its data. */
vxm_status vxm_nd2_enter_chunk(const vxm_file *file, int64_t *offset, int64_t *bytes);
/* Fills in the places of the frames' chunks. Those that are missing stay 0. */
void vxm_nd2_find_frames(const vxm_nd2_map *map, int64_t *offsets, int64_t count);
/* Empty if there is no such chunk. */
vxm_status vxm_nd2_load_chunk(const vxm_nd2_map *map, const char *name, vxm_blob *data);
/* The contents of the chunk NAME + "LV" + ENDING, or of version 2's NAME + ENDING; NULL if there is none. */
vxm_status vxm_nd2_read_metadata(const vxm_nd2_map *map, const char *name, const char *ending,
                                 const vxm_branch **contents);

/* The loops, outermost first. Frames are numbered through them. */
typedef struct vxm_nd2_loops {
    int count;
    char axis[4]; /* t, z, or p for positions */
    int64_t size[4];
    double z_step, period; /* um and s; 0 if unknown */
    const vxm_branch *positions;
} vxm_nd2_loops;
vxm_status vxm_nd2_read_loops(const vxm_array *array, const vxm_branch *experiment, vxm_nd2_loops *loops);

typedef struct vxm_nd2_point {
    double position[3]; /* um */
    const char *name;
} vxm_nd2_point;
/* The positions that were visited. Returns how many there are, and fills at most `room`. */
int64_t vxm_nd2_list_points(const vxm_branch *loop, vxm_nd2_point *points, int64_t room);

vxm_status vxm_nd2_read_channels(vxm_array *array, const vxm_branch *picture, const vxm_branch *texts,
                                 int64_t components);

#endif
