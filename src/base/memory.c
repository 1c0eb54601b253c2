/* Owners and the count of host memory. */
#include "base/memory.h"

#include "base/os.h"
#include "base/text.h"

#include <stdlib.h>

enum { ALIGNMENT = 64, PAGED_FROM = 384 << 10 };

/* Stands at the start of each block. */
typedef struct vxm_owned {
    struct vxm_owned *previous;
    size_t bytes;
    void (*release)(void *);
    void *object;
} vxm_owned;

void vxm_count_memory(vxm_runtime *runtime, int64_t bytes)
{
    const int_fast64_t now = atomic_fetch_add(&runtime->bytes, bytes) + bytes;
    int_fast64_t peak = runtime->peak_bytes;
    while (now > peak && !atomic_compare_exchange_weak(&runtime->peak_bytes, &peak, now))
        continue;
}

void *vxm_allocate(vxm_owner *owner, int64_t count, size_t size)
{
    size_t bytes = 0;
    vxm_owned *block = NULL;
    if (count >= 0 && !__builtin_mul_overflow((size_t)count, size, &bytes) && bytes < SIZE_MAX / 2) {
        bytes += sizeof *block + ALIGNMENT;
        block = bytes >= PAGED_FROM ? vxm_os_take_pages(bytes) : calloc(1, bytes);
    }
    if (!block) {
        vxm_record_error(owner->runtime, VXM_ERROR_SPACE,
                         "the system refused %s of memory. Close other programs, or set a lower budget with --memory",
                         vxm_bytes_text((double)count * (double)size).text);
        return NULL;
    }
    *block = (vxm_owned){.previous = owner->last, .bytes = bytes};
    owner->last = block;
    vxm_count_memory(owner->runtime, (int64_t)bytes);
    char *start = (char *)(block + 1);
    return start + (ALIGNMENT - (uintptr_t)start % ALIGNMENT) % ALIGNMENT;
}

vxm_status vxm_defer(vxm_owner *owner, void (*release)(void *), void *object)
{
    if (!vxm_allocate(owner, 0, 0)) {
        release(object);
        return VXM_ERROR_SPACE;
    }
    owner->last->release = release;
    owner->last->object = object;
    return VXM_OK;
}

vxm_status vxm_own_text(vxm_owner *owner, char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t size = vxm_os_format(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *made;
    VXM_NEW(owner, made, (int64_t)size);
    va_start(arguments, format);
    vxm_os_format(made, size, format, arguments);
    va_end(arguments);
    *text = made;
    return VXM_OK;
}

void vxm_empty(vxm_owner *owner)
{
    vxm_runtime *runtime = owner->runtime;
    vxm_owned *block = owner->last;
    owner->last = NULL;
    while (block) {
        vxm_owned *previous = block->previous;
        if (block->release)
            block->release(block->object);
        vxm_count_memory(runtime, -(int64_t)block->bytes);
        if (block->bytes >= PAGED_FROM)
            vxm_os_give_pages(block, block->bytes);
        else
            free(block);
        block = previous;
    }
}
