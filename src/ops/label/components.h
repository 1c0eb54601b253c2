/* Connected components of a volume of any size. Each tile is labelled alone (components.c), the labels that meet at
 * the seams are joined and numbered (seams.c), and a lookup applies those numbers. */
#ifndef VXM_OPS_LABEL_COMPONENTS_H
#define VXM_OPS_LABEL_COMPONENTS_H

#include "ops/operation.h"

extern const char *const vxm_connectivity_names[];
#define VXM_PARAM_CONNECTIVITY(default_value)                                                                          \
    {                                                                                                                  \
        "connectivity", VXM_CHOICE,                                                                                    \
            "Neighbours across faces, also edges, or also corners; 4 and 8 work plane by plane", default_value,        \
            .choices = vxm_connectivity_names                                                                          \
    }

/* Along how many axes a neighbour may be offset: 1, 2 or 3. */
int vxm_arg_connectivity(const vxm_args *args);
/* Whether it is 4 or 8, so that no neighbour is offset along z. */
bool vxm_arg_by_plane(const vxm_args *args);

typedef struct vxm_labelling {
    int connectivity;
    bool apart[3];   /* nothing joins along these axes */
    bool background; /* label that instead */
    bool x_slowest;  /* the order of the numbers; only for components of one voxel */
    bool by_value;   /* only equal voxels join; for uint8 and uint32, with a connectivity of 1 and none of the above */
    bool marked;     /* only the voxels above 1 count; for uint8 */
} vxm_labelling;

vxm_status vxm_label(vxm_graph *graph, vxm_node *mask, const vxm_labelling *how, vxm_node **labels);
/* The number of labels in each frame of vxm_label's result, once that is computed. */
const int64_t *vxm_label_counts(const vxm_node *labels);
/* A reduction that only counts the components of each frame, into `counts`. */
vxm_status vxm_count_components(vxm_graph *graph, vxm_node *mask, const vxm_labelling *how, int64_t *counts,
                                vxm_node **node);

const int64_t *vxm_component_counts(const vxm_node *reduction);

/* Between the two files. */

/* A tile's component. The rows of a frame are in the order of their labels. */
typedef struct vxm_part {
    uint32_t frame;
    uint32_t order_high, order_low; /* of its first voxel */
    uint32_t parent;                /* a label; its own in a root */
    uint32_t number;
} vxm_part;

typedef struct vxm_parts {
    vxm_labelling how;
    bool only_counting;
    int64_t last_frame;           /* that has rows so far */
    bool final;                   /* the tiles' labels need no change, and so have no rows */
    int64_t *first_rows, *counts; /* for each frame */
} vxm_parts;

/* A map whose state is the vxm_parts, and whose rows are vxm_part. */
vxm_status vxm_label_tiles(vxm_graph *graph, vxm_node *mask, vxm_parts *parts, vxm_node **node);

#endif
