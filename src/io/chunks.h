/* Arrays that are stored as a grid of equal chunks: serving slabs of them, and writing boxes as them, in parallel. */
#ifndef VXM_IO_CHUNKS_H
#define VXM_IO_CHUNKS_H

#include "base/pool.h"
#include "io/array.h"
#include "io/codec.h"
#include "io/writer.h"

#define VXM_MOST_CHUNK_BYTES (1536 * VXM_MIB)

/* What one thread reads with. */
typedef struct vxm_lane {
    vxm_owner owner;
    vxm_coder coder;
    vxm_slab block; /* in the grid: the chunks that it loads one after another */
    void *state;    /* the format's, from that owner; NULL at first */
} vxm_lane;

typedef struct vxm_chunk_source {
    vxm_codecs codecs;
    int order[VXM_MAX_RANK]; /* the dimensions as a chunk holds them, slowest first; all 0 for the array's order */
    int64_t lane_bytes;      /* that the format holds in each lane */
    bool remote;             /* loading waits for a network, so many chunks are loaded at once */
    int64_t per_file[VXM_MAX_RANK]; /* of a remote source: the chunks of a file, along each dimension */
    int64_t most_together;          /* of those, in a lane's block; 0 is as 1 */
    /* Fills a whole chunk, given by its place in the grid, in the host's byte order. Called from any thread. */
    vxm_status (*load)(const struct vxm_chunk_source *source, vxm_lane *lane, const int64_t *place, void *to);
    void *state;
    int64_t chunk_bytes; /* set by vxm_array_use_chunks */
} vxm_chunk_source;

/* For a format that has set the array's shape, chunk and type. The source must last as long as the array. */
vxm_status vxm_array_use_chunks(vxm_array *array, vxm_chunk_source *source);
const vxm_chunk_source *vxm_chunk_source_of(const vxm_array *array);

typedef struct vxm_chunk_sink {
    vxm_codecs codecs;
    bool skips_zeros;
    /* Stores a packed chunk, given by its first voxel; one that is skipped has no bytes. Called from any thread. */
    vxm_status (*put)(const vxm_writer *writer, const int64_t first[VXM_AXES], const void *data, int64_t bytes);

    /* Set by vxm_sink_prepare and vxm_sink_start. */
    int64_t chunk[VXM_AXES];
    int64_t chunk_bytes;
    int lane_count;
    struct vxm_sink_lane {
        vxm_coder coder;
        char *plain; /* room for a chunk */
    } * lanes;
} vxm_chunk_sink;

/* 128x128x32, and wider where the volume is thin. */
void vxm_usual_chunk(const int64_t size[VXM_AXES], int64_t chunk[3]);
/* Chooses the chunks and fills in the writer's access. `lane_bytes_per_voxel` of a chunk are the format's own. */
vxm_status vxm_sink_prepare(vxm_writer *writer, vxm_chunk_sink *sink, int lane_bytes_per_voxel);
vxm_status vxm_sink_start(vxm_writer *writer, vxm_chunk_sink *sink);
vxm_status vxm_sink_write(vxm_writer *writer, const vxm_chunk_sink *sink, const vxm_box *box, const void *from);
vxm_status vxm_sink_write_part(vxm_writer *writer, const vxm_chunk_sink *sink, const vxm_box *box, const void *from,
                               const vxm_box *part);
/* Packs and stores the chunk in a lane's `plain`. */
vxm_status vxm_sink_flush(vxm_writer *writer, const vxm_chunk_sink *sink, int lane, const int64_t first[VXM_AXES]);

#endif
