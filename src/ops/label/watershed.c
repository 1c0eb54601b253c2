/* The seeded watershed, in three floods that are each free of order: the least height that a path from a seed must
 * cross; the steps across each plateau of that cost; and the lowest label among the neighbours that were flooded first.
 */
#include "ops/label/watershed.h"
#include "ops/operation.h"

#include "ops/label/basins.cl"
#include "ops/label/components.h"
#include "ops/label/flood.cl"
#include "ops/label/frontier.h"
#include "ops/label/labels.h"

/* One would do; more lets a path wander over a seam and back within one sweep. */
enum { HALO = 4 };
enum { WORD_LAUNCHES_BETWEEN_LOOKS = 4, LIST_LAUNCHES_BETWEEN_LOOKS = 16, MOST_LIST_ITEMS = 1 << 20 };

VXM_DECLARE_KERNEL(basins);
VXM_DECLARE_KERNEL(flood);
static const vxm_kernel basins_kernel = {VXM_KERNEL(basins, basins_params)};
static const vxm_kernel flood_kernel = {VXM_KERNEL(flood, flood_params)};

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    return vxm_field_words(node, box, 1);
}

static int64_t list_room(const vxm_node *node, const vxm_box *box)
{
    const vxm_box around = vxm_node_need(node, 1, box, false);
    return vxm_box_voxels(&around) / 32 + 1;
}

static int64_t gpu_workspace_words(const vxm_node *node, const vxm_box *box)
{
    return workspace_words(node, box) + FLOOD_COUNTS + 2 * list_room(node, box);
}

/* The frontier's queue has room to grow. */
static int64_t queue_length(const vxm_node *node, const vxm_box *box)
{
    const vxm_box around = vxm_node_need(node, 1, box, false);
    const vxm_bit_grid grid = vxm_grid_of(&around);
    return 4 * vxm_thin_frontier(&grid);
}

static int64_t cpu_workspace_words(const vxm_node *node, const vxm_box *box)
{
    return workspace_words(node, box) + 3 * queue_length(node, box);
}

/* The flags say which voxels are still to make offers, so the queue may be dropped whenever it is full. */
static vxm_status follow_frontier(const vxm_tile_context *context, const flood_params *params)
{
    const vxm_field *field = &params->field;
    const vxm_call call = vxm_call_on_host(context);
    uint32_t *flags = call.partial + FIELD_HEADER_WORDS;
    vxm_frontier queue = {(vxm_voxel *)(call.partial + workspace_words(context->node, &context->box)), 0,
                          queue_length(context->node, &context->box)};
    if (!vxm_list_bits(&field->grid, flags, NULL, vxm_thin_frontier(&field->grid), &queue))
        return VXM_OK;
    for (int64_t taken = 0; taken < queue.count && queue.count - taken + 26 <= queue.room; taken++) {
        const vxm_voxel own = queue.voxels[taken % queue.room];
        uint32_t *word = &flags[vxm_word_at(&field->grid, own.x / 32, own.y, own.z)];
        if (!(*word >> own.x % 32 & 1))
            continue;
        *word &= ~(1U << own.x % 32);
        const uint32_t state = *vxm_field_at(&call, field, own.x, own.y, own.z);
        const uint32_t terms =
            ((const uint32_t *)call.in[0])[vxm_field_index(field, call.tile.in, own.x, own.y, own.z)];
        for (int near = 0; near < 27; near++) {
            vxm_voxel next;
            if (flood_is_neighbour(near, params->connectivity) && vxm_neighbour(&field->grid, own, near, &next) &&
                make_offer(&call, params, state, terms, near, next.x, next.y, next.z))
                queue.voxels[queue.count++ % queue.room] = next;
        }
        if (taken % 65536 == 0)
            VXM_TRY(vxm_check_tile_cancelled(context));
    }
    return VXM_OK;
}

static vxm_status flood_on_cpu(const vxm_tile_context *context, flood_params *params)
{
    vxm_field *field = &params->field;
    for (uint32_t busy = 0; busy == field->step;) {
        field->step++;
        VXM_TRY(vxm_launch_words(context, params, &field->grid, 2000));
        if (field->step % VXM_FRONTIER_INTERVAL == 0)
            VXM_TRY(follow_frontier(context, params));
        VXM_TRY(vxm_field_last_busy(context, &busy));
    }
    return VXM_OK;
}

static vxm_status fetch_next_count(const vxm_tile_context *context, const flood_params *params, uint32_t *count)
{
    return vxm_fetch(context, params->lists + (params->field.step + 1) % FLOOD_COUNTS, 1, count);
}

static vxm_status follow_lists(const vxm_tile_context *context, flood_params *params, uint32_t count)
{
    params->walk = FLOOD_BY_LIST;
    while (count > 0 && count <= (uint32_t)params->room) {
        params->items = (int32_t)VXM_MIN(VXM_MIN(4 * (int64_t)count + 4096, params->room), MOST_LIST_ITEMS);
        for (int i = 0; i < LIST_LAUNCHES_BETWEEN_LOOKS; i++) {
            params->field.step++;
            VXM_TRY(vxm_launch_items(context, params, (int64_t[]){params->items, 1, 1}, 2000));
        }
        VXM_TRY(fetch_next_count(context, params, &count));
    }
    return VXM_OK;
}

static vxm_status flood_on_gpu(const vxm_tile_context *context, flood_params *params)
{
    params->lists = workspace_words(context->node, &context->box);
    params->room = (int32_t)list_room(context->node, &context->box);
    for (int near = 0; near < 27; near++)
        params->neighbours |= (uint32_t)flood_is_neighbour(near, params->connectivity) << near;
    for (;;) {
        uint32_t count;
        params->walk = FLOOD_LISTING;
        VXM_TRY(vxm_clear(context, params->lists, FLOOD_COUNTS));
        VXM_TRY(vxm_launch_words(context, params, &params->field.grid, 200));
        VXM_TRY(fetch_next_count(context, params, &count));
        if (count == 0)
            return VXM_OK;
        VXM_TRY(follow_lists(context, params, count));
        params->walk = FLOOD_BY_WORDS;
        for (int i = 0; i < WORD_LAUNCHES_BETWEEN_LOOKS && count > (uint32_t)params->room; i++) {
            params->field.step++;
            VXM_TRY(vxm_launch_words(context, params, &params->field.grid, 2000));
        }
    }
}

static vxm_status flood_tile(vxm_tile_context *context)
{
    const flood_params *asked = context->node->work.params;
    flood_params params = {.phase = FLOOD_START, .connectivity = asked->connectivity};
    VXM_TRY(vxm_field_open(context, 1, &params.field));
    VXM_TRY(vxm_launch_words(context, &params, &params.field.grid, 200));
    params.phase = asked->phase;
    VXM_TRY(context->on_gpu ? flood_on_gpu(context, &params) : flood_on_cpu(context, &params));
    return vxm_field_close(context, &params.field);
}

typedef struct watershed {
    vxm_graph *graph;
    vxm_info info;
    int connectivity;
} watershed;

static void specialise_basins(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions)
{
    const basins_params *params = node->work.params;
    vxm_use_voxelwise_variant(kernel);
    vxm_add_text(definitions, "#define VXM_FIX_PARAMS fixed = (basins_params){%d, %d, %d};", params->phase,
                 node->work.reads.halo[VXM_X] ? params->connectivity : 0,
                 params->phase == BASINS_HEIGHTS && params->masked);
    if (node->input_count > 1)
        vxm_add_text(definitions, " call.tile.in[1].type = %d;", node->inputs[1]->info.type);
    vxm_add_text(definitions, "\n");
}

static vxm_status add_basins(const watershed *w, int phase, vxm_node *const *inputs, vxm_node **node)
{
    const int64_t halo = phase == BASINS_SEED_STEPS || phase == BASINS_SOURCES;
    basins_params *params;
    VXM_NEW(&w->graph->owner, params, 1);
    *params = (basins_params){phase, w->connectivity, .masked = inputs[1] != NULL};
    const vxm_work work = {"watershed",
                           &basins_kernel,
                           params,
                           .cost = halo ? 60 * w->connectivity : 10,
                           .specialise = specialise_basins,
                           .reads.halo = {halo, halo, halo}};
    return vxm_add_map(w->graph, &work, inputs, &w->info, node);
}

/* Floods from the start that a map makes of two inputs. */
static vxm_status add_flood(const watershed *w, int phase, vxm_node *terms, int start_phase, vxm_node *const *from,
                            vxm_node **node)
{
    static const char *const names[] = {"flood costs", "flood steps", "flood labels"};
    flood_params *params;
    vxm_node *start;
    VXM_NEW(&w->graph->owner, params, 1);
    *params = (flood_params){.phase = phase, .connectivity = w->connectivity};
    const vxm_work work = {names[phase],
                           &flood_kernel,
                           params,
                           .cost = 400,
                           .reads.halo = {HALO, HALO, HALO},
                           .compute = flood_tile,
                           .workspace.words = gpu_workspace_words,
                           .workspace.cpu_words = cpu_workspace_words,
                           .schedule.iterates = true};
    VXM_TRY(add_basins(w, start_phase, from, &start));
    return vxm_add_map(w->graph, &work, (vxm_node *[]){terms, start, NULL}, &w->info, node);
}

vxm_status vxm_watershed(vxm_graph *graph, vxm_node *image, vxm_node *seeds, vxm_node *mask, int connectivity,
                         vxm_node **result)
{
    watershed w = {graph, vxm_info_as(image, VXM_UINT32, VXM_LABELS), connectivity};
    vxm_node *heights, *costs, *steps, *sources, *labels;
    VXM_TRY(vxm_match_size(image, seeds, "the image of seeds", &w.info));
    if (mask)
        VXM_TRY(vxm_match_size(image, mask, "the mask", &w.info));
    if (seeds->info.kind == VXM_MASK)
        VXM_WARN(graph->runtime,
                 "the seeds of watershed are a mask, so every basin gets label 1; put them through label first");
    VXM_TRY(vxm_as_labels(graph, seeds, &seeds));
    VXM_TRY(add_basins(&w, BASINS_HEIGHTS, (vxm_node *[]){image, mask, NULL}, &heights));
    VXM_TRY(add_flood(&w, FLOOD_COSTS, heights, BASINS_SEED_COSTS, (vxm_node *[]){heights, seeds, NULL}, &costs));
    VXM_TRY(add_flood(&w, FLOOD_STEPS, costs, BASINS_SEED_STEPS, (vxm_node *[]){costs, seeds, NULL}, &steps));
    VXM_TRY(add_basins(&w, BASINS_SOURCES, (vxm_node *[]){costs, seeds, steps, NULL}, &sources));
    VXM_TRY(add_flood(&w, FLOOD_LABELS, sources, BASINS_SEED_LABELS, (vxm_node *[]){costs, seeds, NULL}, &labels));
    return add_basins(&w, BASINS_LABELS, (vxm_node *[]){labels, NULL}, result);
}

static vxm_status build_watershed(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const int connectivity =
        vxm_arg_connectivity(args) + (vxm_arg_by_plane(args) && image->info.size[VXM_Z] > 1 ? FLOOD_BY_PLANE : 0);
    return vxm_watershed(graph, image, args->inputs[1].node, vxm_arg_of(args, "mask")->node, connectivity, result);
}

const vxm_operation vxm_op_watershed = {
    .name = "watershed",
    .category = VXM_SEGMENTATION,
    .summary = "Flood an image from labelled seeds, lowest values first",
    .details =
        "Each voxel takes the label of the neighbour that the flood reaches first, as in scikit-image. Plateaus are "
        "shared by distance, and an exact tie goes to the lowest label. Voxels that are outside the mask, NaN, or "
        "cut off from every seed stay 0. The result is uint32. To split touching objects, flood their negated "
        "distance map.",
    .example = "watershed gradient.tif seeds.tif cells.tif --mask tissue.tif",
    .inputs =
        (const vxm_param[]){VXM_INPUT_IMAGE,
                            {"seeds", VXM_LABELS_VALUE, .help = "The labels that grow"},
                            {"mask", VXM_IMAGE_VALUE, "Flood only where this is not 0", .named = true, .usual = true},
                            {0}},
    .outputs = vxm_labels_output,
    .params = (const vxm_param[]){VXM_PARAM_CONNECTIVITY("6"), {0}},
    .revised = true,
    .build = build_watershed,
};
