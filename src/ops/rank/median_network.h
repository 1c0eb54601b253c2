/* A variant of the median that is compiled for its window, where that is neither very small nor large. */
#ifndef VXM_OPS_RANK_MEDIAN_NETWORK_H
#define VXM_OPS_RANK_MEDIAN_NETWORK_H

#include "engine/graph/graph.h"

/* As a work's `specialise`. The table must list the window as chords along y. */
void vxm_specialise_median(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions);

#endif
