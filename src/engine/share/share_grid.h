/* The boxes that the parts of a pass take. Each has all frames. */
#ifndef VXM_ENGINE_SHARE_SHARE_GRID_H
#define VXM_ENGINE_SHARE_SHARE_GRID_H

#include "engine/graph/work.h"

typedef struct vxm_share_grid {
    int64_t size[VXM_AXES];
    int64_t count[3];
    int64_t unit[3]; /* a box is whole ones of these */
} vxm_share_grid;

vxm_share_grid vxm_choose_share_grid(const int64_t size[VXM_AXES], const vxm_dependence *reads, int parts);
/* Later parts have nothing to do, and an empty box. */
int vxm_share_count(const vxm_share_grid *grid);
vxm_box vxm_share_box(const vxm_share_grid *grid, int part);

#endif
