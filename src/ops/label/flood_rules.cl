/* What the kernels of a watershed agree on. */
#ifndef VXM_OPS_LABEL_FLOOD_RULES_CL
#define VXM_OPS_LABEL_FLOOD_RULES_CL

#include "device/kernel.cl"

#define FLOOD_UNREACHED 0xffffffffU

/* Added to a connectivity, it leaves out the neighbours in other planes. */
#define FLOOD_BY_PLANE 4

/* Neighbours are numbered 0 to 26, x fastest, so that 26 - n leads back. */
INLINE bool flood_is_neighbour(int near, int connectivity)
{
    const int away = (near % 3 != 1) + (near / 3 % 3 != 1) + (near / 9 != 1);
    return away > 0 && away <= connectivity % FLOOD_BY_PLANE && (connectivity < FLOOD_BY_PLANE || near / 9 == 1);
}

#endif
