/* Launching the kernels over blocks. */
#include "ops/reconstruct/solver/model.h"

#include "ops/reconstruct/solver/spread.cl"

/* Blocks in one launch. */
enum { COMPARED_AT_ONCE = 4096, SPREAD_AT_ONCE = 1 << 20 };

VXM_DECLARE_KERNEL(similarity);
VXM_DECLARE_KERNEL(spread);

static vxm_cpu_needs similarity_needs(const void *params)
{
    return (vxm_cpu_needs){.piece = {((const block_params *)params)->phase == SUM_COLUMNS ? 128 : 4096, 1, 1}};
}

/* Threads that work slices apart seldom meet in a cache line. */
static vxm_cpu_needs spread_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){.piece = {1 << 16, 1, 1}};
}

static const vxm_kernel similarity_kernel = {VXM_KERNEL(similarity, block_params), similarity_needs};
static const vxm_kernel spread_kernel = {VXM_KERNEL(spread, block_params), spread_needs};

vxm_affine vxm_lattice_map(const vxm_lattice *lattice)
{
    const double step = lattice->step, *origin = lattice->origin;
    return (vxm_affine){{{step, 0, 0, origin[0]}, {0, step, 0, origin[1]}, {0, 0, step, origin[2]}}};
}

vxm_lattice vxm_pad_lattice(vxm_lattice lattice, int64_t margin)
{
    for (int axis = 0; axis < 3; axis++) {
        lattice.size[axis] += 2 * margin;
        lattice.origin[axis] -= (double)margin * lattice.step;
    }
    return lattice;
}

block_params vxm_block_params(const vxm_lattice *lattice, double margin, int64_t guard)
{
    const int64_t row = lattice->size[0], plane = row * lattice->size[1];
    block_params params = {.left_out = -1,
                           .row = (int32_t)row,
                           .plane = (int32_t)plane,
                           .guard = (int32_t)guard,
                           .last = (uint32_t)(vxm_lattice_voxels(lattice) - plane - row - 2),
                           .low = (float)margin};
    for (int axis = 0; axis < 3; axis++)
        params.high[axis] = (float)((double)lattice->size[axis] - 1 - margin);
    return params;
}

void vxm_size_model(vxm_in_core_job *job, int64_t pixels, int64_t blocks, int64_t taps)
{
    const int64_t at_once = VXM_MIN(blocks, COMPARED_AT_ONCE);
    job->bytes[VXM_PIXELS] = (pixels + BLOCK_SIDE) * (int64_t)sizeof(float); /* rows are loaded whole */
    job->bytes[VXM_BLOCKS] = blocks * (int64_t)sizeof(slice_block);
    job->bytes[VXM_TAPS] = taps * (int64_t)sizeof(slice_tap);
    job->bytes[VXM_COLUMN_SUMS] = at_once * BLOCK_SIDE * COLUMN_TERMS * (int64_t)sizeof(float);
    job->bytes[VXM_BLOCK_SUMS] = at_once * (int64_t)sizeof(block_sums);
}

vxm_status vxm_send_blocks(const vxm_in_core *core, const slice_block *blocks, int first, int end)
{
    const int64_t each = sizeof *blocks;
    return vxm_in_core_send(core, core->arrays[VXM_BLOCKS], first * each, blocks + first, (end - first) * each);
}

static vxm_launch launch_of(const vxm_in_core *core, const vxm_kernel *kernel, const block_params *params)
{
    vxm_buffer *const *arrays = core->arrays;
    return (vxm_launch){kernel, params,
                        .in = {arrays[VXM_PIXELS], arrays[VXM_BLOCKS], arrays[VXM_BLURRED], arrays[VXM_COVERAGE]},
                        .table = arrays[VXM_TAPS]};
}

vxm_status vxm_compare_blocks(const vxm_in_core *core, block_params params, int taps, int first, int end,
                              block_sums *sums)
{
    vxm_launch launch = launch_of(core, &similarity_kernel, &params);
    launch.out = core->arrays[VXM_BLOCK_SUMS];
    launch.partial = core->arrays[VXM_COLUMN_SUMS];
    for (params.first_block = first; params.first_block < end; params.first_block += COMPARED_AT_ONCE) {
        const int64_t count = VXM_MIN(end - params.first_block, COMPARED_AT_ONCE);
        params.phase = SUM_COLUMNS;
        launch.cost = BLOCK_SIDE * (150.0 + 60 * taps);
        VXM_TRY(vxm_in_core_launch(core, launch, count * BLOCK_SIDE));
        params.phase = SUM_BLOCKS;
        launch.cost = 4 * BLOCK_SIDE;
        VXM_TRY(vxm_in_core_launch(core, launch, count * BLOCK_TERMS));
        VXM_TRY(vxm_in_core_fetch(core, launch.out, 0, sums + params.first_block, count * (int64_t)sizeof *sums));
    }
    return VXM_OK;
}

vxm_status vxm_spread_blocks(const vxm_in_core *core, block_params params, int taps, int first, int end, bool residuals)
{
    vxm_launch launch = launch_of(core, &spread_kernel, &params);
    launch.partial = core->arrays[VXM_SPREAD];
    launch.cost = 40.0 + 160 * taps;
    params.phase = residuals ? SPREAD_RESIDUALS : SPREAD_WEIGHTS;
    for (params.first_block = first; params.first_block < end; params.first_block += SPREAD_AT_ONCE) {
        const int64_t count = VXM_MIN(end - params.first_block, SPREAD_AT_ONCE);
        VXM_TRY(vxm_in_core_launch(core, launch, count * BLOCK_SIDE * BLOCK_SIDE));
    }
    return VXM_OK;
}
