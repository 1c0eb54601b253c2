/* The operation searchlight. The samples of the mask's voxels stay whole on the device, for all folds and shuffles. */
#include "base/elementary.h"
#include "engine/graph/cast.h"
#include "engine/graph/deferred.h"
#include "engine/graph/in_core.h"
#include "math/algebra.h"
#include "math/pose.h"
#include "ops/fmri/conditions.h"
#include "ops/fmri/decode_layout.cl"
#include "ops/fmri/series.h"
#include "ops/geometry/transport.h"
#include "ops/stats/inference/study.h"

enum { TABLE = DECODE_MODEL + 1, MARKS, ACCURACY }; /* further arrays */
enum { MOST_IN_BALL = 8192, MOST_IN_LDA = 600, MOST_CENTRES = 1 << 24, BATCH_WORDS = 1 << 22 };

VXM_DECLARE_KERNEL(decode);
static const vxm_kernel kernel = {VXM_KERNEL(decode, decode_params)};

typedef struct searchlight {
    vxm_node *inputs[2], *series;
    vxm_series_mask mask;
    vxm_conditions conditions;
    bool standardises;
    int64_t shuffles, reach[3], cell_count, batch;
    uint64_t seed;
    decode_params params;
    int32_t *ball, *places, *cells;
    int *sample_of; /* each volume's; or -1 */
    float *samples, *accuracy, *corrected;
    vxm_subjob subjob;
} searchlight;

/* The cells are the voxels of the grid, with a margin of the ball's reach. */
static int32_t cell_at(const searchlight *s, int64_t x, int64_t y, int64_t z)
{
    const int64_t *size = s->series->info.size;
    return (int32_t)(x + (size[0] + 2 * s->reach[0]) * (y + (size[1] + 2 * s->reach[1]) * z));
}

static vxm_status make_ball(vxm_graph *graph, searchlight *s, double radius, int most)
{
    const vxm_info *info = &s->series->info;
    vxm_affine world = vxm_world_in(info, VXM_MILLIMETRE), back = VXM_IDENTITY;
    vxm_invert(&world, &back);
    s->cell_count = 1;
    for (int axis = 0; axis < 3; axis++) {
        world.m[axis][3] = 0;
        s->reach[axis] = (int64_t)fmin(radius * 1.0001 * sqrt(vxm_dot(3, back.m[axis], back.m[axis])),
                                       fmin((double)info->size[axis] - 1, 64));
        s->cell_count *= info->size[axis] + 2 * s->reach[axis];
    }
    VXM_NEW(&graph->owner, s->ball, most + 1);
    for (int64_t z = -s->reach[2]; z <= s->reach[2]; z++)
        for (int64_t y = -s->reach[1]; y <= s->reach[1]; y++)
            for (int64_t x = -s->reach[0]; x <= s->reach[0]; x++) {
                double away[3];
                vxm_move_point(&world, (double)x, (double)y, (double)z, away);
                if (vxm_dot(3, away, away) <= radius * radius * 1.00001)
                    s->ball[VXM_MIN(s->params.ball, most)] = cell_at(s, x, y, z), s->params.ball++;
            }
    if (s->params.ball > most || s->cell_count > INT32_MAX)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "a ball of %g mm has %d voxels of %s, but this classifier takes at most %d. Lower --radius, or "
                        "check the voxel size",
                        radius, s->params.ball, vxm_node_origin(s->series), most);
    vxm_notify(graph->runtime, VXM_NOTE, "%d classes, so chance is %.3g; %d folds, and %d voxels in a ball",
               s->conditions.classes, 1.0 / s->conditions.classes, s->conditions.folds, s->params.ball);
    return VXM_OK;
}

static void number_samples(searchlight *s)
{
    const vxm_conditions *c = &s->conditions;
    for (int fold = 0; fold < c->folds; fold++) {
        for (int t = 0; t < c->times; t++) {
            if (c->fold_of[t] == fold)
                s->sample_of[t] = c->class_of[t] < 0 ? -1 : s->params.samples++;
        }
        s->params.samples = (int32_t)vxm_round_up(s->params.samples, VXM_MOST_LANES);
    }
}

/* Each run's course gets a mean of 0 and a variance of 1; or the whole one only a mean of 0. */
static void take_course(const searchlight *s, const float *course, int64_t stride, float *samples)
{
    const vxm_conditions *c = &s->conditions;
    const bool by_run = s->standardises && c->has_runs;
    for (int run = 0; run < (by_run ? c->folds : 1); run++) {
        double count = 0, sum = 0, squares = 0;
        for (int t = 0; t < c->times; t++) {
            const double value = course[t * stride] - (double)*course;
            if (by_run && c->fold_of[t] != run)
                continue;
            count++;
            sum += value;
            squares += value * value;
        }
        const double variance = squares / count - vxm_square(sum / count),
                     scale = s->standardises ? 1 / sqrt(variance) : 1;
        for (int t = 0; t < c->times && variance > 0 && isfinite(variance); t++) {
            if (s->sample_of[t] >= 0 && (!by_run || c->fold_of[t] == run))
                samples[s->sample_of[t]] = (float)((course[t * stride] - (double)*course - sum / count) * scale);
        }
    }
}

static vxm_status read_samples(vxm_graph *graph, vxm_owner *owner, searchlight *s)
{
    const vxm_support *support = &s->mask.support;
    const int64_t times = s->conditions.times, each = VXM_MAX(BATCH_WORDS / times, 1);
    vxm_node *gathered;
    float *courses;
    VXM_TRY(vxm_check_room(graph, "the samples",
                           4.0 * (double)(support->count * (s->params.samples + 1) + s->cell_count +
                                          VXM_MIN(each, support->count) * times)));
    VXM_NEW(owner, s->samples, support->count * s->params.samples);
    VXM_NEW(owner, s->cells, support->count);
    VXM_NEW(owner, s->places, s->cell_count);
    VXM_NEW(owner, courses, VXM_MIN(each, support->count) * times);
    memset(s->places, -1, (size_t)s->cell_count * sizeof *s->places);
    VXM_TRY(vxm_gather_series(graph, s->series, support, &gathered));
    VXM_TRY(vxm_job_hold(gathered, VXM_IN_RAM));
    for (int64_t first = 0; first < support->count; first += each) {
        const int64_t end = VXM_MIN(first + each, support->count);
        VXM_TRY(vxm_job_read(gathered, &(vxm_box){{first}, {end, 1, 1, 1, times}}, courses, VXM_FLOAT32));
        for (int64_t place = first; place < end; place++) {
            int64_t at[3];
            take_course(s, courses + place - first, end - first, s->samples + place * s->params.samples);
            vxm_support_position(support, place, at);
            s->cells[place] = cell_at(s, at[0] + s->reach[0], at[1] + s->reach[1], at[2] + s->reach[2]);
            s->places[s->cells[place]] = (int32_t)place;
        }
    }
    vxm_release_kept(gathered);
    return VXM_OK;
}

static vxm_status launch(const vxm_in_core *core, decode_params params, int phase, int64_t x, int64_t y)
{
    const double costs[] = {4.0 * params.samples * params.classes, 8.0 * params.ball * params.classes,
                            (double)params.ball * params.ball * (params.samples + params.ball), 8.0 * params.marks};
    vxm_launch asked = {&kernel,
                        .params = &params,
                        .cost = costs[phase],
                        .table = core->arrays[TABLE],
                        .out = core->arrays[phase == DECODE_MOMENTS ? DECODE_MODEL : ACCURACY],
                        .partial = core->arrays[MARKS]};
    params.phase = phase;
    for (int i = 0; i < DECODE_MODEL + (phase == DECODE_BAYES); i++)
        asked.in[i] = core->arrays[i];
    return vxm_in_core_launch_box(core, asked, x, y, 1);
}

/* Each class weighs the same. */
static vxm_status classify(const vxm_in_core *core, const searchlight *s, const int *classes, decode_sample *table,
                           float *accuracy)
{
    const vxm_conditions *c = &s->conditions;
    decode_params params = s->params;
    int counts[DECODE_MOST_CLASSES + 1] = {0};
    for (int t = 0; t < c->times; t++)
        counts[1 + classes[t]]++;
    for (int i = 0; i < params.samples; i++)
        table[i].label = -1;
    for (int t = 0; t < c->times; t++) {
        if (classes[t] >= 0)
            table[s->sample_of[t]] =
                (decode_sample){c->fold_of[t], classes[t], 1 / (float)(c->classes * counts[1 + classes[t]])};
    }
    for (int i = 1; i < params.samples; i++)
        table[i].fold = table[table[i].label < 0 ? i - 1 : i].fold;
    VXM_TRY(vxm_in_core_send(core, core->arrays[TABLE], 0, table, params.samples * (int64_t)sizeof *table));
    VXM_TRY(params.words ? VXM_OK : launch(core, params, DECODE_MOMENTS, params.folds, params.voxels));
    for (; params.first < params.voxels; params.first += (int32_t)s->batch) {
        const int64_t count = VXM_MIN(s->batch, params.voxels - params.first);
        VXM_TRY(params.words ? launch(core, params, DECODE_LDA, params.folds, count)
                             : launch(core, params, DECODE_BAYES, params.samples, count));
        VXM_TRY(launch(core, params, DECODE_TOTAL, count, 1));
    }
    return vxm_in_core_fetch(core, core->arrays[ACCURACY], 0, accuracy, params.voxels * (int64_t)sizeof *accuracy);
}

static vxm_status work(vxm_in_core *core, void *state)
{
    const searchlight *s = state;
    const int64_t voxels = s->params.voxels, times = s->conditions.times;
    const void *const arrays[] = {s->samples, s->places, s->ball, s->cells};
    const int64_t words[] = {voxels * s->params.samples, s->cell_count, s->params.ball, voxels};
    uint64_t random = s->seed;
    decode_sample *table;
    float *accuracy;
    int *classes;
    VXM_NEW(&core->owner, table, s->params.samples);
    VXM_NEW(&core->owner, accuracy, voxels);
    VXM_NEW(&core->owner, classes, 2 * times);
    for (int i = 0; i < DECODE_MODEL; i++)
        VXM_TRY(vxm_in_core_send(core, core->arrays[i], 0, arrays[i], 4 * words[i]));
    VXM_TRY(classify(core, s, s->conditions.class_of, table, s->accuracy));
    memset(s->corrected, 0, (size_t)voxels * sizeof *s->corrected);
    for (int64_t shuffle = 1; shuffle < s->shuffles; shuffle++) {
        float most = 0;
        vxm_shuffle_blocks(&s->conditions, &random, classes + times, classes);
        VXM_TRY(classify(core, s, classes, table, accuracy));
        for (int64_t place = 0; place < voxels; place++)
            most = fmaxf(most, accuracy[place]);
        for (int64_t place = 0; place < voxels; place++)
            s->corrected[place] += (float)!vxm_ties_or_exceeds(most, s->accuracy[place]);
        VXM_TRY(vxm_show_progress(core->runtime, (double)shuffle / (double)s->shuffles));
    }
    for (int64_t place = 0; place < voxels; place++)
        s->corrected[place] /= (float)s->shuffles;
    return VXM_OK;
}

static vxm_status search(vxm_graph *graph, vxm_owner *owner, searchlight *s)
{
    decode_params *p = &s->params;
    VXM_TRY(vxm_job_hold(s->series, VXM_ON_DEVICE));
    VXM_TRY(vxm_find_series_mask(graph, &s->mask));
    const int64_t voxels = p->voxels = (int32_t)s->mask.support.count, each = (int64_t)p->marks * (1 + p->words);
    if (voxels > MOST_CENTRES)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "the mask has more than the limit of %d voxels", MOST_CENTRES);
    VXM_TRY(read_samples(graph, owner, s));
    vxm_release_kept(s->series);
    VXM_NEW(&graph->owner, s->accuracy, 2 * voxels);
    s->corrected = s->accuracy + voxels;
    s->batch =
        VXM_MIN(VXM_MAX(VXM_MIN(vxm_engine_host_budget(graph->engine) / 64, 16 * BATCH_WORDS) / each, 1), voxels);
    const vxm_in_core_job job = {"searchlight",
                                 {4 * voxels * p->samples, 4 * s->cell_count, 4 * (int64_t)p->ball, 4 * voxels,
                                  p->words ? 0 : 4 * voxels * p->folds * p->classes * DECODE_MOMENT_WORDS,
                                  p->samples * (int64_t)sizeof(decode_sample), 4 * s->batch * each, 4 * voxels},
                                 4 * voxels,
                                 "; or give a smaller mask",
                                 work,
                                 s};
    return vxm_run_in_core(graph->engine, &job);
}

static vxm_status run_searchlight(void *state, bool dry_run)
{
    searchlight *s = state;
    vxm_owner owner = {.runtime = s->subjob.graph->runtime};
    const vxm_status status = dry_run ? vxm_job_plan(s->mask.mean, NULL) : search(s->subjob.graph, &owner, s);
    vxm_empty(&owner);
    return status;
}

static vxm_status add_map(vxm_graph *graph, const searchlight *s, const float *values, vxm_node **map)
{
    const vxm_info info = vxm_info_of_maps(s->series, 1);
    return vxm_add_masked_maps(graph, &info, (vxm_masked_maps){&s->mask.support, values, 0, 1}, map);
}

static vxm_status add_accuracy(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    return add_map(graph, state, known ? ((const searchlight *)state)->accuracy : NULL, values);
}

static vxm_status add_corrected(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    return add_map(graph, state, known ? ((const searchlight *)state)->corrected : NULL, values);
}

static vxm_status build_searchlight(vxm_graph *graph, const vxm_args *args, vxm_node *series, vxm_node **result)
{
    vxm_node *mask = vxm_arg_of(args, "mask")->node;
    const bool lda = vxm_arg_choice(args, "classifier");
    const int times = (int)series->info.size[VXM_T];
    searchlight *s;
    VXM_TRY(vxm_check_series(graph->runtime, series, 4));
    VXM_NEW(&graph->owner, s, 1);
    *s = (searchlight){{series, mask},
                       .standardises = vxm_arg_choice(args, "standardise"),
                       (int64_t)vxm_arg_or(args, "shuffles", 1),
                       .seed = (uint64_t)vxm_arg_or(args, "seed", 0),
                       {.shrinkage = (float)vxm_arg_or(args, "shrinkage", 0)},
                       .subjob = {graph, s->inputs, mask ? 2 : 1, 0.95, run_searchlight, .state = s}};
    decode_params *p = &s->params;
    VXM_TRY(vxm_read_conditions(&graph->owner, vxm_arg_of(args, "labels"), vxm_arg_of(args, "classes")->text, times,
                                &s->conditions));
    VXM_TRY(vxm_add_copy(graph, series, &series->info, &s->series));
    VXM_TRY(vxm_add_series_mask(graph, s->series, mask, &s->mask));
    VXM_TRY(make_ball(graph, s, vxm_arg_or(args, "radius", 0), lda ? MOST_IN_LDA : MOST_IN_BALL));
    VXM_NEW(&graph->owner, s->sample_of, times);
    number_samples(s);
    p->folds = s->conditions.folds;
    p->classes = s->conditions.classes;
    p->marks = lda ? (int32_t)vxm_round_up(p->folds, VXM_MOST_LANES) : p->samples;
    p->words = lda ? (p->ball + 1) * (1 + 2 * p->classes) + p->samples + p->ball * (p->ball + 1) / 2 : 0;
    graph->state = s;
    return vxm_add_deferred(graph, &s->subjob, add_accuracy, s, result);
}

static vxm_status build_corrected(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    searchlight *s = state;
    if (s->shuffles < 2)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the output %s needs --shuffles, such as 1000", name);
    return vxm_add_deferred(graph, &s->subjob, add_corrected, s, result);
}

const vxm_operation vxm_op_searchlight = {
    .name = "searchlight",
    .category = VXM_FMRI,
    .summary = "Map how well the voxels around each one tell the volumes' classes apart",
    .details =
        "Each run is left out in turn, and classified by what the others teach. Without runs, up to five stretches of "
        "whole blocks are. The result is the balanced accuracy, the mean over the classes of the share that is right. "
        "The labels are taken as they are, so shift them for the delay of the response.",
    .example = "searchlight bold.nii accuracy.nii --labels volumes.csv --radius 6",
    .inputs =
        (const vxm_param[]){VXM_INPUT_SERIES,
                            {"labels", VXM_TABLE_VALUE,
                             "A row for each volume, with its label and its run. One whose label is n/a is left out",
                             .named = true, .required = true},
                            VXM_INPUT_SERIES_MASK,
                            {0}},
    .outputs =
        (const vxm_param[]){
            {"accuracy", VXM_IMAGE_VALUE, .help = "From 0 to 1"},
            {"corrp", VXM_IMAGE_VALUE,
             .help = "1-p, corrected over the mask, by shuffling the labels of whole blocks within runs"},
            {0}},
    .params =
        (const vxm_param[]){
            {"radius", VXM_NUMBER, "Of the ball", "6", .most = 1000, .unit = "mm", .metavar = "MM"},
            {"classes", VXM_TEXT, "The labels to tell apart, as face,house; by default all", .metavar = "NAMES"},
            {"classifier", VXM_CHOICE, "Gaussian naive Bayes, or linear discriminant analysis; both with equal priors",
             "bayes", .choices = (const char *const[]){"bayes", "lda", NULL}},
            {"shrinkage", VXM_NUMBER, "How far lda moves the covariance towards a multiple of the identity", "0.3",
             .least = 0.001, .most = 0.999},
            {"standardise", VXM_CHOICE, "Give each voxel a mean of 0 and a variance of 1 within each run", "yes",
             .choices = vxm_no_yes},
            {"shuffles", VXM_INTEGER, "How many, with the unshuffled one, for corrp", .least = 2, .most = 1e6,
             .flag = "-n"},
            {"seed", VXM_INTEGER, "Another seed draws other shuffles", "0", .most = 0x1p53},
            {0}},
    .effect = VXM_CREATES,
    .build = build_searchlight,
    .build_output = build_corrected,
};
