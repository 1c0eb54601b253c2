/* The operation extended-focus. */
#include "ops/filter/gaussian.h"
#include "ops/geometry/project.h"
#include "ops/geometry/remap.h"
#include "ops/rank/filters.h"

static vxm_status build_extended_focus(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const double *radius = vxm_arg_of(args, "radius")->value, *sigma = vxm_arg_of(args, "sigma")->value;
    const vxm_neighbourhood disc = {{(int)radius[VXM_X], (int)radius[VXM_Y], 0}, true, .border = VXM_BORDER_NEAREST};
    vxm_node *sharpness, *heights;
    if (image->info.size[VXM_Z] == 1)
        VXM_WARN(graph->runtime,
                 "%s is %s, so there is only one plane to choose from. If its planes were read as time points or "
                 "channels, add --axes z,y,x",
                 vxm_node_origin(image), vxm_size_text(image->info.size).text);
    if (!disc.radius[VXM_X] && !disc.radius[VXM_Y])
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "--radius is 0 along x and y, where nothing is sharper than anything else");
    VXM_TRY(vxm_variance(graph, image, disc, &sharpness));
    VXM_TRY(vxm_gaussian(graph, sharpness, (double[]){sigma[VXM_X], sigma[VXM_Y], 0}, NULL, VXM_BORDER_NEAREST,
                         &sharpness));
    VXM_TRY(vxm_project(graph, sharpness, VXM_Z, PROJECT_ARGMAX, &heights));
    graph->state = heights;
    const vxm_remap remap = {
        {.modes[VXM_Z] = REMAP_ABSOLUTE}, heights->info, .coordinates[VXM_Z] = heights, .whole_lines = true};
    return vxm_add_remap(graph, &remap, image, result);
}

const vxm_operation vxm_op_extended_focus = {
    .name = "extended-focus",
    .category = VXM_GEOMETRY,
    .summary = "Make one sharp plane from a stack, by taking each pixel where it is in focus",
    .details = "The sharpness is the variance in a disc, blurred within the plane; the first of the sharpest planes "
               "wins. The result has the input's type and exact values. Each channel finds its own "
               "heights. To read all at those of one, give them to warp as z.",
    .example = "extended-focus in.tif sharp.tif --radius 2 --sigma 10",
    .inputs = vxm_image_input,
    .outputs =
        (const vxm_param[]){{"image", VXM_IMAGE_VALUE, .help = "The sharp plane"},
                            {"heights", VXM_IMAGE_VALUE, .help = "The plane that each pixel came from, as uint32"},
                            {0}},
    .params = (const vxm_param[]){{"radius", VXM_WHOLE_LENGTHS, "Of the disc", "2", .most = 1000},
                                  {"sigma", VXM_LENGTHS, "Of the blur, which keeps neighbours at like heights", "10",
                                   .most = VXM_LARGEST_SIGMA},
                                  {0}},
    .build = build_extended_focus,
    .build_output = vxm_state_as_output,
};
