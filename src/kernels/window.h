/* The host's side of kernels/window_gpu.cl. */
#ifndef VXM_KERNELS_WINDOW_H
#define VXM_KERNELS_WINDOW_H

#include "base/text.h"
#include "device/kernel.h"

enum { VXM_WINDOW_RUN = 4, VXM_WINDOW_MARCH = 64 };

/* A window has `side` voxels along each axis, from the offset `low` on. A work item makes `run` outputs along y. */
void vxm_define_window(vxm_text *definitions, const int low[3], const int side[3], int run, int border);
void vxm_define_centred_window(vxm_text *definitions, const int radius[3], int run, int border);

/* For a work item that makes `run` outputs in one plane. It declines planes that 31 bits cannot count. */
bool vxm_window_grid(const vxm_tile *tile, int run, int group_limit, vxm_grid *grid);
/* For one that makes VXM_WINDOW_RUN in each of VXM_WINDOW_MARCH planes. */
bool vxm_marching_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid);

#endif
