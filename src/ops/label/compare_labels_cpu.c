/* The small maps of labels on the CPU, compiled for each phase and type; limited by bandwidth. */
#include "device/simd.h"
#include "ops/label/compare_labels.cl"

INLINE void run_as(const vxm_call *call, int phase, int in_type, int second_type, int out_type)
{
    const labels_params params = {.phase = phase};
    vxm_call typed = vxm_typed_call(call, in_type, out_type);
    typed.tile.in[1].type = second_type;
    compare_labels_voxels(&typed, &params);
}

static void compare_labels_tuned(const vxm_call *call, const void *params, void *workspace)
{
    const int phase = ((const labels_params *)params)->phase;
    if (phase == LABELS_UNLABELLED)
        run_as(call, LABELS_UNLABELLED, VXM_UINT8, VXM_UINT32, VXM_UINT8);
    else if (phase == LABELS_INTERIOR && call->tile.in[0].type == VXM_UINT32)
        run_as(call, LABELS_INTERIOR, VXM_UINT32, VXM_UINT32, VXM_UINT32);
    else if (phase == LABELS_EDGES && call->tile.in[0].type == VXM_UINT32)
        run_as(call, LABELS_EDGES, VXM_UINT32, VXM_UINT32, VXM_UINT32);
    else
        compare_labels_plain(call, params, workspace);
}

VXM_CPU_VARIANTS(compare_labels);
