/* The one declaration of anything that a user can name: an operation's inputs, outputs and parameters, the options that
 * all jobs share, and the flags of old tools. */
#ifndef VXM_OPS_PARAM_H
#define VXM_OPS_PARAM_H

#include "base/text.h"

typedef enum vxm_param_kind {
    VXM_NUMBER,
    VXM_INTEGER,
    VXM_CHOICE,
    VXM_INTERVAL,      /* two numbers, the first the lower */
    VXM_LENGTHS,       /* x,y,z in voxels, or with a unit of their own */
    VXM_WHOLE_LENGTHS, /* the same in whole voxels; one with a unit is rounded */
    VXM_INTEGERS,      /* x,y,z */
    VXM_NUMBERS,       /* x,y,z */
    VXM_TEXT,          /* its user parses it */
    VXM_SWITCH,        /* yes or no; on the command line, the bare name means yes */
    /* Inputs and outputs. */
    VXM_IMAGE_VALUE,
    VXM_LABELS_VALUE,
    VXM_TABLE_VALUE,
    VXM_TRANSFORM_VALUE,
    VXM_MODEL_VALUE,
    VXM_PICTURE_VALUE,
    VXM_LIST_VALUE,
    VXM_MESH_VALUE,
    VXM_RESULTS_VALUE,
} vxm_param_kind;

/* What an image is for, or what a parameter means to a front that holds images as arrays. */
typedef enum vxm_role {
    VXM_NO_ROLE,
    VXM_PATTERN, /* a kernel or PSF, which is read whole and takes no region or voxel size from the image */
    VXM_GRID,    /* an image of which only the info counts */
    VXM_PAIRED,  /* an image beside a list, which takes the list's region and voxel size */
    VXM_PLACED,  /* an image that needs a place in the world */
    VXM_DESIGN,  /* a table with a row for each subject */
    VXM_TESTS,   /* a table with a row for each test, whose columns weigh the table before it */
    VXM_GROUPS,  /* a table with a row for each subject, of which only equality counts */
    VXM_MATRIX,  /* a table whose columns go by position */
    VXM_WRITTEN_PATH,
    VXM_AXIS,         /* names one axis, or several */
    VXM_REDUCED_AXIS, /* names the axis that the result lacks */
    VXM_AXIS_ORDER,
    VXM_FRAME_INDEX, /* of the axis that its name starts with; a single index leaves the result without that axis */
    VXM_REGION,
    VXM_VOXEL_SIZE,
    VXM_RESULT_SIZE,
    VXM_MATRIX_OR_FIELD, /* a transform that may be an image of displacements */
    VXM_CLAUSES,         /* text with semicolons between its parts, which may be given one by one */
    VXM_PIXEL_PAIR,      /* X,Y within a slice */
} vxm_role;

typedef struct vxm_param {
    const char *name;
    vxm_param_kind kind;
    const char *help;
    const char *default_value; /* as a user would type it; or NULL */
    bool required;
    double least, most;         /* both 0 for no limits */
    bool above_least;           /* the least is not allowed itself */
    const char *const *choices; /* ended by NULL */
    const char *unit;           /* of a number that has one; lengths are in voxels */
    double shortest;            /* of VXM_LENGTHS: fewer voxels have no effect; 0 for a Gaussian's sigma */
    const char *whole_unless;   /* of VXM_WHOLE_LENGTHS: a choice whose later values allow fractions; or NULL */
    vxm_role role;
    /* An input of any number of volumes; an output of several, each with a name of its own; or a parameter whose
     * numbers may be separate words on the command line. */
    bool list;

    const char *alias;   /* or NULL */
    const char *flag;    /* another spelling on the command line, such as "-m"; or NULL */
    const char *metavar; /* of its value in the help, if its kind does not say it well */
    bool named;          /* an input that is never given by position */
    bool usual;          /* a named input that most calls give, and that a front may take by position */
    bool hidden;         /* left out of the schema; only fronts give it */
    bool takes_study;    /* a folder of DICOM stands for all its stacks */
} vxm_param;

static inline bool vxm_is_value(const vxm_param *param)
{
    return param->kind >= VXM_IMAGE_VALUE;
}

static inline bool vxm_is_image_param(const vxm_param *param)
{
    return param->kind == VXM_IMAGE_VALUE || param->kind == VXM_LABELS_VALUE;
}

/* Of an input or an output. */
static inline vxm_value_type vxm_type_of_param(const vxm_param *param)
{
    return vxm_is_image_param(param) ? VXM_IMAGE : (vxm_value_type)(VXM_TABLE + (param->kind - VXM_TABLE_VALUE));
}

/* In a list that ends with {0} or is NULL, by name or alias and in any case; NULL if there is none. */
const vxm_param *vxm_find_param(const vxm_param *params, const char *name);
/* Refuses a name that none of the lists has, that has no value, or that is repeated unless it is an input that is a
 * list. `lists` ends with NULL. `whose` completes "... has no option". */
vxm_status vxm_check_given(vxm_runtime *runtime, const char *whose, const char *const *given,
                           const vxm_param *const *lists);
/* "X,Y,Z", as the help shows its value; empty for a switch. */
const char *vxm_metavar_of(const vxm_param *param);

/* No fewer than all the common options of files and jobs together. */
enum { VXM_MAX_OPTIONS = 20 };

/* Names and values, ended by NULL. Start one as zeros. */
typedef struct vxm_option_list {
    int count;
    const char *pairs[2 * VXM_MAX_OPTIONS + 1];
} vxm_option_list;
/* Adds the option if `given` has it and the list does not; and the same for each of some parameters. */
void vxm_pick_option(vxm_option_list *list, const char *const *given, const char *name);
void vxm_pick_options(vxm_option_list *list, const char *const *given, const vxm_param *params);

#endif
