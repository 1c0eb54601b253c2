/* A direct-mapped cache that threads share. Each slot has its own lock, so an item is loaded once, while others load.
 */
#ifndef VXM_IO_SLOTS_H
#define VXM_IO_SLOTS_H

#include "base/memory.h"
#include "base/thread.h"

typedef struct vxm_slot {
    vxm_mutex lock;
    int64_t key; /* of the item that it holds, or -1 */
    char *data;  /* the caller's; NULL at first */
} vxm_slot;

typedef struct vxm_slots {
    int64_t count;
    vxm_slot *of;
} vxm_slots;

/* For `slots` whose count is set, and that last as long as the owner. */
vxm_status vxm_slots_start(vxm_owner *owner, vxm_slots *slots);
/* Locks the key's slot. If that has another key, the caller loads the item into it. */
vxm_slot *vxm_slot_lock(const vxm_slots *slots, int64_t key);
/* The slot is left empty unless `loaded`, which is returned, is VXM_OK. */
vxm_status vxm_slot_unlock(vxm_slot *slot, int64_t key, vxm_status loaded);

#endif
