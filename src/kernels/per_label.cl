/* Per-label reductions: a hash table in the workspace, with a row for each label or pair of labels. Rows hold only
 * maxima and 128-bit integer sums, so neither the order of the voxels nor the tiling can matter.
 *
 * A work item walks a strip of voxels, along y on a GPU and along x on the CPU, and reports each run of equal keys
 * once. */
#ifndef VXM_KERNELS_PER_LABEL_CL
#define VXM_KERNELS_PER_LABEL_CL

#include "device/kernel.cl"

/* A row's words. Kernels note the first voxel as its flipped index in the box; the host makes that the frame's index.
 */
enum {
    PER_LABEL_FRAME,
    PER_LABEL_A,
    PER_LABEL_B,
    PER_LABEL_FIRST_IN_BOX,
    PER_LABEL_FIRST_HIGH,
    PER_LABEL_FIRST_LOW,
    PER_LABEL_MAXIMA
};
#define PER_LABEL_SUM_WORDS 4
#define PER_LABEL_HEADER_WORDS 4 /* before the rows; the first is set when the table is too full */
#define PER_LABEL_COMPACTED 1    /* the word that counts the rows which kernels/compact.cl has copied */
#define PER_LABEL_LONGEST_STRIP 1024
#define PER_LABEL_PROBES 48

typedef struct per_label_layout {
    int32_t first[3], end[3]; /* the box to reduce */
    int32_t axis, strip;      /* a work item's share */
    int32_t slot_bits;
    int32_t row_words, sums_at;
    int32_t exclusive; /* set within a kernel, for rows that no other work item touches */
} per_label_layout;

typedef struct per_label_strip {
    int at[3];
    int length;
} per_label_strip;

/* Of length 0 if the table is too full already. */
INLINE per_label_strip per_label_strip_of(const vxm_call *call, const per_label_layout *layout, int x, int y, int z)
{
    const bool along_x = layout->axis == 0;
    per_label_strip strip = {{layout->first[0] + x * (along_x ? layout->strip : 1),
                              layout->first[1] + y * (along_x ? 1 : layout->strip), layout->first[2] + z},
                             0};
    if (!vxm_peek(call->partial))
        strip.length = vxm_least(layout->strip, along_x ? layout->end[0] - strip.at[0] : layout->end[1] - strip.at[1]);
    return strip;
}

INLINE bool per_label_claim(GLOBAL uint32_t *word, uint32_t key)
{
    uint32_t seen = vxm_peek(word);
    if (seen == 0)
        seen = vxm_atomic_claim(word, 0U, key);
    return seen == 0 || seen == key;
}

/* `a` is never 0, and `b` always or never. Whoever claims the second word has the row, so two 32-bit claims do for one
 * of 64. NULL if the table is too full. */
INLINE GLOBAL uint32_t *per_label_row(const vxm_call *call, const per_label_layout *layout, uint32_t a, uint32_t b)
{
    uint32_t slot = ((a + b * 0x85ebca6bU) * 0x9e3779b1U) >> (32 - layout->slot_bits);
    for (int probe = 1; probe <= PER_LABEL_PROBES; probe++) {
        GLOBAL uint32_t *row = call->partial + PER_LABEL_HEADER_WORDS + (int64_t)slot * layout->row_words;
        if (per_label_claim(&row[PER_LABEL_A], a) && (b == 0 || per_label_claim(&row[PER_LABEL_B], b)))
            return row;
        slot = (slot + (uint32_t)probe) & ((1U << layout->slot_bits) - 1);
    }
    vxm_poke(call->partial, 1U);
    return 0;
}

INLINE void per_label_raise(GLOBAL uint32_t *word, uint32_t value)
{
    if (value > vxm_peek(word))
        vxm_atomic_max(word, value);
}

/* Adds a number of 128 bits to one of the row's sums. */
INLINE void per_label_add_halves(GLOBAL uint32_t *row, const per_label_layout *layout, int sum, uint64_t low,
                                 uint64_t high)
{
    GLOBAL uint32_t *words = row + layout->sums_at + sum * PER_LABEL_SUM_WORDS;
    uint64_t carry = 0;
    UNROLL
    for (int i = 0; i < PER_LABEL_SUM_WORDS; i++) {
        const uint64_t term = (uint32_t)((i < 2 ? low : high) >> (i % 2 * 32)) + carry;
        const uint32_t word = (uint32_t)term;
        carry = (term >> 32) + (word && vxm_atomic_add(&words[i], word) + word < word);
    }
}

/* Adds a * b + c to one of the row's sums. */
INLINE void per_label_add(GLOBAL uint32_t *row, const per_label_layout *layout, int sum, int64_t a, int64_t b,
                          int64_t c)
{
#ifndef __OPENCL_VERSION__
    if (layout->exclusive) {
        vxm_wide total;
        memcpy(&total, row + layout->sums_at + sum * PER_LABEL_SUM_WORDS, sizeof total);
        total += (vxm_wide)a * b + c;
        memcpy(row + layout->sums_at + sum * PER_LABEL_SUM_WORDS, &total, sizeof total);
        return;
    }
#endif
    const uint64_t low = (uint64_t)a * (uint64_t)b + (uint64_t)c;
    per_label_add_halves(row, layout, sum, low, (uint64_t)(vxm_high_product(a, b) - (c < 0) + (low < (uint64_t)c)));
}

#endif
