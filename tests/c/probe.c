/* Lets the harness choose plain or tuned kernels, and the instruction set of the CPU's. */
#include "api/context.h"
#include "device/cpu.h"

VXM_API int probe_widest_isa(void)
{
    return (int)vxm_cpu_isa();
}

VXM_API void probe_set_forms(vxm_context *context, int plain, int isa)
{
    context->engine.settings.forms = (vxm_forms){plain, (vxm_isa)isa};
}
