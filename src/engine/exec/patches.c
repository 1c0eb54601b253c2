/* Labels are cohesive: a voxel's neighbours have its value far more often than chance would give, which noise does not
 * allow. Smooth, filtered and enlarged images are cohesive too, but their unequal neighbours have close values. */
#include "engine/exec/patches.h"

#include <math.h>
#include <string.h>

enum { FEW_LEVELS = 8, MANY_CONTACTS = 100, FIRST_ROWS = 32 };

typedef struct plane {
    const double *values;
    int64_t width, height;
    double background;
} plane;

/* The value of most voxels (Boyer and Moore's vote) if there is one; else the least if that is negative; else 0. */
static double find_background(const double *values, int64_t count)
{
    double leader = 0, least = 0;
    int64_t lead = 0, votes = 0;
    for (int64_t i = 0; i < count; i++) {
        leader = lead ? leader : values[i];
        lead += values[i] == leader ? 1 : lead ? -1 : 0;
        least = values[i] < least ? values[i] : least;
    }
    for (int64_t i = 0; i < count; i++)
        votes += values[i] == leader;
    return 2 * votes > count ? leader : least;
}

/* NULL if the value is new and the table is full. */
static vxm_patch_level *find_level(vxm_patches *p, double value)
{
    uint64_t key;
    value += 0.0; /* -0 becomes 0 */
    memcpy(&key, &value, sizeof key);
    uint64_t slot = ((key ^ key >> 32) * 0x9E3779B97F4A7C15U >> 40) % VXM_PATCH_SLOTS;
    while (p->levels[slot].voxels && p->levels[slot].value != value)
        slot = (slot + 1) % VXM_PATCH_SLOTS;
    if (!p->levels[slot].voxels) {
        if (p->level_count == VXM_PATCH_SLOTS / 2)
            return NULL;
        p->level_count++;
        p->levels[slot].value = value;
    }
    return &p->levels[slot];
}

static bool is_foreground(const plane *in, double value)
{
    return !isnan(value) && value != in->background;
}

static bool is_contact(const plane *in, double a, double b)
{
    return a != b && is_foreground(in, a) && is_foreground(in, b);
}

static void count_contact(vxm_patches *p, double a, double b)
{
    const double step = fabs(a - b);
    p->edges++;
    p->contacts++;
    p->sum += a + b;
    p->squares += a * a + b * b;
    p->step_sum += step;
    if (step <= 4)
        p->steps[(int)step - 1]++;
}

static void count_step(vxm_patch_step *nearest, float size)
{
    if (!nearest->count || size < nearest->size)
        *nearest = (vxm_patch_step){size, 0};
    nearest->count += size == nearest->size;
}

static void count_voxel(vxm_patches *p, const plane *in, int64_t x, int64_t y)
{
    /* Right and down, left and up, and then the diagonals. */
    static const int dx[] = {1, 0, -1, 0, 1, -1, 1, -1}, dy[] = {0, 1, 0, -1, 1, 1, -1, -1};
    const double value = in->values[y * in->width + x];
    double around[8];
    bool accompanied = false;
    for (int i = 0; i < 8; i++) {
        const bool inside = x + dx[i] >= 0 && x + dx[i] < in->width && y + dy[i] >= 0 && y + dy[i] < in->height;
        around[i] = inside ? in->values[(y + dy[i]) * in->width + x + dx[i]] : NAN;
        if (inside && isnan(around[i]))
            around[i] = in->background;
        accompanied |= around[i] == value;
    }
    vxm_patch_level unlisted = {0}, *listed = find_level(p, value), *level = listed ? listed : &unlisted;
    level->voxels++;
    for (int i = 0; i < 4; i++) {
        level->neighbours += is_foreground(in, around[i]);
        level->equal += around[i] == value;
        p->edges += around[i] == in->background;
        if (!is_contact(in, value, around[i]))
            continue;
        count_step(&level->nearest[around[i] > value], (float)fabs(around[i] - value));
        if (i < 2)
            count_contact(p, value, around[i]);
    }
    p->voxels++;
    p->accompanied += accompanied;
    p->crossings += is_contact(in, value, around[0]) && is_contact(in, value, around[1]) &&
                    is_contact(in, around[4], around[0]) && is_contact(in, around[4], around[1]);
}

void vxm_count_patches(vxm_patches *p, const double *values, int64_t width, int64_t height, int64_t depth)
{
    plane in = {values, width, height, find_background(values, width * height * depth)};
    for (int64_t z = 0; z < depth; z++, in.values += width * height) {
        for (int64_t y = 0; y < height; y++) {
            if (z == 0 && y == FIRST_ROWS && p->level_count > 2 && vxm_patches_are_noise(p))
                return;
            for (int64_t x = 0; x < width; x++) {
                if (is_foreground(&in, in.values[y * width + x]))
                    count_voxel(p, &in, x, y);
            }
        }
    }
}

/* Cohen's kappa for a voxel and its neighbour: 0 by chance, and 1 if they are always equal. Each value weighs as the
 * root of its count, so that a saturated plateau does not outvote the other values. */
static double cohesion(const vxm_patches *p)
{
    double found = 0, possible = 0;
    for (const vxm_patch_level *level = p->levels; level < p->levels + VXM_PATCH_SLOTS; level++) {
        if (!level->neighbours)
            continue;
        const double weight = sqrt(level->neighbours), chance = (double)level->voxels / (double)p->voxels;
        found += weight * ((double)level->equal / level->neighbours - chance);
        possible += weight * (1 - chance);
    }
    return possible > 0 ? found / possible : 1;
}

/* The mean step at contacts, in standard deviations of the values there. About 1.1 if they are unrelated. */
static double relative_step(const vxm_patches *p)
{
    const double count = (double)p->contacts, mean = p->sum / (2 * count);
    const double variance = p->squares / (2 * count) - mean * mean;
    return variance > 0 ? p->step_sum / count / sqrt(variance) : 1;
}

/* Whether most values lie between two others and touch little else, as the contours of a smooth map do. */
static bool is_graded(const vxm_patches *p)
{
    int graded = 0;
    for (const vxm_patch_level *level = p->levels; level < p->levels + VXM_PATCH_SLOTS; level++) {
        const vxm_patch_step *below = &level->nearest[0], *above = &level->nearest[1];
        graded += below->count && above->count && below->size <= 2 * above->size && above->size <= 2 * below->size &&
                  4 * (below->count + above->count) >= 3 * (level->neighbours - level->equal);
    }
    return 2 * graded > p->level_count && 4 * p->contacts > p->edges;
}

/* Labels meet in threes. Four values meet at each corner of an enlarged pixel, which gives (1 - kappa) / 2 crossings
 * for each contact. Labels on a grid do too, but their numbers are unrelated, or count up along one axis. */
static bool is_enlarged(const vxm_patches *p, double kappa)
{
    const bool numbered = 5 * p->steps[0] > 2 * p->contacts && 50 * p->steps[1] < p->contacts;
    return kappa < 0.92 && (double)p->crossings > 0.2 * (1 - kappa) * (double)p->contacts && !numbered &&
           relative_step(p) < 0.8;
}

/* Whether most steps are small, and the smaller the more frequent, as between the plateaus that a rank filter leaves.
 */
static bool has_small_steps(const vxm_patches *p)
{
    const int64_t *steps = p->steps;
    return p->level_count > 4 * FEW_LEVELS && 2 * p->contacts > p->edges && steps[0] > steps[1] &&
           steps[1] > steps[2] && steps[2] > steps[3] && 5 * steps[1] > steps[0] &&
           2 * (steps[0] + steps[1] + steps[2] + steps[3]) > p->contacts;
}

bool vxm_patches_are_noise(const vxm_patches *p)
{
    return p->contacts >= 20 * MANY_CONTACTS && cohesion(p) < 0.2;
}

vxm_look vxm_judge_patches(const vxm_patches *p)
{
    if (2 * p->accompanied < p->voxels) {
        /* Lone voxels with a value each may be seeds, or point sources. */
        const bool points =
            p->level_count > 2 && 2 * (int64_t)p->level_count > p->voxels && 10 * p->contacts < p->edges;
        return points ? VXM_LOOKS_UNCLEAR : VXM_LOOKS_LIKE_INTENSITIES;
    }
    const double kappa = cohesion(p);
    if (kappa < 0.25)
        return VXM_LOOKS_LIKE_INTENSITIES;
    if (p->level_count > FEW_LEVELS && p->contacts >= MANY_CONTACTS) {
        if (is_enlarged(p, kappa))
            return VXM_LOOKS_LIKE_INTENSITIES;
        if (is_graded(p)) /* a few such levels may be layers */
            return p->level_count > 2 * FEW_LEVELS ? VXM_LOOKS_LIKE_INTENSITIES : VXM_LOOKS_UNCLEAR;
        if (has_small_steps(p))
            return VXM_LOOKS_UNCLEAR;
    }
    return kappa < 0.4 ? VXM_LOOKS_UNCLEAR : VXM_LOOKS_LIKE_LABELS;
}
