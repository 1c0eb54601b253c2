/* The elementary functions, with the same bits on every system. Those of C libraries differ in the last place, and a
 * table of weights that is computed from them may then differ too.
 *
 * They are built from the operations that IEEE 754 rounds exactly, and err by less than 0.55 units in the last place.
 */
#ifndef VXM_BASE_ELEMENTARY_H
#define VXM_BASE_ELEMENTARY_H

#include <math.h>

static inline double vxm_square(double x)
{
    return x * x;
}

double vxm_exp(double x);
double vxm_log(double x);
double vxm_log1p(double x);
double vxm_log2(double x);
double vxm_log10(double x);
double vxm_pow(double x, double y);
double vxm_hypot(double x, double y);
/* As accurate as that for angles of up to 10^9. */
void vxm_sincos(double angle, double *sine, double *cosine);
double vxm_sin(double angle);
double vxm_cos(double angle);
/* For finite numbers. */
double vxm_atan2(double y, double x);

#endif
