/* Joining the tiles' components. Only the planes at the seams are read; the pairs of labels that meet there go through
 * a union-find in a table, whose roots are then numbered in the order of their first voxels. */
#include "kernels/lookup.h"
#include "ops/label/components.h"
#include "ops/measure/pairs.h"

typedef struct seams {
    vxm_per_label per_label;
    vxm_parts parts;
    int axis; /* of the current seam */
} seams;

/* A seam is the first plane of some tiles. A part's share has one at its own start too. */
static bool next_seam(const vxm_node *node, int64_t index, vxm_box *box)
{
    seams *own = node->work.state;
    for (own->axis = 0; own->axis < 3; own->axis++) {
        const int64_t tile = vxm_tile_of(node->inputs[0])[own->axis], skipped = box->first[own->axis] == 0;
        const int64_t count =
            own->parts.how.apart[own->axis] ? 0 : vxm_divide_up(vxm_side(box, own->axis), tile) - skipped;
        if (index < count) {
            box->first[own->axis] += (index + skipped) * tile;
            box->end[own->axis] = box->first[own->axis] + 1;
            return true;
        }
        index -= count;
    }
    return false;
}

static vxm_status compute(vxm_tile_context *context)
{
    const seams *own = context->node->work.state;
    const vxm_labelling *how = &own->parts.how;
    pairs_params params = {.phase = PAIRS_SEAM,
                           own->axis,
                           how->connectivity,
                           {!how->apart[0], !how->apart[1], !how->apart[2]},
                           how->by_value};
    return vxm_per_label_tile(context, &params.layout, 200);
}

/* The parts of one frame. */
typedef struct forest {
    vxm_table *parts;
    int64_t before; /* label L is in this row plus L */
} forest;

static forest forest_of(const vxm_node *node, uint32_t frame)
{
    const seams *own = node->work.state;
    return (forest){vxm_node_rows(node->inputs[0]), own->parts.first_rows[frame] - 1};
}

/* Halves the path as it goes. The root's `parent` is its label. */
static vxm_status find_root(forest f, uint32_t label, vxm_part *root)
{
    VXM_TRY(vxm_table_get(f.parts, f.before + label, 1, root));
    while (root->parent != label) {
        vxm_part part = *root;
        const uint32_t parent = part.parent;
        VXM_TRY(vxm_table_get(f.parts, f.before + parent, 1, root));
        part.parent = root->parent;
        if (part.parent != parent)
            VXM_TRY(vxm_table_set(f.parts, f.before + label, 1, &part));
        label = parent;
    }
    return VXM_OK;
}

static uint64_t order_of(const vxm_part *part)
{
    return (uint64_t)part->order_high << 32 | part->order_low;
}

static vxm_status join_pairs(const vxm_node *node)
{
    for (int64_t i = 0; i < vxm_table_rows(vxm_node_rows(node)); i++) {
        uint32_t pair[VXM_LONGEST_ROW / sizeof(uint32_t)];
        vxm_part a, b;
        VXM_TRY(vxm_table_get(vxm_node_rows(node), i, 1, pair));
        const forest f = forest_of(node, pair[PER_LABEL_FRAME]);
        VXM_TRY(find_root(f, pair[PER_LABEL_A], &a));
        VXM_TRY(find_root(f, pair[PER_LABEL_B], &b));
        vxm_part *later = order_of(&a) > order_of(&b) ? &a : &b;
        const uint32_t label = later->parent;
        later->parent = later == &a ? b.parent : a.parent;
        VXM_TRY(vxm_table_set(f.parts, f.before + label, 1, later));
    }
    return VXM_OK;
}

static vxm_status number_roots(vxm_node *node)
{
    const seams *own = node->work.state;
    vxm_table *parts = vxm_node_rows(node->inputs[0]);
    vxm_table *roots;
    vxm_part part;
    VXM_TRY(vxm_new_table(node, sizeof part, &roots));
    for (int64_t i = 0; i < vxm_table_rows(parts); i++) {
        VXM_TRY(vxm_table_get(parts, i, 1, &part));
        own->parts.counts[part.frame] = 0;
        if (forest_of(node, part.frame).before + part.parent == i)
            VXM_TRY(vxm_table_append(roots, 1, &part));
    }
    VXM_TRY(vxm_sort_table(node, &(vxm_order){.words = 3}, &roots));
    for (int64_t i = 0; i < vxm_table_rows(roots); i++) {
        VXM_TRY(vxm_table_get(roots, i, 1, &part));
        part.number = (uint32_t)++own->parts.counts[part.frame];
        VXM_TRY(vxm_table_set(parts, forest_of(node, part.frame).before + part.parent, 1, &part));
    }
    vxm_table_clear(roots);
    return VXM_OK;
}

static vxm_status end(vxm_node *node)
{
    const seams *own = node->work.state;
    vxm_table *parts = vxm_node_rows(node->inputs[0]);
    VXM_TRY(join_pairs(node));
    vxm_table_clear(vxm_node_rows(node));
    VXM_TRY(number_roots(node));
    VXM_TRY(vxm_replace_rows(node, sizeof(vxm_lookup_row)));
    for (int64_t i = 0; i < vxm_table_rows(parts) && !own->parts.only_counting; i++) {
        vxm_part part;
        VXM_TRY(vxm_table_get(parts, i, 1, &part));
        const forest f = forest_of(node, part.frame);
        VXM_TRY(find_root(f, part.parent, &part));
        VXM_TRY(vxm_table_append(vxm_node_rows(node), 1,
                                 &(vxm_lookup_row){part.frame, (uint32_t)(i - f.before), part.number, 0}));
    }
    return VXM_OK;
}

static vxm_status add_seams(vxm_graph *graph, vxm_node *mask, const vxm_labelling *how, int64_t *counts,
                            vxm_node **node)
{
    seams *own;
    vxm_node *tiles;
    VXM_NEW(&graph->owner, own, 1);
    own->parts = (vxm_parts){.how = *how, .only_counting = counts != NULL};
    own->parts.counts = counts;
    VXM_TRY(vxm_label_tiles(graph, mask, &own->parts, &tiles));
    vxm_work work = {
        "join seams",    &vxm_pairs_kernel,           .cost = 20, .reads.halo = {1, 1, 1}, .compute = compute,
        .rows.end = end, .reduce.next_box = next_seam};
    vxm_per_label_describe(&own->per_label, &work);
    work.schedule.no_tiles = how->apart[VXM_X] && how->apart[VXM_Y] && how->apart[VXM_Z];
    return vxm_add_reduction(graph, &work, (vxm_node *[]){tiles, how->by_value ? mask : NULL, NULL}, node);
}

vxm_status vxm_label(vxm_graph *graph, vxm_node *mask, const vxm_labelling *how, vxm_node **labels)
{
    vxm_node *joined;
    VXM_TRY(add_seams(graph, mask, how, NULL, &joined));
    const seams *own = joined->work.state;
    const vxm_lookup lookup = {"number", VXM_UINT32, VXM_LABELS, .after = joined, .identity = &own->parts.final};
    VXM_TRY(vxm_add_lookup(graph, &lookup, joined->inputs[0], NULL, labels));
    (*labels)->work.schedule.copies_whole_frames = !how->x_slowest;
    return VXM_OK;
}

const int64_t *vxm_component_counts(const vxm_node *reduction)
{
    return ((const seams *)reduction->work.state)->parts.counts;
}

const int64_t *vxm_label_counts(const vxm_node *labels)
{
    return vxm_component_counts(labels->work.after);
}

vxm_status vxm_count_components(vxm_graph *graph, vxm_node *mask, const vxm_labelling *how, int64_t *counts,
                                vxm_node **node)
{
    return add_seams(graph, mask, how, counts, node);
}
