/* The command. Outside compat/, it knows the library only by the public header and the schema, and the
 * system by base/terminal.h, base/os.h and base/thread.h. */
#ifndef VXM_CLI_CLI_H
#define VXM_CLI_CLI_H

#include "voxmill.h"

#include <jansson.h>
#include <stdbool.h>

#if defined(__MINGW32__) /* where "printf" means an old C library's, without %zu */
#define CLI_PRINTF(string, first) __attribute__((format(gnu_printf, string, first)))
#else
#define CLI_PRINTF(string, first) __attribute__((format(printf, string, first)))
#endif
#define CLI_TRY(call)                                                                                                  \
    do {                                                                                                               \
        const vxm_status tried_ = (call);                                                                              \
        if (tried_ != VXM_OK)                                                                                          \
            return tried_;                                                                                             \
    } while (0)

typedef struct cli_option {
    const char *name, *value; /* a switch has "yes" */
    const char *group;        /* of the schema's options, or CLI_ARGUMENT */
    const char *typed;        /* as the user spelt its name; or NULL */
} cli_option;
#define CLI_ARGUMENT "argument" /* the operation's own */

typedef struct cli {
    vxm_context *context;
    json_t *schema;
    const struct cli_command *command;
    const json_t *operation; /* its entry in the schema; or NULL */
    const char **words;      /* given by position, with the output in its place if it has one */
    int word_count;
    const char *program, *name; /* as they were typed */
    const char **job_words;     /* all that followed, but the options that say where it runs */
    cli_option *given;
    int given_count, given_room;
    const char **failures; /* of the files of a batch */
    int failure_count;
    int exit_status;    /* of a command that has said all itself, as compare does */
    char message[2048]; /* of an error of the command's own */
    struct cli_block *memory;
} cli;

typedef struct cli_command {
    const char *name;
    const char *usage;
    const char *summary;
    int least_words, most_words;
    int output_word;   /* or -1 */
    const char *takes; /* groups of the schema's options and single ones, with blanks between */
    vxm_status (*run)(cli *call);
    /* Of an old tool, which parses its own command line; else NULL. */
    vxm_status (*main)(cli *call, int count, char *const *arguments);
    void (*print_flags)(cli *call);
} cli_command;
#define CLI_CONVERTS "output job request packing input setting cluster"
extern const cli_command cli_commands[], cli_operation_command;

/* compat/. Ended by NULL. Each also answers to a link that has its name. */
extern const cli_command *const cli_old_tools[];
/* It is there too, as it is made of their parts. */
extern const cli_command *const cli_bids;

/* ---- call.c ---- */

vxm_status cli_fail(cli *call, vxm_status status, const char *format, ...) CLI_PRINTF(3, 4);
/* These last as long as the call, and end the process if there is no memory. */
void *cli_allocate(cli *call, size_t count, size_t size);
char *cli_format(cli *call, const char *format, ...) CLI_PRINTF(2, 3);
json_t *cli_parse_json(cli *call, const char *text);
void cli_free(cli *call);
/* Loads the schema, with the named operation or with none for "". */
vxm_status cli_load_schema(cli *call, const char *operation);
/* Attaches the terminal, and gives the library its settings. */
vxm_status cli_start(cli *call);

/* ---- options.c ---- */

vxm_status cli_parse(cli *call, int count, char *const *arguments);
/* Takes the option at `at` with its values, and moves `at` to the last argument used. */
vxm_status cli_take_option(cli *call, int count, char *const *arguments, int *at);
bool cli_is_flag(const char *argument);
bool cli_takes(const cli *call, const char *group, const char *option);
/* Refuses an option that is there already with another value, unless it may be `repeated`. */
vxm_status cli_give(cli *call, cli_option option, bool repeated);
const char *cli_value(const cli *call, const char *name);
/* The given options of some groups, with blanks between those, as a list for the library. */
const char **cli_given(cli *call, const char *groups);
/* A vxm_spelling_callback. */
void cli_spell(void *call, const char *name, const char *value, int is_switch, char *text, size_t size);

/* ---- wildcards.c ---- */

/* Start one as {call}. NULL follows the last path. */
typedef struct cli_paths {
    cli *call;
    const char **of;
    int count, room;
} cli_paths;
/* Adds the word, or the files that it matches. */
vxm_status cli_add_paths(cli_paths *list, const char *word, bool expands);
/* Gives one word of a list of files, and expands it where no shell has. */
vxm_status cli_give_paths(cli *call, cli_option option);

/* ---- The commands ---- */

vxm_status cli_find(cli *call, const char *name);
vxm_status cli_help(cli *call);
vxm_status cli_list_operations(cli *call);
void cli_print_help(cli *call);
/* Of a list in the schema. */
void cli_print_params(cli *call, const json_t *params, const char *dashes);
vxm_status cli_devices(cli *call);
vxm_status cli_info(cli *call);
vxm_status cli_compare(cli *call);
vxm_status cli_run(cli *call);
vxm_status cli_finish(cli *call);
/* Without an operation, it converts. */
vxm_status cli_operate(cli *call);
/* The request for that, and what is printed after its job. */
vxm_request cli_request(cli *call);
void cli_print_outcome(cli *call);
/* cluster/: runs it here, or where the options say. */
vxm_status cli_execute(cli *call, const vxm_request *request);

/* ---- text.c ---- */

const char *cli_text_of(const json_t *object, const char *key);
long long cli_integer_of(const json_t *object, const char *key);
bool cli_is_set(const json_t *object, const char *key);
/* "1.4 GiB"; and "512x512x64" of an array of three. */
const char *cli_bytes_of(cli *call, const json_t *object, const char *key);
const char *cli_size_of(cli *call, const json_t *object, const char *key);

/* ---- terminal.c: notices and the progress bar on stderr, and signals ---- */

void cli_attach_terminal(vxm_context *context, bool quiet);
void cli_clear_progress(void);
/* The callbacks that it attaches. */
void cli_print_notice(void *user, vxm_level level, const char *text);
int cli_draw_progress(void *context, double done);
/* The signal that cancelled the work, or 0. */
int cli_signal(void);

#endif
