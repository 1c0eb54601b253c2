/* The operation ica: principal components, and then symmetric FastICA (Hyvarinen 1999) with the voxels as samples. */
#include "base/elementary.h"
#include "base/random.h"
#include "engine/graph/cast.h"
#include "engine/graph/deferred.h"
#include "engine/graph/evaluate.h"
#include "io/text/csv_write.h"
#include "math/algebra.h"
#include "math/eigen.h"
#include "ops/fmri/samples.h"

#include <string.h>

#define TOLERANCE 1e-6
#define LEAST_VARIANCE 1e-6 /* of the first component's */
enum { WHOLE_STEPS = 100, MOST_TIMES = 8192, MOST_COMPONENTS = VXM_MAX_COLUMNS };

typedef struct separation {
    vxm_node *inputs[2], *series;
    vxm_series_mask mask;
    int times, count, iterations;
    uint64_t seed;
    vxm_node *samples, *whitened;
    double *axes, *variances; /* of the principal components; an axis is a time course */
    double *unmixing;         /* its rows take the whitened samples to the sources */
    double *courses;          /* for each time point, of each source */
    float *maps;              /* for each voxel, likewise, with padding */
    vxm_subjob subjob;
    int64_t held_before; /* bytes on the host */
} separation;

static vxm_status find_principal_axes(vxm_graph *graph, vxm_owner *owner, separation *s)
{
    const int64_t times = s->times, width = s->samples->info.size[VXM_X],
                  padded = vxm_round_up(s->count, VXM_MOST_LANES);
    vxm_node *products;
    double *means, kept = 0, total = 0;
    float *whitening;
    VXM_TRY(vxm_check_room(graph, "the covariance of the time points", 24.0 * (double)(width * width)));
    VXM_NEW(owner, means, width * (width + 1));
    VXM_NEW(owner, s->axes, times * times);
    VXM_TRY(vxm_add_cross_products(graph, s->samples, s->samples, &products));
    VXM_TRY(vxm_average_products(products, means));
    const double *centre = means + times * width;
    for (int64_t i = 0; i < times * times; i++)
        s->axes[i] = means[i / times * width + i % times] - centre[i / times] * centre[i % times];
    VXM_TRY(vxm_diagonalise(owner, s->times, s->axes, s->variances));
    int rank = 0;
    for (; rank < times && s->variances[rank] > LEAST_VARIANCE * fmax(s->variances[0], 1); rank++) {
        total += s->variances[rank];
        kept += rank < s->count ? s->variances[rank] : 0;
    }
    if (rank < s->count)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s varies in only %d independent ways within the mask. Lower --components",
                        vxm_node_origin(s->series), rank);
    vxm_notify(graph->runtime, VXM_NOTE, "%d components hold %.1f%% of the variance", s->count, 100 * kept / total);
    VXM_TRY(vxm_add_mixture(graph, s->samples, s->count, false, &whitening, &s->whitened));
    for (int64_t k = 0; k < s->count; k++)
        for (int64_t t = 0; t <= times; t++)
            whitening[t * padded + k] =
                (float)((t < times ? s->axes[k * times + t] : -vxm_dot(s->times, s->axes + k * times, centre)) /
                        sqrt(s->variances[k]));
    return vxm_job_hold(s->whitened, VXM_ON_DEVICE);
}

/* to = (WW')^(-1/2) W. `change` is how far any row turns from what `to` held. */
static vxm_status decorrelate(vxm_owner *owner, int64_t k, const double *w, double *to, double *change)
{
    double *vectors, *values, *scaled, *row;
    VXM_NEW(owner, vectors, 2 * k * (k + 1));
    scaled = vectors + k * k;
    values = scaled + k * k;
    row = values + k;
    for (int64_t i = 0; i < k * k; i++)
        vectors[i] = vxm_dot((int)k, w + i / k * k, w + i % k * k);
    VXM_TRY(vxm_diagonalise(owner, (int)k, vectors, values));
    for (int64_t i = 0; i < k * k; i++) {
        const double factor = vectors[i] / sqrt(fmax(values[i / k], 1e-300));
        for (int64_t j = 0; j < k; j++)
            scaled[i / k * k + j] += factor * w[i % k * k + j];
    }
    *change = 0;
    for (int64_t i = 0; i < k; i++) {
        memset(row, 0, (size_t)k * sizeof *row);
        for (int64_t m = 0; m < k; m++)
            for (int64_t j = 0; j < k; j++)
                row[j] += vectors[m * k + i] * scaled[m * k + j];
        *change = fmax(*change, fabs(1 - fabs(vxm_dot((int)k, row, to + i * k))));
        memcpy(to + i * k, row, (size_t)k * sizeof *row);
    }
    return VXM_OK;
}

/* With `halves` it goes half of the way, which leaves the fixed points as they are but ends cycles. */
static vxm_status take_step(vxm_owner *owner, int64_t k, bool halves, double *next, double *unmixing, double *change)
{
    double *before, unused;
    VXM_NEW(owner, before, k * k);
    memcpy(before, unmixing, (size_t)(k * k) * sizeof *before);
    VXM_TRY(decorrelate(owner, k, next, unmixing, change));
    for (int64_t i = 0; i < k && halves; i++) {
        const double sign = copysign(1, vxm_dot((int)k, unmixing + i * k, before + i * k));
        for (int64_t j = i * k; j < (i + 1) * k; j++)
            next[j] = before[j] + sign * unmixing[j];
    }
    return halves ? decorrelate(owner, k, next, unmixing, &unused) : VXM_OK;
}

static void put_unmixing(const separation *s, float *matrix)
{
    const int64_t k = s->count, padded = s->whitened->info.size[VXM_X];
    for (int64_t i = 0; i < k * k; i++)
        matrix[i % k * padded + i / k] = (float)s->unmixing[i];
}

static vxm_status unmix(vxm_graph *graph, vxm_owner *owner, separation *s)
{
    const int64_t k = s->count, padded = s->whitened->info.size[VXM_X];
    uint64_t random = s->seed;
    vxm_node *bent, *products;
    double *next, *means, change;
    float *matrix;
    VXM_NEW(owner, s->unmixing, k * k);
    VXM_NEW(owner, next, k * k);
    VXM_NEW(owner, means, padded * (padded + 1));
    VXM_TRY(vxm_add_mixture(graph, s->whitened, s->count, true, &matrix, &bent));
    VXM_TRY(vxm_add_cross_products(graph, bent, s->whitened, &products));
    for (int64_t i = 0; i < k * k; i++)
        next[i] = s->seed ? (double)(vxm_next_random(&random) >> 11) * 0x1p-52 - 1 : i / k == i % k;
    for (int iteration = 0;; iteration++) {
        vxm_owner own = {.runtime = graph->runtime};
        const vxm_status status = take_step(&own, k, iteration > WHOLE_STEPS, next, s->unmixing, &change);
        vxm_empty(&own);
        VXM_TRY(status);
        if (change < TOLERANCE || iteration == s->iterations)
            break;
        put_unmixing(s, matrix);
        VXM_TRY(vxm_average_products(products, means));
        for (int64_t i = 0; i < k * k; i++)
            next[i] = means[i % k * padded + i / k] - (1 - means[padded * padded + i / k]) * s->unmixing[i];
    }
    if (!(change < TOLERANCE))
        VXM_WARN(graph->runtime,
                 "after %d iterations, a component still changes by %.1g, as those of mere noise do. Lower "
                 "--components, or raise --iterations",
                 s->iterations, change);
    return VXM_OK;
}

/* The strongest source comes first, and each map's skew is positive. */
static vxm_status put_in_order(vxm_graph *graph, vxm_owner *owner, separation *s)
{
    const int64_t k = s->count, padded = s->whitened->info.size[VXM_X], voxels = s->mask.support.count;
    double *strengths, *skews;
    vxm_node *sources;
    float *matrix;
    VXM_NEW(owner, strengths, k);
    VXM_NEW(owner, skews, k);
    for (int64_t i = 0; i < k * k; i++)
        strengths[i / k] += vxm_square(s->unmixing[i]) * s->variances[i % k];
    for (int64_t i = 1; i < k; i++)
        for (int64_t j = i; j > 0 && strengths[j] > strengths[j - 1]; j--)
            for (int64_t m = 0; m <= k; m++) {
                double *own = m < k ? s->unmixing + j * k + m : strengths + j, *other = own - (m < k ? k : 1),
                       value = *own;
                *own = *other;
                *other = value;
            }
    VXM_TRY(vxm_check_room(graph, "the maps", 4.0 * (double)(voxels * padded)));
    VXM_NEW(&graph->owner, s->maps, voxels * padded);
    VXM_TRY(vxm_add_mixture(graph, s->whitened, s->count, false, &matrix, &sources));
    put_unmixing(s, matrix);
    VXM_TRY(vxm_job_read(sources, NULL, s->maps, VXM_FLOAT32));
    for (const float *row = s->maps; row < s->maps + voxels * padded; row += padded)
        for (int64_t i = 0; i < k; i++)
            skews[i] += (double)row[i] * row[i] * row[i];
    for (float *row = s->maps; row < s->maps + voxels * padded; row += padded)
        for (int64_t i = 0; i < k; i++)
            row[i] = skews[i] < 0 ? -row[i] : row[i];
    for (int64_t i = 0; i < s->times * k; i++)
        for (int64_t m = 0; m < k; m++)
            s->courses[i] += copysign(sqrt(s->variances[m]), skews[i % k]) * s->unmixing[i % k * k + m] *
                             s->axes[m * s->times + i / k];
    return VXM_OK;
}

static vxm_status separate(vxm_graph *graph, vxm_owner *owner, separation *s)
{
    VXM_TRY(vxm_job_hold(s->series, VXM_ON_DEVICE));
    VXM_TRY(vxm_find_series_mask(graph, &s->mask));
    VXM_TRY(vxm_add_samples(graph, s->series, &s->mask.support, &s->samples));
    VXM_TRY(vxm_job_hold(s->samples, VXM_ON_DEVICE));
    vxm_release_kept(s->series);
    VXM_TRY(find_principal_axes(graph, owner, s));
    vxm_release_kept(s->samples);
    VXM_TRY(unmix(graph, owner, s));
    VXM_TRY(put_in_order(graph, owner, s));
    vxm_release_kept(s->whitened);
    return VXM_OK;
}

/* Each stage knows only its own need, and the later ones depend on the mask. This is enough for a full one. */
static vxm_status name_whole_need(const separation *s, vxm_status status)
{
    enum { FOR_TILES = 16 << 20, FOR_MASK = 16 };
    vxm_graph *graph = s->subjob.graph;
    const int64_t voxels = vxm_info_voxels(&s->series->info) / s->times,
                  padded = vxm_round_up(s->count, VXM_MOST_LANES);
    const int64_t width = vxm_round_up(s->times, VXM_MOST_LANES), budget = vxm_engine_host_budget(graph->engine);
    const int64_t enough = s->held_before + FOR_TILES + voxels * (FOR_MASK + 4 * padded) + 32 * width * width;
    if (status != VXM_ERROR_SPACE || budget >= enough)
        return status;
    vxm_clear_error(graph->runtime);
    return VXM_FAIL(graph->runtime, VXM_ERROR_SPACE,
                    "ica holds its maps and the covariance of the time points whole, and does not fit in %s of memory. "
                    "Allow --memory %s",
                    vxm_bytes_text((double)budget).text, vxm_budget_text(enough).text);
}

static vxm_status run_ica(void *state, bool dry_run)
{
    separation *s = state;
    vxm_owner owner = {.runtime = s->subjob.graph->runtime};
    const vxm_status status = dry_run ? vxm_job_plan(s->mask.mean, NULL) : separate(s->subjob.graph, &owner, s);
    vxm_empty(&owner);
    return name_whole_need(s, status);
}

static vxm_status add_maps(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const separation *s = state;
    const vxm_info info = vxm_info_of_maps(s->series, s->count);
    return vxm_add_masked_maps(
        graph, &info,
        (vxm_masked_maps){&s->mask.support, known ? s->maps : NULL, 1, vxm_round_up(s->count, VXM_MOST_LANES)}, values);
}

static vxm_status build_ica(vxm_graph *graph, const vxm_args *args, vxm_node *series, vxm_node **result)
{
    vxm_node *mask = vxm_arg_of(args, "mask")->node;
    const int64_t times = series->info.size[VXM_T];
    separation *s;
    VXM_TRY(vxm_check_series(graph->runtime, series, 3));
    VXM_NEW(&graph->owner, s, 1);
    *s = (separation){{series, mask},
                      .times = (int)times,
                      (int)vxm_arg_or(args, "components", fmin(20, (double)times - 1)),
                      (int)vxm_arg_or(args, "iterations", 0),
                      (uint64_t)vxm_arg_or(args, "seed", 0),
                      .subjob = {graph, s->inputs, mask ? 2 : 1, 0.95, run_ica, .state = s}};
    if (times > MOST_TIMES || s->count >= times)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s has %d time points, but ica needs more than its %d components, and takes at most %d",
                        vxm_node_origin(series), s->times, s->count, MOST_TIMES);
    VXM_NEW(&graph->owner, s->variances, times);
    VXM_NEW(&graph->owner, s->courses, times * s->count);
    VXM_TRY(vxm_add_copy(graph, series, &series->info, &s->series));
    s->held_before = vxm_engine_host_in_use(graph->engine);
    VXM_TRY(name_whole_need(s, vxm_add_series_mask(graph, s->series, mask, &s->mask)));
    graph->state = s;
    return vxm_add_deferred(graph, &s->subjob, add_maps, s, result);
}

static vxm_status course_row(void *state, int64_t time, double *values)
{
    const separation *s = state;
    for (int i = 0; i < s->count; i++)
        values[i] = (float)s->courses[time * s->count + i];
    return VXM_OK;
}

static vxm_status add_courses(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const separation *s = state;
    char **names;
    VXM_NEW(&graph->owner, names, s->count + 1);
    for (int i = 0; i < s->count; i++)
        VXM_TRY(vxm_own_text(&graph->owner, &names[i], "component%d", i + 1));
    return vxm_add_contents(graph, VXM_TABLE, (const char *const *)names,
                            &(vxm_contents){"the time courses", state, known ? s->times : 0, .row = course_row},
                            values);
}

static vxm_status variance_row(void *state, int64_t row, double *values)
{
    const separation *s = state;
    double kept = 0, total = 0;
    for (int i = 0; i < s->times; i++) {
        total += fmax(s->variances[i], 0);
        kept = i <= row ? total : kept;
    }
    values[0] = (double)row + 1;
    values[1] = (float)(100 * kept / total);
    return VXM_OK;
}

static vxm_status add_variances(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    static const char *const names[] = {"components", "percent", NULL};
    const int64_t rows = known ? ((const separation *)state)->times - 1 : 0;
    return vxm_add_contents(graph, VXM_TABLE, names, &(vxm_contents){"the variances", state, rows, .row = variance_row},
                            values);
}

static vxm_status build_table(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    return vxm_add_deferred(graph, &((separation *)state)->subjob,
                            strcmp(name, "courses") == 0 ? add_courses : add_variances, state, result);
}

const vxm_operation vxm_op_ica = {
    .name = "ica",
    .category = VXM_FMRI,
    .summary = "Split a series into spatially independent maps and their time courses",
    .details =
        "Each voxel's course is scaled to a mean of 0 and a variance of 1. The strongest principal components are then "
        "unmixed by symmetric FastICA with tanh. Each map has a mean of 0, a variance of 1 and a positive skew within "
        "the mask, and the one that explains most comes first.",
    .example = "ica bold.nii maps.nii --components 3 --courses courses.csv",
    .inputs = (const vxm_param[]){VXM_INPUT_SERIES, VXM_INPUT_SERIES_MASK, {0}},
    .outputs = (const vxm_param[]){{"maps", VXM_IMAGE_VALUE, .help = "A volume for each component"},
                                   {"courses", VXM_TABLE_VALUE, .help = "A column for each"},
                                   {"variances", VXM_TABLE_VALUE,
                                    .help = "How much of the variance each number of components would hold"},
                                   {0}},
    .params =
        (const vxm_param[]){{"components", VXM_INTEGER, "How many; by default 20", .least = 1, .most = MOST_COMPONENTS},
                            {"iterations", VXM_INTEGER, "At most", "1000", .least = 1, .most = 100000},
                            {"seed", VXM_INTEGER,
                             "0 starts from the principal components, and any other from a random mixture", "0",
                             .most = 0x1p53},
                            {0}},
    .effect = VXM_CREATES,
    .build = build_ica,
    .build_output = build_table,
};
