/* Reading neighbourhoods on a GPU, in a variant that is compiled for their shape (kernels/window.h). A work item makes
 * a run of outputs along y. It resolves the border once for each column, row and plane that the run touches. All
 * offsets are then constants, so the compiler loads each voxel once for the whole run, and the cache serves the
 * neighbours. */
#include "kernels/sweep/border.cl"

#define WINDOW_ROWS (WINDOW_RUN + SIDE_Y - 1)

/* Where an input's columns and rows lie within a plane; negative in a border of zeros. */
typedef struct window_offsets {
    int x[SIDE_X], y[WINDOW_ROWS];
} window_offsets;

/* The first output of this work item. A marching one takes WINDOW_MARCH planes. */
INLINE int3 window_start(const vxm_window *out, int planes)
{
    return (int3)(out->first[0] + (int)get_global_id(0), out->first[1] + (int)get_global_id(1) * WINDOW_RUN,
                  out->first[2] + (int)get_global_id(2) * planes);
}

INLINE bool window_is_outside(const vxm_window *out, int3 at)
{
    return at.x >= out->end[0] || at.y >= out->end[1] || at.z >= out->end[2];
}

/* From the input's first voxel along the axis. */
INLINE int window_position(const vxm_window *in, int axis, int at)
{
    const int inside = vxm_border_within(at, in->size[axis], WINDOW_BORDER, in->first[axis], in->end[axis]);
    return WINDOW_BORDER == VXM_BORDER_ZERO && inside < 0 ? -1 : inside - in->first[axis];
}

INLINE window_offsets window_offsets_at(const vxm_window *in, int3 at)
{
    window_offsets offsets;
    UNROLL
    for (int i = 0; i < SIDE_X; i++)
        offsets.x[i] = window_position(in, 0, at.x + LOW_X + i);
    UNROLL
    for (int j = 0; j < WINDOW_ROWS; j++)
        offsets.y[j] = window_position(in, 1, at.y + LOW_Y + j) * (int)in->row;
    return offsets;
}

/* NULL in a border of zeros. */
INLINE GLOBAL const uchar *window_plane(const vxm_call *call, int input, int type, int z)
{
    const vxm_window *in = &call->tile.in[input];
    const int plane = window_position(in, 2, z);
    const int64_t index = vxm_index(in, in->first[0], in->first[1], in->first[2] + plane);
    return WINDOW_BORDER == VXM_BORDER_ZERO && plane < 0
               ? 0
               : (GLOBAL const uchar *)call->in[input] + index * vxm_voxel_bytes(type);
}

/* Column i and row j count from the lowest of the run's windows. */
INLINE uint32_t window_word(GLOBAL const uchar *plane, int type, const window_offsets *offsets, int i, int j)
{
    if (WINDOW_BORDER == VXM_BORDER_ZERO && (!plane || (offsets->x[i] | offsets->y[j]) < 0))
        return 0;
    return vxm_load_word(plane, type, (uint32_t)(offsets->x[i] + offsets->y[j]));
}
