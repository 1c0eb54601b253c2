/* A percentile of each line, found one bit at a time by counting the keys below a guess. NaN is passed over. */
#ifndef VXM_OPS_GEOMETRY_QUANTILE_CL
#define VXM_OPS_GEOMETRY_QUANTILE_CL

#include "kernels/elementary.cl"

#define QUANTILE_WHOLE 100000000
#define QUANTILE_ABSENT 0xffffffffU
enum { QUANTILE_LINEAR, QUANTILE_LOWER, QUANTILE_HIGHER };

typedef struct quantile_params {
    int32_t axis; /* 3 is time */
    int32_t length;
    int32_t share; /* of QUANTILE_WHOLE */
    int32_t between;
} quantile_params;

INLINE int64_t quantile_stride(const vxm_window *in, int axis)
{
    return axis == 0 ? 1 : axis == 1 ? in->row : axis == 2 ? in->plane : in->time;
}

INLINE uint32_t quantile_key(const vxm_call *call, int type, int64_t index)
{
    const uint32_t word = vxm_load_word(call->in[0], type, index);
    return vxm_word_is_nan(word, type) ? QUANTILE_ABSENT : vxm_word_key(word, type);
}

/* The rank of the lower of the two values, and how far the percentile lies towards the next. */
INLINE uint32_t quantile_rank(const quantile_params *params, uint32_t count, uint32_t *rest)
{
    const uint64_t place = (uint64_t)(count ? count - 1 : 0) * (uint32_t)params->share;
    *rest = (uint32_t)(place % QUANTILE_WHOLE);
    return (uint32_t)(place / QUANTILE_WHOLE);
}

INLINE uint32_t quantile_result(const quantile_params *params, int type, uint32_t lower, uint32_t higher, uint32_t rest)
{
    const uint32_t low = vxm_key_word(lower, type), high = rest ? vxm_key_word(higher, type) : low;
    if (vxm_word_is_nan(low, type))
        return VXM_NAN_BITS;
    if (params->between != QUANTILE_LINEAR)
        return params->between == QUANTILE_LOWER ? low : high;
    const float a = vxm_word_float(low, type), b = vxm_word_float(high, type), fraction = (float)rest / QUANTILE_WHOLE;
    return vxm_float_word(a == b || a == -VXM_INFINITY ? a : vxm_fma(fraction, b, vxm_fma(-fraction, a, a)));
}

INLINE void quantile_voxel(const vxm_call *call, const quantile_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const int64_t line = vxm_index(in, x, y, z), stride = quantile_stride(in, params->axis);
    uint32_t count = 0, least = QUANTILE_ABSENT, most = 0, rest, found = 0, within = 0, next = QUANTILE_ABSENT;
    for (int at = 0; at < params->length; at++) {
        const uint32_t key = quantile_key(call, in->type, line + at * stride);
        count += in->type != VXM_FLOAT32 || key != QUANTILE_ABSENT;
        least = key < least ? key : least;
        most = key > most ? key : most;
    }
    const uint32_t rank = quantile_rank(params, count, &rest);
    for (uint32_t bit = most > least ? 1U << vxm_highest_bit(most - least) : 0; bit; bit >>= 1) {
        uint32_t below = 0;
        for (int at = 0; at < params->length; at++)
            below += quantile_key(call, in->type, line + at * stride) - least < (found | bit);
        found |= below <= rank ? bit : 0;
    }
    found += least;
    for (int at = 0; at < params->length && rest; at++) {
        const uint32_t key = quantile_key(call, in->type, line + at * stride);
        within += key <= found;
        next = key > found && key < next ? key : next;
    }
    vxm_output(call, x, y, z, quantile_result(params, in->type, found, within > rank + 1 ? found : next, rest));
}

VXM_PLAIN_KERNEL(quantile, quantile_params)

#endif
