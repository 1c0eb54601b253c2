/* Turning a square block of voxels, so that its rows become columns. */
#ifndef VXM_OPS_GEOMETRY_TRANSPOSE_CPU_H
#define VXM_OPS_GEOMETRY_TRANSPOSE_CPU_H

#include "device/transpose.h"

enum { VXM_BLOCK = 32 };
typedef struct vxm_block {
    _Alignas(64) uint32_t words[VXM_BLOCK][VXM_BLOCK];
} vxm_block;

INLINE void vxm_copy_block(const void *restrict voxels, int64_t stride, int type, int rows, int length, vxm_block *to)
{
    for (int row = 0; row < rows; row++) {
        for (int x = 0; x < length; x++)
            to->words[row][x] = vxm_load_word(voxels, type, row * stride + x);
    }
}

/* Voxel x of row r goes to words[x][r]. */
static void vxm_transpose_block(const void *voxels, int64_t stride, int type, int rows, int length,
                                vxm_block *transposed)
{
    const bool full = rows % VXM_LANES == 0 && length == VXM_BLOCK;
    vxm_block straight;
    if (!full) {
        straight = (vxm_block){0};
        VXM_WITH_TYPE(type, TYPE, vxm_copy_block(voxels, stride, TYPE, rows, length, &straight))
    } else if (vxm_voxel_bytes(type) < 4) {
        VXM_WITH_TYPE(type, TYPE, vxm_copy_block(voxels, stride, TYPE, rows, VXM_BLOCK, &straight))
    }
    const bool copied = !full || vxm_voxel_bytes(type) < 4;
    const uint32_t *words = copied ? (const void *)&straight : voxels;
    const int64_t pitch = copied ? VXM_BLOCK : stride;
    for (int row = 0; row < rows; row += VXM_LANES) {
        for (int x = 0; x < length; x += VXM_LANES)
            vxm_transpose((uint32_t *)transposed + x * VXM_BLOCK + row, VXM_BLOCK, words + row * pitch + x, pitch);
    }
}

#endif
