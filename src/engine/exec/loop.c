/* Loops: the passes of the body keep their buffers and run iteration after iteration, and the end's scratch volume and
 * those of the states change places in between.
 *
 * A loop that has no `goes_on` is one map, and ends when no tile changes. There a tile whose surroundings did not
 * change would give what both volumes already hold, and is skipped. */
#include "engine/exec/pipeline.h"
#include "engine/exec/run.h"

#include <stdlib.h>

/* The tiles of a loop, and which of them are listed for its next iteration. */
typedef struct tile_grid {
    int64_t count[3], radius[3]; /* in tiles */
    bool *listed;
    int64_t *next, next_count;
} tile_grid;

static void wake_around(tile_grid *grid, int64_t tile)
{
    const int64_t *count = grid->count;
    const int64_t at[3] = {tile % count[0], tile / count[0] % count[1], tile / count[0] / count[1] % count[2]};
    int64_t low[3], high[3];
    for (int axis = 0; axis < 3; axis++) {
        low[axis] = VXM_MAX(-grid->radius[axis], -at[axis]);
        high[axis] = VXM_MIN(grid->radius[axis], count[axis] - 1 - at[axis]);
    }
    for (int64_t z = low[2]; z <= high[2]; z++) {
        for (int64_t y = low[1]; y <= high[1]; y++) {
            for (int64_t x = low[0]; x <= high[0]; x++) {
                const int64_t near = tile + (z * count[1] + y) * count[0] + x;
                if (!grid->listed[near])
                    grid->next[grid->next_count++] = near;
                grid->listed[near] = true;
            }
        }
    }
}

static int ascending(const void *a, const void *b)
{
    const int64_t one = *(const int64_t *)a, other = *(const int64_t *)b;
    return (one > other) - (one < other);
}

/* Takes time as the tiles that ran, and not as all: a path through a maze takes an iteration for each tile that it
 * enters. */
static void wake_neighbours(vxm_flow *flow, tile_grid *grid)
{
    bool goes_on = false;
    grid->next_count = 0;
    for (int64_t i = 0; i < flow->awake_count; i++) {
        if (flow->changed[i])
            wake_around(grid, flow->awake[i]);
        goes_on |= flow->changed[i] & VXM_TILE_UNSETTLED;
        flow->changed[i] = 0;
    }
    qsort(grid->next, (size_t)grid->next_count, sizeof *grid->next, ascending);
    for (int64_t i = 0; i < grid->next_count; i++) {
        grid->listed[grid->next[i]] = false;
        flow->awake[i] = grid->next[i];
    }
    flow->awake_count = goes_on ? grid->next_count : 0;
}

/* The states stay whole and ready throughout, so a job that recovers goes on from those that the host holds. */
static void rotate(vxm_loop *loop)
{
    const vxm_store spare = loop->states[loop->state_count - 1]->state->scratch;
    for (int i = loop->state_count - 1; i > 0; i--)
        loop->states[i]->state->scratch = loop->states[i - 1]->state->scratch;
    loop->states[0]->state->scratch = loop->end->state->scratch;
    loop->end->state->scratch = spare;
    loop->iteration++;
}

static vxm_status run_iteration(const vxm_flow *flows, int count, double from, double to)
{
    for (int i = 0; i < count; i++) {
        const vxm_flow *flow = &flows[i];
        int64_t finished = 0;
        VXM_TRY(vxm_run_pipeline(flow, &flow->pass->box, from + (to - from) * i / count,
                                 from + (to - from) * (i + 1) / count, &finished));
        flow->engine->record.tiles += finished;
    }
    return VXM_OK;
}

static vxm_status run_until_still(vxm_owner *owner, vxm_flow *flow, double from, double to)
{
    const vxm_pass *pass = flow->pass;
    tile_grid grid;
    VXM_NEW(owner, flow->awake, pass->tiles);
    VXM_NEW(owner, flow->changed, pass->tiles);
    VXM_NEW(owner, grid.listed, pass->tiles);
    VXM_NEW(owner, grid.next, pass->tiles);
    for (int axis = 0; axis < 3; axis++) {
        grid.count[axis] = vxm_divide_up(vxm_side(&pass->box, axis), pass->tile[axis]);
        grid.radius[axis] = vxm_divide_up(pass->stored->work.reads.halo[axis], pass->tile[axis]);
    }
    for (flow->awake_count = 0; flow->awake_count < pass->tiles; flow->awake_count++)
        flow->awake[flow->awake_count] = flow->awake_count;
    for (;;) {
        const double until = (from + to) / 2; /* nobody knows how many iterations are left */
        VXM_TRY(run_iteration(flow, 1, from, until));
        wake_neighbours(flow, &grid);
        if (flow->awake_count == 0)
            return VXM_OK;
        rotate(pass->stored->loop);
        from = until;
    }
}

vxm_status vxm_run_loop(vxm_owner *owner, vxm_flow *flows, int count, double from, double to)
{
    const vxm_pass *last = flows[count - 1].pass;
    vxm_loop *loop = last->stored->loop;
    if (!loop->goes_on)
        return run_until_still(owner, flows, from, to);
    for (const double each = (to - from) / loop->most_iterations;; rotate(loop)) {
        VXM_TRY(run_iteration(flows, count, from + each * loop->iteration, from + each * (loop->iteration + 1)));
        if (!loop->goes_on(loop, &last->box) || loop->iteration + 1 == loop->most_iterations)
            return VXM_OK;
    }
}
