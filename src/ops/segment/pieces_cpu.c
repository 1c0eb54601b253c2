/* Merging pieces on the CPU: each phase compiled apart, for strips along x; limited by lookups of neighbours' pieces.
 * A thread can hold a lock, which a work item cannot, so one visit finds both the least gap and its lowest region. */
#include "device/simd.h"
#include "ops/segment/pieces.cl"

#define LOCKED (PIECES_NONE - 1) /* in place of a gap, which has 16 bits */

INLINE void offer_region(piece_words words, uint32_t piece, uint32_t gap, uint32_t region)
{
    uint32_t *least = &words.gaps[piece];
    for (uint32_t seen = vxm_peek(least); gap <= seen; seen = vxm_peek(least)) {
        if (seen == LOCKED ||
            !__atomic_compare_exchange_n(least, &seen, LOCKED, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        const uint32_t before = gap < seen ? PIECES_NONE : vxm_peek(&words.regions[piece]);
        vxm_poke(&words.regions[piece], region < before ? region : before);
        __atomic_store_n(least, gap, __ATOMIC_RELEASE);
        return;
    }
}

/* The offers wait for the end of the strip, so that their branches do not hold up its lookups. */
INLINE void choose_regions(const vxm_call *call, const pieces_params *params, int x, int y, int z)
{
    uint32_t *bits = bits_of_strip(call, params, x, y, z);
    if (!*bits)
        return;
    const vxm_window *in = &call->tile.in[0];
    const piece_words words = words_of_pieces(call, params);
    const uint32_t *labels = labels_at(call, (int[]){x * PIECES_STRIP, y, z});
    const int64_t across[] = {y > 0 ? -in->row : 0, y + 1 < in->size[1] ? in->row : 0, z > 0 ? -in->plane : 0,
                              z + 1 < in->size[2] ? in->plane : 0};
    uint32_t waiting = *bits;
    for (uint32_t rest = waiting; rest; rest &= rest - 1)
        waiting ^= piece_last_iteration(words.states[labels[vxm_lowest_bit(rest)] - 1]) ? 0 : rest & -rest;
    *bits = waiting;
    struct {
        uint64_t best;
        uint32_t piece;
    } offers[PIECES_STRIP];
    int count = 0;
    for (; waiting; waiting &= waiting - 1) {
        const int bit = vxm_lowest_bit(waiting), at = x * PIECES_STRIP + bit;
        const uint32_t piece = labels[bit] - 1, state = words.states[piece];
        uint64_t best = UINT64_MAX;
        UNROLL
        for (int face = 0; face < 6; face++) {
            const uint32_t label = labels[bit + (face < 4    ? across[face]
                                                 : face == 4 ? -(at > 0)
                                                             : at + 1 < in->size[0])];
            const uint32_t other = label ? label - 1 : piece, theirs = words.states[other];
            const uint64_t key = (uint64_t)piece_gap(state, theirs) << 32 | vxm_peek(&words.regions[other]) |
                                 -(uint64_t)(piece_last_iteration(theirs) != 0);
            best = key < best ? key : best;
        }
        offers[count].best = best;
        offers[count].piece = piece;
        count += best != UINT64_MAX;
    }
    for (int i = 0; i < count; i++)
        offer_region(words, offers[i].piece, (uint32_t)(offers[i].best >> 32), (uint32_t)offers[i].best);
}

static void pieces_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    pieces_params params = *(const pieces_params *)untyped;
    params.layout.axis = 0;
    if (params.phase == PIECES_GAPS) {
        const vxm_call own = *call;
        const vxm_window *box = &own.tile.out;
        for (int z = box->first[2]; z < box->end[2]; z++) {
            for (int y = box->first[1]; y < box->end[1]; y++) {
                for (int x = box->first[0]; x < box->end[0]; x++)
                    choose_regions(&own, &params, x, y, z);
            }
        }
    } else if (params.phase != PIECES_REGIONS) {
        VXM_EACH_PHASE(pieces, pieces_params, PIECES_REDUCE + 1, call, &params);
    }
}

VXM_CPU_VARIANTS(pieces);
