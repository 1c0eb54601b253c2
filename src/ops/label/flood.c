/* The host's side of a flood: the launches and the lists that take one tile to its fixed point. */
#include "ops/label/flood.h"

#include "ops/label/frontier.h"

/* One would do; more lets a path wander over a seam and back within one sweep. */
enum { HALO = 4 };
enum { WORD_LAUNCHES_BETWEEN_LOOKS = 4, LIST_LAUNCHES_BETWEEN_LOOKS = 16, MOST_LIST_ITEMS = 1 << 20 };

VXM_DECLARE_KERNEL(flood);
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
    if (asked->dense && vxm_runs_on_host(context))
        VXM_TRY(vxm_scan_costs(context, &params));
    else
        VXM_TRY(vxm_launch_words(context, &params, &params.field.grid, 200));
    params.phase = asked->phase;
    VXM_TRY(context->on_gpu ? flood_on_gpu(context, &params) : flood_on_cpu(context, &params));
    return vxm_field_close(context, &params.field);
}

vxm_status vxm_add_flood(vxm_graph *graph, flood_params asked, vxm_node *terms, vxm_node *start, vxm_node **node)
{
    static const char *const names[] = {"flood costs", "flood steps", "flood labels"};
    flood_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params = asked;
    const vxm_work work = {names[asked.phase],
                           &flood_kernel,
                           params,
                           .cost = 400,
                           .reads.halo = {HALO, HALO, HALO},
                           .compute = flood_tile,
                           .workspace.words = gpu_workspace_words,
                           .workspace.cpu_words = cpu_workspace_words,
                           .schedule.iterates = true};
    return vxm_add_map(graph, &work, (vxm_node *[]){terms, start, NULL}, &start->info, node);
}
