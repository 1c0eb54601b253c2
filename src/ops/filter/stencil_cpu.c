/* The 3x3x3 filters on the CPU: nine rows are kept as floats with their borders, and each step along y replaces three.
 * Limited by bandwidth, or for Sobel by its 27 loads. */
#include "device/simd.h"
#include "ops/filter/correlate.cl"
#include "ops/filter/stencil.cl"

#include "kernels/sweep/rows_cpu.h"

/* Meanwhile the row that is loaded next is fetched. Its address may lie outside the buffer, which a prefetch ignores.
 */
INLINE void filter_row(float *restrict to, int filter, bool flat, const float *const *rows, int count, uintptr_t next,
                       int voxel_bytes)
{
    enum { BLOCK = 64 };
    for (int first = 0; first < count; first += BLOCK) {
        for (int byte = first * voxel_bytes; byte < (first + BLOCK) * voxel_bytes; byte += 64)
            __builtin_prefetch((const void *)(next + (uintptr_t)byte)); /* NOLINT(performance-no-int-to-ptr) */
        for (int x = first; x < vxm_least(first + BLOCK, count); x++)
            to[x] = vxm_bits_float(stencil_word(filter, flat, rows, x));
    }
}

static void filter_plane(const vxm_call *call, const stencil_params *params, int z, float *workspace)
{
    const vxm_window *in = &call->tile.in[0];
    const vxm_window *box = &call->tile.out;
    const vxm_sweep_params loading = {.border = params->border};
    const int width = box->end[0] - box->first[0];
    const bool flat = in->size[2] == 1;
    for (int step = 0; step < box->end[1] - box->first[1] + 2; step++) {
        const int y = box->first[1] + step - 2;
        const float *rows[9];
        for (int plane = 0; plane < 3; plane++) {
            float *ring = workspace + (int64_t)(flat ? 0 : 3 * plane) * STENCIL_PITCH;
            if (plane == 0 || !flat)
                load_row(ring + (int64_t)(step % 3) * STENCIL_PITCH, call, &loading, box->first[0] - 1, width + 2,
                         vxm_border(y + 1, in->size[1], params->border),
                         stencil_plane(in, z + plane - 1, params->border));
            for (int row = 0; row < 3; row++)
                rows[3 * plane + row] = ring + (int64_t)((step + 1 + row) % 3) * STENCIL_PITCH;
        }
        if (step < 2)
            continue;
        const int bytes = vxm_voxel_bytes(in->type);
        const uintptr_t next =
            (uintptr_t)call->in[0] + (uintptr_t)(vxm_index(in, box->first[0], y + 2, z + !flat) * bytes);
        const bool in_place = box->type == VXM_FLOAT32;
        float *result =
            in_place ? vxm_row(call->out, box, box->first[0], y, z) : workspace + (int64_t)9 * STENCIL_PITCH;
        if (params->filter == STENCIL_SOBEL)
            filter_row(result, STENCIL_SOBEL, flat, rows, width, next, bytes);
        else if (params->filter == STENCIL_GRADIENT)
            filter_row(result, STENCIL_GRADIENT, flat, rows, width, next, bytes);
        else
            filter_row(result, STENCIL_LAPLACE, flat, rows, width, next, bytes);
        if (!in_place)
            store_row(result, call, &loading, y, z);
    }
}

static void stencil_tuned(const vxm_call *call, const void *params, void *workspace)
{
    for (int z = call->tile.out.first[2]; z < call->tile.out.end[2]; z++)
        filter_plane(call, params, z, workspace);
}

VXM_CPU_VARIANTS(stencil);
