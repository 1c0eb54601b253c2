/* Products of sample matrices on the CPU. Limited by arithmetic. */
#include "ops/fmri/samples.cl"

static void samples_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    VXM_EACH_PHASE(samples, samples_params, SAMPLES_CROSS + 1, call, params);
}

VXM_CPU_VARIANTS(samples);
