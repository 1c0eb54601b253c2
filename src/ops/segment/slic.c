/* SLIC's centres. A table has a row for each cell; a tile takes the rows around it to the device and brings back their
 * sums, and after each pass the sums become the next table. */
#include "ops/segment/slic.h"

#include "engine/graph/tile_context.h"
#include "ops/segment/slic.cl"

#include <math.h>
#include <string.h>

#define ROOT_OF_LIMIT 65500.0 /* of a distance, with room for rounding below 2^32 */
enum { POINT_WORDS = 4, CELL_WORDS = POINT_WORDS + 2 * SLIC_SUMS, ROWS_AT_ONCE = 128, VOXEL_COST = 400 };

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{64, 4, 1}, (int64_t)sizeof(uint32_t) * SLIC_NEAR * SLIC_LONGEST_BLOCK * SLIC_LONGEST_BLOCK};
}

VXM_DECLARE_KERNEL(slic);
static const vxm_kernel kernel = {VXM_KERNEL(slic, slic_params), cpu_needs};

typedef struct cell_sums {
    uint64_t of[SLIC_SUMS];
} cell_sums;

/* What all passes share. */
typedef struct grid {
    slic_params params; /* as far as they hold for every tile */
    int64_t cells[3];
    int64_t first_frame; /* in the tables */
} grid;

static int64_t frame_rows(const grid *g)
{
    return g->cells[0] * g->cells[1] * g->cells[2];
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    const grid *g = node->work.state;
    int64_t words = CELL_WORDS;
    for (int axis = 0; axis < 3; axis++)
        words *= VXM_MIN(vxm_divide_up(vxm_side(box, axis) - 1, g->params.cell[axis]) + 1, g->cells[axis]) + 2;
    return words;
}

static int32_t block_number(const slic_params *params, int axis, int32_t at)
{
    return at / params->cell[axis] * params->blocks[axis] + at % params->cell[axis] / params->block[axis];
}

/* The items of a GPU take columns along y, so that they read side by side. */
static slic_params tile_params(const vxm_tile_context *context, int phase)
{
    slic_params params = ((const grid *)context->node->work.state)->params;
    params.phase = phase;
    params.sums = POINT_WORDS;
    for (int axis = 0; axis < 3; axis++) {
        const int cell = params.cell[axis];
        params.blocks[axis] =
            context->on_gpu && axis != VXM_Y ? cell : (int32_t)vxm_divide_up(cell, SLIC_LONGEST_BLOCK);
        params.block[axis] = (int32_t)vxm_divide_up(cell, params.blocks[axis]);
        params.first[axis] = (int32_t)context->box.first[axis];
        params.end[axis] = (int32_t)context->box.end[axis];
        params.first_block[axis] = block_number(&params, axis, params.first[axis]);
        params.corner[axis] = params.first[axis] / cell - 1;
        params.cells[axis] = (params.end[axis] - 1) / cell + 2 - params.corner[axis];
        params.sums *= params.cells[axis];
    }
    return params;
}

static vxm_status launch_blocks(const vxm_tile_context *context, const slic_params *params)
{
    int64_t blocks[3];
    double cost = params->phase == SLIC_SEED ? 20 : VOXEL_COST;
    for (int axis = 0; axis < 3; axis++) {
        blocks[axis] = block_number(params, axis, params->end[axis] - 1) + 1 - params->first_block[axis];
        cost *= params->block[axis];
    }
    return vxm_launch_items(context, params, blocks, 100 + cost);
}

/* Cells that follow each other both in a table and in the workspace. */
typedef vxm_status (*cell_mover)(const vxm_tile_context *context, int64_t row, int64_t place, int64_t count);

static vxm_status move_cells(const vxm_tile_context *context, const slic_params *params, cell_mover move)
{
    const grid *g = context->node->work.state;
    const int32_t *corner = params->corner, *cells = params->cells;
    int64_t first[3], end[3];
    for (int axis = 0; axis < 3; axis++) {
        first[axis] = VXM_MAX(corner[axis], 0);
        end[axis] = VXM_MIN(corner[axis] + cells[axis], g->cells[axis]);
    }
    for (int64_t z = first[2]; z < end[2]; z++) {
        for (int64_t y = first[1]; y < end[1]; y++) {
            const int64_t row = (((context->frame - g->first_frame) * g->cells[2] + z) * g->cells[1] + y) * g->cells[0];
            const int64_t place = ((z - corner[2]) * cells[1] + y - corner[1]) * cells[0] - corner[0];
            for (int64_t x = first[0]; x < end[0]; x += ROWS_AT_ONCE)
                VXM_TRY(move(context, row + x, place + x, VXM_MIN(end[0] - x, ROWS_AT_ONCE)));
        }
    }
    return VXM_OK;
}

static vxm_status get_centres(const vxm_tile_context *context, int64_t row, int64_t place, int64_t count)
{
    return vxm_table_get(vxm_node_rows(context->node->work.after), row, count, context->mirror + place * POINT_WORDS);
}

static vxm_status send_centres(const vxm_tile_context *context, const slic_params *params)
{
    memset(context->mirror, 0xff, (size_t)params->sums * sizeof *context->mirror);
    VXM_TRY(move_cells(context, params, get_centres));
    return vxm_send(context, 0, params->sums, context->mirror);
}

/* A tile's sums of cells that follow each other. */
typedef struct sum_run {
    int64_t row, count;
    cell_sums cells[ROWS_AT_ONCE];
} sum_run;

/* A frame gets its rows with its first sums. */
static vxm_status take_sums(vxm_node *node, const void *untyped)
{
    const int64_t *head = untyped, row = head[0], count = head[1];
    const cell_sums *tile = (const cell_sums *)(head + 2);
    vxm_table *sums = vxm_node_rows(node);
    cell_sums totals[ROWS_AT_ONCE];
    const int64_t needed = vxm_round_up(row + 1, frame_rows(node->work.state));
    VXM_TRY(vxm_append_zeros(sums, VXM_MAX(needed - vxm_table_rows(sums), 0)));
    VXM_TRY(vxm_table_get(sums, row, count, totals));
    for (int64_t i = 0; i < count; i++) {
        for (int sum = 0; sum < SLIC_SUMS; sum++)
            totals[i].of[sum] += tile[i].of[sum];
    }
    return vxm_table_set(sums, row, count, totals);
}

static vxm_status add_sums(const vxm_tile_context *context, int64_t row, int64_t place, int64_t count)
{
    sum_run run;
    run.row = row;
    run.count = count;
    memcpy(run.cells, context->mirror + place * 2 * SLIC_SUMS, (size_t)count * sizeof *run.cells);
    return vxm_contribute(context, &run, (int)((char *)(run.cells + count) - (char *)&run));
}

/* Frames come in order. A part that shares them has all. */
static void start_frame(const vxm_tile_context *context)
{
    grid *g = context->node->work.state;
    if (vxm_table_rows(vxm_node_rows(context->node)) == 0)
        g->first_frame = context->share ? 0 : context->frame;
}

static vxm_status sum_tile(vxm_tile_context *context)
{
    const slic_params params = tile_params(context, context->node->work.after ? SLIC_SUM : SLIC_SEED);
    const int64_t words = params.sums / POINT_WORDS * 2 * SLIC_SUMS;
    start_frame(context);
    if (params.phase == SLIC_SUM)
        VXM_TRY(send_centres(context, &params));
    VXM_TRY(vxm_clear(context, params.sums, words));
    VXM_TRY(launch_blocks(context, &params));
    VXM_TRY(vxm_fetch(context, params.sums, words, context->mirror));
    return move_cells(context, &params, add_sums);
}

static vxm_status assign_tile(vxm_tile_context *context)
{
    const slic_params params = tile_params(context, SLIC_ASSIGN);
    VXM_TRY(send_centres(context, &params));
    return launch_blocks(context, &params);
}

/* Means are taken to a 256th, and then scaled as the voxels are. */
static slic_point mean_of(const slic_params *params, const int64_t cell[3], const cell_sums *sums)
{
    const uint64_t voxels = sums->of[SLIC_VOXELS];
    slic_point mean = {.level = (uint32_t)((sums->of[SLIC_LEVELS] << 8) / voxels * params->gain >> 24)};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t at = (cell[axis] - 1) * params->cell[axis] * 256 + (int64_t)((sums->of[axis] << 8) / voxels);
        mean.at[axis] = (uint32_t)((uint64_t)at * (uint64_t)params->step[axis] >> 24);
    }
    return mean;
}

static vxm_status move_centres(vxm_node *node)
{
    const grid *g = node->work.state;
    vxm_table *all_sums = vxm_node_rows(node), *before = node->work.after ? vxm_node_rows(node->work.after) : NULL;
    int64_t cell[3] = {0};
    VXM_TRY(vxm_replace_rows(node, sizeof(slic_point)));
    for (int64_t row = 0; row < vxm_table_rows(all_sums); row += ROWS_AT_ONCE) {
        const int64_t count = VXM_MIN(vxm_table_rows(all_sums) - row, ROWS_AT_ONCE);
        cell_sums sums[ROWS_AT_ONCE];
        slic_point centres[ROWS_AT_ONCE];
        memset(centres, 0xff, sizeof centres);
        if (before)
            VXM_TRY(vxm_table_get(before, row, count, centres));
        VXM_TRY(vxm_table_get(all_sums, row, count, sums));
        for (int64_t i = 0; i < count; i++) {
            if (sums[i].of[SLIC_VOXELS])
                centres[i] = mean_of(&g->params, cell, &sums[i]);
            for (int axis = 0; axis < 3 && ++cell[axis] == g->cells[axis]; axis++)
                cell[axis] = 0;
        }
        VXM_TRY(vxm_table_append(vxm_node_rows(node), count, centres));
    }
    vxm_table_clear(all_sums);
    if (before)
        vxm_table_clear(before);
    return VXM_OK;
}

/* A centre stays within its 27 cells, so it is under 3 cells from a voxel along each axis. With the longest side of a
 * cell as the unit, no distance then exceeds 27 + 1 / compactness^2. */
static void lay_out_grid(const vxm_info *info, const vxm_supervoxel_settings *settings, grid *g)
{
    const double unit = ROOT_OF_LIMIT / sqrt(27 + 1 / (settings->compactness * settings->compactness));
    double side[3], longest = 0;
    bool known = true;
    for (int axis = 0; axis < 3; axis++)
        known &= info->size[axis] == 1 || (info->voxel_size[axis] > 0 && isfinite(info->voxel_size[axis]));
    for (int axis = 0; axis < 3; axis++) {
        side[axis] = info->size[axis] == 1 ? 0 : known ? info->voxel_size[axis] : 1;
        longest = fmax(longest, side[axis] * settings->cell[axis]);
        g->params.cell[axis] = (int32_t)VXM_MIN(settings->cell[axis], info->size[axis]);
        g->cells[axis] = vxm_divide_up(info->size[axis], settings->cell[axis]);
    }
    for (int axis = 0; axis < 3; axis++)
        g->params.step[axis] = side[axis] > 0 ? (int64_t)(side[axis] / longest * unit * 65536) : 0;
    g->params.gain = (uint32_t)(unit / settings->compactness * 65536 / SLIC_TOP_LEVEL);
}

vxm_status vxm_cluster(vxm_graph *graph, vxm_node *levels, const vxm_supervoxel_settings *settings, vxm_node **clusters)
{
    vxm_node *const inputs[] = {levels, NULL};
    grid *g;
    VXM_NEW(&graph->owner, g, 1);
    lay_out_grid(&levels->info, settings, g);
    vxm_work work = {"seed centres",
                     &kernel,
                     &g->params,
                     .cost = 20,
                     .state = g,
                     .compute = sum_tile,
                     .workspace.words = workspace_words,
                     .workspace.mirrored = true,
                     .rows.bytes = sizeof(cell_sums),
                     .rows.end = move_centres,
                     .rows.take = take_sums};
    for (int pass = 0; pass < settings->iterations; pass++) {
        vxm_node *centres;
        VXM_TRY(vxm_add_reduction(graph, &work, inputs, &centres));
        work.name = "move centres";
        work.cost = VOXEL_COST;
        work.after = centres;
    }
    work.name = "assign voxels";
    work.compute = assign_tile;
    work.schedule.packed_bytes = 1;
    work.rows = (vxm_row_work){0};
    const vxm_info info = vxm_info_as(levels, VXM_UINT8, VXM_LABELS);
    return vxm_add_map(graph, &work, inputs, &info, clusters);
}
