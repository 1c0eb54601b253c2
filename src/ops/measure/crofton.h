/* Crofton's formula: a boundary's size follows from how often lines of all directions cross it. */
#ifndef VXM_OPS_MEASURE_CROFTON_H
#define VXM_OPS_MEASURE_CROFTON_H

#include "ops/measure/columns.h"

/* For the step to each of 27 neighbours, x fastest: what each voxel whose neighbour there lies outside adds to the
 * perimeter or the surface. Opposite steps are alike, and only one of them counts. */
void vxm_crofton_weights(const vxm_scale *scale, double weights[27]);

#endif
