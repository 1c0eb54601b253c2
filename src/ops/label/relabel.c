/* The operations relabel and filter-labels. */
#include "engine/graph/sample.h"
#include "kernels/per_label.h"
#include "ops/label/components.h"
#include "ops/label/labels.h"
#include "ops/measure/columns.h"
#include "ops/measure/regions.h"
#include "ops/operation.h"

#include <math.h>
#include <string.h>

/* A lookup's row, with the label's first voxel as its key. */
typedef struct placed {
    uint32_t frame, high, low, label;
} placed;

typedef struct counter {
    uint32_t frame, count;
} counter;

static uint32_t next_number(counter *c, uint32_t frame)
{
    *c = (counter){frame, frame == c->frame ? c->count + 1 : 1};
    return c->count;
}

static bool place(void *by_position, const uint32_t *untyped, void *converted)
{
    const vxm_lookup_row *row = (const vxm_lookup_row *)untyped;
    const bool positions = *(const bool *)by_position;
    *(placed *)converted =
        (placed){row->frame, positions ? row->high : 0, positions ? row->value : row->label, row->label};
    return true;
}

static bool number(void *state, const uint32_t *untyped, void *converted)
{
    const placed *row = (const placed *)untyped;
    *(vxm_lookup_row *)converted = (vxm_lookup_row){row->frame, row->label, next_number(state, row->frame), 0};
    return true;
}

static vxm_status renumber(vxm_node *node, bool by_position)
{
    counter numbers = {0};
    VXM_TRY(vxm_convert_rows(node, sizeof(placed), place, &by_position));
    VXM_TRY(vxm_sort_rows(node, &(vxm_order){.words = 3}));
    VXM_TRY(vxm_convert_rows(node, sizeof(vxm_lookup_row), number, &numbers));
    return vxm_sort_rows(node, &(vxm_order){.words = 2});
}

static vxm_status number_by_position(vxm_node *node)
{
    return renumber(node, true);
}

static vxm_status number_by_value(vxm_node *node)
{
    return renumber(node, false);
}

vxm_status vxm_relabel(vxm_graph *graph, vxm_node *labels, bool by_position, vxm_node *after, vxm_node **result)
{
    const vxm_extents extents = {labels, .after = after, .decide = vxm_keep_first_voxel,
                                 .end = by_position ? number_by_position : number_by_value};
    vxm_lookup lookup = {"relabel", VXM_UINT32, .kind = VXM_LABELS};
    VXM_TRY(vxm_add_extents(graph, &extents, &lookup.after));
    return vxm_add_lookup(graph, &lookup, labels, NULL, result);
}

static vxm_status build_relabel(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    VXM_TRY(vxm_as_labels(graph, labels, &labels));
    return vxm_relabel(graph, labels, vxm_arg_choice(args, "order") == 1, NULL, result);
}

const vxm_operation vxm_op_relabel = {
    .name = "relabel",
    .category = VXM_LABEL_TOOLS,
    .summary = "Number labels from 1 without gaps",
    .details = "Each frame is numbered alone. Pieces that share a label keep sharing one. The result is uint32.",
    .example = "relabel labels.tif numbered.tif",
    .inputs = vxm_labels_input,
    .outputs = vxm_labels_output,
    .params = (const vxm_param[]){{"order", VXM_CHOICE, "That of the old numbers, or of the labels' first voxels",
                                   "value", .choices = (const char *const[]){"value", "position", NULL}},
                                  {0}},
    .build = build_relabel,
};

typedef struct filter {
    double least, most; /* voxels */
    bool drop_border;
    uint32_t mask_value; /* if not 0, the labels are a mask's objects, and each gets this value again */
    bool saw_any, kept_any;
} filter;

static bool passes(void *state, const vxm_extent *extent, vxm_lookup_row *row)
{
    filter *own = state;
    const double voxels = (double)extent->voxels;
    if (voxels >= own->least && voxels <= own->most && !(own->drop_border && extent->flag))
        row->value = own->mask_value ? own->mask_value : extent->label;
    own->saw_any = true;
    own->kept_any |= row->value != 0;
    return true;
}

static void warn_if_empty(const vxm_node *node, void *state)
{
    const filter *own = state;
    if (own->saw_any && !own->kept_any)
        VXM_WARN(node->graph->runtime, "filter-labels dropped every label; 'measure' shows their sizes");
}

/* Whether a step's result has only values of its input, and 0. */
static bool keeps_values(const vxm_node *node)
{
    static const char *const names[] = {"flip",     "transpose", "crop",    "select", "open",
                                        "close",    "minimum",   "maximum", "median", "mode",
                                        "resample", "rotate",    "affine",  "deskew", "filter-labels"};
    const vxm_graph *graph = node->graph;
    if (!graph->operation || !graph->copies_values)
        return false;
    bool keeps = node->info.kind == VXM_MASK && strcmp(graph->operation, "pad") == 0;
    for (int i = 0; i < VXM_COUNT(names); i++)
        keeps |= strcmp(graph->operation, names[i]) == 0;
    return keeps;
}

/* The value of a mask's objects, or 0 for labels. A file's values decide, since its mark may be missing or stale. */
static vxm_status find_mask_value(const vxm_node *image, uint32_t *mask_value)
{
    const bool marked = image->info.kind == VXM_MASK, stated = image->graph->stated_kind;
    *mask_value = marked;
    if (image->info.kind == VXM_LABELS)
        return VXM_OK;
    while (!vxm_is_source(image) && keeps_values(image))
        image = image->graph->taken[0];
    while (!vxm_is_source(image) && !image->graph->operation) /* reoriented as it was read */
        image = image->inputs[0];
    if (!vxm_is_source(image))
        return VXM_OK;
    double value;
    VXM_TRY(vxm_find_mask_value(image, &value));
    if (value >= 1 && value <= UINT32_MAX)
        *mask_value = (uint32_t)value;
    else if (value != 0 && !stated)
        *mask_value = 0;
    if (*mask_value && !marked)
        vxm_notify(image->graph->runtime, VXM_NOTE,
                   "%s holds only 0 and %.0f, as a mask does, so filter-labels judges each object alone. If it is one "
                   "label, add --kind labels",
                   vxm_node_origin(image), value);
    return VXM_OK;
}

static vxm_status build_filter_labels(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    const vxm_arg *least = vxm_arg_of(args, "min-size"), *most = vxm_arg_of(args, "max-size");
    const vxm_scale scale = vxm_scale_of(&labels->info);
    const bool physical = vxm_arg_choice(args, "units") == 1;
    const double voxel = physical ? scale.volume : 1;
    const double slack = physical ? 1e-11 : 0; /* a label exactly at a limit is kept, though the quotient is rounded */
    filter *own;
    VXM_NEW(&graph->owner, own, 1);
    *own =
        (filter){least->value[0] / voxel * (1 - slack), most->given ? most->value[0] / voxel * (1 + slack) : INFINITY,
                 .drop_border = vxm_arg_choice(args, "drop-border")};
    const vxm_arg *table = vxm_arg_of(args, "table");
    const bool by_extent = least->given || most->given || own->drop_border;
    if (!by_extent && !table->given)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "filter-labels needs --min-size, --max-size, --drop-border or --table, as in %s",
                        vxm_example_options(args->operation));
    if (own->least > own->most)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "--min-size is %s, more than --max-size, %s", least->text,
                        most->text);
    if (physical && !scale.unit)
        return vxm_refuse_physical(labels);
    VXM_TRY(find_mask_value(labels, &own->mask_value));
    vxm_kind kind = VXM_LABELS;
    if (own->mask_value) {
        kind = own->mask_value == 1 ? VXM_MASK : VXM_INTENSITIES;
        VXM_TRY(vxm_label(graph, labels, &(vxm_labelling){.connectivity = 3}, &labels));
    }
    VXM_TRY(table->given ? vxm_keep_listed(graph, labels, table, &labels) : VXM_OK);
    *result = labels;
    if (!by_extent && !own->mask_value)
        return VXM_OK;
    vxm_extents extents = {.decide = passes, .state = own};
    vxm_lookup lookup = {"filter-labels", VXM_UINT32, kind, .state = own, .conclude = warn_if_empty};
    VXM_TRY(vxm_as_labels(graph, labels, &extents.labels));
    VXM_TRY(vxm_add_extents(graph, &extents, &lookup.after));
    return vxm_add_lookup(graph, &lookup, extents.labels, NULL, result);
}

const vxm_operation vxm_op_filter_labels = {
    .name = "filter-labels",
    .category = VXM_LABEL_TOOLS,
    .summary = "Drop labels that are too small, too large, on the edge of the image or not in a table",
    .details = "The others keep their numbers; relabel closes the gaps. Of a mask, each object is judged alone, with "
               "connectivity 26, has the number in a table that label gives it, and keeps its value. An unmarked image "
               "of 0 and one other value is a mask. In one "
               "plane, only the edges in x and y count. The "
               "result is uint32.",
    .example = "filter-labels labels.tif kept.tif --min-size 50 --drop-border",
    .inputs =
        (const vxm_param[]){VXM_INPUT_LABELS,
                            {"table", VXM_TABLE_VALUE,
                             "Keep only the labels that have a row in it, as after measure and query", .named = true},
                            {0}},
    .outputs = vxm_labels_output,
    .params =
        (const vxm_param[]){
            {"min-size", VXM_NUMBER, "The smallest volume to keep", .most = VXM_MAX_VOXELS},
            {"max-size", VXM_NUMBER, "The largest volume to keep", .most = VXM_MAX_VOXELS},
            {"drop-border", VXM_SWITCH, "Drop labels that touch the edge of the image", .default_value = "no"},
            VXM_PARAM_UNITS("Sizes are counts of voxels, or volumes in the unit of the voxel size"),
            {0}},
    .revised = true,
    .build = build_filter_labels,
};
