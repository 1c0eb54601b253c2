/* From samples with their painted classes to a model, which a subjob makes. */
#ifndef VXM_OPS_SEGMENT_FITTING_H
#define VXM_OPS_SEGMENT_FITTING_H

#include "engine/graph/deferred.h"
#include "ops/operation.h"
#include "ops/segment/forest.h"

/* clang-format off */
#define VXM_PARAM_FOREST_SEED {"seed", VXM_INTEGER, "Another seed gives another forest", "1", .most = 0x1p53}
/* clang-format on */

/* Rising. */
typedef struct vxm_class_list {
    int count;
    uint32_t values[VXM_MOST_CLASSES];
    int64_t samples[VXM_MOST_CLASSES];
} vxm_class_list;

/* Counts samples of a class, and gives its place; or -1 if the list is full. */
int vxm_count_class(vxm_class_list *list, uint32_t value, int64_t samples);
/* Says how many of `what` each class has. */
void vxm_tell_of_classes(vxm_runtime *runtime, const char *what, const vxm_class_list *list);

/* It must be the graph's own memory. The caller sets the first three, and of the model all but its classes and trees.
 */
typedef struct vxm_fitting {
    vxm_subjob subjob;
    uint64_t seed;
    uint32_t highest_class; /* that there may be */
    vxm_model model;

    vxm_owner store; /* of the samples; the subjob empties it */
    int64_t count, room;
    float *values;
    uint32_t *painted;

    vxm_class_list classes;
    float score;
    vxm_curve curve;
} vxm_fitting;

/* Makes room for that many further samples. */
vxm_status vxm_reserve_samples(vxm_fitting *fitting, int64_t more);
/* Where the features of the next one go. */
float *vxm_add_sample(vxm_fitting *fitting, uint32_t painted);
void vxm_drop_samples(vxm_fitting *fitting);
/* Runs or plans a table that adds samples, and has no rows of its own. */
vxm_status vxm_run_for_samples(vxm_node *table, bool dry_run);
/* What a forest of that many samples would be, with one lane. */
vxm_forest vxm_forest_for(const vxm_fitting *fitting, int64_t samples, int classes);
/* False if the samples have more than the most classes. */
bool vxm_list_classes(vxm_fitting *fitting);
/* Once those are listed, and at least two. */
vxm_status vxm_grow_model(vxm_fitting *fitting, bool randomised);

/* The model as a value. Before the subjob has run, it has one leaf and two classes that span all that may be. */
vxm_status vxm_add_model(vxm_graph *graph, void *fitting, bool known, vxm_node **model);
/* Reads the model that an input names, into the graph's memory. `name` is for messages. */
vxm_status vxm_load_model(vxm_graph *graph, const vxm_arg *input, vxm_model *model, char **name);

#endif
