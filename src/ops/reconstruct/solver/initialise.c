/* What is learnt of the scans before any registration: their brightness, noise and steadiness, and so the template. */
#include "base/pool.h"
#include "base/random.h"
#include "math/algebra.h"
#include "ops/reconstruct/solver/scene.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 20000 };
#define BRIGHT 0.99 /* the quantile that is scaled to 1 */

static int compare_votes(const void *first, const void *second)
{
    const float a = ((const vxm_vote *)first)->value, b = ((const vxm_vote *)second)->value;
    return (a > b) - (a < b);
}

double vxm_quantile(vxm_vote *votes, int64_t count, double share)
{
    double all = 0, below = 0;
    qsort(votes, (size_t)count, sizeof *votes, compare_votes);
    for (int64_t i = 0; i < count; i++)
        all += votes[i].weight;
    for (int64_t i = 0; i < count && all > 0; i++) {
        below += votes[i].weight;
        if (below >= share * all)
            return votes[i].value;
    }
    return NAN;
}

typedef struct survey {
    vxm_scene *scene;
    vxm_vote *votes; /* MOST_SAMPLES each of values and of noise, for each scan */
    double (*ranges)[2];
} survey;

typedef struct sampling {
    vxm_vote *values, *wiggles;
    int value_count, wiggle_count;
    vxm_agreement neighbours;
} sampling;

/* Noise is judged by the diagonal Haar wavelet, in which smooth anatomy cancels. */
static void sample_pixel(const vxm_scan *scan, int64_t x, int64_t y, int64_t z, sampling *s)
{
    const int64_t row = scan->size[0], plane = vxm_slice_pixels(scan), at = z * plane + y * row + x;
    const float *pixel = scan->pixels + at;
    s->values[s->value_count++] = (vxm_vote){fabsf(*pixel), (float)(*pixel != 0)};
    if (x + 1 < row && y + 1 < scan->size[1]) {
        const float wiggle = fabsf((pixel[0] - pixel[1]) - (pixel[row] - pixel[row + 1])) / 2;
        if (isfinite(wiggle))
            s->wiggles[s->wiggle_count++] = (vxm_vote){wiggle, (float)(*pixel != 0)};
    }
    if (z + 1 < scan->size[2] && isfinite(pixel[plane])) {
        const double own = *pixel, rest = pixel[plane] - own;
        vxm_agreement *sums = &s->neighbours;
        *sums = (vxm_agreement){sums->count + 1, sums->z + own,         sums->zz + own * own,
                                sums->r + rest,  sums->rz + rest * own, sums->rr + rest * rest};
    }
}

static vxm_status survey_scan(void *state, int64_t index, int worker)
{
    (void)worker;
    const survey *all = state;
    vxm_scan *scan = &all->scene->scans[index];
    sampling s = {.values = all->votes + 2 * index * MOST_SAMPLES};
    s.wiggles = s.values + MOST_SAMPLES;
    const uint64_t stride = (uint64_t)vxm_divide_up(VXM_MAX(scan->inside, 1), MOST_SAMPLES);
    double sum[3] = {0}, *range = all->ranges[index];
    uint64_t seen = 0, next = 0, taken = 0;
    for (int64_t z = 0, at = 0; z < scan->size[2]; z++)
        for (int64_t y = 0; y < scan->size[1]; y++)
            for (int64_t x = 0; x < scan->size[0]; x++, at++) {
                if (scan->zones[at] != VXM_INSIDE)
                    continue;
                sum[0] += (double)x, sum[1] += (double)y, sum[2] += (double)z;
                range[0] = VXM_MIN(range[0], scan->pixels[at]);
                range[1] = VXM_MAX(range[1], scan->pixels[at]);
                if (seen++ != next)
                    continue;
                sample_pixel(scan, x, y, z, &s);
                taken++;
                next = taken * stride + vxm_scramble(taken) % stride;
            }
    const double count = (double)VXM_MAX(scan->inside, 1), brightest = fmax(-range[0], range[1]);
    const double bright = vxm_quantile(s.values, s.value_count, BRIGHT);
    vxm_move_point(&scan->world, sum[0] / count, sum[1] / count, sum[2] / count, scan->middle);
    scan->scale = bright > 0 ? bright : brightest;
    scan->noise = fmax(vxm_quantile(s.wiggles, s.wiggle_count, 0.5), 0) / 0.6745;
    scan->steadiness = vxm_correlation(&s.neighbours, 1e-4 * scan->scale * scan->scale);
    return VXM_OK;
}

static double volume_inside(const vxm_scan *scan)
{
    return scan->scale > 0 ? (double)scan->inside * scan->spacing[0] * scan->spacing[1] * scan->spacing[2] : 0;
}

/* A mask that has the axes of a scan, in any order, and is coarsest across its slices, was most likely drawn on it. It
 * is right for no other if the subject moved. */
static bool shares_axes(const vxm_scan *scan, const vxm_mask *mask)
{
    const vxm_affine between = vxm_compose(&mask->from_world, &scan->world);
    double mask_steps[3];
    for (int axis = 0; axis < 3; axis++) {
        const double along = fmax(fmax(fabs(between.m[0][axis]), fabs(between.m[1][axis])), fabs(between.m[2][axis]));
        if (along < 0.9999 * vxm_step_length(&between, axis))
            return false;
        mask_steps[axis] = vxm_step_length(&scan->world, axis) / along;
    }
    return mask_steps[2] > 0.99 * fmax(mask_steps[0], mask_steps[1]);
}

/* The steadiest of those that show nearly as much as any. Close calls go to the first, so rounding cannot decide. */
static int choose_template(const vxm_scene *scene, double most_volume)
{
    int best = 0;
    double best_merit = -INFINITY;
    for (int i = 0; i < scene->scan_count; i++) {
        const vxm_scan *scan = &scene->scans[i];
        const double merit = scan->steadiness + 2 * (volume_inside(scan) > 0.7 * most_volume) +
                             4 * (scene->mask && shares_axes(scan, scene->mask));
        if (volume_inside(scan) > 0 && merit > best_merit + 1e-3) {
            best = i;
            best_merit = merit;
        }
    }
    return best;
}

static bool has_usable_pixel(const vxm_scene *scene, const vxm_scan *scan)
{
    const int64_t plane = vxm_slice_pixels(scan);
    for (int64_t i = 0; i < plane * scan->size[2]; i++) {
        if (isfinite(scan->pixels[i]) && !scene->slices[scan->first_slice + i / plane].excluded)
            return true;
    }
    return false;
}

/* Without masks, only the headers say where a scan belongs. */
static vxm_status check_overlap(const vxm_scene *scene)
{
    for (const vxm_scan *scan = scene->scans; scan < scene->scans + scene->scan_count; scan++) {
        if (!scan->inside && has_usable_pixel(scene, scan))
            return VXM_FAIL(scene->owner->runtime, VXM_ERROR_INPUT,
                            "%s and the other stacks have no place in common, by their headers. Leave out any that "
                            "shows something else, or give a mask for each",
                            scan->name);
    }
    return VXM_OK;
}

static vxm_status settle_template(vxm_scene *scene)
{
    vxm_runtime *runtime = scene->owner->runtime;
    double most_volume = 0;
    for (int i = 0; i < scene->scan_count; i++)
        most_volume = fmax(most_volume, volume_inside(&scene->scans[i]));
    const bool masked = scene->mask || scene->scans->mask;
    int64_t inside = 0;
    for (int i = 0; i < scene->scan_count; i++)
        inside += scene->scans[i].inside;
    VXM_TRY(masked ? VXM_OK : check_overlap(scene));
    if (!inside)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        masked ? "no pixel of any stack is inside its mask. A mask is matched to the stacks by its "
                                 "place in the world; compare them with 'voxmill info'"
                               : "every pixel of the stacks is NaN or excluded, so there is nothing to reconstruct");
    if (most_volume == 0)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "the stacks are 0 all over %s, so there is nothing to reconstruct",
                        masked ? "the mask" : "their overlap");
    if (scene->template_scan < 0)
        scene->template_scan = choose_template(scene, most_volume);
    const vxm_scan *chosen = &scene->scans[scene->template_scan];
    if (volume_inside(chosen) == 0)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "the template, %s, shows nothing inside the mask. Choose another",
                        chosen->name);
    vxm_affine from_world;
    scene->frame = vxm_rigid_frame(&chosen->world);
    vxm_invert(&scene->frame, &from_world);
    for (int i = 0; i < scene->scan_count; i++)
        scene->scans[i].place = vxm_compose(&from_world, &scene->scans[i].world);
    vxm_move_point(&from_world, chosen->middle[0], chosen->middle[1], chosen->middle[2], scene->pivot.centre);
    scene->pivot.radius = 0.7 * cbrt(most_volume * 3 / (4 * M_PI));
    if (scene->resolution == 0)
        scene->resolution = fmin(fmin(chosen->spacing[0], chosen->spacing[1]), chosen->spacing[2]);
    return VXM_OK;
}

static void settle_scales(const survey *all)
{
    vxm_scene *scene = all->scene;
    const double common = scene->scans[scene->template_scan].scale;
    for (int i = 0; i < scene->scan_count; i++) {
        vxm_scan *scan = &scene->scans[i];
        scan->inside = scan->scale > 0 ? scan->inside : 0;
        scan->scale = scene->matches_intensity && scan->inside ? scan->scale : common;
        scan->noise /= scan->scale;
        scene->least = fmin(scene->least, all->ranges[i][0] / scan->scale);
        scene->most = fmax(scene->most, all->ranges[i][1] / scan->scale);
    }
}

vxm_status vxm_list_slices(vxm_scene *scene)
{
    for (int i = 0; i < scene->scan_count; i++) {
        vxm_scan *scan = &scene->scans[i];
        scan->spacing[0] = vxm_step_length(&scan->world, 0);
        scan->spacing[1] = vxm_step_length(&scan->world, 1);
        scan->spacing[2] = vxm_plane_spacing(&scan->world);
        scan->first_slice = scene->slice_count;
        scene->slice_count += (int)scan->size[2];
    }
    VXM_NEW(scene->owner, scene->slices, scene->slice_count);
    for (int i = 0; i < scene->scan_count; i++)
        for (int z = 0; z < scene->scans[i].size[2]; z++)
            scene->slices[scene->scans[i].first_slice + z] = (vxm_slice){i, z, .pose = VXM_IDENTITY};
    return VXM_OK;
}

static vxm_status survey_scans(vxm_scene *scene, vxm_owner *scratch)
{
    survey all = {.scene = scene};
    VXM_NEW(scratch, all.votes, (int64_t)scene->scan_count * 2 * MOST_SAMPLES);
    VXM_NEW(scratch, all.ranges, scene->scan_count);
    VXM_TRY(vxm_parallel(scratch->runtime, scene->scan_count, survey_scan, &all));
    VXM_TRY(settle_template(scene));
    settle_scales(&all);
    return VXM_OK;
}

vxm_status vxm_initialise_scene(vxm_scene *scene)
{
    vxm_owner scratch = {.runtime = scene->owner->runtime};
    VXM_TRY(vxm_mark_inside(scene));
    const vxm_status status = survey_scans(scene, &scratch);
    vxm_empty(&scratch);
    VXM_TRY(status);
    VXM_TRY(vxm_lay_grid(scene));
    return vxm_cut_pieces(scene);
}
