/* The launches that label one tile, and the record of its components. */
#include "ops/label/components.h"

#include "kernels/bits.h"
#include "ops/label/components.cl"

#include <inttypes.h>

enum { MOST_LEVELS = 8, FETCHED_FIRSTS = 4096 };

VXM_DECLARE_KERNEL(components);
static const vxm_kernel kernel = {VXM_KERNEL(components, components_params)};
static const vxm_kernel paint_kernel = {VXM_KERNEL(components, components_params), .gpu_name = "components_paint",
                                        .gpu_grid = vxm_unpacking_grid};

/* Counts, and the levels of their sums. */
static int64_t with_sums(int64_t counts)
{
    return counts + counts / 31 + MOST_LEVELS;
}

/* Returns the words that it takes. */
static int64_t lay_out(const vxm_parts *parts, const vxm_box *box, components_params *params)
{
    *params = (components_params){vxm_grid_of(box), .connectivity = parts->how.connectivity,
                                  .flip = parts->how.background ? UINT32_MAX : 0, .marked = parts->how.marked};
    for (int axis = 0; axis < 3; axis++)
        params->joins[axis] = !parts->how.apart[axis];
    const bool gaps = params->joins[VXM_X] && !parts->how.by_value; /* between runs */
    const int64_t runs = vxm_divide_up(vxm_side(box, VXM_X), 1 + gaps) * vxm_side(box, VXM_Y) * vxm_side(box, VXM_Z);
    const int64_t words = vxm_grid_words(&params->grid);
    params->continued = parts->how.by_value ? words : 0;
    params->run_counts = params->continued + words;
    params->roots = params->run_counts + with_sums(words);
    params->root_counts = params->roots + vxm_divide_up(runs, 32);
    params->parents = params->root_counts + with_sums(vxm_divide_up(runs, 32));
    return params->parents + runs;
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    components_params params;
    return lay_out(node->work.state, box, &params);
}

static vxm_status for_words(const vxm_tile_context *context, components_params *params, int phase, double cost)
{
    params->phase = phase;
    return vxm_launch_words(context, params, &params->grid, cost);
}

static vxm_status for_items(const vxm_tile_context *context, components_params *params, int phase, int64_t items,
                            int each)
{
    params->phase = phase;
    params->items = (int32_t)items;
    return vxm_launch_items(context, params, (int64_t[]){vxm_divide_up(items, each), 1, 1}, 20 + 8 * each);
}

/* Makes each count the sum of those before it. */
static vxm_status accumulate(const vxm_tile_context *context, components_params *params, int64_t at, int64_t count,
                             uint32_t *total)
{
    int64_t places[MOST_LEVELS + 1] = {at}, counts[MOST_LEVELS + 1] = {count};
    int top = 0;
    *total = 0;
    if (count == 0)
        return VXM_OK;
    do {
        params->level = places[top];
        params->upper = places[top + 1] = places[top] + counts[top];
        counts[top + 1] = vxm_divide_up(counts[top], 32);
        VXM_TRY(for_items(context, params, COMPONENTS_SUM, counts[top], 32));
    } while (counts[++top] > 1);
    for (int level = top - 1; level >= 0; level--) {
        params->level = places[level];
        params->upper = places[level + 1];
        VXM_TRY(for_items(context, params, COMPONENTS_SPREAD, counts[level], 32));
    }
    return vxm_fetch(context, places[top], 1, total);
}

static vxm_status find_components(const vxm_tile_context *context, components_params *params, uint32_t *runs,
                                  uint32_t *count)
{
    VXM_TRY(for_words(context, params, COMPONENTS_PACK, 200));
    VXM_TRY(for_words(context, params, COMPONENTS_COUNT, 20));
    VXM_TRY(accumulate(context, params, params->run_counts, vxm_grid_words(&params->grid), runs));
    VXM_TRY(for_items(context, params, COMPONENTS_START, *runs, 1));
    VXM_TRY(for_words(context, params, COMPONENTS_JOIN, 1000));
    VXM_TRY(for_items(context, params, COMPONENTS_FLATTEN, *runs, 1));
    VXM_TRY(for_items(context, params, COMPONENTS_ROOTS, *runs, 32));
    return accumulate(context, params, params->root_counts, vxm_divide_up(*runs, 32), count);
}

static vxm_status record_parts(const vxm_tile_context *context, components_params *params, uint32_t count)
{
    const vxm_parts *parts = context->node->work.state;
    const int64_t *size = context->node->info.size;
    const vxm_bit_grid *grid = &params->grid;
    uint32_t firsts[FETCHED_FIRSTS];
    VXM_TRY(for_words(context, params, COMPONENTS_FIRSTS, 100));
    for (uint32_t i = 0; i < count; i++) {
        if (i % FETCHED_FIRSTS == 0)
            VXM_TRY(vxm_fetch(context, params->parents + i, VXM_MIN(count - i, FETCHED_FIRSTS), firsts));
        const int first = (int)firsts[i % FETCHED_FIRSTS];
        const int64_t x = grid->first[VXM_X] + first % grid->side[VXM_X];
        const int64_t y = grid->first[VXM_Y] + first / grid->side[VXM_X] % grid->side[VXM_Y];
        const int64_t z = grid->first[VXM_Z] + first / grid->side[VXM_X] / grid->side[VXM_Y];
        const int64_t order =
            parts->how.x_slowest ? (x * size[VXM_Y] + y) * size[VXM_Z] + z : (z * size[VXM_Y] + y) * size[VXM_X] + x;
        const vxm_part part = {(uint32_t)context->frame, (uint32_t)(order >> 32), .order_low = (uint32_t)order};
        VXM_TRY(vxm_contribute(context, &part, sizeof part));
    }
    return VXM_OK;
}

static vxm_status begin_parts(vxm_node *node)
{
    ((vxm_parts *)node->work.state)->last_frame = -1;
    return VXM_OK;
}

/* Parts come in the order of their labels, frame after frame. */
static vxm_status take_part(vxm_node *node, const void *row)
{
    vxm_parts *parts = node->work.state;
    vxm_part part = *(const vxm_part *)row;
    const int64_t before = vxm_table_rows(vxm_node_rows(node));
    if (parts->last_frame != part.frame)
        parts->first_rows[parts->last_frame = part.frame] = before;
    part.parent = (uint32_t)(before - parts->first_rows[part.frame] + 1);
    return vxm_table_append(vxm_node_rows(node), 1, &part);
}

/* Tiles come in order, so the one in the corner starts a frame. */
static void start_frame(const vxm_tile_context *context, vxm_parts *parts)
{
    for (int axis = 0; axis < 3; axis++) {
        if (context->box.first[axis] != (context->share ? context->share->first[axis] : 0))
            return;
    }
    parts->final = vxm_is_whole_frame(context->node, &context->box) && !parts->how.x_slowest && !context->share;
    parts->counts[context->frame] = 0;
}

static vxm_status compute(vxm_tile_context *context)
{
    vxm_parts *parts = context->node->work.state;
    components_params params;
    uint32_t runs, count;
    start_frame(context, parts);
    lay_out(parts, &context->box, &params);
    VXM_TRY(find_components(context, &params, &runs, &count));
    params.base = (uint32_t)parts->counts[context->frame];
    parts->counts[context->frame] += count;
    if (parts->counts[context->frame] > UINT32_MAX)
        return VXM_FAIL(context->runtime, VXM_ERROR_INPUT,
                        "%s has more objects, counting each tile's share of one, than the limit of %" PRIu32
                        ". Remove noise first, or label it in parts",
                        vxm_node_origin(context->node), UINT32_MAX);
    if (parts->final && parts->only_counting)
        return VXM_OK;
    VXM_TRY(for_items(context, &params, COMPONENTS_NUMBER, runs, 1));
    params.phase = COMPONENTS_PAINT;
    vxm_tile_context painting = *context;
    painting.launch.kernel = &paint_kernel;
    VXM_TRY(vxm_launch_voxels(&painting, &params, 20));
    return parts->final ? VXM_OK : record_parts(context, &params, count);
}

vxm_status vxm_label_tiles(vxm_graph *graph, vxm_node *mask, vxm_parts *parts, vxm_node **node)
{
    const vxm_work work = {"label tiles",
                           &kernel,
                           .cost = 60,
                           .state = parts,
                           .compute = compute,
                           .workspace.words = workspace_words,
                           .rows = {sizeof(vxm_part), begin_parts, .take = take_part},
                           .schedule.once = true,
                           .schedule.numbers_rows = true,
                           .schedule.seam_seconds = parts->how.by_value ? 1e-8 : 0};
    const vxm_info info = vxm_info_as(mask, VXM_UINT32, VXM_LABELS);
    VXM_NEW(&graph->owner, parts->first_rows, vxm_info_frames(&info));
    if (!parts->counts)
        VXM_NEW(&graph->owner, parts->counts, vxm_info_frames(&info));
    return vxm_add_map(graph, &work, (vxm_node *[]){mask, NULL}, &info, node);
}
