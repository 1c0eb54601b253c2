/* Maps whose kernel visits every voxel of a neighbourhood. */
#ifndef VXM_OPS_RANK_VISIT_H
#define VXM_OPS_RANK_VISIT_H

#include "ops/morphology/neighbourhood.h"
#include "ops/rank/params.h"

/* A map in the making. The caller fills in the rest of `work` and `params`. */
typedef struct vxm_visit {
    vxm_work work;
    vxm_rank_params *params;
} vxm_visit;

/* Sets the halo, the table of chords, and what the parameters say of the neighbourhood. */
vxm_status vxm_start_visit(vxm_graph *graph, const char *name, vxm_neighbourhood around, vxm_visit *visit);
void vxm_set_visit_piece(vxm_rank_params *params, int x, int y, int z);
/* For a variant that is compiled for the node's window: defines that, and EACH_CHORD as CHORD(i, k, radius) for each.
 */
void vxm_define_chords(const vxm_node *node, int run, vxm_text *definitions);

vxm_cpu_needs vxm_visit_cpu_needs(const void *params);

/* Groups of `width` by 1 by `depth` work items, each for a block of outputs of the given sides. */
vxm_grid vxm_visit_grid(const vxm_tile *tile, const int sides[3], int width, int depth);

#endif
