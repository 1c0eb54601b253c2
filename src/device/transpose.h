/* Transposing squares of words in vector registers, for the CPU variants of kernels. */
#ifndef VXM_DEVICE_TRANSPOSE_H
#define VXM_DEVICE_TRANSPOSE_H

#include "device/simd.h"

/* The lanes of the low or the high halves of a and b, in turns. */
INLINE vxm_words vxm_interleave(vxm_words a, vxm_words b, int high)
{
#if defined(__AVX512F__)
    const vxm_words order = (vxm_words){0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23} + (high ? 8U : 0U);
    return (vxm_words)_mm512_permutex2var_epi32((__m512i)a, (__m512i)order, (__m512i)b);
#elif defined(__AVX2__)
    const __m256i even = _mm256_unpacklo_epi32((__m256i)a, (__m256i)b);
    const __m256i odd = _mm256_unpackhi_epi32((__m256i)a, (__m256i)b);
    return (vxm_words)(high ? _mm256_permute2x128_si256(even, odd, 0x31) : _mm256_permute2x128_si256(even, odd, 0x20));
#elif defined(__aarch64__)
    return high ? vzip2q_u32(a, b) : vzip1q_u32(a, b);
#else
    return high ? (vxm_words){a[2], b[2], a[3], b[3]} : (vxm_words){a[0], b[0], a[1], b[1]};
#endif
}

/* A square of as many rows as there are lanes. Pitches are in words. */
static void vxm_transpose(void *to, int64_t to_pitch, const void *from, int64_t from_pitch)
{
    vxm_words rows[VXM_LANES];
    UNROLL
    for (int i = 0; i < VXM_LANES; i++)
        rows[i] = *(const vxm_words *)((const uint32_t *)from + i * from_pitch);
    UNROLL
    for (int round = 1; round < VXM_LANES; round *= 2) {
        vxm_words mixed[VXM_LANES];
        UNROLL
        for (int i = 0; i < VXM_LANES; i++)
            mixed[i] = vxm_interleave(rows[i / 2], rows[i / 2 + VXM_LANES / 2], i % 2);
        UNROLL
        for (int i = 0; i < VXM_LANES; i++)
            rows[i] = mixed[i];
    }
    UNROLL
    for (int i = 0; i < VXM_LANES; i++)
        *(vxm_words *)((uint32_t *)to + i * to_pitch) = rows[i];
}

#endif
