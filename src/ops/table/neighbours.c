/* The operation neighbours. The centroids of one frame are held whole, and the edges go to a table as they are found.
 */
#include "math/kd_tree.h"
#include "ops/label/labels.h"
#include "ops/measure/columns.h"
#include "ops/measure/measure.h"
#include "ops/measure/pairs.h"
#include "ops/table/keyed.h"
#include "ops/table/step.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TIME, CHANNEL, LABEL, PLACE, FIELDS = PLACE + 3 };
enum { OTHER = LABEL + 1, AREA, CONTACT_FIELDS };

typedef struct centroid {
    double label, at[3];
} centroid;

typedef struct neighbouring {
    vxm_table_step step;
    vxm_scale scale;
    int columns[FIELDS], contact_columns[CONTACT_FIELDS];
    double within; /* a distance */
    int64_t nearest;
    vxm_keyed contacts;

    /* Of the current frame. */
    double frame[2];
    centroid *centroids;
    int64_t count;
} neighbouring;

static vxm_status put_edge(const neighbouring *n, const centroid *from, const centroid *to, const double *area)
{
    double row[16], *next = row;
    for (int axis = TIME; axis <= CHANNEL; axis++) {
        *next = n->frame[axis];
        next += n->columns[axis] >= 0;
    }
    *next++ = from->label;
    *next++ = to->label;
    *next++ = vxm_length_of(&n->scale, to->at[0] - from->at[0], to->at[1] - from->at[1], to->at[2] - from->at[2]);
    if (area)
        *next++ = *area;
    memcpy(next, from->at, sizeof from->at);
    memcpy(next + 3, to->at, sizeof to->at);
    return vxm_put_row(&n->step, row);
}

static int by_label(const void *label, const void *other)
{
    return (*(const double *)label > ((const centroid *)other)->label) -
           (*(const double *)label < ((const centroid *)other)->label);
}

static vxm_status put_contacts(const neighbouring *n)
{
    double row[CONTACT_FIELDS];
    int64_t index;
    VXM_TRY(vxm_find_keyed(&n->contacts, n->frame, LABEL, &index));
    for (bool found = true; found; index++) {
        VXM_TRY(vxm_match_keyed(&n->contacts, index, n->frame, LABEL, row, &found));
        if (found)
            VXM_TRY(put_edge(n, bsearch(&row[LABEL], n->centroids, (size_t)n->count, sizeof(centroid), by_label),
                             bsearch(&row[OTHER], n->centroids, (size_t)n->count, sizeof(centroid), by_label),
                             &row[AREA]));
    }
    return VXM_OK;
}

static vxm_kd_point point_of(const neighbouring *n, int64_t index)
{
    vxm_kd_point point = {.index = (uint32_t)index};
    for (int i = 0; i < 9; i++)
        point.at[i % 3] += n->centroids[index].at[i / 3] * n->scale.edge[i / 3][i % 3];
    return point;
}

static vxm_status put_nearest(const neighbouring *n, vxm_owner *owner)
{
    const int64_t most = VXM_MIN(n->nearest, n->count);
    vxm_kd_point *tree;
    vxm_kd_found *found;
    VXM_NEW(owner, tree, n->count);
    VXM_NEW(owner, found, most);
    for (int64_t i = 0; i < n->count; i++)
        tree[i] = point_of(n, i);
    vxm_kd_build(tree, n->count);
    for (int64_t i = 0; i < n->count; i++) {
        const vxm_kd_point from = point_of(n, i);
        const int64_t count = vxm_kd_nearest(tree, n->count, &from, n->within * n->within * (1 + 1e-12), most, found);
        for (int64_t rank = 0; rank < count; rank++)
            VXM_TRY(put_edge(n, &n->centroids[i], &n->centroids[found[rank].index], NULL));
    }
    return VXM_OK;
}

/* The centroids of a frame follow each other, in the order of their labels. */
static vxm_status run_frame(neighbouring *n, vxm_owner *owner)
{
    vxm_table_source *table = n->step.inputs;
    uint32_t first[VXM_LONGEST_ROW / sizeof(uint32_t)];
    const bool touch = n->step.inputs[1].step;
    double row[FIELDS] = {0};
    int64_t end;
    bool found;
    VXM_TRY(vxm_table_get(vxm_node_rows(table->step), table->row, 1, first));
    VXM_TRY(vxm_table_find(vxm_node_rows(table->step), (uint32_t[]){first[PER_LABEL_FRAME] + 1}, 1, &end));
    n->count = end - table->row;
    const size_t searching =
        (size_t)n->count * sizeof(vxm_kd_point) + (size_t)VXM_MIN(n->nearest, n->count) * sizeof(vxm_kd_found);
    VXM_TRY(vxm_claim_room(n->step.node, "the list of a frame's centroids",
                           n->count * (int64_t)sizeof(centroid) + (touch ? 0 : (int64_t)searching),
                           "use touching, whose pairs spill"));
    VXM_NEW(owner, n->centroids, n->count);
    for (int64_t i = 0; i < n->count; i++) {
        VXM_TRY(vxm_read_table_row(table, n->columns, FIELDS, row, &found));
        memcpy(&n->centroids[i], row + LABEL, sizeof(centroid));
    }
    memcpy(n->frame, row, sizeof n->frame);
    return touch ? put_contacts(n) : put_nearest(n, owner);
}

static vxm_status sort_contacts(neighbouring *n)
{
    double row[CONTACT_FIELDS];
    VXM_TRY(vxm_start_keyed(n->step.node, AREA, 1, &n->contacts));
    for (int turned = 0; turned < 2; turned++) {
        VXM_TRY(vxm_rewind_table(&n->step.inputs[1]));
        for (bool found = true; found;) {
            VXM_TRY(vxm_read_table_row(&n->step.inputs[1], n->contact_columns, CONTACT_FIELDS, row, &found));
            VXM_TRY(found ? vxm_add_keyed(&n->contacts, (double[]){row[TIME], row[CHANNEL], row[LABEL + turned],
                                                                   row[OTHER - turned], row[AREA]})
                          : VXM_OK);
        }
    }
    return vxm_sort_keyed(&n->contacts);
}

static vxm_status run_neighbours(vxm_table_step *step, vxm_owner *owner)
{
    neighbouring *n = (neighbouring *)step;
    VXM_TRY(step->inputs[1].step ? sort_contacts(n) : VXM_OK);
    while (step->inputs->row < vxm_node_row_count(step->inputs->step)) {
        VXM_TRY(run_frame(n, owner));
        vxm_empty(owner);
    }
    return VXM_OK;
}

static vxm_status open_measured(vxm_node *node, const char *const *names, vxm_table_source *table, int *columns)
{
    vxm_table_of_step(node, table);
    VXM_TRY(vxm_find_frame_columns(table, columns));
    for (columns += LABEL; *names; names++)
        VXM_TRY(vxm_find_column(table, *names, true, columns++));
    return VXM_OK;
}

/* A bare number counts the voxel's finest side. */
static vxm_status find_distance(vxm_graph *graph, const vxm_arg *within, const vxm_scale *scale, double *distance)
{
    vxm_numbers typed;
    VXM_TRY(vxm_parse_numbers(graph->runtime, "--within", within->text, &typed));
    if (typed.count > 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "--within is '%s', but must be one distance", within->text);
    const double finest = fmin(fmin(scale->side[VXM_X], scale->side[VXM_Y]), scale->side[scale->dimensions - 1]);
    *distance = within->value[VXM_X] * (*typed.unit ? scale->side[VXM_X] : finest);
    return VXM_OK;
}

static vxm_status build_neighbours(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    const vxm_arg *within = vxm_arg_of(args, "within"), *nearest = vxm_arg_of(args, "nearest");
    const bool touch = !within->given && !nearest->given;
    vxm_header header;
    vxm_node *measured;
    neighbouring *n;
    VXM_NEW(&graph->owner, n, 1);
    *n = (neighbouring){{graph, .run = run_neighbours},
                        vxm_scale_of(&labels->info),
                        .within = INFINITY,
                        nearest->given ? (int64_t)*nearest->value : INT64_MAX};
    VXM_TRY(within->given ? find_distance(graph, within, &n->scale, &n->within) : VXM_OK);
    VXM_TRY(vxm_as_labels(graph, labels, &labels));
    VXM_TRY(vxm_measure(graph, labels, NULL, &measured));
    VXM_TRY(open_measured(measured, (const char *const[]){"label", "centroid_x", "centroid_y", "centroid_z", NULL},
                          n->step.inputs, n->columns));
    vxm_header_start(&header, &labels->info, NULL);
    vxm_header_add(&header, "label neighbour", 0);
    vxm_header_add(&header, "distance", 1);
    if (touch) {
        vxm_header_add(&header, "contact_area", n->scale.dimensions - 1);
        VXM_TRY(vxm_touching(graph, labels, &measured));
        VXM_TRY(open_measured(measured,
                              (const char *const[]){"label_a", "label_b", header.names[header.count - 1], NULL},
                              &n->step.inputs[1], n->contact_columns));
    }
    vxm_header_add(&header, "x y z to_x to_y to_z", 0);
    for (int i = 0; i < header.count; i++)
        VXM_TRY(vxm_add_column(&n->step, "%s", header.names[i]));
    return vxm_add_table_step(&n->step, result);
}

const vxm_operation vxm_op_neighbours = {
    .name = "neighbours",
    .alias = "neighbors",
    .category = VXM_TABLES,
    .summary = "Make a table of the edges from each label to those that it touches, or that are near",
    .details =
        "By default neighbours share a voxel face. With a distance, a number or both, they are found by their "
        "centroids instead, the nearest first, and the lowest label among equals. "
        "Each label has a row for each of its neighbours: label, neighbour, the distance of their centroids, the "
        "contact_area if they are found by touch, and the two centroids in voxels, "
        "x, y, z and to_x, to_y, to_z, which draw takes as lines. Distances and areas end with their unit if the voxel "
        "size is known. A frame's centroids are held whole, at up to 80 bytes each, in a fifth of the memory.",
    .example = "neighbours labels.tif edges.csv --nearest 6",
    .inputs = vxm_labels_input,
    .outputs = vxm_table_output,
    .params =
        (const vxm_param[]){
            {"within", VXM_LENGTHS,
             "The greatest distance: a single number, in lengths of the voxel's finest side unless it has a unit",
             .most = 1e9, .shortest = 1e-9},
            {"nearest", VXM_INTEGER, "How many neighbours each label has at most", .least = 1, .most = 1e9},
            {0}},
    .build = build_neighbours,
};
