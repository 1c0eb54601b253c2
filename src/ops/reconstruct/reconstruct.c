/* The operation reconstruct. The result's grid follows from the stacks and masks, so applying it reads them. A subjob
 * then finds the volume, and another aligns that to the reference. */
#include "ops/reconstruct/reconstruct.h"

#include "engine/graph/evaluate.h"

#include <string.h>

#define SOLVING_SHARE 0.94 /* of the progress */
#define ALIGNING_SHARE 0.1

static void release_reconstruction(void *reconstruction)
{
    vxm_reconstruction *r = reconstruction;
    vxm_empty(&r->pixels);
    vxm_empty(&r->owner);
}

static vxm_status set_scene(void *reconstruction)
{
    vxm_reconstruction *r = reconstruction;
    vxm_scene *scene = &r->scene;
    VXM_TRY(vxm_read_stacks(r));
    VXM_TRY(vxm_list_slices(scene));
    VXM_TRY(vxm_exclude_slices(r));
    VXM_TRY(vxm_initialise_scene(scene));
    if (!vxm_arg_of(r->args, "template")->given && scene->stack_count > 1)
        vxm_notify(r->runtime, VXM_NOTE, "the template is stack %d, %s", scene->template_stack + 1,
                   scene->stacks[scene->template_stack].name);
    return VXM_OK;
}

static bool are_stored(vxm_node *const *volumes, int count)
{
    while (count && vxm_is_stored(volumes[count - 1]))
        count--;
    return !count;
}

static void choose_grid(vxm_reconstruction *r)
{
    const vxm_lattice *grid = &r->scene.grid;
    const vxm_affine to_scene = vxm_lattice_map(grid), world = vxm_compose(&r->scene.frame, &to_scene);
    r->grid = (vxm_info){{grid->size[0], grid->size[1], grid->size[2], 1, 1},
                         VXM_FLOAT32,
                         .voxel_size = {grid->step, grid->step, grid->step},
                         VXM_MILLIMETRE};
    for (int i = 0; i < 2; i++) {
        r->grid.placement[i].space = 1;
        memcpy(r->grid.placement[i].matrix, world.m, sizeof world.m);
    }
}

/* A dry run has no superpixels, and plans with squares of the size that they have once they are grown. */
static vxm_status plan(const vxm_reconstruction *r)
{
    vxm_scene scene = r->scene;
    for (int axis = 0; axis < 2 && r->superpixels; axis++)
        scene.patch_size[axis] = (int)(scene.patch_size[axis] * (1 + 2 * scene.cell_growth));
    VXM_TRY(vxm_cut_pieces(&scene));
    return vxm_run_scene(&scene, true);
}

static vxm_status solve(void *reconstruction, bool dry_run)
{
    vxm_reconstruction *r = reconstruction;
    vxm_scene *scene = &r->scene;
    if (dry_run)
        return plan(r);
    if (r->superpixels)
        VXM_TRY(vxm_find_cells(r));
    VXM_TRY(vxm_cut_pieces(scene));
    VXM_TRY(vxm_run_scene(scene, false));
    VXM_TRY(vxm_judge_scene(scene));
    const vxm_standing standing = vxm_standing_of(scene, 0, scene->stack_count);
    vxm_notify(r->runtime, VXM_NOTE, "reconstructed from %d slices, and rejected %d more",
               standing.used - standing.rejected, standing.rejected);
    r->buffers[VXM_VOLUME_MAP].data = scene->volume;
    r->buffers[VXM_COVERAGE_MAP].data = scene->coverage;
    vxm_empty(&r->pixels);
    return VXM_OK;
}

static vxm_status take_reference(vxm_reconstruction *r, vxm_node *reference)
{
    if (reference->info.size[VXM_Z] == 1 || vxm_info_frames(&reference->info) > 1)
        return VXM_FAIL(r->runtime, VXM_ERROR_INPUT, "the reference, %s, is %s, but must be one volume",
                        vxm_node_origin(reference), vxm_size_text(reference->info.size).text);
    r->aligning = (vxm_subjob){r->graph, r->to_align, 2, ALIGNING_SHARE, vxm_align_to_reference, .state = r};
    return vxm_narrow(r->graph, reference, &r->to_align[1]);
}

static vxm_status build_reconstruct(vxm_graph *graph, const vxm_args *args, vxm_node *first, vxm_node **result)
{
    const vxm_arg *stacks = args->inputs, *masks = vxm_arg_of(args, "masks");
    vxm_node *reference = vxm_arg_of(args, "reference")->node;
    vxm_runtime *runtime = graph->runtime;
    vxm_reconstruction *r;
    (void)first;
    VXM_NEW(&graph->owner, r, 1);
    *r = (vxm_reconstruction){{runtime, NULL},
                              {runtime, NULL},
                              graph,
                              runtime,
                              args,
                              stacks->nodes,
                              masks->nodes,
                              stacks->count,
                              masks->count,
                              .solving = {graph, .share = SOLVING_SHARE, solve, r},
                              .from_output = VXM_IDENTITY};
    VXM_TRY(vxm_defer(&graph->owner, release_reconstruction, r));
    VXM_TRY(vxm_read_reconstruction_options(r));
    if (reference)
        VXM_TRY(take_reference(r, reference));
    /* A card takes as long to open as the stacks to read. */
    const bool stored = are_stored(r->stacks, r->count) && are_stored(r->masks, r->mask_count);
    VXM_TRY(stored ? vxm_while_device_opens(graph->engine, set_scene, r) : set_scene(r));
    choose_grid(r);
    r->args = NULL;
    graph->state = r;
    graph->describe = vxm_describe_reconstruction;
    return vxm_add_reconstructed(graph, r, result);
}

const vxm_operation vxm_op_reconstruct = {
    .name = "reconstruct",
    .category = VXM_REGISTRATION,
    .summary = "Make one sharp volume from stacks of thick slices of a moving subject",
    .details =
        "Slices are registered to the volume, and the volume is fitted to the slices, in turn. The result's grid "
        "follows from the stacks and masks, so they are read when the step is set up, in a dry run too; any "
        "steps that make them run then. This is research software, and not a medical device.",
    .example = "reconstruct -o brain.nii.gz -i stack_*.nii.gz -m mask_*.nii.gz --thickness 3",
    .inputs =
        (const vxm_param[]){
            {"stacks", VXM_IMAGE_VALUE, "The stacks, or a study's folder of DICOM; each volume of a 4D file is one",
             .required = true, .role = VXM_PLACED, .list = true, .alias = "input", .flag = "-i", .named = true,
             .takes_study = true},
            {"masks", VXM_IMAGE_VALUE, "One on any grid, or one for each stack; by default, where two stacks overlap",
             .list = true, .alias = "mask", .flag = "-m", .named = true},
            {"reference", VXM_IMAGE_VALUE, "An atlas, whose pose and grid the result takes", .role = VXM_PLACED,
             .named = true},
            {0}},
    .outputs =
        (const vxm_param[]){{"volume", VXM_IMAGE_VALUE, .help = "The volume"},
                            {"poses", VXM_TABLE_VALUE, .help = "Each slice's pose, weight and correlation"},
                            {"coverage", VXM_IMAGE_VALUE, .help = "How many stacks' worth of pixels each voxel has"},
                            {"picture", VXM_PICTURE_VALUE, .help = "Three planes of the volume"},
                            {0}},
    .params = vxm_reconstruction_params,
    .effect = VXM_CREATES,
    .own_grids = true,
    .any_type = true,
    .build = build_reconstruct,
    .build_output = vxm_build_reconstruction_output,
};
