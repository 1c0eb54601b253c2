/* Where a volume's voxels are, or go: a file, the caller's memory, or a scratch volume on the device, in RAM or on
 * disk. */
#ifndef VXM_ENGINE_STORAGE_STORE_H
#define VXM_ENGINE_STORAGE_STORE_H

#include "device/device.h"
#include "io/raw.h"
#include "io/writer.h"

typedef enum vxm_place { VXM_ON_DEVICE, VXM_IN_RAM, VXM_ON_DISK, VXM_IN_FILE, VXM_TO_VISITOR } vxm_place;
extern const char *const vxm_place_names[];

typedef struct vxm_store {
    vxm_place place;
    vxm_type type;
    vxm_box box; /* what it holds, in its volume's coordinates; a part of a file has more around it */
    vxm_access access;
    vxm_buffer *buffer; /* on the device or in RAM */
    vxm_reader *reader; /* a file is one of these two */
    vxm_writer *writer;
    vxm_raw raw;     /* on disk */
    vxm_owner owner; /* of a scratch volume's memory or file */

    bool is_borrowed; /* a scratch volume lies in the memory of the result that is copied from it */

    /* A packed scratch volume counts as on the device, wherever its bricks lie: only kernels can reach it. */
    bool is_packed;
    struct vxm_packed *packed;
    float expected[VXM_ON_DISK + 1]; /* bytes for each voxel in each place, by the planner's guess */
} vxm_store;

vxm_store vxm_store_of_reader(vxm_reader *reader);
vxm_store vxm_store_of_writer(vxm_writer *writer);
/* `buffer` needs only its data. */
vxm_store vxm_store_of_memory(vxm_buffer *buffer, vxm_type type, const vxm_box *box);
/* Describes a scratch volume; vxm_store_create then allocates it, and emptying its owner frees it. */
vxm_store vxm_store_of_scratch(vxm_runtime *runtime, vxm_place place, vxm_type type, const vxm_box *box);
struct vxm_arena;
vxm_status vxm_store_create(vxm_store *store, vxm_device *device, const char *scratch_folder, struct vxm_arena *arena);
/* Before a store in RAM is filled tile by tile. New pages come slowly, and a tile has too few to keep all threads busy.
 */
vxm_status vxm_store_prepare(vxm_runtime *runtime, const vxm_store *store);
int64_t vxm_store_bytes(const vxm_store *store);

/* Between a dense array on the host and any store that is not on the device. */
vxm_status vxm_store_read(vxm_runtime *runtime, const vxm_store *store, const vxm_box *box, void *to);
vxm_status vxm_store_write(vxm_runtime *runtime, const vxm_store *store, const vxm_box *box, const void *from);
/* From a file, to a dense array for each frame, `stride` bytes after the one before. */
vxm_status vxm_store_read_frames(const vxm_store *store, const vxm_box *box, void *to, int64_t stride);

#endif
