/* The statistics of shuffled designs, by Freedman-Lane. The first input is the matrix of ops/stats/glm/residuals.h, and
 * the table holds families (ops/stats/inference/family.h).
 *
 * With U the basis, S a shuffle, E a voxel's residuals, Q a test's columns and a its observed effects, the data less
 * the nuisance is R = E + Q a. Its fit is (SU)'R = (SU)'E + ((SU)'Q) a, so all tests share the `products` (SU)'E, and
 * the host supplies the `overlaps` (SU)'Q. The products are nearly all of the work. */
#include "ops/stats/inference/refit_judge.cl"

/* Of four consecutive subjects. */
typedef struct refit_four {
    float of[4];
} refit_four;

/* A value below 65504, rounded to half precision: its bits, and what is left over. */
INLINE uint32_t half_bits(float value, float *rest)
{
    const float size = vxm_abs(value);
    const uint32_t sign = vxm_float_bits(value) >> 31 << 15;
    const uint32_t rounded = (vxm_float_bits(size) + 0x1000U) & ~0x1fffU;
    const float steps = vxm_rint(size * 0x1p24F);
    const bool normal = size >= 0x1p-14F;
    *rest = value - vxm_with_sign(normal ? vxm_bits_float(rounded) : steps * 0x1p-24F, value);
    return sign | (normal ? (rounded >> 13) - (112U << 10) : (uint32_t)steps);
}

/* Effects and products lie in blocks of voxels, so that all that a voxel needs is close together. */
INLINE int64_t effect_at(const refit_params *params, int x, int row)
{
    return params->effects_at + ((int64_t)(x / REFIT_BLOCK) * (params->effects + 1) + row) * REFIT_BLOCK +
           x % REFIT_BLOCK;
}

INLINE int64_t product_at(const refit_params *params, int x, int row)
{
    return params->products_at + ((int64_t)(x / REFIT_BLOCK) * params->rows + row) * REFIT_BLOCK + x % REFIT_BLOCK;
}

/* As the tuned products want them (ops/stats/inference/refit_gpu.cl). A line is a row of the shuffled bases, or a
 * voxel. */
INLINE void put_four(GLOBAL uint32_t *area, const refit_params *params, int line, int first, refit_four four, bool row)
{
    GLOBAL uint32_t *block = area + (int64_t)(line / REFIT_BLOCK) * params->depth * REFIT_BLOCK;
    line %= REFIT_BLOCK;
    if (!params->split) {
        for (int i = 0; i < 4; i++)
            block[(first + i) * REFIT_BLOCK + line] = vxm_float_bits(four.of[i]);
        return;
    }
    uint32_t high[2] = {0, 0}, low[2] = {0, 0};
    UNROLL
    for (int i = 0; i < 4; i++) {
        float rest;
        high[i / 2] |= half_bits(four.of[i] * (row ? REFIT_ROW_SCALE : REFIT_VOXEL_SCALE), &rest) << (i % 2 * 16);
        low[i / 2] |= half_bits(rest, &rest) << (i % 2 * 16);
    }
    const int fragment = line / 16 * 2 + (row ? 0 : line / 2 % 2);
    const int lane = (row ? line % 8 : line / 4 % 4 * 2 + line % 2) * 4 + first / 4 % 4;
    const int at = ((first / 16 * 8 + fragment) * 32 + lane) * 4 + (row ? line / 8 % 2 : 0);
    UNROLL
    for (int i = 0; i < 2; i++) {
        block[row ? at + 2 * i : at + i] = high[i];
        block[row ? at + 2 * i + 128 : at + i + 2] = low[i];
    }
}

/* An element of the shuffled bases, which are stacked, with zeros around them. */
INLINE float shuffled_basis(const vxm_call *call, const refit_params *params, int row, int subject)
{
    if (row >= params->shuffles * params->rank || subject >= params->subjects)
        return 0;
    const int given = shuffle_rows(call, params, params->first_shuffle + row / params->rank)[subject];
    return shuffled(basis_column(call, params, row % params->rank), given);
}

INLINE void gather_bases(const vxm_call *call, const refit_params *params, int row, int first)
{
    refit_four four;
    UNROLL
    for (int i = 0; i < 4; i++)
        four.of[i] = shuffled_basis(call, params, row, first + i);
    put_four(call->partial + params->bases_at, params, row, first, four, true);
}

/* The items along y are fours of subjects, and then the rest of the matrix's rows. */
INLINE void pack_strip(const vxm_call *call, const refit_params *params, int x, int y)
{
    const int voxel = params->first_voxel + x, effect = y - params->depth / 4;
    const bool inside = voxel < params->end_voxel;
    if (effect >= 0) {
        call->partial[effect_at(params, x, effect)] =
            inside ? vxm_float_bits(matrix_value(call, voxel, params->subjects + effect)) : VXM_NAN_BITS;
        return;
    }
    refit_four four;
    UNROLL
    for (int i = 0; i < 4; i++)
        four.of[i] = inside && 4 * y + i < params->subjects ? matrix_value(call, voxel, 4 * y + i) : 0;
    put_four(call->partial + params->packed_at, params, x, 4 * y, four, false);
}

/* The definition, which reads neither the gathered bases nor the packed strip. */
INLINE float plain_product(const vxm_call *call, const refit_params *params, int voxel, int row)
{
    float sum = 0;
    for (int i = 0; i < params->subjects && voxel < params->end_voxel; i++)
        sum = vxm_fma(shuffled_basis(call, params, row, i), matrix_value(call, voxel, i), sum);
    return sum;
}

/* Neighbours along y take the same products through different tests, and so find them in the cache. */
INLINE refit_strip stored_strip(const vxm_call *call, const refit_params *params, int x, int y)
{
    GLOBAL const float *words = (GLOBAL const float *)call->partial;
    const int first = y / params->tests * REFIT_ITEM_SHUFFLES;
    const refit_strip strip = {params->first_voxel + x * REFIT_LANES, params->first_shuffle + first,
                               vxm_least(params->shuffles - first, REFIT_ITEM_SHUFFLES),
                               words + effect_at(params, x * REFIT_LANES, 0),
                               words + product_at(params, x * REFIT_LANES, first * params->rank)};
    return strip;
}

INLINE GLOBAL uint32_t *unclear_shuffles(const vxm_call *call, const refit_params *params, int x, int y)
{
    return call->partial + params->unclear_at + (int64_t)y * (params->width / REFIT_LANES) + x;
}

INLINE void judge_stored(const vxm_call *call, const refit_params *params, int x, int y)
{
    const uint32_t left = params->result >= REFIT_MAPS ? ~0U : *unclear_shuffles(call, params, x, y);
    if (!left)
        return;
    const refit_strip strip = stored_strip(call, params, x, y);
    judge_strip(call, params, &strip, y % params->tests, left);
}

#if defined(VARIANT)
#include "ops/stats/inference/refit_gpu.cl"
#elif defined(__OPENCL_VERSION__)
INLINE void refit_voxel(const vxm_call *call, const refit_params *params, int x, int y, int z)
{
    if (params->phase == REFIT_CLEAR)
        vxm_output(call, x, y, z, 0);
    else if (params->phase == REFIT_PACK)
        pack_strip(call, params, x, y);
    else if (params->phase == REFIT_GATHER)
        gather_bases(call, params, y, 4 * x);
    else if (params->phase == REFIT_MULTIPLY)
        call->partial[product_at(params, x, y)] =
            vxm_float_bits(plain_product(call, params, params->first_voxel + x, y));
    else if (params->phase == REFIT_SCREEN) /* which only saves time, so its plain variant leaves all to the judge */
        *unclear_shuffles(call, params, x, y) = ~0U;
    else
        judge_stored(call, params, x, y);
}

VXM_PLAIN_KERNEL(refit, refit_params)
#endif
