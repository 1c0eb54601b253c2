/* What an operation's `compute` function may do with one tile of one frame: launch its kernel any number of times, and
 * move words in and out of the workspace. Kernels find the workspace as `partial`. Its contents are undefined at the
 * start, and it may hold more than 2^32 bytes. */
#ifndef VXM_ENGINE_GRAPH_TILE_CONTEXT_H
#define VXM_ENGINE_GRAPH_TILE_CONTEXT_H

#include "device/kernel.cl"
#include "engine/graph/graph.h"

typedef struct vxm_tile_context {
    vxm_node *node;
    vxm_runtime *runtime;
    vxm_box box; /* of the result */
    int64_t frame;
    bool on_gpu;       /* to shape the work by; never the result */
    bool specialises;  /* the pass is large enough to repay compiling further variants */
    uint32_t *mirror;  /* the host's workspace, if the work is `mirrored` */
    vxm_launch launch; /* over the box; `compute` may change its kernel */
    bool changed;      /* set by a map that iterates, if it has to go on */
    bool is_settled;   /* with that: if all tiles that changed say so, no further sweep would change any */

    /* A pass computes each voxel of its `root` once, but may repeat those of earlier steps. */
    const vxm_node *root; /* NULL unless the pass stores it */
    vxm_box tile;         /* of the root */

    const vxm_box *share; /* of the result that this process makes, if a frame is shared among several; else NULL */

    /* With taps: the grid, and the current ones. The result is left as it is between their parts. */
    vxm_fft_shape shape;
    vxm_box part;
    bool first_part, last_part;

    /* The engine's. */
    vxm_device *device;
    bool on_callers_thread;
    vxm_buffer *workspace, *spectrum;
} vxm_tile_context;

/* Each launch sees all that earlier ones wrote. `cost` is roughly the operations of one work item. */
vxm_status vxm_launch_voxels(const vxm_tile_context *context, const void *params, double cost);
/* The work items count from 0 to `extent`, and out.first and out.end say so; the kernel still finds the result's
 * voxels where its window says. An empty extent does nothing. */
vxm_status vxm_launch_items(const vxm_tile_context *context, const void *params, const int64_t extent[3], double cost);

/* Replaces each float of the grid by the sum of the part's weights times the floats from there on, cyclically. */
vxm_status vxm_sum_taps(const vxm_tile_context *context);

/* Gives a row to the work's `take`, or else to its table: at once, or when the parts of a shared frame are merged. */
vxm_status vxm_contribute(const vxm_tile_context *context, const void *row, int bytes);

/* For work that may take long. vxm_fetch asks too. */
vxm_status vxm_check_tile_cancelled(const vxm_tile_context *context);

/* On the native CPU, `compute` may itself work on the tile, as a kernel would. */
bool vxm_runs_on_host(const vxm_tile_context *context);
vxm_call vxm_call_on_host(const vxm_tile_context *context);

/* Places and counts are in words. */
vxm_status vxm_clear(const vxm_tile_context *context, int64_t first, int64_t count);
vxm_status vxm_fetch(const vxm_tile_context *context, int64_t first, int64_t count, void *to);
vxm_status vxm_send(const vxm_tile_context *context, int64_t first, int64_t count, const void *from);

#endif
