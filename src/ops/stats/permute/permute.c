/* vxm_permute: all checks first, then the study, then the files. */
#include "ops/stats/permute/permute.h"

#include "base/os.h"
#include "engine/exec/inputs.h"
#include "ops/stats/inference/coverage.h"

#include <inttypes.h>
#include <math.h>

#define STUDY_SHARE 0.97 /* of the progress */

vxm_status vxm_check_holding(const vxm_analysis *a, int64_t bytes, int64_t slack, const char *what)
{
    vxm_engine *engine = &a->context->engine;
    const int64_t needed = vxm_engine_host_in_use(engine) + bytes, budget = vxm_engine_host_budget(engine);
    if (needed > budget && bytes > slack)
        return VXM_FAIL(a->runtime, VXM_ERROR_SPACE,
                        "%s alone take %s of memory, but the budget is %s. Allow more than --memory %s", what,
                        vxm_bytes_text((double)bytes).text, vxm_bytes_text((double)budget).text,
                        vxm_budget_text(needed).text);
    return VXM_OK;
}

static vxm_status tell_of_coverage(const vxm_analysis *a)
{
    const vxm_study *study = &a->study;
    const int64_t lacking = a->statuses[VXM_NOT_COVERED];
    vxm_phrase subject = vxm_phrase_of("subject %d", study->coverage.narrowest + 1);
    if (study->source_count == study->subjects)
        vxm_append(subject.text, sizeof subject.text, " (%s)",
                   vxm_node_origin(study->sources[study->coverage.narrowest]));
    const vxm_phrase cause = vxm_phrase_of(
        "exactly 0 in some subject, as outside its field of view; %s covers least, %.0f%%. If such zeros are values, "
        "add --zeros data",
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
    static const char *const reasons[] = {NULL, "NaN or infinite in some subject", "the same in all subjects",
                                          "a perfect fit to the design, with no variance left"};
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
                        "and the mask");
    return VXM_OK;
}

static vxm_status find_nulls(vxm_analysis *a)
{
    for (int i = 0; i < a->study.test_count; i++) {
        const vxm_test *test = &a->study.tests[i];
        for (int kind = 0; kind < VXM_INFERENCES; kind++) {
            if (test->infers[kind])
                VXM_TRY(vxm_find_null(&a->owner, &a->study, test, (vxm_inference)kind, a->options.across_contrasts,
                                      &a->named_tests[i].nulls[kind]));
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
    study->reserve = VXM_MAX(vxm_product_workspace(a), vxm_coverage_workspace(study));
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

static vxm_status run_study(vxm_analysis *a)
{
    vxm_engine *engine = &a->context->engine;
    VXM_TRY(vxm_begin_study(&a->owner, &a->study));
    VXM_TRY(refuse_unmade_shuffles(a));
    VXM_TRY(vxm_enter_study(a));
    VXM_TRY(vxm_load_checkpoints(a));
    VXM_TRY(run_with_reserve(a, a->options.dry_run));
    if (vxm_journal_lasts(a->journal) && !a->options.dry_run && !a->parts_to_join) {
        VXM_TRY(vxm_save_checkpoint(a));
        VXM_TRY(vxm_journal_mark_done(a->journal));
    }
    engine->record.output_bytes = a->output_bytes;
    vxm_engine_trim(engine, engine->record.host_budget, engine->record.device_budget);
    return VXM_OK;
}

static vxm_status watch_images(const vxm_analysis *a, vxm_input_watch *inputs)
{
    for (int i = 0; i < a->study.source_count; i++)
        VXM_TRY(vxm_watch_inputs(inputs, &a->study.sources[i], 1, false));
    return VXM_OK;
}

static vxm_status analyse(vxm_analysis *a, vxm_volume *const *subjects, int count, vxm_relay *progress)
{
    vxm_record *record = &a->context->engine.record;
    *record = (vxm_record){0};
    VXM_TRY(vxm_read_permute_options(a->runtime, a->given, &a->options));
    if (!a->root || !*a->root || vxm_ends_with(a->root, "/"))
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE, "the outputs need a name to start with, as in: -o results/study");
    vxm_input_watch inputs = {.owner = &a->owner};
    VXM_TRY(vxm_gather_subjects(a, subjects, count));
    VXM_TRY(watch_images(a, &inputs));
    VXM_TRY(vxm_read_contrasts(a));
    VXM_TRY(vxm_fit_model(a));
    VXM_TRY(vxm_pose_tests(a));
    if (!a->options.count_only)
        VXM_TRY(vxm_read_support(a));
    VXM_TRY(vxm_choose_shuffles(a));
    if (a->options.count_only)
        return vxm_remember_analysis(a);
    VXM_TRY(vxm_plan_products(a));
    progress->end = STUDY_SHARE;
    VXM_TRY(run_study(a));
    VXM_TRY(vxm_check_inputs(&inputs));
    if (a->options.dry_run || a->options.share.mode == VXM_SHARED)
        return vxm_remember_analysis(a);
    vxm_end_study(&a->study);
    progress->first = STUDY_SHARE;
    progress->end = 1;
    VXM_TRY(count_statuses(a));
    VXM_TRY(find_nulls(a));
    const double before = vxm_os_seconds();
    VXM_TRY(vxm_write_products(a));
    VXM_TRY(vxm_remove_stale_files(a));
    record->stage_seconds[VXM_WRITE] += vxm_os_seconds() - before;
    record->peak_host_bytes = VXM_MAX(record->peak_host_bytes, a->runtime->peak_bytes);
    VXM_TRY(vxm_remember_analysis(a));
    VXM_TRY(vxm_commit_run(a->commit));
    if (a->journal)
        a->journal->folder->lasting = false;
    return VXM_OK;
}

vxm_status vxm_analyse(vxm_analysis *a, vxm_volume *const *subjects, int count)
{
    const double start = vxm_os_seconds();
    vxm_relay progress;
    vxm_begin_relay(a->runtime, &progress);
    vxm_status status = vxm_first_error(a->runtime, analyse(a, subjects, count, &progress));
    vxm_end_relay(a->runtime, &progress);
    status = vxm_tell_of_kept_work(a->journal, status);
    vxm_empty(&a->owner);
    a->context->engine.record.seconds = vxm_os_seconds() - start;
    return status;
}

vxm_status vxm_permute(vxm_context *context, vxm_volume *const *subjects, int count, vxm_volume *mask, const char *root,
                       const char *const *given)
{
    vxm_runtime *runtime = vxm_begin_call(context);
    return vxm_analyse(&(vxm_analysis){{.runtime = runtime}, context, runtime, given, root, .mask = mask}, subjects,
                       count);
}
