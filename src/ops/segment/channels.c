/* The nodes that take all channels together, and k-means on a sample of the voxels. */
#include "ops/segment/channels.h"

#include "kernels/per_label.h"
#include "math/algebra.h"
#include "math/k_means.h"
#include "ops/label/labels.h"
#include "ops/segment/channels.cl"
#include "ops/segment/scaling.h"

#include <math.h>

enum { SAMPLES = 1 << 15 };

VXM_DECLARE_KERNEL(channels);
static const vxm_kernel kernel = {VXM_KERNEL(channels, channels_params)};

typedef struct gathering {
    vxm_per_label per_label;
    channels_params params;
    vxm_moments_request request;
    uint64_t seed;
    bool whitened;
    float *table; /* for CHANNELS_NEAREST */
} gathering;

vxm_status vxm_join_channels(vxm_graph *graph, const vxm_args *args, vxm_joint_channels *joint)
{
    vxm_node *labels = args->inputs[0].node, *image = args->inputs[1].node;
    vxm_info info = labels->info;
    vxm_scaling *scaling;
    VXM_TRY(vxm_match_size(labels, image, "the image", &info));
    if (info.size[VXM_T] > 1 || labels->info.size[VXM_C] > 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s takes one time point, and labels of one channel. Pick them with select", graph->operation);
    if (info.size[VXM_C] > VXM_MOST_JOINT_CHANNELS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "%s has more than the limit of %d channels for %s",
                        vxm_node_origin(image), VXM_MOST_JOINT_CHANNELS, graph->operation);
    *joint = (vxm_joint_channels){
        .count = (int)info.size[VXM_C], vxm_arg_choice(args, "clusters"), (uint64_t)vxm_arg_or(args, "seed", 0)};
    VXM_NEW(&graph->owner, scaling, 1);
    VXM_TRY(vxm_as_labels(graph, labels, &joint->labels));
    VXM_TRY(vxm_add_scaling(graph, image, NULL, scaling));
    return vxm_add_levelled(graph, image, scaling, LEVELLED_PLAIN, &joint->levelled);
}

static vxm_box need_all_channels(const vxm_node *node, int input, const vxm_box *box)
{
    vxm_box all = *box;
    all.end[VXM_C] = node->inputs[input]->info.size[VXM_C];
    return all;
}

static vxm_status gather_tile(vxm_tile_context *context)
{
    channels_params params = ((const gathering *)context->node->work.state)->params;
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

static vxm_status add_gathering(vxm_graph *graph, const vxm_joint_channels *joint, gathering asked,
                                vxm_status (*end)(vxm_node *), vxm_node **node)
{
    gathering *own;
    VXM_NEW(&graph->owner, own, 1);
    *own = asked;
    vxm_work work = {asked.params.phase == CHANNELS_SAMPLE ? "sample" : "moments",
                     &kernel,
                     .cost = 40 + 10.0 * joint->count * (1 + asked.params.products),
                     .compute = gather_tile,
                     .reads = {.need = need_all_channels, .nearby = true},
                     .rows.end = end,
                     .after = asked.request.after};
    vxm_per_label_describe(&own->per_label, &work);
    return vxm_add_reduction_of_first(graph, &work, (vxm_node *[]){joint->labels, joint->levelled, NULL}, node);
}

static vxm_status end_moments(vxm_node *node)
{
    const gathering *own = node->work.state;
    VXM_TRY(vxm_per_label_merge(node));
    return own->request.end ? own->request.end(node, own->request.state) : VXM_OK;
}

vxm_status vxm_add_channel_moments(vxm_graph *graph, const vxm_joint_channels *joint, vxm_moments_request request,
                                   vxm_node **node)
{
    const int products = request.products ? joint->count : 0;
    if (products > MOST_MOMENT_PRODUCTS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "the image has %d channels, but the limit for their covariances is %d. Pick some with select",
                        products, MOST_MOMENT_PRODUCTS);
    const gathering asked = {
        {.sums = MOMENT_PRODUCTS + products}, {.phase = CHANNELS_MOMENTS, joint->count, products}, .request = request};
    return add_gathering(graph, joint, asked, end_moments, node);
}

vxm_status vxm_read_channel_moments(const vxm_node *node, int64_t index, uint32_t *label, double *means,
                                    double *covariances)
{
    const gathering *own = node->work.state;
    const int count = own->params.channels;
    for (int i = 0; i < count; i++) {
        uint32_t row[VXM_LONGEST_ROW / sizeof(uint32_t)];
        VXM_TRY(vxm_table_get(vxm_node_rows(node), index * count + i, 1, row));
        const double units = (double)vxm_per_label_sum(&own->per_label, row, MOMENT_VOXELS) * MOMENT_UNIT;
        *label = row[PER_LABEL_A];
        means[i] = (double)vxm_per_label_sum(&own->per_label, row, MOMENT_SUM) / units;
        for (int j = 0; covariances && j <= i; j++)
            covariances[i * count + j] = covariances[j * count + i] =
                (double)vxm_per_label_sum(&own->per_label, row, MOMENT_PRODUCTS + j) / (units * MOMENT_UNIT) -
                means[i] * means[j];
    }
    return VXM_OK;
}

/* Centres the samples, and gives a matrix whose rows take them to variances of 1: each channel alone, or else their
 * principal components. */
static vxm_status standardise(vxm_owner *owner, const gathering *own, int64_t count, double *samples, double *means,
                              double *matrix)
{
    const int width = own->params.channels;
    vxm_svd svd;
    for (int64_t i = 0; i < count * width; i++)
        means[i % width] += samples[i] / (double)count;
    for (double *sample = samples; sample < samples + count * width; sample += width) {
        for (int i = 0; i < width; i++)
            sample[i] -= means[i];
        for (int i = 0; i < width * width; i++)
            matrix[i] += own->whitened || i % (width + 1) == 0 ? sample[i / width] * sample[i % width] : 0;
    }
    VXM_TRY(vxm_decompose(owner, width, width, matrix, &svd));
    for (int i = 0; i < width * width; i++) {
        const double variance = svd.values[i / width] / (double)count;
        matrix[i] = variance > 1e-12 ? svd.left[i] / sqrt(variance) : 0;
    }
    return VXM_OK;
}

/* The nearest centre c of M (x - m) has the greatest c' M (x - m) - c'c / 2. Rows without a cluster never win. */
static void fill_scores(const gathering *own, const vxm_k_means *found, const double *means, const double *matrix)
{
    const int width = own->params.channels;
    for (int cluster = 0; cluster < own->params.rows; cluster++) {
        const double *centre = found->centres + (ptrdiff_t)(cluster < found->clusters ? cluster : 0) * width;
        float *row = own->table + (ptrdiff_t)cluster * (1 + width);
        double constant = -vxm_dot(width, centre, centre) / 2;
        for (int j = 0; j < width; j++) {
            double weight = 0;
            for (int i = 0; i < width; i++)
                weight += centre[i] * matrix[i * width + j];
            row[1 + j] = (float)weight;
            constant -= weight * means[j];
        }
        row[0] = (float)constant;
    }
}

static vxm_status cluster_samples(vxm_owner *owner, vxm_node *node, int64_t count)
{
    const gathering *own = node->work.state;
    const int width = own->params.channels;
    double *samples, *matrix, means[VXM_MOST_JOINT_CHANNELS] = {0}, moved[VXM_MOST_JOINT_CHANNELS];
    VXM_TRY(vxm_claim_room(node, "the sample of voxels", count * (width + 2) * (int64_t)sizeof(double),
                           "use fewer channels"));
    VXM_NEW(owner, samples, count * width);
    VXM_NEW(owner, matrix, (int64_t)width * width);
    for (int64_t i = 0; i < count; i++) {
        uint32_t row[VXM_LONGEST_ROW / sizeof(uint32_t)];
        VXM_TRY(vxm_table_get(vxm_node_rows(node), i, 1, row));
        for (int j = 0; j < width; j++)
            samples[i * width + j] = vxm_bits_float(vxm_key_word(row[PER_LABEL_MAXIMA + j], VXM_FLOAT32));
    }
    VXM_TRY(standardise(owner, own, count, samples, means, matrix));
    for (double *sample = samples; sample < samples + count * width; sample += width) {
        for (int i = 0; i < width; i++)
            moved[i] = vxm_dot(width, matrix + (ptrdiff_t)i * width, sample);
        memcpy(sample, moved, (size_t)width * sizeof *sample);
    }
    vxm_k_means found = {count, width, samples, own->params.rows, .seed = own->seed};
    VXM_TRY(vxm_find_clusters(owner, &found));
    fill_scores(own, &found, means, matrix);
    return VXM_OK;
}

static vxm_status end_samples(vxm_node *node)
{
    vxm_owner owner = {.runtime = node->graph->runtime};
    VXM_TRY(vxm_per_label_merge(node));
    const int64_t count = vxm_table_rows(vxm_node_rows(node));
    if (count < ((const gathering *)node->work.state)->params.rows)
        return VXM_FAIL(owner.runtime, VXM_ERROR_INPUT,
                        "the labels cover too little of the image to find clusters in a sample of it. Crop both");
    const vxm_status status = cluster_samples(&owner, node, count);
    vxm_empty(&owner);
    return status;
}

static void copy_scores(const vxm_node *node, int64_t frame, void *data)
{
    (void)frame;
    memcpy(data, ((const gathering *)node->work.after->work.state)->table, (size_t)node->work.constants.bytes);
}

vxm_status vxm_add_voxel_clusters(vxm_graph *graph, const vxm_joint_channels *joint, bool whitened, vxm_node **node)
{
    const vxm_box all = vxm_box_of(joint->labels->info.size);
    const int64_t floats = (int64_t)joint->clusters * (1 + joint->count);
    gathering asked = {
        {.maxima = joint->count},
        {.phase = CHANNELS_SAMPLE, joint->count, .rows = joint->clusters, vxm_divide_up(vxm_box_voxels(&all), SAMPLES)},
        .seed = joint->seed,
        whitened};
    channels_params *params;
    vxm_node *sample;
    VXM_NEW(&graph->owner, asked.table, floats);
    VXM_NEW(&graph->owner, params, 1);
    VXM_TRY(add_gathering(graph, joint, asked, end_samples, &sample));
    *params = asked.params;
    params->phase = CHANNELS_NEAREST;
    const vxm_work work = {"clusters",
                           &kernel,
                           params,
                           .cost = 4.0 * (double)floats,
                           .reads = {.need = need_all_channels, .nearby = true},
                           .constants = {floats * (int64_t)sizeof(float), .fill = copy_scores},
                           .after = sample};
    const vxm_info info = vxm_info_as(joint->labels, VXM_UINT32, VXM_LABELS);
    return vxm_add_map(graph, &work, (vxm_node *[]){joint->labels, joint->levelled, NULL}, &info, node);
}
