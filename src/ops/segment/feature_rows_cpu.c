/* Rows of features on the CPU: a vector loop along each row; limited by the arithmetic of the eigenvalues. */
#include "device/simd.h"
#include "ops/segment/feature_rows.cl"

enum { STRETCH = 256 };

/* The keys go through a local array, whose rows the compiler knows to be apart. */
INLINE void scale_stretch(const rows_params params, int dimensions, feature_steps steps, const float *restrict at,
                          int16_t *keys, int64_t pitch, int count)
{
    int16_t own[ROWS_A_SCALE * STRETCH];
    steps.back[0] = -1;
    steps.ahead[0] = 1;
    for (int i = 0; i < count; i++)
        scale_keys(params.scale, dimensions, at + i, &steps, own + i, STRETCH);
    for (int64_t row = 0; row < params.scale_rows; row++)
        memcpy(keys + row * pitch, own + row * STRETCH, (size_t)count * sizeof *keys);
}

static void scale_row(const vxm_call *call, const rows_params *params, int y, int z)
{
    const vxm_window *in = &call->tile.in[0], *out = &call->tile.out;
    const int first = vxm_most(out->first[0], 1), end = vxm_least(out->end[0], in->size[0] - 1);
    const feature_steps steps = feature_steps_at(in, 0, y, z);
    for (int x = first; x < end; x += STRETCH) {
        const float *at = vxm_row(call->in[0], in, x, y, z);
        int16_t *keys = vxm_row(call->out, out, x, y * params->out_rows + params->first, z);
        if (params->dimensions == 2)
            scale_stretch(*params, 2, steps, at, keys, out->row, vxm_least(end - x, STRETCH));
        else
            scale_stretch(*params, 3, steps, at, keys, out->row, vxm_least(end - x, STRETCH));
    }
    if (out->first[0] < first)
        feature_rows_voxel(call, params, 0, y, z);
    if (end < out->end[0])
        feature_rows_voxel(call, params, end, y, z);
}

INLINE void run_phase(const vxm_call *call, rows_params params, int phase)
{
    const vxm_call local = *call;
    params.phase = phase;
    feature_rows_voxels(&local, &params);
}

static void feature_rows_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const rows_params *params = untyped;
    const vxm_window *out = &call->tile.out;
    if (params->phase == ROWS_PLAIN)
        run_phase(call, *params, ROWS_PLAIN);
    if (params->phase == ROWS_FLOATS)
        run_phase(call, *params, ROWS_FLOATS);
    if (params->phase == ROWS_SHARES)
        run_phase(call, *params, ROWS_SHARES);
    for (int z = out->first[2]; z < out->end[2]; z++) {
        for (int y = out->first[1]; y < out->end[1]; y++) {
            if (params->phase == ROWS_SCALE)
                scale_row(call, params, y, z);
            for (int row = 0; row < params->in_rows && params->phase == ROWS_COPY; row++)
                memcpy(vxm_row(call->out, out, out->first[0], y * params->out_rows + params->first + row, z),
                       vxm_row(call->in[0], call->tile.in, out->first[0], y * params->in_rows + row, z),
                       (size_t)(out->end[0] - out->first[0]) * sizeof(int16_t));
        }
    }
}

VXM_CPU_VARIANTS(feature_rows);
