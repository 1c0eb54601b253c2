/* What a job takes from the cache, and what it leaves there.
 *
 * Reading a box of a volume fills the cache, since the next box would repeat the work: with the totals of reductions,
 * such as a threshold's histogram, and with the whole frames of the last steps that need whole frames, such as label.
 * Any job then uses them. */
#ifndef VXM_ENGINE_EXEC_REUSE_H
#define VXM_ENGINE_EXEC_REUSE_H

#include "engine/exec/run.h"

/* Has the cached steps behind the run's targets pose as sources, until the run's owner is emptied. `box` is what the
 * targets read, or NULL for all. If it fills the cache, it first computes the steps that are missing, and `progress`
 * then ends where the run itself starts. */
vxm_status vxm_reuse_results(vxm_run *run, const vxm_box *box, vxm_cache_use use, vxm_relay *progress);
/* Before a batch of time points: marks the reductions as ready whose totals are all cached. */
vxm_status vxm_reuse_totals(vxm_run *run, const vxm_span *times);
/* From the thread that merges partial results. */
void vxm_remember_total(const vxm_node *node, int64_t frame, const void *total);

#endif
