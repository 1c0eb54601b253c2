/* select, crop, pad, flip and transpose. */
#include "ops/geometry/rearrange.h"
#include "ops/operation.h"

#include "engine/graph/cast.h"
#include "kernels/sweep/sweep.h"
#include "ops/geometry/wide.h"

#include <ctype.h>

const char *const vxm_axis_names[] = {"x", "y", "z", NULL};

static vxm_cpu_needs cpu_needs(const void *params)
{
    const int across = ((const rearrange_params *)params)->axis[VXM_X];
    if (across == VXM_X)
        return (vxm_cpu_needs){.piece = {8192, 256, 1}};
    return (vxm_cpu_needs){.piece = {256, across == VXM_Y ? 256 : 4, across == VXM_Z ? 256 : 4}};
}

VXM_DECLARE_KERNEL(rearrange);
const vxm_kernel vxm_rearrange_kernel = {VXM_KERNEL(rearrange, rearrange_params), cpu_needs, .takes_epilogue = true};

static bool squares_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    const vxm_window *box = &tile->out;
    const int across = ((const rearrange_params *)params)->axis[VXM_X];
    *grid = (vxm_grid){{vxm_divide_up(box->end[VXM_X] - box->first[VXM_X], REARRANGE_SQUARE),
                        vxm_divide_up(box->end[across] - box->first[across], REARRANGE_SQUARE),
                        box->end[3 - across] - box->first[3 - across]},
                       {32, group_limit / 32, 1}};
    return true;
}

static void specialise(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions)
{
    const rearrange_params *params = node->work.params;
    bool within = true;
    vxm_use_voxelwise_variant(kernel);
    if (params->axis[VXM_X] != VXM_X) {
        kernel->gpu_name = "rearrange_squares";
        kernel->gpu_grid = squares_grid;
    }
    vxm_add_text(definitions, "#define VXM_FIX_PARAMS fixed.border = %d;", params->border);
    for (int axis = 0; axis < 3; axis++) {
        const int64_t first = params->offset[axis];
        const int64_t last = first + params->sign[axis] * (node->info.size[params->axis[axis]] - 1);
        within &= VXM_MIN(first, last) >= 0 && VXM_MAX(first, last) < node->inputs[0]->info.size[axis];
        vxm_add_text(definitions, " fixed.axis[%d] = %d;", axis, params->axis[axis]);
    }
    vxm_add_text(definitions, within ? "\n#define REARRANGE_WITHIN\n" : "\n");
}

vxm_box vxm_rearranged_from(const rearrange_params *params, const int64_t size[VXM_AXES], const vxm_box *box)
{
    vxm_box from = vxm_box_shift(box, (int64_t[]){0, 0, 0, params->offset[VXM_C], params->offset[VXM_T]});
    for (int axis = 0; axis < 3; axis++) {
        const int along = params->axis[axis];
        const int64_t first = params->offset[axis] + (params->sign[axis] > 0 ? box->first[along] : 1 - box->end[along]);
        from.first[axis] = vxm_folded_start((int)first, (int)vxm_side(box, along), (int)size[axis], params->border);
        from.end[axis] = from.first[axis] + vxm_side(box, along);
    }
    return from;
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    return vxm_rearranged_from(node->work.params, node->inputs[input]->info.size, box);
}

vxm_status vxm_rearrange(vxm_graph *graph, const char *name, vxm_node *image, const rearrange_params *moves,
                         const int64_t size[VXM_AXES], bool on_host, vxm_node **result)
{
    rearrange_params *params;
    vxm_info info = image->info;
    vxm_index_map map;
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_USAGE, "the result", size));
    VXM_NEW(&graph->owner, params, 1);
    *params = *moves;
    for (int axis = 0; axis < VXM_AXES; axis++)
        map.offset[axis] = moves->offset[axis];
    memcpy(map.axis, moves->axis, sizeof map.axis);
    memcpy(map.sign, moves->sign, sizeof map.sign);
    VXM_TRY(vxm_move_grid(&graph->owner, &map, size, &info));
    graph->revised |= vxm_is_wide(image);
    if (on_host || vxm_is_wide(image))
        return vxm_rearrange_source(graph, image, moves, &info, result);
    VXM_TRY(vxm_narrow(graph, image, &image));
    info.type = image->info.type;
    const vxm_work work = {name,
                           &vxm_rearrange_kernel,
                           params,
                           .cost = moves->axis[VXM_X] ? 16 : 8,
                           .specialise = specialise,
                           .reads.need = need};
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}

vxm_status vxm_crop(vxm_graph *graph, vxm_node *image, const vxm_box *part, vxm_node **result)
{
    vxm_info info = image->info;
    VXM_TRY(vxm_info_of_part(&graph->owner, part, &info));
    if (vxm_is_source(image))
        return vxm_add_part(graph, image, part->first, &info, result);
    rearrange_params moves = VXM_IN_PLACE;
    for (int axis = 0; axis < VXM_AXES; axis++)
        moves.offset[axis] = (int32_t)part->first[axis];
    return vxm_rearrange(graph, graph->operation, image, &moves, info.size, false, result);
}

vxm_status vxm_pad(vxm_graph *graph, vxm_node *image, const int before[3], const int after[3], int border,
                   vxm_node **result)
{
    rearrange_params moves = VXM_IN_PLACE;
    vxm_box padded = vxm_box_of(image->info.size);
    moves.border = border;
    for (int axis = 0; axis < 3; axis++) {
        moves.offset[axis] = -before[axis];
        padded.end[axis] += (int64_t)before[axis] + after[axis];
    }
    return vxm_rearrange(graph, "pad", image, &moves, padded.end, false, result);
}

vxm_status vxm_repeat(vxm_graph *graph, vxm_node *image, const vxm_info *like, vxm_node **result)
{
    static const rearrange_params in_place = {.axis = {0, 1, 2}, .sign = {1, 1, 1}, .border = VXM_BORDER_NEAREST};
    static const vxm_work work = {"repeat",  &vxm_rearrange_kernel,    &in_place,
                                  .cost = 8, .specialise = specialise, .reads.need = need};
    vxm_info info = *like;
    *result = image;
    if (memcmp(image->info.size, like->size, 3 * sizeof *like->size) == 0)
        return VXM_OK;
    info.type = image->info.type;
    info.kind = image->info.kind;
    info.size[VXM_C] = image->info.size[VXM_C];
    info.size[VXM_T] = image->info.size[VXM_T];
    info.time_step = image->info.time_step;
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}

vxm_status vxm_blank(vxm_graph *graph, const vxm_info *like, vxm_node **result)
{
    const vxm_info voxel = {.size = {1, 1, 1, 1, 1}, .type = VXM_UINT8};
    const vxm_box whole = vxm_box_of(voxel.size);
    vxm_buffer *buffer;
    uint8_t *zero;
    VXM_NEW(&graph->owner, buffer, 1);
    VXM_NEW(&graph->owner, zero, 1);
    buffer->data = zero;
    const vxm_store store = vxm_store_of_memory(buffer, VXM_UINT8, &whole);
    VXM_TRY(vxm_add_source(graph, &voxel, &store, result));
    VXM_TRY(vxm_repeat(graph, *result, like, result));
    if (vxm_info_frames(like) == 1)
        return VXM_OK;
    vxm_info info = *like;
    info.type = VXM_UINT8;
    info.kind = VXM_INTENSITIES;
    return vxm_add_map(graph, &vxm_copy_work, (vxm_node *[]){*result, NULL}, &info, result);
}

static vxm_status build_select(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const char *channel = vxm_arg_of(args, "channel")->text;
    const char *time = vxm_arg_of(args, "time")->text;
    vxm_box part = vxm_box_of(image->info.size);
    if (!channel && !time)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "select needs --channel or --time, as in %s",
                        vxm_example_options(args->operation));
    VXM_TRY(vxm_parse_part(graph->runtime, NULL, channel, time, &part));
    return vxm_crop(graph, image, &part, result);
}

const vxm_operation vxm_op_select = {
    .name = "select",
    .category = VXM_GEOMETRY,
    .summary = "Keep some of the channels or time points",
    .details = "Indices start at 0. A range leaves out its end, and either end may be left open. The values and their "
               "type stay as they are.",
    .example = "select in.tif nuclei.tif --channel 0",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .any_type = true,
    .params =
        (const vxm_param[]){{"channel", VXM_TEXT, .help = "One channel, or a range C0:C1", .role = VXM_FRAME_INDEX},
                            {"time", VXM_TEXT, .help = "One time point, or a range T0:T1", .role = VXM_FRAME_INDEX},
                            {0}},
    .effect = VXM_REARRANGES,
    .build = build_select,
};

static vxm_status build_crop(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_box part = vxm_box_of(image->info.size);
    VXM_TRY(vxm_parse_part(graph->runtime, vxm_arg_of(args, "region")->text, NULL, NULL, &part));
    return vxm_crop(graph, image, &part, result);
}

const vxm_operation vxm_op_crop = {
    .name = "crop",
    .category = VXM_GEOMETRY,
    .summary = "Keep a box of voxels",
    .details = "Indices start at 0. A range leaves out its end, and either end may be left open; z may be left out. "
               "The values, their type and their place in the world stay as they are. In a chain, earlier filters "
               "still see the voxels around the box.",
    .example = "crop in.tif out.tif --region 8:24,:,2:",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .any_type = true,
    .params =
        (const vxm_param[]){
            {"region", VXM_TEXT, "X0:X1,Y0:Y1,Z0:Z1", .required = true, .role = VXM_REGION, .unit = "voxels"}, {0}},
    .effect = VXM_REARRANGES,
    .build = build_crop,
};

static vxm_status build_pad(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *width = vxm_arg_of(args, "width");
    const vxm_arg *sides[] = {vxm_arg_of(args, "before"), vxm_arg_of(args, "after")};
    int added[2][3];
    if (!width->given && !sides[0]->given && !sides[1]->given)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "pad needs --width, --before or --after, as in %s",
                        vxm_example_options(args->operation));
    for (int side = 0; side < 2; side++) {
        const vxm_arg *arg = sides[side]->given ? sides[side] : width;
        for (int axis = 0; axis < 3; axis++)
            added[side][axis] = (int)arg->value[axis];
        if (image->info.size[VXM_Z] == 1 && arg->given && !strchr(arg->text, ','))
            added[side][VXM_Z] = 0;
    }
    return vxm_pad(graph, image, added[0], added[1], vxm_arg_choice(args, "border"), result);
}

const vxm_operation vxm_op_pad = {
    .name = "pad",
    .category = VXM_GEOMETRY,
    .summary = "Add voxels around the image",
    .details = "The result has the input's type, and the old voxels keep their place in the world. An image of one "
               "plane gains planes only if three numbers are given.",
    .example = "pad in.tif out.tif --width 16,16,4 --border reflect",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"width", VXM_WHOLE_LENGTHS, "How much to add on both sides", .most = VXM_MAX_SIDE},
            {"before", VXM_WHOLE_LENGTHS, "How much before the first voxel, instead of width", .most = VXM_MAX_SIDE},
            {"after", VXM_WHOLE_LENGTHS, "How much after the last voxel, instead of width", .most = VXM_MAX_SIDE},
            {"border", VXM_CHOICE, "What to fill with, as in scipy.ndimage", "zero", .choices = vxm_border_names},
            {0}},
    .any_type = true,
    .effect = VXM_REARRANGES,
    .build = build_pad,
};

/* "zx" or "z,x". The number of axes; 0 unless each is x, y or z and comes once. */
static int parse_axes(const char *text, int axes[3])
{
    int count = 0;
    unsigned seen = 0;
    for (; *text; text++) {
        const int axis = tolower((unsigned char)*text) - 'x';
        if (*text == ',' || *text == ' ')
            continue;
        if (axis < VXM_X || axis > VXM_Z || seen >> axis & 1)
            return 0;
        seen |= 1U << axis;
        axes[count++] = axis;
    }
    return count;
}

static vxm_status build_flip(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const char *text = vxm_arg_of(args, "axis")->text;
    rearrange_params moves = VXM_IN_PLACE;
    int axes[3];
    const int count = parse_axes(text, axes);
    if (!count)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "axis is '%s', but must be x, y or z, or several as in x,z",
                        text);
    for (int i = 0; i < count; i++) {
        moves.sign[axes[i]] = -1;
        moves.offset[axes[i]] = (int32_t)image->info.size[axes[i]] - 1;
    }
    graph->moved = true;
    return vxm_rearrange(graph, "flip", image, &moves, image->info.size, false, result);
}

const vxm_operation vxm_op_flip = {
    .name = "flip",
    .category = VXM_GEOMETRY,
    .summary = "Reverse the order of the voxels along some axes",
    .details = "The result has the input's type. A voxel-to-world matrix is flipped with the voxels, so left stays "
               "left in a viewer that honours it; to mirror an image in the world, use affine.",
    .example = "flip in.tif out.tif --axis z",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){{"axis", VXM_TEXT, "x, y or z, or several as in x,z", .required = true, .role = VXM_AXIS},
                            {0}},
    .any_type = true,
    .effect = VXM_REARRANGES,
    .reorients = true,
    .build = build_flip,
};

static vxm_status build_transpose(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const char *text = vxm_arg_of(args, "order")->text;
    rearrange_params moves = VXM_IN_PLACE;
    vxm_box turned = vxm_box_of(image->info.size);
    int axes[3];
    if (parse_axes(text, axes) != 3)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "order is '%s', but must name x, y and z once each, as in x,z,y", text);
    for (int axis = 0; axis < 3; axis++) {
        moves.axis[axes[axis]] = axis;
        turned.end[axis] = image->info.size[axes[axis]];
    }
    graph->moved = true;
    return vxm_rearrange(graph, "transpose", image, &moves, turned.end, false, result);
}

const vxm_operation vxm_op_transpose = {
    .name = "transpose",
    .category = VXM_GEOMETRY,
    .summary = "Exchange axes, to reslice a stack from the side",
    .details = "The result has the input's type. The voxel size and a voxel-to-world matrix follow the axes.",
    .example = "transpose in.tif side.tif --order x,z,y",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"order", VXM_TEXT, "The input's axes that become x, y and z",
                                   .default_value = "y,x,z", .role = VXM_AXIS_ORDER},
                                  {0}},
    .any_type = true,
    .effect = VXM_REARRANGES,
    .reorients = true,
    .build = build_transpose,
};
