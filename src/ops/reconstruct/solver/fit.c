/* Normal equations from the sums of blocks. */
#include "ops/reconstruct/solver/fit.h"

#include <math.h>

vxm_basis vxm_affine_basis(const slice_block *block, const vxm_lattice *lattice, const vxm_pivot *pivot)
{
    vxm_basis basis = {{{1, 0, 0}}};
    for (int axis = 0; axis < 3; axis++) {
        double *term = basis.of[1 + axis];
        term[0] = (lattice->origin[axis] + lattice->step * block->origin[axis] - pivot->centre[axis]) / pivot->radius;
        term[1] = lattice->step * block->across[axis] / pivot->radius;
        term[2] = lattice->step * block->down[axis] / pivot->radius;
    }
    return basis;
}

static double term_sum(const double term[3], float one, float i, float j)
{
    return term[0] * one + term[1] * i + term[2] * j;
}

static void add_pair(vxm_fit *fit, int row, int column, double value, bool mirrored)
{
    fit->hessian[row][column] += value;
    if (mirrored)
        fit->hessian[column][row] += value;
}

static void add_slopes(vxm_fit *fit, const float m[6], const vxm_basis *basis, int a, int b, double scale)
{
    for (int t = 0; t < fit->terms; t++) {
        const double *own = basis->of[t];
        const double one = term_sum(own, m[0], m[1], m[2]), i = term_sum(own, m[1], m[3], m[4]);
        const double j = term_sum(own, m[2], m[4], m[5]);
        for (int s = 0; s < fit->terms; s++) {
            const double *other = basis->of[s];
            add_pair(fit, 3 * t + a, 3 * s + b, scale * (other[0] * one + other[1] * i + other[2] * j), a != b);
        }
    }
}

void vxm_fit_block(vxm_fit *fit, const block_sums *sums, const vxm_basis *basis, double voxel)
{
    const double scale = 1 / voxel;
    for (int a = 0, pair = 0; a < 3; a++) {
        const float *z = sums->mixed[0][a], *one = sums->mixed[1][a], *r = sums->mixed[2][a];
        for (int b = a; b < 3; b++)
            add_slopes(fit, sums->slopes[pair++], basis, a, b, scale * scale);
        for (int t = 0; t < fit->terms; t++) {
            add_pair(fit, 3 * t + a, VXM_FIT_GAIN, scale * term_sum(basis->of[t], z[0], z[1], z[2]), true);
            add_pair(fit, 3 * t + a, VXM_FIT_OFFSET, scale * term_sum(basis->of[t], one[0], one[1], one[2]), true);
            fit->negative_gradient[3 * t + a] += scale * term_sum(basis->of[t], r[0], r[1], r[2]);
        }
    }
    add_pair(fit, VXM_FIT_GAIN, VXM_FIT_GAIN, sums->believed.zz, false);
    add_pair(fit, VXM_FIT_GAIN, VXM_FIT_OFFSET, sums->believed.z, true);
    add_pair(fit, VXM_FIT_OFFSET, VXM_FIT_OFFSET, sums->believed.count, false);
    fit->negative_gradient[VXM_FIT_GAIN] += sums->believed.rz;
    fit->negative_gradient[VXM_FIT_OFFSET] += sums->believed.r;
}

/* Schur's complement, of the last unknown that is left. */
static void eliminate(vxm_fit *fit, int last, double regulariser)
{
    const double own = fit->hessian[last][last] + regulariser;
    for (int row = 0; row < last && own > 0; row++) {
        const double share = fit->hessian[row][last] / own;
        for (int column = 0; column < last; column++)
            fit->hessian[row][column] -= share * fit->hessian[last][column];
        fit->negative_gradient[row] -= share * fit->negative_gradient[last];
    }
}

void vxm_free_intensity(vxm_fit *fit, double gain_regulariser, double offset_regulariser)
{
    eliminate(fit, VXM_FIT_OFFSET, offset_regulariser);
    eliminate(fit, VXM_FIT_GAIN, gain_regulariser);
}

/* Three shifts, three rotations and a growth. A rotation about one axis moves the next towards the last, and the last
 * away from the next. */
static double part_of(const double affine[VXM_FIT_SIZE], int unknown)
{
    const int next = (unknown + 1) % 3, last = (unknown + 2) % 3;
    if (unknown == 6)
        return affine[3] + affine[7] + affine[11];
    return unknown < 3 ? affine[unknown] : affine[3 * (1 + next) + last] - affine[3 * (1 + last) + next];
}

static void restrict_fit(vxm_fit *fit, int unknowns)
{
    vxm_fit fewer = {.terms = (unknowns + 2) / 3};
    for (int row = 0; row < unknowns; row++) {
        double half[VXM_FIT_SIZE];
        for (int column = 0; column < VXM_FIT_SIZE; column++)
            half[column] = part_of(fit->hessian[column], row);
        for (int column = 0; column < unknowns; column++)
            fewer.hessian[row][column] = part_of(half, column);
        fewer.negative_gradient[row] = part_of(fit->negative_gradient, row);
    }
    *fit = fewer;
}

void vxm_make_rigid(vxm_fit *fit)
{
    restrict_fit(fit, 6);
}

void vxm_make_similarity(vxm_fit *fit)
{
    restrict_fit(fit, 7);
}

void vxm_add_fit(vxm_network *network, int node, const vxm_fit *fit, double weight)
{
    const int64_t size = 3 * (int64_t)network->terms;
    for (int row = 0; row < size; row++) {
        for (int column = 0; column < size; column++)
            network->hessians[(node * size + row) * size + column] += weight * fit->hessian[row][column];
        network->negative_gradients[node * size + row] += weight * fit->negative_gradient[row];
    }
}

void vxm_add_agreement(vxm_agreement *total, const agreement *part)
{
    total->count += part->count;
    total->z += part->z;
    total->zz += part->zz;
    total->r += part->r;
    total->rz += part->rz;
    total->rr += part->rr;
}

double vxm_correlation(const vxm_agreement *sums, double floor)
{
    const double n = sums->count;
    if (!(n > 0))
        return 0;
    const double zz = fmax(sums->zz - sums->z * sums->z / n, 0) + n * floor, rz = sums->rz - sums->r * sums->z / n;
    const double pixels = zz + 2 * rz + sums->rr - sums->r * sums->r / n;
    return zz > 0 && pixels > 0 ? fmin((zz + rz) / sqrt(zz * pixels), 1) : 0;
}
