/* Moves whole voxels: shifts, flips and exchanges axes. The output's type must hold every value of the input's. */
#ifndef VXM_OPS_GEOMETRY_REARRANGE_CL
#define VXM_OPS_GEOMETRY_REARRANGE_CL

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
    return vxm_border(params->offset[axis] + params->sign[axis] * along, call->tile.in[0].size[axis], params->border);
}

INLINE uint32_t rearrange_widen(uint32_t word, int from, int to)
{
    return to == VXM_FLOAT32 && from != to ? vxm_float_bits(vxm_word_float(word, from)) : word;
}

INLINE void rearrange_voxel(const vxm_call *call, const rearrange_params *params, int x, int y, int z)
{
    const int i = rearrange_source(call, params, 0, x, y, z);
    const int j = rearrange_source(call, params, 1, x, y, z);
    const int k = rearrange_source(call, params, 2, x, y, z);
    const uint32_t word = (i | j | k) < 0 ? 0 : vxm_input(call, 0, i, j, k);
    vxm_output(call, x, y, z, rearrange_widen(word, call->tile.in[0].type, call->tile.out.type));
}

VXM_PLAIN_KERNEL(rearrange, rearrange_params)

#endif
