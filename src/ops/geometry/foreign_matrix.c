/* Reading ITK's matrices, and the operation convert-matrix. ITK's go the same way as ours, in a world whose x and y are
 * reversed. FSL's go the other way, between voxels that are scaled to mm. */
#include "ops/geometry/foreign_matrix.h"

#include "engine/graph/evaluate.h"
#include "io/text/number.h"
#include "io/text/rows.h"
#include "math/pose.h"
#include "ops/geometry/matrix.h"
#include "ops/geometry/transport.h"

#include <math.h>
#include <string.h>

#define ITK_START "#Insight Transform File"
#define ITK_KINDS "It must hold one AffineTransform or MatrixOffsetTransformBase of 3 dimensions"
enum { OWN, ITK, FSL };

/* ITK's twelve parameters, and then its centre. */
typedef struct itk_numbers {
    double of[15];
    int counts[2];
    int transforms;
    bool affine;
} itk_numbers;

static bool is_affine_kind(const char *name)
{
    return (vxm_starts_with(name, "AffineTransform_") || vxm_starts_with(name, "MatrixOffsetTransformBase_")) &&
           vxm_ends_with(name, "_3_3");
}

static vxm_status read_text(vxm_owner *owner, const char *path, itk_numbers *numbers)
{
    static const vxm_text_kind kind = {"a transform", 64 * VXM_KIB, VXM_ERROR_INPUT};
    vxm_rows rows;
    VXM_TRY(vxm_open_rows(owner, VXM_ON_PATH(path), &kind, &rows));
    do {
        VXM_TRY(vxm_next_row(&rows));
        const int part =
            vxm_find_name(vxm_cell(&rows, 0), (const char *const[]){"Parameters:", "FixedParameters:", NULL});
        if (strcmp(vxm_cell(&rows, 0), "Transform:") == 0 && !vxm_starts_with(vxm_cell(&rows, 1), "Composite")) {
            numbers->transforms++;
            numbers->affine = is_affine_kind(vxm_cell(&rows, 1));
        }
        for (int i = 1; part >= 0 && i < rows.count; i++) {
            vxm_number number;
            if (!vxm_scan_number(vxm_cell(&rows, i), &number))
                return VXM_BAD_ROW(&rows, "'%.40s' is not a number", vxm_cell(&rows, i));
            numbers->of[VXM_MIN(12 * part + numbers->counts[part], 14)] = number.value;
            numbers->counts[part]++;
        }
    } while (rows.count);
    return VXM_OK;
}

/* MATLAB's level 4: five words, a name and the values, for the parameters and then for the centre. */
static vxm_status read_binary(const vxm_file *file, itk_numbers *numbers)
{
    int64_t at = 0;
    for (int part = 0; part < 2; part++) {
        int32_t head[5];
        char name[64] = "";
        double stored[12];
        VXM_TRY(vxm_file_read(file, at, sizeof head, head));
        if ((head[0] != 0 && head[0] != 10) || head[1] != (part ? 3 : 12) || head[2] != 1 || head[4] < 1 ||
            head[4] > 63)
            return VXM_OK;
        const vxm_type type = head[0] ? VXM_FLOAT32 : VXM_FLOAT64;
        const int64_t bytes = (int64_t)head[1] * vxm_type_size(type);
        VXM_TRY(vxm_file_read(file, at += (int64_t)sizeof head, head[4], name));
        VXM_TRY(vxm_file_read(file, at += head[4], bytes, stored));
        vxm_to_doubles(head[1], type, stored, numbers->of + (ptrdiff_t)12 * part);
        at += bytes;
        numbers->counts[part] = head[1];
        numbers->affine |= is_affine_kind(name);
    }
    numbers->transforms = 1 + (at < file->size);
    return VXM_OK;
}

static vxm_affine turned_about_z(vxm_affine matrix)
{
    for (int i = 0; i < 12; i++)
        matrix.m[i / 4][i % 4] = ((i / 4 < 2) != (i % 4 < 2) ? -1 : 1) * matrix.m[i / 4][i % 4] + 0.0;
    return matrix;
}

vxm_status vxm_load_itk_matrix(vxm_owner *owner, const char *path, vxm_affine *matrix, bool *found)
{
    char start[32] = "";
    itk_numbers numbers = {0};
    vxm_file *file;
    VXM_TRY(vxm_file_open(owner, path, &file));
    VXM_TRY(vxm_file_read(file, 0, VXM_MIN(file->size, (int64_t)sizeof start - 1), start));
    const bool binary = file->size > 20 && memcmp(start + 1, "\0\0\0", 3) == 0;
    *found = binary || strstr(start, ITK_START);
    if (!*found)
        return VXM_OK;
    VXM_TRY(binary ? read_binary(file, &numbers) : read_text(owner, path, &numbers));
    bool sound = numbers.affine && numbers.transforms == 1 && numbers.counts[0] == 12 && numbers.counts[1] == 3;
    for (int i = 0; i < 3; i++) {
        matrix->m[i][3] = numbers.of[9 + i] + numbers.of[12 + i];
        for (int j = 0; j < 3; j++) {
            matrix->m[i][j] = numbers.of[3 * i + j];
            matrix->m[i][3] -= numbers.of[3 * i + j] * numbers.of[12 + j];
        }
        sound &= isfinite(matrix->m[i][3]);
    }
    *matrix = turned_about_z(*matrix);
    return sound ? VXM_OK
                 : VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                            "%s is not a transform of ITK's that voxmill reads. " ITK_KINDS, path);
}

static vxm_status load_any(vxm_owner *owner, const char *path, bool any_name, vxm_affine *matrix)
{
    bool is_itk;
    VXM_TRY(vxm_load_itk_matrix(owner, path, matrix, &is_itk));
    if (!is_itk && !any_name && vxm_ends_with(path, ".mat"))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "%s is text that ends in .mat, as FSL's matrices are, and those need both images. Convert it: "
                        "voxmill convert-matrix %s matrix.txt --from fsl --moving MOVING --fixed FIXED",
                        path, path);
    return is_itk ? VXM_OK : vxm_load_matrix(owner, path, matrix);
}

vxm_status vxm_matrix_of_arg(vxm_graph *graph, const vxm_arg *arg, bool any_name, vxm_affine *matrix)
{
    vxm_owner owner = {.runtime = graph->runtime};
    const vxm_status status =
        arg->node ? vxm_job_read_matrix(arg->node, matrix) : load_any(&owner, arg->text, any_name, matrix);
    vxm_empty(&owner);
    return status;
}

/* From FSL's coordinates to the world in mm. They count x backwards if the voxels' axes are right-handed. */
static vxm_affine from_fsl(const vxm_info *info)
{
    const vxm_affine world = vxm_world_in(info, VXM_MILLIMETRE);
    vxm_affine to_voxels = {0};
    float entries[9];
    for (int i = 0; i < 9; i++)
        entries[i] = (float)world.m[i / 3][i % 3];
    for (int axis = 0; axis < 3; axis++)
        to_voxels.m[axis][axis] = 1 / vxm_step_length(&world, axis);
    if (vxm_info_placement(info) && transport_determinant(entries) > 0) {
        to_voxels.m[0][0] *= -1;
        to_voxels.m[0][3] = (double)info->size[VXM_X] - 1;
    }
    return vxm_compose(&world, &to_voxels);
}

static vxm_status invert(vxm_runtime *runtime, vxm_affine *matrix)
{
    return vxm_invert(matrix, matrix)
               ? VXM_OK
               : VXM_FAIL(runtime, VXM_ERROR_INPUT, "the matrix is singular: it flattens space, so it has no inverse");
}

/* With F and M from FSL's coordinates to each world, ours is M A^-1 F^-1 for FSL's A; and A is F^-1 T^-1 M. */
static vxm_status exchange_with_fsl(vxm_runtime *runtime, const vxm_node *moving, const vxm_node *fixed, bool to_fsl,
                                    vxm_affine *matrix)
{
    if (!moving || !fixed)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "FSL's matrices need --moving and --fixed, which are the -in and -ref of flirt");
    const vxm_affine of_moving = from_fsl(&moving->info);
    vxm_affine to_fixed = from_fsl(&fixed->info);
    VXM_TRY(invert(runtime, &to_fixed));
    VXM_TRY(invert(runtime, matrix));
    *matrix = vxm_compose(matrix, to_fsl ? &of_moving : &to_fixed);
    *matrix = vxm_compose(to_fsl ? &to_fixed : &of_moving, matrix);
    return VXM_OK;
}

static vxm_status add_text(vxm_graph *graph, int format, const vxm_affine *matrix, vxm_node **result)
{
    const vxm_affine turned = turned_about_z(*matrix);
    vxm_collector all = {.owner = &graph->owner};
    char text[640] = ITK_START " V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\nParameters:";
    for (int i = 0; i < 12; i++)
        vxm_append(text, sizeof text, " %.17g", i < 9 ? turned.m[i / 3][i % 3] : turned.m[i - 9][3]);
    vxm_append(text, sizeof text, "\nFixedParameters: 0 0 0\n");
    VXM_TRY(format == ITK ? vxm_collect(&all, text, (int64_t)strlen(text))
                          : vxm_write_contents(graph->runtime, &(vxm_contents){.matrix = matrix},
                                               &(vxm_sink){vxm_collect, .state = &all}));
    return vxm_add_contents(graph, VXM_LIST, NULL,
                            &(vxm_contents){"the converted matrix", .stored = all.data, all.bytes}, result);
}

/* Ours are in the unit of the moving image, and the others in mm. */
static void change_unit(const vxm_node *moving, bool to_mm, vxm_affine *matrix)
{
    const double millimetres = moving && moving->info.unit ? vxm_length_in(1, moving->info.unit, VXM_MILLIMETRE) : 1;
    for (int axis = 0; axis < 3; axis++)
        matrix->m[axis][3] *= to_mm ? millimetres : 1 / millimetres;
}

static vxm_status build_convert_matrix(vxm_graph *graph, const vxm_args *args, vxm_node *unused, vxm_node **result)
{
    const vxm_node *moving = vxm_arg_of(args, "moving")->node, *fixed = vxm_arg_of(args, "fixed")->node;
    const bool inverts = vxm_arg_choice(args, "invert");
    const int to = vxm_arg_choice(args, "to");
    vxm_affine *matrix;
    (void)unused;
    VXM_NEW(&graph->owner, matrix, 1);
    VXM_TRY(vxm_matrix_of_arg(graph, args->inputs, vxm_arg_of(args, "from")->given, matrix));
    bool is_itk = false;
    VXM_TRY(args->inputs->node ? VXM_OK : vxm_load_itk_matrix(&graph->owner, args->inputs->text, matrix, &is_itk));
    if (!is_itk && vxm_arg_choice(args, "from") != FSL)
        change_unit(moving, true, matrix);
    VXM_TRY(vxm_arg_choice(args, "from") == FSL ? exchange_with_fsl(graph->runtime, moving, fixed, false, matrix)
                                                : VXM_OK);
    VXM_TRY(inverts ? invert(graph->runtime, matrix) : VXM_OK);
    if (to == FSL)
        VXM_TRY(exchange_with_fsl(graph->runtime, inverts ? fixed : moving, inverts ? moving : fixed, true, matrix));
    if (to != OWN)
        return add_text(graph, to, matrix, result);
    change_unit(inverts && fixed ? fixed : moving, false, matrix);
    return vxm_add_contents(graph, VXM_TRANSFORM, NULL, &(vxm_contents){"the converted matrix", .matrix = matrix},
                            result);
}

static const char *const formats[] = {"voxmill", "itk", "fsl", NULL};

const vxm_operation vxm_op_convert_matrix = {
    .name = "convert-matrix",
    .category = VXM_REGISTRATION,
    .summary = "Invert a matrix, or convert it from or to the conventions of ITK and FSL",
    .details = "ITK's affine transforms are known by their contents, both as text and as the .mat files of ANTs, so "
               "affine and warp read them too. They are written as text. FSL's are those of flirt, and need the two "
               "images that were registered. Both programs work in mm, so give --moving if it has another unit. "
               "NiftyReg's matrices are the same as ours.",
    .example = "convert-matrix matrix.txt matrix.tfm --to itk",
    .inputs =
        (const vxm_param[]){
            {"matrix", VXM_TRANSFORM_VALUE, .help = "A file, or what register found"},
            {"moving", VXM_IMAGE_VALUE, "The image that the given matrix moves", .named = true, .role = VXM_GRID},
            {"fixed", VXM_IMAGE_VALUE, "And the one that it moves it onto", .named = true, .role = VXM_GRID},
            {0}},
    .outputs = (const vxm_param[]){{"matrix", VXM_TRANSFORM_VALUE, .help = "The converted matrix"}, {0}},
    .params = (const vxm_param[]){{"from", VXM_CHOICE, "Its convention; needed only for FSL's", .choices = formats},
                                  {"to", VXM_CHOICE, "That of the result", "voxmill", .choices = formats},
                                  {"invert", VXM_SWITCH, "Give the way back", .default_value = "no"},
                                  {0}},
    .effect = VXM_CREATES,
    .own_grids = true,
    .build = build_convert_matrix,
};
