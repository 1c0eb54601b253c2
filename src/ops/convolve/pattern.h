/* Kernels and PSFs, which the host holds whole. */
#ifndef VXM_OPS_CONVOLVE_PATTERN_H
#define VXM_OPS_CONVOLVE_PATTERN_H

#include "engine/graph/graph.h"

/* With more channels than this, all must share one pattern. */
enum { VXM_MOST_PATTERNS = 36 };

typedef struct vxm_pattern {
    int64_t size[3];
    int64_t centre[3];
    float *values; /* x fastest */
} vxm_pattern;

static inline int64_t vxm_pattern_voxels(const vxm_pattern *pattern)
{
    return pattern->size[0] * pattern->size[1] * pattern->size[2];
}

static inline float *vxm_pattern_at(const vxm_pattern *pattern, int64_t x, int64_t y, int64_t z)
{
    return pattern->values + x + (y + z * pattern->size[1]) * pattern->size[0];
}

/* Zeros, with the centre at half the size; refused, under the name `what`, if they would crowd the host's budget. */
vxm_status vxm_new_pattern(vxm_graph *graph, vxm_owner *owner, const char *what, const int64_t size[3],
                           vxm_pattern *pattern);
/* Computes one channel of a volume now. Values that are not finite are refused. */
vxm_status vxm_read_pattern(vxm_graph *graph, vxm_owner *owner, const char *what, vxm_node *volume, int64_t channel,
                            vxm_pattern *pattern);
/* The graph owns the copy. */
vxm_status vxm_copy_pattern(vxm_graph *graph, const char *what, const vxm_pattern *from, vxm_pattern *copy);
/* To a sum of 1. */
void vxm_normalise_pattern(const vxm_pattern *pattern);
/* Turns it round along every axis, centre and all. */
void vxm_flip_pattern(vxm_pattern *pattern);

/* Refuses patterns unless there is one, or one for each channel of the image, or it has one that `may_repeat`.
 * `what` is plural. */
vxm_status vxm_check_patterns(const vxm_node *image, const char *what, int64_t count, bool may_repeat);
/* Builds `count` results, each from its channel of the image or from the only one, and stacks them. Past
 * VXM_MOST_PATTERNS, one call gets all as channel 0. */
typedef vxm_status (*vxm_channel_builder)(void *state, int64_t channel, vxm_node *image, vxm_node **result);
vxm_status vxm_each_channel(vxm_graph *graph, vxm_node *image, int count, vxm_channel_builder build, void *state,
                            vxm_node **result);

#endif
