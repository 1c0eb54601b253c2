/* The cache's entries, in a list from the least to the most recently used. */
#include "engine/storage/cache.h"

#include <stdlib.h>

/* Keeps a search short. Most are the totals of a frame's reduction. */
enum { MOST_ENTRIES = 4096 };

struct vxm_cache {
    vxm_mutex lock;
    vxm_runtime memory; /* counts the entries' bytes apart from any context's */
    int references, count;
    uint64_t serials;
    vxm_claim_of_memory claims;
    vxm_cache_entry *oldest, *newest;
};

vxm_cache *vxm_cache_create(void)
{
    vxm_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    vxm_mutex_init(&cache->lock);
    vxm_mutex_init(&cache->memory.lock);
    cache->references = 1;
    return cache;
}

vxm_cache *vxm_cache_share(vxm_cache *cache)
{
    vxm_lock(&cache->lock);
    cache->references++;
    vxm_unlock(&cache->lock);
    return cache;
}

void vxm_cache_release(vxm_cache *cache)
{
    vxm_lock(&cache->lock);
    const bool last = --cache->references == 0;
    vxm_unlock(&cache->lock);
    if (!last)
        return;
    vxm_cache_shrink(cache, 0);
    vxm_mutex_destroy(&cache->memory.lock);
    vxm_mutex_destroy(&cache->lock);
    free(cache);
}

static void unlist(vxm_cache *cache, vxm_cache_entry *entry)
{
    *(entry->older ? &entry->older->newer : &cache->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &cache->newest) = entry->older;
    entry->listed = false;
    cache->count--;
}

static void list_as_newest(vxm_cache *cache, vxm_cache_entry *entry)
{
    entry->older = cache->newest;
    entry->newer = NULL;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
    cache->newest = entry;
    entry->listed = true;
    cache->count++;
}

static void drop_unused(vxm_cache *cache, int64_t limit)
{
    vxm_cache_entry *entry = cache->oldest;
    while (entry && (cache->memory.bytes > limit || cache->count > MOST_ENTRIES)) {
        vxm_cache_entry *newer = entry->newer;
        if (!entry->users) {
            unlist(cache, entry);
            vxm_empty(&entry->owner);
        }
        entry = newer;
    }
}

static bool holds(const vxm_box *outer, const vxm_box *inner)
{
    for (int axis = 0; axis < VXM_AXES; axis++) {
        if (inner->first[axis] < outer->first[axis] || inner->end[axis] > outer->end[axis])
            return false;
    }
    return true;
}

vxm_cache_entry *vxm_cache_find(vxm_cache *cache, uint64_t key, const vxm_box *box)
{
    vxm_lock(&cache->lock);
    vxm_cache_entry *entry = cache->newest;
    while (entry && !(entry->key == key && holds(&entry->box, box)))
        entry = entry->older;
    if (entry) {
        entry->users++;
        unlist(cache, entry);
        list_as_newest(cache, entry);
    }
    vxm_unlock(&cache->lock);
    return entry;
}

vxm_cache_entry *vxm_cache_reserve(vxm_cache *cache, uint64_t key, const vxm_box *box, int64_t bytes)
{
    vxm_owner owner = {.runtime = &cache->memory};
    vxm_cache_entry *entry = vxm_allocate(&owner, 1, sizeof *entry);
    void *data = entry ? vxm_allocate(&owner, bytes, 1) : NULL;
    if (!data) {
        vxm_empty(&owner);
        return NULL;
    }
    *entry = (vxm_cache_entry){key, *box, data, bytes, cache, owner, .users = 1};
    return entry;
}

void vxm_cache_publish(vxm_cache_entry *entry)
{
    vxm_cache *cache = entry->cache;
    vxm_lock(&cache->lock);
    list_as_newest(cache, entry);
    drop_unused(cache, INT64_MAX);
    vxm_unlock(&cache->lock);
}

void vxm_cache_let_go(void *object)
{
    vxm_cache_entry *entry = object;
    vxm_cache *cache = entry->cache;
    vxm_lock(&cache->lock);
    if (--entry->users == 0 && !entry->listed)
        vxm_empty(&entry->owner);
    vxm_unlock(&cache->lock);
}

void vxm_cache_shrink(vxm_cache *cache, int64_t limit)
{
    vxm_lock(&cache->lock);
    drop_unused(cache, limit);
    vxm_unlock(&cache->lock);
}

int64_t vxm_cache_bytes(vxm_cache *cache)
{
    return cache->memory.bytes;
}

uint64_t vxm_cache_serial(vxm_cache *cache)
{
    vxm_lock(&cache->lock);
    const uint64_t serial = ++cache->serials;
    vxm_unlock(&cache->lock);
    return serial;
}

void vxm_cache_claim(vxm_cache *cache, vxm_claim_of_memory *own, vxm_claim_of_memory now)
{
    vxm_lock(&cache->lock);
    cache->claims.host_bytes += now.host_bytes - own->host_bytes;
    cache->claims.device_bytes += now.device_bytes - own->device_bytes;
    *own = now;
    vxm_unlock(&cache->lock);
}

vxm_claim_of_memory vxm_cache_claims_of_others(vxm_cache *cache, const vxm_claim_of_memory *own)
{
    vxm_lock(&cache->lock);
    const vxm_claim_of_memory others = {cache->claims.host_bytes - own->host_bytes,
                                        cache->claims.device_bytes - own->device_bytes};
    vxm_unlock(&cache->lock);
    return others;
}
