/* Maps against the observed ones in the second input: each map's maximum, as a key in the workspace, and for each voxel
 * and test the maps that reach the observed value. An item takes a few voxels through all of a test's maps. */
#include "ops/stats/glm/fit.cl"

enum { EXCEEDANCE_VOXELS = 8 };

typedef struct exceedance_params {
    int32_t first_voxel, end_voxel;
    int32_t tests, shuffles;
    int32_t two_sided;
    int32_t scores; /* which, unlike t, are precise near zero */
} exceedance_params;

INLINE float exceedance_value(const vxm_call *call, const exceedance_params *params, int input, int voxel, int row)
{
    const float value = ((GLOBAL const float *)call->in[input])[vxm_index(&call->tile.in[input], voxel, row, 0)];
    return params->two_sided ? vxm_abs(value) : value;
}

INLINE void exceedance_voxel(const vxm_call *call, const exceedance_params *params, int x, int test, int z)
{
    const int first = params->first_voxel + x * EXCEEDANCE_VOXELS, last = params->end_voxel - 1;
    float least[EXCEEDANCE_VOXELS];
    uint32_t counts[EXCEEDANCE_VOXELS] = {0};
    UNROLL
    for (int i = 0; i < EXCEEDANCE_VOXELS; i++) {
        const float observed = exceedance_value(call, params, 1, vxm_least(first + i, last), test);
        least[i] = params->scores ? observed * (1 - FIT_TOLERANCE) : least_tie(observed);
    }
    for (int row = test; row < params->shuffles * params->tests; row += params->tests) {
        float highest = -VXM_INFINITY;
        UNROLL
        for (int i = 0; i < EXCEEDANCE_VOXELS; i++) {
            const float value = exceedance_value(call, params, 0, vxm_least(first + i, last), row);
            counts[i] += value >= least[i];
            highest = value > highest ? value : highest;
        }
        const uint32_t key = vxm_word_key(vxm_float_bits(highest + 0.0F), VXM_FLOAT32);
        if (key > vxm_peek(&call->partial[row]))
            vxm_atomic_max(&call->partial[row], key);
    }
    UNROLL
    for (int i = 0; i < EXCEEDANCE_VOXELS; i++) {
        if (first + i <= last)
            vxm_output(call, first + i, test, z, counts[i]);
    }
}

VXM_PLAIN_KERNEL(exceedance, exceedance_params)
