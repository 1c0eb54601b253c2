/* What the median, the mode and the moments share on the host. */
#include "ops/rank/visit.h"

#include "kernels/window.h"

vxm_status vxm_start_visit(vxm_graph *graph, const char *name, vxm_neighbourhood around, vxm_visit *visit)
{
    const int *radius = around.radius;
    vxm_chord_list list;
    VXM_TRY(vxm_list_chords(graph, around, VXM_Y, &list));
    VXM_NEW(&graph->owner, visit->params, 1);
    *visit->params = (vxm_rank_params){.rows = {.border = around.border},
                                       .radius = {radius[0], radius[1], radius[2]},
                                       .chords = list.count,
                                       .voxels = list.voxels,
                                       .inputs = 1,
                                       .blocks = 1};
    visit->work = (vxm_work){.name = name,
                             .params = visit->params,
                             .reads.halo = {radius[0], radius[1], radius[2]},
                             .constants.data = list.chords,
                             .constants.bytes = list.count * (int64_t)sizeof *list.chords};
    return VXM_OK;
}

void vxm_set_visit_piece(vxm_rank_params *params, int x, int y, int z)
{
    params->piece[VXM_X] = x;
    params->piece[VXM_Y] = y;
    params->piece[VXM_Z] = z;
    /* An odd number of cache lines, so that rows do not collide. */
    params->pitch = (int32_t)(vxm_divide_up(x + 2 * params->radius[VXM_X], 16) | 1) * 16;
}

void vxm_define_chords(const vxm_node *node, int run, vxm_text *definitions)
{
    const vxm_rank_params *params = node->work.params;
    const vxm_chord *chords = node->work.constants.data;
    const int32_t *radius = params->radius;
    vxm_define_centred_window(definitions, radius, run, params->rows.border);
    vxm_add_text(definitions, "#define VOXELS %d\n#define CHORDS %d\n#define EACH_CHORD", params->voxels,
                 params->chords);
    for (const vxm_chord *chord = chords; chord < chords + params->chords; chord++)
        vxm_add_text(definitions, " CHORD(%d, %d, %d)", chord->dx + radius[VXM_X], chord->dz + radius[VXM_Z],
                     chord->radius);
    vxm_add_text(definitions, "\n");
}

vxm_cpu_needs vxm_visit_cpu_needs(const void *untyped)
{
    const vxm_rank_params *params = untyped;
    const int32_t *piece = params->piece;
    const int64_t rows = (int64_t)(piece[1] + 2 * params->radius[1] + 1) * (piece[2] + 2 * params->radius[2]);
    const int64_t words = (int64_t)piece[0] * piece[1] + params->blocks * rows * params->pitch + params->own_words;
    return (vxm_cpu_needs){{piece[0], piece[1], piece[2]}, words * (int64_t)sizeof(uint32_t)};
}

vxm_grid vxm_visit_grid(const vxm_tile *tile, const int sides[3], int width, int depth)
{
    vxm_grid grid = {.group = {width, 1, depth}};
    for (int axis = 0; axis < 3; axis++)
        grid.groups[axis] = vxm_divide_up(tile->out.end[axis] - tile->out.first[axis], sides[axis]);
    return grid;
}
