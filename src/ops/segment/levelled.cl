/* The image on the scale that features use: two levels become 0 and 1, and outliers stop a span beyond them. */
#ifndef VXM_OPS_SEGMENT_LEVELLED_CL
#define VXM_OPS_SEGMENT_LEVELLED_CL

#include "device/kernel.cl"

enum { LEVELLED_PLAIN, LEVELLED_SQUARED, LEVELLED_WITH_NAN }; /* in the first two, NaN becomes 0 */

typedef struct levelled_params {
    float origin, span;
    int32_t variant;
} levelled_params;

INLINE void levelled_voxel(const vxm_call *call, const levelled_params *params, int x, int y, int z)
{
    const float value =
        (vxm_word_float(vxm_input(call, 0, x, y, z), call->tile.in[0].type) - params->origin) / params->span;
    const float known =
        value == value ? value : vxm_bits_float(params->variant == LEVELLED_WITH_NAN ? VXM_NAN_BITS : 0);
    const float raised = known < -1 ? -1 : known;
    const float level = raised > 2 ? 2 : raised;
    ((GLOBAL float *)call->out)[vxm_index(&call->tile.out, x, y, z)] =
        level * (params->variant == LEVELLED_SQUARED ? level : 1);
}

VXM_PLAIN_KERNEL(levelled, levelled_params)

#endif
