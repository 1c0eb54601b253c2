/* The true heights of a distance map's ridges, which mostly run between the voxels. Without this a ridge that slants
 * across the grid has ripples, and they pass for summits.
 *
 * A distance rises by one step's length at most, so two opposite neighbours bound what lies between them. Where the
 * voxel is the highest of the three, the bound is where the slopes from both meet. The least bound counts. */
#ifndef VXM_OPS_LABEL_RIDGES_CL
#define VXM_OPS_LABEL_RIDGES_CL

#include "kernels/elementary.cl"

typedef struct ridges_params {
    float steps[13]; /* to the first half of the neighbours, x fastest; 0 for those that do not count */
    float most;      /* that a height may rise: half of the voxel's diagonal */
} ridges_params;

INLINE float ridge_distance(const vxm_call *call, int x, int y, int z)
{
    return ((GLOBAL const float *)call->in[0])[vxm_index(&call->tile.in[0], x, y, z)];
}

INLINE float ridge_height(const vxm_call *call, const ridges_params *params, int x, int y, int z)
{
    const int32_t *size = call->tile.in[0].size;
    const float own = ridge_distance(call, x, y, z);
    if (x == 0 || y == 0 || x + 1 == size[0] || y + 1 == size[1])
        return own;
    float height = own + params->most;
    bool is_ridge = false;
    UNROLL
    for (int near = 0; near < 13; near++) {
        const int dx = near % 3 - 1, dy = near / 3 % 3 - 1, dz = near / 9 - 1;
        if (params->steps[near] == 0 || (dz && (z == 0 || z + 1 == size[2])))
            continue;
        const float a = ridge_distance(call, x + dx, y + dy, z + dz), b = ridge_distance(call, x - dx, y - dy, z - dz);
        const bool is_highest = (own >= a) & (own >= b);
        const float bound = (is_highest ? (a + b) * 0.5F : a < b ? a : b) + params->steps[near];
        is_ridge |= is_highest;
        height = bound < height ? bound : height;
    }
    return is_ridge ? height : own;
}

INLINE void ridges_voxel(const vxm_call *call, const ridges_params *params, int x, int y, int z)
{
    vxm_output(call, x, y, z,
               ridge_distance(call, x, y, z) > 0 ? vxm_float_bits(ridge_height(call, params, x, y, z)) : 0);
}

VXM_PLAIN_KERNEL(ridges, ridges_params)

#endif
