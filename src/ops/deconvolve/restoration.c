/* Summing the data, following the fit from iteration to iteration, and telling the user of both. */
#include "ops/deconvolve/restoration.h"

#include <inttypes.h>
#include <math.h>

static vxm_status count_between(const vxm_tile_context *context, float low, float high, double *count)
{
    rules_params params = vxm_rule(context, RULE_COUNT);
    params.low = fmaxf(low, params.low);
    params.high = high;
    return vxm_apply_rule(context, params, count);
}

static vxm_status sum_data(vxm_tile_context *context)
{
    const int type = (int)context->node->info.type;
    vxm_frame_state *frame = vxm_frame_of(context);
    VXM_TRY(vxm_apply_rule(context, vxm_rule(context, RULE_DATA), &frame->total));
    VXM_TRY(vxm_apply_rule(context, vxm_rule(context, RULE_COUNT), &frame->measured));
    if (vxm_type_is_signed(type) || type == VXM_FLOAT32)
        VXM_TRY(count_between(context, -INFINITY, 0, &frame->negative));
    if (type != VXM_FLOAT32 && isinf(vxm_restoration_of(context)->recipe->saturation))
        VXM_TRY(count_between(context, (float)vxm_largest_integer(type), INFINITY, &frame->at_limit));
    return VXM_OK;
}

static const char *fit_name(const vxm_restoration *r)
{
    return r->recipe->method >= VXM_GOLD ? "residual" : "I-divergence";
}

static vxm_phrase subject(const vxm_restoration *r)
{
    return r->channel < 0 ? vxm_phrase_of("%s", vxm_node_origin(r->image))
                          : vxm_phrase_of("channel %" PRId64 " of %s", r->channel, vxm_node_origin(r->image));
}

static void warn_of_data(const vxm_restoration *r, const vxm_frame_state *all, int64_t dark_frames)
{
    vxm_runtime *runtime = r->graph->runtime;
    const double missing = (double)vxm_info_voxels(&r->info) - all->measured;
    if (missing > 0)
        VXM_WARN(
            runtime,
            "%s has %.0f voxels that are NaN, infinite or saturated; they count as not measured, and are filled in",
            subject(r).text, missing);
    if (all->negative > 0 && r->recipe->method != VXM_WIENER && r->recipe->background >= 0)
        VXM_WARN(runtime, "%s has %.0f negative voxels, which count as 0, since light cannot be negative",
                 subject(r).text, all->negative);
    if (all->at_limit > 1)
        VXM_WARN(runtime,
                 "%s has %.0f voxels at the limit of its type. If they are saturated, add --saturation %" PRId64,
                 subject(r).text, all->at_limit, vxm_largest_integer((int)r->image->info.type));
    if (dark_frames)
        VXM_WARN(runtime,
                 "%s has no light above a background of %g in %" PRId64 " of %" PRId64
                 " frames, whose result is all zeros",
                 subject(r).text, r->recipe->background, dark_frames, vxm_info_frames(&r->info));
}

static void conclude(const vxm_node *node)
{
    const vxm_restoration *r = ((const vxm_rule_step *)node->work.state)->of;
    vxm_frame_state all = {0};
    int64_t dark_frames = 0, worse_frames = 0;
    for (const vxm_frame_state *frame = r->frames; frame < r->frames + vxm_info_frames(&r->info); frame++) {
        /* A job may leave out some time points. */
        all.measured += frame->summed ? frame->measured : (double)(r->info.size[0] * r->info.size[1] * r->info.size[2]);
        all.negative += frame->negative;
        all.at_limit += frame->at_limit;
        all.fit = fmax(all.fit, frame->fit);
        all.iterations = VXM_MAX(all.iterations, frame->iterations);
        dark_frames += frame->summed && frame->total == 0;
        worse_frames += frame->iterations && !(frame->fit <= 2 * frame->best_fit + 1e-4);
    }
    warn_of_data(r, &all, dark_frames);
    if (worse_frames)
        VXM_WARN(r->graph->runtime,
                 "the fit to %s grew worse again, so the result is likely poor. Take fewer iterations, or the method "
                 "rl-fast",
                 subject(r).text);
    if (all.iterations)
        vxm_notify(r->graph->runtime, VXM_NOTE, "%s: %d iteration%s, the last at a relative %s of %.3g",
                   subject(r).text, all.iterations, all.iterations > 1 ? "s" : "", fit_name(r), all.fit);
}

static void follow(vxm_restoration *r, int64_t index, int iteration)
{
    vxm_frame_state *frame = &r->frames[index];
    const double fit = frame->total > 0 ? frame->misfit / frame->total : 0;
    frame->stopped = iteration > 0 && fabs(frame->fit - fit) < r->recipe->tolerance * frame->fit;
    frame->stopped |= frame->total == 0;
    frame->iterations = iteration + 1;
    frame->fit = fit;
    frame->best_fit = iteration ? fmin(frame->best_fit, fit) : fit;
    frame->scale = frame->sum > 0 ? frame->total / frame->sum : 1;
    if (index >= r->curve_count)
        return;
    r->curves[index].values[iteration] = (float)fit;
    r->curves[index].count = iteration + 1;
}

static bool goes_on(const vxm_loop *loop, const vxm_box *frames)
{
    vxm_restoration *r = loop->state;
    vxm_runtime *runtime = r->graph->runtime;
    const int64_t channels = r->info.size[VXM_C];
    double worst = 0;
    bool more = false;
    for (int64_t index = frames->first[VXM_T] * channels; index < frames->end[VXM_T] * channels; index++) {
        const vxm_frame_state *frame = &r->frames[index];
        if (!frame->stopped || loop->iteration < frame->iterations)
            follow(r, index, loop->iteration);
        more |= !frame->stopped;
        worst = fmax(worst, frame->fit);
    }
    runtime->activity[0] = '\0';
    vxm_append(runtime->activity, sizeof runtime->activity, "iteration %d of %d, fit %.3g", loop->iteration + 1,
               loop->most_iterations, worst);
    return more;
}

vxm_status vxm_begin_restoration(vxm_restoration *r)
{
    vxm_graph *graph = r->graph;
    vxm_rule_step *step;
    VXM_NEW(&graph->owner, r->frames, vxm_info_frames(&r->info));
    VXM_NEW(&graph->owner, step, 1);
    *step = (vxm_rule_step){r, {1}};
    r->loop = (vxm_loop){.most_iterations = r->recipe->iterations, goes_on, r};
    graph->curve_name = fit_name(r);
    const vxm_work work = {"range",
                           &vxm_rules_kernel,
                           .cost = 24,
                           .state = step,
                           .compute = sum_data,
                           .workspace.words = vxm_term_count,
                           .rows.take = vxm_take_tile_sum,
                           .conclude = conclude};
    return vxm_add_reduction(graph, &work, (vxm_node *[]){r->image, NULL}, &r->data_sums);
}
