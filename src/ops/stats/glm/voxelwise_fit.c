/* Fitting a design of its own to each voxel, by Gram-Schmidt. A missing subject's row of the design is zeros. */
#include "ops/stats/glm/fitting.h"

#include <math.h>
#include <string.h>

#define LEAST_NEW_SHARE 1e-6 /* of a column's length; less is the rounding of a float32 image */
#define ESTIMABLE 1e-4
#define EACH_VOXEL for (int x = 0; x < VXM_FIT_BLOCK; x++)

typedef struct block {
    const vxm_fit_job *job;
    const vxm_study *study;
    const vxm_voxelwise_model *model;
    int64_t first, subjects, width;
    int count;
    vxm_fit_row *images;  /* a column for each modality, which becomes its residuals, and for each regressor */
    vxm_fit_row *present; /* 1 or 0 for each subject */
    vxm_fit_row *basis;   /* orthonormal columns, or zeros for one that follows from those before it */
    vxm_fit_row *spare;   /* a column */
    vxm_fit_row *makeup;  /* for each of those, the weights of the design's columns in it, before it is scaled */
    vxm_fit_row *scales;  /* 0 for a column of zeros */
    vxm_fit_row *lengths; /* of the design's columns */
    vxm_fit_row *along;   /* for each modality, its projections and then its residuals' sum of squares */
    vxm_fit_row *weights; /* of the basis in each effect */
    vxm_fit_row freedom;
    uint8_t statuses[VXM_FIT_BLOCK];
} block;

int64_t vxm_voxelwise_workspace_rows(const vxm_study *study)
{
    const vxm_voxelwise_model *model = study->voxelwise;
    const int64_t width = vxm_voxelwise_width(model);
    return vxm_study_volumes(study) + (width + 2) * study->subjects + 2 * width * (width + 1) +
           model->modalities * (width + 1);
}

static void lay_out(block *b, vxm_fit_row *rows)
{
    b->images = rows;
    b->present = b->images + vxm_study_volumes(b->study);
    b->basis = b->present + b->subjects;
    b->spare = b->basis + b->width * b->subjects;
    b->makeup = b->spare + b->subjects;
    b->weights = b->makeup + b->width * b->width;
    b->scales = b->weights + b->width * b->width;
    b->lengths = b->scales + b->width;
    b->along = b->lengths + b->width;
}

/* Half a block at a time, the sums stay in registers. */
static void dot(int64_t count, vxm_fit_row *one, vxm_fit_row *other, double *sums)
{
    enum { PART = VXM_FIT_BLOCK / 2 };
    for (int first = 0; first < VXM_FIT_BLOCK; first += PART) {
        double part[PART] = {0};
        for (int64_t i = 0; i < count; i++) {
#pragma GCC unroll 16
            for (int x = 0; x < PART; x++)
                part[x] += one[i][first + x] * other[i][first + x];
        }
        memcpy(sums + first, part, sizeof part);
    }
}

static void add_scaled(int64_t count, vxm_fit_row *restrict to, double sign, const double *restrict factors,
                       vxm_fit_row *restrict from)
{
    for (int64_t i = 0; i < count; i++) {
        EACH_VOXEL
            to[i][x] += sign * factors[x] * from[i][x];
    }
}

static void scale(int64_t count, vxm_fit_row *restrict rows, const double *restrict factors)
{
    for (int64_t i = 0; i < count; i++) {
        EACH_VOXEL
            rows[i][x] *= factors[x];
    }
}

static void leave_out(block *b, int x, vxm_voxel_status status)
{
    b->statuses[x] = b->statuses[x] == VXM_TESTED ? (uint8_t)status : b->statuses[x];
}

/* A subject that lacks a voxel in one image is left out of all. */
static void find_present(block *b)
{
    const vxm_voxelwise_model *model = b->model;
    const uint8_t *statuses = model->most_missing ? model->uncovered : b->study->statuses;
    vxm_fit_row uncovered = {0}, zeros = {0};
    for (int x = 0; x < b->count; x++)
        uncovered[x] = statuses[b->first + x] == VXM_NOT_COVERED;
    for (int64_t i = 0; i < b->subjects; i++) {
        double *present = b->present[i];
        EACH_VOXEL
            present[x] = 1;
        for (int image = 0; image < model->modalities + model->regressors; image++) {
            const double *values = b->images[image * b->subjects + i], is_data = image < model->modalities;
            const double excludes = !is_data && model->excludes[image - model->modalities];
            EACH_VOXEL {
                const double outside = values[x] == 0 ? uncovered[x] * is_data : 0;
                zeros[x] += outside;
                present[x] *= values[x] - values[x] == 0 ? 1 - (values[x] == 0 ? outside : excludes) : 0;
            }
        }
        for (int image = 0; image < model->modalities + model->regressors; image++) {
            double *values = b->images[image * b->subjects + i];
            EACH_VOXEL
                values[x] = present[x] != 0 ? values[x] : 0;
        }
    }
    dot(b->subjects, b->present, b->present, b->freedom);
    EACH_VOXEL {
        if ((double)b->subjects - b->freedom[x] > model->most_missing || (uncovered[x] && !zeros[x]))
            leave_out(b, x, uncovered[x] ? VXM_NOT_COVERED : VXM_NOT_FINITE);
    }
}

/* While `freedom` counts the subjects. */
static void load_column(block *b, int k, vxm_fit_row *column)
{
    const vxm_voxelwise_model *model = b->model;
    for (int64_t i = 0; i < b->subjects && k < model->fixed_rank; i++) {
        const double value = model->fixed_basis[k * b->subjects + i];
        EACH_VOXEL
            column[i][x] = model->most_missing ? value * b->present[i][x] : value;
    }
    EACH_VOXEL
        b->lengths[k][x] = 1;
    if (k < model->fixed_rank)
        return;
    const vxm_voxelwise_column *own = &model->columns[k - model->fixed_rank];
    vxm_fit_row *image = b->images + (model->modalities + own->regressor) * b->subjects, means = {0}, squares = {0};
    if (model->centred)
        dot(b->subjects, image, b->present, means);
    EACH_VOXEL
        means[x] /= fmax(b->freedom[x], 1);
    for (int64_t i = 0; i < b->subjects; i++) {
        const double factor = own->factors[i] * (model->weights ? model->weights[i] : 1);
        EACH_VOXEL {
            column[i][x] = (image[i][x] - means[x]) * factor * b->present[i][x];
            squares[x] += image[i][x] * factor * (image[i][x] * factor);
        }
    }
    EACH_VOXEL
        b->lengths[k][x] = sqrt(squares[x]);
}

/* A second pass removes the first one's rounding. With all subjects, the fixed columns are orthonormal as they are. */
static void add_to_basis(block *b, int k)
{
    vxm_fit_row *column = b->basis + k * b->subjects, *makeup = b->makeup + k * b->width, along;
    const bool is_ready = k < b->model->fixed_rank && !b->model->most_missing;
    load_column(b, k, column);
    memset(makeup, 0, (size_t)b->width * sizeof *makeup);
    EACH_VOXEL
        makeup[k][x] = b->scales[k][x] = 1;
    if (is_ready)
        return;
    for (int i = 0; i < 2 * k; i++) {
        const int j = i % k;
        dot(b->subjects, b->basis + j * b->subjects, column, along);
        add_scaled(b->subjects, column, -1, along, b->basis + j * b->subjects);
        scale(1, &along, b->scales[j]);
        add_scaled(j + 1, makeup, -1, along, b->makeup + j * b->width);
    }
    dot(b->subjects, column, column, along);
    EACH_VOXEL
        b->scales[k][x] = sqrt(along[x]) > LEAST_NEW_SHARE * b->lengths[k][x] ? 1 / sqrt(along[x]) : 0;
    scale(b->subjects, column, b->scales[k]);
}

static void fit_modality(block *b, int modality)
{
    vxm_fit_row *data = b->images + modality * b->subjects, *along = b->along + modality * (b->width + 1);
    vxm_fit_row squares, low, high;
    EACH_VOXEL
        high[x] = -(low[x] = INFINITY);
    for (int64_t i = 0; i < b->subjects; i++) {
        EACH_VOXEL {
            const double value = b->present[i][x] != 0 ? data[i][x] : NAN;
            low[x] = value < low[x] ? value : low[x];
            high[x] = value > high[x] ? value : high[x];
        }
        for (int x = 0; x < VXM_FIT_BLOCK && b->model->weights; x++)
            data[i][x] *= b->model->weights[i];
    }
    dot(b->subjects, data, data, squares);
    for (int k = 0; k < b->width; k++) {
        dot(b->subjects, b->basis + k * b->subjects, data, along[k]);
        add_scaled(b->subjects, data, -1, along[k], b->basis + k * b->subjects);
    }
    dot(b->subjects, data, data, along[b->width]);
    EACH_VOXEL {
        if (low[x] == high[x])
            leave_out(b, x, VXM_CONSTANT);
        if (b->freedom[x] < 1 || !(along[b->width][x] > VXM_PERFECT_SHARE * squares[x]))
            leave_out(b, x, VXM_PERFECT_FIT);
    }
}

/* The weights of the basis that give a contrast's value. It is `unknown` where it weighs a column that is lost. */
static void weigh(const block *b, const double *contrast, vxm_fit_row *weights, bool *unknown)
{
    vxm_fit_row lost = {0}, squares;
    for (int k = 0; k < b->width; k++) {
        vxm_fit_row sum = {0};
        for (int j = 0; j <= k; j++) {
            EACH_VOXEL
                sum[x] += contrast[j] * b->makeup[k * b->width + j][x];
        }
        EACH_VOXEL {
            weights[k][x] = sum[x] * b->scales[k][x];
            lost[x] += b->scales[k][x] == 0 && sum[x] != 0 ? fabs(sum[x]) / b->lengths[k][x] : 0;
        }
    }
    dot(b->width, weights, weights, squares);
    EACH_VOXEL
        unknown[x] = !(lost[x] < ESTIMABLE * sqrt(squares[x]));
}

static void find_effects(block *b, const vxm_partial_test *part)
{
    for (int j = 0; j < part->rank; j++) {
        vxm_fit_row *weights = b->weights + j * b->width, along;
        bool unknown[VXM_FIT_BLOCK];
        weigh(b, part->contrasts + j * b->width, weights, unknown);
        for (int i = 0; i < 2 * j; i++) {
            dot(b->width, b->weights + i % j * b->width, weights, along);
            add_scaled(b->width, weights, -1, along, b->weights + i % j * b->width);
        }
        dot(b->width, weights, weights, along);
        EACH_VOXEL {
            along[x] = 1 / sqrt(along[x]);
            if (unknown[x] || !isfinite(along[x]))
                leave_out(b, x, VXM_NOT_ESTIMABLE);
        }
        scale(b->width, weights, along);
    }
}

/* A voxel that is left out gets zeros. */
static void store(const block *b, int64_t first_row, int64_t count, vxm_fit_row *rows)
{
    const vxm_box *box = b->job->box;
    const int64_t end = VXM_MIN(first_row + count, box->end[VXM_Y]);
    for (int64_t y = VXM_MAX(first_row, box->first[VXM_Y]); y < end; y++) {
        float *to = b->job->to + (y - box->first[VXM_Y]) * vxm_side(box, VXM_X) + b->first - box->first[VXM_X];
        for (int x = 0; x < b->count; x++)
            to[x] = b->statuses[x] == VXM_TESTED ? (float)rows[y - first_row][x] : 0;
    }
}

static void observe(const block *b, float *map, const double *values)
{
    for (int x = 0; x < b->count && !b->job->all->observed; x++)
        map[b->first + x] = b->statuses[x] == VXM_TESTED ? (float)values[x] : 0;
}

static void store_part(block *b, const vxm_partial_test *part)
{
    vxm_fit_row *along = b->along + part->modality * (b->width + 1), effect = {0}, squares = {0}, factors;
    find_effects(b, part);
    memcpy(b->spare, b->images + part->modality * b->subjects, (size_t)b->subjects * sizeof *b->spare);
    for (int j = 0; j < part->rank; j++) {
        dot(b->width, b->weights + j * b->width, along, effect);
        for (int k = 0; k < b->width; k++) {
            EACH_VOXEL
                factors[x] = effect[x] * b->weights[j * b->width + k][x];
            add_scaled(b->subjects, b->spare, 1, factors, b->basis + k * b->subjects);
        }
        EACH_VOXEL
            squares[x] += effect[x] * effect[x];
    }
    EACH_VOXEL {
        const double variance = along[b->width][x] / b->freedom[x];
        factors[x] = 1 / sqrt(along[b->width][x] + squares[x]);
        effect[x] = part->is_f ? squares[x] / part->rank / variance : effect[x] / sqrt(variance);
    }
    for (int64_t i = 0; i < b->subjects; i++) {
        EACH_VOXEL
            b->spare[i][x] = b->present[i][x] != 0 ? b->spare[i][x] * factors[x] : NAN;
    }
    store(b, part->first_row, b->subjects, b->spare);
    store(b, part->first_row + b->subjects, part->rank * b->width, b->weights);
    observe(b, part->statistic, effect);
}

/* A column that follows from those before it gets the parameter 0. */
static void observe_fit(block *b)
{
    const vxm_voxelwise_model *model = b->model;
    const int64_t voxels = b->study->support.count;
    vxm_fit_row variance, values;
    EACH_VOXEL
        variance[x] = b->along[b->width][x] / b->freedom[x];
    observe(b, b->study->variance, variance);
    for (int i = 0; i < model->parameter_count + model->contrast_count; i++) {
        bool unknown[VXM_FIT_BLOCK];
        weigh(b, model->estimated + i * b->width, b->weights, unknown);
        dot(b->width, b->weights, b->along, values);
        observe(b, model->estimates + i * voxels, values);
        dot(b->width, b->weights, b->weights, values);
        scale(1, &values, variance);
        if (i >= model->parameter_count)
            observe(b, model->estimates + (i + model->contrast_count) * voxels, values);
    }
}

static void store_design(block *b)
{
    const vxm_voxelwise_model *model = b->model;
    store(b, 0, 1, &b->freedom);
    store(b, 1, model->column_count * b->subjects, b->basis + model->fixed_rank * b->subjects);
    for (int k = 0; k < model->fixed_rank && model->most_missing; k++) {
        memcpy(b->weights, b->makeup + k * b->width, (size_t)(k + 1) * sizeof *b->weights);
        scale(k + 1, b->weights, b->scales[k]);
        store(b, model->triangle_row + k * (k + 1) / 2, k + 1, b->weights);
    }
    observe(b, model->freedom, b->freedom);
}

vxm_status vxm_fit_voxelwise_block(void *state, int64_t index, int worker)
{
    const vxm_fit_job *job = state;
    const vxm_study *study = job->all->study;
    const vxm_voxelwise_model *model = study->voxelwise;
    const int parts = study->test_count * model->parts_each;
    block b = {job,
               study,
               model,
               job->strip.first[VXM_X] + index * VXM_FIT_BLOCK,
               study->subjects,
               .width = vxm_voxelwise_width(model)};
    lay_out(&b, job->workspaces + worker * vxm_voxelwise_workspace_rows(study));
    b.count = vxm_load_block(job, b.first, b.images);
    VXM_TRY(vxm_watch_for_zeros(job->all, b.images, model->modalities * study->subjects, b.count));
    find_present(&b);
    for (int k = 0; k < b.width; k++)
        add_to_basis(&b, k);
    for (int k = 0; k < b.width; k++) {
        EACH_VOXEL
            b.freedom[x] -= b.scales[k][x] != 0;
    }
    for (int modality = 0; modality < model->modalities; modality++)
        fit_modality(&b, modality);
    for (int i = 0; i < parts; i++) /* so that all statuses are known */
        find_effects(&b, &model->parts[i]);
    for (int i = 0; i < parts; i++)
        store_part(&b, &model->parts[i]);
    store_design(&b);
    if (study->wants_fit)
        observe_fit(&b);
    if (!job->all->observed)
        memcpy(study->statuses + b.first, b.statuses, (size_t)b.count);
    return VXM_OK;
}
