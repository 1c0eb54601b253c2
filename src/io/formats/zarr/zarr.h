/* The parts of the Zarr format: its JSON, an array's layout and chunks, OME's metadata, and writing. */
#ifndef VXM_IO_FORMATS_ZARR_ZARR_H
#define VXM_IO_FORMATS_ZARR_ZARR_H

#include "base/folder.h"
#include "io/chunks.h"
#include "io/formats/formats.h"
#include "io/remote/site.h"

#include <jansson.h>

enum { VXM_ZARR_MOST_JSON_BYTES = 64 << 20, VXM_ZARR_MOST_DEPTH = 16, VXM_N5 = 5 };

/* An array or a group. */
typedef struct vxm_zarr_node {
    const char *path;
    int version; /* 2, 3 or VXM_N5; 0 for a folder that is none of them */
    bool is_array;
    const json_t *metadata;
    const json_t *attributes;
    bool forbidden; /* a server refused some of its files */
} vxm_zarr_node;

/* What the node points to belongs to the owner. The site is NULL for a folder on disk. */
vxm_status vxm_zarr_load_node(vxm_owner *owner, vxm_site *site, const char *path, vxm_zarr_node *node);
/* The string under a key; empty if there is none. */
const char *vxm_zarr_text(const json_t *object, const char *key);

typedef struct vxm_zarr_layout {
    const char *path;
    vxm_site *site; /* or NULL */
    int rank;
    bool is_n5;    /* keys name the fastest dimension first, and each block has a header */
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
vxm_status vxm_n5_read_layout(vxm_array *array, const vxm_zarr_node *node, vxm_zarr_layout *layout);
/* Axes and calibration, by the attributes of the dataset and of the group above it. */
vxm_status vxm_n5_describe(vxm_array *array, const vxm_zarr_node *node, const vxm_zarr_node *above);
/* From the lane's `packed` to a whole chunk, still big-endian. False if it is damaged. */
bool vxm_n5_decode(const vxm_array *array, const vxm_zarr_layout *layout, const int64_t *place, vxm_coder *coder,
                   int64_t bytes, char *to);
vxm_status vxm_zarr_serve(vxm_array *array, const vxm_zarr_layout *layout);

/* The file of a chunk, or of its shard. */
void vxm_zarr_chunk_path(const vxm_zarr_layout *layout, char separator, const int64_t *place, char path[VXM_PATH_SIZE]);
/* Checks a shard's index as it was read, and puts it into the host's byte order. */
vxm_status vxm_zarr_check_index(vxm_runtime *runtime, const vxm_zarr_layout *layout, const char *path, uint64_t *index);
/* The offset and the length of a chunk. Both are UINT64_MAX for one that is absent. */
const uint64_t *vxm_zarr_index_entry(const vxm_zarr_layout *layout, const uint64_t *index, const int64_t *place);
vxm_status vxm_zarr_damaged(vxm_runtime *runtime, const char *path, const char *cause);

/* Fetching from a site into a lane's `packed`. `bytes` is -1 for a chunk that is absent. */
typedef struct vxm_zarr_remote vxm_zarr_remote;
vxm_status vxm_zarr_remote_start(vxm_array *array, vxm_zarr_layout *layout, vxm_zarr_remote **remote);
vxm_status vxm_zarr_remote_fetch(vxm_zarr_remote *remote, vxm_lane *lane, const int64_t *place, int64_t *bytes);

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
    int64_t unit[VXM_AXES]; /* the voxels of a file: a chunk, or a shard */
    bool sharded;           /* and so of version 3 */
    int64_t shard_chunks;
    char *shard;                /* the current one, with the same room for each packed chunk */
    uint64_t *index;            /* its index, and room for the checksum */
    atomic_int_fast64_t logged; /* bytes of the journal's log */
    int level_count;
    int level; /* being written */
    vxm_zarr_level levels[VXM_ZARR_MOST_LEVELS];
} vxm_zarr_output;

/* The attributes of the group. NULL if memory ran out. */
json_t *vxm_ngff_describe(const vxm_writer *writer);
/* The files of metadata, of the group and of each level. */
vxm_status vxm_zarr_put_metadata(const vxm_writer *writer);
/* Stores the file that starts at a voxel of the current level; one of no bytes is left out. */
vxm_status vxm_zarr_put_file(const vxm_writer *writer, const int64_t first[VXM_AXES], const void *data, int64_t bytes);
/* Fits the chunks to the shards that were asked for, before the sink is prepared; and sets the unit, after it. */
vxm_status vxm_shard_choose(vxm_writer *writer, int64_t shard[3]);
vxm_status vxm_shard_prepare(vxm_writer *writer, const int64_t shard[3]);
vxm_status vxm_shard_start(const vxm_writer *writer);
/* One shard at a time is begun, takes its chunks from any thread, and is put. */
void vxm_shard_begin(const vxm_writer *writer);
vxm_status vxm_shard_take(const vxm_writer *writer, const int64_t first[VXM_AXES], const void *data, int64_t bytes);
vxm_status vxm_shard_put(const vxm_writer *writer, const int64_t first[VXM_AXES]);
/* Where the chunk that starts at a voxel lies in a shard that was put. `bytes` is 0 if it was left out. */
vxm_status vxm_shard_find(const vxm_writer *writer, const vxm_file *file, const int64_t first[VXM_AXES],
                          int64_t *offset, int64_t *bytes);
/* "LEVEL/z/y/x", or "LEVEL/c/z/y/x" with shards, for the file that holds a voxel. */
vxm_phrase vxm_zarr_output_key(const vxm_writer *writer, int level, const int64_t first[VXM_AXES]);
/* The log of the first level's files. Any thread may add to it, once a chunk is stored. */
void vxm_zarr_start_log(const vxm_writer *writer);
vxm_status vxm_zarr_log_chunk(const vxm_writer *writer, const int64_t first[VXM_AXES], int64_t bytes);
vxm_status vxm_zarr_mark_written(const vxm_writer *writer, int part, uint8_t *bits);
vxm_status vxm_pyramid_plan(vxm_writer *writer);
/* Makes each further level from the one before, which is read back from the folder. */
vxm_status vxm_pyramid_write(vxm_writer *writer);
vxm_status vxm_zarr_prepare(vxm_writer *writer);

#endif
