/* Waiting for a moment without sleeping. */
#include "base/thread.h"

void vxm_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void vxm_lock_soon(vxm_mutex *mutex)
{
    for (int tries = 0; tries < 200; tries++) {
        if (vxm_try_lock(mutex))
            return;
        for (int i = 0; i < 4; i++)
            vxm_relax();
    }
    vxm_lock(mutex);
}
