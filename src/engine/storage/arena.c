/* Pages for packed bricks. A page is filled from its start, and is free again when all that it holds is given back. */
#include "engine/storage/arena.h"

#include <string.h>

#define MOST_PAGE_BYTES (2 * VXM_MIB)
#define MOST_SLAB_BYTES VXM_GIB
#define MOST_TRANSFER_BYTES (32 * VXM_MIB)
enum { SLABS = 16, WORD = sizeof(uint32_t) };

vxm_arena_layout vxm_lay_out_arena(int64_t device_bytes, int64_t largest_buffer)
{
    const int64_t slab = VXM_MIN(VXM_MIN(device_bytes / SLABS, largest_buffer), MOST_SLAB_BYTES);
    vxm_arena_layout layout = {.page_bytes =
                                   VXM_MIN(vxm_round_up(slab / 64 + 1, VXM_LEAST_PAGE_BYTES), MOST_PAGE_BYTES)};
    layout.slab_pages = VXM_MAX(slab / layout.page_bytes, 1);
    layout.device_slabs = VXM_MIN(device_bytes / vxm_slab_bytes(&layout), VXM_MOST_DEVICE_SLABS);
    layout.transfer_bytes = VXM_MIN(vxm_slab_bytes(&layout), MOST_TRANSFER_BYTES);
    layout.list_bytes = VXM_MIN(layout.transfer_bytes / 16, VXM_MIB);
    return layout;
}

static int64_t slab_count(const vxm_arena *arena)
{
    return arena->layout.device_slabs + arena->layout.ram_slabs;
}

static void release(void *object)
{
    vxm_arena *arena = object;
    vxm_empty(&arena->owner);
    vxm_empty(&arena->uses_owner);
    *arena = (vxm_arena){.owner = arena->owner,
                         .layout = arena->layout,
                         .device = arena->device,
                         .cpu = arena->cpu,
                         .folder = arena->folder,
                         .uses_owner = arena->uses_owner,
                         .uploaded_bytes = arena->uploaded_bytes,
                         .downloaded_bytes = arena->downloaded_bytes,
                         .disk_bytes = arena->disk_bytes};
}

vxm_status vxm_arena_create(vxm_owner *owner, const vxm_arena_layout *layout, vxm_device *device, vxm_device *cpu,
                            const char *folder, vxm_arena **arena)
{
    VXM_NEW(owner, *arena, 1);
    **arena =
        (vxm_arena){{.runtime = owner->runtime}, *layout, device, cpu, folder, .uses_owner.runtime = owner->runtime};
    return vxm_defer(owner, release, *arena);
}

void vxm_arena_trim(vxm_arena *arena)
{
    for (int64_t page = 0; page < arena->page_count; page++) {
        if (arena->uses[page])
            return;
    }
    release(arena);
}

int64_t vxm_arena_may_take_of_host(const vxm_arena *arena)
{
    int64_t slabs = 0;
    for (int64_t i = arena->device->info.shares_host_memory ? 0 : arena->layout.device_slabs; i < slab_count(arena);
         i++)
        slabs += !arena->slabs || !arena->slabs[i];
    return slabs * vxm_slab_bytes(&arena->layout);
}

static vxm_status take_buffer(vxm_arena *arena, vxm_device *device, vxm_memory memory, int64_t bytes,
                              vxm_buffer **buffer)
{
    vxm_buffer *taken;
    if (*buffer)
        return VXM_OK;
    VXM_TRY(vxm_buffer_take(device, memory, bytes, &taken));
    VXM_TRY(vxm_defer(&arena->owner, vxm_buffer_give_back, taken));
    *buffer = taken;
    return VXM_OK;
}

vxm_status vxm_arena_buffer(vxm_arena *arena, vxm_memory memory, int64_t bytes, vxm_buffer **buffer)
{
    return take_buffer(arena, arena->device, memory, bytes, buffer);
}

static vxm_status add_pages(vxm_arena *arena)
{
    vxm_owner owner = {.runtime = arena->owner.runtime};
    const int64_t count = 2 * arena->page_count + 64;
    int32_t *uses;
    VXM_NEW(&owner, uses, count);
    if (arena->uses)
        memcpy(uses, arena->uses, (size_t)arena->page_count * sizeof *uses);
    vxm_empty(&arena->uses_owner);
    arena->uses_owner = owner;
    arena->uses = uses;
    arena->page_count = count;
    return VXM_OK;
}

/* Makes sure that there is memory or a file behind the page. */
static vxm_status provide(vxm_arena *arena, int64_t page)
{
    const vxm_arena_layout *layout = &arena->layout;
    const int64_t slab = page / layout->slab_pages;
    if (!arena->slabs)
        VXM_NEW(&arena->owner, arena->slabs, slab_count(arena)); /* NOLINT(bugprone-sizeof-expression) */
    if (slab < slab_count(arena))
        return take_buffer(arena, slab < layout->device_slabs ? arena->device : arena->cpu, VXM_DEVICE_MEMORY,
                           vxm_slab_bytes(layout), &arena->slabs[slab]);
    arena->overflowed = !arena->folder;
    if (arena->overflowed)
        return VXM_FAIL(arena->owner.runtime, VXM_ERROR_SPACE, "the scratch volumes pack too poorly to fit in memory");
    arena->disk_bytes =
        VXM_MAX(arena->disk_bytes, (page + 1 - slab_count(arena) * layout->slab_pages) * layout->page_bytes);
    return arena->file ? VXM_OK : vxm_file_create_scratch(&arena->owner, arena->folder, &arena->file);
}

static vxm_status take_page(vxm_arena *arena, vxm_page_range *whole)
{
    while (arena->first_free < arena->page_count && arena->uses[arena->first_free])
        arena->first_free++;
    if (arena->first_free == arena->page_count)
        VXM_TRY(add_pages(arena));
    VXM_TRY(provide(arena, arena->first_free));
    arena->uses[arena->first_free] = 1;
    *whole = (vxm_page_range){(int32_t)arena->first_free, 0, (int32_t)(arena->layout.page_bytes / WORD)};
    return VXM_OK;
}

vxm_status vxm_arena_take(vxm_arena *arena, vxm_page_range *rest, int words, vxm_page_range *taken)
{
    if (rest->words <= words) { /* a rest with no words would count as given back */
        vxm_arena_give_back(arena, rest);
        VXM_TRY(take_page(arena, rest));
    }
    *taken = (vxm_page_range){rest->page, rest->offset, words};
    rest->offset += words;
    rest->words -= words;
    arena->uses[rest->page]++;
    return VXM_OK;
}

void vxm_arena_give_back(vxm_arena *arena, vxm_page_range *range)
{
    if (range->words && --arena->uses[range->page] == 0)
        arena->first_free = VXM_MIN(arena->first_free, range->page);
    *range = (vxm_page_range){0};
}

int vxm_arena_slab(const vxm_arena *arena, int page)
{
    return (int)VXM_MIN(page / (int)arena->layout.slab_pages, arena->layout.device_slabs);
}

uint32_t vxm_arena_start(const vxm_arena *arena, const vxm_page_range *range)
{
    return (uint32_t)(range->page % (int)arena->layout.slab_pages * (arena->layout.page_bytes / WORD) + range->offset);
}

vxm_status vxm_arena_copy(const vxm_arena *arena, const vxm_page_range *range, uint32_t *words, bool reading)
{
    const vxm_arena_layout *layout = &arena->layout;
    const int64_t slab = range->page / layout->slab_pages, bytes = (int64_t)range->words * WORD;
    if (slab < slab_count(arena)) {
        uint32_t *held = (uint32_t *)arena->slabs[slab]->data + vxm_arena_start(arena, range);
        memcpy(reading ? words : held, reading ? held : words, (size_t)bytes);
        return VXM_OK;
    }
    const int64_t offset =
        (range->page - slab_count(arena) * layout->slab_pages) * layout->page_bytes + (int64_t)range->offset * WORD;
    return reading ? vxm_file_read(arena->file, offset, bytes, words)
                   : vxm_file_write(arena->file, offset, bytes, words);
}
