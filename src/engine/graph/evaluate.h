/* Computing nodes from within an operation: in a subjob, or for the few values that building needs. */
#ifndef VXM_ENGINE_GRAPH_EVALUATE_H
#define VXM_ENGINE_GRAPH_EVALUATE_H

#include "engine/graph/graph.h"

/* Gets each tile of one or two volumes as dense arrays, in order, on one thread. */
typedef struct vxm_visitor {
    vxm_status (*visit)(void *state, const vxm_box *tile, const void *const *values);
    void *state;
} vxm_visitor;

/* In these, `box` NULL is the whole. The volumes of a visit have the same size. */
vxm_status vxm_job_read(vxm_node *node, const vxm_box *box, void *data, vxm_type type);
vxm_status vxm_job_visit(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor);
vxm_status vxm_job_read_rows(vxm_node *table, vxm_rows_callback taker, void *user);
/* The file of a value that is no image. A table comes as CSV with every digit. */
vxm_status vxm_job_read_bytes(vxm_node *node, const vxm_sink *sink);
vxm_status vxm_job_read_matrix(vxm_node *transform, vxm_affine *matrix);
/* A dry run of reading a box of an image, or a table's rows; and of a visit. */
vxm_status vxm_job_plan(vxm_node *node, const vxm_box *box);
vxm_status vxm_job_plan_visit(vxm_node *const *nodes, int count, const vxm_box *box);
/* What reading planes of some volumes takes: little more than those; their whole frames, which then stay in the cache;
 * or those again for each plane. */
typedef enum vxm_plane_cost { VXM_PLANE_ALONE, VXM_FRAME_ONCE, VXM_FRAME_EACH_TIME } vxm_plane_cost;
vxm_status vxm_cost_of_planes(vxm_node *const *nodes, int count, vxm_plane_cost *cost);
/* Computes a node and holds its values, in the place `nearest` or a later one, until vxm_release_kept or its graph's
 * end. */
vxm_status vxm_job_hold(vxm_node *node, vxm_place nearest);
/* Calls `run`, whose jobs of the kinds above then share one record. */
vxm_status vxm_run_as_one(struct vxm_engine *engine, vxm_status (*run)(void *state), void *state);

/* A multi-stage job is several jobs that the user sees as one: they share a record, and progress runs once over them
 * all. Its function is called first for a planning pass, so that a stage that cannot fit is refused before any starts;
 * a dry run ends there. Each call must release the volumes that it keeps. */
typedef struct vxm_multi_stage {
    struct vxm_engine *engine; /* for vxm_graph_create */
    vxm_runtime *runtime;
    bool planning;
    bool low_memory; /* the stages did not fit otherwise: keep nothing for speed alone */
    bool on_cpu;
    int64_t budget;      /* the lower of the host's and the device's, to size batches by */
    const char *batched; /* what the time points of its stages stand for, for the report; or NULL */
    struct vxm_stage_totals *totals;
} vxm_multi_stage;

typedef vxm_status (*vxm_stages)(vxm_multi_stage *job, void *state);
/* Scratch files may go beside `output`, which may be NULL. */
vxm_status vxm_run_multi_stage(struct vxm_engine *engine, const char *output, bool dry_run, vxm_stages stages,
                               void *state);
/* The volume goes in the place `nearest`, or in a later one. */
vxm_status vxm_stage_keep(vxm_multi_stage *job, vxm_node *node, vxm_place nearest);
vxm_status vxm_stage_visit(vxm_multi_stage *job, vxm_node *node, const vxm_visitor *visitor);
/* Counts the likely time of work between the stages. */
void vxm_stage_on_host(vxm_multi_stage *job, double seconds);
/* Where a source's values are, or those of a node that a stage has kept; and letting the latter go. */
const vxm_store *vxm_values_of(const vxm_node *node);
void vxm_release_kept(vxm_node *node);

/* The host's budget, what is held of it, and how much a format should take for decoding or encoding. */
int64_t vxm_engine_host_budget(struct vxm_engine *engine);
int64_t vxm_engine_host_in_use(const struct vxm_engine *engine);
int64_t vxm_engine_workspace_limit(struct vxm_engine *engine);

/* Calls `read`, which launches no kernel. If a job is known to follow, the device opens meanwhile. */
vxm_status vxm_while_device_opens(struct vxm_engine *engine, vxm_status (*read)(void *state), void *state);

#endif
