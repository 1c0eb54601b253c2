/* Lookups on the CPU. Labels come in runs, so a block of equal ones is looked up once; limited by bandwidth. */
#include "device/simd.h"
#include "kernels/lookup.cl"

enum { BLOCK = 16 };

INLINE void lookup_block(const vxm_call *call, const lookup_params *params, int x, int y, int z)
{
    const uint32_t *labels = vxm_row(call->in[0], &call->tile.in[0], x, y, z);
    uint32_t words[BLOCK];
    uint32_t differ = 0;
    for (int i = 0; i < BLOCK; i++)
        differ |= labels[i] ^ labels[0];
    uint32_t word = lookup_word(call, params, labels[0], x, y, z);
    for (int i = 0; i < BLOCK; i++)
        words[i] = params->identity ? labels[i] : word;
    for (int i = 1; i < BLOCK && !params->identity && (differ || (params->marks && labels[0])); i++) {
        if (labels[i] != labels[i - 1] || params->marks)
            word = lookup_word(call, params, labels[i], x + i, y, z);
        words[i] = word;
    }
    void *out = vxm_row(call->out, &call->tile.out, x, y, z);
    if (call->tile.out.type == VXM_UINT8) {
        for (int i = 0; i < BLOCK; i++)
            ((uint8_t *)out)[i] = (uint8_t)words[i];
    } else {
        memcpy(out, words, sizeof words);
    }
}

static void lookup_tuned(const vxm_call *shared, const void *untyped, void *workspace)
{
    (void)workspace;
    const vxm_call call = *shared;
    const lookup_params params = *(const lookup_params *)untyped;
    const vxm_window *box = &call.tile.out;
    const bool by_blocks = call.tile.in[0].type == VXM_UINT32 && params.lowest == 0 && params.highest == UINT32_MAX &&
                           (box->type == VXM_UINT8 || vxm_voxel_bytes(box->type) == 4);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            int x = box->first[0];
            for (; by_blocks && x + BLOCK <= box->end[0]; x += BLOCK)
                lookup_block(&call, &params, x, y, z);
            for (; x < box->end[0]; x++)
                lookup_voxel(&call, &params, x, y, z);
        }
    }
}

VXM_CPU_VARIANTS(lookup);
