/* rotate and deskew: maps within the plane of two axes, worked out in physical lengths. */
#include "base/elementary.h"
#include "ops/geometry/rearrange.h"
#include "ops/geometry/warp.h"
#include "ops/operation.h"

#include <math.h>

/* Exact at right angles. */
static double sine(double degrees)
{
    const double value = vxm_sin(fmod(degrees, 360) * (M_PI / 180));
    return fmod(degrees, 90) == 0 ? round(value) : value;
}

static double cosine(double degrees)
{
    return sine(degrees + 90);
}

static int64_t whole_side(double side)
{
    return (int64_t)fmin(fmax(side, 1), 0x1p62);
}

/* The voxel size along v over that along u. Pixels are square unless they say otherwise, but planes are often not a
 * pixel apart. */
static double aspect_of(vxm_graph *graph, const vxm_node *image, int u, int v)
{
    const double *sizes = image->info.voxel_size;
    if (sizes[u] > 0 && sizes[v] > 0)
        return sizes[v] / sizes[u];
    if (u == VXM_Z || v == VXM_Z)
        VXM_WARN(graph->runtime,
                 "the voxel size of %s is unknown, so %s takes its voxels as cubes. If they are not, state it, as in "
                 "--voxel-size 0.2,0.2,1um",
                 vxm_node_origin(image), graph->operation);
    return 1;
}

static void align_centres(vxm_warp *warp, const vxm_info *input)
{
    for (int axis = 0; axis < 3; axis++) {
        double *row = warp->to_input.m[axis];
        row[3] = (double)(input->size[axis] - 1) / 2;
        for (int along = 0; along < 3; along++)
            row[3] -= row[along] * (double)(warp->grid.size[along] - 1) / 2;
    }
}

static vxm_status build_rotate(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_info *own = &image->info;
    const double angle = vxm_arg_of(args, "angle")->value[0];
    const int axis = vxm_arg_choice(args, "axis");
    const int u = (axis + 1) % 3;
    const int v = (axis + 2) % 3;
    if (axis != VXM_Z && own->size[VXM_Z] == 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "%s has one plane, so it can be rotated about z only",
                        vxm_node_origin(image));
    const double aspect = aspect_of(graph, image, u, v);
    vxm_warp warp = vxm_warp_of(args, image);
    double(*m)[4] = warp.to_input.m;
    m[u][u] = m[v][v] = cosine(angle);
    m[u][v] = -sine(angle) * aspect;
    m[v][u] = sine(angle) / aspect;
    for (int i = 0; i < 3 && vxm_arg_choice(args, "expand"); i++) {
        const int other = u + v - i;
        if (i != axis)
            warp.grid.size[i] =
                whole_side(fabs(m[i][i]) * (double)own->size[i] + fabs(m[i][other]) * (double)own->size[other] + 0.5);
    }
    align_centres(&warp, own);
    vxm_warp unturned = {.grid = warp.grid, .to_input = VXM_IDENTITY};
    align_centres(&unturned, own);
    /* An origin alone cannot tell of a turn, so it keeps the centre in its place. */
    vxm_regrid(&warp.grid, own->origin_only ? &unturned.to_input : &warp.to_input);
    memcpy(warp.grid.voxel_size, own->voxel_size, sizeof own->voxel_size);
    warp.border = vxm_arg_choice(args, "border");
    warp.antialias = vxm_arg_choice(args, "antialias");
    return vxm_add_warp(graph, warp, image, result);
}

const vxm_operation vxm_op_rotate = {
    .name = "rotate",
    .category = VXM_GEOMETRY,
    .summary = "Rotate about the centre",
    .details = "A positive angle about z turns the picture anticlockwise as it is shown with y downwards, as in "
               "scipy.ndimage: it turns y towards x. About x it turns z towards y, and about y, x towards z. The "
               "rotation is rigid in physical space, and the voxel size stays. A voxel-to-world matrix is turned with "
               "the voxels, so that each keeps its place; to turn an image in the world, use affine. Interpolation, "
               "types and NaN are as in resample.",
    .example = "rotate in.tif out.tif --angle 30 --expand",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"angle", VXM_NUMBER, "In degrees", .required = true, .least = -3600, .most = 3600, .unit = "degrees"},
            {"axis", VXM_CHOICE, "The axis to turn about", "z", .choices = vxm_axis_names, .role = VXM_AXIS},
            {"expand", VXM_SWITCH, .help = "Size the result to hold the whole image"},
            VXM_PARAM_INTERPOLATION,
            VXM_PARAM_ANTIALIAS,
            VXM_PARAM_ZERO_BORDER,
            {0}},
    .effect = VXM_RESAMPLES,
    .build = build_rotate,
};

/* With a the angle and v the direction, voxel (v, z) of the raw stack is at (v dv + z dz cos a, z dz sin a) in the
 * axes of the sheet, and turned by -a at (v dv cos a + z dz, -v dv sin a). `scan` is dz / dv. */
static void unskew(const vxm_info *raw, int v, double angle, double scan, bool rotates, vxm_warp *warp)
{
    const double width = (double)(raw->size[v] - 1);
    const double length = (double)(raw->size[VXM_Z] - 1) * scan;
    const double slack = 1e-6; /* so that rounding adds no voxel */
    double(*m)[4] = warp->to_input.m;
    if (!rotates) {
        warp->grid.size[v] = whole_side(ceil(width + length * fabs(cosine(angle)) - slack) + 1);
        m[v][VXM_Z] = -scan * cosine(angle);
        m[v][3] = fmin(length * cosine(angle), 0);
        return;
    }
    warp->grid.size[v] = whole_side(ceil(width * fabs(cosine(angle)) + length - slack) + 1);
    warp->grid.size[VXM_Z] = whole_side(ceil(width * sine(angle) - slack) + 1);
    m[v][v] = 0;
    m[v][VXM_Z] = -1 / sine(angle);
    m[v][3] = width;
    m[VXM_Z][v] = 1 / scan;
    m[VXM_Z][VXM_Z] = cosine(angle) / sine(angle) / scan;
    m[VXM_Z][3] = -fmax(width * cosine(angle), 0) / scan;
}

static vxm_status build_deskew(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_info *raw = &image->info;
    const int direction = vxm_arg_choice(args, "direction");
    if (raw->size[VXM_Z] == 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s has one plane, but deskew needs a stack. If its planes were read as time points, add "
                        "--axes z,y,x",
                        vxm_node_origin(image));
    const double angle = vxm_arg_of(args, "angle")->value[0];
    const bool rotates = vxm_arg_choice(args, "rotate");
    const double scan = aspect_of(graph, image, direction, VXM_Z);
    vxm_warp warp = vxm_warp_of(args, image);
    vxm_affine spacing = VXM_IDENTITY;
    unskew(raw, direction, angle, scan, rotates, &warp);
    spacing.m[VXM_Z][VXM_Z] = rotates ? 1 / scan : sine(angle);
    vxm_regrid(&warp.grid, &spacing);
    if (rotates)
        warp.grid.voxel_size[VXM_Z] = raw->voxel_size[direction];
    return vxm_add_warp(graph, warp, image, result);
}

const vxm_operation vxm_op_deskew = {
    .name = "deskew",
    .category = VXM_GEOMETRY,
    .summary = "Straighten a light-sheet stack that was scanned at an angle to its planes",
    .details = "The voxel size along z must be the step of the scan, dz. For direction y and the angle a, each plane "
               "moves cos(a) dz / dy voxels further along y than the one before, and the planes are then sin(a) dz "
               "apart. With rotate, the result is also turned by -a, so that the scan runs along y, and sampled dy "
               "apart along z. For a scan that runs the other way, give 180 minus the angle. The result holds the "
               "whole stack with zeros around it, and keeps the input's origin and axes in the world. Interpolation, "
               "types and NaN are as in resample, with no blur.",
    .example = "deskew in.tif out.tif --angle 30 --voxel-size 0.145,0.145,0.3um --rotate",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"angle", VXM_NUMBER, "Between the sheet and the scan, in degrees", .required = true,
                                   .least = 1, .most = 179, .unit = "degrees"},
                                  {"direction", VXM_CHOICE, "The axis along which the planes are shifted", "y",
                                   .choices = (const char *const[]){"x", "y", NULL}, .role = VXM_AXIS},
                                  {"rotate", VXM_SWITCH, .help = "Also turn the result to lie flat on the coverslip"},
                                  VXM_PARAM_INTERPOLATION,
                                  {0}},
    .effect = VXM_RESAMPLES,
    .build = build_deskew,
};
