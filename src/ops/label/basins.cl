/* The maps around a watershed's three floods, one for each phase. The first input of each is named first. */
#include "device/voxelwise.cl"
#include "ops/label/flood_rules.cl"

enum {
    BASINS_HEIGHTS,     /* image, and perhaps a mask: keys, unreached outside the mask and at NaN */
    BASINS_SEED_COSTS,  /* heights, seeds */
    BASINS_SEED_STEPS,  /* costs, seeds: 0 at a seed, and beside a lower cost */
    BASINS_SOURCES,     /* costs, seeds, steps: a bit for each neighbour of least cost, and then fewest steps */
    BASINS_SEED_LABELS, /* costs, seeds: labels less 1, so that none is unreached */
    BASINS_LABELS,      /* those, plus 1 again */
};

typedef struct basins_params {
    int32_t phase;
    int32_t connectivity;
    int32_t masked;
} basins_params;

INLINE uint32_t height_at(const vxm_call *call, const basins_params *params, int x, int y, int z)
{
    const int type = call->tile.in[0].type;
    const uint32_t word = vxm_input(call, 0, x, y, z);
    const uint32_t key = vxm_word_key(type == VXM_FLOAT32 && word == VXM_SIGN_BIT ? 0 : word, type);
    if (vxm_word_is_nan(word, type) ||
        (params->masked && !vxm_word_is_set(vxm_input(call, 1, x, y, z), call->tile.in[1].type)))
        return FLOOD_UNREACHED;
    return key < FLOOD_UNREACHED ? key : key - 1;
}

INLINE uint32_t word_of(const vxm_call *call, int input, int x, int y, int z)
{
    return ((GLOBAL const uint32_t *)call->in[input])[vxm_index(&call->tile.in[input], x, y, z)];
}

/* The least cost and steps among the neighbours, and which have it. */
INLINE uint64_t least_around(const vxm_call *call, const basins_params *params, int x, int y, int z, uint32_t *which)
{
    const int32_t *size = call->tile.in[0].size;
    uint64_t least = ~(uint64_t)0;
    UNROLL_ALL
    for (int near = 0; near < 27; near++) {
        const int i = x + near % 3 - 1, j = y + near / 3 % 3 - 1, k = z + near / 9 - 1;
        if (!flood_is_neighbour(near, params->connectivity) || (uint32_t)i >= (uint32_t)size[0] ||
            (uint32_t)j >= (uint32_t)size[1] || (uint32_t)k >= (uint32_t)size[2])
            continue;
        const uint64_t rank = (uint64_t)word_of(call, 0, i, j, k) << 32 |
                              (params->phase == BASINS_SOURCES ? word_of(call, 2, i, j, k) : 0);
        *which = (rank < least ? 0 : *which) | (uint32_t)(rank <= least) << near;
        least = rank < least ? rank : least;
    }
    return least;
}

INLINE uint32_t basins_word(const vxm_call *call, const basins_params *params, int x, int y, int z)
{
    if (params->phase == BASINS_HEIGHTS)
        return height_at(call, params, x, y, z);
    const uint32_t own = word_of(call, 0, x, y, z);
    if (params->phase == BASINS_LABELS)
        return own + 1;
    const uint32_t seed = own == FLOOD_UNREACHED ? 0 : vxm_input(call, 1, x, y, z);
    uint32_t sources = 0;
    if (params->phase == BASINS_SEED_COSTS)
        return seed ? own : FLOOD_UNREACHED;
    if (params->phase == BASINS_SEED_LABELS)
        return seed - 1;
    if (params->phase == BASINS_SEED_STEPS)
        return own != FLOOD_UNREACHED && (seed || least_around(call, params, x, y, z, &sources) >> 32 < own)
                   ? 0
                   : FLOOD_UNREACHED;
    if (own != FLOOD_UNREACHED && !seed)
        least_around(call, params, x, y, z, &sources);
    return sources;
}

VXM_VOXELWISE_KERNEL(basins, basins_params)
