/* The options of vxm_permute, and the rules between them. */
#include "base/os.h"
#include "ops/stats/permute/permute.h"

static const char *const names[] = {"design",
                                    "contrasts",
                                    "f-tests",
                                    "blocks",
                                    "effective-design",
                                    "shuffle-file",
                                    "one-sample",
                                    "demean",
                                    "f-only",
                                    "whole-blocks",
                                    "shuffles",
                                    "seed",
                                    "variance-smoothing",
                                    "voxel",
                                    "tfce",
                                    "tfce-2d",
                                    "extent",
                                    "mass",
                                    "f-extent",
                                    "f-mass",
                                    "tfce-height",
                                    "tfce-extent",
                                    "tfce-connectivity",
                                    "tfce-step",
                                    "tfce-exact",
                                    "two-sided",
                                    "across-contrasts",
                                    "uncorrected",
                                    "fdr",
                                    "alpha",
                                    "scores",
                                    "save-shuffles",
                                    "save-null",
                                    "save-fit",
                                    "summary",
                                    "extension",
                                    "count",
                                    VXM_RUN_OPTIONS,
                                    "zeros",
                                    "intercept",
                                    "as-given",
                                    "contrasts-by-name",
                                    "f-tests-by-name",
                                    "randomise",
                                    "broccoli",
                                    "shuffles-path",
                                    "maxima-path",
                                    VXM_READ_OPTIONS,
                                    NULL};

typedef struct parser {
    vxm_runtime *runtime;
    const char *const *given;
} parser;

/* These leave the value alone if the option is absent. */
static vxm_status take_integer(const parser *p, const char *name, int64_t least, int64_t most, int64_t *value)
{
    const char *text = vxm_option(p->given, name);
    return text ? vxm_parse_integer(p->runtime, name, text, least, most, value) : VXM_OK;
}

/* With `open`, the least is not allowed itself. */
static vxm_status take_number(const parser *p, const char *name, double least, bool open, double most, double *value)
{
    const char *text = vxm_option(p->given, name), *end;
    if (!text)
        return VXM_OK;
    *value = vxm_os_parse_number(text, &end);
    if (end == text || *end || !(*value >= least && *value <= most) || (open && *value == least))
        return VXM_FAIL(p->runtime, VXM_ERROR_USAGE,
                        "%s is '%s', but must be a number %s %g and up to %g, with a decimal point", name, text,
                        open ? "above" : "from", least, most);
    return VXM_OK;
}

static vxm_status take_switches(const parser *p, vxm_permute_options *w)
{
    const struct {
        const char *name;
        bool *on;
    } switches[] = {{"one-sample", &w->one_sample},
                    {"demean", &w->demean},
                    {"f-only", &w->f_only},
                    {"whole-blocks", &w->whole_blocks},
                    {"voxel", &w->infers[0][VXM_BY_VOXEL]},
                    {"tfce", &w->infers[0][VXM_BY_TFCE]},
                    {"two-sided", &w->two_sided},
                    {"across-contrasts", &w->across_contrasts},
                    {"uncorrected", &w->uncorrected},
                    {"scores", &w->scores},
                    {"save-shuffles", &w->save_shuffles},
                    {"save-null", &w->save_null},
                    {"save-fit", &w->save_fit},
                    {"summary", &w->summary},
                    {"count", &w->count_only},
                    {"force", &w->force},
                    {"dry-run", &w->dry_run},
                    {"as-given", &w->as_given},
                    {"contrasts-by-name", &w->contrasts_by_name},
                    {"f-tests-by-name", &w->f_tests_by_name},
                    {"randomise", &w->randomise},
                    {"broccoli", &w->broccoli}};
    for (int i = 0; i < VXM_COUNT(switches); i++)
        VXM_TRY(vxm_parse_switch(p->runtime, p->given, switches[i].name, switches[i].on));
    return VXM_OK;
}

static vxm_status take_defaults(const parser *p, vxm_permute_options *w)
{
    static const char *const meanings[] = {"data", "auto", "missing", NULL};
    const char *zeros = vxm_option(p->given, "zeros");
    w->old_command = w->randomise || w->broccoli;
    w->intercept = !w->old_command;
    w->voxel_by_default = !w->old_command && !vxm_option(p->given, "voxel");
    int meaning = w->old_command ? VXM_ZEROS_DATA : VXM_ZEROS_AUTO;
    if (zeros)
        VXM_TRY(vxm_parse_choice(p->runtime, "zeros", zeros, meanings, &meaning));
    w->zeros = (vxm_zeros)meaning;
    return vxm_parse_switch(p->runtime, p->given, "intercept", &w->intercept);
}

static vxm_status take_thresholds(const parser *p, vxm_permute_options *w)
{
    static const char *const given[2][2] = {{"extent", "mass"}, {"f-extent", "f-mass"}};
    for (int i = 0; i < 4; i++) {
        const char *name = given[i / 2][i % 2];
        const vxm_inference kind = i % 2 ? VXM_BY_MASS : VXM_BY_EXTENT;
        vxm_scoring *scoring = &w->scoring[i / 2][kind];
        *scoring = (vxm_scoring){kind, .neighbours = 26, .inclusive = !w->broccoli};
        VXM_TRY(take_number(p, name, w->randomise ? -1e30 : 0, !w->old_command, 1e30, &scoring->threshold));
        w->infers[i / 2][kind] = vxm_option(p->given, name) && (scoring->threshold > 0 || !w->randomise);
    }
    return VXM_OK;
}

static vxm_status take_tfce(const parser *p, vxm_permute_options *w)
{
    static const char *const settings[] = {"tfce-height", "tfce-extent", "tfce-connectivity", "tfce-step"};
    vxm_scoring tfce = {VXM_BY_TFCE, .neighbours = 6, .height_power = 2, .extent_power = 0.5, .step_count = 100};
    const char *neighbours = vxm_option(p->given, "tfce-connectivity");
    bool flat = false, exact = false;
    int choice = 0;
    VXM_TRY(vxm_parse_switch(p->runtime, p->given, "tfce-2d", &flat));
    VXM_TRY(vxm_parse_switch(p->runtime, p->given, "tfce-exact", &exact));
    VXM_TRY(take_number(p, "tfce-height", 0, false, VXM_MOST_HEIGHT_POWER, &tfce.height_power));
    VXM_TRY(take_number(p, "tfce-extent", 0, false, VXM_MOST_EXTENT_POWER, &tfce.extent_power));
    VXM_TRY(take_number(p, "tfce-step", 0, true, 1e30, &w->tfce_step));
    if (neighbours)
        VXM_TRY(vxm_parse_choice(p->runtime, "tfce-connectivity", neighbours,
                                 (const char *const[]){"6", "18", "26", NULL}, &choice));
    if (exact && w->tfce_step > 0)
        return VXM_FAIL(p->runtime, VXM_ERROR_USAGE,
                        "--tfce-exact takes no steps, but --tfce_D sets one. Keep one of them");
    w->infers[0][VXM_BY_TFCE] |= flat || exact;
    for (int i = 0; i < VXM_COUNT(settings); i++) {
        if (vxm_option(p->given, settings[i]) && (!w->infers[0][VXM_BY_TFCE] || (flat && i < 3)))
            VXM_WARN(p->runtime, "--tfce_%c has no effect %s", "HECD"[i], flat ? "with --T2" : "without -T");
    }
    tfce.neighbours = flat ? 26 : (int[]){6, 18, 26}[choice];
    tfce.height_power = flat ? 2 : tfce.height_power;
    tfce.extent_power = flat ? 1 : tfce.extent_power;
    tfce.step_count = exact ? 0 : w->tfce_step > 0 ? 1 : tfce.step_count;
    tfce.steps = w->tfce_step > 0 ? &w->tfce_step : NULL;
    w->scoring[0][VXM_BY_TFCE] = w->scoring[1][VXM_BY_TFCE] = tfce;
    return VXM_OK;
}

static vxm_status check_rules(vxm_runtime *runtime, const char *const *given, const vxm_permute_options *w)
{
    const bool has_f = w->f_tests || (w->broccoli && w->f_only);
    const bool shuffles_chosen = w->blocks || w->effective_design || vxm_option(given, "seed");
    const struct {
        bool broken;
        const char *message;
    } rules[] = {
        {!w->design && !w->one_sample, "give a design with -d and its contrasts with -t; or -1 to test the mean"},
        {w->design && !w->contrasts, "the design needs contrasts. Give them with -t"},
        {w->demean && !w->design, "-D removes the mean that -1 would test. Keep one of them"},
        {w->f_only && !has_f, "--fonly needs F-tests. Give them with -f"},
        {w->whole_blocks && !w->blocks, "--permuteBlocks needs blocks. Give them with -e"},
        {w->shuffle_file && shuffles_chosen,
         "the file of shuffles leaves nothing to -e, --effective_design or --seed. Leave those out"},
        {!vxm_ends_with(w->extension, ".nii") && !vxm_ends_with(w->extension, ".nii.gz"),
         "the images are NIfTI, so the extension must be .nii or .nii.gz"}};
    for (int i = 0; i < VXM_COUNT(rules); i++) {
        if (rules[i].broken)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s", rules[i].message);
    }
    if (!has_f && (w->infers[1][VXM_BY_EXTENT] || w->infers[1][VXM_BY_MASS]))
        VXM_WARN(runtime, "-F and -S are for F-tests, and have no effect without -f");
    if (w->f_only && (w->infers[0][VXM_BY_EXTENT] || w->infers[0][VXM_BY_MASS] || w->variance_smoothing > 0))
        VXM_WARN(runtime, "-c, -C and -v are for t contrasts, and have no effect with --fonly");
    if (w->uncorrected && !w->infers[0][VXM_BY_VOXEL] && !w->infers[0][VXM_BY_TFCE])
        VXM_WARN(runtime, "--uncorrp is for voxels and TFCE, and has no effect without -x or -T");
    return VXM_OK;
}

vxm_status vxm_read_permute_options(vxm_runtime *runtime, const char *const *given, vxm_permute_options *w)
{
    static const char *const rates[] = {"no", "bh", "by", "yes", NULL};
    const parser p = {runtime, given};
    const char *extension = vxm_option(given, "extension");
    int rate = 0;
    VXM_TRY(vxm_check_options(runtime, "permute", given, names));
    *w = (vxm_permute_options){.design = vxm_option(given, "design"),
                               .contrasts = vxm_option(given, "contrasts"),
                               .f_tests = vxm_option(given, "f-tests"),
                               .blocks = vxm_option(given, "blocks"),
                               .effective_design = vxm_option(given, "effective-design"),
                               .shuffle_file = vxm_option(given, "shuffle-file"),
                               .shuffles = vxm_option(given, "shuffle-file") ? 0 : 5000,
                               .alpha = 0.05,
                               .share.parts = 1,
                               .summary = true,
                               .extension = extension ? extension : ".nii.gz",
                               .shuffles_path = vxm_option(given, "shuffles-path"),
                               .maxima_path = vxm_option(given, "maxima-path")};
    VXM_TRY(take_switches(&p, w));
    VXM_TRY(take_defaults(&p, w));
    VXM_TRY(vxm_parse_share(runtime, given, &w->share));
    VXM_TRY(take_integer(&p, "shuffles", 0, VXM_MOST_SHUFFLES, &w->shuffles));
    VXM_TRY(take_integer(&p, "seed", INT32_MIN, (int64_t)1 << 53, &w->seed));
    VXM_TRY(take_number(&p, "variance-smoothing", 0, false, 1000, &w->variance_smoothing));
    VXM_TRY(take_number(&p, "alpha", 0, true, 1, &w->alpha));
    VXM_TRY(take_thresholds(&p, w));
    VXM_TRY(take_tfce(&p, w));
    if (vxm_option(given, "fdr"))
        VXM_TRY(vxm_parse_choice(runtime, "fdr", vxm_option(given, "fdr"), rates, &rate));
    w->fdr = rate > VXM_FDR_BY ? VXM_FDR_BH : (vxm_fdr)rate;
    w->infers[0][VXM_BY_VOXEL] |= w->fdr && !w->infers[0][VXM_BY_TFCE];
    w->infers[1][VXM_BY_VOXEL] = w->infers[0][VXM_BY_VOXEL];
    w->infers[1][VXM_BY_TFCE] = w->infers[0][VXM_BY_TFCE];
    return check_rules(runtime, given, w);
}
