/* Fetching chunks from a site. All lanes share the indices of shards, so that each is fetched once, and chunks that
 * adjoin in a shard come in one request. */
#include "base/pool.h"
#include "io/formats/zarr/zarr.h"
#include "io/slots.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SLOTS = 509, MOST_TOGETHER = 64, MOST_BLOCK_BYTES = 8 << 20, CONNECTION_BYTES = 256 << 10 };

typedef struct piece {
    int64_t offset, bytes; /* in the shard; `bytes` is -1 for a chunk that is absent */
    int64_t place;         /* in the block's buffer */
} piece;

/* The chunks of a lane's block, as they are stored. */
typedef struct fetched {
    vxm_slab block;
    piece pieces[MOST_TOGETHER];
    char *buffer;
} fetched;

struct vxm_zarr_remote {
    const vxm_array *array;
    const vxm_zarr_layout *layout;
    atomic_char separator; /* 0 until a chunk has shown it */
    vxm_slots slots;       /* of shards' indices */
    int64_t index_words;
    uint64_t *indices;
};

static void plan_blocks(const vxm_array *array, vxm_zarr_layout *layout)
{
    const double share = (double)array->options->workspace_limit / VXM_MOST_WAITING_LANES / 2;
    double chunk_bytes = vxm_type_size(array->info.type);
    for (int d = 0; d < array->rank; d++)
        chunk_bytes *= (double)VXM_MAX(array->chunk[d], 1);
    vxm_chunk_source *source = &layout->source;
    source->remote = true;
    source->most_together =
        layout->sharded ? (int64_t)VXM_MIN(VXM_MIN(share, MOST_BLOCK_BYTES) / chunk_bytes, MOST_TOGETHER) : 0;
    source->lane_bytes =
        CONNECTION_BYTES +
        (source->most_together > 1 ? source->most_together * vxm_packed_room((int64_t)chunk_bytes) : 0);
    memcpy(source->per_file, layout->per_shard, sizeof source->per_file);
}

vxm_status vxm_zarr_remote_start(vxm_array *array, vxm_zarr_layout *layout, vxm_zarr_remote **remote)
{
    const int64_t words = layout->index_bytes / 8 + 1, affordable = array->options->workspace_limit / 8 / (8 * words);
    vxm_zarr_remote *made;
    VXM_NEW(array->owner, made, 1);
    plan_blocks(array, layout);
    made->array = array;
    made->layout = layout;
    made->separator = (char)(layout->separator_stated || layout->rank == 1 ? layout->separator : 0);
    made->slots.count = layout->sharded ? VXM_MAX(VXM_MIN((affordable - 1) | 1, MOST_SLOTS), 1) : 0;
    made->index_words = words;
    VXM_NEW(array->owner, made->indices, made->slots.count * words);
    array->access.workspace_bytes += made->slots.count * words * 8;
    *remote = made;
    return vxm_slots_start(array->owner, &made->slots);
}

/* A shard that is absent gets an index in which every chunk is. */
static vxm_status fetch_index(const vxm_zarr_remote *remote, const char *path, uint64_t *index)
{
    const vxm_zarr_layout *layout = remote->layout;
    vxm_site_request fetch = {path, layout->index_first ? 0 : VXM_FROM_END,
                              layout->index_bytes + (layout->index_checked ? 4 : 0), .to = (char *)index};
    VXM_TRY(vxm_site_fetch(layout->site, &fetch));
    if (fetch.answer != VXM_ABSENT)
        return vxm_zarr_check_index(remote->array->runtime, layout, path, index);
    memset(index, 0xff, (size_t)layout->index_bytes);
    return VXM_OK;
}

static vxm_status find_entry(const vxm_zarr_remote *remote, const char *path, const int64_t *place, uint64_t entry[2])
{
    const vxm_array *array = remote->array;
    const int64_t *per_shard = remote->layout->per_shard;
    int64_t shard = 0;
    for (int d = 0; d < array->rank; d++)
        shard = shard * vxm_divide_up(array->shape[d], array->chunk[d] * per_shard[d]) + place[d] / per_shard[d];
    vxm_slot *held = vxm_slot_lock(&remote->slots, shard);
    uint64_t *index = remote->indices + (held - remote->slots.of) * remote->index_words;
    vxm_status status = vxm_check_cancelled(array->runtime);
    if (status == VXM_OK && held->key != shard)
        status = fetch_index(remote, path, index);
    memcpy(entry, vxm_zarr_index_entry(remote->layout, index, place), 2 * sizeof *entry);
    return vxm_slot_unlock(held, shard, status);
}

static vxm_status find_piece(const vxm_zarr_remote *remote, const char *path, const int64_t *place, int64_t room,
                             piece *found)
{
    uint64_t entry[2];
    VXM_TRY(find_entry(remote, path, place, entry));
    *found = (piece){.bytes = -1};
    if (entry[0] == UINT64_MAX && entry[1] == UINT64_MAX)
        return VXM_OK;
    if (entry[0] > INT64_MAX / 2 || entry[1] == 0 || entry[1] > (uint64_t)room)
        return vxm_zarr_damaged(remote->array->runtime, path, "its index lists a chunk of no valid length");
    *found = (piece){(int64_t)entry[0], .bytes = (int64_t)entry[1]};
    return VXM_OK;
}

static int by_offset(const void *first, const void *second)
{
    const piece *a = *(piece *const *)first, *b = *(piece *const *)second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static vxm_status fetch_block(const vxm_zarr_remote *remote, const char *path, const vxm_lane *lane, fetched *own,
                              void *to)
{
    const int rank = remote->array->rank;
    piece *present[MOST_TOGETHER];
    int64_t count = 0, used = 0;
    for (int64_t i = 0; i < vxm_slab_values(&lane->block, rank); i++) {
        int64_t place[VXM_MAX_RANK] = {0}, rest = i;
        for (int d = rank - 1; d >= 0; rest /= lane->block.count[d--])
            place[d] = lane->block.first[d] + rest % lane->block.count[d];
        VXM_TRY(find_piece(remote, path, place, lane->coder.room, &own->pieces[i]));
        present[count] = &own->pieces[i];
        count += own->pieces[i].bytes > 0;
    }
    qsort((void *)present, (size_t)count, sizeof *present, by_offset); /* NOLINT(bugprone-sizeof-expression) */
    for (int64_t i = 0; i < count;) {
        vxm_site_request fetch = {path, present[i]->offset, .to = (char *)to + used};
        for (; i < count && present[i]->offset == fetch.offset + fetch.room; used += present[i++]->bytes) {
            present[i]->place = used;
            fetch.room += present[i]->bytes;
        }
        VXM_TRY(vxm_site_fetch(remote->layout->site, &fetch));
        if (fetch.answer != VXM_FETCHED)
            return vxm_zarr_damaged(remote->array->runtime, path, "it vanished while it was being read");
    }
    return VXM_OK;
}

static vxm_status fetch_from_shard(const vxm_zarr_remote *remote, vxm_lane *lane, const int64_t *place, int64_t *bytes)
{
    const vxm_zarr_layout *layout = remote->layout;
    const bool alone = vxm_slab_values(&lane->block, layout->rank) == 1;
    char path[VXM_PATH_SIZE];
    fetched *own = lane->state;
    int64_t index = 0;
    if (!own)
        VXM_NEW(&lane->owner, own, 1);
    lane->state = own;
    if (!alone && !own->buffer)
        VXM_NEW(&lane->owner, own->buffer, layout->source.most_together * lane->coder.room);
    if (alone || memcmp(&own->block, &lane->block, sizeof own->block) != 0) {
        own->block = (vxm_slab){0};
        vxm_zarr_chunk_path(layout, layout->separator, place, path);
        VXM_TRY(fetch_block(remote, path, lane, own, alone ? lane->coder.packed : own->buffer));
        own->block = lane->block;
    }
    for (int d = 0; d < layout->rank; d++)
        index = index * own->block.count[d] + place[d] - own->block.first[d];
    *bytes = own->pieces[index].bytes;
    if (!alone && *bytes > 0)
        memcpy(lane->coder.packed, own->buffer + own->pieces[index].place, (size_t)*bytes);
    return VXM_OK;
}

/* Early writers nested their chunks without saying so. Until one is found, both spellings are tried. */
vxm_status vxm_zarr_remote_fetch(vxm_zarr_remote *remote, vxm_lane *lane, const int64_t *place, int64_t *bytes)
{
    if (remote->layout->sharded)
        return fetch_from_shard(remote, lane, place, bytes);
    const char known = remote->separator, only[] = {known, '\0'};
    char path[VXM_PATH_SIZE];
    vxm_site_request fetch = {.answer = VXM_ABSENT};
    for (const char *separator = known ? only : "./"; *separator && fetch.answer == VXM_ABSENT; separator++) {
        vxm_zarr_chunk_path(remote->layout, *separator, place, path);
        fetch = (vxm_site_request){path, VXM_WHOLE, lane->coder.room, .to = lane->coder.packed};
        VXM_TRY(vxm_site_fetch(remote->layout->site, &fetch));
        if (fetch.answer != VXM_ABSENT)
            remote->separator = *separator;
    }
    *bytes = fetch.answer == VXM_ABSENT ? -1 : fetch.bytes;
    if (fetch.answer == VXM_TOO_LONG)
        return vxm_zarr_damaged(remote->array->runtime, path, "it holds more than a chunk of the stated size");
    return VXM_OK;
}
