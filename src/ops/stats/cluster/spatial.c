/* The nodes that score maps, and their tables. */
#include "base/elementary.h"
#include "ops/measure/statistics.h"
#include "ops/stats/cluster/clusters.h"

#include <inttypes.h>
#include <math.h>

/* The table's sums are scaled down by this, so that none of their products with a size overflows. */
#define SUM_SCALE 0x1p96
/* Outside this range, a step's heights are left to the host's doubles. */
#define WIDEST_STEP 0x1p60
enum { MOST_VOXELS = 1 << 30, STEP_WORDS = sizeof(tree_step) / sizeof(uint32_t) };

double vxm_step_of(const vxm_node *node, const vxm_scoring_rule *rule, int64_t frame, int64_t y)
{
    const vxm_scoring *scoring = &rule->scoring;
    if (!node->work.after)
        return rule->params.kind == TREE_STEPPED ? scoring->steps[y % scoring->step_count] : 0;
    const vxm_summary *summary = &vxm_summaries_of(node->work.after)[frame];
    return summary->count ? fmax(summary->greatest, scoring->two_sided ? -summary->least : 0) / scoring->step_count : 0;
}

static uint32_t first_key(double bound, bool or_equal)
{
    const int64_t key = vxm_first_key(bound, or_equal, VXM_FLOAT32);
    return key > UINT32_MAX ? TREE_NONE : (uint32_t)VXM_MAX(key - VXM_SIGN_BIT, 0) + 1;
}

tree_step vxm_tree_step(const vxm_scoring_rule *rule, double step)
{
    const vxm_scoring *scoring = &rule->scoring;
    tree_step made = {TREE_NONE, TREE_NONE, .unit = {1, 1}};
    if (rule->params.kind != TREE_STEPPED) {
        made.lowest =
            scoring->kind == VXM_BY_TFCE ? first_key(0, false) : first_key(scoring->threshold, scoring->inclusive);
    } else if (step >= 1 / WIDEST_STEP && step <= WIDEST_STEP) {
        made.high = (float)step;
        made.low = (float)(step - made.high);
        made.inverse = (float)(1 / step);
        made.lowest = first_key(tree_height(&made, 1), false);
        made.deepest = first_key(tree_height(&made, TREE_LEVELS + 1), true);
        const double unit = vxm_pow(step, scoring->height_power + 1) * SUM_SCALE;
        made.unit[0] = ldexpf(1, VXM_MAX(VXM_MIN(ilogb(unit) / 2, 126), -126));
        made.unit[1] = (float)fmin(unit / made.unit[0], 0x1p127);
    } else if (step > 0 && isfinite(step)) {
        made.lowest = first_key(0, false);
        made.deepest = 0;
    }
    return made;
}

/* The table of a whole image, whose step follows from each frame. */
static void fill_table(const vxm_node *node, int64_t frame, void *table)
{
    const vxm_scorer *scorer = node->work.state;
    const tree_step step = vxm_tree_step(scorer->rules, vxm_step_of(node, scorer->rules, frame, 0));
    memcpy(table, scorer->table, (size_t)node->work.constants.bytes);
    memcpy((uint32_t *)table + scorer->rules->params.steps, &step, sizeof step);
}

static void warn_of_blanks(const vxm_node *node)
{
    const vxm_scoring_rule *rule = ((const vxm_scorer *)node->work.state)->rules;
    int64_t blank = 0;
    for (int64_t frame = 0; frame < vxm_info_frames(&node->info); frame++)
        blank += vxm_frame_was_run(node, frame) && !(vxm_step_of(node, rule, frame, 0) > 0);
    if (blank)
        VXM_WARN(node->graph->runtime,
                 "tfce gives only zeros for %" PRId64 " of the %" PRId64 " frames of %s, which have no finite value %s",
                 blank, vxm_info_frames(&node->info), vxm_node_origin(node),
                 rule->scoring.two_sided ? "but 0" : "above 0. To enhance negative values, use two-sided");
}

static vxm_status check_scoring(vxm_runtime *runtime, const vxm_scoring *scoring)
{
    const double height = scoring->height_power, extent = scoring->extent_power;
    if (scoring->neighbours != 6 && scoring->neighbours != 18 && scoring->neighbours != 26)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "a voxel has 6, 18 or 26 neighbours, not %d", scoring->neighbours);
    if (scoring->kind != VXM_BY_TFCE && !(scoring->threshold >= 0))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "the cluster threshold is %g, but must be 0 or more. To find negative effects, negate the "
                        "contrast or test both sides",
                        scoring->threshold);
    if (scoring->kind == VXM_BY_TFCE &&
        !(height >= 0 && height <= VXM_MOST_HEIGHT_POWER && extent >= 0 && extent <= VXM_MOST_EXTENT_POWER))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "TFCE has H = %g and E = %g, but H must be from 0 to %d and E from 0 to %d. The usual values "
                        "are 2 and 0.5",
                        height, extent, VXM_MOST_HEIGHT_POWER, VXM_MOST_EXTENT_POWER);
    return VXM_OK;
}

/* Neighbouring rows share a border, as do planes. The CPU reads and writes up to a vector past the end. */
static vxm_status shape_grid(vxm_runtime *runtime, const vxm_box *box, int64_t voxels, int spacing, tree_params *shape)
{
    const int64_t width = vxm_side(box, VXM_X), height = vxm_side(box, VXM_Y), depth = vxm_side(box, VXM_Z);
    const double row = (double)width + 1, plane = row * ((double)height + 1);
    const double cells = plane * ((double)depth * spacing + 2) + row + 64;
    if (voxels > MOST_VOXELS || cells > INT32_MAX - 64)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "a map of %" PRId64 " voxels within %" PRId64 "x%" PRId64 "x%" PRId64
                        " is past the limit for clusters and TFCE, which is 2^30 voxels, in a box that has under 2^31 "
                        "with its border. Crop or resample it",
                        voxels, width, height, depth);
    *shape = (tree_params){.voxels = (int32_t)voxels,
                           .room = (int32_t)vxm_round_up(voxels + 16, 32),
                           .width = (int32_t)width,
                           .height = (int32_t)height,
                           .row = (int32_t)row,
                           .plane = (int32_t)plane,
                           .z_stride = (int32_t)plane * spacing,
                           .grid = (int32_t)vxm_round_up((int64_t)cells, 32)};
    return VXM_OK;
}

/* Adds its part of the table to `words`. */
static vxm_status make_rule(vxm_graph *graph, const vxm_scoring *scoring, vxm_scoring_rule *rule, int64_t *words)
{
    tree_params *params = &rule->params;
    VXM_TRY(check_scoring(graph->runtime, scoring));
    rule->scoring = *scoring;
    params->kind = scoring->kind == VXM_BY_EXTENT ? TREE_EXTENT
                   : scoring->kind == VXM_BY_MASS ? TREE_MASS
                   : scoring->step_count          ? TREE_STEPPED
                                                  : TREE_RANKED;
    params->two_sided = scoring->two_sided;
    params->corners = scoring->neighbours == 26;
    params->extent_power = scoring->kind == VXM_BY_TFCE ? (float)scoring->extent_power : 1;
    params->step_count = params->kind == TREE_STEPPED && scoring->steps ? scoring->step_count : 1;
    for (int bit = 0; bit < 27; bit++)
        params->neighbours |= (uint32_t)(tree_axes(bit) <= 1 + (scoring->neighbours > 6) + params->corners) << bit;
    params->sums = *words;
    params->steps = params->sums + 2 * (TREE_LEVELS + 1);
    *words = vxm_round_up(params->steps + (int64_t)STEP_WORDS * params->step_count, 32);
    if (params->kind == TREE_STEPPED && scoring->steps) {
        double *steps;
        VXM_NEW(&graph->owner, steps, scoring->step_count);
        rule->scoring.steps = memcpy(steps, scoring->steps, (size_t)scoring->step_count * sizeof *steps);
    }
    return VXM_OK;
}

static void tabulate(vxm_scoring_rule *rule, uint32_t *table)
{
    const tree_params *params = &rule->params;
    for (int level = 1; level <= TREE_LEVELS && params->kind == TREE_STEPPED; level++) {
        rule->sums[level] = rule->sums[level - 1] + vxm_pow(level, rule->scoring.height_power);
        const double sum = rule->sums[level] / SUM_SCALE;
        table[params->sums + 2 * level] = vxm_float_bits((float)sum);
        table[params->sums + 2 * level + 1] = vxm_float_bits((float)(sum - (float)sum));
    }
    for (int i = 0; i < params->step_count; i++) {
        const bool given = params->kind == TREE_STEPPED && rule->scoring.steps;
        const tree_step step = vxm_tree_step(rule, given ? rule->scoring.steps[i] : 0);
        memcpy(table + params->steps + (int64_t)STEP_WORDS * i, &step, sizeof step);
    }
}

/* Without a support, each frame is one map. */
static vxm_status add_scorer(vxm_graph *graph, const vxm_support *support, const vxm_scoring *scorings, int count,
                             bool peaks, vxm_node *maps, vxm_node **node)
{
    vxm_info info = vxm_info_as(maps, VXM_FLOAT32, VXM_INTENSITIES);
    const vxm_box box = support ? vxm_support_box(support) : vxm_box_of(info.size);
    tree_params shape;
    vxm_scorer *scorer;
    int64_t words = 0;
    VXM_TRY(shape_grid(graph->runtime, &box, support ? support->count : vxm_box_voxels(&box) / vxm_box_frames(&box),
                       scorings->by_plane ? 2 : 1, &shape));
    VXM_NEW(&graph->owner, scorer, 1);
    VXM_NEW(&graph->owner, scorer->rules, count);
    scorer->count = count;
    for (int i = 0; i < count; i++) {
        scorer->rules[i].params = shape;
        VXM_TRY(make_rule(graph, &scorings[i], &scorer->rules[i], &words));
    }
    const int64_t table_words = words + (support ? support->count : 0);
    VXM_NEW(&graph->owner, scorer->table, table_words);
    for (int i = 0; i < count; i++) {
        tree_params *params = &scorer->rules[i].params;
        params->cells = support ? words : 0;
        params->column = peaks ? i : -1;
        params->keeps_sign = !support && params->two_sided;
        tabulate(&scorer->rules[i], scorer->table);
    }
    if (support)
        vxm_support_cells(support, &box, tree_cell_at(&shape, 0, 0, 0), shape.row, shape.plane, scorer->table + words);

    vxm_work work = {peaks                           ? "cluster peaks"
                     : scorings->kind == VXM_BY_TFCE ? "tfce"
                                                     : "clusters",
                     .state = scorer, .reads.whole = {true, !support, !support},
                     .constants.bytes = table_words * (int64_t)sizeof(uint32_t), .constants.data = scorer->table};
    vxm_plan_trees(scorer, &work);
    if (!support && scorer->rules->params.kind == TREE_STEPPED && !scorings->steps) {
        VXM_TRY(vxm_add_summary(graph, &(vxm_scope){maps, false, {-INFINITY, INFINITY}}, NULL, &work.after));
        work.constants.fill = fill_table;
        work.conclude = warn_of_blanks;
    }
    info.size[VXM_X] = peaks ? count : info.size[VXM_X];
    return vxm_add_map(graph, &work, (vxm_node *[]){maps, NULL}, &info, node);
}

vxm_status vxm_add_scores(vxm_graph *graph, const vxm_support *support, const vxm_scoring *scoring, vxm_node *maps,
                          vxm_node **scores)
{
    return add_scorer(graph, support, scoring, 1, false, maps, scores);
}

vxm_status vxm_add_peaks(vxm_graph *graph, const vxm_support *support, const vxm_scoring *scorings, int count,
                         vxm_node *maps, vxm_node **peaks)
{
    return add_scorer(graph, support, scorings, count, true, maps, peaks);
}

vxm_status vxm_add_image_scores(vxm_graph *graph, const vxm_scoring *scoring, vxm_node *image, vxm_node **scores)
{
    return add_scorer(graph, NULL, scoring, 1, false, image, scores);
}
