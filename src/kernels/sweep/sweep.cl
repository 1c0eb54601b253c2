/* The definition of a sweep: every window is folded from its lowest position to its highest.
 *
 * The including file defines the type `value`, FOLD_START, and these, each ending with (type, params) if it converts:
 *   fold(sum, weight, next), weight_at(table, index), to_value(word), to_word(value). */
#include "kernels/sweep/border.cl"

INLINE value sweep_read(const vxm_call *call, const vxm_sweep_params *params, int x, int y, int z)
{
    return to_value(x < 0 || y < 0 || z < 0 ? 0U : vxm_input(call, 0, x, y, z), call->tile.in[0].type, params);
}

INLINE value sweep_column(const vxm_call *call, const vxm_sweep_params *params, int x, int y, int z)
{
    if (params->taps == 0)
        return sweep_read(call, params, x, y, z);
    const bool along_y = params->axis == 1;
    const int size = along_y ? call->tile.in[0].size[1] : call->tile.in[0].size[2];
    value sum = FOLD_START;
    for (int tap = 0; tap < params->taps; tap++) {
        const int at = vxm_border((along_y ? y : z) - params->taps / 2 + tap, size, params->border);
        sum = fold(sum, weight_at(call->table, tap), sweep_read(call, params, x, along_y ? at : y, along_y ? z : at));
    }
    return sum;
}

INLINE void sweep_voxel(const vxm_call *call, const vxm_sweep_params *params, int x, int y, int z)
{
    value sum = params->x_taps ? FOLD_START : sweep_column(call, params, x, y, z);
    for (int tap = 0; tap < params->x_taps; tap++) {
        const int at = vxm_border(x - params->x_taps / 2 + tap, call->tile.in[0].size[0], params->border);
        sum = fold(sum, weight_at(call->table, params->x_weights + tap), sweep_column(call, params, at, y, z));
    }
    vxm_output(call, x, y, z, to_word(sum, call->tile.out.type, params));
}
