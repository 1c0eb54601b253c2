/* The Airy unit, in which a microscope's pinhole is stated. */
#ifndef VXM_BASE_AIRY_H
#define VXM_BASE_AIRY_H

/* Of a diameter in micrometres at the sample, for a wavelength in nm. The Airy disk is 1.22 wavelengths / NA wide. */
static inline double vxm_airy_units(double diameter, double aperture, double wavelength)
{
    return 1e3 * diameter * aperture / (1.22 * wavelength);
}

#endif
