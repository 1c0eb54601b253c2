/* Moving an iteration's state in and out of its field. */
#include "ops/label/field.h"

#include "ops/label/carry.cl"

VXM_DECLARE_KERNEL(carry);
static const vxm_kernel kernel = {VXM_KERNEL(carry, carry_params)};
static const vxm_kernel rows_kernel = {VXM_KERNEL(carry, carry_params), .gpu_name = "carry_rows", vxm_voxelwise_grid};

int64_t vxm_field_words(const vxm_node *node, const vxm_box *box, int planes)
{
    const vxm_box around = vxm_node_need(node, 1, box, false);
    const vxm_bit_grid grid = vxm_grid_of(&around);
    return FIELD_HEADER_WORDS + planes * vxm_grid_words(&grid) +
           (vxm_is_whole_frame(node, box) ? 0 : vxm_box_voxels(&around));
}

vxm_status vxm_field_open(const vxm_tile_context *context, int planes, vxm_field *field)
{
    const vxm_box around = vxm_node_need(context->node, 1, &context->box, false);
    const vxm_bit_grid grid = vxm_grid_of(&around);
    const vxm_window *out = &context->launch.tile.out;
    if (vxm_is_whole_frame(context->node, &context->box))
        *field = (vxm_field){grid, out->origin, out->row, out->plane, .in_result = true};
    else
        *field = (vxm_field){grid, FIELD_HEADER_WORDS + planes * vxm_grid_words(&grid), grid.side[VXM_X],
                             .plane = (int64_t)grid.side[VXM_X] * grid.side[VXM_Y]};
    vxm_tile_context carrying = *context;
    carrying.launch.kernel = context->specialises ? &rows_kernel : &kernel;
    VXM_TRY(vxm_clear(context, 0, FIELD_HEADER_WORDS));
    return vxm_launch_items(&carrying, &(carry_params){*field, .phase = 0},
                            (int64_t[]){grid.side[0], grid.side[1], grid.side[2]}, 6);
}

vxm_status vxm_field_last_busy(const vxm_tile_context *context, uint32_t *step)
{
    return vxm_fetch(context, FIELD_BUSY, 1, step);
}

vxm_status vxm_field_close(vxm_tile_context *context, const vxm_field *field)
{
    vxm_tile_context carrying = *context;
    uint32_t changed;
    if (field->in_result)
        return VXM_OK;
    carrying.launch.kernel = context->specialises ? &rows_kernel : &kernel;
    VXM_TRY(vxm_launch_voxels(&carrying, &(carry_params){*field, .phase = 1}, 8));
    VXM_TRY(vxm_fetch(context, FIELD_CHANGED, 1, &changed));
    context->changed = changed;
    return VXM_OK;
}
