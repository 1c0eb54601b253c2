/* The levels of each frame, and the whole frames behind a region. */
#include "ops/segment/scaling.h"

#include "engine/graph/cast.h"
#include "engine/graph/tile_context.h"
#include "ops/geometry/rearrange.h"

#include <float.h>
#include <math.h>
#include <string.h>

VXM_DECLARE_KERNEL(levelled);
static const vxm_kernel levelled_kernel = {VXM_KERNEL(levelled, levelled_params)};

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
    if (scaling->fixed)
        return VXM_OK;
    if (scaling->first_time && image->info.size[VXM_T] > 1) {
        vxm_box first = vxm_box_of(image->info.size);
        first.end[VXM_T] = 1;
        VXM_TRY(vxm_crop(graph, image, &first, &image));
    }
    const bool may_keep_own = scaling->deciding && scaling->deciding->trained;
    scaling->node = whole && may_keep_own ? scaling->deciding->node : NULL;
    if (!whole || may_keep_own)
        VXM_TRY(add_percentiles(graph, image, &scaling->own, &scaling->node));
    return whole ? add_percentiles(graph, whole, &scaling->whole, &scaling->node) : VXM_OK;
}

const vxm_levels *vxm_scaling_of(const vxm_scaling *scaling, int64_t frame)
{
    frame = scaling->first_time ? frame % scaling->period : frame;
    if (!scaling->own || !scaling->whole)
        return (scaling->own ? scaling->own : scaling->whole) + frame;
    const vxm_levels *own = &scaling->deciding->own[frame];
    const double *trained = scaling->deciding->trained[frame % scaling->deciding->period];
    return (own->origin == trained[0] && own->origin + own->span == trained[1] ? scaling->own : scaling->whole) + frame;
}

void vxm_levels_at(const vxm_scaling *scaling, int64_t frame, double levels[2])
{
    if (scaling->fixed) {
        memcpy(levels, scaling->fixed[frame % scaling->period], sizeof *scaling->fixed);
        return;
    }
    const vxm_levels *found = vxm_scaling_of(scaling, frame);
    levels[0] = found->origin;
    levels[1] = found->origin + found->span;
}

static vxm_status level_tile(vxm_tile_context *context)
{
    levelled_params params = *(const levelled_params *)context->node->work.params;
    double levels[2];
    vxm_levels_at(context->node->work.state, context->frame, levels);
    params.origin = (float)fmax(fmin(levels[0], FLT_MAX), -FLT_MAX);
    params.span = levels[1] > levels[0] ? (float)fmax(fmin(levels[1] - levels[0], FLT_MAX), FLT_MIN) : 1;
    return vxm_launch_voxels(context, &params, context->node->work.cost);
}

vxm_status vxm_add_levelled(vxm_graph *graph, vxm_node *image, const vxm_scaling *scaling, int variant, vxm_node **node)
{
    static const levelled_params variants[] = {
        {.variant = LEVELLED_PLAIN}, {.variant = LEVELLED_SQUARED}, {.variant = LEVELLED_WITH_NAN}};
    const vxm_work work = {"levels",
                           &levelled_kernel,
                           &variants[variant],
                           .cost = 12,
                           .state = (void *)scaling,
                           .compute = level_tile,
                           .after = scaling->node};
    const vxm_info info = vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES);
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, node);
}
