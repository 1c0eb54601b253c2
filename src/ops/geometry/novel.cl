/* Looks for a value that is neither of two known ones. Work items count through the input's window. */
#include "device/kernel.cl"

enum { NOVEL_FOUND, NOVEL_WORD, NOVEL_WORDS };

typedef struct novel_params {
    int32_t count; /* of different known words; a single one is in both places */
    uint32_t known[2];
} novel_params;

INLINE bool novel_is(const novel_params *params, uint32_t word)
{
    return (params->count == 0) | ((word != params->known[0]) & (word != params->known[1]));
}

INLINE void novel_voxel(const vxm_call *call, const novel_params *params, int x, int y, int z)
{
    if (vxm_peek(&call->partial[NOVEL_FOUND]))
        return;
    const vxm_window *in = &call->tile.in[0];
    const uint32_t word = vxm_input(call, 0, in->first[0] + x, in->first[1] + y, in->first[2] + z);
    if (novel_is(params, word)) {
        vxm_atomic_max(&call->partial[NOVEL_WORD], word);
        vxm_atomic_max(&call->partial[NOVEL_FOUND], 1U);
    }
}

VXM_PLAIN_KERNEL(novel, novel_params)
