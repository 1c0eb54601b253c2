/* Descriptors: the features of an image, reduced to a row of numbers for each supervoxel. What they mean is part of the
 * model file's format. */
#ifndef VXM_OPS_SEGMENT_DESCRIPTORS_H
#define VXM_OPS_SEGMENT_DESCRIPTORS_H

#include "ops/segment/bank.h"

enum { VXM_OF_INTENSITY, VXM_OF_SPREAD, VXM_OF_DENOISED, VXM_OF_SCALES };
enum { VXM_DESCRIPTORS_A_SCALE = 14, VXM_MOST_DESCRIPTORS = 123 };

/* A table's rows end after the values that are in use. */
typedef struct vxm_descriptor_row {
    uint32_t frame, label;
    int64_t voxels;
    float values[VXM_MOST_DESCRIPTORS];
} vxm_descriptor_row;

/* It must be the graph's own memory. */
typedef struct vxm_description {
    vxm_feature_bank bank;
    double tv_weight;
    vxm_node *image; /* the bank's; or the mean of its levelled channels */
    const vxm_scaling *scaling;
    vxm_node *labels;
    vxm_node *after; /* or NULL */
    /* Called when the node has its rows, in order; it may replace them. May be NULL. */
    vxm_status (*end)(vxm_node *node, void *state);
    void *state;
} vxm_description;

int vxm_descriptor_count(const vxm_feature_bank *bank);
vxm_phrase vxm_descriptor_name(const vxm_feature_bank *bank, int index);

vxm_status vxm_add_descriptors(vxm_graph *graph, vxm_description *description, vxm_node **node);
/* The state of the description that made this node. */
void *vxm_description_state(const vxm_node *node);

#endif
