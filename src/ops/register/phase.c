/* Phase correlation. The normalised cross-power is weighed by a Gaussian, which leaves out the noise and makes the peak
 * a Gaussian too, so that three values give its place. The planes are tapered at their edges; as a taper that stays put
 * pulls the peak towards 0, the estimate is repeated with the tapers on what the two planes share. */
#include "ops/register/phase.h"

#include "base/elementary.h"

#include <string.h>

#define PEAK_SIGMA 1.2
#define TAPERED_SHARE 0.25 /* of each side */
enum { ESTIMATES = 3 };

vxm_status vxm_start_phase_series(vxm_owner *owner, vxm_graph *graph, const int64_t size[2], vxm_phase_series *series)
{
    *series =
        (vxm_phase_series){graph, {size[0], size[1]}, .shape = vxm_fft_shape_for((int64_t[]){size[0], size[1], 1})};
    VXM_TRY(vxm_check_room(graph, "the correlation of two frames", 4.0 * sizeof(float) * (double)series->shape.floats));
    VXM_NEW(owner, series->plane, size[0] * size[1]);
    VXM_NEW(owner, series->reference, size[0] * size[1]);
    VXM_NEW(owner, series->grid, series->shape.floats);
    VXM_NEW(owner, series->spectrum, series->shape.floats);
    return VXM_OK;
}

/* Over the part of an axis that the other plane has too, where that lies `shift` further on. */
static float taper(int64_t at, int64_t size, double shift)
{
    const double first = fmax(-shift, 0) - 0.5, end = (double)size - fmax(shift, 0) - 0.5;
    const double inwards = fmin((double)at - first, end - (double)at) / (TAPERED_SHARE * (end - first));
    return (float)(inwards <= 0 ? 0 : inwards >= 1 ? 1 : inwards * inwards * (3 - 2 * inwards));
}

static void fill_grid(const vxm_phase_series *s, const float *plane, double shift_x, double shift_y)
{
    const int64_t width = s->size[0], height = s->size[1];
    float along[VXM_LONGEST_FFT];
    double sum = 0, weights = 0, largest = 0;
    for (int64_t x = 0; x < width; x++)
        along[x] = taper(x, width, shift_x);
    for (int64_t y = 0; y < height; y++) {
        const float across = taper(y, height, shift_y), *row = plane + y * width;
        for (int64_t x = 0; x < width; x++) {
            const double weight = isfinite(row[x]) ? across * along[x] : 0, value = weight > 0 ? row[x] : 0;
            sum += weight * value;
            weights += weight;
            largest = VXM_MAX(largest, fabs(value));
        }
    }
    memset(s->grid, 0, (size_t)s->shape.floats * sizeof *s->grid);
    for (int64_t y = 0; y < height && largest > 0; y++) {
        const double across = taper(y, height, shift_y) / largest, mean = sum / weights;
        const float *row = plane + y * width;
        for (int64_t x = 0; x < width; x++)
            s->grid[y * s->shape.row + x] = isfinite(row[x]) ? (float)((row[x] - (float)mean) * across * along[x]) : 0;
    }
}

typedef struct filter {
    const vxm_phase_series *series;
    float weights[2][VXM_LONGEST_FFT]; /* of each frequency along x and y, so that they add up to 1 */
} filter;

static float *kept_at(const filter *f, int64_t x, int64_t y)
{
    return f->series->spectrum + y * f->series->shape.row + 2 * x;
}

static void keep_spectrum(const void *state, int64_t x, int64_t y,
                          float *line) /* NOLINT(readability-non-const-parameter) */
{
    memcpy(kept_at(state, x, y), line, 2 * sizeof *line);
}

static void take_phases(const void *state, int64_t x, int64_t y, float *line)
{
    const filter *f = state;
    const float *other = kept_at(f, x, y);
    const double real = (double)line[0] * other[0] + (double)line[1] * other[1],
                 imaginary = (double)line[1] * other[0] - (double)line[0] * other[1];
    const double size = sqrt(real * real + imaginary * imaginary),
                 weight = size > 0 && (x || y) ? f->weights[0][x] * f->weights[1][y] / size : 0;
    line[0] = (float)(real * weight);
    line[1] = (float)(imaginary * weight);
}

static void weigh_frequencies(int64_t count, float *weights)
{
    double total = 0;
    for (int64_t k = 0; k < count; k++)
        total += weights[k] =
            (float)vxm_exp(-2 * vxm_square(M_PI * PEAK_SIGMA * (double)VXM_MIN(k, count - k) / (double)count));
    for (int64_t k = 0; k < count; k++)
        weights[k] = (float)(weights[k] / total);
}

/* At most one step beyond the grid, which wraps around. */
static double value_at(const vxm_phase_series *s, int64_t x, int64_t y)
{
    const int64_t *size = s->shape.size;
    x = x < 0 ? size[0] - 1 : x < size[0] ? x : 0;
    y = y < 0 ? size[1] - 1 : y < size[1] ? y : 0;
    return s->grid[y * s->shape.row + x];
}

static vxm_phase_peak highest_peak(const vxm_phase_series *s)
{
    int64_t at[2] = {0};
    vxm_phase_peak peak = {0};
    for (int64_t y = 0; y < s->shape.size[1]; y++) {
        for (int64_t x = 0; x < s->shape.size[0]; x++) {
            if (s->grid[y * s->shape.row + x] > peak.height) {
                peak.height = s->grid[y * s->shape.row + x];
                at[0] = x;
                at[1] = y;
            }
        }
    }
    for (int axis = 0; axis < 2 && peak.height > 0; axis++) {
        const int64_t size = s->shape.size[axis], whole = 2 * at[axis] > size ? at[axis] - size : at[axis];
        const double before = vxm_log(fmax(value_at(s, at[0] - !axis, at[1] - axis) / peak.height, 1e-3));
        const double after = vxm_log(fmax(value_at(s, at[0] + !axis, at[1] + axis) / peak.height, 1e-3));
        peak.shift[axis] = s->size[axis] == 1
                               ? 0
                               : (double)whole + (before + after < 0 ? (before - after) / (2 * (before + after)) : 0);
    }
    return peak;
}

vxm_status vxm_find_phase_peak(vxm_phase_series *series, vxm_phase_peak *peak)
{
    filter f = {.series = series};
    *peak = (vxm_phase_peak){0};
    for (int axis = 0; axis < 2; axis++)
        weigh_frequencies(series->shape.size[axis], f.weights[axis]);
    for (int estimate = 0; estimate < ESTIMATES; estimate++) {
        const vxm_phase_peak before = *peak;
        fill_grid(series, series->reference, peak->shift[0], peak->shift[1]);
        VXM_TRY(vxm_filter_on_host(series->graph, &series->shape, series->grid, keep_spectrum, &f));
        fill_grid(series, series->plane, -peak->shift[0], -peak->shift[1]);
        VXM_TRY(vxm_filter_on_host(series->graph, &series->shape, series->grid, take_phases, &f));
        *peak = highest_peak(series);
        if (fabs(peak->shift[0] - before.shift[0]) + fabs(peak->shift[1] - before.shift[1]) < 0.05)
            break;
    }
    return VXM_OK;
}
