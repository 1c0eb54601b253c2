/* What a CZI's XML and attachments say of its voxel size, time step, channels and optics. */
#include "io/field.h"
#include "io/formats/czi/czi.h"
#include "io/light.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SEGMENT_FIELDS = 256, ATTACHMENT_ENTRY = 128, MOST_ATTACHMENTS = 4096 };

/* Most of the XML is the state of the instrument. */
static bool wants(const char *element, int depth)
{
    return depth != 3 ||
           vxm_find_name(element, (const char *const[]){"Information", "Scaling", "DisplaySetting", NULL}) >= 0;
}

vxm_status vxm_czi_read_xml(vxm_owner *owner, const vxm_file *file, int64_t offset, const vxm_branch **metadata)
{
    vxm_tree *tree;
    vxm_blob header;
    *metadata = NULL;
    if (offset == 0)
        return VXM_OK;
    VXM_TRY(vxm_czi_load_segment(owner, file, offset, "ZISRAWMETADATA", SEGMENT_FIELDS, &header));
    const vxm_xml_source source = {offset + VXM_CZI_SEGMENT_HEADER + SEGMENT_FIELDS, vxm_blob_integer(&header, 0, 4),
                                   "UTF-8", wants};
    VXM_TRY(vxm_tree_create(owner, file, &tree));
    if (source.bytes)
        VXM_TRY(vxm_tree_read_xml(tree, &source));
    *metadata = vxm_branch_at(&tree->root, "ImageDocument/Metadata");
    return VXM_OK;
}

static vxm_modality modality_of(const vxm_branch *channel)
{
    static const struct {
        const char *word;
        vxm_modality modality;
    } modes[] = {{"WideField", VXM_WIDEFIELD},        {"LaserScanning", VXM_CONFOCAL},
                 {"SpinningDisk", VXM_SPINNING_DISK}, {"MultiPhoton", VXM_MULTIPHOTON},
                 {"SPIM", VXM_LIGHT_SHEET},           {"LightSheet", VXM_LIGHT_SHEET},
                 {"Lightsheet", VXM_LIGHT_SHEET},     {"Structured", VXM_SUPER_RESOLUTION},
                 {"SIM", VXM_SUPER_RESOLUTION},       {"PALM", VXM_SUPER_RESOLUTION},
                 {"TotalInternal", VXM_TIRF},         {"TIRF", VXM_TIRF}};
    if (strcmp(vxm_text_at(channel, "IlluminationType"), "Transmitted") == 0 ||
        vxm_is_zeiss_transmission(vxm_text_at(channel, "Name")))
        return VXM_TRANSMITTED_LIGHT;
    if (vxm_starts_with(vxm_text_at(channel, "ChannelType"), "Airy"))
        return VXM_AIRYSCAN;
    for (int i = 0; i < VXM_COUNT(modes); i++) {
        if (strstr(vxm_text_at(channel, "AcquisitionMode"), modes[i].word))
            return modes[i].modality;
    }
    const char *mode = vxm_text_at(channel, "AcquisitionMode");
    return *mode && strcmp(mode, "Other") != 0 ? VXM_OTHER_MODALITY : VXM_UNKNOWN_MODALITY;
}

static void read_objective(const vxm_branch *information, vxm_channel *channel)
{
    const vxm_branch *settings = vxm_branch_at(information, "Image/ObjectiveSettings");
    const vxm_branch *first = vxm_branch_at(information, "Instrument/Objectives/Objective");
    const vxm_branch *objective =
        vxm_next_alike(first) ? vxm_alike_with(first, "Id", vxm_text_at(settings, "ObjectiveRef/Id")) : first;
    const double designed =
        vxm_number_at(objective, "ImmersionRefractiveIndex", vxm_index_of_medium(vxm_text_at(objective, "Immersion")));
    vxm_set_objective(channel, vxm_number_at(objective, "LensNA", 0),
                      vxm_number_at(settings, "RefractiveIndex", designed));
}

/* "#AARRGGBB" or "#RRGGBB". */
static uint32_t colour_of(const char *text)
{
    return *text == '#' ? (uint32_t)(strtoull(text + 1, NULL, 16) & 0xffffff) : 0;
}

static vxm_status read_channel(vxm_array *array, const vxm_branch *stated, const vxm_branch *shown,
                               vxm_channel *channel)
{
    const char *name = *vxm_text_at(stated, "Name") ? vxm_text_at(stated, "Name") : vxm_text_at(shown, "Name");
    const char *band = vxm_text_at(stated, "DetectionWavelength/Ranges");
    const double high = vxm_leading_number(strchr(band, '-') ? strchr(band, '-') + 1 : NULL, 0);
    channel->colour = colour_of(vxm_text_at(vxm_branch_at(shown, "Color") ? shown : stated, "Color"));
    channel->modality = modality_of(stated);
    channel->emission =
        fmax(vxm_number_at(stated, "EmissionWavelength", vxm_emission_of_band(vxm_leading_number(band, 0), high)), 0);
    channel->pinhole = fmin(fmax(vxm_number_at(stated, "PinholeSizeAiry", 0), 0), 1e3);
    const vxm_branch *source = vxm_branch_at(stated, "LightSourcesSettings/LightSourceSettings");
    for (; source; source = vxm_next_alike(source))
        vxm_offer_laser(channel, vxm_number_at(source, "Wavelength", 0));
    if (channel->excitation == 0)
        channel->excitation = fmax(vxm_number_at(stated, "ExcitationWavelength", 0), 0);
    return vxm_field_text(array->owner, name, strlen(name), &channel->name);
}

/* Makes three channels of one that a colour camera took. */
static vxm_status part_colours(vxm_array *array, vxm_channel *colours)
{
    static const char *const names[] = {"red", "green", "blue"};
    const vxm_channel whole = *colours;
    for (int i = 0; i < 3; i++) {
        colours[i] = whole;
        colours[i].colour = 0xff0000U >> 8 * i;
        if (whole.name && *whole.name)
            VXM_TRY(vxm_own_text(array->owner, (char **)&colours[i].name, "%s %s", whole.name, names[i]));
    }
    return VXM_OK;
}

vxm_status vxm_czi_read_metadata(vxm_array *array, const vxm_branch *metadata, int64_t first_channel, int64_t channels)
{
    const vxm_branch *information = vxm_branch_at(metadata, "Information");
    const vxm_branch *stated = vxm_branch_at(information, "Image/Dimensions/Channels/Channel");
    const vxm_branch *shown = vxm_branch_at(metadata, "DisplaySetting/Channels/Channel");
    vxm_channel *list;
    for (int axis = 0; axis < 3; axis++) {
        const vxm_branch *distance =
            vxm_alike_with(vxm_branch_at(metadata, "Scaling/Items/Distance"), "Id", (char[]){"XYZ"[axis], '\0'});
        vxm_set_side(&array->info, axis, 1e6 * vxm_number_at(distance, "Value", 0), "um");
    }
    array->info.time_step = fmax(vxm_number_at(information, "Image/Dimensions/T/Positions/Interval/Increment", 0), 0);
    if (first_channel < 0 || first_channel + channels > VXM_MAX(vxm_count_alike(stated), vxm_count_alike(shown)))
        return VXM_OK;
    const int64_t samples = array->axes[array->rank - 1] == 'c' ? array->shape[array->rank - 1] : 1;
    VXM_TRY(vxm_new_channels(array, channels * samples, &list));
    for (int64_t c = -first_channel; c < channels;
         c++, stated = vxm_next_alike(stated), shown = vxm_next_alike(shown)) {
        if (c < 0)
            continue;
        VXM_TRY(read_channel(array, stated, shown, &list[c * samples]));
        read_objective(information, &list[c * samples]);
        VXM_TRY(samples == 3 ? part_colours(array, &list[c * samples]) : VXM_OK);
    }
    return VXM_OK;
}

vxm_status vxm_czi_read_time_step(vxm_array *array, vxm_owner *owner, const vxm_file *file, int64_t offset,
                                  int64_t times)
{
    enum { PLACE = 12, NAME = 48 };
    vxm_blob list, stamps;
    if (offset == 0 || times < 2)
        return VXM_OK;
    VXM_TRY(vxm_czi_load_segment(owner, file, offset, "ZISRAWATTDIR", SEGMENT_FIELDS, &list));
    const int64_t count = VXM_MIN(vxm_blob_integer(&list, 0, 4), MOST_ATTACHMENTS);
    VXM_TRY(
        vxm_czi_load_segment(owner, file, offset, "ZISRAWATTDIR", SEGMENT_FIELDS + count * ATTACHMENT_ENTRY, &list));
    for (int64_t at = SEGMENT_FIELDS; at < list.size; at += ATTACHMENT_ENTRY) {
        const int64_t place = vxm_blob_signed(&list, at + PLACE, 8);
        if (!vxm_blob_has(&list, at + NAME, "TimeStamps"))
            continue;
        VXM_TRY(vxm_czi_load_segment(owner, file, place, "ZISRAWATTACH", SEGMENT_FIELDS + 8, &stamps));
        if (vxm_blob_integer(&stamps, SEGMENT_FIELDS + 4, 4) != times)
            return VXM_OK;
        VXM_TRY(vxm_czi_load_segment(owner, file, place, "ZISRAWATTACH", SEGMENT_FIELDS + 8 + 8 * times, &stamps));
        const double span = vxm_blob_real(&stamps, stamps.size - 8, 8) - vxm_blob_real(&stamps, SEGMENT_FIELDS + 8, 8);
        if (span > 0 && isfinite(span))
            array->info.time_step = span / (double)(times - 1);
        break;
    }
    return VXM_OK;
}
