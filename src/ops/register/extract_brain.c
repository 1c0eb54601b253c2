/* The operation extract-brain: a template is registered to the head, and brings its mask along. */
#include "engine/graph/deferred.h"
#include "math/pose.h"
#include "ops/filter/gaussian.h"
#include "ops/geometry/match.h"
#include "ops/inspect/inspect.h"
#include "ops/register/deform.h"
#include "ops/voxel/calc.h"

#include <math.h>

#define STEP_MM 2.0
#define MOST_INSIDE 0.7 /* more than a brain fills of its own box */
/* The sigma of a blur that widens the template's brain by the dark rim of CSF and skull. With less of that rim, the fit
 * shrinks into the cortex. */
#define RIM_MM 6.0
enum { HEAD, TEMPLATE };

typedef struct extraction {
    vxm_node *inputs[3]; /* the head, the template, and its mask as 0 and 1 */
    vxm_alignment alignment;
    vxm_deformation deformation;
    vxm_subjob subjob;
} extraction;

static vxm_status find_brain(void *state, bool dry_run)
{
    extraction *e = state;
    vxm_graph *graph = e->subjob.graph;
    vxm_node *const *masked = e->deformation.masked;
    if (dry_run)
        return vxm_plan_deformation(graph, e->deformation);
    vxm_totals inside;
    VXM_TRY(vxm_take_totals(e->inputs[2], &inside));
    if (inside.mean > MOST_INSIDE || inside.sum == 0)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "the template's brain would fill %.0f%% of its grid. Give a brain that is 0 outside, or "
                        "its mask as --template-mask",
                        100 * inside.mean);
    e->alignment.metric = VXM_BY_CONTRASTS;
    VXM_TRY(vxm_align(graph, masked[HEAD], masked[TEMPLATE], &e->alignment));
    if (e->alignment.metric == VXM_BY_INFORMATION)
        VXM_WARN(graph->runtime,
                 "%s has another contrast than the template, and may then lose parts of its brain. Look at the picture",
                 vxm_node_origin(e->inputs[HEAD]));
    return vxm_deform(graph, &e->deformation);
}

static vxm_status add_mask(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const extraction *e = state;
    const vxm_info *grid = &e->inputs[HEAD]->info;
    const vxm_transport back = vxm_inverse_path(&e->deformation.path);
    (void)known;
    VXM_TRY(vxm_add_transported(graph, &back, (vxm_warp){*grid, .interpolation = TRANSPORT_LINEAR, VXM_BORDER_ZERO},
                                e->inputs[2], values));
    return vxm_calc_of(graph, *values, NULL, vxm_phrase_of("a > 0.5"), values);
}

static vxm_status add_brain(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    VXM_TRY(add_mask(graph, state, known, values));
    return vxm_calc_of(graph, ((const extraction *)state)->inputs[HEAD], *values, vxm_phrase_of("where(b, a, 0)"),
                       values);
}

static vxm_status add_picture(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    VXM_TRY(add_mask(graph, state, known, values));
    return vxm_add_overlay(graph, ((const extraction *)state)->inputs[HEAD], *values, NAN, values);
}

static vxm_status build_extract_brain(vxm_graph *graph, const vxm_args *args, vxm_node *head, vxm_node **result)
{
    vxm_node *atlas = vxm_arg_of(args, "template")->node, *mask = vxm_arg_of(args, "template-mask")->node, *near;
    const vxm_affine world = vxm_world_in(&atlas->info, VXM_MILLIMETRE);
    vxm_info info = atlas->info;
    double sigma[3];
    extraction *e;
    VXM_TRY(vxm_check_alignable(graph->runtime, head, atlas));
    VXM_TRY(mask ? vxm_match_grid(graph, atlas, false, &mask) : VXM_OK);
    VXM_TRY(mask ? vxm_match_size(atlas, mask, "the template's mask", &info) : VXM_OK);
    if (vxm_info_frames(&info) > 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "the template is %s, but must be one volume",
                        vxm_size_text(info.size).text);
    VXM_TRY(vxm_calc_of(graph, mask ? mask : atlas, NULL, vxm_phrase_of("float32(a > 0)"), &mask));
    for (int axis = 0; axis < 3; axis++)
        sigma[axis] = fmin(RIM_MM / vxm_step_length(&world, axis), 48);
    VXM_TRY(vxm_gaussian(graph, mask, sigma, NULL, VXM_BORDER_ZERO, &near));
    VXM_TRY(vxm_calc_of(graph, atlas, near, vxm_phrase_of("where(b > 0.1, float32(a), nan)"), &near));
    VXM_NEW(&graph->owner, e, 1);
    *e = (extraction){{head, atlas, mask},
                      {VXM_AFFINE, true, VXM_IDENTITY, .rough = true, .deviation = {1, 1}},
                      {{head, atlas},
                       {head, near},
                       &e->alignment,
                       2,
                       (int)fmax(round(sigma[0] * STEP_MM / RIM_MM), 1),
                       .iterations = VXM_DEFORM_ITERATIONS / 2},
                      {graph, e->inputs, 3, 0.9, find_brain, .state = e}};
    VXM_TRY(vxm_start_deformation(graph, &e->deformation));
    graph->state = e;
    return vxm_add_deferred(graph, &e->subjob, add_brain, e, result);
}

static vxm_status build_output(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    extraction *e = state;
    return vxm_add_deferred(graph, &e->subjob, strcmp(name, "mask") == 0 ? add_mask : add_picture, e, result);
}

const vxm_operation vxm_op_extract_brain = {
    .name = "extract-brain",
    .category = VXM_FMRI,
    .summary = "Remove the skull and scalp, by a template",
    .details =
        "The head is registered to the template's brain and the rim about it, first by an affine map and then by a "
        "stiff deformation. The template's mask is brought back along that map. Look at the picture: a head with a "
        "large lesion, or a template of another age or species, may not fit.",
    .example = "extract-brain moving.nii brain.nii --template template.nii --mask brain_mask.nii",
    .inputs = (const vxm_param[]){{"head", VXM_IMAGE_VALUE, .help = "The anatomical image"},
                                  {"template", VXM_IMAGE_VALUE,
                                   "A brain of the same contrast that is 0 outside; or a head, with --template-mask",
                                   .named = true, .required = true},
                                  {"template-mask", VXM_IMAGE_VALUE, "The brain within the template", .named = true},
                                  {0}},
    .outputs = (const vxm_param[]){{"image", VXM_IMAGE_VALUE, .help = "The head, with 0 outside the brain"},
                                   {"mask", VXM_IMAGE_VALUE, .help = "The brain"},
                                   {"picture", VXM_PICTURE_VALUE, .help = "Its outline on the head"},
                                   {0}},
    .own_grids = true,
    .build = build_extract_brain,
    .build_output = build_output,
};
