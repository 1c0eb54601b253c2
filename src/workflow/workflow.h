/* Workflows. A chain, a script or a single operation is parsed into steps, bound to files, and built into volumes. */
#ifndef VXM_WORKFLOW_WORKFLOW_H
#define VXM_WORKFLOW_WORKFLOW_H

#include "api/registry.h"
#include "engine/plan/target.h"
#include "io/claims.h"

enum { VXM_SCRIPT_VERSION = 1, VXM_LONGEST_WORKFLOW = 1 << 16, VXM_MAX_STEPS = 1024, VXM_DEEPEST_BRACKETS = 8 };

/* What a workflow that is not a script calls its input and its result. */
#define VXM_CHAIN_INPUT "input"
#define VXM_CHAIN_OUTPUT "output"

typedef struct vxm_argument {
    const char *name, *text;
    const vxm_param *param; /* NULL if there is none of that name */
    bool by_position;
    const struct vxm_flow_step *from; /* NULL unless it is an input */
} vxm_argument;

/* An operation, an output of the step before, a file that the text names, or an input that is bound later. */
typedef struct vxm_flow_step {
    const vxm_operation *operation;
    const char *output;
    const char *path;
    const struct vxm_name *name;
    int place; /* its line in a script, or its number in a chain */
    int index;
    int count;
    vxm_argument *arguments; /* the inputs that come by position are first */
    struct vxm_flow_step *next, *previous;
} vxm_flow_step;

typedef struct vxm_name {
    const char *text;
    const vxm_flow_step *step;
    bool assigned;
    int place;                  /* of its assignment, or else its first use */
    const char *const *options; /* from its read or write line; or NULL */
    int options_place;
    bool further; /* an output beside the result of a single operation */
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

/* ---- Parsing, which checks all that does not depend on an image ---- */

vxm_status vxm_parse_chain(vxm_owner *owner, const char *text, bool has_input, vxm_workflow **flow);
vxm_status vxm_load_script(vxm_owner *owner, const char *path, vxm_workflow **flow);
/* `arguments` are as in vxm_request, and `files` gets the names and paths of the further outputs. An argument whose
 * value is this very pointer stands for the chain's input. With no operation, the result is the input. */
extern const char vxm_given_volume[];
vxm_status vxm_single_step(vxm_owner *owner, const vxm_operation *operation, const char *const *arguments,
                           vxm_option_list *files, vxm_workflow **flow);

bool vxm_is_name(const char *text, size_t length);
vxm_name *vxm_name_in(const vxm_workflow *flow, const char *text);
/* " Did you mean NAME?" among the workflow's other names, or empty. */
vxm_phrase vxm_suggest_name(const vxm_workflow *flow, const char *typed);
/* Says where the recorded error arose, and returns its status. Place 0 is nowhere. */
vxm_status vxm_blame(const vxm_workflow *flow, int place);

/* ---- Binding and building ---- */

typedef struct vxm_invocation {
    vxm_context *context;
    const char *const *files;   /* names and paths */
    const char *const *options; /* of vxm_open and vxm_write, for all the files that they suit */
    const char *each;  /* a file for the input that `files` leaves out, which {name} then stands for; or NULL */
    vxm_volume *input; /* a chain's, instead of a file; or NULL */
} vxm_invocation;

typedef struct vxm_use {
    bool needed;
    bool as_image, as_pattern, as_grid; /* an input that is none of these is a file that an operation opens */
    const char *path;
    bool shares_axes; /* it is stored like the first input, so that --axes is for it too */
    vxm_info whole;   /* before the common options cut it; its metadata is gone */
    vxm_volume *volume;
} vxm_use;

/* One run of a workflow. It and its volumes belong to its owner. */
typedef struct vxm_binding {
    vxm_owner *owner;
    const vxm_workflow *flow;
    vxm_invocation request;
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
vxm_status vxm_bind(vxm_owner *owner, const vxm_workflow *flow, const vxm_invocation *request, vxm_binding **binding);
/* The text with the binding's stem in place of each {name}. */
vxm_status vxm_fill_in(const vxm_binding *binding, const char *text, const char **filled);
/* Tells the user of names that no output needs. */
void vxm_note_skipped(const vxm_binding *binding);
/* Opens the inputs and applies the steps that the outputs need. Leaves the arguments of vxm_write_all. */
vxm_status vxm_build(vxm_binding *binding);

/* Where an error arose in a step: its parameters are then spelt as a chain has them. */
vxm_status vxm_blame_step(const vxm_workflow *flow, const vxm_flow_step *step);

/* Claims the paths that a run reads and writes. */
vxm_status vxm_claim_all(vxm_claims *claims, const vxm_binding *binding);

#endif
