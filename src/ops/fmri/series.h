/* What the operations on a series of MRI volumes share: its timing, its mask, and its voxels as a matrix. */
#ifndef VXM_OPS_FMRI_SERIES_H
#define VXM_OPS_FMRI_SERIES_H

#include "io/sidecar.h"
#include "ops/operation.h"
#include "ops/stats/cluster/support.h"

/* clang-format off */
#define VXM_INPUT_SERIES {"series", VXM_IMAGE_VALUE, .help = "The volumes, as time points"}
#define VXM_INPUT_SERIES_MASK {"mask", VXM_IMAGE_VALUE, \
    "Only where this is not 0. By default, where the mean is over a tenth of its 98th percentile", \
    .named = true, .role = VXM_PAIRED, .flag = "-m"}
#define VXM_PARAM_TR {"tr", VXM_NUMBER, "The time from one volume to the next; by default the sidecar's or the header's", \
    .least = 0.01, .most = 100, .unit = "s", .metavar = "SECONDS"}
/* clang-format on */

vxm_status vxm_check_series(vxm_runtime *runtime, const vxm_node *series, int least_times);
/* The sidecar beside the file that a series was opened from. */
vxm_status vxm_sidecar_of(vxm_graph *graph, const vxm_node *series, vxm_sidecar *sidecar);
/* In seconds: the sidecar's, or else the header's; 0 if neither states one. */
vxm_status vxm_stated_tr(const vxm_node *series, const vxm_sidecar *sidecar, double *tr);
/* The parameter tr, or else that; it is an error if there is none. */
vxm_status vxm_choose_tr(const vxm_args *args, const vxm_node *series, const vxm_sidecar *sidecar, double *tr);
/* Of a float32 volume of so many time points on the series' grid, without its metadata. */
vxm_info vxm_info_of_maps(const vxm_node *series, int64_t count);
/* The length of a voxel's side in mm, which is taken as the unit where none is stated; 0 if it is unknown. */
double vxm_side_in_mm(const vxm_info *info, int axis);

typedef struct vxm_series_mask {
    vxm_node *given; /* or NULL */
    vxm_node *mean;  /* over time */
    vxm_node *node;  /* float32, of 0 and 1; it and the support are filled by vxm_find_series_mask */
    float *values;
    vxm_support support;
} vxm_series_mask;

vxm_status vxm_add_series_mask(vxm_graph *graph, vxm_node *series, vxm_node *given, vxm_series_mask *mask);
/* For a subjob. */
vxm_status vxm_find_series_mask(vxm_graph *graph, vxm_series_mask *mask);
/* float32, with the voxels of the support along x. */
vxm_status vxm_gather_series(vxm_graph *graph, vxm_node *series, const vxm_support *support, vxm_node **gathered);

/* Volumes that are 0 outside a support. Within it, place p of time point t is values[t * time + p * place]. */
typedef struct vxm_masked_maps {
    const vxm_support *support;
    const float *values; /* NULL for a stand-in */
    int64_t time, place;
} vxm_masked_maps;
vxm_status vxm_add_masked_maps(vxm_graph *graph, const vxm_info *info, vxm_masked_maps maps, vxm_node **node);

#endif
