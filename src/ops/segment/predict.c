/* The operation predict. */
#include "kernels/lookup.h"
#include "ops/operation.h"
#include "ops/segment/adapt.h"
#include "ops/segment/classify.h"
#include "ops/segment/feature_rows.h"
#include "ops/segment/fitting.h"
#include "ops/segment/votes.h"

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
    vxm_voting voting;            /* has a model if that is of voxels */
    vxm_info info;                /* of the classes */
    bool planning;
    vxm_curve curve;
    float energy[2];
} prediction;

static vxm_status follow_settings(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node *mask,
                                  prediction *p)
{
    const vxm_model *model = &p->classifier.model;
    const vxm_arg *extra = vxm_arg_of(args, "extra");
    vxm_feature_bank *bank = &p->description.bank;
    vxm_args settings;
    vxm_phrase scales;
    VXM_TRY(vxm_follow_settings(graph->runtime, model, p->path, image, args, &settings, &scales));
    *bank = (vxm_feature_bank){image, (int)model->inputs.channels, extra->nodes, extra->count, model, .predicts = true};
    VXM_TRY(vxm_open_bank(graph, &settings, bank));
    VXM_TRY(vxm_learning_mask(graph, args, bank, &mask));
    if (vxm_arg_choice(&settings, "method") < VXM_BY_VOXELS)
        return vxm_begin_description(graph, &settings, mask, &p->description);
    p->voting = (vxm_voting){bank, model, mask, p->classifier.only};
    return VXM_OK;
}

static void warn_of_levels(const vxm_node *node, const prediction *p)
{
    const vxm_feature_bank *bank = &p->description.bank;
    const int together = bank->channels;
    for (int64_t frame = 0; !bank->scaling.fixed && frame < vxm_info_frames(&bank->image->info); frame++) {
        const double *then = p->classifier.model.levels[frame % together];
        double now[2];
        if (!vxm_frame_was_run(node, frame / together))
            continue;
        vxm_levels_at(&bank->scaling, frame, now);
        if (fmax(fabs(now[0] - then[0]), fabs(now[1] - then[1])) <= LIKE_LEVELS * (then[1] - then[0]))
            continue;
        vxm_phrase cure = vxm_phrase_of(together > 1 ? "--ranges " : "--range ");
        for (int i = 0; i < (together > 1 ? together + bank->extra_channels : 1); i++)
            vxm_append(cure.text, sizeof cure.text, "%s%.6g,%.6g", i ? "," : "", p->classifier.model.levels[i][0],
                       p->classifier.model.levels[i][1]);
        VXM_WARN(node->graph->runtime,
                 "the intensities%s of %s span %.6g to %.6g, but %s was trained on %.6g to %.6g. They are rescaled, "
                 "which suits another gain or offset; if it is the contents that differ, give %s",
                 vxm_channel_suffix(bank, (int)(frame % together)).text, vxm_node_origin(bank->image), now[0], now[1],
                 p->path, then[0], then[1], cure.text);
        return;
    }
}

static vxm_classification total_of(const prediction *p)
{
    vxm_classification total = {0};
    for (int64_t frame = 0; frame < vxm_info_frames(&p->description.image->info); frame++) {
        total.supervoxels += p->outcomes[frame].supervoxels;
        total.changed += p->outcomes[frame].changed;
        total.restored = VXM_MAX(total.restored, p->outcomes[frame].restored);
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
    warn_of_levels(node, p);
    if (total.restored)
        VXM_WARN(runtime,
                 "refinement would have erased class %" PRIu32
                 ", so that is left as the trees voted. Lower --smoothness, or for thin or small objects train with "
                 "--method voxels",
                 total.restored);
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
    VXM_TRY(vxm_new_table(node, (int)p->classifier.model.head.classes, &p->classifier.votes));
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
    VXM_TRY(vxm_load_model(graph, vxm_arg_of(args, "model"), &p->classifier.model, &p->path));
    if (!p->classifier.model.inputs.channels)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "%s was fitted to a table. Apply it with classify", p->path);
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
    if (p->classifier.model.inputs.channels > 1 && image->info.size[VXM_C] != p->classifier.model.inputs.channels)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "the model %s is damaged: its channels disagree. Train it anew", p->path);
    if (follow_settings(graph, args, image, mask, p) != VXM_OK)
        return vxm_prefix_error(graph->runtime, "with the settings of %s: ", p->path);
    if (head->features !=
        (uint32_t)(p->voting.model ? vxm_voxel_feature_count : vxm_descriptor_count)(&p->description.bank))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "the model %s is damaged: its trees are not for its features. Train it anew", p->path);
    return VXM_OK;
}

static void conclude_votes(const vxm_node *node)
{
    warn_of_levels(node, node->work.state);
}

static vxm_status vote_on_voxels(vxm_graph *graph, const vxm_args *args, prediction *p, vxm_node **result)
{
    if (!args->planning && (vxm_arg_of(args, "smoothness")->given ||
                            (vxm_arg_of(args, "refine")->given && p->classifier.refinement != VXM_UNREFINED)))
        VXM_WARN(
            graph->runtime,
            "%s classifies voxels, and only supervoxels are refined. Follow it with mode, or train with --method slic",
            p->path);
    VXM_TRY(vxm_add_votes(graph, &p->voting, VXM_VOTED_CLASS, &p->info, result));
    (*result)->work.state = p;
    (*result)->work.conclude = conclude_votes;
    return VXM_OK;
}

static vxm_status vote_on_supervoxels(vxm_graph *graph, prediction *p, vxm_node **result)
{
    vxm_description *d = &p->description;
    VXM_NEW(&graph->owner, p->outcomes, vxm_info_frames(&p->info));
    if (p->classifier.refinement != VXM_UNREFINED) {
        VXM_TRY(vxm_add_meetings(graph, &(vxm_pairing){d->labels, .end = end_contacts, .state = p}, &d->after));
        p->classifier.contacts = d->after;
        graph->curve_name = "energy";
        graph->curves = &p->curve;
        graph->curve_count = 1;
    }
    VXM_TRY(vxm_add_descriptors(graph, d, &p->classified));
    p->classified->work.conclude = conclude;
    const vxm_lookup lookup = {"classes", p->info.type, p->info.kind, .after = p->classified};
    return vxm_add_lookup(graph, &lookup, d->labels, &p->info, result);
}

static vxm_status build_predict(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    prediction *p;
    VXM_NEW(&graph->owner, p, 1);
    vxm_classifier *classifier = &p->classifier;
    p->description = (vxm_description){.end = end_descriptors, .state = p};
    p->planning = args->planning;
    *classifier = (vxm_classifier){.refinement = vxm_arg_choice(args, "refine"),
                                   .smoothness = vxm_arg_of(args, "smoothness")->value[0],
                                   .only = (uint32_t)vxm_arg_or(args, "class", 0)};
    VXM_TRY(open_model(graph, args, image, p));
    const uint32_t highest = classifier->only ? 1 : classifier->model.classes[classifier->model.head.classes - 1];
    const vxm_type type = highest <= UINT8_MAX ? VXM_UINT8 : highest <= UINT16_MAX ? VXM_UINT16 : VXM_UINT32;
    p->info = vxm_info_as(p->description.bank.image, type, classifier->only ? VXM_MASK : VXM_LABELS);
    p->info.size[VXM_C] /= p->description.bank.channels;
    /* A voxel size that was taken from the model is not the image's to state. */
    memcpy(p->info.voxel_size, image->info.voxel_size, sizeof image->info.voxel_size);
    p->info.unit = image->info.unit;
    graph->state = p;
    return p->voting.model ? vote_on_voxels(graph, args, p, result) : vote_on_supervoxels(graph, p, result);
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

/* Each frame becomes one for each class. */
static vxm_status fill_probabilities(vxm_node *result, void *state)
{
    const vxm_classifier *classifier = &((const prediction *)state)->classifier;
    const vxm_model_head *head = &classifier->model.head;
    vxm_table *classes = vxm_node_rows(result->work.after);
    for (int64_t first = 0, end; first < vxm_table_rows(classes); first = end) {
        vxm_lookup_row row;
        VXM_TRY(vxm_table_get(classes, first, 1, &row));
        VXM_TRY(vxm_rows_of_frame(classes, row.frame, &first, &end));
        for (int64_t i = 0; i < (end - first) * head->classes; i++) {
            const uint32_t label = (uint32_t)(i / (end - first)), index = (uint32_t)(i % (end - first));
            uint8_t votes[VXM_MOST_CLASSES];
            VXM_TRY(vxm_table_get(classifier->votes, first + index, 1, votes));
            const vxm_lookup_row share = {row.frame * head->classes + label, index + 1,
                                          .value = vxm_float_bits((float)votes[label] / (float)head->trees)};
            VXM_TRY(vxm_table_append(vxm_node_rows(result), 1, &share));
        }
    }
    return VXM_OK;
}

static vxm_status build_output(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    const prediction *p = state;
    const bool each_class = strcmp(name, "probabilities") == 0;
    vxm_info info = p->info;
    info.type = VXM_FLOAT32;
    info.kind = VXM_INTENSITIES;
    if (each_class && p->planning)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "probabilities has a channel for each class, and those are not known before the model is "
                        "trained. Write or read the model first");
    if (each_class && info.size[VXM_C] > 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "probabilities has a channel for each class, but %s takes each channel of the image alone. "
                        "Pick one with --channel",
                        p->path);
    info.size[VXM_C] = each_class ? p->classifier.model.head.classes : info.size[VXM_C];
    if (p->voting.model)
        return vxm_add_votes(graph, &p->voting, each_class ? VXM_VOTED_PROBABILITIES : VXM_VOTED_CONFIDENCE, &info,
                             result);
    const vxm_lookup lookup = {name,
                               info.type,
                               info.kind,
                               .after = p->classified,
                               .fill = each_class ? fill_probabilities : fill_confidence,
                               .state = state};
    return vxm_add_lookup(graph, &lookup, p->description.labels, &info, result);
}

const vxm_operation vxm_op_predict = {
    .name = "predict",
    .category = VXM_LEARNING,
    .summary = "Give each voxel a class, by a model from train",
    .details =
        "The image is described with the model's settings, and the trees vote on each voxel or each supervoxel. For "
        "supervoxels, refinement then seeks the "
        "least sum of -log p, plus a cost for each contact between two classes that grows with "
        "its area. With contrast, that cost falls where the intensity steps. Two classes get the least sum by "
        "min-cut, and more an alpha-expansion; a class that this would erase stays as it was voted. The result has the "
        "painted values, in the smallest unsigned type that "
        "holds them, and 0 at NaN and outside the mask. Intensities are scaled by each frame's own percentiles, unless "
        "the model or this step has a range; a region is scaled as its whole frame is. The model's channels are "
        "taken, and its voxel size where the image states none. With a model that the same job trains, the type is one "
        "that holds any value of the annotation.",
    .example = "predict tomogram.tif cells.vxmodel classes.tif --confidence confidence.tif",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE,
                                  {"model", VXM_MODEL_VALUE, .help = "What train made"},
                                  VXM_INPUT_LEARNING_MASK,
                                  VXM_INPUT_EXTRA(", as the model was trained"),
                                  {0}},
    .outputs =
        (const vxm_param[]){{"classes", VXM_LABELS_VALUE, .help = "The class of each voxel"},
                            {"confidence", VXM_IMAGE_VALUE,
                             .help = "The share of the trees that voted for the class given, "
                                     "as float32 from 0 to 1. It is low where refinement overruled them"},
                            {"probabilities", VXM_IMAGE_VALUE,
                             .help = "The share that voted for each class, in a channel for each by rising value"},
                            {0}},
    .params =
        (const vxm_param[]){{"class", VXM_INTEGER, "Give a mask of this class alone", .least = 1, .most = UINT32_MAX},
                            {"refine", VXM_CHOICE, "How touching supervoxels pull on each other", "contrast",
                             .choices = (const char *const[]){"contrast", "potts", "none", NULL}},
                            {"smoothness", VXM_NUMBER,
                             "What a supervoxel of the usual size pays if all its neighbours differ", "2",
                             .most = 1000},
                            {"range", VXM_INTERVAL, .help = "The intensities that become 0 and 1"},
                            VXM_PARAM_RANGES,
                            VXM_PARAM_WITHIN,
                            {0}},
    .own_grids = true,
    .revised = true,
    .build = build_predict,
    .build_output = build_output,
};
