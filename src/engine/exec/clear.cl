/* Zeroes a stretch of the workspace. */
#include "device/kernel.cl"

#define CLEAR_ROW 256
#define CLEAR_ROWS 8 /* of one work item */

typedef struct clear_params {
    int64_t first, count;
} clear_params;

INLINE void clear_voxel(const vxm_call *call, const clear_params *params, int x, int y, int z)
{
    (void)z;
    UNROLL
    for (int row = 0; row < CLEAR_ROWS; row++) {
        const int64_t index = ((int64_t)y * CLEAR_ROWS + row) * CLEAR_ROW + x;
        if (index < params->count)
            call->partial[params->first + index] = 0;
    }
}

VXM_PLAIN_KERNEL(clear, clear_params)
