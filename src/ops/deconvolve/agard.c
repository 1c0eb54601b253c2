/* Gold's and van Cittert's steps in the scheme of Agard (1984). They compare voxel with voxel, so the estimate has the
 * image's size and is mirrored at its edges. Each iteration rescales what the one before left. Every fifth estimate
 * is blurred, and so is Gold's last, whose ratios turn noise into speckle. */
#include "ops/deconvolve/restoration.h"
#include "ops/filter/gaussian.h"

enum { BLUR_EVERY = 5 };

static vxm_status blur(vxm_restoration *r, vxm_node *volume, vxm_node **result)
{
    const int64_t *size = r->psf.size; /* a flat PSF leaves the planes apart */
    return vxm_gaussian(r->graph, volume, (double[]){size[0] > 1, size[1] > 1, size[2] > 1}, NULL, VXM_BORDER_REFLECT,
                        result);
}

static vxm_status mix(const vxm_tile_context *context, double a, double b)
{
    rules_params params = vxm_rule(context, RULE_MIX);
    params.a = (float)a;
    params.b = (float)b;
    params.least = 0;
    return vxm_apply_rule(context, params, NULL);
}

static vxm_status add_up(vxm_tile_context *context)
{
    return mix(context, 1, 1);
}

static vxm_status copy(vxm_tile_context *context)
{
    return vxm_pass_on(context);
}

static vxm_status rescale(vxm_tile_context *context)
{
    return mix(context, vxm_frame_of(context)->scale, 0);
}

static vxm_status refresh(vxm_tile_context *context)
{
    const int k = vxm_restoration_of(context)->loop.iteration;
    if (k == 0 || vxm_has_stopped(context))
        return vxm_pass_on(context);
    return k % BLUR_EVERY ? rescale(context) : mix(context, 0, vxm_frame_of(context)->scale);
}

static vxm_status subtract_model(vxm_tile_context *context)
{
    VXM_TRY(vxm_sum_into_grid(context));
    return context->last_part ? vxm_apply_rule(context, vxm_rule(context, RULE_MISFIT), NULL) : VXM_OK;
}

static vxm_status update(vxm_tile_context *context)
{
    rules_params misfit = vxm_rule(context, RULE_MISFIT);
    rules_params step =
        vxm_rule(context, vxm_restoration_of(context)->recipe->method == VXM_GOLD ? RULE_GOLD : RULE_CITTERT);
    if (vxm_has_stopped(context))
        return vxm_pass_on(context);
    VXM_TRY(vxm_sum_into_grid(context));
    if (!context->last_part)
        return VXM_OK;
    misfit.does = READS_DATA | READS_GRID;
    step.least = 0;
    VXM_TRY(vxm_apply_rule(context, misfit, &vxm_frame_of(context)->misfit));
    return vxm_apply_rule(context, step, &vxm_frame_of(context)->sum);
}

static vxm_status add_start(vxm_restoration *r, const vxm_convolution *forth, vxm_node **start)
{
    vxm_node *data, *blurred, *residual, *correction;
    VXM_TRY(vxm_add_filled_data(r, &data));
    VXM_TRY(blur(r, data, &blurred));
    if (!r->recipe->wiener_start)
        return vxm_add_rule(r, copy, (vxm_rule_inputs){.estimate = blurred}, &r->info, start);
    VXM_TRY(vxm_add_rule(r, subtract_model, (vxm_rule_inputs){forth, blurred, .data = r->image}, &r->info, &residual));
    VXM_TRY(vxm_wiener(r, residual, &correction));
    return vxm_add_rule(r, add_up, (vxm_rule_inputs){.estimate = blurred, correction}, &r->info, start);
}

vxm_status vxm_agard(vxm_restoration *r, vxm_node **result)
{
    const vxm_convolution forth = vxm_correlation_with(&r->flipped, VXM_BORDER_REFLECT);
    vxm_loop *loop = &r->loop;
    vxm_node *blurred, *estimate, *next;
    loop->state_count = 1;
    VXM_TRY(add_start(r, &forth, &loop->states[0]));
    VXM_TRY(blur(r, loop->states[0], &blurred));
    VXM_TRY(vxm_add_rule(r, refresh, (vxm_rule_inputs){.estimate = loop->states[0], blurred}, &r->info, &estimate));
    VXM_TRY(vxm_add_rule(r, update, (vxm_rule_inputs){&forth, estimate, r->image, estimate, NULL}, &r->info, &next));
    VXM_TRY(vxm_close_loop(r->graph, loop, next));
    if (r->recipe->method == VXM_GOLD)
        VXM_TRY(blur(r, next, &next));
    return vxm_add_rule(r, rescale, (vxm_rule_inputs){.estimate = next}, &r->info, result);
}
