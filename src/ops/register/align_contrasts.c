/* Whether two images differ in contrast, and their registration if they do. */
#include "base/elementary.h"
#include "ops/register/information.h"

#define CURVED 0.1  /* of what a line leaves unexplained, the share that a curve must explain */
#define RISING 0.25 /* a correlation */
#define NOISY 2.5   /* how much the misfit falls from one level to the next, if it is mostly noise */
#define CLOSE 0.95  /* a correlation that shows one contrast, even if by two scanners */

/* Noise in one image bends the curve from it to the other. So images that rise together must be curved both ways. */
static bool is_curved(const vxm_similarity *d)
{
    const double by_line = vxm_square(fmax(d->correlation, 0));
    const double ratio = d->correlation > RISING ? d->lesser_ratio : d->ratio;
    return d->correlation < CLOSE && vxm_square(ratio) - by_line > CURVED * (1 - by_line);
}

/* Noise in both bends both curves, but it averages out. So they are judged on the first level that has little of it.
 * `finest` is for the finest level, which is left sampled. */
static vxm_status compare_contrasts(const vxm_aligner *a, const vxm_affine *pose, vxm_similarity *finest, bool *differ)
{
    vxm_similarity judged, next;
    vxm_sample_level(a->information, 0);
    VXM_TRY(vxm_measure_similarity(a->information, pose, finest));
    judged = *finest;
    for (int level = 1; level < a->fixed.count && is_curved(&judged) && judged.correlation > 0; level++) {
        vxm_sample_level(a->information, level);
        VXM_TRY(vxm_measure_similarity(a->information, pose, &next));
        const bool was_noisy =
            next.correlation > RISING && 1 / judged.correlation - 1 > NOISY * (1 / next.correlation - 1);
        vxm_sample_level(a->information, 0);
        if (!was_noisy)
            break;
        judged = next;
    }
    *differ = is_curved(&judged);
    return VXM_OK;
}

vxm_status vxm_align_contrasts(vxm_owner *owner, vxm_aligner *a)
{
    vxm_alignment *result = a->alignment;
    const bool chooses = result->metric == VXM_BY_CONTRASTS;
    vxm_similarity before = {0}, found;
    vxm_trial best, correlated;
    bool differ;
    VXM_TRY(vxm_new_information(owner, a, &a->information));
    vxm_invert(&a->moving.frame, &correlated.pose);
    correlated.pose = vxm_compose(&correlated.pose, &result->transform);
    if (chooses) {
        result->metric = VXM_BY_CORRELATION;
        VXM_TRY(compare_contrasts(a, &correlated.pose, &before, &differ));
        if (result->correlation >= VXM_POOR_CORRELATION && !differ)
            return VXM_OK;
    }
    a->tried_information = true;
    VXM_TRY(vxm_find_pose(a, &best));
    VXM_TRY(vxm_measure_similarity(a->information, &best.pose, &found));
    if (before.information > found.information) {
        best = correlated;
        VXM_TRY(vxm_refine_trial(a, result->model, VXM_MOST_ALIGN_STEPS, &best));
    }
    VXM_TRY(compare_contrasts(a, &best.pose, &found, &differ));
    if (chooses && !differ)
        return VXM_OK;
    result->metric = VXM_BY_INFORMATION;
    result->transform = vxm_compose(&a->moving.frame, &best.pose);
    result->correlation = fmax(result->correlation, found.ratio); /* outlines that agree are evidence too */
    result->information = found.information;
    return VXM_OK;
}
