/* What fetalReconstruction's flags mean to vxm_reconstruct. */
#include "base/os.h"
#include "cli/compat/compat.h"
#include "ops/reconstruct/reconstruct.h"

#include <string.h>

static vxm_status give(cli *call, const char *name, const char *value)
{
    return value ? cli_give(call, name, value, CLI_PARAMETER) : VXM_OK;
}

static vxm_status give_number(cli *call, const char *name, double value)
{
    char *text;
    VXM_TRY(vxm_own_text(&call->owner, &text, "%.15g", value));
    return give(call, name, text);
}

static vxm_status number_of(cli *call, const char *flag, const char *default_value, double least, double *value)
{
    const char *text = cli_flag_or(call, flag, default_value), *end;
    *value = vxm_os_parse_number(text, &end);
    if (end == text || *end || !(*value >= least && *value <= 1e6))
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s is '%s', but must be a number from %g to 1e6", flag, text,
                        least);
    return VXM_OK;
}

static vxm_status check_transformations(cli *call)
{
    const char *rest = vxm_option(call->given, "--transformation");
    int count = 0;
    for (; rest && *rest; rest += 2 + (rest[2] == ','), count++) {
        if (strncmp(rest, "id", 2) != 0 || (rest[2] && rest[2] != ','))
            return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                            "--transformation with IRTK's dof files is not implemented. Leave it out: stacks are "
                            "registered from many starts");
    }
    if (count > 1 && count != call->word_count)
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "--transformation has %d values, but there are %d inputs",
                        count, call->word_count);
    return VXM_OK;
}

/* The originals count GPUs alone. */
static vxm_status name_device(cli *call)
{
    const char *text = vxm_option(call->given, "--devices");
    int64_t wanted;
    if (vxm_option(call->given, "--useCPU"))
        return cli_give(call, "device", "cpu", CLI_SETTING);
    if (!text)
        return VXM_OK;
    VXM_TRY(vxm_parse_integer(call->runtime, "--devices", vxm_phrase_of("%.*s", (int)strcspn(text, ","), text).text, 0,
                              999, &wanted));
    if (strchr(text, ','))
        VXM_WARN(call->runtime, "only the first of --devices is used");
    const vxm_device_list *list = vxm_engine_devices(&call->context->engine);
    for (int i = 0, seen = 0; i < list->count; i++) {
        char *number;
        if (list->devices[i].class > VXM_INTEGRATED_GPU || seen++ != wanted)
            continue;
        VXM_TRY(vxm_own_text(&call->owner, &number, "%d", i));
        return cli_give(call, "device", number, CLI_SETTING);
    }
    return VXM_FAIL(call->runtime, VXM_ERROR_DEVICE,
                    "there is no GPU %d. Without --devices, voxmill picks the best GPU, or the CPU", (int)wanted);
}

/* The original's help asks for a count first, but its source takes every number as a slice. */
static vxm_status translate_exclusions(cli *call)
{
    const char *text = vxm_option(call->given, "--force_exclude"), *end;
    int commas = 0;
    if (!text)
        return VXM_OK;
    for (const char *letter = text; *letter; letter++)
        commas += *letter == ',';
    if (commas && vxm_os_parse_number(text, &end) == commas)
        vxm_notify(call->runtime, VXM_NOTE,
                   "--force_exclude takes no count: slice %d is left out too, as in the original", commas);
    return give(call, "exclude", text);
}

static vxm_status translate_smoothing(cli *call)
{
    double lambda, last, delta, average;
    VXM_TRY(number_of(call, "--lambda", "0.02", 0, &lambda));
    VXM_TRY(number_of(call, "--lastIterLambda", "0.01", 0, &last));
    VXM_TRY(number_of(call, "--delta", "150", 1e-6, &delta));
    VXM_TRY(number_of(call, "--average", "700", 1e-6, &average));
    VXM_TRY(give_number(call, "round-smoothing", lambda / 0.02));
    VXM_TRY(give_number(call, "smoothing", last / 0.01));
    return give_number(call, "edge", delta / 150 * 700 / average);
}

static vxm_status translate_svr(cli *call, const char *output)
{
    const char *const *given = call->given;
    char *stem, *ending, *poses = NULL;
    VXM_TRY(give(call, "steps", cli_flag_or(call, "--rec_iterations_first", "4")));
    VXM_TRY(give(call, "last-steps", cli_flag_or(call, "--rec_iterations_last", "13")));
    VXM_TRY(give(call, "bias", vxm_option(given, "--disableBiasCorrection") ? "0" : cli_flag_or(call, "--sigma", "0")));
    VXM_TRY(give(call, "match-intensity", vxm_option(given, "--no_intensity_matching") ? "no" : NULL));
    VXM_TRY(give(call, "reference", vxm_option(given, "--referenceVolume")));
    if (vxm_option(given, "--patchBased")) {
        VXM_TRY(give(call, "patch-size", cli_flag_or(call, "--patchSize", "64")));
        VXM_TRY(give(call, "patch-stride", cli_flag_or(call, "--patchStride", "32")));
    } else if (vxm_option(given, "--patchSize") || vxm_option(given, "--patchStride")) {
        VXM_WARN(call->runtime, "--patchSize and --patchStride have no effect without --patchBased");
    }
    if (vxm_option(given, "--sigma") && vxm_option(given, "--disableBiasCorrection"))
        VXM_WARN(call->runtime, "--sigma has no effect with --disableBiasCorrection");
    if (output && vxm_option(given, "--saveSliceTransformations")) {
        VXM_TRY(cli_split_image_name(call, output, &stem, &ending));
        VXM_TRY(vxm_own_text(&call->owner, &poses, "%s_poses.csv", stem));
    }
    VXM_TRY(give(call, "poses", poses));
    VXM_TRY(translate_exclusions(call));
    return translate_smoothing(call);
}

static vxm_status translate_pvr(cli *call)
{
    const char *const *given = call->given;
    const bool whole = vxm_option(given, "--useFullSlices"), cells = !whole && vxm_option(given, "--superpixel");
    VXM_TRY(give(call, "steps", cli_flag_or(call, "--sr_iterations", "7")));
    VXM_TRY(give(call, "bias", "0"));
    VXM_TRY(give_number(call, "overlap", VXM_MOST_STACKS));
    VXM_TRY(give(call, "match-intensity", vxm_option(given, "--noMatchIntensities") ? "no" : NULL));
    VXM_TRY(give(call, "reference", vxm_option(given, "--existingReconTarget")));
    if ((whole || cells) && (vxm_option(given, "--patchSize") || vxm_option(given, "--patchStride")))
        VXM_WARN(call->runtime, "--patchSize and --patchStride have no effect with %s",
                 whole ? "--useFullSlices" : "--superpixel");
    if (!cells &&
        (vxm_option(given, "--spxSize") || vxm_option(given, "--spxExtend") || vxm_option(given, "--superpixel")))
        VXM_WARN(call->runtime, "the flags of superpixels have no effect %s",
                 whole ? "with --useFullSlices" : "without --superpixel");
    if (whole)
        return VXM_OK;
    VXM_TRY(give(call, "patch-size",
                 cells ? cli_flag_or(call, "--spxSize", "16") : cli_flag_or(call, "--patchSize", "32")));
    VXM_TRY(give(call, "superpixels", cells ? "yes" : NULL));
    return cells ? give(call, "superpixel-growth", vxm_option(given, "--spxExtend"))
                 : give(call, "patch-stride", cli_flag_or(call, "--patchStride", "16"));
}

vxm_status cli_translate_fetal(cli *call, bool svr)
{
    const char *output = vxm_option(call->given, "--output");
    double resolution;
    int64_t rounds;
    VXM_TRY(vxm_parse_integer(call->runtime, "--iterations", cli_flag_or(call, "--iterations", svr ? "4" : "7"), svr,
                              100, &rounds));
    VXM_TRY(number_of(call, "--resolution", "0.75", -1e6, &resolution));
    VXM_TRY(check_transformations(call));
    VXM_TRY(name_device(call));
    VXM_TRY(output ? cli_give(call, "output", output, CLI_WRITES) : VXM_OK);
    VXM_TRY(cli_give(call, "force", "yes", CLI_WRITES));
    VXM_TRY(give_number(call, "resolution", fmax(resolution, 0)));
    VXM_TRY(rounds > svr ? give_number(call, "iterations", (double)rounds) : give(call, "motion", "stacks"));
    VXM_TRY(give(call, "thickness", cli_flag_or(call, "--thickness", "2x")));
    VXM_TRY(give(call, "packages", vxm_option(call->given, "--packages")));
    VXM_TRY(give(call, "template", vxm_option(call->given, "--useAutoTemplate") ? NULL : "1"));
    VXM_TRY(give(call, "dilate", "0"));
    return svr ? translate_svr(call, output) : translate_pvr(call);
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

vxm_status cli_run_fetal(cli *call, bool svr)
{
    const char *path = cli_flag_or(call, "--mask", svr ? call->words[0] : NULL);
    double blur, dilation;
    vxm_volume *mask = NULL;
    VXM_TRY(number_of(call, "--smooth_mask", svr ? "4" : "0", 0, &blur));
    VXM_TRY(number_of(call, "--dilateMask", "0", 0, &dilation));
    if (!path && dilation > 0)
        VXM_WARN(call->runtime, "--dilateMask has no effect without --mask");
    if (path) {
        VXM_TRY(cli_open(call, path, (const char *const[]){"time", "0", "channel", "0", NULL}, &mask));
        VXM_TRY(vxm_apply_chain(call->context, mask_chain(&mask->info, blur, dilation).text, mask, &mask));
        VXM_TRY(vxm_own_volume(&call->owner, mask));
    }
    return cli_reconstruct_with(call, mask);
}
