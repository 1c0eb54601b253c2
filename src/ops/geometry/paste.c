/* The operation paste. */
#include "ops/geometry/match.h"
#include "ops/voxel/calc.h"

#include <inttypes.h>
#include <string.h>

static vxm_status build_paste(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const double *at = vxm_arg_of(args, "at")->value;
    vxm_node *patch = args->inputs[1].node;
    VXM_TRY(vxm_match_orientation(graph, image, &patch));
    const int64_t *size = patch->info.size;
    vxm_phrase formula = vxm_phrase_of("where(");
    int before[3], after[3];
    bool apart = false;
    for (int axis = 0; axis < 3; axis++) {
        before[axis] = image->info.size[axis] > 1 || strchr(vxm_arg_of(args, "at")->text, ',') ? (int)at[axis] : 0;
        after[axis] = (int)(image->info.size[axis] - size[axis] - before[axis]);
        apart |= before[axis] >= image->info.size[axis] || before[axis] + size[axis] <= 0;
        vxm_append(formula.text, sizeof formula.text, "%s%d <= %c < %" PRId64, axis ? " and " : "", before[axis],
                   "xyz"[axis], before[axis] + size[axis]);
    }
    if (apart)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "--at is %s, which puts %s (%s) wholly outside %s (%s)",
                        vxm_arg_of(args, "at")->text, vxm_node_origin(patch), vxm_size_text(size).text,
                        vxm_node_origin(image), vxm_size_text(image->info.size).text);
    vxm_append(formula.text, sizeof formula.text, ", b, a)");
    VXM_TRY(vxm_pad(graph, patch, before, after, VXM_BORDER_ZERO, &patch));
    return vxm_calc_of(graph, image, patch, formula, result);
}

const vxm_operation vxm_op_paste = {
    .name = "paste",
    .category = VXM_GEOMETRY,
    .summary = "Put one image into another",
    .details = "The patch replaces the voxels that it covers, and what lies past the edge is dropped. A plane replaces "
               "one plane. "
               "The result has the image's grid, and the smallest type that holds the values of both.",
    .example = "paste in.tif patch.tif out.tif --at 2,3,0",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE, {"patch", VXM_IMAGE_VALUE, .help = "The image to put in"}, {0}},
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){{"at", VXM_INTEGERS, "Where the patch's first voxel goes", "0", .least = -1e9, .most = 1e9},
                            {0}},
    .own_grids = true,
    .build = build_paste,
};
