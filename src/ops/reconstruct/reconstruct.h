/* One application of reconstruct, for the files that serve it. */
#ifndef VXM_OPS_RECONSTRUCT_RECONSTRUCT_H
#define VXM_OPS_RECONSTRUCT_RECONSTRUCT_H

#include "base/json.h"
#include "engine/graph/deferred.h"
#include "ops/operation.h"
#include "ops/reconstruct/solver/scene.h"

enum { VXM_MOST_STACKS = 256 };

typedef struct vxm_reconstruction {
    vxm_owner owner;
    vxm_owner pixels; /* of the stacks and masks, until the volume is found */
    vxm_graph *graph;
    vxm_runtime *runtime;
    const vxm_args *args; /* while it is applied */
    vxm_volume *const *stacks, *const *masks;
    int count, mask_count;
    bool superpixels;

    vxm_scene scene;
    vxm_subjob solving;
    vxm_info grid;
    vxm_buffer buffers[2];

    /* With a reference; the first is the volume on the scene's grid. */
    vxm_node *to_align[2];
    vxm_subjob aligning;
    vxm_affine from_output; /* from the result's world to the template's */
} vxm_reconstruction;

enum { VXM_VOLUME_MAP, VXM_COVERAGE_MAP };

/* options.c */
extern const vxm_param vxm_reconstruction_params[];
vxm_status vxm_read_reconstruction_options(vxm_reconstruction *r);
/* An option with one number for all inputs or one for each. `values` is left alone if it is absent. With `times`, a
 * number may end in x, which makes it negative. */
vxm_status vxm_read_list(const vxm_reconstruction *r, const char *name, bool times, double least, double most,
                         double *values);
vxm_status vxm_exclude_slices(vxm_reconstruction *r);

/* stacks.c */
vxm_status vxm_read_stacks(vxm_reconstruction *r);
/* Gives each stack its superpixels. */
vxm_status vxm_find_cells(vxm_reconstruction *r);
/* The voxel-to-world matrix, in mm. */
vxm_status vxm_place_in_world(vxm_runtime *runtime, const vxm_volume *volume, vxm_affine *world);
int64_t vxm_count_frames(vxm_volume *const *volumes, int count);

/* masks.c: after the stacks are read. */
vxm_status vxm_read_masks(vxm_reconstruction *r);

/* reference.c: the subjob that aligns the volume; and a map of `maps` on the reference's grid. */
vxm_status vxm_align_to_reference(void *reconstruction, bool dry_run);
vxm_status vxm_move_to_reference(vxm_graph *graph, const vxm_reconstruction *r, vxm_node *const maps[2], int which,
                                 vxm_node **moved);

/* outputs.c: a map on the scene's grid; the result; the further outputs; and the step's entry in the report. */
vxm_status vxm_add_scene_map(vxm_graph *graph, vxm_reconstruction *r, int which, vxm_node **map);
vxm_status vxm_add_reconstructed(vxm_graph *graph, vxm_reconstruction *r, vxm_node **result);
vxm_status vxm_build_reconstruction_output(vxm_graph *graph, void *reconstruction, const char *name, vxm_node **result);
json_t *vxm_describe_reconstruction(void *reconstruction, json_t *entry);

#endif
