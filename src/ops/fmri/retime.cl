/* Resamples each voxel's time course, with the table's weights for its slice. They are for the time points that the
 * window has. */
#ifndef VXM_OPS_FMRI_RETIME_CL
#define VXM_OPS_FMRI_RETIME_CL

#include "device/kernel.cl"

enum { RETIME_RADIUS = 6, RETIME_TAPS = 2 * RETIME_RADIUS + 1 };

typedef struct retime_params {
    int32_t axis, taps;
} retime_params;

INLINE void retime_voxel(const vxm_call *call, const retime_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const int slice = params->axis == 0 ? x : params->axis == 1 ? y : z;
    GLOBAL const float *weights = (GLOBAL const float *)call->table + slice * RETIME_TAPS;
    const int64_t at = vxm_index(in, x, y, z);
    float sum = 0;
    UNROLL
    for (int tap = 0; tap < RETIME_TAPS; tap++) {
        const uint32_t word = vxm_load_word(call->in[0], in->type, at + vxm_least(tap, params->taps - 1) * in->time);
        sum = vxm_fma(weights[tap], vxm_word_float(word, in->type), sum);
    }
    vxm_output(call, x, y, z, vxm_float_word(sum));
}

VXM_PLAIN_KERNEL(retime, retime_params)

#endif
