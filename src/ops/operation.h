/* An operation is a descriptor. The command line, its help, workflows, the C interface, Python and the reference all
 * come from it. */
#ifndef VXM_OPS_OPERATION_H
#define VXM_OPS_OPERATION_H

#include "base/metadata.h"
#include "base/world.h"
#include "engine/graph/graph.h"
#include "ops/param.h"

enum { VXM_MAX_PARAMS = 56, VXM_MAX_NAMED_INPUTS = 12 };

typedef struct vxm_arg {
    bool given;         /* by the user */
    double value[3];    /* lengths are in voxels; a choice is its index, a switch 0 or 1 */
    const char *text;   /* as given or by default; or NULL. Of a table, transform or model that is a file, its path. */
    vxm_node *node;     /* an input that is no such file; of a list, the first */
    vxm_node **nodes;   /* a list */
    const char **paths; /* likewise, where it has files that are no images; their nodes are NULL */
    int count;
} vxm_arg;

static inline vxm_arg vxm_item_of(const vxm_arg *list, int index)
{
    return (vxm_arg){true, .text = list->paths[index], list->nodes[index]};
}

/* Valid while the operation builds. */
typedef struct vxm_args {
    const struct vxm_operation *operation;
    vxm_arg inputs[VXM_MAX_NAMED_INPUTS];
    vxm_arg of[VXM_MAX_PARAMS];
    vxm_option_list read_options; /* for the files of a list */
    bool planning; /* an input is a stand-in for one that is yet to be computed, and the result is only planned */
} vxm_args;

/* What an operation does to an image, which decides the metadata that stays true and how grids are matched. */
typedef enum vxm_effect {
    VXM_FILTERS,    /* new values of the same quantity; or a mask or labels */
    VXM_DERIVES,    /* another quantity, such as a distance or a gradient */
    VXM_RESAMPLES,  /* takes the values from other positions */
    VXM_REARRANGES, /* moves whole voxels, and itself keeps the metadata true */
    VXM_CREATES,    /* the result owes its grid and its metadata to no one input */
} vxm_effect;

typedef enum vxm_category {
    VXM_ARITHMETIC,
    VXM_LINEAR_FILTERS,
    VXM_RANK_FILTERS,
    VXM_RESTORATION,
    VXM_SEGMENTATION,
    VXM_LABEL_TOOLS,
    VXM_MEASUREMENT,
    VXM_TABLES,
    VXM_GEOMETRY,
    VXM_LEARNING,
    VXM_REGISTRATION,
    VXM_STATISTICS,
    VXM_FMRI,
    VXM_INSPECTION,
    VXM_CATEGORIES
} vxm_category;

typedef struct vxm_operation {
    const char *name;
    const char *alias; /* or NULL */
    vxm_category category;
    const char *summary;
    const char *details;
    const char *example;

    /* Each list ends with {0}, and is NULL if it is empty. The inputs that are given by position come first, and are
     * required. The first output is the result, and a step that bears the name of another selects that. */
    const vxm_param *inputs, *outputs, *params;
    /* Flags of the tool that it replaces and that it refuses, each with the reason as its help. One is accepted with
     * its default value, which asks for nothing. */
    const vxm_param *refused_flags;

    vxm_effect effect;
    bool own_grids; /* its inputs are not paired voxel by voxel, or it matches their grids itself */
    bool repeats;   /* an input that is one voxel thick along an axis serves a whole line of the others */
    bool any_type;  /* its inputs come as they are; it calls vxm_narrow on those that a kernel will see */
    bool reorients; /* it flips or exchanges axes */
    bool revised;   /* release 0.1.0 gave other results, so work that it left unfinished is done again */

    /* Adds nodes to the graph, and computes nothing. `image` is the first input, of a type that kernels take; or NULL.
     * An operation with further outputs leaves what they need as the graph's `state`. */
    vxm_status (*build)(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result);
    /* Adds the nodes of a further output to the graph of the step that selects it. */
    vxm_status (*build_output)(vxm_graph *graph, void *state, const char *name, vxm_node **result);
} vxm_operation;

/* The usual inputs and outputs. */
extern const vxm_param vxm_image_input[], vxm_mask_input[], vxm_labels_input[];
extern const vxm_param vxm_image_output[], vxm_mask_output[], vxm_labels_output[], vxm_table_output[];
/* clang-format off */
#define VXM_INPUT_IMAGE {"image", VXM_IMAGE_VALUE, .help = "The image"}
#define VXM_INPUT_LABELS {"labels", VXM_LABELS_VALUE, .help = "The labels"}
/* clang-format on */

/* The options of its example, for a message. */
const char *vxm_example_options(const vxm_operation *operation);
/* How many inputs may be given by position. */
int vxm_positional_count(const vxm_operation *operation);
/* An input or a parameter, by name or alias; NULL if there is none. */
const vxm_param *vxm_param_of(const vxm_operation *operation, const char *name);
/* For `build_output`, where the one further output is a node that is left as the state. */
vxm_status vxm_state_as_output(vxm_graph *graph, void *state, const char *name, vxm_node **result);
/* A further output, by name or alias; NULL if there is none. */
const vxm_param *vxm_output_of(const vxm_operation *operation, const char *name);
/* Whether its first input is a list. It then also takes the options of vxm_open, for the files that it opens. */
bool vxm_takes_list(const vxm_operation *operation);

/* Checks and converts the parameters that the user gave, for an input with this info (NULL if there is none). Named
 * inputs are left as text. */
vxm_status vxm_parse_args(vxm_runtime *runtime, const vxm_operation *operation, const char *const *given,
                          const vxm_info *input, vxm_args *args);
/* The name must be one of the operation's inputs or parameters. */
const vxm_arg *vxm_arg_of(const vxm_args *args, const char *name);
/* The first number of one that was given or has a default. */
double vxm_arg_or(const vxm_args *args, const char *name, double otherwise);
int vxm_arg_choice(const vxm_args *args, const char *name);
/* A copy, texts included, that lasts as long as the owner: for work that is deferred. */
vxm_status vxm_copy_args(vxm_owner *owner, const vxm_args *args, vxm_args **copy);

/* Copies what was given, and then the defaults of the operation, which may be NULL, to the graph. It leaves out inputs
 * that are lists. */
vxm_status vxm_keep_arguments(vxm_graph *graph, const char *const *given, const vxm_operation *operation);

/* A table or a model as a file, wherever the caller has it. What this makes belongs to the owner. */
vxm_status vxm_arg_file(vxm_owner *owner, const vxm_arg *arg, vxm_file_source *file);

#endif
