/* The language of kernels: the common subset of C11 and OpenCL C 1.2, and exact access to voxels of any type.
 *
 * A plain kernel is a function NAME_voxel(call, params, x, y, z) followed by VXM_PLAIN_KERNEL(NAME, params type).
 * It is the definition; tuned variants must give the same bits. */
#ifndef VXM_DEVICE_KERNEL_CL
#define VXM_DEVICE_KERNEL_CL

#include "device/tile.h"

#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
#define GLOBAL __global
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define UNROLL_ALL UNROLL
#define vxm_fma fma
#define vxm_rint rint
#define vxm_sqrt sqrt
#define vxm_float_bits as_uint
#define vxm_bits_float as_float
#define vxm_atomic_add atomic_add
#define vxm_atomic_max atomic_max
#define vxm_atomic_min atomic_min
#define vxm_atomic_or atomic_or
#define vxm_atomic_and atomic_and
#define vxm_atomic_swap atomic_xchg
#define vxm_atomic_claim atomic_cmpxchg
#define vxm_atomic_read(word) atomic_or(word, 0U)
#define vxm_peek(word) (*(word)) /* of a word that others change, where a stale value will do */
#define vxm_poke(word, value) (*(word) = (value))
#define vxm_count_bits(word) ((int)popcount(word))
#define vxm_highest_bit(word) (31 - (int)clz(word))
#define vxm_lowest_bit(word) vxm_highest_bit((word) & (0U - (word)))
#define vxm_high_product mul_hi
#else
#include <stdbool.h>
#include <string.h>
#define GLOBAL
#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLL _Pragma("GCC unroll 16")
#define UNROLL_ALL _Pragma("GCC unroll 32")
/* No turn of the loop reads what another writes. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif
#define vxm_fma __builtin_fmaf
#define vxm_rint __builtin_rintf
#define vxm_sqrt __builtin_sqrtf
#define vxm_atomic_add(word, value) __atomic_fetch_add(word, value, __ATOMIC_RELAXED)
#define vxm_atomic_or(word, value) __atomic_fetch_or(word, value, __ATOMIC_SEQ_CST)
#define vxm_atomic_and(word, value) __atomic_fetch_and(word, value, __ATOMIC_SEQ_CST)
#define vxm_atomic_swap(word, value) __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST)
#define vxm_atomic_claim __sync_val_compare_and_swap
#define vxm_atomic_read(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#define vxm_peek(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define vxm_poke(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#define vxm_count_bits __builtin_popcount
#define vxm_highest_bit(word) (31 - __builtin_clz(word))
#define vxm_lowest_bit __builtin_ctz

__extension__ typedef __int128 vxm_wide;

INLINE int64_t vxm_high_product(int64_t a, int64_t b)
{
    return (int64_t)((vxm_wide)a * b >> 64);
}

INLINE uint32_t vxm_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float vxm_bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE void vxm_atomic_max(uint32_t *word, uint32_t value) /* NOLINT(readability-non-const-parameter) */
{
    uint32_t seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (seen < value && !__atomic_compare_exchange_n(word, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

INLINE uint32_t vxm_atomic_min(uint32_t *word, uint32_t value) /* NOLINT(readability-non-const-parameter) */
{
    uint32_t seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (seen > value && !__atomic_compare_exchange_n(word, &seen, value, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        continue;
    return seen;
}
#endif

#define VXM_SIGN_BIT 0x80000000U
#define VXM_NAN_BITS 0x7fc00000U

/* The arguments of one launch. */
typedef struct vxm_call {
    vxm_tile tile;
    GLOBAL const void *in[VXM_MAX_INPUTS];
    GLOBAL const void *table;
    GLOBAL void *out;
    GLOBAL uint32_t *partial; /* a partial result, zero at the start of each tile; or a workspace */
} vxm_call;

INLINE int vxm_least(int a, int b)
{
    return a < b ? a : b;
}

INLINE int vxm_most(int a, int b)
{
    return a > b ? a : b;
}

INLINE int64_t vxm_index(const vxm_window *window, int x, int y, int z)
{
    return window->origin + y * window->row + z * window->plane + x;
}

INLINE bool vxm_is_signed_integer(int type)
{
    return type == VXM_INT8 || type == VXM_INT16 || type == VXM_INT32;
}

INLINE int vxm_voxel_bytes(int type)
{
    return type <= VXM_INT8 ? 1 : type <= VXM_INT16 ? 2 : 4;
}

/* A word is a voxel in 32 bits: an integer extended by its sign, or the bits of a float. */
INLINE uint32_t vxm_load_word(GLOBAL const void *voxels, int type, int64_t index)
{
    switch (type) {
    case VXM_UINT8:
        return ((GLOBAL const uint8_t *)voxels)[index];
    case VXM_INT8:
        return (uint32_t)((GLOBAL const int8_t *)voxels)[index];
    case VXM_UINT16:
        return ((GLOBAL const uint16_t *)voxels)[index];
    case VXM_INT16:
        return (uint32_t)((GLOBAL const int16_t *)voxels)[index];
    case VXM_FLOAT32:
        return vxm_float_bits(((GLOBAL const float *)voxels)[index]);
    default:
        return ((GLOBAL const uint32_t *)voxels)[index];
    }
}

INLINE void vxm_store_word(GLOBAL void *voxels, int type, int64_t index, uint32_t word)
{
    if (type <= VXM_INT8)
        ((GLOBAL uint8_t *)voxels)[index] = (uint8_t)word;
    else if (type <= VXM_INT16)
        ((GLOBAL uint16_t *)voxels)[index] = (uint16_t)word;
    else if (type == VXM_FLOAT32)
        ((GLOBAL float *)voxels)[index] = vxm_bits_float(word);
    else
        ((GLOBAL uint32_t *)voxels)[index] = word;
}

INLINE uint32_t vxm_input(const vxm_call *call, int input, int x, int y, int z)
{
    const vxm_window *window = &call->tile.in[input];
    return vxm_load_word(call->in[input], window->type, vxm_index(window, x, y, z));
}

/* An epilogue takes a kernel's result through the steps that are fused with it, whose type is then the one that is
 * stored. The engine generates its text (engine/exec/specialise.c). */
#ifdef VXM_STORED_TYPE
INLINE uint32_t vxm_epilogue(const vxm_call *call, int x, int y, int z, uint32_t own);
#define vxm_stored_type(call) VXM_STORED_TYPE
#else
#define vxm_epilogue(call, x, y, z, own) (own)
#define vxm_stored_type(call) ((call)->tile.out.type)
#endif

/* As it would be if it were stored and loaded again. */
INLINE uint32_t vxm_narrow_word(uint32_t word, int type)
{
    const int unused = 32 - 8 * vxm_voxel_bytes(type);
    return vxm_is_signed_integer(type) ? (uint32_t)((int32_t)(word << unused) >> unused) : word << unused >> unused;
}

INLINE void vxm_output(const vxm_call *call, int x, int y, int z, uint32_t word)
{
    vxm_store_word(call->out, vxm_stored_type(call), vxm_index(&call->tile.out, x, y, z),
                   vxm_epilogue(call, x, y, z, word));
}

INLINE float vxm_word_float(uint32_t word, int type)
{
    return type == VXM_FLOAT32 ? vxm_bits_float(word) : type == VXM_UINT32 ? (float)word : (float)(int32_t)word;
}

/* Processors differ in the bits of the NaN that they produce, so every computed float is stored through this. */
INLINE uint32_t vxm_float_word(float value)
{
    return value == value ? vxm_float_bits(value) : VXM_NAN_BITS;
}

INLINE bool vxm_word_is_nan(uint32_t word, int type)
{
    return type == VXM_FLOAT32 && (word & ~VXM_SIGN_BIT) > 0x7f800000U;
}

/* Whether a voxel is foreground: neither zero nor NaN. */
INLINE bool vxm_word_is_set(uint32_t word, int type)
{
    return type == VXM_FLOAT32 ? (word & ~VXM_SIGN_BIT) - 1U < 0x7f800000U : word != 0;
}

INLINE int64_t vxm_word_integer(uint32_t word, int type)
{
    return vxm_is_signed_integer(type) ? (int64_t)(int32_t)word : (int64_t)word;
}

INLINE int64_t vxm_largest_integer(int type)
{
    return ((int64_t)1 << (8 * vxm_voxel_bytes(type) - vxm_is_signed_integer(type))) - 1;
}

INLINE int64_t vxm_smallest_integer(int type)
{
    return vxm_is_signed_integer(type) ? -vxm_largest_integer(type) - 1 : 0;
}

/* Keys order as their values do, exactly, with -0 below +0. A NaN's key lies beyond those of the infinities. */
INLINE uint32_t vxm_word_key(uint32_t word, int type)
{
    if (type == VXM_FLOAT32)
        return word ^ ((0U - (word >> 31)) | VXM_SIGN_BIT);
    return vxm_is_signed_integer(type) ? word ^ VXM_SIGN_BIT : word;
}

INLINE uint32_t vxm_key_word(uint32_t key, int type)
{
    if (type == VXM_FLOAT32)
        return key ^ (((key >> 31) - 1U) | VXM_SIGN_BIT);
    return vxm_word_key(key, type);
}

#ifdef __OPENCL_VERSION__

#define VXM_KERNEL_ARGUMENTS(params_type)                                                                              \
    const vxm_tile tile, const params_type params, GLOBAL const void *restrict in0, GLOBAL const void *restrict in1,   \
        GLOBAL const void *restrict in2, GLOBAL const void *restrict in3, GLOBAL const void *restrict in4,             \
        GLOBAL const void *restrict in5, GLOBAL const void *restrict table, GLOBAL void *restrict out,                 \
        GLOBAL uint32_t *partial

/* Declares `call`. Tuned variants are built for the types of the first input and the output, which are then constants.
 */
#ifdef VARIANT
#define VXM_GATHER_CALL                                                                                                \
    vxm_call call = {tile, {in0, in1, in2, in3, in4, in5}, table, out, partial};                                       \
    call.tile.in[0].type = IN_TYPE;                                                                                    \
    call.tile.out.type = OUT_TYPE
#define VXM_ENTRY(name) VARIANT
#else
#define VXM_ENTRY(name) name
#define VXM_GATHER_CALL vxm_call call = {tile, {in0, in1, in2, in3, in4, in5}, table, out, partial}
#endif

/* Launches are sliced by global offset, which get_group_id would ignore. */
INLINE int vxm_group(uint axis)
{
    const uint offset = (uint)get_global_offset(axis);
    return (int)get_group_id(axis) + (offset ? (int)(offset / (uint)get_local_size(axis)) : 0);
}

/* Outputs `count` rows that are `step` apart, as far as they lie in the tile. An epilogue's loads all come before the
 * stores, so that they are in flight together. */
INLINE void vxm_output_rows(const vxm_call *call, int x, int y, int z, uint32_t *words, int count, int step)
{
    const vxm_window *out = &call->tile.out;
    UNROLL
    for (int i = 0; i < count; i++)
        words[i] = vxm_epilogue(call, x, min(y + i * step, out->end[1] - 1), z, words[i]);
    UNROLL
    for (int i = 0; i < count; i++) {
        if (y + i * step < out->end[1])
            vxm_store_word(call->out, vxm_stored_type(call), vxm_index(out, x, y, z) + i * step * out->row, words[i]);
    }
}

/* The definitions of a specialised kernel may set fields of `fixed` to constants, as VXM_FIX_PARAMS. */
#ifdef VXM_FIX_PARAMS
#define VXM_GATHER_PARAMS(params_type)                                                                                 \
    params_type fixed = params;                                                                                        \
    VXM_FIX_PARAMS
#define VXM_PARAMS fixed
#else
#define VXM_GATHER_PARAMS(params_type)
#define VXM_PARAMS params
#endif

#define VXM_PLAIN_KERNEL(name, params_type)                                                                            \
    __kernel void VXM_ENTRY(name)(VXM_KERNEL_ARGUMENTS(params_type))                                                   \
    {                                                                                                                  \
        VXM_GATHER_CALL;                                                                                               \
        VXM_GATHER_PARAMS(params_type);                                                                                \
        const int x = tile.out.first[0] + (int)get_global_id(0);                                                       \
        const int y = tile.out.first[1] + (int)get_global_id(1);                                                       \
        if (x < tile.out.end[0] && y < tile.out.end[1])                                                                \
            name##_voxel(&call, &VXM_PARAMS, x, y, tile.out.first[2] + (int)get_global_id(2));                         \
    }

#else

#define VXM_PLAIN_KERNEL(name, params_type)                                                                            \
    INLINE void name##_voxels(const vxm_call *call, const params_type *params)                                         \
    {                                                                                                                  \
        const params_type own = *params;                                                                               \
        const vxm_window *box = &call->tile.out;                                                                       \
        for (int z = box->first[2]; z < box->end[2]; z++)                                                              \
            for (int y = box->first[1]; y < box->end[1]; y++)                                                          \
                for (int x = box->first[0]; x < box->end[0]; x++)                                                      \
                    name##_voxel(call, &own, x, y, z);                                                                 \
    }                                                                                                                  \
    static __attribute__((unused)) void name##_plain(const vxm_call *call, const void *params, void *workspace)        \
    {                                                                                                                  \
        (void)workspace;                                                                                               \
        name##_voxels(call, params);                                                                                   \
    }

#endif
#endif
