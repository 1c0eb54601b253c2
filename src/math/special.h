/* Special functions, with the same bits on every system (see base/elementary.h). */
#ifndef VXM_MATH_SPECIAL_H
#define VXM_MATH_SPECIAL_H

#include <complex.h>

#define VXM_LOG_ROOT_TWO_PI 0.91893853320467274

/* To a relative 1e-13. */
double vxm_erfc(double x);
/* For x > 0, to 1e-14 or that share of the result. */
double vxm_log_gamma(double x);
/* Bessel's function J0, to 1e-14. */
double vxm_j0(double x);

/* exp(2 pi i turns). */
double complex vxm_phasor(double turns);
double vxm_magnitude(double complex z);

#endif
