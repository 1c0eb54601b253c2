/* The information of two images at a pose, and its gradient. It is of a bounded sample of points, so it takes the same
 * time at any size. The points lie off the grid, since on it interpolation would favour whole shifts. */
#include "ops/register/information.h"

#include "base/elementary.h"
#include "base/random.h"
#include "ops/register/joint_histogram.cl"

#include <stdlib.h>
#include <string.h>

enum { MOST_POINTS = 1 << 18, FEWEST_POINTS = 1 << 12, POINTS_A_CELL = 16, RANGE_POINTS = 1 << 14 };
enum { FEWEST_BINS = 12, COLUMNS = HISTOGRAM_COLUMNS, COPIES_ON_CARD = 16 };
enum { MOVING, POINTS, COPIES, JOINT, SLOPES, PULLS, PULLED }; /* the job's arrays */
#define CLIPPED 0.005                                          /* of the intensities, at each end */

struct vxm_information {
    const vxm_aligner *of;
    const vxm_pyramid_level *fixed, *moving; /* that are sampled; NULL at the start of a job */
    joint_histogram_params params;
    int count;
    float *points; /* as the kernel takes them, in the fixed level's voxels */
    double least_overlap;
    vxm_affine map; /* from the fixed level's voxels to the moving one's */
    uint32_t joint[HISTOGRAM_ROWS][COLUMNS];
    double logarithms[HISTOGRAM_ROWS][COLUMNS];
    float slopes[HISTOGRAM_ROWS][COLUMNS]; /* of the information, by a point's weight in each cell */
    float sorted[RANGE_POINTS];
};

static int points_tried(const vxm_lattice *fixed)
{
    return (int)VXM_MIN(VXM_MAX(vxm_lattice_voxels(fixed), FEWEST_POINTS), MOST_POINTS);
}

static int64_t point_bytes(const vxm_lattice *fixed)
{
    return 4 * vxm_round_up(points_tried(fixed), PULL_BLOCK) * (int64_t)sizeof(float);
}

static int64_t size_job(const vxm_lattice *moving, const vxm_lattice *fixed, vxm_in_core_job *job)
{
    const int64_t word = sizeof(float), points = point_bytes(fixed);
    const int64_t bytes[] = {[MOVING] = vxm_lattice_voxels(moving) * word,
                             [POINTS] = points,
                             [COPIES] = word * COPIES_ON_CARD * HISTOGRAM_CELLS,
                             [JOINT] = word * HISTOGRAM_CELLS,
                             [SLOPES] = word * HISTOGRAM_CELLS,
                             [PULLS] = points / 4 / PULL_DEPTH * PULL_TERMS,
                             [PULLED] = word * PULL_TERMS * PULL_SUMS};
    int64_t beside_image = 0;
    for (int i = 0; i < VXM_COUNT(bytes); i++)
        beside_image += (job->bytes[i] = bytes[i]) * (i != MOVING);
    return beside_image;
}

int64_t vxm_information_bytes(const vxm_lattice *fixed)
{
    return (int64_t)sizeof(vxm_information) + point_bytes(fixed) + size_job(fixed, fixed, &(vxm_in_core_job){0});
}

vxm_status vxm_new_information(vxm_owner *owner, const vxm_aligner *a, vxm_information **made)
{
    VXM_NEW(owner, *made, 1);
    VXM_NEW(owner, (*made)->points, point_bytes(&a->fixed.levels->lattice) / (int64_t)sizeof(float));
    (*made)->of = a;
    return VXM_OK;
}

typedef struct information_job {
    vxm_aligner *a;
    vxm_status (*work)(vxm_aligner *, void *);
    void *state;
} information_job;

static vxm_status begin_work(vxm_in_core *core, void *state)
{
    const information_job *job = state;
    vxm_information *m = job->a->information;
    job->a->core = core;
    m->fixed = NULL;
    m->params.copies = core->device->info.class == VXM_NATIVE_CPU ? 1 : COPIES_ON_CARD;
    memset(m->joint, 0, sizeof m->joint);
    for (int64_t copy = 0; copy < m->params.copies; copy++)
        VXM_TRY(
            vxm_in_core_send(core, core->arrays[COPIES], copy * (int64_t)sizeof m->joint, m->joint, sizeof m->joint));
    return job->work(job->a, job->state);
}

vxm_status vxm_run_with_information(vxm_aligner *a, vxm_status (*work)(vxm_aligner *, void *), void *state)
{
    vxm_in_core_job job = {"register", .or_else = "", begin_work, &(information_job){a, work, state}};
    size_job(&a->moving.levels->lattice, &a->fixed.levels->lattice, &job);
    return vxm_run_in_core(a->engine, &job);
}

double vxm_information_voxel(const vxm_information *m)
{
    return m->fixed->lattice.step;
}

static float interpolate(const vxm_pyramid_level *level, const float at[3])
{
    const int64_t *size = level->lattice.size;
    return interpolate_with_slopes(level->voxels, (int32_t[]){(int32_t)size[0], (int32_t)size[1], (int32_t)size[2]}, at,
                                   (float[3]){0});
}

/* Point `index` of `count`, which go through the level in order. */
static float take_point(const vxm_pyramid_level *level, int index, int count, float at[3])
{
    const int64_t *size = level->lattice.size;
    uint64_t noise = vxm_scramble((uint64_t)index + VXM_RANDOM_STEP);
    int64_t voxel =
        (int64_t)((index + (double)(noise >> 48) / 65536) * (double)vxm_lattice_voxels(&level->lattice) / count);
    for (int axis = 0; axis < 3; voxel /= size[axis++], noise >>= 16)
        at[axis] = size[axis] > 1 ? (float)(voxel % size[axis]) + (float)(noise & 65535) / 65536 - 0.5F : 0;
    return interpolate(level, at);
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
    *gain = (float)(m->params.bins - 1) / fmaxf(count ? m->sorted[count - 1 - cut] - *low : 1, 1e-6F);
}

/* Points that are NaN in the fixed image are left out. */
static void take_points(vxm_information *m, int tried)
{
    const int64_t room = m->params.room = (int32_t)vxm_round_up(tried, PULL_BLOCK);
    float low, gain, at[3];
    find_range(m, m->fixed, &low, &gain);
    m->count = 0;
    for (int i = 0; i < tried; i++) {
        const float value = take_point(m->fixed, i, tried, at);
        for (int axis = 0; axis < 3; axis++)
            m->points[axis * room + m->count] = at[axis];
        m->points[3 * room + m->count] = floorf(clipped_place((value - low) * gain, m->params.bins) + 0.5F);
        m->count += !isnan(value);
    }
    const int64_t needed = m->params.room = (int32_t)vxm_round_up(VXM_MAX(m->count, 1), PULL_BLOCK);
    for (int row = 0; row < 4; row++) {
        memmove(m->points + row * needed, m->points + row * room, (size_t)m->count * sizeof(float));
        for (int64_t i = m->count; i < needed; i++)
            m->points[row * needed + i] = row < 3 ? NAN : 0;
    }
}

vxm_status vxm_sample_level(vxm_information *m, int level)
{
    const vxm_in_core *core = m->of->core;
    joint_histogram_params *params = &m->params;
    if (m->fixed == &m->of->fixed.levels[level])
        return VXM_OK;
    m->fixed = &m->of->fixed.levels[level];
    m->moving = &m->of->moving.levels[level];
    const int64_t voxels = vxm_lattice_voxels(&m->fixed->lattice);
    const int tried = points_tried(&m->fixed->lattice);
    const double smaller = (double)VXM_MIN(vxm_known_voxels(m->fixed), vxm_known_voxels(m->moving));
    const double common = smaller * fmin((double)tried / (double)voxels, 1);
    m->least_overlap = fmax(VXM_LEAST_OVERLAP * smaller * tried / (double)voxels, 1);
    params->bins = (int)fmin(fmax(sqrt(common / POINTS_A_CELL), FEWEST_BINS), HISTOGRAM_ROWS);
    for (int axis = 0; axis < 3; axis++)
        params->size[axis] = (int32_t)m->moving->lattice.size[axis];
    find_range(m, m->moving, &params->low, &params->gain);
    take_points(m, tried);
    params->unit = floorf(0x1p32F / 6.1F / (float)VXM_MAX(params->room, FEWEST_POINTS)); /* so that no cell overflows */
    VXM_TRY(vxm_in_core_send(core, core->arrays[POINTS], 0, m->points, 4 * (int64_t)sizeof(float) * params->room));
    return vxm_in_core_send(core, core->arrays[MOVING], 0, m->moving->voxels,
                            vxm_lattice_voxels(&m->moving->lattice) * (int64_t)sizeof(float));
}

static vxm_cpu_needs cpu_needs(const void *given)
{
    const joint_histogram_params *params = given;
    const int points = VXM_MAX(params->room / 32, 4 * PULL_BLOCK);
    return (vxm_cpu_needs){.piece = {params->phase == HISTOGRAM_PULL
                                         ? points / PULL_DEPTH
                                         : VXM_MAX(points, HISTOGRAM_CELLS * (params->phase != HISTOGRAM_COUNT)),
                                     1, 1}};
}

VXM_DECLARE_KERNEL(joint_histogram);

static vxm_status launch(vxm_information *m, int phase, int64_t items, double cost)
{
    static const vxm_kernel kernel = {VXM_KERNEL(joint_histogram, joint_histogram_params), cpu_needs};
    vxm_buffer *const *arrays = m->of->core->arrays;
    const bool pulls = phase >= HISTOGRAM_PULL;
    m->params.phase = phase;
    const vxm_launch own = {&kernel,
                            &m->params,
                            .in = {arrays[MOVING], arrays[POINTS]},
                            arrays[SLOPES],
                            arrays[pulls ? PULLS : JOINT],
                            arrays[pulls ? PULLED : COPIES],
                            cost};
    return vxm_in_core_launch(m->of->core, own, items);
}

static vxm_status count_points(vxm_information *m, const vxm_affine *pose)
{
    const vxm_in_core *core = m->of->core;
    const int64_t cells = (int64_t)m->params.bins * COLUMNS;
    vxm_affine to_voxels = vxm_lattice_map(&m->moving->lattice);
    vxm_invert(&to_voxels, &to_voxels);
    m->map = vxm_lattice_map(&m->fixed->lattice);
    m->map = vxm_compose(&m->of->fixed.frame, &m->map);
    m->map = vxm_compose(pose, &m->map);
    m->map = vxm_compose(&to_voxels, &m->map);
    for (int i = 0; i < VXM_COUNT(m->params.map); i++)
        m->params.map[i] = (float)m->map.m[i / 4][i % 4];
    VXM_TRY(launch(m, HISTOGRAM_COUNT, m->params.room, 150));
    VXM_TRY(launch(m, HISTOGRAM_COLLECT, cells, 2 * m->params.copies));
    return vxm_in_core_fetch(core, core->arrays[JOINT], 0, m->joint, cells * (int64_t)sizeof(uint32_t));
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
        float fixed = 1, moving = 1;
        for (int side = 6; side >= 0 && fixed > 0 && moving > 0; side--) {
            float at[3];
            for (int axis = 0; axis < 3; axis++)
                at[axis] = m->points[axis * m->params.room + i];
            at[VXM_MAX(side - 1, 0) / 2] += (float)(side == 0 ? 0 : side % 2 ? DEPTH : -DEPTH);
            fixed = interpolate(m->fixed, at);
            moving = moving_value(m->moving->voxels, &m->params, at, (float[3]){0});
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
    VXM_TRY(count_points(m, pose));
    const int bins = m->params.bins, columns = bins + 3;
    margin fixed = {0}, moving = {0};
    const double empty = vxm_log(0.5 / m->params.unit);
    double total = 0, products = 0, entropy = 0;
    for (int cell = 0; cell < bins * columns; cell++) {
        const int a = cell / columns, b = cell % columns;
        const double weight = m->joint[a][b] / (double)m->params.unit;
        fixed.weights[a] += weight;
        fixed.sums[a] += weight * b;
        moving.weights[b] += weight;
        moving.sums[b] += weight * a;
        total += weight;
        products += weight * a * b;
        m->logarithms[a][b] = weight > 0 ? vxm_log(weight) : empty;
        entropy -= weight * m->logarithms[a][b];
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
        const double alone = moving.weights[b] > 0 ? vxm_log(moving.weights[b]) : empty;
        for (int a = 0; a < bins; a++)
            m->slopes[a][b] = (float)((found->information * m->logarithms[a][b] - alone) / (entropy * total));
    }
    return VXM_OK;
}

vxm_status vxm_information_gradient(vxm_information *m, const vxm_pivot *pivot, double gradient[12])
{
    const vxm_lattice *lattice = &m->moving->lattice;
    const vxm_in_core *core = m->of->core;
    float sums[4][3][PULL_SUMS];
    VXM_TRY(vxm_in_core_send(core, core->arrays[SLOPES], 0, m->slopes, m->params.bins * (int64_t)sizeof *m->slopes));
    VXM_TRY(launch(m, HISTOGRAM_PULL, m->params.room / PULL_DEPTH, 200.0 * PULL_DEPTH));
    VXM_TRY(launch(m, HISTOGRAM_SUM, (int64_t)PULL_TERMS * PULL_SUMS, (double)m->params.room / PULL_DEPTH / PULL_SUMS));
    VXM_TRY(vxm_in_core_fetch(core, core->arrays[PULLED], 0, sums, sizeof sums));
    memset(gradient, 0, 12 * sizeof *gradient);
    for (int i = 0; i < 3 * PULL_SUMS; i++) {
        const int axis = i % 3;
        double own[4];
        for (int row = 0; row < 4; row++)
            own[row] = (double)sums[row][axis][i / 3] * m->params.gain / lattice->step;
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
