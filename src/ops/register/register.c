/* The operation register. A subjob finds the transform, and the result is the moving image warped by it. */
#include "engine/graph/deferred.h"
#include "ops/geometry/match.h"
#include "ops/geometry/warp.h"
#include "ops/operation.h"
#include "ops/register/align.h"
#include "ops/voxel/calc.h"

enum { MOVING, FIXED };

typedef struct registration {
    vxm_node *images[2], *masked[2]; /* those are NaN outside their masks */
    vxm_warp warp;
    vxm_alignment alignment; /* its transform is the identity until the subjob has run */
    vxm_subjob subjob;
    vxm_alignment_metric metric;
} registration;

static vxm_status find_transform(void *state, bool dry_run)
{
    registration *r = state;
    vxm_graph *graph = r->subjob.graph;
    if (dry_run)
        return vxm_plan_alignment(graph, r->masked[MOVING], r->masked[FIXED]);
    r->alignment.metric = r->metric;
    VXM_TRY(vxm_align(graph, r->masked[MOVING], r->masked[FIXED], &r->alignment));
    if (r->alignment.metric == VXM_BY_INFORMATION)
        vxm_notify(graph->runtime, VXM_NOTE,
                   "registered across contrasts, with a normalised mutual information of %.3f",
                   r->alignment.information);
    else
        vxm_notify(graph->runtime, VXM_NOTE, "registered with a correlation of %.3f", r->alignment.correlation);
    return VXM_OK;
}

static vxm_status add_moved(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const registration *r = state;
    vxm_warp warp = r->warp;
    (void)known;
    VXM_TRY(vxm_warp_through_world(graph, r->images[MOVING], r->images[FIXED], &r->alignment.transform, &warp));
    return vxm_add_warp(graph, warp, r->images[MOVING], values);
}

static vxm_status apply_mask(vxm_graph *graph, vxm_node *mask, vxm_node **image)
{
    vxm_info info = (*image)->info;
    if (!mask)
        return VXM_OK;
    VXM_TRY(vxm_match_grid(graph, *image, false, &mask));
    VXM_TRY(vxm_match_size(*image, mask, "the mask", &info));
    return vxm_calc_of(graph, *image, mask, vxm_phrase_of("where(b < 0 or b > 0, float32(a), nan)"), image);
}

static vxm_status build_register(vxm_graph *graph, const vxm_args *args, vxm_node *moving, vxm_node **result)
{
    vxm_node *fixed = args->inputs[FIXED].node;
    registration *r;
    VXM_NEW(&graph->owner, r, 1);
    VXM_TRY(vxm_check_alignable(graph->runtime, moving, fixed));
    *r = (registration){
        {moving, fixed},
        {moving, fixed},
        vxm_warp_of(args, moving),
        {(vxm_alignment_model)vxm_arg_choice(args, "model"), vxm_arg_choice(args, "search"), .transform = VXM_IDENTITY},
        {graph, r->masked, 2, .share = 0.8, find_transform, r},
        (vxm_alignment_metric)vxm_arg_choice(args, "metric")};
    r->warp.antialias = true;
    VXM_TRY(apply_mask(graph, vxm_arg_of(args, "moving-mask")->node, &r->masked[MOVING]));
    VXM_TRY(apply_mask(graph, vxm_arg_of(args, "fixed-mask")->node, &r->masked[FIXED]));
    if (vxm_info_frames(&moving->info) > 1 || vxm_info_frames(&fixed->info) > 1)
        VXM_WARN(graph->runtime,
                 "register finds one transform, from the first channel and time point, and applies it to all");
    graph->state = r;
    return vxm_add_deferred(graph, &r->subjob, add_moved, r, result);
}

static vxm_status add_matrix(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const registration *r = state;
    const vxm_contents contents = {"the transform of register", .matrix = &r->alignment.transform};
    (void)known;
    return vxm_add_contents(graph, VXM_TRANSFORM, NULL, &contents, values);
}

static vxm_status build_transform(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    registration *r = state;
    (void)name;
    VXM_TRY(vxm_add_deferred(graph, &r->subjob, add_matrix, r, result));
    (*result)->info = r->subjob.graph->result->info; /* which a resume journal states */
    return VXM_OK;
}

const vxm_operation vxm_op_register = {
    .name = "register",
    .category = VXM_REGISTRATION,
    .summary = "Move an image onto another of the same thing, rigidly or by an affine map",
    .details =
        "The result is MOVING on the grid of FIXED, where the two agree best. Their correlation is raised first. If "
        "that fails, or their intensities are then related by a curve, they differ in contrast, and their "
        "normalised mutual information is raised instead. It starts from where the headers put them, and from all "
        "orientations "
        "about their bright parts; another start must do clearly better than the headers' to be taken. The "
        "transform is found on copies of at most 8 million cubic voxels, which are held whole, and is applied "
        "to the full image as affine does it. NaN is left out, and so is the one value around a masked image, "
        "if the rest then fits better. Two single planes are registered in their plane.",
    .example = "register moving.nii fixed.nii out.nii --save-transform matrix.txt",
    .inputs = (const vxm_param[]){{"moving", VXM_IMAGE_VALUE, .help = "The image that moves"},
                                  {"fixed", VXM_IMAGE_VALUE, .help = "The image whose pose and grid it takes"},
                                  {"moving-mask", VXM_IMAGE_VALUE, "Compare only where this is not 0 in MOVING",
                                   .named = true},
                                  {"fixed-mask", VXM_IMAGE_VALUE, "Likewise in FIXED", .named = true},
                                  {0}},
    .outputs =
        (const vxm_param[]){{"image", VXM_IMAGE_VALUE, .help = "MOVING on the grid of FIXED"},
                            {"transform", VXM_TRANSFORM_VALUE,
                             "The matrix from a point in the world of FIXED to the point of MOVING that belongs there. "
                             "With it and like FIXED, affine does to any image what register did to MOVING",
                             .alias = "save-transform"},
                            {0}},
    .own_grids = true,
    .params =
        (const vxm_param[]){{"model", VXM_CHOICE, "Shift and turn only, or scale and shear too", "rigid",
                             .choices = (const char *const[]){"rigid", "affine", NULL}},
                            {"metric", VXM_CHOICE, "What is raised", "auto",
                             .choices = (const char *const[]){"correlation", "mutual-information", "auto", NULL}},
                            {"search", VXM_CHOICE, "Try other starts than the headers'", "yes", .choices = vxm_no_yes},
                            VXM_PARAM_INTERPOLATION,
                            {0}},
    .effect = VXM_RESAMPLES,
    .revised = true,
    .build = build_register,
    .build_output = build_transform,
};
