/* Writing a set of results (engine/graph/result_set.h) under its root, in one run or several. */
#ifndef VXM_API_SETS_SETS_H
#define VXM_API_SETS_SETS_H

#include "api/parts/parts.h"
#include "engine/graph/result_set.h"
#include "io/claims.h"

/* The output's path is the root. The files then wait in the commit. */
vxm_status vxm_write_set(vxm_commit *commit, const vxm_output_file *output, vxm_share share, bool dry_run);
/* The same once all of these parts have run. */
vxm_status vxm_join_set(vxm_commit *commit, const vxm_output_file *output, int parts);
/* Applies the operation again as the journal states it, and joins the parts. */
vxm_status vxm_finish_set(vxm_context *context, const vxm_journal *journal, bool force);

/* Starts the journal, unless a plain run has no use for one. Leaves the disk as it is. */
vxm_status vxm_enter_set(vxm_owner *owner, const vxm_output_file *output, vxm_share share,
                         vxm_checkpoints *checkpoints);

/* An earlier run's files that this one would not replace. The first refuses unless they may and can be removed, and the
 * second adds their removal to the commit. */
vxm_status vxm_check_stale_files(vxm_owner *owner, const vxm_output_file *output);
vxm_status vxm_remove_stale_files(vxm_commit *commit, const vxm_output_file *output);

/* Gives each member its path under the root, and claims that. */
vxm_status vxm_claim_members(vxm_claims *claims, const vxm_node *results, const char *root);

#endif
