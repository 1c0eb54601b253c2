/* What the parsers of chains and scripts share: a list of steps and names that grows, and the grammar of a chain. */
#ifndef VXM_WORKFLOW_PARSE_H
#define VXM_WORKFLOW_PARSE_H

#include "workflow/scan.h"
#include "workflow/workflow.h"

vxm_status vxm_new_workflow(vxm_owner *owner, const char *script, vxm_workflow **flow);
/* Copies the step and its arguments. */
vxm_status vxm_add_step(vxm_workflow *flow, const vxm_flow_step *step, const vxm_flow_step **added);
vxm_status vxm_assign(vxm_workflow *flow, const char *text, const vxm_flow_step *step, int place);
/* The step of this name; one that has not been assigned becomes an input. */
vxm_status vxm_step_of_name(vxm_workflow *flow, const char *text, int place, const vxm_flow_step **step);
vxm_status vxm_step_of_file(vxm_workflow *flow, const char *path, int place, const vxm_flow_step **step);
/* A step that selects a further output of `from`. */
vxm_status vxm_add_selection(vxm_workflow *flow, const vxm_flow_step *from, const char *output, int place,
                             const vxm_flow_step **added);
/* In the recorded error, the operation's parameters lose their dashes. */
void vxm_respell_for_chain(vxm_runtime *runtime, const vxm_operation *operation);

/* Steps with | between them. Without an `input`, the first may be a name or a file. An error is about the scanner's
 * word_place. */
vxm_status vxm_parse_steps(vxm_workflow *flow, vxm_scanner *scanner, const vxm_flow_step *input,
                           const vxm_flow_step **result);

#endif
