/* The one rule for volumes that are paired voxel by voxel.
 *
 * Those whose placements differ only by flips and the order of axes are brought to the first one's, exactly. Those on
 * other grids are refused. They pair by index as far as either states nothing, if a step moved either on purpose, or if
 * the setting pair-by says so. Sizes that still differ are for the caller to refuse. */
#ifndef VXM_OPS_GEOMETRY_MATCH_H
#define VXM_OPS_GEOMETRY_MATCH_H

#include "base/grids.h"
#include "ops/geometry/rearrange.h"

#define VXM_REORIENT "reorient" /* the name of that step */

/* Of two volumes, the one that says more of its grid; the first, if they say as much. Either may be NULL. */
const vxm_node *vxm_better_placed(const vxm_node *first, const vxm_node *other);

/* Replaces `other` by a node of the graph, if it must be reoriented. */
vxm_status vxm_match_grid(vxm_graph *graph, const vxm_node *first, bool side_by_side, vxm_node **other);
/* The same for work that has no graph, and sizes must agree too. The owner releases what this makes. */
vxm_status vxm_match_volume(vxm_owner *owner, const vxm_node *first, vxm_node **other);
/* The same within a graph that is being built. */
vxm_status vxm_match_within(vxm_graph *graph, const vxm_node *first, vxm_node **other);

/* For volumes of any sizes: gives `other` the first one's flips and order of axes. */
vxm_status vxm_match_orientation(vxm_graph *graph, const vxm_node *first, vxm_node **other);
/* The same, but only if that makes them a pair as vxm_is_repeated has it. */
vxm_status vxm_orient_repeated(vxm_graph *graph, const vxm_node *first, vxm_node **other);

/* Whether their sizes differ, and only along axes where one of them has one voxel. */
bool vxm_is_repeated(const vxm_info *a, const vxm_info *b);
/* For such a pair: refuses it if the axes that both have differ in direction or in voxel size. */
vxm_status vxm_match_repeated(vxm_graph *graph, const vxm_node *first, const vxm_node *other);

/* Tells the user, and moves the voxels. */
vxm_status vxm_reorient(vxm_graph *graph, const vxm_index_map *moves, bool on_host, vxm_node **volume);

#endif
