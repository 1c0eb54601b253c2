/* Settles most voxels of a search for peaks from the greatest of their 26 neighbours, so that only ties are looked at
 * closely (peaks.cl). At the image's edge a voxel is its own neighbour, and so a tie. */
#ifndef VXM_OPS_LABEL_SCREEN_CL
#define VXM_OPS_LABEL_SCREEN_CL

#include "device/voxelwise.cl"
#include "ops/label/peak_rules.cl"

INLINE bool is_above(uint32_t word, uint32_t other, int type)
{
    if (type == VXM_FLOAT32)
        return vxm_bits_float(word) > vxm_bits_float(other);
    return type == VXM_UINT32 ? word > other : (int32_t)word > (int32_t)other;
}

/* NaN is passed over. */
INLINE uint32_t raised(uint32_t greatest, uint32_t word, int type)
{
    return is_above(word, greatest, type) ? word : greatest;
}

INLINE uint32_t lowest_word(int type)
{
    return type == VXM_FLOAT32 ? 0xff800000U : type == VXM_UINT32 ? 0 : VXM_SIGN_BIT;
}

INLINE uint32_t screened(const peaks_params *params, uint32_t own, uint32_t around, int type)
{
    const uint32_t key = peak_key_of(own, type);
    const bool may_be = (key >= params->least) & (key <= params->most) & !is_above(around, own, type);
    return may_be ? SCREEN_TIED + is_above(own, around, type) : SCREEN_NONE;
}

INLINE int clamped(const vxm_call *call, int axis, int at)
{
    return vxm_least(vxm_most(at, 0), call->tile.in[0].size[axis] - 1);
}

/* The greatest of the eight neighbours that have the voxel's y. */
INLINE uint32_t greatest_of_ring(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    const int type = call->tile.in[0].type;
    uint32_t greatest = lowest_word(type);
    UNROLL
    for (int near = 0; near < 9; near++) {
        const int dx = near % 3 - 1, dz = near / 3 - 1;
        if (near != 4 && (!dx || params->halo[0]) && (!dz || params->halo[2]))
            greatest =
                raised(greatest, vxm_input(call, 0, clamped(call, 0, x + dx), y, clamped(call, 2, z + dz)), type);
    }
    return greatest;
}

INLINE void screen_voxel(const vxm_call *call, const peaks_params *params, int x, int y, int z)
{
    const int type = call->tile.in[0].type;
    uint32_t around = greatest_of_ring(call, params, x, y, z);
    for (int dy = -1; dy <= 1 && params->halo[1]; dy += 2) {
        const int j = clamped(call, 1, y + dy);
        around = raised(around, greatest_of_ring(call, params, x, j, z), type);
        around = raised(around, vxm_input(call, 0, x, j, z), type);
    }
    vxm_output(call, x, y, z, screened(params, vxm_input(call, 0, x, y, z), around, type));
}

#ifndef VARIANT

VXM_PLAIN_KERNEL(screen, peaks_params)

#else

/* A work item takes several rows, which share their rings; limited by loads from the cache. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(peaks_params))
{
    enum { ROWS = VXM_VOXELWISE_ROWS };
    VXM_GATHER_CALL;
    VXM_GATHER_PARAMS(peaks_params);
    const int x = tile.out.first[0] + (int)get_global_id(0), z = tile.out.first[2] + (int)get_global_id(2);
    const int y = tile.out.first[1] + (int)get_global_id(1) * ROWS, halo = VXM_PARAMS.halo[1];
    uint32_t own[ROWS + 2], rings[ROWS + 2], words[ROWS];
    if (x >= tile.out.end[0] || y >= tile.out.end[1])
        return;
    UNROLL
    for (int i = 0; i < ROWS + 2; i++) {
        const int j = clamped(&call, 1, clamp(y + i - 1, y - halo, tile.out.end[1] - 1 + halo));
        own[i] = vxm_input(&call, 0, x, j, z);
        rings[i] = greatest_of_ring(&call, &VXM_PARAMS, x, j, z);
    }
    UNROLL
    for (int i = 0; i < ROWS; i++) {
        const uint32_t before = raised(rings[i], own[i], IN_TYPE), after = raised(rings[i + 2], own[i + 2], IN_TYPE);
        const uint32_t around = halo ? raised(raised(rings[i + 1], before, IN_TYPE), after, IN_TYPE) : rings[i + 1];
        words[i] = screened(&VXM_PARAMS, own[i + 1], around, IN_TYPE);
    }
    vxm_output_rows(&call, x, y, z, words, ROWS, 1);
}

#endif
#endif
