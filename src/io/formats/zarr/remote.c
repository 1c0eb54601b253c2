/* Fetching chunks from a site. All lanes share the indices of shards, so that each is fetched once. */
#include "io/formats/zarr/zarr.h"

enum { MOST_SLOTS = 509 };

typedef struct slot {
    vxm_mutex lock;
    int64_t shard; /* its number in the grid, or -1 */
    bool absent;
    uint64_t *index;
} slot;

struct vxm_zarr_remote {
    const vxm_array *array;
    const vxm_zarr_layout *layout;
    atomic_char separator; /* 0 until a chunk has shown it */
    int64_t slot_count;
    slot *slots;
};

static void close_slots(void *object)
{
    const vxm_zarr_remote *remote = object;
    for (int64_t i = 0; i < remote->slot_count; i++)
        vxm_mutex_destroy(&remote->slots[i].lock);
}

vxm_status vxm_zarr_remote_start(vxm_array *array, const vxm_zarr_layout *layout, vxm_zarr_remote **remote)
{
    const int64_t words = layout->index_bytes / 8 + 1, affordable = array->options->workspace_limit / 8 / (8 * words);
    vxm_zarr_remote *made;
    uint64_t *indices;
    VXM_NEW(array->owner, made, 1);
    made->array = array;
    made->layout = layout;
    made->separator = (char)(layout->separator_stated || layout->rank == 1 ? layout->separator : 0);
    made->slot_count = layout->sharded ? VXM_MAX(VXM_MIN((affordable - 1) | 1, MOST_SLOTS), 1) : 0;
    VXM_NEW(array->owner, made->slots, made->slot_count);
    VXM_NEW(array->owner, indices, made->slot_count * words);
    for (int64_t i = 0; i < made->slot_count; i++) {
        made->slots[i] = (slot){.shard = -1, .index = indices + i * words};
        vxm_mutex_init(&made->slots[i].lock);
    }
    array->access.workspace_bytes += made->slot_count * words * 8;
    *remote = made;
    return vxm_defer(array->owner, close_slots, made);
}

static vxm_status fetch_index(const vxm_zarr_remote *remote, const char *path, slot *held)
{
    const vxm_zarr_layout *layout = remote->layout;
    vxm_fetch fetch = {path, layout->index_first ? 0 : VXM_FROM_END,
                       layout->index_bytes + (layout->index_checked ? 4 : 0), .to = (char *)held->index};
    VXM_TRY(vxm_site_fetch(layout->site, &fetch));
    held->absent = fetch.answer == VXM_ABSENT;
    return held->absent ? VXM_OK : vxm_zarr_check_index(remote->array->runtime, layout, path, held->index);
}

static vxm_status find_entry(const vxm_zarr_remote *remote, const char *path, const int64_t *place, uint64_t entry[2])
{
    const vxm_array *array = remote->array;
    const int64_t *per_shard = remote->layout->per_shard;
    int64_t shard = 0;
    for (int d = 0; d < array->rank; d++)
        shard = shard * vxm_divide_up(array->shape[d], array->chunk[d] * per_shard[d]) + place[d] / per_shard[d];
    slot *held = &remote->slots[shard % remote->slot_count];
    vxm_lock(&held->lock);
    vxm_status status = vxm_check_cancelled(array->runtime);
    if (status == VXM_OK && held->shard != shard)
        status = fetch_index(remote, path, held);
    held->shard = status == VXM_OK ? shard : -1;
    for (int i = 0; i < 2; i++)
        entry[i] = held->absent ? UINT64_MAX : vxm_zarr_index_entry(remote->layout, held->index, place)[i];
    vxm_unlock(&held->lock);
    return status;
}

static vxm_status fetch_from_shard(const vxm_zarr_remote *remote, const int64_t *place, vxm_fetch *fetch)
{
    vxm_runtime *runtime = remote->array->runtime;
    uint64_t entry[2];
    VXM_TRY(find_entry(remote, fetch->address, place, entry));
    fetch->answer = VXM_ABSENT;
    if (entry[0] == UINT64_MAX && entry[1] == UINT64_MAX)
        return VXM_OK;
    if (entry[0] > INT64_MAX / 2 || entry[1] == 0 || entry[1] > (uint64_t)fetch->room)
        return vxm_zarr_damaged(runtime, fetch->address, "its index lists a chunk of no valid length");
    fetch->offset = (int64_t)entry[0];
    fetch->room = (int64_t)entry[1];
    VXM_TRY(vxm_site_fetch(remote->layout->site, fetch));
    return fetch->answer == VXM_FETCHED
               ? VXM_OK
               : vxm_zarr_damaged(runtime, fetch->address, "it vanished while it was being read");
}

/* Early writers nested their chunks without saying so. Until one is found, both spellings are tried. */
vxm_status vxm_zarr_remote_fetch(vxm_zarr_remote *remote, vxm_coder *coder, const int64_t *place, int64_t *bytes)
{
    const char known = remote->separator, only[] = {known, '\0'};
    char path[VXM_PATH_SIZE];
    vxm_fetch fetch = {.answer = VXM_ABSENT};
    for (const char *separator = known ? only : "./"; *separator && fetch.answer == VXM_ABSENT; separator++) {
        vxm_zarr_chunk_path(remote->layout, *separator, place, path);
        fetch = (vxm_fetch){path, VXM_WHOLE, coder->room, .to = coder->packed};
        VXM_TRY(remote->layout->sharded ? fetch_from_shard(remote, place, &fetch)
                                        : vxm_site_fetch(remote->layout->site, &fetch));
        if (fetch.answer != VXM_ABSENT)
            remote->separator = *separator;
    }
    *bytes = fetch.answer == VXM_ABSENT ? -1 : fetch.bytes;
    if (fetch.answer == VXM_TOO_LONG)
        return vxm_zarr_damaged(remote->array->runtime, path, "it holds more than a chunk of the stated size");
    return VXM_OK;
}
