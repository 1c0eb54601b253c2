/* Modes on the CPU, from a hash table of counts that slides along y. A chord whose two ends agree costs one comparison,
 * which is nearly all of them in a label image. */
#include "device/simd.h"
#include "ops/rank/mode.cl"
#include "ops/rank/visit_cpu.h"

/* Entries stay when their count falls to 0, until there are `most` and the table starts afresh. */
typedef struct key_counts {
    uint32_t *slots; /* an entry's number plus one; 0 is free */
    value *keys;
    int32_t *counts;
    uint32_t *places; /* each entry's slot */
    int bits;
    int entries, most;
} key_counts;

INLINE void count_key(key_counts *own, value key, int32_t weight)
{
    uint32_t slot = scatter(key, own->bits);
    while (own->slots[slot] && own->keys[own->slots[slot] - 1] != key)
        slot = (slot + 1) & ((1U << own->bits) - 1);
    if (!own->slots[slot]) {
        own->keys[own->entries] = key;
        own->counts[own->entries] = 0;
        own->places[own->entries] = slot;
        own->slots[slot] = (uint32_t)++own->entries;
    }
    own->counts[own->slots[slot] - 1] += weight;
}

INLINE void start_afresh(key_counts *own, const value *middle, int64_t row, const int32_t *faces,
                         const vxm_rank_params *params)
{
    while (own->entries)
        own->slots[own->places[--own->entries]] = 0;
    for (const int32_t *face = faces; face < faces + 2 * (int64_t)params->chords; face += 2) {
        for (int64_t offset = face[0]; offset > face[1]; offset -= row)
            count_key(own, middle[offset], 1);
    }
    own->most = 2 * own->entries + 64;
}

INLINE value commonest_entry(const key_counts *own)
{
    int32_t most = 0;
    value lowest = FOLD_START;
    for (int i = 0; i < own->entries; i++)
        most = vxm_most(most, own->counts[i]);
    for (int i = 0; i < own->entries; i++)
        lowest = fold(lowest, 0, own->keys[i] | (0U - (own->counts[i] != most)));
    return lowest;
}

static key_counts slide_column(key_counts own, value *results, const value *middle, const packed_piece *piece,
                               const int32_t *faces, const vxm_rank_params *params)
{
    const int32_t *end = faces + 2 * (int64_t)params->chords;
    value mode = 0;
    for (int y = 0; y < piece->height; y++, middle += piece->row) {
        bool changed = y == 0 || own.entries > own.most;
        if (changed) {
            start_afresh(&own, middle, piece->row, faces, params);
        } else {
            for (const int32_t *face = faces; face < end; face += 2) {
                if (middle[face[0]] == middle[face[1]])
                    continue;
                count_key(&own, middle[face[0]], 1);
                count_key(&own, middle[face[1]], -1);
                changed = true;
            }
        }
        mode = changed ? commonest_entry(&own) : mode;
        results[(int64_t)y * params->piece[0]] = mode;
    }
    return own;
}

static void mode_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const vxm_rank_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const packed_piece piece = lay_out(call, params, workspace);
    const int32_t *faces = list_faces(&piece, call->table, params->chords);
    const int64_t slots = (int64_t)1 << params->slot_bits;
    key_counts own = {.slots = piece.own + 2 * (int64_t)params->chords, .bits = params->slot_bits};
    own.keys = own.slots + slots;
    own.places = own.keys + slots / 2;
    own.counts = (int32_t *)own.places + slots / 2;
    memset(own.slots, 0, (size_t)slots * sizeof *own.slots);
    pack_input(&piece, call, params, 0);
    for (int64_t i = 0; i < piece.size && box->type == VXM_FLOAT32; i++)
        piece.block[i] = unsigned_zero(piece.block[i], VXM_FLOAT32);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        const value *first = piece.first + (z - box->first[2]) * piece.plane;
        for (int x = 0; x < piece.width; x++)
            own = slide_column(own, piece.results + x, first + x, &piece, faces, params);
        store_results(&piece, call, params, z);
    }
}

VXM_CPU_VARIANTS(mode);
