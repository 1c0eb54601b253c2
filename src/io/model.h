/* The file of a trained model: a forest, with the settings of its features. docs/segmentation.md gives
 * the layout. */
#ifndef VXM_IO_MODEL_H
#define VXM_IO_MODEL_H

#include "base/file.h"

#define VXM_MODEL_EXTENSION ".vxmodel"
#define VXM_LEAF UINT32_MAX
enum { VXM_MODEL_VERSION = 2, VXM_MOST_CLASSES = 100, VXM_MOST_TREES = 255 };
enum { VXM_MOST_MODEL_CHANNELS = 64, VXM_LONGEST_MODEL_NAMES = 1 << 16 };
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

/* As it is stored from version 2 on. All zeros if the model was trained on all channels. */
typedef struct vxm_model_channels {
    uint32_t first, count;
    uint32_t among; /* the channels of the training image */
    char name[116]; /* of a single one; or empty */
} vxm_model_channels;

/* As it is stored from version 2 on. A model of version 1 has one channel, and a model of a table none. */
typedef struct vxm_model_inputs {
    uint32_t channels;     /* that are taken together */
    uint32_t extras;       /* the channels of further images */
    uint32_t fixed_levels; /* those of the channels hold for every image, as those of the extras always do */
    uint32_t names_bytes;
} vxm_model_inputs;

typedef struct vxm_model {
    uint32_t version;
    vxm_model_head head;
    vxm_model_channels channels;
    vxm_model_inputs inputs;
    double levels[VXM_MOST_MODEL_CHANNELS][2];             /* of the channels and the extras */
    const char *names;                                     /* of a table's columns, each ended by a zero */
    const uint32_t *classes;                               /* their painted values, rising */
    const char *settings[2 * VXM_MOST_MODEL_SETTINGS + 1]; /* names and values, ended by NULL */
    const vxm_tree_node *trees[VXM_MOST_TREES];
} vxm_model;

/* Refuses a file that is no model, or one of a later version. */
vxm_status vxm_model_open(vxm_owner *owner, vxm_file_source source, vxm_file **file);
/* Takes as much memory as the file is long. Every walk down a tree that it accepts ends at a class. */
vxm_status vxm_model_read(vxm_owner *owner, const vxm_file *file, vxm_model *model);

/* Gives the file's bytes to the sink, in order. */
typedef vxm_status (*vxm_model_sink)(void *state, const void *data, int64_t bytes);
vxm_status vxm_model_write(const vxm_model *model, vxm_model_sink sink, void *state);

/* The word before a tree holds the number of its nodes, as in the file. */
static inline uint32_t vxm_tree_size(const vxm_tree_node *tree)
{
    return ((const uint32_t *)tree)[-1];
}

/* The index of the class that a tree gives to these values. */
static inline uint32_t vxm_tree_class(const vxm_tree_node *tree, const float *values)
{
    const vxm_tree_node *node = tree;
    while (node->feature != VXM_LEAF)
        node = &tree[node->next + (values[node->feature] > node->threshold)];
    return node->next;
}

#endif
