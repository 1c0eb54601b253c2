/* Medians of small neighbourhoods on the GPU; limited by the rate of minima and maxima.
 *
 * A variant named for a box merges sorted sections, in registers. The others work from a block of keys in local memory.
 */

#if defined(VARIANT_median_3x3) || defined(VARIANT_median_3x3x3)
#define WIDTH 3
#else
#define WIDTH 5
#endif

#if defined(VARIANT_median_3x3) || defined(VARIANT_median_5x5)
#define DEPTH 1
#elif defined(VARIANT_median_3x3x3) || defined(VARIANT_median_5x5x3)
#define DEPTH 3
#elif defined(VARIANT_median_5x5x5)
#define DEPTH 5
#elif defined(VARIANT_median_of_7)
#define SORTED 7
#elif defined(VARIANT_median_of_15)
#define SORTED 15
#elif defined(VARIANT_median_of_33)
#define SORTED 33
#endif

typedef value lanes;
#define lesser min
#define greater max

/* The sections across y of the boxes along one run. */
typedef struct sections {
    const vxm_call *call;
    const vxm_rank_params *params;
    int x, y, z;
    int columns[5], planes[5]; /* -1 in a border of zeros */
} sections;

INLINE int place_within(const vxm_window *in, const vxm_rank_params *params, int axis, int at)
{
    return vxm_border_within(at, in->size[axis], params->rows.border, in->first[axis], in->end[axis]);
}

INLINE void load_section(lanes *keys, const sections *from, int y, int width, int depth)
{
    const vxm_window *in = &from->call->tile.in[0];
    const int row = place_within(in, from->params, 1, from->y + y);
    UNROLL
    for (int k = 0; k < depth; k++) {
        const int64_t index = vxm_index(in, 0, max(row, in->first[1]), max(from->planes[k], in->first[2]));
        GLOBAL const uchar *line = (GLOBAL const uchar *)from->call->in[0] + index * vxm_voxel_bytes(IN_TYPE);
        UNROLL
        for (int i = 0; i < width; i++)
            keys[k * width + i] = vxm_load_word(line, IN_TYPE, max(from->columns[i], in->first[0]));
    }
    if (from->params->rows.border == VXM_BORDER_ZERO) {
        UNROLL
        for (int i = 0; i < width * depth; i++)
            keys[i] = (row | from->planes[i / width] | from->columns[i % width]) < 0 ? 0U : keys[i];
    }
    const vxm_sweep_params unflipped = {0};
    UNROLL
    for (int i = 0; i < width * depth; i++)
        keys[i] = to_value(keys[i], IN_TYPE, &unflipped);
}

INLINE void store_median(const sections *from, int y, lanes median)
{
    vxm_output(from->call, from->x, from->y + y, from->z, to_word(median, OUT_TYPE, &from->params->rows));
}

#include "ops/rank/networks.cl"

#ifdef DEPTH

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_rank_params))
{
    VXM_GATHER_CALL;
    sections from = {&call, &params, tile.out.first[0] + (int)get_global_id(0),
                     tile.out.first[1] + (int)get_global_id(1) * VXM_MERGE_RUN,
                     tile.out.first[2] + (int)get_global_id(2)};
    if (from.x >= tile.out.end[0] || from.z >= tile.out.end[2])
        return;
    UNROLL
    for (int i = 0; i < WIDTH; i++) {
        from.columns[i] = place_within(&call.tile.in[0], &params, 0, from.x + i - WIDTH / 2);
        from.planes[i] = place_within(&call.tile.in[0], &params, 2, from.z + i - DEPTH / 2);
    }
    medians_by_merging(&from, min(VXM_MERGE_RUN, tile.out.end[1] - from.y), WIDTH, DEPTH);
}

#else

#define ROW (VXM_STAGED_X + 2 * VXM_MOST_STAGED_RADIUS)
#define PLANE (ROW * (VXM_STAGED_Y + 2 * VXM_MOST_STAGED_RADIUS))

/* The keys of `sides` voxels from `first`. */
INLINE void stage_block(__local value *block, const vxm_call *call, const vxm_rank_params *params, int3 first,
                        int3 sides)
{
    const vxm_window *in = &call->tile.in[0];
    for (int i = (int)get_local_id(0); i < ROW * sides.y; i += (int)get_local_size(0)) {
        const int x = place_within(in, params, 0, first.x + i % ROW);
        const int y = place_within(in, params, 1, first.y + i / ROW);
        for (int k = 0; k < sides.z && i % ROW < sides.x; k++) {
            const int z = place_within(in, params, 2, first.z + k);
            block[k * PLANE + i] = to_value((x | y | z) < 0 ? 0U : vxm_input(call, 0, x, y, z), IN_TYPE, &params->rows);
        }
    }
}

#ifdef SORTED

/* Spare places take the least and the greatest key in turns, which leaves the median where it is. */
INLINE value staged_median(__local const value *middle, const vxm_call *call, const vxm_rank_params *params)
{
    lanes keys[SORTED];
    UNROLL
    for (int i = 0; i < SORTED; i++) {
        const vxm_chord chord = chord_at(call, min(i, params->voxels - 1));
        keys[i] = i < params->voxels ? middle[chord.dz * PLANE + chord.dy * ROW + chord.dx] : i % 2 ? 0U : FOLD_START;
    }
    return median_by_sorting(keys, SORTED);
}

#else

/* As the plain variant, but counting from just past the guess: the least key is then the one over it, and the greatest
 * the one under it. */
INLINE value staged_median(__local const value *middle, const vxm_call *call, const vxm_rank_params *params)
{
    value low = 0;
    value high = FOLD_START;
    for (bool first = true; low < high; first = false) {
        const value past = first ? 0U : low + (high - low) / 2 + 1;
        value under = 0;
        value over = FOLD_START;
        int count = 0;
        for (int i = 0; i < params->chords; i++) {
            const vxm_chord chord = chord_at(call, i);
            __local const value *column = middle + chord.dz * PLANE + chord.dx;
            UNROLL
            for (int dy = -VXM_MOST_STAGED_RADIUS; dy <= VXM_MOST_STAGED_RADIUS; dy++) {
                if ((dy < 0 ? -dy : dy) <= chord.radius) {
                    const value key = column[dy * ROW];
                    count += key < past;
                    under = max(under, key - past);
                    over = min(over, key - past);
                }
            }
        }
        high = first || count > params->rank ? under + past : high;
        low = count > params->rank ? low : over + past;
    }
    return low;
}

#endif

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_rank_params))
{
    __local value block[PLANE * (VXM_STAGED_Z + 2 * VXM_MOST_STAGED_RADIUS)];
    VXM_GATHER_CALL;
    const int3 most = (int3)(VXM_STAGED_X, VXM_STAGED_Y, VXM_STAGED_Z);
    const int3 radius = (int3)(params.radius[0], params.radius[1], params.radius[2]);
    const int3 first = (int3)(tile.out.first[0], tile.out.first[1], tile.out.first[2]) +
                       most * (int3)(vxm_group(0), vxm_group(1), vxm_group(2));
    const int3 sides = min(most, (int3)(tile.out.end[0], tile.out.end[1], tile.out.end[2]) - first);
    stage_block(block, &call, &params, first - radius, sides + 2 * radius);
    barrier(CLK_LOCAL_MEM_FENCE);
    const int x = (int)get_local_id(0) % VXM_STAGED_X;
    for (int y = (int)get_local_id(0) / VXM_STAGED_X; y < sides.y; y += (int)get_local_size(0) / VXM_STAGED_X) {
        for (int z = 0; z < sides.z && x < sides.x; z++) {
            __local const value *middle = block + (z + radius.z) * PLANE + (y + radius.y) * ROW + x + radius.x;
            vxm_output(&call, first.x + x, first.y + y, first.z + z,
                       to_word(staged_median(middle, &call, &params), OUT_TYPE, &params.rows));
        }
    }
}

#endif
