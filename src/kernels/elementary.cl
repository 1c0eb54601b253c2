/* exp, log, pow, trigonometry and the remainder from correctly rounded operations alone, so that every device gives the
 * same bits. All but the remainder are free of branches, and a compiler can vectorise them. */
#ifndef VXM_KERNELS_ELEMENTARY_CL
#define VXM_KERNELS_ELEMENTARY_CL

#include "device/kernel.cl"

#define VXM_INFINITY vxm_bits_float(0x7f800000U)
#define VXM_NAN vxm_bits_float(VXM_NAN_BITS)
#define VXM_LN2_HIGH 0.693145751953125F /* short, so that its product with an exponent is exact */
#define VXM_LN2_LOW 1.42860682e-6F

/* A number as the sum of two floats. */
typedef struct vxm_pair {
    float high, low;
} vxm_pair;

INLINE float vxm_abs(float x)
{
    return vxm_bits_float(vxm_float_bits(x) & ~VXM_SIGN_BIT);
}

INLINE float vxm_with_sign(float x, float sign)
{
    return vxm_bits_float((vxm_float_bits(x) & ~VXM_SIGN_BIT) | (vxm_float_bits(sign) & VXM_SIGN_BIT));
}

INLINE float vxm_floor(float x)
{
    const float nearest = vxm_rint(x);
    return nearest > x ? nearest - 1 : nearest;
}

/* For exponents from -126 to 127. */
INLINE float vxm_power_of_two(int exponent)
{
    return vxm_bits_float((uint32_t)(exponent + 127) << 23);
}

/* sqrt(x^2 + y^2 + z^2). Where the squares would leave the floats, all three are first scaled by a power of two. */
INLINE float vxm_length(float x, float y, float z)
{
    const float wider = vxm_abs(x) > vxm_abs(y) ? vxm_abs(x) : vxm_abs(y);
    const float largest = wider > vxm_abs(z) ? wider : vxm_abs(z);
    const float scale = largest > 0x1p60F ? 0x1p-70F : largest < 0x1p-40F ? 0x1p90F : 1;
    const float back = vxm_bits_float(0x7f000000U - vxm_float_bits(scale));
    const float a = x * scale, b = y * scale, c = z * scale;
    return vxm_sqrt(a * a + b * b + c * c) * back;
}

/* Exact if the exponent of a is not below that of b. */
INLINE vxm_pair vxm_pair_sum(float a, float b)
{
    const vxm_pair sum = {a + b, (a - (a + b)) + b};
    return sum;
}

/* exp(x + low) = 2^n exp(r), with |r| <= ln 2 / 2 and Taylor's series. */
INLINE float vxm_exp_of_pair(float x, float low)
{
    const bool usual = vxm_abs(x) < 120;
    const float safe = usual ? x : 0;
    const float n = vxm_rint(safe * 1.44269504F);
    const vxm_pair r = vxm_pair_sum(vxm_fma(n, -VXM_LN2_HIGH, safe), vxm_fma(n, -VXM_LN2_LOW, low));
    float series = vxm_fma(r.high, 1.0F / 40320, 1.0F / 5040);
    series = vxm_fma(r.high, series, 1.0F / 720);
    series = vxm_fma(r.high, series, 1.0F / 120);
    series = vxm_fma(r.high, series, 1.0F / 24);
    series = vxm_fma(r.high, series, 1.0F / 6);
    series = vxm_fma(r.high, series, 0.5F);
    const vxm_pair linear = vxm_pair_sum(1, r.high);
    const float near_one = linear.high + vxm_fma(r.high * r.high, series, vxm_fma(r.low, linear.high, linear.low));
    const int part = (int)n / 2;
    const float result = near_one * vxm_power_of_two(part) * vxm_power_of_two((int)n - part);
    return usual ? result : x < 0 ? 0 : x * VXM_INFINITY;
}

INLINE float vxm_expf(float x)
{
    return vxm_exp_of_pair(x, 0);
}

/* For finite x > 0: returns f and sets n, where x = 2^n (1 + f) and 1 + f is within a factor sqrt 2 of 1. Then
 * log x = n ln 2 + 2 atanh s, with s = f / (2 + f). */
INLINE float vxm_log_reduce(float x, float *n)
{
    const bool tiny = x < 0x1p-126F;
    const uint32_t root_half = 0x3f3504f3U;
    const uint32_t bits = vxm_float_bits(tiny ? x * 0x1p24F : x) + (0x3f800000U - root_half);
    *n = (float)((int)(bits >> 23) - (tiny ? 151 : 127));
    return vxm_bits_float((bits & 0x7fffffU) + root_half) - 1;
}

/* (2 atanh s - 2 s) / s^3 */
INLINE float vxm_log_series(float square)
{
    const float last = vxm_fma(square, vxm_fma(square, 2.0F / 11, 2.0F / 9), 2.0F / 7);
    return vxm_fma(square, vxm_fma(square, last, 2.0F / 5), 2.0F / 3);
}

INLINE float vxm_log_or_special(float x, float logarithm)
{
    return ((x > 0) & (x < VXM_INFINITY)) ? logarithm : x == 0 ? -VXM_INFINITY : x < 0 ? VXM_NAN : x;
}

/* For finite x > 0. With h = f^2 / 2, 2 s = f - h + s h, so the rounding of s touches only the smallest term. */
INLINE float vxm_finite_log(float x)
{
    float n;
    const float f = vxm_log_reduce(x, &n);
    const float s = f / (2 + f);
    const float h = 0.5F * f * f;
    const float rest = vxm_fma(s, vxm_fma(s * s, vxm_log_series(s * s), h), n * VXM_LN2_LOW) - h;
    return vxm_fma(n, VXM_LN2_HIGH, f + rest);
}

INLINE float vxm_logf(float x)
{
    return vxm_log_or_special(x, vxm_finite_log(x));
}

/* The logarithm to about 29 bits. */
INLINE vxm_pair vxm_log_pair(float x)
{
    float n;
    const float f = vxm_log_reduce(x, &n);
    const vxm_pair below = vxm_pair_sum(2, f);
    const float inverse = 1 / below.high;
    const float s = f * inverse;
    const float s_low = vxm_fma(-s, below.low, vxm_fma(-s, below.high, f)) * inverse;
    const float square = s * s;
    const float rest = vxm_fma(square * s, vxm_log_series(square), s_low * vxm_fma(2.0F, square, 2.0F));
    const vxm_pair most = vxm_pair_sum(n * VXM_LN2_HIGH, 2 * s);
    return vxm_pair_sum(most.high, vxm_fma(n, VXM_LN2_LOW, most.low) + rest);
}

/* The natural logarithm times high + low. */
INLINE float vxm_log_times(float x, float high, float low)
{
    const vxm_pair natural = vxm_log_pair(x);
    return vxm_log_or_special(x, vxm_fma(natural.high, high, vxm_fma(natural.high, low, natural.low * high)));
}

/* With the special cases of C's pow. */
INLINE float vxm_powf(float x, float y)
{
    const float size = vxm_abs(x);
    const bool usual = (size > 0) & (size < VXM_INFINITY);
    const vxm_pair natural = vxm_log_pair(size);
    const float product = y * (usual ? natural.high : size == 0 ? -VXM_INFINITY : size);
    const float found = vxm_exp_of_pair(product, vxm_fma(y, natural.low, vxm_fma(y, natural.high, -product)));
    const float magnitude = ((y == 0) | (size == 1)) ? 1 : found;
    const bool whole = vxm_rint(y) == y;
    const bool odd = whole & (vxm_rint(0.5F * y) != 0.5F * y);
    return odd ? vxm_with_sign(magnitude, x) : ((x < 0) & usual & !whole) ? VXM_NAN : magnitude;
}

/* sin(x + quarters pi / 2), by Taylor's series about the nearest multiple of pi / 2, which three floats hold. Past 2^22
 * a float has no digit left for the phase, and the result is NaN. */
INLINE float vxm_turned_sine(float x, int quarters)
{
    const bool usual = vxm_abs(x) <= 0x1p22F;
    const float safe = usual ? x : 0;
    const float n = vxm_rint(safe * 0.636619772F);
    const float r = vxm_fma(n, 1.71512451e-15F, vxm_fma(n, 4.37113883e-8F, vxm_fma(n, -1.57079637F, safe)));
    const float s = r * r;
    const float odd = vxm_fma(
        s, vxm_fma(s, vxm_fma(s, vxm_fma(s, -1.0F / 39916800.0F, 1.0F / 362880), -1.0F / 5040), 1.0F / 120), -1.0F / 6);
    const float even =
        vxm_fma(s, vxm_fma(s, vxm_fma(s, vxm_fma(s, -1.0F / 3628800, 1.0F / 40320), -1.0F / 720), 1.0F / 24), -0.5F);
    const int turns = (int)n + quarters;
    const float wave = turns & 1 ? vxm_fma(s, even, 1.0F) : vxm_fma(r * s, odd, r);
    return usual ? (turns & 2 ? -wave : wave) : VXM_NAN;
}

/* With the special cases of C's atan2. The ratio is brought below tan(pi / 8), where the series has ten terms. */
INLINE float vxm_atan2f(float y, float x)
{
    const bool steep = vxm_abs(y) > vxm_abs(x);
    const float shorter = steep ? vxm_abs(x) : vxm_abs(y), longer = steep ? vxm_abs(y) : vxm_abs(x);
    const float ratio = shorter == longer ? (longer == 0 ? 0.0F : 1.0F) : shorter / longer;
    const bool turned = ratio > 0.414213562F;
    const float t = turned ? (ratio - 1) / (ratio + 1) : ratio;
    float series = 0;
    UNROLL
    for (int k = 9; k > 0; k--)
        series = vxm_fma(t * t, series, (k % 2 ? -1.0F : 1.0F) / (float)(2 * k + 1));
    const float near = vxm_fma(t * t * t, series, t);
    const float octant = turned ? 0.785398185F + (near - 2.18556941e-8F) : near;
    const float quadrant = steep ? 1.57079637F - (octant + 4.37113883e-8F) : octant;
    return vxm_with_sign(vxm_float_bits(x) >> 31 ? 3.14159274F - (quadrant + 8.74227766e-8F) : quadrant, y);
}

/* The remainder of positive numbers, which is exact if their quotient is at most 2^20. */
INLINE float vxm_near_remainder(float x, float y)
{
    const float rest = vxm_fma(-vxm_rint(x / y), y, x);
    return rest + vxm_bits_float(vxm_float_bits(y) & (0U - (uint32_t)(rest < 0)));
}

/* Python's %, which has the divisor's sign. A huge quotient first loses 20 bits at a time. */
INLINE float vxm_remainder(float x, float y)
{
    const float divisor = vxm_abs(y);
    float rest = vxm_abs(x);
    if (!(rest < VXM_INFINITY && divisor > 0))
        return VXM_NAN;
    while (rest > divisor * 0x1p20F) {
        float multiple = divisor;
        while (rest > multiple * 0x1p20F)
            multiple *= 0x1p20F;
        rest = vxm_near_remainder(rest, multiple);
    }
    rest = rest < divisor ? rest : vxm_near_remainder(rest, divisor);
    return vxm_with_sign((x < 0) != (y < 0) && rest != 0 ? divisor - rest : rest, y);
}

/* Python's //, which agrees with that remainder. */
INLINE float vxm_quotient(float x, float y)
{
    const float rest = vxm_remainder(vxm_abs(x), vxm_abs(y));
    const float toward_zero = vxm_with_sign(vxm_rint((vxm_abs(x) - rest) / vxm_abs(y)), x / y);
    return y == 0 ? x / y : (x < 0) != (y < 0) && rest != 0 ? toward_zero - 1 : toward_zero;
}

#endif
