/* The operations fit and classify: a forest on the rows of a table, such as the measurements of objects. */
#include "base/pool.h"
#include "ops/segment/fitting.h"
#include "ops/table/step.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A missing value is below all others. */
static float feature_of(double value)
{
    return isnan(value) ? -FLT_MAX : (float)fmax(fmin(value, FLT_MAX), -FLT_MAX);
}

typedef struct row_fitting {
    vxm_table_step step;
    vxm_fitting fitting;
    int columns[VXM_MAX_COLUMNS + 1]; /* the class, and then the features */
    vxm_node *reader;                 /* takes the samples, and has no rows */
} row_fitting;

static vxm_status take_rows(vxm_table_step *step, vxm_owner *owner)
{
    row_fitting *own = (row_fitting *)step;
    vxm_fitting *fitting = &own->fitting;
    const int features = (int)fitting->model.head.features;
    double row[VXM_MAX_COLUMNS + 1];
    (void)owner;
    fitting->count = 0;
    for (bool found = true; found;) {
        VXM_TRY(vxm_read_table_row(step->inputs, own->columns, 1 + features, row, &found));
        if (!found || isnan(row[0]) || row[0] == 0)
            continue;
        VXM_TRY(vxm_check_index(step->inputs, own->columns[0], row[0], UINT32_MAX, "as a class"));
        VXM_TRY(vxm_reserve_samples(fitting, fitting->count < fitting->room ? 0 : fitting->count + 64));
        float *values = vxm_add_sample(fitting, (uint32_t)row[0]);
        for (int i = 0; i < features; i++)
            values[i] = feature_of(row[1 + i]);
    }
    return VXM_OK;
}

static vxm_status fit_rows(row_fitting *own)
{
    const vxm_table_source *table = own->step.inputs;
    VXM_TRY(vxm_run_for_samples(own->reader, false));
    if (!vxm_list_classes(&own->fitting) || own->fitting.classes.count < 2)
        return VXM_FAIL(table->runtime, VXM_ERROR_INPUT,
                        "the column %s of %s must have 2 to %d classes, as whole numbers from 1, and has %s",
                        table->names[own->columns[0]], table->name, VXM_MOST_CLASSES,
                        own->fitting.classes.count < 2 ? "fewer" : "more");
    vxm_tell_of_classes(table->runtime, "rows", &own->fitting.classes);
    return vxm_grow_model(&own->fitting, false);
}

static vxm_status run_fit(void *state, bool dry_run)
{
    row_fitting *own = state;
    const vxm_status status = dry_run ? vxm_run_for_samples(own->reader, true) : fit_rows(own);
    vxm_drop_samples(&own->fitting);
    return status;
}

/* Numbers that tell which object it is and where, which say nothing of another image's. */
static bool tells_place(const char *name)
{
    static const char *const names[] = {"t", "c", "label", "x", "y", "z", NULL};
    return vxm_find_name(name, names) >= 0 || strstr(name, "centroid") || vxm_starts_with(name, "bbox_");
}

static vxm_status choose_columns(row_fitting *own, const char *wanted)
{
    const vxm_table_source *table = own->step.inputs;
    uint32_t *count = &own->fitting.model.head.features;
    vxm_items items;
    VXM_TRY(vxm_split_items(&own->step.graph->owner, "columns", wanted, ",", &items));
    for (int i = 0; i < items.count; i++)
        VXM_TRY(vxm_find_column(table, vxm_bare_name(items.of[i]), true, &own->columns[++*count]));
    for (int column = 0; column < table->columns && !wanted; column++) {
        const char *name = table->names[column];
        if (!*name || column == own->columns[0] || tells_place(name) || vxm_holds_text(table, column))
            continue;
        if (*count == VXM_MAX_COLUMNS)
            return VXM_FAIL(table->runtime, VXM_ERROR_INPUT,
                            "%s has more than the limit of %d features. Choose with --columns", table->name,
                            VXM_MAX_COLUMNS);
        own->columns[++*count] = column;
    }
    return *count ? VXM_OK
                  : VXM_FAIL(table->runtime, VXM_ERROR_INPUT,
                             "%s has no column of numbers to learn from. Join it to measurements", table->name);
}

static vxm_status keep_names(row_fitting *own)
{
    vxm_model *model = &own->fitting.model;
    const vxm_table_source *table = own->step.inputs;
    size_t bytes = 0;
    char *names;
    for (uint32_t i = 1; i <= model->head.features; i++)
        bytes += strlen(table->names[own->columns[i]]) + 1;
    if (bytes > VXM_LONGEST_MODEL_NAMES)
        return VXM_FAIL(table->runtime, VXM_ERROR_INPUT,
                        "the names of the columns have more than the limit of %d bytes", VXM_LONGEST_MODEL_NAMES);
    model->inputs.names_bytes = (uint32_t)vxm_round_up((int64_t)bytes, sizeof(uint32_t));
    VXM_NEW(&own->step.graph->owner, names, model->inputs.names_bytes);
    model->names = names;
    for (uint32_t i = 1; i <= model->head.features; i++, names += strlen(names) + 1)
        memcpy(names, table->names[own->columns[i]], strlen(table->names[own->columns[i]]) + 1);
    return VXM_OK;
}

static vxm_status build_fit(vxm_graph *graph, const vxm_args *args, vxm_node *unused, vxm_node **result)
{
    row_fitting *own;
    (void)unused;
    VXM_NEW(&graph->owner, own, 1);
    own->step = (vxm_table_step){graph, .mixes_frames = true, .run = take_rows};
    own->fitting = (vxm_fitting){{graph, &own->reader, 1, .share = 0.5, run_fit, own},
                                 (uint64_t)vxm_arg_of(args, "seed")->value[0],
                                 UINT32_MAX,
                                 .model = {VXM_MODEL_VERSION, .head.dimensions = 2}};
    VXM_TRY(vxm_open_step_input(&own->step, 0, args->inputs));
    VXM_TRY(vxm_find_column(own->step.inputs, vxm_arg_of(args, "column")->text, true, own->columns));
    VXM_TRY(choose_columns(own, vxm_arg_of(args, "columns")->text));
    VXM_TRY(keep_names(own));
    if (args->planning)
        return vxm_add_model(graph, &own->fitting, false, result);
    VXM_TRY(vxm_add_column(&own->step, "class"));
    VXM_TRY(vxm_add_table_step(&own->step, &own->reader));
    return vxm_add_deferred(graph, &own->fitting.subjob, vxm_add_model, &own->fitting, result);
}

const vxm_operation vxm_op_fit = {
    .name = "fit",
    .category = VXM_LEARNING,
    .summary = "Learn classes from the rows of a table, as a model for classify",
    .details =
        "A random forest of 100 trees learns the rows whose class is neither 0 nor missing. By default it takes every "
        "other column of numbers but t, c, label, x, y, z, centroids and boxes, since those tell only which object it "
        "is "
        "and where. A missing value counts as below all others.",
    .example = "fit cells.csv cells.vxmodel --column painted",
    .inputs = (const vxm_param[]){{"table", VXM_TABLE_VALUE, .help = "A CSV file, or a step that makes a table"}, {0}},
    .outputs =
        (const vxm_param[]){{"model", VXM_MODEL_VALUE, .help = "The forest, with the names of its columns"}, {0}},
    .params = (const vxm_param[]){{"column", VXM_TEXT, "That has the classes, as whole numbers from 1",
                                   .default_value = "painted"},
                                  {"columns", VXM_TEXT, .help = "Those to learn from, with commas between"},
                                  VXM_PARAM_FOREST_SEED,
                                  {0}},
    .effect = VXM_CREATES,
    .build = build_fit,
};

typedef struct row_voting {
    vxm_table_step step;
    vxm_model model;
    int columns[2 * VXM_MAX_COLUMNS]; /* the features, and then those that are passed on */
    int passed;
} row_voting;

enum { ROWS_IN_PIECE = 64, PIECES = 8 };

typedef struct row_batch {
    const row_voting *voting;
    double *rows;
    int64_t count, width;
} row_batch;

/* Tree by tree, so that each stays in the cache. */
static vxm_status vote_on_piece(void *state, int64_t piece, int worker)
{
    const row_batch *batch = state;
    const vxm_model *model = &batch->voting->model;
    const int64_t count = VXM_MIN(ROWS_IN_PIECE, batch->count - piece * ROWS_IN_PIECE);
    double *rows = batch->rows + piece * ROWS_IN_PIECE * batch->width;
    float values[ROWS_IN_PIECE][VXM_MAX_COLUMNS];
    uint8_t votes[ROWS_IN_PIECE][VXM_MOST_CLASSES] = {0};
    (void)worker;
    for (int64_t row = 0; row < count; row++)
        for (uint32_t i = 0; i < model->head.features; i++)
            values[row][i] = feature_of(rows[row * batch->width + i]);
    for (uint32_t tree = 0; tree < model->head.trees; tree++)
        for (int64_t row = 0; row < count; row++)
            votes[row][vxm_tree_class(model->trees[tree], values[row])]++;
    for (int64_t row = 0; row < count; row++) {
        const int best = vxm_most_voted(votes[row], (int)model->head.classes);
        rows[(row + 1) * batch->width - 2] = model->classes[best];
        rows[(row + 1) * batch->width - 1] = (double)votes[row][best] / model->head.trees;
    }
    return VXM_OK;
}

static vxm_status vote_on_rows(vxm_table_step *step, vxm_owner *owner)
{
    const row_voting *own = (const row_voting *)step;
    const int64_t features = own->model.head.features, room = (int64_t)ROWS_IN_PIECE * PIECES;
    row_batch batch = {own, .width = features + own->passed + 2};
    VXM_NEW(owner, batch.rows, room * batch.width);
    for (bool found = true; found;) {
        for (batch.count = 0; found && batch.count < room; batch.count += found)
            VXM_TRY(vxm_read_table_row(step->inputs, own->columns, (int)batch.width - 2,
                                       batch.rows + batch.count * batch.width, &found));
        VXM_TRY(vxm_parallel(owner->runtime, vxm_divide_up(batch.count, ROWS_IN_PIECE), vote_on_piece, &batch));
        for (int64_t row = 0; row < batch.count; row++)
            VXM_TRY(vxm_put_row(step, batch.rows + row * batch.width + features));
    }
    return VXM_OK;
}

static vxm_status build_classify(vxm_graph *graph, const vxm_args *args, vxm_node *unused, vxm_node **result)
{
    row_voting *own;
    char *path;
    (void)unused;
    VXM_NEW(&graph->owner, own, 1);
    own->step = (vxm_table_step){graph, .run = vote_on_rows};
    VXM_TRY(vxm_load_model(graph, vxm_arg_of(args, "model"), &own->model, &path));
    if (own->model.inputs.channels || own->model.head.features > VXM_MAX_COLUMNS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "%s was trained on images. Apply it with predict", path);
    VXM_TRY(vxm_open_step_input(&own->step, 0, args->inputs));
    const char *name = own->model.names;
    for (uint32_t i = 0; i < own->model.head.features; i++, name += strlen(name) + 1) {
        if (vxm_find_column(own->step.inputs, name, true, &own->columns[i]) != VXM_OK)
            return vxm_prefix_error(graph->runtime, "%s needs the columns that it was fitted to: ", path);
    }
    VXM_TRY(vxm_pass_columns(&own->step, own->step.inputs, own->columns + own->model.head.features));
    own->passed = own->step.count;
    VXM_TRY(vxm_add_column(&own->step, "%sclass", vxm_place_of_name("class", own->step.names) < 0 ? "" : "predicted_"));
    VXM_TRY(vxm_add_column(&own->step, "confidence"));
    return vxm_add_table_step(&own->step, result);
}

const vxm_operation vxm_op_classify = {
    .name = "classify",
    .category = VXM_LEARNING,
    .summary = "Give each row of a table a class, by a model from fit",
    .details =
        "It adds the columns class, or predicted_class if that name is taken; and confidence, the share of the trees "
        "that voted for it. The model finds its columns by name. paint then gives each object its class.",
    .example = "classify cells.csv cells.vxmodel classes.csv",
    .inputs = (const vxm_param[]){{"table", VXM_TABLE_VALUE, .help = "A CSV file, or a step that makes a table"},
                                  {"model", VXM_MODEL_VALUE, .help = "What fit made"},
                                  {0}},
    .outputs = vxm_table_output,
    .effect = VXM_CREATES,
    .build = build_classify,
};
