/* BROCCOLI's GLM. The first level is glm, and the second is the fit of permute. */
#include "cli/compat/broccoli_model.h"
#include "io/text/design/design.h"

#include <string.h>

static const vxm_param flags[] = {
    {"-firstlevel", VXM_SWITCH, .help = "One subject's series, with drift and autoregressive noise"},
    {"-secondlevel", VXM_SWITCH, .help = "A volume for each subject, by ordinary least squares"},
    {"-design", VXM_IMAGE_VALUE, "For each run, a matrix with a row for each volume", .list = true, .metavar = "FILE"},
    {"-designfiles", VXM_IMAGE_VALUE, "For each run, a list of the regressors' files", .list = true, .metavar = "FILE"},
    {"-contrasts", VXM_TEXT, "A row of weights for each contrast", .metavar = "FILE"},
    {"-teststatistics", VXM_TEXT, "0 for t, 1 for one F-test of all contrasts [0]", .metavar = "N"},
    {"-mask", VXM_TEXT, "Fit only where this is not 0", .metavar = "FILE"},
    {"-contrastsonly", VXM_SWITCH, .help = "Write no betas and no scores"},
    {"-betasandcontrastsonly", VXM_SWITCH, .help = "Write no scores"},
    {"-regressmotion", VXM_TEXT, "Confounds, with a row for each volume of all runs", .metavar = "FILE"},
    {"-saveresidualvariance", VXM_SWITCH, .help = "Write IN_residualvariance"},
    {0}};

static const cli_space own_grid = {.suffix = ""};

static int wanted_maps(const cli_old_call *old)
{
    if (vxm_option(old->given, "-betasonly"))
        return CLI_BETAS;
    if (vxm_option(old->given, "-contrastsonly"))
        return CLI_COPES;
    return CLI_BETAS | CLI_COPES | (vxm_option(old->given, "-betasandcontrastsonly") ? 0 : CLI_SCORES);
}

static vxm_status save_if_asked(cli_old_call *old, vxm_volume *fit, const char *member, const char *name)
{
    if (!vxm_option(old->given, vxm_phrase_of("-save%s", name).text))
        return VXM_OK;
    VXM_TRY(cli_select(old, fit, member, &fit));
    return cli_save(old, *old->inputs.of, vxm_phrase_of("_%s", name).text, fit);
}

static vxm_status split_motion(cli_old_call *old, vxm_volume *const *series, int runs, vxm_text *confounds)
{
    const char *path = vxm_option(old->given, "-regressmotion");
    vxm_design motion = {0};
    int64_t row = 0;
    VXM_TRY(path ? vxm_design_read(&old->owner, (vxm_file_source){.path = path}, NULL, &motion) : VXM_OK);
    for (int run = 0; run < runs; row += series[run++]->info.size[VXM_T]) {
        confounds[run] = (vxm_text){.owner = &old->owner};
        for (int64_t i = row * motion.columns;
             i < VXM_MIN(row + series[run]->info.size[VXM_T], motion.rows) * motion.columns; i++)
            vxm_add_text(&confounds[run], "%.15e%s", motion.values[i], (i + 1) % motion.columns ? " " : "\n");
    }
    if (path && row != motion.rows)
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT, "%s has %d rows, but there are %d volumes", path, motion.rows,
                        (int)row);
    return VXM_OK;
}

static vxm_status fit_series(cli_old_call *old, const cli_model *model, vxm_volume *const *series, int runs)
{
    cli_arguments arguments = {.old = old};
    vxm_text confounds[CLI_MOST_RUNS];
    vxm_volume *mask, *fit;
    VXM_TRY(cli_open(old, cli_flag_or(old, "-mask", *old->inputs.of), CLI_TEXTS("time", "0"), &mask));
    VXM_TRY(vxm_option(old->given, "-mask") ? VXM_OK : cli_calc(old, "isfinite(a)", CLI_VOLUMES(mask), &mask));
    VXM_TRY(split_motion(old, series, runs, confounds));
    VXM_TRY(cli_pose_model(old, model, series, runs, mask, confounds, &arguments));
    cli_add_text(&arguments, "residuals", vxm_option(old->given, "-saveresiduals"));
    if (!model->has_events && !((*series)->info.time_step >= 0.01 && (*series)->info.time_step <= 100))
        cli_add_text(&arguments, "tr", "2"); /* on which nothing then depends */
    VXM_TRY(cli_apply(old, "glm", arguments.volumes, arguments.texts, &fit));
    VXM_TRY(cli_save_maps(old, model, fit, wanted_maps(old), "", &own_grid));
    VXM_TRY(vxm_option(old->given, "-savearparameters") ? cli_save_noise(old, fit, "", &own_grid) : VXM_OK);
    VXM_TRY(save_if_asked(old, fit, "residuals", "residuals"));
    VXM_TRY(save_if_asked(old, fit, "sigmasqr", "residualvariance"));
    return cli_save_designs(old, model, fit);
}

static vxm_status save_frames(cli_old_call *old, vxm_volume *fit, const char *member, const char *name)
{
    vxm_volume *map;
    VXM_TRY(cli_select(old, fit, member, &fit));
    for (int i = 0; i < fit->info.size[VXM_T]; i++) {
        VXM_TRY(cli_frame(old, fit, 0, i, &map));
        VXM_TRY(cli_save(old, *old->inputs.of, vxm_phrase_of("%s%04d", name, i + 1).text, map));
    }
    return VXM_OK;
}

static vxm_status fit_subjects(cli_old_call *old, const cli_model *model, vxm_volume *subjects)
{
    const int which = wanted_maps(old);
    vxm_text texts[2] = {{.owner = &old->owner}, {.owner = &old->owner}};
    vxm_volume *inputs[5] = {subjects, *model->designs}, *fit;
    for (const char *const *flag = CLI_TEXTS("-runs", "-regressmotion", "-regressglobalmean", "-saveresiduals",
                                             "-savearparameters", "-savedesignmatrix", "-saveoriginaldesignmatrix");
         *flag; flag++) {
        if (vxm_option(old->given, *flag))
            return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "GLM's %s is not implemented for -secondlevel", *flag);
    }
    for (int64_t i = 0; i < (int64_t)VXM_MAX(model->contrasts, 1) * model->regressors; i++)
        vxm_add_text(&texts[0], "%.15e%s", model->contrasts ? model->weights[i] : i == 0,
                     (i + 1) % model->regressors ? " " : "\n");
    for (int i = 0; i < model->contrasts; i++)
        vxm_add_text(&texts[1], "1 ");
    VXM_TRY(cli_wrap_text(old, cli_flag_or(old, "-contrasts", "the contrast"), &texts[0], &inputs[2]));
    VXM_TRY(model->is_f && model->contrasts ? cli_wrap_text(old, "the F-test", &texts[1], &inputs[3]) : VXM_OK);
    VXM_TRY(cli_apply(old, "permute", inputs,
                      CLI_TEXTS("design", "@1", "contrasts", "@2", "f-tests", inputs[3] ? "@3" : NULL, "mask",
                                vxm_option(old->given, "-mask"), "shuffles", "1", "save-fit", "yes", "intercept", "no",
                                "zeros", "data", "summary", "no", "randomise", "yes"),
                      &fit));
    VXM_TRY(which & CLI_BETAS ? save_frames(old, fit, "glm_pe", "_beta_regressor") : VXM_OK);
    VXM_TRY(which & CLI_COPES && !model->is_f ? save_frames(old, fit, "glm_cope", "_cope_contrast") : VXM_OK);
    VXM_TRY(cli_save_maps(old, model, fit, which & CLI_SCORES, "", &own_grid));
    return save_if_asked(old, fit, "glm_sigmasqr", "residualvariance");
}

static vxm_status run(cli_old_call *old)
{
    const char *contrasts = vxm_option(old->given, "-contrasts");
    const bool is_matrix = vxm_option(old->given, "-design"), first_level = vxm_option(old->given, "-firstlevel");
    double runs = 1, statistic = 0;
    vxm_volume *series[CLI_MOST_RUNS];
    cli_model model = {0};
    VXM_TRY(cli_number_flag(old, "-runs", 1, CLI_MOST_RUNS, true, &runs));
    VXM_TRY(cli_number_flag(old, "-teststatistics", 0, 1, true, &statistic));
    if (first_level == (vxm_option(old->given, "-secondlevel") != NULL) ||
        is_matrix == (vxm_option(old->given, "-designfiles") != NULL) || (!first_level && !is_matrix))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                        "give -firstlevel with one of -design and -designfiles, or -secondlevel with -design");
    if (old->inputs.count != 2 * runs)
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                        "each of %g runs needs one series and one design, but there are %d files", runs,
                        old->inputs.count);
    if (!contrasts && wanted_maps(old) != CLI_BETAS)
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "-contrasts is missing, which only -betasonly does without");
    model.is_f = statistic != 0;
    VXM_TRY(cli_read_model(old, old->inputs.of + (int)runs, (int)runs, is_matrix, contrasts, &model));
    int opened = 0;
    do
        VXM_TRY(cli_open(old, old->inputs.of[opened], NULL, &series[opened]));
    while (++opened < (int)runs);
    VXM_TRY(first_level ? fit_series(old, &model, series, opened) : fit_subjects(old, &model, *series));
    cli_finish_broccoli(old);
    return VXM_OK;
}

const cli_old_tool cli_glm = {
    CLI_BROCCOLI_TOOL("GLM", "IN -firstlevel -designfiles FILE -contrasts FILE",
                      "Fit a linear model, and write betas, contrasts and scores", 1, CLI_MOST_RUNS),
    {flags, cli_model_flags, cli_broccoli_flags},
    (const vxm_param[]){
        {"-autocorr", VXM_SWITCH, .help = "-firstlevel always whitens, and -secondlevel never"},
        {"-adddetrendingregressors", VXM_SWITCH, .help = "-firstlevel always has them, and -secondlevel never"},
        {0}},
    true,
    cli_translate_broccoli,
    run};
