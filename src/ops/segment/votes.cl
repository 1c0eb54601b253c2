/* A forest's votes on each voxel, from its rows of features. A second input is a uint8 mask.
 *
 * The table has the value of each class, the root of each tree, and from `nodes_at` on two words for each node. The
 * first holds a feature, and below it the greatest key that goes to the node in the second; any other goes to the one
 * after that. A leaf has its class, and 0. */
#include "ops/segment/feature_keys.cl"

enum {
    VOTES_CLASS,      /* the value of the first class with most votes */
    VOTES_CONFIDENCE, /* its share of them */
    VOTES_ALL,        /* a row of uint8 for each class */
};
#define VOTES_PATCH 128 /* voxels that go through a tree together on the CPU */

typedef struct votes_params {
    int32_t phase;
    int32_t features, classes, trees, nodes_at;
    int32_t intensities; /* the first features, none of which may be NaN */
    int32_t masked;
} votes_params;

INLINE GLOBAL const int16_t *features_at(const vxm_call *call, const votes_params *params, int x, int y, int z)
{
    return (GLOBAL const int16_t *)call->in[0] + vxm_index(&call->tile.in[0], x, y * params->features, z);
}

INLINE bool is_classified(const vxm_call *call, const votes_params *params, int x, int y, int z)
{
    GLOBAL const int16_t *keys = features_at(call, params, x, y, z);
    bool known = !params->masked || ((GLOBAL const uint8_t *)call->in[1])[vxm_index(&call->tile.in[1], x, y, z)];
    for (int i = 0; i < params->intensities; i++)
        known &= keys[i * call->tile.in[0].row] != FEATURE_NAN;
    return known;
}

INLINE uint32_t walk_tree(GLOBAL const uint64_t *nodes, uint32_t root, GLOBAL const int16_t *keys, uint32_t pitch)
{
    uint64_t node = nodes[root];
    while (node >> 32)
        node = nodes[(uint32_t)(node >> 32) + (keys[((uint32_t)node >> 16) * pitch] > (int16_t)node)];
    return (uint32_t)node;
}

/* `most` is 0 for a voxel that is not classified. */
INLINE void output_winner(const vxm_call *call, const votes_params *params, int x, int y, int z, int best, int most)
{
    if (params->phase == VOTES_CLASS)
        vxm_output(call, x, y, z, most ? ((GLOBAL const uint32_t *)call->table)[best] : 0);
    else if (params->phase == VOTES_CONFIDENCE)
        vxm_output(call, x, y, z, vxm_float_bits((float)most / (float)params->trees));
}

/* Eight classes are counted at a time, in the bytes of one number. A class with over half of the votes has won. */
INLINE void votes_voxel(const vxm_call *call, const votes_params *params, int x, int y, int z)
{
    GLOBAL const uint32_t *table = (GLOBAL const uint32_t *)call->table;
    GLOBAL const int16_t *keys = features_at(call, params, x, y, z);
    const int enough = params->phase == VOTES_CLASS ? params->trees / 2 + 1 : 256;
    int trees = is_classified(call, params, x, y, z) ? params->trees : 0, best = 0, most = 0;
    for (int first = 0; first < params->classes; first += 8) {
        uint64_t counts = 0;
        for (int tree = 0; tree < trees; tree++) {
            const uint32_t place = walk_tree((GLOBAL const uint64_t *)(table + params->nodes_at),
                                             table[params->classes + tree], keys, (uint32_t)call->tile.in[0].row) -
                                   (uint32_t)first;
            if (place >= 8)
                continue;
            counts += (uint64_t)1 << 8 * place;
            trees = (int)(counts >> 8 * place & 255) == enough ? 0 : trees;
        }
        for (int i = first; i < vxm_least(first + 8, params->classes); i++, counts >>= 8) {
            const int count = (int)(counts & 255);
            best = count > most ? i : best;
            most = vxm_most(count, most);
            if (params->phase == VOTES_ALL)
                vxm_output(call, x, y * params->classes + i, z, (uint32_t)count);
        }
    }
    output_winner(call, params, x, y, z, best, most);
}

VXM_PLAIN_KERNEL(votes, votes_params)
