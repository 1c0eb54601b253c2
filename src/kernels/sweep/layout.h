/* The workspace of a sweep on the CPU, shared by the kernel and by the host that sizes it. */
#ifndef VXM_KERNELS_SWEEP_LAYOUT_H
#define VXM_KERNELS_SWEEP_LAYOUT_H

enum {
    VXM_SWEEP_ACCUMULATORS = 8, /* vectors folded side by side, to hide the latency of each fold */
    VXM_SWEEP_SLACK = 128,      /* values that those may run past the end of a row */
    VXM_SWEEP_COLUMNS = 512,    /* in a piece */
    VXM_SWEEP_PITCH = 560,      /* room for a fused halo; an odd number of cache lines, so rows do not collide */
    VXM_SWEEP_ROW_PIECE = 4096, /* outputs at a time when sweeping along x alone */
    VXM_BLOCK_ROWS = 18,        /* a block's 16 values, its total, and the total of its head */
    VXM_BLOCK_LINES = 16,       /* the most rows that are folded along x at once, one to a lane */
    VXM_BLOCK_ROW_PIECE = 1024, /* outputs at a time in each of them */
};

#endif
