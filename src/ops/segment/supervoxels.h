/* Supervoxels: small connected regions that follow the image's boundaries. */
#ifndef VXM_OPS_SEGMENT_SUPERVOXELS_H
#define VXM_OPS_SEGMENT_SUPERVOXELS_H

#include "ops/filter/gaussian.h"
#include "ops/operation.h"
#include "ops/segment/scaling.h"

enum { VXM_SLIC, VXM_WATERSHED, VXM_SUPERVOXEL_METHODS };
enum { VXM_DARK_BOUNDARIES, VXM_BRIGHT_BOUNDARIES, VXM_EDGE_BOUNDARIES };
enum { VXM_LARGEST_CELL = 1000, VXM_MOST_SLIC_ITERATIONS = 100 };
#define VXM_LEAST_COMPACTNESS 1e-3
#define VXM_MOST_COMPACTNESS 1e3

typedef struct vxm_supervoxel_settings {
    int method;
    double sigma[3]; /* in voxels */

    /* SLIC's. */
    int cell[3]; /* in voxels */
    double compactness;
    int iterations;
    bool has_range; /* else each frame's percentiles give it */
    double range[2];
    vxm_node *whole;             /* the frames that the image is a region of, for those percentiles; or NULL */
    const vxm_scaling *deciding; /* as in a vxm_scaling */

    /* The watershed's. */
    int boundaries;
} vxm_supervoxel_settings;

/* The parameters that vxm_arg_supervoxels reads. */
extern const char *const vxm_supervoxel_method_names[], *const vxm_boundary_names[];
#define VXM_PARAM_SUPERVOXEL_METHOD                                                                                    \
    {                                                                                                                  \
        "method", VXM_CHOICE, "Compact regions of even intensity, or basins between boundaries", "slic",               \
            .choices = vxm_supervoxel_method_names                                                                     \
    }
#define VXM_PARAMS_OF_SUPERVOXELS(default_sigma, range_help)                                                           \
    {"sigma", VXM_LENGTHS, "Of a Gaussian that smooths the image first", default_sigma, .most = VXM_LARGEST_SIGMA},    \
        {"cell-size", VXM_WHOLE_LENGTHS, "For slic: the spacing of the seeds",                                         \
         "10",        .least = 1,        .most = VXM_LARGEST_CELL},                                                    \
        {"compactness",                                                                                                \
         VXM_NUMBER,                                                                                                   \
         "For slic: the share of the range that counts as much as a cell's length; less follows intensity more",       \
         "0.2",                                                                                                        \
         .least = VXM_LEAST_COMPACTNESS,                                                                               \
         .most = VXM_MOST_COMPACTNESS},                                                                                \
        {"iterations", VXM_INTEGER, "For slic: how often the voxels are assigned",                                     \
         "5",          .least = 1,  .most = VXM_MOST_SLIC_ITERATIONS},                                                 \
        {"range", VXM_INTERVAL, .help = (range_help)},                                                                 \
    {                                                                                                                  \
        "boundaries", VXM_CHOICE, "For watershed: dark or bright membranes, or steps in intensity", "dark",            \
            .choices = vxm_boundary_names                                                                              \
    }

/* Warns of parameters that the method does not use, and of a compactness that is meant for another scale. */
vxm_status vxm_arg_supervoxels(vxm_runtime *runtime, const vxm_args *args, vxm_supervoxel_settings *settings);

/* uint32 labels for each frame, each one 6-connected piece, numbered from 1 by first voxel without gaps. Voxels that
 * are NaN or outside the mask, which may be NULL, get 0; smoothing spreads NaN. The settings must be within the
 * parameters' limits. */
vxm_status vxm_supervoxels(vxm_graph *graph, vxm_node *image, vxm_node *mask, const vxm_supervoxel_settings *settings,
                           vxm_node **labels);

#endif
