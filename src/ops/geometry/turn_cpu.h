/* Turning a square block of voxels, so that its rows become columns. */
#ifndef VXM_OPS_GEOMETRY_TURN_CPU_H
#define VXM_OPS_GEOMETRY_TURN_CPU_H

#include "device/simd.h"

enum { VXM_BLOCK = 32 };
typedef struct vxm_block {
    _Alignas(64) uint32_t words[VXM_BLOCK][VXM_BLOCK];
} vxm_block;

typedef uint32_t vxm_four __attribute__((vector_size(16), aligned(4), may_alias));

INLINE void vxm_turn_four(const uint32_t *from, int64_t stride, uint32_t *to)
{
    const vxm_four a = *(const vxm_four *)from;
    const vxm_four b = *(const vxm_four *)(from + stride);
    const vxm_four c = *(const vxm_four *)(from + 2 * stride);
    const vxm_four d = *(const vxm_four *)(from + 3 * stride);
    const vxm_four low[] = {{a[0], b[0], a[1], b[1]}, {c[0], d[0], c[1], d[1]}};
    const vxm_four high[] = {{a[2], b[2], a[3], b[3]}, {c[2], d[2], c[3], d[3]}};
    *(vxm_four *)to = (vxm_four){low[0][0], low[0][1], low[1][0], low[1][1]};
    *(vxm_four *)(to + VXM_BLOCK) = (vxm_four){low[0][2], low[0][3], low[1][2], low[1][3]};
    *(vxm_four *)(to + 2 * VXM_BLOCK) = (vxm_four){high[0][0], high[0][1], high[1][0], high[1][1]};
    *(vxm_four *)(to + 3 * VXM_BLOCK) = (vxm_four){high[0][2], high[0][3], high[1][2], high[1][3]};
}

INLINE void vxm_copy_block(const void *restrict voxels, int64_t stride, int type, int rows, int length, vxm_block *to)
{
    for (int row = 0; row < rows; row++) {
        for (int x = 0; x < length; x++)
            to->words[row][x] = vxm_load_word(voxels, type, row * stride + x);
    }
}

/* Voxel x of row r goes to words[x][r]. */
static void vxm_turn_block(const void *voxels, int64_t stride, int type, int rows, int length, vxm_block *turned)
{
    const bool full = rows == VXM_BLOCK && length == VXM_BLOCK;
    vxm_block straight;
    if (!full) {
        straight = (vxm_block){0};
        VXM_WITH_TYPE(type, TYPE, vxm_copy_block(voxels, stride, TYPE, rows, length, &straight))
    } else if (vxm_voxel_bytes(type) < 4) {
        VXM_WITH_TYPE(type, TYPE, vxm_copy_block(voxels, stride, TYPE, VXM_BLOCK, VXM_BLOCK, &straight))
    }
    const bool copied = !full || vxm_voxel_bytes(type) < 4;
    const uint32_t *words = copied ? (const void *)&straight : voxels;
    const int64_t pitch = copied ? VXM_BLOCK : stride;
    for (int row = 0; row < rows; row += 4) {
        for (int x = 0; x < length; x += 4)
            vxm_turn_four(words + row * pitch + x, pitch, (uint32_t *)turned + x * VXM_BLOCK + row);
    }
}

#endif
