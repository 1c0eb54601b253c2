/* Jobs over batches of maps. Tests go together where they share their shuffles and are scored alike. */
#include "ops/stats/inference/maps.h"

#include "ops/stats/inference/exceedance.h"
#include "ops/stats/inference/refit.h"

#include <math.h>

#define MOST_BATCH_BYTES (4 * VXM_GIB)
enum { FEWEST_SHUFFLES = 64 };      /* in a batch that is cut short for a checkpoint */
enum { MOST_BATCH_MAPS = 1 << 13 }; /* a work item that counts walks through them all */

typedef struct mapping {
    vxm_multi_stage *job;
    const vxm_study *study;
    vxm_family family;
    vxm_refit refit;
    vxm_scoring scorings[VXM_INFERENCES];

    /* The current job. */
    bool weighs; /* it finds v or G, and not their z */
    int kind_count;
    vxm_inference kinds[VXM_INFERENCES];
} mapping;

bool vxm_is_smoothed(const vxm_study *study, const vxm_test *test)
{
    const double *sigma = study->variance_sigma;
    return !test->is_f && (sigma[0] > 0 || sigma[1] > 0 || sigma[2] > 0);
}

bool vxm_has_own_variance(const vxm_study *study, const vxm_test *test)
{
    return study->groups || study->voxelwise || vxm_is_smoothed(study, test);
}

static bool needs_maps(const vxm_study *study, const vxm_test *test)
{
    const bool *infers = test->infers;
    return infers[VXM_BY_EXTENT] || infers[VXM_BY_MASS] || infers[VXM_BY_TFCE] || vxm_has_own_variance(study, test);
}

/* The steps themselves may differ. */
static bool scored_alike(const vxm_study *study, const vxm_test *one, const vxm_test *other)
{
    (void)study;
    bool alike = one->is_f == other->is_f && one->two_sided == other->two_sided &&
                 memcmp(one->infers, other->infers, sizeof one->infers) == 0;
    for (vxm_inference kind = VXM_BY_EXTENT; kind < VXM_INFERENCES; kind++) {
        const vxm_scoring *a = &one->scoring[kind], *b = &other->scoring[kind];
        alike &= !one->infers[kind] ||
                 (a->two_sided == b->two_sided && a->neighbours == b->neighbours && a->threshold == b->threshold &&
                  a->inclusive == b->inclusive && a->height_power == b->height_power &&
                  a->extent_power == b->extent_power && !a->step_count == !b->step_count);
    }
    return alike;
}

static bool takes_z(const mapping *m, vxm_inference kind)
{
    return kind == VXM_BY_TFCE && m->family.tests[0]->is_f && !m->study->groups;
}

/* The observed maps, as a source with a row for each test: what a kind of inference starts from, or its scores. */
typedef struct observed {
    vxm_reader reader;
    const mapping *m;
    vxm_inference kind;
    bool scored;
} observed;

static float observed_value(const observed *maps, int test, int64_t voxel)
{
    const vxm_family *family = &maps->m->family;
    if (maps->m->study->statuses[voxel] != VXM_TESTED)
        return NAN;
    if (maps->scored)
        return family->tests[test]->scores[maps->kind][voxel];
    const float statistic = family->tests[test]->statistic[voxel];
    return takes_z(maps->m, maps->kind) ? z_of_f(vxm_family_curve(family, test), statistic) : statistic;
}

static vxm_status read_observed(vxm_reader *reader, const vxm_box *box, void *to)
{
    float *value = to;
    for (int64_t test = box->first[VXM_Y]; test < box->end[VXM_Y]; test++) {
        for (int64_t voxel = box->first[VXM_X]; voxel < box->end[VXM_X]; voxel++)
            *value++ = observed_value(reader->state, (int)test, voxel);
    }
    return VXM_OK;
}

static vxm_status add_observed(vxm_graph *graph, const mapping *m, bool scored, vxm_node **node)
{
    observed *maps;
    VXM_NEW(&graph->owner, maps, 1);
    *maps = (observed){{.info = {{m->study->support.count, m->family.test_count, 1, 1, 1}, .type = VXM_FLOAT32},
                        .name = "the observed statistics",
                        .access.chunk = {1, 1, 1},
                        .read = read_observed,
                        .state = maps},
                       m,
                       m->kinds[0],
                       scored};
    const vxm_store store = vxm_store_of_reader(&maps->reader);
    return vxm_add_source(graph, &maps->reader.info, &store, node);
}

static vxm_status add_shuffled(vxm_graph *graph, const mapping *m, const vxm_refit *refit, vxm_node **maps)
{
    vxm_node *variances, *smoothed;
    if (m->study->groups)
        return vxm_add_welch(graph, refit, !m->weighs, maps);
    if (m->study->voxelwise)
        return vxm_add_voxelwise(graph, refit, takes_z(m, m->kinds[0]), maps);
    if (!vxm_is_smoothed(m->study, m->family.tests[0]))
        return vxm_add_refit(graph, refit, takes_z(m, m->kinds[0]) ? REFIT_Z : REFIT_MAPS, NULL, maps);
    VXM_TRY(vxm_add_refit(graph, refit, REFIT_VARIANCES, NULL, &variances));
    VXM_TRY(vxm_add_smoothed_maps(graph, &m->study->support, m->study->variance_sigma, variances, &smoothed));
    return vxm_add_refit(graph, refit, REFIT_SMOOTHED, smoothed, maps);
}

/* Stores observed scores; for voxels, the statistics. */
static vxm_status store_observed(void *state, const vxm_box *tile, const void *const *values)
{
    const mapping *m = state;
    const float *value = values[0];
    for (int64_t y = tile->first[VXM_Y]; y < tile->end[VXM_Y]; y++) {
        const vxm_test *test = m->family.tests[y];
        float *to = m->weighs                     ? test->reported
                    : m->kinds[0] == VXM_BY_VOXEL ? test->statistic
                                                  : test->scores[m->kinds[0]];
        for (int64_t voxel = tile->first[VXM_X]; voxel < tile->end[VXM_X]; voxel++, value++)
            to[voxel] = isnan(*value) ? 0 : *value;
    }
    return VXM_OK;
}

static vxm_status find_observed(vxm_graph *graph, mapping *m)
{
    vxm_refit identity = m->refit;
    vxm_node *maps;
    identity.identity = true;
    identity.batches = 1;
    VXM_TRY(add_shuffled(graph, m, &identity, &maps));
    return vxm_stage_visit(m->job, maps, &(vxm_visitor){store_observed, m});
}

static vxm_status score_observed(vxm_graph *graph, mapping *m)
{
    vxm_node *maps, *scores;
    VXM_TRY(add_observed(graph, m, false, &maps));
    VXM_TRY(vxm_add_scores(graph, &m->study->support, &m->scorings[m->kinds[0]], maps, &scores));
    return vxm_stage_visit(m->job, scores, &(vxm_visitor){store_observed, m});
}

static vxm_status store_peaks(void *state, const vxm_box *tile, const void *const *values)
{
    const mapping *m = state;
    const vxm_family *family = &m->family;
    const int64_t start = vxm_batch_start(&m->refit, family, tile->first[VXM_T]);
    const float *peak = values[0];
    for (int64_t map = tile->first[VXM_Y]; map < tile->end[VXM_Y]; map++) {
        const int64_t shuffle = start + map / family->test_count;
        for (int64_t x = tile->first[VXM_X]; x < tile->end[VXM_X] && shuffle < family->end; x++)
            family->tests[map % family->test_count]->maxima[m->kinds[x]][shuffle] = *peak++;
    }
    const bool last =
        tile->end[VXM_X] == m->kind_count && tile->end[VXM_Y] == vxm_batch_size(&m->refit, family) * family->test_count;
    return last ? vxm_end_batch(&m->refit, m->kinds, m->kind_count, tile->first[VXM_T]) : VXM_OK;
}

static vxm_status find_peaks(vxm_graph *graph, mapping *m)
{
    vxm_scoring scorings[VXM_INFERENCES];
    vxm_node *maps, *peaks;
    for (int i = 0; i < m->kind_count; i++)
        scorings[i] = m->scorings[m->kinds[i]];
    VXM_TRY(add_shuffled(graph, m, &m->refit, &maps));
    VXM_TRY(vxm_add_peaks(graph, &m->study->support, scorings, m->kind_count, maps, &peaks));
    return vxm_stage_visit(m->job, peaks, &(vxm_visitor){store_peaks, m});
}

static vxm_status count_exceedances(vxm_graph *graph, mapping *m)
{
    const vxm_inference kind = m->kinds[0];
    vxm_node *maps, *as_observed, *counts;
    VXM_TRY(add_shuffled(graph, m, &m->refit, &maps));
    if (kind != VXM_BY_VOXEL)
        VXM_TRY(vxm_add_scores(graph, &m->study->support, &m->scorings[kind], maps, &maps));
    VXM_TRY(add_observed(graph, m, kind != VXM_BY_VOXEL, &as_observed));
    VXM_TRY(vxm_add_exceedance(graph, &m->refit, kind, maps, as_observed, &counts));
    return vxm_count_exceedances(m->job, kind, counts);
}

/* Each job has a graph of its own, so that its tables are gone before the next one's are made. */
static vxm_status run_job(mapping *m, vxm_status (*job)(vxm_graph *, mapping *))
{
    vxm_graph *graph;
    VXM_TRY(vxm_graph_create(m->job->engine, &graph));
    const vxm_status status = job(graph, m);
    vxm_graph_release(graph);
    return status;
}

static vxm_status run_for_kind(mapping *m, vxm_inference kind, vxm_status (*job)(vxm_graph *, mapping *))
{
    m->kinds[0] = kind;
    m->kind_count = 1;
    return run_job(m, job);
}

static double step_of(const mapping *m, int index)
{
    const vxm_scoring *scoring = &m->family.tests[index]->scoring[VXM_BY_TFCE];
    const observed maps = {.m = m, .kind = VXM_BY_TFCE};
    float highest = 0;
    if (scoring->steps || m->job->planning)
        return scoring->steps ? scoring->steps[0] : 1;
    for (int64_t voxel = 0; voxel < m->study->support.count; voxel++) {
        const float value = observed_value(&maps, index, voxel);
        highest = fmaxf(highest, scoring->two_sided ? fabsf(value) : value);
    }
    return (double)highest / scoring->step_count;
}

static vxm_status choose_steps(vxm_owner *owner, mapping *m)
{
    vxm_scoring *scoring = &m->scorings[VXM_BY_TFCE];
    double *steps;
    VXM_NEW(owner, steps, m->family.test_count);
    for (int t = 0; t < m->family.test_count; t++)
        m->family.tests[t]->step = steps[t] = step_of(m, t);
    scoring->steps = steps;
    scoring->step_count = m->family.test_count;
    return VXM_OK;
}

/* Each batch reads the whole matrix, so it is made at least as large, unless memory is short. */
static void choose_batches(mapping *m)
{
    const vxm_multi_stage *job = m->job;
    const int64_t map_bytes = m->study->support.count * (int64_t)sizeof(float);
    const int64_t affordable = VXM_MIN(job->budget / 4, MOST_BATCH_BYTES) / map_bytes;
    const int64_t maps = job->low_memory ? affordable / 2 : VXM_MAX(affordable, m->study->subjects);
    const int64_t shuffles = VXM_MAX(VXM_MIN(maps, MOST_BATCH_MAPS) / m->family.test_count, 1);
    const int64_t left = m->family.end - m->family.first;
    const bool saves = m->study->resumable || job->on_cpu;
    const int64_t checkpoints =
        saves ? VXM_MIN(left / VXM_MAX(m->study->subjects, FEWEST_SHUFFLES), VXM_CHECKPOINTS) : 1;
    vxm_choose_batches(&m->refit, VXM_MAX(vxm_divide_up(left, shuffles), checkpoints), job->budget);
}

/* The kinds of one job are always as far as each other. */
static vxm_status run_what_is_left(mapping *m, vxm_status (*job)(vxm_graph *, mapping *))
{
    m->family.first = m->family.tests[0]->next[m->kinds[0]];
    if (m->family.first >= m->family.end)
        return VXM_OK;
    choose_batches(m);
    return run_job(m, job);
}

/* Kinds that need only the peaks of the same maps share a job. */
static vxm_status run_shuffles(mapping *m)
{
    const vxm_test *test = m->family.tests[0];
    const bool counts = m->study->uncorrected;
    const bool apart = test->infers[VXM_BY_TFCE] && (counts || test->is_f);
    m->kind_count = 1;
    m->kinds[0] = VXM_BY_VOXEL;
    if (test->infers[VXM_BY_VOXEL] && vxm_has_own_variance(m->study, test))
        VXM_TRY(run_what_is_left(m, count_exceedances));
    m->kinds[0] = VXM_BY_TFCE;
    if (apart)
        VXM_TRY(run_what_is_left(m, counts ? count_exceedances : find_peaks));
    m->kind_count = 0;
    for (vxm_inference kind = VXM_BY_EXTENT; kind < VXM_INFERENCES; kind++) {
        if (test->infers[kind] && !(apart && kind == VXM_BY_TFCE))
            m->kinds[m->kind_count++] = kind;
    }
    return m->kind_count ? run_what_is_left(m, find_peaks) : VXM_OK;
}

static vxm_status run_family(vxm_owner *owner, vxm_multi_stage *job, vxm_residuals *residuals, int first)
{
    const vxm_test *test = &residuals->study->tests[first];
    mapping m = {job, residuals->study, .refit = {residuals, 1, .families = &m.family}};
    VXM_TRY(vxm_make_family(owner, residuals, first, scored_alike, &m.family));
    if (!m.family.test_count)
        return VXM_OK;
    m.weighs = m.study->groups;
    if (m.weighs)
        VXM_TRY(run_for_kind(&m, VXM_BY_VOXEL, find_observed));
    m.weighs = false;
    if (vxm_has_own_variance(m.study, test))
        VXM_TRY(run_for_kind(&m, VXM_BY_VOXEL, find_observed));
    memcpy(m.scorings, test->scoring, sizeof m.scorings);
    if (test->infers[VXM_BY_TFCE] && test->scoring[VXM_BY_TFCE].step_count)
        VXM_TRY(choose_steps(owner, &m));
    for (vxm_inference kind = VXM_BY_EXTENT; kind < VXM_INFERENCES; kind++) {
        if (test->infers[kind])
            VXM_TRY(run_for_kind(&m, kind, score_observed));
    }
    return run_shuffles(&m);
}

vxm_status vxm_infer_from_maps(vxm_multi_stage *job, vxm_residuals *residuals)
{
    const vxm_study *study = residuals->study;
    for (int t = 0; t < study->test_count; t++) {
        vxm_owner owner = {.runtime = job->runtime};
        const vxm_status status = needs_maps(study, &study->tests[t]) ? run_family(&owner, job, residuals, t) : VXM_OK;
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}
