/* What an operation tells the engine of a map or a reduction: its kernel, and what one tile of it needs. */
#ifndef VXM_ENGINE_GRAPH_WORK_H
#define VXM_ENGINE_GRAPH_WORK_H

#include "base/text.h"
#include "device/fft.h"

typedef struct vxm_volume vxm_node;
struct vxm_tile_context;

/* The box of an input that a box of the result needs: the same box or whatever `need` says, then `halo` more on each
 * side, and whole lines along the axes that are `whole`, which tiles then keep whole too. The engine clips it to the
 * input. It sizes its buffers from the sides that `need` gives, so those must follow from the box's sides alone, and
 * never shrink as they grow. An input of one channel or one time point serves them all. If `need` asks for several time
 * points, the kernel finds them `time` apart in its window. */
typedef struct vxm_dependence {
    int64_t halo[3];
    bool whole[3];
    vxm_box (*need)(const vxm_node *node, int input, const vxm_box *box);
    bool nearby; /* `need` only shifts and widens boxes, so that steps of a pass may share an input */
    int grain;   /* rows along y that make one voxel, and so share a tile; or 0 */
    /* Whether this box needs nothing of an input, of which one voxel is then made. May be NULL. */
    bool (*ignores)(const vxm_node *node, int input, const vxm_box *box);
} vxm_dependence;

/* The scratch memory that the launches of one tile share. Like `need`, its size may depend on the box's sides alone. */
typedef int64_t (*vxm_words_for_box)(const vxm_node *node, const vxm_box *box);
typedef struct vxm_workspace {
    vxm_words_for_box words;
    vxm_words_for_box cpu_words;    /* if the CPU needs another size; or NULL */
    bool mirrored;                  /* the host has a workspace too */
    vxm_words_for_box mirror_words; /* if that has another size; or NULL */
} vxm_workspace;

/* Read-only data for the kernel: fixed, or filled for each frame from the reductions that `after` names. */
typedef struct vxm_constants {
    int64_t bytes;
    const void *data;
    void (*fill)(const vxm_node *node, int64_t frame, void *data);
} vxm_constants;

/* The kernel gathers a tile into `partial_bytes`. `merge` adds that to a total, which starts as zeros; it must not
 * matter how the voxels were shared among tiles. `finish` gets each frame's total; or, if the work is over the series,
 * each channel's, with its first frame. It may get the same total again, after a recovery or from the cache. */
typedef struct vxm_reducer {
    int64_t partial_bytes, total_bytes;
    void (*merge)(const vxm_node *node, const uint32_t *partial, void *total);
    vxm_status (*finish)(const vxm_node *node, int64_t frame, const void *total);
    void (*add)(const vxm_node *node, const void *other, void *total); /* another part's; needed with `finish` */
    /* For a reduction of only some boxes. Each call cuts `box`, the whole or a part's share, down to one; false if
     * there are no more. */
    bool (*next_box)(const vxm_node *node, int64_t index, vxm_box *box);
} vxm_reducer;

/* With `bytes` for each row, the node gets an empty table before its pass (vxm_node_rows). Then `begin` is called; and
 * for a reduction, `end` after the pass. Tiles give what they find through vxm_contribute alone, since they may run in
 * another process than `end`. */
typedef struct vxm_row_work {
    int bytes;
    vxm_status (*begin)(vxm_node *node);
    vxm_status (*end)(vxm_node *node);
    vxm_status (*take)(vxm_node *node, const void *row); /* what a tile gives, instead of the table; or NULL */
    bool any_number;                                     /* its rows are not bounded by its voxels */
} vxm_row_work;

/* What the planner must know beyond the boxes. */
typedef struct vxm_schedule {
    bool series;       /* it needs all time points at once */
    bool all_channels; /* likewise, where the sizes of its inputs do not show that */
    /* A batch of items, such as the lines that are whole: if one is too big for the card, its pass runs on the host. */
    bool indivisible;
    bool once;           /* its values depend on its tiles, so it is computed once, in order, into a scratch volume */
    bool numbers_rows;   /* with that: its uint32 values count the rows that it gives for a frame, from 1 */
    bool no_tiles;       /* a reduction that reads no voxels, and only has an `end` */
    int sweeps;          /* that a map which iterates is likely to make over a frame in tiles, if more than a few */
    double packed_bytes; /* for a voxel of labels that leave no background, and of those made of them; or 0 */
    double seam_seconds; /* of the host's for each voxel, if the frame of such a map is cut into small tiles */
    /* The map is applied to its own result, in place of its last input, until no tile says that it has changed. */
    bool iterates;
    /* It only copies its input, if that is a map that ran `once` on whole frames. It must then do nothing if both are
     * the same memory. */
    bool copies_whole_frames;
    int launches;       /* that a tile takes on a GPU, if they are many */
    bool stores_inputs; /* its channels all come from one of theirs, which each would else compute again */
    bool thread_each;   /* on the CPU, each of the items that are `whole` goes to one thread */
    bool any_tile_size; /* its kernels count a tile's voxels in 64 bits */
    bool matrix_units;  /* it uses them where there are any, and then agrees with other devices only to rounding */
} vxm_schedule;

/* The weights of a sum that goes by FFT: voxel v takes weight d times what stands at v + d, before `need` moves it. */
typedef struct vxm_taps {
    int64_t size[VXM_AXES];
    const float *weights; /* x fastest */
    bool full; /* the input is zero outside, and the result is all that it reaches; a smaller grid then does */
} vxm_taps;

/* A map that works voxel by voxel, as OpenCL statements that a GPU can fuse with other steps. They set `word` from the
 * arrays `in`, `types` and `constants`, and from `type`, the result's. They hold nothing that the user typed, and no
 * value that may change from one job to the next: such values are constants. */
typedef struct vxm_formula {
    const char *library; /* the program of a kernel whose functions they call; or NULL */
    const char *text;    /* unless they are written by the following */
    void (*write)(const vxm_node *node, vxm_text *text);
    int constant_count;
    void (*fill)(const vxm_node *node, int64_t frame, void *constants);
} vxm_formula;

/* The pointers must be the graph's own memory, or static. */
typedef struct vxm_work {
    const char *name;
    const vxm_kernel *kernel;
    const void *params;
    double cost; /* operations for each voxel, roughly */
    void *state; /* the operation's own */
    /* Makes any number of launches for a tile, instead of one (engine/graph/tile_context.h). May be NULL. */
    vxm_status (*compute)(struct vxm_tile_context *context);

    /* In a pass on a GPU that is large enough to repay the compiling, a step with a formula is fused. Any other may
     * change its copy of the kernel to a variant that is made for it, and write the definitions that this needs. */
    vxm_formula formula;
    void (*specialise)(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions);

    vxm_dependence reads;
    vxm_workspace workspace;
    vxm_constants constants;
    vxm_reducer reduce;
    vxm_row_work rows;
    vxm_schedule schedule;

    /* With `taps`, `compute` has a grid at the start of its workspace and their spectrum, and the box that `need` gets
     * for the first input is widened by them. If they are too many for the budget, it is called for each part. */
    const vxm_taps *taps;
    vxm_node *after; /* a reduction or table that must be ready first; or NULL */
    /* Called once when a job that ran this node has succeeded, to tell the user what it found. May be NULL. */
    void (*conclude)(const vxm_node *node);
} vxm_work;

#endif
