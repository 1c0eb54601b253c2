/* What train, descriptors and predict share: the settings that a model keeps, and the steps up to the descriptors. */
#ifndef VXM_OPS_SEGMENT_LEARNING_H
#define VXM_OPS_SEGMENT_LEARNING_H

#include "ops/filter/tv_denoise.h"
#include "ops/operation.h"
#include "ops/segment/descriptors.h"
#include "ops/segment/pairing.h"
#include "ops/segment/supervoxels.h"

enum { VXM_BY_VOXELS = VXM_SUPERVOXEL_METHODS, VXM_BY_STROKES }; /* further methods; the second chooses one */
extern const char *const vxm_learning_methods[];

/* clang-format off */
#define VXM_PARAM_LEARNING_METHOD                                                                                      \
    {"method", VXM_CHOICE, "Classify supervoxels of either kind, or voxels; or whichever suits the strokes", "auto",   \
     .choices = vxm_learning_methods}
#define VXM_PARAMS_OF_MODELS(scales_help, scales)                                                                      \
    VXM_PARAMS_OF_SUPERVOXELS("1", VXM_RANGE_HELP),                                                                    \
    VXM_PARAM_SCALES(scales_help, scales),                                                                             \
    {"tv-weight", VXM_NUMBER, "Of the descriptor tv, as a share of the range", "0.1", .least = 1e-6, .most = 100},     \
    VXM_PARAM_FILTERS,                                                                                                 \
    VXM_PARAM_RANGES
#define VXM_INPUT_LEARNING_MASK {"mask", VXM_IMAGE_VALUE, "Work only where this is not 0", .named = true}
#define VXM_PARAM_WITHIN                                                                                               \
    {"within", VXM_INTEGER, "Work only where the mask has this value, such as a parent class", .least = 1,             \
     .most = UINT32_MAX}
/* clang-format on */

/* The method and those parameters alone, ended by {0}. */
extern const vxm_param vxm_model_params[];

/* As uint8 on the image's grid, by the parameter within. `mask` may be NULL, and then stays so. */
vxm_status vxm_learning_mask(vxm_graph *graph, const vxm_args *args, const vxm_feature_bank *bank, vxm_node **mask);
/* As labels on the image's grid. It may have one channel where the image has several, which are then taken together. */
vxm_status vxm_match_annotation(vxm_graph *graph, const vxm_node *image, vxm_node **annotation);
/* How many channels of the image are then taken together. */
int vxm_channels_together(const vxm_node *image, const vxm_node *annotation);

/* For a description whose bank is open, and from args that have those parameters: fills in the rest up to the labels.
 * `mask` may be NULL. */
vxm_status vxm_begin_description(vxm_graph *graph, const vxm_args *args, vxm_node *mask, vxm_description *description);

/* The table of the strokes on the description's supervoxels, which becomes its `after`. `end` may be NULL, and gets the
 * description's state. */
vxm_status vxm_add_strokes(vxm_graph *graph, vxm_node *annotation, vxm_status (*end)(vxm_node *node, void *state),
                           vxm_description *description);

#endif
