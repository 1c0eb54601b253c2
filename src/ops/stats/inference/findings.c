/* Clusters of the significant voxels, by union-find over a list of them. */
#include "ops/stats/inference/findings.h"

#include "kernels/union_find.cl"

#include <math.h>
#include <stdlib.h>

bool vxm_is_significant(const vxm_findings *findings, int64_t place)
{
    const float score = findings->test->scores[findings->kind][place];
    return score > findings->threshold && !vxm_ties_or_exceeds(findings->threshold, score) &&
           findings->study->statuses[place] == VXM_TESTED;
}

typedef struct members {
    uint32_t *places;  /* in the support */
    uint32_t *parents; /* never a later member */
} members;

/* Joins each member to the one that lies `step` from it, which comes earlier in the grid. */
static void join(const vxm_findings *findings, members all, const int step[3])
{
    const vxm_support *support = &findings->study->support;
    const float *statistic = findings->test->statistic;
    const int64_t offset = step[0] + support->size[0] * (step[1] + support->size[1] * step[2]);
    for (uint32_t index = 0, other = 0; index < findings->voxels; index++) {
        const uint32_t place = all.places[index];
        const int64_t wanted = support->voxels[place] + offset;
        while (other < index && support->voxels[all.places[other]] < wanted)
            other++;
        if (support->voxels[all.places[other]] != wanted ||
            (statistic[place] < 0) != (statistic[all.places[other]] < 0))
            continue;
        int64_t at[3];
        bool inside = true;
        vxm_support_position(support, place, at);
        for (int axis = 0; axis < 3; axis++)
            inside &= at[axis] + step[axis] >= 0 && at[axis] + step[axis] < support->size[axis];
        if (inside)
            unite(all.parents, index, other);
    }
}

static int largest_first(const void *first, const void *second)
{
    const vxm_finding *a = first, *b = second;
    const int64_t difference = a->voxels != b->voxels ? b->voxels - a->voxels : a->peak - b->peak;
    return (difference > 0) - (difference < 0);
}

/* As it passes a member, its parent becomes the number of its cluster. */
static vxm_status measure(vxm_owner *owner, vxm_findings *findings, members all)
{
    const float *statistic = findings->test->statistic, *scores = findings->test->scores[findings->kind];
    for (int64_t index = 0; index < findings->voxels; index++)
        findings->count += all.parents[index] == index;
    VXM_NEW(owner, findings->clusters, findings->count);
    for (uint32_t index = 0, numbered = 0; index < findings->voxels; index++) {
        const uint32_t place = all.places[index], parent = all.parents[index];
        all.parents[index] = parent == index ? numbered++ : all.parents[parent];
        vxm_finding *cluster = &findings->clusters[all.parents[index]];
        const double p = vxm_null_p(findings->null, scores[place]);
        if (!cluster->voxels || fabsf(statistic[place]) > fabsf(statistic[cluster->peak]))
            cluster->peak = place;
        cluster->p = cluster->voxels++ ? fmin(cluster->p, p) : p;
        cluster->mass += statistic[place];
    }
    qsort(findings->clusters, (size_t)findings->count, sizeof *findings->clusters, largest_first);
    return VXM_OK;
}

vxm_status vxm_list_findings(vxm_owner *owner, vxm_findings *findings)
{
    const int64_t places = findings->study->support.count;
    const int neighbours = findings->kind == VXM_BY_VOXEL ? 26 : findings->test->scoring[findings->kind].neighbours;
    members all;
    findings->threshold = vxm_null_threshold(findings->null, findings->alpha);
    findings->count = findings->voxels = 0;
    for (int64_t place = 0; place < places; place++)
        findings->voxels += vxm_is_significant(findings, place);
    VXM_NEW(owner, all.places, findings->voxels);
    VXM_NEW(owner, all.parents, findings->voxels);
    for (uint32_t place = 0, index = 0; index < findings->voxels; place++) {
        all.places[index] = place;
        all.parents[index] = index;
        index += vxm_is_significant(findings, place);
    }
    for (int i = 0; i < 13; i++) {
        const int step[3] = {i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1};
        if (abs(step[0]) + abs(step[1]) + abs(step[2]) <= (neighbours == 6 ? 1 : neighbours == 18 ? 2 : 3))
            join(findings, all, step);
    }
    return measure(owner, findings, all);
}
