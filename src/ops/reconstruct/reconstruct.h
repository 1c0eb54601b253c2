/* One call of vxm_reconstruct, for the files that serve it. */
#ifndef VXM_OPS_RECONSTRUCT_RECONSTRUCT_H
#define VXM_OPS_RECONSTRUCT_RECONSTRUCT_H

#include "api/context.h"
#include "api/operations.h"
#include "io/text/csv_write.h"
#include "ops/operation.h"
#include "ops/reconstruct/solver/scene.h"

enum { VXM_MOST_STACKS = 256 };

typedef struct vxm_reconstruction {
    vxm_owner owner;
    vxm_context *context;
    vxm_runtime *runtime;
    vxm_volume *const *stacks, *const *masks;
    int count, mask_count;
    const char *path;
    const char *const *options;

    vxm_args args;
    const char *write_options[16]; /* those of the options that vxm_write takes */
    bool force, dry_run;
    vxm_scene scene;
    vxm_graph *graph;    /* of the results, and with their memory */
    vxm_buffer *buffers; /* theirs */
    vxm_volume *volume, *coverage, *reference;
    vxm_affine to_output; /* from the template's world to the result's */
} vxm_reconstruction;

/* options.c. The descriptor only lists the options; it is in no table and builds nothing. */
extern const vxm_operation vxm_reconstruction_options;
vxm_status vxm_read_reconstruction_options(vxm_reconstruction *r);
/* An option with one number for all inputs or one for each. `values` is left alone if it is absent. With `times`, a
 * number may end in x, which makes it negative. */
vxm_status vxm_read_list(const vxm_reconstruction *r, const char *name, bool times, double least, double most,
                         double *values);
vxm_status vxm_exclude_slices(vxm_reconstruction *r);

/* stacks.c */
vxm_status vxm_read_stacks(vxm_reconstruction *r);
/* The voxel-to-world matrix, in mm. */
vxm_status vxm_place_in_world(vxm_runtime *runtime, const vxm_volume *volume, vxm_affine *world);
int64_t vxm_count_frames(vxm_volume *const *volumes, int count);

/* masks.c: after the scans are read. */
vxm_status vxm_read_masks(vxm_reconstruction *r);

/* reference.c: replaces the finished volume and coverage, and sets `to_output`. */
vxm_status vxm_move_to_reference(vxm_reconstruction *r);

/* products.c: before anything is read; once the grid is known; and after the run. */
vxm_status vxm_check_products(vxm_reconstruction *r);
vxm_status vxm_plan_volumes(vxm_reconstruction *r);
vxm_status vxm_write_reconstruction(vxm_reconstruction *r);
vxm_status vxm_remember_reconstruction(const vxm_reconstruction *r);

#endif
