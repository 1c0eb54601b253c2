/* Scratch volumes of integers, packed without loss in bricks (engine/storage/bricks.cl) that lie in an arena. Kernels
 * pack and unpack, so a volume crosses the bus only where the device has no room for it, and then in its packed size.
 */
#ifndef VXM_ENGINE_STORAGE_PACKED_H
#define VXM_ENGINE_STORAGE_PACKED_H

#include "engine/storage/arena.h"

typedef struct vxm_packed vxm_packed;

/* The side of a brick. What is packed at once must be whole bricks, as far as the volume reaches. */
int64_t vxm_brick_side(int axis);
/* Whether a volume of this shape fills its bricks well enough. */
bool vxm_suits_bricks(const vxm_box *box);
/* The most pages that a volume can fill, in bytes. */
int64_t vxm_most_packed_bytes(const vxm_box *box, vxm_type type);
/* Of the host's memory, for finding a volume's bricks; and for the work on one arena. */
int64_t vxm_brick_index_bytes(const vxm_box *box);
int64_t vxm_packing_host_bytes(const vxm_arena_layout *layout);

/* All its voxels start as 0. The arena must outlive the owner. */
vxm_status vxm_packed_create(vxm_owner *owner, vxm_arena *arena, const vxm_box *box, vxm_packed **volume);

/* Between a box of one frame and the window of it in a buffer of the arena's device. They are launches like any other,
 * and so belong to the thread that launches. */
vxm_status vxm_pack_box(vxm_packed *volume, const vxm_box *box, const vxm_buffer *from, const vxm_window *window);
vxm_status vxm_unpack_box(vxm_packed *volume, const vxm_box *box, const vxm_buffer *to, const vxm_window *window);

#endif
