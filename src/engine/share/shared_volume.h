/* A volume in the shared folder. Each part writes its box as one file of packed chunks, and any part reads any box. */
#ifndef VXM_ENGINE_SHARE_SHARED_VOLUME_H
#define VXM_ENGINE_SHARE_SHARED_VOLUME_H

#include "engine/share/share_grid.h"
#include "engine/storage/store.h"

/* The buffers of the threads that read, or of those that write. They last as long as the part, since new pages for each
 * tile would cost more than its chunks do. */
typedef struct vxm_shared_lanes {
    vxm_mutex lock;
    int count;
    int64_t spare_bytes, code_bytes; /* of each */
    char *memory;
} vxm_shared_lanes;

int64_t vxm_shared_chunk_bytes(const vxm_share_grid *grid, vxm_type type);
/* For the largest chunk of any volume. They take a small share of the host's budget. */
vxm_status vxm_shared_lanes_create(vxm_owner *owner, int64_t chunk_bytes, int64_t budget, vxm_shared_lanes **lanes);

typedef struct vxm_shared_volume {
    vxm_reader reader;
    vxm_runtime *runtime;
    const char *folder;
    vxm_share_grid grid;
    int *passes;       /* for each part, the one that wrote its box */
    uint32_t *offsets; /* for each frame and part, what is added to its values but 0; or NULL */
    atomic_int_fast64_t *bytes_read;
    vxm_shared_lanes *lanes;
} vxm_shared_volume;

/* Labels and masks are. */
bool vxm_is_likely_sparse(const vxm_info *info);
/* Gives a volume whose other fields are set its reader. It must then stay where it is. */
vxm_store vxm_store_of_shared(vxm_shared_volume *volume, const vxm_info *info);
vxm_status vxm_shared_volume_path(vxm_owner *owner, const char *folder, int pass, int part, char **path);

/* Of a part's box, in the volume's coordinates. `finish` makes the file appear, and sets `disk_bytes`. */
vxm_status vxm_shared_writer(vxm_owner *owner, const char *path, const vxm_info *info, const vxm_share_grid *grid,
                             int part, vxm_shared_lanes *lanes, vxm_store *store);

#endif
