/* Formulas are numbered as in NIST's DLMF. */
#include "math/special.h"

#include "base/elementary.h"

/* The series 7.6.2 near 0, and further out the continued fraction 7.9.3, summed from its far end. */
double vxm_erfc(double x)
{
    const double size = fabs(x), square = size * size;
    if (!(size < 28))
        return x < 0 ? 2 : x > 0 ? 0 : x;
    double tail;
    if (size < 1.25) {
        double sum = 1;
        for (int n = 24; n > 0; n--)
            sum = 1 + sum * (2 * square / (2 * n + 1));
        tail = 1 - M_2_SQRTPI * size * vxm_exp(-square) * sum;
    } else {
        double below = 0;
        for (int n = 6 + (int)(100 / square); n > 0; n--)
            below = (2.0 * n - 1) * 2 * n / (2 * square + 4 * n + 1 - below);
        tail = M_2_SQRTPI * size * vxm_exp(-square) / (2 * square + 1 - below);
    }
    return x < 0 ? 2 - tail : tail;
}

/* Stirling's series 5.11.1, after the recurrence has taken x past 10. */
double vxm_log_gamma(double x)
{
    static const double terms[] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                   1.0 / 1188, -691.0 / 360360, 1.0 / 156};
    double product = 1, series = 0;
    while (x < 10)
        product *= x++;
    for (int k = 6; k >= 0; k--)
        series = series / (x * x) + terms[k];
    return (x - 0.5) * vxm_log(x) - x + VXM_LOG_ROOT_TWO_PI + series / x - (product == 1 ? 0 : vxm_log(product));
}

/* Miller's method: the recurrence 10.6.1 run downwards from any start, and scaled by the sum 10.12.4. */
static double j0_by_recurrence(double x)
{
    const double step = 2 / x;
    double odd = 0, even = 1e-100, sum = 0;
    for (int n = 2 * (int)(0.75 * x + 12); n > 0; n -= 2) {
        sum += 2 * even;
        odd = n * step * even - odd;
        even = (n - 1) * step * odd - even;
    }
    return even / (sum + even);
}

/* Hankel's expansion 10.17.3. */
static double j0_far_out(double x)
{
    const double eighth = 0.125 / x;
    double p = 1, q = 0, term = 1, sine, cosine;
    for (int k = 1; k < 30 && fabs(term) > 1e-16; k += 2) {
        term *= (2.0 * k - 1) * (2.0 * k - 1) / k * eighth;
        q -= term;
        term *= -(2.0 * k + 1) * (2.0 * k + 1) / (k + 1) * eighth;
        p += term;
    }
    vxm_sincos(x, &sine, &cosine);
    return (p * (cosine + sine) - q * (sine - cosine)) / sqrt(M_PI * x);
}

double vxm_j0(double x)
{
    x = fabs(x);
    if (x < 1e-4)
        return 1 - x * x / 4;
    return x < 18 ? j0_by_recurrence(x) : j0_far_out(x);
}

double complex vxm_phasor(double turns)
{
    double sine, cosine;
    vxm_sincos(2 * M_PI * turns, &sine, &cosine);
    return cosine + sine * I;
}

double vxm_magnitude(double complex z)
{
    return vxm_hypot(creal(z), cimag(z));
}
