/* Upper tails of the t and F distributions, as logarithms so that no statistic is too large, and the z of equal tail.
 */
#ifndef VXM_MATH_DISTRIBUTIONS_H
#define VXM_MATH_DISTRIBUTIONS_H

/* `freedom` is the residuals' degrees of freedom, and `rank` the test's. Statistics are finite. */
double vxm_log_t_tail(double t, double freedom);
double vxm_log_f_tail(double f, double rank, double freedom);

double vxm_t_to_z(double t, double freedom);
/* Minus infinity for 0. */
double vxm_f_to_z(double f, double rank, double freedom);

#endif
