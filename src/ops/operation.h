/* An operation is a descriptor. The command line, its help, chains and the C interface all come from it. */
#ifndef VXM_OPS_OPERATION_H
#define VXM_OPS_OPERATION_H

#include "base/metadata.h"
#include "base/world.h"
#include "engine/graph/graph.h"

typedef enum vxm_param_kind {
    VXM_NUMBER,
    VXM_INTEGER,
    VXM_CHOICE,
    VXM_INTERVAL,      /* two numbers, the first the lower */
    VXM_LENGTHS,       /* x,y,z in voxels, or with a unit of their own */
    VXM_WHOLE_LENGTHS, /* the same in whole voxels; one with a unit is rounded */
    VXM_INTEGERS,      /* x,y,z */
    VXM_NUMBERS,       /* x,y,z */
    VXM_TEXT,          /* the operation parses it */
    VXM_SWITCH,        /* yes or no; on the command line, the bare name means yes */
    VXM_VOLUME,        /* a named input, of a type that kernels take */
    VXM_PATTERN,       /* a kernel or PSF of any type, which takes no region or voxel size from the image */
    VXM_GRID,          /* a named input of which only the info counts */
    VXM_TABLE_INPUT,   /* a table that a step makes; else `text` is the path of a CSV file */
} vxm_param_kind;

typedef struct vxm_param {
    const char *name;
    vxm_param_kind kind;
    const char *help;
    const char *default_value; /* the default, as a user would type it; or NULL */
    bool required;
    double least, most;         /* both 0 for no limits */
    const char *const *choices; /* ended by NULL */
    const char *alias;          /* or NULL */
    double shortest;            /* of VXM_LENGTHS: fewer voxels have no effect; 0 for a Gaussian's sigma */
} vxm_param;

enum { VXM_MAX_PARAMS = 28 };

typedef struct vxm_arg {
    bool given;       /* by the user */
    double value[3];  /* lengths are in voxels; a choice is its index, a switch 0 or 1 */
    const char *text; /* as given or by default, valid while building; or NULL */
    vxm_node *node;   /* a named input; or NULL */
} vxm_arg;

typedef struct vxm_args {
    const struct vxm_operation *operation;
    vxm_arg of[VXM_MAX_PARAMS];
    vxm_node *second; /* the second positional input, if the operation takes one */
} vxm_args;

/* What an operation does to an image, which decides the metadata that stays true and how grids are matched. */
typedef enum vxm_effect {
    VXM_FILTERS,    /* new values of the same quantity; or a mask or labels */
    VXM_DERIVES,    /* another quantity, such as a distance or a gradient */
    VXM_RESAMPLES,  /* takes the values from other positions */
    VXM_REARRANGES, /* moves whole voxels, and itself keeps the metadata true */
} vxm_effect;

typedef struct vxm_operation {
    const char *name;
    const char *alias; /* or NULL */
    const char *summary;
    const char *details;
    const char *example;
    bool generates;    /* takes no input; `image` is then NULL */
    const char *usage; /* "IMAGE SEEDS OUT"; NULL for "IN OUT" */
    bool two_inputs;
    bool second_is_pattern;
    bool own_grids; /* its inputs are not paired voxel by voxel, or it matches their grids itself */
    vxm_effect effect;
    bool any_type;           /* its inputs come as they are; it calls vxm_narrow on those that a kernel will see */
    const vxm_param *params; /* ended by {0} */
    /* Adds nodes to the graph. The image has a type that kernels take. */
    vxm_status (*build)(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result);
} vxm_operation;

static inline int vxm_input_count(const vxm_operation *operation)
{
    return operation->generates ? 0 : 1 + operation->two_inputs;
}

static inline vxm_param_kind vxm_second_kind(const vxm_operation *operation)
{
    return operation && operation->second_is_pattern ? VXM_PATTERN : VXM_VOLUME;
}

/* Checks and converts what the user gave, for an input with this info (NULL if there is none). Named inputs are left as
 * text. */
vxm_status vxm_parse_args(vxm_runtime *runtime, const vxm_operation *operation, const char *const *given,
                          const vxm_info *input, vxm_args *args);
/* The name must be one of the operation's parameters. */
const vxm_arg *vxm_arg_of(const vxm_args *args, const char *name);
/* The first number of one that was given or has a default. */
double vxm_arg_or(const vxm_args *args, const char *name, double otherwise);
int vxm_arg_choice(const vxm_args *args, const char *name);

#endif
