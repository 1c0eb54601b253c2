/* Running the statements of a command. */
#ifndef VXM_WORKFLOW_CLIJ_STATEMENTS_H
#define VXM_WORKFLOW_CLIJ_STATEMENTS_H

#include "api/clij_table.h"
#include "workflow/clij/scope.h"

vxm_status vxm_run_statements(vxm_command_scope *scope, const vxm_command *command);

#endif
