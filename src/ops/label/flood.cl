/* Lowers a state to its least fixed point: each voxel whose state has fallen makes its neighbours an offer. The order
 * of the offers cannot change where they end, so work items take them as they come, from a bit for each voxel.
 * The first input says what an offer is worth.
 *
 * On a GPU, few such voxels are listed, and each then gets a work item. The bits stay the truth: a voxel that finds
 * no room in the next list waits for the next listing. */
#ifndef VXM_OPS_LABEL_FLOOD_CL
#define VXM_OPS_LABEL_FLOOD_CL

#include "ops/label/field.cl"
#include "ops/label/flood_rules.cl"

typedef struct flood_params {
    vxm_field field;
    int32_t phase;
    int32_t connectivity;
    int64_t lists; /* in the workspace: three counts that take turns, and two lists of `room` voxels that do */
    int32_t room;
    int32_t walk;
    int32_t items;       /* of a launch that takes a list */
    uint32_t neighbours; /* a bit for each */
    int32_t dense;       /* every voxel starts with a cost */
    int32_t unused;
} flood_params;

enum { FLOOD_BY_WORDS, FLOOD_LISTING, FLOOD_BY_LIST };
enum { FLOOD_COUNTS = 3 };

/* Those that launch number `step` takes. */
INLINE GLOBAL uint32_t *flood_count(const vxm_call *call, const flood_params *params, uint32_t step)
{
    return call->partial + params->lists + step % FLOOD_COUNTS;
}

INLINE GLOBAL uint32_t *flood_list(const vxm_call *call, const flood_params *params, uint32_t step)
{
    return call->partial + params->lists + FLOOD_COUNTS + (int64_t)(step % 2) * params->room;
}

/* Lists the voxels of some bits of a word for the next launch. */
INLINE void list_bits(const vxm_call *call, const flood_params *params, uint32_t bits, int w, int y, int z)
{
    const int32_t *side = params->field.grid.side;
    const uint32_t next = params->field.step + 1;
    uint32_t at = vxm_atomic_add(flood_count(call, params, next), (uint32_t)vxm_count_bits(bits));
    for (; bits && at < (uint32_t)params->room; bits &= bits - 1)
        flood_list(call, params, next)[at++] = ((uint32_t)z * (uint32_t)side[1] + (uint32_t)y) * (uint32_t)side[0] +
                                               (uint32_t)(32 * w + vxm_lowest_bit(bits));
}

/* Whether the neighbour took it. */
INLINE bool make_offer(const vxm_call *call, const flood_params *params, uint32_t state, uint32_t own_terms, int near,
                       int x, int y, int z)
{
    const vxm_field *field = &params->field;
    const vxm_bit_grid *grid = &field->grid;
    if ((uint32_t)x >= (uint32_t)grid->side[0] || (uint32_t)y >= (uint32_t)grid->side[1] ||
        (uint32_t)z >= (uint32_t)grid->side[2])
        return false;
    GLOBAL uint32_t *theirs = vxm_field_at(call, field, x, y, z);
    const uint32_t seen = vxm_peek(theirs);
    if (seen <= state)
        return false;
    const uint32_t terms = ((GLOBAL const uint32_t *)call->in[0])[vxm_field_index(field, &call->tile.in[0], x, y, z)];
    const uint32_t offer = flood_offer(params->phase, state, own_terms, terms, near);
    if (offer >= seen || offer >= vxm_atomic_min(theirs, offer))
        return false;
    GLOBAL uint32_t *flags = &call->partial[FIELD_HEADER_WORDS + vxm_word_at(grid, x / 32, y, z)];
    if (params->walk != FLOOD_BY_LIST) {
        vxm_atomic_or(flags, 1U << x % 32);
        vxm_field_is_busy(call, field);
    } else if (!(vxm_atomic_or(flags, 1U << x % 32) >> x % 32 & 1)) {
        list_bits(call, params, 1U << x % 32, x / 32, y, z);
    }
    return true;
}

INLINE void take_list(const vxm_call *call, const flood_params *params, int item)
{
    const vxm_field *field = &params->field;
    const uint32_t width = (uint32_t)field->grid.side[0], height = (uint32_t)field->grid.side[1];
    const uint32_t listed = *flood_count(call, params, field->step);
    if (item == 0)
        *flood_count(call, params, field->step + 2) = 0;
    for (uint32_t i = (uint32_t)item; i < listed && i < (uint32_t)params->room; i += (uint32_t)params->items) {
        const uint32_t voxel = flood_list(call, params, field->step)[i];
        const int x = (int)(voxel % width), y = (int)(voxel / width % height), z = (int)(voxel / width / height);
        GLOBAL uint32_t *flags = &call->partial[FIELD_HEADER_WORDS + vxm_word_at(&field->grid, x / 32, y, z)];
        if (!(vxm_atomic_and(flags, ~(1U << x % 32)) >> x % 32 & 1))
            continue;
        const uint32_t state = vxm_atomic_read(vxm_field_at(call, field, x, y, z));
        const uint32_t terms =
            ((GLOBAL const uint32_t *)call->in[0])[vxm_field_index(field, &call->tile.in[0], x, y, z)];
        for (uint32_t rest = params->neighbours; rest; rest &= rest - 1) {
            const int near = vxm_lowest_bit(rest);
            make_offer(call, params, state, terms, near, x + near % 3 - 1, y + near / 3 % 3 - 1, z + near / 9 - 1);
        }
    }
}

/* Every other launch goes backwards. On the CPU a launch then carries offers far along its own direction. */
INLINE void flood_voxel(const vxm_call *call, const flood_params *params, int w, int y, int z)
{
    const vxm_field *field = &params->field;
    const vxm_bit_grid *grid = &field->grid;
    if (params->walk == FLOOD_BY_LIST) {
        take_list(call, params, w);
        return;
    }
    const bool back = field->step % 2 == 0;
    w = back ? grid->words - 1 - w : w;
    y = back ? grid->side[1] - 1 - y : y;
    z = back ? grid->side[2] - 1 - z : z;
    GLOBAL uint32_t *flags = &call->partial[FIELD_HEADER_WORDS + vxm_word_at(grid, w, y, z)];
    if (params->phase == FLOOD_START) {
        uint32_t bits = 0;
        for (int bit = 0; bit < vxm_least(32, grid->side[0] - 32 * w); bit++)
            bits |= (uint32_t)(*vxm_field_at(call, field, 32 * w + bit, y, z) != FLOOD_UNREACHED) << bit;
        *flags = bits;
        return;
    }
    if (params->walk == FLOOD_LISTING) {
        if (*flags)
            list_bits(call, params, *flags, w, y, z);
        return;
    }
    for (int iteration = 0; iteration < 32 && vxm_peek(flags); iteration++) {
        for (uint32_t rest = vxm_atomic_swap(flags, 0U); rest; rest &= rest - 1) {
            const int x = 32 * w + vxm_lowest_bit(rest);
            const uint32_t state = vxm_atomic_read(vxm_field_at(call, field, x, y, z));
            const uint32_t terms =
                ((GLOBAL const uint32_t *)call->in[0])[vxm_field_index(field, &call->tile.in[0], x, y, z)];
            UNROLL_ALL
            for (int near = 0; near < 27; near++) {
                if (flood_is_neighbour(near, params->connectivity))
                    make_offer(call, params, state, terms, near, x + near % 3 - 1, y + near / 3 % 3 - 1,
                               z + near / 9 - 1);
            }
        }
    }
}

VXM_PLAIN_KERNEL(flood, flood_params)

#endif
