/* The functions are tabulated as splines, so that every device gives the same bits. */
#include "ops/stats/inference/combining.h"

#include "base/elementary.h"
#include "math/distributions.h"

#include <math.h>

#define LEAST_ARGUMENT 1e-6 /* at 0, z may be minus infinity */

typedef struct curve {
    voxelwise_combining combining;
    const vxm_partial_test *part; /* or NULL for the combination */
    int parts, freedom;
} curve;

static double term_of(const curve *c, double statistic)
{
    const vxm_partial_test *part = c->part;
    const bool squared = part->is_f || part->two_sided;
    if (c->combining == VOXELWISE_STOUFFER)
        return squared ? vxm_f_to_z(statistic * statistic, part->rank, c->freedom) : vxm_t_to_z(statistic, c->freedom);
    return -2 * (squared ? vxm_log_f_tail(statistic * statistic, part->rank, c->freedom)
                         : vxm_log_t_tail(statistic, c->freedom));
}

/* As if the partial tests were independent. Any rising function would give the same voxelwise p-values. */
static double z_of_terms(const curve *c, double total)
{
    if (c->combining == VOXELWISE_STOUFFER)
        return total / sqrt(c->parts);
    total = fmax(total, LEAST_ARGUMENT);
    if (c->combining == VOXELWISE_FISHER)
        return vxm_chi_square_to_z(total, c->parts);
    const double log_none = c->parts * vxm_log1p(-vxm_exp(-total / 2));
    if (log_none < -M_LN2)
        return -vxm_z_of_log_tail(log_none);
    return vxm_z_of_log_tail(total > 40 ? vxm_log(c->parts) - total / 2 : vxm_log(1 - vxm_exp(log_none)));
}

static vxm_status make_spline(vxm_owner *owner, const curve *c, const float **spline)
{
    float *cubic;
    VXM_NEW(owner, cubic, SPLINE_WORDS);
    *spline = cubic;
    for (uint32_t index = 0; index < 2 * SPLINE_STEPS; index++, cubic += 4) {
        const uint32_t step = SPLINE_FIRST + index % SPLINE_STEPS;
        const double from = vxm_bits_float(step << SPLINE_SHIFT), to = vxm_bits_float((step + 1) << SPLINE_SHIFT);
        double values[4];
        for (int i = 0; i < 4; i++) {
            const double size = fmax(from + (to - from) * i / 3 - SPLINE_OFFSET, LEAST_ARGUMENT);
            values[i] = (c->part ? term_of : z_of_terms)(c, index < SPLINE_STEPS ? size : -size);
        }
        vxm_cubic_through_thirds(values, cubic);
    }
    return VXM_OK;
}

vxm_status vxm_make_combining_curves(vxm_owner *owner, const vxm_study *study)
{
    vxm_voxelwise_model *model = study->voxelwise;
    curve c = {model->combining, NULL, model->parts_each, study->subjects - study->rank};
    VXM_TRY(make_spline(owner, &c, &model->curve));
    const vxm_partial_test *end = model->parts + (int64_t)study->test_count * model->parts_each;
    for (vxm_partial_test *part = model->parts; part < end; part++) {
        for (const vxm_partial_test *earlier = model->parts; earlier < part && !part->curve; earlier++)
            part->curve = earlier->is_f == part->is_f && earlier->rank == part->rank ? earlier->curve : NULL;
        c.part = part;
        VXM_TRY(part->curve ? VXM_OK : make_spline(owner, &c, &part->curve));
    }
    return VXM_OK;
}
