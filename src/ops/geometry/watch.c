/* Each tile is searched until three values have been seen, which in an ordinary image its middle row has. */
#include "ops/geometry/watch.h"

#include "engine/graph/tile_context.h"
#include "ops/geometry/novel.cl"

VXM_DECLARE_KERNEL(novel);
static const vxm_kernel novel_kernel = {VXM_KERNEL(novel, novel_params)};

typedef struct watch {
    novel_params seen;
    vxm_status (*compute)(vxm_tile_context *context); /* the step's own; or NULL */
} watch;

static vxm_status search(vxm_tile_context context, const vxm_window *where, novel_params *seen)
{
    const int64_t extent[] = {where->end[0] - where->first[0], where->end[1] - where->first[1],
                              where->end[2] - where->first[2]};
    context.launch.kernel = &novel_kernel;
    context.launch.tile.in[0] = *where;
    while (seen->count <= 2) {
        uint32_t words[NOVEL_WORDS];
        VXM_TRY(vxm_clear(&context, 0, NOVEL_WORDS));
        VXM_TRY(vxm_launch_items(&context, seen, extent, 4));
        VXM_TRY(vxm_fetch(&context, 0, NOVEL_WORDS, words));
        if (!words[NOVEL_FOUND])
            break;
        for (int i = seen->count; i < 2; i++)
            seen->known[i] = words[NOVEL_WORD];
        seen->count++;
    }
    return VXM_OK;
}

static vxm_status compute(vxm_tile_context *context)
{
    const vxm_work *work = &context->node->work;
    watch *own = work->state;
    vxm_window row = context->launch.tile.in[0];
    for (int axis = VXM_Y; axis <= VXM_Z; axis++) {
        row.first[axis] += (row.end[axis] - row.first[axis]) / 2;
        row.end[axis] = row.first[axis] + 1;
    }
    VXM_TRY(search(*context, &row, &own->seen));
    VXM_TRY(search(*context, &context->launch.tile.in[0], &own->seen));
    return own->compute ? own->compute(context) : vxm_launch_voxels(context, work->params, work->cost);
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    (void)node, (void)box;
    return NOVEL_WORDS;
}

static void conclude(const vxm_node *node)
{
    if (((const watch *)node->work.state)->seen.count == 2)
        VXM_WARN(
            node->graph->runtime,
            "%s met only two values in %s, as in a mask, and made values between them. Interpolation nearest keeps "
            "a mask a mask",
            node->graph->operation, vxm_node_origin(node));
}

vxm_status vxm_watch_for_mask(vxm_graph *graph, vxm_work *work)
{
    watch *own;
    VXM_NEW(&graph->owner, own, 1);
    own->compute = work->compute;
    work->state = own;
    work->compute = compute;
    work->workspace.words = workspace_words;
    work->conclude = conclude;
    return VXM_OK;
}
