/* Richardson-Lucy and its kin, with the edges of Bertero and Boccacci (2005): the estimate covers all that sheds light
 * into the image, N + K - 1 voxels along each axis. */
#include "ops/deconvolve/restoration.h"
#include "ops/deconvolve/variation.cl"
#include "ops/geometry/rearrange.h"

#include <math.h>

/* A voxel that sheds less of its light on measured ones stays dark. Just above 1%, which a box's corner gives exactly.
 */
#define LEAST_SHARE 0.010001F

/* Where the image starts in the estimate. */
static int lead(const vxm_restoration *r, int axis)
{
    return (int)r->flipped.centre[axis];
}

static vxm_status start_flat(vxm_tile_context *context)
{
    rules_params params = vxm_rule(context, RULE_MIX);
    params.least = params.fill;
    return vxm_apply_rule(context, params, NULL);
}

static vxm_status mark_measured(vxm_tile_context *context)
{
    return vxm_apply_rule(context, vxm_rule(context, RULE_COUNT), NULL);
}

static vxm_status invert_share(vxm_tile_context *context)
{
    rules_params params = vxm_rule(context, RULE_INVERSE);
    params.guard = LEAST_SHARE;
    VXM_TRY(vxm_sum_into_grid(context));
    return context->last_part ? vxm_apply_rule(context, params, NULL) : VXM_OK;
}

static vxm_status extrapolate(vxm_tile_context *context)
{
    const int k = vxm_restoration_of(context)->loop.iteration;
    rules_params params = vxm_rule(context, RULE_MIX);
    params.b = -(float)fmax((k - 1.0) / (k + 2.0), 0);
    params.a = 1 - params.b;
    return vxm_has_stopped(context) ? vxm_pass_on(context) : vxm_apply_rule(context, params, NULL);
}

/* rl-wb has no w, and takes the ratio to be 1 where nothing was measured: so it sums the ratio less 1. */
static float neutral_ratio(const vxm_tile_context *context)
{
    return vxm_restoration_of(context)->recipe->method == VXM_RL_WB ? 1 : 0;
}

static vxm_status compare(vxm_tile_context *context)
{
    rules_params params = vxm_rule(context, RULE_RATIO);
    if (vxm_has_stopped(context))
        return VXM_OK;
    params.a = neutral_ratio(context);
    /* Within the pass of the update, neighbouring tiles repeat some voxels; each counts those under its own. */
    for (int axis = 0; axis < 3 && context->root != context->node; axis++) {
        params.counted_first[axis] = (int32_t)context->tile.first[axis] - lead(vxm_restoration_of(context), axis);
        params.counted_end[axis] = (int32_t)context->tile.end[axis] - lead(vxm_restoration_of(context), axis);
    }
    for (int axis = 0; axis < 3 && context->share; axis++) { /* as do neighbouring parts */
        const int ahead = lead(vxm_restoration_of(context), axis);
        params.counted_first[axis] = VXM_MAX(params.counted_first[axis], (int32_t)context->share->first[axis] - ahead);
        params.counted_end[axis] = VXM_MIN(params.counted_end[axis], (int32_t)context->share->end[axis] - ahead);
    }
    VXM_TRY(vxm_sum_into_grid(context));
    return context->last_part ? vxm_apply_rule(context, params, &vxm_frame_of(context)->misfit) : VXM_OK;
}

static vxm_status update(vxm_tile_context *context)
{
    rules_params params = vxm_rule(context, RULE_UPDATE);
    if (vxm_has_stopped(context))
        return vxm_pass_on(context);
    params.a = neutral_ratio(context);
    VXM_TRY(vxm_sum_into_grid(context));
    return context->last_part ? vxm_apply_rule(context, params, NULL) : VXM_OK;
}

VXM_DECLARE_KERNEL(variation);

static vxm_status add_variation(vxm_restoration *r, vxm_node *estimate, vxm_node **gain)
{
    static const vxm_kernel kernel = {VXM_KERNEL(variation, variation_params)};
    const double *spacing = r->info.voxel_size;
    const int axes = estimate->info.size[VXM_Z] > 1 ? 3 : 2;
    double finest = INFINITY, squares = 0;
    variation_params *params;
    VXM_NEW(&r->graph->owner, params, 1);
    for (int axis = 0; axis < axes; axis++)
        finest = fmin(finest, spacing[axis]);
    if (finest == 0 && r->channel <= 0)
        VXM_WARN(r->graph->runtime, "the voxel size of %s is unknown, so rl-tv takes its voxels to be cubes",
                 vxm_node_origin(r->image));
    for (int axis = 0; axis < axes; axis++) {
        params->closeness[axis] = finest > 0 ? (float)(finest / spacing[axis]) : 1;
        squares += params->closeness[axis] * params->closeness[axis];
    }
    params->weight = (float)r->recipe->lambda;
    params->softness = (float)(4 * r->recipe->lambda * squares);
    const vxm_work work = {r->graph->operation, &kernel, params, .cost = 120, .reads.halo = {1, 1, 1}};
    return vxm_add_map(r->graph, &work, (vxm_node *[]){estimate, *gain, NULL}, &estimate->info, gain);
}

static vxm_status add_gain(vxm_restoration *r, const vxm_convolution *adjoint, const vxm_info *wide, vxm_node **gain)
{
    vxm_node *measured;
    VXM_TRY(vxm_add_rule(r, mark_measured, (vxm_rule_inputs){.data = r->image}, &r->info, &measured));
    return vxm_add_rule(r, invert_share, (vxm_rule_inputs){adjoint, .summed = measured}, wide, gain);
}

static vxm_status design_way_back(vxm_restoration *r, vxm_convolution *back)
{
    vxm_pattern taps;
    VXM_TRY(vxm_back_projector(r, &taps));
    *back = vxm_correlation_with(&taps, VXM_BORDER_ZERO);
    for (int axis = 0; axis < 3; axis++)
        back->offset[axis] -= lead(r, axis);
    return VXM_OK;
}

/* The few steps of rl-wb start from the data, which are mirrored outwards. */
static vxm_status add_start(vxm_restoration *r, const vxm_info *wide, vxm_node **start)
{
    const int before[] = {lead(r, 0), lead(r, 1), lead(r, 2)};
    const int after[] = {(int)r->psf.centre[0], (int)r->psf.centre[1], (int)r->psf.centre[2]};
    vxm_node *data;
    if (r->recipe->method != VXM_RL_WB)
        return vxm_add_rule(r, start_flat, (vxm_rule_inputs){0}, wide, start);
    VXM_TRY(vxm_add_filled_data(r, &data));
    return vxm_pad(r->graph, data, before, after, VXM_BORDER_REFLECT, start);
}

vxm_status vxm_lucy(vxm_restoration *r, vxm_node **result)
{
    vxm_loop *loop = &r->loop;
    vxm_box inner = vxm_box_of(r->info.size);
    const vxm_convolution forth = vxm_inner_correlation(&r->flipped);
    vxm_convolution back = vxm_outer_correlation(&r->psf);
    const vxm_info wide = vxm_info_of_sums(&back, r->image);
    vxm_node *gain = NULL, *ratio, *next;
    for (int axis = 0; axis < 3; axis++) {
        inner.first[axis] += lead(r, axis);
        inner.end[axis] += lead(r, axis);
    }
    VXM_TRY(vxm_check_size(r->graph->runtime, VXM_ERROR_INPUT, "the image with the PSF's margins", wide.size));
    VXM_TRY(r->recipe->method == VXM_RL_WB ? design_way_back(r, &back) : add_gain(r, &back, &wide, &gain));
    loop->state_count = r->recipe->method == VXM_RL_FAST ? 2 : 1;
    for (int i = 0; i < loop->state_count; i++)
        VXM_TRY(add_start(r, &wide, &loop->states[i]));

    vxm_node *estimate = loop->states[0];
    if (r->recipe->method == VXM_RL_FAST)
        VXM_TRY(
            vxm_add_rule(r, extrapolate, (vxm_rule_inputs){.estimate = estimate, loop->states[1]}, &wide, &estimate));
    VXM_TRY(vxm_add_rule(r, compare, (vxm_rule_inputs){&forth, estimate, .data = r->image}, &r->info, &ratio));
    if (r->recipe->method == VXM_RL_TV)
        VXM_TRY(add_variation(r, estimate, &gain));
    VXM_TRY(vxm_add_rule(r, update, (vxm_rule_inputs){&back, ratio, .estimate = estimate, gain}, &wide, &next));
    VXM_TRY(vxm_close_loop(r->graph, loop, next));
    VXM_TRY(vxm_crop(r->graph, next, &inner, result));
    (*result)->info = r->info;
    return VXM_OK;
}
