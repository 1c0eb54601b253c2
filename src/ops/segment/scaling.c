/* The levels of each frame, and the whole frames behind a region. */
#include "ops/segment/scaling.h"

#include "engine/graph/cast.h"
#include "ops/geometry/rearrange.h"

#include <math.h>
#include <string.h>

static bool is_cut(const vxm_node *node)
{
    if (node->work.kernel != &vxm_rearrange_kernel)
        return false;
    const rearrange_params *moves = node->work.params;
    bool within = true;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        within &= axis > VXM_Z || (moves->axis[axis] == axis && moves->sign[axis] > 0);
        within &=
            moves->offset[axis] >= 0 && moves->offset[axis] + node->info.size[axis] <= node->inputs[0]->info.size[axis];
    }
    return within;
}

vxm_node *vxm_cut_from(vxm_node *node, int64_t corner[VXM_AXES])
{
    memset(corner, 0, VXM_AXES * sizeof *corner);
    while (node->whole || is_cut(node) || node->work.name == vxm_copy_work.name) {
        const rearrange_params *moves = is_cut(node) ? node->work.params : &(rearrange_params){0};
        for (int axis = 0; axis < VXM_AXES; axis++)
            corner[axis] += node->whole ? node->corner[axis] : moves->offset[axis];
        node = node->whole ? node->whole : node->inputs[0];
    }
    return node;
}

vxm_status vxm_whole_frames(vxm_graph *graph, vxm_node *node, vxm_node **whole)
{
    int64_t corner[VXM_AXES];
    vxm_node *all = vxm_cut_from(node, corner);
    *whole = NULL;
    if (memcmp(all->info.size, node->info.size, 3 * sizeof *corner) == 0)
        return VXM_OK;
    graph->revised = true;
    vxm_box frames = vxm_box_of(all->info.size);
    for (int axis = VXM_C; axis < VXM_AXES; axis++) {
        frames.first[axis] = corner[axis];
        frames.end[axis] = corner[axis] + node->info.size[axis];
    }
    if (vxm_is_source(all)) {
        vxm_info info = all->info;
        VXM_TRY(vxm_info_of_part(&graph->owner, &frames, &info));
        info.type = node->info.type;
        return vxm_add_part(graph, all, frames.first, &info, whole);
    }
    *whole = all;
    return vxm_info_frames(&all->info) == vxm_info_frames(&node->info) ? VXM_OK : vxm_crop(graph, all, &frames, whole);
}

/* They follow `node`, unless that is NULL, and then become it. */
static vxm_status add_percentiles(vxm_graph *graph, vxm_node *image, vxm_levels **levels, vxm_node **node)
{
    const vxm_scope scope = {image, false, {-INFINITY, INFINITY}};
    vxm_node *before = *node;
    VXM_NEW(&graph->owner, *levels, vxm_scope_groups(&scope));
    VXM_TRY(vxm_add_percentiles(graph, &scope, (const double[]){0.1, 99.9}, *levels, node));
    vxm_node *first = *node;
    while (first->work.after)
        first = first->work.after;
    first->work.after = before;
    return VXM_OK;
}

vxm_status vxm_add_scaling(vxm_graph *graph, vxm_node *image, vxm_node *whole, vxm_scaling *scaling)
{
    const bool may_keep_own = scaling->deciding && scaling->deciding->trained;
    scaling->node = whole && may_keep_own ? scaling->deciding->node : NULL;
    if (!whole || may_keep_own)
        VXM_TRY(add_percentiles(graph, image, &scaling->own, &scaling->node));
    return whole ? add_percentiles(graph, whole, &scaling->whole, &scaling->node) : VXM_OK;
}

const vxm_levels *vxm_scaling_of(const vxm_scaling *scaling, int64_t frame)
{
    if (!scaling->own || !scaling->whole)
        return (scaling->own ? scaling->own : scaling->whole) + frame;
    const vxm_levels *own = &scaling->deciding->own[frame];
    const double *trained = scaling->deciding->trained;
    return (own->origin == trained[0] && own->origin + own->span == trained[1] ? scaling->own : scaling->whole) + frame;
}
