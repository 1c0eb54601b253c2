/* Variance groups: as the user gives them, or found where groups differ plainly and to a test's harm. */
#include "base/elementary.h"
#include "math/distributions.h"
#include "ops/stats/inference/welch_layout.cl"
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <string.h>

#define MISJUDGED 1.1
#define LEAST_VARIANCE 1e-4 /* of the pooled one */
#define PLAINLY 4           /* standard errors */
#define LEAST_FREEDOM 0.5   /* of a group's residuals */
enum { MOST_CODES = 3, FEWEST_IN_GROUP = 4, FEWEST_VOXELS = 16, MOST_VOXELS = 2048, MOST_VALUES = 1 << 18 };

/* A subject's share of the residuals' degrees of freedom. */
static double freedom_of(const vxm_study *study, int subject)
{
    double left = 1;
    for (int64_t k = 0; k < study->rank; k++)
        left -= vxm_square(study->basis[k * study->subjects + subject]);
    return left;
}

/* Numbers the classes of the labels from 0. Returns how many there are. */
static int number_groups(const int *labels, int subjects, int *groups)
{
    int count = 0;
    for (int i = 0; i < subjects; i++)
        groups[i] = labels[i] == i ? count++ : groups[labels[i]];
    return count;
}

/* Clusters are then formed of z, so a threshold keeps its p-value. */
static void take_groups(vxm_analysis *a, const int *groups, int count)
{
    vxm_study *study = &a->study;
    study->groups = groups;
    study->group_count = count;
    a->revised = a->unequal_variances = true;
    for (vxm_test *test = study->tests; test < study->tests + study->test_count; test++) {
        for (vxm_inference kind = VXM_BY_EXTENT; kind <= VXM_BY_MASS; kind++) {
            double *threshold = &test->scoring[kind].threshold;
            const int freedom = study->subjects - study->rank;
            if (test->infers[kind])
                *threshold = fmax(
                    test->is_f ? vxm_f_to_z(*threshold, test->rank, freedom) : vxm_t_to_z(*threshold, freedom), 0.1);
        }
    }
}

vxm_status vxm_read_variance_groups(vxm_analysis *a)
{
    const vxm_study *study = &a->study;
    double freedom[WELCH_MOST_GROUPS] = {0};
    int *labels, *groups;
    if (!a->options.variance_groups.path)
        return VXM_OK;
    VXM_TRY(vxm_read_labels(a, a->options.variance_groups, &a->variance_groups, &labels));
    VXM_NEW(&a->owner, groups, study->subjects);
    const int count = number_groups(labels, study->subjects, groups);
    if (count > WELCH_MOST_GROUPS || study->rank > WELCH_MOST_RANK)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "there are %d variance groups and the design has rank %d, but the limits are then %d and %d",
                        count, study->rank, WELCH_MOST_GROUPS, WELCH_MOST_RANK);
    for (int i = 0; i < study->subjects; i++)
        freedom[groups[i]] += freedom_of(study, i);
    for (int i = 0; i < study->subjects; i++) {
        if (freedom[groups[i]] < LEAST_FREEDOM)
            return VXM_FAIL(
                a->runtime, VXM_ERROR_INPUT,
                "in %s, the group of subject %d is too small to have a variance of its own. Merge it with another",
                a->variance_groups.path, i + 1);
    }
    if (count > 1)
        take_groups(a, groups, count);
    return VXM_OK;
}

/* ---- Finding them ---- */

/* Voxels of the plane that has the support's middle one, and no more than a row of `values` holds. */
static vxm_status sample_subjects(vxm_owner *owner, const vxm_study *study, int modality, float **values,
                                  int64_t *count)
{
    const vxm_support *support = &study->support;
    const int64_t width = support->size[0], middle = support->voxels[support->count / 2] / width;
    const int64_t z = middle / support->size[1], rows = VXM_MAX(MOST_VALUES / 2 / width, 1);
    vxm_box box = {{0, VXM_MAX(middle % support->size[1] - rows, 0), z},
                   {width, VXM_MIN(middle % support->size[1] + rows, support->size[1]), z + 1, 1, 1}};
    const int64_t start = (z * support->size[1] + box.first[VXM_Y]) * width, first = vxm_support_place(support, start);
    const int64_t held = vxm_support_place(support, start + vxm_box_voxels(&box)) - first;
    float *plane;
    *count = VXM_MIN(VXM_MIN(held, MOST_VOXELS), VXM_MAX(MOST_VALUES / study->subjects, 4 * FEWEST_VOXELS));
    VXM_NEW(owner, plane, vxm_box_voxels(&box));
    VXM_NEW(owner, *values, *count * study->subjects);
    for (int64_t source = 0, subject = (int64_t)-modality * study->subjects; subject < study->subjects; source++) {
        const vxm_info *info = &study->sources[source]->info;
        for (int64_t frame = 0; frame < vxm_info_frames(info); frame++, subject++) {
            if (subject < 0)
                continue;
            box.end[VXM_C] = 1 + (box.first[VXM_C] = frame % info->size[VXM_C]);
            box.end[VXM_T] = 1 + (box.first[VXM_T] = frame / info->size[VXM_C]);
            VXM_TRY(vxm_job_read(study->sources[source], &box, plane, VXM_FLOAT32));
            for (int64_t i = 0; i < *count; i++)
                (*values)[i * study->subjects + subject] = plane[support->voxels[first + i * held / *count] - start];
        }
    }
    return VXM_OK;
}

/* Each subject's mean share of a voxel's residual squares, over its share of the freedom. A voxel with a 0 may be
 * outside a field of view. */
static vxm_status measure_noise(vxm_owner *owner, const vxm_study *study, int modality, double *noise, int64_t *voxels)
{
    const int subjects = study->subjects;
    double *residuals;
    float *values;
    int64_t count;
    VXM_NEW(owner, residuals, subjects);
    VXM_TRY(sample_subjects(owner, study, modality, &values, &count));
    for (const float *voxel = values; voxel < values + count * subjects; voxel += subjects) {
        bool covered = true;
        for (int i = 0; i < subjects; i++) {
            residuals[i] = voxel[i];
            covered &= voxel[i] != 0;
        }
        const double all = vxm_dot(subjects, residuals, residuals);
        for (const double *column = study->basis; column < study->basis + (int64_t)study->rank * subjects;
             column += subjects) {
            const double along = vxm_dot(subjects, column, residuals);
            for (int i = 0; i < subjects; i++)
                residuals[i] -= along * column[i];
        }
        const double squares = vxm_dot(subjects, residuals, residuals);
        if (!covered || !(squares > 1e-12 * all))
            continue;
        ++*voxels;
        for (int i = 0; i < subjects; i++)
            noise[i] += vxm_square(residuals[i]) / squares;
    }
    return VXM_OK;
}

typedef struct candidate {
    int count, *groups;
    double freedom[WELCH_MOST_GROUPS], variances[WELCH_MOST_GROUPS];
} candidate;

static bool is_usable(const vxm_study *study, const int *labels, candidate *c)
{
    int sizes[WELCH_MOST_GROUPS] = {0};
    *c = (candidate){number_groups(labels, study->subjects, c->groups), .groups = c->groups};
    bool usable = c->count > 1 && c->count <= WELCH_MOST_GROUPS;
    for (int i = 0; i < study->subjects && usable; i++) {
        sizes[c->groups[i]]++;
        c->freedom[c->groups[i]] += freedom_of(study, i);
    }
    for (int g = 0; g < c->count && usable; g++)
        usable = sizes[g] >= FEWEST_IN_GROUP && c->freedom[g] >= 2;
    return usable;
}

/* The largest factor by which a pooled variance misjudges that of an effect whose subjects are permuted. */
static double misjudgement(const vxm_analysis *a, const candidate *c, const double *variances)
{
    const vxm_study *study = &a->study;
    const double pooled = vxm_dot(c->count, c->freedom, variances) / (study->subjects - study->rank);
    double worst = 1;
    for (int t = 0; t < study->test_count; t++) {
        const vxm_test *test = &study->tests[t];
        for (int64_t k = 0; k < test->rank && !a->named_tests[t].flips && memchr(test->infers, true, VXM_INFERENCES);
             k++) {
            double own = 0;
            for (int i = 0; i < study->subjects; i++)
                own += vxm_square(test->effect[k * study->subjects + i]) * variances[c->groups[i]];
            worst = fmax(worst, fmax(own / pooled, pooled / own));
        }
    }
    return worst;
}

/* In a balanced design no variances matter, and no voxel need be read. */
static bool may_matter(const vxm_analysis *a, const candidate *c)
{
    bool matters = false;
    for (int noisy = 0; noisy < c->count; noisy++) {
        double variances[WELCH_MOST_GROUPS];
        for (int g = 0; g < c->count; g++)
            variances[g] = g == noisy ? 10 : 1;
        matters |= misjudgement(a, c, variances) > MISJUDGED;
    }
    return matters;
}

static void find_variances(const vxm_study *study, const double *noise, candidate *c)
{
    memset(c->variances, 0, sizeof c->variances);
    for (int i = 0; i < study->subjects; i++)
        c->variances[c->groups[i]] += noise[i] / c->freedom[c->groups[i]];
}

/* Of the noisiest group's variance to the quietest one's; or 1 if that does no harm, or may be chance. */
static double harmful_ratio(const vxm_analysis *a, candidate *c, const double *noise)
{
    const vxm_study *study = &a->study;
    double *variances = c->variances, spread = 0;
    int low = 0, high = 0;
    find_variances(study, noise, c);
    for (int i = 0; i < study->subjects; i++)
        spread +=
            vxm_square(noise[i] / variances[c->groups[i]] - freedom_of(study, i)) / (study->subjects - study->rank);
    for (int g = 0; g < c->count; g++) {
        low = variances[g] < variances[low] ? g : low;
        high = variances[g] > variances[high] ? g : high;
    }
    const double ratio = variances[high] / variances[low];
    const bool plain = vxm_log(ratio) > PLAINLY * sqrt(spread / c->freedom[low] + spread / c->freedom[high]);
    return plain && misjudgement(a, c, variances) > MISJUDGED ? ratio : 1;
}

/* Splits the labels by a column of the design, if it has as few values as one that codes a factor. */
static vxm_status split_by_factor(const vxm_analysis *a, int column, int *spare, int *labels)
{
    const vxm_design *design = &a->design;
    memset(spare, 0, (size_t)design->rows * sizeof *spare);
    VXM_TRY(vxm_split_labels(a->runtime, design->rows, design->values + column, design->columns, 0, spare));
    return number_groups(spare, design->rows, spare) > MOST_CODES
               ? VXM_OK
               : vxm_split_labels(a->runtime, design->rows, design->values + column, design->columns, 0, labels);
}

/* In turn: the cells of all factors, the classes of each test, and those of each column. */
static vxm_status label_candidate(const vxm_analysis *a, int index, int *spare, int *labels)
{
    const int tests = a->study.test_count;
    memset(labels, 0, (size_t)a->study.subjects * sizeof *labels);
    for (int column = 0; column < a->design.columns && index == 0; column++)
        VXM_TRY(split_by_factor(a, column, spare, labels));
    if (index > 0 && index <= tests)
        memcpy(labels, a->named_tests[index - 1].labels, (size_t)a->study.subjects * sizeof *labels);
    return index > tests ? split_by_factor(a, index - tests - 1, spare, labels) : VXM_OK;
}

static int modalities_of(const vxm_study *study)
{
    return vxm_study_data_volumes(study) / study->subjects;
}

/* A voxelwise model has no v and G. It takes the groups' mean variances as known, and sign flips allow for the rest.
 * Modalities share one design, and so the geometric mean of their weights. */
static vxm_status weigh_by_groups(vxm_analysis *a, vxm_owner *owner, candidate *c)
{
    const vxm_study *study = &a->study;
    double *weights, *noise;
    a->unequal_variances = true;
    VXM_NEW(&a->owner, weights, study->subjects);
    for (int modality = 0; modality < modalities_of(study); modality++) {
        int64_t voxels = 0;
        vxm_empty(owner);
        VXM_NEW(owner, noise, study->subjects);
        VXM_TRY(measure_noise(owner, study, modality, noise, &voxels));
        find_variances(study, noise, c);
        const double pooled = vxm_dot(c->count, c->freedom, c->variances) / (study->subjects - study->rank);
        for (int i = 0; i < study->subjects && voxels >= FEWEST_VOXELS; i++)
            weights[i] += vxm_log(fmax(c->variances[c->groups[i]] / pooled, LEAST_VARIANCE));
    }
    for (int i = 0; i < study->subjects; i++)
        weights[i] = vxm_exp(-weights[i] / (2 * modalities_of(study)));
    return vxm_weigh_subjects(a, weights);
}

static vxm_status look_for_groups(vxm_analysis *a, vxm_owner *owner, int modality)
{
    const vxm_study *study = &a->study;
    double *noise = NULL;
    int64_t voxels = 0;
    int *labels;
    candidate c;
    VXM_NEW(&a->owner, c.groups, study->subjects);
    VXM_NEW(owner, labels, study->subjects);
    for (int index = 0; index <= study->test_count + a->design.columns; index++) {
        VXM_TRY(label_candidate(a, index, c.groups, labels));
        if (!is_usable(study, labels, &c) || !may_matter(a, &c))
            continue;
        if (!noise) {
            VXM_NEW(owner, noise, study->subjects);
            VXM_TRY(measure_noise(owner, study, modality, noise, &voxels));
        }
        const double ratio = voxels < FEWEST_VOXELS ? 1 : harmful_ratio(a, &c, noise);
        if (ratio == 1)
            continue;
        VXM_WARN(a->runtime,
                 "%d groups of the design differ in variance by up to a factor of %.2g, which would make t and F "
                 "wrong. So %s the shuffles are chosen again; --equal-variances stops that",
                 c.count, ratio,
                 study->voxelwise ? "the subjects are weighted by those variances, and"
                                  : "each gets a variance of its own, the statistics are v and G, and");
        if (study->voxelwise)
            VXM_TRY(weigh_by_groups(a, owner, &c));
        else
            take_groups(a, c.groups, c.count);
        return vxm_choose_shuffles(a);
    }
    return VXM_OK;
}

vxm_status vxm_find_variance_groups(vxm_analysis *a)
{
    vxm_owner owner = {.runtime = a->runtime};
    if (!a->options.finds_variance_groups || (a->study.rank > WELCH_MOST_RANK && !a->study.voxelwise))
        return VXM_OK;
    vxm_status status = VXM_OK;
    for (int modality = 0; modality < modalities_of(&a->study) && status == VXM_OK && !a->unequal_variances;
         modality++) {
        status = look_for_groups(a, &owner, modality);
        vxm_empty(&owner);
    }
    a->options.finds_variance_groups = status != VXM_OK;
    return status;
}
