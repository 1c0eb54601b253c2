/* The graph that operations build. A node is a source, a map or a reduction; adding one computes nothing. */
#ifndef VXM_ENGINE_GRAPH_GRAPH_H
#define VXM_ENGINE_GRAPH_GRAPH_H

#include "base/convert.h"
#include "device/fft.h"
#include "engine/storage/store.h"
#include "engine/storage/table.h"

/* The most nodes that one result may depend on. */
enum { VXM_MAX_NODES = 1024 };

typedef struct vxm_volume vxm_node;
struct vxm_tile_context;

/* How a table's rows read as numbers. `values` is called from several threads at once. */
typedef struct vxm_columns {
    const char *const *names; /* ended by NULL */
    void (*values)(const vxm_node *node, const void *row, double *values);
    const char *extension; /* of a file of another kind than CSV, whose bytes the rows are; it has no names */
} vxm_columns;

/* The weights of a sum that goes by FFT: voxel v takes weight d times what stands at v + d, before `need` moves it. */
typedef struct vxm_taps {
    int64_t size[VXM_AXES];
    const float *weights; /* x fastest */
    bool full; /* the input is zero outside, and the result is all that it reaches; a smaller grid then does */
} vxm_taps;

/* A part of the graph that is run again and again. After each turn the first state takes the values of the end, and the
 * second those of the first. The states are maps with the end's info, which give the first values; and nothing outside
 * the loop may use any of its nodes but the end. */
typedef struct vxm_loop {
    int state_count;
    vxm_node *states[2];
    int most_iterations;
    /* Called after each turn with the frames in hand, on the thread that shows progress. */
    bool (*goes_on)(const struct vxm_loop *loop, const vxm_box *frames);
    void *state; /* the operation's own */

    /* The engine's. */
    int iteration; /* from 0, to which a recovery may set it back */
    vxm_node *end;
    vxm_node **before; /* what the body needs that is no part of it; ended by NULL */
} vxm_loop;

/* What a map or a reduction does to one tile. The pointers must be the graph's own memory, or static. */
typedef struct vxm_work {
    const char *name;
    const vxm_kernel *kernel;
    const void *params;
    double cost; /* operations for each voxel, roughly */
    void *state; /* the operation's own */

    /* The box of an input that a box of the result needs: the same box or whatever `need` says, then `halo` more on
     * each side, and whole lines along the axes that are `whole`, which tiles then keep whole too. The engine clips it
     * to the input. It sizes its buffers from the sides that `need` gives, so those must follow from the box's sides
     * alone, and never shrink as they grow. An input of one channel or one time point serves them all. */
    int64_t halo[3];
    bool whole[3];
    vxm_box (*need)(const vxm_node *node, int input, const vxm_box *box);
    bool nearby; /* `need` only shifts and widens boxes, so that steps of a pass may share an input */
    int grain;   /* rows along y that make one voxel, and so share a tile; or 0 */
    /* Whether this box needs nothing of an input, of which one voxel is then made. May be NULL. */
    bool (*ignores)(const vxm_node *node, int input, const vxm_box *box);

    /* Instead of one launch over the tile, `compute` makes any number (engine/graph/tile_context.h). They share a
     * workspace of the size that `workspace_words` gives for a box of the result; like `need`, it may depend on the
     * sides alone. With `mirrored` the host has as much again. */
    vxm_status (*compute)(struct vxm_tile_context *context);
    int64_t (*workspace_words)(const vxm_node *node, const vxm_box *box);
    bool mirrored;
    /* For a CPU that needs another size, and for a mirror of another size. May be NULL. */
    int64_t (*cpu_workspace_words)(const vxm_node *node, const vxm_box *box);
    int64_t (*mirror_words)(const vxm_node *node, const vxm_box *box);
    /* For choosing tiles: the launches that one takes on a GPU, if they are many; and whether on the CPU each of the
     * items that are `whole` goes to one thread. */
    int launches;
    bool thread_each;
    bool matrix_units; /* it uses them where there are any, and then agrees with other devices only to rounding */

    /* With `taps`, `compute` has a grid at the start of its workspace and their spectrum, and the box that `need` gets
     * for the first input is widened by them. If they are too many for the budget, it is called for each part. */
    const vxm_taps *taps;
    vxm_node *consulted; /* a volume that was read while building, and so counts as an input; or NULL */

    /* The kernel's table: constant, or filled for each frame from reductions that `after` names. */
    int64_t table_bytes;
    const void *table;
    void (*fill_table)(const vxm_node *node, int64_t frame, void *table);
    vxm_node *after;

    /* A reduction's kernel gathers a tile into `partial_bytes`. `merge` adds that to a total, which starts as zeros; it
     * must not matter how the voxels were shared among tiles. `finish` gets each frame's total; or with `series` each
     * channel's, over all time points, with its first frame. After a recovery it may get the same total again. */
    int64_t partial_bytes, total_bytes;
    bool series;
    void (*merge)(const vxm_node *node, const uint32_t *partial, void *total);
    vxm_status (*finish)(const vxm_node *node, int64_t frame, const void *total);

    /* With `row_bytes`, the node gets an empty table as its `rows` before its pass. Then `begin` is called; and for a
     * reduction, `end` after the pass. `columns` makes the node a table that users can write. */
    int row_bytes;
    vxm_status (*begin)(vxm_node *node);
    vxm_status (*end)(vxm_node *node);
    const vxm_columns *columns;

    /* A reduction may cover only some boxes. Each call cuts `box`, the whole, down to one; false if there are no more.
     */
    bool (*next_box)(const vxm_node *node, int64_t index, vxm_box *box);

    /* A batch of `indivisible` items, such as the lines that are whole: if one is too big for the card, its pass runs
     * on the host. */
    bool indivisible;

    /* A map whose values depend on its tiles: it is computed `once`, in order, into a scratch volume. */
    bool once;
    double seam_seconds; /* of the host's for each voxel, if such a map's frame is cut into tiles */
    /* A map that `iterates` is applied to its own result, in place of its last input, until no tile says that it has
     * changed: a loop of one step, with that input as its state. */
    bool iterates;

    /* Called once when a job that ran this node has succeeded, to tell the user what it found. May be NULL. */
    void (*conclude)(const vxm_node *node);
} vxm_work;

/* How the fit of one frame went, turn by turn. */
typedef struct vxm_curve {
    int64_t channel, time;
    int count;
    float *values;
} vxm_curve;

/* The nodes that one operation made. It lives while the user or a later graph holds one of them. */
typedef struct vxm_graph {
    vxm_owner owner;
    vxm_runtime *runtime;
    struct vxm_engine *engine;
    int references;
    const char *path;          /* that an input was opened by; else NULL */
    const char *operation;     /* for the report; NULL for an input */
    const char *const *recipe; /* its parameters, as names and values */
    const vxm_node *origin;    /* the source that holds its values, if it takes none; else NULL */
    const vxm_node **taken;    /* the volumes that the operation was given, in the order of its parameters */
    int taken_count;
    bool from_files;         /* alone: no array of the caller's leads to it */
    bool copies_values;      /* its result has no values but those of the first volume that it took */
    bool moved;              /* a step has moved its voxels on purpose since they were read */
    bool stated_kind;        /* the user said what its input holds */
    bool revised;            /* release 0.1.0 gave another result, so work that it left unfinished is done again */
    const vxm_info *as_read; /* the grid of the input that its own comes from */
    const char *curve_name;
    vxm_curve *curves;
    int64_t curve_count;
} vxm_graph;

struct vxm_volume {
    vxm_graph *graph;
    vxm_info info; /* a reduction has its first input's */
    int input_count;
    vxm_node *inputs[VXM_MAX_INPUTS];
    vxm_work work; /* has no kernel in a source */
    bool reduces;
    vxm_store source;
    vxm_node *whole;          /* the source that this one is a part of; or NULL */
    int64_t corner[VXM_AXES]; /* where it starts in that */
    int depth;
    vxm_loop *loop; /* of which it is a state or in the body; or NULL */
    bool in_body;

    vxm_table *rows; /* while it is ready; an operation may replace it by another of vxm_new_table's */

    /* The engine's. */
    vxm_owner tables;
    vxm_store scratch;
    bool ready; /* `scratch` holds its values, or the reduction is done, for the time points in hand */
    bool kept;  /* and stays so between jobs */
    vxm_node *next_kept;
    int mark;
};

static inline vxm_info vxm_info_as(const vxm_node *node, vxm_type type, vxm_kind kind)
{
    vxm_info info = node->info;
    info.type = type;
    info.kind = kind;
    return info;
}

vxm_status vxm_graph_create(struct vxm_engine *engine, vxm_graph **graph);
void vxm_graph_release(void *graph);
/* Adds to `taken`, which must have room. */
vxm_status vxm_graph_take(vxm_graph *graph, const vxm_node *node);

vxm_status vxm_add_source(vxm_graph *graph, const vxm_info *info, const vxm_store *store, vxm_node **node);
/* A part of a source, from `corner` on and with the size of `info`, as a source of its own. */
vxm_status vxm_add_part(vxm_graph *graph, vxm_node *source, const int64_t corner[VXM_AXES], const vxm_info *info,
                        vxm_node **node);
/* `inputs` ends with NULL, and all have types that kernels take. The result has the given info. */
vxm_status vxm_add_map(vxm_graph *graph, const vxm_work *work, vxm_node *const *inputs, const vxm_info *info,
                       vxm_node **node);
/* It has a frame wherever any input has one. */
vxm_status vxm_add_reduction(vxm_graph *graph, const vxm_work *work, vxm_node *const *inputs, vxm_node **node);

/* Makes a loop of all that depends on its states and leads to `end`. The loop must be the graph's own memory. */
vxm_status vxm_close_loop(vxm_graph *graph, vxm_loop *loop, vxm_node *end);

/* While building: refuses `what` if its bytes would take the host past its budget. */
vxm_status vxm_check_room(vxm_graph *graph, const char *what, double bytes);
/* While building: vxm_filter_grid, on a grid of the caller's that is aligned as an allocation is. */
vxm_status vxm_filter_on_host(vxm_graph *graph, const vxm_fft_shape *shape, float *grid, vxm_line_filter change,
                              const void *state);

/* While a job runs: a table that lasts as long as the node's values; and one sorted, as vxm_table_sort does. */
vxm_status vxm_new_table(vxm_node *node, int row_bytes, vxm_table **table);
vxm_status vxm_sort_table(vxm_node *node, const vxm_order *order, vxm_table **table);
/* For `begin` and `end`, which may hold a fifth of the host's budget until they return: makes room for that many bytes,
 * or refuses `what` with the least budget that would do, and then says `or_else`. */
vxm_status vxm_claim_room(vxm_node *node, const char *what, int64_t bytes, const char *or_else);
int64_t vxm_room_to_claim(const vxm_node *node);
/* For `conclude`: whether the job had this frame in hand. A part of a job has only some. */
bool vxm_frame_was_run(const vxm_node *node, int64_t frame);
/* A row of a node that has columns and is ready. */
vxm_status vxm_node_row(const vxm_node *node, int64_t index, double *values);

/* The node itself if kernels take its type; else its source read as the nearest type that they do, with a warning.
 * int64 becomes uint32 if it holds labels, or values that only that can take. */
vxm_status vxm_narrow(vxm_graph *graph, vxm_node *node, vxm_node **narrow);

/* Refuses `other`, which messages call `what`, unless it has the size of `info`, or one channel or time point where
 * that has several or the reverse. `info` then takes the larger of each. */
vxm_status vxm_match_size(const vxm_node *first, const vxm_node *other, const char *what, vxm_info *info);

/* With `largest`, a box as large as any that a box of these sides can need. */
vxm_box vxm_node_need(const vxm_node *node, int input, const vxm_box *box, bool largest);
/* The first node of the chain that leads here, by name: for messages. */
const char *vxm_node_origin(const vxm_node *node);

/* All that the roots depend on, each once and after its own inputs. With `unready`, a ready node ends the search. */
typedef struct vxm_node_list {
    int count;
    vxm_node *nodes[VXM_MAX_NODES];
} vxm_node_list;
vxm_status vxm_list_nodes(vxm_node *const *roots, int root_count, bool unready, vxm_node_list *list);
vxm_status vxm_list_more_nodes(vxm_node *const *roots, int root_count, bool unready, vxm_node_list *list);
/* A node's place in the list that was last made of it. */
static inline int vxm_node_index(const vxm_node *node)
{
    return node->mark;
}

#endif
