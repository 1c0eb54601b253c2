/* The command: one invocation's arguments, and the commands that are not operations. */
#ifndef VXM_CLI_CLI_H
#define VXM_CLI_CLI_H

#include "api/context.h"
#include "workflow/workflow.h"

/* Which commands take an option, and where it goes. */
enum {
    CLI_SETTING = 1 << 0, /* vxm_configure */
    CLI_INPUT = 1 << 1,   /* vxm_open */
    CLI_OUTPUT = 1 << 2,  /* vxm_write */
    CLI_WRITES = 1 << 3,
    CLI_ANY = 1 << 4,
    CLI_JSON = 1 << 5,
    CLI_STATS = 1 << 6,
    CLI_TOLERANCE = 1 << 7,
    CLI_LABELS = 1 << 8,
    CLI_PARAMETER = 1 << 9, /* the operation's own */
    CLI_MODE = 1 << 10,     /* of run */
    CLI_PLANS = 1 << 11,    /* --dry-run and --report, which go with the output */
    CLI_CONFIDENCE = 1 << 12,
    CLI_TRANSFORM = 1 << 13,
    CLI_PARTS = 1 << 14, /* --resume and --part, which go with the output */
    CLI_FORCE = 1 << 15, /* alone of those that write */
    CLI_READS = CLI_SETTING | CLI_INPUT,
    CLI_CONVERTS = CLI_READS | CLI_OUTPUT | CLI_PLANS | CLI_WRITES | CLI_PARTS,
};

typedef struct cli_option {
    const char *name;
    const char *value; /* as help shows it; NULL for a switch */
    int group;
    const char *help;
} cli_option;
extern const cli_option cli_options[];

enum { CLI_MOST_OPTIONS = 80 };

typedef struct cli {
    vxm_context *context;
    vxm_runtime *runtime;
    vxm_owner owner; /* releases the volumes */
    const struct cli_command *command;
    const vxm_operation *operation; /* or NULL */
    const char **words;             /* positional, with -o in the output's place if that is fixed */
    int word_count;
    const char **masks; /* of reconstruct */
    int mask_count;
    const char *given[2 * CLI_MOST_OPTIONS + 1]; /* names and values; a switch has "yes" */
    int groups[CLI_MOST_OPTIONS];
    int verdict; /* the exit status of a command that has said all itself: compare, or a batch with failures */
} cli;

typedef struct cli_command {
    const char *name;
    const char *usage;
    const char *summary;
    int least_words, most_words;
    int output_word; /* or -1 */
    int groups;
    vxm_status (*run)(cli *call);
    /* For a command with flags of its own; else NULL. */
    vxm_status (*parse)(cli *call, int count, char *const *arguments);
    void (*print_flags)(void);
} cli_command;
extern const cli_command cli_commands[];
extern const cli_command cli_filter_command, cli_pair_command, cli_generator_command, cli_batch_command;

/* Finds the command or operation with this name. */
vxm_status cli_find(cli *call, const char *name);
vxm_status cli_parse(cli *call, int count, char *const *arguments);
/* Takes "--name value", "--name=value" or a switch, and moves `at` to the last argument used. */
vxm_status cli_take_option(cli *call, int count, char *const *arguments, int *at);
bool cli_takes(const cli_command *command, const cli_option *option);
/* Adds to the given options. Refuses one that is there already. */
vxm_status cli_give(cli *call, const char *name, const char *value, int group);
/* The given options of some groups, as a list for the library. */
typedef struct cli_list {
    const char *pairs[2 * CLI_MOST_OPTIONS + 1];
} cli_list;
cli_list cli_given(const cli *call, int groups);

/* The volume belongs to the call. */
vxm_status cli_open(cli *call, const char *path, const char *const *options, vxm_volume **volume);

/* The files of a workflow's names, and the common options. The request points into `options`. */
vxm_request cli_request(const cli *call, const char *const *files, cli_list *options);
/* Claims the file of --report before the work, so that a bad place for it costs none. It replaces an earlier report,
 * and nothing else. NULL for no path. */
vxm_status cli_start_report(vxm_owner *owner, const char *path, vxm_file **file);
vxm_status cli_append_to_report(vxm_file *file, const char *text);
/* Appends `rest`, or the last job's report for NULL. Only warns if it fails: the outputs are whole by then, and a
 * failing exit would say that they are not. */
void cli_finish_report(cli *call, vxm_file *file, const char *rest);
/* `batched` names what the rounds take in turn. */
void cli_print_plan(const vxm_record *plan, const char *batched, const char *const *outputs, int count);
/* Builds and writes the outputs, and tells of them. They wait in `commit`, unless that is NULL. `report` is a path, or
 * NULL. */
vxm_status cli_write(cli *call, vxm_commit *commit, vxm_binding *binding, const char *report);
/* The same for volumes that are made already. */
vxm_status cli_write_built(cli *call, vxm_binding *binding, const char *report);
vxm_status cli_run_once(cli *call, const vxm_workflow *flow, const char *const *files);
vxm_status cli_run_each(cli *call, const vxm_workflow *flow, const char *const *files, const char *const *inputs,
                        int count);

vxm_status cli_help(cli *call);
vxm_status cli_list_operations(cli *call);
void cli_print_help(const cli_command *command, const vxm_operation *operation);
void cli_print_params(const vxm_param *params);
void cli_print_entry(const char *term, const char *meaning);
/* "IMAGE SEEDS OUT", "X,Y,Z" and "In voxels, ...": as help and the reference show them. */
const char *cli_usage_of(const vxm_operation *operation);
const char *cli_form_of(const vxm_param *param);
void cli_explain(const vxm_param *param, char *text, size_t size);
vxm_status cli_describe_operations(cli *call);
vxm_status cli_devices(cli *call);
vxm_status cli_info(cli *call);
vxm_status cli_compare(cli *call);
vxm_status cli_preview(cli *call);
vxm_status cli_run(cli *call);
vxm_status cli_finish(cli *call);
vxm_status cli_predict(cli *call);
vxm_status cli_parse_permute(cli *call, int count, char *const *arguments);
void cli_print_permute_flags(void);
json_t *cli_describe_permute_flags(void);
vxm_status cli_permute(cli *call);
/* Of the study that has just run. */
void cli_tell_of_analysis(cli *call, const char *root);
vxm_status cli_register(cli *call);
vxm_status cli_parse_reconstruct(cli *call, int count, char *const *arguments);
void cli_print_reconstruct_flags(void);
vxm_status cli_reconstruct(cli *call);
/* With a mask that is open already, instead of those that were named; or NULL. */
vxm_status cli_reconstruct_with(cli *call, vxm_volume *mask);
/* How many arguments follow the flag at `at` before the next flag; and such values with commas between. */
int cli_count_values(int count, char *const *arguments, int at);
vxm_status cli_join_values(cli *call, char *const *values, int count, char **joined);
/* Without an operation, it converts. */
vxm_status cli_operate(cli *call);

/* Messages and the progress bar on stderr, and signals. */
void cli_attach_terminal(vxm_context *context, bool quiet);
/* The file that notices are about, in a batch; or NULL. */
void cli_set_subject(const char *path);
void cli_clear_progress(void);
/* The signal that cancelled the work, or 0. */
int cli_signal(void);

#endif
