/* Tail probabilities through the incomplete beta function. Formulas are numbered as in NIST's DLMF. */
#include "math/distributions.h"

#include "base/elementary.h"
#include "math/special.h"

#include <math.h>
#include <stdbool.h>

enum { MOST_TERMS = 100000, MOST_NEWTON_STEPS = 50 };

static double away_from_zero(double x)
{
    return fabs(x) < 1e-300 ? 1e-300 : x;
}

/* log I_x(a, b) for x = 1 / (1 + odds), by the continued fraction 8.17.22 and Lentz's method. */
static double log_beta_fraction(double odds, double a, double b)
{
    const double x = 1 / (1 + odds);
    double fraction = 1, above = 1, below = 0;
    for (int term = 1; term < MOST_TERMS; term++) {
        const int m = term / 2;
        const double d = (term % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x / ((a + term - 1) * (a + term));
        above = away_from_zero(1 + d / above);
        below = 1 / away_from_zero(1 + d * below);
        fraction *= above * below;
        if (fabs(above * below - 1) < 1e-15)
            break;
    }
    return vxm_log_gamma(a + b) - vxm_log_gamma(a) - vxm_log_gamma(b) - a * vxm_log1p(odds) - b * vxm_log1p(1 / odds) -
           vxm_log(a * fraction);
}

/* The fraction converges quickly only below the mean. */
static double log_beta(double odds, double a, double b)
{
    if (odds > (b + 1) / (a + 1))
        return log_beta_fraction(odds, a, b);
    return odds > 0 ? vxm_log1p(-vxm_exp(log_beta_fraction(1 / odds, b, a))) : 0;
}

double vxm_log_f_tail(double f, double rank, double freedom)
{
    return log_beta(f * rank / freedom, freedom / 2, rank / 2);
}

double vxm_log_t_tail(double t, double freedom)
{
    const double beyond = vxm_log_f_tail(t * t, 1, freedom) - M_LN2;
    return t >= 0 ? beyond : vxm_log1p(-vxm_exp(beyond));
}

/* The logarithm of the normal tail over the density. Past 30, erfc nears underflow and the series 7.12.1 takes over. */
static double log_mills_ratio(double z)
{
    if (z < 30)
        return vxm_log(vxm_erfc(z * M_SQRT1_2) / 2) + z * z / 2 + VXM_LOG_ROOT_TWO_PI;
    const double w = 1 / (z * z);
    return vxm_log((1 - w * (1 - 3 * w * (1 - 5 * w * (1 - 7 * w)))) / z);
}

/* The logarithm of the tail is concave, so Newton's method descends to the root. */
double vxm_z_of_log_tail(double log_tail)
{
    double z = sqrt(-2 * log_tail);
    for (int i = 0; i < MOST_NEWTON_STEPS; i++) {
        const double ratio = log_mills_ratio(z);
        const double step = (ratio - z * z / 2 - VXM_LOG_ROOT_TWO_PI - log_tail) * vxm_exp(ratio);
        z += step;
        if (fabs(step) < 1e-13 * (1 + z))
            break;
    }
    return z;
}

double vxm_t_to_z(double t, double freedom)
{
    return t == 0 ? 0 : copysign(vxm_z_of_log_tail(vxm_log_t_tail(fabs(t), freedom)), t);
}

double vxm_f_to_z(double f, double rank, double freedom)
{
    if (f <= 0)
        return -INFINITY;
    const double upper = vxm_log_f_tail(f, rank, freedom);
    return upper < -M_LN2 ? vxm_z_of_log_tail(upper) : -vxm_z_of_log_tail(vxm_log_f_tail(1 / f, freedom, rank));
}

/* Both tails are sums of Poisson's terms. The smaller one is summed, from its largest term on. */
double vxm_chi_square_to_z(double x, int half_freedom)
{
    const double mean = x / 2;
    const bool upper = mean > half_freedom - 1.0 / 3;
    double log_first = -mean, sum = 0, term = 1;
    for (int j = 1; j <= half_freedom - upper; j++)
        log_first += vxm_log(mean / j);
    for (int j = half_freedom - upper; term > 1e-17 * sum; j += upper ? -1 : 1) {
        sum += term;
        term *= upper ? j / mean : mean / (j + 1);
    }
    return (upper ? 1 : -1) * vxm_z_of_log_tail(log_first + vxm_log(sum));
}

void vxm_cubic_through_thirds(const double values[4], float cubic[4])
{
    const double *z = values;
    const double first = z[1] - z[0], second = z[2] - 2 * z[1] + z[0], third = z[3] - 3 * (z[2] - z[1]) - z[0];
    cubic[0] = (float)z[0];
    cubic[1] = (float)(3 * first - 1.5 * second + third);
    cubic[2] = (float)(4.5 * (second - third));
    cubic[3] = (float)(4.5 * third);
}
