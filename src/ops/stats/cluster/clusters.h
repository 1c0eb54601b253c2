/* Between the files that score maps. */
#ifndef VXM_OPS_STATS_CLUSTER_CLUSTERS_H
#define VXM_OPS_STATS_CLUSTER_CLUSTERS_H

#include "engine/graph/tile_context.h"
#include "ops/stats/cluster/spatial.h"
#include "ops/stats/cluster/tree_rules.cl"

/* One scoring, made ready. */
typedef struct vxm_scoring_rule {
    vxm_scoring scoring;
    tree_params params;
    double sums[TREE_LEVELS + 1]; /* of k^H, from 1 up to each level */
} vxm_scoring_rule;

/* The state of a node that scores maps. */
typedef struct vxm_scorer {
    int count;
    vxm_scoring_rule *rules;
    uint32_t *table;
} vxm_scorer;

/* Gives the work its kernel, launches and workspace. */
void vxm_plan_trees(const vxm_scorer *scorer, vxm_work *work);

/* The TFCE step of map y, if it has one. */
double vxm_step_of(const vxm_node *node, const vxm_scoring_rule *rule, int64_t frame, int64_t y);
tree_step vxm_tree_step(const vxm_scoring_rule *rule, double step);

/* On the host, for any number of levels. `words` starts with the map as floats, and then with its scores or its peak.
 */
int64_t vxm_ranked_words(const tree_params *params);
vxm_status vxm_score_ranked(const vxm_runtime *runtime, const vxm_scorer *scorer, const vxm_scoring_rule *rule,
                            double step, uint32_t *words);

#endif
