/* A subject lacks a voxel that lies in a flat square of zeros too large to be chance: a morphological opening of its
 * zeros, on one bit for each voxel of the grid. It also lacks those beyond a cut (cuts.c). If the subjects share little
 * of what they cover, as lesion maps and thresholded maps do, their zeros are values and nothing is left out. */
#include "ops/stats/inference/coverage.h"

#include "base/elementary.h"
#include "base/pool.h"
#include "ops/stats/inference/cuts.h"

#include <math.h>
#include <string.h>

enum {
    PIECE = 1 << 14,
    RUN = 256,
    LEAST_SIDE = 3,
    LARGEST_SIDE = 16,
    FEWEST_TIES = 3,
    GROWTH = 2,
    FEWEST_ROUNDED = 64
};
#define CHANCE 1e-3        /* that a study has any square of zeros by accident */
#define RARE_TIES 1e-3     /* of a subject's values; with fewer at its smallest magnitude, its scale is continuous */
#define FAINT 0.05         /* of a subject's mean magnitude */
#define STRONG 0.35        /* of the same */
#define WIDE_COVERAGE 0.8  /* of the voxels that any subject covers */
#define WIDE_SUBJECTS 0.25 /* of all subjects */

/* One subject. Its filled voxels are those that are neither 0 nor NaN. */
typedef struct lane {
    uint64_t *filled, *gaps, *spare; /* bits over the grid */
    int32_t *workspace;              /* for its cuts */
    double zero;                     /* what 0 reads as */
    double strong_from;              /* if not 0, `spare` gets the voxels of this magnitude or more */

    int64_t count, ties; /* filled voxels, and those of the smallest magnitude */
    int64_t negative, zeros, strong;
    double smallest, sum; /* of the magnitudes */
    double levels[2][2];  /* the two smallest that differ, among positive values and among negative ones */
    bool is_slab;
} lane;

typedef struct search {
    vxm_study *study;
    vxm_type type;
    int64_t words, strides[3];
    uint64_t *inside, *covered, *lacking; /* the support; filled in some subject; in a gap of some subject */
    int64_t *counts;                      /* each subject's filled voxels */
    int slabs;                            /* subjects */
    bool rounded;                         /* in some subject, 0 reads as another value */
    int lane_count;
    lane *lanes;
    vxm_box box; /* of `values` */
    char *values;
} search;

static int64_t count_bits(const search *s, const uint64_t *bits)
{
    int64_t count = 0;
    for (int64_t i = 0; i < s->words; i++)
        count += __builtin_popcountll(bits[i]);
    return count;
}

static void take_value(lane *own, uint32_t voxel, double value)
{
    const double size = fabs(value);
    const uint64_t bit = (uint64_t)1 << voxel % 64;
    double *levels = own->levels[value < 0];
    own->filled[voxel / 64] |= bit;
    own->count++;
    own->negative += value < 0;
    own->sum += size;
    if (own->strong_from > 0 && size >= own->strong_from) {
        own->spare[voxel / 64] |= bit;
        own->strong++;
    }
    if (size >= levels[1])
        return;
    if (size != levels[0]) {
        levels[1] = fmax(levels[0], size);
        levels[0] = fmin(levels[0], size);
    }
    if (size <= own->smallest) {
        own->ties = size < own->smallest ? 1 : own->ties + 1;
        own->smallest = size;
    }
}

static vxm_status take_values(void *state, int64_t index, int worker)
{
    (void)worker;
    const search *s = state;
    const int64_t width = vxm_side(&s->box, VXM_X), bytes = vxm_type_size(s->type);
    const uint32_t *voxels = s->study->support.voxels + s->box.first[VXM_X];
    lane own = s->lanes[index];
    double run[RUN];
    for (int64_t first = 0; first < width; first += RUN) {
        const int64_t count = VXM_MIN(width - first, RUN);
        vxm_to_doubles(count, s->type, s->values + (index * width + first) * bytes, run);
        for (int64_t i = 0; i < count; i++) {
            if (run[i] == own.zero)
                own.zeros++;
            else if (!isnan(run[i]))
                take_value(&own, voxels[first + i], run[i]);
        }
    }
    s->lanes[index] = own;
    return VXM_OK;
}

static void clear_bits(uint64_t *bits, int64_t first, int64_t end)
{
    for (int64_t count; first < end; first += count) {
        count = VXM_MIN(end - first, 64 - first % 64);
        bits[first / 64] &= ~(~(uint64_t)0 >> (64 - count) << first % 64);
    }
}

/* Keeps a bit if the next `side` along the axis, its own included, are all set and within the grid. */
static void erode(const search *s, uint64_t *bits, int axis, int64_t side)
{
    const int64_t *size = s->study->support.size;
    const int64_t stride = s->strides[axis], line = stride * size[axis];
    for (int64_t done = 1; done < side; done *= 2) {
        const int64_t step = VXM_MIN(done, side - done) * stride, skip = step / 64, shift = step % 64;
        for (int64_t i = 0; i < s->words; i++) {
            const uint64_t low = i + skip < s->words ? bits[i + skip] : 0;
            const uint64_t high = i + skip + 1 < s->words ? bits[i + skip + 1] : 0;
            bits[i] &= low >> shift | high << 1 << (63 - shift);
        }
    }
    for (int64_t end = line; end <= size[0] * size[1] * size[2]; end += line)
        clear_bits(bits, end - VXM_MIN(side - 1, size[axis]) * stride, end);
}

/* The reverse: each bit sets the next `side`. */
static void dilate(const search *s, uint64_t *bits, int axis, int64_t side)
{
    for (int64_t done = 1; done < side; done *= 2) {
        const int64_t step = VXM_MIN(done, side - done) * s->strides[axis], skip = step / 64, shift = step % 64;
        for (int64_t i = s->words - 1; i >= skip; i--)
            bits[i] |= bits[i - skip] << shift | (i > skip ? bits[i - skip - 1] : 0) >> 1 >> (63 - shift);
    }
}

/* A gap takes in the zeros that touch it, which fills the pockets of a ragged edge. */
static void grow_gaps(const search *s, const lane *own)
{
    const int64_t *size = s->study->support.size;
    memcpy(own->spare, own->gaps, (size_t)s->words * sizeof *own->gaps);
    for (int64_t i = 0; i < s->words; i++) {
        for (uint64_t left = s->inside[i] & ~own->filled[i] & ~own->spare[i]; left; left &= left - 1) {
            const int64_t voxel = i * 64 + __builtin_ctzll(left);
            bool touches = false;
            for (int axis = 0; axis < 3; axis++) {
                const int64_t at = voxel / s->strides[axis] % size[axis];
                touches |= at > 0 && vxm_holds_voxel(own->spare, voxel - s->strides[axis]);
                touches |= at + 1 < size[axis] && vxm_holds_voxel(own->spare, voxel + s->strides[axis]);
            }
            own->gaps[i] |= (uint64_t)touches << voxel % 64;
        }
    }
}

/* The least patch of zeros that is no part of a subject's values. */
typedef struct patch {
    int64_t sides[3]; /* it is flat, and takes two of them; zeros if no patch is large enough */
    bool leaves_mask; /* it may reach outside, which finds gaps in a thin mask such as a skeleton */
    bool grows;
} patch;

static bool fades_to_zero(const lane *own)
{
    const bool one_sign = own->negative == 0 || own->negative == own->count;
    return one_sign && own->count && own->smallest < FAINT * own->sum / (double)own->count;
}

/* Integers with a slope and an intercept may have no level at 0, which then reads as the nearest: a frequent, faint
 * value within half a step of 0. Returns that, or 0. */
static double rounded_zero(const lane *own)
{
    const bool negative = own->levels[1][0] < own->levels[0][0];
    if (own->zeros || own->ties < FEWEST_ROUNDED || own->ties == own->count || own->smallest == floor(own->smallest))
        return 0;
    const bool faint = own->smallest < FAINT * own->sum / (double)(own->count - own->ties);
    if (!faint || own->levels[negative][1] < 2.99 * own->smallest)
        return 0;
    return negative ? -own->smallest : own->smallest;
}

/* Values of one sign that come down to 0, as a tissue's probability does, have true zeros in patches of any shape, so a
 * gap must cut across the image. Otherwise a value is 0 by chance about as often as it has the smallest other
 * magnitude: always in a binary image, often in small integers, and never on a continuous scale. */
static patch least_patch(const vxm_study *study, const lane *own)
{
    const double share = (double)own->ties / (double)VXM_MAX(own->count, 1);
    if (fades_to_zero(own)) {
        patch across = {.leaves_mask = true};
        for (int axis = 0; axis < 3; axis++)
            across.sides[axis] = VXM_MAX(study->support.size[axis] / 2, LEAST_SIDE);
        return across;
    }
    if (own->ties < FEWEST_TIES || share < RARE_TIES)
        return (patch){{LEAST_SIDE, LEAST_SIDE, LEAST_SIDE}, .leaves_mask = true, .grows = true};
    for (int64_t side = LEAST_SIDE; side <= LARGEST_SIDE; side++) {
        if ((double)study->support.count * vxm_study_data_volumes(study) * vxm_pow(share, (double)(side * side)) <=
            CHANCE)
            return (patch){.sides = {side, side, side}};
    }
    return (patch){0};
}

static vxm_status find_gaps(void *state, int64_t index, int worker)
{
    (void)worker;
    const search *s = state;
    lane *own = &s->lanes[index];
    const patch least = least_patch(s->study, own);
    for (int64_t i = 0; i < s->words; i++)
        own->gaps[i] = s->study->zeros == VXM_ZEROS_MISSING ? ~own->filled[i] : 0;
    if (s->study->zeros == VXM_ZEROS_MISSING || !least.sides[0] || own->count == s->study->support.count)
        return VXM_OK;
    const bool fades = fades_to_zero(own);
    const vxm_cut_search cuts = {s->study->support.size,
                                 s->inside,
                                 own->filled,
                                 fades ? own->spare : own->filled,
                                 fades ? (double)own->strong / (double)own->count : 1,
                                 own->gaps,
                                 own->workspace};
    /* The smallest patches find every cut, so then it only matters whether a narrow subject is a slab. */
    if (!least.grows || (double)own->count < WIDE_COVERAGE * (double)s->study->support.count)
        own->is_slab = vxm_find_cuts(&cuts);
    for (int axis = 0; axis < 3; axis++) {
        const int next = (axis + 1) % 3;
        for (int64_t i = 0; i < s->words; i++)
            own->spare[i] = least.leaves_mask ? ~own->filled[i] : s->inside[i] & ~own->filled[i];
        erode(s, own->spare, axis, least.sides[axis]);
        erode(s, own->spare, next, least.sides[next]);
        dilate(s, own->spare, axis, least.sides[axis]);
        dilate(s, own->spare, next, least.sides[next]);
        for (int64_t i = 0; i < s->words; i++)
            own->gaps[i] |= own->spare[i];
    }
    for (int iteration = 0; iteration < GROWTH && least.grows; iteration++)
        grow_gaps(s, own);
    return VXM_OK;
}

static vxm_status read_subjects(vxm_runtime *runtime, search *s, const vxm_store *subjects, int first, int count)
{
    const int64_t voxels = s->study->support.count;
    for (lane *own = s->lanes; own < s->lanes + count; own++) {
        *own = (lane){own->filled,
                      own->gaps,
                      own->spare,
                      own->workspace,
                      own->zero,
                      own->strong_from,
                      .smallest = INFINITY,
                      .levels = {{INFINITY, INFINITY}, {INFINITY, INFINITY}}};
        memset(own->filled, 0, (size_t)s->words * sizeof *own->filled);
        memset(own->spare, 0, (size_t)s->words * sizeof *own->spare);
    }
    for (int64_t x = 0; x < voxels; x += PIECE) {
        s->box = (vxm_box){{x, first}, {VXM_MIN(x + PIECE, voxels), first + count, 1, 1, 1}};
        VXM_TRY(vxm_check_cancelled(runtime));
        VXM_TRY(vxm_store_read(runtime, subjects, &s->box, s->values));
        VXM_TRY(vxm_parallel(runtime, count, take_values, s));
    }
    return VXM_OK;
}

/* As many as there are lanes, from `first` on. They are read again if the first reading changes what to look for. */
static vxm_status search_subjects(vxm_runtime *runtime, search *s, const vxm_store *subjects, int first)
{
    const int count = VXM_MIN(vxm_study_data_volumes(s->study) - first, s->lane_count);
    bool again = false;
    for (lane *own = s->lanes; own < s->lanes + count; own++)
        own->zero = own->strong_from = 0;
    VXM_TRY(read_subjects(runtime, s, subjects, first, count));
    for (lane *own = s->lanes; own < s->lanes + count; own++) {
        own->zero = rounded_zero(own);
        own->strong_from = STRONG * own->sum / (double)VXM_MAX(own->count - (own->zero != 0 ? own->ties : 0), 1);
        again |= own->zero != 0 || (own->count < s->study->support.count && fades_to_zero(own));
    }
    if (again)
        VXM_TRY(read_subjects(runtime, s, subjects, first, count));
    VXM_TRY(vxm_parallel(runtime, count, find_gaps, s));
    for (int k = 0; k < count; k++) {
        s->slabs += s->lanes[k].is_slab;
        s->rounded |= s->lanes[k].zero != 0;
        s->counts[first + k] = s->lanes[k].count;
        for (int64_t i = 0; i < s->words; i++) {
            s->covered[i] |= s->lanes[k].filled[i];
            s->lacking[i] |= s->lanes[k].gaps[i];
        }
    }
    return VXM_OK;
}

/* Fields of view overlap. Either most voxels are in all of them; or many hold nearly all voxels, and one narrow field
 * explains much of what is lacking; or many are slabs. */
static bool are_fields_of_view(const search *s, int64_t covered, int64_t lacking)
{
    const int subjects = vxm_study_data_volumes(s->study);
    int64_t filled = 0, wide = 0, narrowest = covered;
    for (int i = 0; i < subjects; i++) {
        filled += s->counts[i];
        narrowest = VXM_MIN(narrowest, s->counts[i]);
        wide += (double)s->counts[i] >= WIDE_COVERAGE * (double)covered;
    }
    if (s->slabs >= WIDE_SUBJECTS * subjects)
        return true;
    if (2 * filled <= covered * subjects)
        return false;
    return 2 * lacking <= covered || ((double)wide >= WIDE_SUBJECTS * subjects && 3 * (covered - narrowest) >= lacking);
}

static void conclude(const search *s)
{
    vxm_study *study = s->study;
    vxm_coverage *coverage = &study->coverage;
    for (int64_t i = 0; i < s->words; i++)
        s->lacking[i] &= s->covered[i];
    const int64_t covered = count_bits(s, s->covered);
    const bool are_values =
        study->zeros == VXM_ZEROS_AUTO && !are_fields_of_view(s, covered, count_bits(s, s->lacking));
    /* A background of rounded zeros differs between subjects, and so would not be left out as constant. */
    for (int64_t i = 0; i < s->words; i++)
        s->lacking[i] = (are_values ? 0 : s->lacking[i]) | (s->rounded ? s->inside[i] & ~s->covered[i] : 0);
    *coverage = (vxm_coverage){.known = true, .lacking = count_bits(s, s->lacking)};
    if (!coverage->lacking)
        return;
    for (int i = 0; i < vxm_study_data_volumes(study); i++)
        coverage->narrowest = s->counts[i] < s->counts[coverage->narrowest] ? i : coverage->narrowest;
    coverage->narrowest_share = (double)s->counts[coverage->narrowest] / (double)covered;
    for (int64_t place = 0; place < study->support.count; place++)
        study->statuses[place] =
            vxm_holds_voxel(s->lacking, study->support.voxels[place]) ? VXM_NOT_COVERED : VXM_TESTED;
}

static vxm_status run_search(vxm_owner *owner, search *s, const vxm_store *subjects, int64_t room)
{
    const vxm_study *study = s->study;
    const int64_t piece_bytes = PIECE * (int64_t)vxm_type_size(s->type);
    const int64_t for_cuts = vxm_cut_workspace(study->support.size);
    const int64_t each = 3 * s->words * (int64_t)sizeof(uint64_t) + piece_bytes + for_cuts * (int64_t)sizeof(int32_t);
    int32_t *workspace;
    s->lane_count =
        (int)VXM_MAX(VXM_MIN(VXM_MIN(owner->runtime->threads, vxm_study_data_volumes(study)), room / each), 1);
    VXM_NEW(owner, s->inside, (3 + 3 * (int64_t)s->lane_count) * s->words);
    VXM_NEW(owner, s->counts, vxm_study_data_volumes(study));
    VXM_NEW(owner, s->lanes, s->lane_count);
    VXM_NEW(owner, s->values, s->lane_count * piece_bytes);
    VXM_NEW(owner, workspace, s->lane_count * for_cuts + 1);
    s->covered = s->inside + s->words;
    s->lacking = s->covered + s->words;
    for (int64_t k = 0; k < s->lane_count; k++) {
        uint64_t *bits = s->inside + 3 * (k + 1) * s->words;
        s->lanes[k] = (lane){bits, bits + s->words, bits + 2 * s->words, .workspace = workspace + k * for_cuts};
    }
    for (int64_t place = 0; place < study->support.count; place++)
        s->inside[study->support.voxels[place] / 64] |= (uint64_t)1 << study->support.voxels[place] % 64;
    for (int first = 0; first < vxm_study_data_volumes(study); first += s->lane_count)
        VXM_TRY(search_subjects(owner->runtime, s, subjects, first));
    conclude(s);
    return VXM_OK;
}

vxm_status vxm_find_coverage(const vxm_multi_stage *job, vxm_study *study, const vxm_store *subjects)
{
    const int64_t *size = study->support.size;
    vxm_owner owner = {.runtime = job->runtime};
    search s = {study, subjects->type, vxm_divide_up(size[0] * size[1] * size[2], 64),
                .strides = {1, size[0], size[0] * size[1]}};
    vxm_count_memory(owner.runtime, -study->reserve);
    const int64_t room = vxm_engine_host_budget(job->engine) - vxm_engine_host_in_use(job->engine);
    const vxm_status status = run_search(&owner, &s, subjects, (room - subjects->access.workspace_bytes) / 2);
    vxm_empty(&owner);
    vxm_count_memory(owner.runtime, study->reserve);
    return status;
}

int64_t vxm_coverage_workspace(const vxm_study *study)
{
    const int64_t *size = study->support.size;
    const int64_t words = 6 * vxm_divide_up(size[0] * size[1] * size[2], 64) + PIECE + vxm_study_data_volumes(study) +
                          vxm_cut_workspace(size) / 2 + 1;
    return study->zeros == VXM_ZEROS_DATA ? 0 : words * (int64_t)sizeof(uint64_t);
}
