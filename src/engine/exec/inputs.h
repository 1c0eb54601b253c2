/* Noticing an input that has changed since it was opened, or that changes while it is being read. */
#ifndef VXM_ENGINE_EXEC_INPUTS_H
#define VXM_ENGINE_EXEC_INPUTS_H

#include "engine/graph/graph.h"

/* Start one as {owner}. */
typedef struct vxm_input_watch {
    vxm_owner *owner;
    struct vxm_watched_input *last;
} vxm_input_watch;

/* Adds the files that these volumes still need, and refuses one that has changed since it was opened. With `partly`,
 * only a small part of them will be read. */
vxm_status vxm_watch_inputs(vxm_input_watch *watch, vxm_node *const *volumes, int count, bool partly);
/* Refuses one that has changed since it was added. */
vxm_status vxm_check_inputs(const vxm_input_watch *watch);

#endif
