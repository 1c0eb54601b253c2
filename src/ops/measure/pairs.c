/* The operations touching and overlap. */
#include "ops/measure/pairs.h"
#include "ops/operation.h"

#include "engine/graph/cast.h"
#include "ops/label/labels.h"
#include "ops/measure/columns.h"
#include "ops/measure/regions.h"

#include <math.h>
#include <string.h>

VXM_DECLARE_KERNEL(pairs);
const vxm_kernel vxm_pairs_kernel = {VXM_KERNEL(pairs, pairs_params), .gpu_name = "pairs_typed"};

typedef struct pairing {
    vxm_per_label per_label;
    vxm_header header;
    bool has_kappa;
    vxm_node *sizes[2]; /* of an overlap's inputs */
} pairing;

static vxm_status compute(vxm_tile_context *context)
{
    pairs_params params = {.phase = context->node->input_count > 1 ? PAIRS_OVERLAP : PAIRS_TOUCHING};
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

static void touching_values(const vxm_node *node, const void *untyped, double *values)
{
    const pairing *own = node->work.state;
    const uint32_t *row = untyped;
    values = vxm_frame_values(&node->info, row[PER_LABEL_FRAME], values);
    values[0] = row[PER_LABEL_A];
    values[1] = row[PER_LABEL_B];
    values[2] = values[3] = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double faces = (double)vxm_per_label_sum(&own->per_label, row, axis);
        values[2] += faces;
        values[3] += faces * own->header.scale.face[axis];
    }
}

vxm_status vxm_touching(vxm_graph *graph, vxm_node *labels, vxm_node **result)
{
    pairing *own;
    VXM_NEW(&graph->owner, own, 1);
    own->per_label.sums = 3;
    vxm_header_start(&own->header, &labels->info, touching_values);
    vxm_header_add(&own->header, "label_a label_b faces", 0);
    vxm_header_add(&own->header, "contact_area", own->header.scale.dimensions - 1);
    vxm_work work = {"touching",         &vxm_pairs_kernel,
                     .cost = 80,         .reads.halo = {1, 1, 1},
                     .compute = compute, .rows.end = vxm_per_label_merge};
    vxm_per_label_describe(&own->per_label, &work);
    VXM_TRY(vxm_as_labels(graph, labels, &labels));
    VXM_TRY(vxm_add_reduction(graph, &work, (vxm_node *[]){labels, NULL}, result));
    vxm_set_columns(*result, &own->header.columns);
    return VXM_OK;
}

static vxm_status build_touching(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    (void)args;
    return vxm_touching(graph, labels, result);
}

const vxm_operation vxm_op_touching = {
    .name = "touching",
    .category = VXM_MEASUREMENT,
    .summary = "Make a table of the labels that touch, and their contact areas",
    .details = "A row for each pair that shares a voxel face, the lower label first: label_a, label_b, faces and "
               "contact_area, which ends with its unit if the voxel size is known. In one plane that is a length.",
    .example = "touching cells.tif contacts.csv",
    .inputs = vxm_labels_input,
    .outputs = vxm_table_output,
    .revised = true,
    .build = build_touching,
};

typedef struct overlap_row {
    uint32_t frame, labels[2];
    int64_t voxels[2], shared;
} overlap_row;

static bool keep_size(void *state, const vxm_extent *extent, vxm_lookup_row *row)
{
    (void)state;
    row->value = (uint32_t)extent->voxels;
    row->high = (uint32_t)(extent->voxels >> 32);
    return true;
}

static bool take_pair(void *state, const uint32_t *row, void *converted)
{
    const int64_t shared = (int64_t)vxm_per_label_sum(state, row, 0);
    *(overlap_row *)converted =
        (overlap_row){row[PER_LABEL_FRAME], {row[PER_LABEL_A], row[PER_LABEL_B]}, .shared = shared};
    return true;
}

static int64_t key_of(uint32_t frame, uint32_t label)
{
    return (int64_t)frame << 32 | label;
}

static vxm_status append_swapped(vxm_table *table, overlap_row row)
{
    row = (overlap_row){row.frame, {row.labels[1], row.labels[0]}, {row.voxels[1], row.voxels[0]}, row.shared};
    return vxm_table_append(table, 1, &row);
}

/* Gives each pair the size of its first label, and adds a row for each such label that has no partner. Then the labels
 * change places, so that doing it twice serves both. */
static vxm_status join_sizes(vxm_node *node, vxm_table *sizes)
{
    vxm_table *pairs = vxm_node_rows(node);
    int64_t next = 0;
    VXM_TRY(vxm_replace_rows(node, sizeof(overlap_row)));
    for (int64_t i = 0; i <= vxm_table_rows(sizes); i++) {
        vxm_lookup_row size = {.frame = INT32_MAX}; /* past the last, to take the pairs that remain */
        if (i < vxm_table_rows(sizes))
            VXM_TRY(vxm_table_get(sizes, i, 1, &size));
        const int64_t voxels = (int64_t)size.high << 32 | size.value;
        bool matched = false;
        for (overlap_row row; next < vxm_table_rows(pairs); next++) {
            VXM_TRY(vxm_table_get(pairs, next, 1, &row));
            if (key_of(row.frame, row.labels[0]) > key_of(size.frame, size.label))
                break;
            row.voxels[0] = row.labels[0] ? voxels : 0;
            matched |= row.labels[0] != 0;
            VXM_TRY(append_swapped(vxm_node_rows(node), row));
        }
        if (!matched && size.label)
            VXM_TRY(append_swapped(vxm_node_rows(node), (overlap_row){size.frame, {size.label}, {voxels}, 0}));
    }
    vxm_table_clear(pairs);
    return vxm_sort_rows(node, &(vxm_order){.words = 3});
}

static vxm_status end_overlap(vxm_node *node)
{
    pairing *own = node->work.state;
    VXM_TRY(vxm_per_label_merge(node));
    VXM_TRY(vxm_convert_rows(node, sizeof(overlap_row), take_pair, &own->per_label));
    VXM_TRY(join_sizes(node, vxm_node_rows(own->sizes[0])));
    return join_sizes(node, vxm_node_rows(own->sizes[1]));
}

static void overlap_values(const vxm_node *node, const void *untyped, double *values)
{
    const overlap_row *row = untyped;
    const double both = (double)(row->voxels[0] + row->voxels[1]);
    const double shared = (double)row->shared;
    const double all[] = {row->labels[0], row->labels[1],    (double)row->voxels[0],  (double)row->voxels[1],
                          shared,         2 * shared / both, shared / (both - shared)};
    const int64_t *size = node->info.size;
    const double by_chance =
        (double)row->voxels[0] * (double)row->voxels[1] / (double)(size[VXM_X] * size[VXM_Y] * size[VXM_Z]);
    values = vxm_frame_values(&node->info, row->frame, values);
    memcpy(values, all, sizeof all);
    if (((const pairing *)node->work.state)->has_kappa)
        values[VXM_COUNT(all)] = both > 2 * by_chance ? (shared - by_chance) / (both / 2 - by_chance) : NAN;
}

static vxm_status build_overlap(vxm_graph *graph, const vxm_args *args, vxm_node *first, vxm_node **result)
{
    vxm_node *labels[] = {first, args->inputs[1].node, NULL};
    vxm_info info = first->info;
    pairing *own;
    VXM_NEW(&graph->owner, own, 1);
    VXM_TRY(vxm_match_size(first, args->inputs[1].node, "the second input", &info));
    for (int side = 0; side < 2; side++) {
        VXM_TRY(vxm_as_labels(graph, labels[side], &labels[side]));
        info.type = labels[side]->info.type;
        if (vxm_info_frames(&labels[side]->info) < vxm_info_frames(&info))
            VXM_TRY(vxm_add_map(graph, &vxm_copy_work, (vxm_node *[]){labels[side], NULL}, &info, &labels[side]));
        const vxm_extents sizes = {labels[side], .after = own->sizes[0], .decide = keep_size};
        VXM_TRY(vxm_add_extents(graph, &sizes, &own->sizes[side]));
    }
    own->per_label.sums = 1;
    vxm_header_start(&own->header, &info, overlap_values);
    vxm_header_add(&own->header, "label_a label_b voxels_a voxels_b voxels_shared dice jaccard", 0);
    own->has_kappa = vxm_arg_choice(args, "kappa");
    vxm_header_add(&own->header, own->has_kappa ? "kappa" : "", 0);
    vxm_work work = {"overlap",          &vxm_pairs_kernel,      .cost = 40,
                     .compute = compute, .after = own->sizes[1], .rows.end = end_overlap};
    vxm_per_label_describe(&own->per_label, &work);
    VXM_TRY(vxm_add_reduction(graph, &work, labels, result));
    vxm_set_columns(*result, &own->header.columns);
    return VXM_OK;
}

const vxm_operation vxm_op_overlap = {
    .name = "overlap",
    .category = VXM_MEASUREMENT,
    .summary = "Make a table of how two sets of labels, or two masks, overlap",
    .details = "A row for each label of A and each of B that share a voxel: label_a, label_b, voxels_a, voxels_b, "
               "voxels_shared, dice and jaccard. A label that overlaps nothing has one row, with 0 for its partner.",
    .example = "overlap found.tif truth.tif scores.csv",
    .inputs = (const vxm_param[]){{"a", VXM_LABELS_VALUE, .help = "The first labels"},
                                  {"b", VXM_LABELS_VALUE, .help = "The second labels"},
                                  {0}},
    .outputs = vxm_table_output,
    .params =
        (const vxm_param[]){{"kappa", VXM_SWITCH, "Add Cohen's kappa of the two, each against the rest of the frame",
                             .default_value = "no"},
                            {0}},
    .build = build_overlap,
};
