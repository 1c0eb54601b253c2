/* The operation glm. Applying it makes the design and all checks; a subjob then finds the mask and fits. */
#include "ops/fmri/glm.h"

#include "engine/graph/cast.h"
#include "engine/graph/evaluate.h"
#include "ops/filter/gaussian.h"
#include "ops/geometry/match.h"
#include "ops/voxel/calc.h"

#include <math.h>

#define SIGMA_PER_FWHM 0.42466090014400953
#define NOISE_FWHM 6.0 /* mm */
enum { LEAST_VOLUMES = 4, USUAL_SHUFFLES = 1000, MOST_SHUFFLES = 100000 };

static vxm_status add_run(vxm_glm *glm, vxm_glm_run run, int64_t length)
{
    if (glm->run_count == VXM_MOST_RUNS)
        return VXM_FAIL(glm->graph->runtime, VXM_ERROR_USAGE, "there are more than the limit of %d runs",
                        VXM_MOST_RUNS);
    run.first = glm->task.length;
    run.nuisance.length = (int)length;
    glm->runs[glm->run_count++] = run;
    glm->task.length += (int)length;
    return vxm_check_size(glm->graph->runtime, VXM_ERROR_INPUT, "all runs together",
                          (int64_t[]){1, 1, 1, 1, glm->task.length});
}

/* `text` is their number, or their lengths. */
static vxm_status split_runs(vxm_glm *glm, vxm_glm_run run, const char *text)
{
    vxm_runtime *runtime = glm->graph->runtime;
    const int64_t times = glm->inputs[0]->info.size[VXM_T];
    const bool counted = !strchr(text, ',');
    int64_t number;
    if (glm->image_count > 1)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--runs cuts one image into runs; of several images, each is one");
    for (const char *next = text; *next; next += strcspn(next, ","), next += *next == ',') {
        VXM_TRY(vxm_parse_integer(runtime, "--runs", vxm_phrase_of("%.*s", (int)strcspn(next, ","), next).text,
                                  counted ? 1 : LEAST_VOLUMES, counted ? times / LEAST_VOLUMES : times, &number));
        for (int64_t i = 0; i < (counted ? number : 1); i++)
            VXM_TRY(add_run(glm, run, counted ? times / number : number));
    }
    if (glm->task.length != times)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "--runs %s makes %d volumes, but %s has %d. Give each run's length, as in 120,118", text,
                        glm->task.length, vxm_node_origin(glm->inputs[0]), (int)times);
    return VXM_OK;
}

static vxm_status take_image(vxm_glm *glm, const vxm_args *args, int index, vxm_node **series)
{
    vxm_graph *graph = glm->graph;
    vxm_node *image = glm->inputs[index];
    const double stated = vxm_metadata_of(&image->info)->time_offset;
    vxm_glm_run run = {0};
    vxm_sidecar sidecar;
    VXM_TRY(vxm_check_series(graph->runtime, image, LEAST_VOLUMES));
    VXM_TRY(vxm_sidecar_of(graph, image, &sidecar));
    VXM_TRY(vxm_choose_tr(args, image, &sidecar, &run.tr));
    VXM_TRY(
        vxm_sidecar_number(graph->runtime, &sidecar, "StartTime", "s", (double[]){0, 100}, "Repair it", &run.offset));
    if (stated >= run.tr && vxm_arg_of(args, "events")->given && !vxm_arg_of(args, "slice-time")->given)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s starts at %g s, as if volumes were dropped. If the onsets count from the start of the "
                        "scan, give --slice-time %g; "
                        "if from the first volume that is left, --slice-time %g",
                        vxm_node_origin(image), stated, stated, fmod(stated, run.tr));
    run.offset = vxm_arg_or(args, "slice-time",
                            run.offset > 0                  ? run.offset
                            : stated > 0 && stated < run.tr ? stated
                                                            : 0);
    VXM_TRY(vxm_narrow(graph, image, series));
    return vxm_arg_of(args, "runs")->given ? split_runs(glm, run, vxm_arg_of(args, "runs")->text)
                                           : add_run(glm, run, image->info.size[VXM_T]);
}

/* The runs become one series, which is read once. */
static vxm_status take_runs(vxm_glm *glm, const vxm_args *args)
{
    vxm_node *parts[VXM_MOST_RUNS + 1] = {0};
    int count = 0;
    VXM_NEW(&glm->graph->owner, glm->runs, vxm_arg_of(args, "runs")->given ? VXM_MOST_RUNS : glm->image_count);
    for (; count < glm->image_count; count++)
        VXM_TRY(take_image(glm, args, count, &parts[count]));
    if (count == 1)
        return vxm_add_copy(glm->graph, *parts, &(*parts)->info, &glm->series);
    for (; count > 1; count = (int)vxm_divide_up(count, VXM_MAX_INPUTS))
        for (int i = 0; i < count; i += VXM_MAX_INPUTS)
            VXM_TRY(vxm_stack_volumes(glm->graph, parts + i, VXM_MIN(count - i, VXM_MAX_INPUTS), VXM_T,
                                      &parts[i / VXM_MAX_INPUTS]));
    glm->series = *parts;
    return VXM_OK;
}

static vxm_status pose_tests(vxm_glm *glm, const char *text)
{
    vxm_owner *owner = &glm->graph->owner;
    vxm_typed_test *typed;
    int numbers[2] = {0};
    glm->test_count = glm->conditions;
    VXM_NEW(owner, typed, glm->conditions);
    for (int i = 0; i < glm->conditions && !text; i++) {
        typed[i] = (vxm_typed_test){glm->task.names[i], .rows = 1};
        VXM_NEW(owner, typed[i].weights, glm->task.count);
        typed[i].weights[i] = 1;
    }
    VXM_TRY(text ? vxm_parse_tests(owner, text, glm->task.names, &typed, &glm->test_count) : VXM_OK);
    VXM_NEW(owner, glm->tests, glm->test_count);
    for (int i = 0; i < glm->test_count; i++)
        glm->tests[i] = (vxm_glm_test){
            typed[i], .name = vxm_phrase_of("%cstat%d", typed[i].is_f ? 'f' : 't', ++numbers[typed[i].is_f])};
    return VXM_OK;
}

/* The autocorrelations are smoothed over enough independent voxels that their own noise does not raise the error rate.
 */
static vxm_status choose_smoothing(vxm_glm *glm, const vxm_args *args)
{
    const double width = vxm_arg_or(args, "smooth", 0);
    for (int axis = 0; axis < 3; axis++) {
        const double side = vxm_side_in_mm(&glm->series->info, axis);
        if (glm->series->info.size[axis] == 1)
            continue;
        if (width > 0 && !(side > 0))
            return VXM_FAIL(glm->graph->runtime, VXM_ERROR_INPUT,
                            "%s states no voxel size, which --smooth needs. Give it, as in --voxel-size 3,3,4mm",
                            vxm_node_origin(glm->series));
        glm->smoothing[axis] = width > 0 ? fmin(SIGMA_PER_FWHM * width / side, VXM_LARGEST_SIGMA) : 0;
        glm->noise_smoothing[axis] =
            fmax(side > 0 ? fmin(SIGMA_PER_FWHM * NOISE_FWHM / side, 4) : 0, 1) + 1.5 * glm->smoothing[axis];
    }
    return VXM_OK;
}

static vxm_status choose_inference(vxm_glm *glm, const vxm_args *args)
{
    bool any = false;
    glm->thresholds[VXM_BY_EXTENT] = vxm_arg_or(args, "extent", 0);
    glm->thresholds[VXM_BY_MASS] = vxm_arg_or(args, "mass", 0);
    for (int kind = 0; kind < VXM_INFERENCES; kind++)
        any |= glm->infers[kind] = vxm_arg_or(args, (const char *[]){"voxel", "extent", "mass", "tfce"}[kind], 0) > 0;
    glm->shuffles = (int64_t)vxm_arg_or(args, "shuffles", any ? USUAL_SHUFFLES : 0);
    glm->seed = (uint64_t)vxm_arg_or(args, "seed", 0);
    glm->infers[VXM_BY_VOXEL] |= glm->shuffles && !any;
    if (vxm_find_name(vxm_arg_of(args, "extension")->text, (const char *const[]){".nii", ".nii.gz", NULL}) < 0)
        return VXM_FAIL(glm->graph->runtime, VXM_ERROR_USAGE, "--extension must be .nii or .nii.gz");
    return VXM_OK;
}

/* Smoothing stays within the mask, and the scale makes up for what it loses there. */
static vxm_status add_fit(vxm_graph *graph, vxm_glm *glm)
{
    vxm_node *noise, *mask = glm->mask.node;
    glm->smoothed = glm->series;
    glm->scale = mask;
    if (glm->smoothing[0] + glm->smoothing[1] + glm->smoothing[2] > 0) {
        VXM_TRY(vxm_calc_of(graph, glm->series, mask, vxm_phrase_of("where(b > 0, float32(a), 0.0)"), &glm->smoothed));
        VXM_TRY(vxm_gaussian(graph, glm->smoothed, glm->smoothing, NULL, VXM_BORDER_ZERO, &glm->smoothed));
        VXM_TRY(vxm_gaussian(graph, mask, glm->smoothing, NULL, VXM_BORDER_ZERO, &glm->scale));
        VXM_TRY(vxm_calc_of(graph, glm->scale, mask, vxm_phrase_of("where(b > 0, 1 / a, 0.0)"), &glm->scale));
    }
    VXM_TRY(vxm_add_noise_model(graph, glm, glm->smoothed, glm->scale, &noise));
    return vxm_add_regression(graph, glm, REGRESS_FIT, glm->smoothed, glm->scale, noise, &glm->fit);
}

static vxm_status run_glm(void *state, bool dry_run)
{
    vxm_glm *glm = state;
    if (dry_run && glm->shuffles && glm->test_count)
        vxm_notify(glm->graph->runtime, VXM_NOTE, "the plan is of one fit; each shuffle takes as long again");
    if (dry_run)
        return vxm_job_plan(glm->fit, NULL);
    VXM_TRY(vxm_job_hold(glm->series, VXM_ON_DEVICE));
    VXM_TRY(vxm_job_hold(glm->mask.mean, VXM_IN_RAM));
    VXM_TRY(vxm_find_series_mask(glm->graph, &glm->mask));
    VXM_TRY(vxm_job_hold(glm->fit, VXM_ON_DEVICE));
    VXM_TRY(glm->shuffles && glm->test_count ? vxm_permute_glm(glm) : VXM_OK);
    if (!glm->keeps_series)
        vxm_release_kept(glm->series);
    return VXM_OK;
}

static vxm_status build_glm(vxm_graph *graph, const vxm_args *args, vxm_node *first, vxm_node **result)
{
    vxm_node *mask = vxm_arg_of(args, "mask")->node;
    const int count = args->inputs->count;
    vxm_glm *glm;
    (void)first;
    VXM_NEW(&graph->owner, glm, 1);
    VXM_NEW(&graph->owner, glm->inputs, count + 1); /* NOLINT(bugprone-sizeof-expression) */
    memcpy(glm->inputs, args->inputs->nodes, (size_t)count * sizeof(vxm_node *));
    glm->inputs[count] = mask;
    glm->graph = graph;
    glm->image_count = count;
    glm->keeps_series = vxm_arg_choice(args, "residuals");
    glm->subjob = (vxm_subjob){graph, glm->inputs, count + (mask != NULL), 0.9, run_glm, .state = glm};
    vxm_give_serial(graph); /* sidecars may change */
    VXM_TRY(take_runs(glm, args));
    VXM_TRY(vxm_make_regressors(glm, args));
    if (!glm->task.count && !glm->keeps_series)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "glm needs --events with at least one event, or --design; or else --residuals");
    VXM_TRY(pose_tests(glm, vxm_arg_of(args, "test")->text));
    VXM_TRY(vxm_make_basis(glm, (int)vxm_arg_or(args, "ar", -1)));
    VXM_TRY(choose_smoothing(glm, args));
    VXM_TRY(choose_inference(glm, args));
    VXM_TRY(vxm_add_series_mask(graph, glm->series, mask, &glm->mask));
    VXM_TRY(add_fit(graph, glm));
    VXM_TRY(vxm_list_glm_outputs(glm, args));
    vxm_notify(graph->runtime, VXM_NOTE,
               "%d volumes %g s apart; %d regressor%s of the task, AR(%d) noise, and %.0f degrees of freedom",
               glm->task.length, glm->runs->tr, glm->task.count, glm->task.count == 1 ? "" : "s", glm->params.order,
               glm->params.freedom);
    for (int i = 0; i < glm->test_count && i < 12; i++)
        vxm_notify(graph->runtime, VXM_NOTE, "%s is %s", glm->tests[i].name.text, glm->tests[i].typed.text);
    graph->state = glm;
    graph->results = &glm->set;
    return vxm_add_contents(graph, VXM_RESULTS, NULL, &(vxm_contents){.name = "the model"}, result);
}

const vxm_operation vxm_op_glm = {
    .name = "glm",
    .category = VXM_FMRI,
    .summary = "Fit one subject's series to its events, and test contrasts",
    .details =
        "Events pass through the double gamma response within their run. Each run has its own drift and confounds, and "
        "the noise is autoregressive. Each output's file is ROOT, an underscore and its name: for each t test tstat, "
        "zstat, cope and varcope with its number, and fstat and zfstat for each F-test; pe, with a volume for each "
        "regressor of the task; sigmasqr, ar, mask, mean, design.csv and tests.txt. Permutation adds maps of 1-p, "
        "corrected over the mask, under the names that permute gives them.",
    .example = "glm bold.nii --events events.tsv --test 'faces - houses' --smooth 6 -o subject",
    .inputs =
        (const vxm_param[]){
            {"series", VXM_IMAGE_VALUE, "A series for each run, all on one grid", .list = true, .flag = "-i",
             .named = true, .usual = true, .required = true},
            {"events", VXM_TABLE_VALUE,
             "For each run, as in BIDS: onset and duration in seconds, trial_type, and perhaps modulation",
             .list = true, .named = true},
            {"confounds", VXM_TABLE_VALUE,
             "For each run, a row for each volume, such as the parameters of motion-correct", .list = true,
             .named = true},
            {"design", VXM_TABLE_VALUE,
             "Regressors of the task that are taken as they are, with a row for each volume. Columns without names are "
             "x1, x2 and so on",
             .list = true, .named = true},
            VXM_INPUT_SERIES_MASK,
            {0}},
    .outputs = (const vxm_param[]){{"model", VXM_RESULTS_VALUE,
                                    "Maps of the statistics and estimates, pictures, and the design", .list = true},
                                   {0}},
    .params =
        (const vxm_param[]){
            {"test", VXM_TEXT,
             "A sum of regressors, as 'a - b/2 - c/2'; or with commas between several, an F-test. It may be repeated. "
             "By default each condition",
             .role = VXM_CLAUSES, .metavar = "SUM"},
            VXM_PARAM_TR,
            {"smooth", VXM_NUMBER, "The full width at half maximum of a Gaussian that first smooths within the mask",
             "0", .most = 100, .unit = "mm", .metavar = "MM"},
            {"high-pass", VXM_NUMBER, "Drift is the cosines of longer periods than this; 0 for none", "128",
             .most = 1e6, .unit = "s", .metavar = "SECONDS"},
            {"polynomial", VXM_INTEGER, "Drift is a polynomial of this degree instead", .most = 10},
            {"derivatives", VXM_SWITCH, "Add each condition's derivative in time, as NAME_derivative",
             .default_value = "no"},
            {"by", VXM_TEXT, "The column of the events that names their conditions", "trial_type", .metavar = "COLUMN"},
            {"confound-columns", VXM_TEXT,
             "Their names, as 'trans_*,rot_*,csf'. By default the six of motion if there is a trans_x, and else all",
             .metavar = "NAMES"},
            {"runs", VXM_TEXT,
             "Of one image that holds several: their number, or their lengths. One file of events then counts from the "
             "image's start",
             .metavar = "N"},
            {"slice-time", VXM_NUMBER,
             "The time of the first volume on the events' clock; by default as slice-timing or the sidecar's StartTime "
             "says, or else 0",
             .most = 1e5, .unit = "s", .metavar = "SECONDS"},
            {"ar", VXM_INTEGER, "The order of the noise; by default enough for 8 s. 0 gives ordinary least squares",
             .most = REGRESS_MOST_ORDER},
            {"residuals", VXM_SWITCH, "Also give what ordinary least squares leaves of the series",
             .default_value = "no"},
            {"shuffles", VXM_INTEGER,
             "Permute so many times, with the unshuffled order; 1000 if only a kind of inference is given", .least = 2,
             .most = MOST_SHUFFLES, .flag = "-n"},
            {"voxel", VXM_SWITCH, "Voxelwise inference, which is the default with --shuffles", .flag = "-x"},
            {"extent", VXM_NUMBER, "Cluster extent, of voxels with z at or above this", .most = 30, .above_least = true,
             .flag = "-c", .metavar = "Z"},
            {"mass", VXM_NUMBER, "Cluster mass, likewise", .most = 30, .above_least = true, .flag = "-C",
             .metavar = "Z"},
            {"tfce", VXM_SWITCH, "Threshold-free cluster enhancement", .flag = "-T"},
            {"seed", VXM_INTEGER, "Another seed draws other shuffles", "0", .most = 0x1p53},
            {"extension", VXM_TEXT, "Of the images' files: .nii or .nii.gz", ".nii.gz", .metavar = "EXT"},
            {0}},
    .effect = VXM_CREATES,
    .own_grids = true,
    .any_type = true,
    .build = build_glm,
    .build_output = vxm_build_glm_output,
};
