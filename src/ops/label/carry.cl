/* Copies an iteration's state into its field, or the tile's part of it back out. The state is the second input. */
#include "device/voxelwise.cl"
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

#ifndef VARIANT

VXM_PLAIN_KERNEL(carry, carry_params)

#else

/* A work item loads several rows before it stores any; limited by bandwidth. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(carry_params))
{
    VXM_GATHER_CALL;
    const vxm_field *field = &params.field;
    const int3 shift = params.phase ? (int3)(field->grid.first[0], field->grid.first[1], field->grid.first[2]) : 0;
    const int x = tile.out.first[0] + (int)get_global_id(0) - shift.x,
              z = tile.out.first[2] + (int)get_global_id(2) - shift.z;
    const int y = tile.out.first[1] + (int)get_global_id(1) * VXM_VOXELWISE_ROWS - shift.y;
    const int last = tile.out.end[1] - shift.y - 1;
    uint32_t words[VXM_VOXELWISE_ROWS], changes = 0;
    if (x + shift.x >= tile.out.end[0] || y > last)
        return;
    UNROLL
    for (int i = 0; i < VXM_VOXELWISE_ROWS; i++)
        words[i] = ((GLOBAL const uint32_t *)in1)[vxm_field_index(field, &tile.in[1], x, min(y + i, last), z)];
    if (params.phase == 0) {
        UNROLL
        for (int i = 0; i < VXM_VOXELWISE_ROWS; i++)
            *vxm_field_at(&call, field, x, min(y + i, last), z) = words[i];
        return;
    }
    UNROLL
    for (int i = 0; i < VXM_VOXELWISE_ROWS; i++) {
        const uint32_t word = *vxm_field_at(&call, field, x, min(y + i, last), z);
        changes |= word ^ words[i];
        words[i] = word;
    }
    vxm_output_rows(&call, x + shift.x, y + shift.y, z + shift.z, words, VXM_VOXELWISE_ROWS, 1);
    if (changes && !vxm_peek(&partial[FIELD_CHANGED]))
        vxm_poke(&partial[FIELD_CHANGED], 1U);
}

#endif
