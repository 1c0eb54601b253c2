/* Whether two images differ in contrast, and their registration if they do. */
#include "base/elementary.h"
#include "ops/register/information.h"

#define CURVED 0.1 /* of what a line leaves unexplained, the share that a curve must explain */
#define CLOSE 0.95 /* a correlation that shows one contrast, even if by two scanners */

static bool differ_in_contrast(const vxm_similarity *d)
{
    const double by_line = vxm_square(fmax(d->correlation, 0));
    return d->correlation < CLOSE && vxm_square(d->ratio) - by_line > CURVED * (1 - by_line);
}

vxm_status vxm_align_contrasts(vxm_owner *owner, vxm_aligner *a)
{
    vxm_alignment *result = a->alignment;
    const bool chooses = result->metric == VXM_BY_CONTRASTS;
    vxm_similarity before = {0}, found;
    vxm_trial best, correlated;
    VXM_TRY(vxm_new_information(owner, a, &a->information));
    vxm_invert(&a->moving.frame, &correlated.pose);
    correlated.pose = vxm_compose(&correlated.pose, &result->transform);
    if (chooses) {
        result->metric = VXM_BY_CORRELATION;
        vxm_sample_level(a->information, 0);
        VXM_TRY(vxm_measure_similarity(a->information, &correlated.pose, &before));
        if (result->correlation >= VXM_POOR_CORRELATION && !differ_in_contrast(&before))
            return VXM_OK;
    }
    a->tried_information = true;
    VXM_TRY(vxm_find_pose(a, &best));
    VXM_TRY(vxm_measure_similarity(a->information, &best.pose, &found));
    if (before.information > found.information) {
        best = correlated;
        VXM_TRY(vxm_refine_trial(a, result->model, VXM_MOST_ALIGN_STEPS, &best));
        VXM_TRY(vxm_measure_similarity(a->information, &best.pose, &found));
    }
    if (chooses && !differ_in_contrast(&found))
        return VXM_OK;
    result->metric = VXM_BY_INFORMATION;
    result->transform = vxm_compose(&a->moving.frame, &best.pose);
    result->correlation = fmax(result->correlation, found.ratio); /* outlines that agree are evidence too */
    result->information = found.information;
    return VXM_OK;
}
