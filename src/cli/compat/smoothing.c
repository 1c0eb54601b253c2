/* BROCCOLI's Smoothing, as a normalised convolution made of the operations calc and gaussian. */
#include "base/metadata.h"
#include "cli/compat/compat.h"
#include "ops/geometry/match.h"
#include "ops/inspect/inspect.h"

#include <math.h>

#define FWHM_PER_SIGMA 2.354 /* as the original rounds it */
#define AUTOMASK_FWHM 4
#define AUTOMASK_SHARE 0.9

static const vxm_param flags[] = {
    {"-fwhm", VXM_TEXT, "The full width at half maximum [6]", .metavar = "MM"},
    {"-mask", VXM_TEXT, "Smooth only where this is not 0, and write 0 elsewhere", .metavar = "FILE"},
    {"-automask", VXM_SWITCH, .help = "Make that mask from the first volume, and write it as IN_mask"},
    {"-output", VXM_TEXT, "The output [IN_sm]", .metavar = "FILE"},
    {0}};

static vxm_status blur(cli_old_call *old, vxm_volume *image, double fwhm, vxm_volume **result)
{
    const vxm_info *info = &image->info;
    vxm_phrase sigma = {{0}};
    for (int axis = 0; axis < 3; axis++) {
        const double size = info->voxel_size[axis] > 0 ? info->voxel_size[axis] : 1;
        const double millimetres = info->unit ? vxm_length_in(size, info->unit, VXM_MILLIMETRE) : size;
        vxm_append(sigma.text, sizeof sigma.text, "%s%.17g", axis ? "," : "", fwhm / FWHM_PER_SIGMA / millimetres);
    }
    return cli_apply(old, "gaussian", CLI_VOLUMES(image), CLI_TEXTS("sigma", sigma.text, "border", "zero"), result);
}

/* `inside` holds 0 and 1. */
static vxm_status smooth(cli_old_call *old, vxm_volume *image, vxm_volume *inside, double fwhm, vxm_volume **result)
{
    vxm_volume *masked, *sums, *weights;
    VXM_TRY(cli_calc(old, "where(b, a, 0)", CLI_VOLUMES(image, inside), &masked));
    VXM_TRY(blur(old, masked, fwhm, &sums));
    VXM_TRY(blur(old, inside, fwhm, &weights));
    return cli_calc(old, "where(c, a / b, 0)", CLI_VOLUMES(sums, weights, inside), result);
}

static vxm_status make_automask(cli_old_call *old, vxm_volume *first, vxm_volume *ones, vxm_volume **inside)
{
    vxm_volume *smoothed;
    vxm_totals totals = {0};
    VXM_TRY(smooth(old, first, ones, AUTOMASK_FWHM, &smoothed));
    if (!cli_value(old->call, "dry-run"))
        VXM_TRY(vxm_take_totals(smoothed, &totals));
    if (!isfinite(totals.mean))
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT,
                        "the first volume of %s has no finite mean for -automask. Give a -mask", *old->inputs.of);
    return cli_calc(old, vxm_phrase_of("a > %.9g", AUTOMASK_SHARE * totals.mean).text, CLI_VOLUMES(smoothed), inside);
}

static vxm_status find_inside(cli_old_call *old, vxm_volume *image, vxm_volume **inside)
{
    const char *path = vxm_option(old->given, "-mask");
    vxm_volume *first, *mask;
    if (path && vxm_option(old->given, "-automask"))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "-mask and -automask each give the mask. Keep one");
    if (!path) {
        VXM_TRY(cli_open(old, *old->inputs.of, (const char *const[]){"time", "0", "channel", "0", NULL}, &first));
        VXM_TRY(cli_calc(old, "isnan(a) or not isnan(a)", CLI_VOLUMES(first), inside));
        return vxm_option(old->given, "-automask") ? make_automask(old, first, *inside, inside) : VXM_OK;
    }
    VXM_TRY(cli_open(old, path, NULL, &mask));
    VXM_TRY(vxm_match_volume(&old->owner, image, &mask));
    return cli_calc(old, "abs(a) > 0", CLI_VOLUMES(mask), inside);
}

/* The formulas on the way may drop some, but the result is the image filtered. */
static vxm_status keep_metadata(const vxm_volume *image, vxm_volume *result)
{
    result->info.metadata = image->info.metadata;
    return vxm_void_metadata(&result->graph->owner, &result->info, VXM_NEW_VALUES);
}

static vxm_status name_output(cli_old_call *old, const char *path, const char *suffix, const char **output)
{
    char *stem, *ending;
    VXM_TRY(cli_split_image_name(old, path, &stem, &ending));
    return vxm_own_text(&old->owner, (char **)output, "%s%s%s", stem, suffix, ending);
}

static vxm_status run(cli_old_call *old)
{
    const char *input = *old->inputs.of, *output = vxm_option(old->given, "-output"),
               *text = cli_flag_or(old, "-fwhm", "6");
    const char *const options[] = {
        "force", "yes", "type", "float32", "dry-run", cli_value(old->call, "dry-run") ? "yes" : "no", NULL};
    vxm_binding files = {&old->owner, .count = vxm_option(old->given, "-automask") ? 2 : 1,
                         .options = {options, options}};
    vxm_numbers fwhm;
    vxm_volume *image;
    VXM_TRY(vxm_parse_numbers(old->runtime, "-fwhm", text, &fwhm));
    if (fwhm.count != 1 || fwhm.unit[0] || fwhm.value[0] <= 0)
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "-fwhm is '%s', but must be one number of mm above 0", text);
    VXM_TRY(cli_open(old, input, NULL, &image));
    if (image->info.voxel_size[VXM_X] <= 0)
        VXM_WARN(old->runtime, "%s states no voxel size; taking it to be 1 mm", input);
    VXM_TRY(find_inside(old, image, &files.volumes[1]));
    VXM_TRY(smooth(old, image, files.volumes[1], fwhm.value[0], &files.volumes[0]));
    VXM_TRY(keep_metadata(image, files.volumes[0]));
    files.paths[0] = output;
    if (!output || !*vxm_first_dot(output))
        VXM_TRY(name_output(old, output ? output : input, output ? "" : "_sm", &files.paths[0]));
    VXM_TRY(name_output(old, input, "_mask", &files.paths[1]));
    VXM_TRY(vxm_write_built(NULL, &files, cli_value(old->call, "report")));
    cli_print_outcome(old->call);
    cli_finish_broccoli(old);
    return VXM_OK;
}

const cli_old_tool cli_smoothing = {{"Smoothing", "IN", "Smooth each volume within a mask, and write IN_sm",
                                     .takes = "setting dry-run request", .main = cli_run_old_tool, cli_print_old_flags},
                                    {flags, cli_broccoli_flags},
                                    .input_first = true,
                                    cli_translate_broccoli,
                                    run};
