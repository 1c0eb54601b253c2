/* The median and percentile filters: the choice of method, and the shapes of its work on each kind of device. */
#include "ops/operation.h"
#include "ops/rank/filters.h"
#include "ops/rank/median_network.h"
#include "ops/rank/visit.h"

#include <string.h>

/* A group spans several planes if they share voxels. */
static bool merge_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    const int items = VXM_MIN(group_limit, 128);
    const int width = ((const vxm_rank_params *)params)->radius[VXM_Z] ? 32 : items;
    *grid = vxm_visit_grid(tile, (int[]){width, VXM_MERGE_RUN, items / width}, width, items / width);
    return true;
}

static bool staged_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    *grid = vxm_visit_grid(tile, (int[]){VXM_STAGED_X, VXM_STAGED_Y, VXM_STAGED_Z}, group_limit, 1);
    return true;
}

static bool slide_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    *grid = vxm_visit_grid(tile, (int[]){VXM_SLIDE_RUN, 1, 1}, group_limit, 1);
    return true;
}

VXM_DECLARE_KERNEL(median);
/* clang-format off */
#define VARIANT_OF(variant, grid) {VXM_KERNEL(median, vxm_rank_params), vxm_visit_cpu_needs, "median_" variant, grid}
/* clang-format on */
static const vxm_kernel merge_kernels[2][3] = {
    {VARIANT_OF("3x3", merge_grid), VARIANT_OF("3x3x3", merge_grid)},
    {VARIANT_OF("5x5", merge_grid), VARIANT_OF("5x5x3", merge_grid), VARIANT_OF("5x5x5", merge_grid)}};
static const vxm_kernel sort_kernels[] = {VARIANT_OF("of_7", staged_grid), VARIANT_OF("of_15", staged_grid),
                                          VARIANT_OF("of_33", staged_grid)};
static const vxm_kernel bisect_kernel = VARIANT_OF("bisect", staged_grid);
static const vxm_kernel slide_kernel = VARIANT_OF("slide", slide_grid);

static void choose_merging(vxm_visit *visit)
{
    vxm_rank_params *params = visit->params;
    params->method = VXM_MEDIAN_MERGE;
    visit->work.kernel = &merge_kernels[params->radius[VXM_X] - 1][params->radius[VXM_Z]];
    visit->work.cost = 6.0 * params->voxels;
}

/* Lists the voxels one to a chord. The CPU selects among many bytes sooner than it sorts them. */
static vxm_status choose_sorting(vxm_graph *graph, int voxel_bytes, vxm_visit *visit)
{
    vxm_rank_params *params = visit->params;
    const vxm_chord *chords = visit->work.constants.data;
    vxm_chord *voxels;
    VXM_NEW(&graph->owner, voxels, params->voxels);
    visit->work.constants.data = voxels;
    visit->work.constants.bytes = params->voxels * (int64_t)sizeof *voxels;
    for (const vxm_chord *chord = chords; chord < chords + params->chords; chord++) {
        for (int dy = -chord->radius; dy <= chord->radius; dy++)
            *voxels++ = (vxm_chord){chord->dx, dy, chord->dz, 0};
    }
    params->chords = params->voxels;
    params->method = voxel_bytes == 1 && params->voxels > 15 ? VXM_MEDIAN_SELECT : VXM_MEDIAN_SORT;
    visit->work.kernel = &sort_kernels[(params->voxels > 7) + (params->voxels > 15)];
    visit->work.cost = 40 + 12.0 * params->voxels;
    return VXM_OK;
}

static vxm_status append_row_chords(vxm_graph *graph, vxm_neighbourhood around, vxm_visit *visit)
{
    vxm_chord_list rows;
    vxm_chord *both;
    VXM_TRY(vxm_list_chords(graph, around, VXM_X, &rows));
    VXM_NEW(&graph->owner, both, visit->params->chords + rows.count);
    memcpy(both, visit->work.constants.data, (size_t)visit->work.constants.bytes);
    memcpy(both + visit->params->chords, rows.chords, (size_t)rows.count * sizeof *both);
    visit->params->row_chords = rows.count;
    visit->work.constants.data = both;
    visit->work.constants.bytes += rows.count * (int64_t)sizeof *both;
    return VXM_OK;
}

/* The CPU slides where its histogram has a bin for every value, and the GPU where it cannot bisect in local memory. */
static vxm_status choose_counting(vxm_graph *graph, vxm_neighbourhood around, int voxel_bytes, bool staged,
                                  vxm_visit *visit)
{
    vxm_rank_params *params = visit->params;
    params->method = VXM_MEDIAN_BISECT;
    visit->work.cost = 60.0 * params->voxels;
    const bool may_slide = voxel_bytes < 4 && params->radius[VXM_Y] > 1;
    if (voxel_bytes < 4 && params->voxels <= (may_slide && voxel_bytes == 2 ? 200 : VXM_MOST_SELECTED)) {
        params->method = VXM_MEDIAN_SELECT;
        vxm_set_visit_piece(params, 256, 32, params->piece[VXM_Z]);
    } else if (may_slide) {
        params->method = VXM_MEDIAN_SLIDE;
        params->own_words = 1 << 8 * voxel_bytes;
        vxm_set_visit_piece(params, 16, 512, 4);
        visit->work.cost = 500 + 8.0 * params->chords + params->voxels / 16.0;
    }
    visit->work.specialise = params->rank == params->voxels / 2 ? vxm_specialise_median : NULL;
    visit->work.kernel = staged ? &bisect_kernel : &slide_kernel;
    return staged ? VXM_OK : append_row_chords(graph, around, visit);
}

vxm_status vxm_percentile(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, double percent,
                          vxm_node **result)
{
    around = vxm_neighbourhood_in(image, around);
    const int *radius = around.radius;
    const int largest = VXM_MAX(VXM_MAX(radius[0], radius[1]), radius[2]);
    const bool staged = largest <= VXM_MOST_STAGED_RADIUS;
    vxm_visit visit;
    VXM_TRY(vxm_start_visit(graph, percent == 50 ? "median" : "percentile", around, &visit));
    const int voxels = visit.params->voxels;
    visit.params->rank = VXM_MIN((int)(voxels * percent / 100), voxels - 1);
    const bool middle = visit.params->rank == voxels / 2;
    vxm_set_visit_piece(visit.params, staged ? 256 : 64, 32, radius[VXM_Z] ? 8 : 1);
    if (middle && !around.sphere && (largest == 1 || largest == 2) && radius[VXM_X] == largest &&
        radius[VXM_Y] == largest)
        choose_merging(&visit);
    else if (middle && staged && voxels <= VXM_MOST_SORTED)
        VXM_TRY(choose_sorting(graph, vxm_type_size(image->info.type), &visit));
    else
        VXM_TRY(choose_counting(graph, around, vxm_type_size(image->info.type), staged, &visit));
    visit.params->own_words += 2 * visit.params->chords;
    return vxm_add_map(graph, &visit.work, (vxm_node *[]){image, NULL}, &image->info, result);
}

static vxm_status build_median(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return vxm_percentile(graph, image, vxm_arg_neighbourhood(args), 50, result);
}

static vxm_status build_percentile(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return vxm_percentile(graph, image, vxm_arg_neighbourhood(args), vxm_arg_or(args, "percent", 0), result);
}

const vxm_operation vxm_op_percentile = {
    .name = "percentile",
    .category = VXM_RANK_FILTERS,
    .summary = "Replace each voxel by a percentile of the values around it",
    .details = "Of n values in order, it takes number floor(n percent / 100), counting from 0, as scipy.ndimage does. "
               "All else is as for median.",
    .example = "percentile in.tif out.tif --percent 10 --radius 3",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"percent", VXM_NUMBER, "0 is the minimum, and 100 the maximum", .required = true,
                                   .most = 100},
                                  VXM_PARAM_RADIUS,
                                  VXM_PARAM_SHAPE,
                                  VXM_PARAM_BORDER,
                                  {0}},
    .build = build_percentile,
};

const vxm_operation vxm_op_median = {
    .name = "median",
    .category = VXM_RANK_FILTERS,
    .summary = "Replace each voxel by the middle value around it, removing noise but keeping edges",
    .details =
        "The result has the input's type and exact values. NaN counts as greater than any number, so the result "
        "is NaN only where most of the neighbourhood is. An image of one plane is filtered in x and y only. In "
        "3D the time grows about with the radius squared for 8 and 16-bit data, and cubed for other types. The box "
        "may hold up to 2^23 voxels: radius 101 in 3D, 1447 in 2D.",
    .example = "median in.tif out.tif --radius 1",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .build = build_median,
};
