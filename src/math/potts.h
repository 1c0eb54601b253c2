/* A Potts field: each node pays for its label, and each edge pays its weight if its nodes' labels differ. */
#ifndef VXM_MATH_POTTS_H
#define VXM_MATH_POTTS_H

#include "math/min_cut.h"

/* The caller joins the edges of `cut`, and fills the rest. */
typedef struct vxm_potts {
    vxm_cut cut;
    int classes;
    uint8_t *votes;               /* for each node, of each class */
    int32_t costs[UINT8_MAX + 1]; /* of a label with so many votes */
    int32_t *weights;             /* from 0 to VXM_MOST_CAPACITY */
    uint8_t *labels;
} vxm_potts;

int64_t vxm_potts_bytes(int64_t nodes, int64_t edges, int classes);
vxm_status vxm_potts_create(vxm_owner *owner, int32_t nodes, int32_t edges, int classes, vxm_potts *field);
int64_t vxm_potts_energy(const vxm_potts *field);
/* Two classes get the least energy. More go from the present labels to a state that no expansion of one class improves,
 * which is within a factor of two of the least. */
vxm_status vxm_potts_minimise(const vxm_potts *field);

#endif
