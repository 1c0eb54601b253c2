/* An operation is a descriptor. The command line, its help, chains and the C interface all come from it. */
#ifndef VXM_OPS_OPERATION_H
#define VXM_OPS_OPERATION_H

#include "engine/graph.h"

typedef enum vxm_param_kind {
    VXM_NUMBER,
    VXM_INTEGER,
    VXM_CHOICE,
    VXM_INTERVAL,      /* two numbers, the first the lower */
    VXM_LENGTHS,       /* x,y,z in voxels, or with a unit of their own */
    VXM_WHOLE_LENGTHS, /* the same in whole voxels; one with a unit is rounded */
    VXM_INTEGERS,      /* x,y,z */
} vxm_param_kind;

typedef struct vxm_param {
    const char *name;
    vxm_param_kind kind;
    const char *help;
    const char *fallback; /* the default, as a user would type it; or NULL */
    bool required;
    double least, most;         /* both 0 for no limits */
    const char *const *choices; /* ended by NULL */
} vxm_param;

enum { VXM_MAX_PARAMS = 24 };

typedef struct vxm_arg {
    bool given;      /* by the user */
    double value[3]; /* lengths are in voxels; a choice is its index */
} vxm_arg;

typedef struct vxm_args {
    const struct vxm_operation *operation;
    vxm_arg of[VXM_MAX_PARAMS];
} vxm_args;

typedef struct vxm_operation {
    const char *name;
    const char *alias; /* or NULL */
    const char *summary;
    const char *details;
    const char *example;
    bool generates;          /* takes no input; `image` is then NULL */
    const vxm_param *params; /* ended by {0} */
    /* Adds nodes to the graph. The image has a type that kernels take. */
    vxm_status (*build)(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result);
} vxm_operation;

/* Checks and converts what the user gave, for an input with this info (NULL if there is none). */
vxm_status vxm_parse_args(vxm_host *host, const vxm_operation *operation, const char *const *given,
                          const vxm_info *input, vxm_args *args);
/* The name must be one of the operation's parameters. */
const vxm_arg *vxm_arg_of(const vxm_args *args, const char *name);
int vxm_arg_choice(const vxm_args *args, const char *name);

#endif
