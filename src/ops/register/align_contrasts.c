/* Whether two images differ in contrast, and their registration if they do. */
#include "base/elementary.h"
#include "ops/register/information.h"

#include <string.h>

#define MOST_STARTS 4
#define CURVED 0.1        /* of what a line leaves unexplained, the share that a curve must explain */
#define RISING 0.25       /* a correlation */
#define NOISY 2.5         /* how much the misfit falls from one level to the next, if it is mostly noise */
#define ALIKE_WITHIN 0.45 /* a correlation away from the outlines, which one contrast reaches on some level */
#define CLEARLY 0.8       /* the share of the misfit that a pose from the search must have, beside the likelier ones */
#define DISTINCT 1.5      /* how much more information a pose has than those around it, if it is right */
#define AROUND 0.12       /* of the fixed image's radius */
#define CLOSE 0.95        /* a correlation that shows one contrast, even if by two scanners */

/* Noise in one image bends the curve from it to the other. So images that rise together must be curved both ways. */
static bool is_curved(const vxm_similarity *d)
{
    const double by_line = vxm_square(fmax(d->correlation, 0));
    const double ratio = d->correlation > RISING ? d->lesser_ratio : d->ratio;
    return d->correlation < CLOSE && vxm_square(ratio) - by_line > CURVED * (1 - by_line);
}

/* Noise in both bends both curves, but it averages out. So they are judged on the first level that has little of it.
 * `finest` is for the finest level. */
static vxm_status compare_contrasts(const vxm_aligner *a, const vxm_affine *pose, vxm_similarity *finest, bool *differ)
{
    vxm_similarity judged, next;
    VXM_TRY(vxm_sample_level(a->information, 0));
    VXM_TRY(vxm_measure_similarity(a->information, pose, finest));
    judged = *finest;
    for (int level = 1; level < a->fixed.count && is_curved(&judged) && judged.correlation > 0; level++) {
        VXM_TRY(vxm_sample_level(a->information, level));
        VXM_TRY(vxm_measure_similarity(a->information, pose, &next));
        const bool was_noisy =
            next.correlation > RISING && 1 / judged.correlation - 1 > NOISY * (1 / next.correlation - 1);
        if (!was_noisy)
            break;
        judged = next;
    }
    *differ = is_curved(&judged);
    double interior = *differ || finest->correlation >= CLOSE ? 1 : -1;
    for (int level = VXM_MIN(a->fixed.count - 1, 2); level >= 0 && interior < ALIKE_WITHIN; level--) {
        VXM_TRY(vxm_sample_level(a->information, level));
        VXM_TRY(vxm_measure_similarity(a->information, pose, &next));
        interior = fmax(interior, vxm_interior_correlation(a->information));
    }
    *differ |= interior < ALIKE_WITHIN;
    return VXM_OK;
}

/* The first start is that of the search. Coarse levels have few points, and a wrong pose may win there by chance. So
 * all are refined from the next one on, and judged on a fine one. */
static vxm_status take_best(vxm_aligner *a, vxm_trial *starts, int count, vxm_trial *best)
{
    const int judged = a->fixed.count > 2;
    for (int level = VXM_MAX(a->fixed.count - 2, 0); level >= judged; level--) {
        VXM_TRY(vxm_sample_level(a->information, level));
        for (int i = 0; i < count; i++)
            VXM_TRY(vxm_refine_trial(a, a->alignment->model, VXM_MOST_ALIGN_STEPS, &starts[i]));
    }
    *best = *starts;
    best->misfit /= CLEARLY;
    for (int i = 1; i < count; i++)
        *best = starts[i].misfit < best->misfit ? starts[i] : *best;
    VXM_TRY(vxm_sample_level(a->information, 0));
    return vxm_refine_trial(a, a->alignment->model, VXM_MOST_ALIGN_STEPS / 2, best);
}

static vxm_status is_distinct(const vxm_aligner *a, const vxm_affine *pose, double information, bool *distinct)
{
    const int sides = a->flat ? 4 : 6;
    double around = 0;
    VXM_TRY(vxm_sample_level(a->information, 0));
    for (int side = 0; side < sides; side++) {
        vxm_affine shifted = *pose;
        vxm_similarity found;
        shifted.m[side / 2][3] += (side % 2 ? AROUND : -AROUND) * a->fixed.radius;
        VXM_TRY(vxm_measure_similarity(a->information, &shifted, &found));
        around += (found.information > 0 ? found.information - 1 : information) / sides;
    }
    *distinct = information > 1 && information - 1 > DISTINCT * around;
    return VXM_OK;
}

typedef struct {
    vxm_trial *starts;
    int count;
    bool searches; /* for the first start */
    vxm_trial best;
    vxm_similarity found;
    bool differ, distinct;
} judged_fit;

static vxm_status judge(vxm_aligner *a, void *state)
{
    judged_fit *fit = state;
    return compare_contrasts(a, &fit->best.pose, &fit->found, &fit->differ);
}

static vxm_status fit_and_judge(vxm_aligner *a, void *state)
{
    judged_fit *fit = state;
    vxm_trial refined[MOST_STARTS];
    VXM_TRY(fit->searches ? vxm_search_poses(a, fit->starts) : VXM_OK);
    memcpy(refined, fit->starts, (size_t)fit->count * sizeof *refined);
    VXM_TRY(take_best(a, refined, fit->count, &fit->best));
    VXM_TRY(judge(a, fit));
    return is_distinct(a, &fit->best.pose, fit->found.information, &fit->distinct);
}

static bool is_masked(const vxm_pyramid *pyramid)
{
    return vxm_known_voxels(pyramid->levels) < vxm_lattice_voxels(&pyramid->levels->lattice);
}

/* Within an organ, shading may outweigh the contrast of its tissues. The fit without it is taken if it is distinct, and
 * has more than `information`. */
static vxm_status fit_without_shading(vxm_owner *owner, vxm_aligner *a, double information, judged_fit *fit)
{
    vxm_trial starts[] = {fit->best, fit->best};
    judged_fit even = {starts, 1 + !fit->distinct, .searches = !fit->distinct};
    VXM_TRY(vxm_remove_shading(owner, a));
    VXM_TRY(vxm_run_with_information(a, fit_and_judge, &even));
    if (even.distinct && even.found.information > information) {
        fit->best = even.best;
        fit->found = even.found;
        fit->distinct = true;
    }
    return VXM_OK;
}

/* The outline of an organ that was cut out misleads if the other image shows the whole body. So it is left out, unless
 * what is inside has too little to go by. */
static vxm_status fit_by_information(vxm_owner *owner, vxm_aligner *a, vxm_trial *starts, int count, judged_fit *fit)
{
    judged_fit inside = {starts, count, .searches = false};
    *fit = (judged_fit){starts, count, .searches = true};
    vxm_restore_surround(a);
    VXM_TRY(vxm_run_with_information(a, fit_and_judge, fit));
    if (vxm_leave_out_surround(a))
        VXM_TRY(vxm_run_with_information(a, fit_and_judge, &inside));
    else
        inside = *fit;
    if (inside.distinct || !inside.differ)
        *fit = inside;
    if (!inside.differ || !(is_masked(&a->moving) || is_masked(&a->fixed)))
        return VXM_OK;
    return fit_without_shading(owner, a, inside.found.information, fit);
}

vxm_status vxm_align_contrasts(vxm_owner *owner, vxm_aligner *a)
{
    vxm_alignment *result = a->alignment;
    const bool chooses = result->metric == VXM_BY_CONTRASTS;
    vxm_trial starts[MOST_STARTS] = {[1].pose = vxm_start_pose(a, 0), [3].pose = vxm_start_pose(a, 1)};
    judged_fit fit;
    VXM_TRY(vxm_new_information(owner, a, &a->information));
    starts[2].pose = vxm_compose(&starts[1].pose, &result->transform);
    if (chooses) {
        result->metric = VXM_BY_CORRELATION;
        fit.best = starts[2];
        VXM_TRY(vxm_run_with_information(a, judge, &fit));
        if (result->correlation >= VXM_POOR_CORRELATION && !fit.differ)
            return VXM_OK;
    }
    a->tried_information = true;
    VXM_TRY(fit_by_information(owner, a, starts, result->searches ? MOST_STARTS : MOST_STARTS - 1, &fit));
    a->is_distinct = fit.distinct;
    if (chooses && !fit.differ && !(fit.distinct && result->correlation < VXM_POOR_CORRELATION))
        return VXM_OK;
    result->metric = VXM_BY_INFORMATION;
    result->transform = vxm_compose(&a->moving.frame, &fit.best.pose);
    result->correlation = fmax(result->correlation, fit.found.ratio); /* outlines that agree are evidence too */
    result->information = fit.found.information;
    return VXM_OK;
}
