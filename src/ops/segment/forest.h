/* Growing a random forest (Breiman 2001), or one of extremely randomised trees (Geurts, Ernst and Wehenkel 2006). The
 * trees follow from the samples and the seed alone. */
#ifndef VXM_OPS_SEGMENT_FOREST_H
#define VXM_OPS_SEGMENT_FOREST_H

#include "io/model.h"

enum { VXM_MOST_SAMPLES = 1 << 30 };

typedef struct vxm_forest {
    uint64_t seed;
    /* A cut is drawn at random and not sought, and a tree draws a limited number of each class. That suits voxels,
     * which are many and much like their neighbours. */
    bool randomised;
    int trees, features, classes;
    int64_t samples;
    int lanes; /* trees that grow at once */

    const float *values;   /* of all features for one sample, and then for the next; none is NaN */
    const uint8_t *labels; /* indices of classes */
} vxm_forest;

/* All that growing takes with this many lanes, the samples included. */
int64_t vxm_forest_bytes(const vxm_forest *forest, int lanes);
/* The trees belong to `keeper`. The `score` is the share of samples that the trees which never saw them get right. */
vxm_status vxm_forest_grow(vxm_owner *owner, const vxm_forest *forest, vxm_owner *keeper, const vxm_tree_node **trees,
                           double *score);

/* The first of the classes with most votes. */
static inline int vxm_most_voted(const uint8_t *votes, int classes)
{
    int best = 0;
    for (int i = 1; i < classes; i++)
        best = votes[i] > votes[best] ? i : best;
    return best;
}

#endif
