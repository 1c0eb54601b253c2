/* k-means, after Lloyd (1982) and Arthur and Vassilvitskii (2007). */
#include "math/k_means.h"

#include "base/distance.h"
#include "base/random.h"

#include <math.h>
#include <string.h>

enum { MOST_ITERATIONS = 100 };

/* Each further centre is a point drawn by its squared distance from those before. */
static void choose_starts(vxm_k_means *p, double *squares)
{
    const int width = p->dimensions;
    uint64_t random = p->seed;
    int64_t chosen = (int64_t)(vxm_next_random(&random) % (uint64_t)p->count);
    for (int cluster = 0; cluster < p->clusters; cluster++) {
        double *centre = p->centres + (ptrdiff_t)cluster * width, total = 0;
        memcpy(centre, p->points + chosen * width, (size_t)width * sizeof *centre);
        for (int64_t i = 0; i < p->count; i++) {
            const double square = vxm_squared_distance(width, p->points + i * width, centre);
            total += squares[i] = cluster ? fmin(squares[i], square) : square;
        }
        p->clusters = total > 0 ? p->clusters : cluster + 1;
        double left = total * (double)(vxm_next_random(&random) >> 11) * 0x1p-53;
        for (chosen = 0; chosen < p->count - 1 && (left -= squares[chosen]) >= 0;)
            chosen++;
    }
}

/* Whether any point changed its cluster. */
static bool assign(const vxm_k_means *p)
{
    bool changed = false;
    for (int64_t i = 0; i < p->count; i++) {
        double least = INFINITY;
        int nearest = 0;
        for (int cluster = 0; cluster < p->clusters; cluster++) {
            const double square = vxm_squared_distance(p->dimensions, p->points + i * p->dimensions,
                                                       p->centres + (ptrdiff_t)cluster * p->dimensions);
            nearest = square < least ? cluster : nearest;
            least = square < least ? square : least;
        }
        changed |= p->members[i] != nearest;
        p->members[i] = (uint8_t)nearest;
    }
    return changed;
}

/* A cluster without points keeps its centre. */
static void move_centres(const vxm_k_means *p)
{
    int64_t sizes[UINT8_MAX + 1] = {0};
    for (int64_t i = 0; i < p->count; i++) {
        double *centre = p->centres + (ptrdiff_t)p->members[i] * p->dimensions;
        const double size = (double)++sizes[p->members[i]];
        for (int j = 0; j < p->dimensions; j++)
            centre[j] += (p->points[i * p->dimensions + j] - centre[j]) / size;
    }
}

vxm_status vxm_find_clusters(vxm_owner *owner, vxm_k_means *problem)
{
    double *squares;
    VXM_NEW(owner, squares, problem->count);
    VXM_NEW(owner, problem->centres, (int64_t)problem->clusters * problem->dimensions);
    VXM_NEW(owner, problem->members, problem->count);
    choose_starts(problem, squares);
    assign(problem);
    for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
        VXM_TRY(vxm_check_cancelled(owner->runtime));
        move_centres(problem);
        if (!assign(problem))
            break;
    }
    return VXM_OK;
}
