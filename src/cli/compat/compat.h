/* The command lines of other tools, which only translate flags. They overwrite their outputs, as scripts expect. */
#ifndef VXM_CLI_COMPAT_COMPAT_H
#define VXM_CLI_COMPAT_COMPAT_H

#include "cli/cli.h"
#include "workflow/execute.h"

enum { CLI_MOST_FLAGS = 80, CLI_FLAG_LISTS = 4 };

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
    const vxm_param *flags[CLI_FLAG_LISTS]; /* any may be NULL */
    const vxm_param *refused_flags;         /* as in vxm_operation */
    bool input_first;                       /* its inputs come first, by position; as many as `command` says, or one */
    vxm_status (*translate)(cli_old_call *old); /* before the settings apply */
    vxm_status (*run)(cli_old_call *old);
} cli_old_tool;
extern const cli_old_tool cli_group_level, cli_smoothing, cli_svr, cli_pvr, cli_motion_correction, cli_slice_timing,
    cli_register_two, cli_transform_volume, cli_combine_affine, cli_glm, cli_ica, cli_searchlight, cli_make_roi,
    cli_extract_timeseries, cli_first_level;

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

/* ---- steps.c: steps whose volumes belong to the call ---- */

/* Lists that end with NULL. */
#define CLI_VOLUMES(...) ((vxm_volume *[]){__VA_ARGS__, NULL})
#define CLI_TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A parameter whose value is NULL is left out. */
vxm_status cli_apply(cli_old_call *old, const char *operation, vxm_volume *const *inputs, const char *const *parameters,
                     vxm_volume **result);
/* A further output, or the result of an operation that needs nothing else. */
vxm_status cli_select(cli_old_call *old, vxm_volume *volume, const char *name, vxm_volume **result);
vxm_status cli_calc(cli_old_call *old, const char *formula, vxm_volume *const *inputs, vxm_volume **result);
/* One channel and time point. */
vxm_status cli_frame(cli_old_call *old, vxm_volume *volume, int64_t channel, int64_t time, vxm_volume **result);
vxm_status cli_wrap_text(cli_old_call *old, const char *name, const vxm_text *text, vxm_volume **table);
/* The transforms end with NULL. */
vxm_status cli_warp(cli_old_call *old, vxm_volume *image, vxm_volume *like, vxm_volume *const *transforms,
                    const char *interpolation, vxm_volume **result);
/* The numbers of a table, row after row; and the text of its file. */
vxm_status cli_read_numbers(cli_old_call *old, vxm_volume *table, const double **values);
vxm_status cli_read_text(cli_old_call *old, vxm_volume *value, char **text);
vxm_status cli_write_text(cli_old_call *old, const char *path, const vxm_text *text, bool force);

/* ---- What BROCCOLI's tools share ---- */

extern const vxm_param cli_broccoli_flags[];
vxm_status cli_translate_broccoli(cli_old_call *old);
/* clang-format off */
#define CLI_BROCCOLI_TOOL(name, usage, summary, least, most) \
    {name, usage, summary, least, most, .takes = "setting", .main = cli_run_old_tool, cli_print_old_flags}
#define CLI_UNUSED_COUNT(name) {name, VXM_TEXT, "Accepted; the fit runs until it has converged", .metavar = "N"}
/* clang-format on */
/* After the work: prints the report for -debug. */
void cli_finish_broccoli(cli_old_call *old);

/* The name of a file, from -output or else from an input, with a suffix. One that has no extension gets theirs. */
vxm_status cli_name_file(cli_old_call *old, const char *input, const char *suffix, const char **path);
/* Writes float32 under such a name; and the same for a tool whose -output is the whole name. */
vxm_status cli_save(cli_old_call *old, const char *input, const char *suffix, vxm_volume *volume);
vxm_status cli_save_result(cli_old_call *old, const char *suffix, vxm_volume *volume);
vxm_status cli_save_text(cli_old_call *old, const char *input, const char *suffix, const vxm_text *text);
/* A flag that is one number within limits. `value` holds its default. */
vxm_status cli_number_flag(cli_old_call *old, const char *name, double least, double most, bool whole, double *value);

/* broccoli_geometry.c. Its matrices and fields are in the reference's voxels, after the input is resized to that grid.
 */
vxm_status cli_save_matrix(cli_old_call *old, const char *input, const char *suffix, const vxm_volume *moving,
                           const vxm_volume *fixed, const vxm_affine *in_world, double cut);
vxm_status cli_save_resized(cli_old_call *old, const char *input, const char *suffix, vxm_volume *moving,
                            vxm_volume *fixed, double cut);
/* The value of register's stiffness for -sigma. */
vxm_status cli_stiffness(cli_old_call *old, const char **stiffness);

/* broccoli_series.c */
extern const vxm_param cli_slice_flags[];
vxm_status cli_correct_timing(cli_old_call *old, vxm_volume *series, vxm_volume **result);
/* Appends a line for each volume. */
vxm_status cli_print_means(cli_old_call *old, vxm_volume *series, vxm_volume *mask, vxm_text *text);
/* Appends the lines of a file of motion parameters, for the result of motion-correct. */
vxm_status cli_print_motion(cli_old_call *old, vxm_volume *corrected, vxm_text *text);

/* ---- fetalReconstruction's tools ---- */

vxm_status cli_translate_fetal(cli_old_call *old);
vxm_status cli_run_fetal(cli_old_call *old);

#endif
