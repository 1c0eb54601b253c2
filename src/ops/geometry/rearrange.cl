/* Moves whole voxels: shifts, flips and exchanges axes. The output's type must hold every value of the input's. */
#ifndef VXM_OPS_GEOMETRY_REARRANGE_CL
#define VXM_OPS_GEOMETRY_REARRANGE_CL

#include "device/voxelwise.cl"
#include "ops/geometry/fold.cl"

/* Along the input's axis a, the position is offset[a] + sign[a] * (the output's position along axis[a]). Only a map
 * that keeps x as x may reach past the input. */
typedef struct rearrange_params {
    int32_t axis[3], sign[3];
    int32_t offset[5]; /* the last two, for channels and time, are the host's */
    int32_t border;
} rearrange_params;

/* -1 for a zero. */
INLINE int rearrange_source(const vxm_call *call, const rearrange_params *params, int axis, int x, int y, int z)
{
    const int along = params->axis[axis] == 0 ? x : params->axis[axis] == 1 ? y : z;
    const int at = params->offset[axis] + params->sign[axis] * along;
#ifdef REARRANGE_WITHIN /* no position meets the border */
    return at & 0x7fffffff;
#else
    return vxm_border(at, call->tile.in[0].size[axis], params->border);
#endif
}

INLINE uint32_t rearrange_widen(uint32_t word, int from, int to)
{
    return to == VXM_FLOAT32 && from != to ? vxm_float_bits(vxm_word_float(word, from)) : word;
}

INLINE uint32_t rearrange_word(const vxm_call *call, const rearrange_params *params, int x, int y, int z)
{
    const int i = rearrange_source(call, params, 0, x, y, z);
    const int j = rearrange_source(call, params, 1, x, y, z);
    const int k = rearrange_source(call, params, 2, x, y, z);
    const uint32_t word = (i | j | k) < 0 ? 0 : vxm_input(call, 0, i, j, k);
    return rearrange_widen(word, call->tile.in[0].type, call->tile.out.type);
}

#define REARRANGE_SQUARE 64

#ifndef VARIANT_rearrange_squares

VXM_VOXELWISE_KERNEL(rearrange, rearrange_params)

#else

/* Where the input's x becomes the result's y or z, a group turns a square over in local memory, so that it both loads
 * and stores whole rows; limited by bandwidth. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(rearrange_params))
{
    __local uint32_t square[REARRANGE_SQUARE][REARRANGE_SQUARE + 1];
    VXM_GATHER_CALL;
    VXM_GATHER_PARAMS(rearrange_params);
    const bool along_y = fixed.axis[0] == 1;
    const int lane = (int)get_local_id(0), step = (int)get_local_size(1);
    const int x = tile.out.first[0] + vxm_group(0) * REARRANGE_SQUARE;
    const int across = (along_y ? tile.out.first[1] : tile.out.first[2]) + vxm_group(1) * REARRANGE_SQUARE;
    const int third = (along_y ? tile.out.first[2] : tile.out.first[1]) + vxm_group(2);
    const int width = tile.out.end[0] - x, height = (along_y ? tile.out.end[1] : tile.out.end[2]) - across;
    _Pragma("unroll 8") for (int i = (int)get_local_id(1); i < REARRANGE_SQUARE; i += step)
    {
        UNROLL
        for (int j = lane; j < lane + REARRANGE_SQUARE; j += 32) {
            const int at = across + min(j, height - 1);
            square[i][j] =
                rearrange_word(&call, &fixed, x + min(i, width - 1), along_y ? at : third, along_y ? third : at);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 8") for (int j = (int)get_local_id(1); j < REARRANGE_SQUARE; j += step)
    {
        UNROLL
        for (int i = lane; i < lane + REARRANGE_SQUARE; i += 32) {
            if (i < width && j < height)
                vxm_output(&call, x + i, along_y ? across + j : third, along_y ? third : across + j, square[i][j]);
        }
    }
}

#endif
#endif
