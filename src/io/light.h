/* What microscopes say of their light and optics, turned into a channel's metadata. Wavelengths are in nm. */
#ifndef VXM_IO_LIGHT_H
#define VXM_IO_LIGHT_H

#include "base/metadata.h"

/* The middle of a detector's band. Dyes emit near the start of a wide one, so at most 50 nm into it. 0 if it is none.
 */
double vxm_emission_of_band(double low, double high);
/* Of the lasers that were on, a channel's is the longest below its emission. An infrared one above it means two
 * photons. */
void vxm_offer_laser(vxm_channel *channel, double wavelength);
/* The index of a medium such as "Oil" or "GLYC"; 0 if it is unknown. */
double vxm_index_of_medium(const char *name);
/* Fills in what the channel lacks from a name such as "Plan-Apochromat 63x/1.40 Oil DIC". */
void vxm_read_objective_name(const char *name, vxm_channel *channel);
/* Keeps only numbers that optics can have. */
void vxm_set_objective(vxm_channel *channel, double aperture, double immersion);
/* The same for a diameter in micrometres. */
void vxm_set_pinhole_diameter(vxm_channel *channel, double diameter);
/* By the name of a Zeiss detector, which may be NULL. */
bool vxm_is_zeiss_transmission(const char *name);

static inline uint32_t vxm_colour_of_bgr(int64_t bits)
{
    return (uint32_t)((bits & 0xff) << 16 | (bits & 0xff00) | (bits >> 16 & 0xff));
}

#endif
