/* Lets the harness reach the host's own mathematics. */
#include "api/context.h"
#include "base/elementary.h"
#include "math/algebra.h"
#include "math/special.h"

#include <string.h>

/* NaN for a name that is not here. */
VXM_API double probe_function(const char *name, double x, double y)
{
    static const struct {
        const char *name;
        double (*of_one)(double);
        double (*of_two)(double, double);
    } functions[] = {{"exp", vxm_exp, NULL},    {"log", vxm_log, NULL},     {"log1p", vxm_log1p, NULL},
                     {"log2", vxm_log2, NULL},  {"log10", vxm_log10, NULL}, {"sin", vxm_sin, NULL},
                     {"cos", vxm_cos, NULL},    {"erfc", vxm_erfc, NULL},   {"loggamma", vxm_log_gamma, NULL},
                     {"j0", vxm_j0, NULL},      {"power", NULL, vxm_pow},   {"hypot", NULL, vxm_hypot},
                     {"atan2", NULL, vxm_atan2}};
    for (int i = 0; i < VXM_COUNT(functions); i++) {
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].of_one ? functions[i].of_one(x) : functions[i].of_two(x, y);
    }
    return NAN;
}

VXM_API vxm_status probe_decompose(vxm_context *context, int rows, int width, const double *matrix, double *values,
                                   double *left, double *right)
{
    vxm_owner owner = {.runtime = vxm_begin_call(context)};
    vxm_svd svd;
    const vxm_status status = vxm_decompose(&owner, rows, width, matrix, &svd);
    if (status == VXM_OK) {
        const size_t bytes = (size_t)svd.count * sizeof *values;
        memcpy(values, svd.values, bytes);
        memcpy(left, svd.left, bytes * (size_t)rows);
        memcpy(right, svd.right, bytes * (size_t)width);
    }
    vxm_empty(&owner);
    return status;
}
