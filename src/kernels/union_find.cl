/* A lock-free union-find. A root is its own parent, and the lowest member of its set. */
#ifndef VXM_KERNELS_UNION_FIND_CL
#define VXM_KERNELS_UNION_FIND_CL

#include "device/kernel.cl"

/* Halves the path as it goes. A stale parent is still an ancestor. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
INLINE uint32_t find_root(GLOBAL uint32_t *parents, uint32_t member)
{
    for (uint32_t parent = vxm_peek(&parents[member]); parent != member;) {
        const uint32_t above = vxm_peek(&parents[parent]);
        if (above != parent)
            vxm_poke(&parents[member], above);
        member = parent;
        parent = above;
    }
    return member;
}

/* Returns the root that this call ended; or 0, which is always a root, if the sets were one already. */
INLINE uint32_t unite(GLOBAL uint32_t *parents, uint32_t a, uint32_t b)
{
    a = find_root(parents, a);
    b = find_root(parents, b);
    while (a != b) {
        const uint32_t low = a < b ? a : b, high = a < b ? b : a;
        const uint32_t seen = vxm_atomic_claim(&parents[high], high, low);
        if (seen == high)
            return high;
        a = low;
        b = find_root(parents, seen);
    }
    return 0;
}

#endif
