/* The threshold methods. Ties go to the lowest bin. */
#include "ops/mask/methods.h"

#include "base/elementary.h"

#include <math.h>
#include <stdbool.h>

/* Sums over a run of bins: of the counts, of count times distance from the first bin, and of squared counts. */
typedef struct moments {
    double count, weighted, squared;
} moments;

static void add_bin(moments *sums, vxm_counts counts, int bin)
{
    const double count = (double)counts.of[bin];
    sums->count += count;
    sums->weighted += count * (bin - counts.first);
    sums->squared += count * count;
}

static moments moments_up_to(vxm_counts counts, int last)
{
    moments sums = {0};
    for (int bin = counts.first; bin <= last; bin++)
        add_bin(&sums, counts, bin);
    return sums;
}

static moments rest_of(moments all, moments part)
{
    return (moments){all.count - part.count, all.weighted - part.weighted, all.squared - part.squared};
}

static double mean_of(moments sums)
{
    return sums.weighted / sums.count;
}

static double best_split(vxm_counts counts, double (*score)(moments below, moments above))
{
    const moments all = moments_up_to(counts, counts.last);
    moments below = {0};
    double best = -INFINITY;
    int split = counts.first;
    for (int bin = counts.first; bin < counts.last; bin++) {
        add_bin(&below, counts, bin);
        const double merit = score(below, rest_of(all, below));
        if (merit > best) {
            best = merit;
            split = bin;
        }
    }
    return split;
}

/* Otsu 1979: the variance between the two classes. */
static double between_class_variance(moments below, moments above)
{
    const double gap = mean_of(above) - mean_of(below);
    return below.count * above.count * gap * gap;
}

double vxm_otsu(vxm_counts counts)
{
    return best_split(counts, between_class_variance);
}

/* Yen, Chang and Chang 1995: the product of the classes' correlations. The bound makes up for cancellation. */
static double total_correlation(moments below, moments above)
{
    return below.count * below.count / below.squared * (above.count * above.count / fmax(above.squared, above.count));
}

double vxm_yen(vxm_counts counts)
{
    return best_split(counts, total_correlation);
}

/* Li and Tam 1998: from the mean, move to the logarithmic mean of the two classes' means until that settles to within
 * half the smallest gap between values. */
double vxm_li(vxm_counts counts)
{
    const moments all = moments_up_to(counts, counts.last);
    int gap = counts.last - counts.first;
    for (int bin = counts.first + 1, previous = counts.first; bin <= counts.last; bin++) {
        gap = counts.of[bin] && bin - previous < gap ? bin - previous : gap;
        previous = counts.of[bin] ? bin : previous;
    }
    double threshold = mean_of(all);
    for (int iteration = 0; iteration < 10000; iteration++) {
        const moments below = moments_up_to(counts, counts.first + (int)threshold);
        const double low = mean_of(below);
        const double high = mean_of(rest_of(all, below));
        if (low == 0)
            break;
        const double before = threshold;
        threshold = (high - low) / (vxm_log(high) - vxm_log(low));
        if (fabs(threshold - before) <= gap / 2.0)
            break;
    }
    return counts.first + threshold;
}

/* Zack, Rogers and Latt 1977: the bin furthest below the line from the peak to the end of the longer tail. */
double vxm_triangle(vxm_counts counts)
{
    int peak = counts.first;
    for (int bin = counts.first; bin <= counts.last; bin++)
        peak = counts.of[bin] > counts.of[peak] ? bin : peak;
    const bool upper_tail = peak - counts.first < counts.last - peak;
    const int end = upper_tail ? counts.last : counts.first;
    const int direction = upper_tail ? -1 : 1;
    const int width = (peak - end) * direction;
    double best = -INFINITY;
    int level = end;
    for (int step = 0; step < width; step++) {
        const int bin = end + step * direction;
        const double below_line = (double)counts.of[peak] * step - (double)width * (double)counts.of[bin];
        if (below_line > best) {
            best = below_line;
            level = bin;
        }
    }
    return level;
}

/* Ridler and Calvard 1978: the lowest bin that holds the midpoint of the two classes' means. */
double vxm_isodata(vxm_counts counts)
{
    const moments all = moments_up_to(counts, counts.last);
    moments below = {0};
    int bin = counts.first;
    for (; bin < counts.last - 1; bin++) {
        add_bin(&below, counts, bin);
        if ((mean_of(below) + mean_of(rest_of(all, below))) / 2 < bin - counts.first + 1)
            break;
    }
    return bin;
}
