/* Writing maps over the support as images: a slab at a time, with all threads filling and packing it. */
#include "ops/stats/inference/maps.h"
#include "base/metadata.h"
#include "base/pool.h"
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <string.h>

enum { PIECE = 1 << 15, LARGEST_SLAB = 4 << 20 }; /* voxels */

typedef struct painter {
    const vxm_analysis *analysis;
    const vxm_product *product;
    const double *rates;
    int volume;
    int64_t first, end; /* the slab's voxels */
    float *slab;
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
    const int64_t row = (int64_t)p->volume * a->model.rank;
    switch (p->product->kind) {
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
    if (p->product->kind >= VXM_PARAMETER_MAP)
        return fit_at(p, place);
    const int index = p->product->test + p->volume;
    const vxm_inference kind = p->product->inference;
    const vxm_test *test = &p->analysis->study.tests[index];
    const double shuffles = (double)test->shuffles->count;
    switch (p->product->kind) {
    case VXM_STATISTIC_MAP:
        return test->statistic[place];
    case VXM_SCORE_MAP:
        return test->scores[kind][place];
    case VXM_CORRECTED_MAP:
        return 1 -
               (double)vxm_null_exceedances(&p->analysis->named_tests[index].nulls[kind], test->scores[kind][place]) /
                   shuffles;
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
    const vxm_study *study = &p->analysis->study;
    const int64_t first = p->first + index * PIECE, end = VXM_MIN(first + PIECE, p->end);
    const int64_t last = vxm_support_place(&study->support, end);
    memset(p->slab + (first - p->first), 0, (size_t)(end - first) * sizeof *p->slab);
    for (int64_t place = vxm_support_place(&study->support, first); place < last; place++) {
        if (study->statuses[place] == VXM_TESTED)
            p->slab[study->support.voxels[place] - p->first] = (float)value_at(p, place);
    }
    return VXM_OK;
}

/* NIfTI has no intent for 1-p, nor for a t whose variance is smoothed, so those have only a name. */
static vxm_status describe(vxm_owner *owner, const vxm_analysis *a, const vxm_product *product, vxm_info *info)
{
    enum { T_TEST = 3, F_TEST = 4, ESTIMATE = 1001 };
    static const char *const scores[VXM_INFERENCES] = {NULL, "cluster extent", "cluster mass", "TFCE"};
    static const char *const estimates[] = {"parameter", "contrast", "contrast var", "residual var"};
    const vxm_test *test = &a->study.tests[product->test];
    const int freedom = a->study.subjects - a->study.rank;
    vxm_metadata *metadata;
    info->metadata = NULL;
    VXM_TRY(vxm_edit_metadata(owner, info, &metadata));
    if (product->kind >= VXM_PARAMETER_MAP)
        *metadata = (vxm_metadata){.intent = ESTIMATE, .intent_name = estimates[product->kind - VXM_PARAMETER_MAP]};
    else if (product->kind != VXM_STATISTIC_MAP)
        metadata->intent_name = product->kind == VXM_SCORE_MAP ? scores[product->inference] : "1-p";
    else if (test->is_f)
        *metadata = (vxm_metadata){.intent = F_TEST, .intent_parameters = {test->rank, freedom}};
    else if (vxm_is_smoothed(&a->study, test))
        metadata->intent_name = "pseudo-t";
    else
        *metadata = (vxm_metadata){.intent = T_TEST, .intent_parameters = {freedom}};
    const char *name = product->path + strlen(a->root) + 1;
    return vxm_own_text(owner, (char **)&metadata->description, VXM_MAP_MARK "%s", name);
}

vxm_status vxm_write_map(vxm_owner *owner, const vxm_analysis *a, const vxm_product *product)
{
    vxm_engine *engine = &a->context->engine;
    const int64_t room = VXM_MAX(vxm_engine_host_budget(engine) - vxm_engine_host_in_use(engine), 0);
    const int64_t most = VXM_MIN(VXM_MAX(room / 4 / (int64_t)sizeof(float), PIECE), LARGEST_SLAB);
    const vxm_write_options given = {.force = a->options.force, .workspace_limit = room / 4, .commit = a->commit};
    painter p = {a, product, .rates = NULL};
    vxm_info info = a->grid;
    vxm_writer *writer;
    int64_t shape[VXM_AXES] = {1, 1, 1, 1, 1}, voxels = 1;
    for (int axis = 0; axis < 3 && (axis == 0 || shape[axis - 1] == info.size[axis - 1]); axis++)
        voxels *= shape[axis] = VXM_MIN(most / voxels, info.size[axis]);
    if (product->kind == VXM_DISCOVERY_MAP)
        VXM_TRY(vxm_find_discovery_rates(owner, &a->study, &a->study.tests[product->test], product->inference,
                                         a->options.across_contrasts, a->options.fdr == VXM_FDR_BY,
                                         (double **)&p.rates));
    info.size[VXM_T] = product->volumes;
    VXM_TRY(describe(owner, a, product, &info));
    VXM_NEW(owner, p.slab, voxels);
    VXM_TRY(vxm_writer_prepare(owner, product->path, &info, &given, &writer));
    VXM_TRY(writer->start(writer));
    const vxm_box whole = vxm_box_of(info.size);
    for (int64_t i = 0; i < vxm_box_pieces(&whole, shape); i++) {
        const vxm_box box = vxm_box_piece(&whole, shape, i);
        p.volume = (int)box.first[VXM_T];
        p.first = vxm_box_offset(&whole, &box) % vxm_info_voxels(&a->grid);
        p.end = p.first + vxm_box_voxels(&box);
        VXM_TRY(vxm_parallel(a->runtime, vxm_divide_up(p.end - p.first, PIECE), paint_piece, &p));
        VXM_TRY(writer->write(writer, &box, p.slab));
    }
    return writer->finish(writer);
}
