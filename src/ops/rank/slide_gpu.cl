/* Medians of large neighbourhoods on the GPU, a byte at a time from the highest. A work item has a run of outputs along
 * y and a histogram of the next byte, which slides over all outputs that agree in the bytes found so far. Medians of 8
 * and 16 bits mostly do, so their cost follows the radius squared. Limited by the latency of loads. */

#define ITEMS 32 /* in a group: their histograms fill the local memory */
#define BATCH 8  /* loads in flight */

typedef struct histogram {
    __local int *bins; /* ITEMS apart */
    value base;        /* the bytes found so far */
    int shift;         /* of the byte in hand */
    int digit;         /* the bin of the last median */
    int below;         /* keys before that bin, those before `base` included */
    int x, z;
    bool clamps; /* clamping a coordinate gives its border */
} histogram;

/* Narrow keys count from 0. */
INLINE value lowest_key(void)
{
    return vxm_voxel_bytes(IN_TYPE) == 4 ? 0U : vxm_word_key((uint32_t)vxm_smallest_integer(IN_TYPE), IN_TYPE);
}

/* Adds `weight` for one voxel of each chord around `y`: the one `step` from its low end, or with `side` 1, its high. */
INLINE void tally(histogram *own, const vxm_call *call, const vxm_rank_params *params, int y, int side, int step,
                  int weight, bool clamps)
{
    const vxm_window *in = &call->tile.in[0];
    const value edge = own->base + ((value)own->digit << own->shift);
    const int batch = clamps ? BATCH : 1;
    for (int first = 0; first < params->chords && step <= 2 * chord_at(call, first).reach; first += batch) {
        uint32_t words[BATCH];
        bool counts[BATCH];
        UNROLL
        for (int i = 0; i < batch; i++) {
            const int4 chord = ((GLOBAL const int4 *)call->table)[min(first + i, params->chords - 1)];
            const int3 at = (int3)(own->x + chord.x, y + side * chord.w + step, own->z + chord.z);
            counts[i] = first + i < params->chords && step <= 2 * chord.w;
            words[i] = clamps ? vxm_input(call, 0, clamp(at.x, in->first[0], in->end[0] - 1),
                                          clamp(at.y, in->first[1], in->end[1] - 1),
                                          clamp(at.z, in->first[2], in->end[2] - 1))
                              : word_near(call, params, 0, at.x, at.y, at.z);
        }
        UNROLL
        for (int i = 0; i < batch; i++) {
            const value key = to_value(words[i], IN_TYPE, &params->rows) - lowest_key();
            const value bin = (key - own->base) >> own->shift;
            own->below += counts[i] && key < edge ? weight : 0;
            if (counts[i] && bin < 256)
                own->bins[bin * ITEMS] += weight;
        }
    }
}

/* Brings the histogram to `y`: from the row before, or from nothing. */
INLINE void move_to(histogram *own, const vxm_call *call, const vxm_rank_params *params, int y, bool afresh)
{
    for (int face = 0; face < (afresh ? 2 * params->radius[1] + 1 : 2); face++) {
        const bool leaves = !afresh && face == 0;
        const int side = afresh || leaves ? -1 : 1;
        if (own->clamps)
            tally(own, call, params, y - leaves, side, afresh ? face : 0, leaves ? -1 : 1, true);
        else
            tally(own, call, params, y - leaves, side, afresh ? face : 0, leaves ? -1 : 1, false);
    }
}

INLINE value find_digit(histogram *own, int rank)
{
    while (own->below > rank)
        own->below -= own->bins[--own->digit * ITEMS];
    while (own->below + own->bins[own->digit * ITEMS] <= rank)
        own->below += own->bins[own->digit++ * ITEMS];
    return (value)own->digit << own->shift;
}

/* Finds the byte in hand for output `first`, and for later ones with the same higher bytes while sliding on to them is
 * cheaper than starting afresh. `shifts` says which byte each output had last. */
INLINE void slide(histogram *own, const vxm_call *call, const vxm_rank_params *params, value *found, uchar *shifts,
                  int y, int first, int length)
{
    own->base = found[first];
    own->digit = own->below = 0;
    for (int bin = 0; bin < 256; bin++)
        own->bins[bin * ITEMS] = 0;
    int last = first;
    for (int i = first + 1; i < length && i <= last + params->radius[1]; i++)
        last = shifts[i] != own->shift && found[i] == own->base ? i : last;
    for (int i = first; i <= last; i++) {
        move_to(own, call, params, y + i, i == first);
        if (shifts[i] != own->shift && found[i] == own->base) {
            found[i] |= find_digit(own, params->voxels / 2);
            shifts[i] = (uchar)own->shift;
        }
    }
}

INLINE bool is_inside(const vxm_window *in, const vxm_rank_params *params, int axis, int first, int length)
{
    return first >= params->radius[axis] && first + length <= in->size[axis] - params->radius[axis];
}

__kernel void FORM(VXM_KERNEL_ARGUMENTS(vxm_rank_params))
{
    __local int bins[256 * ITEMS];
    VXM_GATHER_CALL;
    const vxm_window *in = &call.tile.in[0];
    const int y = tile.out.first[1] + (int)get_global_id(1) * params.run;
    const int length = min(params.run, tile.out.end[1] - y);
    histogram own = {bins + get_local_id(0)};
    own.x = tile.out.first[0] + (int)get_global_id(0);
    own.z = tile.out.first[2] + (int)get_global_id(2);
    own.clamps = params.rows.border == VXM_BORDER_NEAREST ||
                 (is_inside(in, &params, 0, own.x - (int)get_local_id(0), ITEMS) && is_inside(in, &params, 1, y, length) &&
                  is_inside(in, &params, 2, own.z, 1));
    if (own.x >= tile.out.end[0])
        return;
    value found[VXM_LONGEST_RUN];
    uchar shifts[VXM_LONGEST_RUN];
    for (int i = 0; i < length; i++) {
        found[i] = 0;
        shifts[i] = 32;
    }
    for (own.shift = 8 * vxm_voxel_bytes(IN_TYPE) - 8; own.shift >= 0; own.shift -= 8) {
        for (int first = 0; first < length;) {
            slide(&own, &call, &params, found, shifts, y, first, length);
            while (first < length && shifts[first] == own.shift)
                first++;
        }
    }
    for (int i = 0; i < length; i++)
        vxm_output(&call, own.x, y + i, own.z, to_word(found[i] + lowest_key(), OUT_TYPE, &params.rows));
}
