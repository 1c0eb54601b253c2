/* Distances on the CPU. Lines are copied side by side into a workspace that stays in cache, and stretches of sources
 * are filled without a search. Limited by the envelope's branches. */
#include "device/simd.h"
#include "ops/mask/nearest.cl"

static void distance_rows(const vxm_call *call, const nearest_params *params)
{
    const vxm_bit_grid *grid = &params->grid;
    const vxm_window *box = &call->tile.out;
    nearest_params own = *params;
    own.labelled = false;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            const int first = own.first_word + box->first[0], end = own.first_word + box->end[0];
            memset(vxm_row(call->out, box, first, grid->first[1] + y, grid->first[2] + z), 0,
                   (size_t)(end - first) * sizeof(float));
            for (int w = first / 32; 32 * w < end; w++) {
                for (uint32_t rest = ~call->partial[vxm_word_at(grid, w, y, z)]; rest; rest &= rest - 1) {
                    const int x = 32 * w + vxm_lowest_bit(rest);
                    if (x >= first && x < end)
                        nearest_in_row(call, &own, x, grid->first[1] + y, grid->first[2] + z);
                }
            }
        }
    }
}

INLINE void sweep_block(const vxm_call *call, const nearest_params *params, int i, int j, int columns,
                        uint32_t *workspace)
{
    const nearest_line whole = line_at(call, params, i, j);
    const int in_words = 1 + params->labelled, out_words = 1 + (params->labelled && !params->last);
    const int64_t pitch = (int64_t)columns * in_words;
    uint32_t *in = workspace, *out = in + whole.length * pitch;
    nearest_line line = {in,        out,    out + whole.length * pitch, pitch, pitch, 1, whole.length, whole.first,
                         whole.end, whole.x};
    bool found = true;
    for (int at = 0; at < whole.length; at++) {
        __builtin_prefetch(whole.in + vxm_least(at + 16, whole.length - 1) * whole.in_stride);
        __builtin_prefetch(whole.in + vxm_least(at + 16, whole.length - 1) * whole.in_stride + pitch - 1);
        memcpy(in + at * pitch, whole.in + at * whole.in_stride, (size_t)pitch * sizeof *in);
    }
    for (int column = 0; column < columns; column++, line.in += in_words, line.out += out_words, line.x++)
        found &= sweep_line(&line, params);
    const int from = out_words == 2 && 2 * whole.x < params->first_word;
    const int to = columns * out_words - (out_words == 2 && 2 * line.x > params->end_word);
    for (int at = 0; at < whole.end - whole.first; at++)
        memcpy(whole.out + at * whole.out_stride + from, out + at * pitch + from, (size_t)(to - from) * sizeof *out);
    if (!found)
        vxm_poke(call->partial, 1U);
}

INLINE void sweep_lines(const vxm_call *call, nearest_params params, bool labelled, uint32_t *workspace)
{
    const vxm_window *box = &call->tile.out;
    const int most = nearest_columns(&params);
    params.labelled = labelled;
    for (int j = box->first[1]; j < box->end[1]; j++) {
        for (int i = box->first[0]; i < box->end[0]; i += most)
            sweep_block(call, &params, i, j, vxm_least(most, box->end[0] - i), workspace);
    }
}

static void nearest_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const nearest_params *params = untyped;
    if (params->phase == NEAREST_LINES && params->labelled)
        sweep_lines(call, *params, true, workspace);
    else if (params->phase == NEAREST_LINES)
        sweep_lines(call, *params, false, workspace);
    else if (params->phase == NEAREST_ROWS && !params->labelled)
        distance_rows(call, params);
    else
        VXM_EACH_PHASE(nearest, nearest_params, NEAREST_LINES, call, params);
}

VXM_CPU_FORMS(nearest);
