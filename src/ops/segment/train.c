/* The operation train: from the descriptors of the painted supervoxels to the words of a model file. */
#include "ops/operation.h"
#include "ops/segment/adapt.h"
#include "ops/segment/forest.h"

#include <inttypes.h>
#include <string.h>

enum { TREES = 100 };
_Static_assert((int)VXM_MOST_DESCRIPTORS <= (int)VXM_MOST_FEATURES, "the forest takes too few features");

/* Rising. */
typedef struct class_list {
    int count;
    uint32_t values[VXM_MOST_CLASSES];
    int64_t samples[VXM_MOST_CLASSES];
} class_list;

typedef struct training {
    vxm_description description;
    const char *annotation; /* its name */
    vxm_model model;
    vxm_forest forest;
    class_list painted, learnt;
    float score;
    vxm_curve curve;
    vxm_type annotation_type;
} training;

static int place_of(const class_list *list, uint32_t value)
{
    int at = 0;
    while (at < list->count && list->values[at] < value)
        at++;
    return at;
}

/* False if the list is full. */
static bool note_class(class_list *list, uint32_t value)
{
    const int at = place_of(list, value);
    if (at < list->count && list->values[at] == value)
        return true;
    if (list->count == VXM_MOST_CLASSES)
        return false;
    memmove(list->values + at + 1, list->values + at, (size_t)(list->count++ - at) * sizeof value);
    list->values[at] = value;
    return true;
}

/* Calls `take` with each painted supervoxel, in order, whose `other` is then its commonest value. */
typedef vxm_status (*sample_taker)(training *t, const vxm_meeting *sample, void *state);

static vxm_status each_sample(training *t, sample_taker take, void *state)
{
    vxm_table *strokes = vxm_node_rows(t->description.after);
    vxm_meeting sample = {0}, row;
    for (int64_t i = 0; i < vxm_table_rows(strokes); i++) {
        VXM_TRY(vxm_table_get(strokes, i, 1, &row));
        if (row.frame == sample.frame && row.label == sample.label)
            continue;
        sample = row;
        VXM_TRY(vxm_painted_on(strokes, row.frame, row.label, &sample.other));
        VXM_TRY(take(t, &sample, state));
    }
    return VXM_OK;
}

static vxm_status count_sample(training *t, const vxm_meeting *sample, void *state)
{
    (void)state;
    t->painted.samples[place_of(&t->painted, sample->other)]++;
    t->forest.samples++;
    return VXM_OK;
}

static vxm_status find_classes(vxm_node *node, training *t)
{
    vxm_runtime *runtime = node->graph->runtime;
    t->painted = (class_list){0};
    for (int64_t i = 0; i < vxm_table_rows(vxm_node_rows(node)); i++) {
        vxm_meeting row;
        VXM_TRY(vxm_table_get(vxm_node_rows(node), i, 1, &row));
        if (!note_class(&t->painted, row.other))
            return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                            "the annotation (%s) has more than the limit of %d classes. Paint all objects of one kind "
                            "with one value, and name the image before the annotation",
                            t->annotation, VXM_MOST_CLASSES);
    }
    if (t->painted.count == 0)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "the annotation (%s) has no strokes: it is 0 wherever the image has supervoxels. Paint at "
                        "least two classes, with values from 1, inside any mask",
                        t->annotation);
    if (t->painted.count == 1)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "the annotation (%s) has only one class, %" PRIu32 ", and 0 means unpainted. Paint the "
                        "background too, with a value of its own",
                        t->annotation, t->painted.values[0]);
    return VXM_OK;
}

static vxm_status claim_room(vxm_node *node, const training *t)
{
    return vxm_claim_room(node, vxm_phrase_of("a forest on %" PRId64 " painted supervoxels", t->forest.samples).text,
                          vxm_forest_bytes(&t->forest, t->forest.lanes), "paint less");
}

/* All that can be refused is, before any feature is computed. */
static vxm_status end_strokes(vxm_node *node, void *state)
{
    training *t = state;
    vxm_runtime *runtime = node->graph->runtime;
    vxm_forest *forest = &t->forest;
    VXM_TRY(find_classes(node, t));
    forest->samples = forest->classes = 0;
    VXM_TRY(each_sample(t, count_sample, NULL));
    for (int i = 0; i < t->painted.count; i++) {
        t->learnt.values[forest->classes] = t->painted.values[i];
        t->learnt.samples[forest->classes] = t->painted.samples[i];
        forest->classes += t->painted.samples[i] > 0;
    }
    t->learnt.count = forest->classes;
    if (forest->classes < 2)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "class %" PRIu32 " is the commonest in every supervoxel that %s paints, which leaves one class "
                        "to learn. Paint the others more widely, or make the supervoxels smaller",
                        t->learnt.values[0], t->annotation);
    if (forest->samples > VXM_MOST_SAMPLES)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s paints %" PRId64 " supervoxels, but the limit is %d. Paint less",
                        t->annotation, forest->samples, VXM_MOST_SAMPLES);
    forest->lanes = VXM_MIN(runtime->threads, TREES);
    while (forest->lanes > 1 && vxm_forest_bytes(forest, forest->lanes) > vxm_room_to_claim(node))
        forest->lanes--;
    return claim_room(node, t);
}

typedef struct loading {
    vxm_table *descriptors;
    int64_t next_row, count;
} loading;

static vxm_status load_sample(training *t, const vxm_meeting *sample, void *state)
{
    loading *l = state;
    vxm_descriptor_row row;
    do
        VXM_TRY(vxm_table_get(l->descriptors, l->next_row++, 1, &row));
    while (row.frame != sample->frame || row.label != sample->label);
    for (int feature = 0; feature < t->forest.features; feature++)
        t->forest.values[feature * t->forest.samples + l->count] = row.values[feature];
    t->forest.labels[l->count++] = (uint8_t)place_of(&t->learnt, sample->other);
    return VXM_OK;
}

static vxm_status put_words(void *table, int64_t count, const void *words)
{
    return vxm_table_append(table, count, words);
}

static vxm_status learn(vxm_owner *owner, vxm_node *node, training *t)
{
    loading l = {.descriptors = vxm_node_rows(node)};
    double score;
    VXM_TRY(claim_room(node, t));
    VXM_TRY(vxm_forest_prepare(owner, &t->forest));
    VXM_TRY(each_sample(t, load_sample, &l));
    vxm_table_clear(l.descriptors);
    VXM_TRY(vxm_replace_rows(node, sizeof(uint32_t)));
    vxm_model_writer writer = {put_words, .state = vxm_node_rows(node)};
    t->model.head.classes = (uint32_t)t->learnt.count;
    vxm_description_levels(&t->description, 0, t->model.head.levels);
    VXM_TRY(vxm_model_begin(&writer, &t->model));
    VXM_TRY(vxm_forest_grow(owner, &t->forest, &writer, &score));
    t->score = (float)score;
    t->curve.count = 1;
    return vxm_model_end(&writer);
}

static vxm_status end_descriptors(vxm_node *node, void *state)
{
    vxm_owner owner = {.runtime = node->graph->runtime};
    const vxm_status status = learn(&owner, node, state);
    vxm_empty(&owner);
    return status;
}

static void conclude(const vxm_node *node)
{
    const training *t = vxm_description_state(node);
    vxm_runtime *runtime = node->graph->runtime;
    char counts[VXM_MESSAGE_SIZE] = "";
    for (int i = 0; i < t->painted.count; i++) {
        vxm_append(counts, sizeof counts, "%s%" PRId64 " of class %" PRIu32, i ? ", " : "", t->painted.samples[i],
                   t->painted.values[i]);
        if (!t->painted.samples[i])
            VXM_WARN(runtime,
                     "class %" PRIu32
                     " is the commonest in no supervoxel, so the model lacks it. Paint it more widely, "
                     "or make the supervoxels smaller",
                     t->painted.values[i]);
    }
    vxm_notify(runtime, VXM_NOTE, "painted supervoxels: %s", counts);
    vxm_notify(runtime, VXM_NOTE, "out-of-bag score: %.3f", t->score);
}

/* Defaults are kept too, so that a model outlives a change in them. */
static vxm_status keep_settings(vxm_graph *graph, const vxm_args *args, vxm_model *model)
{
    const char **pair = model->settings;
    for (const vxm_param *param = vxm_model_params; param->name; param++) {
        const char *text = vxm_arg_of(args, param->name)->text;
        if (!text)
            continue;
        if (strlen(text) > VXM_LONGEST_MODEL_SETTING)
            return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                            "%s has more than the limit of %d characters. Use fewer digits", param->name,
                            VXM_LONGEST_MODEL_SETTING);
        *pair++ = param->name;
        VXM_TRY(vxm_own_text(&graph->owner, (char **)pair++, "%s", text));
    }
    return VXM_OK;
}

static vxm_status put_in_sink(void *sink, int64_t count, const void *words)
{
    const vxm_sink *to = sink;
    return to->write(to->state, words, count * (int64_t)sizeof(uint32_t));
}

/* The model's settings, with two classes that span the annotation's type, and one tree of one leaf. */
static vxm_status write_outline(void *state, vxm_owner *owner, const vxm_sink *sink)
{
    const training *t = state;
    const int bytes = vxm_type_size(t->annotation_type);
    vxm_model_writer writer = {put_in_sink, .state = (void *)sink};
    vxm_model model = t->model;
    (void)owner;
    model.classes = (const uint32_t[]){1, bytes == 1 ? UINT8_MAX : bytes == 2 ? UINT16_MAX : UINT32_MAX};
    model.head.classes = 2;
    model.head.trees = 1;
    model.head.levels[0] = 0;
    model.head.levels[1] = 1;
    VXM_TRY(vxm_model_begin(&writer, &model));
    VXM_TRY(vxm_model_add_tree(&writer, &(vxm_tree_node){.feature = VXM_LEAF}, 1));
    return vxm_model_end(&writer);
}

static vxm_status outline_model(vxm_graph *graph, void *state, vxm_node **stand_in)
{
    const vxm_contents contents = {"the model of train", state, .bytes = write_outline};
    return vxm_add_contents(graph, VXM_MODEL, NULL, &contents, stand_in);
}

static vxm_status build_train(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    training *t;
    VXM_NEW(&graph->owner, t, 1);
    vxm_description *d = &t->description;
    *t = (training){
        {.end = end_descriptors, .state = t}, vxm_node_origin(args->inputs[1].node), .curve.values = &t->score};
    VXM_TRY(vxm_begin_description(graph, args, image, vxm_arg_of(args, "mask")->node, d));
    VXM_TRY(vxm_add_strokes(graph, args->inputs[1].node, end_strokes, d));
    VXM_TRY(vxm_add_descriptors(graph, d, result));
    t->forest =
        (vxm_forest){(uint64_t)vxm_arg_of(args, "seed")->value[0], TREES, .features = vxm_descriptor_count(&d->bank)};
    t->model = (vxm_model){{.unit = image->info.unit,
                            .dimensions = image->info.size[VXM_Z] > 1 ? 3 : 2,
                            .features = (uint32_t)t->forest.features,
                            .trees = TREES},
                           .classes = t->learnt.values};
    memcpy(t->model.head.voxel_size, image->info.voxel_size, sizeof image->info.voxel_size);
    vxm_keep_channels(image, &t->model.channels);
    (*result)->work.schedule.series = true;
    (*result)->type = VXM_MODEL;
    t->annotation_type = args->inputs[1].node->info.type;
    graph->state = t;
    graph->outline = outline_model;
    (*result)->work.conclude = conclude;
    graph->curve_name = "out-of-bag score";
    graph->curves = &t->curve;
    graph->curve_count = 1;
    return keep_settings(graph, args, &t->model);
}

const vxm_operation vxm_op_train = {
    .name = "train",
    .category = VXM_LEARNING,
    .summary = "Learn classes from a few painted strokes, as a model for predict",
    .details =
        "The annotation has the image's size, with whole numbers from 1 for 2 to 100 classes, and 0 where it is "
        "unpainted. The image is divided as by supervoxels and described as by descriptors; a range holds for the "
        "features too. Each painted supervoxel, of any frame, takes its commonest value, and a random forest of 100 "
        "trees learns them. The out-of-bag score is the share of them that the trees which never saw them get right. "
        "The model's name ends in .vxmodel, and it holds the settings, the voxel size and a channel that was picked. "
        "It is the same on every device.",
    .example = "train tomogram.tif strokes.tif cells.vxmodel --cell-size 6",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE,
                                  {"annotation", VXM_LABELS_VALUE, .help = "Painted classes, 0 where unpainted"},
                                  VXM_INPUT_LEARNING_MASK,
                                  {0}},
    .outputs = (const vxm_param[]){{"model", VXM_MODEL_VALUE, .help = "The forest, with its settings"}, {0}},
    .params = (const vxm_param[]){VXM_PARAMS_OF_MODELS,
                                  {"seed", VXM_INTEGER, "Another seed gives another forest", "1", .most = 0x1p53},
                                  {0}},
    .build = build_train,
};
