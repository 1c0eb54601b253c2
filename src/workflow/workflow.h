/* Workflows. A chain, a script or a single operation is parsed into steps, bound to files, and built into volumes. */
#ifndef VXM_WORKFLOW_WORKFLOW_H
#define VXM_WORKFLOW_WORKFLOW_H

#include "api/operations.h"
#include "engine/plan/target.h"

enum { VXM_SCRIPT_VERSION = 1, VXM_LONGEST_WORKFLOW = 1 << 16, VXM_MAX_STEPS = 1024, VXM_DEEPEST_BRACKETS = 8 };

/* What a workflow that is not a script calls its input and its result. */
#define VXM_CHAIN_INPUT "input"
#define VXM_CHAIN_OUTPUT "output"

/* A positional input has no name. */
typedef struct vxm_argument {
    const char *name, *text;
    vxm_param_kind kind;
    const struct vxm_flow_step *from; /* NULL unless it is an input */
} vxm_argument;

/* An operation, a file that the text names, or an input that is bound later. */
typedef struct vxm_flow_step {
    const vxm_operation *operation;
    const char *path;
    const struct vxm_name *name;
    int place; /* its line in a script, or its number in a chain */
    int index;
    int count;
    vxm_argument *arguments; /* the positional inputs first */
    struct vxm_flow_step *next, *previous;
} vxm_flow_step;

typedef struct vxm_name {
    const char *text;
    const vxm_flow_step *step;
    bool assigned;
    int place;                  /* of its assignment, or else its first use */
    const char *const *options; /* from its read or write line; or NULL */
    int options_place;
    struct vxm_name *next;
} vxm_name;

/* Belongs to its owner. Each step comes after its inputs. */
typedef struct vxm_workflow {
    vxm_owner *owner;
    const char *script; /* its path; or NULL */
    int step_count, name_count;
    vxm_flow_step *first, *last;
    vxm_name *names, *last_name;
    const vxm_name *result; /* the last one assigned */
} vxm_workflow;

/* The options that a read line and a write line take, ended by NULL. */
extern const char *const vxm_read_line_options[];
extern const char *const vxm_write_line_options[];

/* ---- Parsing, which checks all that does not depend on an image ---- */

vxm_status vxm_parse_chain(vxm_owner *owner, const char *text, bool has_input, vxm_workflow **flow);
vxm_status vxm_load_script(vxm_owner *owner, const char *path, vxm_workflow **flow);
/* `second` is the path of the second input, if it takes one. With no operation, the result is the input. */
vxm_status vxm_single_step(vxm_owner *owner, const vxm_operation *operation, const char *second,
                           const char *const *parameters, vxm_workflow **flow);

/* By name or alias; NULL if there is none. */
const vxm_param *vxm_param_of(const vxm_operation *operation, const char *name);
bool vxm_is_name(const char *text, size_t length);
vxm_name *vxm_name_in(const vxm_workflow *flow, const char *text);
/* " Did you mean NAME?" among the workflow's other names, or empty. */
vxm_phrase vxm_suggest_name(const vxm_workflow *flow, const char *typed);
/* Says where the recorded error arose, and returns its status. Place 0 is nowhere. */
vxm_status vxm_blame(const vxm_workflow *flow, int place);

/* ---- Binding and building ---- */

typedef struct vxm_request {
    vxm_context *context;
    const char *const *files;   /* names and paths */
    const char *const *options; /* of vxm_open and vxm_write, for all the files that they suit */
    const char *each;  /* a file for the input that `files` leaves out, which {name} then stands for; or NULL */
    vxm_volume *input; /* a chain's, instead of a file; or NULL */
} vxm_request;

typedef struct vxm_use {
    bool needed;
    bool as_image, as_pattern, as_grid; /* an input that is none of these is a table's file */
    const char *path;
    bool shares_axes; /* it is stored like the first input, so that --axes is for it too */
    vxm_info whole;   /* before the common options cut it; its metadata is gone */
    vxm_volume *volume;
} vxm_use;

/* One run of a workflow. It and its volumes belong to its owner. */
typedef struct vxm_binding {
    vxm_owner *owner;
    const vxm_workflow *flow;
    vxm_request request;
    char *stem;                /* what {name} stands for; or NULL */
    vxm_use *uses;             /* for each step */
    const vxm_flow_step *lead; /* the first image input; or NULL */
    const char *unreadable;    /* the file that could not be opened; or NULL */

    int count; /* of outputs */
    const vxm_name *names[VXM_MAX_TARGETS];
    const char *paths[VXM_MAX_TARGETS];
    vxm_volume *volumes[VXM_MAX_TARGETS];
    const char *const *options[VXM_MAX_TARGETS];
} vxm_binding;

/* Checks the names, and opens nothing. */
vxm_status vxm_bind(vxm_owner *owner, const vxm_workflow *flow, const vxm_request *request, vxm_binding **binding);
/* The text with the binding's stem in place of each {name}. */
vxm_status vxm_fill_in(const vxm_binding *binding, const char *text, const char **filled);
/* Tells the user of names that no output needs. */
void vxm_note_skipped(const vxm_binding *binding);
/* Opens the inputs and applies the steps that the outputs need. Leaves the arguments of vxm_write_all. */
vxm_status vxm_build(vxm_binding *binding);

/* ---- Paths that runs read and write ---- */

/* Start one as {.owner.host = host}, and empty its owner. */
typedef struct vxm_claims {
    vxm_owner owner;
    int count;
    struct vxm_claim *last;
} vxm_claims;

/* `writer` says in a message what would be written there; NULL is a path that is read. */
vxm_status vxm_claim(vxm_claims *claims, const char *path, const char *writer);
vxm_status vxm_claim_all(vxm_claims *claims, const vxm_binding *binding);
/* Refuses a path that is written twice, or both read and written, however it is spelt. */
vxm_status vxm_check_claims(vxm_claims *claims);
/* All of that for one run. */
vxm_status vxm_check_paths(const vxm_binding *binding);

#endif
