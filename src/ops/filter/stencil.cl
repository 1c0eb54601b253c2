/* Filters of the 3x3x3 neighbourhood. In an image of one plane, that plane is its own neighbour along z. */
#include "kernels/elementary.cl"
#include "kernels/sweep/border.cl"

#define STENCIL_PIECE 1024 /* outputs along x at a time on the CPU */
#define STENCIL_PITCH (STENCIL_PIECE + 16)

enum { STENCIL_LAPLACE, STENCIL_GRADIENT, STENCIL_SOBEL };

typedef struct stencil_params {
    int32_t filter, border;
} stencil_params;

/* The neighbour at an offset, in rows that start one voxel before the centre at x = 0. */
#define STENCIL_AT(dx, dy, dz) rows[3 * ((dz) + 1) + (dy) + 1][x + (dx) + 1]

INLINE float stencil_smooth(float before, float centre, float after)
{
    return (before + after) + (centre + centre);
}

/* Differences come first: they are exact where neighbours are alike, however bright. */
INLINE float stencil_sobel(const float *const *rows, int x)
{
    float along[3][3];
    UNROLL
    for (int v = -1; v <= 1; v++) {
        along[0][v + 1] =
            stencil_smooth(STENCIL_AT(1, -1, v) - STENCIL_AT(-1, -1, v), STENCIL_AT(1, 0, v) - STENCIL_AT(-1, 0, v),
                           STENCIL_AT(1, 1, v) - STENCIL_AT(-1, 1, v));
        along[1][v + 1] =
            stencil_smooth(STENCIL_AT(-1, 1, v) - STENCIL_AT(-1, -1, v), STENCIL_AT(0, 1, v) - STENCIL_AT(0, -1, v),
                           STENCIL_AT(1, 1, v) - STENCIL_AT(1, -1, v));
        along[2][v + 1] =
            stencil_smooth(STENCIL_AT(-1, v, 1) - STENCIL_AT(-1, v, -1), STENCIL_AT(0, v, 1) - STENCIL_AT(0, v, -1),
                           STENCIL_AT(1, v, 1) - STENCIL_AT(1, v, -1));
    }
    const float dx = stencil_smooth(along[0][0], along[0][1], along[0][2]);
    const float dy = stencil_smooth(along[1][0], along[1][1], along[1][2]);
    const float dz = stencil_smooth(along[2][0], along[2][1], along[2][2]);
    return vxm_length(dx, dy, dz);
}

INLINE uint32_t stencil_word(int filter, bool flat, const float *const *rows, int x)
{
    if (filter == STENCIL_SOBEL) /* smoothing a plane with itself made it four times as large */
        return vxm_float_word(stencil_sobel(rows, x) * (flat ? 0.25F : 1));
    if (filter == STENCIL_GRADIENT) {
        const float dx = STENCIL_AT(1, 0, 0) - STENCIL_AT(-1, 0, 0);
        const float dy = STENCIL_AT(0, 1, 0) - STENCIL_AT(0, -1, 0);
        const float dz = STENCIL_AT(0, 0, 1) - STENCIL_AT(0, 0, -1);
        return vxm_float_word(0.5F * vxm_length(dx, dy, dz));
    }
    const float centre = STENCIL_AT(0, 0, 0);
    return vxm_float_word(((STENCIL_AT(-1, 0, 0) - centre) + (STENCIL_AT(1, 0, 0) - centre)) +
                          ((STENCIL_AT(0, -1, 0) - centre) + (STENCIL_AT(0, 1, 0) - centre)) +
                          ((STENCIL_AT(0, 0, -1) - centre) + (STENCIL_AT(0, 0, 1) - centre)));
}

INLINE int stencil_plane(const vxm_window *in, int z, int border)
{
    return in->size[2] == 1 ? 0 : vxm_border(z, in->size[2], border);
}

INLINE void stencil_voxel(const vxm_call *call, const stencil_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    int at[3][3];
    UNROLL
    for (int i = 0; i < 3; i++) {
        at[0][i] = vxm_border(x + i - 1, in->size[0], params->border);
        at[1][i] = vxm_border(y + i - 1, in->size[1], params->border);
        at[2][i] = stencil_plane(in, z + i - 1, params->border);
    }
    float values[9][3];
    const float *rows[9];
    UNROLL
    for (int row = 0; row < 9; row++) {
        rows[row] = values[row];
        UNROLL
        for (int i = 0; i < 3; i++) {
            const bool on_an_axis = (i == 1) + (row % 3 == 1) + (row / 3 == 1) >= 2;
            const bool read =
                (on_an_axis || params->filter == STENCIL_SOBEL) && (at[0][i] | at[1][row % 3] | at[2][row / 3]) >= 0;
            values[row][i] =
                read ? vxm_word_float(vxm_input(call, 0, at[0][i], at[1][row % 3], at[2][row / 3]), in->type) : 0;
        }
    }
    vxm_output(call, x, y, z, stencil_word(params->filter, in->size[2] == 1, rows, 0));
}

#ifndef VARIANT_stencil_window

VXM_PLAIN_KERNEL(stencil, stencil_params)

#else

#include "kernels/window_gpu.cl"

/* Compiled for its FILTER, and for whether the image is FLAT; limited by bandwidth, and Sobel by its arithmetic. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(stencil_params))
{
    VXM_GATHER_CALL;
    const int3 at = window_start(&tile.out, 1);
    if (window_is_outside(&tile.out, at))
        return;
    const window_offsets offsets = window_offsets_at(&call.tile.in[0], at);
    float values[3][WINDOW_ROWS][3];
    uint32_t words[WINDOW_RUN];
    UNROLL
    for (int k = 0; k < 3; k++) {
        GLOBAL const uchar *plane = window_plane(&call, 0, IN_TYPE, FLAT ? 0 : at.z + k - 1);
        UNROLL
        for (int n = 0; n < 3 * WINDOW_ROWS; n++)
            values[k][n / 3][n % 3] = vxm_word_float(window_word(plane, IN_TYPE, &offsets, n % 3, n / 3), IN_TYPE);
    }
    UNROLL
    for (int j = 0; j < WINDOW_RUN; j++) {
        const float *rows[9];
        UNROLL
        for (int row = 0; row < 9; row++)
            rows[row] = values[row / 3][j + row % 3];
        words[j] = stencil_word(FILTER, FLAT, rows, 0);
    }
    vxm_output_rows(&call, at.x, at.y, at.z, words, WINDOW_RUN, 1);
}

#endif
