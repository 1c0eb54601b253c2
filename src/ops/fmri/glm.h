/* The first-level model: what the files of the operation glm share. */
#ifndef VXM_OPS_FMRI_GLM_H
#define VXM_OPS_FMRI_GLM_H

#include "engine/graph/result_set.h"
#include "ops/fmri/regress_layout.cl"
#include "ops/fmri/series.h"
#include "ops/stats/cluster/spatial.h"
#include "ops/stats/glm/contrast.h"
#include "ops/stats/glm/model.h"

enum { VXM_MOST_RUNS = 128, VXM_MOST_GLM_COLUMNS = 256 }; /* of the task; and as many again of a run's nuisance */

/* Each column has a value for every time point, of all runs or of its own. */
typedef struct vxm_regressors {
    int count, length;
    const char *names[VXM_MOST_GLM_COLUMNS + 1];
    double *columns[VXM_MOST_GLM_COLUMNS];
} vxm_regressors;

typedef struct vxm_glm_run {
    int first;         /* among all time points */
    double tr, offset; /* in seconds; that is when the first volume's regressors are sampled */
    vxm_regressors nuisance;
} vxm_glm_run;

typedef struct vxm_glm_test {
    vxm_typed_test typed;
    vxm_phrase name; /* tstat1, fstat1 */
    int rank;
    float *corrected[VXM_INFERENCES]; /* 1-p over the support, after the permutations */
} vxm_glm_test;

typedef struct vxm_glm {
    vxm_graph *graph;
    vxm_node **inputs; /* the images, and then any mask */
    int image_count, run_count, test_count;
    vxm_glm_run *runs;
    vxm_regressors task;
    int conditions; /* the task's first columns, which are no derivatives */
    vxm_glm_test *tests;

    /* For the kernel. Its tests are those above, and then one for each column of the task. */
    regress_params params;
    float *table;
    int64_t table_words;

    double smoothing[3], noise_smoothing[3]; /* sigmas, in voxels */
    vxm_series_mask mask;
    vxm_node *series, *smoothed, *scale, *fit;
    bool keeps_series; /* for the residuals */

    int64_t shuffles;
    uint64_t seed;
    bool infers[VXM_INFERENCES];
    double thresholds[VXM_INFERENCES]; /* as z */

    vxm_subjob subjob;
    vxm_result_set set;
    struct vxm_glm_output *outputs;
} vxm_glm;

/* regressors.c: fills in the task, and each run's nuisance. */
vxm_status vxm_make_regressors(vxm_glm *glm, const vxm_args *args);
/* basis.c: from those and the tests to the kernel's parameters and table. `order` is negative for the default. */
vxm_status vxm_make_basis(vxm_glm *glm, int order);

/* regress.c. The inputs of a phase may be NULL where it reads none. */
vxm_status vxm_add_regression(vxm_graph *graph, const vxm_glm *glm, int phase, vxm_node *series, vxm_node *scale,
                              vxm_node *third, vxm_node **result);
/* The smoothed autocorrelations of a series. */
vxm_status vxm_add_noise_model(vxm_graph *graph, const vxm_glm *glm, vxm_node *series, vxm_node *scale,
                               vxm_node **noise);

/* surrogates.c: for a subjob, once the fit is held. */
vxm_status vxm_permute_glm(vxm_glm *glm);
/* The z of equal tail. An F gives at least 0. */
double vxm_z_of_test(const vxm_glm *glm, const vxm_glm_test *test, double statistic);

/* glm_outputs.c */
vxm_status vxm_list_glm_outputs(vxm_glm *glm, const vxm_args *args);
vxm_status vxm_build_glm_output(vxm_graph *graph, void *glm, const char *name, vxm_node **result);

#endif
