/* The course of a reconstruction, from coarse levels to the result's.
 *
 * At coarse levels each fold of slices, usually a stack, is registered to a volume made of the others, so that no slice
 * is held in a wrong place by its own trace. By the last level they are near enough to share one volume. */
#include "base/elementary.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

enum { MOST_LEVELS = 6, MOST_FOLDS = 6 };
enum { COARSE_STEPS = 8, FINE_STEPS = 2 }; /* of registration, in an outer iteration */
#define FIRST_SIGMA 0.1
#define STRAY 0.4       /* a stack's weight */
#define MOST_VOXELS 2e9 /* kernels index with 32 bits */

typedef struct course {
    vxm_solver solver;
    vxm_level_plan levels[MOST_LEVELS];
    int last; /* level */
    bool far; /* stacks are tried at rotations of any size */
    double shown;
} course;

static int fold_count(const vxm_scene *scene)
{
    const vxm_stack *lone = scene->stacks;
    return scene->stack_count > 1 ? VXM_MIN(scene->stack_count, MOST_FOLDS)
                                  : (int)VXM_MIN(lone->packages > 1 ? lone->packages : 2, lone->size[2]);
}

static int first_stack_of(const vxm_scene *scene, int fold)
{
    return (int)vxm_divide_up((int64_t)fold * scene->stack_count, fold_count(scene));
}

static void reset_pieces(const vxm_scene *scene, vxm_piece_list *pieces)
{
    for (vxm_piece *piece = pieces->of; piece < pieces->of + pieces->first[scene->slice_count]; piece++) {
        const vxm_piece *whole = &scene->whole.of[piece->slice];
        memset(piece->bend, 0, sizeof piece->bend);
        piece->weight = piece == whole ? 1 : whole->weight;
        piece->log_gain = piece == whole ? 0 : whole->log_gain;
    }
}

/* There may have been an earlier try. */
static void reset(vxm_solver *solver)
{
    vxm_scene *scene = solver->scene;
    solver->pieces = &scene->whole;
    solver->sigma = FIRST_SIGMA;
    for (vxm_stack *stack = scene->stacks; stack < scene->stacks + scene->stack_count; stack++) {
        stack->interleave = stack->packages;
        stack->log_gain = 0;
        stack->precision = 1;
        if (stack->bias)
            memset(stack->bias, 0, (size_t)vxm_bias_nodes(stack) * sizeof *stack->bias);
    }
    for (vxm_slice *slice = scene->slices; slice < scene->slices + scene->slice_count; slice++) {
        slice->pose = VXM_IDENTITY;
        slice->fold = scene->stack_count > 1 ? slice->stack * fold_count(scene) / scene->stack_count
                                             : slice->index % fold_count(scene);
    }
    reset_pieces(scene, &scene->whole);
    scene->checked = false;
}

static vxm_status enter(course *c, int level)
{
    vxm_solver *solver = &c->solver;
    solver->level = &c->levels[level];
    solver->sigma = fmax(solver->sigma, vxm_least_sigma(solver));
    VXM_TRY(vxm_mark_by_poses(solver->scene));
    VXM_TRY(vxm_send_pixels(solver));
    VXM_TRY(vxm_cut_blocks(solver, VXM_NEAR));
    VXM_TRY(vxm_place_all(solver));
    return vxm_clear_volumes(solver);
}

/* Each level is taken to cost twice the one before. */
static vxm_status show(course *c, double share_of_level)
{
    const int level = (int)(c->solver.level - c->levels);
    c->shown = fmax(c->shown, (ldexp(1 + share_of_level, level) - 1) / (ldexp(2, c->last) - 1));
    return vxm_show_progress(c->solver.core->runtime, c->shown);
}

static vxm_descent descent_of(const vxm_scene *scene, int steps, bool warm)
{
    return (vxm_descent){steps, warm, -1, 0, scene->stack_count, scene->smoothing};
}

static vxm_status reassess(vxm_solver *solver, bool left_out)
{
    vxm_weigh_pieces(solver, left_out);
    VXM_TRY(vxm_match_intensities(solver));
    if (left_out)
        vxm_centre_gains(solver->scene);
    if (left_out && solver->pieces == &solver->scene->whole)
        vxm_anchor(solver->scene);
    else if (left_out)
        VXM_TRY(vxm_straighten(solver, &solver->core->owner));
    return vxm_place_all(solver);
}

static vxm_status iterate_by_folds(vxm_solver *solver, vxm_bodies bodies)
{
    const vxm_scene *scene = solver->scene;
    vxm_descent descent = descent_of(scene, scene->steps, false);
    const bool lone = scene->stack_count == 1;
    for (int fold = 0; fold < fold_count(scene); fold++) {
        descent.left_out = fold;
        VXM_TRY(vxm_descend(solver, descent));
        const vxm_movers movers = {bodies, lone ? 0 : first_stack_of(scene, fold),
                                   lone ? 1 : first_stack_of(scene, fold + 1), fold};
        VXM_TRY(vxm_register_bodies(solver, movers, COARSE_STEPS));
        VXM_TRY(bodies == VXM_SLICES && !lone ? vxm_rescue_slices(solver, movers) : VXM_OK);
    }
    if (lone) { /* its folds share their sums */
        VXM_TRY(vxm_descend(solver, descent_of(scene, scene->steps, false)));
        VXM_TRY(vxm_compare_stacks(solver, 0, 1));
        vxm_weigh_pieces(solver, false);
        vxm_anchor(solver->scene);
        return vxm_place_all(solver);
    }
    return reassess(solver, true);
}

static vxm_status register_stacks(course *c)
{
    vxm_solver *solver = &c->solver;
    const vxm_scene *scene = solver->scene;
    vxm_descent descent = descent_of(scene, scene->steps, false);
    descent.first_stack = scene->template_stack;
    descent.end_stack = descent.first_stack + 1;
    VXM_TRY(vxm_descend(solver, descent));
    VXM_TRY(vxm_search_stacks(solver, &c->far));
    VXM_TRY(enter(c, 0));
    for (int iteration = 0; iteration < 2; iteration++)
        VXM_TRY(iterate_by_folds(solver, VXM_STACKS));
    return VXM_OK;
}

/* The outer iterations take the progress of the level from `first` to `end`. */
static vxm_status run_iterations(course *c, vxm_bodies bodies, int iterations, double first, double end)
{
    for (int iteration = 0; iteration < iterations; iteration++) {
        VXM_TRY(iterate_by_folds(&c->solver, bodies));
        VXM_TRY(show(c, first + (end - first) * (iteration + 1) / iterations));
    }
    if (bodies >= VXM_SLICES)
        vxm_find_interleaves(&c->solver);
    return VXM_OK;
}

/* Rigid slices of a bending subject mislead as to their order, so patches find it anew. */
static vxm_status run_first_level(course *c)
{
    vxm_scene *scene = c->solver.scene;
    VXM_TRY(enter(c, 0));
    VXM_TRY(scene->stack_count > 1 ? register_stacks(c) : VXM_OK);
    if (scene->motion != VXM_SLICE_MOTION)
        return VXM_OK;
    VXM_TRY(run_iterations(c, VXM_PACKAGES, 2, 0.2, 0.3));
    VXM_TRY(run_iterations(c, VXM_SLICES, scene->iterations, 0.3, scene->by_patches ? 0.5 : 1));
    if (!scene->by_patches)
        return VXM_OK;
    c->solver.pieces = &scene->patches;
    reset_pieces(scene, &scene->patches);
    for (int i = 0; i < scene->stack_count; i++)
        scene->stacks[i].interleave = scene->stacks[i].packages;
    VXM_TRY(enter(c, 0));
    VXM_TRY(run_iterations(c, VXM_PATCHES, (scene->iterations + 1) / 2, 0.5, 0.7));
    return run_iterations(c, VXM_PATCHES, scene->iterations, 0.7, 1);
}

static vxm_status run_middle_level(course *c, int level)
{
    const vxm_scene *scene = c->solver.scene;
    const vxm_bodies bodies = scene->motion != VXM_SLICE_MOTION ? VXM_STACKS
                              : scene->by_patches               ? VXM_PATCHES
                                                                : VXM_SLICES;
    VXM_TRY(enter(c, level));
    return run_iterations(c, bodies, bodies == VXM_PATCHES ? scene->iterations * 3 / 2 : scene->iterations, 0, 1);
}

/* Smoothing follows the residuals, and itself adds to them. That helps at coarse levels, where it melts double edges
 * together; for the result it leans towards what the noise alone would call for. */
static double leniency(const vxm_solver *solver)
{
    return vxm_pow(vxm_least_sigma(solver) / solver->sigma, 0.8);
}

static vxm_status run_last_level(course *c)
{
    vxm_solver *solver = &c->solver;
    const vxm_scene *scene = solver->scene;
    const bool moves = scene->motion == VXM_SLICE_MOTION && scene->stack_count > 1;
    const vxm_movers movers = {solver->pieces == &scene->patches ? VXM_PATCHES : VXM_SLICES, 0, scene->stack_count, -1};
    const double all_steps = (scene->iterations + 1.0) * scene->steps + scene->last_steps;
    VXM_TRY(enter(c, c->last));
    for (int iteration = 0; iteration < scene->iterations; iteration++) {
        vxm_descent descent = descent_of(scene, scene->steps * (iteration ? 1 : 2), iteration > 0);
        descent.smoothing *= leniency(solver);
        VXM_TRY(vxm_descend(solver, descent));
        VXM_TRY(vxm_register_bodies(solver, movers, moves ? FINE_STEPS : 0));
        VXM_TRY(reassess(solver, false));
        VXM_TRY(show(c, (iteration + 2) * scene->steps / all_steps));
    }
    vxm_descent last = descent_of(scene, scene->last_steps, true);
    last.smoothing = scene->last_smoothing * leniency(solver);
    VXM_TRY(vxm_descend(solver, last));
    return show(c, 1);
}

static vxm_status run_levels(course *c)
{
    reset(&c->solver);
    for (int level = 0; level < c->last; level++)
        VXM_TRY(level ? run_middle_level(c, level) : run_first_level(c));
    return run_last_level(c);
}

static bool has_stray_stack(const vxm_scene *scene)
{
    for (int i = 0; i < scene->stack_count && scene->stack_count > 1; i++) {
        if (scene->stacks[i].inside && vxm_standing_of(scene, i, i + 1).weight < STRAY)
            return true;
    }
    return false;
}

static vxm_status work(vxm_in_core *core, void *state)
{
    course *c = state;
    vxm_solver *solver = &c->solver;
    solver->core = core;
    VXM_NEW(&core->owner, solver->blocks, solver->most_blocks);
    VXM_NEW(&core->owner, solver->spots, solver->most_blocks);
    VXM_NEW(&core->owner, solver->sums, solver->most_blocks);
    VXM_NEW(&core->owner, solver->votes, solver->most_blocks);
    c->far = false;
    VXM_TRY(run_levels(c));
    /* A round subject fits fairly well at any rotation, so a stack far from its header may show only in the end. */
    if (!c->far && c->last > 0 && has_stray_stack(solver->scene)) {
        c->far = true;
        VXM_TRY(run_levels(c));
    }
    return vxm_finish_volume(solver);
}

/* The first level has about 24 pixels across the subject. */
static vxm_status plan_levels(vxm_scene *scene, course *c)
{
    const vxm_stack *template_stack = &scene->stacks[scene->template_stack];
    const double own = sqrt(template_stack->spacing[0] * template_stack->spacing[1]);
    const bool moves =
        scene->motion && fold_count(scene) > 1 && (scene->stack_count > 1 || scene->motion == VXM_SLICE_MOTION);
    int shrink = (int)fmin(fmax(rint(scene->pivot.radius / 8 / own), 1), 16);
    while (moves && (c->last == 0 || shrink > 1)) {
        VXM_TRY(vxm_plan_level(scene, shrink * own, &c->levels[c->last++]));
        shrink = (shrink + 1) / 2;
    }
    return vxm_plan_level(scene, 0, &c->levels[c->last]);
}

static vxm_status size_job(course *c, vxm_in_core_job *job)
{
    const vxm_scene *scene = c->solver.scene;
    int64_t blocks = 1, filled = 0, taps = 0, voxels = 0, largest_stack = 0;
    for (const vxm_level_plan *level = c->levels; level <= c->levels + c->last; level++) {
        for (int patches = 0; patches <= scene->by_patches; patches++) {
            int64_t own_blocks, own_filled;
            vxm_bound_blocks(scene, patches ? &scene->patches : &scene->whole, level, &own_blocks, &own_filled);
            blocks = VXM_MAX(blocks, own_blocks);
            filled = VXM_MAX(filled, own_filled);
        }
        taps = VXM_MAX(taps, level->tap_count);
        voxels = VXM_MAX(voxels, vxm_lattice_voxels(&level->lattice) + 2 * level->guard);
    }
    if ((double)VXM_MAX(voxels, 16 * blocks) > MOST_VOXELS)
        return VXM_FAIL(
            scene->owner->runtime, VXM_ERROR_USAGE,
            "the volume with its margins would have %.3g voxels and the slices %.3g pixels, past the limits of "
            "%g and %g. Choose a coarser --resolution, a longer stride, or a smaller mask",
            (double)voxels, 256 * (double)blocks, MOST_VOXELS, 16 * MOST_VOXELS);
    for (int i = 0; i < scene->stack_count; i++)
        largest_stack = VXM_MAX(largest_stack, vxm_slice_pixels(&scene->stacks[i]) * scene->stacks[i].size[2]);
    c->solver.most_blocks = (int)blocks;
    vxm_size_model(job, c->levels[c->last].pixels, blocks, taps);
    for (int array = VXM_COVERAGE; array < VXM_MODEL_ARRAYS; array++)
        job->bytes[array] = voxels * (int64_t)sizeof(float);
    const int64_t passing = VXM_MAX(VXM_MAX(largest_stack * (int64_t)sizeof(float), vxm_matching_bytes(scene, blocks)),
                                    vxm_network_bytes(3, filled, (VXM_PATCH_LINKS + 1) * filled));
    job->host_bytes =
        blocks * (int64_t)(sizeof(slice_block) + sizeof(vxm_spot) + sizeof(block_sums) + sizeof(vxm_vote)) +
        VXM_MAX(passing, vxm_finishing_bytes(scene, &c->levels[c->last])) + VXM_MIB;
    return VXM_OK;
}

vxm_status vxm_run_scene(vxm_scene *scene, bool dry_run)
{
    course c = {.solver.scene = scene};
    vxm_in_core_job job = {
        "reconstruct",
        .or_else = "; or choose a coarser --resolution, a smaller mask, or without masks a larger --overlap", work, &c};
    const int64_t voxels = vxm_lattice_voxels(&scene->grid);
    const int64_t before = 2 * voxels * (int64_t)sizeof(float) + vxm_lattice_voxels(&scene->wide);
    VXM_TRY(plan_levels(scene, &c));
    VXM_TRY(vxm_make_bias_fields(scene));
    VXM_TRY(size_job(&c, &job));
    job.host_bytes += before;
    VXM_TRY(vxm_plan_in_core(scene->graph->engine, &job));
    if (dry_run)
        return VXM_OK;
    job.host_bytes -= before;
    VXM_TRY(vxm_draw_regions(scene));
    VXM_NEW(&scene->graph->owner, scene->volume, voxels);
    VXM_NEW(&scene->graph->owner, scene->coverage, voxels);
    return vxm_run_in_core(scene->graph->engine, &job);
}
