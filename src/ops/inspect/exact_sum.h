/* Sums of doubles with no rounding, and so the same in any order: one integer for each exponent. */
#ifndef VXM_OPS_INSPECT_EXACT_SUM_H
#define VXM_OPS_INSPECT_EXACT_SUM_H

#include <math.h>
#include <stdint.h>
#include <string.h>

enum { VXM_EXPONENTS = 2047 };
__extension__ typedef __int128 vxm_wide;

/* Starts as zeros. Holds 2^74 terms. */
typedef struct vxm_exact_sum {
    vxm_wide mantissas[VXM_EXPONENTS];
    double not_finite;
} vxm_exact_sum;

static inline void vxm_exact_add(vxm_exact_sum *sum, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const int exponent = (int)(bits >> 52 & 2047);
    const int64_t mantissa = (int64_t)(bits << 12 >> 12 | (uint64_t)(exponent != 0) << 52);
    if (exponent == VXM_EXPONENTS)
        sum->not_finite += value;
    else
        sum->mantissas[exponent ? exponent : 1] += bits >> 63 ? -mantissa : mantissa;
}

static inline void vxm_exact_merge(vxm_exact_sum *sum, const vxm_exact_sum *more)
{
    for (int exponent = 0; exponent < VXM_EXPONENTS; exponent++)
        sum->mantissas[exponent] += more->mantissas[exponent];
    sum->not_finite += more->not_finite;
}

/* From the top exponent down, exactly until 100 bits are gathered; what lies below then adds as rounded terms. */
static inline double vxm_exact_value(const vxm_exact_sum *sum)
{
    const vxm_wide enough = (vxm_wide)1 << 100;
    vxm_wide gathered = 0;
    int exponent = VXM_EXPONENTS;
    while (exponent > 1 && gathered < enough && gathered > -enough)
        gathered = 2 * gathered + sum->mantissas[--exponent];
    for (int lower = exponent - 1; lower >= 1 && exponent - lower < 120; lower--)
        gathered += sum->mantissas[lower] >> (exponent - lower);
    return ldexp((double)gathered, exponent - 1075) + sum->not_finite;
}

#endif
