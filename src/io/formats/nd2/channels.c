/* The channels of an ND2, which it calls planes, with their wavelengths and optics. */
#include "base/airy.h"
#include "io/field.h"
#include "io/formats/nd2/nd2.h"
#include "io/light.h"

#include <math.h>
#include <string.h>

/* The first that applies stands. Older files have a number in place of the mask. */
static vxm_modality modality_of(const vxm_branch *plane)
{
    static const struct {
        int64_t bits;
        vxm_modality modality;
    } masks[] = {{0x1000032, VXM_TRANSMITTED_LIGHT},
                 {0x4004c0c0, VXM_SUPER_RESOLUTION},
                 {0x10000, VXM_MULTIPHOTON},
                 {0x20000, VXM_TIRF},
                 {0x200, VXM_CONFOCAL},
                 {0x3c00, VXM_SPINNING_DISK},
                 {0x1, VXM_WIDEFIELD}};
    static const vxm_modality numbers[] = {VXM_WIDEFIELD,         VXM_TRANSMITTED_LIGHT, VXM_CONFOCAL,
                                           VXM_SPINNING_DISK,     VXM_SPINNING_DISK,     VXM_MULTIPHOTON,
                                           VXM_TRANSMITTED_LIGHT, VXM_TRANSMITTED_LIGHT, VXM_CONFOCAL};
    const int64_t mask = VXM_MAX(vxm_count_at(plane, "uiModalityMask", 0), 0),
                  number = vxm_count_at(plane, "eModality", -1);
    for (int i = 0; i < VXM_COUNT(masks); i++) {
        if (mask & masks[i].bits)
            return masks[i].modality;
    }
    return number >= 0 && number < VXM_COUNT(numbers) ? numbers[number] : VXM_UNKNOWN_MODALITY;
}

/* A spectrum is the two edges of a band, or a curve, or lines. */
static double peak_of(const vxm_branch *spectrum)
{
    enum { RISING_EDGE = 2, FALLING_EDGE };
    const vxm_branch *point = vxm_first_child(vxm_branch_at(spectrum, "pPoint"));
    double peak = 0, highest = -INFINITY;
    if (point && vxm_count_at(point, "eType", 0) == RISING_EDGE &&
        vxm_count_at(point->next, "eType", 0) == FALLING_EDGE)
        return vxm_emission_of_band(vxm_number_at(point, "dWavelength", 0),
                                    vxm_number_at(point->next, "dWavelength", 0));
    for (; point; point = point->next) {
        if (vxm_number_at(point, "dTValue", 0) > highest) {
            highest = vxm_number_at(point, "dTValue", 0);
            peak = vxm_number_at(point, "dWavelength", vxm_number_at(point, "uiWavelength", 0));
        }
    }
    return fmax(peak, 0);
}

/* Only the description tells which lines of a multi-line laser were on: "Plane #2: ... ExW:488; Power: 95.7; On". */
static void offer_described_lasers(const vxm_branch *texts, int number, vxm_channel *channel)
{
    for (const vxm_branch *item = vxm_first_child(texts); item; item = item->next) {
        const char *text = vxm_text_at(item, "");
        const char *start = strstr(text, "Plane #") ? strstr(text, vxm_phrase_of("Plane #%d:", number + 1).text) : text;
        const char *end = start && *start ? strstr(start + 1, "Plane #") : NULL;
        for (const char *at = start; at && (at = strstr(at, "ExW:")) != NULL && (!end || at < end); at++) {
            if (strstr(vxm_phrase_of("%.*s", (int)VXM_MIN(strcspn(at, "\r\n"), 100), at).text, "; On"))
                vxm_offer_laser(channel, vxm_leading_number(at + strlen("ExW:"), 0));
        }
    }
}

static void read_wavelengths(const vxm_branch *plane, vxm_channel *channel)
{
    enum { LINE = 4 };
    const vxm_branch *probe = vxm_branch_at(plane, "pFluorescentProbe");
    const vxm_branch *filter = vxm_first_child(vxm_branch_at(plane, "pFilterPath/m_pFilter"));
    channel->emission = peak_of(vxm_branch_at(probe, "m_EmissionSpectrum"));
    if (channel->emission == 0)
        channel->emission = peak_of(vxm_branch_at(filter, "m_EmissionSpectrum"));
    for (const vxm_branch *at = vxm_first_child(vxm_branch_at(filter, "m_ExcitationSpectrum/pPoint")); at;
         at = at->next) {
        if (vxm_count_at(at, "eType", 0) == LINE)
            vxm_offer_laser(channel, vxm_number_at(at, "dWavelength", 0));
    }
    if (channel->excitation == 0)
        channel->excitation = peak_of(vxm_branch_at(probe, "m_ExcitationSpectrum"));
    if (channel->excitation == 0)
        channel->excitation = peak_of(vxm_branch_at(filter, "m_ExcitationSpectrum"));
}

/* Many files have it only in the name, as in "Plan Apo 60x". */
static double objective_magnification(const vxm_branch *picture)
{
    double stated = vxm_number_at(picture, "dObjectiveMag", 0);
    for (const char *at = vxm_text_at(picture, "wsObjectiveName"); *at && !(stated > 0); at++) {
        const size_t digits = strspn(at, "0123456789.");
        stated = digits && (at[digits] == 'x' || at[digits] == 'X') ? vxm_leading_number(at, 0) : 0;
    }
    return stated;
}

/* Nikon's point scanners have their pinhole at the microscope's own magnification. A disk may have a relay before it.
 */
static void convert_pinhole(const vxm_branch *picture, vxm_channel *channel)
{
    const double tube = vxm_number_at(picture, "sPicturePlanes/sSampleSetting/a0/pDeviceSetting/m_dZoomPosition", 1);
    const double magnification = objective_magnification(picture) * fmax(tube, 1);
    if (channel->modality == VXM_CONFOCAL && magnification >= 1 && channel->emission > 0)
        channel->pinhole =
            vxm_airy_units(channel->pinhole_diameter / magnification, channel->aperture, channel->emission);
}

/* A colour camera's channel has three components, which share its optics. */
vxm_status vxm_nd2_read_channels(vxm_array *array, const vxm_branch *picture, const vxm_branch *texts,
                                 int64_t components)
{
    const vxm_branch *planes = vxm_branch_at(picture, "sPicturePlanes");
    const char *list = vxm_first_child(vxm_branch_at(planes, "sPlaneNew")) ? "sPlaneNew" : "sPlane";
    vxm_channel *channels;
    const bool colour = components == 3 && vxm_count_at(planes, "uiCount", 0) == 1;
    if (vxm_count_at(planes, "uiCount", 0) != components && !colour)
        return VXM_OK;
    VXM_TRY(vxm_new_channels(array, components, &channels));
    for (int c = 0; c < components; c++) {
        const vxm_branch *plane = vxm_branch_at(planes, vxm_phrase_of("%s/a%d", list, colour ? 0 : c).text);
        const char *name = colour ? "" : vxm_text_at(plane, "sDescription");
        VXM_TRY(vxm_field_text(array->owner, name, strlen(name), &channels[c].name));
        channels[c].colour =
            colour ? 0xff0000U >> 8 * c : vxm_colour_of_bgr(VXM_MAX(vxm_count_at(plane, "uiColor", 0), 0));
        channels[c].modality = modality_of(plane);
        read_wavelengths(plane, &channels[c]);
        vxm_channel described = channels[c];
        described.excitation = 0;
        offer_described_lasers(texts, c, &described);
        channels[c] = described.excitation > 0 ? described : channels[c];
        vxm_set_objective(&channels[c], vxm_number_at(picture, "dObjectiveNA", 0),
                          vxm_number_at(picture, "dRefractIndex1", 0));
        const double own = vxm_number_at(plane, "dPinholeDiameter", 0);
        vxm_set_pinhole_diameter(&channels[c], own > 0 ? own : 2 * vxm_number_at(picture, "dPinholeRadius", 0));
        convert_pinhole(picture, &channels[c]);
    }
    return VXM_OK;
}
