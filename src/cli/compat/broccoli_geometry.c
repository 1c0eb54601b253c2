/* BROCCOLI's RegisterTwoVolumes, TransformVolume and CombineAffineTransforms. */
#include "cli/compat/compat.h"
#include "math/pose.h"
#include "ops/geometry/match.h"
#include "ops/geometry/matrix.h"
#include "ops/geometry/transport.h"

#include <math.h>

#define USUAL_SIGMA 5.0

/* From the reference's voxels to the input's. The input gets their size, and is centred on the reference's grid. */
static vxm_affine resizing(const vxm_volume *moving, const vxm_volume *fixed, double cut)
{
    const vxm_affine own = vxm_world_of(&moving->info), other = vxm_world_in(&fixed->info, moving->info.unit);
    vxm_affine map = VXM_IDENTITY;
    for (int axis = 0; axis < 3; axis++) {
        const double size = (double)moving->info.size[axis], step = vxm_step_length(&other, axis);
        const double resized = fmax(round(size * vxm_step_length(&own, axis) / step), 1);
        map.m[axis][axis] = resized > 1 && size > 1 ? (size - 1) / (resized - 1) : 1;
        map.m[axis][3] = map.m[axis][axis] * (round((resized - (double)fixed->info.size[axis]) / 2) +
                                              (axis == VXM_Z ? round(cut / step) : 0));
    }
    return map;
}

static vxm_affine inverse_of(vxm_affine map)
{
    vxm_invert(&map, &map);
    return map;
}

static vxm_affine product_of(vxm_affine outer, vxm_affine middle, vxm_affine inner)
{
    inner = vxm_compose(&middle, &inner);
    return vxm_compose(&outer, &inner);
}

/* From BROCCOLI's coordinates to the world of each image. */
static void find_frames(const vxm_volume *moving, const vxm_volume *fixed, double cut, vxm_affine frames[2])
{
    vxm_affine centre = VXM_IDENTITY;
    for (int axis = 0; axis < 3; axis++)
        centre.m[axis][3] = (double)(fixed->info.size[axis] - 1) / 2;
    frames[0] = product_of(vxm_world_of(&moving->info), resizing(moving, fixed, cut), centre);
    frames[1] = product_of(vxm_world_in(&fixed->info, moving->info.unit), VXM_IDENTITY, centre);
}

static void print_matrix(const vxm_affine *matrix, vxm_text *text)
{
    for (int i = 0; i < 12; i++)
        vxm_add_text(text, "%.9g%s", matrix->m[i / 4][i % 4] + 0.0, i % 4 == 3 ? "\n" : "  ");
    vxm_add_text(text, "0  0  0  1\n");
}

vxm_status cli_save_matrix(cli_old_call *old, const char *input, const char *suffix, const vxm_volume *moving,
                           const vxm_volume *fixed, const vxm_affine *in_world, double cut)
{
    vxm_text text = {.owner = &old->owner};
    vxm_affine frames[2];
    find_frames(moving, fixed, cut, frames);
    const vxm_affine matrix = product_of(inverse_of(frames[0]), *in_world, frames[1]);
    print_matrix(&matrix, &text);
    return cli_save_text(old, input, suffix, &text);
}

static vxm_status move_in_world(cli_old_call *old, vxm_volume *image, vxm_volume *like, vxm_affine matrix,
                                const char *interpolation, vxm_volume **result)
{
    vxm_volume *transform;
    VXM_TRY(vxm_wrap_transform(old->context, "the matrix", (const double *)&matrix, &transform));
    VXM_TRY(vxm_own_volume(&old->owner, transform));
    return cli_warp(old, image, like, CLI_VOLUMES(transform), interpolation, result);
}

static vxm_status move(cli_old_call *old, vxm_volume *moving, vxm_volume *fixed, vxm_affine matrix, double cut,
                       const char *interpolation, vxm_volume **result)
{
    vxm_affine frames[2];
    find_frames(moving, fixed, cut, frames);
    return move_in_world(old, moving, fixed, product_of(frames[0], matrix, inverse_of(frames[1])), interpolation,
                         result);
}

vxm_status cli_save_resized(cli_old_call *old, const char *input, const char *suffix, vxm_volume *moving,
                            vxm_volume *fixed, double cut)
{
    VXM_TRY(move(old, moving, fixed, VXM_IDENTITY, cut, "linear", &moving));
    return cli_save(old, input, suffix, moving);
}

vxm_status cli_stiffness(cli_old_call *old, const char **stiffness)
{
    double sigma = USUAL_SIGMA;
    VXM_TRY(cli_number_flag(old, "-sigma", 0, 1000, false, &sigma));
    *stiffness = cli_format(old->call, "%g", fmin(fmax(sigma / USUAL_SIGMA, 0.5), 8));
    return VXM_OK;
}

/* Both kinds of field say where a voxel p of the reference goes in the input's world: BROCCOLI's to sides[0] (p + v),
 * and ITK's, which points left, back and up, to sides[1] p + sides[2] v. */
static vxm_status convert_field(cli_old_call *old, vxm_volume *const images[2], double cut, bool to_itk,
                                vxm_volume *const *from, vxm_volume **to)
{
    const vxm_unit unit = images[0]->info.unit;
    const double length = unit && images[1]->info.unit ? vxm_length_in(1, images[1]->info.unit, unit) : 1;
    const vxm_affine sides[] = {
        product_of(vxm_world_of(&images[0]->info), resizing(images[0], images[1], cut), VXM_IDENTITY),
        vxm_world_in(&images[1]->info, unit),
        {{{-length, 0, 0, 0}, {0, -length, 0, 0}, {0, 0, length, 0}}}};
    const vxm_affine back = inverse_of(sides[to_itk ? 2 : 0]), by_value = vxm_compose(&back, &sides[to_itk ? 0 : 2]);
    const vxm_affine source = vxm_compose(&back, &sides[!to_itk]), target = vxm_compose(&back, &sides[to_itk]);
    for (int i = 0; i < 3; i++) {
        vxm_phrase formula = vxm_phrase_of("%.8e", source.m[i][3] - target.m[i][3]);
        for (int j = 0; j < 3; j++)
            vxm_append(formula.text, sizeof formula.text, " + %.8e*%c + %.8e*%c", by_value.m[i][j], "abc"[j],
                       source.m[i][j] - target.m[i][j], "xyz"[j]);
        VXM_TRY(cli_calc(old, formula.text, from, &to[i]));
    }
    return VXM_OK;
}

static vxm_status save_field(cli_old_call *old, vxm_volume *const images[2], vxm_volume *field, double cut)
{
    vxm_volume *channels[4] = {0}, *along[3];
    for (int axis = 0; axis < 3; axis++)
        VXM_TRY(cli_frame(old, field, axis, 0, &channels[axis]));
    VXM_TRY(convert_field(old, images, cut, false, channels, along));
    for (int axis = 0; axis < 3; axis++)
        VXM_TRY(cli_save(old, *old->inputs.of, vxm_phrase_of("_displacement_%c", "xyz"[axis]).text, along[axis]));
    return VXM_OK;
}

static vxm_status save_masked(cli_old_call *old, vxm_volume *const images[2], vxm_volume *aligned,
                              const vxm_affine *matrix, double cut)
{
    const char *original = vxm_option(old->given, "-maskoriginal");
    vxm_affine frames[2];
    vxm_volume *mask;
    VXM_TRY(cli_open(old, cli_flag_or(old, "-mask", original), NULL, &mask));
    if (original) {
        find_frames(images[0], images[1], cut, frames);
        VXM_TRY(move(old, images[0], images[1], VXM_IDENTITY, cut, "linear", &aligned));
        VXM_TRY(move_in_world(old, mask, images[1], product_of(inverse_of(*matrix), frames[0], inverse_of(frames[1])),
                              "nearest", &mask));
    }
    VXM_TRY(cli_calc(old, "float32(a) * b", CLI_VOLUMES(aligned, mask), &aligned));
    return cli_save(old, *old->inputs.of, "_masked", aligned);
}

static vxm_status open_pair(cli_old_call *old, vxm_volume *images[2], double *cut)
{
    *cut = 0;
    VXM_TRY(cli_number_flag(old, "-zcut", -1e4, 1e4, false, cut));
    VXM_TRY(cli_open(old, old->inputs.of[0], NULL, &images[0]));
    return cli_open(old, old->inputs.of[1], NULL, &images[1]);
}

static vxm_status register_two(cli_old_call *old)
{
    const char *input = *old->inputs.of, *stiffness;
    double linear = 1, nonlinear = 1, cut;
    vxm_volume *images[3] = {0}, *aligned, *transform;
    vxm_affine matrix;
    VXM_TRY(cli_number_flag(old, "-iterationslinear", 0, 1e6, true, &linear));
    VXM_TRY(cli_number_flag(old, "-iterationsnonlinear", 0, 1e6, true, &nonlinear));
    VXM_TRY(cli_stiffness(old, &stiffness));
    if (linear == 0)
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                        "-iterationslinear 0 is not implemented: the non-linear fit always starts from an affine one");
    if (vxm_option(old->given, "-mask") && vxm_option(old->given, "-maskoriginal"))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "-mask and -maskoriginal write the same file. Keep one");
    VXM_TRY(open_pair(old, images, &cut));
    if (vxm_info_frames(&images[0]->info) > 1)
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT,
                        "%s has several volumes, and registering each by itself is not implemented. "
                        "Use MotionCorrection, register one volume, and give its transform to TransformVolume",
                        input);
    VXM_TRY(cli_apply(old, "register", images, CLI_TEXTS("model", "affine"), &aligned));
    VXM_TRY(cli_select(old, aligned, "transform", &transform));
    VXM_TRY(vxm_read_transform(transform, (double *)&matrix));
    VXM_TRY(cli_save(old, input, "_aligned_linear", aligned));
    if (vxm_option(old->given, "-savematrix"))
        VXM_TRY(cli_save_matrix(old, input, "_affinematrix.txt", images[0], images[1], &matrix, cut));
    if (vxm_option(old->given, "-saveinterpolated"))
        VXM_TRY(cli_save_resized(old, input, "_interpolated", images[0], images[1], cut));
    if (nonlinear > 0) {
        VXM_TRY(cli_apply(old, "register", images, CLI_TEXTS("model", "nonlinear", "stiffness", stiffness), &aligned));
        VXM_TRY(cli_save(old, input, "_aligned_nonlinear", aligned));
        VXM_TRY(cli_select(old, aligned, "transform", &transform));
        VXM_TRY(vxm_option(old->given, "-savefield") ? save_field(old, images, transform, cut) : VXM_OK);
    } else if (vxm_option(old->given, "-savefield")) {
        VXM_WARN(old->runtime, "with -iterationsnonlinear 0 there is no field to save");
    }
    if (vxm_option(old->given, "-mask") || vxm_option(old->given, "-maskoriginal"))
        VXM_TRY(save_masked(old, images, aligned, &matrix, cut));
    cli_finish_broccoli(old);
    return VXM_OK;
}

const cli_old_tool cli_register_two = {
    CLI_BROCCOLI_TOOL("RegisterTwoVolumes", "IN REFERENCE",
                      "Register, and write IN_aligned_linear and IN_aligned_nonlinear", 2, 2),
    {(const vxm_param[]){
         CLI_UNUSED_COUNT("-iterationslinear"),
         {"-iterationsnonlinear", VXM_TEXT, "0 leaves out the non-linear fit; any other number runs it",
          .metavar = "N"},
         {"-sigma", VXM_TEXT, "Five times register's stiffness [5]", .metavar = "S"},
         {"-zcut", VXM_TEXT, "Shifts the resized input, which the saved transforms refer to [0]", .metavar = "MM"},
         {"-precenter", VXM_SWITCH, .help = "Accepted; the search needs none"},
         {"-mask", VXM_TEXT, "Write the result times this as IN_masked", .metavar = "FILE"},
         {"-maskoriginal", VXM_TEXT, "Write the resized input, times this mask moved back, as IN_masked",
          .metavar = "FILE"},
         {"-savematrix", VXM_SWITCH, .help = "Write IN_affinematrix.txt"},
         {"-savefield", VXM_SWITCH, .help = "Write IN_displacement_x, _y and _z"},
         {"-saveinterpolated", VXM_SWITCH, .help = "Write the resized input as IN_interpolated"},
         {"-output", VXM_TEXT, "Takes the place of IN in the names", .metavar = "FILE"},
         {0}},
     cli_broccoli_flags},
    (const vxm_param[]){{"-lowestscale", VXM_TEXT, "the levels follow from the images' sizes", .default_value = "4"},
                        {0}},
    true,
    cli_translate_broccoli,
    register_two};

static vxm_status find_centring(cli_old_call *old, vxm_volume *image, vxm_affine *matrix)
{
    static const char *const moments[] = {"float32(a) * x", "float32(a) * y", "float32(a) * z"};
    vxm_volume *moment;
    vxm_totals mass, along;
    VXM_TRY(cli_frame(old, image, 0, 0, &image));
    VXM_TRY(vxm_statistics(image, &mass));
    if (!(mass.sum > 0 && isfinite(mass.sum)))
        return VXM_FAIL(old->runtime, VXM_ERROR_INPUT,
                        "the values of %s have no positive sum, and so no centre of mass", *old->inputs.of);
    for (int axis = 0; axis < 3; axis++) {
        VXM_TRY(cli_calc(old, moments[axis], CLI_VOLUMES(image), &moment));
        VXM_TRY(vxm_statistics(moment, &along));
        matrix->m[axis][3] = round(along.sum / mass.sum - (double)(image->info.size[axis] - 1) / 2);
    }
    return VXM_OK;
}

static vxm_status move_by_field(cli_old_call *old, vxm_volume *const images[2], double cut, const char *interpolation,
                                vxm_volume **result)
{
    vxm_volume *along[4] = {0}, *channels[4] = {0}, *field;
    for (int axis = 0; axis < 3; axis++) {
        VXM_TRY(cli_open(old, old->inputs.of[2 + axis], NULL, &along[axis]));
        VXM_TRY(vxm_match_volume(&old->owner, images[1], &along[axis]));
    }
    VXM_TRY(convert_field(old, images, cut, true, along, channels));
    VXM_TRY(cli_apply(old, "stack", channels, CLI_TEXTS("c", "@2"), &field));
    return cli_warp(old, images[0], images[1], CLI_VOLUMES(field), interpolation, result);
}

static vxm_status transform_volume(cli_old_call *old)
{
    const char *path = vxm_option(old->given, "-matrix");
    const bool centres = vxm_option(old->given, "-centering"), has_field = old->inputs.count > 2;
    double cut, linear = 1, scaling = 0;
    vxm_volume *images[2], *result;
    vxm_affine matrix = VXM_IDENTITY;
    VXM_TRY(cli_number_flag(old, "-interpolation", 0, 1, true, &linear));
    VXM_TRY(cli_number_flag(old, "-scaling", 1e-3, 1e3, false, &scaling));
    if ((path != NULL) + centres + has_field + (scaling > 0) != 1 || (has_field && old->inputs.count != 5))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                        "give one of -matrix FILE, -field X Y Z, -scaling FACTOR and -centering");
    const char *interpolation = linear ? "linear" : "nearest";
    VXM_TRY(open_pair(old, images, &cut));
    VXM_TRY(path      ? vxm_load_matrix(&old->owner, path, &matrix)
            : centres ? find_centring(old, images[0], &matrix)
                      : VXM_OK);
    for (int axis = 0; axis < 3 && scaling > 0; axis++)
        matrix.m[axis][axis] = 1 / scaling;
    VXM_TRY(has_field ? move_by_field(old, images, cut, interpolation, &result)
                      : move(old, images[0], images[!centres], matrix, centres ? 0 : cut, interpolation, &result));
    return cli_save_result(old, centres ? "_centered" : "_warped", result);
}

const cli_old_tool cli_transform_volume = {
    CLI_BROCCOLI_TOOL("TransformVolume", "IN REFERENCE -matrix FILE",
                      "Apply a transform of RegisterTwoVolumes, and write IN_warped", 2, 2),
    {(const vxm_param[]){
         {"-matrix", VXM_TEXT, "Four rows of four numbers", .metavar = "FILE"},
         {"-field", VXM_IMAGE_VALUE, "The displacements along each axis", .list = true, .metavar = "X Y Z"},
         {"-scaling", VXM_TEXT, "Enlarge about the centre", .metavar = "FACTOR"},
         {"-centering", VXM_SWITCH, .help = "Shift the centre of mass to that of the grid, and write IN_centered"},
         {"-interpolation", VXM_TEXT, "0 nearest, 1 linear [1]", .metavar = "N"},
         {"-zcut", VXM_TEXT, "As it was given to RegisterTwoVolumes [0]", .metavar = "MM"},
         {"-output", VXM_TEXT, "The output [IN_warped]", .metavar = "FILE"},
         {0}},
     cli_broccoli_flags},
    NULL,
    true,
    cli_translate_broccoli,
    transform_volume};

static vxm_status combine(cli_old_call *old)
{
    vxm_text text = {.owner = &old->owner};
    vxm_affine matrices[2];
    for (int i = 0; i < 2; i++)
        VXM_TRY(vxm_load_matrix(&old->owner, old->inputs.of[i], &matrices[i]));
    const vxm_affine product = vxm_compose(&matrices[0], &matrices[1]);
    print_matrix(&product, &text);
    return cli_write_text(old, "total_matrix.txt", &text, true);
}

const cli_old_tool cli_combine_affine = {CLI_BROCCOLI_TOOL("CombineAffineTransforms", "A B",
                                                           "Write the product AB of two matrices as total_matrix.txt",
                                                           2, 2),
                                         .input_first = true, .run = combine};
