/* Counting, enumerating and drawing the shuffles of a design, in integer arithmetic that is the same everywhere. */
#ifndef VXM_OPS_STATS_INFERENCE_SHUFFLES_H
#define VXM_OPS_STATS_INFERENCE_SHUFFLES_H

#include "ops/stats/inference/study.h"

/* Labels sort items into classes. A class is named by its first item, so equal sortings have equal labels, and zeros
 * put all in one. This splits classes where the items' values, `stride` apart, differ by more than `slack`. */
vxm_status vxm_split_labels(vxm_runtime *runtime, int count, const double *values, int64_t stride, double slack,
                            int *labels);

typedef struct vxm_scheme {
    int subjects;
    bool flips;        /* of signs, instead of permutations */
    const int *labels; /* permutations that give every subject the same label count as one */
    const int *blocks; /* labels too. Subjects are exchanged within their block, but flipped one by one. */
    bool whole_blocks; /* blocks are exchanged or flipped as wholes; to be exchanged they must be of one size */
    const bool *fixed; /* subjects that no shuffle moves or flips, in whole blocks; or NULL */
    const struct vxm_block_tree *tree; /* by which subjects are exchanged, if the blocks nest; or NULL */
} vxm_scheme;

/* How many distinct shuffles there are. */
typedef struct vxm_permutation_count {
    double count;  /* exact below 2^32; infinite past the range */
    double digits; /* its logarithm to base 10 */
} vxm_permutation_count;
vxm_status vxm_count_shuffles(vxm_runtime *runtime, const vxm_scheme *scheme, vxm_permutation_count *possible);

/* The identity, and then all others if `count` is their number; else others drawn without repeats. Only the first
 * `made` are filled in. Drawing takes VXM_DRAWING_BYTES for each, until this returns. */
enum { VXM_DRAWING_BYTES = 2 * sizeof(uint64_t) };
vxm_status vxm_make_shuffles(vxm_owner *owner, const vxm_scheme *scheme, int64_t count, int64_t made, uint64_t seed,
                             vxm_shuffles *shuffles);

#endif
