/* The registry of operations, and the options that all jobs share. */
#ifndef VXM_API_REGISTRY_H
#define VXM_API_REGISTRY_H

#include "ops/input/open.h"
#include "ops/operation.h"

enum { VXM_MAX_OPERATIONS = 128 };

/* Ended by NULL. */
extern const vxm_operation *const vxm_operations[];
/* By name or alias; NULL if there is none. */
const vxm_operation *vxm_find_operation(const char *name);
/* The first that has a further output of this name; or NULL. */
const vxm_operation *vxm_find_maker(const char *output);
/* " Did you mean NAME?", or empty. `others` are further names to choose from, ended by NULL; or NULL. */
vxm_phrase vxm_suggest_operation(const char *typed, const char *const *others);

/* Of vxm_configure; of vxm_write, for how an image is stored and for how its job runs; and of vxm_execute alone. */
extern const vxm_param vxm_setting_options[], vxm_packing_options[], vxm_job_options[], vxm_request_options[];

/* All of those and vxm_input_options, ended by {0}. */
typedef struct vxm_option_group {
    const char *name;
    const vxm_param *options;
} vxm_option_group;
extern const vxm_option_group vxm_option_groups[];

#endif
