/* Modes of large neighbourhoods on the GPU: the passes of the plain variant, with a whole group to one output and many
 * more classes, so that no work item runs long. Limited by the rate of instructions. */

#define CLASS_BITS 11

typedef struct classes {
    value floors[1 << CLASS_BITS], keys[1 << CLASS_BITS];
    int counts[1 << CLASS_BITS];
    int left, best_count;
    value best_key;
} classes;

/* Lowers the candidate of a key's class to it; or with `counting`, counts it if it is that. */
INLINE void offer(__local classes *all, int bits, value key, int times, bool counting)
{
    const uint32_t own = scatter(key, bits);
    if (all->counts[own] < 0)
        return;
    if (counting && key == all->keys[own])
        atomic_add(&all->counts[own], times);
    if (!counting && key >= all->floors[own] && key < all->keys[own])
        atomic_min(&all->keys[own], key);
}

/* Equal keys that follow each other are offered at once. Few chords are shared among several work items each. */
INLINE void offer_all(__local classes *all, int bits, const vxm_call *call, const vxm_rank_params *params, int3 at,
                      bool counting)
{
    const int parts = max((int)get_local_size(0) / params->chords, 1);
    value last = 0;
    int times = 0;
    for (int i = (int)get_local_id(0); i < parts * params->chords; i += (int)get_local_size(0)) {
        const vxm_chord chord = chord_at(call, i % params->chords);
        for (int dy = i / params->chords - chord.radius; dy <= chord.radius; dy += parts) {
            const value key = key_near(call, params, at.x + chord.dx, at.y + dy, at.z + chord.dz);
            if (times && key != last)
                offer(all, bits, last, times, counting);
            times = key == last ? times + 1 : 1;
            last = key;
        }
    }
    if (times)
        offer(all, bits, last, times, counting);
    barrier(CLK_LOCAL_MEM_FENCE);
}

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_rank_params))
{
    __local classes all;
    VXM_GATHER_CALL;
    const int item = (int)get_local_id(0);
    const int bits = min(31 - (int)clz(params.voxels), CLASS_BITS);
    const int3 at =
        (int3)(tile.out.first[0] + vxm_group(0), tile.out.first[1] + vxm_group(1), tile.out.first[2] + vxm_group(2));
    for (int i = item; i < 1 << bits; i += (int)get_local_size(0)) {
        all.floors[i] = 0;
        all.keys[i] = FOLD_START;
        all.counts[i] = 0;
    }
    if (item == 0) {
        all.left = params.voxels;
        all.best_count = 0;
        all.best_key = FOLD_START;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    candidate best = {0, 0, 0}; /* of this item's classes */
    do {
        offer_all(&all, bits, &call, &params, at, false);
        offer_all(&all, bits, &call, &params, at, true);
        int counted = 0;
        for (int i = item; i < 1 << bits; i += (int)get_local_size(0)) {
            const candidate next = close_pass((candidate){0, all.keys[i], all.counts[i]}, &best, &counted);
            all.floors[i] = next.floor;
            all.keys[i] = next.key;
            all.counts[i] = next.count;
        }
        if (counted) {
            atomic_sub(&all.left, counted);
            atomic_max(&all.best_count, best.count);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (all.left >= all.best_count);
    if (best.count == all.best_count)
        atomic_min(&all.best_key, best.key);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0)
        vxm_output(&call, at.x, at.y, at.z, to_word(all.best_key, OUT_TYPE, &params.rows));
}
