/* The host's side of ops/label/field.cl, for maps that iterate on a uint32 state, their second input. */
#ifndef VXM_OPS_LABEL_FIELD_H
#define VXM_OPS_LABEL_FIELD_H

#include "kernels/bits.h"
#include "ops/label/field.cl"

/* The workspace is the header, then `planes` sets of bits for the grid, then the copy if there is one. */
int64_t vxm_field_words(const vxm_node *node, const vxm_box *box, int planes);
vxm_status vxm_field_open(const vxm_tile_context *context, int planes, vxm_field *field);
/* The last step that did anything, or 0. */
vxm_status vxm_field_last_busy(const vxm_tile_context *context, uint32_t *step);
/* Tells the engine whether the tile changed. */
vxm_status vxm_field_close(vxm_tile_context *context, const vxm_field *field);

#endif
