/* The commonest value of a neighbourhood, and the lowest of those that tie. It is taken of keys, so all NaNs are one
 * value, the greatest. */
#include "ops/morphology/keys.cl"
#include "ops/rank/visit.cl"

#define MOST_CLASSES 128

/* The two zeros of a float are one value. */
INLINE value unsigned_zero(value key, int type)
{
    return type == VXM_FLOAT32 && key == ~VXM_SIGN_BIT ? VXM_SIGN_BIT : key;
}

INLINE value key_near(const vxm_call *call, const vxm_rank_params *params, int x, int y, int z)
{
    const int type = call->tile.in[0].type;
    return unsigned_zero(to_value(word_near(call, params, 0, x, y, z), type, &params->rows), type);
}

/* Fibonacci hashing, to a number of `bits` bits. */
INLINE uint32_t scatter(value key, int bits)
{
    return (key * 0x9e3779b1U) >> (32 - bits);
}

/* The least key of a class from `floor` on, and how often it occurs; a count of -1 once the class has no more. */
typedef struct candidate {
    value floor, key;
    int count;
} candidate;

/* Weighs a counted candidate against the best, and gives its class's start for the next pass. */
INLINE candidate close_pass(candidate own, candidate *best, int *counted)
{
    if (own.count > best->count || (own.count == best->count && own.key < best->key))
        *best = own;
    *counted += vxm_most(own.count, 0);
    return (candidate){own.key + 1, FOLD_START, own.key == FOLD_START ? -1 : 0};
}

#ifdef VARIANT
#include "ops/rank/mode_gpu.cl"
#else

INLINE void count_candidates(candidate *classes, int bits, const vxm_call *call, const vxm_rank_params *params, int x,
                             int y, int z)
{
    for (int i = 0; i < params->chords; i++) {
        const vxm_chord chord = chord_at(call, i);
        for (int dy = -chord.radius; dy <= chord.radius; dy++) {
            const value key = key_near(call, params, x + chord.dx, y + dy, z + chord.dz);
            candidate *own = &classes[scatter(key, bits)];
            if (own->count >= 0 && key >= own->floor && key <= own->key) {
                own->count = key == own->key ? own->count + 1 : 1;
                own->key = key;
            }
        }
    }
}

/* Keys are scattered into classes, and each pass counts the next key of every class, until the voxels left over are
 * too few to win. */
INLINE value commonest(const vxm_call *call, const vxm_rank_params *params, int x, int y, int z)
{
    const int bits = params->voxels < 64 ? 3 : params->voxels < 512 ? 5 : 7;
    candidate classes[MOST_CLASSES];
    for (int i = 0; i < 1 << bits; i++)
        classes[i] = (candidate){0, FOLD_START, 0};
    candidate best = {0, 0, 0};
    for (int counted = 0; params->voxels - counted >= best.count;) {
        count_candidates(classes, bits, call, params, x, y, z);
        for (int i = 0; i < 1 << bits; i++)
            classes[i] = close_pass(classes[i], &best, &counted);
    }
    return best.key;
}

/* In a label image, the middle voxel's value mostly fills over half of the neighbourhood. */
INLINE void mode_voxel(const vxm_call *call, const vxm_rank_params *params, int x, int y, int z)
{
    const value middle = key_near(call, params, x, y, z);
    int alike = 0;
    for (int i = 0; i < params->chords && alike <= params->voxels / 2; i++) {
        const vxm_chord chord = chord_at(call, i);
        for (int dy = -chord.radius; dy <= chord.radius; dy++)
            alike += key_near(call, params, x + chord.dx, y + dy, z + chord.dz) == middle;
    }
    const value mode = alike > params->voxels / 2 ? middle : commonest(call, params, x, y, z);
    vxm_output(call, x, y, z, to_word(mode, call->tile.out.type, &params->rows));
}

VXM_PLAIN_KERNEL(mode, vxm_rank_params)

#endif
