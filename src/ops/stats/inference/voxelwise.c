/* The host's side of ops/stats/inference/voxelwise.cl: its table. */
#include "ops/stats/inference/refit.h"

#include <string.h>

typedef struct voxelwise_job {
    vxm_refit refit;
    voxelwise_params params;
    uint32_t *model; /* the table, up to the shuffles */
} voxelwise_job;

static int32_t put_words(voxelwise_job *job, const float *values, int count)
{
    const int32_t at = job->params.shuffles_at;
    memcpy(job->model + at, values, (size_t)count * sizeof *values);
    job->params.shuffles_at += count;
    return at;
}

static void put_parts(voxelwise_job *job, voxelwise_part *entries)
{
    const vxm_family *family = job->refit.families;
    const vxm_voxelwise_model *model = family->study->voxelwise;
    for (int t = 0; t < family->test_count; t++) {
        const vxm_partial_test *part = model->parts + (family->tests[t] - family->study->tests) * model->parts_each;
        for (int k = 0; k < model->parts_each; k++, part++, entries++) {
            *entries = (voxelwise_part){part->rank, part->is_f, .first_row = part->first_row};
            if (model->combining)
                entries->curve =
                    k && part->curve == part[-1].curve ? entries[-1].curve : put_words(job, part->curve, SPLINE_WORDS);
            else if (job->params.as_z)
                entries->curve = put_words(job, vxm_family_curve(family, t), CURVE_WORDS);
        }
    }
}

static vxm_status make_model(vxm_owner *owner, voxelwise_job *job)
{
    const vxm_voxelwise_model *model = job->refit.families->study->voxelwise;
    voxelwise_params *params = &job->params;
    const int64_t parts = (int64_t)params->tests * params->parts_each;
    const int64_t curve_words = model->combining ? SPLINE_WORDS : params->as_z * CURVE_WORDS;
    params->basis_at = (int32_t)(parts * (int64_t)(sizeof(voxelwise_part) / sizeof(uint32_t)));
    params->shuffles_at = params->basis_at + params->subjects * params->width;
    VXM_NEW(owner, job->model, params->shuffles_at + (parts + 1) * curve_words);
    for (int64_t i = 0; i < params->subjects; i++) {
        for (int64_t k = 0; k < model->fixed_rank; k++)
            job->model[params->basis_at + i * params->width + k] =
                vxm_float_bits((float)model->fixed_basis[k * params->subjects + i]);
    }
    params->curve_at = model->combining ? put_words(job, model->curve, SPLINE_WORDS) : 0;
    put_parts(job, (voxelwise_part *)job->model);
    return VXM_OK;
}

static void fill_table(const vxm_node *node, int64_t batch, void *table)
{
    const voxelwise_job *job = node->work.state;
    memcpy(table, job->model, (size_t)job->params.shuffles_at * sizeof *job->model);
    vxm_fill_subjects_of_rows(&job->refit, batch, NULL, (int32_t *)table + job->params.shuffles_at);
}

static vxm_cpu_needs cpu_needs(const void *given)
{
    const voxelwise_params *params = given;
    const int64_t rows = params->rows + params->width + params->columns + params->subjects;
    return (vxm_cpu_needs){{256, 256, 1}, rows * VOXELWISE_BLOCK * (int64_t)sizeof(float) + params->subjects};
}

VXM_DECLARE_KERNEL(voxelwise);

vxm_status vxm_add_voxelwise(vxm_graph *graph, const vxm_refit *refit, bool as_z, vxm_node **maps)
{
    static const vxm_kernel kernel = {VXM_KERNEL(voxelwise, voxelwise_params), .cpu_needs = cpu_needs};
    const vxm_family *family = refit->families;
    const vxm_study *study = family->study;
    const vxm_voxelwise_model *model = study->voxelwise;
    const int64_t size = vxm_batch_size(refit, family);
    voxelwise_job *job;
    VXM_NEW(&graph->owner, job, 1);
    job->refit = *refit;
    job->params = (voxelwise_params){.subjects = study->subjects,
                                     .fixed_rank = model->fixed_rank,
                                     .width = (int32_t)vxm_round_up(model->fixed_rank, VOXELWISE_STEP),
                                     .columns = model->column_count,
                                     .tests = family->test_count,
                                     .parts_each = model->parts_each,
                                     .combining = (int32_t)model->combining,
                                     .as_z = as_z,
                                     .rows = model->rows,
                                     .triangle_row = model->triangle_row,
                                     .has_missing = model->most_missing > 0,
                                     .freedom = (float)(study->subjects - study->rank)};
    VXM_TRY(make_model(&graph->owner, job));
    const double each = 100 + study->subjects * (1.5 * job->params.width + 4.0 * model->column_count + 4);
    const vxm_work work = {"voxelwise models",
                           &kernel,
                           &job->params,
                           model->parts_each * each,
                           job,
                           .reads.need = vxm_need_whole_columns,
                           .constants = {(job->params.shuffles_at + size * study->subjects) * (int64_t)sizeof(uint32_t),
                                         .fill = fill_table}};
    const vxm_info info = {{study->support.count, size * family->test_count, 1, 1, refit->batches},
                           .type = VXM_FLOAT32};
    return vxm_add_map(graph, &work, (vxm_node *[]){refit->residuals->matrix, NULL}, &info, maps);
}
