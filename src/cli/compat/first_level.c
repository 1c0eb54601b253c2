/* BROCCOLI's FirstLevelAnalysis. The model is fitted on the grid of the first run, and its maps are then resampled
 * once. */
#include "cli/compat/broccoli_model.h"
#include "ops/fmri/series.h"

#include <math.h>
#include <string.h>

#define SIGMA_PER_FWHM 0.42466
enum { IN_MNI, IN_T1, IN_EPI, SPACES };

/* clang-format off */
#define SAVE(name, text) {"-save" name, VXM_SWITCH, .help = "Write " text}
/* clang-format on */
static const vxm_param flags[] = {
    CLI_UNUSED_COUNT("-iterationslinear"),
    CLI_UNUSED_COUNT("-iterationsmc"),
    {"-iterationsnonlinear", VXM_TEXT, "0 leaves out the non-linear fit; any other number runs it", .metavar = "N"},
    {"-sigma", VXM_TEXT, "Five times register's stiffness [5]", .metavar = "S"},
    {"-zcutt1", VXM_TEXT, "Shifts the resized T1, which the saved matrices refer to [0]", .metavar = "MM"},
    {"-zcutepi", VXM_TEXT, "Likewise the series [0]", .metavar = "MM"},
    {"-noslicetimingcorrection", VXM_SWITCH, .help = "Leave that out"},
    {"-nomotioncorrection", VXM_SWITCH, .help = "Leave that out"},
    {"-nosmoothing", VXM_SWITCH, .help = "Leave that out"},
    {"-smoothing", VXM_TEXT, "The full width at half maximum [6]", .alias = "smooth", .metavar = "MM"},
    {"-preprocessingonly", VXM_SWITCH, .help = "In place of the two files: fit nothing, and write IN_preprocessed_mni"},
    {"-regressonly", VXM_SWITCH, .help = "In place of the two files: remove the nuisance, and write IN_residuals_mni"},
    {"-rawdesignmatrix", VXM_SWITCH, .help = "REGRESSORS is a matrix with a row for each volume"},
    {"-regressmotion", VXM_SWITCH, .help = "Add the motion parameters as confounds"},
    {"-mask", VXM_TEXT, "A mask in the template's space", .metavar = "FILE"},
    {"-permute", VXM_SWITCH, .help = "Write corrected 1-p as IN_pvalues"},
    {"-permutations", VXM_TEXT, "[1000]", .alias = "shuffles", .metavar = "N"},
    {"-inferencemode", VXM_TEXT, "0 voxel, 1 cluster extent, 2 cluster mass, 3 TFCE [1]", .metavar = "N"},
    {"-cdt", VXM_TEXT, "The z that forms clusters [2.5]", .alias = "extent", .metavar = "Z"},
    SAVE("transformations", "the three affine matrices"),
    SAVE("t1interpolated", "the T1, resized to the template's grid"),
    SAVE("t1alignedlinear", "the T1 after the affine fit"),
    SAVE("t1alignednonlinear", "the T1 after the non-linear one"),
    SAVE("epialignedt1", "the mean volume on the T1"),
    SAVE("epialignedmni", "the mean volume on the template"),
    SAVE("allaligned", "those five"),
    SAVE("slicetimingcorrected", "the series after that step"),
    SAVE("motioncorrected", "the series after that step"),
    SAVE("smoothed", "the series after that step"),
    SAVE("allpreprocessed", "those three"),
    SAVE("motionparameters", "IN_motionparameters.1D"),
    SAVE("epimask", "the mask"),
    SAVE("mnimask", "the mask, on the template"),
    SAVE("activityepi", "the maps on the series' grid too"),
    SAVE("activityt1", "the maps on the T1 too"),
    SAVE("residualsmni", "the residuals on the template"),
    SAVE("arparameterst1", "the noise's coefficients on the T1"),
    SAVE("arparametersmni", "them on the template"),
    SAVE("unwhitenedresults", "the maps of ordinary least squares too"),
    SAVE("all", "everything"),
    {0}};

typedef struct analysis {
    cli_old_call *old;
    cli_subject subject;
    cli_model model;
    cli_space spaces[SPACES];
    vxm_text motion[CLI_MOST_RUNS];
    const char *anatomy; /* its path */
    double smoothing, cuts[2];
    bool deforms;
} analysis;

static bool has(const analysis *a, const char *flag)
{
    return vxm_option(a->old->given, flag);
}

/* `group` is the flag that includes it; or NULL. */
static bool saves(const analysis *a, const char *name, const char *group)
{
    return has(a, vxm_phrase_of("-save%s", name).text) || has(a, "-saveall") || (group && has(a, group));
}

/* With -output, names also say which input they are of. */
static const char *suffix_for(const analysis *a, const char *kind, const char *suffix)
{
    return has(a, "-output") ? cli_format(a->old->call, "_%s%s", kind, suffix) : suffix;
}

static vxm_status open_run(analysis *a, int run)
{
    cli_old_call *old = a->old;
    cli_subject *s = &a->subject;
    vxm_sidecar sidecar;
    VXM_TRY(cli_open(old, old->inputs.of[run], NULL, &s->raw[run]));
    VXM_TRY(vxm_find_sidecar(&old->owner, old->inputs.of[run], "Repair it", &sidecar));
    s->timed[run] = s->raw[run];
    if (has(a, "-noslicetimingcorrection"))
        return VXM_OK;
    if (has(a, "-slicepattern") || has(a, "-slicecustom") || vxm_metadata_of(&s->raw[run]->info)->slice_count ||
        vxm_sidecar_field(&sidecar, "SliceTiming"))
        return cli_correct_timing(old, s->raw[run], &s->timed[run]);
    VXM_WARN(
        old->runtime,
        "nothing says when the slices of %s were taken, so their timing is left. Give -slicepattern or -slicecustom",
        old->inputs.of[run]);
    return VXM_OK;
}

/* All runs as one series. */
static vxm_status join_runs(const analysis *a, vxm_volume *const *runs, vxm_volume **series)
{
    *series = *runs;
    for (int run = 1; run < a->subject.runs; run++)
        VXM_TRY(cli_apply(a->old, "stack", CLI_VOLUMES(*series, runs[run]), CLI_TEXTS("axis", "t"), series));
    return VXM_OK;
}

static vxm_status save_series(analysis *a)
{
    cli_old_call *old = a->old;
    const cli_subject *s = &a->subject;
    const char *input = *old->inputs.of, *group = "-saveallpreprocessed";
    vxm_text all = {.owner = &old->owner};
    vxm_phrase sigma = {{0}};
    vxm_volume *series;
    for (int run = 0; run < s->runs && s->motion[run]; run++) {
        a->motion[run].owner = &old->owner;
        VXM_TRY(cli_print_motion(old, s->motion[run], &a->motion[run]));
        vxm_add_text(&all, "%.*s", (int)a->motion[run].length, a->motion[run].characters);
    }
    VXM_TRY(all.length && saves(a, "motionparameters", NULL) ? cli_save_text(old, input, "_motionparameters.1D", &all)
                                                             : VXM_OK);
    if (saves(a, "slicetimingcorrected", group)) {
        VXM_TRY(join_runs(a, s->timed, &series));
        VXM_TRY(cli_save(old, input, "_slice_timing_corrected", series));
    }
    VXM_TRY(join_runs(a, s->corrected, &series));
    VXM_TRY(saves(a, "motioncorrected", group) ? cli_save(old, input, "_motion_corrected", series) : VXM_OK);
    for (int axis = 0; axis < 3; axis++)
        vxm_append(sigma.text, sizeof sigma.text, "%s%.9g", axis ? "," : "",
                   SIGMA_PER_FWHM * a->smoothing / fmax(vxm_side_in_mm(&series->info, axis), 0.01));
    VXM_TRY(a->smoothing > 0 ? cli_apply(old, "gaussian", CLI_VOLUMES(series), CLI_TEXTS("sigma", sigma.text), &series)
                             : VXM_OK);
    VXM_TRY(saves(a, "smoothed", group) ? cli_save(old, input, "_smoothed", series) : VXM_OK);
    if (!has(a, "-preprocessingonly"))
        return VXM_OK;
    VXM_TRY(saves(a, "activityepi", NULL) ? cli_save(old, input, "_preprocessed", series) : VXM_OK);
    VXM_TRY(cli_warp(old, series, s->atlas, s->transforms, "linear", &series));
    return cli_save(old, input, "_preprocessed_mni", series);
}

static vxm_status save_matrices(const analysis *a, vxm_volume *affine)
{
    cli_old_call *old = a->old;
    const cli_subject *s = &a->subject;
    vxm_affine to_atlas, to_brain;
    VXM_TRY(vxm_read_transform(affine, (double *)&to_atlas));
    VXM_TRY(vxm_read_transform(s->transforms[1], (double *)&to_brain));
    const vxm_affine both = vxm_compose(&to_brain, &to_atlas);
    VXM_TRY(cli_save_matrix(old, a->anatomy, "_affinematrix_t1_mni.txt", s->brain, s->atlas, &to_atlas, a->cuts[0]));
    VXM_TRY(
        cli_save_matrix(old, *old->inputs.of, "_affinematrix_epi_t1.txt", s->mean, s->brain, &to_brain, a->cuts[1]));
    return cli_save_matrix(old, *old->inputs.of, "_affinematrix_epi_mni.txt", s->mean, s->atlas, &both, a->cuts[1]);
}

static vxm_status save_alignments(const analysis *a)
{
    cli_old_call *old = a->old;
    const cli_subject *s = &a->subject;
    const char *input = *old->inputs.of, *group = "-saveallaligned";
    vxm_volume *linear = s->to_atlas, *affine, *moved;
    VXM_TRY(a->deforms
                ? cli_apply(old, "register", CLI_VOLUMES(s->brain, s->atlas), CLI_TEXTS("model", "affine"), &linear)
                : VXM_OK);
    VXM_TRY(cli_select(old, linear, "transform", &affine));
    VXM_TRY(saves(a, "transformations", NULL) ? save_matrices(a, affine) : VXM_OK);
    if (saves(a, "t1interpolated", group))
        VXM_TRY(
            cli_save_resized(old, a->anatomy, suffix_for(a, "t1", "_interpolated"), s->brain, s->atlas, a->cuts[0]));
    if (saves(a, "t1alignedlinear", group))
        VXM_TRY(cli_save(old, a->anatomy, suffix_for(a, "t1", "_aligned_mni_linear"), linear));
    if (saves(a, "t1alignednonlinear", group) && a->deforms)
        VXM_TRY(cli_save(old, a->anatomy, suffix_for(a, "t1", "_aligned_mni_nonlinear"), s->to_atlas));
    if (saves(a, "epialignedt1", group))
        VXM_TRY(cli_save(old, input, suffix_for(a, "epi", "_aligned_t1"), s->to_brain));
    for (int i = 0; i <= a->deforms && saves(a, "epialignedmni", group); i++) {
        VXM_TRY(cli_warp(old, s->mean, s->atlas, CLI_VOLUMES(i ? s->transforms[0] : affine, s->transforms[1]), "linear",
                         &moved));
        VXM_TRY(
            cli_save(old, input, suffix_for(a, "epi", i ? "_aligned_mni_nonlinear" : "_aligned_mni_linear"), moved));
    }
    return VXM_OK;
}

/* The template's brain or the user's mask, on the runs' grid. */
static vxm_status find_mask(const analysis *a, vxm_volume **mask)
{
    cli_old_call *old = a->old;
    const cli_subject *s = &a->subject;
    vxm_volume *back[3] = {0};
    *mask = s->atlas;
    VXM_TRY(has(a, "-mask") ? cli_open(old, vxm_option(old->given, "-mask"), NULL, mask) : VXM_OK);
    VXM_TRY(cli_calc(old, "abs(a) > 0", CLI_VOLUMES(*mask), mask));
    VXM_TRY(cli_select(old, s->to_brain, "inverse", &back[0]));
    VXM_TRY(cli_select(old, s->to_atlas, "inverse", &back[1]));
    VXM_TRY(cli_warp(old, *mask, s->mean, back, "nearest", mask));
    return vxm_keep(*mask);
}

static vxm_status save_member(const analysis *a, vxm_volume *fit, const char *member, cli_space space,
                              const char *suffix)
{
    space.suffix = "";
    VXM_TRY(cli_select(a->old, fit, member, &fit));
    return cli_save_in(a->old, &space, suffix, fit);
}

static vxm_status save_fit(const analysis *a, vxm_volume *fit, const char *inference, const char *infix)
{
    const bool activity[] = {true, saves(a, "activityt1", NULL), saves(a, "activityepi", NULL)};
    const bool noise[] = {saves(a, "arparametersmni", NULL), saves(a, "arparameterst1", NULL),
                          saves(a, "arparameters", NULL)};
    for (int i = 0; i < SPACES; i++) {
        const cli_space *space = &a->spaces[i];
        VXM_TRY(activity[i]
                    ? cli_save_maps(a->old, &a->model, fit,
                                    CLI_BETAS | CLI_COPES | (has(a, "-betasonly") ? 0 : CLI_SCORES), infix, space)
                    : VXM_OK);
        VXM_TRY(noise[i] && !*infix ? cli_save_noise(a->old, fit, "_estimates", space) : VXM_OK);
        for (int test = 1; test <= a->model.contrasts && inference && activity[i]; test++)
            VXM_TRY(save_member(a, fit, vxm_phrase_of("%s_corrp_tstat%d", inference, test).text, *space,
                                vxm_phrase_of("_pvalues_contrast%04d%s", test, space->suffix).text));
    }
    return VXM_OK;
}

static vxm_status fit_model(const analysis *a, int mode)
{
    static const char *const kinds[][2] = {
        {"voxel", "vox"}, {"extent", "clustere"}, {"mass", "clusterm"}, {"tfce", "tfce"}};
    cli_old_call *old = a->old;
    const bool in_mni = has(a, "-regressonly") || saves(a, "residualsmni", NULL), permutes = has(a, "-permute");
    cli_arguments arguments = {.old = old};
    vxm_volume *mask, *fit;
    VXM_TRY(find_mask(a, &mask));
    VXM_TRY(cli_pose_model(old, &a->model, a->subject.corrected, a->subject.runs, mask,
                           has(a, "-regressmotion") ? a->motion : NULL, &arguments));
    cli_add_text(&arguments, "smooth", cli_format(old->call, "%.9g", a->smoothing));
    cli_arguments unwhitened = arguments;
    cli_add_text(&arguments, "residuals", in_mni || saves(a, "residuals", NULL) ? "yes" : NULL);
    cli_add_text(&arguments, kinds[mode][0], !permutes ? NULL : mode % 3 ? cli_flag_or(old, "-cdt", "2.5") : "yes");
    cli_add_text(&arguments, "shuffles", permutes ? vxm_option(old->given, "-permutations") : NULL);
    VXM_TRY(cli_apply(old, "glm", arguments.volumes, arguments.texts, &fit));
    VXM_TRY(save_fit(a, fit, permutes ? kinds[mode][1] : NULL, ""));
    VXM_TRY(cli_save_designs(old, &a->model, fit));
    VXM_TRY(saves(a, "epimask", NULL) ? save_member(a, fit, "mask", a->spaces[IN_EPI], suffix_for(a, "epi", "_mask"))
                                      : VXM_OK);
    VXM_TRY(saves(a, "mnimask", NULL) ? save_member(a, fit, "mask", a->spaces[IN_MNI], "_mask_mni") : VXM_OK);
    VXM_TRY(saves(a, "residuals", NULL) ? save_member(a, fit, "residuals", a->spaces[IN_EPI], "_residuals") : VXM_OK);
    VXM_TRY(in_mni ? save_member(a, fit, "residuals", a->spaces[IN_MNI], "_residuals_mni") : VXM_OK);
    if (!saves(a, "unwhitenedresults", NULL) || !a->model.regressors)
        return VXM_OK;
    cli_set_text(&unwhitened, "ar", "0");
    VXM_TRY(cli_apply(old, "glm", unwhitened.volumes, unwhitened.texts, &fit));
    return save_fit(a, fit, NULL, "_no_whitening");
}

static vxm_status run(cli_old_call *old)
{
    analysis own = {old, .smoothing = 6}, *a = &own;
    cli_subject *s = &a->subject;
    const bool fits = !has(a, "-preprocessingonly") && !has(a, "-regressonly");
    const char *const *files = old->inputs.of, *stiffness;
    double runs = 1, nonlinear = 1, mode = 1;
    VXM_TRY(cli_number_flag(old, "-runs", 1, CLI_MOST_RUNS, true, &runs));
    VXM_TRY(cli_number_flag(old, "-iterationsnonlinear", 0, 1e6, true, &nonlinear));
    VXM_TRY(cli_number_flag(old, "-inferencemode", 0, 3, true, &mode));
    VXM_TRY(cli_number_flag(old, "-smoothing", 0, 100, false, &a->smoothing));
    VXM_TRY(cli_number_flag(old, "-zcutt1", -1e4, 1e4, false, &a->cuts[0]));
    VXM_TRY(cli_number_flag(old, "-zcutepi", -1e4, 1e4, false, &a->cuts[1]));
    VXM_TRY(cli_stiffness(old, &stiffness));
    s->runs = (int)runs;
    a->deforms = nonlinear > 0;
    a->smoothing *= !has(a, "-nosmoothing");
    if (old->inputs.count != (fits ? 2 * s->runs + 3 : s->runs + 2))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                        "there are %d files, but it takes each run, the T1 and the template%s", old->inputs.count,
                        fits ? ", each run's regressors and the contrasts" : " alone");
    if (has(a, "-regressmotion") && has(a, "-nomotioncorrection"))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                        "-regressmotion needs the motion that -nomotioncorrection leaves out");
    VXM_TRY(fits ? cli_read_model(old, files + s->runs + 2, s->runs, has(a, "-rawdesignmatrix"), files[2 * s->runs + 2],
                                  &a->model)
                 : VXM_OK);
    VXM_TRY(cli_open(old, a->anatomy = files[s->runs], NULL, &s->brain));
    VXM_TRY(cli_open(old, files[s->runs + 1], NULL, &s->atlas));
    for (int i = 0; i < s->runs; i++)
        VXM_TRY(open_run(a, i));
    VXM_TRY(cli_correct_runs(old, s, !has(a, "-nomotioncorrection")));
    VXM_TRY(cli_register_brain(old, s, a->deforms ? "nonlinear" : "affine", a->deforms ? stiffness : NULL));
    VXM_TRY(cli_register_runs(old, s));
    a->spaces[IN_MNI] = (cli_space){"_MNI", s->atlas, {s->transforms[0], s->transforms[1]}};
    a->spaces[IN_T1] = (cli_space){"_T1", s->brain, {s->transforms[1]}};
    a->spaces[IN_EPI] = (cli_space){.suffix = "_EPI"};
    VXM_TRY(save_series(a));
    VXM_TRY(save_alignments(a));
    VXM_TRY(has(a, "-preprocessingonly") ? VXM_OK : fit_model(a, (int)mode));
    cli_finish_broccoli(old);
    return VXM_OK;
}

const cli_old_tool cli_first_level = {
    CLI_BROCCOLI_TOOL("FirstLevelAnalysis", "IN T1 MNI REGRESSORS CONTRASTS",
                      "From a raw series and a brain without skull to maps in the template's space", 3,
                      2 * CLI_MOST_RUNS + 3),
    {flags, cli_model_flags, cli_slice_flags, cli_broccoli_flags},
    (const vxm_param[]){
        {"-bayesian", VXM_SWITCH, .help = "there is no Gibbs sampler; -permute gives corrected p-values"},
        {"-iterationsmcmc", VXM_TEXT, .help = "there is no Gibbs sampler"},
        {"-savecompact", VXM_SWITCH, .help = "each map has a file of its own"},
        {"-lowestscalet1", VXM_TEXT, "the levels follow from the images' sizes", .default_value = "4"},
        {"-lowestscaleepi", VXM_TEXT, "the levels follow from the images' sizes", .default_value = "4"},
        {0}},
    true,
    cli_translate_broccoli,
    run};
