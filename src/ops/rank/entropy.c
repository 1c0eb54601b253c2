/* The operation entropy. */
#include "ops/rank/entropy.cl"
#include "base/elementary.h"
#include "ops/rank/visit.h"
#include "ops/voxel/calc.h"
#include "ops/voxel/levels.h"

static bool runs_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    const int width = VXM_MIN(group_limit, 64);
    *grid = vxm_visit_grid(tile, (int[]){width, ENTROPY_RUN, 1}, width, 1);
    return true;
}

VXM_DECLARE_KERNEL(entropy);
static const vxm_kernel kernel = {VXM_KERNEL(entropy, vxm_rank_params), vxm_visit_cpu_needs, "entropy_runs", runs_grid};

/* After the chords: c log2 c for each count, and then the float that turns a sum of those into bits. */
static vxm_status append_terms(vxm_graph *graph, int voxels, vxm_constants *constants)
{
    const double scale = ldexp(1, 30 - ilogb(voxels * vxm_log2(voxels) + 1));
    const int64_t first = constants->bytes / (int64_t)sizeof(uint32_t);
    uint32_t *words;
    VXM_NEW(&graph->owner, words, first + voxels + 2);
    memcpy(words, constants->data, (size_t)constants->bytes);
    for (int count = 2; count <= voxels; count++)
        words[first + count] = (uint32_t)rint(scale * count * vxm_log2(count));
    words[first + voxels + 1] = vxm_float_bits((float)(1 / (scale * voxels)));
    *constants = (vxm_constants){(first + voxels + 2) * (int64_t)sizeof *words, .data = words};
    return VXM_OK;
}

static vxm_status build_entropy(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *range = vxm_arg_of(args, "range");
    const vxm_neighbourhood around = vxm_neighbourhood_in(image, vxm_arg_neighbourhood(args));
    const vxm_info info = vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES);
    vxm_visit visit;
    VXM_TRY(vxm_start_visit(graph, "entropy", around, &visit));
    if (visit.params->voxels > UINT16_MAX)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "the neighbourhood has %d voxels, but the limit for entropy is 65535. Use a smaller radius",
                        visit.params->voxels);
    VXM_TRY(append_terms(graph, visit.params->voxels, &visit.work.constants));
    vxm_set_visit_piece(visit.params, 64, 256, around.radius[VXM_Z] ? 4 : 1);
    visit.params->own_words = 2 * visit.params->chords;
    visit.work.kernel = &kernel;
    visit.work.cost = 100 + 40.0 * visit.params->chords;
    VXM_TRY(vxm_on_byte_scale(graph, image, range->given ? range->value : NULL, &image));
    if (image->info.type != VXM_UINT8)
        VXM_TRY(vxm_calc_of(graph, image, NULL, vxm_phrase_of("uint8(floor(a))"), &image));
    return vxm_add_map(graph, &visit.work, (vxm_node *[]){image, NULL}, &info, result);
}

const vxm_operation vxm_op_entropy = {
    .name = "entropy",
    .category = VXM_RANK_FILTERS,
    .summary = "Replace each voxel by the entropy of the values around it, showing texture",
    .details = "Shannon's entropy, in bits, of the neighbourhood's histogram of 256 bins, as float32. NaN counts in "
               "the first bin. The neighbourhood may hold up to 65535 voxels.",
    .example = "entropy in.tif out.tif --radius 3",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){VXM_PARAM_RADIUS, VXM_PARAM_SHAPE, VXM_PARAM_BORDER, VXM_PARAM_BYTE_RANGE, {0}},
    .effect = VXM_DERIVES,
    .build = build_entropy,
};
