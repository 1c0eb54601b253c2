/* The steps that learning starts with, and the operation descriptors, which ends there. */
#include "ops/segment/learning.h"
#include "ops/operation.h"

#include "ops/label/labels.h"
#include "ops/measure/columns.h"

#include <string.h>

const vxm_param vxm_model_params[] = {VXM_PARAMS_OF_MODELS, {0}};
_Static_assert(5 + VXM_MOST_DESCRIPTORS <= VXM_MAX_COLUMNS, "the table of descriptors is too wide");

vxm_status vxm_begin_description(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node *mask,
                                 vxm_description *description)
{
    const vxm_arg *range = vxm_arg_of(args, "range");
    vxm_feature_bank *bank = &description->bank;
    *bank = (vxm_feature_bank){.tv_weight = vxm_arg_of(args, "tv-weight")->value[0],
                               .has_range = range->given,
                               .range = {range->value[0], range->value[1]}};
    VXM_TRY(vxm_parse_scales(graph->runtime, "scales", vxm_arg_of(args, "scales")->text, &image->info,
                             VXM_MOST_FEATURE_SCALES, bank->scales, &bank->scale_count));

    /* Features take a range even where the supervoxels do not. */
    vxm_args for_supervoxels = *args;
    vxm_supervoxel_settings settings;
    for_supervoxels.of[range - args->of].given &= vxm_arg_choice(args, "method") == VXM_SLIC;
    VXM_TRY(vxm_arg_supervoxels(graph->runtime, &for_supervoxels, &settings));
    description->image = image;
    VXM_TRY(vxm_whole_frames(graph, image, &settings.whole));
    if (!bank->has_range) {
        settings.deciding = description->scaling.deciding = &description->scaling;
        VXM_TRY(vxm_add_scaling(graph, image, settings.whole, &description->scaling));
    }
    VXM_TRY(vxm_supervoxels(graph, image, mask, &settings, &description->labels));
    if (vxm_info_frames(&description->labels->info) == vxm_info_frames(&image->info))
        return VXM_OK;
    return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                    "the mask has more channels or time points than the image. Pick one with select");
}

vxm_status vxm_add_strokes(vxm_graph *graph, vxm_node *annotation, vxm_status (*end)(vxm_node *node, void *state),
                           vxm_description *description)
{
    const vxm_node *image = description->image;
    const int64_t *size = annotation->info.size;
    if (memcmp(size, image->info.size, sizeof image->info.size) != 0)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "the annotation (%s) is %s, but the image (%s) is %s. %s",
                        vxm_node_origin(annotation), vxm_size_text(size).text, vxm_node_origin(image),
                        vxm_size_text(image->info.size).text,
                        memcmp(size, image->info.size, 3 * sizeof *size) != 0
                            ? "Paint on a layer of the image's own size, and save all of it as one stack"
                        : size[VXM_C] > image->info.size[VXM_C] ? "Save the strokes as numbers, and not in colour"
                                                                : "Pick what was painted with --channel or --time");
    VXM_TRY(vxm_as_labels(graph, annotation, &annotation));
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
    vxm_node *annotation = vxm_arg_of(args, "annotation")->node;
    listing *own;
    VXM_NEW(&graph->owner, own, 1);
    vxm_description *d = &own->description;
    d->state = own;
    VXM_TRY(vxm_begin_description(graph, args, image, vxm_arg_of(args, "mask")->node, d));
    VXM_TRY(annotation ? vxm_add_strokes(graph, annotation, NULL, d) : VXM_OK);
    VXM_TRY(vxm_add_descriptors(graph, d, result));
    vxm_header_start(&own->header, &image->info, row_values);
    vxm_header_add(&own->header, annotation ? "label voxels painted" : "label voxels", 0);
    for (int i = 0; i < vxm_descriptor_count(&d->bank); i++)
        vxm_header_add(&own->header, vxm_descriptor_name(i).text, 0);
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
        "eigenvalues are 0.",
    .example = "descriptors tomogram.tif descriptors.csv --annotation strokes.tif",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE,
                                  {"annotation", VXM_LABELS_VALUE, "Painted classes, 0 where unpainted", .named = true},
                                  VXM_INPUT_LEARNING_MASK,
                                  {0}},
    .outputs = vxm_table_output,
    .params = (const vxm_param[]){VXM_PARAMS_OF_MODELS, {0}},
    .build = build_descriptors,
};
