/* Packs bricks of 32x32x8 voxels without loss, and unpacks them. A work item takes one segment of 32 voxels: along y on
 * a GPU, so that neighbours touch neighbouring addresses, and along x on the CPU.
 *
 * A packed brick is a descriptor for each segment, and then the segments' words in any order. Those are: a mask of the
 * voxels that are not 0, if that saves room; the least value, unless the descriptor can hold it; and each value's
 * excess over that, in as few bits as the largest needs. So a mask takes at most 2 bits a voxel, labels little more,
 * and an image the bits of its local contrast. Limited by bandwidth on a GPU, and by the shifts on the CPU. */
#include "device/kernel.cl"

enum { BRICKS_MEASURE, BRICKS_PACK, BRICKS_UNPACK };
enum { BRICK_SIDE = 32, BRICK_DEPTH = 8 };

/* The fields of a descriptor, from the lowest bit: the offset of its words, their width, whether there is a mask, and
 * the least value. */
enum { BRICK_WIDTH_SHIFT = 14, BRICK_MASK_SHIFT = 20, BRICK_BASE_SHIFT = 21, BRICK_BASE_FOLLOWS = 2047 };

#define BRICK_EMPTY 0xffffffffU /* the start of a brick that is all 0, and so has no words */
#define BRICK_OCCUPIED 0x10000U /* measuring adds this to `used` for each segment that is not all 0 */

/* Unrolled, a segment stays in a GPU's registers. The CPU's compiler vectorises only what is still a loop. */
#ifdef __OPENCL_VERSION__
#define EACH_OF_SEGMENT UNROLL
#else
#define EACH_OF_SEGMENT _Pragma("GCC unroll 1")
#endif

/* The workspace lists the bricks of a launch. */
typedef struct brick_entry {
    int32_t corner[3];
    uint32_t start; /* of its words, in the buffer that holds them */
    uint32_t used;  /* words beyond the descriptors */
} brick_entry;

/* The voxels are in[0] or the result, and the bricks' words are the other. */
typedef struct bricks_params {
    int32_t first[3], end[3]; /* the voxels to take or give */
    int32_t phase;
    int32_t along_x;
    int32_t depth; /* of every brick */
    int32_t first_entry;
} bricks_params;

/* Voxel i is element index + i * stride, and those from `low` to `high` lie within the box. */
typedef struct segment {
    int64_t index, stride;
    int low, high;
} segment;

typedef struct segment_code {
    uint32_t mask; /* the voxels that have bits */
    uint32_t base;
    int width, words;
} segment_code;

INLINE segment segment_at(const vxm_window *window, const bricks_params *params, const brick_entry *entry, int number)
{
    const int lane = number % BRICK_SIDE;
    const int x = entry->corner[0] + (params->along_x ? 0 : lane), y = entry->corner[1] + (params->along_x ? lane : 0);
    const int z = entry->corner[2] + number / BRICK_SIDE;
    const bool beside =
        params->along_x ? y < params->first[1] || y >= params->end[1] : x < params->first[0] || x >= params->end[0];
    const int low = params->along_x ? params->first[0] - x : params->first[1] - y;
    const int high = params->along_x ? params->end[0] - x : params->end[1] - y;
    const segment found = {vxm_index(window, x, y, z), params->along_x ? 1 : window->row, vxm_most(low, 0),
                           beside || z < params->first[2] || z >= params->end[2] ? 0 : vxm_least(high, BRICK_SIDE)};
    return found;
}

/* The volume's last voxel stands for those beyond it. */
INLINE void load_typed(GLOBAL const void *voxels, int type, const segment *at, uint32_t *values)
{
    EACH_OF_SEGMENT
    for (int i = 0; i < BRICK_SIDE; i++)
        values[i] = vxm_load_word(voxels, type, at->index + vxm_least(i, at->high - 1) * at->stride);
}

INLINE void store_typed(GLOBAL void *voxels, int type, const segment *at, const uint32_t *values)
{
    EACH_OF_SEGMENT
    for (int i = 0; i < BRICK_SIDE; i++) {
        if (i >= at->low && i < at->high)
            vxm_store_word(voxels, type, at->index + i * at->stride, values[i]);
    }
}

/* Values are packed as unsigned numbers, with this bit flipped so that those around 0 stay near each other. */
INLINE uint32_t sign_bit_of(int type)
{
    return vxm_is_signed_integer(type) ? 1U << (8 * vxm_voxel_bytes(type) - 1) : 0;
}

INLINE int bits_for(uint32_t excess)
{
    return excess ? vxm_highest_bit(excess) + 1 : 0;
}

INLINE segment_code choose_code(const uint32_t *values, uint32_t sign)
{
    uint32_t mask = 0, least = 0xffffffffU, greatest = 0;
    EACH_OF_SEGMENT
    for (int i = 0; i < BRICK_SIDE; i++) {
        const uint32_t set = 0U - (uint32_t)(values[i] != 0), low = (values[i] ^ sign) | ~set, high = low & set;
        mask |= set & 1U << i;
        least = low < least ? low : least;
        greatest = high > greatest ? high : greatest;
    }
    const int width = mask ? bits_for(greatest - least) : 0;
    const segment_code masked = {mask, least, width,
                                 1 + (least >= BRICK_BASE_FOLLOWS) + (vxm_count_bits(mask) * width + 31) / 32};
    if (mask != 0xffffffffU) {
        least = sign < least ? sign : least;
        greatest = sign > greatest ? sign : greatest;
    }
    const segment_code full = {0xffffffffU, least, bits_for(greatest - least),
                               (least >= BRICK_BASE_FOLLOWS) + bits_for(greatest - least)};
    return masked.words < full.words ? masked : full;
}

INLINE void encode(const uint32_t *values, uint32_t sign, const segment_code *code, GLOBAL uint32_t *words)
{
    uint64_t bits = 0;
    int held = 0;
    if (code->mask != 0xffffffffU)
        *words++ = code->mask;
    if (code->base >= BRICK_BASE_FOLLOWS)
        *words++ = code->base;
    if (code->width == 0)
        return;
    EACH_OF_SEGMENT
    for (int i = 0; i < BRICK_SIDE; i++) {
        const bool has_bits = code->mask >> i & 1;
        bits |= (uint64_t)(has_bits ? (values[i] ^ sign) - code->base : 0) << held;
        held += has_bits ? code->width : 0;
        if (held >= 32) {
            *words++ = (uint32_t)bits;
            bits >>= 32;
            held -= 32;
        }
    }
    if (held)
        *words = (uint32_t)bits;
}

INLINE void decode(GLOBAL const uint32_t *brick, int number, uint32_t sign, uint32_t *values)
{
    const uint32_t descriptor = brick[number];
    GLOBAL const uint32_t *words = brick + (descriptor & ((1U << BRICK_WIDTH_SHIFT) - 1));
    const int width = (int)(descriptor >> BRICK_WIDTH_SHIFT & 63);
    const uint32_t mask = descriptor >> BRICK_MASK_SHIFT & 1 ? *words++ : 0xffffffffU;
    const uint32_t base =
        descriptor >> BRICK_BASE_SHIFT == BRICK_BASE_FOLLOWS ? *words++ : descriptor >> BRICK_BASE_SHIFT;
    if (width == 0) {
        EACH_OF_SEGMENT
        for (int i = 0; i < BRICK_SIDE; i++)
            values[i] = mask & 1U << i ? base ^ sign : 0;
        return;
    }
    const uint32_t field = 0xffffffffU >> (32 - width);
    uint64_t bits = 0;
    int held = 0;
    EACH_OF_SEGMENT
    for (int i = 0; i < BRICK_SIDE; i++) {
        const bool has_bits = mask >> i & 1;
        const int taken = has_bits ? width : 0;
        if (held < taken) {
            bits |= (uint64_t)*words++ << held;
            held += 32;
        }
        values[i] = has_bits ? (base + ((uint32_t)bits & field)) ^ sign : 0;
        bits >>= taken;
        held -= taken;
    }
}

INLINE void pack_values(const vxm_call *call, const bricks_params *params, GLOBAL brick_entry *entry, int number,
                        const uint32_t *values)
{
    const uint32_t sign = sign_bit_of(call->tile.in[0].type);
    const segment_code code = choose_code(values, sign);
    if (params->phase == BRICKS_MEASURE) {
        const bool occupied = code.width || code.mask != 0xffffffffU || code.base != sign;
        if (occupied || code.words)
            vxm_atomic_add(&entry->used, (uint32_t)code.words + (occupied ? BRICK_OCCUPIED : 0));
        return;
    }
    GLOBAL uint32_t *brick = (GLOBAL uint32_t *)call->out + entry->start;
    const uint32_t offset =
        (uint32_t)(BRICK_SIDE * params->depth) + (code.words ? vxm_atomic_add(&entry->used, (uint32_t)code.words) : 0);
    brick[number] = offset | (uint32_t)code.width << BRICK_WIDTH_SHIFT |
                    (uint32_t)(code.mask != 0xffffffffU) << BRICK_MASK_SHIFT |
                    (code.base < BRICK_BASE_FOLLOWS ? code.base : BRICK_BASE_FOLLOWS) << BRICK_BASE_SHIFT;
    encode(values, sign, &code, brick + offset);
}

INLINE void pack_segment(const vxm_call *call, const bricks_params *params, GLOBAL brick_entry *entry, int number,
                         const segment *at)
{
    const int type = call->tile.in[0].type;
    uint32_t values[BRICK_SIDE];
    if (type <= VXM_INT8)
        load_typed(call->in[0], VXM_UINT8, at, values);
    else if (type <= VXM_INT16)
        load_typed(call->in[0], VXM_UINT16, at, values);
    else
        load_typed(call->in[0], VXM_UINT32, at, values);
    pack_values(call, params, entry, number, values);
}

INLINE void unpack_segment(const vxm_call *call, uint32_t start, int number, const segment *at)
{
    const int type = call->tile.out.type;
    uint32_t values[BRICK_SIDE];
    if (start == BRICK_EMPTY) {
        EACH_OF_SEGMENT
        for (int i = 0; i < BRICK_SIDE; i++)
            values[i] = 0;
    } else {
        decode((GLOBAL const uint32_t *)call->in[0] + start, number, sign_bit_of(type), values);
    }
    if (type <= VXM_INT8)
        store_typed(call->out, VXM_UINT8, at, values);
    else if (type <= VXM_INT16)
        store_typed(call->out, VXM_UINT16, at, values);
    else
        store_typed(call->out, VXM_UINT32, at, values);
}

/* x counts the segments of a brick, and y the entries. */
INLINE void bricks_voxel(const vxm_call *call, const bricks_params *params, int x, int y, int z)
{
    (void)z;
    GLOBAL brick_entry *entry = (GLOBAL brick_entry *)call->partial + params->first_entry + y;
    const brick_entry place = {{entry->corner[0], entry->corner[1], entry->corner[2]}, 0, 0};
    const segment at = params->phase == BRICKS_UNPACK ? segment_at(&call->tile.out, params, &place, x)
                                                      : segment_at(&call->tile.in[0], params, &place, x);
    if (at.low >= at.high)
        return;
    if (params->phase == BRICKS_UNPACK)
        unpack_segment(call, entry->start, x, &at);
    else
        pack_segment(call, params, entry, x, &at);
}

VXM_PLAIN_KERNEL(bricks, bricks_params)
