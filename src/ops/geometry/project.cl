/* Folds each line along an axis, from its first voxel to its last. A launch does one stretch of every line, and the
 * tallies wait in the workspace for the next. NaN is passed over.
 *
 * Integers are summed in 64 bits. Floats are summed in pairs, whose second keeps what the first rounded off. */
#ifndef VXM_OPS_GEOMETRY_PROJECT_CL
#define VXM_OPS_GEOMETRY_PROJECT_CL

#include "kernels/elementary.cl"

enum { PROJECT_MAX, PROJECT_MIN, PROJECT_SUM, PROJECT_MEAN, PROJECT_STD, PROJECT_ARGMAX };

typedef struct project_params {
    int32_t axis, method;
    int32_t first, end;         /* of the stretch */
    int64_t origin, row, plane; /* of the tallies in the workspace, as in a window */
} project_params;

typedef struct project_pair {
    float high, low;
} project_pair;

/* Starts as zeros. */
typedef struct project_tally {
    uint32_t word;  /* the best key; the low half of an integer sum; or the first value, which std subtracts */
    uint32_t count; /* the place of the best key; the high half of that sum; or the number of values */
    project_pair sum, squares;
    uint32_t widest; /* for std of floats: the bits of the largest distance from the first value */
} project_tally;

/* Knuth's two-sum. */
INLINE project_pair project_add(project_pair pair, float value)
{
    const float high = pair.high + value;
    const float taken = high - pair.high;
    const project_pair sum = {high, pair.low + ((pair.high - (high - taken)) + (value - taken))};
    return sum;
}

/* Moves what it can into the high part. An infinity has made the low part NaN. */
INLINE project_pair project_settle(project_pair pair)
{
    const project_pair high = {pair.high, 0};
    const project_pair both = project_add(high, pair.low);
    const project_pair settled = {pair.low == pair.low ? both.high : pair.high, pair.low == pair.low ? both.low : 0};
    return settled;
}

INLINE project_pair project_divide(project_pair pair, uint32_t count)
{
    const float n = (float)count;
    const float high = pair.high / n;
    const float lost = (float)(int32_t)(count - (uint32_t)n);
    const project_pair share = {high, vxm_fma(-high, lost, vxm_fma(-high, n, pair.high) + pair.low) / n};
    return project_settle(share);
}

/* a - b, rounded once. */
INLINE float project_difference(uint32_t a, uint32_t b, int type)
{
    if (type == VXM_FLOAT32)
        return vxm_bits_float(a) - vxm_bits_float(b);
    if (vxm_voxel_bytes(type) < 4)
        return (float)(int32_t)(a - b);
    const bool below = vxm_word_key(a, type) < vxm_word_key(b, type);
    const float size = (float)(below ? b - a : a - b);
    return below ? -size : size;
}

INLINE project_tally project_take(project_tally tally, int method, int type, uint32_t word, int at)
{
    const bool counts = !vxm_word_is_nan(word, type);
    if (method == PROJECT_MAX || method == PROJECT_MIN || method == PROJECT_ARGMAX) {
        const bool minus_zero = method == PROJECT_ARGMAX && type == VXM_FLOAT32 && word == VXM_SIGN_BIT;
        const uint32_t key = vxm_word_key(minus_zero ? 0 : word, type) ^ (method == PROJECT_MIN ? ~0U : 0);
        const uint32_t offer = key & (0U - (uint32_t)counts);
        if (method == PROJECT_ARGMAX)
            tally.count = offer > tally.word ? (uint32_t)at : tally.count;
        tally.word = offer > tally.word ? offer : tally.word;
    } else if (method == PROJECT_STD) {
        tally.word = tally.count ? tally.word : word;
        const float difference = project_difference(word, tally.word, type);
        const float offset = counts ? difference : 0;
        const uint32_t size = type == VXM_FLOAT32 ? vxm_float_bits(offset) & ~VXM_SIGN_BIT : 0;
        tally.widest = size > tally.widest ? size : tally.widest;
        tally.count += counts;
        tally.sum = project_add(tally.sum, offset);
        tally.squares = project_add(tally.squares, offset * offset);
        tally.squares.low += vxm_fma(offset, offset, -(offset * offset));
    } else if (type == VXM_FLOAT32) {
        tally.count += counts;
        tally.sum = project_add(tally.sum, vxm_bits_float(counts ? word : 0));
    } else {
        tally.word += word;
        tally.count += (uint32_t)(tally.word < word) - (vxm_is_signed_integer(type) ? word >> 31 : 0);
    }
    return tally;
}

INLINE float project_deviation(project_tally tally)
{
    const project_pair mean = project_divide(tally.sum, tally.count);
    const project_pair square = project_divide(tally.squares, tally.count);
    const float variance = vxm_fma(-mean.high, mean.high, square.high) + vxm_fma(-2 * mean.high, mean.low, square.low);
    return vxm_sqrt(variance < 0 ? 0 : variance);
}

INLINE project_tally project_settled(project_tally tally)
{
    tally.sum = project_settle(tally.sum);
    tally.squares = project_settle(tally.squares);
    return tally;
}

/* Of a settled tally. */
INLINE uint32_t project_result(project_tally tally, int method, int type, int out_type, int length)
{
    if (method == PROJECT_MAX || method == PROJECT_MIN) {
        const uint32_t word = vxm_key_word(tally.word ^ (method == PROJECT_MIN ? ~0U : 0), type);
        return vxm_word_is_nan(word, type) ? VXM_NAN_BITS : word;
    }
    if (method == PROJECT_ARGMAX)
        return tally.count;
    if (method == PROJECT_STD)
        return vxm_float_word(project_deviation(tally));
    if (out_type != VXM_FLOAT32)
        return tally.word;
    if (type != VXM_FLOAT32) {
        const int64_t sum = (int64_t)((uint64_t)tally.count << 32 | tally.word);
        tally.sum.high = (float)sum;
        tally.sum.low = (float)(sum - (int64_t)tally.sum.high);
        tally.count = (uint32_t)length;
    }
    return vxm_float_word(method == PROJECT_SUM ? tally.sum.high : project_divide(tally.sum, tally.count).high);
}

INLINE GLOBAL project_tally *project_kept(const vxm_call *call, const project_params *params, int x, int y, int z)
{
    return (GLOBAL project_tally *)call->partial + (params->origin + x + y * params->row + z * params->plane);
}

INLINE project_tally project_begin(const vxm_call *call, const project_params *params, int x, int y, int z)
{
    const project_tally none = {0, 0, {0, 0}, {0, 0}, 0};
    if (params->first == 0)
        return none;
    return *project_kept(call, params, x, y, z);
}

INLINE int64_t project_stride(const vxm_window *in, int axis)
{
    return axis == 0 ? 1 : axis == 1 ? in->row : in->plane;
}

/* Whether the squares of a line's floats have overflowed or underflowed. */
INLINE bool project_needs_scaling(uint32_t widest)
{
    return widest > vxm_float_bits(0x1p45F) || widest - 1 < vxm_float_bits(0x1p-40F);
}

/* The deviation of such a line, which is read again and scaled by a power of two. */
INLINE uint32_t project_scaled_deviation(const vxm_call *call, const project_params *params, uint32_t widest, int x,
                                         int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    GLOBAL const float *line = (GLOBAL const float *)call->in[0] + vxm_index(in, x, y, z);
    const int64_t stride = project_stride(in, params->axis);
    const int power = vxm_most(vxm_least((int)(widest >> 23) - 127, 126), -126);
    const float down = vxm_power_of_two(-power);
    project_tally tally = {0, 0, {0, 0}, {0, 0}, 0};
    for (int at = 0; at < params->end; at++)
        tally = project_take(tally, PROJECT_STD, VXM_FLOAT32, vxm_float_bits(line[at * stride] * down), at);
    return vxm_float_word(project_deviation(project_settled(tally)) * vxm_power_of_two(power));
}

INLINE void project_end(const vxm_call *call, const project_params *params, project_tally tally, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const int length = params->axis == 0 ? in->size[0] : params->axis == 1 ? in->size[1] : in->size[2];
    tally = project_settled(tally);
    if (params->end < length)
        *project_kept(call, params, x, y, z) = tally;
    else if (in->type == VXM_FLOAT32 && project_needs_scaling(tally.widest))
        vxm_output(call, x, y, z, project_scaled_deviation(call, params, tally.widest, x, y, z));
    else
        vxm_output(call, x, y, z, project_result(tally, params->method, in->type, call->tile.out.type, length));
}

INLINE void project_voxel(const vxm_call *call, const project_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const int64_t line = vxm_index(in, x, y, z);
    const int64_t stride = project_stride(in, params->axis);
    project_tally tally = project_begin(call, params, x, y, z);
    for (int at = params->first; at < params->end; at++)
        tally =
            project_take(tally, params->method, in->type, vxm_load_word(call->in[0], in->type, line + at * stride), at);
    project_end(call, params, tally, x, y, z);
}

VXM_PLAIN_KERNEL(project, project_params)

#endif
