/* Drawing. The workspace starts with a canvas for the tile: 0 where nothing is drawn, and else the greatest key that
 * was, plus 1. A list of runs follows it. */
#ifndef VXM_OPS_DRAW_CANVAS_CL
#define VXM_OPS_DRAW_CANVAS_CL

#include "device/kernel.cl"

enum { CANVAS_RUNS, CANVAS_OVER_IMAGE, CANVAS_ALONE };

typedef struct canvas_run {
    uint32_t low, high; /* of its first voxel's place on the canvas */
    uint32_t length, mark;
} canvas_run;

typedef struct canvas_params {
    int64_t origin, row, plane; /* of the canvas, as in a window */
    int64_t runs;               /* where they start */
    int32_t phase, unused;
} canvas_params;

/* For the runs, the work items count those. */
INLINE void canvas_voxel(const vxm_call *call, const canvas_params *params, int x, int y, int z)
{
    if (params->phase == CANVAS_RUNS) {
        const canvas_run run = ((GLOBAL const canvas_run *)(call->partial + params->runs))[x];
        GLOBAL uint32_t *first = call->partial + ((int64_t)run.high << 32 | run.low);
        for (uint32_t i = 0; i < run.length; i++)
            vxm_atomic_max(first + i, run.mark);
        return;
    }
    const int from = call->tile.in[0].type, to = call->tile.out.type;
    const uint32_t mark = call->partial[params->origin + x + y * params->row + z * params->plane];
    const uint32_t word = params->phase == CANVAS_ALONE ? 0 : vxm_input(call, 0, x, y, z);
    const uint32_t under = to == VXM_FLOAT32 && from != to ? vxm_float_bits(vxm_word_float(word, from)) : word;
    vxm_output(call, x, y, z, mark ? vxm_key_word(mark - 1, to) : under);
}

VXM_PLAIN_KERNEL(canvas, canvas_params)

#endif
