/* Jobs: computing a volume into a file, into memory, into a scratch volume or for a visitor, within the budgets and
 * through any device fault that can be recovered from. Each leaves its account in the engine's record. */
#ifndef VXM_ENGINE_JOB_H
#define VXM_ENGINE_JOB_H

#include "engine/stages.h"

vxm_status vxm_job_write(vxm_node *node, const char *path, vxm_type type, const vxm_write_options *options,
                         bool dry_run);
vxm_status vxm_job_read(vxm_node *node, void *data, vxm_type type);
vxm_status vxm_job_keep(vxm_node *node);
/* One or two volumes of the same size. `box` NULL is the whole. */
vxm_status vxm_job_visit(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor);

/* Refuses a path that any of the node's sources reads. */
vxm_status vxm_check_not_input(vxm_node *node, const char *path);

#endif
