/* The joint histogram of two images, and its gradient. It is of a bounded sample of points, so it takes the same time
 * at any size and needs no device. The points lie off the grid, since on it interpolation would favour whole shifts. */
#include "ops/register/information.h"

#include "base/elementary.h"
#include "base/pool.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_POINTS = 1 << 18, FEWEST_POINTS = 1 << 12, POINTS_A_CELL = 16, RANGE_POINTS = 1 << 14 };
enum { FEWEST_BINS = 12, MOST_BINS = 64, COLUMNS = MOST_BINS + 3, PARTS = 8 };
#define CLIPPED 0.005 /* of the intensities, at each end */

typedef struct point {
    float at[3]; /* in the fixed level's voxels */
    int bin;
} point;

/* Each has a fixed share of the points, so that the sums do not depend on the threads. */
typedef struct part {
    double joint[MOST_BINS][COLUMNS];
    double moments[4][3]; /* of the force on each point: its sum, and that times each coordinate */
} part;

struct vxm_information {
    vxm_runtime *runtime;
    const vxm_aligner *of;
    const vxm_pyramid_level *fixed, *moving;
    int bins, count;
    float low, gain; /* from the moving image's intensities to bins */
    double least_overlap;
    vxm_affine map;                    /* from the fixed level's voxels to the moving one's */
    double slopes[MOST_BINS][COLUMNS]; /* of the information, by a point's weight in each cell */
    part parts[PARTS];
    point points[MOST_POINTS];
    float sorted[RANGE_POINTS];
};

int64_t vxm_information_bytes(void)
{
    return sizeof(vxm_information);
}

vxm_status vxm_new_information(vxm_owner *owner, const vxm_aligner *a, vxm_information **made)
{
    VXM_NEW(owner, *made, 1);
    (*made)->runtime = owner->runtime;
    (*made)->of = a;
    return VXM_OK;
}

double vxm_information_voxel(const vxm_information *m)
{
    return m->fixed->lattice.step;
}

/* Linear, with its slopes. NaN outside; an axis of one voxel has no outside. */
static inline float interpolate(const vxm_pyramid_level *level, const float at[3], float slope[3])
{
    const int64_t *size = level->lattice.size;
    const float *corner = level->voxels;
    int64_t next[3], pitch = 1;
    float share[3];
    for (int axis = 0; axis < 3; pitch *= size[axis++]) {
        const float place = size[axis] > 1 ? at[axis] : 0;
        if (size[axis] > 1 && !(place >= 0 && place < (float)(size[axis] - 1)))
            return NAN;
        corner += pitch * (int)place;
        share[axis] = place - (float)(int)place;
        next[axis] = size[axis] > 1 ? pitch : 0;
    }
    float rows[4], rises[4];
    for (int i = 0; i < 4; i++) {
        const float *row = corner + (i & 1) * next[1] + i / 2 * next[2];
        rises[i] = row[next[0]] - *row;
        rows[i] = *row + share[0] * rises[i];
    }
    const float near = rows[0] + share[1] * (rows[1] - rows[0]), far = rows[2] + share[1] * (rows[3] - rows[2]);
    slope[0] = (1 - share[2]) * (rises[0] + share[1] * (rises[1] - rises[0])) +
               share[2] * (rises[2] + share[1] * (rises[3] - rises[2]));
    slope[1] = (1 - share[2]) * (rows[1] - rows[0]) + share[2] * (rows[3] - rows[2]);
    slope[2] = far - near;
    return near + share[2] * (far - near);
}

/* Point `index` of `count`, which go through the level in order. */
static float take_point(const vxm_pyramid_level *level, int index, int count, float at[3])
{
    const int64_t *size = level->lattice.size;
    uint64_t noise = vxm_scramble((uint64_t)index + VXM_RANDOM_STEP);
    int64_t voxel =
        (int64_t)((index + (double)(noise >> 48) / 65536) * (double)vxm_lattice_voxels(&level->lattice) / count);
    float unused[3];
    for (int axis = 0; axis < 3; voxel /= size[axis++], noise >>= 16)
        at[axis] = size[axis] > 1 ? (float)(voxel % size[axis]) + (float)(noise & 65535) / 65536 - 0.5F : 0;
    return interpolate(level, at, unused);
}

static int by_value(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* An object that is smaller than the clipped share keeps its extremes. */
static void find_range(vxm_information *m, const vxm_pyramid_level *level, float *low, float *gain)
{
    int count = 0;
    for (int i = 0; i < RANGE_POINTS; i++) {
        m->sorted[count] = take_point(level, i, RANGE_POINTS, (float[3]){0});
        count += !isnan(m->sorted[count]);
    }
    qsort(m->sorted, (size_t)count, sizeof *m->sorted, by_value);
    int cut = (int)(CLIPPED * count);
    cut = count && m->sorted[cut] < m->sorted[count - 1 - cut] ? cut : 0;
    *low = count ? m->sorted[cut] : 0;
    *gain = (float)(m->bins - 1) / fmaxf(count ? m->sorted[count - 1 - cut] - *low : 1, 1e-6F);
}

static inline float clipped(float place, int bins)
{
    return place < 0 ? 0 : place > (float)(bins - 1) ? (float)(bins - 1) : place;
}

void vxm_sample_level(vxm_information *m, int level)
{
    m->fixed = &m->of->fixed.levels[level];
    m->moving = &m->of->moving.levels[level];
    const int64_t voxels = vxm_lattice_voxels(&m->fixed->lattice);
    const int tried = (int)VXM_MIN(VXM_MAX(voxels, FEWEST_POINTS), MOST_POINTS);
    const double smaller = (double)VXM_MIN(vxm_known_voxels(m->fixed), vxm_known_voxels(m->moving));
    const double common = smaller * fmin((double)tried / (double)voxels, 1);
    float low, gain;
    m->least_overlap = fmax(VXM_LEAST_OVERLAP * smaller * tried / (double)voxels, 1);
    m->bins = (int)fmin(fmax(sqrt(common / POINTS_A_CELL), FEWEST_BINS), MOST_BINS);
    find_range(m, m->moving, &m->low, &m->gain);
    find_range(m, m->fixed, &low, &gain);
    m->count = 0;
    for (int i = 0; i < tried; i++) {
        point *p = &m->points[m->count];
        const float value = take_point(m->fixed, i, tried, p->at);
        p->bin = isnan(value) ? 0 : (int)(clipped((value - low) * gain, m->bins) + 0.5F);
        m->count += !isnan(value);
    }
}

/* Its place among the moving image's bins, not yet clipped. */
static inline float move_point(const vxm_information *m, const point *p, float slope[3])
{
    double moved[3];
    vxm_move_point(&m->map, p->at[0], p->at[1], p->at[2], moved);
    return (interpolate(m->moving, (float[]){(float)moved[0], (float)moved[1], (float)moved[2]}, slope) - m->low) *
           m->gain;
}

/* A point is spread over four columns by the cubic B-spline. */
static vxm_status count_part(void *state, int64_t index, int worker)
{
    (void)worker;
    vxm_information *m = state;
    part *own = &m->parts[index];
    memset(own->joint, 0, (size_t)m->bins * sizeof *own->joint);
    for (int64_t i = index * m->count / PARTS; i < (index + 1) * m->count / PARTS; i++) {
        const float place = clipped(move_point(m, &m->points[i], (float[3]){0}), m->bins);
        if (isnan(place))
            continue;
        const float t = place - (float)(int)place, u = 1 - t;
        double *cells = &own->joint[m->points[i].bin][(int)place];
        cells[0] += u * u * u;
        cells[1] += 4 + t * t * (3 * t - 6);
        cells[2] += 4 + u * u * (3 * u - 6);
        cells[3] += t * t * t;
    }
    return VXM_OK;
}

static vxm_status pull_part(void *state, int64_t index, int worker)
{
    (void)worker;
    vxm_information *m = state;
    double moments[4][3] = {{0}};
    for (int64_t i = index * m->count / PARTS; i < (index + 1) * m->count / PARTS; i++) {
        const point *p = &m->points[i];
        float slope[3] = {0};
        const float place = move_point(m, p, slope);
        if (!(place > 0 && place < (float)(m->bins - 1)))
            continue;
        const float t = place - (float)(int)place, u = 1 - t;
        const double *cells = &m->slopes[p->bin][(int)place];
        const double force =
            3 * (t * t * cells[3] - u * u * cells[0] + t * (3 * t - 4) * cells[1] - u * (3 * u - 4) * cells[2]);
        for (int row = 0; row < 4; row++) {
            for (int axis = 0; axis < 3; axis++)
                moments[row][axis] += force * slope[axis] * (row ? p->at[row - 1] : 1);
        }
    }
    memcpy(m->parts[index].moments, moments, sizeof moments);
    return VXM_OK;
}

/* For each bin of one image: its weight, and the sum of the other image's bins over it. */
typedef struct margin {
    double weights[COLUMNS], sums[COLUMNS];
    double mean, variance, entropy;
} margin;

static void summarise(margin *own, double total)
{
    for (int i = 0; i < COLUMNS; i++) {
        const double share = own->weights[i] / total;
        own->mean += share * i;
        own->variance += share * i * i;
        own->entropy -= share > 0 ? share * vxm_log(share) : 0;
    }
    own->variance = fmax(own->variance - own->mean * own->mean, 1e-9);
}

static double correlation_ratio(const margin *own, const margin *other, double total)
{
    double explained = 0;
    for (int i = 0; i < COLUMNS; i++)
        explained +=
            own->weights[i] > 0 ? own->weights[i] * vxm_square(own->sums[i] / own->weights[i] - other->mean) : 0;
    return sqrt(explained / total / other->variance);
}

/* Of the points that lie deep within both objects: there, as at their six neighbours, both images are above their
 * means. */
double vxm_interior_correlation(const vxm_information *m)
{
    enum { DEPTH = 1, MOST_TRIED = 1 << 14, FEWEST = 50 };
    double count = 0, a = 0, b = 0, aa = 0, bb = 0, ab = 0;
    for (int i = 0; i < m->count; i += 1 + m->count / MOST_TRIED) {
        float fixed = 1, moving = 1, unused[3];
        for (int side = 6; side >= 0 && fixed > 0 && moving > 0; side--) {
            point p = m->points[i];
            p.at[VXM_MAX(side - 1, 0) / 2] += (float)(side == 0 ? 0 : side % 2 ? DEPTH : -DEPTH);
            fixed = interpolate(m->fixed, p.at, unused);
            moving = move_point(m, &p, unused) / m->gain + m->low;
        }
        if (!(fixed > 0 && moving > 0))
            continue;
        count++;
        a += fixed;
        b += moving;
        aa += fixed * fixed;
        bb += moving * moving;
        ab += fixed * moving;
    }
    return count < FEWEST ? 1 : (ab - a * b / count) / sqrt(fmax((aa - a * a / count) * (bb - b * b / count), 1e-30));
}

vxm_status vxm_measure_similarity(vxm_information *m, const vxm_affine *pose, vxm_similarity *found)
{
    vxm_affine to_voxels = vxm_lattice_map(&m->moving->lattice);
    vxm_invert(&to_voxels, &to_voxels);
    m->map = vxm_lattice_map(&m->fixed->lattice);
    m->map = vxm_compose(&m->of->fixed.frame, &m->map);
    m->map = vxm_compose(pose, &m->map);
    m->map = vxm_compose(&to_voxels, &m->map);
    VXM_TRY(vxm_parallel(m->runtime, PARTS, count_part, m));

    const int columns = m->bins + 3;
    margin fixed = {0}, moving = {0};
    double total = 0, products = 0, entropy = 0;
    for (int cell = 0; cell < m->bins * columns; cell++) {
        const int a = cell / columns, b = cell % columns;
        double weight = 0;
        for (int i = 0; i < PARTS; i++)
            weight += m->parts[i].joint[a][b];
        fixed.weights[a] += weight;
        fixed.sums[a] += weight * b;
        moving.weights[b] += weight;
        moving.sums[b] += weight * a;
        total += weight;
        products += weight * a * b;
        m->slopes[a][b] = vxm_log(fmax(weight, 1e-9));
        entropy -= weight * m->slopes[a][b];
    }
    *found = (vxm_similarity){0};
    if (total < 6 * m->least_overlap) /* a point weighs 6 */
        return VXM_OK;
    summarise(&fixed, total);
    summarise(&moving, total);
    entropy = entropy / total + vxm_log(total);
    const double ratios[] = {correlation_ratio(&fixed, &moving, total), correlation_ratio(&moving, &fixed, total)};
    *found = (vxm_similarity){(fixed.entropy + moving.entropy) / entropy,
                              (products / total - fixed.mean * moving.mean) / sqrt(fixed.variance * moving.variance),
                              fmax(ratios[0], ratios[1]), fmin(ratios[0], ratios[1])};
    for (int b = 0; b < columns; b++) {
        const double alone = vxm_log(fmax(moving.weights[b], 1e-9));
        for (int a = 0; a < m->bins; a++)
            m->slopes[a][b] = (found->information * m->slopes[a][b] - alone) / (entropy * total);
    }
    return VXM_OK;
}

vxm_status vxm_information_gradient(vxm_information *m, const vxm_pivot *pivot, double gradient[12])
{
    const vxm_lattice *lattice = &m->moving->lattice;
    VXM_TRY(vxm_parallel(m->runtime, PARTS, pull_part, m));
    memset(gradient, 0, 12 * sizeof *gradient);
    for (int i = 0; i < 3 * PARTS; i++) {
        const int axis = i % 3;
        double own[4];
        for (int row = 0; row < 4; row++)
            own[row] = m->parts[i / 3].moments[row][axis] * m->gain / lattice->step;
        gradient[axis] += own[0];
        for (int along = 0; along < 3; along++) {
            const double *row = m->map.m[along];
            const double in_voxels = row[0] * own[1] + row[1] * own[2] + row[2] * own[3] + row[3] * own[0];
            const double about_pivot =
                in_voxels * lattice->step + (lattice->origin[along] - pivot->centre[along]) * own[0];
            gradient[3 * (1 + along) + axis] += about_pivot / pivot->radius;
        }
    }
    return VXM_OK;
}
