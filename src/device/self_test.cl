/* The self-test: each check uses one thing that the other kernels rely on, and fills a row of the workspace. Operands
 * follow from the parameters, so that a compiler cannot fold them. Only the last check meets subnormal numbers. */
#include "device/kernel.cl"

#define TEST_WIDTH 64
#define TEST_HEIGHT 8
#define TEST_ITEMS (TEST_WIDTH * TEST_HEIGHT) /* and words in a row */
#define TEST_ITERATIONS 32
#define TEST_BINS 61
#define TEST_TABLE_WORDS 64
#define TEST_LARGEST_GROUP 256

enum {
    CHECK_ARGUMENTS,
    CHECK_LOADS,
    CHECK_STORES,
    CHECK_INTEGERS,
    CHECK_GLOBAL_ATOMICS,
    CHECK_BARRIERS,
    CHECK_LOCAL_ATOMICS,
    CHECK_CONVERSIONS,
    CHECK_FMA,
    CHECK_DIVISION,
    CHECK_SQUARE_ROOT,
    CHECK_NAN,
    CHECK_SUBNORMALS,
    CHECKS
};

typedef struct self_test_params {
    uint32_t seed;
    int64_t wide[3]; /* after padding */
    struct {
        int32_t whole[3];
        float real;
    } nested[2];
    int32_t iterations, unused;
} self_test_params;

/* The start of the table. */
typedef struct test_header {
    uint32_t first, second, others[3];
} test_header;

INLINE uint32_t test_mix(uint32_t state, uint32_t word)
{
    state = (state ^ word) * 0x9e3779b1U;
    state = (state ^ state >> 15) * 0x85ebca6bU;
    return state ^ state >> 13;
}

INLINE uint32_t test_mix_wide(uint32_t state, uint64_t bits)
{
    return test_mix(test_mix(state, (uint32_t)bits), (uint32_t)(bits >> 32));
}

INLINE uint32_t test_mix_float(uint32_t state, float value)
{
    return test_mix(state, vxm_float_word(value));
}

/* The sign and fraction of `bits`, with a biased exponent from 1 to 254. */
INLINE float test_float(uint32_t bits, uint32_t exponent)
{
    return vxm_bits_float((bits & 0x807fffffU) | exponent << 23);
}

/* Every index into an argument is a constant: on any other, Mesa 22.3 crashes where it should fail the test. */
INLINE uint32_t test_arguments(const vxm_call *call, const self_test_params *params, uint32_t a)
{
    uint32_t sum = test_mix_wide(test_mix_wide(a, (uint64_t)params->wide[0]), (uint64_t)params->wide[2]);
    sum = test_mix(test_mix(sum, (uint32_t)params->nested[0].whole[1]), (uint32_t)params->nested[1].whole[2]);
    sum = test_mix_float(sum, params->nested[1].real);
    return test_mix_wide(test_mix_wide(sum, (uint64_t)call->tile.in[1].plane), (uint64_t)call->tile.in[5].plane);
}

/* Of every integer type, of a whole struct, of what follows it, and in a loop that work items leave at different times.
 * Mesa 22.3 takes a pointer to a struct, plus one, for the same pointer. */
INLINE uint32_t test_loads(const vxm_call *call, uint32_t a)
{
    GLOBAL const uint32_t *words = (GLOBAL const uint32_t *)((GLOBAL const test_header *)call->table + 1);
    const test_header header = *(GLOBAL const test_header *)call->table;
    uint32_t sum = test_mix(header.first, header.second * header.others[a % 3]);
    sum = test_mix(sum, vxm_load_word(call->in[0], (int)(a % 6), a / 6 % TEST_TABLE_WORDS));
    uint32_t at = 0;
    for (uint32_t end = 1 + a % (TEST_TABLE_WORDS / 2); end - at > 1;) {
        const uint32_t middle = (at + end) / 2;
        at = a >= words[middle] ? middle : at;
        end = a >= words[middle] ? end : middle;
    }
    return test_mix(sum, at);
}

INLINE uint32_t test_integers(uint32_t a, uint32_t b)
{
    const uint64_t wide = (uint64_t)a << 32 | b;
    const int64_t whole = (int64_t)(int32_t)a * (int32_t)b;
    uint32_t sum = test_mix_wide(0, wide * (wide >> b % 64) + wide);
    sum = test_mix_wide(sum, (uint64_t)(whole / (int64_t)(1 + (wide >> (1 + a % 63)) / 2)));
    sum = test_mix_wide(sum, (uint64_t)(whole >> a % 64));
    sum = test_mix_wide(sum, (uint64_t)vxm_high_product(whole, (int64_t)wide));
    return test_mix(sum, (uint32_t)(vxm_count_bits(a) + 64 * vxm_highest_bit(a >> b % 32 | 1U)));
}

INLINE uint32_t test_conversions(uint32_t a, uint32_t b)
{
    const float quarters = (float)((int)(a % 4096) - 2048) * 0.25F;
    uint32_t sum = test_mix_float(test_mix_float(0, (float)a), (float)(int32_t)b);
    sum = test_mix_float(sum, (float)((int64_t)(int32_t)a * (b >> a % 32)));
    sum = test_mix(sum, (uint32_t)(int32_t)test_float(a, 120 + b % 38));
    return test_mix(sum, (uint32_t)(int32_t)vxm_rint(quarters));
}

/* fma must round once, and a product and a sum twice. */
INLINE uint32_t test_fma(uint32_t a, uint32_t b)
{
    const float x = test_float(a, 127), y = test_float(b, 127), z = test_float(a * b, 125 + a % 4);
    return test_mix_float(test_mix_float(0, vxm_fma(x, y, z)), x * z + y);
}

/* One quotient of any size, and one that is as near to a tie as can be: with m = 1 / d modulo 2^25, the numerator
 * (m d - 1) / 2^25 over d falls short of m / 2^25 by 2^-25 / d. Newton's steps find m. */
INLINE uint32_t test_division(uint32_t a, uint32_t b)
{
    const uint32_t exponent = 1 + (a >> 23) % 254;
    const uint32_t other = (uint32_t)vxm_most(1, vxm_least((int)(exponent + (b >> 23) % 128) - 64, 254));
    const uint32_t d = b >> 8 | 0x800001U;
    uint32_t m = d;
    for (int step = 0; step < 4; step++)
        m *= 2 - d * m;
    const uint32_t numerator = (uint32_t)((uint64_t)(m % (1U << 25)) * d >> 25);
    return test_mix_float(test_mix_float(0, test_float(a, exponent) / test_float(b, other)),
                          (float)numerator / (float)d);
}

/* Roots of the floats next to 1 are near to ties. */
INLINE uint32_t test_square_root(uint32_t a, uint32_t b)
{
    const uint32_t sum = test_mix_float(0, vxm_sqrt(test_float(a >> 1, 1 + b % 254)));
    return test_mix_float(sum, vxm_sqrt(vxm_bits_float(0x3f800000U - 256 + a % 512)));
}

/* Zero, infinity, NaN or 2^127, of either sign. */
INLINE float test_special(uint32_t bits)
{
    const uint32_t size = bits % 4 == 0 ? 0 : 0x7f000000U + bits % 4 / 2 * 0x800000U + bits % 4 / 3 * 0x400000U;
    return vxm_bits_float((bits & VXM_SIGN_BIT) | size);
}

INLINE uint32_t test_nan(uint32_t a, uint32_t b)
{
    const float x = test_special(a), y = test_special(b);
    return test_mix_float(test_mix_float((uint32_t)((x < y) + 2 * (x == y) + 4 * (x != x)), x + y), x * y);
}

INLINE uint32_t test_subnormals(uint32_t a, uint32_t b)
{
    const float tiny = vxm_bits_float(a >> 9), small = test_float(b, 1 + a % 4), factor = test_float(a, 120);
    const uint32_t sum = test_mix_float(test_mix_float(tiny > 0, tiny + small), small * factor);
    return test_mix_float(sum, vxm_fma(small, factor, tiny));
}

/* Whatever the order, the same words result. Of those who claim or swap a word, one alone finds it empty. */
INLINE void test_global_atomics(GLOBAL uint32_t *row, uint32_t a)
{
    GLOBAL uint32_t *bin = row + a % TEST_BINS * 8;
    vxm_atomic_add(bin, a);
    vxm_atomic_max(bin + 1, a);
    vxm_atomic_or(bin + 2, 1U << a % 32);
    if (vxm_atomic_claim(bin + 3, 0U, 1U) == 0)
        vxm_atomic_add(bin + 4, 1U);
    if (vxm_atomic_swap(bin + 5, 1U) == 0)
        vxm_atomic_add(bin + 4, 16U);
    vxm_atomic_claim(bin + 6, 0U, ~0U);
    vxm_atomic_min(bin + 6, a | 1U);
}

INLINE GLOBAL uint32_t *test_row(const vxm_call *call, int check)
{
    return call->partial + (int64_t)check * TEST_ITEMS;
}

INLINE uint32_t test_seed(const self_test_params *params, int x, int y)
{
    return test_mix(params->seed, (uint32_t)(y * TEST_WIDTH + x));
}

/* All checks but those of a group. */
INLINE void test_work_item(const vxm_call *call, const self_test_params *params, int x, int y)
{
    const int item = y * TEST_WIDTH + x;
    uint32_t a = test_seed(params, x, y);
    vxm_store_word(test_row(call, CHECK_STORES), VXM_UINT8, item, a);
    vxm_store_word(test_row(call, CHECK_STORES), VXM_INT16, TEST_ITEMS + item, a);
    test_global_atomics(test_row(call, CHECK_GLOBAL_ATOMICS), a);
    for (int iteration = 0; iteration < params->iterations; iteration++) {
        const uint32_t b = test_mix(a, 1);
        test_row(call, CHECK_ARGUMENTS)[item] += test_arguments(call, params, a);
        test_row(call, CHECK_LOADS)[item] += test_loads(call, a);
        test_row(call, CHECK_INTEGERS)[item] += test_integers(a, b);
        test_row(call, CHECK_CONVERSIONS)[item] += test_conversions(a, b);
        test_row(call, CHECK_FMA)[item] += test_fma(a, b);
        test_row(call, CHECK_DIVISION)[item] += test_division(a, b);
        test_row(call, CHECK_SQUARE_ROOT)[item] += test_square_root(a, b);
        test_row(call, CHECK_NAN)[item] += test_nan(a, b);
        test_row(call, CHECK_SUBNORMALS)[item] += test_subnormals(a, b);
        a = test_mix(b, 2);
    }
}

#ifdef __OPENCL_VERSION__

/* Groups of any shape that divides the box. Each work item passes a word to its mirror image in the group, and the
 * group counts a histogram in local memory. */
__kernel void self_test(VXM_KERNEL_ARGUMENTS(self_test_params))
{
    __local uint32_t passed[TEST_LARGEST_GROUP], counts[TEST_BINS], highest[TEST_BINS];
    VXM_GATHER_CALL;
    const int x = (int)get_global_id(0), y = (int)get_global_id(1);
    const int width = (int)get_local_size(0), height = (int)get_local_size(1), items = width * height;
    const int across = (int)get_local_id(0), down = (int)get_local_id(1), item = down * width + across;
    const uint32_t own = test_seed(&params, x, y);
    test_work_item(&call, &params, x, y);

    passed[items - 1 - item] = own;
    for (int bin = item; bin < TEST_BINS; bin += items)
        counts[bin] = highest[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint32_t mirrored =
        test_seed(&params, (vxm_group(0) + 1) * width - 1 - across, (vxm_group(1) + 1) * height - 1 - down);
    test_row(&call, CHECK_BARRIERS)[y * TEST_WIDTH + x] = passed[item] == mirrored;
    atomic_inc(&counts[own % TEST_BINS]);
    atomic_max(&highest[own % TEST_BINS], own);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = item; bin < TEST_BINS; bin += items) {
        atomic_add(test_row(&call, CHECK_LOCAL_ATOMICS) + bin, counts[bin]);
        atomic_max(test_row(&call, CHECK_LOCAL_ATOMICS) + TEST_BINS + bin, highest[bin]);
    }
}

#else

INLINE void self_test_voxel(const vxm_call *call, const self_test_params *params, int x, int y, int z)
{
    (void)z;
    const uint32_t own = test_seed(params, x, y);
    test_work_item(call, params, x, y);
    test_row(call, CHECK_BARRIERS)[y * TEST_WIDTH + x] = 1;
    vxm_atomic_add(test_row(call, CHECK_LOCAL_ATOMICS) + own % TEST_BINS, 1U);
    vxm_atomic_max(test_row(call, CHECK_LOCAL_ATOMICS) + TEST_BINS + own % TEST_BINS, own);
}

VXM_PLAIN_KERNEL(self_test, self_test_params)

#endif
