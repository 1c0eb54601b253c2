/* PSFs from scalar diffraction: h(r, z) = |integral over p of J0(k NA r p) exp(i k OPD) p dp|^2, tabulated along r and
 * then averaged over each pixel. Both integrals go by panels of four Gauss points. */
#include "ops/deconvolve/psf.h"

#include "base/elementary.h"
#include "base/pool.h"
#include "math/special.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#define PUPIL_PHASE 2.5 /* radians in a panel, at most */
#define PIXEL_PHASE 4.0
#define RADIAL_STEPS 32.0 /* in wavelength / NA */
#define MOST_OPERATIONS 2e11
#define AXIAL_ZEROS 12    /* how far a PSF reaches by default, in distances to its first axial zero */
#define SECTIONED_ZEROS 4 /* the same where the microscope rejects haze */
#define AIRY_RADIUS 0.61  /* in wavelength / NA */
enum { FOCUS_TRIALS = 1000, TASKS_AT_ONCE = 256 };

typedef struct gauss_point {
    double at, weight;
} gauss_point;

/* Point i of `count`, a multiple of 4, on the interval from 0 to 1. */
static gauss_point gauss(int64_t i, int64_t count)
{
    const double outer = i % 4 == 0 || i % 4 == 3 ? 1 : -1;
    const double from_middle = sqrt((3 + outer * 2 * sqrt(1.2)) / 7) * (i % 4 < 2 ? -1 : 1);
    return (gauss_point){((double)(i - i % 4) + 2 + 2 * from_middle) / (double)count,
                         (18 - outer * sqrt(30)) / 18 / (double)count};
}

static double first_axial_zero(const vxm_optics *o)
{
    return 2 * o->index[VXM_IMMERSION] * o->wavelength / (o->aperture * o->aperture);
}

static double pinhole_radius(const vxm_optics *o)
{
    return o->pinhole * AIRY_RADIUS * o->wavelength / o->aperture;
}

/* Of the Gaussian that curves as Born and Wolf's PSF does at its peak. */
static double sigma(const vxm_optics *o, int axis)
{
    return axis == VXM_Z ? sqrt(1.5) / M_PI * first_axial_zero(o) : o->wavelength / (M_SQRT2 * M_PI * o->aperture);
}

void vxm_psf_size(const vxm_optics *o, const int64_t image[3], int64_t size[3])
{
    const double zeros =
        o->model > VXM_GAUSSIAN_PSF ? fmin(SECTIONED_ZEROS + 2 * o->pinhole, AXIAL_ZEROS) : AXIAL_ZEROS;
    const double deep = fmin(zeros * first_axial_zero(o), (double)(image[VXM_Z] - 1) * o->voxel_size[VXM_Z]);
    const double wide = deep * o->aperture / o->index[VXM_IMMERSION] + 6 * o->wavelength / o->aperture;
    for (int axis = 0; axis < 3; axis++) {
        const double radius = o->model == VXM_GAUSSIAN_PSF ? 4 * sigma(o, axis) : axis == VXM_Z ? deep : wide;
        size[axis] = 2 * (int64_t)fmin(ceil(radius / o->voxel_size[axis]), (double)image[axis] - 1) + 1;
    }
}

static void fill_gaussian(const vxm_optics *o, const vxm_pattern *psf)
{
    for (int64_t i = 0; i < vxm_pattern_voxels(psf); i++) {
        const int64_t at[] = {i % psf->size[0], i / psf->size[0] % psf->size[1], i / psf->size[0] / psf->size[1]};
        double value = 1;
        for (int axis = 0; axis < 3; axis++) {
            const double step = o->voxel_size[axis] / (M_SQRT2 * sigma(o, axis));
            const double away = fabs((double)(at[axis] - psf->centre[axis])) * step;
            value *= axis == VXM_Z ? vxm_exp(-away * away) : vxm_erfc(away - step / 2) - vxm_erfc(away + step / 2);
        }
        psf->values[i] = (float)value;
    }
}

/* Rays beyond the critical angle of any layer are lost. */
static double pupil_edge(const vxm_optics *o)
{
    double edge = 1;
    for (int layer = 0; layer < VXM_LAYERS && o->model == VXM_GIBSON_LANNI; layer++)
        edge = fmin(edge, o->index[layer] / o->aperture);
    return edge;
}

static double slant(const vxm_optics *o, int layer, double p)
{
    return sqrt(fmax(vxm_square(o->index[layer]) - vxm_square(o->aperture * p), 0));
}

static double path_difference(const vxm_optics *o, double z, double p)
{
    if (o->model == VXM_BORN_WOLF)
        return vxm_square(o->aperture * p) * z / (2 * o->index[VXM_IMMERSION]);
    double path = z * slant(o, VXM_IMMERSION, p);
    for (int layer = 0; layer < VXM_LAYERS; layer++)
        path += o->thickness[layer] * slant(o, layer, p);
    return path;
}

/* p goes as a sine, which smooths the square roots at the pupil's edge. The weight holds the factor p. */
static gauss_point pupil_point(const vxm_optics *o, int64_t i, int64_t count)
{
    const gauss_point point = gauss(i, count);
    const double angle = point.at * M_PI_2;
    return (gauss_point){pupil_edge(o) * vxm_sin(angle), point.weight * vxm_sin(2 * angle)};
}

static double pupil_points(const vxm_optics *o, double radius, double low, double high)
{
    enum { PROBES = 64 };
    double steepest = 0;
    for (int i = 0; i < 2 * PROBES; i++) {
        const double z = i < PROBES ? low : high;
        const double inner = pupil_edge(o) * vxm_sin(M_PI_2 * (i % PROBES) / PROBES);
        const double outer = pupil_edge(o) * vxm_sin(M_PI_2 * (i % PROBES + 1) / PROBES);
        steepest = fmax(steepest, PROBES * fabs(path_difference(o, z, outer) - path_difference(o, z, inner)));
    }
    return 4 * ceil(4 + 2 * M_PI / o->wavelength * (steepest + M_PI_2 * o->aperture * radius) / PUPIL_PHASE);
}

static double complex wave(const vxm_optics *o, double z, gauss_point point)
{
    return point.weight * vxm_phasor(path_difference(o, z, point.at) / o->wavelength);
}

/* The brightest place on the axis, which lies among the foci of the single rays. */
static double best_focus(const vxm_optics *o)
{
    double low = INFINITY, high = -INFINITY, best = 0, brightest = 0;
    for (int ray = 0; ray <= 9 && o->model == VXM_GIBSON_LANNI; ray++) {
        const double p = pupil_edge(o) * ray / 10;
        double z = 0;
        for (int layer = 0; layer < VXM_LAYERS; layer++)
            z -= o->thickness[layer] * (slant(o, VXM_IMMERSION, p) / slant(o, layer, p));
        low = VXM_MIN(low, z); /* GCC 12 for Arm crashes as it vectorises fmin here */
        high = VXM_MAX(high, z);
    }
    if (!(high - low > 1))
        return isfinite(low) ? round(low) : 0;
    const int64_t count = (int64_t)fmin(pupil_points(o, 0, low, high), 4096);
    for (int trial = 0; trial <= FOCUS_TRIALS; trial++) {
        const double z = low + (high - low) * trial / FOCUS_TRIALS;
        double complex sum = 0;
        for (int64_t i = 0; i < count; i++)
            sum += wave(o, z, pupil_point(o, i, count));
        best = vxm_magnitude(sum) > brightest ? z : best;
        brightest = fmax(vxm_magnitude(sum), brightest);
    }
    return best;
}

typedef struct diffraction {
    const vxm_optics *optics;
    const vxm_pattern *psf;
    int64_t planes, points, radii;
    int64_t samples[2]; /* across a pixel */
    double step;
    double *pupil;   /* p at each point */
    float *waves;    /* for each point: the real parts in all planes, and then the imaginary ones */
    float *profiles; /* for each radius, all planes */
    float *product;  /* of a scanning microscope: the profiles of its excitation, and then of its PSF */
    double *sums;    /* two planes' worth for each thread */
    int64_t first;   /* of the current tasks */
} diffraction;

static vxm_status fill_radius(void *state, int64_t index, int worker)
{
    const diffraction *d = state;
    const int64_t radius = d->first + index;
    const double scale = 2 * M_PI * d->optics->aperture * (double)radius * d->step / d->optics->wavelength;
    double *sums = memset(d->sums + worker * 2 * d->planes, 0, 2 * (size_t)d->planes * sizeof *sums);
    for (int64_t i = 0; i < d->points; i++) {
        const double bessel = vxm_j0(scale * d->pupil[i]);
        for (int64_t z = 0; z < 2 * d->planes; z++)
            sums[z] += bessel * d->waves[i * 2 * d->planes + z];
    }
    for (int64_t z = 0; z < d->planes; z++)
        d->profiles[radius * d->planes + z] = (float)(sums[z] * sums[z] + sums[d->planes + z] * sums[d->planes + z]);
    return VXM_OK;
}

/* By Lagrange's cubic; the profile is even in r. */
static void add_sample(const diffraction *d, double radius, double weight, double *sums)
{
    const int64_t below = (int64_t)(radius / d->step);
    const double t = radius / d->step - (double)below;
    const double shares[] = {-t * (t - 1) * (t - 2) / 6, (t + 1) * (t - 1) * (t - 2) / 2, -(t + 1) * t * (t - 2) / 2,
                             (t + 1) * t * (t - 1) / 6};
    for (int i = 0; i < 4; i++) {
        const float *profile = d->profiles + (below + i ? below + i - 1 : 1) * d->planes;
        for (int64_t z = 0; z < d->planes; z++)
            sums[z] += weight * shares[i] * profile[z];
    }
}

/* The light that passes the pinhole from a point at this radius: rings of the emission's profile, each weighed by its
 * arc within the pinhole. Those that lie wholly within are summed apart, since the weight has a corner there. */
static vxm_status pass_pinhole(void *state, int64_t index, int worker)
{
    const diffraction *d = state;
    const double away = (double)(d->first + index) * d->step, radius = pinhole_radius(d->optics);
    const double ends[] = {0, fabs(radius - away), radius + away};
    double *sums = memset(d->sums + worker * 2 * d->planes, 0, (size_t)d->planes * sizeof *sums);
    for (int part = away > radius; part < 2; part++) {
        const double span = ends[part + 1] - ends[part];
        const int64_t count = span > 0 ? 4 * (4 + (int64_t)(span / d->step / 4)) : 0;
        for (int64_t i = 0; i < count; i++) {
            const gauss_point point = gauss(i, count);
            const double ring = ends[part] + point.at * span;
            const double cosine = part ? (ring * ring + away * away - radius * radius) / (2 * ring * away) : -1;
            add_sample(d, ring, point.weight * span * ring * vxm_atan2(sqrt(fmax(1 - cosine * cosine, 0)), cosine),
                       sums);
        }
    }
    for (int64_t z = 0; z < d->planes; z++)
        d->product[(d->first + index) * d->planes + z] *= (float)(sums[z] / (radius * radius));
    return VXM_OK;
}

/* One pixel of a quadrant in all planes, and its mirror images. */
static vxm_status fill_pixel(void *state, int64_t index, int worker)
{
    const diffraction *d = state;
    const vxm_pattern *psf = d->psf;
    const int64_t dx = (d->first + index) % (psf->centre[0] + 1), dy = (d->first + index) / (psf->centre[0] + 1);
    double *sums = memset(d->sums + worker * 2 * d->planes, 0, (size_t)d->planes * sizeof *sums);
    for (int64_t i = 0; i < d->samples[0] * d->samples[1]; i++) {
        const gauss_point u = gauss(i % d->samples[0], d->samples[0]), v = gauss(i / d->samples[0], d->samples[1]);
        add_sample(d,
                   vxm_hypot(((double)dx + u.at - 0.5) * d->optics->voxel_size[0],
                             ((double)dy + v.at - 0.5) * d->optics->voxel_size[1]),
                   u.weight * v.weight, sums);
    }
    for (int image = 0; image < 4; image++) {
        const int64_t x = psf->centre[0] + (image % 2 ? dx : -dx), y = psf->centre[1] + (image / 2 ? dy : -dy);
        for (int64_t z = 0; z < d->planes && x < psf->size[0] && y < psf->size[1]; z++)
            *vxm_pattern_at(psf, x, y, z) = (float)fmax(sums[z], 0);
    }
    return VXM_OK;
}

/* In turns, between which the user can cancel. */
static vxm_status run_tasks(vxm_runtime *runtime, diffraction *d, int64_t count, vxm_task task)
{
    for (d->first = 0; d->first < count; d->first += TASKS_AT_ONCE) {
        VXM_TRY(vxm_show_progress(runtime, 0));
        VXM_TRY(vxm_parallel(runtime, VXM_MIN(count - d->first, TASKS_AT_ONCE), task, d));
    }
    return VXM_OK;
}

static vxm_status size_up(vxm_runtime *runtime, double focus, double margin, diffraction *d)
{
    const vxm_optics *o = d->optics;
    const double *voxel = o->voxel_size;
    const double radius =
        margin + vxm_hypot(((double)d->psf->centre[0] + 0.5) * voxel[0], ((double)d->psf->centre[1] + 0.5) * voxel[1]);
    const double deep = (double)d->psf->centre[2] * voxel[2];
    const double points = pupil_points(o, radius, focus - deep, focus + deep), radii = radius / d->step + 4;
    double samples[2];
    for (int axis = 0; axis < 2; axis++)
        samples[axis] = 4 * ceil(4 * M_PI * o->aperture * voxel[axis] / o->wavelength / PIXEL_PHASE);
    const double work = ((double)d->planes + 50) *
                        (2 * points * radii + samples[0] * samples[1] * (double)(d->psf->size[0] * d->psf->size[1]));
    if (work > MOST_OPERATIONS || points * (double)d->planes > 1e7)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "a PSF that spans %.0f um across and %.0f um along z is past the limit for light of %g nm at "
                        "NA %g. Check the "
                        "voxel size and its unit, or ask for a smaller PSF",
                        2e-3 * radius / M_SQRT2, 2e-3 * deep, o->wavelength, o->aperture);
    d->points = (int64_t)points;
    d->radii = (int64_t)radii;
    d->samples[0] = (int64_t)samples[0];
    d->samples[1] = (int64_t)samples[1];
    return VXM_OK;
}

/* Fills the profiles for the wavelength of d->optics, out to `margin` beyond the PSF. */
static vxm_status tabulate(vxm_owner *owner, double margin, diffraction *d)
{
    vxm_runtime *runtime = owner->runtime;
    const vxm_optics *o = d->optics;
    const double focus = best_focus(o);
    VXM_TRY(size_up(runtime, focus, margin, d));
    if (focus != 0)
        vxm_notify(runtime, VXM_NOTE, "the PSF for %g nm is centred on its best focus, %.2f um from the nominal one",
                   o->wavelength, focus / 1e3);
    VXM_NEW(owner, d->pupil, d->points);
    VXM_NEW(owner, d->waves, 2 * d->points * d->planes);
    VXM_NEW(owner, d->profiles, d->radii * d->planes);
    for (int64_t i = 0; i < d->points; i++) {
        const gauss_point point = pupil_point(o, i, d->points);
        d->pupil[i] = point.at;
        for (int64_t z = 0; z < d->planes; z++) {
            const double complex value =
                wave(o, focus + (double)(z - d->psf->centre[VXM_Z]) * o->voxel_size[VXM_Z], point);
            d->waves[i * 2 * d->planes + z] = (float)creal(value);
            d->waves[(i * 2 + 1) * d->planes + z] = (float)cimag(value);
        }
    }
    return run_tasks(runtime, d, d->radii, fill_radius);
}

/* A product of two PSFs has detail twice as fine, so its pixels take twice the samples. */
static vxm_status tabulate_scanning(vxm_owner *owner, diffraction *d)
{
    const vxm_optics *emitted = d->optics;
    vxm_optics exciting = *emitted;
    exciting.wavelength = emitted->excitation;
    d->optics = &exciting;
    const vxm_status status = tabulate(owner, 0, d);
    d->optics = emitted;
    VXM_TRY(status);
    const int64_t radii = d->radii;
    d->product = d->profiles;
    if (emitted->model == VXM_CONFOCAL_PSF) {
        VXM_TRY(tabulate(owner, pinhole_radius(emitted) + 4 * d->step, d));
        VXM_TRY(run_tasks(owner->runtime, d, radii, pass_pinhole));
    }
    for (int64_t i = 0; i < radii * d->planes && emitted->model == VXM_TWO_PHOTON_PSF; i++)
        d->product[i] *= d->product[i];
    d->profiles = d->product;
    d->samples[0] *= 2;
    d->samples[1] *= 2;
    return VXM_OK;
}

static vxm_status fill_diffraction(vxm_owner *owner, const vxm_optics *o, const vxm_pattern *psf)
{
    diffraction d = {o, psf, psf->size[VXM_Z], .step = o->wavelength / o->aperture / RADIAL_STEPS};
    VXM_NEW(owner, d.sums, 2 * d.planes * owner->runtime->threads);
    VXM_TRY(o->model > VXM_GAUSSIAN_PSF ? tabulate_scanning(owner, &d) : tabulate(owner, 0, &d));
    return run_tasks(owner->runtime, &d, (psf->centre[0] + 1) * (psf->centre[1] + 1), fill_pixel);
}

vxm_status vxm_compute_psf(vxm_runtime *runtime, const vxm_optics *optics, const vxm_pattern *psf)
{
    vxm_owner owner = {.runtime = runtime};
    vxm_status status = VXM_OK;
    if (optics->model == VXM_GAUSSIAN_PSF)
        fill_gaussian(optics, psf);
    else
        status = fill_diffraction(&owner, optics, psf);
    vxm_empty(&owner);
    VXM_TRY(status);
    vxm_normalise_pattern(psf);
    return VXM_OK;
}
