/* Jobs: computing a volume into a file, into memory, into a scratch volume or for a visitor, within the budgets and
 * through any device fault that can be recovered from. Each leaves its account in the engine's record. */
#ifndef VXM_ENGINE_JOB_H
#define VXM_ENGINE_JOB_H

#include "engine/stages.h"

typedef struct vxm_output_file {
    vxm_node *node; /* a volume, or a table */
    const char *path;
    vxm_type type;
    vxm_write_options options;
} vxm_output_file;

/* Up to VXM_MAX_TARGETS files. A step that several need is computed once, and none appears before all are computed. */
vxm_status vxm_job_write(const vxm_output_file *files, int count, bool dry_run);
vxm_status vxm_job_read(vxm_node *node, void *data, vxm_type type);
vxm_status vxm_job_keep(vxm_node *node);
/* One or two volumes of the same size. `box` NULL is the whole. */
vxm_status vxm_job_visit(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor);

/* Refuses a file or dataset that any of the node's sources reads. */
vxm_status vxm_check_not_input(vxm_node *node, const char *path);

#endif
