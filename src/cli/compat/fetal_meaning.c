/* What fetalReconstruction's flags mean to reconstruct. */
#include "base/os.h"
#include "cli/compat/compat.h"
#include "ops/reconstruct/reconstruct.h"

#include <math.h>
#include <string.h>

static vxm_status give_number(cli_old_call *old, const char *name, double value)
{
    char *text;
    VXM_TRY(vxm_own_text(&old->owner, &text, "%.15g", value));
    return cli_pass(old, name, text);
}

static vxm_status number_of(cli_old_call *old, const char *flag, const char *default_value, double least, double *value)
{
    const char *text = cli_flag_or(old, flag, default_value), *end;
    *value = vxm_os_parse_number(text, &end);
    if (end == text || *end || !(*value >= least && *value <= 1e6))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "%s is '%s', but must be a number from %g to 1e6", flag, text,
                        least);
    return VXM_OK;
}

static vxm_status check_transformations(cli_old_call *old)
{
    const char *rest = vxm_option(old->given, "--transformation");
    int count = 0;
    for (; rest && *rest; rest += 2 + (rest[2] == ','), count++) {
        if (strncmp(rest, "id", 2) != 0 || (rest[2] && rest[2] != ','))
            return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                            "--transformation with IRTK's dof files is not implemented. Leave it out: stacks are "
                            "registered from many starts");
    }
    if (count > 1 && count != old->inputs.count)
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "--transformation has %d values, but there are %d inputs", count,
                        old->inputs.count);
    return VXM_OK;
}

/* The originals count GPUs alone. */
static vxm_status name_device(cli_old_call *old)
{
    const char *text = vxm_option(old->given, "--devices");
    int64_t wanted;
    if (vxm_option(old->given, "--useCPU"))
        return cli_set(old, "setting", "device", "cpu");
    if (!text)
        return VXM_OK;
    VXM_TRY(vxm_parse_integer(old->runtime, "--devices", vxm_phrase_of("%.*s", (int)strcspn(text, ","), text).text, 0,
                              999, &wanted));
    if (strchr(text, ','))
        VXM_WARN(old->runtime, "only the first of --devices is used");
    const vxm_device_list *list = vxm_engine_devices(&old->context->engine);
    for (int i = 0, seen = 0; i < list->count; i++) {
        char *number;
        if (list->devices[i].class > VXM_INTEGRATED_GPU || seen++ != wanted)
            continue;
        VXM_TRY(vxm_own_text(&old->owner, &number, "%d", i));
        return cli_set(old, "setting", "device", number);
    }
    return VXM_FAIL(old->runtime, VXM_ERROR_DEVICE,
                    "there is no GPU %d. Without --devices, voxmill picks the best GPU, or the CPU", (int)wanted);
}

/* The original's help asks for a count first, but its source takes every number as a slice. */
static vxm_status translate_exclusions(cli_old_call *old)
{
    const char *text = vxm_option(old->given, "--force_exclude"), *end;
    int commas = 0;
    if (!text)
        return VXM_OK;
    for (const char *letter = text; *letter; letter++)
        commas += *letter == ',';
    if (commas && vxm_os_parse_number(text, &end) == commas)
        vxm_notify(old->runtime, VXM_NOTE,
                   "--force_exclude takes no count: slice %d is left out too, as in the original", commas);
    return cli_pass(old, "exclude", text);
}

static vxm_status translate_smoothing(cli_old_call *old)
{
    double lambda, last, delta, average;
    VXM_TRY(number_of(old, "--lambda", "0.02", 0, &lambda));
    VXM_TRY(number_of(old, "--lastIterLambda", "0.01", 0, &last));
    VXM_TRY(number_of(old, "--delta", "150", 1e-6, &delta));
    VXM_TRY(number_of(old, "--average", "700", 1e-6, &average));
    VXM_TRY(give_number(old, "round-smoothing", lambda / 0.02));
    VXM_TRY(give_number(old, "smoothing", last / 0.01));
    return give_number(old, "edge", delta / 150 * 700 / average);
}

static vxm_status translate_svr(cli_old_call *old, const char *output)
{
    const char *const *given = old->given;
    char *stem, *ending, *poses = NULL;
    VXM_TRY(cli_pass(old, "steps", cli_flag_or(old, "--rec_iterations_first", "4")));
    VXM_TRY(cli_pass(old, "last-steps", cli_flag_or(old, "--rec_iterations_last", "13")));
    VXM_TRY(
        cli_pass(old, "bias", vxm_option(given, "--disableBiasCorrection") ? "0" : cli_flag_or(old, "--sigma", "0")));
    VXM_TRY(cli_pass(old, "match-intensity", vxm_option(given, "--no_intensity_matching") ? "no" : NULL));
    VXM_TRY(cli_pass(old, "reference", vxm_option(given, "--referenceVolume")));
    if (vxm_option(given, "--patchBased")) {
        VXM_TRY(cli_pass(old, "patch-size", cli_flag_or(old, "--patchSize", "64")));
        VXM_TRY(cli_pass(old, "patch-stride", cli_flag_or(old, "--patchStride", "32")));
    } else if (vxm_option(given, "--patchSize") || vxm_option(given, "--patchStride")) {
        VXM_WARN(old->runtime, "--patchSize and --patchStride have no effect without --patchBased");
    }
    if (vxm_option(given, "--sigma") && vxm_option(given, "--disableBiasCorrection"))
        VXM_WARN(old->runtime, "--sigma has no effect with --disableBiasCorrection");
    if (output && vxm_option(given, "--saveSliceTransformations")) {
        VXM_TRY(cli_split_image_name(old, output, &stem, &ending));
        VXM_TRY(vxm_own_text(&old->owner, &poses, "%s_poses.csv", stem));
    }
    VXM_TRY(cli_pass(old, "poses", poses));
    VXM_TRY(translate_exclusions(old));
    return translate_smoothing(old);
}

static vxm_status translate_pvr(cli_old_call *old)
{
    const char *const *given = old->given;
    const bool whole = vxm_option(given, "--useFullSlices"), cells = !whole && vxm_option(given, "--superpixel");
    VXM_TRY(cli_pass(old, "steps", cli_flag_or(old, "--sr_iterations", "7")));
    VXM_TRY(cli_pass(old, "bias", "0"));
    VXM_TRY(give_number(old, "overlap", VXM_MOST_STACKS));
    VXM_TRY(cli_pass(old, "match-intensity", vxm_option(given, "--noMatchIntensities") ? "no" : NULL));
    VXM_TRY(cli_pass(old, "reference", vxm_option(given, "--existingReconTarget")));
    if ((whole || cells) && (vxm_option(given, "--patchSize") || vxm_option(given, "--patchStride")))
        VXM_WARN(old->runtime, "--patchSize and --patchStride have no effect with %s",
                 whole ? "--useFullSlices" : "--superpixel");
    if (!cells &&
        (vxm_option(given, "--spxSize") || vxm_option(given, "--spxExtend") || vxm_option(given, "--superpixel")))
        VXM_WARN(old->runtime, "the flags of superpixels have no effect %s",
                 whole ? "with --useFullSlices" : "without --superpixel");
    if (whole)
        return VXM_OK;
    VXM_TRY(cli_pass(old, "patch-size",
                     cells ? cli_flag_or(old, "--spxSize", "16") : cli_flag_or(old, "--patchSize", "32")));
    VXM_TRY(cli_pass(old, "superpixels", cells ? "yes" : NULL));
    return cells ? cli_pass(old, "superpixel-growth", vxm_option(given, "--spxExtend"))
                 : cli_pass(old, "patch-stride", cli_flag_or(old, "--patchStride", "16"));
}

vxm_status cli_translate_fetal(cli_old_call *old)
{
    const bool svr = old->tool == &cli_svr;
    const char *output = vxm_option(old->given, "--output");
    double resolution;
    int64_t iterations;
    VXM_TRY(vxm_parse_integer(old->runtime, "--iterations", cli_flag_or(old, "--iterations", svr ? "4" : "7"), svr, 100,
                              &iterations));
    VXM_TRY(number_of(old, "--resolution", "0.75", -1e6, &resolution));
    VXM_TRY(check_transformations(old));
    VXM_TRY(name_device(old));
    VXM_TRY(cli_set(old, "command", "output", output));
    VXM_TRY(cli_set(old, "job", "force", "yes"));
    VXM_TRY(give_number(old, "resolution", fmax(resolution, 0)));
    VXM_TRY(iterations > svr ? give_number(old, "iterations", (double)iterations) : cli_pass(old, "motion", "stacks"));
    VXM_TRY(cli_pass(old, "thickness", cli_flag_or(old, "--thickness", "2x")));
    VXM_TRY(cli_pass(old, "packages", vxm_option(old->given, "--packages")));
    VXM_TRY(cli_pass(old, "template", vxm_option(old->given, "--useAutoTemplate") ? NULL : "1"));
    VXM_TRY(cli_pass(old, "dilate", "0"));
    return svr ? translate_svr(old, output) : translate_pvr(old);
}

/* A mask's voxels are taken to be in millimetres if it states no unit. */
static vxm_phrase mask_chain(const vxm_info *info, double blur, double dilation)
{
    vxm_phrase chain = vxm_phrase_of("calc expr='a > 0'");
    vxm_info in_mm = *info;
    vxm_info_set_unit(&in_mm, VXM_MILLIMETRE);
    const double *size = in_mm.voxel_size;
    if (blur > 0 && size[0] > 0 && size[1] > 0 && size[2] > 0)
        chain = vxm_phrase_of("calc expr='where(a > 0, 1.0, 0.0)' | gaussian sigma=%g,%g,%g | calc expr='a > 0.5'",
                              blur / size[0], blur / size[1], blur / size[2]);
    if (dilation > 0)
        vxm_append(chain.text, sizeof chain.text, " | maximum radius=%g shape=box", dilation);
    return chain;
}

vxm_status cli_run_fetal(cli_old_call *old)
{
    const bool svr = old->tool == &cli_svr;
    const char *path = cli_flag_or(old, "--mask", svr ? *old->inputs.of : NULL);
    double blur, dilation;
    vxm_volume *mask = NULL;
    VXM_TRY(number_of(old, "--smooth_mask", svr ? "4" : "0", 0, &blur));
    VXM_TRY(number_of(old, "--dilateMask", "0", 0, &dilation));
    if (!path && dilation > 0)
        VXM_WARN(old->runtime, "--dilateMask has no effect without --mask");
    if (path) {
        VXM_TRY(cli_open(old, path, (const char *const[]){"time", "0", "channel", "0", NULL}, &mask));
        VXM_TRY(vxm_apply_chain(old->context, mask_chain(&mask->info, blur, dilation).text, mask, &mask));
        VXM_TRY(vxm_own_volume(&old->owner, mask));
    }
    return cli_run_on_inputs(old, "reconstruct", "masks", mask);
}
