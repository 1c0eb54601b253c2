/* Samples in the host's memory, and the model that is grown from them. */
#include "ops/segment/fitting.h"

#include "engine/graph/evaluate.h"

#include <inttypes.h>
#include <string.h>

enum { TREES = 100, BUDGET_PARTS = 5 };

int vxm_count_class(vxm_class_list *list, uint32_t value, int64_t samples)
{
    int at = 0;
    while (at < list->count && list->values[at] < value)
        at++;
    if (at == list->count || list->values[at] != value) {
        if (list->count == VXM_MOST_CLASSES)
            return -1;
        for (int later = list->count++; later > at; later--) {
            list->values[later] = list->values[later - 1];
            list->samples[later] = list->samples[later - 1];
        }
        list->values[at] = value;
        list->samples[at] = 0;
    }
    list->samples[at] += samples;
    return at;
}

void vxm_tell_of_classes(vxm_runtime *runtime, const char *what, const vxm_class_list *list)
{
    char counts[VXM_MESSAGE_SIZE] = "";
    for (int i = 0; i < list->count; i++)
        vxm_append(counts, sizeof counts, "%s%" PRId64 " of class %" PRIu32, i ? ", " : "", list->samples[i],
                   list->values[i]);
    vxm_notify(runtime, VXM_NOTE, "painted %s: %s", what, counts);
}

static vxm_status move_samples(vxm_fitting *f, int64_t room, vxm_owner *store)
{
    const int64_t features = f->model.head.features;
    float *values;
    uint32_t *painted;
    VXM_NEW(store, values, room * features);
    VXM_NEW(store, painted, room);
    if (f->count) {
        memcpy(values, f->values, (size_t)(f->count * features) * sizeof *values);
        memcpy(painted, f->painted, (size_t)f->count * sizeof *painted);
    }
    const vxm_owner earlier = f->store;
    f->store = *store;
    *store = earlier;
    f->values = values;
    f->painted = painted;
    f->room = room;
    return VXM_OK;
}

vxm_status vxm_reserve_samples(vxm_fitting *fitting, int64_t more)
{
    vxm_graph *graph = fitting->subjob.graph;
    const int64_t room = fitting->count + more;
    if (room <= fitting->room)
        return VXM_OK;
    if (room > VXM_MOST_SAMPLES)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "there are %" PRId64 " samples, but the limit is %d. Paint less", room, VXM_MOST_SAMPLES);
    VXM_TRY(vxm_check_room(graph, "the table of painted samples",
                           (double)room * (fitting->model.head.features + 1) * sizeof(float)));
    vxm_owner spare = {.runtime = graph->runtime};
    const vxm_status status = move_samples(fitting, room, &spare);
    vxm_empty(&spare);
    return status;
}

float *vxm_add_sample(vxm_fitting *fitting, uint32_t painted)
{
    fitting->painted[fitting->count] = painted;
    return fitting->values + fitting->count++ * fitting->model.head.features;
}

void vxm_drop_samples(vxm_fitting *fitting)
{
    vxm_empty(&fitting->store);
    fitting->count = fitting->room = 0;
}

static int ignore_rows(void *user, const double *values, int64_t rows)
{
    (void)user, (void)values, (void)rows;
    return 0;
}

vxm_status vxm_run_for_samples(vxm_node *table, bool dry_run)
{
    return dry_run ? vxm_job_plan(table, NULL) : vxm_job_read_rows(table, ignore_rows, NULL);
}

vxm_forest vxm_forest_for(const vxm_fitting *fitting, int64_t samples, int classes)
{
    return (vxm_forest){fitting->seed, false, TREES, (int)fitting->model.head.features, classes, samples, .lanes = 1};
}

bool vxm_list_classes(vxm_fitting *fitting)
{
    bool fits = true;
    fitting->classes.count = 0;
    for (int64_t i = 0; i < fitting->count && fits; i++)
        fits = vxm_count_class(&fitting->classes, fitting->painted[i], 1) >= 0;
    return fits;
}

vxm_status vxm_grow_model(vxm_fitting *fitting, bool randomised)
{
    vxm_graph *graph = fitting->subjob.graph;
    vxm_forest forest = vxm_forest_for(fitting, fitting->count, fitting->classes.count);
    const int64_t held = fitting->count * forest.features * (int64_t)sizeof(float);
    uint8_t *labels;
    double score;
    forest.randomised = randomised;
    forest.lanes = VXM_MIN(graph->runtime->threads, TREES);
    while (forest.lanes > 1 &&
           vxm_forest_bytes(&forest, forest.lanes) > vxm_engine_host_budget(graph->engine) / BUDGET_PARTS)
        forest.lanes--;
    VXM_TRY(vxm_check_room(graph, "the forest", (double)(vxm_forest_bytes(&forest, forest.lanes) - held)));
    VXM_NEW(&fitting->store, labels, fitting->count);
    for (int64_t i = 0; i < fitting->count; i++)
        labels[i] = (uint8_t)vxm_count_class(&fitting->classes, fitting->painted[i], 0);
    forest.values = fitting->values;
    forest.labels = labels;
    VXM_TRY(vxm_forest_grow(&fitting->store, &forest, &graph->owner, fitting->model.trees, &score));
    fitting->model.classes = fitting->classes.values;
    fitting->model.head.classes = (uint32_t)forest.classes;
    fitting->model.head.trees = TREES;
    fitting->score = (float)score;
    fitting->curve = (vxm_curve){.count = 1, .values = &fitting->score};
    graph->curve_name = "out-of-bag score";
    graph->curves = &fitting->curve;
    graph->curve_count = 1;
    vxm_notify(graph->runtime, VXM_NOTE, "out-of-bag score: %.3f", fitting->score);
    return VXM_OK;
}

static vxm_status write_model(void *fitting, vxm_owner *owner, const vxm_sink *sink)
{
    (void)owner;
    return vxm_model_write(&((const vxm_fitting *)fitting)->model, sink->write, sink->state);
}

static vxm_status write_outline(void *fitting, vxm_owner *owner, const vxm_sink *sink)
{
    static const uint32_t one_leaf[] = {1, VXM_LEAF, 0, 0};
    const vxm_fitting *f = fitting;
    vxm_model model = f->model;
    (void)owner;
    model.classes = (const uint32_t[]){1, f->highest_class};
    model.head.classes = 2;
    model.head.trees = 1;
    model.trees[0] = (const vxm_tree_node *)(one_leaf + 1);
    for (int i = 0; i < VXM_MOST_MODEL_CHANNELS; i++)
        memcpy(model.levels[i], (double[]){0, 1}, sizeof *model.levels);
    return vxm_model_write(&model, sink->write, sink->state);
}

vxm_status vxm_add_model(vxm_graph *graph, void *fitting, bool known, vxm_node **model)
{
    vxm_contents contents = {.state = fitting, .bytes = known ? write_model : write_outline};
    VXM_TRY(vxm_own_text(&graph->owner, (char **)&contents.name, "the model of %s", graph->operation));
    return vxm_add_contents(graph, VXM_MODEL, NULL, &contents, model);
}

static vxm_status read_model(vxm_graph *graph, vxm_owner *files, const vxm_arg *input, vxm_model *model, char **name)
{
    vxm_file_source source;
    vxm_file *file;
    VXM_TRY(vxm_arg_file(files, input, &source));
    VXM_TRY(vxm_own_text(&graph->owner, name, "%s", source.path));
    VXM_TRY(vxm_model_open(files, source, &file));
    VXM_TRY(vxm_check_room(graph, "the model", (double)file->size));
    return vxm_model_read(&graph->owner, file, model);
}

vxm_status vxm_load_model(vxm_graph *graph, const vxm_arg *input, vxm_model *model, char **name)
{
    vxm_owner files = {.runtime = graph->runtime};
    const vxm_status status = read_model(graph, &files, input, model, name);
    vxm_empty(&files);
    return status;
}
