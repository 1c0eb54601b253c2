/* The launches that score the maps of one tile. A GPU takes many maps through each phase together, and a CPU gives each
 * thread a map. Maps with more levels than the kernel takes, as all have under exact TFCE, are ranked on the host. */
#include "ops/stats/cluster/clusters.h"

#include "base/pool.h"
#include "ops/stats/cluster/cluster_tree.cl"

/* Enough voxels at once to hide a GPU's launches; and few enough that cancelling a thread is prompt. */
enum { GPU_VOXELS = 1 << 27, THREAD_VOXELS = 1 << 24, MOST_MAPS = 4096, MOST_LANES = 256 };
/* What is set aside for ranking where few maps will need it. */
enum { SPARE_WORDS = 1 << 24 };

static vxm_cpu_needs one_slot(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){.piece = {1, 1, 1}};
}

static bool row_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    *grid = (vxm_grid){{vxm_divide_up(tile->out.end[0], group_limit), tile->out.end[1], 1}, {group_limit, 1, 1}};
    return true;
}

VXM_DECLARE_KERNEL(cluster_tree);
static const vxm_kernel kernel = {VXM_KERNEL(cluster_tree, tree_params)};
static const vxm_kernel whole_kernel = {VXM_KERNEL(cluster_tree, tree_params), one_slot};
static const vxm_kernel bucket_kernel = {VXM_KERNEL(cluster_tree, tree_params), NULL, "tree_buckets", row_grid};

/* How a tile's maps share the workspace. */
typedef struct layout {
    int64_t maps;
    int batch;        /* maps at once */
    int slots, lanes; /* on the device, and in the mirror */
    int64_t head, slot_words;
} layout;

static int rules_of_kind(const vxm_scorer *scorer, int kind)
{
    int count = 0;
    for (int i = 0; i < scorer->count; i++)
        count += scorer->rules[i].params.kind == kind;
    return count;
}

static layout lay_out(const vxm_node *node, const vxm_box *box, bool on_gpu)
{
    const vxm_scorer *scorer = node->work.state;
    const tree_params *shape = &scorer->rules[0].params;
    const int ranked = rules_of_kind(scorer, TREE_RANKED);
    const int64_t maps = shape->cells ? vxm_side(box, VXM_Y) : 1;
    const int64_t threads = VXM_MIN(VXM_MIN(node->graph->runtime->threads, MOST_LANES), maps);
    const int64_t weight = VXM_MAX(shape->voxels, shape->grid / 4);
    const int64_t wanted = on_gpu ? vxm_divide_up(GPU_VOXELS, weight) : threads * vxm_divide_up(THREAD_VOXELS, weight);
    const int64_t spare = rules_of_kind(scorer, TREE_STEPPED) ? VXM_MAX(SPARE_WORDS / vxm_ranked_words(shape), 1) : 0;
    layout made = {maps, .batch = (int)VXM_MIN(VXM_MIN(wanted, MOST_MAPS), maps)};
    made.slots = ranked == scorer->count ? 1 : on_gpu ? made.batch : (int)threads;
    made.lanes = (int)(ranked ? threads : VXM_MIN(threads, spare));
    made.head = vxm_round_up(TREE_TOPS + 2 * VXM_MIN(maps, MOST_MAPS), 32);
    made.slot_words = ranked == scorer->count ? shape->room : tree_slot_words(shape) + (on_gpu ? 0 : shape->room);
    return made;
}

static int64_t gpu_words(const vxm_node *node, const vxm_box *box)
{
    const layout made = lay_out(node, box, true);
    return made.head + made.slots * made.slot_words;
}

static int64_t cpu_words(const vxm_node *node, const vxm_box *box)
{
    const layout made = lay_out(node, box, false);
    return made.head + made.slots * made.slot_words;
}

static int64_t mirror_words(const vxm_node *node, const vxm_box *box)
{
    const layout made = lay_out(node, box, false);
    return made.head + made.lanes * vxm_ranked_words(&((const vxm_scorer *)node->work.state)->rules[0].params);
}

/* Over `span` indices of each current map. Few indices get a work item each, since they then wait on latency. */
static vxm_status launch(vxm_tile_context *context, tree_params *params, int phase, int64_t span, double cost)
{
    const bool buckets = params->kind == TREE_STEPPED && (phase == TREE_LINK || phase == TREE_SORT);
    context->launch.kernel = buckets ? &bucket_kernel : &kernel;
    params->phase = phase;
    params->run = buckets ? TREE_RUN : (int32_t)VXM_MIN(1 + (span * params->maps >> 18), TREE_RUN);
    const int64_t items = span < 32 ? span : 32 * vxm_divide_up(span, 32 * params->run);
    return vxm_launch_items(context, params, (int64_t[]){items, params->maps, 1}, 50 + cost * params->run);
}

static vxm_status launch_all(vxm_tile_context *context, tree_params *params, int phase, double cost)
{
    params->phase = phase;
    return launch(context, params, phase, tree_span(params), cost);
}

static vxm_status walk_levels(vxm_tile_context *context, tree_params *params)
{
    const uint32_t *widest = context->mirror;
    VXM_TRY(launch_all(context, params, TREE_BOUNDS, 20 * TREE_LEVELS));
    VXM_TRY(vxm_fetch(context, 0, TREE_BUCKETS, context->mirror));
    VXM_TRY(launch_all(context, params, TREE_SORT, 200));
    for (params->level = TREE_LEVELS; params->level > 0; params->level--) {
        VXM_TRY(launch(context, params, TREE_JOIN, widest[2 * params->level], 1000));
        VXM_TRY(launch(context, params, TREE_GATHER, widest[2 * params->level + 1], 200));
    }
    for (params->level = 1; params->level <= TREE_LEVELS; params->level++)
        VXM_TRY(launch(context, params, TREE_CLIMB, widest[2 * params->level + 1], 50));
    return VXM_OK;
}

static vxm_status weigh_clusters(vxm_tile_context *context, tree_params *params)
{
    VXM_TRY(launch_all(context, params, TREE_UNITE, 200));
    if (params->kind == TREE_MASS)
        VXM_TRY(launch_all(context, params, TREE_SCALE, 200));
    VXM_TRY(launch_all(context, params, TREE_ACCUMULATE, 200));
    return params->column < 0 ? VXM_OK : launch_all(context, params, TREE_BEST, 20);
}

static vxm_status score_by_phases(vxm_tile_context *context, tree_params *params)
{
    VXM_TRY(launch_all(context, params, TREE_START, 10));
    VXM_TRY(launch_all(context, params, TREE_KEYS, 40));
    VXM_TRY(launch_all(context, params, TREE_LINK, 250));
    VXM_TRY(params->kind == TREE_STEPPED ? walk_levels(context, params) : weigh_clusters(context, params));
    return launch_all(context, params, TREE_REPORT, 60);
}

static vxm_status score_by_threads(vxm_tile_context *context, tree_params *params, int slots)
{
    VXM_TRY(vxm_send(context, TREE_NEXT_MAP, 1, &(uint32_t){0}));
    context->launch.kernel = &whole_kernel;
    params->phase = TREE_WHOLE;
    return vxm_launch_items(context, params, (int64_t[]){1, slots, 1}, 300.0 * params->voxels * params->maps / slots);
}

/* Maps that wait for the host, each in a lane of the mirror. */
typedef struct ranking {
    const vxm_tile_context *context;
    const vxm_scoring_rule *rule;
    uint32_t *words;
    int count;
    int32_t maps[MOST_LANES];
} ranking;

static uint32_t *lane_of(const ranking *waiting, int64_t lane)
{
    return waiting->words + lane * vxm_ranked_words(&waiting->rule->params);
}

static vxm_status rank_lane(void *state, int64_t lane, int worker)
{
    (void)worker;
    const ranking *waiting = state;
    const vxm_tile_context *context = waiting->context;
    const double step = vxm_step_of(context->node, waiting->rule, context->frame, waiting->maps[lane]);
    return vxm_score_ranked(context->runtime, context->node->work.state, waiting->rule, step, lane_of(waiting, lane));
}

/* The maps pass through the first slot. */
static vxm_status rank_waiting(vxm_tile_context *context, tree_params params, ranking *waiting)
{
    params.maps = 1;
    for (int lane = 0; lane < waiting->count; lane++) {
        params.first_map = waiting->maps[lane];
        VXM_TRY(launch_all(context, &params, TREE_EXPORT, 20));
        VXM_TRY(vxm_fetch(context, params.slots, params.voxels, lane_of(waiting, lane)));
    }
    VXM_TRY(vxm_parallel(context->runtime, waiting->count, rank_lane, waiting));
    for (int lane = 0; lane < waiting->count; lane++) {
        params.first_map = waiting->maps[lane];
        VXM_TRY(vxm_send(context, params.slots, params.column < 0 ? params.voxels : 1, lane_of(waiting, lane)));
        VXM_TRY(launch_all(context, &params, TREE_IMPORT, 20));
    }
    waiting->count = 0;
    return VXM_OK;
}

static vxm_status rank_deep_maps(vxm_tile_context *context, const layout *made, const vxm_scoring_rule *rule,
                                 const tree_params *params)
{
    ranking waiting = {context, rule, .words = context->mirror + made->head};
    if (params->kind == TREE_STEPPED)
        VXM_TRY(vxm_fetch(context, TREE_TOPS, 2 * params->maps, context->mirror));
    for (int map = 0; map < params->maps; map++) {
        const int32_t y = params->first_map + map;
        if (params->kind == TREE_RANKED ||
            context->mirror[2 * map] > vxm_tree_step(rule, vxm_step_of(context->node, rule, context->frame, y)).deepest)
            waiting.maps[waiting.count++] = y;
        if (waiting.count == made->lanes || map == params->maps - 1)
            VXM_TRY(rank_waiting(context, *params, &waiting));
    }
    return VXM_OK;
}

static vxm_status score_maps(vxm_tile_context *context, const layout *made, const vxm_scoring_rule *rule, bool *emptied)
{
    tree_params params = rule->params;
    const bool by_threads = !context->on_gpu && !vxm_wants_plain_kernels(context->node->graph);
    const int64_t most = by_threads || params.kind == TREE_RANKED ? made->batch : made->slots;
    const int64_t batch = vxm_divide_up(made->maps, vxm_divide_up(made->maps, most));
    params.slots = made->head;
    params.slot_words = made->slot_words;
    params.maps = made->slots;
    if (params.kind != TREE_RANKED && !by_threads && !*emptied) {
        VXM_TRY(launch_all(context, &params, TREE_EMPTY, 5));
        *emptied = true;
    }
    for (int64_t done = 0; done < made->maps; done += batch) {
        params.first_map = (int32_t)(context->box.first[VXM_Y] + done);
        params.maps = (int32_t)VXM_MIN(made->maps - done, batch);
        if (params.kind != TREE_RANKED)
            VXM_TRY(by_threads ? score_by_threads(context, &params, made->slots) : score_by_phases(context, &params));
        if (params.kind >= TREE_STEPPED)
            VXM_TRY(rank_deep_maps(context, made, rule, &params));
    }
    return VXM_OK;
}

static vxm_status compute(vxm_tile_context *context)
{
    const vxm_scorer *scorer = context->node->work.state;
    const layout made = lay_out(context->node, &context->box, context->on_gpu);
    bool emptied = false;
    for (int i = 0; i < scorer->count; i++)
        VXM_TRY(score_maps(context, &made, &scorer->rules[i], &emptied));
    return VXM_OK;
}

void vxm_plan_trees(const vxm_scorer *scorer, vxm_work *work)
{
    const tree_params *shape = &scorer->rules[0].params;
    const int stepped = rules_of_kind(scorer, TREE_STEPPED), ranked = rules_of_kind(scorer, TREE_RANKED);
    work->kernel = &kernel;
    work->compute = compute;
    work->workspace.words = gpu_words;
    work->workspace.cpu_words = cpu_words;
    work->workspace.mirror_words = mirror_words;
    work->workspace.mirrored = work->schedule.indivisible = work->schedule.thread_each = true;
    /* However few maps a tile has, ranking them takes as long as a launch for every 200 voxels of one. */
    work->schedule.launches = 10 * scorer->count + 300 * stepped + ranked * (shape->voxels / 200);
    work->cost = 40.0 * scorer->count + 200 * stepped + 600 * ranked;
    work->cost *= shape->column < 0 ? 1 : (double)shape->voxels / scorer->count;
}
