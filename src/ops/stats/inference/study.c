/* A study as a sequence of jobs. The subjects are gathered and fitted as they are read. Voxelwise inference takes that
 * matrix once, in tiles; maps need it for every batch, so for them it is kept. */
#include "ops/stats/inference/coverage.h"
#include "ops/stats/inference/exceedance.h"
#include "ops/stats/inference/maps.h"
#include "ops/stats/inference/refit.h"
#include "ops/stats/inference/subjects.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_SUBJECTS = 1 << 20, MOST_EFFECTS = 1 << 20 };

static vxm_status check_study(vxm_runtime *runtime, const vxm_study *study)
{
    int64_t frames = 0, effects = 0;
    for (int i = 0; i < study->source_count; i++)
        frames += vxm_info_frames(&study->sources[i]->info);
    for (int t = 0; t < study->test_count; t++)
        effects += study->tests[t].rank;
    if (frames != study->subjects)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "the design has %d rows, but there are %" PRId64 " images. Give it a row "
                        "for each",
                        study->subjects, frames);
    if (study->subjects > MOST_SUBJECTS || effects > MOST_EFFECTS)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "the study has %d subjects and %" PRId64 " contrasts, but the limit for "
                        "each is %d",
                        study->subjects, effects, MOST_SUBJECTS);
    if (study->support.count > VXM_MAX_SIDE)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "the study has %" PRId64 " voxels, but the limit is %d. Give a smaller "
                        "mask",
                        study->support.count, VXM_MAX_SIDE);
    return VXM_OK;
}

static vxm_status allocate_test(vxm_owner *owner, const vxm_study *study, vxm_test *test)
{
    const int64_t voxels = study->support.count;
    VXM_NEW(owner, test->statistic, voxels);
    if (study->groups)
        VXM_NEW(owner, test->reported, voxels);
    test->end = test->shuffles->count;
    for (vxm_inference kind = 0; kind < VXM_INFERENCES; kind++) {
        if (!test->infers[kind])
            continue;
        test->next[kind] = 1;
        test->scores[kind] = test->statistic;
        if (kind != VXM_BY_VOXEL || (test->two_sided && !test->is_f))
            VXM_NEW(owner, test->scores[kind], voxels);
        VXM_NEW(owner, test->maxima[kind], test->shuffles->count);
        if (study->uncorrected && (kind == VXM_BY_VOXEL || kind == VXM_BY_TFCE))
            VXM_NEW(owner, test->counts[kind], voxels);
    }
    return VXM_OK;
}

static vxm_status allocate_voxelwise(vxm_owner *owner, vxm_study *study)
{
    vxm_voxelwise_model *model = study->voxelwise;
    const int64_t voxels = study->support.count;
    VXM_NEW(owner, model->freedom, voxels);
    VXM_NEW(owner, model->uncovered, voxels);
    VXM_NEW(owner, model->estimates, voxels * (model->parameter_count + 2 * model->contrast_count));
    for (int i = 0; i < study->test_count * model->parts_each; i++)
        VXM_NEW(owner, model->parts[i].statistic, voxels);
    for (int t = 0; t < study->test_count && !model->combining; t++)
        study->tests[t].reported = model->parts[t].statistic;
    return VXM_OK;
}

/* Before the planning pass, so that the budget covers them. Pages that nothing touches cost nothing. */
vxm_status vxm_begin_study(vxm_owner *owner, vxm_study *study)
{
    const int64_t voxels = study->support.count;
    VXM_TRY(check_study(owner->runtime, study));
    VXM_NEW(owner, study->statuses, voxels);
    if (study->wants_fit) {
        VXM_NEW(owner, study->projections, study->voxelwise ? 0 : voxels * study->rank);
        VXM_NEW(owner, study->variance, voxels);
    }
    for (int t = 0; t < study->test_count; t++)
        VXM_TRY(allocate_test(owner, study, &study->tests[t]));
    return study->voxelwise ? allocate_voxelwise(owner, study) : VXM_OK;
}

static bool goes_by_voxel(const vxm_study *study, const vxm_test *test)
{
    return test->infers[VXM_BY_VOXEL] && !vxm_has_own_variance(study, test) && test->next[VXM_BY_VOXEL] < test->end;
}

static bool alike_by_voxel(const vxm_study *study, const vxm_test *one, const vxm_test *other)
{
    (void)one;
    return goes_by_voxel(study, other);
}

static vxm_status list_families(vxm_owner *owner, vxm_refit *refit)
{
    const vxm_study *study = refit->residuals->study;
    vxm_family *families;
    VXM_NEW(owner, families, study->test_count);
    refit->families = families;
    for (int t = 0; t < study->test_count; t++) {
        if (!goes_by_voxel(study, &study->tests[t]))
            continue;
        VXM_TRY(vxm_make_family(owner, refit->residuals, t, alike_by_voxel, &families[refit->family_count]));
        families[refit->family_count].first = study->tests[t].next[VXM_BY_VOXEL];
        refit->family_count += families[refit->family_count].test_count > 0;
    }
    return VXM_OK;
}

static vxm_status ignore_tile(void *state, const vxm_box *tile, const void *const *values)
{
    (void)state, (void)tile, (void)values;
    return VXM_OK;
}

/* A matrix on the device may be lost with it, and is then made again from the gathered subjects. */
static vxm_status keep_matrix(vxm_multi_stage *job, vxm_residuals *residuals, vxm_node *gathered)
{
    VXM_TRY(vxm_stage_keep(job, residuals->matrix, VXM_ON_DEVICE));
    if (vxm_values_of(residuals->matrix)->place != VXM_ON_DEVICE)
        vxm_release_kept(gathered);
    residuals->observed = true;
    return VXM_OK;
}

/* More than one batch means keeping the matrix. Unasked, that pays only where the work is long and the matrix small. */
static int64_t least_batches(const vxm_multi_stage *job, const vxm_refit *refit)
{
    enum { FEWEST_SHUFFLES = 256 };
    const double values = (double)refit->residuals->study->support.count * refit->residuals->study->subjects;
    int64_t shuffles = 0;
    for (const vxm_family *family = refit->families; family < refit->families + refit->family_count; family++)
        shuffles = VXM_MAX(shuffles, family->end - family->first);
    const int64_t batches = VXM_MIN(shuffles / FEWEST_SHUFFLES, VXM_CHECKPOINTS);
    if (refit->residuals->study->resumable)
        return batches;
    const bool pays = job->on_cpu && !job->low_memory && values * sizeof(float) < (double)job->budget / 4;
    return pays ? (int64_t)fmin((double)batches, values * (double)shuffles / 1e10) : 1;
}

static bool uses_matrix_for_maps(const vxm_study *study, const vxm_test *test)
{
    bool pending = false;
    for (vxm_inference kind = VXM_BY_EXTENT; kind < VXM_INFERENCES; kind++)
        pending |= test->infers[kind] && test->next[kind] < test->end;
    return pending || vxm_has_own_variance(study, test);
}

/* Zeros in the last planes would otherwise be met only after most of a batch's work. */
static vxm_status sample_for_zeros(vxm_owner *owner, const vxm_multi_stage *job, const vxm_node *matrix)
{
    const int64_t samples = 8, width = 32;
    const int64_t voxels = matrix->info.size[VXM_X], rows = matrix->info.size[VXM_Y];
    float *values;
    VXM_NEW(owner, values, width * rows);
    for (int i = 0; i < samples && !job->planning; i++) {
        const int64_t end = voxels - 1 - (voxels * i * i) / (2 * samples * samples);
        if (end > width)
            VXM_TRY(vxm_store_read(owner->runtime, &matrix->source, &(vxm_box){{end - width}, {end, rows, 1, 1, 1}},
                                   values));
    }
    return VXM_OK;
}

static vxm_status run_tests(vxm_graph *graph, vxm_multi_stage *job, vxm_residuals *residuals, vxm_node *gathered)
{
    const vxm_study *study = residuals->study;
    vxm_refit by_voxel = {.residuals = residuals};
    vxm_node *counts;
    bool maps = false;
    VXM_TRY(list_families(&graph->owner, &by_voxel));
    vxm_choose_batches(&by_voxel, least_batches(job, &by_voxel), job->budget);
    for (int t = 0; t < study->test_count; t++)
        maps |= uses_matrix_for_maps(study, &study->tests[t]);

    if ((maps || by_voxel.batches > 1) && !job->low_memory)
        VXM_TRY(keep_matrix(job, residuals, gathered));
    else if (study->zeros != VXM_ZEROS_DATA && !study->coverage.known)
        VXM_TRY(sample_for_zeros(&graph->owner, job, residuals->matrix));
    if (by_voxel.family_count) {
        VXM_TRY(vxm_add_refit(graph, &by_voxel, study->uncorrected ? REFIT_COUNTS : REFIT_MAXIMA, NULL, &counts));
        VXM_TRY(vxm_count_exceedances(job, VXM_BY_VOXEL, counts));
    } else if (!residuals->observed) {
        VXM_TRY(vxm_stage_visit(job, residuals->matrix, &(vxm_visitor){ignore_tile, NULL}));
    }
    residuals->observed = true;
    residuals->matrix->source.access.seconds_per_byte = 0; /* unless it is kept, there is no room to store it */
    return vxm_infer_from_maps(job, residuals);
}

/* In a graph of their own, so that nothing is left of an attempt that met zeros. */
static vxm_status attempt_tests(vxm_multi_stage *job, vxm_study *study, vxm_node *gathered, bool *met_zeros)
{
    vxm_graph *graph;
    vxm_residuals *residuals;
    VXM_TRY(vxm_graph_create(job->engine, &graph));
    vxm_status status = vxm_add_residuals(graph, study, vxm_values_of(gathered), &residuals);
    if (status == VXM_OK) {
        status = run_tests(graph, job, residuals, gathered);
        *met_zeros = status == VXM_ERROR_INPUT && residuals->met_zeros;
    }
    vxm_graph_release(graph);
    return status;
}

static void clear_results(const vxm_study *study)
{
    const size_t voxels = (size_t)study->support.count;
    memset(study->statuses, VXM_TESTED, voxels);
    for (vxm_test *test = study->tests; test < study->tests + study->test_count; test++) {
        memset(test->statistic, 0, voxels * sizeof *test->statistic);
        for (vxm_inference kind = 0; kind < VXM_INFERENCES; kind++) {
            test->next[kind] = test->infers[kind];
            if (test->counts[kind])
                memset(test->counts[kind], 0, voxels * sizeof(uint32_t));
        }
    }
}

/* The coverage costs a pass over the subjects, which only studies with zeros pay. Every voxel is fitted before any
 * batch ends, so an attempt that meets zeros has saved nothing. */
static vxm_status run_in_graph(vxm_graph *graph, vxm_multi_stage *job, vxm_study *study)
{
    vxm_node *gathered;
    bool met_zeros = false;
    VXM_TRY(vxm_add_gathered(graph, job, study, &gathered));
    const vxm_status status = attempt_tests(job, study, gathered, &met_zeros);
    if (!met_zeros)
        return status;
    vxm_clear_error(graph->runtime);
    clear_results(study);
    VXM_TRY(vxm_find_coverage(job, study, vxm_values_of(gathered)));
    if (study->voxelwise)
        memcpy(study->voxelwise->uncovered, study->statuses, (size_t)study->support.count);
    if (study->after_restart)
        VXM_TRY(study->after_restart(study->state));
    return attempt_tests(job, study, gathered, &met_zeros);
}

static vxm_status run_jobs(vxm_multi_stage *job, void *study)
{
    vxm_graph *graph;
    job->batched = "shuffles";
    VXM_TRY(vxm_graph_create(job->engine, &graph));
    const vxm_status status = run_in_graph(graph, job, study);
    vxm_graph_release(graph);
    return status;
}

/* The identity is never computed as a shuffle: it gives the observed maximum, and reaches every observed score. */
static void add_identity(const vxm_study *study, const vxm_test *test, vxm_inference kind)
{
    float *scores = test->scores[kind];
    uint32_t *counts = test->counts[kind];
    float highest = -INFINITY;
    for (int64_t voxel = 0; voxel < study->support.count; voxel++) {
        const bool tested = study->statuses[voxel] == VXM_TESTED;
        if (kind == VXM_BY_VOXEL && scores != test->statistic)
            scores[voxel] = fabsf(test->statistic[voxel]);
        highest = tested && scores[voxel] > highest ? scores[voxel] : highest;
        if (counts)
            counts[voxel] = tested ? counts[voxel] + 1 : 0;
    }
    test->maxima[kind][0] = highest > -INFINITY ? highest : 0;
}

vxm_status vxm_run_study(vxm_study *study, bool dry_run)
{
    return vxm_run_multi_stage(study->sources[0]->graph->engine, study->output, dry_run, run_jobs, study);
}

void vxm_end_study(const vxm_study *study)
{
    for (const vxm_test *test = study->tests; test < study->tests + study->test_count; test++) {
        for (vxm_inference kind = 0; kind < VXM_INFERENCES; kind++) {
            if (test->infers[kind])
                add_identity(study, test, kind);
        }
    }
}

bool vxm_ties_or_exceeds(float score, float observed)
{
    return score >= least_tie(observed);
}
