/* What a model sees of an image: its channels and the user's further images, their levels, and the scales and filters
 * that they are taken through. What the features mean is part of the model file's format. */
#ifndef VXM_OPS_SEGMENT_BANK_H
#define VXM_OPS_SEGMENT_BANK_H

#include "io/model.h"
#include "ops/operation.h"
#include "ops/segment/filters.h"
#include "ops/segment/scaling.h"

enum { VXM_MOST_FEATURE_SCALES = 8 };

/* It must be the graph's own memory. The caller sets the fields up to the first blank line. */
typedef struct vxm_feature_bank {
    vxm_node *image;
    int channels; /* that are taken together; 1 if each is a frame of its own */
    vxm_node *const *extras;
    int extra_count;
    const vxm_model *model; /* whose levels hold for the extras, and if it says so for the image; or NULL */
    bool predicts;          /* with that model */

    vxm_node *whole; /* the frames that the image is a region of; or NULL */
    int extra_channels;
    int scale_count;
    double sigmas[VXM_MOST_FEATURE_SCALES][3]; /* in voxels */
    int filter_count, filters[VXM_FILTER_COUNT];
    vxm_scaling scaling, extra_scalings[VXM_MOST_MODEL_CHANNELS];
    double given_levels[VXM_MOST_MODEL_CHANNELS][2];
} vxm_feature_bank;

/* clang-format off */
#define VXM_PARAM_SCALES(text, default_text)                                                                           \
    {"scales", VXM_TEXT, "Up to 8 sigmas for the features, in a voxel's finest side or with a unit: 5,10,20nm" text,   \
     .default_value = (default_text), .unit = "voxels"}
#define VXM_PARAM_FILTERS                                                                                              \
    {"features", VXM_TEXT, .help = "Further features at each scale, by the names that feature takes, with commas between"}
#define VXM_PARAM_RANGES                                                                                               \
    {"ranges", VXM_TEXT, .help = "A range for each channel and then each extra one, in a row: LOW,HIGH,LOW,HIGH"}
#define VXM_INPUT_EXTRA(text)                                                                                          \
    {"extra", VXM_IMAGE_VALUE, "Further images whose channels are features as they are" text, .named = true,           \
     .list = true}
/* clang-format on */
#define VXM_RANGE_HELP "The intensities that become 0 and 1, instead of percentiles 0.1 and 99.9"
#define VXM_VOXEL_SCALES "1,2,4,8"
#define VXM_SUPERVOXEL_SCALES "1,2,4"

/* Fills in the rest, from the parameters scales, features, range and ranges, and adds the reductions for the levels. */
vxm_status vxm_open_bank(vxm_graph *graph, const vxm_args *args, vxm_feature_bank *bank);
/* Brings a further input onto the image's grid, or refuses it. `what` is for messages. */
vxm_status vxm_match_to_image(vxm_graph *graph, const vxm_node *image, const char *what, vxm_node **other);
/* Once they are known: the levels of the first time point, for a model. */
void vxm_keep_levels(const vxm_feature_bank *bank, vxm_model *model);

/* The plain features are the channels of some volumes: the image, each filter at each scale, and the extras. */
int vxm_plain_source_count(const vxm_feature_bank *bank);
int vxm_channels_of_source(const vxm_feature_bank *bank, int index);
int vxm_plain_feature_count(const vxm_feature_bank *bank);
/* Filters take `levelled`, which is the plain levelled image; or if that is NULL, one of their own, and NaN is then 0.
 */
vxm_status vxm_add_plain_source(vxm_graph *graph, const vxm_feature_bank *bank, int index, vxm_node *levelled,
                                vxm_node **node);
vxm_phrase vxm_plain_feature_name(const vxm_feature_bank *bank, int feature);
/* " of NAME" for a channel; empty if the bank takes only one. */
vxm_phrase vxm_channel_suffix(const vxm_feature_bank *bank, int channel);

#endif
