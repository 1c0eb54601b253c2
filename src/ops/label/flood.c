/* The host's side of a flood: the launches and the lists that take one tile to its fixed point. */
#include "ops/label/flood.h"

#include "ops/label/flood_lines.cl"
#include "ops/label/frontier.h"

/* One would do; more lets a path wander over a seam and back within one sweep. */
enum { HALO = 4 };
enum { WORD_LAUNCHES_BETWEEN_LOOKS = 4, LIST_LAUNCHES_BETWEEN_LOOKS = 16, MOST_LIST_ITEMS = 1 << 20 };

VXM_DECLARE_KERNEL(flood);
static const vxm_kernel flood_kernel = {VXM_KERNEL(flood, flood_params)};

extern const char vxm_flood_lines_program[];
static const vxm_kernel lines_kernel = {"flood_lines", vxm_flood_lines_program,
                                        .params_bytes = sizeof(flood_lines_params)};
static const vxm_kernel rows_kernel = {"flood_rows", vxm_flood_lines_program,
                                       .params_bytes = sizeof(flood_lines_params)};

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

/* A round of lines takes about as long as listing one voxel in so many does. */
enum { VOXELS_FOR_ONE_LISTED = 64, LISTED_IN_A_LAUNCH = 16384 /* whose time any launch takes */ };

static int64_t round_in_listed_voxels(const flood_params *params)
{
    const int32_t *side = params->field.grid.side;
    const int64_t longest = VXM_MAX(VXM_MAX(side[0], side[1]), side[2]);
    return 32 * vxm_grid_words(&params->field.grid) / VOXELS_FOR_ONE_LISTED + longest / 16 * LISTED_IN_A_LAUNCH;
}

/* Steps by faces would overstate nearly every distance that may go by corners, and leave the lists more to do. */
static bool lines_help(const flood_params *params)
{
    return params->phase != FLOOD_STEPS || params->connectivity % FLOOD_BY_PLANE == 1;
}

static vxm_status take_round_of_lines(const vxm_tile_context *context, const flood_params *params, bool marks,
                                      uint32_t *changes)
{
    const int32_t *side = params->field.grid.side;
    vxm_tile_context lines = *context;
    VXM_TRY(vxm_clear(context, params->lists, 1));
    for (int axis = params->connectivity < FLOOD_BY_PLANE ? VXM_Z : VXM_Y; axis >= VXM_X; axis--) {
        const flood_lines_params own = {params->field, params->lists, params->phase, axis, .marks = marks};
        const int64_t extent[] = {side[axis == VXM_X ? VXM_Y : VXM_X], side[axis == VXM_Z ? VXM_Y : VXM_Z], 1};
        lines.launch.kernel = axis == VXM_X && side[axis] % ROW_BLOCK == 0 ? &rows_kernel : &lines_kernel;
        VXM_TRY(side[axis] > 1 ? vxm_launch_items(&lines, &own, extent, 40.0 * side[axis]) : VXM_OK);
    }
    return vxm_fetch(context, params->lists, 1, changes);
}

/* Goes on while a round does more than lists would in its time. A voxel that the last round leaves alone has made its
 * offers across all faces, so only the others are flagged, unless offers also go by edges or corners. */
static vxm_status follow_lines(const vxm_tile_context *context, flood_params *params)
{
    const bool by_faces = params->connectivity % FLOOD_BY_PLANE == 1;
    const int64_t worth = round_in_listed_voxels(params) / 2;
    uint32_t changes = UINT32_MAX;
    for (bool marked = false; changes > worth || (by_faces && !marked);) {
        marked = by_faces && changes <= 8 * worth;
        VXM_TRY(marked ? vxm_clear(context, FIELD_HEADER_WORDS, vxm_grid_words(&params->field.grid)) : VXM_OK);
        VXM_TRY(take_round_of_lines(context, params, marked, &changes));
    }
    const flood_params start = {params->field, .phase = FLOOD_START};
    return by_faces ? VXM_OK : vxm_launch_words(context, &start, &params->field.grid, 200);
}

/* Stops early once `spent`, in listed voxels, passes `most`. */
static vxm_status follow_lists(const vxm_tile_context *context, flood_params *params, uint32_t count, int64_t most,
                               int64_t *spent)
{
    params->walk = FLOOD_BY_LIST;
    while (count > 0 && count <= (uint32_t)params->room && *spent <= most) {
        params->items = (int32_t)VXM_MIN(VXM_MIN(4 * (int64_t)count + 4096, params->room), MOST_LIST_ITEMS);
        const int launches = count > MOST_LIST_ITEMS / 8 ? 2 : LIST_LAUNCHES_BETWEEN_LOOKS;
        for (int i = 0; i < launches; i++) {
            params->field.step++;
            VXM_TRY(vxm_launch_items(context, params, (int64_t[]){params->items, 1, 1}, 2000));
        }
        VXM_TRY(fetch_next_count(context, params, &count));
        *spent += launches * ((int64_t)count + LISTED_IN_A_LAUNCH);
    }
    return VXM_OK;
}

/* Lines take over once lists have taken as long as they would. Each time the lists then get twice as long, since in a
 * maze lines do not help. */
static vxm_status flood_on_gpu(const vxm_tile_context *context, flood_params *params)
{
    int64_t spent = 0, patience = lines_help(params) ? round_in_listed_voxels(params) : INT64_MAX;
    params->lists = workspace_words(context->node, &context->box);
    params->room = (int32_t)list_room(context->node, &context->box);
    for (int near = 0; near < 27; near++)
        params->neighbours |= (uint32_t)flood_is_neighbour(near, params->connectivity) << near;
    for (bool after_lines = false;;) {
        uint32_t count;
        params->walk = FLOOD_LISTING;
        VXM_TRY(vxm_clear(context, params->lists, FLOOD_COUNTS));
        VXM_TRY(vxm_launch_words(context, params, &params->field.grid, 200));
        VXM_TRY(fetch_next_count(context, params, &count));
        if (count == 0)
            return VXM_OK;
        after_lines = !after_lines && spent + count > patience;
        if (after_lines) {
            VXM_TRY(follow_lines(context, params));
            patience *= 2;
            spent = 0;
            continue;
        }
        spent += count > (uint32_t)params->room ? count : 0;
        VXM_TRY(follow_lists(context, params, count, patience, &spent));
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
                           .schedule = {.iterates = true, .sweeps = 4}};
    return vxm_add_map(graph, &work, (vxm_node *[]){terms, start, NULL}, &start->info, node);
}
