/* Taking out shading, such as a receiving coil's, which spreads each tissue over many bins of a joint histogram. */
#include "ops/register/aligner.h"

#include <math.h>

#define CELL 0.25    /* of the smaller image's radius. The smoothing has a sigma of nearly one cell. */
#define LEAST_CELL 4 /* voxels */
#define NEGATIVE 0.1 /* of the bright part's mean: an image that goes so far below 0 is no product with a gain */
#define PRIOR 1e-3   /* of a cell's voxels: the weight of that mean, which holds far from all bright voxels */

typedef struct cell {
    double sum, weight;
} cell;

typedef struct cells {
    int64_t size[3];
    double side; /* in voxels */
    cell *of;
} cells;

static void blur_cells(const cells *c)
{
    const int64_t count = c->size[0] * c->size[1] * c->size[2];
    for (int64_t axis = 0, stride = 1; axis < 3; stride *= c->size[axis++]) {
        for (int64_t first = 0; first < count; first++) {
            cell before = {0};
            for (int64_t i = 0; i < c->size[axis] && first / stride % c->size[axis] == 0; i++) {
                cell *own = c->of + first + i * stride;
                const cell was = *own, next = i + 1 < c->size[axis] ? own[stride] : (cell){0};
                *own = (cell){(before.sum + next.sum) / 4 + was.sum / 2,
                              (before.weight + next.weight) / 4 + was.weight / 2};
                before = was;
            }
        }
    }
}

/* Cell i is centred on the voxel i * side. `gains` receives one for each cell along the row. */
static void interpolate_row(const cells *c, int64_t y, int64_t z, double *gains)
{
    const double down = (double)y / c->side, deep = (double)z / c->side;
    const cell *row = c->of + ((int64_t)deep * c->size[1] + (int64_t)down) * c->size[0];
    const int64_t plane = c->size[0] * c->size[1];
    const double v = down - floor(down), w = deep - floor(deep);
    for (int64_t x = 0; x < c->size[0]; x++)
        gains[x] = (1 - w) * ((1 - v) * row[x].sum + v * row[x + c->size[0]].sum) +
                   w * ((1 - v) * row[x + plane].sum + v * row[x + plane + c->size[0]].sum);
}

/* Divides by the local mean of what is brighter than the image's mean. */
static vxm_status remove_shading(vxm_owner *owner, const vxm_pyramid *pyramid, double radius)
{
    const int64_t *size = pyramid->levels->lattice.size;
    const double zero = -pyramid->mean / pyramid->deviation;
    cells c = {.side = fmax(CELL * radius / pyramid->levels->lattice.step, LEAST_CELL)};
    cell all = {0};
    double least = 0, *gains;
    for (int axis = 0; axis < 3; axis++)
        c.size[axis] = (int64_t)((double)(size[axis] - 1) / c.side) + 2;
    const int64_t count = c.size[0] * c.size[1] * c.size[2];
    VXM_NEW(owner, c.of, count);
    VXM_NEW(owner, gains, c.size[0]);
    for (int64_t line = 0; line < size[1] * size[2]; line++) {
        const float *row = pyramid->levels->voxels + line * size[0];
        const int64_t z = line / size[1];
        cell *sums =
            c.of + (llround((double)z / c.side) * c.size[1] + llround((double)(line % size[1]) / c.side)) * c.size[0];
        for (int64_t x = 0; x < size[0]; x++) {
            least = row[x] < least ? row[x] : least;
            if (row[x] > 0) {
                cell *own = &sums[(int64_t)((double)x / c.side + 0.5)];
                *own = (cell){own->sum + row[x] - zero, own->weight + 1};
                all = (cell){all.sum + row[x] - zero, all.weight + 1};
            }
        }
    }
    const double bright = all.sum / all.weight, prior = PRIOR * c.side * c.side * fmin(c.side, (double)size[2]);
    if (!(zero < 0 && least - zero > -NEGATIVE * bright))
        return VXM_OK;
    blur_cells(&c);
    for (cell *own = c.of; own < c.of + count; own++)
        own->sum = bright * (own->weight + prior) / (own->sum + prior * bright);
    for (int64_t line = 0; line < size[1] * size[2]; line++) {
        float *row = pyramid->levels->voxels + line * size[0];
        interpolate_row(&c, line % size[1], line / size[1], gains);
        for (int64_t x = 0; x < size[0]; x++) {
            const double at = (double)x / c.side, *gain = gains + (int64_t)at;
            row[x] = (float)(zero + (row[x] - zero) * (gain[0] + (at - floor(at)) * (gain[1] - gain[0])));
        }
    }
    vxm_fill_coarser_levels(pyramid);
    return VXM_OK;
}

vxm_status vxm_remove_shading(vxm_owner *owner, const vxm_aligner *a)
{
    const double radius = fmin(a->moving.radius, a->fixed.radius);
    VXM_TRY(remove_shading(owner, &a->moving, radius));
    return remove_shading(owner, &a->fixed, radius);
}
