/* Sweeps on the CPU. A piece is packed once into a workspace that stays in cache, converted and with its borders, and
 * is folded there eight vectors at a time. Limited by one load for each tap, or by bandwidth when taps are few.
 *
 * The including file defines what kernels/sweep/sweep.cl asks for, the vector type `values`, and fold_lanes. */
#include "kernels/sweep/layout.h"
#include "kernels/sweep/rows_cpu.h"

/* Vector i of the result, at to + i * step, folds the vectors at from + i * step + tap * stride. */
INLINE void fold_vectors(value *to, const value *from, int64_t step, int64_t stride, const void *table, int weights,
                         int taps)
{
    values sums[VXM_SWEEP_ACCUMULATORS];
    UNROLL
    for (int i = 0; i < VXM_SWEEP_ACCUMULATORS; i++)
        sums[i] = (values){0} + FOLD_START;
    for (int tap = 0; tap < taps; tap++, from += stride) {
        const float weight = weight_at(table, weights + tap);
        /* Or the compiler carries the loads from tap to tap in registers, and spends more on moving them. */
        __asm__("" : "+r"(from));
        UNROLL
        for (int i = 0; i < VXM_SWEEP_ACCUMULATORS; i++)
            sums[i] = fold_lanes(sums[i], weight, *(const values *)(from + i * step));
    }
    UNROLL
    for (int i = 0; i < VXM_SWEEP_ACCUMULATORS; i++)
        *(values *)(to + i * step) = sums[i];
}

static void finish_row(const value *row, value *result, const vxm_call *call, const vxm_sweep_params *params, int y,
                       int z)
{
    const int width = call->tile.out.end[0] - call->tile.out.first[0];
    for (int x = 0; x < width && params->x_taps; x += VXM_SWEEP_ACCUMULATORS * VXM_LANES)
        fold_vectors(result + x, row + x, VXM_LANES, 1, call->table, params->x_weights, params->x_taps);
    store_row(params->x_taps ? result : row, call, params, y, z);
}

/* The rows that are read or written next. They are too short and far apart for the processor to foresee. */
typedef struct ahead {
    uintptr_t first;
    int64_t stride;
    int voxel_bytes;
} ahead;

INLINE ahead rows_ahead(const void *voxels, const vxm_window *window, int axis, int x, int at, int across)
{
    const int bytes = vxm_voxel_bytes(window->type);
    const int64_t index = vxm_index(window, x, axis == 1 ? at : across, axis == 1 ? across : at);
    return (ahead){(uintptr_t)voxels + (uintptr_t)(index * bytes), (axis == 1 ? window->row : window->plane) * bytes,
                   bytes};
}

/* The addresses may lie outside the buffer, which a prefetch ignores. */
INLINE void prefetch(const ahead *rows, int x)
{
    if (x * rows->voxel_bytes % 64)
        return;
    UNROLL
    for (int i = 0; i < VXM_SWEEP_ACCUMULATORS; i++) {
        const uintptr_t address = rows->first + (uintptr_t)(i * rows->stride + x * rows->voxel_bytes);
        __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
    }
}

static void sweep_sheet(const vxm_call *call, const vxm_sweep_params *params, int across, value *workspace)
{
    const vxm_window *box = &call->tile.out;
    const bool along_y = params->axis == 1;
    const int first = box->first[params->axis];
    const int length = box->end[params->axis] - first;
    const int halo = params->x_taps / 2;
    const int width = box->end[0] - box->first[0] + 2 * halo;
    value *result = workspace;
    value *folded = result + VXM_SWEEP_PITCH;
    value *packed = folded + (int64_t)VXM_SWEEP_ACCUMULATORS * VXM_SWEEP_PITCH;
    int loaded = 0;
    for (int row = 0; row < length; row += VXM_SWEEP_ACCUMULATORS) {
        const int rows = vxm_least(length - row, VXM_SWEEP_ACCUMULATORS);
        for (; loaded < row + rows + params->taps - 1; loaded++) {
            const int at = vxm_border(first - params->taps / 2 + loaded, box->size[params->axis], params->border);
            load_row(packed + (int64_t)loaded * VXM_SWEEP_PITCH, call, params, box->first[0] - halo, width,
                     along_y ? at : across, along_y ? across : at);
        }
        const int next = first - params->taps / 2 + loaded;
        const ahead reads = rows_ahead(call->in[0], &call->tile.in[0], params->axis, box->first[0], next, across);
        const ahead writes = rows_ahead(call->out, box, params->axis, box->first[0], first + row, across);
        for (int x = 0; x < width; x += VXM_LANES) {
            prefetch(&reads, x);
            prefetch(&writes, x);
            fold_vectors(folded + x, packed + (int64_t)row * VXM_SWEEP_PITCH + x, VXM_SWEEP_PITCH, VXM_SWEEP_PITCH,
                         call->table, 0, params->taps);
        }
        for (int i = 0; i < rows; i++) {
            const int at = first + row + i;
            finish_row(folded + (int64_t)i * VXM_SWEEP_PITCH, result, call, params, along_y ? at : across,
                       along_y ? across : at);
        }
    }
}

static void sweep_tuned(const vxm_call *call, const vxm_sweep_params *params, value *workspace)
{
    const vxm_window *box = &call->tile.out;
    const int other = 3 - params->axis;
    if (params->taps) {
        for (int across = box->first[other]; across < box->end[other]; across++)
            sweep_sheet(call, params, across, workspace);
        return;
    }
    value *row = workspace + VXM_SWEEP_ROW_PIECE;
    const int width = box->end[0] - box->first[0] + params->x_taps - 1;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            load_row(row, call, params, box->first[0] - params->x_taps / 2, width, y, z);
            finish_row(row, workspace, call, params, y, z);
        }
    }
}
