/* What the kernels of a watershed agree on. */
#ifndef VXM_OPS_LABEL_FLOOD_RULES_CL
#define VXM_OPS_LABEL_FLOOD_RULES_CL

#include "device/kernel.cl"

#define FLOOD_UNREACHED 0xffffffffU

enum {
    FLOOD_COSTS,  /* the greater of the voxel's cost and the neighbour's height */
    FLOOD_STEPS,  /* one more, to a neighbour of equal cost */
    FLOOD_LABELS, /* the same, to a neighbour whose bits name the voxel as a source */
    FLOOD_START,  /* every voxel that is reached is to make offers */
};

/* Added to a connectivity, it leaves out the neighbours in other planes. */
#define FLOOD_BY_PLANE 4

/* Neighbours are numbered 0 to 26, x fastest, so that 26 - n leads back. */
INLINE bool flood_is_neighbour(int near, int connectivity)
{
    const int away = (near % 3 != 1) + (near / 3 % 3 != 1) + (near / 9 != 1);
    return away > 0 && away <= connectivity % FLOOD_BY_PLANE && (connectivity < FLOOD_BY_PLANE || near / 9 == 1);
}

/* What a voxel that is reached offers to a neighbour. */
INLINE uint32_t flood_offer(int phase, uint32_t state, uint32_t own_terms, uint32_t their_terms, int near)
{
    if (phase == FLOOD_STEPS)
        return their_terms == own_terms ? state + 1 : FLOOD_UNREACHED;
    if (phase == FLOOD_LABELS)
        return their_terms >> (26 - near) & 1 ? state : FLOOD_UNREACHED;
    return their_terms > state ? their_terms : state;
}

#endif
