/* What operations do with the transforms of registration: warp's --transform, and invert-field and jacobian. */
#include "ops/geometry/foreign_matrix.h"
#include "ops/geometry/transport.h"
#include "ops/geometry/warp.h"
#include "ops/table/source.h"

#include <inttypes.h>
#include <math.h>

static vxm_status read_motion(vxm_graph *graph, const vxm_args *args, const vxm_node *image, vxm_transport *path)
{
    const int64_t times = image->info.size[VXM_T];
    vxm_file_source source;
    vxm_table_source table = {.runtime = graph->runtime};
    vxm_affine *matrices;
    int columns[12];
    int64_t rows = 0;
    VXM_NEW(&graph->owner, matrices, times + 1);
    VXM_TRY(vxm_arg_file(&graph->owner, vxm_arg_of(args, "motion"), &source));
    VXM_TRY(vxm_open_table_file(&graph->owner, source, NULL, &table));
    for (int i = 0; i < 12; i++) {
        if (vxm_find_column(&table, vxm_phrase_of("m%d%d", 1 + i / 4, 1 + i % 4).text, true, &columns[i]) != VXM_OK)
            return vxm_prefix_error(graph->runtime, "--motion takes the output matrices of motion-correct: ");
    }
    for (bool found = true; found; rows += found) {
        double values[12], sum = 0;
        VXM_TRY(vxm_read_table_row(&table, columns, 12, values, &found));
        memcpy(&matrices[VXM_MIN(rows, times)], values, sizeof values);
        for (int i = 0; i < 12; i++)
            sum += values[i];
        if (!isfinite(sum))
            return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "%s, line %" PRId64 ": a number is missing", table.name,
                            table.row);
    }
    path->motion = args->planning ? NULL : matrices;
    if (rows != times && !args->planning)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "%s has %" PRId64 " rows, but %s has %" PRId64 " time points",
                        table.name, rows, vxm_node_origin(image), times);
    return VXM_OK;
}

static vxm_status read_path(vxm_graph *graph, const vxm_args *args, const vxm_node *image, vxm_transport *path)
{
    const vxm_arg *list = vxm_arg_of(args, "transform");
    *path = vxm_new_path(image->info.unit);
    for (int i = 0; i < list->count; i++) {
        const vxm_arg one = vxm_item_of(list, i);
        vxm_affine matrix;
        if (one.node && one.node->type == VXM_IMAGE) {
            VXM_TRY(vxm_append_field(graph, path, one.node));
            continue;
        }
        VXM_TRY(vxm_matrix_of_arg(graph, &one, false, &matrix));
        vxm_append_matrix(path, &matrix);
    }
    return vxm_arg_of(args, "motion")->given ? read_motion(graph, args, image, path) : VXM_OK;
}

vxm_status vxm_build_transported(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_node *like = vxm_arg_of(args, "like")->node, *first = vxm_arg_of(args, "transform")->node;
    vxm_transport path;
    VXM_TRY(read_path(graph, args, image, &path));
    like = like ? like : first && first->type == VXM_IMAGE ? first : image;
    vxm_warp warp = vxm_warp_of(args, image);
    warp.antialias = true;
    warp.border = vxm_arg_choice(args, "border") ? VXM_BORDER_ZERO : VXM_BORDER_NEAREST;
    VXM_TRY(vxm_warp_through_world(graph, image, like, path.matrices, &warp));
    if (!path.count && !vxm_arg_of(args, "motion")->given)
        return vxm_add_warp(graph, warp, image, result);
    return vxm_add_transported(graph, &path, warp, image, result);
}

static vxm_status build_invert_field(vxm_graph *graph, const vxm_args *args, vxm_node *field, vxm_node **result)
{
    const vxm_node *like = vxm_arg_of(args, "like")->node;
    vxm_transport path = vxm_new_path(field->info.unit);
    VXM_TRY(vxm_append_field(graph, &path, field));
    path = vxm_inverse_path(&path);
    return vxm_add_field_of_path(graph, &path, &like->info, result);
}

#define INPUT_FIELD                                                                                                    \
    {                                                                                                                  \
        "field", VXM_IMAGE_VALUE, .help = "A displacement field, as register or ITK writes it"                         \
    }

const vxm_operation vxm_op_invert_field = {
    .name = "invert-field",
    .category = VXM_REGISTRATION,
    .summary = "Make the displacement field that leads back",
    .details =
        "Each voxel is solved for by Newton's method. Beyond its edges, the given field goes on as the affine map "
        "that fits it best. A field that folds has no inverse there, which jacobian shows.",
    .example = "invert-field field.nii inverse.nii --like moving.nii",
    .inputs =
        (const vxm_param[]){INPUT_FIELD,
                            {"like", VXM_IMAGE_VALUE, "The image that the field moves, whose grid the result takes",
                             .named = true, .required = true, .role = VXM_GRID},
                            {0}},
    .outputs = vxm_image_output,
    .effect = VXM_CREATES,
    .own_grids = true,
    .any_type = true,
    .build = build_invert_field,
};

static vxm_status build_jacobian(vxm_graph *graph, const vxm_args *args, vxm_node *field, vxm_node **result)
{
    vxm_transport path = vxm_new_path(field->info.unit);
    (void)args;
    VXM_TRY(vxm_append_field(graph, &path, field));
    return vxm_add_jacobian(graph, path.fields, result);
}

const vxm_operation vxm_op_jacobian = {
    .name = "jacobian",
    .category = VXM_REGISTRATION,
    .summary = "Compute how much a displacement field changes volumes",
    .details = "The determinant of the map's derivative, by central differences: above 1 where the moving image is the "
               "larger, and at most 0 where the field folds. The fields of register include its affine part.",
    .example = "jacobian field.nii volumes.nii",
    .inputs = (const vxm_param[]){INPUT_FIELD, {0}},
    .outputs = vxm_image_output,
    .effect = VXM_CREATES,
    .any_type = true,
    .build = build_jacobian,
};
