/* Results that a context remembers, in RAM, by a key for what they are. It takes only memory that no job's plan needs,
 * and gives up the least recently used first. Contexts that are made beside each other share one, and with it their
 * budgets; any thread may use it. */
#ifndef VXM_ENGINE_STORAGE_CACHE_H
#define VXM_ENGINE_STORAGE_CACHE_H

#include "base/box.h"
#include "base/memory.h"

typedef struct vxm_cache vxm_cache;

typedef struct vxm_cache_entry {
    uint64_t key;
    vxm_box box; /* what it holds of a volume */
    void *data;
    int64_t bytes;

    /* The cache's. */
    vxm_cache *cache;
    vxm_owner owner;
    int users;
    bool listed;
    struct vxm_cache_entry *older, *newer;
} vxm_cache_entry;

/* NULL if there is no memory. */
vxm_cache *vxm_cache_create(void);
vxm_cache *vxm_cache_share(vxm_cache *cache);
void vxm_cache_release(vxm_cache *cache);

/* An entry with this key whose box holds this one; or NULL. The caller must let go of it. */
vxm_cache_entry *vxm_cache_find(vxm_cache *cache, uint64_t key, const vxm_box *box);
/* An entry to fill, which no one finds until it is published; NULL if there is no memory. The caller must let go. */
vxm_cache_entry *vxm_cache_reserve(vxm_cache *cache, uint64_t key, const vxm_box *box, int64_t bytes);
void vxm_cache_publish(vxm_cache_entry *entry);
void vxm_cache_let_go(void *entry);
/* Drops entries that nobody uses, until the rest take no more than this. */
void vxm_cache_shrink(vxm_cache *cache, int64_t limit);
int64_t vxm_cache_bytes(vxm_cache *cache);

/* A number that it has not given before, and never 0. */
uint64_t vxm_cache_serial(vxm_cache *cache);

/* What the contexts that share it hold or have planned for. Each keeps its own part, and states changes. */
typedef struct vxm_claim_of_memory {
    int64_t host_bytes, device_bytes;
} vxm_claim_of_memory;
void vxm_cache_claim(vxm_cache *cache, vxm_claim_of_memory *own, vxm_claim_of_memory now);
vxm_claim_of_memory vxm_cache_claims_of_others(vxm_cache *cache, const vxm_claim_of_memory *own);

#endif
