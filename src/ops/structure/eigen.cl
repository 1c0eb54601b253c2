/* The eigenvalues of a symmetric matrix in each voxel, and Frangi's vesselness from them. The inputs are its floats xx,
 * xy, yy, and in three dimensions xz, yz, zz. Free of branches, so that a compiler can vectorise it. */
#ifndef VXM_OPS_STRUCTURE_EIGEN_CL
#define VXM_OPS_STRUCTURE_EIGEN_CL

#include "kernels/elementary.cl"

enum { EIGEN_LARGEST, EIGEN_MIDDLE, EIGEN_SMALLEST, EIGEN_VESSELNESS };

typedef struct eigen_params {
    int32_t dimensions, result;
} eigen_params;

/* For vesselness. Eigenvalues are first multiplied by `polarity`, which makes those across a ridge positive. */
typedef struct eigen_table {
    float polarity;
    float per_alpha, per_beta, per_gamma;
} eigen_table;

/* In two dimensions the middle one is 0, and has no meaning. */
typedef struct eigen_values {
    float largest, middle, smallest;
} eigen_values;

INLINE float eigen_max(float a, float b)
{
    return a > b ? a : b;
}

INLINE float eigen_min(float a, float b)
{
    return a < b ? a : b;
}

INLINE eigen_values eigen_of_2x2(float xx, float xy, float yy)
{
    const float mean = 0.5F * (xx + yy);
    const float gap = 0.5F * (xx - yy);
    const float radius = vxm_sqrt(vxm_fma(gap, gap, xy * xy));
    const eigen_values values = {mean + radius, 0, mean - radius};
    return values;
}

/* The largest root of t^3 - 3 t = d, for d from 0 to 2: a cubic that is within 1e-4, then a step of Newton's. */
INLINE float eigen_outer_root(float d)
{
    const float guess = vxm_fma(d, vxm_fma(d, vxm_fma(d, 0.00233F, -0.020346F), 0.16533F), 1.732133F);
    const float slope = vxm_fma(guess, guess, -3.0F);
    return guess - vxm_fma(slope, guess, -d) / vxm_fma(3.0F, slope, 6.0F);
}

/* The matrix is mean I + spread B, where B has trace 0 and its eigenvalues solve t^3 - 3 t = det B. The outer root t is
 * well conditioned, but the other two, -t / 2 +- gap, are not when they nearly coincide. So the gap comes from the norm
 * of B + t / 2 I - 3 t / 2 P, where P = (B^2 + t B + (t^2 - 3) I) / (3 t^2 - 3) projects on the outer eigenvector. */
INLINE eigen_values eigen_of_3x3(float xx, float xy, float yy, float xz, float yz, float zz)
{
    const float third = 1.0F / 3;
    const float mean = (xx + yy + zz) * third;
    const float dx = ((xx - yy) + (xx - zz)) * third;
    const float dy = ((yy - xx) + (yy - zz)) * third;
    const float dz = -(dx + dy);
    const float across = vxm_fma(xy, xy, vxm_fma(xz, xz, yz * yz));
    const float spread = vxm_sqrt(vxm_fma(0.5F, vxm_fma(dx, dx, vxm_fma(dy, dy, dz * dz)), across) * third);
    const float unit = 1 / eigen_max(spread, 0x1p-40F);
    const float a = dx * unit, b = dy * unit, c = dz * unit, ab = xy * unit, ac = xz * unit, bc = yz * unit;
    const float determinant =
        vxm_fma(a, vxm_fma(b, c, -bc * bc), vxm_fma(ab, vxm_fma(2 * ac, bc, -ab * c), -ac * ac * b));
    const float t = vxm_with_sign(eigen_outer_root(vxm_abs(determinant)), determinant);

    /* That matrix is k2 B^2 + k1 B + k0 I. */
    const float k2 = -0.5F * t / vxm_fma(t, t, -1.0F);
    const float k1 = vxm_fma(k2, t, 1.0F);
    const float k0 = vxm_fma(k2, vxm_fma(t, t, -3.0F), 0.5F * t);
    const float ra = vxm_fma(k2, vxm_fma(a, a, vxm_fma(ab, ab, ac * ac)), vxm_fma(k1, a, k0));
    const float rb = vxm_fma(k2, vxm_fma(b, b, vxm_fma(ab, ab, bc * bc)), vxm_fma(k1, b, k0));
    const float rc = vxm_fma(k2, vxm_fma(c, c, vxm_fma(ac, ac, bc * bc)), vxm_fma(k1, c, k0));
    const float rab = vxm_fma(k2, vxm_fma(ac, bc, -ab * c), k1 * ab);
    const float rac = vxm_fma(k2, vxm_fma(ab, bc, -ac * b), k1 * ac);
    const float rbc = vxm_fma(k2, vxm_fma(ab, ac, -bc * a), k1 * bc);
    const float diagonal = vxm_fma(ra, ra, vxm_fma(rb, rb, rc * rc));
    const float gap = vxm_sqrt(vxm_fma(0.5F, diagonal, vxm_fma(rab, rab, vxm_fma(rac, rac, rbc * rbc))));

    const float outer = vxm_fma(spread, t, mean);
    const float upper = vxm_fma(spread, vxm_fma(-0.5F, t, gap), mean);
    const float lower = vxm_fma(spread, vxm_fma(-0.5F, t, -gap), mean);
    const eigen_values values = {eigen_max(outer, upper), eigen_max(eigen_min(outer, upper), lower),
                                 eigen_min(outer, lower)};
    return values;
}

/* The matrix is scaled by a power of two to entries near 1, so that no square overflows. NaN if one is not finite. */
INLINE eigen_values eigen_of(const float *entries, int dimensions)
{
    uint32_t exponent = 1;
    UNROLL
    for (int i = 0; i < 3 * (dimensions - 1); i++) {
        const uint32_t own = vxm_float_bits(entries[i]) >> 23 & 255;
        exponent = own > exponent ? own : exponent;
    }
    const int power = vxm_least((int)exponent - 127, 126);
    const float down = vxm_power_of_two(-power);
    const float up = exponent == 255 ? VXM_NAN : vxm_power_of_two(power);
    const eigen_values scaled = dimensions == 2 ? eigen_of_2x2(entries[0] * down, entries[1] * down, entries[2] * down)
                                                : eigen_of_3x3(entries[0] * down, entries[1] * down, entries[2] * down,
                                                               entries[3] * down, entries[4] * down, entries[5] * down);
    const eigen_values values = {scaled.largest * up, scaled.middle * up, scaled.smallest * up};
    return values;
}

/* exp(-square / 2); 0 before it would leave the normal floats, which are the fast ones. */
INLINE float eigen_bell(float square)
{
    return vxm_expf(vxm_abs(square) > 100 ? -VXM_INFINITY : -0.5F * square);
}

/* Frangi et al. 1998, equations 13 and 15, with the eigenvalues in order of magnitude. */
INLINE float eigen_vesselness(eigen_values values, int dimensions, const eigen_table *table)
{
    const float a = values.largest * table->polarity;
    const float b = values.middle * table->polarity;
    const float c = values.smallest * table->polarity;
    const float third = vxm_abs(a) > vxm_abs(c) ? a : c;
    const float other = vxm_abs(a) > vxm_abs(c) ? c : a;
    const float least = ((dimensions == 2) | (vxm_abs(other) < vxm_abs(b))) ? other : b;
    const float second = dimensions == 2 ? third : vxm_abs(other) < vxm_abs(b) ? b : other;
    const float plate = second / third * table->per_alpha;
    const float blob = (least / second * table->per_beta) * (least / third * table->per_beta);
    const float sa = a * table->per_gamma, sb = b * table->per_gamma, sc = c * table->per_gamma;
    const float structure = 1 - eigen_bell(vxm_fma(sa, sa, vxm_fma(sb, sb, sc * sc)));
    const float shape = (dimensions == 2 ? 1 : 1 - eigen_bell(plate * plate)) * eigen_bell(blob);
    return ((second <= 0) | (third <= 0)) ? 0 : shape * structure;
}

INLINE uint32_t eigen_word(const float *entries, int dimensions, bool vesselness, int result, const eigen_table *table)
{
    const eigen_values values = eigen_of(entries, dimensions);
    if (vesselness)
        return vxm_float_word(eigen_vesselness(values, dimensions, table));
    return vxm_float_word(result == EIGEN_LARGEST  ? values.largest
                          : result == EIGEN_MIDDLE ? values.middle
                                                   : values.smallest);
}

INLINE void eigen_voxel(const vxm_call *call, const eigen_params *params, int x, int y, int z)
{
    const bool vesselness = params->result == EIGEN_VESSELNESS;
    eigen_table table = {0, 0, 0, 0};
    if (vesselness)
        table = *(GLOBAL const eigen_table *)call->table;
    float entries[6];
    UNROLL
    for (int i = 0; i < 6; i++)
        entries[i] = i < 3 || params->dimensions == 3
                         ? ((GLOBAL const float *)call->in[i])[vxm_index(&call->tile.in[i], x, y, z)]
                         : 0;
    vxm_output(call, x, y, z,
               params->dimensions == 2 ? eigen_word(entries, 2, vesselness, params->result, &table)
                                       : eigen_word(entries, 3, vesselness, params->result, &table));
}

VXM_PLAIN_KERNEL(eigen, eigen_params)

#endif
