/* Medians on the CPU. Networks and bisection give each lane an output of its own, and are limited by the rate of minima
 * and maxima. A sliding histogram takes two scalar updates for each chord. */
#include "device/simd.h"
#include "ops/rank/median.cl"
#include "ops/rank/visit_cpu.h"

#include "ops/rank/select_cpu.h"

typedef vxm_words lanes;
#define lesser vxm_min_lanes

INLINE lanes greater(lanes a, lanes b)
{
#if defined(__AVX512F__)
    return (lanes)_mm512_max_epu32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (lanes)_mm256_max_epu32((__m256i)a, (__m256i)b);
#elif defined(__aarch64__)
    return vmaxq_u32(a, b);
#else
    return a ^ b ^ lesser(a, b);
#endif
}

/* One vector of columns of a plane of the piece. */
typedef struct sections {
    const value *first;
    int64_t row, plane;
    value *results;
    int64_t result_row;
} sections;

INLINE void load_section(lanes *keys, const sections *from, int y, int width, int depth)
{
    UNROLL
    for (int k = 0; k < depth; k++) {
        UNROLL
        for (int i = 0; i < width; i++)
            keys[k * width + i] =
                *(const lanes *)(from->first + (k - depth / 2) * from->plane + y * from->row + i - width / 2);
    }
}

INLINE void store_median(const sections *from, int y, lanes median)
{
    *(lanes *)(from->results + y * from->result_row) = median;
}

#include "ops/rank/networks.cl"

#define MERGED_BOX(width, depth)                                                                                       \
    static __attribute__((noinline)) void merge_##width##_##depth(sections from, int length)                           \
    {                                                                                                                  \
        medians_by_merging(&from, length, width, depth);                                                               \
    }
MERGED_BOX(3, 1)
MERGED_BOX(3, 3)
MERGED_BOX(5, 1)
MERGED_BOX(5, 3)
MERGED_BOX(5, 5)

static void merge_columns(const sections *from, int length, const vxm_rank_params *params)
{
    static void (*const boxes[2][3])(sections, int) = {{merge_3_1, merge_3_3}, {merge_5_1, merge_5_3, merge_5_5}};
    boxes[params->radius[0] - 1][params->radius[2]](*from, length);
}

/* Spare places take the least and the greatest key in turns, which leaves the median where it is. */
INLINE void sort_columns(const sections *from, int length, const int32_t *offsets, int voxels, int places)
{
    for (int y = 0; y < length; y++) {
        lanes keys[VXM_MOST_SORTED];
        UNROLL_NETWORK
        for (int i = 0; i < places; i++) {
            keys[i] = (lanes){0} + (i % 2 ? 0U : FOLD_START);
            if (i < voxels)
                keys[i] = *(const lanes *)(from->first + y * from->row + offsets[2 * (int64_t)i]);
        }
        store_median(from, y, median_by_sorting(keys, places));
    }
}

/* Counting from `past` and wrapping round, the least key is the first from it on, and the greatest the last before. */
typedef struct census {
    lanes before, over, under;
} census;

INLINE census take_census(const value *middle, int64_t row, const int32_t *faces, int chords, lanes past)
{
    census seen = {.over = (lanes){0} + FOLD_START};
    for (const int32_t *face = faces; face < faces + 2 * (int64_t)chords; face += 2) {
        for (int64_t offset = face[0]; offset > face[1]; offset -= row) {
            const lanes keys = *(const lanes *)(middle + offset);
            seen.before -= (lanes)(keys < past);
            seen.over = lesser(seen.over, keys - past);
            seen.under = greater(seen.under, keys - past);
        }
    }
    return (census){seen.before, seen.over + past, seen.under + past};
}

/* As the plain variant. Only the first `used` lanes matter. */
static lanes bisect(const value *middle, int64_t row, const int32_t *faces, const vxm_rank_params *params, int used)
{
    const census range = take_census(middle, row, faces, params->chords, (lanes){0});
    lanes low = range.over;
    lanes high = range.under;
    for (;;) {
        uint32_t open = 0;
        for (int lane = 0; lane < used; lane++)
            open |= low[lane] ^ high[lane];
        if (!open)
            return low;
        const census seen = take_census(middle, row, faces, params->chords, low + ((high - low) >> 1) + 1);
        const lanes lower = (lanes)(seen.before > (uint32_t)params->rank) | (lanes)(low == high);
        high = (lesser(seen.under, high) & lower) | (high & ~lower);
        low = (low & lower) | (seen.over & ~lower);
    }
}

static void find_columns(const sections *from, int length, const int32_t *faces, const vxm_rank_params *params,
                         int used)
{
    if (params->method == VXM_MEDIAN_MERGE) {
        merge_columns(from, length, params);
    } else if (params->method != VXM_MEDIAN_SORT) {
        for (int y = 0; y < length; y++)
            store_median(from, y, bisect(from->first + y * from->row, from->row, faces, params, used));
    } else if (params->voxels <= 7) {
        sort_columns(from, length, faces, params->voxels, 7);
    } else if (params->voxels <= 15) {
        sort_columns(from, length, faces, params->voxels, 15);
    } else {
        sort_columns(from, length, faces, params->voxels, VXM_MOST_SORTED);
    }
}

/* A bin for every key of 8 or 16 bits, and where the last median was. */
typedef struct histogram {
    int32_t *bins;
    value lowest;
    uint32_t at;
    int32_t below;
} histogram;

enum { LEAP = 32 }; /* bins passed at once */

INLINE int32_t sum_leap(const int32_t *bins)
{
    int32_t sum = 0;
    for (int i = 0; i < LEAP; i++)
        sum += bins[i];
    return sum;
}

INLINE value find_rank(histogram *own, int32_t rank)
{
    while (own->below > rank) {
        const bool leaps = own->at % LEAP == 0;
        own->at -= leaps ? LEAP : 1;
        own->below -= leaps ? sum_leap(own->bins + own->at) : own->bins[own->at];
    }
    while (own->below + own->bins[own->at] <= rank) {
        own->below += own->bins[own->at++];
        for (int32_t sum; own->at % LEAP == 0 && own->below + (sum = sum_leap(own->bins + own->at)) <= rank;
             own->at += LEAP)
            own->below += sum;
    }
    return own->lowest + own->at;
}

INLINE void count_key(histogram *own, value key, int32_t weight)
{
    own->bins[key - own->lowest] += weight;
    own->below += key - own->lowest < own->at ? weight : 0;
}

INLINE void count_all(histogram *own, const value *middle, int64_t row, const int32_t *faces, const int32_t *end,
                      int weight)
{
    for (const int32_t *face = faces; face < end; face += 2) {
        for (int64_t offset = face[0]; offset > face[1]; offset -= row)
            count_key(own, middle[offset], weight);
    }
}

/* One column. Leaves the histogram empty, as it found it. */
static histogram slide_column(histogram own, const sections *from, int length, const int32_t *faces,
                              const vxm_rank_params *params)
{
    const int32_t *end = faces + 2 * (int64_t)params->chords;
    const value *middle = from->first;
    count_all(&own, middle, from->row, faces, end, 1);
    from->results[0] = find_rank(&own, params->rank);
    for (int y = 1; y < length; y++) {
        middle += from->row;
        for (const int32_t *face = faces; face < end; face += 2) {
            count_key(&own, middle[face[0]], 1);
            count_key(&own, middle[face[1]], -1);
        }
        from->results[y * from->result_row] = find_rank(&own, params->rank);
    }
    count_all(&own, middle, from->row, faces, end, -1);
    return own;
}

static void median_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const vxm_rank_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const packed_piece piece = lay_out(call, params, workspace);
    const bool slides = params->method == VXM_MEDIAN_SLIDE;
    int32_t *faces = list_faces(&piece, call->table, params->chords);
    histogram own = {.bins = faces + 2 * (int64_t)params->chords};
    if (slides) {
        own.lowest = vxm_word_key((uint32_t)vxm_smallest_integer(box->type), box->type);
        memset(own.bins, 0, sizeof *own.bins << 8 * vxm_voxel_bytes(box->type));
    }
    pack_input(&piece, call, params, 0);
    if (params->method == VXM_MEDIAN_SELECT) {
        select_in_piece(&piece, call, params);
        return;
    }
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int x = 0; x < piece.width; x += slides ? 1 : VXM_LANES) {
            const sections from = {piece.first + (z - box->first[2]) * piece.plane + x, piece.row, piece.plane,
                                   piece.results + x, params->piece[0]};
            if (slides)
                own = slide_column(own, &from, piece.height, faces, params);
            else
                find_columns(&from, piece.height, faces, params, vxm_least(piece.width - x, VXM_LANES));
        }
        store_results(&piece, call, params, z);
    }
}

VXM_CPU_VARIANTS(median);
