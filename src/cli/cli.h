/* The command: one invocation's arguments, and the commands that are not operations. */
#ifndef VXM_CLI_CLI_H
#define VXM_CLI_CLI_H

#include "api/context.h"
#include "api/operations.h"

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
    CLI_READS = CLI_SETTING | CLI_INPUT,
    CLI_CONVERTS = CLI_READS | CLI_OUTPUT | CLI_WRITES,
};

typedef struct cli_option {
    const char *name;
    const char *value; /* as help shows it; NULL for a switch */
    int group;
    const char *help;
} cli_option;
extern const cli_option cli_options[];

enum { CLI_MOST_OPTIONS = 64, CLI_MOST_WORDS = 8 };

typedef struct cli {
    vxm_context *context;
    vxm_host *host;
    vxm_owner owner; /* releases the volumes */
    const struct cli_command *command;
    const vxm_operation *operation;    /* or NULL */
    const char *words[CLI_MOST_WORDS]; /* positional, with -o in the output's place */
    int word_count;
    const char *given[2 * CLI_MOST_OPTIONS + 1]; /* names and values; a switch has "yes" */
    int groups[CLI_MOST_OPTIONS];
    bool differs; /* compare's verdict */
} cli;

typedef struct cli_command {
    const char *name;
    const char *usage;
    const char *summary;
    int least_words, most_words;
    int output_word; /* or -1 */
    int groups;
    vxm_status (*run)(cli *call);
} cli_command;
extern const cli_command cli_commands[];
extern const cli_command cli_filter_command, cli_pair_command, cli_generator_command;

/* Finds the command or operation with this name. */
vxm_status cli_find(cli *call, const char *name);
vxm_status cli_parse(cli *call, int count, char *const *arguments);
/* The given options of some groups, as a list for the library. */
typedef struct cli_list {
    const char *pairs[2 * CLI_MOST_OPTIONS + 1];
} cli_list;
cli_list cli_given(const cli *call, int groups);

/* The volume belongs to the call. */
vxm_status cli_open(cli *call, const char *path, const char *const *options, vxm_volume **volume);
vxm_status cli_own(cli *call, vxm_volume *volume);

vxm_status cli_help(cli *call);
vxm_status cli_list_operations(cli *call);
void cli_print_help(const cli_command *command, const vxm_operation *operation);
vxm_status cli_devices(cli *call);
vxm_status cli_info(cli *call);
vxm_status cli_compare(cli *call);
vxm_status cli_preview(cli *call);
vxm_status cli_convert(cli *call);
vxm_status cli_run(cli *call);
vxm_status cli_operate(cli *call);

/* Messages and the progress bar on stderr, and signals. */
void cli_attach_terminal(vxm_context *context, bool quiet);
void cli_clear_progress(void);
/* The signal that cancelled the work, or 0. */
int cli_signal(void);

#endif
