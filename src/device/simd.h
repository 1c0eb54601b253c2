/* For the CPU variants of kernels. The build compiles each *_cpu.c once for every instruction set, as VXM_ISA. */
#ifndef VXM_DEVICE_SIMD_H
#define VXM_DEVICE_SIMD_H

#include "device/kernel.cl"
#include "device/kernel.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#define VXM_LANES 16
#elif defined(__AVX2__)
#include <immintrin.h>
#define VXM_LANES 8
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VXM_LANES 4
#else
#define VXM_LANES 4
#endif

/* Vectors that may sit at any address of their element. */
typedef float vxm_floats __attribute__((vector_size(4 * VXM_LANES), aligned(4), may_alias));
typedef uint32_t vxm_words __attribute__((vector_size(4 * VXM_LANES), aligned(4), may_alias));

INLINE vxm_floats vxm_fma_lanes(float a, vxm_floats b, vxm_floats c)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(_mm512_set1_ps(a), b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(_mm256_set1_ps(a), b, c);
#elif defined(__aarch64__)
    return vfmaq_n_f32(c, b, a);
#else
    for (int lane = 0; lane < VXM_LANES; lane++)
        c[lane] = vxm_fma(a, b[lane], c[lane]);
    return c;
#endif
}

INLINE vxm_words vxm_min_lanes(vxm_words a, vxm_words b)
{
#if defined(__AVX512F__)
    return (vxm_words)_mm512_min_epu32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (vxm_words)_mm256_min_epu32((__m256i)a, (__m256i)b);
#elif defined(__aarch64__)
    return vminq_u32(a, b);
#else
    const vxm_words less = (vxm_words)(a < b);
    return (a & less) | (b & ~less);
#endif
}

/* The address of a voxel. */
INLINE void *vxm_row(const void *voxels, const vxm_window *window, int x, int y, int z)
{
    return (char *)voxels + vxm_index(window, x, y, z) * vxm_voxel_bytes(window->type);
}

/* Runs the statement with `name` a constant equal to `type`, so that what it inlines is compiled for each type. */
#define VXM_TYPE_CASE(value, name, ...)                                                                                \
    case value: {                                                                                                      \
        enum { name = (value) };                                                                                       \
        __VA_ARGS__;                                                                                                   \
    } break;
#define VXM_WITH_TYPE(type, name, ...)                                                                                 \
    switch (type) {                                                                                                    \
        VXM_TYPE_CASE(VXM_UINT8, name, __VA_ARGS__)                                                                    \
        VXM_TYPE_CASE(VXM_INT8, name, __VA_ARGS__)                                                                     \
        VXM_TYPE_CASE(VXM_UINT16, name, __VA_ARGS__)                                                                   \
        VXM_TYPE_CASE(VXM_INT16, name, __VA_ARGS__)                                                                    \
        VXM_TYPE_CASE(VXM_UINT32, name, __VA_ARGS__)                                                                   \
        VXM_TYPE_CASE(VXM_INT32, name, __VA_ARGS__)                                                                    \
    default:                                                                                                           \
        VXM_TYPE_CASE(VXM_FLOAT32, name, __VA_ARGS__)                                                                  \
    }

/* Runs NAME_voxels compiled for each value of the parameters' `phase`, of which there are `count`, at most 12. */
#define VXM_PHASE_CASE(value, name, count)                                                                             \
    if ((value) < (count) && phase == (value)) {                                                                       \
        own.phase = value;                                                                                             \
        name##_voxels(&local, &own);                                                                                   \
    }
#define VXM_FOUR_PHASES(first, ...)                                                                                    \
    VXM_PHASE_CASE(first, __VA_ARGS__)                                                                                 \
    VXM_PHASE_CASE((first) + 1, __VA_ARGS__)                                                                           \
    VXM_PHASE_CASE((first) + 2, __VA_ARGS__) VXM_PHASE_CASE((first) + 3, __VA_ARGS__)
#define VXM_EACH_PHASE(name, params_type, count, call, params)                                                         \
    do {                                                                                                               \
        const vxm_call local = *(call);                                                                                \
        params_type own = *(const params_type *)(params);                                                              \
        const int phase = own.phase;                                                                                   \
        VXM_FOUR_PHASES(0, name, count) VXM_FOUR_PHASES(4, name, count) VXM_FOUR_PHASES(8, name, count)                \
    } while (0)

/* A copy of the call that no store can alias, with all inputs of one constant type. */
INLINE vxm_call vxm_typed_call(const vxm_call *call, int in_type, int out_type)
{
    vxm_call typed = *call;
    UNROLL
    for (int input = 0; input < VXM_MAX_INPUTS; input++)
        typed.tile.in[input].type = in_type;
    typed.tile.out.type = out_type;
    return typed;
}

/* Defines NAME_tuned: the plain kernel compiled for each input type TYPE, which lets the compiler vectorise it. */
#define VXM_SPECIALISED_KERNEL(name, out_type)                                                                         \
    static void name##_tuned(const vxm_call *call, const void *params, void *workspace)                                \
    {                                                                                                                  \
        (void)workspace;                                                                                               \
        VXM_WITH_TYPE(call->tile.in[0].type, TYPE, const vxm_call typed = vxm_typed_call(call, TYPE, out_type);        \
                      name##_voxels(&typed, params))                                                                   \
    }

#define VXM_JOIN(a, b) a##b
#define VXM_VARIANTS_FOR(prefix, isa) VXM_JOIN(prefix, isa)
/* Exports NAME_plain and NAME_tuned for this instruction set. */
#define VXM_CPU_VARIANTS(name)                                                                                         \
    const vxm_cpu_variants VXM_VARIANTS_FOR(vxm_##name##_, VXM_ISA) = {name##_plain, name##_tuned}

#endif
