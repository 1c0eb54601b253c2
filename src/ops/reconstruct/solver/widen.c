/* Dilation of zones by a ball, on a grid of any spacing: squared distances in bytes, an axis at a time. */
#include "base/elementary.h"
#include "base/pool.h"
#include "ops/reconstruct/solver/scene.h"

#include <math.h>
#include <string.h>

enum { AT_RADIUS = 250, BEYOND = 255 };

typedef struct widening {
    const int64_t *size;
    const uint8_t *from;
    uint8_t *to;
    int axis;
    double step; /* over the reach */
} widening;

static void take_nearer(uint8_t *restrict own, const uint8_t *restrict other, int64_t count, uint8_t cost)
{
    const uint8_t room = (uint8_t)(BEYOND - cost);
    for (int64_t i = 0; i < count; i++) {
        const uint8_t through = (uint8_t)(VXM_MIN(other[i], room) + cost);
        own[i] = VXM_MIN(own[i], through);
    }
}

static vxm_status widen_plane(void *state, int64_t z, int worker)
{
    (void)worker;
    const widening *w = state;
    const int64_t row = w->size[0], plane = row * w->size[1];
    const uint8_t *from = w->from + z * plane;
    uint8_t *to = w->to + z * plane;
    memcpy(to, from, (size_t)plane);
    for (int64_t away = 1; away < w->size[w->axis] && (double)away * w->step < 1.001; away++) {
        const uint8_t cost = (uint8_t)lrint(AT_RADIUS * vxm_square((double)away * w->step));
        for (int64_t first = 0; first < plane && w->axis == 0; first += row) {
            take_nearer(to + first, from + first + away, row - away, cost);
            take_nearer(to + first + away, from + first, row - away, cost);
        }
        if (w->axis == 1) {
            take_nearer(to, from + away * row, plane - away * row, cost);
            take_nearer(to + away * row, from, plane - away * row, cost);
        }
        if (w->axis == 2 && z + away < w->size[2])
            take_nearer(to, from + away * plane, plane, cost);
        if (w->axis == 2 && z >= away)
            take_nearer(to, from - away * plane, plane, cost);
    }
    return VXM_OK;
}

static vxm_status widen(vxm_owner *owner, uint8_t *zones, const int64_t size[3], const double step[3], double radius,
                        uint8_t zone)
{
    const int64_t count = size[0] * size[1] * size[2];
    uint8_t *distances[2];
    VXM_NEW(owner, distances[0], count);
    VXM_NEW(owner, distances[1], count);
    for (int64_t i = 0; i < count; i++)
        distances[0][i] = zones[i] ? 0 : BEYOND;
    for (int axis = 0; axis < 3; axis++) {
        widening w = {size, distances[axis % 2], distances[1 - axis % 2], axis, step[axis] / radius};
        VXM_TRY(vxm_parallel(owner->runtime, size[2], widen_plane, &w));
    }
    for (int64_t i = 0; i < count; i++)
        zones[i] = !zones[i] && distances[1][i] <= AT_RADIUS + 1 ? zone : zones[i];
    return VXM_OK;
}

vxm_status vxm_widen(vxm_runtime *runtime, uint8_t *zones, const int64_t size[3], const double step[3], double radius,
                     uint8_t zone)
{
    vxm_owner owner = {.runtime = runtime};
    const vxm_status status = radius > 0 ? widen(&owner, zones, size, step, radius, zone) : VXM_OK;
    vxm_empty(&owner);
    return status;
}
