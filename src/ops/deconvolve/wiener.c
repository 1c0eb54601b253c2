/* Wiener-type filters as finite kernels. On an FFT's own grid they would differ from tile to tile, so each is designed
 * once, on a grid that follows from the PSF alone, and tapered to nothing at its rim. */
#include "base/elementary.h"
#include "kernels/sweep/params.h"
#include "math/special.h"
#include "ops/deconvolve/restoration.h"

#include <complex.h>
#include <math.h>

enum { LEAST_RADIUS = 24 };

/* H / (|H|^2 + damping) / sqrt(1 + steepness q^order): taps are the kernel turned round, which conjugates it. */
typedef struct design {
    double damping, steepness, order;
    double width[3]; /* of the PSF at half its height, in voxels */
    vxm_fft_shape shape;
} design;

static double frequency_term(const design *d, int axis, int64_t index)
{
    const int64_t size = d->shape.size[axis];
    return vxm_square((double)VXM_MIN(index, size - index) / (double)size * d->width[axis]);
}

static void filter_line(const void *state, int64_t x, int64_t y, float *line)
{
    const design *d = state;
    const double across = frequency_term(d, VXM_X, x) + frequency_term(d, VXM_Y, y);
    const double points = vxm_fft_points(&d->shape);
    for (int64_t z = 0; z < d->shape.size[VXM_Z]; z++, line += 2) {
        double gain = 1 / (points * ((double)line[0] * line[0] + (double)line[1] * line[1] + d->damping));
        if (d->steepness > 0)
            gain /= sqrt(1 + d->steepness * vxm_pow(across + frequency_term(d, VXM_Z, z), d->order));
        line[0] = (float)(line[0] * gain);
        line[1] = (float)(line[1] * gain);
    }
}

/* A voxel of a pattern, in a grid that has the pattern's centre at its corner. */
static int64_t place(const vxm_pattern *pattern, const vxm_fft_shape *shape, int64_t x, int64_t y, int64_t z)
{
    const int64_t *size = shape->size, *centre = pattern->centre;
    return (x - centre[0] + size[0]) % size[0] + (y - centre[1] + size[1]) % size[1] * shape->row +
           (z - centre[2] + size[2]) % size[2] * shape->plane;
}

/* Flat over the inner half, and a cosine from there. */
static double taper(const vxm_pattern *taps, int axis, int64_t at)
{
    const double out = 2 * fabs((double)(at - taps->centre[axis])) / (double)(taps->centre[axis] + 1) - 1;
    return out <= 0 ? 1 : (1 + vxm_cos(M_PI * out)) / 2;
}

/* What the taper takes from the sum is spread back under it, so that flat regions keep their level. */
static vxm_status cut_out(vxm_owner *owner, const float *grid, const vxm_fft_shape *shape, double gain, double sum,
                          const vxm_pattern *taps)
{
    double *along, kept = 0, area = 0;
    VXM_NEW(owner, along, taps->size[0]);
    for (int64_t x = 0; x < taps->size[0]; x++)
        along[x] = taper(taps, VXM_X, x);
    for (int pass = 0; pass < 2; pass++) {
        const double lift = pass ? (sum - kept) / area : 0;
        for (int64_t row = 0; row < taps->size[1] * taps->size[2]; row++) {
            const int64_t y = row % taps->size[1], z = row / taps->size[1];
            const double across = taper(taps, VXM_Y, y) * taper(taps, VXM_Z, z);
            for (int64_t x = 0; x < taps->size[0]; x++) {
                kept += *vxm_pattern_at(taps, x, y, z) =
                    (float)((gain * grid[place(taps, shape, x, y, z)] + lift) * across * along[x]);
                area += across * along[x];
            }
        }
    }
    return VXM_OK;
}

static vxm_status make_taps(vxm_restoration *r, vxm_owner *owner, design *d, double gain, vxm_pattern *taps)
{
    const vxm_pattern *psf = &r->psf;
    int64_t size[3];
    vxm_pattern grid;
    for (int axis = 0; axis < 3; axis++)
        size[axis] = psf->size[axis] > 1 ? 2 * VXM_MAX(psf->size[axis], LEAST_RADIUS) - 1 : 1;
    d->shape = vxm_fft_shape_for(size);
    VXM_TRY(vxm_new_pattern(r->graph, &r->graph->owner, "the Wiener filter", size, taps));
    VXM_TRY(vxm_new_pattern(r->graph, owner, "the Wiener filter's design", (int64_t[]){d->shape.floats, 1, 1}, &grid));
    for (int64_t i = 0; i < vxm_pattern_voxels(psf); i++) {
        const int64_t row = i / psf->size[0];
        grid.values[place(psf, &d->shape, i % psf->size[0], row % psf->size[1], row / psf->size[1])] = psf->values[i];
    }
    VXM_TRY(vxm_filter_on_host(r->graph, &d->shape, grid.values, filter_line, d));
    return cut_out(owner, grid.values, &d->shape, gain, gain / (1 + d->damping), taps);
}

static vxm_status design_taps(vxm_restoration *r, design *d, double gain, vxm_pattern *taps)
{
    vxm_owner owner = {.runtime = r->graph->runtime};
    const vxm_status status = make_taps(r, &owner, d, gain, taps);
    vxm_empty(&owner);
    return status;
}

vxm_status vxm_wiener(vxm_restoration *r, vxm_node *volume, vxm_node **result)
{
    vxm_pattern taps;
    VXM_TRY(design_taps(r, &(design){.damping = r->recipe->lambda}, 1, &taps));
    const vxm_convolution how = vxm_correlation_with(&taps, VXM_BORDER_REFLECT);
    return vxm_sum_by_fft(r->graph, &how, volume, result);
}

static double full_width(const vxm_pattern *psf, int axis)
{
    const int64_t strides[] = {1, psf->size[0], psf->size[0] * psf->size[1]};
    const float *peak = vxm_pattern_at(psf, psf->centre[0], psf->centre[1], psf->centre[2]);
    double width = 0;
    for (int way = -1; way <= 1; way += 2) {
        const int64_t room = way < 0 ? psf->centre[axis] : psf->size[axis] - 1 - psf->centre[axis];
        double inner = *peak, outer;
        int64_t steps = 0;
        while ((outer = steps < room ? peak[way * (steps + 1) * strides[axis]] : 0) > *peak / 2) {
            inner = outer;
            steps++;
        }
        width += (double)steps + (inner - *peak / 2) / (inner - outer);
    }
    return width;
}

/* |H| at some cycles a voxel along x or y. */
static double response(const vxm_pattern *psf, int axis, double frequency)
{
    const double complex twiddle = vxm_phasor(frequency);
    double complex sum = 0;
    for (int64_t row = 0; row < psf->size[1] * psf->size[2]; row++) {
        double complex phase = axis == VXM_X ? 1 : vxm_phasor(frequency * (double)(row % psf->size[1]));
        for (int64_t x = 0; x < psf->size[0]; x++, phase *= axis == VXM_X ? twiddle : 1)
            sum += phase * psf->values[row * psf->size[0] + x];
    }
    return vxm_magnitude(sum);
}

/* Guo et al. (2020). The cut-off is at one cycle in the PSF's width, and the Wiener gain there is that of x and y. */
vxm_status vxm_back_projector(vxm_restoration *r, vxm_pattern *taps)
{
    design d = {.damping = r->recipe->alpha, .order = r->recipe->order};
    double at_cut_off = 0;
    for (int axis = 0; axis < 3; axis++)
        d.width[axis] = r->psf.size[axis] > 1 ? full_width(&r->psf, axis) : 0;
    for (int axis = VXM_X; axis <= VXM_Y; axis++) {
        const double size = response(&r->psf, axis, 1 / fmax(d.width[axis], 2));
        at_cut_off += size / (size * size + d.damping) / 2;
    }
    d.steepness = vxm_square(at_cut_off / r->recipe->beta) - 1;
    return design_taps(r, &d, 1 + d.damping, taps);
}
