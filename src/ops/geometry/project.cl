/* Folds each line along an axis, from its first voxel to its last. A launch does one stretch of every line, and the
 * accumulators wait in the workspace for the next. NaN is passed over.
 *
 * Integers are summed in 64 bits. Floats are summed in pairs, whose second keeps what the first rounded off. */
#ifndef VXM_OPS_GEOMETRY_PROJECT_CL
#define VXM_OPS_GEOMETRY_PROJECT_CL

#include "kernels/elementary.cl"

enum { PROJECT_MAX, PROJECT_MIN, PROJECT_SUM, PROJECT_MEAN, PROJECT_STD, PROJECT_ARGMAX };

enum { PROJECT_TIME = 3 }; /* the axis after x, y and z */
enum { PROJECT_LOADS = 8 };

typedef struct project_params {
    int32_t axis, method;
    int32_t first, end;         /* of the stretch */
    int32_t length, unused;     /* of the lines */
    int64_t origin, row, plane; /* of the accumulators in the workspace, as in a window */
} project_params;

typedef struct project_pair {
    float high, low;
} project_pair;

/* Starts as zeros. */
typedef struct project_accumulator {
    uint32_t word;  /* the best key; the low half of an integer sum; or the first value, which std subtracts */
    uint32_t count; /* the place of the best key; the high half of that sum; or the number of values */
    project_pair sum, squares;
    uint32_t widest; /* for std of floats: the bits of the largest distance from the first value */
} project_accumulator;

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

INLINE project_accumulator project_take(project_accumulator accumulator, int method, int type, uint32_t word, int at)
{
    const bool counts = !vxm_word_is_nan(word, type);
    if (method == PROJECT_MAX || method == PROJECT_MIN || method == PROJECT_ARGMAX) {
        const bool minus_zero = method == PROJECT_ARGMAX && type == VXM_FLOAT32 && word == VXM_SIGN_BIT;
        const uint32_t key = vxm_word_key(minus_zero ? 0 : word, type) ^ (method == PROJECT_MIN ? ~0U : 0);
        const uint32_t offer = key & (0U - (uint32_t)counts);
        if (method == PROJECT_ARGMAX)
            accumulator.count = offer > accumulator.word ? (uint32_t)at : accumulator.count;
        accumulator.word = offer > accumulator.word ? offer : accumulator.word;
    } else if (method == PROJECT_STD) {
        accumulator.word = accumulator.count ? accumulator.word : word;
        const float difference = project_difference(word, accumulator.word, type);
        const float offset = counts ? difference : 0;
        const uint32_t size = type == VXM_FLOAT32 ? vxm_float_bits(offset) & ~VXM_SIGN_BIT : 0;
        accumulator.widest = size > accumulator.widest ? size : accumulator.widest;
        accumulator.count += counts;
        accumulator.sum = project_add(accumulator.sum, offset);
        accumulator.squares = project_add(accumulator.squares, offset * offset);
        accumulator.squares.low += vxm_fma(offset, offset, -(offset * offset));
    } else if (type == VXM_FLOAT32) {
        accumulator.count += counts;
        accumulator.sum = project_add(accumulator.sum, vxm_bits_float(counts ? word : 0));
    } else {
        accumulator.word += word;
        accumulator.count += (uint32_t)(accumulator.word < word) - (vxm_is_signed_integer(type) ? word >> 31 : 0);
    }
    return accumulator;
}

INLINE float project_deviation(project_accumulator accumulator)
{
    const project_pair mean = project_divide(accumulator.sum, accumulator.count);
    const project_pair square = project_divide(accumulator.squares, accumulator.count);
    const float variance = vxm_fma(-mean.high, mean.high, square.high) + vxm_fma(-2 * mean.high, mean.low, square.low);
    return vxm_sqrt(variance < 0 ? 0 : variance);
}

INLINE project_accumulator project_settled(project_accumulator accumulator)
{
    accumulator.sum = project_settle(accumulator.sum);
    accumulator.squares = project_settle(accumulator.squares);
    return accumulator;
}

/* Of a settled accumulator. */
INLINE uint32_t project_result(project_accumulator accumulator, int method, int type, int out_type, int length)
{
    if (method == PROJECT_MAX || method == PROJECT_MIN) {
        const uint32_t word = vxm_key_word(accumulator.word ^ (method == PROJECT_MIN ? ~0U : 0), type);
        return vxm_word_is_nan(word, type) ? VXM_NAN_BITS : word;
    }
    if (method == PROJECT_ARGMAX)
        return accumulator.count;
    if (method == PROJECT_STD)
        return vxm_float_word(project_deviation(accumulator));
    if (out_type != VXM_FLOAT32)
        return accumulator.word;
    if (type != VXM_FLOAT32) {
        const int64_t sum = (int64_t)((uint64_t)accumulator.count << 32 | accumulator.word);
        accumulator.sum.high = (float)sum;
        accumulator.sum.low = (float)(sum - (int64_t)accumulator.sum.high);
        accumulator.count = (uint32_t)length;
    }
    return vxm_float_word(method == PROJECT_SUM ? accumulator.sum.high
                                                : project_divide(accumulator.sum, accumulator.count).high);
}

INLINE GLOBAL project_accumulator *project_kept(const vxm_call *call, const project_params *params, int x, int y, int z)
{
    return (GLOBAL project_accumulator *)call->partial + (params->origin + x + y * params->row + z * params->plane);
}

INLINE project_accumulator project_begin(const vxm_call *call, const project_params *params, int x, int y, int z)
{
    const project_accumulator none = {0, 0, {0, 0}, {0, 0}, 0};
    if (params->first == 0)
        return none;
    return *project_kept(call, params, x, y, z);
}

INLINE int64_t project_stride(const vxm_window *in, int axis)
{
    if (axis == PROJECT_TIME)
        return in->time;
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
    project_accumulator accumulator = {0, 0, {0, 0}, {0, 0}, 0};
    for (int at = 0; at < params->end; at++)
        accumulator = project_take(accumulator, PROJECT_STD, VXM_FLOAT32, vxm_float_bits(line[at * stride] * down), at);
    return vxm_float_word(project_deviation(project_settled(accumulator)) * vxm_power_of_two(power));
}

INLINE void project_end(const vxm_call *call, const project_params *params, project_accumulator accumulator, int x,
                        int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const int length = params->length;
    accumulator = project_settled(accumulator);
    if (params->end < length)
        *project_kept(call, params, x, y, z) = accumulator;
    else if (in->type == VXM_FLOAT32 && project_needs_scaling(accumulator.widest))
        vxm_output(call, x, y, z, project_scaled_deviation(call, params, accumulator.widest, x, y, z));
    else
        vxm_output(call, x, y, z, project_result(accumulator, params->method, in->type, call->tile.out.type, length));
}

INLINE void project_voxel(const vxm_call *call, const project_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const int64_t line = vxm_index(in, x, y, z);
    const int64_t stride = project_stride(in, params->axis);
    project_accumulator accumulator = project_begin(call, params, x, y, z);
    int at = params->first;
#ifdef VXM_FIX_PARAMS /* several loads are in flight together */
    for (; at + PROJECT_LOADS <= params->end; at += PROJECT_LOADS) {
        uint32_t words[PROJECT_LOADS];
        UNROLL
        for (int i = 0; i < PROJECT_LOADS; i++)
            words[i] = vxm_load_word(call->in[0], in->type, line + (at + i) * stride);
        UNROLL
        for (int i = 0; i < PROJECT_LOADS; i++)
            accumulator = project_take(accumulator, params->method, in->type, words[i], at + i);
    }
#endif
    for (; at < params->end; at++)
        accumulator = project_take(accumulator, params->method, in->type,
                                   vxm_load_word(call->in[0], in->type, line + at * stride), at);
    project_end(call, params, accumulator, x, y, z);
}

VXM_PLAIN_KERNEL(project, project_params)

#endif
