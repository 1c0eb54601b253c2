/* First-level permutation. The whitened residuals of the unsmoothed series are shuffled in time, alike in all voxels,
 * and coloured again; each such series then goes through all that the data did. Shuffles are the time points of the
 * nodes. */
#include "engine/graph/evaluate.h"
#include "kernels/stacked.h"
#include "math/distributions.h"
#include "ops/fmri/glm.h"
#include "ops/geometry/project.h"
#include "ops/stats/inference/significance.h"

#include <math.h>
#include <stdlib.h>

#define GAUSSIAN_SIGMAS 4 /* as vxm_gaussian */
enum { TFCE_STEPS = 100 };

double vxm_z_of_test(const vxm_glm *glm, const vxm_glm_test *test, double statistic)
{
    const double freedom = glm->params.freedom;
    return test->typed.is_f ? fmax(vxm_f_to_z(statistic, test->rank, freedom), 0) : vxm_t_to_z(statistic, freedom);
}

static double statistic_of_z(const vxm_glm *glm, const vxm_glm_test *test, double z)
{
    double low = 0, high = 1e6;
    for (int i = 0; i < 60; i++)
        *(vxm_z_of_test(glm, test, (low + high) / 2) < z ? &low : &high) = (low + high) / 2;
    return high;
}

static int ascending(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Reads one test's observed scores into its `corrected`, and adds the node of each shuffle's highest score. */
static vxm_status score(vxm_glm *glm, int index, vxm_inference kind, vxm_node *shuffled, vxm_node **peaks)
{
    vxm_graph *graph = glm->graph;
    vxm_glm_test *test = &glm->tests[index];
    const vxm_support *support = &glm->mask.support;
    const int rows = (int)(glm->fit->info.size[VXM_Y] / support->size[VXM_Y]);
    vxm_stacked_choice choice = {
        rows, REGRESS_AR + glm->params.order + REGRESS_TEST_ROWS * index, 1, 1, support->count, support->voxels};
    vxm_node *observed;
    float *scores;
    double step = 0;
    VXM_TRY(vxm_check_room(graph, "a map of p-values", 4.0 * (double)support->count));
    VXM_NEW(&graph->owner, scores, support->count);
    test->corrected[kind] = scores;
    VXM_TRY(vxm_gather_stacked(graph, glm->fit, &choice, &observed));
    VXM_TRY(vxm_job_read(observed, NULL, scores, VXM_FLOAT32));
    choice.rows = glm->test_count;
    choice.first = index;
    VXM_TRY(vxm_gather_stacked(graph, shuffled, &choice, &shuffled));
    if (kind == VXM_BY_VOXEL)
        return vxm_project(graph, shuffled, VXM_X, PROJECT_MAX, peaks);
    for (int64_t place = 0; place < support->count; place++)
        step = fmax(step, scores[place] / TFCE_STEPS);
    const vxm_scoring scoring = {kind,
                                 .neighbours = kind == VXM_BY_TFCE ? 6 : 26,
                                 .threshold = statistic_of_z(glm, test, glm->thresholds[kind]),
                                 true,
                                 2,
                                 0.5,
                                 1,
                                 &step};
    VXM_TRY(vxm_add_scores(graph, support, &scoring, observed, &observed));
    VXM_TRY(vxm_job_read(observed, NULL, scores, VXM_FLOAT32));
    return vxm_add_peaks(graph, support, &scoring, 1, shuffled, peaks);
}

/* Turns the observed scores into 1-p. The observed maximum counts as a shuffle. */
static vxm_status correct(const vxm_glm *glm, vxm_node *peaks, float *scores, float *maxima)
{
    const vxm_null null = {glm->shuffles, .sorted = maxima};
    VXM_TRY(vxm_job_read(peaks, NULL, maxima + 1, VXM_FLOAT32));
    maxima[0] = -INFINITY;
    for (int64_t place = 0; place < glm->mask.support.count; place++)
        maxima[0] = fmaxf(maxima[0], scores[place]);
    qsort(maxima, (size_t)null.count, sizeof *maxima, ascending);
    for (int64_t place = 0; place < glm->mask.support.count; place++)
        scores[place] = (float)(1 - vxm_null_p(&null, scores[place]));
    return VXM_OK;
}

vxm_status vxm_permute_glm(vxm_glm *glm)
{
    vxm_graph *graph = glm->graph;
    vxm_node *noise, *series, *statistics, *peaks;
    float *maxima;
    VXM_NEW(&graph->owner, maxima, glm->shuffles);
    VXM_TRY(vxm_add_noise_model(graph, glm, glm->series, glm->mask.node, &noise));
    VXM_TRY(vxm_add_regression(graph, glm, REGRESS_WHITEN, glm->series, glm->mask.node, noise, &series));
    VXM_TRY(vxm_add_regression(graph, glm, REGRESS_COLOUR, series, glm->mask.node, noise, &series));
    VXM_TRY(vxm_smooth_stacked(graph, series, glm->params.times, glm->smoothing, GAUSSIAN_SIGMAS, &series));
    VXM_TRY(vxm_add_noise_model(graph, glm, series, glm->scale, &noise));
    VXM_TRY(vxm_add_regression(graph, glm, REGRESS_STATISTICS, series, glm->scale, noise, &statistics));
    VXM_TRY(vxm_job_hold(statistics, VXM_ON_DEVICE));
    for (int i = 0; i < glm->test_count * VXM_INFERENCES; i++) {
        const vxm_inference kind = (vxm_inference)(i % VXM_INFERENCES);
        if (!glm->infers[kind])
            continue;
        VXM_TRY(score(glm, i / VXM_INFERENCES, kind, statistics, &peaks));
        VXM_TRY(correct(glm, peaks, glm->tests[i / VXM_INFERENCES].corrected[kind], maxima));
    }
    vxm_release_kept(statistics);
    return VXM_OK;
}
