/* Jobs from files to files, as vxm_execute runs them. */
#ifndef VXM_WORKFLOW_EXECUTE_H
#define VXM_WORKFLOW_EXECUTE_H

#include "api/context.h"
#include "workflow/workflow.h"

/* As vxm_execute. An argument whose value is vxm_given_volume stands for `volume`. */
vxm_status vxm_execute_with(vxm_context *context, const vxm_request *request, vxm_volume *volume);
vxm_status vxm_execute_each(vxm_owner *owner, const vxm_request *request, const vxm_workflow *flow,
                            const vxm_invocation *invocation);

/* Builds and writes the outputs, and tells of them. They wait in `commit`, unless that is NULL. `report` is a path, or
 * NULL. */
vxm_status vxm_build_and_write(vxm_commit *commit, vxm_binding *binding, const char *report);
/* The same for volumes that are made already. */
vxm_status vxm_write_built(vxm_commit *commit, vxm_binding *binding, const char *report);

/* Claims the file of a report before the work, so that a bad place for it costs none. It replaces an earlier report,
 * and nothing else. NULL for no path. */
vxm_status vxm_start_report(vxm_owner *owner, const char *path, vxm_file **file);
vxm_status vxm_append_to_report(vxm_file *file, const char *text);
/* Appends `rest`, or the last job's report for NULL. Only warns if it fails: the outputs are whole by then, and an
 * error would say that they are not. */
void vxm_finish_report(vxm_context *context, vxm_file *file, const char *rest);

#endif
