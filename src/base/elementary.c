/* Each function reduces its argument and sums a Taylor series, with the leading terms in pairs of doubles (Dekker
 * 1971). */
#include "base/elementary.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The number high + low, where high is that sum rounded. */
typedef struct pair {
    double high, low;
} pair;

static const pair LN2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
static const pair LN10 = {0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53};
static const pair HALF_PI = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54};
static const pair THIRD = {0x1.5555555555555p-2, 0x1.5555555555555p-56};
#define HALF_PI_REST (-0x1.f1976b7ed8fbcp-110)

static inline pair exact_sum(double a, double b)
{
    const double sum = a + b, of_b = sum - a;
    return (pair){sum, (a - (sum - of_b)) + (b - of_b)};
}

/* For |a| >= |b|. */
static inline pair ordered_sum(double a, double b)
{
    const double sum = a + b;
    return (pair){sum, b - (sum - a)};
}

static inline pair halves(double x)
{
    const double spread = x * (0x1p27 + 1), high = spread - (spread - x);
    return (pair){high, x - high};
}

static inline pair exact_product(double a, double b)
{
    const pair p = halves(a), q = halves(b);
    const double product = a * b;
    return (pair){product, (p.high * q.high - product) + p.high * q.low + p.low * q.high + p.low * q.low};
}

static inline pair add(pair a, pair b)
{
    const pair sum = exact_sum(a.high, b.high);
    return exact_sum(sum.high, sum.low + (a.low + b.low));
}

static inline pair multiply(pair a, pair b)
{
    const pair product = exact_product(a.high, b.high);
    return ordered_sum(product.high, product.low + (a.high * b.low + a.low * b.high));
}

/* By a power of two, or its negative. */
static inline pair scale(pair a, double factor)
{
    return (pair){a.high * factor, a.low * factor};
}

static inline pair single(double x)
{
    return (pair){x, 0};
}

static inline pair divide(pair a, pair b)
{
    const double first = a.high / b.high;
    return ordered_sum(first, add(a, multiply(b, single(-first))).high / b.high);
}

static const double INVERSE_FACTORIAL[] = {1,
                                           1,
                                           1 / 2.0,
                                           1 / 6.0,
                                           1 / 24.0,
                                           1 / 120.0,
                                           1 / 720.0,
                                           1 / 5040.0,
                                           1 / 40320.0,
                                           1 / 362880.0,
                                           1 / 3628800.0,
                                           1 / 39916800.0,
                                           1 / 479001600.0,
                                           1 / 6227020800.0,
                                           1 / 87178291200.0,
                                           1 / 1307674368000.0,
                                           1 / 20922789888000.0,
                                           1 / 355687428096000.0,
                                           1 / 6402373705728000.0,
                                           1 / 121645100408832000.0,
                                           1 / 2432902008176640000.0};

/* The sum of x^k / (first + k step)!, for factorials up to `last`. */
static inline double taylor_tail(double x, int first, int last, int step)
{
    double sum = 0;
    for (int n = last; n >= first; n -= step)
        sum = sum * x + INVERSE_FACTORIAL[n];
    return sum;
}

/* For |x| < 2^51. */
static inline double nearest_whole(double x)
{
    return (x + 0x1.8p52) - 0x1.8p52;
}

/* For exponents of normal numbers. */
static inline double power_of_two(int exponent)
{
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* exp(x) = 2^n exp(r), with |r| <= ln 2 / 2. */
static double exp_of(pair x)
{
    if (!(fabs(x.high) < 750))
        return x.high < 0 ? 0 : x.high + INFINITY;
    const double n = nearest_whole(x.high / LN2.high);
    const pair r = add(x, multiply(LN2, single(-n))), square = multiply(r, r);
    const double tail = square.high * r.high * taylor_tail(r.high, 3, 16, 1);
    const pair sum = add(single(1), add(r, add(scale(square, 0.5), single(tail))));
    return sum.high * power_of_two((int)n / 2) * power_of_two((int)n - (int)n / 2);
}

double vxm_exp(double x)
{
    return exp_of(single(x));
}

static bool has_finite_log(double x)
{
    return x > 0 && x < INFINITY;
}

static double other_log(double x)
{
    return x == 0 ? -INFINITY : x > 0 ? x : NAN;
}

/* log(2^n m) = n ln 2 + 2 atanh(s), with s = (m - 1) / (m + 1) and m within a factor sqrt(2) of 1. */
static pair log_of(double x)
{
    int n;
    double m = frexp(x, &n), tail = 0;
    if (m < M_SQRT1_2) {
        m *= 2;
        n--;
    }
    const pair s = divide(single(m - 1), exact_sum(m, 1)), square = multiply(s, s);
#pragma GCC unroll 16
    for (int k = 27; k >= 5; k -= 2)
        tail = (tail + 1.0 / k) * square.high;
    const pair half = add(s, multiply(multiply(s, square), add(THIRD, single(tail))));
    return add(multiply(LN2, single(n)), scale(half, 2));
}

double vxm_log(double x)
{
    return has_finite_log(x) ? log_of(x).high : other_log(x);
}

double vxm_log1p(double x)
{
    if (!has_finite_log(1 + x))
        return other_log(1 + x);
    const pair sum = exact_sum(1, x), share = divide(single(sum.low), single(fmin(sum.high, 0x1p900)));
    return add(log_of(sum.high), add(share, single(-share.high * share.high / 2))).high;
}

double vxm_log2(double x)
{
    return has_finite_log(x) ? divide(log_of(x), LN2).high : other_log(x);
}

double vxm_log10(double x)
{
    return has_finite_log(x) ? divide(log_of(x), LN10).high : other_log(x);
}

/* The special cases are those of C's pow. */
double vxm_pow(double x, double y)
{
    if (y == 0 || x == 1)
        return 1;
    if (y == 2 || isnan(x) || isnan(y))
        return y == 2 ? x * x : NAN;
    const bool whole = floor(y) == y;
    const double size = fabs(x), sign = whole && floor(y / 2) != y / 2 ? copysign(1, x) : 1;
    if (x < 0 && isfinite(x) && !whole)
        return NAN;
    if (size == 1)
        return sign;
    if (!has_finite_log(size) || fabs(y) > 0x1p64)
        return sign * ((size > 1) == (y > 0) ? INFINITY : 0);
    return sign * exp_of(multiply(log_of(size), single(y)));
}

double vxm_hypot(double x, double y)
{
    const double large = fmax(fabs(x), fabs(y));
    if (!isfinite(x) || !isfinite(y) || large == 0)
        return isinf(large) ? large : fabs(x) + fabs(y);
    const double unit = large > 0x1p400 ? 0x1p600 : large < 0x1p-400 ? 0x1p-600 : 1;
    const pair sum = add(exact_product(x / unit, x / unit), exact_product(y / unit, y / unit));
    const double root = sqrt(sum.high);
    return unit * (root + add(sum, exact_product(root, -root)).high / (2 * root));
}

/* The angle is n quarter turns and r, with |r| <= pi / 4. */
static void sincos_of(double angle, pair *sine, pair *cosine)
{
    angle = fabs(angle) < 0x1p50 ? angle : fmod(angle, 4 * HALF_PI.high);
    const double n = nearest_whole(angle / HALF_PI.high);
    pair r = add(single(angle), exact_product(-n, HALF_PI.high));
    r = add(add(r, exact_product(-n, HALF_PI.low)), single(-n * HALF_PI_REST));
    const pair square = multiply(r, r), sixth = scale(THIRD, -0.5), twenty_fourth = scale(THIRD, 0.125);
    const double q = square.high;
    const pair odd = add(r, multiply(multiply(r, square), add(sixth, single(q * taylor_tail(-q, 5, 19, 2)))));
    const pair fourth = multiply(square, add(twenty_fourth, single(-q * taylor_tail(-q, 6, 20, 2))));
    const pair even = add(single(1), multiply(square, add(single(-0.5), fourth)));
    const int quarter = isnan(n) ? 0 : (int)((int64_t)n & 3);
    *sine = scale(quarter & 1 ? even : odd, quarter & 2 ? -1 : 1);
    *cosine = scale(quarter & 1 ? odd : even, (quarter + 1) & 2 ? -1 : 1);
}

void vxm_sincos(double angle, double *sine, double *cosine)
{
    pair s, c;
    sincos_of(angle, &s, &c);
    *sine = angle == 0 ? angle : s.high;
    *cosine = c.high;
}

double vxm_sin(double angle)
{
    double sine, cosine;
    vxm_sincos(angle, &sine, &cosine);
    return sine;
}

double vxm_cos(double angle)
{
    double sine, cosine;
    vxm_sincos(angle, &sine, &cosine);
    return cosine;
}

/* Each step adds the tangent of what is missing, which triples the correct digits of a guess. */
double vxm_atan2(double y, double x)
{
    if (y == 0 || isnan(x) || isnan(y))
        return isnan(x + y) ? NAN : copysign(signbit(x) ? M_PI : 0, y);
    const int exponent = ilogb(fmax(fabs(x), fabs(y)));
    const double up = ldexp(fabs(y), -exponent), along = ldexp(x, -exponent);
    const double ratio = fmin(up, fabs(along)) / fmax(up, fabs(along));
    double angle = ratio / (1 + 0.28 * ratio * ratio);
    angle = up > fabs(along) ? M_PI_2 - angle : angle;
    angle = along < 0 ? M_PI - angle : angle;
    for (int step = 0; step < 2; step++) {
        pair s, c;
        sincos_of(angle, &s, &c);
        angle += add(multiply(c, single(up)), multiply(s, single(-along))).high / (along * c.high + up * s.high);
    }
    return copysign(angle, y);
}
