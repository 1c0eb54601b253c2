/* The median filter: the choice of method, and the shapes of its work on each kind of device. */
#include "ops/rank/visit.h"

/* Voxels that one GPU work item may have to visit for each byte of its medians. */
enum { MOST_VISITS = 1 << 21 };

static bool run_grid(const vxm_tile *tile, int run, int width, int depth, vxm_grid *grid)
{
    const vxm_window *box = &tile->out;
    *grid = (vxm_grid){{vxm_divide_up(box->end[0] - box->first[0], width), vxm_divide_up(box->end[1] - box->first[1], run),
                        vxm_divide_up(box->end[2] - box->first[2], depth)},
                       {width, 1, depth}};
    return true;
}

/* A group spans several planes if they share voxels. */
static bool merge_grid(const vxm_tile *tile, const void *untyped, int group_limit, vxm_grid *grid)
{
    const vxm_rank_params *params = untyped;
    const int items = VXM_MIN(group_limit, 128);
    const int width = params->radius[VXM_Z] ? 32 : items;
    return run_grid(tile, params->run, width, items / width, grid);
}

static bool staged_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    run_grid(tile, VXM_STAGED_Y, VXM_STAGED_X, VXM_STAGED_Z, grid);
    grid->group[0] = group_limit;
    grid->group[2] = 1;
    return true;
}

static bool slide_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)group_limit;
    return run_grid(tile, ((const vxm_rank_params *)params)->run, 32, 1, grid);
}

VXM_DECLARE_KERNEL(median);
/* clang-format off */
#define FORM_OF(form, grid) {VXM_KERNEL(median, vxm_rank_params), vxm_visit_cpu_needs, "median_" form, grid}
/* clang-format on */
static const vxm_kernel merge_kernels[2][3] = {
    {FORM_OF("3x3", merge_grid), FORM_OF("3x3x3", merge_grid)},
    {FORM_OF("5x5", merge_grid), FORM_OF("5x5x3", merge_grid), FORM_OF("5x5x5", merge_grid)}};
static const vxm_kernel sort_kernels[] = {FORM_OF("of_7", staged_grid), FORM_OF("of_15", staged_grid), FORM_OF("of_33", staged_grid)};
static const vxm_kernel bisect_kernel = FORM_OF("bisect", staged_grid);
static const vxm_kernel slide_kernel = FORM_OF("slide", slide_grid);

static void choose_merging(vxm_visit *visit)
{
    vxm_rank_params *params = visit->params;
    params->method = VXM_MEDIAN_MERGE;
    params->run = 64;
    visit->work.kernel = &merge_kernels[params->radius[VXM_X] - 1][params->radius[VXM_Z]];
    visit->work.cost = 6.0 * params->voxels;
}

/* Lists the voxels one to a chord. */
static vxm_status choose_sorting(vxm_graph *graph, vxm_visit *visit)
{
    vxm_rank_params *params = visit->params;
    const vxm_chord *chords = visit->work.table;
    vxm_chord *voxels;
    VXM_NEW(&graph->owner, voxels, params->voxels);
    visit->work.table = voxels;
    visit->work.table_bytes = params->voxels * (int64_t)sizeof *voxels;
    for (const vxm_chord *chord = chords; chord < chords + params->chords; chord++) {
        for (int dy = -chord->reach; dy <= chord->reach; dy++)
            *voxels++ = (vxm_chord){chord->dx, dy, chord->dz, 0};
    }
    params->chords = params->voxels;
    params->method = VXM_MEDIAN_SORT;
    visit->work.kernel = &sort_kernels[(params->voxels > 7) + (params->voxels > 15)];
    visit->work.cost = 40 + 12.0 * params->voxels;
    return VXM_OK;
}

/* The CPU slides only where its histogram has a bin for every value. */
static void choose_counting(vxm_visit *visit, int voxel_bytes, bool staged)
{
    vxm_rank_params *params = visit->params;
    const int run = VXM_MIN(VXM_MAX(8 * params->radius[VXM_Y], 32), VXM_LONGEST_RUN);
    const int visits = voxel_bytes == 4 ? params->voxels : 2 * params->chords;
    params->run = VXM_MAX(VXM_MIN(run, MOST_VISITS / visits), 1);
    params->method = voxel_bytes < 4 && params->radius[VXM_Y] > 1 ? VXM_MEDIAN_SLIDE : VXM_MEDIAN_BISECT;
    visit->work.kernel = staged && (voxel_bytes == 4 || params->voxels < 150) ? &bisect_kernel : &slide_kernel;
    visit->work.cost = 60.0 * params->voxels;
    if (params->method == VXM_MEDIAN_SLIDE) {
        vxm_set_visit_piece(params, 16, 512, 4);
        params->own_words = 1 << 8 * voxel_bytes;
        visit->work.cost = 500 + 8.0 * params->chords;
    }
}

static vxm_status build_median(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_neighbourhood around = vxm_neighbourhood_in(image, vxm_arg_neighbourhood(args));
    const int *radius = around.radius;
    const int largest = VXM_MAX(VXM_MAX(radius[0], radius[1]), radius[2]);
    const bool staged = largest <= VXM_MOST_STAGED_RADIUS;
    vxm_visit visit;
    VXM_TRY(vxm_start_visit(graph, "median", around, &visit));
    vxm_set_visit_piece(visit.params, staged ? 256 : 64, 32, radius[VXM_Z] ? 8 : 1);
    if (!around.sphere && (largest == 1 || largest == 2) && radius[VXM_X] == largest && radius[VXM_Y] == largest)
        choose_merging(&visit);
    else if (staged && visit.params->voxels <= VXM_MOST_SORTED)
        VXM_TRY(choose_sorting(graph, &visit));
    else
        choose_counting(&visit, vxm_type_size(image->info.type), staged);
    visit.params->own_words += 2 * visit.params->chords;
    return vxm_add_map(graph, &visit.work, (vxm_node *[]){image, NULL}, &image->info, result);
}

const vxm_operation vxm_op_median = {
    .name = "median",
    .summary = "Replace each voxel by the middle value around it, removing noise but keeping edges",
    .details = "The result has the input's type and exact values. NaN counts as greater than any number, so the result "
               "is NaN only where most of the neighbourhood is. An image of one plane is filtered in x and y only. In "
               "3D the time grows with the radius squared for 8 and 16-bit data, and cubed for other types. The box "
               "may hold up to 2^23 voxels: radius 101 in 3D, 1447 in 2D.",
    .example = "median in.tif out.tif --radius 1",
    .params = vxm_neighbourhood_params,
    .build = build_median,
};
