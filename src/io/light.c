/* Wavelengths and objectives as microscopes state them. */
#include "io/light.h"

#include "io/blob.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define INFRARED 690.0

double vxm_emission_of_band(double low, double high)
{
    return low >= 100 && high >= low && high < 1e4 ? fmin((low + high) / 2, low + 50) : 0;
}

void vxm_offer_laser(vxm_channel *channel, double wavelength)
{
    if (channel->emission == 0 || wavelength < 100 || wavelength > 5000)
        return;
    if (wavelength < channel->emission && (wavelength > channel->excitation || channel->modality == VXM_MULTIPHOTON)) {
        channel->excitation = wavelength;
        channel->modality = channel->modality == VXM_MULTIPHOTON ? VXM_CONFOCAL : channel->modality;
    } else if (wavelength >= INFRARED && channel->excitation == 0 && channel->modality == VXM_CONFOCAL) {
        channel->excitation = wavelength;
        channel->modality = VXM_MULTIPHOTON;
    }
}

double vxm_index_of_medium(const char *name)
{
    static const struct {
        const char *name;
        double index;
    } media[] = {{"oil", 1.515},     {"water", 1.333}, {"w", 1.333},        {"wi", 1.333}, {"glyc", 1.46},
                 {"glycerol", 1.46}, {"sil", 1.406},   {"silicone", 1.406}, {"air", 1},    {"dry", 1}};
    for (int i = 0; i < VXM_COUNT(media); i++) {
        if (strcasecmp(name, media[i].name) == 0)
            return media[i].index;
    }
    return 0;
}

void vxm_set_objective(vxm_channel *channel, double aperture, double immersion)
{
    channel->aperture = aperture >= 0.01 && aperture <= 2 ? aperture : 0;
    channel->immersion = immersion >= fmax(channel->aperture, 1) && immersion <= 3 ? immersion : 0;
}

void vxm_set_pinhole_diameter(vxm_channel *channel, double diameter)
{
    channel->pinhole_diameter = diameter > 0 && diameter <= VXM_WIDEST_PINHOLE ? diameter : 0;
}

/* An objective that names no medium is for air, unless it takes several. */
void vxm_read_objective_name(const char *name, vxm_channel *channel)
{
    const char *slash = strchr(name, '/');
    double immersion = channel->immersion;
    for (const char *word = name; *word && immersion == 0; word += strspn(word, " ")) {
        const int length = (int)VXM_MIN(strcspn(word, " "), 100);
        immersion = vxm_index_of_medium(vxm_phrase_of("%.*s", length, word).text);
        word += length;
    }
    if (immersion == 0 && slash && !strstr(name, "Imm") && !strstr(name, "IMM"))
        immersion = 1;
    vxm_set_objective(channel, channel->aperture > 0 || !slash ? channel->aperture : vxm_leading_number(slash + 1, 0),
                      immersion);
}

bool vxm_is_zeiss_transmission(const char *name)
{
    return name && (vxm_starts_with(name, "ChD") || vxm_starts_with(name, "T PMT") || vxm_starts_with(name, "T-PMT") ||
                    vxm_starts_with(name, "ESID"));
}
