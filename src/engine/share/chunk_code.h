/* How a chunk of a shared volume is stored: as one value, as the runs of its rows that are not 0, by LZ4, or as it is.
 */
#ifndef VXM_ENGINE_SHARE_CHUNK_CODE_H
#define VXM_ENGINE_SHARE_CHUNK_CODE_H

#include "base/box.h"

enum { VXM_CHUNK_WIDTH = 64 }; /* at most */

/* A dense array, of which chunks are taken or filled. */
typedef struct vxm_chunk_values {
    char *data;
    const vxm_box *held;
    int voxel_bytes; /* 1, 2 or 4 */
    bool is_float;
    uint32_t offset; /* what decoding adds to values of 4 bytes that are not 0 */
    char *spare;     /* room for one chunk */
} vxm_chunk_values;

/* Writes no more than the chunk's own bytes, and returns how many. With none, all its voxels are `*value`. */
int64_t vxm_encode_chunk(const vxm_chunk_values *values, const vxm_box *chunk, char *code, uint32_t *value);

/* Whether decoding leaves out the chunk's zeros. Clearing many chunks at once is quicker, since their rows are longer.
 */
bool vxm_chunk_needs_clearing(const vxm_chunk_values *values, const vxm_box *chunk, const char *code, int64_t bytes);
void vxm_clear_chunks(const vxm_chunk_values *values, const vxm_box *chunks);
/* Fills as much of the chunk as the values hold. False if the code is not one of its size. */
bool vxm_decode_chunk(const vxm_chunk_values *values, const vxm_box *chunk, const char *code, int64_t bytes,
                      uint32_t value);

#endif
