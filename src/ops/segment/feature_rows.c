/* The steps from a bank to rows of features, and the operation features. One node writes the rows of up to six volumes,
 * and further nodes join those. */
#include "ops/segment/feature_rows.h"

#include "ops/filter/gaussian.h"
#include "ops/segment/feature_rows.cl"

#include <math.h>

#define TRUNCATION 3 /* sigmas */
enum { SCALES_WITH_GAPS = 2 };
enum { MOST_PARTS = 1 + (VXM_FILTER_COUNT + 1) * VXM_MOST_FEATURE_SCALES + VXM_MOST_MODEL_CHANNELS };

VXM_DECLARE_KERNEL(feature_rows);
static const vxm_kernel kernel = {VXM_KERNEL(feature_rows, rows_params)};

/* A volume that gives some of the rows. */
typedef struct part {
    vxm_node *node;
    int channels; /* that follow each other; 1 also where each is a frame of its own */
    rows_params params;
} part;

typedef struct joining {
    int rows;
    part parts[VXM_MAX_INPUTS];
} joining;

static int dimensions_of(const vxm_feature_bank *bank)
{
    return bank->image->info.size[VXM_Z] > 1 ? 3 : 2;
}

/* At coarse scales the gaps say more of where a stroke lies than of what it is on. */
static int rows_of_scale(const vxm_feature_bank *bank, int scale)
{
    if (dimensions_of(bank) == 2)
        return ROW_MIDDLE + (scale < SCALES_WITH_GAPS);
    return scale < SCALES_WITH_GAPS ? ROWS_A_SCALE : ROW_UPPER_GAP;
}

static int rows_a_channel(const part *p)
{
    return p->params.phase == ROWS_SCALE ? p->params.scale_rows : p->params.in_rows;
}

int vxm_voxel_feature_count(const vxm_feature_bank *bank)
{
    int count = vxm_plain_feature_count(bank);
    for (int scale = 0; scale < bank->scale_count; scale++)
        count += bank->channels * rows_of_scale(bank, scale);
    return count;
}

static vxm_box need_part(const vxm_node *node, int input, const vxm_box *box)
{
    const joining *own = node->work.state;
    const part *p = &own->parts[input];
    vxm_box need = vxm_box_in_rows(box, own->rows, p->params.in_rows);
    for (int axis = 0; axis < 3 && p->params.phase == ROWS_SCALE; axis++) {
        need.first[axis]--;
        need.end[axis]++;
    }
    if (p->channels > 1) {
        need.first[VXM_C] = 0;
        need.end[VXM_C] = p->channels;
    }
    return need;
}

static double cost_of(const part *p)
{
    return p->params.phase == ROWS_SCALE ? 100.0 * p->params.dimensions : 8.0 * p->params.in_rows;
}

static vxm_status join_tile(vxm_tile_context *context)
{
    const joining *own = context->node->work.state;
    int first = 0;
    for (int input = 0; input < context->node->input_count; input++) {
        const part *p = &own->parts[input];
        vxm_tile_context one = *context;
        rows_params params = p->params;
        params.out_rows = own->rows;
        one.launch.in[0] = context->launch.in[input];
        one.launch.tile.in[0] = context->launch.tile.in[input];
        for (int channel = 0; channel < p->channels; channel++, first += rows_a_channel(p)) {
            params.first = first;
            VXM_TRY(vxm_launch_over_image(one, own->rows, &params, cost_of(p)));
            one.launch.tile.in[0].origin += one.launch.tile.in[0].time / p->channels;
        }
    }
    return VXM_OK;
}

/* `image` has the size of the image that the rows are of. */
static vxm_status join_parts(vxm_graph *graph, const vxm_info *image, const part *parts, int count, part *joined)
{
    vxm_info info = {.type = VXM_INT16};
    vxm_node *inputs[VXM_MAX_INPUTS + 1] = {0};
    double cost = 0;
    joining *own;
    VXM_NEW(&graph->owner, own, 1);
    for (int i = 0; i < count; i++) {
        own->parts[i] = parts[i];
        own->rows += parts[i].channels * rows_a_channel(&parts[i]);
        inputs[i] = parts[i].node;
        cost += parts[i].channels * cost_of(&parts[i]);
    }
    memcpy(info.size, image->size, sizeof info.size);
    info.size[VXM_Y] *= own->rows;
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_INPUT, "the stack of features", info.size));
    const vxm_work work = {"features",
                           &kernel,
                           .cost = cost / own->rows,
                           .state = own,
                           .compute = join_tile,
                           .reads = {.need = need_part, .nearby = true, .grain = own->rows}};
    *joined = (part){.channels = 1, .params = {ROWS_COPY, .in_rows = own->rows}};
    return vxm_add_map(graph, &work, inputs, &info, &joined->node);
}

static vxm_status join_all(vxm_graph *graph, const vxm_info *image, part *parts, int count, vxm_node **rows)
{
    do {
        int joined = 0;
        for (int first = 0; first == 0 || first < count; first += VXM_MAX_INPUTS)
            VXM_TRY(join_parts(graph, image, parts + first, VXM_MIN(count - first, VXM_MAX_INPUTS), &parts[joined++]));
        count = joined;
    } while (count > 1);
    *rows = parts->node;
    return VXM_OK;
}

static vxm_status add_scale(vxm_graph *graph, const vxm_feature_bank *bank, int scale, vxm_node *levelled, part *made)
{
    const double *sigma = bank->sigmas[scale];
    vxm_weights weights[3];
    *made = (part){.channels = bank->channels,
                   .params = {ROWS_SCALE, 1, .dimensions = dimensions_of(bank), rows_of_scale(bank, scale)}};
    for (int axis = 0; axis < 3; axis++) {
        made->params.scale[axis] = (float)sigma[axis];
        VXM_TRY(vxm_gaussian_weights(graph, sigma[axis], (int)(TRUNCATION * sigma[axis] + 0.5), 0, &weights[axis]));
    }
    return vxm_correlate(graph, "gaussian", levelled, weights, VXM_BORDER_REFLECT, &made->node);
}

vxm_status vxm_add_feature_rows(vxm_graph *graph, const vxm_feature_bank *bank, vxm_node **rows)
{
    vxm_info info = bank->image->info;
    part parts[MOST_PARTS];
    vxm_node *levelled;
    int count = 0;
    info.size[VXM_C] /= bank->channels;
    VXM_TRY(vxm_add_levelled(graph, bank->image, &bank->scaling, LEVELLED_PLAIN, &levelled));
    for (; count < vxm_plain_source_count(bank); count++) {
        parts[count] = (part){.channels = vxm_channels_of_source(bank, count), .params = {ROWS_PLAIN, .in_rows = 1}};
        VXM_TRY(vxm_add_plain_source(graph, bank, count, levelled, &parts[count].node));
    }
    for (int scale = 0; scale < bank->scale_count; scale++)
        VXM_TRY(add_scale(graph, bank, scale, levelled, &parts[count++]));
    return join_all(graph, &info, parts, count, rows);
}

vxm_status vxm_rows_of_channels(vxm_graph *graph, vxm_node *features, vxm_node **rows)
{
    vxm_info info = features->info;
    info.size[VXM_C] = 1;
    return join_all(graph, &info, &(part){features, (int)features->info.size[VXM_C], {ROWS_PLAIN, .in_rows = 1}}, 1,
                    rows);
}

static vxm_box need_rows(const vxm_node *node, int input, const vxm_box *box)
{
    (void)input;
    return vxm_box_in_rows(box, 1, (int)node->info.size[VXM_C]);
}

static vxm_status take_row(vxm_tile_context *context)
{
    rows_params params = *(const rows_params *)context->node->work.params;
    params.first = (int32_t)context->box.first[VXM_C];
    return vxm_launch_voxels(context, &params, context->node->work.cost);
}

vxm_status vxm_channels_of_rows(vxm_graph *graph, vxm_node *rows, int divisor, const vxm_info *info, vxm_node **result)
{
    rows_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params =
        (rows_params){divisor ? ROWS_SHARES : ROWS_FLOATS, (int32_t)info->size[VXM_C], 1, .scale = {(float)divisor}};
    const vxm_work work = {divisor ? "probabilities" : "features",
                           &kernel,
                           params,
                           .cost = 8,
                           .compute = take_row,
                           .reads = {.need = need_rows, .nearby = true},
                           .schedule.stores_inputs = true};
    return vxm_add_map(graph, &work, (vxm_node *[]){rows, NULL}, info, result);
}

static vxm_phrase feature_name(const vxm_feature_bank *bank, int feature)
{
    static const char *const names[ROWS_A_SCALE] = {"gaussian",         "gradient",       "hessian_largest",
                                                    "hessian_smallest", "hessian_middle", "hessian_upper_gap",
                                                    "hessian_lower_gap"};
    int later = feature - vxm_plain_feature_count(bank), scale = 0;
    if (later < 0)
        return vxm_plain_feature_name(bank, feature);
    for (; later >= bank->channels * rows_of_scale(bank, scale); scale++)
        later -= bank->channels * rows_of_scale(bank, scale);
    const int row = later % rows_of_scale(bank, scale);
    return vxm_phrase_of("%s_%d%s", dimensions_of(bank) == 2 && row == ROW_MIDDLE ? "hessian_gap" : names[row],
                         1 + scale, vxm_channel_suffix(bank, later / rows_of_scale(bank, scale)).text);
}

static vxm_status name_channels(vxm_graph *graph, const vxm_feature_bank *bank, vxm_info *info)
{
    vxm_metadata *metadata;
    vxm_channel *channels;
    info->metadata = NULL;
    VXM_TRY(vxm_edit_metadata(&graph->owner, info, &metadata));
    VXM_NEW(&graph->owner, channels, info->size[VXM_C]);
    metadata->channels = channels;
    metadata->channel_count = info->size[VXM_C];
    for (int i = 0; i < info->size[VXM_C]; i++)
        VXM_TRY(vxm_own_text(&graph->owner, (char **)&channels[i].name, "%s", feature_name(bank, i).text));
    return VXM_OK;
}

static vxm_status build_features(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *extra = vxm_arg_of(args, "extra");
    vxm_info info = vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES);
    vxm_feature_bank *bank;
    VXM_NEW(&graph->owner, bank, 1);
    *bank = (vxm_feature_bank){image, (int)image->info.size[VXM_C], extra->nodes, .extra_count = extra->count};
    VXM_TRY(vxm_open_bank(graph, args, bank));
    VXM_TRY(vxm_add_feature_rows(graph, bank, result));
    info.size[VXM_C] = vxm_voxel_feature_count(bank);
    VXM_TRY(name_channels(graph, bank, &info));
    return vxm_channels_of_rows(graph, *result, 0, &info, result);
}

const vxm_operation vxm_op_features = {
    .name = "features",
    .category = VXM_LEARNING,
    .summary = "Compute the numbers by which train and predict know each voxel, a channel for each",
    .details =
        "Each channel of the image is scaled from 0 to 1 over its range, and NaN is 0 to the filters. First come its "
        "intensity, the named features at each scale, and the extra images. For each scale and channel there follow "
        "the "
        "Gaussian, cut at 3 sigma; the length of its gradient; the largest, the smallest and the middle eigenvalue of "
        "its Hessian; "
        "and for the first two scales the gaps from the middle one up and down. Derivatives are central differences, "
        "per sigma. "
        "One plane has a single gap, and no middle. The result is float32, cut to 11 significant bits, and its "
        "channels "
        "are named.",
    .example = "features tomogram.tif features.zarr --scales 1,2,4",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE, VXM_INPUT_EXTRA(""), {0}},
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){VXM_PARAM_SCALES("", VXM_VOXEL_SCALES),
                                  VXM_PARAM_FILTERS,
                                  {"range", VXM_INTERVAL, .help = VXM_RANGE_HELP},
                                  VXM_PARAM_RANGES,
                                  {0}},
    .effect = VXM_CREATES,
    .build = build_features,
};
