/* The operation predict. */
#include "kernels/lookup.h"
#include "ops/operation.h"
#include "ops/segment/adapt.h"
#include "ops/segment/classify.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LIKE_LEVELS 0.25 /* the share of the range within which images pass as alike */

typedef struct prediction {
    vxm_description description;
    vxm_classifier classifier;
    char *path;
    vxm_node *classified;         /* has the rows of the lookup */
    vxm_classification *outcomes; /* of each frame */
    vxm_node *classes;
    vxm_curve curve;
    float energy[2];
} prediction;

static vxm_status read_model(vxm_graph *graph, vxm_owner *files, const vxm_arg *model, prediction *p)
{
    vxm_file_source source;
    vxm_file *file;
    VXM_TRY(vxm_arg_file(files, model, &source));
    VXM_TRY(vxm_own_text(&graph->owner, &p->path, "%s", source.path));
    VXM_TRY(vxm_model_open(files, source, &file));
    VXM_TRY(vxm_check_room(graph, "the model", (double)file->size));
    return vxm_model_read(&graph->owner, file, &p->classifier.model);
}

/* The settings are parsed as the user's were, so lengths with a unit follow this image's voxel size. */
static vxm_status follow_settings(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node *mask,
                                  prediction *p)
{
    static const vxm_operation stored = {.name = "a model", .example = "train", .params = vxm_model_params};
    const vxm_arg *range = vxm_arg_of(args, "range");
    vxm_args settings;
    vxm_phrase scales;
    VXM_TRY(vxm_parse_args(graph->runtime, &stored, p->classifier.model.settings, &image->info, &settings));
    for (int i = 0; vxm_model_params[i].name; i++) {
        if (strcmp(vxm_model_params[i].name, "range") != 0)
            settings.of[i].given = false; /* it keeps those of the other method too */
        else if (range->given)
            settings.of[i] = *range;
    }
    VXM_TRY(vxm_follow_lengths(graph->runtime, &p->classifier.model, p->path, image, &settings, &scales));
    p->description.scaling.trained = p->classifier.model.head.levels;
    return vxm_begin_description(graph, &settings, image, mask, &p->description);
}

static void warn_of_levels(vxm_runtime *runtime, const prediction *p)
{
    const vxm_description *d = &p->description;
    const double *then = p->classifier.model.head.levels;
    for (int64_t frame = 0; !d->bank.has_range && frame < vxm_info_frames(&d->image->info); frame++) {
        double now[2];
        if (!vxm_frame_was_run(p->classified, frame))
            continue;
        vxm_description_levels(d, frame, now);
        if (fmax(fabs(now[0] - then[0]), fabs(now[1] - then[1])) > LIKE_LEVELS * (then[1] - then[0])) {
            VXM_WARN(runtime,
                     "the intensities of %s span %.6g to %.6g, but %s was trained on %.6g to %.6g. They are rescaled, "
                     "which suits another gain or offset; if it is the contents that differ, give --range %.6g,%.6g",
                     vxm_node_origin(d->image), now[0], now[1], p->path, then[0], then[1], then[0], then[1]);
            return;
        }
    }
}

static vxm_classification total_of(const prediction *p)
{
    vxm_classification total = {0};
    for (int64_t frame = 0; frame < vxm_info_frames(&p->description.image->info); frame++) {
        total.supervoxels += p->outcomes[frame].supervoxels;
        total.changed += p->outcomes[frame].changed;
        for (int i = 0; i < 2; i++)
            total.energy[i] += p->outcomes[frame].energy[i];
    }
    return total;
}

static void conclude(const vxm_node *node)
{
    prediction *p = vxm_description_state(node);
    vxm_runtime *runtime = node->graph->runtime;
    const vxm_classification total = total_of(p);
    warn_of_levels(runtime, p);
    if (!total.supervoxels)
        VXM_WARN(runtime, "the image has no voxel that is a number and inside the mask, so the result is all zeros");
    if (!p->classifier.contacts)
        return;
    p->curve = (vxm_curve){.count = 2, .values = p->energy};
    for (int i = 0; i < 2; i++)
        p->energy[i] = (float)total.energy[i];
    vxm_notify(runtime, VXM_NOTE,
               "refinement changed %" PRId64 " of %" PRId64 " supervoxels, and the energy from %.1f to %.1f",
               total.changed, total.supervoxels, total.energy[0], total.energy[1]);
}

/* Refuses a graph that is too large before any feature is computed. Only a supervoxel that touches none can be missed.
 */
static vxm_status end_contacts(vxm_node *node, void *state)
{
    const prediction *p = state;
    vxm_meeting rows[256];
    uint32_t frame = 0, highest = 0;
    int64_t contacts = 0, most[2] = {0};
    for (int64_t i = 0, count = vxm_table_rows(vxm_node_rows(node)); i < count; i++) {
        const vxm_meeting *row = &rows[i % VXM_COUNT(rows)];
        if (row == rows)
            VXM_TRY(vxm_table_get(vxm_node_rows(node), i, VXM_MIN(VXM_COUNT(rows), count - i), rows));
        contacts = row->frame == frame ? contacts + 1 : 1;
        highest = row->frame == frame ? VXM_MAX(highest, row->other) : row->other;
        frame = row->frame;
        most[0] = VXM_MAX(most[0], highest);
        most[1] = VXM_MAX(most[1], contacts);
    }
    return vxm_check_refinement(node, &p->classifier, most[0], most[1]);
}

static vxm_status end_descriptors(vxm_node *node, void *state)
{
    prediction *p = state;
    vxm_table *descriptors = vxm_node_rows(node);
    VXM_TRY(vxm_replace_rows(node, sizeof(vxm_lookup_row)));
    for (int64_t done = 0; done < vxm_table_rows(descriptors);) {
        vxm_descriptor_row row;
        VXM_TRY(vxm_table_get(descriptors, done, 1, &row));
        VXM_TRY(vxm_classify_frame(node, &p->classifier, descriptors, row.frame, &p->outcomes[row.frame]));
        done += p->outcomes[row.frame].supervoxels;
    }
    vxm_table_clear(descriptors);
    return VXM_OK;
}

static vxm_status check_class(vxm_runtime *runtime, const prediction *p)
{
    const vxm_model *model = &p->classifier.model;
    vxm_phrase known = {{0}};
    for (uint32_t i = 0; i < model->head.classes; i++) {
        if (!p->classifier.only || model->classes[i] == p->classifier.only)
            return VXM_OK;
        vxm_append(known.text, sizeof known.text, "%s%" PRIu32, i ? ", " : "", model->classes[i]);
    }
    return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--class is %" PRIu32 ", but the classes of %s are %s",
                    p->classifier.only, p->path, known.text);
}

static vxm_status open_model(vxm_graph *graph, const vxm_args *args, vxm_node *image, prediction *p)
{
    const vxm_model_head *head = &p->classifier.model.head;
    vxm_owner files = {.runtime = graph->runtime};
    const vxm_status status = read_model(graph, &files, vxm_arg_of(args, "model"), p);
    vxm_empty(&files);
    VXM_TRY(status);
    if ((head->dimensions == 3) != (image->info.size[VXM_Z] > 1))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s was trained on %s, but %s is %s. Train on an image like it", p->path,
                        head->dimensions == 3 ? "a volume" : "one plane", vxm_node_origin(image),
                        vxm_size_text(image->info.size).text);
    if (!args->planning)
        VXM_TRY(check_class(graph->runtime, p));
    vxm_node *mask = vxm_arg_of(args, "mask")->node;
    VXM_TRY(vxm_follow_channels(graph, &p->classifier.model, p->path, &image, &mask));
    VXM_TRY(vxm_follow_voxel_size(graph, &p->classifier.model, p->path, &image));
    if (follow_settings(graph, args, image, mask, p) != VXM_OK)
        return vxm_prefix_error(graph->runtime, "with the settings of %s: ", p->path);
    if (head->features != (uint32_t)vxm_descriptor_count(&p->description.bank))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "the model %s is damaged: its trees are not for its features. Train it anew", p->path);
    return VXM_OK;
}

/* A voxel size that was taken from the model is not the image's to state. */
static void restore_voxel_size(const vxm_node *image, vxm_node *result)
{
    memcpy(result->info.voxel_size, image->info.voxel_size, sizeof image->info.voxel_size);
    result->info.unit = image->info.unit;
}

static vxm_status build_predict(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    prediction *p;
    VXM_NEW(&graph->owner, p, 1);
    vxm_description *d = &p->description;
    vxm_classifier *classifier = &p->classifier;
    *d = (vxm_description){.end = end_descriptors, .state = p};
    *classifier = (vxm_classifier){.refinement = vxm_arg_choice(args, "refine"),
                                   .smoothness = vxm_arg_of(args, "smoothness")->value[0],
                                   .only = (uint32_t)vxm_arg_or(args, "class", 0)};
    VXM_NEW(&graph->owner, p->outcomes, vxm_info_frames(&image->info));
    VXM_TRY(open_model(graph, args, image, p));
    if (classifier->refinement != VXM_UNREFINED) {
        VXM_TRY(vxm_add_meetings(graph, &(vxm_pairing){d->labels, .end = end_contacts, .state = p}, &d->after));
        classifier->contacts = d->after;
        graph->curve_name = "energy";
        graph->curves = &p->curve;
        graph->curve_count = 1;
    }
    VXM_TRY(vxm_add_descriptors(graph, d, &p->classified));
    p->classified->work.conclude = conclude;
    const uint32_t highest = classifier->only ? 1 : classifier->model.classes[classifier->model.head.classes - 1];
    const vxm_type type = highest <= UINT8_MAX ? VXM_UINT8 : highest <= UINT16_MAX ? VXM_UINT16 : VXM_UINT32;
    const vxm_lookup lookup = {"classes", type, classifier->only ? VXM_MASK : VXM_LABELS, .after = p->classified};
    VXM_TRY(vxm_add_lookup(graph, &lookup, d->labels, NULL, result));
    restore_voxel_size(image, *result);
    p->classes = *result;
    graph->state = p;
    return VXM_OK;
}

static vxm_status fill_confidence(vxm_node *result, void *state)
{
    (void)state;
    vxm_table *classes = vxm_node_rows(result->work.after);
    for (int64_t i = 0; i < vxm_table_rows(classes); i++) {
        vxm_lookup_row row;
        VXM_TRY(vxm_table_get(classes, i, 1, &row));
        row.value = row.high;
        VXM_TRY(vxm_table_append(vxm_node_rows(result), 1, &row));
    }
    return VXM_OK;
}

static vxm_status build_confidence(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    const prediction *p = state;
    const vxm_lookup lookup = {name, VXM_FLOAT32, VXM_INTENSITIES, .after = p->classified, .fill = fill_confidence};
    VXM_TRY(vxm_add_lookup(graph, &lookup, p->classes->inputs[0], NULL, result));
    restore_voxel_size(p->classes, *result);
    return VXM_OK;
}

const vxm_operation vxm_op_predict = {
    .name = "predict",
    .category = VXM_LEARNING,
    .summary = "Give each supervoxel a class, by a model from train",
    .details =
        "The image is divided and described with the model's settings, and the trees vote. Refinement then seeks the "
        "least sum of -log p over the supervoxels, plus a cost for each contact between two classes that grows with "
        "its area. With contrast, that cost falls where the intensity steps. Two classes get the least sum by "
        "min-cut, and more an alpha-expansion. The result has the painted values, in the smallest unsigned type that "
        "holds them, and 0 at NaN and outside the mask. Intensities are scaled by each frame's own percentiles, unless "
        "the model or this step has a range; a region is scaled as its whole frame is. The model's channel is "
        "taken, and its voxel size where the image states none. With a model that the same job trains, the type is one "
        "that holds any value of the annotation.",
    .example = "predict tomogram.tif cells.vxmodel classes.tif --confidence confidence.tif",
    .inputs =
        (const vxm_param[]){
            VXM_INPUT_IMAGE, {"model", VXM_MODEL_VALUE, .help = "What train made"}, VXM_INPUT_LEARNING_MASK, {0}},
    .outputs =
        (const vxm_param[]){{"classes", VXM_LABELS_VALUE, .help = "The class of each voxel"},
                            {"confidence", VXM_IMAGE_VALUE,
                             .help = "The share of the trees that voted for the class that each supervoxel ended with, "
                                     "as float32 from 0 to 1. It is low where refinement overruled them"},
                            {0}},
    .params =
        (const vxm_param[]){{"class", VXM_INTEGER, "Give a mask of this class alone", .least = 1, .most = UINT32_MAX},
                            {"refine", VXM_CHOICE, "How touching supervoxels pull on each other", "contrast",
                             .choices = (const char *const[]){"contrast", "potts", "none", NULL}},
                            {"smoothness", VXM_NUMBER,
                             "What a supervoxel of the usual size pays if all its neighbours differ", "2",
                             .most = 1000},
                            {"range", VXM_INTERVAL, .help = "The intensities that become 0 and 1"},
                            {0}},
    .revised = true,
    .build = build_predict,
    .build_output = build_confidence,
};
