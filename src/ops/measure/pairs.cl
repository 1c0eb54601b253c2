/* Reduces by pairs of labels. */
#include "kernels/per_label.cl"

enum {
    PAIRS_TOUCHING, /* across a face; a sum for each axis */
    PAIRS_OVERLAP,  /* at one voxel of two inputs; one sum */
    PAIRS_CONTACT,  /* across a face; no sums */
    PAIRS_SEAM,     /* neighbours one step back along `axis`; no sums */
};

typedef struct pairs_params {
    per_label_layout layout;
    int32_t phase;
    int32_t axis;
    int32_t connectivity; /* along how many axes a neighbour may be offset */
    int32_t joins[3];     /* whether along this one at all */
    int32_t by_value;     /* only voxels that are equal in a second input are a pair */
} pairs_params;

/* A run of one pair. */
typedef struct pair_run {
    uint32_t a, b;
    int count;
} pair_run;

INLINE void report_pair(const vxm_call *call, const pairs_params *params, const pair_run *run, int sum)
{
    GLOBAL uint32_t *row = run->count ? per_label_row(call, &params->layout, run->a, run->b) : 0;
    if (row && params->phase < PAIRS_CONTACT)
        per_label_add(row, &params->layout, sum, 0, 0, run->count);
}

/* Pairs each voxel of the strip with the one at an offset from it. */
INLINE void walk_pairs(const vxm_call *call, const pairs_params *params, const per_label_strip *strip,
                       const int offset[3], int sum)
{
    const bool overlap = params->phase == PAIRS_OVERLAP;
    const int along_x = params->layout.axis == 0;
    const int32_t *size = call->tile.in[0].size;
    pair_run run = {0, 0, 0};
    for (int i = 0; i < strip->length; i++) {
        const int x = strip->at[0] + i * along_x, y = strip->at[1] + i * !along_x, z = strip->at[2];
        const uint32_t own = vxm_input(call, 0, x, y, z);
        if (!own || (uint32_t)(x + offset[0]) >= (uint32_t)size[0] || (uint32_t)(y + offset[1]) >= (uint32_t)size[1] ||
            (uint32_t)(z + offset[2]) >= (uint32_t)size[2])
            continue;
        const uint32_t other =
            overlap ? vxm_input(call, 1, x, y, z) : vxm_input(call, 0, x + offset[0], y + offset[1], z + offset[2]);
        if (!other || (other == own && !overlap))
            continue;
        if (params->by_value &&
            vxm_input(call, 1, x, y, z) != vxm_input(call, 1, x + offset[0], y + offset[1], z + offset[2]))
            continue;
        const pair_run next = {overlap || own < other ? own : other, overlap || own < other ? other : own, 0};
        if (next.a != run.a || next.b != run.b) {
            report_pair(call, params, &run, sum);
            run = next;
        }
        run.count++;
    }
    report_pair(call, params, &run, sum);
}

INLINE void pairs_voxel(const vxm_call *call, const pairs_params *params, int x, int y, int z)
{
    const per_label_strip strip = per_label_strip_of(call, &params->layout, x, y, z);
    for (int near = 0; near < 27; near++) {
        const int offset[3] = {near % 3 - 1, near / 3 % 3 - 1, near / 9 - 1};
        const int axes = offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2];
        const int back = params->axis == 0 ? offset[0] : params->axis == 1 ? offset[1] : offset[2];
        const bool joined =
            (params->joins[0] || !offset[0]) && (params->joins[1] || !offset[1]) && (params->joins[2] || !offset[2]);
        const bool wanted = params->phase == PAIRS_OVERLAP ? axes == 0
                            : params->phase != PAIRS_SEAM  ? axes == 1 && near > 13
                                                           : back < 0 && axes <= params->connectivity && joined;
        if (wanted)
            walk_pairs(call, params, &strip, offset, offset[1] + 2 * offset[2]);
    }
}

VXM_PLAIN_KERNEL(pairs, pairs_params)
