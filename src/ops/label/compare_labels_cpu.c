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

/* A row of small whole numbers, which is nearly any, is converted without a branch. */
static void check_floats(const vxm_call *call, const labels_params *params)
{
    const vxm_window *box = &call->tile.out;
    const int first = box->first[0], count = box->end[0] - first;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            const float *from = vxm_row(call->in[0], call->tile.in, first, y, z);
            uint32_t *to = vxm_row(call->out, box, first, y, z), others = 0;
            for (int i = 0; i < count; i++) {
                const int32_t whole = (int32_t)(from[i] >= 0 && from[i] < 0x1p24F ? from[i] : 0);
                others |= (float)whole != from[i];
                to[i] = (uint32_t)whole;
            }
            for (int i = 0; i < count && others; i++)
                compare_labels_voxel(call, params, first + i, y, z);
        }
    }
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
    else if (phase == LABELS_CHECK && call->tile.in[0].type == VXM_FLOAT32)
        check_floats(call, params);
    else
        compare_labels_plain(call, params, workspace);
}

VXM_CPU_VARIANTS(compare_labels);
