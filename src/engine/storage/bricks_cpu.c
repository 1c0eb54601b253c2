/* Packing on the CPU. Whole segments are compiled for each width of voxel, with a stride of 1, so that their loops
 * vectorise; and those that are all 0 take a short cut. Limited by the bits that are shifted one value at a time. */
#include "device/simd.h"
#include "engine/storage/bricks.cl"

enum { TOGETHER = 32 }; /* bricks */

INLINE bool is_within(const bricks_params *params, int axis, int at)
{
    return at >= params->first[axis] && at < params->end[axis];
}

INLINE bool is_zero(const void *voxels, int bytes)
{
    uint64_t words[BRICK_SIDE / 2], any = 0;
    memcpy(words, voxels, (size_t)bytes * BRICK_SIDE);
    for (int i = 0; i < bytes * BRICK_SIDE / 8; i++)
        any |= words[i];
    return !any;
}

/* As decode, where every voxel has bits. Each finds its own, so that none waits for another. */
INLINE void decode_full(const uint32_t *brick, uint32_t descriptor, uint32_t sign, uint32_t *values)
{
    const uint32_t *words = brick + (descriptor & ((1U << BRICK_WIDTH_SHIFT) - 1));
    const uint32_t width = descriptor >> BRICK_WIDTH_SHIFT & 63, field = UINT32_MAX >> (32 - width);
    const uint32_t base =
        descriptor >> BRICK_BASE_SHIFT == BRICK_BASE_FOLLOWS ? *words++ : descriptor >> BRICK_BASE_SHIFT;
#if defined(__AVX512F__)
    const __m512i low = _mm512_maskz_loadu_epi32((__mmask16)field, words);
    const __m512i high = _mm512_maskz_loadu_epi32((__mmask16)(field >> 16), words + 16);
    for (uint32_t first = 0; first < BRICK_SIDE; first += VXM_LANES) {
        const vxm_words bit = ((vxm_words){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + first) * width;
        const vxm_words lower = (vxm_words)_mm512_permutex2var_epi32(low, (__m512i)(bit >> 5), high);
        const vxm_words upper = (vxm_words)_mm512_permutex2var_epi32(low, (__m512i)((bit >> 5) + 1), high);
        *(vxm_words *)(values + first) = (((lower >> (bit & 31) | upper << 1 << (~bit & 31)) & field) + base) ^ sign;
    }
#else
    for (uint32_t i = 0, bit = 0; i < BRICK_SIDE; i++, bit += width) {
        const uint64_t pair = words[bit / 32] | (uint64_t)words[(bit + width - 1) / 32] << 32;
        values[i] = (((uint32_t)(pair >> bit % 32) & field) + base) ^ sign;
    }
#endif
}

INLINE void unpack_whole(const vxm_call *call, int type, uint32_t start, int number, int64_t index)
{
    const uint32_t *brick = start == BRICK_EMPTY ? NULL : (const uint32_t *)call->in[0] + start;
    const uint32_t sign = sign_bit_of(call->tile.out.type);
    uint32_t values[BRICK_SIDE];
    if (!brick || (sign == 0 && brick[number] >> BRICK_WIDTH_SHIFT == 0)) {
        memset((char *)call->out + index * vxm_voxel_bytes(type), 0, (size_t)vxm_voxel_bytes(type) * BRICK_SIDE);
        return;
    }
    if (brick[number] >> BRICK_WIDTH_SHIFT & 63 && !(brick[number] >> BRICK_MASK_SHIFT & 1))
        decode_full(brick, brick[number], sign, values);
    else
        decode(brick, number, sign, values);
    for (int i = 0; i < BRICK_SIDE; i++)
        vxm_store_word(call->out, type, index + i, values[i]);
}

INLINE void pack_whole(const vxm_call *call, int type, const bricks_params *params, brick_entry *entry, int number,
                       int64_t index)
{
    const uint32_t sign = sign_bit_of(call->tile.in[0].type);
    uint32_t values[BRICK_SIDE];
    if (sign == 0 && is_zero((const char *)call->in[0] + index * vxm_voxel_bytes(type), vxm_voxel_bytes(type))) {
        if (params->phase == BRICKS_PACK)
            ((uint32_t *)call->out)[entry->start + (uint32_t)number] = 0;
        return;
    }
    for (int i = 0; i < BRICK_SIDE; i++)
        values[i] = vxm_load_word(call->in[0], type, index + i);
    pack_values(call, params, entry, number, values);
}

static __attribute__((noinline)) void take_part(const vxm_call *call, const bricks_params *params, int x, int y)
{
    bricks_voxel(call, params, x, y, 0);
}

/* Listed bricks follow each other along x, so a segment of each in turn is a row of voxels. */
INLINE void take_bricks(const vxm_call *call, const bricks_params *params, int type, int first, int count)
{
    const vxm_window *items = &call->tile.out, *window = params->phase == BRICKS_UNPACK ? items : &call->tile.in[0];
    brick_entry *entries = (brick_entry *)call->partial + params->first_entry + first;
    int64_t corners[TOGETHER];
    uint32_t starts[TOGETHER], whole = 0;
    for (int i = 0; i < count; i++) {
        const int32_t *corner = entries[i].corner;
        corners[i] = vxm_index(window, corner[0], corner[1], corner[2]);
        starts[i] = entries[i].start;
        whole |= (uint32_t)(corner[0] >= params->first[0] && corner[0] + BRICK_SIDE <= params->end[0]) << i;
    }
    for (int number = items->first[0]; number < items->end[0]; number++) {
        const int y = number % BRICK_SIDE, z = number / BRICK_SIDE;
        const int64_t offset = y * window->row + z * window->plane;
        for (int i = 0; i < count; i++) {
            if (!is_within(params, 1, entries[i].corner[1] + y) || !is_within(params, 2, entries[i].corner[2] + z))
                continue;
            if (!(whole >> i & 1))
                take_part(call, params, number, first + i);
            else if (params->phase == BRICKS_UNPACK)
                unpack_whole(call, type, starts[i], number, corners[i] + offset);
            else
                pack_whole(call, type, params, &entries[i], number, corners[i] + offset);
        }
    }
}

INLINE void take_rows(const vxm_call *call, const bricks_params *params, int type)
{
    const vxm_window *items = &call->tile.out;
    for (int first = items->first[1]; first < items->end[1]; first += TOGETHER)
        take_bricks(call, params, type, first, vxm_least(TOGETHER, items->end[1] - first));
}

static void bricks_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const vxm_call local = *call;
    bricks_params params = *(const bricks_params *)untyped;
    params.along_x = true;
    const int bytes = vxm_voxel_bytes(params.phase == BRICKS_UNPACK ? local.tile.out.type : local.tile.in[0].type);
    if (bytes == 1)
        take_rows(&local, &params, VXM_UINT8);
    else if (bytes == 2)
        take_rows(&local, &params, VXM_UINT16);
    else
        take_rows(&local, &params, VXM_UINT32);
}

VXM_CPU_VARIANTS(bricks);
