/* Each tile is searched until three values have been seen, which in an ordinary image is at once. */
#include "ops/geometry/watch.h"

#include "engine/graph/tile_context.h"
#include "ops/geometry/novel.cl"

VXM_DECLARE_KERNEL(novel);
static const vxm_kernel novel_kernel = {VXM_KERNEL(novel, novel_params)};

static vxm_status compute(vxm_tile_context *context)
{
    const vxm_work *work = &context->node->work;
    const vxm_window *in = &context->launch.tile.in[0];
    const int64_t extent[] = {in->end[0] - in->first[0], in->end[1] - in->first[1], in->end[2] - in->first[2]};
    novel_params *seen = work->state;
    vxm_tile_context search = *context;
    search.launch.kernel = &novel_kernel;
    while (seen->count <= 2) {
        uint32_t words[NOVEL_WORDS];
        VXM_TRY(vxm_clear(context, 0, NOVEL_WORDS));
        VXM_TRY(vxm_launch_items(&search, seen, extent, 4));
        VXM_TRY(vxm_fetch(context, 0, NOVEL_WORDS, words));
        if (!words[NOVEL_FOUND])
            break;
        for (int i = seen->count; i < 2; i++)
            seen->known[i] = words[NOVEL_WORD];
        seen->count++;
    }
    return vxm_launch_voxels(context, work->params, work->cost);
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    (void)node, (void)box;
    return NOVEL_WORDS;
}

static void conclude(const vxm_node *node)
{
    const novel_params *seen = node->work.state;
    if (seen->count == 2)
        VXM_WARN(
            node->graph->runtime,
            "%s met only two values in %s, as in a mask, and made values between them. Interpolation nearest keeps "
            "a mask a mask",
            node->graph->operation, vxm_node_origin(node));
}

vxm_status vxm_watch_for_mask(vxm_graph *graph, vxm_work *work)
{
    novel_params *seen;
    VXM_NEW(&graph->owner, seen, 1);
    work->state = seen;
    work->compute = compute;
    work->workspace.words = workspace_words;
    work->conclude = conclude;
    return VXM_OK;
}
