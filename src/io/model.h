/* The file of a trained model: a forest, with the settings of its supervoxels and features. docs/segmentation.md gives
 * the layout. */
#ifndef VXM_IO_MODEL_H
#define VXM_IO_MODEL_H

#include "base/file.h"

#define VXM_MODEL_EXTENSION ".vxmodel"
#define VXM_LEAF UINT32_MAX
enum { VXM_MODEL_VERSION = 2, VXM_MOST_CLASSES = 100, VXM_MOST_TREES = 255 };
enum { VXM_MOST_MODEL_SETTINGS = 24, VXM_LONGEST_MODEL_SETTING = 255 };

/* A value up to the threshold goes to the node `next`, and any other to the one after that. Both come later in the
 * tree. In a leaf, `next` is the index of a class. */
typedef struct vxm_tree_node {
    uint32_t feature; /* or VXM_LEAF */
    float threshold;
    uint32_t next;
} vxm_tree_node;

/* As it is stored. The first four are of the image that it was trained on. */
typedef struct vxm_model_head {
    double voxel_size[3];
    double levels[2]; /* the intensities that became 0 and 1 */
    uint32_t unit, dimensions;
    uint32_t features, classes, trees;
    uint32_t settings_bytes; /* the writer fills it in */
} vxm_model_head;

/* As it is stored from version 2 on. All zeros if the model was trained on all channels, and is of version 1. */
typedef struct vxm_model_channels {
    uint32_t first, count;
    uint32_t among; /* the channels of the training image */
    char name[116]; /* of a single one; or empty */
} vxm_model_channels;

typedef struct vxm_model {
    vxm_model_head head;
    vxm_model_channels channels;
    const uint32_t *classes;                               /* their painted values, rising */
    const char *settings[2 * VXM_MOST_MODEL_SETTINGS + 1]; /* names and values, ended by NULL */
    const vxm_tree_node *trees[VXM_MOST_TREES];
} vxm_model;

/* Refuses a file that is no model, or one of a later version. */
vxm_status vxm_model_open(vxm_owner *owner, vxm_file_source source, vxm_file **file);
/* Takes as much memory as the file is long. Every walk down a tree that it accepts ends at a class. */
vxm_status vxm_model_read(vxm_owner *owner, const vxm_file *file, vxm_model *model);

/* Start one with `put` and its state. It gets the file's words in order. */
typedef struct vxm_model_writer {
    vxm_status (*put)(void *state, int64_t count, const void *words);
    void *state;
    uint32_t checksum;
} vxm_model_writer;

/* All but the trees, which must follow one by one. */
vxm_status vxm_model_begin(vxm_model_writer *writer, const vxm_model *model);
vxm_status vxm_model_add_tree(vxm_model_writer *writer, const vxm_tree_node *nodes, uint32_t count);
vxm_status vxm_model_end(vxm_model_writer *writer);

/* The index of the class that a tree gives to these values, which lie `stride` apart. */
static inline uint32_t vxm_tree_class(const vxm_tree_node *tree, const float *values, int64_t stride)
{
    const vxm_tree_node *node = tree;
    while (node->feature != VXM_LEAF)
        node = &tree[node->next + (values[node->feature * stride] > node->threshold)];
    return node->next;
}

#endif
