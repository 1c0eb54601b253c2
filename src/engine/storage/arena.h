/* The room that the packed volumes of one plan share. It has pages on the device, then in RAM, then on disk, and gives
 * out the nearest that is free. Memory is taken in slabs of pages, when a page is first needed. */
#ifndef VXM_ENGINE_STORAGE_ARENA_H
#define VXM_ENGINE_STORAGE_ARENA_H

#include "base/file.h"
#include "device/device.h"

enum { VXM_MOST_DEVICE_SLABS = 256 };

typedef struct vxm_arena_layout {
    int64_t page_bytes, slab_pages;
    int64_t device_slabs, ram_slabs; /* at most */
    int64_t transfer_bytes;          /* of the buffers that bricks off the device go through */
    int64_t list_bytes;              /* of the lists of bricks that kernels are given */
} vxm_arena_layout;

/* Its slabs on the device take no more than the given bytes, and it has none in RAM. Both arguments are at least
 * VXM_LEAST_PAGE_BYTES. */
#define VXM_LEAST_PAGE_BYTES (128 * VXM_KIB) /* a few of the largest bricks */
vxm_arena_layout vxm_lay_out_arena(int64_t device_bytes, int64_t largest_buffer);

static inline int64_t vxm_slab_bytes(const vxm_arena_layout *layout)
{
    return layout->page_bytes * layout->slab_pages;
}

/* Some words of one page. */
typedef struct vxm_page_range {
    int32_t page;
    int32_t offset, words; /* an empty brick has no words, and no page */
} vxm_page_range;

typedef struct vxm_arena {
    vxm_owner owner;
    vxm_arena_layout layout;
    vxm_device *device, *cpu;
    const char *folder; /* NULL if there is no disk */

    vxm_buffer **slabs; /* those of the device first; NULL until needed */
    vxm_file *file;
    vxm_owner uses_owner;
    int32_t *uses; /* of each page: the ranges in it, and one more while it is being filled */
    int64_t page_count, first_free;

    /* Each is made when first needed. */
    vxm_buffer *transfer, *staged;
    vxm_buffer *list, *staged_list;
    struct vxm_brick_visit *visits;

    bool overflowed; /* it had no disk, and needed one */
    int64_t uploaded_bytes, downloaded_bytes, disk_bytes;
} vxm_arena;

vxm_status vxm_arena_create(vxm_owner *owner, const vxm_arena_layout *layout, vxm_device *device, vxm_device *cpu,
                            const char *folder, vxm_arena **arena);
/* Gives back all memory, if no page is in use. */
void vxm_arena_trim(vxm_arena *arena);
/* The bytes of the host's memory that its slabs may still take. */
int64_t vxm_arena_may_take_of_host(const vxm_arena *arena);
vxm_status vxm_arena_buffer(vxm_arena *arena, vxm_memory memory, int64_t bytes, vxm_buffer **buffer);

/* Takes `words` from the front of `rest`, which is what remains of the page being filled, or else from a new page. */
vxm_status vxm_arena_take(vxm_arena *arena, vxm_page_range *rest, int words, vxm_page_range *taken);
/* Also for a `rest`. The range is then empty. */
void vxm_arena_give_back(vxm_arena *arena, vxm_page_range *range);

/* The slab on the device that holds a page, or `device_slabs` if none does; and where a range starts in it, in words.
 */
int vxm_arena_slab(const vxm_arena *arena, int page);
uint32_t vxm_arena_start(const vxm_arena *arena, const vxm_page_range *range);
/* For a range off the device. Several threads may copy at once. */
vxm_status vxm_arena_copy(const vxm_arena *arena, const vxm_page_range *range, uint32_t *words, bool reading);

#endif
