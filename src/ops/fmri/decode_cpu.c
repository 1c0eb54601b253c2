/* Searchlights on the CPU. The plain kernel already works on vectors. */
#include "ops/fmri/decode.cl"

static void decode_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    VXM_EACH_PHASE(decode, decode_params, DECODE_TOTAL + 1, call, params);
}

VXM_CPU_VARIANTS(decode);
