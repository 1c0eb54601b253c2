/* Lets the harness choose plain or tuned kernels, and the instruction set of the CPU's, and look at its registers. */
#include "api/context.h"
#include "device/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

VXM_API int probe_widest_isa(void)
{
    return (int)vxm_cpu_isa();
}

VXM_API void probe_set_variants(vxm_context *context, int plain, int isa)
{
    context->engine.settings.variants = (vxm_variants){plain, .isa = (vxm_isa)isa};
}

/* Small jobs then run the kernels that large ones do. */
VXM_API void probe_always_specialise(vxm_context *context)
{
    context->engine.settings.variants.always_specialise = true;
}

VXM_API void probe_always_pack(vxm_context *context)
{
    context->engine.settings.variants.always_pack = true;
}

/* Whether this thread has the upper halves of its vector registers in use; -1 if the processor cannot tell. */
VXM_API int probe_vectors_in_use(void)
{
#if defined(__x86_64__)
    enum { STATE_LEAF = 13, TELLS_USE = 4, UPPER_HALVES = 0x44 };
    unsigned a, b, c, d;
    if (vxm_cpu_isa() != VXM_ISA_BASE && __get_cpuid_count(STATE_LEAF, 1, &a, &b, &c, &d) && a & TELLS_USE) {
        __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(1));
        return (a & UPPER_HALVES) != 0;
    }
#endif
    return -1;
}
