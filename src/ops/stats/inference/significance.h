/* From a finished study to p-values: corrected for the family-wise error, or for the false discovery rate. With
 * `across`, the family is all tests that infer the kind, and they must share their shuffles. */
#ifndef VXM_OPS_STATS_INFERENCE_SIGNIFICANCE_H
#define VXM_OPS_STATS_INFERENCE_SIGNIFICANCE_H

#include "ops/stats/inference/study.h"
#include "ops/stats/inference/tail.h"

enum { VXM_TAIL_REACH = 10 }; /* a fitted p is at least one in this many times the shuffles */

/* The family's highest score in each shuffle, on the scale of one test. */
typedef struct vxm_null {
    int64_t count;
    float *maxima;
    float *sorted; /* ascending */
    vxm_tail tail;
} vxm_null;

vxm_status vxm_find_null(vxm_owner *owner, const vxm_study *study, const vxm_test *test, vxm_inference kind,
                         bool across, vxm_null *null);
/* Returns whether one fits. Small p-values then come from it. */
bool vxm_fit_null_tail(vxm_null *null);
/* The corrected p of a score: the share of the maxima that reach it. */
double vxm_null_p(const vxm_null *null, float score);
/* Without a tail, the maximum of rank ceil((1 - alpha) count). A score is significant if this does not reach it. */
float vxm_null_threshold(const vxm_null *null, double alpha);

/* The least t or F of a test whose parametric p is at most exp(log_p). */
float vxm_statistic_of_tail(const vxm_study *study, const vxm_test *test, double log_p);

/* The adjusted p for each value that the test's `counts` can hold, by Benjamini and Hochberg; or with `dependent` by
 * Benjamini and Yekutieli. */
vxm_status vxm_find_discovery_rates(vxm_owner *owner, const vxm_study *study, const vxm_test *test, vxm_inference kind,
                                    bool across, bool dependent, double **rates);

#endif
