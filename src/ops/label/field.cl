/* The state that an iteration works on within a tile: the result itself if that is the whole frame, and otherwise a
 * copy in the workspace with its halo. */
#ifndef VXM_OPS_LABEL_FIELD_CL
#define VXM_OPS_LABEL_FIELD_CL

#include "kernels/bits.cl"

/* The workspace's first words. */
enum { FIELD_BUSY, FIELD_CHANGED, FIELD_HEADER_WORDS }; /* the last step that did anything; whether the tile changed */

typedef struct vxm_field {
    vxm_bit_grid grid; /* the tile with its halo */
    int64_t corner;    /* the place of the grid's first voxel */
    int64_t row, plane;
    int32_t in_result;
    uint32_t step; /* counts launches from 1 */
} vxm_field;

/* Coordinates are the grid's own. */
INLINE GLOBAL uint32_t *vxm_field_at(const vxm_call *call, const vxm_field *field, int x, int y, int z)
{
    return (field->in_result ? (GLOBAL uint32_t *)call->out : call->partial) + field->corner + z * field->plane +
           y * field->row + x;
}

INLINE int64_t vxm_field_index(const vxm_field *field, const vxm_window *window, int x, int y, int z)
{
    return vxm_index(window, field->grid.first[0] + x, field->grid.first[1] + y, field->grid.first[2] + z);
}

INLINE void vxm_field_is_busy(const vxm_call *call, const vxm_field *field)
{
    if (vxm_peek(&call->partial[FIELD_BUSY]) != field->step)
        vxm_poke(&call->partial[FIELD_BUSY], field->step);
}

#endif
