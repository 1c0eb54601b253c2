/* Describing labels by all channels of an image together: by their moments, or by clusters of the voxels. */
#ifndef VXM_OPS_SEGMENT_CHANNELS_H
#define VXM_OPS_SEGMENT_CHANNELS_H

#include "ops/operation.h"

enum { VXM_MOST_JOINT_CHANNELS = 64, VXM_MOST_CLUSTERS = 100 };

/* clang-format off */
#define VXM_PARAMS_OF_CLUSTERS                                                                                         \
    {"clusters", VXM_INTEGER, "Of k-means", "10", .least = 2, .most = VXM_MOST_CLUSTERS},                              \
    {"seed", VXM_INTEGER, "Another seed starts k-means elsewhere", "1", .most = 0x1p53}
/* clang-format on */

typedef struct vxm_joint_channels {
    vxm_node *labels;
    vxm_node *levelled; /* each channel from 0 to 1 over its percentiles */
    int count;
    int clusters;
    uint64_t seed;
} vxm_joint_channels;

/* From an operation's two inputs and those parameters. It refuses several time points. */
vxm_status vxm_join_channels(vxm_graph *graph, const vxm_args *args, vxm_joint_channels *joint);

/* A reduction with a row for each channel of each label. `after` and `end` may be NULL. */
typedef struct vxm_moments_request {
    bool products; /* for covariances; of at most 11 channels */
    vxm_node *after;
    vxm_status (*end)(vxm_node *node, void *state);
    void *state;
} vxm_moments_request;
vxm_status vxm_add_channel_moments(vxm_graph *graph, const vxm_joint_channels *joint, vxm_moments_request request,
                                   vxm_node **node);
/* Of the label at that place in their order. `covariances` is a square, over n; or NULL. */
vxm_status vxm_read_channel_moments(const vxm_node *node, int64_t index, uint32_t *label, double *means,
                                    double *covariances);

/* The k-means cluster of each labelled voxel, from 1. With `whitened`, distances are those between principal components
 * of equal variance. */
vxm_status vxm_add_voxel_clusters(vxm_graph *graph, const vxm_joint_channels *joint, bool whitened, vxm_node **node);

#endif
