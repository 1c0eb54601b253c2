/* Lays the taps that the workspace holds into the grid of their spectrum. Tap d goes to -d, cyclically, so that the
 * sums start at the grid's corner. A work item takes a few rows; limited by bandwidth. */
#include "device/kernel.cl"

#define TAPS_ROWS 8

typedef struct taps_params {
    int32_t taps[3], size[3];
    int64_t row, plane;
} taps_params;

INLINE void taps_voxel(const vxm_call *call, const taps_params *params, int x, int first, int z)
{
    const int tap_x = x ? params->size[0] - x : 0, tap_z = z ? params->size[2] - z : 0;
    for (int y = first * TAPS_ROWS; y < vxm_least((first + 1) * TAPS_ROWS, params->size[1]); y++) {
        const int tap_y = y ? params->size[1] - y : 0;
        const bool is_tap = tap_x < params->taps[0] && tap_y < params->taps[1] && tap_z < params->taps[2];
        ((GLOBAL uint32_t *)call->out)[x + y * params->row + z * params->plane] =
            is_tap ? call->partial[tap_x + (tap_y + (int64_t)tap_z * params->taps[1]) * params->taps[0]] : 0;
    }
}

VXM_PLAIN_KERNEL(taps, taps_params)
