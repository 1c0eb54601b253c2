/* SLIC on the CPU. The voxels of a block's plane lie side by side in vectors, and their distances from each centre
 * within the plane serve all planes; limited by seven instructions for each vector and centre. */
#include "device/simd.h"
#include "ops/segment/slic.cl"

enum { PLANE = SLIC_LONGEST_BLOCK * SLIC_LONGEST_BLOCK, PADDED = PLANE + SLIC_LONGEST_BLOCK };

/* The centres that are present around a block. */
typedef struct candidates {
    int count, voxels;
    int near[SLIC_NEAR];
    slic_point centres[SLIC_NEAR];
    uint32_t *in_plane; /* for each vector, for each centre */
} candidates;

/* Of each voxel of a plane. */
typedef struct plane {
    uint32_t levels[PADDED], nearest[PADDED], at[2][PADDED];
    uint64_t terms[PLANE]; /* 16 bits each of x, y, z and 1, within the block */
} plane;

static void lay_out_plane(const slic_params *params, const slic_block *block, plane *p)
{
    for (int y = block->first[1], i = 0; y < block->end[1]; y++) {
        for (int x = block->first[0]; x < block->end[0]; x++, i++) {
            p->at[0][i] = slic_position(params, 0, x);
            p->at[1][i] = slic_position(params, 1, y);
            p->terms[i] = (uint64_t)(x - block->first[0]) | (uint64_t)(y - block->first[1]) << 16 | (uint64_t)1 << 48;
        }
    }
}

static void find_candidates(const vxm_call *call, const slic_params *params, const slic_block *block, const plane *p,
                            candidates *found)
{
    for (int near = 0; near < SLIC_NEAR; near++) {
        found->near[found->count] = near;
        found->centres[found->count] = ((const slic_point *)call->partial)[slic_place(params, block, near)];
        found->count += found->centres[found->count].level != SLIC_ABSENT;
    }
    vxm_words *in_plane = (vxm_words *)found->in_plane;
    for (int i = 0; i < found->voxels; i += VXM_LANES) {
        for (const slic_point *centre = found->centres; centre < found->centres + found->count; centre++) {
            const vxm_words dx = *(const vxm_words *)&p->at[0][i] - centre->at[0];
            const vxm_words dy = *(const vxm_words *)&p->at[1][i] - centre->at[1];
            *in_plane++ = dx * dx + dy * dy;
        }
    }
}

static void load_plane(const vxm_call *call, const slic_block *block, int z, uint32_t *restrict levels)
{
    const vxm_window *in = &call->tile.in[0];
    const int width = block->end[0] - block->first[0];
    for (int y = block->first[1]; y < block->end[1]; y++, levels += width) {
        const uint16_t *row = vxm_row(call->in[0], in, block->first[0], y, z);
        if (block->first[0] + SLIC_LONGEST_BLOCK <= in->end[0]) {
            for (int x = 0; x < SLIC_LONGEST_BLOCK; x++)
                levels[x] = row[x];
        } else {
            for (int x = 0; x < width; x++)
                levels[x] = row[x];
        }
    }
}

/* The compiler makes three dependent instructions of the portable variant. */
INLINE vxm_words where_less(vxm_words a, vxm_words b, uint32_t then, vxm_words otherwise)
{
#if defined(__AVX512F__)
    return (vxm_words)_mm512_mask_set1_epi32((__m512i)otherwise, _mm512_cmplt_epu32_mask((__m512i)a, (__m512i)b),
                                             (int)then);
#elif defined(__aarch64__)
    return vbslq_u32(vcltq_u32(a, b), vdupq_n_u32(then), otherwise);
#else
    const vxm_words less = (vxm_words)(a < b);
    return (then & less) | (otherwise & ~less);
#endif
}

/* SLIC_NEAR for a voxel that has no level. */
static void find_nearest(const slic_params *params, const candidates *among, int z, plane *p)
{
    const vxm_words zero = {0}, *in_plane = (const vxm_words *)among->in_plane;
    uint32_t across[SLIC_NEAR];
    for (int k = 0; k < among->count; k++)
        across[k] = slic_square(slic_position(params, 2, z) - among->centres[k].at[2]);
    for (int i = 0; i < among->voxels; i += VXM_LANES) {
        const vxm_words levels = *(const vxm_words *)&p->levels[i], scaled = levels * params->gain >> 16;
        vxm_words least = ~zero, nearest = zero + SLIC_OWN;
        for (int k = 0; k < among->count; k++) {
            const vxm_words gap = scaled - among->centres[k].level;
            const vxm_words distance = gap * gap + *in_plane++ + across[k];
            nearest = where_less(distance, least, (uint32_t)among->near[k], nearest);
            least = vxm_min_lanes(least, distance);
        }
        *(vxm_words *)&p->nearest[i] = where_less(zero + SLIC_TOP_LEVEL, levels, SLIC_NEAR, nearest);
    }
}

static void assign_block(const vxm_call *call, const slic_params *params, const slic_block *block,
                         const candidates *among, plane *p)
{
    uint8_t codes[SLIC_NEAR + 1] = {0};
    const int width = block->end[0] - block->first[0];
    for (int k = 0; k < among->count; k++)
        codes[among->near[k]] = (uint8_t)slic_code(block, among->near[k]);
    for (int z = block->first[2]; z < block->end[2]; z++) {
        load_plane(call, block, z, p->levels);
        find_nearest(params, among, z, p);
        const uint32_t *nearest = p->nearest;
        for (int y = block->first[1]; y < block->end[1]; y++, nearest += width) {
            uint8_t *row = vxm_row(call->out, &call->tile.out, block->first[0], y, z);
            for (int x = 0; x < width; x++)
                row[x] = codes[nearest[x]];
        }
    }
}

/* Voxels take turns at two copies of the sums, so that neighbours need not wait for each other. */
static void sum_block(const vxm_call *call, const slic_params *params, const slic_block *block, const candidates *among,
                      plane *p)
{
    uint64_t terms[2][SLIC_NEAR + 1] = {{0}};
    uint32_t levels[2][SLIC_NEAR + 1] = {{0}};
    for (int z = block->first[2]; z < block->end[2]; z++) {
        const uint64_t depth = (uint64_t)(z - block->first[2]) << 32;
        load_plane(call, block, z, p->levels);
        find_nearest(params, among, z, p);
        for (int i = 0; i < among->voxels; i++) {
            terms[i & 1][p->nearest[i]] += p->terms[i] + depth;
            levels[i & 1][p->nearest[i]] += p->levels[i];
        }
    }
    for (int near = 0; near < SLIC_NEAR; near++) {
        const uint64_t all = terms[0][near] + terms[1][near];
        const uint32_t sums[SLIC_SUMS] = {(uint16_t)all, (uint16_t)(all >> 16), (uint16_t)(all >> 32),
                                          levels[0][near] + levels[1][near], (uint16_t)(all >> 48)};
        slic_report(call, params, block, near, sums);
    }
}

static void slic_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const slic_params *params = untyped;
    const vxm_window *items = &call->tile.out;
    plane p = {0};
    for (int z = items->first[2]; z < items->end[2]; z++) {
        for (int y = items->first[1]; y < items->end[1]; y++) {
            for (int x = items->first[0]; x < items->end[0]; x++) {
                const slic_block block = slic_block_of(params, x, y, z);
                candidates among = {.voxels = (block.end[0] - block.first[0]) * (block.end[1] - block.first[1]),
                                    .in_plane = workspace};
                lay_out_plane(params, &block, &p);
                if (params->phase != SLIC_SEED)
                    find_candidates(call, params, &block, &p, &among);
                (params->phase == SLIC_ASSIGN ? assign_block : sum_block)(call, params, &block, &among, &p);
            }
        }
    }
}

VXM_CPU_VARIANTS(slic);
