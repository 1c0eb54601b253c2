/* One result of a job, and where it goes. */
#ifndef VXM_ENGINE_PLAN_TARGET_H
#define VXM_ENGINE_PLAN_TARGET_H

#include "engine/graph/evaluate.h"
#include "engine/storage/state.h"
#include "io/text/csv_write.h"

enum { VXM_MAX_ROOTS = 2, VXM_MAX_TARGETS = 64 };

typedef struct vxm_target {
    int root_count;
    vxm_node *roots[VXM_MAX_ROOTS];
    vxm_box box;

    /* One of these three: a store for each root, a file for the rows of a table, or a scratch volume that is kept. */
    vxm_store stores[VXM_MAX_ROOTS];
    vxm_csv_writer *csv;
    bool keep;
    bool is_share;      /* one part's box of a pass. A reduction then needs none of the three. */
    bool is_drawn;      /* images for a mesh or a picture, which parts leave in their folder; it needs none either */
    vxm_place nearest;  /* the best place that what is kept may have */
    const char *folder; /* for scratch files, where the result is no file; or NULL */

    const vxm_visitor *visitor; /* takes what would go to the stores; or NULL */
    vxm_losses losses;          /* of converting the result */
    vxm_box *pending;           /* what is still to do, if not all of `box`; the next box is the last */
    int pending_count;
} vxm_target;

static inline vxm_writer *vxm_writer_of(const vxm_target *target)
{
    return target->stores[0].writer;
}

/* Some time points, or channels, of the volumes that have `all`; other volumes are taken whole. */
typedef struct vxm_span {
    int64_t first, end, all;
} vxm_span;

static inline bool vxm_target_is_due(const vxm_target *target, const vxm_span *batch)
{
    return target->pending_count && target->pending[target->pending_count - 1].first[VXM_T] < batch->end;
}

#endif
