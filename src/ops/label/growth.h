/* Growing labels within a mask, in synchronous steps that alternate 26 and 6 neighbours. */
#ifndef VXM_OPS_LABEL_GROWTH_H
#define VXM_OPS_LABEL_GROWTH_H

#include "engine/graph/graph.h"

/* A map that iterates. Its inputs are the mask and the labels, as uint32. */
extern const vxm_work vxm_growth_work;

#endif
