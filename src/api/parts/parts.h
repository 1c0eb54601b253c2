/* Jobs that take several runs: resumed after a kill, or shared among parts and then finished. */
#ifndef VXM_API_PARTS_PARTS_H
#define VXM_API_PARTS_PARTS_H

#include "api/context.h"

/* Reads the options resume, part, pass and workers. Leaves `share` alone if there is none. */
vxm_status vxm_parse_share(vxm_runtime *runtime, const char *const *options, vxm_share *share);

/* Adds the inputs and steps behind a volume. `role` starts their names, and ends with a blank unless it is empty.
 * An array is read whole for its checksum. */
vxm_status vxm_enter_volume(vxm_journal *journal, vxm_node *volume, const char *role);
/* Adds a value; or, if it is a file, what tells that from others, wherever it lies. */
vxm_status vxm_enter_value(vxm_journal *journal, const char *name, const char *value);

/* Gives the file a journal with all that vxm_finish_output needs, unless a plain run has no use for one. */
vxm_status vxm_enter_output(vxm_owner *owner, vxm_share share, const char *const *options, vxm_output_file *file);
/* The output then waits in the commit. */
vxm_status vxm_finish_output(vxm_context *context, vxm_commit *commit, vxm_journal *journal, bool force);

/* Corrects the message of a run that was cancelled, if its work stays. Passes on the status. The journal may be NULL.
 */
vxm_status vxm_tell_of_kept_work(const vxm_journal *journal, vxm_status status);

/* Names in a journal. */
#define VXM_RESULT_ENTRY "the result"
#define VXM_FORCE_ENTRY ".force"

#endif
