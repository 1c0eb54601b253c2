/* The command lines of other tools. They overwrite their outputs, as scripts expect. */
#ifndef VXM_CLI_COMPAT_COMPAT_H
#define VXM_CLI_COMPAT_COMPAT_H

#include "cli/cli.h"

/* Ended by NULL. Each also answers to a link that has its name. */
enum { CLI_MOST_OLD_TOOLS = 16 };
extern const cli_command *const cli_old_tools[CLI_MOST_OLD_TOOLS + 1];
extern const cli_command cli_randomise, cli_group_level, cli_smoothing, cli_opencl_info, cli_svr, cli_pvr;

/* ---- What BROCCOLI's tools share ---- */

/* Takes the input, the tool's own flags (ended by {0}, and given under their names), and those common to the family.
 * voxmill's options, with two dashes, may be among them. */
vxm_status cli_parse_broccoli(cli *call, const cli_option *flags, int count, char *const *arguments);
void cli_print_broccoli_flags(const cli_option *flags);
/* The value of a flag, or its default. */
const char *cli_flag_or(const cli *call, const char *name, const char *default_value);
/* Cuts a path at the first dot of its file's name. The ending is made one of a NIfTI file. */
vxm_status cli_split_image_name(cli *call, const char *path, char **stem, char **ending);
/* After the work: prints the report for -debug. */
void cli_finish_broccoli(cli *call);

/* ---- fetalReconstruction's tools ---- */

/* Adds the options of vxm_reconstruct that the given flags stand for. */
vxm_status cli_translate_fetal(cli *call, bool svr);
vxm_status cli_run_fetal(cli *call, bool svr);

#endif
