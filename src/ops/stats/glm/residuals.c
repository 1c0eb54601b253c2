/* Fitting the design to blocks of voxels. Each voxel's sums run over the subjects in order, whatever its block. */
#include "ops/stats/glm/residuals.h"

#include "base/pool.h"
#include "math/algebra.h"
#include "ops/stats/glm/fit.cl"
#include "ops/stats/glm/fitting.h"

#include <math.h>

enum { BLOCK = VXM_FIT_BLOCK, ROWS_AHEAD = 6, CACHE_LINE = 64 };

typedef struct block {
    int64_t first;
    int count;
    vxm_fit_row *rows; /* as the matrix's */
    vxm_fit_row *projections;
    vxm_fit_row squares, residual_squares, differences;
    bool not_covered[BLOCK];
} block;

static int64_t workspace_rows(const vxm_residuals *all)
{
    const vxm_study *study = all->study;
    return study->voxelwise ? vxm_voxelwise_workspace_rows(study) : all->reader.info.size[VXM_Y] + study->rank;
}

int vxm_load_block(const vxm_fit_job *job, int64_t first, vxm_fit_row *rows)
{
    const vxm_type type = job->all->subjects->type;
    const int bytes = vxm_type_size(type), count = (int)VXM_MIN(job->strip.end[VXM_X] - first, BLOCK);
    const char *from = job->values + (first - job->strip.first[VXM_X]) * bytes;
    const int64_t stride = vxm_side(&job->strip, VXM_X) * bytes, volumes = job->strip.end[VXM_Y];
    for (int64_t i = 0; i < volumes; i++, from += stride) {
        for (int at = 0; at < count * bytes && i + ROWS_AHEAD < volumes; at += CACHE_LINE)
            __builtin_prefetch(from + ROWS_AHEAD * stride + at);
        vxm_to_doubles(count, type, from, rows[i]);
        for (int x = count; x < BLOCK; x++)
            rows[i][x] = 0;
    }
    return count;
}

static void describe_values(const vxm_study *study, block *b)
{
    for (int i = 0; i < study->subjects; i++) {
        const double *row = b->rows[i];
        for (int x = 0; x < BLOCK; x++) {
            b->squares[x] += row[x] * row[x];
            b->differences[x] += fabs(row[x] - b->rows[0][x]);
        }
    }
    for (int x = 0; x < b->count; x++)
        b->not_covered[x] = study->statuses[b->first + x] == VXM_NOT_COVERED;
}

/* Adds the sum of the rows, each times its weight. Half a block at a time, the sums stay in registers. */
static void add_rows(double *restrict sums, double sign, vxm_fit_row *rows, int count, const double *weights,
                     int64_t stride)
{
    enum { PART = BLOCK / 2 };
    for (int first = 0; first < BLOCK; first += PART) {
        double part[PART] = {0};
        for (int i = 0; i < count; i++) {
#pragma GCC unroll 16
            for (int x = 0; x < PART; x++)
                part[x] += weights[i * stride] * rows[i][first + x];
        }
        for (int x = 0; x < PART; x++)
            sums[first + x] += sign * part[x];
    }
}

static void fit(const vxm_residuals *all, block *b)
{
    const vxm_study *study = all->study;
    const int subjects = study->subjects;
    memset(b->rows + subjects, 0, (size_t)(workspace_rows(all) - subjects) * sizeof(vxm_fit_row));
    for (int64_t k = 0; k < study->rank; k++)
        add_rows(b->projections[k], 1, b->rows, subjects, study->basis + k * subjects, 1);
    for (int i = 0; i < subjects; i++) {
        add_rows(b->rows[i], -1, b->projections, study->rank, study->basis + i, subjects);
        for (int x = 0; x < BLOCK; x++)
            b->residual_squares[x] += b->rows[i][x] * b->rows[i][x];
    }
    for (int64_t j = 0; j < all->effects; j++)
        add_rows(b->rows[subjects + j], 1, b->projections, study->rank, all->weights + j * study->rank, 1);
}

static vxm_voxel_status status_of(const block *b, int x)
{
    if (!isfinite(b->squares[x]))
        return VXM_NOT_FINITE;
    if (b->differences[x] == 0)
        return VXM_CONSTANT;
    if (b->not_covered[x])
        return VXM_NOT_COVERED;
    return b->residual_squares[x] > VXM_PERFECT_SHARE * b->squares[x] ? VXM_TESTED : VXM_PERFECT_FIT;
}

/* Zeros that were stored as scaled integers may read as another value, and show as runs of one fraction. */
static bool has_flat_run(const double *row, int count)
{
    for (const double *at = row; at + 2 < row + count; at += 2) {
        if (at[0] == at[1] && at[0] == at[2] && at[0] != floor(at[0]))
            return true;
    }
    return false;
}

vxm_status vxm_watch_for_zeros(vxm_residuals *all, vxm_fit_row *rows, int row_count, int voxels)
{
    vxm_fit_row zeros = {0}, differences = {0};
    bool flat = false;
    if (all->study->zeros == VXM_ZEROS_DATA || all->study->coverage.known)
        return VXM_OK;
    for (int i = 0; i < row_count; i++) {
        flat = flat || has_flat_run(rows[i], voxels);
        for (int x = 0; x < BLOCK; x++) {
            zeros[x] += rows[i][x] == 0 ? 1.0 : 0.0;
            differences[x] += fabs(rows[i][x] - rows[0][x]);
        }
    }
    for (int x = 0; x < voxels; x++) {
        if ((flat || zeros[x] > 0) && differences[x] != 0) {
            vxm_atomic_max(&all->met_zeros, 1);
            return VXM_FAIL(all->matrix->graph->runtime, VXM_ERROR_INPUT, "a voxel is 0 in some subjects only");
        }
    }
    return VXM_OK;
}

static void normalise(const vxm_residuals *all, block *b)
{
    const int subjects = all->study->subjects;
    double *deviations = b->rows[subjects + all->effects];
    vxm_fit_row scales;
    for (int x = 0; x < BLOCK; x++) {
        const bool tested = status_of(b, x) == VXM_TESTED;
        deviations[x] = tested ? sqrt(b->residual_squares[x] / (subjects - all->study->rank)) : NAN;
        scales[x] = 1 / deviations[x];
    }
    for (int i = 0; i < subjects + all->effects; i++) {
        const double left_out = i < subjects ? 0 : NAN;
        for (int x = 0; x < BLOCK; x++) {
            const double scaled = b->rows[i][x] * scales[x];
            b->rows[i][x] = scaled == scaled ? scaled : left_out;
        }
    }
}

/* From the effects as kernels see them, so that a shuffle that ties with the identity gets the same bits. */
static float observed_statistic(const vxm_test *test, vxm_fit_row *effects, int x)
{
    float squares = 0;
    for (int j = 0; j < test->rank; j++)
        squares = vxm_fma((float)effects[j][x], (float)effects[j][x], squares);
    const float size = test->rank == 1 ? (float)effects[0][x] : vxm_sqrt(squares);
    return test->is_f ? f_of_size(size, test->rank) : size;
}

static void observe(vxm_residuals *all, const block *b)
{
    const vxm_study *study = all->study;
    vxm_fit_row *effects = b->rows + study->subjects;
    for (int x = 0; x < b->count; x++) {
        const int64_t voxel = b->first + x;
        const double deviation = effects[all->effects][x];
        study->statuses[voxel] = (uint8_t)status_of(b, x);
        if (study->statuses[voxel] != VXM_TESTED)
            continue;
        vxm_atomic_max(&all->largest_deviation, vxm_float_bits((float)deviation));
        for (int t = 0; t < study->test_count; t++)
            study->tests[t].statistic[voxel] = observed_statistic(&study->tests[t], effects + all->first_effects[t], x);
        for (int k = 0; k < study->rank && study->wants_fit; k++)
            study->projections[k * study->support.count + voxel] = (float)b->projections[k][x];
        if (study->wants_fit)
            study->variance[voxel] = (float)(deviation * deviation);
    }
}

static vxm_status fit_block(void *state, int64_t index, int worker)
{
    const vxm_fit_job *job = state;
    vxm_residuals *all = job->all;
    const vxm_box *box = job->box;
    block b = {.first = job->strip.first[VXM_X] + index * BLOCK,
               .rows = job->workspaces + worker * workspace_rows(all)};
    b.count = vxm_load_block(job, b.first, b.rows);
    b.projections = b.rows + all->reader.info.size[VXM_Y];
    describe_values(all->study, &b);
    VXM_TRY(vxm_watch_for_zeros(all, b.rows, all->study->subjects, b.count));
    fit(all, &b);
    normalise(all, &b);
    if (!all->observed)
        observe(all, &b);
    float *to = job->to + (b.first - box->first[VXM_X]);
    for (int64_t y = box->first[VXM_Y]; y < box->end[VXM_Y]; y++, to += vxm_side(box, VXM_X)) {
        for (int x = 0; x < b.count; x++)
            to[x] = (float)b.rows[y][x];
    }
    return VXM_OK;
}

/* The values are read into the result where it has room for them: a block overwrites only its own. A box of few rows
 * still needs all subjects, and so goes in strips that hold no more than it does. */
static vxm_status fit_box(vxm_owner *owner, vxm_residuals *all, const vxm_box *box, void *to)
{
    const int bytes = vxm_type_size(all->subjects->type), subjects = vxm_study_volumes(all->study);
    const int64_t width = VXM_MAX(VXM_MIN(vxm_box_voxels(box) / subjects, vxm_side(box, VXM_X)), 1);
    vxm_fit_job job = {all, box, {.end = {0, subjects, 1, 1, 1}}, to, .to = to};
    if (bytes != sizeof(float) || vxm_side(box, VXM_Y) < subjects)
        VXM_NEW(owner, job.values, width * subjects * bytes);
    VXM_NEW(owner, job.workspaces, owner->runtime->threads * workspace_rows(all));
    for (int64_t first = box->first[VXM_X]; first < box->end[VXM_X]; first += width) {
        job.strip.first[VXM_X] = first;
        job.strip.end[VXM_X] = VXM_MIN(first + width, box->end[VXM_X]);
        VXM_TRY(vxm_store_read(owner->runtime, all->subjects, &job.strip, job.values));
        VXM_TRY(vxm_parallel(owner->runtime, vxm_divide_up(vxm_side(&job.strip, VXM_X), BLOCK),
                             all->study->voxelwise ? vxm_fit_voxelwise_block : fit_block, &job));
    }
    return VXM_OK;
}

static vxm_status read_matrix(vxm_reader *reader, const vxm_box *box, void *to)
{
    vxm_residuals *all = reader->state;
    vxm_owner owner = {.runtime = all->matrix->graph->runtime};
    const vxm_status status = fit_box(&owner, all, box, to);
    vxm_empty(&owner);
    return status;
}

static vxm_status weigh_effects(vxm_owner *owner, vxm_residuals *all)
{
    const vxm_study *study = all->study;
    const int64_t subjects = study->subjects;
    VXM_NEW(owner, all->first_effects, study->test_count);
    for (int t = 0; t < study->test_count; t++) {
        all->first_effects[t] = all->effects;
        all->effects += study->tests[t].rank;
    }
    VXM_NEW(owner, all->weights, (int64_t)all->effects * study->rank);
    double *weight = all->weights;
    for (const vxm_test *test = study->tests; test < study->tests + study->test_count; test++) {
        for (int j = 0; j < test->rank; j++) {
            for (int k = 0; k < study->rank; k++)
                *weight++ = vxm_dot(study->subjects, test->effect + j * subjects, study->basis + k * subjects);
        }
    }
    return VXM_OK;
}

vxm_status vxm_add_residuals(vxm_graph *graph, vxm_study *study, const vxm_store *subjects, vxm_residuals **residuals)
{
    vxm_residuals *all;
    VXM_NEW(&graph->owner, all, 1);
    *all = (vxm_residuals){.study = study, .subjects = subjects};
    VXM_TRY(weigh_effects(&graph->owner, all));
    const int64_t rows = study->voxelwise ? study->voxelwise->rows : study->subjects + all->effects + 1;
    const int bytes = vxm_type_size(subjects->type);
    all->reader = (vxm_reader){.info = {{study->support.count, rows, 1, 1, 1}, .type = VXM_FLOAT32},
                               .name = vxm_node_origin(study->sources[0]),
                               .read = read_matrix,
                               .state = all};
    all->reader.access =
        (vxm_access){.chunk = {1, rows, 1},
                     .by_rows = subjects->place != VXM_IN_RAM,
                     .seconds_per_byte = 1e-9 + (study->voxelwise ? 1e-9 : 1e-10) * study->rank,
                     .workspace_bytes = subjects->access.workspace_bytes +
                                        (graph->runtime->threads * workspace_rows(all) + vxm_divide_up(rows, BLOCK)) *
                                            (int64_t)sizeof(vxm_fit_row),
                     .box_copies = (int)vxm_divide_up(bytes, sizeof(float))};
    const vxm_store store = vxm_store_of_reader(&all->reader);
    *residuals = all;
    return vxm_add_source(graph, &all->reader.info, &store, &all->matrix);
}
