/* The operation train. A subjob scans the strokes, chooses the method, takes samples of each image and grows the
 * forest. */
#include "engine/graph/evaluate.h"
#include "ops/segment/adapt.h"
#include "ops/segment/examples.h"
#include "ops/segment/feature_rows.h"
#include "ops/voxel/calc.h"

#include <inttypes.h>
#include <string.h>

static const char *const supervoxel_settings[] = {"sigma",      "cell-size", "compactness", "iterations",
                                                  "boundaries", "tv-weight", NULL};

typedef struct training {
    vxm_fitting fitting;
    vxm_args *args; /* with the method and its scales */
    bool chooses;   /* the method, by the strokes */
    int count;
    vxm_example *examples;
    vxm_node **painted; /* of each, within its mask */
    bool dry_run;
} training;

static vxm_arg *setting(const training *t, const char *name)
{
    return &t->args->of[vxm_arg_of(t->args, name) - t->args->of];
}

static bool by_voxels(const training *t)
{
    return vxm_arg_choice(t->args, "method") == VXM_BY_VOXELS;
}

/* Defaults are kept too, so that a model outlives a change in them. Ranges are kept as its levels. */
static vxm_status keep_settings(vxm_graph *graph, training *t)
{
    const char **pair = t->fitting.model.settings;
    for (const vxm_param *param = vxm_model_params; param->name; param++) {
        const char *text = setting(t, param->name)->text;
        if (!text || strcmp(param->name, "ranges") == 0 ||
            (by_voxels(t) && vxm_find_name(param->name, supervoxel_settings) >= 0))
            continue;
        if (strlen(text) > VXM_LONGEST_MODEL_SETTING)
            return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                            "%s has more than the limit of %d characters. Use fewer digits", param->name,
                            VXM_LONGEST_MODEL_SETTING);
        *pair++ = param->name;
        *pair++ = text;
    }
    *pair = NULL;
    return VXM_OK;
}

static vxm_status describe_model(vxm_graph *graph, training *t)
{
    const vxm_feature_bank *bank = &t->examples->description.bank;
    const vxm_info *info = &bank->image->info;
    vxm_model *model = &t->fitting.model;
    model->head =
        (vxm_model_head){.unit = info->unit,
                         .dimensions = info->size[VXM_Z] > 1 ? 3 : 2,
                         .features = (uint32_t)(by_voxels(t) ? vxm_voxel_feature_count : vxm_descriptor_count)(bank)};
    memcpy(model->head.voxel_size, info->voxel_size, sizeof info->voxel_size);
    model->inputs = (vxm_model_inputs){(uint32_t)bank->channels, (uint32_t)bank->extra_channels,
                                       .fixed_levels = setting(t, "ranges")->given};
    vxm_keep_channels(bank->image, &model->channels);
    const bool is_plain =
        !by_voxels(t) && !model->channels.among && !model->inputs.fixed_levels && vxm_plain_feature_count(bank) == 1;
    model->version = is_plain ? 1 : 2; /* the earliest that holds it */
    return keep_settings(graph, t);
}

/* A further image is brought into line with the first, as one that is predicted would be. */
static vxm_status open_further(vxm_graph *graph, training *t, vxm_example *example, vxm_args *args, vxm_phrase *scales)
{
    const vxm_model *model = &t->fitting.model;
    vxm_feature_bank *bank = &example->description.bank;
    const vxm_feature_bank *first = &t->examples->description.bank;
    if (bank->channels != first->channels || (bank->image->info.size[VXM_Z] > 1) != (model->head.dimensions == 3))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s is %s, but %s is %s. The images of one model need the same channels, and must all be "
                        "volumes or all planes",
                        vxm_node_origin(bank->image), vxm_size_text(bank->image->info.size).text,
                        vxm_node_origin(first->image), vxm_size_text(first->image->info.size).text);
    bank->model = model;
    VXM_TRY(vxm_follow_voxel_size(graph, model, vxm_node_origin(first->image), &bank->image));
    return vxm_follow_settings(graph->runtime, model, "the model", bank->image, t->args, args, scales);
}

static vxm_status use_method(vxm_graph *graph, training *t, int method)
{
    setting(t, "method")->value[0] = method;
    setting(t, "method")->text = vxm_learning_methods[method];
    if (!setting(t, "scales")->given)
        setting(t, "scales")->text = method == VXM_BY_VOXELS ? VXM_VOXEL_SCALES : VXM_SUPERVOXEL_SCALES;
    for (vxm_example *example = t->examples; example < t->examples + t->count; example++) {
        vxm_args args = *t->args;
        vxm_phrase scales;
        VXM_TRY(example > t->examples ? open_further(graph, t, example, &args, &scales) : VXM_OK);
        VXM_TRY(vxm_open_bank(graph, &args, &example->description.bank));
        VXM_TRY(example == t->examples ? describe_model(graph, t) : VXM_OK);
        VXM_TRY(method == VXM_BY_VOXELS ? VXM_OK : vxm_describe_supervoxels(graph, &args, example));
    }
    return VXM_OK;
}

static vxm_status find_strokes(vxm_owner *owner, training *t, vxm_class_list *classes)
{
    const char *name = vxm_node_origin(t->examples->annotation);
    for (int i = 0; i < t->count; i++)
        VXM_TRY(vxm_find_strokes(owner, t->painted[i], classes, &t->examples[i].strokes));
    if (classes->count == 0)
        return VXM_FAIL(
            owner->runtime, VXM_ERROR_INPUT,
            "the annotation (%s) has no strokes: it is 0 throughout%s. Paint at least two classes, with values from 1",
            name, t->examples->mask ? " the mask" : "");
    if (classes->count == 1)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "the annotation (%s) has only one class, %" PRIu32 ", and 0 means unpainted. Paint the "
                        "background too, with a value of its own",
                        name, classes->values[0]);
    return VXM_OK;
}

/* Supervoxels suit classes that are painted far wider than they are, and then smooth the result. */
static vxm_status choose_method(vxm_graph *graph, training *t)
{
    bool broad = vxm_descriptor_count(&t->examples->description.bank) <= VXM_MOST_DESCRIPTORS;
    for (int i = 0; i < t->count; i++)
        broad &= t->examples[i].strokes.broad;
    vxm_notify(graph->runtime, VXM_NOTE,
               broad ? "every class is painted in broad patches, so this classifies supervoxels; --method voxels keeps "
                       "finer detail"
                     : "the strokes are narrow, so this classifies voxels; --method slic takes supervoxels");
    t->chooses = false;
    return broad ? use_method(graph, t, VXM_SLIC) : VXM_OK;
}

static vxm_status take_samples(vxm_graph *graph, training *t)
{
    for (vxm_example *example = t->examples; example < t->examples + t->count; example++) {
        VXM_TRY(by_voxels(t) ? vxm_sample_voxels(graph, example, t->dry_run)
                             : vxm_sample_supervoxels(example, t->dry_run));
        if (example == t->examples && !t->dry_run)
            vxm_keep_levels(&example->description.bank, &t->fitting.model);
    }
    return VXM_OK;
}

static vxm_status check_samples(vxm_runtime *runtime, training *t, const vxm_class_list *painted)
{
    const char *name = vxm_node_origin(t->examples->annotation);
    vxm_list_classes(&t->fitting);
    vxm_class_list learnt = t->fitting.classes;
    if (learnt.count == 1 && !by_voxels(t))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "class %" PRIu32 " is the commonest in every supervoxel that %s paints, which leaves one class "
                        "to learn. Paint the others more widely, make the supervoxels smaller, or give --method voxels",
                        learnt.values[0], name);
    if (learnt.count < 2)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "the annotation (%s) has fewer than two classes where the image is not NaN", name);
    for (int i = 0; i < painted->count; i++) {
        if (learnt.samples[vxm_count_class(&learnt, painted->values[i], 0)])
            continue;
        VXM_WARN(runtime, "class %" PRIu32 " %s", painted->values[i],
                 by_voxels(t)
                     ? "is painted only where the image is NaN, so the model lacks it"
                     : "is the commonest in no supervoxel, so the model lacks it. Paint it more widely, make the "
                       "supervoxels smaller, or give --method voxels");
    }
    vxm_tell_of_classes(runtime, by_voxels(t) ? "voxels" : "supervoxels", by_voxels(t) ? painted : &learnt);
    return VXM_OK;
}

static vxm_status learn_within(vxm_owner *strokes, vxm_relay *progress, training *t)
{
    vxm_graph *graph = t->fitting.subjob.graph;
    vxm_class_list painted = {0};
    progress->end = 0.1;
    VXM_TRY(find_strokes(strokes, t, &painted));
    VXM_TRY(t->chooses ? choose_method(graph, t) : VXM_OK);
    if (!by_voxels(t))
        vxm_empty(strokes);
    progress->first = progress->end;
    progress->end = 0.95;
    VXM_TRY(take_samples(graph, t));
    VXM_TRY(check_samples(graph->runtime, t, &painted));
    return vxm_grow_model(&t->fitting, by_voxels(t));
}

static vxm_status learn(void *state)
{
    training *t = state;
    vxm_graph *graph = t->fitting.subjob.graph;
    vxm_owner strokes = {.runtime = graph->runtime};
    vxm_relay progress;
    if (t->dry_run)
        return take_samples(graph, t);
    vxm_begin_relay(graph->runtime, &progress);
    const vxm_status status = learn_within(&strokes, &progress, t);
    vxm_end_relay(graph->runtime, &progress);
    vxm_empty(&strokes);
    vxm_drop_samples(&t->fitting);
    return status;
}

static vxm_status run_subjob(void *state, bool dry_run)
{
    training *t = state;
    t->dry_run = dry_run;
    return vxm_run_as_one(t->fitting.subjob.graph->engine, learn, t);
}

static vxm_status check_counts(vxm_runtime *runtime, const vxm_args *args)
{
    const int more = vxm_arg_of(args, "more-images")->count, masks = vxm_arg_of(args, "more-masks")->count;
    if (vxm_arg_of(args, "more-annotations")->count != more)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "--more-images has %d images, and --more-annotations must have as many", more);
    if (masks != (vxm_arg_of(args, "mask")->node ? more : 0))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "give each image a mask or none: --mask for the first, and --more-masks for the others");
    if (vxm_arg_of(args, "extra")->count % (1 + more))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "--extra must have as many for each of the %d images, those of the first image first",
                        1 + more);
    if (vxm_arg_of(args, "precomputed")->node && (more || vxm_arg_of(args, "mask")->node))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--precomputed goes with one image, and no --mask");
    return VXM_OK;
}

static vxm_node *input_of(const vxm_args *args, int index, vxm_node *first, const char *others)
{
    const vxm_arg *more = vxm_arg_of(args, others);
    return index == 0 ? first : more->nodes[index - 1];
}

static vxm_status add_example(vxm_graph *graph, const vxm_args *args, training *t, int index)
{
    vxm_node *image = input_of(args, index, args->inputs[0].node, "more-images");
    vxm_node *mask = vxm_arg_of(args, "mask")->node;
    const vxm_arg *extra = vxm_arg_of(args, "extra");
    const int each = extra->count / t->count;
    vxm_example *example = &t->examples[index];
    *example = (vxm_example){&t->fitting, input_of(args, index, args->inputs[1].node, "more-annotations"),
                             mask ? input_of(args, index, mask, "more-masks") : NULL,
                             .features = vxm_arg_of(args, "precomputed")->node};
    const int bytes = vxm_type_size(example->annotation->info.type);
    t->fitting.highest_class |= bytes == 1 ? UINT8_MAX : bytes == 2 ? UINT16_MAX : UINT32_MAX;
    VXM_TRY(vxm_match_annotation(graph, example->features ? example->features : image, &example->annotation));
    example->description.bank = (vxm_feature_bank){image, vxm_channels_together(image, example->annotation),
                                                   extra->nodes + (ptrdiff_t)index * each, .extra_count = each};
    VXM_TRY(vxm_learning_mask(graph, args, &example->description.bank, &example->mask));
    t->painted[index] = example->annotation;
    if (example->mask)
        VXM_TRY(vxm_calc_of(graph, example->annotation, example->mask, vxm_phrase_of("uint32(where(b, a, 0))"),
                            &t->painted[index]));
    return VXM_OK;
}

/* A setting of supervoxels asks for those, and precomputed features are of voxels. */
static vxm_status first_method(vxm_runtime *runtime, training *t, int *method)
{
    *method = vxm_arg_choice(t->args, "method");
    for (const char *const *name = supervoxel_settings; *name; name++) {
        if (setting(t, *name)->given && *method == VXM_BY_VOXELS)
            VXM_WARN(runtime, "%s has no effect on the method voxels; it is for supervoxels", *name);
        *method = setting(t, *name)->given && *method == VXM_BY_STROKES ? VXM_SLIC : *method;
    }
    t->chooses = *method == VXM_BY_STROKES && !t->examples->features;
    *method = VXM_MIN(*method, VXM_BY_VOXELS);
    if (t->examples->features && *method != VXM_BY_VOXELS)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--precomputed is for --method voxels");
    return VXM_OK;
}

static vxm_status check_precomputed(vxm_runtime *runtime, const training *t)
{
    const vxm_node *features = t->examples->features;
    if (!features || (features->info.size[VXM_C] == t->fitting.model.head.features &&
                      features->info.type == VXM_FLOAT32 && t->examples->annotation->info.size[VXM_C] == 1))
        return VXM_OK;
    return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                    "%s must have %" PRIu32
                    " channels of float32, and the annotation one. Make it with features, and the same settings",
                    vxm_node_origin(features), t->fitting.model.head.features);
}

static vxm_status build_train(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    (void)image;
    training *t;
    int method;
    VXM_TRY(check_counts(graph->runtime, args));
    VXM_NEW(&graph->owner, t, 1);
    t->fitting.subjob = (vxm_subjob){graph, graph->taken, graph->taken_count, .share = 0.5, run_subjob, t};
    t->fitting.seed = (uint64_t)vxm_arg_of(args, "seed")->value[0];
    t->count = 1 + vxm_arg_of(args, "more-images")->count;
    VXM_TRY(vxm_copy_args(&graph->owner, args, &t->args));
    VXM_NEW(&graph->owner, t->examples, t->count);
    VXM_NEW(&graph->owner, t->painted, t->count); /* NOLINT(bugprone-sizeof-expression) */
    for (int i = 0; i < t->count; i++)
        VXM_TRY(add_example(graph, args, t, i));
    VXM_TRY(first_method(graph->runtime, t, &method));
    VXM_TRY(use_method(graph, t, method));
    VXM_TRY(check_precomputed(graph->runtime, t));
    return vxm_add_deferred(graph, &t->fitting.subjob, vxm_add_model, &t->fitting, result);
}

const vxm_operation vxm_op_train = {
    .name = "train",
    .category = VXM_LEARNING,
    .summary = "Learn classes from a few painted strokes, as a model for predict",
    .details =
        "The annotation has the image's size, with whole numbers from 1 for 2 to 100 classes, and 0 where it is "
        "unpainted. If it has one channel, all of the image's are features. With the method voxels, the painted voxels "
        "are described as by "
        "features, and 100 extremely randomised trees learn them. With slic or watershed, the image is divided as by "
        "supervoxels and described as by descriptors; each painted supervoxel takes its commonest value, and a random "
        "forest of 100 "
        "trees learns them. auto takes slic if a setting of supervoxels is given or every class is painted in broad "
        "patches, and otherwise voxels. The out-of-bag score is the share of the samples that the trees which never "
        "saw them get right. "
        "The model's name ends in .vxmodel, and it holds the settings, the voxel size and the channels. "
        "It is the same on every device.",
    .example = "train tomogram.tif strokes.tif cells.vxmodel",
    .inputs =
        (const vxm_param[]){
            VXM_INPUT_IMAGE,
            {"annotation", VXM_LABELS_VALUE, .help = "Painted classes, 0 where unpainted"},
            VXM_INPUT_LEARNING_MASK,
            VXM_INPUT_EXTRA("; as many for each image"),
            {"more-images", VXM_IMAGE_VALUE, "Further images to learn from", .named = true, .list = true},
            {"more-annotations", VXM_LABELS_VALUE, "One for each of those", .named = true, .list = true},
            {"more-masks", VXM_IMAGE_VALUE, "Likewise, if the first has a mask", .named = true, .list = true},
            {"precomputed", VXM_IMAGE_VALUE,
             "What features gave with the same settings, or any of its voxels; the annotation is then of those",
             .named = true},
            {0}},
    .outputs = (const vxm_param[]){{"model", VXM_MODEL_VALUE, .help = "The forest, with its settings"}, {0}},
    .params = (const vxm_param[]){VXM_PARAM_LEARNING_METHOD,
                                  VXM_PARAMS_OF_MODELS(". By default " VXM_VOXEL_SCALES
                                                       " for voxels, and " VXM_SUPERVOXEL_SCALES " for supervoxels",
                                                       NULL),
                                  VXM_PARAM_WITHIN,
                                  VXM_PARAM_FOREST_SEED,
                                  {0}},
    .own_grids = true,
    .revised = true,
    .build = build_train,
};
