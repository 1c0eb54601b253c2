/* Each label's Feret diameter and oriented box. The diameter joins two voxels that are corners of their planes' convex
 * hulls, and those are ends of rows. A pair of planes is passed over if the circles around their hulls cannot beat the
 * best so far. */
#include "math/algebra.h"
#include "ops/measure/details.cl"
#include "ops/measure/measure.h"

#include <math.h>

typedef struct calliper {
    vxm_per_label per_label;
    vxm_scale scale;
    double diagonals[4][3], squares[4], longest; /* of a voxel */
    bool with_box;
} calliper;

typedef struct point {
    double at[3];
} point;

typedef struct hull {
    int64_t first, end; /* of its corners */
    point centre;
    double radius;
} hull;

/* Of one label. */
typedef struct outline {
    vxm_owner *owner;
    int64_t room; /* rows */
    point *corners, *right;
    hull *hulls;
    int64_t corner_count, hull_count;
} outline;

static vxm_status compute(vxm_tile_context *context)
{
    details_params params = {.phase = DETAILS_ENDS};
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

static point placed(const vxm_scale *scale, point voxel)
{
    point made = {{0}};
    for (int i = 0; i < 9; i++)
        made.at[i % 3] += voxel.at[i / 3] * scale->edge[i / 3][i % 3];
    return made;
}

/* Andrew's monotone chain, for points that come in the order of y. `side` is -1 on the left, and 1 on the right. */
static void extend_chain(point *chain, int64_t *count, point next, double side)
{
    for (; *count >= 2; --*count) {
        const double *a = chain[*count - 2].at, *b = chain[*count - 1].at;
        if (side * ((b[0] - a[0]) * (next.at[1] - a[1]) - (next.at[0] - a[0]) * (b[1] - a[1])) > 0)
            break;
    }
    chain[(*count)++] = next;
}

static double across(const point *a, const point *b)
{
    const double x = a->at[0] - b->at[0], y = a->at[1] - b->at[1];
    return sqrt(x * x + y * y);
}

/* The left chain is in place already. */
static void close_hull(const calliper *c, outline *o, int64_t left, int64_t right)
{
    hull *made = &o->hulls[o->hull_count++];
    point low = {{INFINITY, INFINITY, INFINITY}}, high = {{-INFINITY, -INFINITY, -INFINITY}};
    *made = (hull){o->corner_count, .end = o->corner_count + left + right};
    memcpy(o->corners + made->first + left, o->right, (size_t)right * sizeof(point));
    for (point *corner = o->corners + made->first; corner < o->corners + made->end; corner++) {
        *corner = placed(&c->scale, *corner);
        for (int i = 0; i < 3; i++) {
            low.at[i] = VXM_MIN(low.at[i], corner->at[i]);
            high.at[i] = VXM_MAX(high.at[i], corner->at[i]);
            made->centre.at[i] = (low.at[i] + high.at[i]) / 2;
        }
    }
    for (const point *corner = o->corners + made->first; corner < o->corners + made->end; corner++)
        made->radius = VXM_MAX(made->radius, across(corner, &made->centre));
    o->corner_count = made->end;
}

static vxm_status find_hulls(const vxm_node *node, vxm_table *rows, int64_t first, int64_t end, outline *o)
{
    const uint32_t height = (uint32_t)node->info.size[VXM_Y];
    int64_t left = 0, right = 0;
    o->corner_count = o->hull_count = 0;
    for (uint32_t row[VXM_LONGEST_ROW / sizeof(uint32_t)], plane = 0; first < end; first++) {
        VXM_TRY(vxm_table_get(rows, first, 1, row));
        const uint32_t y = (row[PER_LABEL_B] - 1) % height, z = (row[PER_LABEL_B] - 1) / height;
        if (left && z != plane) {
            close_hull(node->work.state, o, left, right);
            left = right = 0;
        }
        plane = z;
        extend_chain(o->corners + o->corner_count, &left, (point){{(uint32_t)~row[PER_LABEL_MAXIMA], y, z}}, -1);
        extend_chain(o->right, &right, (point){{row[PER_LABEL_MAXIMA + 1], y, z}}, 1);
    }
    close_hull(node->work.state, o, left, right);
    return VXM_OK;
}

/* The greatest squared distance between corners of voxels of two hulls, or `best` if that is more. */
static double compare_hulls(const calliper *c, const outline *o, const hull *a, const hull *b, double best)
{
    const double wide = across(&a->centre, &b->centre) + a->radius + b->radius,
                 high = a->centre.at[2] - b->centre.at[2];
    double short_of = (sqrt(best) - c->longest) * (1 - 1e-12);
    short_of = short_of > 0 ? short_of * short_of : -1;
    for (const point *p = o->corners + a->first; p < o->corners + a->end && wide * wide + high * high > short_of; p++) {
        for (const point *q = o->corners + b->first; q < o->corners + b->end; q++) {
            const double x = p->at[0] - q->at[0], y = p->at[1] - q->at[1], square = x * x + y * y + high * high;
            for (int i = 0; i < 4 && square > short_of; i++) {
                const double *diagonal = c->diagonals[i];
                best = VXM_MAX(best, square + 2 * fabs(x * diagonal[0] + y * diagonal[1] + high * diagonal[2]) +
                                         c->squares[i]);
            }
        }
    }
    return best;
}

/* The extent of the voxels' centres along each principal axis, plus a voxel's own. Adding the identity keeps the axes
 * of a flat label, and changes no others. */
static vxm_status find_box(const vxm_node *node, const outline *o, vxm_label_value *row)
{
    const vxm_scale *scale = &((const calliper *)node->work.state)->scale;
    const vxm_node *measured = node->work.after;
    const uint32_t own = (uint32_t)node->info.size[VXM_C], all = (uint32_t)measured->info.size[VXM_C];
    vxm_owner owner = {.runtime = node->graph->runtime};
    double spread[3][3];
    vxm_svd axes;
    VXM_TRY(vxm_spread_of_label(measured, row->frame / own * all + row->frame % own, row->label, spread));
    for (int i = 0; i < VXM_MIN(scale->dimensions, 3); i++)
        spread[i][i] += scale->side[VXM_X] * scale->side[VXM_X];
    VXM_TRY(vxm_decompose(&owner, 3, 3, spread[0], &axes));
    for (int i = 0; i < VXM_MIN(scale->dimensions, 3); i++) {
        const double *axis = axes.left + (ptrdiff_t)3 * i;
        double low = INFINITY, high = -INFINITY, voxel[3];
        for (const point *corner = o->corners; corner < o->corners + o->corner_count; corner++) {
            low = fmin(low, vxm_dot(3, axis, corner->at));
            high = fmax(high, vxm_dot(3, axis, corner->at));
        }
        for (int j = 0; j < 3; j++)
            voxel[j] = vxm_dot(3, axis, scale->edge[j]);
        row->box[i] = high - low + sqrt(vxm_dot(3, voxel, voxel));
    }
    vxm_empty(&owner);
    return VXM_OK;
}

static vxm_status make_room(vxm_node *node, outline *o, int64_t rows)
{
    if (o->hulls && rows <= o->room)
        return VXM_OK;
    vxm_empty(o->owner);
    o->room = rows + rows / 2;
    const int64_t lines = VXM_MIN(o->room, node->info.size[VXM_Y]), planes = VXM_MIN(o->room, node->info.size[VXM_Z]);
    VXM_TRY(vxm_claim_room(node, "the outline of the largest label",
                           (2 * o->room + lines) * (int64_t)sizeof(point) + planes * (int64_t)sizeof(hull),
                           "leave out --feret and --oriented-box"));
    VXM_NEW(o->owner, o->corners, 2 * o->room);
    VXM_NEW(o->owner, o->right, lines);
    VXM_NEW(o->owner, o->hulls, planes);
    return VXM_OK;
}

static vxm_status measure_all(vxm_node *node, vxm_table *rows, outline *o)
{
    for (int64_t first = 0, end; first < vxm_table_rows(rows); first = end) {
        uint32_t row[VXM_LONGEST_ROW / sizeof(uint32_t)];
        double best = 0;
        VXM_TRY(vxm_table_get(rows, first, 1, row));
        VXM_TRY(vxm_table_find(rows, (uint32_t[]){row[PER_LABEL_FRAME], row[PER_LABEL_A], UINT32_MAX}, 3, &end));
        VXM_TRY(make_room(node, o, end - first));
        VXM_TRY(find_hulls(node, rows, first, end, o));
        for (int64_t apart = o->hull_count - 1; apart >= 0; apart--) {
            for (const hull *one = o->hulls; one + apart < o->hulls + o->hull_count; one++)
                best = compare_hulls(node->work.state, o, one, one + apart, best);
        }
        vxm_label_value found = {row[PER_LABEL_FRAME], row[PER_LABEL_A], .value = sqrt(best)};
        VXM_TRY(((const calliper *)node->work.state)->with_box ? find_box(node, o, &found) : VXM_OK);
        VXM_TRY(vxm_table_append(vxm_node_rows(node), 1, &found));
    }
    return VXM_OK;
}

static vxm_status end(vxm_node *node)
{
    vxm_owner owner = {.runtime = node->graph->runtime};
    VXM_TRY(vxm_per_label_merge(node));
    vxm_table *rows = vxm_node_rows(node);
    VXM_TRY(vxm_replace_rows(node, sizeof(vxm_label_value)));
    const vxm_status status = measure_all(node, rows, &(outline){.owner = &owner});
    vxm_empty(&owner);
    vxm_table_clear(rows);
    return status;
}

vxm_status vxm_add_feret(vxm_graph *graph, vxm_node *labels, vxm_node *measured, bool with_box, vxm_node **result)
{
    const vxm_scale *scale = vxm_scale_of_measure(measured);
    calliper *c;
    if (labels->info.size[VXM_Y] * labels->info.size[VXM_Z] >= UINT32_MAX - 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "%s has more than the limit of 2^32 rows in a frame for --feret and --oriented-box",
                        vxm_node_origin(labels));
    VXM_NEW(&graph->owner, c, 1);
    *c = (calliper){{.maxima = 2}, .scale = *scale, .with_box = with_box};
    for (int i = 0; i < 4; i++) {
        const point diagonal = placed(scale, (point){{i & 1 ? 1 : -1, i & 2 ? 1 : -1, scale->dimensions > 2}});
        for (int axis = 0; axis < 3; axis++) {
            c->diagonals[i][axis] = diagonal.at[axis];
            c->squares[i] += diagonal.at[axis] * diagonal.at[axis];
        }
        c->longest = VXM_MAX(c->longest, sqrt(c->squares[i]));
    }
    vxm_work work = {"feret",
                     &vxm_details_kernel,
                     .cost = 60,
                     .reads.halo = {1, 0, 0},
                     .compute = compute,
                     .rows.end = end,
                     .after = with_box ? measured : NULL};
    vxm_per_label_describe(&c->per_label, &work);
    return vxm_add_reduction(graph, &work, (vxm_node *[]){labels, NULL}, result);
}
