/* Separable neighbourhood filters: a window folded along z, then y, then x. */
#ifndef VXM_KERNELS_SWEEP_SWEEP_H
#define VXM_KERNELS_SWEEP_SWEEP_H

#include "engine/graph/graph.h"
#include "kernels/sweep/params.h"

enum { VXM_MAX_RADIUS = 16384 };

extern const char *const vxm_border_names[];
#define VXM_PARAM_BORDER                                                                                               \
    {                                                                                                                  \
        "border", VXM_CHOICE, "What lies beyond the edge, as in scipy.ndimage", "nearest", .choices = vxm_border_names \
    }

/* One way of folding has four kernels, which differ only in their tuned GPU variant: along y or z; along x; along both;
 * and along both with few taps. */
enum { VXM_SWEEP_KERNELS = 4 };
vxm_cpu_needs vxm_sweep_cpu_needs(const void *params);
bool vxm_sweep_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid);
/* clang-format off */
#define VXM_SWEEP_KERNEL(name, variant) {VXM_KERNEL(name, vxm_sweep_params), vxm_sweep_cpu_needs, variant, vxm_sweep_grid, true}
#define VXM_SWEEP_KERNELS_OF(name) {VXM_SWEEP_KERNEL(name, "sweep_columns"), VXM_SWEEP_KERNEL(name, "sweep_rows"), \
                                    VXM_SWEEP_KERNEL(name, "sweep_both"), VXM_SWEEP_KERNEL(name, "sweep_short")}
/* clang-format on */

/* A fold that takes no weights may have two more, for long windows: along y or z, and along x. */
enum { VXM_BLOCK_KERNELS = 2 };
vxm_cpu_needs vxm_blocks_cpu_needs(const void *params);
bool vxm_blocks_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid);
/* clang-format off */
#define VXM_BLOCK_KERNEL(name, variant) {VXM_KERNEL(name, vxm_sweep_params), vxm_blocks_cpu_needs, variant, vxm_blocks_grid, true}
#define VXM_BLOCK_KERNELS_OF(name) {VXM_BLOCK_KERNEL(name, "blocks_columns"), VXM_BLOCK_KERNEL(name, "blocks_rows")}
/* clang-format on */

typedef struct vxm_sweep {
    const char *name;
    const vxm_kernel *kernels;
    int taps[3];             /* odd; 0 skips the axis */
    const float *weights[3]; /* copied; NULL if the fold takes none */
    int border;
    uint32_t flip;
    const vxm_kernel *block_kernels; /* or NULL */
    float divisor;                   /* given to the last map */
} vxm_sweep;

/* Adds a map for each axis, or pair of axes. The result has the given info, even if no axis is swept. */
vxm_status vxm_add_sweeps(vxm_graph *graph, const vxm_sweep *sweep, vxm_node *image, const vxm_info *info,
                          vxm_node **result);

#endif
