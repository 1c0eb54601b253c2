/* Copies an iteration's state into its field, or the tile's part of it back out. The state is the second input. */
#include "ops/label/field.cl"

typedef struct carry_params {
    vxm_field field;
    int32_t phase; /* 0 in, over the grid; 1 out, over the tile */
    int32_t unused;
} carry_params;

INLINE void carry_voxel(const vxm_call *call, const carry_params *params, int x, int y, int z)
{
    const vxm_field *field = &params->field;
    const int32_t *first = field->grid.first;
    GLOBAL const uint32_t *state = (GLOBAL const uint32_t *)call->in[1];
    if (params->phase == 0) {
        *vxm_field_at(call, field, x, y, z) = state[vxm_field_index(field, &call->tile.in[1], x, y, z)];
        return;
    }
    const uint32_t word = *vxm_field_at(call, field, x - first[0], y - first[1], z - first[2]);
    ((GLOBAL uint32_t *)call->out)[vxm_index(&call->tile.out, x, y, z)] = word;
    if (word != state[vxm_index(&call->tile.in[1], x, y, z)] && !vxm_peek(&call->partial[FIELD_CHANGED]))
        vxm_poke(&call->partial[FIELD_CHANGED], 1U);
}

VXM_PLAIN_KERNEL(carry, carry_params)
