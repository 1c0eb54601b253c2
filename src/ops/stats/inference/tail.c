/* The fit is by moments (Hosking and Wallis, 1987), whose shape is positive for a tail that ends. */
#include "ops/stats/inference/tail.h"

#include "base/elementary.h"

#include <math.h>

enum { FIRST_PERCENTILE = 75, FEWEST_IN_TAIL = 20 };
#define LEAST_TAIL 1e-6 /* of a maximum beyond the fitted end, which moments allow */

static double survival(const vxm_tail *tail, double score)
{
    const double excess = (score - tail->from) / tail->scale;
    if (tail->shape * excess >= 1)
        return 0;
    return vxm_exp(tail->shape != 0 ? vxm_log1p(-tail->shape * excess) / tail->shape : -excess);
}

double vxm_tail_probability(const vxm_tail *tail, double score)
{
    return tail->share * survival(tail, score);
}

/* At the level 0.05: a parabola through those of Choulakian and Stephens (2001) for shapes from -0.5 to 0.5. */
static double critical_value(double shape)
{
    const double k = fmin(fmax(shape, -0.5), 0.5);
    return 0.972 + k * (0.49 + 0.41 * k);
}

static double anderson_darling(const vxm_tail *tail, const float *values, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        const double below = 1 - survival(tail, values[i]), above = survival(tail, values[count - 1 - i]);
        sum += (double)(2 * i + 1) * vxm_log(fmax(below, LEAST_TAIL) * fmax(above, LEAST_TAIL));
    }
    return -(double)count - sum / (double)count;
}

static bool fit_from(const float *values, int64_t count, vxm_tail *tail)
{
    double mean = 0, variance = 0;
    tail->from = ((double)values[-1] + values[0]) / 2;
    for (int64_t i = 0; i < count; i++)
        mean += (values[i] - tail->from) / (double)count;
    for (int64_t i = 0; i < count; i++)
        variance += vxm_square(values[i] - tail->from - mean) / (double)(count - 1);
    tail->shape = (mean * mean / variance - 1) / 2;
    tail->scale = mean * (tail->shape + 1);
    return variance > 0 && anderson_darling(tail, values, count) < critical_value(tail->shape);
}

bool vxm_fit_tail(const float *sorted, int64_t count, vxm_tail *tail)
{
    for (int percentile = FIRST_PERCENTILE; percentile < 100; percentile++) {
        int64_t first = count * percentile / 100;
        while (first > 0 && first < count && sorted[first] == sorted[first - 1])
            first++;
        tail->share = (double)(count - first) / (double)count;
        if (count - first >= FEWEST_IN_TAIL && fit_from(sorted + first, count - first, tail))
            return true;
    }
    *tail = (vxm_tail){0};
    return false;
}
