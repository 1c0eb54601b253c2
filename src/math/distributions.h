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
/* Of a chi-square above 0, with twice `half_freedom` degrees of freedom. */
double vxm_chi_square_to_z(double x, int half_freedom);
/* For tails of at most a half. */
double vxm_z_of_log_tail(double log_tail);

/* For tables of these: the coefficients, from the constant up, of the cubic with values at 0, 1/3, 2/3 and 1. */
void vxm_cubic_through_thirds(const double values[4], float cubic[4]);

#endif
