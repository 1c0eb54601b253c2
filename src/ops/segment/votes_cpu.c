/* Votes on the CPU: a patch of 128 neighbouring voxels goes down each tree together, as a mask of bits that one vector
 * comparison splits at each node. Neighbours mostly take the same branches; limited by mispredicted ones. */
#include "device/simd.h"
#include "ops/segment/votes.cl"

enum { PATCH_WIDTH = 16, PATCH_HEIGHT = VOTES_PATCH / PATCH_WIDTH, COUNT_BITS = 8, MOST_CLASSES = 100 };

__extension__ typedef unsigned __int128 voxel_set;

/* Voxels that follow each other along x. */
typedef struct segment {
    int x, y, z, length;
} segment;

typedef struct patch {
    int16_t *keys; /* of all voxels for one feature, and then for the next */
    int segment_count, voxel_count;
    segment segments[VOTES_PATCH];
    voxel_set classified;
    voxel_set counts[MOST_CLASSES][COUNT_BITS]; /* each holds one bit of every voxel's count */
} patch;

/* AVX2 packs within halves of a vector, so there the middle bytes of every four change places in a set. */
INLINE voxel_set exchange_order(voxel_set set)
{
#if defined(__AVX2__) && !defined(__AVX512BW__)
    const voxel_set second = (voxel_set)0x0000ff000000ff00U << 64 | 0x0000ff000000ff00U,
                    differ = (set ^ set >> 8) & second;
    return set ^ differ ^ differ << 8;
#else
    return set;
#endif
}

INLINE uint64_t half_above(const int16_t *keys, int16_t threshold)
{
    uint64_t above = 0;
#if defined(__AVX512BW__)
    for (int i = 0; i < 64; i += 32)
        above |= (uint64_t)_mm512_cmpgt_epi16_mask(_mm512_loadu_si512(keys + i), _mm512_set1_epi16(threshold)) << i;
#elif defined(__AVX2__)
    for (int i = 0; i < 64; i += 32) {
        const __m256i limit = _mm256_set1_epi16(threshold), *from = (const __m256i *)(keys + i);
        const __m256i bytes = _mm256_packs_epi16(_mm256_cmpgt_epi16(_mm256_loadu_si256(from), limit),
                                                 _mm256_cmpgt_epi16(_mm256_loadu_si256(from + 1), limit));
        above |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << i;
    }
#else
    uint8_t flags[64];
    uint64_t eights[8];
    for (int i = 0; i < 64; i++)
        flags[i] = keys[i] > threshold;
    memcpy(eights, flags, sizeof eights);
    for (int i = 0; i < 8; i++)
        above |= eights[i] * 0x0102040810204080U >> 56 << 8 * i;
#endif
    return above;
}

/* Breadth first, so that nodes do not wait for each other, and with no branch on the data. The sets that wait have no
 * voxel in common. */
INLINE void sort_by_tree(const uint64_t *nodes, uint32_t root, const int16_t *keys, voxel_set voxels,
                         voxel_set *by_class)
{
    enum { RING = 2 * VOTES_PATCH };
    voxel_set sets[RING];
    uint64_t waiting[RING];
    if (!(nodes[root] >> 32)) {
        by_class[nodes[root]] = voxels;
        return;
    }
    sets[0] = voxels;
    waiting[0] = nodes[root];
    for (uint32_t head = 0, tail = 1; head != tail; head++) {
        const uint64_t node = waiting[head % RING];
        const int16_t *own = keys + (size_t)((uint32_t)node >> 16) * VOTES_PATCH;
        const voxel_set above = (voxel_set)half_above(own + 64, (int16_t)node) << 64 | half_above(own, (int16_t)node);
        const voxel_set sides[] = {sets[head % RING] & ~above, sets[head % RING] & above};
        UNROLL
        for (int side = 0; side < 2; side++) {
            const uint64_t child = nodes[(node >> 32) + side];
            const bool is_leaf = !(child >> 32);
            by_class[is_leaf ? child : MOST_CLASSES] |= sides[side];
            sets[tail % RING] = sides[side];
            waiting[tail % RING] = child;
            tail += !is_leaf & (sides[side] != 0);
        }
    }
}

/* Counts start so that their highest bit is set by a majority. */
static int first_count(const votes_params *params)
{
    return 128 - (params->trees / 2 + 1);
}

static void count_votes(const vxm_call *call, const votes_params *params, patch *p)
{
    const uint32_t *table = call->table;
    voxel_set open = exchange_order(p->classified), by_class[MOST_CLASSES + 1] = {0};
    for (int label = 0; label < params->classes; label++) {
        for (int bit = 0; bit < COUNT_BITS; bit++)
            p->counts[label][bit] = first_count(params) >> bit & 1 ? ~(voxel_set)0 : 0;
    }
    for (int tree = 0; tree < params->trees && open; tree++) {
        sort_by_tree((const uint64_t *)(table + params->nodes_at), table[params->classes + tree], p->keys, open,
                     by_class);
        for (int label = 0; label < params->classes; label++) {
            voxel_set carry = by_class[label], *count = p->counts[label];
            by_class[label] = 0;
            UNROLL
            for (int bit = 0; bit < COUNT_BITS; bit++) {
                count[bit] ^= carry;
                carry &= ~count[bit];
            }
            open &= params->phase == VOTES_CLASS ? ~count[COUNT_BITS - 1] : ~(voxel_set)0;
        }
    }
}

static void spread_counts(const votes_params *params, const voxel_set *bits, uint8_t counts[VOTES_PATCH])
{
    uint64_t eights[VOTES_PATCH / 8] = {0};
    for (int bit = 0; bit < COUNT_BITS; bit++) {
        uint8_t bytes[VOTES_PATCH / 8];
        memcpy(bytes, &(voxel_set){exchange_order(bits[bit])}, sizeof bytes);
        for (int i = 0; i < VOTES_PATCH / 8; i++) { /* each of eight bits goes to the lowest of a byte */
            const uint64_t apart = bytes[i] * 0x0101010101010101U & 0x8040201008040201U;
            eights[i] |= ((apart + 0x7f7f7f7f7f7f7f7fU) >> 7 & 0x0101010101010101U) << bit;
        }
    }
    memcpy(counts, eights, VOTES_PATCH);
    for (int i = 0; i < VOTES_PATCH; i++)
        counts[i] = (uint8_t)(counts[i] - first_count(params));
}

static void finish_patch(const vxm_call *call, const votes_params *params, patch *p)
{
    uint8_t counts[VOTES_PATCH], best[VOTES_PATCH] = {0}, most[VOTES_PATCH] = {0};
    const segment *end = p->segments + p->segment_count;
    count_votes(call, params, p);
    for (int label = 0; label < params->classes; label++) {
        spread_counts(params, p->counts[label], counts);
        for (int i = 0; i < VOTES_PATCH; i++) {
            best[i] = counts[i] > most[i] ? (uint8_t)label : best[i];
            most[i] = counts[i] > most[i] ? counts[i] : most[i];
        }
        const uint8_t *next = counts;
        for (const segment *s = p->segments; s < end && params->phase == VOTES_ALL; next += s++->length)
            memcpy(vxm_row(call->out, &call->tile.out, s->x, s->y * params->classes + label, s->z), next,
                   (size_t)s->length);
    }
    int at = 0;
    for (const segment *s = p->segments; s < end; s++) {
        for (int i = 0; i < s->length; i++, at++)
            output_winner(call, params, s->x + i, s->y, s->z, best[at], most[at]);
    }
    p->segment_count = p->voxel_count = 0;
    p->classified = 0;
}

static void add_segment(const vxm_call *call, const votes_params *params, segment s, patch *p)
{
    if (p->voxel_count + s.length > VOTES_PATCH)
        finish_patch(call, params, p);
    const int16_t *from = features_at(call, params, s.x, s.y, s.z);
    int16_t *to = p->keys + p->voxel_count;
    uint32_t classified = 0;
    for (int feature = 0; feature < params->features; feature++, from += call->tile.in[0].row, to += VOTES_PATCH) {
        if (s.length == PATCH_WIDTH)
            memcpy(to, from, PATCH_WIDTH * sizeof *to);
        else
            memcpy(to, from, (size_t)s.length * sizeof *to);
    }
    for (int i = 0; i < s.length; i++)
        classified |= (uint32_t)is_classified(call, params, s.x + i, s.y, s.z) << i;
    p->classified |= (voxel_set)classified << p->voxel_count;
    p->voxel_count += s.length;
    p->segments[p->segment_count++] = s;
}

static void votes_tuned(const vxm_call *shared, const void *untyped, void *workspace)
{
    const vxm_call call = *shared;
    const votes_params params = *(const votes_params *)untyped;
    const vxm_window *box = &call.tile.out;
    patch p;
    p.keys = workspace;
    p.segment_count = p.voxel_count = 0;
    p.classified = 0;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int top = box->first[1]; top < box->end[1]; top += PATCH_HEIGHT) {
            for (int x = box->first[0]; x < box->end[0]; x += PATCH_WIDTH) {
                for (int y = top; y < vxm_least(top + PATCH_HEIGHT, box->end[1]); y++)
                    add_segment(&call, &params, (segment){x, y, z, vxm_least(box->end[0] - x, PATCH_WIDTH)}, &p);
            }
        }
    }
    finish_patch(&call, &params, &p);
}

VXM_CPU_VARIANTS(votes);
