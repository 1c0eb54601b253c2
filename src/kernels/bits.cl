/* A box of voxels as bits, 32 to a word along x. Kernels that work on these take one word for each work item. */
#ifndef VXM_KERNELS_BITS_CL
#define VXM_KERNELS_BITS_CL

#include "device/kernel.cl"

typedef struct vxm_bit_grid {
    int32_t first[3], side[3];
    int32_t words; /* in a row */
    int32_t unused;
} vxm_bit_grid;

INLINE int64_t vxm_word_at(const vxm_bit_grid *grid, int w, int y, int z)
{
    return ((int64_t)z * grid->side[1] + y) * grid->words + w;
}

/* The bits of word `w` that lie within the row. */
INLINE uint32_t vxm_bits_within(const vxm_bit_grid *grid, int w)
{
    const int count = grid->side[0] - 32 * w;
    return count >= 32 ? 0xffffffffU : (1U << count) - 1;
}

/* What is asked of a voxel: whether it is foreground, above 1, or equal to the one that is `back` before it. */
enum { VXM_IS_SET, VXM_IS_MARKED, VXM_IS_EQUAL };

INLINE bool vxm_bit_of(GLOBAL const void *voxels, int type, int64_t index, int test, int64_t back)
{
    const uint32_t word = vxm_load_word(voxels, type, index);
    if (test == VXM_IS_EQUAL)
        return word == vxm_load_word(voxels, type, index - back);
    return test == VXM_IS_MARKED ? word > 1 : vxm_word_is_set(word, type);
}

INLINE uint32_t vxm_pack_typed(GLOBAL const void *voxels, int type, int64_t index, int count, int test, int64_t back)
{
    uint32_t bits = 0;
    if (count < 32) {
        for (int i = 0; i < count; i++)
            bits |= (uint32_t)vxm_bit_of(voxels, type, index + i, test, back) << i;
        return bits;
    }
#ifdef __OPENCL_VERSION__
    UNROLL
    for (int i = 0; i < 32; i++)
        bits |= (uint32_t)vxm_bit_of(voxels, type, index + i, test, back) << i;
#elif defined(__AVX2__)
    /* The comparisons vectorise, and one instruction gathers them. */
    typedef char bytes __attribute__((vector_size(32)));
    char flags[32];
    bytes all;
    for (int i = 0; i < 32; i++)
        flags[i] = (char)-vxm_bit_of(voxels, type, index + i, test, back);
    memcpy(&all, flags, sizeof all);
    bits = (uint32_t)__builtin_ia32_pmovmskb256(all);
#else
    /* The comparisons vectorise, and one product gathers eight of them. */
    uint8_t flags[32];
    uint64_t eights[4];
    for (int i = 0; i < 32; i++)
        flags[i] = vxm_bit_of(voxels, type, index + i, test, back);
    memcpy(eights, flags, sizeof eights);
    for (int i = 0; i < 4; i++)
        bits |= (uint32_t)(eights[i] * 0x0102040810204080U >> 56) << (8 * i);
#endif
    return bits;
}

/* Which voxels of an input are foreground. */
INLINE uint32_t vxm_pack(const vxm_call *call, int input, const vxm_bit_grid *grid, int w, int y, int z)
{
    const vxm_window *in = &call->tile.in[input];
    const int64_t index = vxm_index(in, grid->first[0] + 32 * w, grid->first[1] + y, grid->first[2] + z);
    const int count = grid->side[0] - 32 * w;
    if (in->type <= VXM_INT8)
        return vxm_pack_typed(call->in[input], VXM_UINT8, index, count, VXM_IS_SET, 0);
    if (in->type <= VXM_INT16)
        return vxm_pack_typed(call->in[input], VXM_UINT16, index, count, VXM_IS_SET, 0);
    if (in->type == VXM_FLOAT32)
        return vxm_pack_typed(call->in[input], VXM_FLOAT32, index, count, VXM_IS_SET, 0);
    return vxm_pack_typed(call->in[input], VXM_UINT32, index, count, VXM_IS_SET, 0);
}

/* Which voxels of a first input of uint8 are above 1. */
INLINE uint32_t vxm_pack_marked(const vxm_call *call, const vxm_bit_grid *grid, int w, int y, int z)
{
    const int64_t index = vxm_index(call->tile.in, grid->first[0] + 32 * w, grid->first[1] + y, grid->first[2] + z);
    return vxm_pack_typed(call->in[0], VXM_UINT8, index, grid->side[0] - 32 * w, VXM_IS_MARKED, 0);
}

/* Which voxels of a uint8 or uint32 input equal the one before them along an axis, within the grid. Along y and z there
 * must be one. */
INLINE uint32_t vxm_pack_equal(const vxm_call *call, const vxm_bit_grid *grid, int axis, int w, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const int skip = axis == 0 && w == 0;
    const int64_t index = vxm_index(in, grid->first[0] + 32 * w + skip, grid->first[1] + y, grid->first[2] + z);
    const int64_t back = axis == 0 ? 1 : axis == 1 ? in->row : in->plane;
    const int count = grid->side[0] - 32 * w - skip;
    if (in->type == VXM_UINT8)
        return vxm_pack_typed(call->in[0], VXM_UINT8, index, count, VXM_IS_EQUAL, back) << skip;
    return vxm_pack_typed(call->in[0], VXM_UINT32, index, count, VXM_IS_EQUAL, back) << skip;
}

/* The tuned GPU variant of a phase that turns bits into voxels, by `function`. That is so little work that it is
 * compiled without the other phases, and a work item takes several rows. Its grid is vxm_unpacking_grid. */
#define VXM_UNPACKED_ROWS 8
#define VXM_UNPACKING_KERNEL(function, params_type)                                                                    \
    __kernel void VARIANT(VXM_KERNEL_ARGUMENTS(params_type))                                                           \
    {                                                                                                                  \
        VXM_GATHER_CALL;                                                                                               \
        const int x = tile.out.first[0] + (int)get_global_id(0), z = tile.out.first[2] + (int)get_global_id(2);        \
        const int y = tile.out.first[1] + (int)get_global_id(1) * VXM_UNPACKED_ROWS;                                   \
        if (x >= tile.out.end[0] || y >= tile.out.end[1])                                                              \
            return;                                                                                                    \
        UNROLL                                                                                                         \
        for (int row = 0; row < VXM_UNPACKED_ROWS; row++)                                                              \
            function(&call, &params, x, min(y + row, tile.out.end[1] - 1), z);                                         \
    }

#endif
