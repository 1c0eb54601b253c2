/* A field of view is convex, so its edge is a face of the convex hull of the subject's voxels. Seen from each of the
 * grid's six sides, the subject is a height map. A face of its hull is a cut if many columns end right at it, and end
 * abruptly: values that fade to 0 have no such face. */
#include "ops/stats/inference/cuts.h"

#include "base/box.h"

#include <math.h>

enum { SEEDS = 9, MOST_PIVOTS = 64, LEAST_FACE = 25, WIDE_FACE = 80 };
#define STEEPEST 1.1   /* slope; a steeper plane is found from another side */
#define THICKNESS 1.5  /* voxels below a plane, in which a column counts as ending at it */
#define SLAB_SHARE 0.6 /* of the subject's columns */
#define ROUNDING 1e-6

typedef struct view {
    const vxm_cut_search *search;
    int64_t width, length, depth;  /* along u, v and the height */
    int64_t origin, steps[3];      /* in the grid */
    int32_t *tops;                 /* the height of each column's last filled voxel; or -1 */
    int32_t *corners;              /* the columns that are on the hull of their row */
    int64_t corner_count, columns; /* `columns` have a filled voxel */
    int64_t least[2], most[2];     /* u and v of those */
} view;

typedef struct point {
    double u, v, height;
} point;

typedef struct plane {
    double along_u, along_v, offset;
} plane;

static double height_of(const plane *p, double u, double v)
{
    return p->along_u * u + p->along_v * v + p->offset;
}

static int64_t voxel_at(const view *w, int64_t u, int64_t v, int64_t height)
{
    return w->origin + u * w->steps[0] + v * w->steps[1] + height * w->steps[2];
}

static void find_tops(const view *w, int axis, bool reversed)
{
    const int64_t *size = w->search->size, words = vxm_divide_up(size[0] * size[1] * size[2], 64);
    const int along_u = (axis + 1) % 3, along_v = (axis + 2) % 3;
    int64_t at[3] = {0}, row_start = -size[0];
    for (int64_t i = 0; i < w->width * w->length; i++)
        w->tops[i] = -1;
    for (int64_t i = 0; i < words; i++) {
        for (uint64_t left = w->search->filled[i]; left; left &= left - 1) {
            const int64_t voxel = i * 64 + __builtin_ctzll(left);
            if (voxel - row_start >= size[0]) {
                row_start = voxel / size[0] * size[0];
                at[1] = voxel / size[0] % size[1];
                at[2] = voxel / size[0] / size[1];
            }
            at[0] = voxel - row_start;
            int32_t *top = &w->tops[at[along_v] * w->width + at[along_u]];
            *top = VXM_MAX(*top, (int32_t)(reversed ? w->depth - 1 - at[axis] : at[axis]));
        }
    }
}

/* Andrew's monotone chain, along each row. */
static void find_corners(view *w)
{
    const int32_t *tops = w->tops;
    for (int64_t v = 0; v < w->length; v++) {
        const int64_t first = w->corner_count;
        for (int64_t u = 0, next = v * w->width; u < w->width; u++, next++) {
            if (tops[next] < 0)
                continue;
            for (; w->corner_count >= first + 2; w->corner_count--) {
                const int64_t a = w->corners[w->corner_count - 2], b = w->corners[w->corner_count - 1];
                if ((tops[b] - tops[a]) * (next - a) > (tops[next] - tops[a]) * (b - a))
                    break;
            }
            w->corners[w->corner_count++] = (int32_t)next;
            w->columns++;
            w->least[0] = VXM_MIN(w->least[0], u);
            w->most[0] = VXM_MAX(w->most[0], u);
            w->least[1] = VXM_MIN(w->least[1], v);
            w->most[1] = v;
        }
    }
}

/* Twice the signed area, seen from above. */
static double area_of(point a, point b, point c)
{
    return (b.u - a.u) * (c.v - a.v) - (c.u - a.u) * (b.v - a.v);
}

static plane plane_through(const point *triangle)
{
    const point a = triangle[0], b = triangle[1], c = triangle[2];
    const double area = area_of(a, b, c), to_b = b.height - a.height, to_c = c.height - a.height;
    plane p = {(to_b * (c.v - a.v) - to_c * (b.v - a.v)) / area, (to_c * (b.u - a.u) - to_b * (c.u - a.u)) / area, 0};
    p.offset = a.height - height_of(&p, a.u, a.v);
    return p;
}

/* False if no corner is above the plane. */
static bool find_highest(const view *w, const plane *p, point *highest)
{
    double most = ROUNDING;
    for (int64_t i = 0; i < w->corner_count; i++) {
        const int32_t column = w->corners[i], v = column / (int32_t)w->width, u = column % (int32_t)w->width;
        const double above = w->tops[column] - height_of(p, u, v);
        if (above > most) {
            most = above;
            *highest = (point){u, v, w->tops[column]};
        }
    }
    return most > ROUNDING;
}

/* The hull's face over a point, by the simplex method: a triangle around the point, which starts far below, takes the
 * highest corner in place of one of its own until none is above it. */
static bool find_face(const view *w, point seed, plane *face)
{
    const double far = 4 * (double)(w->width + w->length + w->depth), low = -8 * far;
    point triangle[] = {{-far, -far, low}, {2 * far, -far, low}, {-far, 2 * far, low}}, next = {0};
    for (int pivot = 0; pivot < MOST_PIVOTS; pivot++) {
        *face = plane_through(triangle);
        if (!find_highest(w, face, &next))
            return fabs(face->along_u) <= STEEPEST && fabs(face->along_v) <= STEEPEST;
        double least = INFINITY;
        int leaving = 0;
        for (int k = 0; k < 3; k++) {
            const point b = triangle[(k + 1) % 3], c = triangle[(k + 2) % 3];
            const double share = area_of(next, b, c);
            if (share > 0 && area_of(seed, b, c) / share < least) {
                least = area_of(seed, b, c) / share;
                leaving = k;
            }
        }
        triangle[leaving] = next;
    }
    return false;
}

/* The height of a column's first voxel beyond the plane. */
static int64_t first_beyond(const plane *p, int64_t u, int64_t v)
{
    return (int64_t)floor(height_of(p, (double)u, (double)v) + ROUNDING) + 1;
}

typedef enum face_kind { NO_CUT, CUT, SLAB } face_kind;

static face_kind judge_face(const view *w, const plane *p)
{
    const vxm_cut_search *s = w->search;
    int64_t crossed = 0, ending = 0, abrupt = 0; /* columns in which the support goes on beyond the plane */
    for (int64_t v = 0; v < w->length; v++) {
        for (int64_t u = 0; u < w->width; u++) {
            const int64_t beyond = first_beyond(p, u, v), top = w->tops[v * w->width + u];
            if (beyond < 1 || beyond >= w->depth || !vxm_holds_voxel(s->inside, voxel_at(w, u, v, beyond)))
                continue;
            crossed++;
            if (top >= 0 && (double)top > height_of(p, (double)u, (double)v) - THICKNESS) {
                ending++;
                abrupt += vxm_holds_voxel(s->strong, voxel_at(w, u, v, top));
            }
        }
    }
    if (ending >= WIDE_FACE && 5 * ending >= crossed && (double)ending >= SLAB_SHARE * (double)w->columns)
        return SLAB;
    const bool wide = ending >= WIDE_FACE || (ending >= LEAST_FACE && 2 * ending >= crossed);
    return wide && 3 * (double)abrupt >= 2 * s->strong_share * (double)ending ? CUT : NO_CUT;
}

static void mark_beyond(const view *w, const plane *cuts, int count)
{
    for (int64_t v = 0; v < w->length; v++) {
        for (int64_t u = 0; u < w->width; u++) {
            int64_t first = w->depth;
            for (int i = 0; i < count; i++)
                first = VXM_MIN(first, first_beyond(&cuts[i], u, v));
            for (int64_t height = VXM_MAX(first, 0); height < w->depth; height++) {
                const int64_t voxel = voxel_at(w, u, v, height);
                w->search->gaps[voxel / 64] |= (uint64_t)1 << voxel % 64;
            }
        }
    }
}

/* The seeds' odd offsets keep them off the lines between columns, where the simplex method could cycle. */
static bool search_side(view *w)
{
    plane cuts[SEEDS * SEEDS];
    int count = 0;
    bool slab = false;
    for (int i = 0; i < SEEDS && w->columns >= LEAST_FACE; i++) {
        for (int j = 0; j < SEEDS; j++) {
            const double u = (double)w->least[0] + (double)(w->most[0] - w->least[0]) * (i + 0.4142136) / SEEDS;
            const double v = (double)w->least[1] + (double)(w->most[1] - w->least[1]) * (j + 0.5772157) / SEEDS;
            const int64_t top = w->tops[(int64_t)v * w->width + (int64_t)u];
            const bool ends_inside = top >= 0 && top + 1 < w->depth &&
                                     vxm_holds_voxel(w->search->inside, voxel_at(w, (int64_t)u, (int64_t)v, top + 1));
            if (!ends_inside || !find_face(w, (point){u, v, 0}, &cuts[count]))
                continue;
            const face_kind kind = judge_face(w, &cuts[count]);
            count += kind != NO_CUT;
            slab |= kind == SLAB;
        }
    }
    if (count)
        mark_beyond(w, cuts, count);
    return slab;
}

int64_t vxm_cut_workspace(const int64_t *size)
{
    const int64_t thinnest = VXM_MIN(size[0], VXM_MIN(size[1], size[2]));
    return thinnest < 3 ? 0 : 2 * (size[0] * size[1] * size[2] / thinnest);
}

bool vxm_find_cuts(const vxm_cut_search *search)
{
    const int64_t *size = search->size, strides[] = {1, size[0], size[0] * size[1]};
    bool slab = false;
    for (int side = 0; side < 6 && vxm_cut_workspace(size); side++) {
        const int axis = side / 2, along_u = (axis + 1) % 3, along_v = (axis + 2) % 3;
        const bool reversed = side % 2;
        view w = {search,
                  size[along_u],
                  size[along_v],
                  size[axis],
                  reversed ? (size[axis] - 1) * strides[axis] : 0,
                  {strides[along_u], strides[along_v], reversed ? -strides[axis] : strides[axis]},
                  search->workspace,
                  search->workspace + size[along_u] * size[along_v],
                  .least = {INT64_MAX, INT64_MAX}};
        find_tops(&w, axis, reversed);
        find_corners(&w);
        slab |= search_side(&w);
    }
    return slab;
}
