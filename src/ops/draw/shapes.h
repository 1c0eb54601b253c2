/* Cutting shapes into runs of voxels along x. A voxel belongs to a shape by its centre, whatever box is asked for. */
#ifndef VXM_OPS_DRAW_SHAPES_H
#define VXM_OPS_DRAW_SHAPES_H

#include "base/box.h"
#include "base/runtime.h"

enum { VXM_POINT, VXM_LINE, VXM_BOX, VXM_BALL };

typedef struct vxm_shape {
    int kind;
    double from[3], to[3]; /* the same for a point or a ball */
    double radius[3];      /* all 0 for a thin line; of a box, 0 fills it */
} vxm_shape;

typedef struct vxm_pen {
    const vxm_box *box;
    vxm_status (*run)(void *state, int64_t first, int64_t end, int64_t y, int64_t z);
    void *state;
} vxm_pen;

vxm_status vxm_draw_shape(const vxm_pen *pen, const vxm_shape *shape);

#endif
