/* Reduces by pairs of labels. */
#include "kernels/bits.cl"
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

INLINE void extend_run(const vxm_call *call, const pairs_params *params, pair_run *run, uint32_t a, uint32_t b, int sum)
{
    if (a != run->a || b != run->b) {
        report_pair(call, params, run, sum);
        run->a = a;
        run->b = b;
        run->count = 0;
    }
    run->count++;
}

/* Pairs each voxel of the strip with the one at an offset from it. */
INLINE void walk_pairs(const vxm_call *call, const pairs_params *params, const per_label_strip *strip,
                       const int offset[3])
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
        extend_run(call, params, &run, overlap || own < other ? own : other, overlap || own < other ? other : own, 0);
    }
    report_pair(call, params, &run, 0);
}

/* A bit for each of `count` voxels, at most 32, whose label differs from that of the voxel `offset` on. No load waits
 * for another. */
INLINE uint32_t find_faces(const vxm_call *call, int64_t first, int64_t stride, int64_t offset, int count)
{
    const int type = call->tile.in[0].type;
    uint32_t faces = 0;
#ifndef __OPENCL_VERSION__
    if (stride == 1 && count == 32)
        return ~vxm_pack_typed(call->in[0], type, first, 32, VXM_IS_EQUAL, -offset);
#endif
    UNROLL
    for (int i = 0; i < 32; i++) {
        const int64_t at = first + vxm_least(i, count - 1) * stride;
        faces |= (uint32_t)(i < count &&
                            vxm_load_word(call->in[0], type, at) != vxm_load_word(call->in[0], type, at + offset))
                 << i;
    }
    return faces;
}

/* Pairs each voxel of the strip with the next one along an axis. */
INLINE void walk_faces(const vxm_call *call, const pairs_params *params, const per_label_strip *strip, int axis)
{
    const vxm_window *in = &call->tile.in[0];
    const int64_t start = vxm_index(in, strip->at[0], strip->at[1], strip->at[2]);
    const int64_t stride = params->layout.axis == 0 ? 1 : in->row;
    const int64_t offset = axis == 0 ? 1 : axis == 1 ? in->row : in->plane;
    const int ahead = in->size[axis] - 1 - strip->at[axis];
    const int length = axis == params->layout.axis ? vxm_least(strip->length, ahead) : ahead ? strip->length : 0;
    pair_run run = {0, 0, 0};
    for (int base = 0; base < length; base += 32) {
        const int64_t first = start + base * stride;
        for (uint32_t faces = find_faces(call, first, stride, offset, vxm_least(length - base, 32)); faces;
             faces &= faces - 1) {
            const int64_t at = first + vxm_lowest_bit(faces) * stride;
            const uint32_t own = vxm_load_word(call->in[0], in->type, at);
            const uint32_t other = vxm_load_word(call->in[0], in->type, at + offset);
            if (own && other)
                extend_run(call, params, &run, own < other ? own : other, own < other ? other : own, axis);
        }
    }
    report_pair(call, params, &run, axis);
}

INLINE void pairs_voxel(const vxm_call *call, const pairs_params *params, int x, int y, int z)
{
    const per_label_strip strip = per_label_strip_of(call, &params->layout, x, y, z);
    if (params->phase == PAIRS_TOUCHING || params->phase == PAIRS_CONTACT) {
        UNROLL
        for (int axis = 0; axis < 3; axis++)
            walk_faces(call, params, &strip, axis);
        return;
    }
    for (int near = 0; near < 27; near++) {
        const int offset[3] = {near % 3 - 1, near / 3 % 3 - 1, near / 9 - 1};
        const int axes = offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2];
        const int back = params->axis == 0 ? offset[0] : params->axis == 1 ? offset[1] : offset[2];
        const bool joined =
            (params->joins[0] || !offset[0]) && (params->joins[1] || !offset[1]) && (params->joins[2] || !offset[2]);
        if (params->phase == PAIRS_OVERLAP ? axes == 0 : back < 0 && axes <= params->connectivity && joined)
            walk_pairs(call, params, &strip, offset);
    }
}

VXM_PLAIN_KERNEL(pairs, pairs_params)
