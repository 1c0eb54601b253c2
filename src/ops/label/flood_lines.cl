/* Carries a flood's offers along whole lines, there and back, with a work item for each line. On a GPU that crosses
 * open ground at the speed of a few copies, where a list takes a launch for each step. Limited by bandwidth. */
#include "ops/label/field.cl"
#include "ops/label/flood_rules.cl"

/* Voxels whose loads are in flight together. Along x, that is a whole line of the cache. */
enum { LINE_BLOCK = 8, ROW_BLOCK = 32 };

typedef struct flood_lines_params {
    vxm_field field;
    int64_t changes; /* the place in the workspace of the count of lowered voxels */
    int32_t phase;
    int32_t axis;
    int32_t marks; /* lowered voxels are flagged */
    int32_t unused;
} flood_lines_params;

#ifdef __OPENCL_VERSION__

INLINE void mark_on_line(const vxm_call *call, const flood_lines_params *params, const int start[3], int place)
{
    const int x = start[0] + (params->axis == 0) * place, y = start[1] + (params->axis == 1) * place;
    const int z = start[2] + (params->axis == 2) * place;
    vxm_atomic_or(&call->partial[FIELD_HEADER_WORDS + vxm_word_at(&params->field.grid, x / 32, y, z)], 1U << x % 32);
}

INLINE void load_block(uint32_t *to, GLOBAL const uint32_t *line, int first, int length, bool back)
{
    UNROLL
    for (int i = 0; i < ROW_BLOCK; i += 4) {
        const uint4 four = *(GLOBAL const uint4 *)(line + (back ? length - 4 - first - i : first + i));
        vstore4(back ? four.wzyx : four, 0, to + i);
    }
}

/* Returns how many voxels it lowered. */
INLINE uint32_t carry_along(const vxm_call *call, const flood_lines_params *params, const int start[3], bool back,
                            bool in_vectors)
{
    const vxm_field *field = &params->field;
    const vxm_window *in = &call->tile.in[0];
    const int axis = in_vectors ? 0 : params->axis, away = axis == 0 ? 1 : axis == 1 ? 3 : 9;
    const int length = axis == 0 ? field->grid.side[0] : axis == 1 ? field->grid.side[1] : field->grid.side[2];
    const int64_t state_step = axis == 0 ? 1 : axis == 1 ? field->row : field->plane;
    const int64_t terms_step = axis == 0 ? 1 : axis == 1 ? in->row : in->plane;
    GLOBAL uint32_t *states = vxm_field_at(call, field, start[0], start[1], start[2]);
    GLOBAL const uint32_t *terms =
        (GLOBAL const uint32_t *)call->in[0] + vxm_field_index(field, in, start[0], start[1], start[2]);
    const int block = in_vectors ? ROW_BLOCK : LINE_BLOCK;
    uint32_t state = FLOOD_UNREACHED, own_terms = 0, changes = 0;
    for (int first = 0; first < length; first += block) {
        uint32_t seen[ROW_BLOCK], their_terms[ROW_BLOCK];
        if (in_vectors) {
            load_block(seen, states, first, length, back);
            load_block(their_terms, terms, first, length, back);
        } else {
            UNROLL
            for (int i = 0; i < LINE_BLOCK; i++) {
                const int step = vxm_least(first + i, length - 1), place = back ? length - 1 - step : step;
                seen[i] = states[place * state_step];
                their_terms[i] = terms[place * terms_step];
            }
        }
        UNROLL
        for (int i = 0; i < block; i++) {
            const int place = back ? length - 1 - first - i : first + i;
            const uint32_t offer = state == FLOOD_UNREACHED ? state
                                                            : flood_offer(params->phase, state, own_terms,
                                                                          their_terms[i], back ? 13 - away : 13 + away);
            state = offer < seen[i] ? offer : seen[i];
            own_terms = their_terms[i];
            if (offer >= seen[i] || first + i >= length)
                continue;
            states[place * state_step] = offer;
            changes++;
            if (params->marks)
                mark_on_line(call, params, start, place);
        }
    }
    return changes;
}

INLINE void carry_both_ways(const vxm_call *call, const flood_lines_params *params, const int start[3], bool in_vectors)
{
    uint32_t changes = carry_along(call, params, start, false, in_vectors);
    changes += carry_along(call, params, start, true, in_vectors);
    if (changes)
        vxm_atomic_add(&call->partial[params->changes], changes);
}

INLINE void flood_lines_voxel(const vxm_call *call, const flood_lines_params *params, int u, int v, int unused)
{
    (void)unused;
    const int axis = params->axis;
    const int start[3] = {axis == 0 ? 0 : u, axis == 0 ? u : axis == 1 ? 0 : v, axis == 2 ? 0 : v};
    carry_both_ways(call, params, start, false);
}

/* Along x, for rows of whole blocks. It is a kernel of its own, since it takes far more registers. */
INLINE void flood_rows_voxel(const vxm_call *call, const flood_lines_params *params, int y, int z, int unused)
{
    (void)unused;
    const int start[3] = {0, y, z};
    const uintptr_t states = (uintptr_t)vxm_field_at(call, &params->field, 0, y, z);
    const uintptr_t terms = (uintptr_t)call->in[0] + 4 * vxm_field_index(&params->field, call->tile.in, 0, y, z);
    if ((states | terms) % 16 == 0)
        carry_both_ways(call, params, start, true);
    else
        carry_both_ways(call, params, start, false);
}

VXM_PLAIN_KERNEL(flood_lines, flood_lines_params)
VXM_PLAIN_KERNEL(flood_rows, flood_lines_params)

#endif
