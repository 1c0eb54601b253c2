/* register, and the transform that it found as a file. */
#include "engine/graph/cast.h"
#include "ops/geometry/warp.h"
#include "ops/operation.h"
#include "ops/register/align.h"

#include <string.h>

static void conclude(const vxm_node *node)
{
    const vxm_alignment *alignment = node->work.state;
    vxm_notify(node->graph->runtime, VXM_NOTE, "registered with a correlation of %.3f", alignment->correlation);
}

static vxm_status build_register(vxm_graph *graph, const vxm_args *args, vxm_node *moving, vxm_node **result)
{
    vxm_node *fixed = args->second;
    vxm_alignment *alignment;
    VXM_NEW(&graph->owner, alignment, 1);
    *alignment =
        (vxm_alignment){(vxm_alignment_model)vxm_arg_choice(args, "model"), .searches = vxm_arg_choice(args, "search")};
    if (vxm_info_frames(&moving->info) > 1 || vxm_info_frames(&fixed->info) > 1)
        VXM_WARN(graph->runtime,
                 "register finds one transform, from the first channel and time point, and applies it to all");
    VXM_TRY(vxm_align(graph, moving, fixed, alignment));
    vxm_warp warp = vxm_warp_of(args, moving);
    vxm_work work = vxm_copy_work;
    work.state = alignment;
    work.consulted = fixed;
    work.conclude = conclude;
    warp.antialias = true;
    VXM_TRY(vxm_warp_through_world(graph, moving, fixed, &alignment->transform, &warp));
    VXM_TRY(vxm_add_warp(graph, warp, moving, result));
    return vxm_add_map(graph, &work, (vxm_node *[]){*result, NULL}, &(*result)->info, result);
}

const vxm_operation vxm_op_register = {
    .name = "register",
    .summary = "Move an image onto another of the same thing, rigidly or by an affine map",
    .details = "The result is MOVING on the grid of FIXED, where their correlation is highest; so what is bright in "
               "one must be bright in the other. It starts from where the headers put them, and from all orientations "
               "about their bright parts; another start must do clearly better than the headers' to be taken. The "
               "transform is found on copies of at most 8 million cubic voxels, which are held whole, and is applied "
               "to the full image as affine does it. NaN is left out, and so is the one value around a masked image, "
               "if the rest then fits better. Two single planes are registered in their plane. "
               "It is found as the step is set up, in a dry run too.",
    .example = "register moving.nii fixed.nii out.nii --save-transform matrix.txt",
    .usage = "MOVING FIXED OUT",
    .two_inputs = true,
    .own_grids = true,
    .params =
        (const vxm_param[]){{"model", VXM_CHOICE, "Shift and turn only, or scale and shear too", "rigid",
                             .choices = (const char *const[]){"rigid", "affine", NULL}},
                            {"search", VXM_CHOICE, "Try other starts than the headers'", "yes", .choices = vxm_no_yes},
                            VXM_PARAM_INTERPOLATION,
                            {0}},
    .effect = VXM_RESAMPLES,
    .build = build_register,
};

static bool no_box(const vxm_node *node, int64_t index, vxm_box *box)
{
    (void)node;
    (void)index;
    (void)box;
    return false;
}

static vxm_status write_matrix(vxm_node *node)
{
    const vxm_alignment *alignment = node->work.state;
    char text[512] = "";
    for (int i = 0; i < 12; i++)
        vxm_append(text, sizeof text, "%.17g%c", alignment->transform.m[i / 4][i % 4], i % 4 < 3 ? ' ' : '\n');
    vxm_append(text, sizeof text, "0 0 0 1\n");
    return vxm_table_append(node->rows, (int64_t)strlen(text), text);
}

static vxm_status build_transform(vxm_graph *graph, const vxm_args *args, vxm_node *registered, vxm_node **result)
{
    static const char *const no_names[] = {NULL};
    static const vxm_columns file = {no_names, .extension = ".txt"};
    (void)args;
    if (registered->work.conclude != conclude)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "save-transform must follow register in one run, as in 'register FIXED | save-transform'. The "
                        "command register also takes --save-transform FILE");
    vxm_work work = vxm_copy_work;
    work.name = "save-transform";
    work.state = registered->work.state;
    work.row_bytes = 1;
    work.columns = &file;
    work.next_box = no_box;
    work.end = write_matrix;
    return vxm_add_reduction(graph, &work, (vxm_node *[]){registered, NULL}, result);
}

const vxm_operation vxm_op_save_transform = {
    .name = "save-transform",
    .summary = "After register, give the matrix that it found",
    .details = "The matrix takes a point in the world of FIXED to the point of MOVING that belongs there. So 'affine "
               "--transform MATRIX --like FIXED' does to any image in MOVING's world what register did to MOVING. The "
               "input must be the result of register in the same chain or script.",
    .example = "run moving.nii matrix.txt 'register fixed.nii | save-transform'",
    .usage = "REGISTERED OUT.txt",
    .params = (const vxm_param[]){{0}},
    .build = build_transform,
};
