/* Eigenvalues on the CPU: a vectorised loop for each number of dimensions and kind of result; limited by arithmetic. */
#include "device/simd.h"
#include "ops/structure/eigen.cl"

INLINE void eigen_row(float *restrict to, const float *const *rows, int count, int dimensions, bool vesselness,
                      int result, eigen_table table)
{
    for (int x = 0; x < count; x++) {
        float entries[6] = {0};
        UNROLL
        for (int i = 0; i < 3 * (dimensions - 1); i++)
            entries[i] = rows[i][x];
        to[x] = vxm_bits_float(eigen_word(entries, dimensions, vesselness, result, &table));
    }
}

static void eigen_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const eigen_params params = *(const eigen_params *)untyped;
    const vxm_window *box = &call->tile.out;
    const bool vesselness = params.result == EIGEN_VESSELNESS;
    const eigen_table table = vesselness ? *(const eigen_table *)call->table : (eigen_table){0};
    const int width = box->end[0] - box->first[0];
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            float *to = vxm_row(call->out, box, box->first[0], y, z);
            const float *rows[6];
            for (int i = 0; i < 6; i++) {
                const int input = params.dimensions == 2 ? i % 3 : i;
                rows[i] = vxm_row(call->in[input], &call->tile.in[input], box->first[0], y, z);
            }
            if (params.dimensions == 2 && vesselness)
                eigen_row(to, rows, width, 2, true, params.result, table);
            else if (params.dimensions == 2)
                eigen_row(to, rows, width, 2, false, params.result, table);
            else if (vesselness)
                eigen_row(to, rows, width, 3, true, params.result, table);
            else
                eigen_row(to, rows, width, 3, false, params.result, table);
        }
    }
}

VXM_CPU_VARIANTS(eigen);
