/* The operation register. A subjob finds the transform, and the result is the moving image warped by it. */
#include "engine/graph/deferred.h"
#include "ops/geometry/match.h"
#include "ops/geometry/warp.h"
#include "ops/inspect/inspect.h"
#include "ops/register/deform.h"
#include "ops/voxel/calc.h"

#include <math.h>
#include <string.h>

enum { MOVING, FIXED };
enum { RIGID, AFFINE, NONLINEAR };

typedef struct registration {
    vxm_deformation of; /* its images, and with `deforms` the rest */
    bool deforms;
    vxm_warp warp;
    vxm_alignment alignment; /* its transform is the identity until the subjob has run */
    vxm_affine inverse;
    vxm_subjob subjob;
    vxm_alignment_metric metric;
} registration;

static vxm_status find_transform(void *state, bool dry_run)
{
    registration *r = state;
    vxm_graph *graph = r->subjob.graph;
    vxm_node *const *masked = r->of.masked;
    if (dry_run)
        return r->deforms ? vxm_plan_deformation(graph, r->of)
                          : vxm_plan_alignment(graph, masked[MOVING], masked[FIXED], false);
    r->alignment.metric = r->metric;
    VXM_TRY(vxm_align(graph, masked[MOVING], masked[FIXED], &r->alignment));
    vxm_invert(&r->alignment.transform, &r->inverse);
    const char *done = r->deforms ? "the affine start was" : "";
    if (r->alignment.metric == VXM_BY_INFORMATION)
        vxm_notify(graph->runtime, VXM_NOTE,
                   "%s%sregistered across contrasts, with a normalised mutual information of %.3f", done,
                   *done ? " " : "", r->alignment.information);
    else
        vxm_notify(graph->runtime, VXM_NOTE, "%s%sregistered with a correlation of %.3f", done, *done ? " " : "",
                   r->alignment.correlation);
    return r->deforms ? vxm_deform(graph, &r->of) : VXM_OK;
}

static vxm_status add_moved(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const registration *r = state;
    vxm_node *const *images = r->of.images;
    vxm_warp warp = r->warp;
    (void)known;
    VXM_TRY(vxm_warp_through_world(graph, images[MOVING], images[FIXED], &r->alignment.transform, &warp));
    return r->deforms ? vxm_add_transported(graph, &r->of.path, warp, images[MOVING], values)
                      : vxm_add_warp(graph, warp, images[MOVING], values);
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
    const int model = vxm_arg_choice(args, "model");
    *r = (registration){{{moving, fixed},
                         {moving, fixed},
                         &r->alignment,
                         vxm_arg_or(args, "stiffness", 1),
                         (int)vxm_arg_or(args, "shrink", 1),
                         .iterations = (int)vxm_arg_or(args, "iterations", VXM_DEFORM_ITERATIONS)},
                        model == NONLINEAR,
                        vxm_warp_of(args, moving),
                        {model == RIGID ? VXM_RIGID : VXM_AFFINE, vxm_arg_choice(args, "search"), VXM_IDENTITY,
                         .rough = model == NONLINEAR, .deviation = {1, 1}},
                        VXM_IDENTITY,
                        {graph, r->of.masked, 2, .share = 0.8, find_transform, r},
                        (vxm_alignment_metric)vxm_arg_choice(args, "metric")};
    for (const char *const *name = (const char *const[]){"stiffness", "shrink", "iterations", NULL}; *name; name++) {
        if (vxm_arg_of(args, *name)->given && !r->deforms)
            return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "--%s is for --model nonlinear", *name);
    }
    r->warp.antialias = true;
    VXM_TRY(apply_mask(graph, vxm_arg_of(args, "moving-mask")->node, &r->of.masked[MOVING]));
    VXM_TRY(apply_mask(graph, vxm_arg_of(args, "fixed-mask")->node, &r->of.masked[FIXED]));
    VXM_TRY(r->deforms ? vxm_start_deformation(graph, &r->of) : VXM_OK);
    if (vxm_info_frames(&moving->info) > 1 || vxm_info_frames(&fixed->info) > 1)
        VXM_WARN(graph->runtime,
                 "register finds one transform, from the first channel and time point, and applies it to all");
    graph->state = r;
    return vxm_add_deferred(graph, &r->subjob, add_moved, r, result);
}

static vxm_status add_map(vxm_graph *graph, const registration *r, bool inverse, vxm_node **values)
{
    const vxm_contents contents = {"the transform of register",
                                   .matrix = inverse ? &r->inverse : &r->alignment.transform};
    const vxm_transport path = inverse ? vxm_inverse_path(&r->of.path) : r->of.path;
    return r->deforms ? vxm_add_field_of_path(graph, &path, &r->of.images[inverse ? MOVING : FIXED]->info, values)
                      : vxm_add_contents(graph, VXM_TRANSFORM, NULL, &contents, values);
}

static vxm_status add_transform(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    (void)known;
    return add_map(graph, state, false, values);
}

static vxm_status add_inverse(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    (void)known;
    return add_map(graph, state, true, values);
}

static vxm_status add_picture(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const registration *r = state;
    vxm_node *moved;
    graph->runtime->quiet++; /* the result has said it all */
    const vxm_status status = add_moved(graph, state, known, &moved);
    graph->runtime->quiet--;
    VXM_TRY(status);
    return vxm_add_overlay(graph, moved, r->of.images[FIXED], NAN, values);
}

static vxm_status build_output(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    registration *r = state;
    const vxm_node_builder build = strcmp(name, "picture") == 0   ? add_picture
                                   : strcmp(name, "inverse") == 0 ? add_inverse
                                                                  : add_transform;
    VXM_TRY(vxm_add_deferred(graph, &r->subjob, build, r, result));
    if ((*result)->type != VXM_IMAGE)
        (*result)->info = r->subjob.graph->result->info; /* which a resume journal states */
    return VXM_OK;
}

const vxm_operation vxm_op_register = {
    .name = "register",
    .category = VXM_REGISTRATION,
    .summary = "Move an image onto another of any contrast: rigidly, by an affine map, or non-linearly",
    .details =
        "The result is MOVING on the grid of FIXED, where the two agree best. Their correlation is raised first. If "
        "that fails, or their intensities are then related by a curve, they differ in contrast, and their "
        "normalised mutual information is raised instead. It starts from where the headers put them, and from all "
        "orientations "
        "about their bright parts; another start must do clearly better than the headers' to be taken. The "
        "transform is found on copies of at most 8 million cubic voxels, which are held whole, and is applied "
        "to the full image as affine does it. NaN is left out, and so is the one value around a masked image, "
        "if the rest then fits better. Two single planes are registered in their plane. --model nonlinear goes on from "
        "an affine map, by small smooth steps that raise the "
        "correlation in windows of 5 voxels a side, from coarse to fine. Its map never folds, it moves a point by at "
        "most an eighth of "
        "the longest side beyond the affine map, and it is tiled.",
    .example = "register moving.nii fixed.nii out.nii --save-transform matrix.txt",
    .inputs = (const vxm_param[]){{"moving", VXM_IMAGE_VALUE, .help = "The image that moves"},
                                  {"fixed", VXM_IMAGE_VALUE, .help = "The image whose pose and grid it takes"},
                                  {"moving-mask", VXM_IMAGE_VALUE, "Compare only where this is not 0 in MOVING",
                                   .named = true},
                                  {"fixed-mask", VXM_IMAGE_VALUE, "Likewise in FIXED", .named = true},
                                  {0}},
    .outputs =
        (const vxm_param[]){
            {"image", VXM_IMAGE_VALUE, .help = "MOVING on the grid of FIXED"},
            {"transform", VXM_TRANSFORM_VALUE,
             "The matrix from a point in the world of FIXED to the point of MOVING that belongs there. "
             "With it and like FIXED, affine does to any image what register did to MOVING. Of a non-linear "
             "registration it is an image: the whole map's displacement field, for warp --transform",
             .alias = "save-transform", .role = VXM_MATRIX_OR_FIELD},
            {"inverse", VXM_TRANSFORM_VALUE, "The same, from MOVING to FIXED", .role = VXM_MATRIX_OR_FIELD},
            {"picture", VXM_PICTURE_VALUE, .help = "The edges of FIXED over the result, to judge it by"},
            {0}},
    .own_grids = true,
    .params =
        (const vxm_param[]){
            {"model", VXM_CHOICE, "Shift and turn only; scale and shear too; or deform too", "rigid",
             .choices = (const char *const[]){"rigid", "affine", "nonlinear", NULL}},
            {"metric", VXM_CHOICE, "What is raised", "auto",
             .choices = (const char *const[]){"correlation", "mutual-information", "auto", NULL}},
            {"search", VXM_CHOICE, "Try other starts than the headers'", "yes", .choices = vxm_no_yes},
            {"stiffness", VXM_NUMBER, "More gives a smoother deformation. By default 1", .least = 0.5, .most = 8},
            {"shrink", VXM_INTEGER, "Find the deformation on voxels that are so many times as long", .least = 1,
             .most = 256},
            {"iterations", VXM_INTEGER, "Of the deformation's finest level, and half of each other's. By default 30",
             .least = 1, .most = 1000},
            VXM_PARAM_INTERPOLATION,
            {0}},
    .effect = VXM_RESAMPLES,
    .revised = true,
    .build = build_register,
    .build_output = build_output,
};
