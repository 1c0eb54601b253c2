/* How far a field moves its voxels: an affine map that is fitted to a lattice of them, and the most that any strays
 * from it. Only extremes and fixed voxels count, so the tiles cannot matter. */
#include "engine/graph/evaluate.h"
#include "ops/geometry/transport.h"

#include <math.h>

enum { CELLS = 24 }; /* along an axis, at most */

typedef struct cell {
    float first[3], least[3], most[3]; /* of each channel; the first is at the cell's first voxel */
} cell;

typedef struct field_cells {
    int64_t side[3], counts[3];
    cell *cells;
} field_cells;

static void note_run(cell *own, int64_t channel, const float *values, int64_t count)
{
    float least = own->least[channel], most = own->most[channel];
    for (int64_t i = 0; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
    }
    own->least[channel] = least;
    own->most[channel] = most;
}

static vxm_status note_tile(void *state, const vxm_box *tile, const void *const *values)
{
    const field_cells *f = state;
    const float *next = values[0];
    const int64_t height = vxm_side(tile, VXM_Y), depth = vxm_side(tile, VXM_Z);
    for (int64_t line = 0; line < height * depth * vxm_side(tile, VXM_C); line++) {
        const int64_t y = tile->first[VXM_Y] + line % height, z = tile->first[VXM_Z] + line / height % depth;
        const int64_t channel = tile->first[VXM_C] + line / height / depth;
        cell *row = f->cells + (z / f->side[VXM_Z] * f->counts[VXM_Y] + y / f->side[VXM_Y]) * f->counts[VXM_X];
        for (int64_t x = tile->first[VXM_X], count; x < tile->end[VXM_X]; x += count, next += count) {
            cell *own = row + x / f->side[VXM_X];
            count = VXM_MIN(f->side[VXM_X] - x % f->side[VXM_X], tile->end[VXM_X] - x);
            if (x % f->side[VXM_X] + y % f->side[VXM_Y] + z % f->side[VXM_Z] == 0)
                own->first[channel] = isfinite(*next) ? *next : 0;
            note_run(own, channel, next, count);
        }
    }
    return VXM_OK;
}

static void corner_of(const field_cells *f, int64_t index, double corner[3])
{
    for (int axis = 0; axis < 3; index /= f->counts[axis++])
        corner[axis] = (double)(index % f->counts[axis] * f->side[axis]);
}

/* Of the values. The lattice's axes are orthogonal, so each slope is found alone. */
static vxm_affine fit_values(const field_cells *f, int64_t count)
{
    vxm_affine fit = {0};
    double squares[3] = {0}, middle[3], corner[3];
    for (int axis = 0; axis < 3; axis++)
        middle[axis] = (double)((f->counts[axis] - 1) * f->side[axis]) / 2;
    for (int64_t index = 0; index < count; index++) {
        corner_of(f, index, corner);
        for (int i = 0; i < 3; i++) {
            squares[i] += (corner[i] - middle[i]) * (corner[i] - middle[i]);
            fit.m[i][3] += f->cells[index].first[i] / (double)count;
            for (int j = 0; j < 3; j++)
                fit.m[i][j] += f->cells[index].first[i] * (corner[j] - middle[j]);
        }
    }
    for (int i = 0; i < 9; i++) {
        fit.m[i / 3][i % 3] /= fmax(squares[i % 3], 1);
        fit.m[i / 3][3] -= fit.m[i / 3][i % 3] * middle[i % 3];
    }
    return fit;
}

static void find_reach(const field_cells *f, int64_t count, const vxm_affine *fit, vxm_displacement *field)
{
    double strays[3] = {0}, corner[3];
    for (int64_t index = 0; index < count; index++) {
        corner_of(f, index, corner);
        for (int i = 0; i < 3; i++) {
            double low = fit->m[i][3], high = low;
            for (int j = 0; j < 3; j++) {
                low += fit->m[i][j] * corner[j] + fmin(fit->m[i][j] * (double)f->side[j], 0);
                high += fit->m[i][j] * corner[j] + fmax(fit->m[i][j] * (double)f->side[j], 0);
            }
            strays[i] = fmax(strays[i], fmax(f->cells[index].most[i] - low, high - f->cells[index].least[i]));
        }
    }
    for (int i = 0; i < 3; i++) {
        field->reach[i] = 0;
        for (int j = 0; j < 3; j++)
            field->reach[i] += fabs(field->mixing.m[i][j]) * fmin(strays[j], VXM_MAX_SIDE);
    }
}

static vxm_status bound(vxm_owner *owner, vxm_displacement *field)
{
    field_cells f;
    int64_t count = 1;
    for (int axis = 0; axis < 3; axis++) {
        f.side[axis] = vxm_divide_up(field->node->info.size[axis], CELLS);
        count *= f.counts[axis] = vxm_divide_up(field->node->info.size[axis], f.side[axis]);
    }
    VXM_NEW(owner, f.cells, count);
    for (int64_t i = 0; i < count; i++)
        f.cells[i] = (cell){.least = {INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    VXM_TRY(vxm_job_visit(&field->node, 1, NULL, &(vxm_visitor){note_tile, &f}));
    const vxm_affine fit = fit_values(&f, count);
    find_reach(&f, count, &fit, field);
    field->fit = vxm_compose(&field->mixing, &fit);
    for (int i = 0; i < 3; i++)
        field->fit.m[i][i] += 1;
    field->bounded = true;
    return VXM_OK;
}

vxm_status vxm_bound_field(vxm_displacement *field)
{
    vxm_owner owner = {.runtime = field->node->graph->runtime};
    const vxm_status status = bound(&owner, field);
    vxm_empty(&owner);
    return status;
}
