/* Descriptors: the features of an image, reduced to a row of numbers for each supervoxel. What they mean is part of the
 * model file's format. */
#ifndef VXM_OPS_SEGMENT_DESCRIPTORS_H
#define VXM_OPS_SEGMENT_DESCRIPTORS_H

#include "ops/segment/scaling.h"
#include "ops/structure/tensors.h"

enum { VXM_OF_INTENSITY, VXM_OF_SPREAD, VXM_OF_DENOISED, VXM_OF_SCALES };
enum { VXM_MOST_FEATURE_SCALES = 8, VXM_DESCRIPTORS_A_SCALE = 14 };
enum { VXM_MOST_DESCRIPTORS = VXM_OF_SCALES + VXM_MOST_FEATURE_SCALES * VXM_DESCRIPTORS_A_SCALE };

/* A table's rows end after the values that are in use. */
typedef struct vxm_descriptor_row {
    uint32_t frame, label;
    int64_t voxels;
    float values[VXM_MOST_DESCRIPTORS];
} vxm_descriptor_row;

typedef struct vxm_feature_bank {
    int scale_count;
    vxm_filter_scale scales[VXM_MOST_FEATURE_SCALES]; /* one without a unit is in a voxel's finest side */
    double tv_weight;
    bool has_range; /* else each frame's percentiles give it */
    double range[2];
} vxm_feature_bank;

/* It must be the graph's own memory. */
typedef struct vxm_description {
    vxm_feature_bank bank;
    vxm_node *image, *labels;
    vxm_node *after; /* or NULL */
    /* Called when the node has its rows, in order; it may replace them. May be NULL. */
    vxm_status (*end)(vxm_node *node, void *state);
    void *state;

    vxm_scaling scaling; /* has no node with a range */
} vxm_description;

static inline int vxm_descriptor_count(const vxm_feature_bank *bank)
{
    return VXM_OF_SCALES + bank->scale_count * VXM_DESCRIPTORS_A_SCALE;
}

vxm_phrase vxm_descriptor_name(int index);
/* The intensities of a frame that become 0 and 1. */
void vxm_description_levels(const vxm_description *description, int64_t frame, double levels[2]);

vxm_status vxm_add_descriptors(vxm_graph *graph, vxm_description *description, vxm_node **node);
/* The state of the description that made this node. */
void *vxm_description_state(const vxm_node *node);

#endif
