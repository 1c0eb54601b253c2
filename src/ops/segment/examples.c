/* Supervoxels are described in passes over the whole image, and voxels in boxes around the strokes. */
#include "ops/segment/examples.h"

#include "engine/graph/evaluate.h"
#include "ops/segment/feature_rows.h"

#include <inttypes.h>

/* Calls `take` with each painted supervoxel, in order, whose `other` is then its commonest value. */
typedef vxm_status (*sample_taker)(vxm_example *example, const vxm_meeting *sample, void *state);

static vxm_status each_sample(vxm_example *example, sample_taker take, void *state)
{
    vxm_table *strokes = vxm_node_rows(example->description.after);
    vxm_meeting sample = {0}, row;
    for (int64_t i = 0; i < vxm_table_rows(strokes); i++) {
        VXM_TRY(vxm_table_get(strokes, i, 1, &row));
        if (row.frame == sample.frame && row.label == sample.label)
            continue;
        sample = row;
        VXM_TRY(vxm_painted_on(strokes, row.frame, row.label, &sample.other));
        VXM_TRY(take(example, &sample, state));
    }
    return VXM_OK;
}

static vxm_status count_sample(vxm_example *example, const vxm_meeting *sample, void *classes)
{
    (void)example;
    vxm_count_class(classes, sample->other, 1);
    return VXM_OK;
}

/* A forest that would not fit is refused before any feature is computed. */
static vxm_status claim_room(vxm_node *node, vxm_example *example, int64_t *more)
{
    vxm_class_list classes = {0};
    VXM_TRY(each_sample(example, count_sample, &classes));
    *more = 0;
    for (int i = 0; i < classes.count; i++)
        *more += classes.samples[i];
    const vxm_forest forest = vxm_forest_for(example->fitting, example->first_sample + *more, classes.count);
    return vxm_claim_room(node, vxm_phrase_of("a forest on %" PRId64 " painted supervoxels", forest.samples).text,
                          vxm_forest_bytes(&forest, 1), "paint less");
}

static vxm_status end_strokes(vxm_node *node, void *example)
{
    return claim_room(node, example, &(int64_t){0});
}

typedef struct loading {
    vxm_table *descriptors;
    int64_t next_row;
} loading;

static vxm_status load_sample(vxm_example *example, const vxm_meeting *sample, void *state)
{
    loading *l = state;
    vxm_descriptor_row row;
    do
        VXM_TRY(vxm_table_get(l->descriptors, l->next_row++, 1, &row));
    while (row.frame != sample->frame || row.label != sample->label);
    memcpy(vxm_add_sample(example->fitting, sample->other), row.values,
           example->fitting->model.head.features * sizeof(float));
    return VXM_OK;
}

static vxm_status end_descriptors(vxm_node *node, void *state)
{
    vxm_example *example = state;
    int64_t more;
    example->fitting->count = example->first_sample; /* a recovery may have come here before */
    VXM_TRY(claim_room(node, example, &more));
    VXM_TRY(vxm_reserve_samples(example->fitting, more));
    VXM_TRY(each_sample(example, load_sample, &(loading){.descriptors = vxm_node_rows(node)}));
    vxm_table_clear(vxm_node_rows(node));
    return VXM_OK;
}

vxm_status vxm_describe_supervoxels(vxm_graph *graph, const vxm_args *args, vxm_example *example)
{
    static const char *const names[] = {"label", NULL};
    static const vxm_columns no_rows = {.names = names};
    vxm_description *d = &example->description;
    d->end = end_descriptors;
    d->state = example;
    VXM_TRY(vxm_begin_description(graph, args, example->mask, d));
    VXM_TRY(vxm_add_strokes(graph, example->annotation, end_strokes, d));
    VXM_TRY(vxm_add_descriptors(graph, d, &example->described));
    example->described->work.schedule.series = true;
    vxm_set_columns(example->described, &no_rows);
    return VXM_OK;
}

vxm_status vxm_sample_supervoxels(vxm_example *example, bool dry_run)
{
    example->first_sample = example->fitting->count;
    return vxm_run_for_samples(example->described, dry_run);
}

/* Reading one voxel runs the reductions. */
static vxm_status find_levels(vxm_graph *graph, vxm_node *image, const vxm_scaling *scaling, int64_t time)
{
    const vxm_box box = {{[VXM_T] = time}, {1, 1, 1, image->info.size[VXM_C], time + 1}};
    vxm_node *levelled;
    float *values;
    if (!scaling->node)
        return VXM_OK;
    VXM_NEW(&graph->owner, values, image->info.size[VXM_C]);
    VXM_TRY(vxm_add_levelled(graph, image, scaling, LEVELLED_PLAIN, &levelled));
    return vxm_job_read(levelled, &box, values, VXM_FLOAT32);
}

/* A copy of the bank whose levels are known for all painted time points, and so need no reduction in each box. */
static vxm_status settle_levels(vxm_graph *graph, const vxm_example *example, vxm_feature_bank **settled)
{
    const vxm_feature_bank *bank = &example->description.bank;
    const vxm_strokes *strokes = &example->strokes;
    VXM_NEW(&graph->owner, *settled, 1);
    **settled = *bank;
    VXM_TRY(find_levels(graph, bank->image, &bank->scaling, 0));
    for (int64_t i = 0, last = 0; i < strokes->count && !example->features; i++) {
        const int64_t time = strokes->voxels[i].frame / strokes->annotation->info.size[VXM_C];
        VXM_TRY(time > last ? find_levels(graph, bank->image, &bank->scaling, time) : VXM_OK);
        last = time;
    }
    (*settled)->scaling.node = NULL;
    for (int i = 0; i < bank->extra_count; i++) {
        VXM_TRY(find_levels(graph, bank->extras[i], &bank->extra_scalings[i], 0));
        (*settled)->extra_scalings[i].node = NULL;
    }
    return VXM_OK;
}

vxm_status vxm_sample_voxels(vxm_graph *graph, const vxm_example *example, bool dry_run)
{
    vxm_feature_bank *settled = NULL;
    vxm_node *rows;
    VXM_TRY(dry_run ? VXM_OK : settle_levels(graph, example, &settled));
    VXM_TRY(example->features ? vxm_rows_of_channels(graph, example->features, &rows)
                              : vxm_add_feature_rows(graph, settled ? settled : &example->description.bank, &rows));
    if (dry_run)
        return vxm_plan_sampling(rows, (int)example->fitting->model.head.features);
    return vxm_sample_strokes(&example->strokes, rows, example->fitting);
}
