/* Iteration: the pass reads one scratch volume and writes the other, and they change places after each sweep. A tile
 * whose surroundings did not change would give what both volumes already hold, and is skipped. */
#include "engine/pipeline.h"
#include "engine/run.h"

#include <string.h>

/* Spreads the flags to the tiles within `reach` along an axis of `count` tiles that lie `stride` apart. */
static void spread(bool *to, const bool *from, int64_t tiles, int64_t stride, int64_t count, int64_t reach)
{
    memset(to, 0, (size_t)tiles * sizeof *to);
    for (int64_t tile = 0; tile < tiles; tile++) {
        const int64_t at = tile / stride % count;
        for (int64_t near = VXM_MAX(at - reach, 0); from[tile] && near <= VXM_MIN(at + reach, count - 1); near++)
            to[tile + (near - at) * stride] = true;
    }
}

/* False if no tile changed. */
static bool wake_neighbours(const vxm_flow *flow)
{
    const vxm_pass *pass = flow->pass;
    const size_t bytes = (size_t)pass->tiles * sizeof(bool);
    int64_t stride = 1;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t count = vxm_divide_up(vxm_side(&pass->box, axis), pass->tile[axis]);
        const int64_t reach = vxm_divide_up(pass->stored->work.halo[axis], pass->tile[axis]);
        spread(flow->awake, flow->changed, pass->tiles, stride, count, reach);
        memcpy(flow->changed, flow->awake, bytes);
        stride *= count;
    }
    memset(flow->changed, 0, bytes);
    return memchr(flow->awake, true, bytes);
}

vxm_status vxm_iterate(vxm_owner *owner, vxm_flow *flow, double from, double to)
{
    const vxm_pass *pass = flow->pass;
    vxm_node *node = pass->stored;
    vxm_node *before = node->inputs[node->input_count - 1];
    VXM_NEW(owner, flow->awake, pass->tiles);
    VXM_NEW(owner, flow->changed, pass->tiles);
    memset(flow->awake, true, (size_t)pass->tiles * sizeof(bool));
    for (;;) {
        int64_t finished = 0;
        const double until = (from + to) / 2; /* nobody knows how many sweeps are left */
        VXM_TRY(vxm_run_pipeline(flow, &pass->box, from, until, &finished));
        for (int64_t tile = 0; tile < pass->tiles; tile++)
            flow->engine->record.tiles += flow->awake[tile];
        if (!wake_neighbours(flow))
            return VXM_OK;
        const vxm_store newest = node->scratch;
        node->scratch = before->scratch;
        before->scratch = newest;
        before->ready = false; /* it no longer holds its own values, should this fail */
        from = until;
    }
}
