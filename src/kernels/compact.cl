/* Copies the rows of a per-label table that are in use to the room behind it, in any order, so that only they cross the
 * bus. A work item is a slot. */
#include "kernels/per_label.cl"

INLINE void compact_voxel(const vxm_call *call, const per_label_layout *layout, int x, int y, int z)
{
    (void)y, (void)z;
    GLOBAL uint32_t *rows = call->partial + PER_LABEL_HEADER_WORDS;
    GLOBAL const uint32_t *from = rows + (int64_t)x * layout->row_words;
    if (!from[PER_LABEL_A])
        return;
    const int64_t place = (1 << layout->slot_bits) + vxm_atomic_add(&call->partial[PER_LABEL_COMPACTED], 1U);
    for (int i = 0; i < layout->row_words; i++)
        rows[place * layout->row_words + i] = from[i];
}

VXM_PLAIN_KERNEL(compact, per_label_layout)
