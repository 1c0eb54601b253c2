/* The operations warp and reslice, which sample an image by fields of positions. */
#include "base/grids.h"
#include "ops/geometry/match.h"
#include "ops/geometry/remap.h"
#include "ops/geometry/transport.h"
#include "ops/geometry/warp.h"
#include "ops/measure/columns.h"
#include "ops/voxel/calc.h"

#include <inttypes.h>
#include <math.h>

static vxm_status set_axis(vxm_graph *graph, vxm_remap *remap, int axis, int mode, vxm_node *positions)
{
    if (remap->coordinates[axis])
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "two inputs of warp say where to read along %c; keep one",
                        "xyz"[axis]);
    remap->coordinates[axis] = positions;
    remap->params.modes[axis] = mode;
    return VXM_OK;
}

static vxm_status set_by_channels(vxm_graph *graph, vxm_remap *remap, int mode, vxm_node *field)
{
    const int64_t channels = field->info.size[VXM_C];
    if (vxm_is_world_field(&field->info))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s has displacements in the world, and not in voxels. Give it as --transform",
                        vxm_node_origin(field));
    if (channels != 2 && channels != 3)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s is %s, but must have the channels x and y, or x, y and z. State its axes; or give each "
                        "axis an image, as with --dx and --dy",
                        vxm_node_origin(field), vxm_size_text(field->info.size).text);
    for (int axis = 0; axis < channels; axis++) {
        vxm_box one = vxm_box_of(field->info.size);
        vxm_node *channel;
        one.first[VXM_C] = axis;
        one.end[VXM_C] = axis + 1;
        VXM_TRY(vxm_crop(graph, field, &one, &channel));
        VXM_TRY(set_axis(graph, remap, axis, mode, channel));
    }
    return VXM_OK;
}

/* Positions give the result their own grid. */
static vxm_status choose_grid(vxm_graph *graph, const vxm_node *image, const vxm_node *model, vxm_remap *remap)
{
    bool any_absolute = false;
    for (int axis = 0; axis < 3; axis++) {
        const bool absolute = remap->params.modes[axis] == REMAP_ABSOLUTE;
        if (!absolute && model->info.size[axis] != image->info.size[axis])
            return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                            "%s is %s, but %s is %s. They must agree along %c, unless --%c gives the positions there",
                            vxm_node_origin(model), vxm_size_text(model->info.size).text, vxm_node_origin(image),
                            vxm_size_text(image->info.size).text, "xyz"[axis], "xyz"[axis]);
        remap->grid.size[axis] = model->info.size[axis];
        any_absolute |= absolute;
        remap->grid.voxel_size[axis] = absolute ? 0 : remap->grid.voxel_size[axis];
    }
    if (any_absolute)
        memcpy(remap->grid.placement, model->info.placement, sizeof remap->grid.placement);
    if (any_absolute && model->info.voxel_size[VXM_X] > 0) {
        memcpy(remap->grid.voxel_size, model->info.voxel_size, sizeof remap->grid.voxel_size);
        remap->grid.unit = model->info.unit;
    }
    return VXM_OK;
}

static vxm_status build_warp(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const bool in_world = vxm_arg_of(args, "transform")->count || vxm_arg_of(args, "motion")->given;
    const vxm_node *model = NULL;
    vxm_remap remap;
    for (int i = 0; i < 8; i++) {
        if (args->inputs[1 + i].node && (in_world || vxm_arg_of(args, "like")->node))
            return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                            "--%s is in voxels, and goes with none of --transform, --motion and --like",
                            args->operation->inputs[1 + i].name);
    }
    if (in_world)
        return vxm_build_transported(graph, args, image, result);
    if (vxm_arg_choice(args, "interpolation") == TRANSPORT_CUBIC)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "--interpolation cubic needs --transform or --motion");
    VXM_TRY(vxm_remap_of(graph, args, image, &remap));
    for (int i = 0; i < 8; i++) {
        vxm_node *given = args->inputs[1 + i].node;
        const int mode = i < 4 ? REMAP_DISPLACED : REMAP_ABSOLUTE;
        VXM_TRY(given ? vxm_match_orientation(graph, image, &given) : VXM_OK);
        if (given)
            VXM_TRY(i % 4 ? set_axis(graph, &remap, i % 4 - 1, mode, given)
                          : set_by_channels(graph, &remap, mode, given));
        model = model ? model : given;
    }
    if (!model)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "warp needs --transform, --field, --coordinates, or an image for an axis, as in %s",
                        vxm_example_options(args->operation));
    VXM_TRY(choose_grid(graph, image, model, &remap));
    return vxm_add_remap(graph, &remap, image, result);
}

#define DISPLACEMENT(axis)                                                                                             \
    {                                                                                                                  \
        "d" axis, VXM_IMAGE_VALUE, "The displacements along " axis " alone", .named = true                             \
    }
#define POSITION(axis)                                                                                                 \
    {                                                                                                                  \
        axis, VXM_IMAGE_VALUE, "The positions along " axis " alone", .named = true                                     \
    }

const vxm_operation vxm_op_warp = {
    .name = "warp",
    .category = VXM_GEOMETRY,
    .summary = "Move an image by the transforms of register, or read it at displaced or given positions",
    .details =
        "Transforms are matrices and up to three displacement fields, in the world. A point of the result goes through "
        "them in the order given, as in ANTs, so the one that ends at the image comes last. It is sampled once. Beyond "
        "its edges, a field goes on as the affine map that fits it best. With matrices alone, this is affine. The "
        "other "
        "inputs work in voxels. With a field v, the result at p is the image at p + v(p). With coordinates q it is the "
        "image at q(p), and has "
        "their grid; so one plane of heights, as z, reads a surface from a stack. "
        "Centres are at whole numbers, and an axis that has neither stays as it is. NaN among "
        "them gives NaN, or 0 in integers. Linear gives float32. Unless the image is one line or kept on the GPU, the "
        "positions are read once beforehand, to "
        "find what each tile needs; if they jump about, that is the whole frame, and a dry run cannot know it.",
    .example = "warp in.tif out.tif --dx shifts.tif",
    .inputs =
        (const vxm_param[]){
            VXM_INPUT_IMAGE,
            {"field", VXM_IMAGE_VALUE, "Displacements, as the channels x, y and perhaps z", .named = true},
            DISPLACEMENT("x"),
            DISPLACEMENT("y"),
            DISPLACEMENT("z"),
            {"coordinates", VXM_IMAGE_VALUE, "Positions, as the channels x, y and perhaps z", .named = true},
            POSITION("x"),
            POSITION("y"),
            POSITION("z"),
            {"transform", VXM_TRANSFORM_VALUE, "Matrices and displacement fields, as register and ITK write them",
             .named = true, .list = true, .role = VXM_MATRIX_OR_FIELD},
            {"motion", VXM_TABLE_VALUE, "The matrices of motion-correct, which then come last", .named = true},
            {"like", VXM_IMAGE_VALUE,
             "Whose grid the result takes; by default the first transform's, or else the image's", .named = true,
             .role = VXM_GRID},
            {0}},
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"interpolation", VXM_CHOICE,
                                   "By default linear, but nearest for masks and labels; cubic is for transforms",
                                   .choices = vxm_interpolation_names},
                                  VXM_PARAM_REMAP_BORDER,
                                  {0}},
    .effect = VXM_RESAMPLES,
    .own_grids = true,
    .build = build_warp,
};

enum { POLAR, RADIAL, CYLINDER, SPHERE };

/* Which of the result's axes holds the radius, the angle, and the image's z or the angle from its z axis. */
static const struct {
    char radius, angle, third;
} layouts[] = {
    [POLAR] = {'x', 'y', 'z'}, [RADIAL] = {'x', 'z', 'y'}, [CYLINDER] = {'z', 'x', 'y'}, [SPHERE] = {'z', 'x', 'y'}};

typedef struct reslicing {
    int to;
    double centre[3], stretch[3]; /* the voxels along each axis that one step of the radius takes */
    double step;                  /* of the radius, in the image's unit; or 0 */
    int64_t radii, angles;
} reslicing;

static reslicing reslicing_of(const vxm_args *args, const vxm_info *info)
{
    const vxm_arg *centre = vxm_arg_of(args, "centre"), *radius = vxm_arg_of(args, "radius");
    const vxm_scale scale = vxm_scale_of(info);
    reslicing r = {vxm_arg_choice(args, "to"), .angles = (int64_t)vxm_arg_or(args, "angles", 0)};
    const int axes = r.to == SPHERE ? scale.dimensions : 2;
    const double finest = fmin(fmin(scale.side[VXM_X], scale.side[VXM_Y]), scale.side[axes - 1]);
    double square = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double last = (double)info->size[axis] - 1;
        r.centre[axis] = centre->given && last > 0 ? centre->value[axis] : last / 2;
        r.stretch[axis] = finest / scale.side[axis];
        const double furthest = fmax(r.centre[axis], last - r.centre[axis]) / r.stretch[axis];
        square += axis < axes ? furthest * furthest : 0;
    }
    r.step = scale.unit ? finest : 0;
    r.radii = (int64_t)(radius->given ? radius->value[VXM_X] / r.stretch[VXM_X] + 1e-9 : sqrt(square)) + 1;
    return r;
}

static vxm_phrase position_formula(const reslicing *r, int axis, int64_t latitudes)
{
    const char radius = layouts[r->to].radius, angle = layouts[r->to].angle, third = layouts[r->to].third;
    if (axis == VXM_Z && r->to != SPHERE)
        return vxm_phrase_of("float32(%c)", third);
    vxm_phrase formula = vxm_phrase_of("%.17g + %c * %.17g", r->centre[axis], radius, r->stretch[axis]);
    if (axis != VXM_Z)
        vxm_append(formula.text, sizeof formula.text, " * %s(%c * %.17g)", axis == VXM_X ? "cos" : "sin", angle,
                   2 * M_PI / (double)r->angles);
    if (r->to == SPHERE)
        vxm_append(formula.text, sizeof formula.text, " * %s((y + 0.5) * %.17g)", axis == VXM_Z ? "cos" : "sin",
                   M_PI / (double)latitudes);
    return formula;
}

static vxm_status build_reslice(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const reslicing r = reslicing_of(args, &image->info);
    const int radius = layouts[r.to].radius - 'x', angle = layouts[r.to].angle - 'x', third = layouts[r.to].third - 'x';
    vxm_remap remap;
    vxm_node *grid;
    VXM_TRY(vxm_remap_of(graph, args, image, &remap));
    vxm_info *info = &remap.grid;
    info->size[radius] = r.radii;
    info->size[angle] = r.angles;
    info->size[third] = r.to == SPHERE ? (r.angles + 1) / 2 : image->info.size[VXM_Z];
    info->size[VXM_C] = info->size[VXM_T] = 1;
    info->voxel_size[radius] = r.step;
    info->voxel_size[angle] = 0;
    info->voxel_size[third] = r.to == SPHERE ? 0 : image->info.voxel_size[VXM_Z];
    memset(info->placement, 0, sizeof info->placement);
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_USAGE, "the result", info->size));
    VXM_TRY(vxm_blank(graph, info, &grid));
    for (int axis = 0; axis < (r.to == POLAR ? 2 : 3); axis++) {
        remap.params.modes[axis] = REMAP_ABSOLUTE;
        VXM_TRY(
            vxm_calc_of(graph, grid, NULL, position_formula(&r, axis, info->size[third]), &remap.coordinates[axis]));
    }
    return vxm_add_remap(graph, &remap, image, result);
}

const vxm_operation vxm_op_reslice = {
    .name = "reslice",
    .category = VXM_GEOMETRY,
    .summary = "Unroll an image about an axis along z, or about a point",
    .details = "The result's x, y and z are the radius, the angle and z for polar; the radius, z and the angle for "
               "radial; the angle, z and the radius for cylinder; and for sphere the angle, the "
               "angle from the z axis, and the radius. So a projection of the last two along z is a map of the "
               "surface. The angle starts along x, and turns towards y. The angles from the z axis are half as many, "
               "and start half a step from it. The radius counts from 0, in lengths of the voxel's finest side, so "
               "that circles are round where the voxel size is known. Linear gives float32.",
    .example = "reslice in.tif unrolled.tif --to cylinder --angles 720",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"to", VXM_CHOICE, "The coordinates of the result", .required = true,
             .choices = (const char *const[]){"polar", "radial", "cylinder", "sphere", NULL}},
            {"centre", VXM_NUMBERS, "In voxels; by default the middle", .least = -1e7, .most = 1e7, .alias = "center"},
            {"radius", VXM_LENGTHS, "The greatest, along x; by default to the furthest corner", .most = 1e7},
            {"angles", VXM_INTEGER, "How many make a whole turn", "360", .least = 1, .most = 1e6},
            VXM_PARAMS_OF_REMAP,
            {0}},
    .effect = VXM_RESAMPLES,
    .build = build_reslice,
};
