/* The passes that describe supervoxels: one for intensity, and one for each scale. Each filters the image afresh, tile
 * by tile, and adds its columns to the rows of the pass before. */
#include "ops/segment/descriptors.h"

#include "kernels/per_label.h"
#include "ops/filter/tv_denoise.h"
#include "ops/segment/features.cl"
#include "ops/segment/levelled.cl"

#include <float.h>
#include <math.h>

enum { TV_ITERATIONS = 10 };
enum {
    OF_GAUSSIAN,
    OF_MEAN,
    OF_DEVIATION,
    OF_GRADIENT,
    OF_HESSIAN,
    OF_TUBES = OF_HESSIAN + 3,
    OF_STRUCTURE = OF_TUBES + 2,
    OF_DOG = OF_STRUCTURE + 3,
    OF_LOG
};
_Static_assert((int)OF_STRUCTURE == (int)SUM_PRODUCTS, "the descriptors before it are the means of the sums");
_Static_assert(sizeof(vxm_descriptor_row) <= VXM_LONGEST_ROW, "a row must fit a table");

/* A piece is one strip wide. */
static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{1, 32, 8}, FEATURE_WORKSPACE};
}

VXM_DECLARE_KERNEL(features);
VXM_DECLARE_KERNEL(levelled);
static const vxm_kernel features_kernel = {VXM_KERNEL(features, features_params), cpu_needs};
static const vxm_kernel levelled_kernel = {VXM_KERNEL(levelled, levelled_params)};

typedef struct feature_pass {
    vxm_per_label per_label;
    const vxm_description *of;
    int scale; /* -1 for intensity */
    features_params params;
} feature_pass;

vxm_phrase vxm_descriptor_name(int index)
{
    static const char *const first[VXM_OF_SCALES] = {"intensity", "spread", "tv"};
    static const char *const each[VXM_DESCRIPTORS_A_SCALE] = {"gaussian",
                                                              "mean",
                                                              "deviation",
                                                              "gradient",
                                                              "hessian_largest",
                                                              "hessian_middle",
                                                              "hessian_smallest",
                                                              "frangi_bright",
                                                              "frangi_dark",
                                                              "structure_largest",
                                                              "structure_middle",
                                                              "structure_smallest",
                                                              "dog",
                                                              "log"};
    const int later = index - VXM_OF_SCALES;
    return later < 0
               ? vxm_phrase_of("%s", first[index])
               : vxm_phrase_of("%s_%d", each[later % VXM_DESCRIPTORS_A_SCALE], 1 + later / VXM_DESCRIPTORS_A_SCALE);
}

void vxm_description_levels(const vxm_description *description, int64_t frame, double levels[2])
{
    const vxm_levels *found = description->bank.has_range ? NULL : vxm_scaling_of(&description->scaling, frame);
    levels[0] = found ? found->origin : description->bank.range[0];
    levels[1] = found ? found->origin + found->span : description->bank.range[1];
}

void *vxm_description_state(const vxm_node *node)
{
    return ((const feature_pass *)node->work.state)->of->state;
}

static vxm_status level_tile(vxm_tile_context *context)
{
    levelled_params params = *(const levelled_params *)context->node->work.params;
    double levels[2];
    vxm_description_levels(context->node->work.state, context->frame, levels);
    params.origin = (float)fmax(fmin(levels[0], FLT_MAX), -FLT_MAX);
    params.span = levels[1] > levels[0] ? (float)fmax(fmin(levels[1] - levels[0], FLT_MAX), FLT_MIN) : 1;
    return vxm_launch_voxels(context, &params, context->node->work.cost);
}

/* A node that two passes shared would be stored whole, so each has its own. */
static vxm_status add_levelled(vxm_graph *graph, vxm_description *d, vxm_node *percentiles, bool squared,
                               vxm_node **node)
{
    static const levelled_params variants[] = {{.squared = false}, {.squared = true}};
    const vxm_work work = {"levels",   &levelled_kernel,      &variants[squared],  .cost = 12,
                           .state = d, .compute = level_tile, .after = percentiles};
    const vxm_info info = vxm_info_as(d->image, VXM_FLOAT32, VXM_INTENSITIES);
    return vxm_add_map(graph, &work, (vxm_node *[]){d->image, NULL}, &info, node);
}

static double mean_of(const feature_pass *pass, const uint32_t *sums, int sum, int64_t voxels)
{
    const vxm_wide offset = (vxm_wide)voxels * FEATURE_BOUND * FEATURE_UNIT;
    return (double)(vxm_per_label_sum(&pass->per_label, sums, sum) - offset) / FEATURE_UNIT / (double)voxels;
}

static void describe_intensity(const feature_pass *pass, const uint32_t *sums, vxm_descriptor_row *row)
{
    *row = (vxm_descriptor_row){sums[PER_LABEL_FRAME], sums[PER_LABEL_A],
                                .voxels = (int64_t)vxm_per_label_sum(&pass->per_label, sums, SUM_VOXELS)};
    const double mean = mean_of(pass, sums, SUM_INTENSITY, row->voxels);
    row->values[VXM_OF_INTENSITY] = (float)mean;
    row->values[VXM_OF_SPREAD] = (float)sqrt(fmax(mean_of(pass, sums, SUM_SQUARE, row->voxels) - mean * mean, 0));
    row->values[VXM_OF_DENOISED] = (float)mean_of(pass, sums, SUM_DENOISED, row->voxels);
}

/* DoG and LoG are linear, so their means follow from others. The window of the structure tensor is the supervoxel. */
static void describe_scale(const feature_pass *pass, const uint32_t *sums, vxm_descriptor_row *row)
{
    float *own = row->values + VXM_OF_SCALES + (ptrdiff_t)pass->scale * VXM_DESCRIPTORS_A_SCALE;
    const float finer = pass->scale ? own[OF_GAUSSIAN - VXM_DESCRIPTORS_A_SCALE] : row->values[VXM_OF_INTENSITY];
    float means[SCALE_SUMS];
    for (int sum = 0; sum < SCALE_SUMS; sum++)
        means[sum] = (float)mean_of(pass, sums, sum, row->voxels);
    memcpy(own, means, OF_STRUCTURE * sizeof *own);
    const eigen_values structure = eigen_of(means + SUM_PRODUCTS, pass->params.dimensions);
    own[OF_STRUCTURE] = sqrtf(eigen_max(structure.largest, 0));
    own[OF_STRUCTURE + 1] = sqrtf(eigen_max(structure.middle, 0));
    own[OF_STRUCTURE + 2] = sqrtf(eigen_max(structure.smallest, 0));
    own[OF_DOG] = finer - own[OF_GAUSSIAN];
    own[OF_LOG] = own[OF_HESSIAN] + own[OF_HESSIAN + 1] + own[OF_HESSIAN + 2];
}

static vxm_status reduce_tile(vxm_tile_context *context)
{
    features_params params = ((const feature_pass *)context->node->work.state)->params;
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

/* Every pass finds the same supervoxels, so their rows are in step. */
static vxm_status end_pass(vxm_node *node)
{
    const feature_pass *pass = node->work.state;
    const vxm_description *d = pass->of;
    const int filled = VXM_OF_SCALES + (pass->scale + 1) * VXM_DESCRIPTORS_A_SCALE;
    VXM_TRY(vxm_per_label_merge(node));
    vxm_table *reduced = vxm_node_rows(node), *earlier = pass->scale < 0 ? NULL : vxm_node_rows(node->work.after);
    VXM_TRY(vxm_replace_rows(node, (int)offsetof(vxm_descriptor_row, values) + filled * (int)sizeof(float)));
    for (int64_t i = 0; i < vxm_table_rows(reduced); i++) {
        uint32_t sums[VXM_LONGEST_ROW / sizeof(uint32_t)];
        vxm_descriptor_row row;
        VXM_TRY(vxm_table_get(reduced, i, 1, sums));
        VXM_TRY(earlier ? vxm_table_get(earlier, i, 1, &row) : VXM_OK);
        (earlier ? describe_scale : describe_intensity)(pass, sums, &row);
        VXM_TRY(vxm_table_append(vxm_node_rows(node), 1, &row));
    }
    vxm_table_clear(reduced);
    if (earlier)
        vxm_table_clear(earlier);
    return d->end && pass->scale + 1 == d->bank.scale_count ? d->end(node, d->state) : VXM_OK;
}

/* Only the Gaussian is differenced. */
static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const int halo = input == 1 && ((const feature_pass *)node->work.state)->scale >= 0;
    vxm_box wide = *box;
    for (int axis = 0; axis < 3; axis++) {
        wide.first[axis] -= halo;
        wide.end[axis] += halo;
    }
    return wide;
}

/* `node` is the one that it follows, and then its own. */
static vxm_status add_pass(vxm_graph *graph, const feature_pass *asked, vxm_node *const *inputs, vxm_node **node)
{
    feature_pass *pass;
    VXM_NEW(&graph->owner, pass, 1);
    *pass = *asked;
    pass->per_label.sums = pass->params.sums = pass->scale < 0 ? INTENSITY_SUMS : SCALE_SUMS;
    pass->params.dimensions = inputs[0]->info.size[VXM_Z] > 1 ? 3 : 2;
    vxm_work work = {"features",         &features_kernel,     .cost = pass->scale < 0 ? 80 : 600,
                     .reads.need = need, .reads.nearby = true, .compute = reduce_tile,
                     .after = *node,     .rows.end = end_pass};
    vxm_per_label_describe(&pass->per_label, &work);
    return vxm_add_reduction(graph, &work, inputs, node);
}

static vxm_status box_weights(vxm_graph *graph, int radius, vxm_weights *weights)
{
    const int taps = 2 * radius + 1;
    float *of;
    VXM_NEW(&graph->owner, of, taps);
    for (int tap = 0; tap < taps; tap++)
        of[tap] = 1.0F / (float)taps;
    *weights = (vxm_weights){radius ? taps : 0, of};
    return VXM_OK;
}

static vxm_status add_scale(vxm_graph *graph, vxm_description *d, vxm_node *percentiles, int index, vxm_node **node)
{
    const vxm_filter_scale *scale = &d->bank.scales[index];
    feature_pass pass = {.of = d, .scale = index};
    vxm_node *inputs[] = {d->labels, NULL, NULL, NULL, NULL}, *image, *squares;
    vxm_weights box[3];
    double closeness[3], sigma[3];
    vxm_closeness(&d->image->info, closeness);
    for (int axis = 0; axis < 3; axis++) {
        sigma[axis] = scale->sigma[axis] * (scale->physical ? closeness[axis] > 0 : closeness[axis]);
        pass.params.sigma[axis] = (float)sigma[axis];
        VXM_TRY(box_weights(graph, (int)(2 * sigma[axis] + 0.5), &box[axis]));
    }
    VXM_TRY(add_levelled(graph, d, percentiles, false, &image));
    VXM_TRY(add_levelled(graph, d, percentiles, true, &squares));
    VXM_TRY(vxm_gaussian(graph, image, sigma, NULL, VXM_BORDER_REFLECT, &inputs[1]));
    VXM_TRY(vxm_correlate(graph, "mean", image, box, VXM_BORDER_REFLECT, &inputs[2]));
    VXM_TRY(vxm_correlate(graph, "mean", squares, box, VXM_BORDER_REFLECT, &inputs[3]));
    return add_pass(graph, &pass, inputs, node);
}

vxm_status vxm_add_descriptors(vxm_graph *graph, vxm_description *description, vxm_node **node)
{
    vxm_node *inputs[] = {description->labels, NULL, NULL, NULL}, *percentiles = description->scaling.node;
    VXM_TRY(add_levelled(graph, description, percentiles, false, &inputs[1]));
    VXM_TRY(vxm_tv_denoise(graph, inputs[1], description->bank.tv_weight, TV_ITERATIONS, &inputs[2]));
    *node = description->after;
    VXM_TRY(add_pass(graph, &(feature_pass){.of = description, .scale = -1}, inputs, node));
    for (int scale = 0; scale < description->bank.scale_count; scale++)
        VXM_TRY(add_scale(graph, description, percentiles, scale, node));
    return VXM_OK;
}
