/* What a step is, as one number for the cache: its operation, its arguments, and the keys of the steps that it takes.
 * That of an input comes from its files as they are now, or from all values of its array. */
#ifndef VXM_ENGINE_STORAGE_KEYS_H
#define VXM_ENGINE_STORAGE_KEYS_H

#include "engine/graph/graph.h"

/* Sets the `key` of each step behind the volumes. It is 0, so that nothing is cached, for a step that reads a file
 * which has changed since it was opened; and without `reads_arrays`, for one that reads an array. */
vxm_status vxm_find_keys(vxm_node *const *volumes, int count, bool reads_arrays);
/* Of a node, or of one frame's total; 0 if its step has none. */
uint64_t vxm_node_key(const vxm_node *node, int64_t frame);

#endif
