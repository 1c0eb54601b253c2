/* A sum over a few taps, in their order. */
#include "kernels/sweep/border.cl"

#define DIRECT_ROWS 8     /* of a work item on a GPU */
#define DIRECT_PIECE 1024 /* outputs along x at a time on the CPU */
#define DIRECT_ROOM (DIRECT_PIECE + 256)

typedef struct direct_tap {
    int32_t x, y, z;
    float weight;
} direct_tap;

typedef struct direct_params {
    int32_t count, border;
    int32_t first, width; /* of the taps along x */
} direct_params;

INLINE float direct_value(const vxm_call *call, int x, int y, int z)
{
    return (x | y | z) < 0 ? 0 : vxm_word_float(vxm_input(call, 0, x, y, z), call->tile.in[0].type);
}

INLINE void direct_voxel(const vxm_call *call, const direct_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    float sum = 0;
    for (int i = 0; i < params->count; i++) {
        const direct_tap tap = ((GLOBAL const direct_tap *)call->table)[i];
        const float value = direct_value(call, vxm_border(x + tap.x, in->size[0], params->border),
                                         vxm_border(y + tap.y, in->size[1], params->border),
                                         vxm_border(z + tap.z, in->size[2], params->border));
        sum = vxm_fma(tap.weight, value, sum);
    }
    vxm_output(call, x, y, z, vxm_float_word(sum));
}

#if defined(VARIANT_direct_march)

#include "kernels/window_gpu.cl"

/* A work item marches along z. Each plane that it loads adds to the sums of all outputs that see it, which are kept in
 * the order of the taps; limited by arithmetic. EACH_TAP lists them by y, then x, with their places in the table. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(direct_params))
{
    VXM_GATHER_CALL;
    const int3 at = window_start(&tile.out, WINDOW_MARCH);
    if (window_is_outside(&tile.out, at))
        return;
    const window_offsets offsets = window_offsets_at(&call.tile.in[0], at);
    const int steps = min(WINDOW_MARCH, tile.out.end[2] - at.z) + SIDE_Z - 1;
    float sums[SIDE_Z][WINDOW_RUN] = {0};
    _Pragma("unroll 1") for (int step = 0; step < steps; step++)
    {
        GLOBAL const uchar *plane = window_plane(&call, 0, IN_TYPE, at.z + LOW_Z + step);
        uint32_t words[WINDOW_RUN];
        UNROLL
        for (int n = SIDE_Z * WINDOW_RUN - 1; n >= 0; n--)
            sums[n / WINDOW_RUN][n % WINDOW_RUN] = n < WINDOW_RUN ? 0 : sums[n / WINDOW_RUN - 1][n % WINDOW_RUN];
#define TAP(number, i, j, k)                                                                                           \
    UNROLL                                                                                                             \
    for (int row = 0; row < WINDOW_RUN; row++)                                                                         \
        sums[k][row] =                                                                                                 \
            vxm_fma(((GLOBAL const direct_tap *)table)[number].weight,                                                 \
                    vxm_word_float(window_word(plane, IN_TYPE, &offsets, i, j + row), IN_TYPE), sums[k][row]);
        EACH_TAP
        UNROLL
        for (int row = 0; row < WINDOW_RUN; row++)
            words[row] = vxm_float_word(sums[SIDE_Z - 1][row]);
        if (step >= SIDE_Z - 1)
            vxm_output_rows(&call, at.x, at.y, at.z + step - (SIDE_Z - 1), words, WINDOW_RUN, 1);
    }
}

#elif defined(VARIANT)
/* A work item takes a few rows, which share the work of finding a tap; limited by loads from the cache. */
__kernel void direct_rows(VXM_KERNEL_ARGUMENTS(direct_params))
{
    VXM_GATHER_CALL;
    const vxm_window *in = &call.tile.in[0];
    const int x = tile.out.first[0] + (int)get_global_id(0);
    const int y = tile.out.first[1] + (int)get_global_id(1) * DIRECT_ROWS;
    const int z = tile.out.first[2] + (int)get_global_id(2);
    const int rows = tile.out.end[1] - y;
    float sums[DIRECT_ROWS] = {0};
    if (x >= tile.out.end[0] || rows <= 0)
        return;
    for (int i = 0; i < params.count; i++) {
        const direct_tap tap = ((GLOBAL const direct_tap *)table)[i];
        const int from_x = vxm_border(x + tap.x, in->size[0], params.border);
        const int from_z = vxm_border(z + tap.z, in->size[2], params.border);
        if ((from_x | (y + tap.y) | from_z) >= 0 && rows >= DIRECT_ROWS && y + tap.y + DIRECT_ROWS <= in->size[1]) {
            const int64_t first = vxm_index(in, from_x, y + tap.y, from_z);
            UNROLL
            for (int row = 0; row < DIRECT_ROWS; row++)
                sums[row] = vxm_fma(
                    tap.weight, vxm_word_float(vxm_load_word(in0, IN_TYPE, first + row * in->row), IN_TYPE), sums[row]);
        } else {
            UNROLL
            for (int row = 0; row < DIRECT_ROWS; row++) {
                const int from_y = row < rows ? vxm_border(y + row + tap.y, in->size[1], params.border) : -1;
                sums[row] = vxm_fma(tap.weight, direct_value(&call, from_x, from_y, from_z), sums[row]);
            }
        }
    }
    UNROLL
    for (int row = 0; row < DIRECT_ROWS; row++) {
        if (row < rows)
            vxm_output(&call, x, y + row, z, vxm_float_word(sums[row]));
    }
}
#else
VXM_PLAIN_KERNEL(direct, direct_params)
#endif
