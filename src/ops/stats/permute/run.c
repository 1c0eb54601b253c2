/* The subjob of permute: the shuffles, and then the p-values. */
#include "ops/stats/inference/coverage.h"
#include "ops/stats/permute/permute.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static vxm_status tell_of_coverage(const vxm_analysis *a)
{
    const vxm_study *study = &a->study;
    const int64_t lacking = a->statuses[VXM_NOT_COVERED];
    vxm_phrase subject = vxm_phrase_of("subject %d", study->coverage.narrowest % study->subjects + 1);
    if (study->source_count == study->subjects && study->coverage.narrowest < study->subjects)
        vxm_append(subject.text, sizeof subject.text, " (%s)",
                   vxm_node_origin(study->sources[study->coverage.narrowest]));
    const vxm_phrase cause = vxm_phrase_of(
        "exactly 0 in some subject, as outside its field of view; %s covers least, %.0f%%. If such zeros are values, "
        "add --zeros data; or see --allow-missing",
        subject.text, floor(100 * study->coverage.narrowest_share));
    if (!a->statuses[VXM_TESTED])
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT, "no voxel is left to test, since %" PRId64 " are %s", lacking,
                        cause.text);
    VXM_WARN(a->runtime, "%" PRId64 " of %" PRId64 " voxels %s left out: %s", lacking, study->support.count,
             lacking == 1 ? "is" : "are", cause.text);
    return VXM_OK;
}

static vxm_status count_statuses(vxm_analysis *a)
{
    const vxm_voxelwise_model *model = a->study.voxelwise;
    const vxm_phrase missing = model && model->most_missing
                                   ? vxm_phrase_of("missing in more than %d of the subjects", model->most_missing)
                                   : vxm_phrase_of("NaN or infinite in some subject; see --allow-missing");
    const char *const reasons[] = {NULL, missing.text, "the same in all subjects",
                                   "a perfect fit to the design, with no variance left",
                                   "without the subjects, or the variation of a regressor, that a test needs"};
    const int64_t all = a->study.support.count;
    for (int64_t place = 0; place < all; place++)
        a->statuses[a->study.statuses[place]]++;
    for (int voxel_status = VXM_TESTED + 1; voxel_status < VXM_COUNT(reasons); voxel_status++) {
        if (a->statuses[voxel_status])
            VXM_WARN(a->runtime, "%" PRId64 " of %" PRId64 " voxels %s left out: %s", a->statuses[voxel_status], all,
                     a->statuses[voxel_status] == 1 ? "is" : "are", reasons[voxel_status]);
    }
    if (a->statuses[VXM_NOT_COVERED])
        return tell_of_coverage(a);
    if (!a->statuses[VXM_TESTED])
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "no voxel is left to test: each is NaN in some subject, or has no variance. Check the images "
                        "and the mask%s",
                        model && model->regressors ? ", and that a voxelwise regressor varies and is not the data"
                                                   : "");
    return VXM_OK;
}

static vxm_status find_nulls(vxm_analysis *a)
{
    for (int i = 0; i < a->study.test_count; i++) {
        const vxm_test *test = &a->study.tests[i];
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            vxm_null *null = &a->named_tests[i].nulls[kind];
            if (!test->infers[kind])
                continue;
            VXM_TRY(
                vxm_find_null(&a->results, &a->study, test, (vxm_inference)kind, a->options.across_contrasts, null));
            if (a->options.tail && !vxm_fit_null_tail(null))
                VXM_WARN(a->runtime, "%s, %s: no Pareto tail fits the maxima, so the p-values are counted",
                         a->named_tests[i].name, vxm_inference_names[kind]);
        }
        if (test->infers[VXM_BY_TFCE] && !(test->maxima[VXM_BY_TFCE][0] > 0))
            VXM_WARN(a->runtime, "%s is nowhere positive, so its TFCE is 0 and its p-values are 1",
                     a->named_tests[i].name);
    }
    return VXM_OK;
}

/* What is needed before, between and after the jobs counts as held, so that a budget which they accept serves it too.
 */
static vxm_status run_with_reserve(vxm_analysis *a, bool dry_run)
{
    vxm_study *study = &a->study;
    study->reserve = VXM_MAX(vxm_output_workspace(a), vxm_coverage_workspace(study));
    for (int i = 0; i < study->test_count; i++)
        study->reserve = VXM_MAX(study->reserve, study->tests[i].shuffles->count * VXM_DRAWING_BYTES);
    vxm_count_memory(a->runtime, study->reserve);
    const vxm_status status = vxm_run_study(study, dry_run);
    vxm_count_memory(a->runtime, -study->reserve);
    return status;
}

/* Shuffles that the budget has no room for are only reserved, so that planning can name the whole need. */
static vxm_status refuse_unmade_shuffles(vxm_analysis *a)
{
    for (int i = 0; i < a->study.test_count; i++) {
        if (!a->study.tests[i].shuffles->unmade)
            continue;
        VXM_TRY(run_with_reserve(a, true));
        return VXM_FAIL(a->runtime, VXM_ERROR_SPACE, "the shuffles do not fit in memory. Allow more with --memory");
    }
    return VXM_OK;
}

static vxm_status keep_findings(vxm_owner *passing, vxm_owner *results, vxm_findings *findings)
{
    VXM_TRY(vxm_list_findings(passing, findings));
    const vxm_finding *listed = findings->clusters;
    VXM_NEW(results, findings->clusters, findings->count);
    memcpy(findings->clusters, listed, (size_t)findings->count * sizeof *listed);
    return VXM_OK;
}

static vxm_status find_clusters(vxm_analysis *a)
{
    for (int i = 0; i < a->study.test_count * VXM_INFERENCES; i++) {
        const vxm_inference kind = (vxm_inference)(i % VXM_INFERENCES);
        const vxm_test *test = &a->study.tests[i / VXM_INFERENCES];
        vxm_named_test *named = &a->named_tests[i / VXM_INFERENCES];
        vxm_owner passing = {.runtime = a->runtime};
        named->findings[kind] = (vxm_findings){&a->study, test, kind, &named->nulls[kind], .alpha = a->options.alpha};
        const vxm_status status =
            test->infers[kind] ? keep_findings(&passing, &a->results, &named->findings[kind]) : VXM_OK;
        vxm_empty(&passing);
        VXM_TRY(status);
    }
    return VXM_OK;
}

static void forget_last_run(vxm_analysis *a)
{
    vxm_study *study = &a->study;
    vxm_empty(&a->results);
    memset(a->statuses, 0, sizeof a->statuses);
    for (int i = 0; i < study->test_count; i++)
        memset(a->named_tests[i].nulls, 0, sizeof a->named_tests[i].nulls);
    study->coverage = (vxm_coverage){0};
    study->after_batch = study->after_restart = NULL;
    study->resumable = false;
    a->told_of_checkpoint = 0;
}

static vxm_status read_support_without_progress(vxm_analysis *a, bool dry_run)
{
    vxm_relay at_start;
    vxm_begin_relay(a->runtime, &at_start);
    vxm_status status = vxm_read_support(a, dry_run);
    if (status == VXM_OK && !dry_run)
        status = vxm_find_variance_groups(a);
    vxm_end_relay(a->runtime, &at_start);
    return status;
}

vxm_status vxm_run_analysis(void *analysis, bool dry_run)
{
    vxm_analysis *a = analysis;
    forget_last_run(a);
    a->checkpoints = a->set.checkpoints;
    a->study.output = a->set.root;
    VXM_TRY(read_support_without_progress(a, dry_run));
    VXM_TRY(vxm_begin_study(&a->results, &a->study));
    VXM_TRY(refuse_unmade_shuffles(a));
    VXM_TRY(vxm_load_checkpoints(a, dry_run));
    VXM_TRY(run_with_reserve(a, dry_run));
    if (dry_run)
        return VXM_OK;
    VXM_TRY(vxm_finish_checkpoints(a));
    if (a->checkpoints && a->checkpoints->journal->share.mode == VXM_SHARED)
        return VXM_OK;
    vxm_end_study(&a->study);
    VXM_TRY(count_statuses(a));
    VXM_TRY(find_nulls(a));
    if (a->options.summary)
        VXM_TRY(find_clusters(a));
    vxm_tell_of_findings(a);
    return VXM_OK;
}
