/* Growing on the CPU. A step scans the bits in vectors. Reached words wait in a short queue while the labels around
 * them are fetched; limited by those fetches. */
#include "device/simd.h"
#include "ops/label/grow.cl"

enum { QUEUE = 8 };

typedef uint32_t four_labels __attribute__((vector_size(16), aligned(4), may_alias));

typedef struct reached_word {
    uint32_t *labels; /* of its first voxel */
    uint32_t reached;
    uint64_t rows[9];
} reached_word;

INLINE four_labels greater_of(four_labels a, four_labels b)
{
#if defined(__AVX2__)
    return (four_labels)_mm_max_epu32((__m128i)a, (__m128i)b);
#else
    return a ^ ((a ^ b) & (four_labels)(b > a));
#endif
}

/* A single plane stands in for those beside it, where nothing counts. */
INLINE int64_t row_offset(const vxm_field *field, int row)
{
    return (field->grid.side[2] > 1) * (row / 3 - 1) * field->plane + (row % 3 - 1) * field->row - 1;
}

/* With no branch on which neighbours count, so all of them must lie within the field. */
INLINE void label_word(const grow_params *params, const reached_word *word)
{
    static const four_labels counted[8] = {{0},         {~0U},         {0, ~0U},      {~0U, ~0U},
                                           {0, 0, ~0U}, {~0U, 0, ~0U}, {0, ~0U, ~0U}, {~0U, ~0U, ~0U}};
    uint32_t found[32]; /* stored last, or each load would wait for its neighbour's store */
    for (uint32_t rest = word->reached; rest; rest &= rest - 1) {
        const int bit = vxm_lowest_bit(rest);
        four_labels greatest = {0};
        UNROLL
        for (int row = 0; row < 9; row++) {
            if (!row_pattern(params, row))
                continue;
            const four_labels near = *(const four_labels *)(word->labels + bit + row_offset(&params->field, row)) &
                                     counted[word->rows[row] >> bit & row_pattern(params, row)];
            greatest = greater_of(greatest, near);
        }
        greatest = greater_of(greatest, (four_labels){greatest[2], greatest[3], greatest[0], greatest[1]});
        found[bit] = greatest[0] > greatest[1] ? greatest[0] : greatest[1];
    }
    for (uint32_t rest = word->reached; rest; rest &= rest - 1)
        word->labels[vxm_lowest_bit(rest)] = found[vxm_lowest_bit(rest)];
}

/* A bit for each of up to 32 words that has open voxels. */
INLINE uint32_t copy_and_scan(uint32_t *restrict after, const uint32_t *restrict before, const uint32_t *restrict mask,
                              int count)
{
    uint32_t open = 0;
    for (int i = 0; i < count; i++) {
        after[i] = before[i];
        open |= (uint32_t)((mask[i] & ~before[i]) != 0) << i;
    }
    return open;
}

/* Gives the word's reached voxels. Rows at the field's edges are labelled at once, in the plain way. */
INLINE uint32_t queue_word(const vxm_call *call, const grow_params *params, uint32_t open, const int at[3],
                           reached_word *queue, int64_t *queued)
{
    const vxm_field *field = &params->field;
    const int32_t *side = field->grid.side;
    if (at[1] < 2 || at[1] + 3 >= side[1] || (side[2] > 1 && (at[2] < 1 || at[2] + 1 >= side[2])))
        return grow_word(call, params, open, at[0], at[1], at[2]);
    reached_word *word = &queue[*queued % QUEUE];
    const uint32_t reached = open & find_near(call, params, at[0], at[1], at[2], word->rows);
    if (!reached)
        return 0;
    word->reached = reached;
    word->labels = vxm_field_at(call, field, 32 * at[0], at[1], at[2]);
    UNROLL
    for (int row = 2; row < 9; row += 3) { /* the others came for the rows before */
        __builtin_prefetch(word->labels + row_offset(field, row) + 1 + vxm_lowest_bit(reached));
        __builtin_prefetch(word->labels + row_offset(field, row) + 32 - __builtin_clz(reached));
    }
    if (++*queued >= QUEUE)
        label_word(params, &queue[*queued % QUEUE]);
    return reached;
}

INLINE void take_step(const vxm_call *call, grow_params params, int phase)
{
    const vxm_window *box = &call->tile.out;
    const uint32_t *mask = call->partial + FIELD_HEADER_WORDS, *before = call->partial + params.before;
    uint32_t *after = call->partial + params.after;
    reached_word queue[QUEUE];
    int64_t queued = 0;
    params.phase = phase;
    for (int z = box->first[2]; z < box->end[2]; z++)
        for (int y = box->first[1]; y < box->end[1]; y++)
            for (int first = box->first[0]; first < box->end[0]; first += 32) {
                const int64_t at = vxm_word_at(&params.field.grid, first, y, z);
                uint32_t open = copy_and_scan(after + at, before + at, mask + at, vxm_least(box->end[0] - first, 32));
                for (; open; open &= open - 1) {
                    const int i = vxm_lowest_bit(open);
                    after[at + i] |= queue_word(call, &params, mask[at + i] & ~before[at + i],
                                                (const int[]){first + i, y, z}, queue, &queued);
                }
            }
    for (int64_t i = queued - 1; i >= 0 && i > queued - QUEUE; i--)
        label_word(&params, &queue[i % QUEUE]);
    if (queued)
        vxm_field_is_busy(call, &params.field);
}

static void grow_tuned(const vxm_call *shared, const void *untyped, void *workspace)
{
    (void)workspace;
    const vxm_call call = *shared;
    const grow_params *params = untyped;
    if (params->phase == GROW_ALL_AROUND)
        take_step(&call, *params, GROW_ALL_AROUND);
    else if (params->phase == GROW_BY_FACES)
        take_step(&call, *params, GROW_BY_FACES);
    else
        VXM_EACH_PHASE(grow, grow_params, GROW_START + 1, shared, untyped);
}

VXM_CPU_VARIANTS(grow);
