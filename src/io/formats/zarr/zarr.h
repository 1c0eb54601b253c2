/* The parts of the Zarr format: its JSON, an array's layout and chunks, OME's metadata, and writing. */
#ifndef VXM_IO_FORMATS_ZARR_ZARR_H
#define VXM_IO_FORMATS_ZARR_ZARR_H

#include "base/folder.h"
#include "io/chunks.h"
#include "io/formats/formats.h"

#include <jansson.h>

enum { VXM_ZARR_MOST_JSON_BYTES = 64 << 20, VXM_ZARR_MOST_DEPTH = 16 };

/* An array or a group. */
typedef struct vxm_zarr_node {
    const char *path;
    int version; /* 2 or 3; 0 for a folder that is neither */
    bool is_array;
    const json_t *metadata;
    const json_t *attributes;
} vxm_zarr_node;

/* What the node points to belongs to the owner. */
vxm_status vxm_zarr_load_node(vxm_owner *owner, const char *path, vxm_zarr_node *node);
/* The string under a key; empty if there is none. */
const char *vxm_zarr_text(const json_t *object, const char *key);

typedef struct vxm_zarr_layout {
    const char *path;
    int rank;
    bool prefixed; /* keys start with "c" */
    char separator;
    bool separator_stated;
    bool big_endian;
    unsigned char fill[8];
    vxm_chunk_source source;
    bool sharded;
    int64_t per_shard[VXM_MAX_RANK]; /* chunks along each dimension */
    int64_t index_bytes;             /* without the checksum */
    bool index_first, index_checked, index_big_endian;
} vxm_zarr_layout;

/* Sets the array's shape, chunks and type, with its axes unnamed. */
vxm_status vxm_zarr_read_layout(vxm_array *array, const vxm_zarr_node *node, vxm_zarr_layout *layout);
vxm_status vxm_zarr_serve(vxm_array *array, const vxm_zarr_layout *layout);

/* The first of a group's OME multiscale images, or NULL. */
const json_t *vxm_ngff_image(const vxm_zarr_node *group);
/* Takes axes, calibration and metadata from the group, if one of its levels has this path. `owner` is for what is
 * needed only while opening. */
vxm_status vxm_ngff_read(vxm_array *array, vxm_owner *owner, const vxm_zarr_node *group, const char *level_path,
                         bool *found);
/* Attaches each of a node's other attributes as JSON, under this prefix, unless `changes` make it untrue. */
#define VXM_ZARR_ATTRIBUTE "attribute "
vxm_status vxm_zarr_keep_attributes(vxm_array *array, vxm_owner *owner, const vxm_zarr_node *node, unsigned changes);

enum { VXM_ZARR_MOST_LEVELS = 32 };

typedef struct vxm_zarr_level {
    int64_t size[VXM_AXES];
    int64_t factor[3]; /* voxels of the first level to one of this */
} vxm_zarr_level;

typedef struct vxm_zarr_output {
    vxm_new_folder *folder;
    vxm_chunk_sink sink;
    atomic_int_fast64_t logged; /* bytes of the journal's log */
    int level_count;
    int level; /* being written */
    vxm_zarr_level levels[VXM_ZARR_MOST_LEVELS];
} vxm_zarr_output;

/* The attributes of the group. NULL if memory ran out. */
json_t *vxm_ngff_describe(const vxm_writer *writer);
/* "LEVEL/z/y/x", for the chunk that starts at a voxel. */
vxm_phrase vxm_zarr_output_key(const vxm_writer *writer, int level, const int64_t first[VXM_AXES]);
/* The log of the first level's chunks. Any thread may add to it, once a chunk is stored. */
void vxm_zarr_start_log(const vxm_writer *writer);
vxm_status vxm_zarr_log_chunk(const vxm_writer *writer, const int64_t first[VXM_AXES], int64_t bytes);
vxm_status vxm_zarr_mark_written(const vxm_writer *writer, int part, uint8_t *bits);
vxm_status vxm_pyramid_plan(vxm_writer *writer);
/* Makes each further level from the one before, which is read back from the folder. */
vxm_status vxm_pyramid_write(vxm_writer *writer);
vxm_status vxm_zarr_prepare(vxm_writer *writer);

#endif
