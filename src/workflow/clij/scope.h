/* The named values of one command while it runs, and text that is filled in from them. */
#ifndef VXM_WORKFLOW_CLIJ_SCOPE_H
#define VXM_WORKFLOW_CLIJ_SCOPE_H

#include "api/context.h"

enum { VXM_MOST_SCOPE_VALUES = 192 };

typedef struct vxm_named_value {
    char name[48];
    vxm_volume *volume; /* the scope's own reference; or NULL */
    double number;
    const char *text;
} vxm_named_value;

typedef struct vxm_command_scope {
    vxm_context *context;
    int count;
    vxm_named_value values[VXM_MOST_SCOPE_VALUES];
} vxm_command_scope;

vxm_status vxm_new_scope(vxm_owner *owner, vxm_context *context, vxm_command_scope **scope);
vxm_status vxm_value_named(vxm_command_scope *scope, const char *name, vxm_named_value **value);
vxm_status vxm_volume_named(vxm_command_scope *scope, const char *name, vxm_volume **volume);
vxm_status vxm_set_number(vxm_command_scope *scope, const char *name, const char *ending, double number);
/* Takes a reference of its own. An image also sets NAME_width, _height, _depth and _bits. */
vxm_status vxm_set_volume(vxm_command_scope *scope, const char *name, vxm_volume *volume);
vxm_status vxm_set_sizes(vxm_command_scope *scope, const char *name, const vxm_info *info);

vxm_status vxm_evaluate_in(vxm_owner *owner, const vxm_command_scope *scope, const char *formula, double *number);
/* Gives the name the result of steps whose inputs are names. */
vxm_status vxm_assign_steps(vxm_owner *owner, vxm_command_scope *scope, const char *name, const char *steps);

/* As CLIJ2 reads and stores: beyond an edge lies the nearest voxel; integers are clamped, and then truncated. */
vxm_status vxm_fit_image(vxm_owner *owner, vxm_command_scope *scope, const char *name, const int64_t size[3]);
vxm_status vxm_store_as(vxm_owner *owner, vxm_command_scope *scope, const char *name, vxm_type type);

#endif
