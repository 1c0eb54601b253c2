/* Entropy on the CPU. The histograms of a few columns slide side by side, so that their updates do not wait for each
 * other; limited by those. */
#include "device/simd.h"
#include "ops/morphology/keys.cl"
#include "ops/rank/entropy.cl"
#include "ops/rank/visit_cpu.h"

enum { COLUMNS = 4 };

/* Columns past the piece repeat its last. */
static void slide_columns(const vxm_call *call, const vxm_rank_params *params, const packed_piece *piece,
                          const int32_t *faces, int x, int z)
{
    const vxm_window *box = &call->tile.out;
    const int32_t *end = faces + 2 * (int64_t)params->chords;
    entropy_counts counts[COLUMNS];
    uint32_t sums[COLUMNS] = {0};
    int columns[COLUMNS];
    const value *middle = piece->first + (z - box->first[2]) * piece->plane;
    for (int i = 0; i < COLUMNS; i++) {
        columns[i] = vxm_least(x + i, piece->width - 1);
        entropy_start(&counts[i], call, params);
        for (const int32_t *face = faces; face < end; face += 2) {
            for (int64_t offset = face[0]; offset > face[1]; offset -= piece->row)
                sums[i] += entropy_count(&counts[i], middle[columns[i] + offset], 1);
        }
    }
    for (int y = box->first[1]; y < box->end[1]; y++, middle += piece->row) {
        for (const int32_t *face = faces; face < end && y > box->first[1]; face += 2) {
            UNROLL
            for (int i = 0; i < COLUMNS; i++) {
                sums[i] += entropy_count(&counts[i], middle[columns[i] + face[1]], -1);
                sums[i] += entropy_count(&counts[i], middle[columns[i] + face[0]], 1);
            }
        }
        for (int i = 0; i < COLUMNS; i++) {
            counts[i].sum = sums[i];
            vxm_store_word(call->out, VXM_FLOAT32, vxm_index(box, box->first[0] + columns[i], y, z),
                           entropy_word(&counts[i], params));
        }
    }
}

static void entropy_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const vxm_rank_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const packed_piece piece = lay_out(call, params, workspace);
    const int32_t *faces = list_faces(&piece, call->table, params->chords);
    pack_input(&piece, call, params, 0);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int x = 0; x < piece.width; x += COLUMNS)
            slide_columns(call, params, &piece, faces, x, z);
    }
}

VXM_CPU_VARIANTS(entropy);
