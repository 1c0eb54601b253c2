/* What a model keeps of its training image, and how another image is brought into line with that. */
#ifndef VXM_OPS_SEGMENT_ADAPT_H
#define VXM_OPS_SEGMENT_ADAPT_H

#include "io/model.h"
#include "ops/operation.h"
#include "ops/segment/learning.h"

/* Notes which channels of its source the image was made from, if not from all. */
void vxm_keep_channels(vxm_node *image, vxm_model_channels *channels);
/* Cuts the image and the mask, which may be NULL, down to the channels that the model in `path` was trained on. */
vxm_status vxm_follow_channels(vxm_graph *graph, const vxm_model *model, const char *path, vxm_node **image,
                               vxm_node **mask);

/* The image with the voxel size that it is described by: the model's where it states none, and none where the model
 * knows none. */
vxm_status vxm_follow_voxel_size(vxm_graph *graph, const vxm_model *model, const char *path, vxm_node **image);
/* The model's settings for this image, with the range or ranges of `args` if it has any. They are parsed as the user's
 * were, so lengths with a unit follow the voxel size; and where that differs, so do those in voxels. `scales` holds
 * text of theirs. */
vxm_status vxm_follow_settings(vxm_runtime *runtime, const vxm_model *model, const char *path, const vxm_node *image,
                               const vxm_args *args, vxm_args *settings, vxm_phrase *scales);

#endif
