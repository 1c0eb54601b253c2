/* The optics as users and files state them. */
#include "base/airy.h"
#include "base/metadata.h"
#include "ops/deconvolve/psf.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define NM_IN_UM 1e3
#define USUAL_STOKES_RATIO 0.92 /* of excitation to emission */
#define AIRYSCAN_PINHOLE 0.2    /* each element of its detector, in Airy units */

const char *const vxm_psf_model_names[] = {"born-wolf", "gibson-lanni", "gaussian", "confocal", "two-photon", NULL};

typedef struct wavelengths {
    int count;
    double of[VXM_MOST_PATTERNS];
} wavelengths;

/* A unit after only the last one applies to all. */
static vxm_status parse_wavelengths(vxm_runtime *runtime, const vxm_args *args, const char *name, wavelengths *list)
{
    const char *text = vxm_arg_of(args, name)->given ? vxm_arg_of(args, name)->text : NULL;
    vxm_numbers items[VXM_MOST_PATTERNS];
    *list = (wavelengths){0};
    for (const char *item = text; item; item = strchr(item, ',') ? strchr(item, ',') + 1 : NULL) {
        if (list->count == VXM_MOST_PATTERNS)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "there are more than the limit of %d wavelengths",
                            VXM_MOST_PATTERNS);
        VXM_TRY(vxm_parse_numbers(runtime, name, vxm_phrase_of("%.*s", (int)strcspn(item, ","), item).text,
                                  &items[list->count++]));
    }
    for (int i = 0; i < list->count; i++) {
        const vxm_unit unit = items[i].unit[0] ? items[i].unit[0] : items[list->count - 1].unit[0];
        list->of[i] = unit ? vxm_length_in(items[i].value[0], unit, VXM_NANOMETRE) : items[i].value[0];
        if (!(list->of[i] >= 100 && list->of[i] <= 5000))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but each must be from 100 to 5000 nm, as in 461,520",
                            name, text);
    }
    return VXM_OK;
}

/* Only one unit can put a pixel within a factor of 30 of the objective's resolution. A size of exactly 1 is what
 * programs write when they know none. */
static vxm_status infer_unit(vxm_runtime *runtime, const double size[3], double resolution, vxm_unit *unit)
{
    static const vxm_unit units[] = {VXM_NANOMETRE, VXM_MICROMETRE, VXM_MILLIMETRE, VXM_METRE};
    for (int i = 0; i < VXM_COUNT(units) && size[0] != 1; i++) {
        const double pixel = vxm_length_in(size[0], units[i], VXM_NANOMETRE);
        if (pixel < resolution / 30 || pixel > resolution * 30)
            continue;
        *unit = units[i];
        VXM_WARN(runtime, "the voxel size has no unit; taking it to be in %s, since no other suits these optics",
                 vxm_unit_names[*unit]);
        return VXM_OK;
    }
    return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                    "a PSF cannot be computed, since the pixel size of %g has no unit. State both, as in "
                    "--voxel-size 130,130,300nm",
                    size[0]);
}

static vxm_status take_voxel_size(vxm_runtime *runtime, const vxm_info *info, double wavelength, vxm_optics *optics)
{
    const double *size = info->voxel_size;
    vxm_unit unit = info->unit;
    if (size[0] <= 0 || (size[1] <= 0 && info->size[VXM_Y] > 1) || (size[2] <= 0 && info->size[VXM_Z] > 1))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "a PSF cannot be computed, since the image's voxel size is unknown. State it, as in "
                        "--voxel-size 130,130,300nm");
    if (!unit)
        VXM_TRY(infer_unit(runtime, size, wavelength / (2 * optics->aperture), &unit));
    for (int axis = 0; axis < 3; axis++) {
        optics->voxel_size[axis] = vxm_length_in(size[size[axis] > 0 ? axis : 0], unit, VXM_NANOMETRE);
        if (optics->voxel_size[axis] < 1 || (optics->voxel_size[axis] > 5e4 && info->size[axis] > 1))
            return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                            "the voxel size along %c is %g %s, but must be from 1 nm to 50 um for a PSF to be "
                            "computed. Correct it, as in --voxel-size 130,130,300nm",
                            "xyz"[axis], size[axis], vxm_unit_names[unit]);
    }
    return VXM_OK;
}

static bool names_model(const vxm_args *args, vxm_psf_model model)
{
    return vxm_arg_of(args, "model")->given && vxm_arg_choice(args, "model") == (int)model;
}

vxm_status vxm_refuse_layers(vxm_runtime *runtime, const vxm_args *args, const char *const *names)
{
    for (; *names && !names_model(args, VXM_GIBSON_LANNI); names++) {
        if (vxm_arg_of(args, *names)->given)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "%s is only for the model gibson-lanni; add that, or leave it out", *names);
    }
    return VXM_OK;
}

static bool has_pinhole(vxm_modality modality)
{
    return modality == VXM_CONFOCAL || modality == VXM_SPINNING_DISK || modality == VXM_AIRYSCAN;
}

static vxm_status choose_model(vxm_runtime *runtime, const vxm_args *args, int number, vxm_modality modality,
                               vxm_psf_model *model)
{
    *model = VXM_BORN_WOLF;
    if (vxm_arg_of(args, "model")->given)
        *model = (vxm_psf_model)vxm_arg_choice(args, "model");
    else if (has_pinhole(modality))
        *model = VXM_CONFOCAL_PSF;
    else if (modality == VXM_MULTIPHOTON)
        *model = VXM_TWO_PHOTON_PSF;
    else if (modality != VXM_UNKNOWN_MODALITY && modality != VXM_WIDEFIELD)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "channel %d is a %s image, for which voxmill has no model of the PSF. Give a "
                        "measured one with --psf, or name a --model to use all the same",
                        number, vxm_modality_names[modality]);
    return VXM_OK;
}

/* The relay between the objective and the pinhole differs from one model of microscope to the next. */
static vxm_status ask_for_pinhole(vxm_runtime *runtime, int number, const vxm_channel *channel,
                                  const vxm_optics *optics)
{
    const double diameter = channel->pinhole_diameter;
    if (diameter == 0)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "channel %d is a %s image, but its file does not state the pinhole in Airy units. Give "
                        "what the microscope's software shows, as in --pinhole 1.2",
                        number, vxm_modality_names[channel->modality]);
    return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                    "channel %d has a pinhole of %.3g um, but its file does not state the magnification from the "
                    "sample to the pinhole. Give it in Airy units, as in --pinhole 1.2: what the microscope's software "
                    "shows, or %.3g divided by that magnification",
                    number, diameter, vxm_airy_units(diameter, optics->aperture, optics->wavelength));
}

static vxm_status settle_scanning(vxm_runtime *runtime, const vxm_args *args, int number, const vxm_channel *channel,
                                  vxm_optics *optics)
{
    const bool confocal = optics->model == VXM_CONFOCAL_PSF, two_photon = optics->model == VXM_TWO_PHOTON_PSF;
    if ((!confocal && vxm_arg_of(args, "pinhole")->given) ||
        (!confocal && !two_photon && vxm_arg_of(args, "excitation")->given))
        return VXM_FAIL(
            runtime, VXM_ERROR_USAGE,
            "pinhole is only for the model confocal, and excitation also for two-photon; add that, or leave them out");
    if (!confocal && !two_photon)
        return VXM_OK;
    if (two_photon && optics->excitation < optics->wavelength)
        return VXM_FAIL(
            runtime, VXM_ERROR_USAGE,
            "two-photon needs the laser's wavelength, which is above that of the emission, as in --excitation 920");
    if (optics->excitation < 100 || optics->excitation > 5000) {
        optics->excitation = USUAL_STOKES_RATIO * optics->wavelength;
        vxm_notify(runtime, VXM_NOTE,
                   "taking the excitation of channel %d to be at %.0f nm; --excitation sets another value", number,
                   optics->excitation);
    }
    optics->pinhole =
        fmin(vxm_arg_or(args, "pinhole", channel->modality == VXM_AIRYSCAN ? AIRYSCAN_PINHOLE : channel->pinhole), 100);
    if (channel->modality == VXM_AIRYSCAN)
        VXM_WARN(runtime, "channel %d is from an Airyscan, whose own processing may have deconvolved it already",
                 number);
    if (confocal && optics->pinhole == 0) {
        if (has_pinhole(channel->modality) || channel->pinhole_diameter > 0)
            return ask_for_pinhole(runtime, number, channel, optics);
        optics->pinhole = 1;
        VXM_WARN(runtime, "taking the pinhole of channel %d to be 1 Airy unit; --pinhole sets another value", number);
    }
    return VXM_OK;
}

static vxm_status settle_channel(vxm_runtime *runtime, const vxm_args *args, int number, const vxm_channel *channel,
                                 vxm_optics *optics)
{
    const double immersion = vxm_arg_or(args, "ni", channel->immersion);
    *optics = (vxm_optics){.aperture = vxm_arg_or(args, "na", channel->aperture),
                           channel->emission,
                           channel->excitation,
                           .index = {vxm_arg_or(args, "ns", immersion), immersion, immersion, immersion, immersion},
                           .thickness[VXM_SAMPLE] = vxm_arg_of(args, "depth")->value[0] * NM_IN_UM};
    VXM_TRY(choose_model(runtime, args, number, channel->modality, &optics->model));
    const char *missing = optics->aperture == 0                                        ? "na"
                          : !(optics->wavelength >= 100 && optics->wavelength <= 5000) ? "wavelength"
                          : immersion == 0                                             ? "ni"
                                                                                       : NULL;
    if (missing)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "deconvolve needs psf, or else na, wavelength and ni, and has no %s%s. For example: --na 1.4 "
                        "--wavelength 520 --ni 1.515",
                        missing, number ? vxm_phrase_of(" for channel %d", number).text : "");
    if (optics->aperture > immersion)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "na is %g, but cannot exceed ni, which is %g. Oil has about 1.515",
                        optics->aperture, immersion);
    return settle_scanning(runtime, args, number, channel, optics);
}

static vxm_status count_channels(vxm_runtime *runtime, const vxm_metadata *metadata, const wavelengths stated[2],
                                 int *count)
{
    const bool has_own = metadata->channel_count && (stated[0].count == 0 || metadata->channels->modality);
    if (has_own && metadata->channel_count > VXM_MOST_PATTERNS)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "%" PRId64 " channels are past the limit of %d PSFs. Choose some with --channel",
                        metadata->channel_count, VXM_MOST_PATTERNS);
    *count = has_own ? (int)metadata->channel_count : VXM_MAX(VXM_MAX(stated[0].count, stated[1].count), 1);
    for (int i = 0; i < 2; i++) {
        if (stated[i].count > 1 && stated[i].count != *count)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "%s lists %d wavelengths for %d channels. Give one, or one for each",
                            i ? "excitation" : "wavelength", stated[i].count, *count);
    }
    return VXM_OK;
}

/* A microscope states no emission for a lamp's light, even where it does not call it transmitted. */
static bool is_fluorescent(const vxm_channel *channel, bool has_wavelength)
{
    return channel->modality != VXM_TRANSMITTED_LIGHT &&
           (has_wavelength || channel->emission > 0 || !channel->modality);
}

vxm_status vxm_parse_optics(vxm_runtime *runtime, const vxm_args *args, const vxm_info *info, vxm_optics_list *list)
{
    const vxm_metadata *metadata = vxm_metadata_of(info);
    const vxm_optics *first = NULL;
    wavelengths stated[2];
    bool any_fluorescent = false;
    VXM_TRY(vxm_refuse_layers(runtime, args, (const char *const[]){"ns", "depth", NULL}));
    VXM_TRY(parse_wavelengths(runtime, args, "wavelength", &stated[0]));
    VXM_TRY(parse_wavelengths(runtime, args, "excitation", &stated[1]));
    VXM_TRY(count_channels(runtime, metadata, stated, &list->count));
    for (int64_t i = 0; i < metadata->channel_count; i++)
        any_fluorescent |= is_fluorescent(&metadata->channels[i], stated[0].count);
    for (int i = 0; i < list->count; i++) {
        vxm_channel channel = i < metadata->channel_count ? metadata->channels[i] : (vxm_channel){0};
        vxm_optics *optics = &list->of[i];
        channel.emission = stated[0].count ? stated[0].of[i % stated[0].count] : channel.emission;
        channel.excitation = stated[1].count ? stated[1].of[i % stated[1].count] : channel.excitation;
        list->passes[i] = !is_fluorescent(&channel, stated[0].count) && any_fluorescent;
        if (list->passes[i])
            continue;
        VXM_TRY(settle_channel(runtime, args, i, &channel, optics));
        if (first)
            memcpy(optics->voxel_size, first->voxel_size, sizeof first->voxel_size);
        else
            VXM_TRY(take_voxel_size(runtime, info, optics->wavelength, optics));
        first = first ? first : optics;
    }
    return VXM_OK;
}
