/* A look at some of a source's values while a graph is built, for choices that its header leaves open. The same values
 * give the same answer, whatever the format, the budget or the device. */
#ifndef VXM_ENGINE_GRAPH_SAMPLE_H
#define VXM_ENGINE_GRAPH_SAMPLE_H

#include "engine/graph/graph.h"

/* Whether a volume that is not marked as labels or a mask has whole numbers that are constant in patches, as those
 * have. Steps that make no new values are looked through. Where that is unclear, it says no and warns. */
vxm_status vxm_looks_like_labels(const vxm_node *node, bool *answer);
/* For a source of int64: whether its values need uint32 rather than int32. */
vxm_status vxm_looks_unsigned(const vxm_node *source, bool *answer);

/* Other programs keep a file's mark when they change its values. If this is a file that is marked as a mask, and a
 * small sample shows more than two values, it becomes labels or intensities. */
vxm_status vxm_check_mask_mark(vxm_node *node);
/* The one value other than 0 that a source holds: 0 if there is none, and NaN if there are several. Reads all of it if
 * need be, and a sample of the file that it is a part of. */
vxm_status vxm_find_mask_value(const vxm_node *source, double *value);

#endif
