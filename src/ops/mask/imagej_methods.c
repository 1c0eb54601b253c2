/* Each method splits the histogram after a bin. Where it scores the splits, the first of the best wins. */
#include "ops/mask/imagej_methods.h"

#include "base/elementary.h"

#include <stdbool.h>
#include <string.h>

enum { BINS = VXM_IMAGEJ_BINS, LAST = BINS - 1, MOST_ITERATIONS = 10000 };

typedef struct histogram {
    double of[BINS], total;
    int first, last; /* that hold voxels */
} histogram;

/* Some bins: their voxels, and the mean and the variance of their numbers. */
typedef struct side {
    double count, mean, variance;
} side;

static side side_of(const histogram *h, int first, int last)
{
    double count = 0, sum = 0, squares = 0;
    for (int bin = first; bin <= last; bin++) {
        count += h->of[bin];
        sum += h->of[bin] * bin;
        squares += h->of[bin] * bin * bin;
    }
    return (side){count, sum / count, squares / count - vxm_square(sum / count)};
}

static void find_ends(histogram *h)
{
    for (h->first = 0; h->first < LAST && h->of[h->first] == 0;)
        h->first++;
    for (h->last = LAST; h->last > 0 && h->of[h->last] == 0;)
        h->last--;
    h->total = side_of(h, 0, LAST).count;
}

static int peak_of(const histogram *h, int but)
{
    int peak = but == 0;
    for (int bin = 0; bin < BINS; bin++)
        peak = bin != but && h->of[bin] > h->of[peak] ? bin : peak;
    return peak;
}

static int best_split(const histogram *h, double (*score)(const histogram *h, int split), int first, int last)
{
    double best = -INFINITY;
    int found = -1;
    for (int split = first; split <= last; split++) {
        const double merit = score(h, split);
        found = merit > best ? split : found;
        best = merit > best ? merit : best;
    }
    return found;
}

static int best_inner_split(const histogram *h, double (*score)(const histogram *h, int split))
{
    return best_split(h, score, h->first, h->last - 1);
}

/* Ridler and Calvard 1978, without the two end bins: the first split that is near the midpoint of the two means. */
static int ij_isodata(const histogram *given)
{
    histogram h = *given;
    h.of[0] = h.of[LAST] = 0;
    find_ends(&h);
    if (h.first >= h.last)
        return BINS / 2;
    for (int split = h.first;; split++) {
        const double midpoint = (side_of(&h, 0, split).mean + side_of(&h, split + 1, LAST).mean) / 2;
        if (split + 2 > midpoint || split + 2 >= h.last)
            return (int)floor(midpoint + 0.5);
    }
}

/* The same, once a peak that dwarfs all other bins is cut down. */
static int imagej_default(const histogram *given)
{
    histogram h = *given;
    const int peak = peak_of(&h, -1);
    const double second = h.of[peak_of(&h, peak)];
    if (h.of[peak] > 2 * second)
        h.of[peak] = floor(1.5 * second);
    return ij_isodata(&h);
}

/* The same in whole numbers, with the split's own bin on neither side. */
static int isodata(const histogram *h)
{
    int split = 2;
    while (split < LAST && h->of[split - 1] == 0)
        split++;
    for (; split < LAST; split++) {
        if (split == floor((floor(side_of(h, 0, split - 1).mean) + floor(side_of(h, split + 1, LAST).mean)) / 2 + 0.5))
            return split;
    }
    return -1;
}

/* Huang and Wang 1995: how little doubt there is that each bin belongs to its side's mean. */
static double crispness(const histogram *h, int split)
{
    const double means[] = {side_of(h, 0, split).mean, side_of(h, split + 1, LAST).mean};
    double doubt = 0;
    for (int bin = h->first; bin <= h->last; bin++) {
        const double share = 1 / (1 + fabs(bin - means[bin > split]) / (h->last - h->first));
        if (h->of[bin] > 0 && share <= 0.999999)
            doubt -= h->of[bin] * (share * vxm_log(share) + (1 - share) * vxm_log(1 - share));
    }
    return -doubt;
}

/* A split that leaves one side empty competes too, and comes first. */
static int huang(const histogram *h)
{
    return best_split(h, crispness, 0, LAST);
}

/* Prewitt and Mendelsohn 1966: averages the bins from `first` to `last` by threes, until just two peaks remain. False
 * if they never do. */
static bool smooth_to_two_peaks(histogram *h, int first, int last, int peaks[2])
{
    for (int iteration = 0; iteration <= MOST_ITERATIONS; iteration++) {
        double padded[BINS + 2] = {0};
        int count = 0;
        for (int bin = first + 1; bin < last; bin++) {
            if (h->of[bin] > h->of[bin - 1] && h->of[bin] > h->of[bin + 1])
                peaks[count++ % 2] = bin;
        }
        if (count == 2)
            return true;
        memcpy(padded + 1, h->of, sizeof h->of);
        for (int bin = first; bin <= last; bin++)
            h->of[bin] = (padded[bin] + padded[bin + 1] + padded[bin + 2]) / 3;
    }
    return false;
}

/* Without the empty bins at the ends, as in CLIJ2 and in ImageJ before 1.54g. */
static int intermodes(const histogram *given)
{
    histogram h = *given;
    int peaks[2];
    return smooth_to_two_peaks(&h, h.first, h.last, peaks) ? (peaks[0] + peaks[1]) / 2 : -1;
}

static int minimum(const histogram *given)
{
    histogram h = *given;
    int peaks[2];
    const bool has_two = smooth_to_two_peaks(&h, 0, LAST, peaks);
    for (int bin = 1; bin < h.last && has_two; bin++) {
        if (h.of[bin] < h.of[bin - 1] && h.of[bin] <= h.of[bin + 1])
            return bin;
    }
    return -1;
}

static int mean(const histogram *h)
{
    return (int)side_of(h, 0, LAST).mean;
}

/* Li and Tam 1998: moves to the logarithmic mean of the two means, which is 0 if either is. */
static int li(const histogram *h)
{
    double level = side_of(h, 0, LAST).mean;
    for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
        const int split = (int)(level + 0.5);
        const double low = side_of(h, 0, split).mean, high = side_of(h, split + 1, LAST).mean;
        const double next = low > 0 && high > 0 ? floor((high - low) / (vxm_log(high) - vxm_log(low)) + 0.5) : 0;
        if (fabs(next - level) <= 0.5)
            return split;
        level = next;
    }
    return -1;
}

/* Kittler and Illingworth 1986: moves to where the normal curves of the two sides cross. ImageJ takes the logarithm to
 * base 10. */
static int min_error(const histogram *h)
{
    int split = mean(h);
    for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
        const side low = side_of(h, 0, split), high = side_of(h, split + 1, LAST);
        const double a = 1 / low.variance - 1 / high.variance, b = low.mean / low.variance - high.mean / high.variance;
        const double c = vxm_square(low.mean) / low.variance - vxm_square(high.mean) / high.variance +
                         vxm_log10(low.variance * vxm_square(high.count) / (high.variance * vxm_square(low.count)));
        const double next = floor((b + sqrt(b * b - a * c)) / a);
        if (isnan(next) || next == split)
            return split;
        if (next < 0 || next > LAST)
            return -1;
        split = (int)next;
    }
    return -1;
}

/* Tsai 1985: the share of the lower of two levels that have the histogram's first three moments follows from its
 * skewness. */
static int moments(const histogram *h)
{
    const side all = side_of(h, 0, LAST);
    double third = 0, below = 0;
    for (int bin = 0; bin < BINS; bin++)
        third += h->of[bin] / h->total * vxm_square(bin - all.mean) * (bin - all.mean);
    const double skewness = third / (all.variance * sqrt(all.variance));
    const double share = (1 + skewness / sqrt(4 + skewness * skewness)) / 2;
    for (int bin = 0; bin < BINS; bin++) {
        below += h->of[bin];
        if (below / h->total > share)
            return bin;
    }
    return -1;
}

static double between_variance(const histogram *h, int split)
{
    const side low = side_of(h, 0, split), high = side_of(h, split + 1, LAST);
    return low.count * high.count * vxm_square(high.mean - low.mean);
}

static int otsu(const histogram *h)
{
    return best_inner_split(h, between_variance);
}

static double evenness(const histogram *h, int split)
{
    return -fabs(2 * side_of(h, 0, split).count - h->total);
}

/* Doyle 1962, for half of the voxels. */
static int percentile(const histogram *h)
{
    return best_split(h, evenness, 0, LAST);
}

/* Renyi's entropy of some bins, of order 1/2, 1 (Shannon's) or 2. */
static double entropy_of(const histogram *h, int first, int last, double order)
{
    const double count = side_of(h, first, last).count;
    double sum = 0;
    for (int bin = first; bin <= last; bin++) {
        const double share = h->of[bin] / count;
        if (share > 0)
            sum += order == 1 ? -share * vxm_log(share) : order == 2 ? share * share : sqrt(share);
    }
    return order == 1 ? sum : vxm_log(sum) / (1 - order);
}

#define BOTH_ENTROPIES(name, order)                                                                                    \
    static double name(const histogram *h, int split)                                                                  \
    {                                                                                                                  \
        return entropy_of(h, 0, split, order) + entropy_of(h, split + 1, LAST, order);                                 \
    }
BOTH_ENTROPIES(root_entropies, 0.5)
BOTH_ENTROPIES(shannon_entropies, 1)
BOTH_ENTROPIES(collision_entropies, 2)

/* Kapur, Sahoo and Wong 1985. */
static int max_entropy(const histogram *h)
{
    return best_inner_split(h, shannon_entropies);
}

/* Yen, Chang and Chang 1995. */
static int yen(const histogram *h)
{
    return best_inner_split(h, collision_entropies);
}

/* Sahoo, Wilkins and Yeager 1997: a mean of the splits for three orders, which leans away from two that agree. */
static int renyi_entropy(const histogram *h)
{
    enum { NEAR = 5 };
    const double a = best_inner_split(h, root_entropies), b = max_entropy(h), c = yen(h);
    const double low = fmin(a, fmin(b, c)), high = fmax(a, fmax(b, c)), middle = a + b + c - low - high;
    const int lean = (middle - low <= NEAR) - (high - middle <= NEAR);
    const double weights[][3] = {{3, 1, 0}, {1, 2, 1}, {0, 1, 3}}, *weight = weights[lean + 1];
    const double below = side_of(h, 0, (int)low).count, within = side_of(h, (int)low + 1, (int)high).count;
    return (int)((low * below + high * (h->total - below - within) +
                  within * (low * weight[0] + middle * weight[1] + high * weight[2]) / 4) /
                 h->total);
}

/* Shanbhag 1994: how alike the information of the two sides is, where bins far from the split are surer members. */
static double balance(const histogram *h, int split)
{
    const double counts[] = {side_of(h, 0, split).count, side_of(h, split + 1, LAST).count};
    double information[2] = {0}, before = 0;
    for (int bin = h->first; bin <= h->last; bin++) {
        const bool above = bin > split;
        const double further = above ? h->total - before - h->of[bin] : before;
        if (h->of[bin] > 0)
            information[above] -= h->of[bin] / counts[above] * vxm_log(1 - further / (2 * counts[above]));
        before += h->of[bin];
    }
    return -fabs(information[0] - information[1]);
}

static int shanbhag(const histogram *h)
{
    return best_inner_split(h, balance);
}

/* Zack, Rogers and Latt 1977, with the line ending one bin past the longer tail, and the result one bin nearer to that.
 */
static int triangle(const histogram *h)
{
    const int peak = peak_of(h, -1), low = h->first - (h->first > 0), high = h->last + (h->last < LAST);
    const int direction = peak - low < high - peak ? -1 : 1, end = direction > 0 ? low : high;
    const int width = (peak - end) * direction;
    double best = 0;
    int steps = 0;
    for (int step = 1; step <= width; step++) {
        const double below_line = h->of[peak] * step - width * (h->of[end + step * direction] - h->of[end]);
        steps = below_line > best ? step : steps;
        best = fmax(best, below_line);
    }
    return end + (steps - 1) * direction;
}

int vxm_imagej_threshold(int method, const int64_t counts[VXM_IMAGEJ_BINS])
{
    static int (*const methods[])(const histogram *) = {
        imagej_default, huang,   intermodes, isodata,    ij_isodata,    li,       max_entropy, mean, min_error,
        minimum,        moments, otsu,       percentile, renyi_entropy, shanbhag, triangle,    yen};
    histogram h;
    int occupied = 0;
    for (int bin = 0; bin < BINS; bin++) {
        h.of[bin] = (double)counts[bin];
        occupied += counts[bin] > 0;
    }
    find_ends(&h);
    return occupied == 2 ? h.last - 1 : methods[method](&h);
}
