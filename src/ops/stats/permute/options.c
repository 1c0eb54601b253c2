/* The options of permute, and the rules between them. */
#include "engine/graph/deferred.h"
#include "ops/stats/permute/permute.h"

#include <string.h>

static bool is_given(const vxm_args *args, const char *name)
{
    return vxm_arg_of(args, name)->given;
}

static vxm_status take_text(vxm_owner *owner, const vxm_args *args, const char *name, const char **text)
{
    const char *given = vxm_arg_of(args, name)->text;
    return given ? vxm_own_text(owner, (char **)text, "%s", given) : VXM_OK;
}

/* The tests and the names of the outputs follow from the tables, so those cannot wait for a job. */
static vxm_status take_tables(vxm_owner *owner, const vxm_args *args, vxm_permute_options *w)
{
    const struct {
        const char *name;
        vxm_file_source *file;
    } tables[] = {{"design", &w->design},
                  {"contrasts", &w->contrasts},
                  {"f-tests", &w->f_tests},
                  {"table", &w->table},
                  {"variance-groups", &w->variance_groups},
                  {"blocks", &w->blocks},
                  {"effective-design", &w->effective_design},
                  {"shuffle-file", &w->shuffle_file}};
    for (int i = 0; i < VXM_COUNT(tables); i++) {
        const vxm_arg *arg = vxm_arg_of(args, tables[i].name);
        if (arg->node && (args->planning || !vxm_is_stored(arg->node)))
            return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                            "permute needs its tables before any work starts, but one is the result of a step. Write "
                            "that to a file first");
        if (arg->given)
            VXM_TRY(vxm_arg_file(owner, arg, tables[i].file));
    }
    return VXM_OK;
}

static void take_switches(const vxm_args *args, vxm_permute_options *w)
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
                    {"tail", &w->tail},
                    {"finishing", &w->finishing},
                    {"as-given", &w->as_given},
                    {"contrasts-by-name", &w->contrasts_by_name},
                    {"f-tests-by-name", &w->f_tests_by_name},
                    {"randomise", &w->randomise},
                    {"broccoli", &w->broccoli}};
    for (int i = 0; i < VXM_COUNT(switches); i++)
        *switches[i].on = vxm_arg_choice(args, switches[i].name);
}

static void take_defaults(const vxm_args *args, vxm_permute_options *w)
{
    w->old_command = w->randomise || w->broccoli;
    w->one_sample_stated = is_given(args, "one-sample");
    w->finds_variance_groups = !w->old_command && !w->variance_groups.path && w->variance_smoothing == 0 &&
                               !vxm_arg_choice(args, "equal-variances");
    w->intercept_stated = is_given(args, "intercept");
    w->intercept = w->intercept_stated ? vxm_arg_choice(args, "intercept") : !w->old_command;
    w->voxel_by_default = !w->old_command && !is_given(args, "voxel");
    w->zeros = w->old_command && !is_given(args, "zeros") ? VXM_ZEROS_DATA : (vxm_zeros)vxm_arg_choice(args, "zeros");
    if (w->shuffle_file.path && !is_given(args, "shuffles"))
        w->shuffles = 0;
}

static vxm_status take_voxelwise(vxm_owner *owner, const vxm_args *args, vxm_permute_options *w)
{
    const char *list = vxm_arg_of(args, "voxelwise-columns")->text;
    w->missing_share = vxm_arg_or(args, "allow-missing", 0);
    w->combining = is_given(args, "combine")               ? (voxelwise_combining)vxm_arg_choice(args, "combine")
                   : vxm_arg_of(args, "modalities")->count ? VOXELWISE_FISHER
                                                           : VOXELWISE_ALONE;
    VXM_NEW(owner, w->regressor_columns, VOXELWISE_MOST_COLUMNS);
    for (; list && *(list += strspn(list, ", ")); list += strcspn(list, ", ")) {
        if (w->regressor_count == VOXELWISE_MOST_COLUMNS)
            return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "--voxelwise-columns passes the limit of %d",
                            VOXELWISE_MOST_COLUMNS);
        VXM_TRY(vxm_own_text(owner, (char **)&w->regressor_columns[w->regressor_count++], "%.*s",
                             (int)strcspn(list, ", "), list));
    }
    return VXM_OK;
}

static vxm_status take_thresholds(vxm_runtime *runtime, const vxm_args *args, vxm_permute_options *w)
{
    static const char *const names[2][2] = {{"extent", "mass"}, {"f-extent", "f-mass"}};
    for (int i = 0; i < 4; i++) {
        const char *name = names[i / 2][i % 2];
        const vxm_arg *arg = vxm_arg_of(args, name);
        const vxm_inference kind = i % 2 ? VXM_BY_MASS : VXM_BY_EXTENT;
        const double threshold = arg->value[0];
        if (arg->given && !w->randomise && (threshold < 0 || (threshold == 0 && !w->broccoli)))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--%s is '%s', but must be a number above 0", name, arg->text);
        w->scoring[i / 2][kind] =
            (vxm_scoring){kind, .neighbours = 26, .threshold = threshold, .inclusive = !w->broccoli};
        w->infers[i / 2][kind] = arg->given && (threshold > 0 || !w->randomise);
    }
    return VXM_OK;
}

static vxm_status take_tfce(vxm_runtime *runtime, const vxm_args *args, vxm_permute_options *w)
{
    static const char *const settings[] = {"tfce-height", "tfce-extent", "tfce-connectivity", "tfce-step"};
    const bool flat = vxm_arg_choice(args, "tfce-2d"), exact = vxm_arg_choice(args, "tfce-exact");
    vxm_scoring tfce = {VXM_BY_TFCE, .step_count = exact ? 0 : 100};
    w->tfce_step = vxm_arg_or(args, "tfce-step", 0);
    if (exact && w->tfce_step > 0)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "--tfce-exact takes no steps, but --tfce-step sets one. Keep one of them");
    w->infers[0][VXM_BY_TFCE] |= flat || exact;
    for (int i = 0; i < VXM_COUNT(settings); i++) {
        if (is_given(args, settings[i]) && (!w->infers[0][VXM_BY_TFCE] || (flat && i < 3)))
            VXM_WARN(runtime, "--%s has no effect %s", settings[i], flat ? "with --tfce-2d" : "without --tfce");
    }
    tfce.neighbours = flat ? 26 : (int[]){6, 18, 26}[vxm_arg_choice(args, "tfce-connectivity")];
    tfce.height_power = flat ? 2 : vxm_arg_or(args, "tfce-height", 0);
    tfce.extent_power = flat ? 1 : vxm_arg_or(args, "tfce-extent", 0);
    if (w->tfce_step > 0) {
        tfce.step_count = 1;
        tfce.steps = &w->tfce_step;
    }
    w->scoring[0][VXM_BY_TFCE] = w->scoring[1][VXM_BY_TFCE] = tfce;
    return VXM_OK;
}

static vxm_status check_rules(vxm_runtime *runtime, const vxm_args *args, const vxm_permute_options *w)
{
    const bool has_f = w->f_tests.path || (w->broccoli && w->f_only) || w->table.path;
    const bool has_families = is_given(args, "families"), has_model = is_given(args, "model"),
               has_test = is_given(args, "test");
    const bool shuffles_chosen = w->blocks.path || has_families || w->effective_design.path || is_given(args, "seed");
    const struct {
        bool broken;
        const char *message;
    } rules[] = {
        {!w->table.path && (has_model || has_test || has_families),
         "--model, --test and --families name columns. Give their file with --table"},
        {w->table.path && (!has_model || !has_test),
         "--table needs a model and a test, as in --model 'group + age' --test 'group: patient - control'"},
        {w->table.path &&
             (w->design.path || w->contrasts.path || w->f_tests.path || w->f_only || w->demean || w->intercept_stated),
         "--model and --test make the design and the tests, so leave out --design, --contrasts, --f-tests, --f-only, "
         "--demean and --intercept"},
        {has_families && (w->blocks.path || w->whole_blocks),
         "--families makes the blocks, so leave out --blocks and --whole-blocks"},
        {w->variance_groups.path && (w->variance_smoothing > 0 || vxm_arg_choice(args, "equal-variances")),
         "--variance-groups goes with neither --variance-smoothing nor --equal-variances"},
        {(w->regressor_count || w->missing_share > 0 || w->combining) &&
             (w->variance_groups.path || w->variance_smoothing > 0),
         "voxelwise regressors, missing subjects and combinations go with neither --variance-groups nor "
         "--variance-smoothing. Unequal variances are still found, and allowed for"},
        {w->regressor_count && !w->design.path && !w->table.path,
         "--voxelwise replaces columns of a design. Give one with --design, or give --table"},
        {vxm_arg_of(args, "modalities")->count && !w->combining,
         "--modalities are tested together, so --combine cannot be no. Run each alone instead"},
        {vxm_arg_of(args, "modalities")->count && w->save_fit,
         "--save-fit is for one modality. Run each alone for its fit"},
        {w->combining && (w->infers[1][VXM_BY_EXTENT] || w->infers[1][VXM_BY_MASS]),
         "a combination is a map of z, so give its cluster threshold with --extent or --mass"},
        {!w->design.path && !w->table.path && !w->one_sample,
         "give --design and --contrasts; or --table, --model and --test; or --one-sample to test the mean"},
        {w->design.path && !w->contrasts.path, "the design needs contrasts. Give them with --contrasts"},
        {w->demean && !w->design.path, "--demean removes the mean that --one-sample would test. Keep one of them"},
        {w->f_only && !has_f, "--f-only needs F-tests. Give them with --f-tests"},
        {w->whole_blocks && !w->blocks.path, "--whole-blocks needs blocks. Give them with --blocks"},
        {w->shuffle_file.path && shuffles_chosen,
         "the file of shuffles leaves nothing to --blocks, --effective-design or --seed. Leave those out"},
        {!vxm_ends_with(w->extension, ".nii") && !vxm_ends_with(w->extension, ".nii.gz"),
         "the images are NIfTI, so the extension must be .nii or .nii.gz"}};
    for (int i = 0; i < VXM_COUNT(rules); i++) {
        if (rules[i].broken)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s", rules[i].message);
    }
    if (!has_f && (w->infers[1][VXM_BY_EXTENT] || w->infers[1][VXM_BY_MASS]))
        VXM_WARN(runtime, "--f-extent and --f-mass are for F-tests, and have no effect without --f-tests");
    if (w->f_only && (w->infers[0][VXM_BY_EXTENT] || w->infers[0][VXM_BY_MASS] || w->variance_smoothing > 0))
        VXM_WARN(runtime,
                 "--extent, --mass and --variance-smoothing are for t contrasts, and have no effect with --f-only");
    if (w->uncorrected && !w->infers[0][VXM_BY_VOXEL] && !w->infers[0][VXM_BY_TFCE])
        VXM_WARN(runtime, "--uncorrected is for voxels and TFCE, and has no effect without --voxel or --tfce");
    return VXM_OK;
}

vxm_status vxm_read_permute_options(vxm_owner *owner, const vxm_args *args, vxm_permute_options *w)
{
    const int rate = vxm_arg_choice(args, "fdr");
    *w = (vxm_permute_options){.shuffles = (int64_t)vxm_arg_or(args, "shuffles", 0),
                               .seed = (int64_t)vxm_arg_or(args, "seed", 0),
                               .variance_smoothing = vxm_arg_or(args, "variance-smoothing", 0),
                               .fdr = rate > VXM_FDR_BY ? VXM_FDR_BH : (vxm_fdr)rate,
                               .alpha = vxm_arg_or(args, "alpha", 0)};
    VXM_TRY(take_text(owner, args, "extension", &w->extension));
    VXM_TRY(take_text(owner, args, "shuffles-path", &w->shuffles_path));
    VXM_TRY(take_text(owner, args, "maxima-path", &w->maxima_path));
    VXM_TRY(take_tables(owner, args, w));
    take_switches(args, w);
    take_defaults(args, w);
    VXM_TRY(take_voxelwise(owner, args, w));
    VXM_TRY(take_thresholds(owner->runtime, args, w));
    VXM_TRY(take_tfce(owner->runtime, args, w));
    w->infers[0][VXM_BY_VOXEL] |= w->fdr && !w->infers[0][VXM_BY_TFCE];
    w->infers[1][VXM_BY_VOXEL] = w->infers[0][VXM_BY_VOXEL];
    w->infers[1][VXM_BY_TFCE] = w->infers[0][VXM_BY_TFCE];
    return check_rules(owner->runtime, args, w);
}
