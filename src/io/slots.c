/* The cache of locked slots. */
#include "io/slots.h"

static void destroy_locks(void *object)
{
    const vxm_slots *slots = object;
    for (int64_t i = 0; i < slots->count; i++)
        vxm_mutex_destroy(&slots->of[i].lock);
}

vxm_status vxm_slots_start(vxm_owner *owner, vxm_slots *slots)
{
    VXM_NEW(owner, slots->of, slots->count);
    for (int64_t i = 0; i < slots->count; i++) {
        vxm_mutex_init(&slots->of[i].lock);
        slots->of[i].key = -1;
    }
    return vxm_defer(owner, destroy_locks, slots);
}

vxm_slot *vxm_slot_lock(const vxm_slots *slots, int64_t key)
{
    vxm_slot *slot = &slots->of[key % slots->count];
    vxm_lock(&slot->lock);
    return slot;
}

vxm_status vxm_slot_unlock(vxm_slot *slot, int64_t key, vxm_status loaded)
{
    slot->key = loaded == VXM_OK ? key : -1;
    vxm_unlock(&slot->lock);
    return loaded;
}
