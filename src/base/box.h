/* Half-open boxes of voxels on the axes x, y, z, c and t, in a volume's own coordinates. */
#ifndef VXM_BASE_BOX_H
#define VXM_BASE_BOX_H

#include "base/runtime.h"

typedef struct vxm_box {
    int64_t first[VXM_AXES];
    int64_t end[VXM_AXES];
} vxm_box;

static inline int64_t vxm_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t vxm_round_up(int64_t a, int64_t multiple)
{
    return vxm_divide_up(a, multiple) * multiple;
}

static inline int64_t vxm_side(const vxm_box *box, int axis)
{
    return box->end[axis] - box->first[axis];
}

vxm_box vxm_box_of(const int64_t size[VXM_AXES]);
int64_t vxm_box_voxels(const vxm_box *box);
/* The smallest box that holds both. An empty box adds nothing. */
vxm_box vxm_box_union(const vxm_box *a, const vxm_box *b);
vxm_box vxm_box_shift(const vxm_box *box, const int64_t by[VXM_AXES]);

/* Cutting a box into pieces of a given shape from its first corner, numbered x fastest. */
int64_t vxm_box_pieces(const vxm_box *box, const int64_t shape[VXM_AXES]);
vxm_box vxm_box_piece(const vxm_box *box, const int64_t shape[VXM_AXES], int64_t index);
/* The same with one frame to a piece. */
int64_t vxm_box_frames(const vxm_box *box);
vxm_box vxm_box_frame(const vxm_box *box, int64_t index);

/* In a dense array that holds `whole`: the index of a box's first voxel. */
int64_t vxm_box_offset(const vxm_box *whole, const vxm_box *box);
/* Copies `box` between dense arrays that hold `from_box` and `to_box`, in parallel. */
vxm_status vxm_box_copy(vxm_runtime *runtime, const vxm_box *box, int voxel_bytes, const void *from,
                        const vxm_box *from_box, void *to, const vxm_box *to_box);

#endif
