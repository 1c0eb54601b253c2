/* Counted host memory. Allocations belong to an owner, which frees them all at once, so error paths just return. */
#ifndef VXM_BASE_MEMORY_H
#define VXM_BASE_MEMORY_H

#include "base/runtime.h"

#define VXM_KIB ((int64_t)1 << 10)
#define VXM_MIB ((int64_t)1 << 20)
#define VXM_GIB ((int64_t)1 << 30)

/* Start one as {.runtime = runtime}. One thread at a time may add to it. */
typedef struct vxm_owner {
    vxm_runtime *runtime;
    struct vxm_owned *last;
} vxm_owner;

/* Zeroed and aligned to 64 bytes. NULL, with the error recorded, if there is no memory. */
void *vxm_allocate(vxm_owner *owner, int64_t count, size_t size);

/* Points `pointer` at `count` new elements, or returns from the calling function. */
#define VXM_NEW(owner, pointer, count)                                                                                 \
    do {                                                                                                               \
        (pointer) = vxm_allocate(owner, count, sizeof *(pointer));                                                     \
        if (!(pointer))                                                                                                \
            return VXM_ERROR_SPACE;                                                                                    \
    } while (0)

/* Has the owner call release(object) when it is emptied; calls it at once if that cannot be arranged. */
vxm_status vxm_defer(vxm_owner *owner, void (*release)(void *), void *object);
vxm_status vxm_own_text(vxm_owner *owner, char **text, const char *format, ...) VXM_PRINTF(3, 4);

/* Releases everything, newest first. The owner may live inside one of its own allocations. */
void vxm_empty(vxm_owner *owner);

/* Counts memory that was obtained elsewhere; negative gives it back. */
void vxm_count_memory(vxm_runtime *runtime, int64_t bytes);

#endif
