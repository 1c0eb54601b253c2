/* Maps over the support as images: sources whose boxes all threads fill. */
#include "ops/stats/inference/maps.h"
#include "base/metadata.h"
#include "base/pool.h"
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <string.h>

enum { PIECE = 1 << 15 }; /* voxels */

typedef struct painter {
    const vxm_analysis *analysis;
    const vxm_study_output *output;
    const double *rates;
    int volume;
    const vxm_box *box;
    int64_t rows_each; /* of a piece */
    float *values;
} painter;

static double fitted(const vxm_study *study, const double *weights, int64_t place)
{
    double sum = 0;
    for (int64_t k = 0; k < study->rank; k++)
        sum += weights[k] * study->projections[k * study->support.count + place];
    return sum;
}

static double fit_at(const painter *p, int64_t place)
{
    const vxm_analysis *a = p->analysis;
    const vxm_voxelwise_model *model = a->study.voxelwise;
    const int64_t row = (int64_t)p->volume * a->model.rank;
    if (model && p->output->kind != VXM_VARIANCE_MAP) {
        const int before[] = {0, model->parameter_count, model->parameter_count + model->contrast_count};
        const int map = before[p->output->kind - VXM_PARAMETER_MAP] + p->volume;
        return model->estimates[map * a->study.support.count + place];
    }
    switch (p->output->kind) {
    case VXM_PARAMETER_MAP:
        return fitted(&a->study, a->model.inverse + row, place);
    case VXM_CONTRAST_MAP:
        return fitted(&a->study, a->weights + row, place);
    case VXM_CONTRAST_VARIANCE_MAP:
        return vxm_dot(a->model.rank, a->weights + row, a->weights + row) * a->study.variance[place];
    default:
        return a->study.variance[place];
    }
}

static double value_at(const painter *p, int64_t place)
{
    if (p->output->kind >= VXM_PARAMETER_MAP)
        return fit_at(p, place);
    if (p->output->kind == VXM_FREEDOM_MAP)
        return p->analysis->study.voxelwise->freedom[place];
    if (p->output->kind == VXM_PARTIAL_MAP)
        return p->analysis->study.voxelwise->parts[p->output->test].statistic[place];
    const int index = p->output->test + p->volume;
    const vxm_inference kind = p->output->inference;
    const vxm_test *test = &p->analysis->study.tests[index];
    const double shuffles = (double)test->shuffles->count;
    switch (p->output->kind) {
    case VXM_STATISTIC_MAP:
        return vxm_reported_statistic(test)[place];
    case VXM_SCORE_MAP:
        return test->scores[kind][place];
    case VXM_CORRECTED_MAP:
        return 1 - vxm_null_p(&p->analysis->named_tests[index].nulls[kind], test->scores[kind][place]);
    case VXM_UNCORRECTED_MAP:
        return 1 - test->counts[kind][place] / shuffles;
    default:
        return 1 - p->rates[test->counts[kind][place]];
    }
}

static vxm_status paint_piece(void *state, int64_t index, int worker)
{
    (void)worker;
    const painter *p = state;
    const vxm_box *box = p->box;
    const vxm_study *study = &p->analysis->study;
    const vxm_support *support = &study->support;
    const int64_t width = vxm_side(box, VXM_X), height = vxm_side(box, VXM_Y);
    const int64_t end = VXM_MIN((index + 1) * p->rows_each, height * vxm_side(box, VXM_Z));
    for (int64_t row = index * p->rows_each; row < end; row++) {
        const int64_t y = box->first[VXM_Y] + row % height, z = box->first[VXM_Z] + row / height;
        const int64_t first = box->first[VXM_X] + support->size[0] * (y + support->size[1] * z);
        float *values = memset(p->values + row * width, 0, (size_t)width * sizeof *values);
        for (int64_t place = vxm_support_place(support, first);
             place < support->count && support->voxels[place] < first + width; place++) {
            if (study->statuses[place] == VXM_TESTED)
                values[support->voxels[place] - first] = (float)value_at(p, place);
        }
    }
    return VXM_OK;
}

static vxm_status read_box(vxm_reader *reader, const vxm_box *box, void *to)
{
    painter p = *(const painter *)reader->state;
    p.volume = (int)box->first[VXM_T];
    p.box = box;
    p.rows_each = vxm_divide_up(PIECE, vxm_side(box, VXM_X));
    p.values = to;
    const int64_t rows = vxm_side(box, VXM_Y) * vxm_side(box, VXM_Z);
    return vxm_parallel(p.analysis->runtime, vxm_divide_up(rows, p.rows_each), paint_piece, &p);
}

/* NIfTI has no intent for 1-p, v, G, a t whose variance is smoothed or degrees of freedom that vary, so those have only
 * a name. */
static vxm_status describe(vxm_owner *owner, const vxm_analysis *a, const vxm_study_output *output, vxm_info *info)
{
    enum { T_TEST = 3, F_TEST = 4, ESTIMATE = 1001 };
    static const char *const scores[VXM_INFERENCES] = {NULL, "cluster extent", "cluster mass", "TFCE"};
    static const char *const estimates[] = {"parameter", "contrast", "contrast var", "residual var"};
    const vxm_voxelwise_model *model = a->study.voxelwise;
    const vxm_partial_test *part = output->kind == VXM_PARTIAL_MAP ? &model->parts[output->test] : NULL;
    const vxm_test *test = part ? &(vxm_test){.is_f = part->is_f, .rank = part->rank} : &a->study.tests[output->test];
    const int freedom = a->study.subjects - a->study.rank;
    vxm_metadata *metadata;
    info->metadata = NULL;
    VXM_TRY(vxm_edit_metadata(owner, info, &metadata));
    if (output->kind >= VXM_PARAMETER_MAP)
        *metadata = (vxm_metadata){.intent = ESTIMATE, .intent_name = estimates[output->kind - VXM_PARAMETER_MAP]};
    else if (output->kind == VXM_FREEDOM_MAP)
        metadata->intent_name = "dof";
    else if (output->kind != VXM_STATISTIC_MAP && !part)
        metadata->intent_name = output->kind == VXM_SCORE_MAP ? scores[output->inference] : "1-p";
    else if (vxm_combines(&a->study) && !part)
        metadata->intent_name = "combined z";
    else if (vxm_freedom_varies(&a->study))
        metadata->intent_name = test->is_f ? "F" : "t";
    else if (a->study.groups)
        metadata->intent_name = test->is_f ? "G" : "Aspin-Welch v";
    else if (test->is_f)
        *metadata = (vxm_metadata){.intent = F_TEST, .intent_parameters = {test->rank, freedom}};
    else if (vxm_is_smoothed(&a->study, test))
        metadata->intent_name = "pseudo-t";
    else
        *metadata = (vxm_metadata){.intent = T_TEST, .intent_parameters = {freedom}};
    const char *name = a->set.members[output - a->outputs].file;
    return vxm_own_text(owner, (char **)&metadata->description, VXM_MAP_MARK "%s", name);
}

vxm_status vxm_add_study_map(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const vxm_study_output *output = state;
    const vxm_analysis *a = output->analysis;
    painter *p;
    vxm_reader *reader;
    VXM_NEW(&graph->owner, p, 1);
    VXM_NEW(&graph->owner, reader, 1);
    *p = (painter){a, .output = output};
    *reader = (vxm_reader){a->grid,          a->set.members[output - a->outputs].name,
                           "a study",        .access.chunk = {1, 1, 1},
                           .read = read_box, .state = p};
    reader->info.size[VXM_T] = output->volumes;
    VXM_TRY(describe(&graph->owner, a, output, &reader->info));
    if (known && output->kind == VXM_DISCOVERY_MAP)
        VXM_TRY(vxm_find_discovery_rates(&graph->owner, &a->study, &a->study.tests[output->test], output->inference,
                                         a->options.across_contrasts, a->options.fdr == VXM_FDR_BY,
                                         (double **)&p->rates));
    const vxm_store store = vxm_store_of_reader(reader);
    return vxm_add_source(graph, &reader->info, &store, values);
}
