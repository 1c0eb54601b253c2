/* The command lines of other tools, which only translate flags. They overwrite their outputs, as scripts expect. */
#ifndef VXM_CLI_COMPAT_COMPAT_H
#define VXM_CLI_COMPAT_COMPAT_H

#include "cli/cli.h"
#include "workflow/execute.h"

enum { CLI_MOST_FLAGS = 64, CLI_FLAG_LISTS = 3 };

/* One run of an old tool. */
typedef struct cli_old_call {
    cli *call;
    const struct cli_old_tool *tool;
    vxm_context *context;
    vxm_runtime *runtime;
    vxm_owner owner;
    const char *given[2 * CLI_MOST_FLAGS + 1]; /* its own flags, by their names, and their values */
    cli_paths inputs;
} cli_old_call;

/* A flag's name has its dashes. Its alias is the parameter of voxmill's that it stands for, and is how messages come to
 * name it. The values of a list are joined by commas, unless they are images: those are the tool's inputs. */
typedef struct cli_old_tool {
    cli_command command;
    const vxm_param *flags[CLI_FLAG_LISTS];     /* any may be NULL */
    const vxm_param *refused_flags;             /* as in vxm_operation */
    bool input_first;                           /* by position */
    vxm_status (*translate)(cli_old_call *old); /* before the settings apply */
    vxm_status (*run)(cli_old_call *old);
} cli_old_tool;
extern const cli_old_tool cli_group_level, cli_smoothing, cli_svr, cli_pvr;

/* The `main` and `print_flags` of each. voxmill's options may be among its flags. */
vxm_status cli_run_old_tool(cli *call, int count, char *const *arguments);
void cli_print_old_flags(cli *call);

/* The value of a flag, or its default. */
const char *cli_flag_or(const cli_old_call *old, const char *name, const char *default_value);
/* These give one of voxmill's options: of a group, and of the operation. A NULL value gives nothing. */
vxm_status cli_set(cli_old_call *old, const char *group, const char *name, const char *value);
vxm_status cli_pass(cli_old_call *old, const char *name, const char *value);
/* Runs an operation that takes a list on the inputs. The volume, if there is one, is the input `name`. */
vxm_status cli_run_on_inputs(cli_old_call *old, const char *operation, const char *name, vxm_volume *volume);
/* The volume belongs to the call. */
vxm_status cli_open(cli_old_call *old, const char *path, const char *const *options, vxm_volume **volume);
/* Cuts a path at the first dot of its file's name. The ending is made one of a NIfTI file. */
vxm_status cli_split_image_name(cli_old_call *old, const char *path, char **stem, char **ending);

/* ---- What BROCCOLI's tools share ---- */

extern const vxm_param cli_broccoli_flags[];
vxm_status cli_translate_broccoli(cli_old_call *old);
/* After the work: prints the report for -debug. */
void cli_finish_broccoli(cli_old_call *old);

/* ---- fetalReconstruction's tools ---- */

vxm_status cli_translate_fetal(cli_old_call *old);
vxm_status cli_run_fetal(cli_old_call *old);

#endif
