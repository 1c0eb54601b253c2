/* A family is tests that share their shuffles, and so the products of the shuffled basis with the residuals. */
#ifndef VXM_OPS_STATS_INFERENCE_FAMILY_H
#define VXM_OPS_STATS_INFERENCE_FAMILY_H

#include "ops/stats/glm/residuals.h"

typedef struct vxm_family {
    const vxm_study *study;
    const vxm_shuffles *shuffles;
    int64_t first, end; /* those that the current job takes */
    int test_count;
    vxm_test **tests;

    /* The part of the design's span that matters: columns that no shuffle moves and no test needs add nothing. */
    int rank;
    double *basis;

    /* A kernel's table starts with the model: a fit_test for each test, and what those point to. */
    uint32_t *model;
    int64_t model_words;
    int64_t basis_at;      /* in the model, laid out as a test's columns */
    int64_t overlap_words; /* for each shuffle */
} vxm_family;

/* The tests that have the shuffles of the one numbered `first`, and are `alike` it; or none, if one comes earlier. */
vxm_status vxm_make_family(vxm_owner *owner, const vxm_residuals *residuals, int first,
                           bool (*alike)(const vxm_study *, const vxm_test *, const vxm_test *), vxm_family *family);

/* A table is the model, then the rows of `count` shuffles, then their overlaps. The last shuffle fills any gap. */
int64_t vxm_family_words(const vxm_family *family, int64_t count);
void vxm_family_fill(vxm_runtime *runtime, const vxm_family *family, int64_t first, int64_t count, uint32_t *table);

/* For z_of_f. NULL unless the test is an F-test with TFCE. */
const float *vxm_family_curve(const vxm_family *family, int test);

#endif
