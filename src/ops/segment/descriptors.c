/* The passes that describe supervoxels: one for intensity, one for each scale, and one for each further feature. Each
 * filters the image afresh, tile by tile, and adds its columns to the rows of the pass before. */
#include "ops/segment/descriptors.h"

#include "kernels/per_label.h"
#include "ops/filter/gaussian.h"
#include "ops/filter/tv_denoise.h"
#include "ops/geometry/rearrange.h"
#include "ops/segment/features.cl"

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
static const vxm_kernel features_kernel = {VXM_KERNEL(features, features_params), cpu_needs};

typedef struct feature_pass {
    vxm_per_label per_label;
    const vxm_description *of;
    int scale;  /* -1 for intensity, and for a further feature */
    int filled; /* descriptors, before it */
    features_params params;
} feature_pass;

static int first_further(const vxm_feature_bank *bank)
{
    return VXM_OF_SCALES + bank->scale_count * VXM_DESCRIPTORS_A_SCALE;
}

/* Those of the bank that are described by their mean and spread. A single channel is the intensity itself. */
static int count_further(const vxm_feature_bank *bank)
{
    return vxm_plain_feature_count(bank) - (bank->channels == 1);
}

int vxm_descriptor_count(const vxm_feature_bank *bank)
{
    return first_further(bank) + 2 * count_further(bank);
}

vxm_phrase vxm_descriptor_name(const vxm_feature_bank *bank, int index)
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
    const int later = index - VXM_OF_SCALES, further = index - first_further(bank);
    if (further >= 0)
        return vxm_phrase_of("further_%d%s", 1 + further / 2, further % 2 ? "_spread" : "");
    return later < 0
               ? vxm_phrase_of("%s", first[index])
               : vxm_phrase_of("%s_%d", each[later % VXM_DESCRIPTORS_A_SCALE], 1 + later / VXM_DESCRIPTORS_A_SCALE);
}

void *vxm_description_state(const vxm_node *node)
{
    return ((const feature_pass *)node->work.state)->of->state;
}

/* A node that two passes shared would be stored whole, so each has its own. */
static vxm_status add_levelled(vxm_graph *graph, const vxm_description *d, int variant, vxm_node **node)
{
    return vxm_add_levelled(graph, d->image, d->scaling, variant, node);
}

static double mean_of(const feature_pass *pass, const uint32_t *sums, int sum, int64_t voxels)
{
    const vxm_wide offset = (vxm_wide)voxels * FEATURE_BOUND * FEATURE_UNIT;
    return (double)(vxm_per_label_sum(&pass->per_label, sums, sum) - offset) / FEATURE_UNIT / (double)voxels;
}

static void describe_intensity(const feature_pass *pass, const uint32_t *sums, vxm_descriptor_row *row)
{
    if (!pass->filled)
        *row = (vxm_descriptor_row){sums[PER_LABEL_FRAME], sums[PER_LABEL_A],
                                    .voxels = (int64_t)vxm_per_label_sum(&pass->per_label, sums, SUM_VOXELS)};
    float *own = row->values + pass->filled;
    const double mean = mean_of(pass, sums, SUM_INTENSITY, row->voxels);
    own[VXM_OF_INTENSITY] = (float)mean;
    own[VXM_OF_SPREAD] = (float)sqrt(fmax(mean_of(pass, sums, SUM_SQUARE, row->voxels) - mean * mean, 0));
    if (!pass->filled)
        own[VXM_OF_DENOISED] = (float)mean_of(pass, sums, SUM_DENOISED, row->voxels);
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

static int filled_after(const feature_pass *pass)
{
    if (pass->scale >= 0)
        return pass->filled + VXM_DESCRIPTORS_A_SCALE;
    return pass->filled ? pass->filled + 2 : VXM_OF_SCALES;
}

/* Every pass finds the same supervoxels, so their rows are in step. */
static vxm_status end_pass(vxm_node *node)
{
    const feature_pass *pass = node->work.state;
    const vxm_description *d = pass->of;
    const int filled = filled_after(pass);
    VXM_TRY(vxm_per_label_merge(node));
    vxm_table *reduced = vxm_node_rows(node), *earlier = pass->filled ? vxm_node_rows(node->work.after) : NULL;
    VXM_TRY(vxm_replace_rows(node, (int)offsetof(vxm_descriptor_row, values) + filled * (int)sizeof(float)));
    for (int64_t i = 0; i < vxm_table_rows(reduced); i++) {
        uint32_t sums[VXM_LONGEST_ROW / sizeof(uint32_t)];
        vxm_descriptor_row row = {0};
        VXM_TRY(vxm_table_get(reduced, i, 1, sums));
        VXM_TRY(earlier ? vxm_table_get(earlier, i, 1, &row) : VXM_OK);
        (pass->scale >= 0 ? describe_scale : describe_intensity)(pass, sums, &row);
        VXM_TRY(vxm_table_append(vxm_node_rows(node), 1, &row));
    }
    vxm_table_clear(reduced);
    if (earlier)
        vxm_table_clear(earlier);
    return d->end && filled == vxm_descriptor_count(&d->bank) ? d->end(node, d->state) : VXM_OK;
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

static vxm_status add_scale(vxm_graph *graph, vxm_description *d, int index, vxm_node **node)
{
    const double *sigma = d->bank.sigmas[index];
    feature_pass pass = {.of = d, .scale = index, .filled = VXM_OF_SCALES + index * VXM_DESCRIPTORS_A_SCALE};
    vxm_node *inputs[] = {d->labels, NULL, NULL, NULL, NULL}, *image, *squares;
    vxm_weights box[3];
    for (int axis = 0; axis < 3; axis++) {
        pass.params.sigma[axis] = (float)sigma[axis];
        VXM_TRY(box_weights(graph, (int)(2 * sigma[axis] + 0.5), &box[axis]));
    }
    VXM_TRY(add_levelled(graph, d, LEVELLED_PLAIN, &image));
    VXM_TRY(add_levelled(graph, d, LEVELLED_SQUARED, &squares));
    VXM_TRY(vxm_gaussian(graph, image, sigma, NULL, VXM_BORDER_REFLECT, &inputs[1]));
    VXM_TRY(vxm_correlate(graph, "mean", image, box, VXM_BORDER_REFLECT, &inputs[2]));
    VXM_TRY(vxm_correlate(graph, "mean", squares, box, VXM_BORDER_REFLECT, &inputs[3]));
    return add_pass(graph, &pass, inputs, node);
}

/* A pass for each channel of each plain feature. */
static vxm_status add_further(vxm_graph *graph, vxm_description *d, vxm_node **node)
{
    const vxm_feature_bank *bank = &d->bank;
    int filled = first_further(bank);
    for (int index = bank->channels == 1; index < vxm_plain_source_count(bank); index++) {
        const int channels = vxm_channels_of_source(bank, index);
        for (int channel = 0; channel < channels; channel++, filled += 2) {
            vxm_node *feature;
            VXM_TRY(vxm_add_plain_source(graph, bank, index, NULL, &feature));
            vxm_box part = vxm_box_of(feature->info.size);
            part.first[VXM_C] = channel;
            part.end[VXM_C] = channel + 1;
            VXM_TRY(channels > 1 ? vxm_crop(graph, feature, &part, &feature) : VXM_OK);
            VXM_TRY(add_pass(graph, &(feature_pass){.of = d, .scale = -1, .filled = filled},
                             (vxm_node *[]){d->labels, feature, feature, NULL}, node));
        }
    }
    return VXM_OK;
}

vxm_status vxm_add_descriptors(vxm_graph *graph, vxm_description *description, vxm_node **node)
{
    vxm_node *inputs[] = {description->labels, NULL, NULL, NULL};
    VXM_TRY(add_levelled(graph, description, LEVELLED_PLAIN, &inputs[1]));
    VXM_TRY(vxm_tv_denoise(graph, inputs[1], description->tv_weight, TV_ITERATIONS, &inputs[2]));
    *node = description->after;
    VXM_TRY(add_pass(graph, &(feature_pass){.of = description, .scale = -1}, inputs, node));
    for (int scale = 0; scale < description->bank.scale_count; scale++)
        VXM_TRY(add_scale(graph, description, scale, node));
    return add_further(graph, description, node);
}
