/* The channels of a LIF image: their colours, and the optics as LAS X and the older LAS AF state them. */
#include "io/field.h"
#include "io/formats/lif/lif.h"
#include "io/light.h"

#include <math.h>
#include <string.h>

#define CONFOCAL "ATLConfocalSettingDefinition"

/* Filled only as far as there is room, but counted in full. */
typedef struct channel_list {
    vxm_owner *owner;
    vxm_channel *channels;
    int64_t room, count;
} channel_list;

static vxm_status add_channel(channel_list *list, vxm_channel channel, const char *name)
{
    name += vxm_starts_with(name, "Leica/") ? strlen("Leica/") : 0;
    if (list->count++ >= list->room)
        return VXM_OK;
    list->channels[list->count - 1] = channel;
    return vxm_field_text(list->owner, name, strlen(name), &list->channels[list->count - 1].name);
}

static void offer_lasers(const vxm_branch *setting, vxm_channel *channel)
{
    for (const vxm_branch *unit = vxm_branch_at(setting, "AotfList/Aotf"); unit; unit = vxm_next_alike(unit)) {
        for (const vxm_branch *line = vxm_branch_at(unit, "LaserLineSetting"); line; line = vxm_next_alike(line)) {
            if (vxm_number_at(line, "IntensityDev", 0) > 0 && vxm_number_at(line, "IsLineChecked", 1) != 0)
                vxm_offer_laser(channel, vxm_number_at(line, "LaserLine", 0));
        }
    }
}

/* Each detector that is on gives a channel. The pinhole is stated in Airy units at one wavelength. */
static vxm_status add_detectors(channel_list *list, const vxm_branch *overall, const vxm_branch *setting)
{
    const vxm_branch *bands = vxm_branch_at(vxm_branch_at(setting, "Spectro") ? setting : overall, "Spectro/MultiBand");
    const double pinhole = vxm_number_at(setting, "PinholeAiry", vxm_number_at(overall, "PinholeAiry", 0));
    const double reference = vxm_number_at(overall, "EmissionWavelengthForPinholeAiryCalculation", 580);
    const bool sted = vxm_number_at(setting, "IsSTEDActive", 0) != 0;
    for (const vxm_branch *at = vxm_branch_at(setting, "DetectorList/Detector"); at; at = vxm_next_alike(at)) {
        const vxm_branch *band = vxm_alike_with(bands, "Channel", vxm_text_at(at, "Channel"));
        vxm_channel channel = {.modality = sted ? VXM_SUPER_RESOLUTION : VXM_CONFOCAL};
        if (vxm_number_at(at, "IsActive", 0) == 0)
            continue;
        if (strcmp(vxm_text_at(at, "ScanType"), "TLD") == 0)
            channel.modality = VXM_TRANSMITTED_LIGHT;
        channel.emission =
            vxm_emission_of_band(vxm_number_at(band, "LeftWorld", 0), vxm_number_at(band, "RightWorld", 0));
        channel.pinhole = channel.emission > 0 ? fmin(fmax(pinhole * reference / channel.emission, 0), 1e3) : 0;
        offer_lasers(setting, &channel);
        VXM_TRY(add_channel(list, channel,
                            vxm_text_at(*vxm_text_at(band, "DyeName") ? band : at,
                                        *vxm_text_at(band, "DyeName") ? "DyeName" : "Name")));
    }
    return VXM_OK;
}

static vxm_status add_stated(channel_list *list, const vxm_branch *hardware)
{
    const vxm_branch *overall = vxm_branch_at(hardware, CONFOCAL);
    const vxm_branch *step = vxm_branch_at(hardware, "LDM_Block_Sequential/LDM_Block_Sequential_List/" CONFOCAL);
    const vxm_branch *filter =
        vxm_branch_at(hardware, "ATLCameraSettingDefinition/WideFieldChannelConfigurator/WideFieldChannelInfo");
    if (!step)
        VXM_TRY(add_detectors(list, overall, overall));
    for (; step; step = vxm_next_alike(step))
        VXM_TRY(add_detectors(list, overall, step));
    for (; filter && !overall; filter = vxm_next_alike(filter)) {
        const char *name = vxm_text_at(filter, *vxm_text_at(filter, "UserDefName") ? "UserDefName" : "FluoCubeName");
        const bool transmitted = vxm_starts_with(vxm_text_at(filter, "ContrastingMethodName"), "TL");
        VXM_TRY(add_channel(
            list,
            (vxm_channel){.emission = transmitted ? 0 : fmax(vxm_number_at(filter, "EmissionWavelength", 0), 0),
                          .modality = transmitted ? VXM_TRANSMITTED_LIGHT : VXM_WIDEFIELD},
            name));
    }
    return VXM_OK;
}

static void read_objective(const vxm_branch *image, const vxm_branch *hardware, vxm_channel *channel)
{
    const vxm_branch *setting =
        vxm_branch_at(hardware, vxm_branch_at(hardware, CONFOCAL) ? CONFOCAL : "ATLCameraSettingDefinition");
    const vxm_branch *records = vxm_search_below(image, image, "FilterSettingRecord");
    if (setting) {
        vxm_set_objective(
            channel, vxm_number_at(setting, "NumericalAperture", 0),
            vxm_number_at(setting, "RefractionIndex", vxm_index_of_medium(vxm_text_at(setting, "Immersion"))));
        return;
    }
    vxm_set_objective(channel, vxm_number_at(vxm_alike_with(records, "Attribute", "NumericalAperture"), "Variant", 0),
                      vxm_number_at(vxm_alike_with(records, "Attribute", "RefractionIndex"), "Variant", 0));
    if (vxm_alike_with(vxm_search_below(image, image, "ScannerSettingRecord"), "Identifier", "dblPinhole"))
        channel->modality = VXM_CONFOCAL;
}

static uint32_t colour_named(const char *name)
{
    static const uint32_t colours[] = {0, 0xff0000, 0x00ff00, 0x0000ff, 0x00ffff, 0xff00ff, 0xffff00};
    return colours[1 + vxm_find_name(name,
                                     (const char *const[]){"red", "green", "blue", "cyan", "magenta", "yellow", NULL})];
}

/* In a sweep of wavelengths, each step is a channel. */
static vxm_status spread_over_sweep(vxm_array *array, const vxm_branch *image, const channel_list *list, int64_t count)
{
    const vxm_branch *emission = vxm_lif_dimension(image, VXM_LIF_EMISSION);
    const vxm_branch *sweep = emission ? emission : vxm_lif_dimension(image, VXM_LIF_EXCITATION);
    const int64_t steps = count / list->room;
    vxm_channel *channels;
    if (steps != vxm_count_at(sweep, "NumberOfElements", 1))
        return VXM_OK;
    VXM_TRY(vxm_new_channels(array, count, &channels));
    for (int64_t i = 0; i < count; i++) {
        const double wavelength = 1e9 * (vxm_number_at(sweep, "Origin", 0) + (double)(i % steps) * vxm_lif_step(sweep));
        channels[i] = list->channels[i / steps];
        if (steps > 1 && wavelength > 0 && wavelength < 1e4)
            *(emission ? &channels[i].emission : &channels[i].excitation) = wavelength;
    }
    return VXM_OK;
}

/* Settings that make another number of channels are those of the image that this one was computed from. */
vxm_status vxm_lif_read_channels(vxm_array *array, const vxm_branch *image)
{
    const vxm_branch *hardware = vxm_alike_with(vxm_branch_at(image, "Attachment"), "Name", "HardwareSetting");
    const vxm_branch *stated = vxm_branch_at(image, VXM_LIF_CHANNEL);
    channel_list list = {array->owner, .room = vxm_count_alike(stated)};
    int64_t count = 1;
    for (int d = 0; d < array->rank; d++)
        count *= array->axes[d] == 'c' ? array->shape[d] : 1;
    if (count > UINT16_MAX || vxm_count_at(stated, "ChannelTag", 0) != 0)
        return VXM_OK;
    VXM_NEW(array->owner, list.channels, list.room);
    VXM_TRY(add_stated(&list, hardware));
    for (int64_t c = 0; c < list.room; c++, stated = vxm_next_alike(stated)) {
        if (list.count != list.room)
            list.channels[c] =
                (vxm_channel){.modality = vxm_branch_at(hardware, CONFOCAL) ? VXM_CONFOCAL : VXM_UNKNOWN_MODALITY};
        list.channels[c].colour = colour_named(vxm_text_at(stated, "LUTName"));
        read_objective(image, hardware, &list.channels[c]);
    }
    return spread_over_sweep(array, image, &list, count);
}
