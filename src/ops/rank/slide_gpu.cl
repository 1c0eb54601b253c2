/* Medians of large neighbourhoods on the GPU, a byte at a time from the highest. A group makes a run of outputs along
 * x, each with a histogram of its next byte, and shares out the chords along x that follow the others in the table.
 *
 * Outputs that agree in the bytes found so far, as medians of 8 and 16 bits mostly do, are counted together: the first
 * in full, and each other by how it differs from the one before. Limited by the rate of instructions. */

#define LANES 32
#define RUN VXM_SLIDE_RUN
#define SHELVES 8 /* of 32 bins, summed side by side */

typedef struct histograms {
    int bins[256][RUN];
    int shelves[SHELVES][RUN];
    value bases[RUN]; /* the bytes found so far */
    int leads[RUN];   /* whether no earlier output has that base */
} histograms;

/* One work item in one pass of counting. */
typedef struct counter {
    __local histograms *all;
    int lane, team, teams;
    int x, y, z, length; /* of the run */
    value base;
    int shift;
} counter;

/* Narrow keys count from 0. */
INLINE value lowest_key(void)
{
    return vxm_voxel_bytes(IN_TYPE) == 4 ? 0U : vxm_word_key((uint32_t)vxm_smallest_integer(IN_TYPE), IN_TYPE);
}

/* A row of the input, or of the zero border. */
typedef struct line {
    GLOBAL const uchar *origin;
    bool zero;
} line;

INLINE line line_at(const vxm_call *call, const vxm_rank_params *params, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    y = vxm_border(y, in->size[1], params->rows.border);
    z = vxm_border(z, in->size[2], params->rows.border);
    const line row = {(GLOBAL const uchar *)call->in[0] + vxm_index(in, 0, y, z) * vxm_voxel_bytes(IN_TYPE),
                      (y | z) < 0};
    return row;
}

/* Past 255 for a voxel that has another base. With `clamps`, clamping gives the border. */
INLINE value bin_at(const counter *own, const vxm_call *call, const vxm_rank_params *params, line row, int x,
                    bool clamps)
{
    const int size = call->tile.in[0].size[0];
    x = clamps ? clamp(x, 0, size - 1) : vxm_border(x, size, params->rows.border);
    const uint32_t word = !clamps && (row.zero || x < 0) ? 0U : vxm_load_word(row.origin, IN_TYPE, x);
    const vxm_sweep_params unflipped = {0};
    return (to_value(word, IN_TYPE, &unflipped) - lowest_key() - own->base) >> own->shift;
}

INLINE void count_together(const counter *own, const vxm_call *call, const vxm_rank_params *params, line row,
                           int radius, bool clamps)
{
    const int step = min(own->lane, own->length - 1);
    const value enters = bin_at(own, call, params, row, own->x + step + radius, clamps);
    const value leaves = bin_at(own, call, params, row, own->x + max(step - 1, 0) - radius, clamps);
    for (int dx = own->lane - radius; dx <= radius; dx += LANES) {
        const value bin = bin_at(own, call, params, row, own->x + dx, clamps);
        if (bin < 256)
            atomic_inc(&own->all->bins[bin][0]);
    }
    if (step == 0 || step != own->lane || enters == leaves)
        return;
    if (enters < 256)
        atomic_inc(&own->all->bins[enters][step]);
    if (leaves < 256)
        atomic_dec(&own->all->bins[leaves][step]);
}

INLINE void count_apart(const counter *own, const vxm_call *call, const vxm_rank_params *params, line row, int radius,
                        bool clamps)
{
    const int batch = clamps ? 4 : 1; /* loads in flight */
    for (int dx = -radius; dx <= radius && own->lane < own->length; dx += batch) {
        value bins[4];
        UNROLL
        for (int i = 0; i < batch; i++)
            bins[i] = bin_at(own, call, params, row, own->x + own->lane + min(dx + i, radius), clamps);
        UNROLL
        for (int i = 0; i < batch; i++) {
            if (dx + i <= radius && bins[i] < 256)
                atomic_inc(&own->all->bins[bins[i]][own->lane]);
        }
    }
}

INLINE void count_chords(const counter *own, const vxm_call *call, const vxm_rank_params *params, bool together)
{
    const bool clamps =
        params->rows.border == VXM_BORDER_NEAREST ||
        (own->x >= params->radius[0] && own->x + own->length <= call->tile.in[0].size[0] - params->radius[0]);
    for (int i = own->team; i < params->row_chords; i += own->teams) {
        const int4 chord = ((GLOBAL const int4 *)call->table)[params->chords + i];
        const line row = line_at(call, params, own->y + chord.y, own->z + chord.z);
        if (together)
            count_together(own, call, params, row, chord.w, clamps && !row.zero);
        else if (clamps && !row.zero)
            count_apart(own, call, params, row, chord.w, true);
        else
            count_apart(own, call, params, row, chord.w, false);
    }
}

/* Fills the bins and the shelves. */
INLINE void count_pass(const counter *own, const vxm_call *call, const vxm_rank_params *params, bool together)
{
    __local histograms *all = own->all;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = (int)get_local_id(0); i < 256 * RUN; i += (int)get_local_size(0))
        all->bins[i / RUN][i % RUN] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    count_chords(own, call, params, together);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = (int)get_local_id(0); bin < 256 && together; bin += (int)get_local_size(0)) {
        int sum = 0;
        for (int step = 0; step < RUN; step++)
            all->bins[bin][step] = sum += all->bins[bin][step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int shelf = own->team; shelf < SHELVES && own->lane < RUN; shelf += own->teams) {
        int sum = 0;
        for (int bin = 0; bin < 256 / SHELVES; bin++)
            sum += all->bins[shelf * (256 / SHELVES) + bin][own->lane];
        all->shelves[shelf][own->lane] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* The bin that holds `rank`, which becomes the rank within that bin. */
INLINE value find_bin(const counter *own, int *rank)
{
    int bin = 0;
    for (; own->all->shelves[bin][own->lane] <= *rank; bin++)
        *rank -= own->all->shelves[bin][own->lane];
    for (bin *= 256 / SHELVES; own->all->bins[bin][own->lane] <= *rank; bin++)
        *rank -= own->all->bins[bin][own->lane];
    return (value)bin;
}

/* Publishes the first team's `found`. The result has a bit for the first output of each base. */
INLINE uint32_t share_bases(const counter *own, value found)
{
    const bool keeps = own->team == 0 && own->lane < own->length;
    if (keeps)
        own->all->bases[own->lane] = found;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (keeps) {
        int first = 0;
        while (own->all->bases[first] != found)
            first++;
        own->all->leads[own->lane] = first == own->lane;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint32_t leaders = 0;
    for (int lane = 0; lane < own->length; lane++)
        leaders |= (uint32_t)own->all->leads[lane] << lane;
    return leaders;
}

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_rank_params))
{
    __local histograms all;
    VXM_GATHER_CALL;
    const int item = (int)get_local_id(0);
    counter own = {&all,
                   item % LANES,
                   item / LANES,
                   (int)get_local_size(0) / LANES,
                   tile.out.first[0] + vxm_group(0) * RUN,
                   tile.out.first[1] + vxm_group(1),
                   tile.out.first[2] + vxm_group(2)};
    own.length = min(RUN, tile.out.end[0] - own.x);
    own.shift = 8 * vxm_voxel_bytes(IN_TYPE);
    value found = 0;
    int rank = params.rank;
    while (own.shift > 0) {
        own.shift -= 8;
        uint32_t leaders = share_bases(&own, found);
        const bool together = (int)popcount(leaders) * (params.voxels / LANES + 6 * params.row_chords) < params.voxels;
        do {
            const int leader = 31 - (int)clz(leaders);
            own.base = all.bases[together ? leader : min(own.lane, own.length - 1)];
            leaders = together ? leaders ^ 1U << leader : 0U;
            count_pass(&own, &call, &params, together);
            if (item < own.length && all.bases[item] == own.base)
                found |= find_bin(&own, &rank) << own.shift;
        } while (leaders);
    }
    if (item < own.length)
        vxm_output(&call, own.x + item, own.y, own.z, to_word(found + lowest_key(), OUT_TYPE, &params.rows));
}
