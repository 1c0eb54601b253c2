/* Carrying a state on the CPU, row by row; limited by bandwidth. */
#include "device/simd.h"
#include "ops/label/carry.cl"

static void carry_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const carry_params *params = untyped;
    const vxm_field *field = &params->field;
    const vxm_window *box = &call->tile.out;
    const int32_t *first = field->grid.first;
    const int x = box->first[0];
    const size_t bytes = (size_t)(box->end[0] - x) * sizeof(uint32_t);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            if (params->phase == 0) {
                memcpy(vxm_field_at(call, field, x, y, z),
                       vxm_row(call->in[1], &call->tile.in[1], first[0] + x, first[1] + y, first[2] + z), bytes);
                continue;
            }
            const uint32_t *row = vxm_field_at(call, field, x - first[0], y - first[1], z - first[2]);
            memcpy(vxm_row(call->out, box, x, y, z), row, bytes);
            if (memcmp(row, vxm_row(call->in[1], &call->tile.in[1], x, y, z), bytes) != 0)
                vxm_poke(&call->partial[FIELD_CHANGED], 1U);
        }
    }
}

VXM_CPU_VARIANTS(carry);
