/* The host's side of ops/stats/inference/refit.cl: its tables, its workspace and the order of its launches. */
#include "ops/stats/inference/refit.h"

#include "base/elementary.h"
#include "engine/graph/tile_context.h"

#include <math.h>

#define MOST_STRIP_WORDS ((int64_t)1 << 28)
#define LOWEST_KEY vxm_word_key(vxm_float_bits(-INFINITY), VXM_FLOAT32)
enum { WARP = 32, MOST_ROWS = 4096, SCOUTING_VOXELS = 1024, JUDGING_COST = 50, PAIR_COST = 16 };

typedef struct refitting {
    vxm_refit refit;
    refit_params params; /* what all launches share, with the highest rank and the most tests */
    int64_t slots;       /* a batch's maxima: for each family, shuffle and test */
    uint32_t *maxima;    /* of all batches so far */
    bool *scouted;       /* for each batch */
} refitting;

static void fill_table(const vxm_node *node, int64_t batch, void *table)
{
    const vxm_refit *refit = node->work.state;
    uint32_t *words = table;
    for (const vxm_family *family = refit->families; family < refit->families + refit->family_count; family++) {
        const int64_t size = vxm_batch_size(refit, family);
        vxm_family_fill(node->graph->runtime, family, vxm_batch_start(refit, family, batch), size, words);
        words += vxm_family_words(family, size);
    }
}

static bool makes_maps(const refitting *all)
{
    return all->params.result >= REFIT_MAPS;
}

/* The workspace holds the maxima, a chunk's bases and, on a GPU, a strip with its products. */
typedef struct layout {
    int64_t rows, width; /* the most that a chunk and a strip have */
    int64_t bases_at, packed_at, words;
} layout;

static layout lay_out(const refitting *all, const vxm_box *box, bool on_gpu)
{
    const refit_params *params = &all->params;
    const int64_t width = vxm_round_up(vxm_side(box, VXM_X), REFIT_BLOCK);
    int64_t rows = 0;
    for (const vxm_family *family = all->refit.families; family < all->refit.families + all->refit.family_count;
         family++) {
        const int64_t touched = makes_maps(all) ? vxm_side(box, VXM_Y) / family->test_count + 2 : INT32_MAX;
        rows = VXM_MAX(rows, VXM_MIN(vxm_batch_size(&all->refit, family), touched) * family->rank);
    }
    rows = vxm_round_up(VXM_MAX(VXM_MIN(rows, VXM_MIN(width, MOST_ROWS)), params->rank), REFIT_BLOCK);
    layout l = {rows, .bases_at = vxm_round_up(all->slots, REFIT_BLOCK)};
    l.packed_at = l.bases_at + (rows + (on_gpu ? 0 : REFIT_CPU_ROWS)) * params->depth;
    const int64_t each = params->depth + params->effects + 1 + rows +
                         vxm_divide_up(rows / REFIT_ITEM_SHUFFLES * params->tests, REFIT_GPU_LANES);
    const int64_t room = VXM_MIN(makes_maps(all) ? 2 * width * vxm_side(box, VXM_Y) : INT64_MAX, MOST_STRIP_WORDS);
    const int64_t strip_words = on_gpu ? VXM_MIN(width * each, VXM_MAX(room, REFIT_BLOCK * each)) : 0;
    l.width = on_gpu ? strip_words / each / REFIT_BLOCK * REFIT_BLOCK : width;
    l.words = l.packed_at + strip_words;
    return l;
}

static int64_t gpu_words(const vxm_node *node, const vxm_box *box)
{
    return lay_out(node->work.state, box, true).words;
}

static int64_t cpu_words(const vxm_node *node, const vxm_box *box)
{
    return lay_out(node->work.state, box, false).words;
}

static int64_t mirror_words(const vxm_node *node, const vxm_box *box)
{
    (void)box;
    return ((const refitting *)node->work.state)->slots;
}

static vxm_cpu_needs cpu_needs(const void *given)
{
    const refit_params *params = given;
    const int64_t products = (int64_t)REFIT_CPU_ROWS * VXM_MAX(params->rank, 24);
    const int64_t rows = params->subjects + params->effects + 1 + products;
    return (vxm_cpu_needs){{1 << 15, params->phase == REFIT_GATHER ? 256 : 1, 1},
                           rows * REFIT_BLOCK * (int64_t)sizeof(float)};
}

static bool grid_of_blocks(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    *grid = (vxm_grid){{1, tile->out.end[1] / REFIT_BLOCK, tile->out.end[0] / REFIT_BLOCK}, {REFIT_BLOCK, 1, 1}};
    return group_limit >= REFIT_BLOCK;
}

/* Up to four warps share their operands through the cache. */
static bool grid_of_halves(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    const int down = group_limit >= 4 * WARP ? 2 : 1, across = group_limit >= 2 * WARP ? 2 : 1;
    *grid = (vxm_grid){
        {1, vxm_divide_up(tile->out.end[1] / REFIT_BLOCK, down), tile->out.end[0] / REFIT_BLOCK * 2 / across},
        {WARP, down, across}};
    return true;
}

VXM_DECLARE_KERNEL(refit);
static const vxm_kernel refit_kernel = {VXM_KERNEL(refit, refit_params), .cpu_needs = cpu_needs};
static const vxm_kernel screen_kernel = {VXM_KERNEL(refit, refit_params), .gpu_name = "refit_screen"};
static const vxm_kernel product_kernels[] = {
    {VXM_KERNEL(refit, refit_params), .gpu_name = "refit_blocks", .gpu_grid = grid_of_blocks},
    {VXM_KERNEL(refit, refit_params), .gpu_name = "refit_halves", .gpu_grid = grid_of_halves}};

static vxm_status launch(const vxm_tile_context *context, refit_params *params, int phase, int64_t across, int64_t down,
                         double cost)
{
    vxm_tile_context own = *context;
    own.launch.kernel = phase == REFIT_MULTIPLY ? &product_kernels[params->split]
                        : phase == REFIT_SCREEN ? &screen_kernel
                                                : &refit_kernel;
    params->phase = phase;
    return vxm_launch_items(&own, params, (int64_t[]){across, down, 1}, cost);
}

/* For one voxel and shuffle. With few degrees of freedom beside the rank, many fits need pairs of floats. */
static double judging_cost(const vxm_family *family)
{
    const double subjects = family->study->subjects, freedom = subjects - family->study->rank;
    const double in_pairs = fmin(vxm_pow(family->rank / (8 * freedom), freedom / 2), 1);
    double cost = 0;
    for (int t = 0; t < family->test_count; t++)
        cost +=
            JUDGING_COST + (family->rank + 1) * (family->tests[t]->rank + 1) * (2 + in_pairs * PAIR_COST * subjects);
    return cost;
}

static vxm_status run_chunk(const vxm_tile_context *context, const vxm_family *family, refit_params *params)
{
    const int64_t rows = (int64_t)params->shuffles * params->rank;
    const double judging = judging_cost(family);
    if (!context->on_gpu) {
        VXM_TRY(launch(context, params, REFIT_GATHER, 1, vxm_round_up(rows, REFIT_CPU_ROWS), 40.0 * params->subjects));
        return launch(context, params, REFIT_JUDGE, 1, params->width / REFIT_BLOCK,
                      REFIT_BLOCK * ((double)rows * params->subjects + params->shuffles * judging));
    }
    VXM_TRY(launch(context, params, REFIT_GATHER, params->depth / 4, vxm_round_up(rows, REFIT_BLOCK), 200));
    VXM_TRY(launch(context, params, REFIT_MULTIPLY, params->width, vxm_round_up(rows, REFIT_BLOCK), params->depth));
    for (int phase = params->result >= REFIT_MAPS ? REFIT_JUDGE : REFIT_SCREEN; phase <= REFIT_JUDGE; phase++)
        VXM_TRY(launch(context, params, phase, params->width / REFIT_GPU_LANES,
                       vxm_divide_up(params->shuffles, REFIT_ITEM_SHUFFLES) * params->tests,
                       REFIT_GPU_LANES * REFIT_ITEM_SHUFFLES * judging / params->tests));
    return VXM_OK;
}

/* Takes the strip through a family's share of the batch, and moves the parameters on to the next family. */
static vxm_status run_family(const vxm_tile_context *context, const layout *l, const vxm_family *family,
                             refit_params *params)
{
    const refitting *all = context->node->work.state;
    const int64_t size = vxm_batch_size(&all->refit, family), chunk = l->rows / family->rank;
    const int64_t left = family->end - vxm_batch_start(&all->refit, family, context->frame);
    const int64_t first = makes_maps(all) ? params->first_row / family->test_count : 0;
    const int64_t end = makes_maps(all) ? vxm_divide_up(params->end_row, family->test_count) : VXM_MIN(size, left);
    params->rank = family->rank;
    params->tests = family->test_count;
    params->overlap_words = (int32_t)family->overlap_words;
    params->basis_at = params->family_at + (int32_t)family->basis_at;
    params->rows_at = params->family_at + (int32_t)family->model_words;
    params->overlaps_at = params->rows_at + (int32_t)size * params->subjects;
    for (int64_t shuffle = first; shuffle < end; shuffle += chunk) {
        params->first_shuffle = (int32_t)shuffle;
        params->shuffles = (int32_t)VXM_MIN(end - shuffle, chunk);
        VXM_TRY(run_chunk(context, family, params));
    }
    params->family_at += (int32_t)vxm_family_words(family, size);
    params->maxima_at += size * family->test_count;
    params->first_row += family->test_count;
    return VXM_OK;
}

static vxm_status run_strip(const vxm_tile_context *context, const layout *l, int64_t first, int64_t end)
{
    const refitting *all = context->node->work.state;
    const float largest = vxm_bits_float(vxm_peek(&all->refit.residuals->largest_deviation));
    refit_params params = all->params;
    params.split = context->on_gpu && context->device->info.matrix_units;
    params.unit = largest > 0 ? ldexpf(1, ilogbf(largest)) : 1;
    params.first_voxel = (int32_t)first;
    params.end_voxel = (int32_t)end;
    params.width = (int32_t)vxm_round_up(end - first, REFIT_BLOCK);
    params.first_row = (int32_t)context->box.first[VXM_Y];
    params.end_row = (int32_t)context->box.end[VXM_Y];
    params.rows = (int32_t)l->rows;
    params.bases_at = l->bases_at;
    params.packed_at = l->packed_at;
    params.effects_at = l->packed_at + (int64_t)params.depth * params.width;
    params.products_at = params.effects_at + ((int64_t)params.effects + 1) * params.width;
    params.unclear_at = params.products_at + l->rows * params.width;
    if (context->on_gpu)
        VXM_TRY(launch(context, &params, REFIT_PACK, params.width, params.depth / 4 + params.effects + 1, 200));
    for (int i = 0; i < all->refit.family_count; i++)
        VXM_TRY(run_family(context, l, &all->refit.families[i], &params));
    return VXM_OK;
}

/* With `scout`, a narrow strip goes first. The maxima that it finds spare the others nearly all of their atomics. */
static vxm_status run_strips(const vxm_tile_context *context, bool scout)
{
    const layout l = lay_out(context->node->work.state, &context->box, context->on_gpu);
    int64_t width = scout ? VXM_MIN(l.width, SCOUTING_VOXELS) : l.width;
    for (int64_t first = context->box.first[VXM_X]; first < context->box.end[VXM_X]; first += width, width = l.width)
        VXM_TRY(run_strip(context, &l, first, VXM_MIN(first + width, context->box.end[VXM_X])));
    return VXM_OK;
}

/* Maxima reach the host only once their launches are confirmed, and a tile that is done again changes none. */
static vxm_status compute(vxm_tile_context *context)
{
    const refitting *all = context->node->work.state;
    if (makes_maps(all))
        return run_strips(context, false);
    uint32_t *maxima = all->maxima + context->frame * all->slots;
    for (int64_t i = 0; i < all->slots && !all->scouted[context->frame]; i++)
        maxima[i] = LOWEST_KEY;
    VXM_TRY(vxm_send(context, 0, all->slots, maxima));
    VXM_TRY(vxm_launch_voxels(context, &all->params, 4));
    VXM_TRY(run_strips(context, context->on_gpu && !all->scouted[context->frame]));
    VXM_TRY(vxm_fetch(context, 0, all->slots, context->mirror));
    memcpy(maxima, context->mirror, (size_t)all->slots * sizeof *maxima);
    all->scouted[context->frame] = true;
    return VXM_OK;
}

static void hand_out_maxima(const vxm_refit *refit, int64_t batch)
{
    const refitting *all = (const refitting *)refit;
    const uint32_t *key = all->maxima + batch * all->slots;
    for (const vxm_family *family = refit->families; family < refit->families + refit->family_count; family++) {
        for (int64_t slot = 0; slot < vxm_batch_size(refit, family) * family->test_count; slot++, key++) {
            const vxm_test *test = family->tests[slot % family->test_count];
            const int64_t shuffle = vxm_batch_start(refit, family, batch) + slot / family->test_count;
            const float size = *key == LOWEST_KEY ? 0 : vxm_bits_float(vxm_key_word(*key, VXM_FLOAT32));
            if (shuffle < family->end)
                test->maxima[VXM_BY_VOXEL][shuffle] = test->is_f ? f_of_size(size, test->rank) : size;
        }
    }
}

static vxm_status prepare_maxima(vxm_owner *owner, refitting *all, vxm_work *work)
{
    VXM_NEW(owner, all->maxima, all->refit.batches * all->slots);
    VXM_NEW(owner, all->scouted, all->refit.batches);
    work->reads.whole[VXM_Y] = work->workspace.mirrored = true;
    work->workspace.mirror_words = mirror_words;
    all->refit.hand_out = hand_out_maxima;
    return VXM_OK;
}

vxm_status vxm_add_refit(vxm_graph *graph, const vxm_refit *refit, refit_result result, vxm_node *smoothed,
                         vxm_node **node)
{
    const vxm_study *study = refit->residuals->study;
    refitting *all;
    VXM_NEW(&graph->owner, all, 1);
    all->refit = *refit;
    all->params = (refit_params){.phase = REFIT_CLEAR,
                                 .result = (int32_t)result,
                                 .subjects = study->subjects,
                                 .depth = (int32_t)vxm_round_up(study->subjects, REFIT_STEP),
                                 .effects = refit->residuals->effects,
                                 .freedom = (float)(study->subjects - study->rank),
                                 .per_freedom = 1 / (float)(study->subjects - study->rank)};
    vxm_work work = {"shuffles",
                     &refit_kernel,
                     &all->params,
                     .state = all,
                     .reads.need = vxm_need_whole_columns,
                     .compute = compute,
                     .workspace.words = gpu_words,
                     .workspace.cpu_words = cpu_words,
                     .constants.fill = fill_table,
                     .schedule.matrix_units = true};
    work.reads.whole[VXM_X] = smoothed; /* which can be made only as whole maps */
    int64_t maps = 0, tests = 0, rows = 0;
    for (const vxm_family *family = refit->families; family < refit->families + refit->family_count; family++) {
        const int64_t size = vxm_batch_size(refit, family);
        all->params.rank = VXM_MAX(all->params.rank, family->rank);
        all->params.tests = VXM_MAX(all->params.tests, family->test_count);
        work.constants.bytes += vxm_family_words(family, size) * (int64_t)sizeof(uint32_t);
        work.cost += (double)size * ((double)family->rank * study->subjects + judging_cost(family));
        maps += size * family->test_count;
        tests += family->test_count;
        rows += size * family->rank;
    }
    if (work.constants.bytes / (int64_t)sizeof(uint32_t) > INT32_MAX)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "the design and its tests take %s, past the limit of 8 GiB. Run "
                        "fewer tests at a time",
                        vxm_bytes_text((double)work.constants.bytes).text);
    const vxm_info info = {{study->support.count,
                            makes_maps(all)          ? maps
                            : result == REFIT_COUNTS ? tests
                                                     : 1,
                            1, 1, refit->batches},
                           .type = makes_maps(all) ? VXM_FLOAT32 : VXM_UINT32};
    work.cost /= (double)info.size[VXM_Y];
    work.schedule.launches =
        (int)VXM_MIN(8 * vxm_divide_up(rows, MOST_ROWS) + 4, INT16_MAX); /* four a chunk, each waited for */
    all->slots = makes_maps(all) ? 0 : maps;
    if (!makes_maps(all))
        VXM_TRY(prepare_maxima(&graph->owner, all, &work));
    return vxm_add_map(graph, &work, (vxm_node *[]){refit->residuals->matrix, smoothed, NULL}, &info, node);
}
