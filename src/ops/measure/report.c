/* The operation measure: its table, with the columns that take further passes, and with the channels side by side. */
#include "ops/label/labels.h"
#include "ops/measure/measure.h"
#include "ops/table/step.h"

#include <math.h>

typedef struct report {
    vxm_table_step step;
    const vxm_node *outlines, *medians; /* or NULL */
    bool feret;
    int box_sides;                       /* or 0 */
    int channels;                        /* that stand side by side; or 0 */
    int label, channel, first_intensity; /* columns of the input; -1 if it lacks them */
} report;

static vxm_status look_up(const vxm_node *values, const vxm_info *all, uint32_t frame, uint32_t label,
                          vxm_label_value *found)
{
    const int64_t *size = values->info.size, channels = all->size[VXM_C];
    const uint32_t own = (uint32_t)(frame / channels % size[VXM_T] * size[VXM_C] + frame % channels % size[VXM_C]);
    vxm_label_value row = {0};
    int64_t index;
    VXM_TRY(vxm_table_find(vxm_node_rows(values), (uint32_t[]){own, label}, 2, &index));
    VXM_TRY(index < vxm_node_row_count(values) ? vxm_table_get(vxm_node_rows(values), index, 1, &row) : VXM_OK);
    *found = row.frame == own && row.label == label ? row : (vxm_label_value){.value = NAN};
    return VXM_OK;
}

static bool is_passed_on(const report *r, int column)
{
    return !r->channels || (column != r->channel &&
                            (column < r->first_intensity || column >= r->first_intensity + VXM_INTENSITY_COLUMN_COUNT));
}

/* The channels have the same labels, so those of one label are `stride` rows apart. */
static vxm_status put_row(const report *r, int64_t index, uint32_t frame, int64_t stride)
{
    const vxm_table_source *table = r->step.inputs;
    const vxm_info *info = &table->step->info;
    double in[VXM_MAX_COLUMNS], out[VXM_MAX_COLUMNS], *next = out;
    VXM_TRY(vxm_node_row(table->step, index, in));
    const uint32_t label = (uint32_t)in[r->label];
    for (int column = 0; column < table->columns; column++) {
        if (is_passed_on(r, column))
            *next++ = in[column];
    }
    vxm_label_value found = {0};
    double box = 1;
    VXM_TRY(r->outlines ? look_up(r->outlines, info, frame, label, &found) : VXM_OK);
    if (r->feret)
        *next++ = found.value;
    for (int i = 0; i < r->box_sides; i++)
        box *= *next++ = found.box[i];
    if (r->box_sides)
        *next++ = box;
    for (int channel = 0; channel < VXM_MAX(r->channels, 1); channel++) {
        VXM_TRY(channel ? vxm_node_row(table->step, index + channel * stride, in) : VXM_OK);
        for (int i = 0; i < VXM_INTENSITY_COLUMN_COUNT && r->channels; i++)
            *next++ = in[r->first_intensity + i];
        VXM_TRY(r->medians ? look_up(r->medians, info, frame + (uint32_t)channel, label, &found) : VXM_OK);
        if (r->medians)
            *next++ = found.value;
    }
    return vxm_put_row(&r->step, out);
}

static vxm_status run_report(vxm_table_step *step, vxm_owner *owner)
{
    const report *r = (const report *)step;
    vxm_table *rows = vxm_node_rows(step->inputs->step);
    (void)owner;
    for (int64_t first = 0, end; first < vxm_table_rows(rows); first += (end - first) * VXM_MAX(r->channels, 1)) {
        uint32_t row[VXM_LONGEST_ROW / sizeof(uint32_t)];
        VXM_TRY(vxm_table_get(rows, first, 1, row));
        VXM_TRY(vxm_table_find(rows, (uint32_t[]){row[PER_LABEL_FRAME] + 1}, 1, &end));
        for (int64_t index = first; index < end; index++)
            VXM_TRY(put_row(r, index, row[PER_LABEL_FRAME], end - first));
    }
    return VXM_OK;
}

static vxm_status name_columns(report *r, const char *unit)
{
    static const char *const sides[] = {"major", "middle", "minor"};
    vxm_table_step *step = &r->step;
    const vxm_table_source *table = step->inputs;
    r->label = vxm_find_name("label", table->names);
    r->channel = vxm_find_name("c", table->names);
    r->first_intensity = vxm_find_name("mean", table->names);
    for (int column = 0; column < table->columns; column++)
        VXM_TRY(is_passed_on(r, column) ? vxm_add_column(step, "%s", table->names[column]) : VXM_OK);
    const vxm_phrase suffix = unit ? vxm_phrase_of("_%s", unit) : (vxm_phrase){{0}};
    VXM_TRY(r->feret ? vxm_add_column(step, "feret%s", suffix.text) : VXM_OK);
    for (int i = 0; i < r->box_sides; i++)
        VXM_TRY(vxm_add_column(step, "oriented_%s%s", sides[i == r->box_sides - 1 || i > 2 ? 2 : i], suffix.text));
    if (r->box_sides)
        VXM_TRY(vxm_add_column(step, unit ? "oriented_volume%s%d" : "oriented_volume", suffix.text, r->box_sides));
    VXM_TRY(r->medians && !r->channels ? vxm_add_column(step, "median") : VXM_OK);
    for (int channel = 0; channel < r->channels; channel++) {
        for (int i = 0; i < VXM_INTENSITY_COLUMN_COUNT; i++)
            VXM_TRY(vxm_add_column(step, "%s_c%d", table->names[r->first_intensity + i], channel));
        VXM_TRY(r->medians ? vxm_add_column(step, "median_c%d", channel) : VXM_OK);
    }
    return VXM_OK;
}

static vxm_status build_measure(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    const bool feret = vxm_arg_choice(args, "feret"), median = vxm_arg_choice(args, "median"),
               wide = vxm_arg_choice(args, "channels"), box = vxm_arg_choice(args, "oriented-box");
    vxm_node *image = vxm_arg_of(args, "image")->node, *last = NULL;
    report *r;
    if ((median || wide) && !image)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "--%s needs --image", median ? "median" : "channels");
    if (wide && labels->info.size[VXM_C] > 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "%s has labels in several channels, which cannot share a row. Pick one with select",
                        vxm_node_origin(labels));
    VXM_TRY(vxm_as_labels(graph, labels, &labels));
    VXM_TRY(vxm_measure(graph, labels, image, result));
    if (!feret && !median && !wide && !box)
        return VXM_OK;
    const vxm_scale *scale = vxm_scale_of_measure(*result);
    VXM_NEW(&graph->owner, r, 1);
    *r = (report){{graph, .run = run_report}, .channels = wide && image ? (int)image->info.size[VXM_C] : 0};
    VXM_TRY(feret || box ? vxm_add_feret(graph, labels, *result, box, &last) : VXM_OK);
    r->outlines = last;
    r->feret = feret;
    r->box_sides = box ? scale->dimensions : 0;
    VXM_TRY(median ? vxm_add_medians(graph, labels, image, last, &last) : VXM_OK);
    r->medians = median ? last : NULL;
    vxm_table_of_step(*result, r->step.inputs);
    r->step.inputs[1].step = last;
    VXM_TRY(name_columns(r, scale->unit));
    return vxm_add_table_step(&r->step, result);
}

const vxm_operation vxm_op_measure = {
    .name = "measure",
    .category = VXM_MEASUREMENT,
    .summary = "Make a table of each label's size, position, shape and intensity",
    .details = "A row for each label of each frame: t and c where there are several, label, voxels, volume, centroid, "
               "the inclusive bounding box, the axes of the ellipsoid with the same second moments, and surface_area. "
               "That is the area of the exposed voxel faces, which for a smooth object is about 1.5 times its true "
               "area. The true one is surface, by Crofton's formula with 13 directions, from which sphericity follows; "
               "in one plane they are perimeter and circularity, and volume is an area. "
               "A ball or disc gives 1, and an object of a few voxels may give more. ImageJ's perimeter is another, so "
               "its cut-offs do not carry over. If the voxel size is known, "
               "physical columns end with their unit, as in volume_um3; all others are in voxels, with centres at "
               "whole numbers. Volumes, areas and axes follow the placement's matrix, so shear counts. An image adds "
               "mean, std (over n), min, max, sum and centre_of_mass, which leave out NaN "
               "and infinities. Sums are exact; floats count to 2^-52 of their frame's largest magnitude. Where the "
               "image has a placement, there are also centroid_world_x, y and z. The Feret diameter is the greatest "
               "distance between corners of a label's voxels, as in ImageJ.",
    .example = "measure labels.tif nuclei.csv --image raw.tif",
    .inputs =
        (const vxm_param[]){VXM_INPUT_LABELS, {"image", VXM_IMAGE_VALUE, "Intensities to measure", .named = true}, {0}},
    .outputs = vxm_table_output,
    .params =
        (const vxm_param[]){
            {"feret", VXM_SWITCH, "Add the Feret diameter, which takes another pass", .default_value = "no"},
            {"oriented-box", VXM_SWITCH,
             "Add the sides and volume of the box along the principal axes, as in SuRVoS; in that same pass",
             .default_value = "no"},
            {"median", VXM_SWITCH, "Add the median of the image, which takes two more passes", .default_value = "no"},
            {"channels", VXM_CHOICE, "Give each channel of the image its own rows, or its own columns, as in mean_c0",
             "rows", .choices = (const char *const[]){"rows", "columns", NULL}},
            {0}},
    .revised = true,
    .build = build_measure,
};
