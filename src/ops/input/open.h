/* The steps that workflows start with: images in files and in memory. */
#ifndef VXM_OPS_INPUT_OPEN_H
#define VXM_OPS_INPUT_OPEN_H

#include "engine/graph/graph.h"
#include "ops/param.h"

/* The options of vxm_open that all fronts offer. */
extern const vxm_param vxm_input_options[];
/* Applies a voxel-size option to an info. */
vxm_status vxm_set_voxel_size(vxm_runtime *runtime, const char *text, vxm_info *info);

/* vxm_reader_open; or vxm_open_lazily, whose reader holds no descriptor and no buffer until it is read, and none again
 * once it is verified. */
typedef vxm_status (*vxm_opener)(vxm_owner *owner, const char *path, const vxm_read_options *options,
                                 vxm_reader **reader);
vxm_status vxm_open_lazily(vxm_owner *owner, const char *path, const vxm_read_options *options, vxm_reader **reader);

/* If the file has the grid of `like` but for flips and the order of axes, it is brought to that before the options
 * apply. `like` may be NULL. */
vxm_status vxm_open_file(struct vxm_engine *engine, vxm_opener opener, const char *path, const vxm_info *like,
                         const char *const *options, vxm_node **volume);
/* Makes the graph an input whose values are in no file. */
vxm_status vxm_add_input(vxm_graph *graph, const vxm_info *info, const vxm_store *store, const char *const *options);

/* The files of a list, opened without a descriptor for each or the same warning for each. */
typedef struct vxm_file_list {
    vxm_owner *owner; /* releases the volumes */
    struct vxm_engine *engine;
    const char *const *options;
    int count;

    int opened, repeats;
    vxm_phrase last_notice;
} vxm_file_list;
/* For each file in turn. As in FSL's tools, the name of a NIfTI file may lack its extension. */
vxm_status vxm_open_listed(vxm_file_list *files, const char *path, vxm_node **volume);

#endif
