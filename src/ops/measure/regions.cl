/* Reduces each label: its extent, or its moments with those of an image under it. */
#include "kernels/bits.cl"
#include "kernels/per_label.cl"

enum {
    REGIONS_EXTENT, /* voxels and the first one; the maximum says whether it touches the border */
    REGIONS_FLAGS,  /* the same, but the maximum is the second input's */
    REGIONS_SHAPE,  /* the bounding box, moments and faces */
    REGIONS_NARROW, /* and the values of an image of 8 or 16 bits */
    REGIONS_WIDE,   /* and those of an image of 32 */
};

enum { REGIONS_OWN_ROWS = 128, REGIONS_LONGEST_ROW = 132 }; /* of a thread on the CPU, and their words */

/* Minima are flipped. */
enum { REGION_FLAG = 0, REGION_LOW = 0, REGION_HIGH = 3, REGION_LEAST = 6, REGION_GREATEST, REGION_MAXIMA };

/* A value is a + b / 2^26, times a power of two. */
#define REGION_LIMB 26
enum {
    REGION_VOXELS,
    REGION_X,                            /* and y, z */
    REGION_XX = REGION_X + 3,            /* and yy, zz */
    REGION_XY = REGION_XX + 3,           /* and yz, zx */
    REGION_FACES = REGION_XY + 3,        /* across x, y, z */
    REGION_CROSSINGS = REGION_FACES + 3, /* of the boundary in all 13 directions, each with its weight */
    REGION_SHAPE_SUMS,
    REGION_VALUES = REGION_SHAPE_SUMS, /* that are finite */
    REGION_A,
    REGION_AA,
    REGION_AX, /* and ay, az */
    REGION_NARROW_SUMS = REGION_AX + 3,
    REGION_B = REGION_NARROW_SUMS,
    REGION_BB,
    REGION_BX,
    REGION_AB = REGION_BX + 3,
    REGION_WIDE_SUMS
};

typedef struct regions_params {
    per_label_layout layout;
    int32_t phase;
    int32_t border_axes; /* for the extent: 2 if only the ends of x and y are the border, else 3 */
    int32_t uncounted;   /* the voxels are not summed */
    int32_t unused;
    float scale[2];      /* takes floats below 2^26; two factors, since their product may not be a float */
    int64_t weights[13]; /* of the step along a strip; and then of those to the four rows after it, each back, across
                            and on */
} regions_params;

/* Voxels of one label, in a row along the strip. */
typedef struct region_run {
    GLOBAL uint32_t *row;
    int at[3], step[3];
    int length;
} region_run;

typedef struct limb_sums {
    int64_t sum, squares, moment; /* the moment is about the run's start */
} limb_sums;

INLINE void raise_word(const per_label_layout *layout, GLOBAL uint32_t *word, uint32_t value)
{
    if (layout->exclusive)
        *word = value > *word ? value : *word;
    else
        per_label_raise(word, value);
}

INLINE void add_extent(const vxm_call *call, const regions_params *params, const region_run *run)
{
    const per_label_layout *box = &params->layout;
    const int line = (run->at[2] - box->first[2]) * (box->end[1] - box->first[1]) + run->at[1] - box->first[1];
    uint32_t flag = 0;
    raise_word(box, &run->row[PER_LABEL_FIRST_IN_BOX],
               ~(uint32_t)(line * (box->end[0] - box->first[0]) + run->at[0] - box->first[0]));
    if (params->phase == REGIONS_FLAGS) {
        for (int i = 0; i < run->length; i++) {
            const uint32_t word =
                vxm_input(call, 1, run->at[0] + i * run->step[0], run->at[1] + i * run->step[1], run->at[2]);
            flag = word > flag ? word : flag;
        }
    } else {
        UNROLL
        for (int axis = 0; axis < 3; axis++) {
            const int size = call->tile.in[0].size[axis];
            const int last = run->at[axis] + (run->length - 1) * run->step[axis];
            flag |= axis < params->border_axes && (run->at[axis] == 0 || last == size - 1);
        }
    }
    raise_word(box, &run->row[PER_LABEL_MAXIMA + REGION_FLAG], flag);
}

INLINE int holds_label(const vxm_call *call, int64_t index, uint32_t label)
{
    return vxm_load_word(call->in[0], call->tile.in[0].type, index) == label;
}

/* A line that leaves a label has also entered it, so it is enough to look ahead: half of the crossings in a direction
 * are the voxels whose neighbour there has another label, or is outside. */
INLINE void add_boundary(const vxm_call *call, const regions_params *params, const region_run *run, uint32_t label)
{
    const vxm_window *in = &call->tile.in[0];
    const bool along_x = run->step[0];
    const int n = run->length, first = along_x ? run->at[0] : run->at[1], across = along_x ? run->at[1] : run->at[0];
    const int64_t start = vxm_index(in, run->at[0], run->at[1], run->at[2]), step = along_x ? 1 : in->row;
    const bool has_before = first > 0, has_after = first + n < (along_x ? in->size[0] : in->size[1]);
    int faces[3] = {1 - (has_after && holds_label(call, start + n * step, label)), 0, 0};
    int64_t crossings = params->weights[0] * faces[0];
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int aside = i == 0 ? 1 : i - 2, deeper = i > 0;
        const int64_t row = start + aside * (along_x ? in->row : 1) + deeper * in->plane;
        int same = 0, back = 0, on = 0;
        if ((uint32_t)(across + aside) < (uint32_t)(along_x ? in->size[1] : in->size[0]) &&
            run->at[2] + deeper < in->size[2]) {
            for (int k = 0; k < n; k++)
                same += holds_label(call, row + k * step, label);
            back = same - holds_label(call, row + (n - 1) * step, label) +
                   (has_before && holds_label(call, row - step, label));
            on = same - holds_label(call, row, label) + (has_after && holds_label(call, row + n * step, label));
        }
        crossings += params->weights[1 + 3 * i] * (n - back) + params->weights[2 + 3 * i] * (n - same) +
                     params->weights[3 + 3 * i] * (n - on);
        faces[1 + deeper] += i % 2 ? 0 : n - same;
    }
    per_label_add(run->row, &params->layout, REGION_FACES + !along_x, 0, 0, 2 * (int64_t)faces[0]);
    per_label_add(run->row, &params->layout, REGION_FACES + along_x, 0, 0, 2 * (int64_t)faces[1]);
    per_label_add(run->row, &params->layout, REGION_FACES + 2, 0, 0, 2 * (int64_t)faces[2]);
    per_label_add(run->row, &params->layout, REGION_CROSSINGS, 0, 0, crossings);
}

INLINE void add_shape(const per_label_layout *layout, const region_run *run)
{
    const int n = run->length;
    const int64_t steps = n * (n - 1) / 2;
    const int64_t squares = (int64_t)n * (n - 1) * (2 * n - 1) / 6;
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const int64_t at = run->at[axis];
        const int64_t sum = n * at + run->step[axis] * steps;
        const int64_t moment = at * steps + run->step[axis] * squares;
        const int next = (axis + 1) % 3;
        raise_word(layout, &run->row[PER_LABEL_MAXIMA + REGION_LOW + axis], ~(uint32_t)at);
        raise_word(layout, &run->row[PER_LABEL_MAXIMA + REGION_HIGH + axis],
                   (uint32_t)(run->at[axis] + (n - 1) * run->step[axis]));
        per_label_add(run->row, layout, REGION_X + axis, 0, 0, sum);
        per_label_add(run->row, layout, REGION_XX + axis, at, sum, run->step[axis] * moment);
        per_label_add(run->row, layout, REGION_XY + axis, run->at[next], sum, run->step[next] * moment);
    }
}

INLINE void add_limb(const per_label_layout *layout, const region_run *run, int first, const limb_sums *limb)
{
    per_label_add(run->row, layout, first, 0, 0, limb->sum);
    per_label_add(run->row, layout, first + 1, 0, 0, limb->squares);
    UNROLL
    for (int axis = 0; axis < 3; axis++)
        per_label_add(run->row, layout, first + 2 + axis, run->at[axis], limb->sum, run->step[axis] * limb->moment);
}

INLINE void take_limb(limb_sums *limb, int64_t value, int step)
{
    limb->sum += value;
    limb->squares += value * value;
    limb->moment += value * step;
}

INLINE void add_values(const vxm_call *call, const regions_params *params, const region_run *run)
{
    const int type = call->tile.in[1].type;
    const int low_bits = params->phase == REGIONS_WIDE ? 32 - REGION_LIMB : 0;
    limb_sums a = {0, 0, 0}, b = {0, 0, 0};
    int64_t products = 0;
    uint32_t least = 0, greatest = 0;
    int count = 0;
    for (int i = 0; i < run->length; i++) {
        const uint32_t word =
            vxm_input(call, 1, run->at[0] + i * run->step[0], run->at[1] + i * run->step[1], run->at[2]);
        const uint32_t key = vxm_word_key(word, type);
        int64_t whole = vxm_word_integer(word, type) >> low_bits;
        int64_t fraction = (int64_t)(word & ((1U << low_bits) - 1)) << (REGION_LIMB - low_bits);
        if (params->phase == REGIONS_WIDE && type == VXM_FLOAT32) {
            if ((word & ~VXM_SIGN_BIT) >= 0x7f800000U)
                continue;
            const float scaled = vxm_bits_float(word) * params->scale[0] * params->scale[1];
            whole = (int32_t)scaled;
            fraction = (int32_t)vxm_rint((scaled - (float)(int32_t)scaled) * (float)(1 << REGION_LIMB));
        }
        take_limb(&a, whole, i);
        take_limb(&b, fraction, i);
        products += whole * fraction;
        least = ~key > least ? ~key : least;
        greatest = key > greatest ? key : greatest;
        count++;
    }
    raise_word(&params->layout, &run->row[PER_LABEL_MAXIMA + REGION_LEAST], least);
    raise_word(&params->layout, &run->row[PER_LABEL_MAXIMA + REGION_GREATEST], greatest);
    per_label_add(run->row, &params->layout, REGION_VALUES, 0, 0, count);
    add_limb(&params->layout, run, REGION_A, &a);
    if (params->phase == REGIONS_WIDE) {
        add_limb(&params->layout, run, REGION_B, &b);
        per_label_add(run->row, &params->layout, REGION_AB, 0, 0, products);
    }
}

/* Finds the runs of a strip, 32 voxels at a time, so that no load waits for another. */
typedef struct run_finder {
    int64_t start, stride;
    int length;
    int base;              /* of the current 32 */
    uint32_t starts, ends; /* the first and the last voxels of runs among them, that are not yet taken */
} run_finder;

INLINE void find_next_ends(const vxm_call *call, run_finder *finder)
{
    const int type = call->tile.in[0].type;
    const int base = finder->base += 32, count = finder->length - base;
    const int64_t first = finder->start + base * finder->stride;
    uint32_t set = 0, same = 0;
#ifndef __OPENCL_VERSION__
    const bool vectors = finder->stride == 1 && count >= 32;
    set = vectors ? vxm_pack_typed(call->in[0], type, first, 32, VXM_IS_SET, 0) : 0;
    if (vectors && (!set || (count > 32 && base > 0))) {
        finder->starts = set ? set & ~vxm_pack_typed(call->in[0], type, first, 32, VXM_IS_EQUAL, 1) : 0;
        finder->ends = set ? set & ~vxm_pack_typed(call->in[0], type, first, 32, VXM_IS_EQUAL, -1) : 0;
        return;
    }
#endif
    uint32_t before = base > 0 ? vxm_load_word(call->in[0], type, first - finder->stride) : 0;
    UNROLL_ALL
    for (int i = 0; i < 32; i++) {
        const uint32_t label = i < count ? vxm_load_word(call->in[0], type, first + i * finder->stride) : 0;
        set |= (uint32_t)(label != 0) << i;
        same |= (uint32_t)(label == before) << i;
        before = label;
    }
    const bool goes_on = count > 32 && vxm_load_word(call->in[0], type, first + 32 * finder->stride) == before;
    finder->starts = set & ~same;
    finder->ends = set & ~(same >> 1 | (uint32_t)goes_on << 31);
}

INLINE bool find_run(const vxm_call *call, run_finder *finder, int *first, int *end)
{
    for (*first = -1; *first < 0 || !finder->ends;) {
        if (*first < 0 && finder->starts) {
            *first = finder->base + vxm_lowest_bit(finder->starts);
            finder->starts &= finder->starts - 1;
        } else if (finder->base + 32 < finder->length) {
            find_next_ends(call, finder);
        } else {
            return false;
        }
    }
    *end = finder->base + vxm_lowest_bit(finder->ends) + 1;
    finder->ends &= finder->ends - 1;
    return true;
}

INLINE void add_run(const vxm_call *call, const regions_params *params, const region_run *run, uint32_t label)
{
    if (!params->uncounted)
        per_label_add(run->row, &params->layout, REGION_VOXELS, 0, 0, run->length);
    if (params->phase < REGIONS_SHAPE) {
        add_extent(call, params, run);
        return;
    }
    add_shape(&params->layout, run);
    add_boundary(call, params, run, label);
    if (params->phase > REGIONS_SHAPE)
        add_values(call, params, run);
}

INLINE run_finder run_finder_of(const vxm_call *call, const per_label_layout *layout, const per_label_strip *strip)
{
    const vxm_window *in = &call->tile.in[0];
    const run_finder finder = {vxm_index(in, strip->at[0], strip->at[1], strip->at[2]),
                               layout->axis == 0 ? 1 : in->row,
                               strip->length,
                               -32,
                               0,
                               0};
    return finder;
}

INLINE void regions_voxel(const vxm_call *call, const regions_params *params, int x, int y, int z)
{
    const per_label_strip strip = per_label_strip_of(call, &params->layout, x, y, z);
    const int along_x = params->layout.axis == 0;
    run_finder finder = run_finder_of(call, &params->layout, &strip);
    for (int first, end; find_run(call, &finder, &first, &end);) {
        const uint32_t label = vxm_load_word(call->in[0], call->tile.in[0].type, finder.start + first * finder.stride);
        const region_run run = {per_label_row(call, &params->layout, label, 0),
                                {strip.at[0] + first * along_x, strip.at[1] + first * !along_x, strip.at[2]},
                                {along_x, !along_x, 0},
                                end - first};
        if (!run.row)
            return;
        add_run(call, params, &run, label);
    }
}

VXM_PLAIN_KERNEL(regions, regions_params)
