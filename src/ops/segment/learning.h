/* What train, descriptors and predict share: the settings that a model keeps, and the steps up to the descriptors. */
#ifndef VXM_OPS_SEGMENT_LEARNING_H
#define VXM_OPS_SEGMENT_LEARNING_H

#include "ops/filter/tv_denoise.h"
#include "ops/operation.h"
#include "ops/segment/descriptors.h"
#include "ops/segment/pairing.h"
#include "ops/segment/supervoxels.h"

/* clang-format off */
#define VXM_PARAMS_OF_MODELS                                                                                           \
    VXM_PARAMS_OF_SUPERVOXELS("1"),                                                                                    \
    {"scales", VXM_TEXT, "Up to 8 sigmas for the features, in a voxel's finest side or with a unit: 5,10,20nm",        \
     .default_value = "1,2,4", .unit = "voxels"},                                                                                             \
    {"tv-weight", VXM_NUMBER, "Of the feature tv, as a share of the range", "0.1", .least = 1e-6, .most = 100}
#define VXM_INPUT_LEARNING_MASK {"mask", VXM_IMAGE_VALUE, "Work only where this is not 0", .named = true}
/* clang-format on */

/* Those parameters alone, ended by {0}. */
extern const vxm_param vxm_model_params[];

/* From args that have those parameters, fills in the description's bank, image, scaling and labels. `mask` may be
 * NULL. */
vxm_status vxm_begin_description(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node *mask,
                                 vxm_description *description);

/* The table of the strokes on the description's supervoxels, which becomes its `after`. `end` may be NULL, and gets the
 * description's state. */
vxm_status vxm_add_strokes(vxm_graph *graph, vxm_node *annotation, vxm_status (*end)(vxm_node *node, void *state),
                           vxm_description *description);

#endif
