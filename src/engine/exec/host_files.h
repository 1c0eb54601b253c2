/* Outputs that the host makes and no pass does: small tables, transforms, models, pictures and meshes. */
#ifndef VXM_ENGINE_EXEC_HOST_FILES_H
#define VXM_ENGINE_EXEC_HOST_FILES_H

#include "engine/exec/run.h"

bool vxm_is_host_value(const vxm_node *node);
vxm_status vxm_prepare_csv(vxm_owner *owner, const vxm_output_file *file, vxm_csv_writer **out);

/* Makes a target of the images behind a picture or a mesh that the job's parts should share. It may have no roots. */
vxm_status vxm_find_drawn(const vxm_output_file *file, vxm_target *target);

vxm_status vxm_check_host_file(const vxm_output_file *file);
/* Adds any jobs that it runs to the record. A dry run has no commit. */
vxm_status vxm_write_host_file(vxm_commit *commit, const vxm_output_file *file, vxm_record *record, int64_t *rows);

#endif
