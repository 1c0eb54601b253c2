/* The steps that learning starts with, and the operations descriptors and painted, which end there. */
#include "ops/segment/learning.h"
#include "ops/operation.h"

#include "ops/geometry/match.h"
#include "ops/geometry/wide.h"
#include "ops/label/labels.h"
#include "ops/measure/columns.h"
#include "ops/voxel/calc.h"

#include <string.h>

const char *const vxm_learning_methods[] = {"slic", "watershed", "voxels", "auto", NULL};
const vxm_param vxm_model_params[] = {VXM_PARAM_LEARNING_METHOD, VXM_PARAMS_OF_MODELS("", VXM_SUPERVOXEL_SCALES), {0}};
_Static_assert(5 + VXM_MOST_DESCRIPTORS <= VXM_MAX_COLUMNS, "the table of descriptors is too wide");

vxm_status vxm_learning_mask(vxm_graph *graph, const vxm_args *args, const vxm_feature_bank *bank, vxm_node **mask)
{
    const vxm_arg *within = vxm_arg_of(args, "within");
    if (!*mask)
        return within->given
                   ? VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "--within needs --mask, the image of the parent classes")
                   : VXM_OK;
    VXM_TRY(vxm_match_to_image(graph, bank->image, "the mask", mask));
    if ((*mask)->info.size[VXM_C] > 1 && (*mask)->info.size[VXM_C] != bank->image->info.size[VXM_C] / bank->channels)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "the mask has more channels or time points than the result. Pick one with select");
    return vxm_calc_of(graph, *mask, NULL,
                       within->given ? vxm_phrase_of("a == %.0f", within->value[0]) : vxm_phrase_of("a < 0 or a > 0"),
                       mask);
}

/* napari's TIFF names no axes, and stores 3 or 4 planes as colours. So its planes and time points may have been read
 * along others, which their sizes show. Where those are equal, the slower axis is time. */
static vxm_status recover_axes(vxm_graph *graph, const vxm_info *image, vxm_node **annotation)
{
    const vxm_node *stored = *annotation;
    const int64_t *size = stored->info.size;
    const bool colours = size[VXM_C] == 3 || size[VXM_C] == 4;
    const int t = VXM_T, c = VXM_C, z = VXM_Z, slow = colours ? z : c, fast = colours ? c : z;
    const int orders[][3] = {{z, c, t}, {fast, t, slow}, {slow, t, fast}, {fast, slow, t}, {slow, fast, t}};
    if (!vxm_is_source(stored) || memcmp(size, image->size, 2 * sizeof *size) != 0 ||
        memcmp(size, image->size, sizeof image->size) == 0)
        return VXM_OK;
    for (int i = 0; i < VXM_COUNT(orders); i++) {
        const int *from = orders[i];
        if (size[from[0]] != image->size[VXM_Z] || size[from[1]] != 1 || size[from[2]] != image->size[VXM_T])
            continue;
        if (from[0] == z && from[2] == t)
            return VXM_OK;
        vxm_notify(graph->runtime, VXM_NOTE, "%s was read as %s; taking it as the image's planes and time points",
                   vxm_node_origin(stored), vxm_size_text(size).text);
        VXM_TRY(vxm_rename_axes(graph, *annotation, (int[]){VXM_X, VXM_Y, from[0], from[1], from[2]}, annotation));
        return vxm_narrow(graph, *annotation, annotation);
    }
    return VXM_OK;
}

vxm_status vxm_match_annotation(vxm_graph *graph, const vxm_node *image, vxm_node **annotation)
{
    VXM_TRY(recover_axes(graph, &image->info, annotation));
    VXM_TRY(vxm_match_grid(graph, image, false, annotation));
    const int64_t *size = (*annotation)->info.size, *wanted = image->info.size;
    const bool on_grid = memcmp(size, wanted, 3 * sizeof *size) == 0;
    if (!on_grid || size[VXM_T] != wanted[VXM_T] || (size[VXM_C] > 1 && size[VXM_C] != wanted[VXM_C]))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "the annotation (%s) is %s, but the image (%s) is %s. %s",
                        vxm_node_origin(*annotation), vxm_size_text(size).text, vxm_node_origin(image),
                        vxm_size_text(wanted).text,
                        !on_grid ? "Paint on a layer of the image's own size, and save all of it as one stack"
                        : size[VXM_C] > wanted[VXM_C] ? "Save the strokes as numbers, and not in colour"
                                                      : "Pick what was painted with --channel or --time");
    if (size[VXM_C] > 1)
        vxm_notify(
            graph->runtime, VXM_NOTE,
            "the annotation has the image's channels, so each is an image of its own. With one channel of strokes, "
            "all channels are features");
    return vxm_as_labels(graph, *annotation, annotation);
}

int vxm_channels_together(const vxm_node *image, const vxm_node *annotation)
{
    return annotation && annotation->info.size[VXM_C] == 1 ? (int)image->info.size[VXM_C] : 1;
}

/* Supervoxels follow the mean of the levelled channels. */
static vxm_status add_mean_of_channels(vxm_graph *graph, vxm_description *d)
{
    static const double unit[][2] = {{0, 1}};
    static const vxm_scaling as_it_is = {.fixed = unit, .period = 1};
    for (int channel = 0; channel < d->bank.channels; channel++) {
        vxm_box part = vxm_box_of(d->bank.image->info.size);
        vxm_node *one;
        part.first[VXM_C] = channel;
        part.end[VXM_C] = channel + 1;
        VXM_TRY(vxm_add_levelled(graph, d->bank.image, &d->bank.scaling, LEVELLED_WITH_NAN, &one));
        VXM_TRY(vxm_crop(graph, one, &part, &one));
        VXM_TRY(vxm_calc_of(graph, one, channel ? d->image : NULL,
                            vxm_phrase_of("a / %d%s", d->bank.channels, channel ? " + b" : ""), &d->image));
    }
    d->scaling = &as_it_is;
    return VXM_OK;
}

vxm_status vxm_begin_description(vxm_graph *graph, const vxm_args *args, vxm_node *mask, vxm_description *description)
{
    const vxm_feature_bank *bank = &description->bank;
    if (vxm_descriptor_count(bank) > VXM_MOST_DESCRIPTORS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "a supervoxel would have %d descriptors, but the limit is %d. Use fewer scales, features or "
                        "channels; or classify voxels",
                        vxm_descriptor_count(bank), VXM_MOST_DESCRIPTORS);
    /* Features take a range even where the supervoxels do not. */
    vxm_args for_supervoxels = *args;
    vxm_supervoxel_settings settings;
    for_supervoxels.of[vxm_arg_of(args, "range") - args->of].given = false;
    VXM_TRY(vxm_arg_supervoxels(graph->runtime, &for_supervoxels, &settings));
    description->tv_weight = vxm_arg_of(args, "tv-weight")->value[0];
    description->image = bank->image;
    description->scaling = &bank->scaling;
    VXM_TRY(bank->channels > 1 ? add_mean_of_channels(graph, description) : VXM_OK);
    settings.has_range = description->scaling->fixed;
    if (settings.has_range) {
        vxm_levels_at(description->scaling, 0, settings.range);
    } else {
        settings.whole = bank->whole;
        settings.deciding = description->scaling;
    }
    return vxm_supervoxels(graph, description->image, mask, &settings, &description->labels);
}

vxm_status vxm_add_strokes(vxm_graph *graph, vxm_node *annotation, vxm_status (*end)(vxm_node *node, void *state),
                           vxm_description *description)
{
    return vxm_add_meetings(graph, &(vxm_pairing){description->labels, annotation, end, description->state},
                            &description->after);
}

typedef struct listing {
    vxm_description description;
    vxm_header header;
} listing;

static void row_values(const vxm_node *node, const void *untyped, double *values)
{
    const vxm_description *d = &((const listing *)vxm_description_state(node))->description;
    const vxm_descriptor_row *row = untyped;
    uint32_t painted = 0;
    values = vxm_frame_values(&node->info, row->frame, values);
    *values++ = row->label;
    *values++ = (double)row->voxels;
    if (d->after) /* a failure is recorded, and ends the job */
        *values++ = vxm_painted_on(vxm_node_rows(d->after), row->frame, row->label, &painted) == VXM_OK ? painted : 0;
    for (int i = 0; i < vxm_descriptor_count(&d->bank); i++)
        values[i] = row->values[i];
}

static vxm_status build_descriptors(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *annotation = vxm_arg_of(args, "annotation")->node, *mask = vxm_arg_of(args, "mask")->node;
    const vxm_arg *extra = vxm_arg_of(args, "extra");
    listing *own;
    VXM_NEW(&graph->owner, own, 1);
    vxm_description *d = &own->description;
    d->state = own;
    VXM_TRY(annotation ? vxm_match_annotation(graph, image, &annotation) : VXM_OK);
    d->bank =
        (vxm_feature_bank){image, vxm_channels_together(image, annotation), extra->nodes, .extra_count = extra->count};
    VXM_TRY(vxm_open_bank(graph, args, &d->bank));
    VXM_TRY(vxm_learning_mask(graph, args, &d->bank, &mask));
    VXM_TRY(vxm_begin_description(graph, args, mask, d));
    VXM_TRY(annotation ? vxm_add_strokes(graph, annotation, NULL, d) : VXM_OK);
    VXM_TRY(vxm_add_descriptors(graph, d, result));
    vxm_header_start(&own->header, &d->labels->info, row_values);
    vxm_header_add(&own->header, annotation ? "label voxels painted" : "label voxels", 0);
    for (int i = 0; i < vxm_descriptor_count(&d->bank); i++)
        vxm_header_add(&own->header, vxm_descriptor_name(&d->bank, i).text, 0);
    vxm_set_columns((*result), &own->header.columns);
    return VXM_OK;
}

const vxm_operation vxm_op_descriptors = {
    .name = "descriptors",
    .category = VXM_LEARNING,
    .summary = "Make a table of the numbers by which train and predict know each supervoxel",
    .details =
        "A row for each label that supervoxels gives with the same settings: label, voxels, and with an annotation "
        "painted, its commonest value there or 0. The features are of the image scaled so that its percentiles 0.1 and "
        "99.9, or the range, become 0 and 1. Then intensity and spread are the supervoxel's mean and deviation, and tv "
        "its mean after 10 iterations of tv-denoise. For each scale, numbered from 1, there follow its means of "
        "gaussian; of mean and deviation in a box of radius 2 sigma; of the Gaussian's gradient and hessian "
        "eigenvalues, per sigma; of frangi for bright and dark tubes; the roots of the eigenvalues of the structure "
        "tensor, whose window is the supervoxel; dog, from the scale before; and log. In one plane, the middle "
        "eigenvalues are 0. With one channel of strokes on several, all that is of the mean of the scaled channels. "
        "Then further_1 and so on are the mean and spread of each channel, of the named features at each scale, and of "
        "the extra images.",
    .example = "descriptors tomogram.tif descriptors.csv --annotation strokes.tif",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE,
                                  {"annotation", VXM_LABELS_VALUE, "Painted classes, 0 where unpainted", .named = true},
                                  VXM_INPUT_LEARNING_MASK,
                                  VXM_INPUT_EXTRA(""),
                                  {0}},
    .outputs = vxm_table_output,
    .params =
        (const vxm_param[]){
            VXM_PARAM_SUPERVOXEL_METHOD, VXM_PARAMS_OF_MODELS("", VXM_SUPERVOXEL_SCALES), VXM_PARAM_WITHIN, {0}},
    .own_grids = true,
    .build = build_descriptors,
};

static void painted_values(const vxm_node *node, const void *untyped, double *values)
{
    const vxm_meeting *row = untyped;
    values = vxm_frame_values(&node->info, row->frame, values);
    values[0] = row->label;
    values[1] = row->other;
}

static vxm_status keep_commonest(vxm_node *node, void *state)
{
    (void)state;
    vxm_table *all = vxm_node_rows(node);
    vxm_meeting last = {0}, row;
    VXM_TRY(vxm_replace_rows(node, sizeof row));
    for (int64_t i = 0; i < vxm_table_rows(all); i++) {
        VXM_TRY(vxm_table_get(all, i, 1, &row));
        if (row.frame == last.frame && row.label == last.label)
            continue;
        last = row;
        VXM_TRY(vxm_painted_on(all, row.frame, row.label, &row.other));
        VXM_TRY(vxm_table_append(vxm_node_rows(node), 1, &row));
    }
    vxm_table_clear(all);
    return VXM_OK;
}

static vxm_status build_painted(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    vxm_pairing pairing = {.annotation = args->inputs[1].node, keep_commonest};
    vxm_header *header;
    VXM_NEW(&graph->owner, header, 1);
    VXM_TRY(vxm_match_annotation(graph, labels, &pairing.annotation));
    VXM_TRY(vxm_as_labels(graph, labels, &pairing.labels));
    VXM_TRY(vxm_add_meetings(graph, &pairing, result));
    vxm_header_start(header, &labels->info, painted_values);
    vxm_header_add(header, "label painted", 0);
    vxm_set_columns(*result, &header->columns);
    return VXM_OK;
}

const vxm_operation vxm_op_painted = {
    .name = "painted",
    .category = VXM_LEARNING,
    .summary = "Make a table of the class that is painted on each object",
    .details =
        "A row for each label that a stroke touches: label, and painted, the commonest value on it or the lowest "
        "of equals. Joined to measurements, it is what fit learns from.",
    .example = "painted cells.tif strokes.tif painted.csv",
    .inputs = (const vxm_param[]){VXM_INPUT_LABELS,
                                  {"annotation", VXM_LABELS_VALUE, .help = "Painted classes, 0 where unpainted"},
                                  {0}},
    .outputs = vxm_table_output,
    .own_grids = true,
    .build = build_painted,
};
