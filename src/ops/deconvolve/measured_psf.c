/* Tidying a measured PSF, and saying what was done. */
#include "base/elementary.h"
#include "ops/deconvolve/psf.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SAME_STEP 0.01 /* voxel sizes that differ by less are equal */
#define MOST_STEP_RATIO 20.0
enum { FEWEST_WITH_OFFSET = 200 }; /* voxels; a smaller PSF has no surroundings that could show an offset */

typedef struct tidying {
    vxm_graph *graph;
    vxm_owner owner;
    vxm_phrase name;
    vxm_pattern psf;
} tidying;

static vxm_status drop_negatives(tidying *t)
{
    int64_t negative = 0;
    double sum = 0;
    for (float *value = t->psf.values; value < t->psf.values + vxm_pattern_voxels(&t->psf); value++) {
        negative += *value < 0;
        *value = fmaxf(*value, 0);
        sum += *value;
    }
    if (sum == 0)
        return VXM_FAIL(
            t->graph->runtime, VXM_ERROR_INPUT,
            "%s has no value above zero. Give another, or have one computed with --na, --wavelength and --ni",
            t->name.text);
    if (negative)
        VXM_WARN(t->graph->runtime, "%s has %" PRId64 " negative voxels, which count as 0", t->name.text, negative);
    return VXM_OK;
}

/* Of equally bright voxels, the one nearest to their own centre, so that a flat top shifts nothing. */
static void find_peak(vxm_pattern *psf)
{
    double middle[3] = {0}, count = 0, nearest = INFINITY;
    float peak = 0;
    for (int64_t i = 0; i < vxm_pattern_voxels(psf); i++)
        peak = fmaxf(peak, psf->values[i]);
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t i = 0; i < vxm_pattern_voxels(psf); i++) {
            if (psf->values[i] != peak)
                continue;
            const int64_t at[] = {i % psf->size[0], i / psf->size[0] % psf->size[1], i / psf->size[0] / psf->size[1]};
            double distance = 0;
            count += !pass;
            for (int axis = 0; axis < 3; axis++) {
                middle[axis] += pass ? 0 : (double)at[axis];
                distance += vxm_square((double)at[axis] - middle[axis] / count);
            }
            if (pass && distance <= nearest) {
                nearest = distance;
                memcpy(psf->centre, at, sizeof at);
            }
        }
    }
}

static int64_t stride_of(const vxm_pattern *psf, int axis)
{
    return axis == 0 ? 1 : axis == 1 ? psf->size[0] : psf->size[0] * psf->size[1];
}

/* The maximum of one plane across the axis. Sums would not do: a widefield PSF has the same sum in every plane. */
static float plane_maximum(const vxm_pattern *psf, int axis, int64_t plane)
{
    const int64_t run = stride_of(psf, axis);
    float most = 0;
    for (int64_t first = plane * run; first < vxm_pattern_voxels(psf); first += run * psf->size[axis]) {
        for (int64_t i = 0; i < run; i++)
            most = fmaxf(most, psf->values[first + i]);
    }
    return most;
}

/* A PSF made for an FFT has its peak near one end, and goes on at the far end about as brightly as it does at the same
 * distance on the peak's other side. One that was cropped near its peak is dark at the far end. */
static bool is_wrapped(const vxm_pattern *psf, int axis)
{
    const int64_t size = psf->size[axis], peak = psf->centre[axis], margin = VXM_MIN(peak, size - 1 - peak);
    if (size < 3 || 4 * margin >= size)
        return false;
    const bool at_start = peak == margin;
    float dimmest = INFINITY;
    for (int64_t plane = 0; plane < size; plane++)
        dimmest = fminf(dimmest, plane_maximum(psf, axis, plane));
    const float far_end = plane_maximum(psf, axis, at_start ? size - 1 : 0) - dimmest;
    const float opposite = plane_maximum(psf, axis, at_start ? peak + margin + 1 : peak - margin - 1) - dimmest;
    const bool above_noise = far_end > 0.01 * (plane_maximum(psf, axis, peak) - dimmest);
    return far_end >= 0.2 * opposite && (margin == 0 || above_noise);
}

static void reverse(float *values, int64_t count)
{
    for (int64_t i = 0; i < count / 2; i++) {
        const float held = values[i];
        values[i] = values[count - 1 - i];
        values[count - 1 - i] = held;
    }
}

/* As numpy.roll, in place, by three reversals. */
static void roll(const vxm_pattern *psf, int axis, int64_t planes)
{
    const int64_t length = stride_of(psf, axis) * psf->size[axis], shift = stride_of(psf, axis) * planes;
    for (float *block = psf->values; block < psf->values + vxm_pattern_voxels(psf); block += length) {
        reverse(block, length);
        reverse(block, shift);
        reverse(block + shift, length - shift);
    }
}

/* Undoes ifftshift; or fftshift, which leaves the peak of an odd size in the last plane. */
static void unwrap(tidying *t)
{
    vxm_pattern *psf = &t->psf;
    char axes[16] = "";
    for (int axis = 0; axis < 3; axis++) {
        if (!is_wrapped(psf, axis))
            continue;
        const int64_t size = psf->size[axis];
        roll(psf, axis, psf->centre[axis] == size - 1 ? (size + 1) / 2 : size / 2);
        vxm_append(axes, sizeof axes, "%s%c", *axes ? ", " : "", "xyz"[axis]);
    }
    if (!*axes)
        return;
    find_peak(psf);
    vxm_notify(t->graph->runtime, VXM_NOTE, "%s is wrapped round its edges along %s; unwrapping it", t->name.text,
               axes);
}

/* The mean along the border of the plane in focus, where there is least haze. */
static double border_mean(const vxm_pattern *psf)
{
    const int64_t *size = psf->size;
    double sum = 0, count = 0;
    for (int64_t y = 0; y < size[1]; y++)
        for (int64_t x = 0; x < size[0]; x++) {
            if ((size[0] > 1 && (x == 0 || x == size[0] - 1)) || (size[1] > 1 && (y == 0 || y == size[1] - 1))) {
                sum += *vxm_pattern_at(psf, x, y, psf->centre[VXM_Z]);
                count++;
            }
        }
    return count > 0 ? sum / count : 0;
}

/* A camera's offset is a flat floor that holds most of the sum, with the peak far above its noise. A box has no such
 * peak, and a broad PSF that was cropped has no flat floor. */
static void subtract_offset(tidying *t)
{
    const vxm_pattern *psf = &t->psf;
    const int64_t count = vxm_pattern_voxels(psf);
    const double offset = border_mean(psf), peak = *vxm_pattern_at(psf, psf->centre[0], psf->centre[1], psf->centre[2]);
    double sum = 0, least = INFINITY;
    for (int64_t i = 0; i < count; i++) {
        sum += psf->values[i];
        least = fmin(least, psf->values[i]);
    }
    const bool is_flat = least > offset / 2 && peak - offset > 8 * (offset - least);
    if (count < FEWEST_WITH_OFFSET || !is_flat || offset * (double)count <= sum / 2)
        return;
    VXM_WARN(t->graph->runtime, "%s lies on a floor of %g; subtracting that as the camera's offset", t->name.text,
             offset);
    for (int64_t i = 0; i < count; i++)
        psf->values[i] = (float)fmax(psf->values[i] - offset, 0);
}

static void note_centre(tidying *t)
{
    const int64_t *at = t->psf.centre, *size = t->psf.size;
    bool off_centre = false;
    for (int axis = 0; axis < 3; axis++)
        off_centre |= at[axis] != size[axis] / 2 && at[axis] != (size[axis] - 1) / 2;
    if (off_centre)
        vxm_notify(t->graph->runtime, VXM_NOTE,
                   "%s is %s with its peak at %" PRId64 ",%" PRId64 ",%" PRId64 "; centring it there", t->name.text,
                   vxm_size_text((int64_t[]){size[0], size[1], size[2], 1, 1}).text, at[0], at[1], at[2]);
}

/* Keys's cubic. */
static double cubic(double away)
{
    const double t = fabs(away);
    return t < 1 ? (1.5 * t - 2.5) * t * t + 1 : t < 2 ? ((2.5 - 0.5 * t) * t - 4) * t + 2 : 0;
}

/* Adds what one plane across the axis gives to another. */
static void add_plane(const vxm_pattern *from, int64_t source, double weight, int axis, const vxm_pattern *to,
                      int64_t target)
{
    const int64_t run = stride_of(to, axis);
    for (int64_t outer = 0; outer < vxm_pattern_voxels(to) / run / to->size[axis]; outer++) {
        for (int64_t i = 0; i < run; i++)
            to->values[(outer * to->size[axis] + target) * run + i] +=
                (float)weight * from->values[(outer * from->size[axis] + source) * run + i];
    }
}

/* To steps that are `ratio` times as long, from the peak outwards. A plane is a sample along z; a larger pixel gathers
 * light over a width that adds to the old pixel's in squares. */
static vxm_status resample(tidying *t, int axis, double ratio)
{
    const vxm_pattern old = t->psf;
    const int64_t before = (int64_t)((double)old.centre[axis] / ratio);
    const double width = axis == VXM_Z || ratio < 1 ? 0 : sqrt(ratio * ratio - 1);
    const int samples = (int)ceil(4 * width) + 1;
    int64_t size[] = {old.size[0], old.size[1], old.size[2]};
    size[axis] = before + 1 + (int64_t)((double)(old.size[axis] - 1 - old.centre[axis]) / ratio);
    VXM_TRY(vxm_new_pattern(t->graph, &t->owner, t->name.text, size, &t->psf));
    memcpy(t->psf.centre, old.centre, sizeof old.centre);
    t->psf.centre[axis] = before;
    for (int64_t target = 0; target < size[axis]; target++) {
        const double middle = (double)old.centre[axis] + (double)(target - before) * ratio;
        for (int64_t near = (int64_t)(middle - width / 2) - 1; (double)near < middle + width / 2 + 2; near++) {
            double weight = 0;
            for (int i = 0; i < samples; i++)
                weight += cubic(middle + width * ((i + 0.5) / samples - 0.5) - (double)near) / samples;
            add_plane(&old, VXM_MIN(VXM_MAX(near, 0), old.size[axis] - 1), weight, axis, &t->psf, target);
        }
    }
    return VXM_OK;
}

static vxm_status match_steps(tidying *t, const vxm_info *own, const vxm_info *image)
{
    for (int axis = 0; axis < 3 && own->unit && image->unit; axis++) {
        const double from = vxm_length_in(own->voxel_size[axis], own->unit, image->unit), to = image->voxel_size[axis];
        if (from <= 0 || to <= 0 || t->psf.size[axis] == 1 || fabs(to / from - 1) < SAME_STEP)
            continue;
        const vxm_phrase steps = vxm_phrase_of("has steps of %g %s along %c, and the image of %g", from,
                                               vxm_unit_names[image->unit], "xyz"[axis], to);
        if (fmax(to / from, from / to) > MOST_STEP_RATIO)
            return VXM_FAIL(
                t->graph->runtime, VXM_ERROR_INPUT,
                "%s %s, so one of them must be wrong. Correct it with: voxmill convert IN OUT --voxel-size X,Y,Z",
                t->name.text, steps.text);
        VXM_WARN(t->graph->runtime, "%s %s; resampling the PSF", t->name.text, steps.text);
        VXM_TRY(resample(t, axis, to / from));
    }
    return VXM_OK;
}

static void match_planes(tidying *t, const vxm_node *image)
{
    vxm_pattern *psf = &t->psf;
    if (psf->size[VXM_Z] == 1 && image->info.size[VXM_Z] > 1)
        VXM_WARN(t->graph->runtime,
                 "%s has one plane, so each plane of %s is deconvolved by itself, and light from the others stays",
                 t->name.text, vxm_node_origin(image));
    if (psf->size[VXM_Z] == 1 || image->info.size[VXM_Z] > 1)
        return;
    VXM_WARN(t->graph->runtime, "%s has one plane, so only the brightest plane of %s is used", vxm_node_origin(image),
             t->name.text);
    psf->values = vxm_pattern_at(psf, 0, 0, psf->centre[VXM_Z]);
    psf->size[VXM_Z] = 1;
    psf->centre[VXM_Z] = 0;
}

static vxm_status tidy(tidying *t, vxm_node *measured, int64_t channel, const vxm_node *image, vxm_pattern *psf)
{
    VXM_TRY(vxm_read_pattern(t->graph, &t->owner, "the PSF", measured, channel, &t->psf));
    VXM_TRY(drop_negatives(t));
    find_peak(&t->psf);
    unwrap(t);
    note_centre(t);
    subtract_offset(t);
    match_planes(t, image);
    VXM_TRY(match_steps(t, &measured->info, &image->info));
    VXM_TRY(vxm_copy_pattern(t->graph, "the PSF", &t->psf, psf));
    for (int64_t i = 0; i < vxm_pattern_voxels(psf); i++)
        psf->values[i] = fmaxf(psf->values[i], 0); /* a cubic undershoots */
    vxm_normalise_pattern(psf);
    return VXM_OK;
}

vxm_status vxm_prepare_psf(vxm_graph *graph, vxm_node *measured, int64_t channel, const vxm_node *image,
                           vxm_pattern *psf)
{
    tidying t = {graph,
                 {.runtime = graph->runtime},
                 .name = measured->info.size[VXM_C] > 1
                             ? vxm_phrase_of("channel %" PRId64 " of the PSF %s", channel, vxm_node_origin(measured))
                             : vxm_phrase_of("the PSF %s", vxm_node_origin(measured))};
    const vxm_status status = tidy(&t, measured, channel, image, psf);
    vxm_empty(&t.owner);
    return status;
}
