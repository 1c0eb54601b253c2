/* The slice model in an in-core job: its arrays, and the launches that compare blocks with a volume and spread them
 * into one.
 */
#ifndef VXM_OPS_RECONSTRUCT_SOLVER_MODEL_H
#define VXM_OPS_RECONSTRUCT_SOLVER_MODEL_H

#include "engine/graph/in_core.h"
#include "ops/geometry/grid.h"
#include "ops/reconstruct/solver/similarity.cl"

/* The in-core job's arrays. Those from VXM_COVERAGE on are volumes, and comparing needs only the first two. */
enum {
    VXM_PIXELS,
    VXM_BLOCKS,
    VXM_TAPS,
    VXM_COLUMN_SUMS,
    VXM_BLOCK_SUMS,
    VXM_COVERAGE,
    VXM_BLURRED,
    VXM_ESTIMATE,
    VXM_AHEAD,
    VXM_SPARE,
    VXM_SPREAD,
    VXM_GUIDE,
    VXM_MODEL_ARRAYS,
};

/* Cubic voxels along the axes. */
typedef struct vxm_lattice {
    int64_t size[3];
    double origin[3], step;
} vxm_lattice;

static inline int64_t vxm_lattice_voxels(const vxm_lattice *lattice)
{
    return lattice->size[0] * lattice->size[1] * lattice->size[2];
}

/* From its indices to millimetres. */
vxm_affine vxm_lattice_map(const vxm_lattice *lattice);
/* The same centre, with `margin` more voxels on each side. */
vxm_lattice vxm_pad_lattice(vxm_lattice lattice, int64_t margin);
/* Pixels count down to `margin` voxels from the sides. Arrays have `guard` voxels before and after the lattice's. */
block_params vxm_block_params(const vxm_lattice *lattice, double margin, int64_t guard);
/* Sets the sizes of the arrays that are not volumes. */
void vxm_size_model(vxm_in_core_job *job, int64_t pixels, int64_t blocks, int64_t taps);

/* Each is for the blocks from `first` to `end`, and `blocks` and `sums` start at block 0. `taps` is a typical count. */
vxm_status vxm_send_blocks(const vxm_in_core *core, const slice_block *blocks, int first, int end);
vxm_status vxm_compare_blocks(const vxm_in_core *core, block_params params, int taps, int first, int end,
                              block_sums *sums);
/* Adds their weights, or their weighted residuals, to VXM_SPREAD. */
vxm_status vxm_spread_blocks(const vxm_in_core *core, block_params params, int taps, int first, int end,
                             bool residuals);

#endif
