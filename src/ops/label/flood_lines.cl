/* Carries a flood's offers along whole lines, there and back, with a work item for each line. On a GPU that crosses
 * open ground at the speed of a few copies, where a list takes a launch for each step. Limited by bandwidth. */
#include "ops/label/field.cl"
#include "ops/label/flood_rules.cl"

enum { LINE_BLOCK = 8 }; /* voxels whose loads are in flight together */

typedef struct flood_lines_params {
    vxm_field field;
    int64_t changes; /* the place in the workspace of the count of lowered voxels */
    int32_t phase;
    int32_t axis;
    int32_t marks; /* lowered voxels are flagged */
    int32_t unused;
} flood_lines_params;

INLINE void mark_on_line(const vxm_call *call, const flood_lines_params *params, const int start[3], int place)
{
    const int x = start[0] + (params->axis == 0) * place, y = start[1] + (params->axis == 1) * place;
    const int z = start[2] + (params->axis == 2) * place;
    vxm_atomic_or(&call->partial[FIELD_HEADER_WORDS + vxm_word_at(&params->field.grid, x / 32, y, z)], 1U << x % 32);
}

/* Returns how many voxels it lowered. */
INLINE uint32_t carry_along(const vxm_call *call, const flood_lines_params *params, const int start[3], bool back)
{
    const vxm_field *field = &params->field;
    const vxm_window *in = &call->tile.in[0];
    const int axis = params->axis, away = axis == 0 ? 1 : axis == 1 ? 3 : 9;
    const int length = axis == 0 ? field->grid.side[0] : axis == 1 ? field->grid.side[1] : field->grid.side[2];
    const int64_t state_step = axis == 0 ? 1 : axis == 1 ? field->row : field->plane;
    const int64_t terms_step = axis == 0 ? 1 : axis == 1 ? in->row : in->plane;
    GLOBAL uint32_t *states = vxm_field_at(call, field, start[0], start[1], start[2]);
    GLOBAL const uint32_t *terms =
        (GLOBAL const uint32_t *)call->in[0] + vxm_field_index(field, in, start[0], start[1], start[2]);
    uint32_t state = FLOOD_UNREACHED, own_terms = 0, changes = 0;
    for (int first = 0; first < length; first += LINE_BLOCK) {
        uint32_t seen[LINE_BLOCK], their_terms[LINE_BLOCK];
        UNROLL
        for (int i = 0; i < LINE_BLOCK; i++) {
            const int step = vxm_least(first + i, length - 1), place = back ? length - 1 - step : step;
            seen[i] = states[place * state_step];
            their_terms[i] = terms[place * terms_step];
        }
        UNROLL
        for (int i = 0; i < LINE_BLOCK; i++) {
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

INLINE void flood_lines_voxel(const vxm_call *call, const flood_lines_params *params, int u, int v, int unused)
{
    (void)unused;
    const int axis = params->axis;
    const int start[3] = {axis == 0 ? 0 : u, axis == 0 ? u : axis == 1 ? 0 : v, axis == 2 ? 0 : v};
    uint32_t changes = carry_along(call, params, start, false);
    changes += carry_along(call, params, start, true);
    if (changes)
        vxm_atomic_add(&call->partial[params->changes], changes);
}

VXM_PLAIN_KERNEL(flood_lines, flood_lines_params)
