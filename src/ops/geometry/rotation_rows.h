/* Linear rotation within a plane, on the CPU. The loads of a row would cross the input's rows, which often share the
 * sets of the caches; so each small square takes them from a dense copy of its footprint. Limited by the loads. */
#ifndef VXM_OPS_GEOMETRY_ROTATION_ROWS_H
#define VXM_OPS_GEOMETRY_ROTATION_ROWS_H

#include "device/simd.h"
#include "ops/geometry/warp.cl"

enum { ROTATED_SIDE = 64, STAGED_ROW = 104 /* which holds its diagonal */, ROWS_AHEAD = 6 };

/* One row of the result from the copy of its footprint, whose corner is at position 0. */
INLINE void rotate_row(const float *restrict staged, const int64_t start[2], const warp_params *params,
                       uint32_t *restrict out, int count)
{
    const int shift = params->shift;
    const int64_t along_x = params->matrix[0], along_y = params->matrix[4];
    int32_t offsets[ROTATED_SIDE];
    float x_weights[ROTATED_SIDE], y_weights[ROTATED_SIDE], upper[2 * ROTATED_SIDE], lower[2 * ROTATED_SIDE];
    uint64_t x = (uint64_t)start[0], y = (uint64_t)start[1];
    for (int i = 0; i < count; i++, x += (uint64_t)along_x, y += (uint64_t)along_y) {
        offsets[i] = (int32_t)(y >> shift) * STAGED_ROW + (int32_t)(x >> shift);
        x_weights[i] = warp_fraction((int64_t)x, shift);
        y_weights[i] = warp_fraction((int64_t)y, shift);
    }
    UNROLL
    for (int64_t i = 0; i < count; i++) {
        memcpy(upper + 2 * i, staged + offsets[i], 2 * sizeof(float));
        memcpy(lower + 2 * i, staged + offsets[i] + STAGED_ROW, 2 * sizeof(float));
    }
    for (int64_t i = 0; i < count; i++) {
        const float weight[4] = {y_weights[i]};
        const float pair[4] = {warp_blend(2, weight, (const float[4]){upper[2 * i], lower[2 * i]}),
                               warp_blend(2, weight, (const float[4]){upper[2 * i + 1], lower[2 * i + 1]})};
        out[i] = vxm_float_word(warp_blend(2, (const float[4]){x_weights[i]}, pair));
    }
}

INLINE void stage_rows(const vxm_call *call, int type, const warp_span spans[3], int z, float *restrict staged)
{
    const vxm_window *in = &call->tile.in[0];
    const int64_t bytes = vxm_voxel_bytes(type), width = spans[0].count;
    for (int y = 0; y < spans[1].count; y++, staged += STAGED_ROW) {
        const char *from = vxm_row(call->in[0], in, spans[0].first, spans[1].first + y, z);
        for (int64_t at = 0; at < width * bytes && y + ROWS_AHEAD < spans[1].count; at += 64)
            __builtin_prefetch(from + ROWS_AHEAD * in->row * bytes + at);
        for (int x = 0; x < width; x++)
            staged[x] = vxm_word_float(vxm_load_word(from, type, x), type);
    }
}

static bool is_planar_rotation(const warp_params *params)
{
    const int32_t *taps = params->taps;
    return params->matrix[4] && !params->matrix[8] && !params->matrix[9] && taps[0] == 2 && taps[1] == 2 &&
           taps[2] == 1;
}

/* For a box no wider than ROTATED_SIDE. False if its footprint meets a border, or is too large. */
static __attribute__((noinline)) bool rotate_square(const vxm_call *call, const warp_params *params)
{
    const vxm_window *box = &call->tile.out, *in = &call->tile.in[0];
    float staged[STAGED_ROW * STAGED_ROW];
    warp_span spans[3];
    for (int axis = 0; axis < 3; axis++) {
        const warp_span span = spans[axis] = warp_footprint(params, axis, box->first, box->end);
        if (span.first < in->first[axis] || span.first + span.count > in->end[axis] ||
            (axis < 2 && span.count > STAGED_ROW))
            return false;
    }
    for (int z = box->first[2]; z < box->end[2]; z++) {
        const int plane = (int)(warp_position(params, 2, 0, 0, z) >> params->shift);
        VXM_WITH_TYPE(in->type, TYPE, stage_rows(call, TYPE, spans, plane, staged))
        for (int y = box->first[1]; y < box->end[1]; y++) {
            int64_t start[2];
            for (int axis = 0; axis < 2; axis++)
                start[axis] =
                    warp_position(params, axis, box->first[0], y, z) - ((int64_t)spans[axis].first << params->shift);
            rotate_row(staged, start, params, vxm_row(call->out, box, box->first[0], y, z),
                       box->end[0] - box->first[0]);
        }
    }
    return true;
}

#endif
