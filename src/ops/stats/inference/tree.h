/* Nested blocks, as PALM has them (Winkler and others, 2015). */
#ifndef VXM_OPS_STATS_INFERENCE_TREE_H
#define VXM_OPS_STATS_INFERENCE_TREE_H

#include "io/text/design/design.h"
#include "ops/stats/inference/shuffles.h"

enum { VXM_MOST_TREE_LEVELS = 32 };

/* Each row of `levels` is a subject's path from the root. The children of a positive node are exchanged as wholes, and
 * those of a negative one stay, as do subjects that share their last level. Also gives the scheme the blocks whose
 * signs flip: the children of the highest positive nodes. */
vxm_status vxm_plant_tree(vxm_owner *owner, const vxm_design *levels, vxm_scheme *scheme);

vxm_status vxm_count_tree_permutations(vxm_runtime *runtime, const vxm_scheme *scheme, vxm_permutation_count *possible);
/* Fills in a row of vxm_shuffles; with the identity if `state` is NULL. */
void vxm_draw_from_tree(const struct vxm_block_tree *tree, uint64_t *state, int32_t *row);

#endif
