/* Bentley's (1975) tree, split at medians along the widest axis. Recursion is as deep as the logarithm of the count.
 * NOLINTBEGIN(misc-no-recursion) */
#include "math/kd_tree.h"

#include <math.h>
#include <stdbool.h>

enum { LEAF = 8 };

static int widest_axis(const vxm_kd_point *points, int64_t count)
{
    double widest = 0;
    int chosen = 0;
    for (int axis = 0; axis < 3; axis++) {
        double least = INFINITY, most = -INFINITY;
        for (int64_t i = 0; i < count; i++) {
            least = points[i].at[axis] < least ? points[i].at[axis] : least;
            most = points[i].at[axis] > most ? points[i].at[axis] : most;
        }
        chosen = most - least > widest ? axis : chosen;
        widest = most - least > widest ? most - least : widest;
    }
    return chosen;
}

/* Hoare's selection. */
static void put_middle(vxm_kd_point *points, int64_t count, int axis)
{
    const int64_t middle = count / 2;
    for (int64_t low = 0, high = count - 1; low < high;) {
        const double pivot = points[middle].at[axis];
        int64_t i = low, j = high;
        while (i <= j) {
            while (points[i].at[axis] < pivot)
                i++;
            while (points[j].at[axis] > pivot)
                j--;
            if (i <= j) {
                const vxm_kd_point spare = points[i];
                points[i++] = points[j];
                points[j--] = spare;
            }
        }
        low = j < middle ? i : low;
        high = middle < i ? j : high;
    }
}

void vxm_kd_build(vxm_kd_point *points, int64_t count)
{
    if (count <= LEAF)
        return;
    const int axis = widest_axis(points, count);
    put_middle(points, count, axis);
    points[count / 2].axis = axis;
    vxm_kd_build(points, count / 2);
    vxm_kd_build(points + count / 2 + 1, count - count / 2 - 1);
}

/* What is found is a heap, with the furthest first. */
typedef struct search {
    const vxm_kd_point *from;
    double square;
    int64_t most, count;
    vxm_kd_found *heap;
} search;

static bool is_further(vxm_kd_found a, vxm_kd_found b)
{
    return a.square > b.square || (a.square == b.square && a.index > b.index);
}

static void replace_top(vxm_kd_found *heap, int64_t count, vxm_kd_found one)
{
    int64_t at = 0;
    for (int64_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_further(heap[child + 1], heap[child]);
        if (!is_further(heap[child], one))
            break;
        heap[at] = heap[child];
    }
    heap[at] = one;
}

static void consider(search *s, const vxm_kd_point *point)
{
    const double x = point->at[0] - s->from->at[0], y = point->at[1] - s->from->at[1],
                 z = point->at[2] - s->from->at[2];
    const vxm_kd_found one = {x * x + y * y + z * z, point->index};
    if (one.square > s->square || one.index == s->from->index)
        return;
    if (s->count < s->most) {
        int64_t at = s->count++;
        for (; at > 0 && is_further(one, s->heap[(at - 1) / 2]); at = (at - 1) / 2)
            s->heap[at] = s->heap[(at - 1) / 2];
        s->heap[at] = one;
    } else if (is_further(*s->heap, one)) {
        replace_top(s->heap, s->count, one);
    }
    s->square = s->count == s->most ? s->heap->square : s->square;
}

static void descend(search *s, const vxm_kd_point *points, int64_t count)
{
    if (count <= LEAF) {
        for (int64_t i = 0; i < count; i++)
            consider(s, &points[i]);
        return;
    }
    const vxm_kd_point *middle = &points[count / 2], *sides[] = {points, middle + 1};
    const int64_t counts[] = {count / 2, count - count / 2 - 1};
    const double past = s->from->at[middle->axis] - middle->at[middle->axis];
    descend(s, sides[past > 0], counts[past > 0]);
    if (past * past > s->square)
        return;
    consider(s, middle);
    descend(s, sides[past <= 0], counts[past <= 0]);
}

int64_t vxm_kd_nearest(const vxm_kd_point *points, int64_t count, const vxm_kd_point *from, double square, int64_t most,
                       vxm_kd_found *found)
{
    search s = {from, square, most, 0, found};
    descend(&s, points, count);
    for (int64_t left = s.count - 1; left > 0; left--) {
        const vxm_kd_found furthest = *found;
        replace_top(found, left, found[left]);
        found[left] = furthest;
    }
    return s.count;
}
/* NOLINTEND(misc-no-recursion) */
