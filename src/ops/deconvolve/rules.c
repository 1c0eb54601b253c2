/* Nodes that apply the rules of ops/deconvolve/rules.cl. */
#include "ops/convolve/overlap.cl"
#include "ops/deconvolve/restoration.h"

#include <math.h>

#define TINY 1e-6 /* of the mean */
enum { FETCHED_TERMS = 1024 };

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{RULES_PIECE, 32, 1}, 4 * RULES_PIECE * (int64_t)sizeof(float)};
}

VXM_DECLARE_KERNEL(rules);
#define RULES_KERNEL(variant)                                                                                          \
    {                                                                                                                  \
        VXM_KERNEL(rules, rules_params), cpu_needs, .gpu_name = (variant)                                              \
    }
const vxm_kernel vxm_rules_kernel = RULES_KERNEL("rules_typed");

static const vxm_kernel *kernel_for(const rules_params *params)
{
    static const struct {
        int rule, does;
        vxm_kernel kernel;
    } known[] = {{RULE_MIX, MIX_DOES, RULES_KERNEL("rules_mix")},
                 {RULE_RATIO, RATIO_DOES, RULES_KERNEL("rules_ratio")},
                 {RULE_UPDATE, UPDATE_DOES, RULES_KERNEL("rules_update")}};
    for (int i = 0; i < VXM_COUNT(known); i++) {
        if (known[i].rule == params->rule && known[i].does == params->does)
            return &known[i].kernel;
    }
    return &vxm_rules_kernel;
}

int64_t vxm_term_count(const vxm_node *node, const vxm_box *box)
{
    (void)node;
    return vxm_side(box, VXM_X) * vxm_divide_up(vxm_side(box, VXM_Y), RULES_ROWS) * vxm_side(box, VXM_Z);
}

/* An estimate that starts flat has the data as its input only because a map must have one. */
static vxm_box need_nothing(const vxm_node *node, int input, const vxm_box *box)
{
    (void)node;
    (void)input;
    return (vxm_box){{0, 0, 0, box->first[VXM_C], box->first[VXM_T]}, {1, 1, 1, box->end[VXM_C], box->end[VXM_T]}};
}

vxm_status vxm_add_rule(vxm_restoration *r, vxm_status (*compute)(vxm_tile_context *), vxm_rule_inputs inputs,
                        const vxm_info *info, vxm_node **node)
{
    vxm_node *const named[] = {inputs.data, inputs.estimate, inputs.other};
    vxm_node *all[VXM_MAX_INPUTS + 1] = {inputs.sum ? inputs.summed : r->image};
    int count = inputs.sum ? 1 : 0;
    vxm_rule_step *step;
    VXM_NEW(&r->graph->owner, step, 1);
    step->of = r;
    for (int i = 0; i < VXM_COUNT(named); i++) {
        if (named[i]) {
            all[count++] = named[i];
            step->inputs[i] = count;
        }
    }
    vxm_work work = {r->graph->operation,
                     &vxm_rules_kernel,
                     .cost = 16,
                     .state = step,
                     .reads.need = count ? NULL : need_nothing,
                     .reads.nearby = count > 0,
                     .compute = compute,
                     .workspace.words = inputs.sum ? vxm_term_count : NULL,
                     .rows.take = vxm_take_tile_sum,
                     .after = r->data_sums};
    if (inputs.sum)
        VXM_TRY(vxm_give_taps(r->graph, inputs.sum, &work));
    return vxm_add_map(r->graph, &work, all, info, node);
}

vxm_restoration *vxm_restoration_of(const vxm_tile_context *context)
{
    return ((const vxm_rule_step *)context->node->work.state)->of;
}

vxm_frame_state *vxm_frame_of(const vxm_tile_context *context)
{
    return &vxm_restoration_of(context)->frames[context->frame];
}

bool vxm_has_stopped(const vxm_tile_context *context)
{
    return vxm_frame_of(context)->stopped &&
           vxm_restoration_of(context)->loop.iteration >= vxm_frame_of(context)->iterations;
}

rules_params vxm_rule(const vxm_tile_context *context, int rule)
{
    const vxm_rule_step *step = context->node->work.state;
    const vxm_recipe *recipe = step->of->recipe;
    const vxm_frame_state *frame = vxm_frame_of(context);
    const double mean = frame->total / fmax(frame->measured, 1);
    rules_params params = {rule,
                           (vxm_is_reduction(context->node) ? 0 : WRITES_VALUES) |
                               (context->node->work.taps ? READS_GRID : 0),
                           .row = context->shape.row,
                           .plane = context->shape.plane,
                           .terms = context->shape.floats,
                           .low = nextafterf(-OVERLAP_LARGEST, 0),
                           .high = (float)fmin(recipe->saturation, OVERLAP_LARGEST),
                           .background = (float)recipe->background,
                           .least_datum = recipe->method == VXM_WIENER ? -INFINITY : 0,
                           .least = (float)(TINY * mean),
                           .guard = (float)fmax(TINY * mean, 0x1p-120),
                           .fill = (float)mean};
    for (int i = 0; i < VXM_COUNT(step->inputs); i++)
        params.does |= step->inputs[i] ? 1 << i : 0;
    for (int axis = 0; axis < 3; axis++) {
        params.first[axis] = params.counted_first[axis] = (int32_t)context->box.first[axis];
        params.counted_end[axis] = (int32_t)context->box.end[axis];
        params.extent[axis] = (int32_t)vxm_side(&context->box, axis);
    }
    return params;
}

/* A tile's share of one of a frame's sums. */
typedef struct tile_sum {
    int64_t place; /* in bytes, among the frames' states */
    int64_t is_first;
    double sum;
} tile_sum;

vxm_status vxm_take_tile_sum(vxm_node *node, const void *row)
{
    const tile_sum *own = row;
    vxm_frame_state *frames = ((const vxm_rule_step *)node->work.state)->of->frames;
    double *sum = (double *)((char *)frames + own->place);
    frames[own->place / (int64_t)sizeof *frames].summed = true;
    *sum = own->is_first ? own->sum : *sum + own->sum;
    return VXM_OK;
}

static bool starts_at_origin(const vxm_box *box)
{
    return !box || (box->first[VXM_X] | box->first[VXM_Y] | box->first[VXM_Z]) == 0;
}

static vxm_status add_terms(const vxm_tile_context *context, rules_params params, const double *sum)
{
    float terms[FETCHED_TERMS];
    params.rule = RULE_FOLD;
    params.term_count = vxm_term_count(context->node, &context->box);
    while (params.term_count > FETCHED_TERMS) {
        const int64_t left = vxm_divide_up(params.term_count, RULES_FOLD);
        VXM_TRY(vxm_launch_items(context, &params, (int64_t[]){left, 1, 1}, 8.0 * RULES_FOLD));
        params.term_count = left;
    }
    VXM_TRY(vxm_fetch(context, params.terms, params.term_count, terms));
    tile_sum own = {(const char *)sum - (const char *)vxm_restoration_of(context)->frames,
                    .is_first = starts_at_origin(&context->tile) && starts_at_origin(context->share)};
    for (int64_t i = 0; i < params.term_count; i++)
        own.sum += terms[i];
    return vxm_contribute(context, &own, sizeof own);
}

vxm_status vxm_apply_rule(const vxm_tile_context *context, rules_params params, double *sum)
{
    const vxm_rule_step *step = context->node->work.state;
    const int64_t items[] = {params.extent[0], vxm_divide_up(params.extent[1], RULES_ROWS), params.extent[2]};
    vxm_tile_context own = *context;
    for (int i = 0; i < VXM_COUNT(step->inputs); i++) {
        const int from = VXM_MAX(step->inputs[i] - 1, 0);
        own.launch.in[i] = context->launch.in[from];
        own.launch.tile.in[i] = context->launch.tile.in[from];
    }
    own.launch.tile.in[0].type =
        (int32_t)step->of->image->info.type; /* so that one compiled variant serves all rules */
    own.launch.tile.out.type = VXM_FLOAT32;
    params.does |= sum ? WRITES_TERMS : 0;
    own.launch.kernel = kernel_for(&params);
    VXM_TRY(vxm_launch_items(&own, &params, items, 32.0 * RULES_ROWS));
    own.launch.kernel = &vxm_rules_kernel;
    return sum ? add_terms(&own, params, sum) : VXM_OK;
}

vxm_status vxm_pass_on(const vxm_tile_context *context)
{
    rules_params params = vxm_rule(context, RULE_MIX);
    params.does = READS_ESTIMATE | WRITES_VALUES;
    params.a = 1;
    params.least = 0;
    return vxm_apply_rule(context, params, NULL);
}

static vxm_status fill_data(vxm_tile_context *context)
{
    return vxm_apply_rule(context, vxm_rule(context, RULE_DATA), NULL);
}

vxm_status vxm_add_filled_data(vxm_restoration *r, vxm_node **node)
{
    return vxm_add_rule(r, fill_data, (vxm_rule_inputs){.data = r->image}, &r->info, node);
}
