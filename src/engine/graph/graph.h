/* The graph that operations build. Adding a node computes nothing. */
#ifndef VXM_ENGINE_GRAPH_GRAPH_H
#define VXM_ENGINE_GRAPH_GRAPH_H

#include "base/convert.h"
#include "engine/graph/contents.h"
#include "engine/graph/work.h"
#include "engine/storage/store.h"
#include "engine/storage/table.h"

/* The most nodes that one result may depend on. */
enum { VXM_MAX_NODES = 1024 };

/* How a table's rows read as numbers. `values` is called from several threads at once. */
typedef struct vxm_columns {
    const char *const *names; /* ended by NULL */
    void (*values)(const vxm_node *node, const void *row, double *values);
    const struct vxm_user_cells *user_cells; /* or NULL */
} vxm_columns;

/* A part of the graph that is run again and again. After each iteration the first state takes the values of the end,
 * and the second those of the first. The states are maps with the end's info, which give the first values; and nothing
 * outside the loop may use any of its nodes but the end. */
typedef struct vxm_loop {
    int state_count;
    vxm_node *states[2];
    int most_iterations;
    /* Called after each iteration with the current frames, on the thread that shows progress. */
    bool (*goes_on)(const struct vxm_loop *loop, const vxm_box *frames);
    void *state; /* the operation's own */

    /* The engine's. */
    int iteration; /* from 0, to which a recovery may set it back */
    vxm_node *end;
    vxm_node **before; /* what the body needs that is no part of it; ended by NULL */
} vxm_loop;

/* How the fit of one frame went, iteration by iteration. */
typedef struct vxm_curve {
    int64_t channel, time;
    int count;
    float *values;
} vxm_curve;

/* One step: the nodes that an input or one call of an operation made. It lives while the user or a later step holds
 * one of them. */
typedef struct vxm_graph {
    vxm_owner owner;
    vxm_runtime *runtime;
    struct vxm_engine *engine;
    int references;

    /* What the step is. Reports, resume journals and the cache go by this, and never by its nodes. */
    const char *operation;        /* NULL for an input */
    const char *path;             /* that an input was opened by; else NULL */
    const char *const *arguments; /* names and values, defaults included */
    int given_words;              /* how many of those the user gave, which come first */
    const char *const *files;     /* that the operation reads by itself, such as a model; ended by NULL; or NULL */
    const vxm_node *origin;       /* the source that holds an input's values; else NULL */
    vxm_node *result;
    vxm_node **taken; /* the volumes that the operation was given, in the order of its inputs */
    int taken_count, taken_room;
    vxm_owner held;         /* references to earlier steps */
    uint64_t files_version; /* of `files`, before they were read */
    bool paired_by_index;
    uint64_t serial;  /* sets it apart from every other step, if nothing else says what its values are; else 0 */
    bool kept;        /* by the user, at some time */
    bool unnamed;     /* it is part of one of CLIJ2's commands, so advice about its operation would make no sense */
    int command_uses; /* as an input of those */

    /* The engine's. */
    int node_count;
    int64_t visit, key_visit; /* of the last searches that met it */
    uint64_t key;

    /* What later steps need to know of its past. */
    bool from_files;    /* alone: no array of the caller's leads to it */
    bool copies_values; /* its result has no values but those of the first volume that it took */
    bool moved;         /* a step has moved its voxels on purpose since they were read */
    bool stated_kind;   /* the user said what its input holds */
    bool revised;       /* release 0.1.0 gave another result, so work that it left unfinished is done again */
    vxm_info as_read;   /* the grid of the input that its own comes from, without metadata; or all zeros */
    bool follows_kept;  /* a kept result leads to it */
    int held_steps;     /* in the longest chain of those that it holds */

    /* What the operation leaves for its further outputs, and for the report. */
    const struct vxm_operation *descriptor; /* NULL for an input, and for a step that selects an output */
    const char *const *output_names;        /* of the further outputs, ended by NULL; or NULL */
    void *state;
    struct vxm_result_set *results; /* if its result is a set of them */
    /* Adds what the step found to its entry in the report, which it takes over; NULL if memory runs out. */
    struct json_t *(*describe)(void *state, struct json_t *entry);
    const char *curve_name;
    vxm_curve *curves;
    int64_t curve_count;
} vxm_graph;

typedef enum vxm_node_kind {
    VXM_SOURCE_NODE,    /* its values are stored: in a file, in memory, or behind a callback */
    VXM_MAP_NODE,       /* a kernel computes any box of it from boxes of its inputs */
    VXM_REDUCTION_NODE, /* a kernel gathers its inputs into totals or rows */
    VXM_DEFERRED_NODE,  /* it becomes a source or a map once a task has run (engine/graph/deferred.h) */
} vxm_node_kind;

struct vxm_volume {
    vxm_graph *graph;
    vxm_node_kind kind;
    vxm_value_type type;
    vxm_info info;              /* a reduction has its first input's; a source that is no image has one voxel */
    const vxm_columns *columns; /* of a table */
    int number;                 /* within its step */
    int depth;                  /* of the longest chain of nodes that leads here */

    /* A map or a reduction. */
    int input_count;
    vxm_node *inputs[VXM_MAX_INPUTS];
    vxm_work work;
    vxm_loop *loop; /* of which it is a state or in the body; or NULL */
    bool in_body;

    /* A source. */
    vxm_store source;
    vxm_node *whole;          /* the source that this one is a part of; or NULL */
    int64_t corner[VXM_AXES]; /* where it starts in that */
    vxm_node *viewed;         /* the next of the sources that its reader reads from; or NULL */
    vxm_contents contents;    /* of one that is no image */

    struct vxm_deferred *deferred; /* of a node that is or was deferred */
    struct vxm_node_state *state;  /* what changes while jobs run; the engine's (engine/storage/state.h) */
};

static inline bool vxm_is_source(const vxm_node *node)
{
    return node->kind == VXM_SOURCE_NODE;
}

static inline bool vxm_is_reduction(const vxm_node *node)
{
    return node->kind == VXM_REDUCTION_NODE;
}

static inline vxm_info vxm_info_as(const vxm_node *node, vxm_type type, vxm_kind kind)
{
    vxm_info info = node->info;
    info.type = type;
    info.kind = kind;
    return info;
}

/* Makes a reduction a table that users can read. */
static inline void vxm_set_columns(vxm_node *node, const vxm_columns *columns)
{
    node->type = VXM_TABLE;
    node->columns = columns;
}

vxm_status vxm_graph_create(struct vxm_engine *engine, vxm_graph **graph);
void vxm_graph_release(void *graph);
/* A further handle, to be released. Kept values stay until the last handle goes. */
vxm_node *vxm_share_volume(vxm_node *volume);
/* For an input of a lazy step: its kept values outlast its handles, until a result that is made from it is kept. */
void vxm_await_volume(vxm_node *volume);
/* As vxm_release, when the owner is emptied. */
vxm_status vxm_own_volume(vxm_owner *owner, vxm_node *volume);
/* Ends the making of a step whose `result` is set. Its one reference goes to the volume, or is dropped on failure. */
vxm_status vxm_end_graph(vxm_graph *graph, vxm_status status, vxm_node **volume);
/* Keeps the node's step alive for as long as this one needs its past. */
vxm_status vxm_graph_hold(vxm_graph *graph, const vxm_node *node);
/* The same, and adds to `taken`. */
vxm_status vxm_graph_take(vxm_graph *graph, vxm_node *node);

/* Calls `visit` once for each step that leads to these volumes, after the steps that it takes. It goes no further
 * than a step that is kept. It must not start another such visit. */
typedef vxm_status (*vxm_step_visitor)(void *state, vxm_graph *step);
vxm_status vxm_visit_steps(vxm_node *const *volumes, int count, vxm_step_visitor visit, void *state);

bool vxm_is_kept(const vxm_graph *step);
/* For `serial` and `files_version`. */
void vxm_give_serial(vxm_graph *graph);
uint64_t vxm_version_of_files(const char *const *paths);

vxm_status vxm_add_source(vxm_graph *graph, const vxm_info *info, const vxm_store *store, vxm_node **node);
/* Of an array that lasts as long as the graph. */
vxm_status vxm_add_array(vxm_graph *graph, const vxm_info *info, void *values, vxm_node **node);
/* A source that is no image. A table also needs its columns' `names`, which must last as long as the graph. */
vxm_status vxm_add_contents(vxm_graph *graph, vxm_value_type type, const char *const *names,
                            const vxm_contents *contents, vxm_node **node);
/* A part of a source, from `corner` on and with the size of `info`, as a source of its own. */
vxm_status vxm_add_part(vxm_graph *graph, vxm_node *source, const int64_t corner[VXM_AXES], const vxm_info *info,
                        vxm_node **node);
/* `inputs` ends with NULL, and all have types that kernels take. The result has the given info. */
vxm_status vxm_add_map(vxm_graph *graph, const vxm_work *work, vxm_node *const *inputs, const vxm_info *info,
                       vxm_node **node);
/* It has a frame wherever any input has one. */
vxm_status vxm_add_reduction(vxm_graph *graph, const vxm_work *work, vxm_node *const *inputs, vxm_node **node);
/* It has the frames of the first input alone, and its `need` says what it reads of the others. */
vxm_status vxm_add_reduction_of_first(vxm_graph *graph, const vxm_work *work, vxm_node *const *inputs, vxm_node **node);

/* Makes a loop of all that depends on its states and leads to `end`. The loop must be the graph's own memory. */
vxm_status vxm_close_loop(vxm_graph *graph, vxm_loop *loop, vxm_node *end);

/* While building: refuses `what` if its bytes would take the host past its budget. */
vxm_status vxm_check_room(vxm_graph *graph, const char *what, double bytes);
/* While building: vxm_filter_grid, on a grid of the caller's that is aligned as an allocation is. */
vxm_status vxm_filter_on_host(vxm_graph *graph, const vxm_fft_shape *shape, float *grid, vxm_line_filter change,
                              const void *state);
/* Of the context's settings. */
bool vxm_pairs_by_index(const vxm_graph *graph);
bool vxm_wants_plain_kernels(const vxm_graph *graph);

/* While a job runs: the node's own table, for as long as it is ready. An operation may put another in its place. */
vxm_table *vxm_node_rows(const vxm_node *node);
void vxm_set_rows(vxm_node *node, vxm_table *rows);
vxm_status vxm_replace_rows(vxm_node *node, int row_bytes);
vxm_status vxm_sort_rows(vxm_node *node, const vxm_order *order);
/* A further table that lasts as long as the node's values; and one sorted, as vxm_table_sort does. */
vxm_status vxm_new_table(vxm_node *node, int row_bytes, vxm_table **table);
vxm_status vxm_sort_table(vxm_node *node, const vxm_order *order, vxm_table **table);
/* For `begin` and `end`, which may hold a fifth of the host's budget until they return: makes room for that many bytes,
 * or refuses `what` with the least budget that would do, and then says `or_else`. */
vxm_status vxm_claim_room(vxm_node *node, const char *what, int64_t bytes, const char *or_else);
int64_t vxm_room_to_claim(const vxm_node *node);
/* For `conclude`: whether the job computed this frame. A part of a job computes only some. */
bool vxm_frame_was_run(const vxm_node *node, int64_t frame);
/* Of a map that ran `once`: the size of its tiles, which started at the corner of the frame or of the part's share. */
const int64_t *vxm_tile_of(const vxm_node *node);
/* Of a table that is a source, or ready. */
int64_t vxm_node_row_count(const vxm_node *node);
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

#endif
