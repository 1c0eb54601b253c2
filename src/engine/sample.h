/* A look at some of a source's values while a graph is built, for choices that its header leaves open. The same values
 * give the same answer, whatever the format, the budget or the device. */
#ifndef VXM_ENGINE_SAMPLE_H
#define VXM_ENGINE_SAMPLE_H

#include "engine/graph.h"

/* Whether a volume that is not marked as labels or a mask has whole numbers that are constant in patches, as those
 * have. Steps that make no new values are looked through. */
vxm_status vxm_looks_like_labels(const vxm_node *node, bool *answer);
/* For a source of int64: whether its values need uint32 rather than int32. */
vxm_status vxm_looks_unsigned(const vxm_node *source, bool *answer);

#endif
