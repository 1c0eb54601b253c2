/* The planes of the fixed image serve as slices with a PSF of one tap, and the moving image as the volume. Many starts
 * are tried on the coarsest level, the best few on the next, and one goes all the way. */
#include "ops/register/align.h"

#include "base/elementary.h"
#include "math/algebra.h"
#include "ops/reconstruct/solver/fit.h"
#include "ops/register/information.h"

#include <math.h>

#define FINEST_VOXELS 0x1p23
#define ROUGH_VOXELS 0x1p17
#define MOST_SCALE 2.5 /* between a subject and an atlas */
#define GOOD 0.9       /* a correlation */
#define CLEARLY 0.9    /* a fit within a mask must have this share of the misfit that the whole images' has there */
#define ONLY_NOISY 0.8 /* the correlation on the coarsest level that excuses a poor one on the finest */

static int64_t blocks_of(const vxm_lattice *lattice)
{
    return vxm_divide_up(lattice->size[0], BLOCK_SIDE) * vxm_divide_up(lattice->size[1], BLOCK_SIDE) * lattice->size[2];
}

/* With `known`, 1 where the image is finite instead of its values. */
static vxm_status send_level(const vxm_aligner *a, const vxm_pyramid_level *level, int64_t pad, bool known, int array)
{
    const int64_t *size = level->lattice.size;
    float *to = a->staged;
    for (int64_t z = -pad; z < size[2] + pad; z++)
        for (int64_t y = -pad; y < size[1] + pad; y++) {
            const float *row =
                level->voxels +
                (VXM_MIN(VXM_MAX(z, 0), size[2] - 1) * size[1] + VXM_MIN(VXM_MAX(y, 0), size[1] - 1)) * size[0];
            for (int64_t x = -pad; x < size[0] + pad; x++) {
                const float value = row[VXM_MIN(VXM_MAX(x, 0), size[0] - 1)];
                *to++ = isnan(value) ? 0 : known ? 1 : value;
            }
        }
    memset(to, 0, BLOCK_SIDE * sizeof *to);
    return vxm_in_core_send(a->core, a->core->arrays[array], 0, a->staged,
                            (to - a->staged + BLOCK_SIDE) * (int64_t)sizeof *to);
}

vxm_status vxm_enter_level(vxm_aligner *a, int level)
{
    const vxm_pyramid_level *moving = &a->moving.levels[level];
    if (a->information)
        return vxm_sample_level(a->information, level);
    a->level = &a->fixed.levels[level];
    a->lattice = vxm_pad_lattice(moving->lattice, 1);
    const int64_t smaller = VXM_MIN(vxm_known_voxels(moving), vxm_known_voxels(a->level));
    a->least_overlap = fmax(VXM_LEAST_OVERLAP * (double)smaller, 1);
    a->block_count = 0;
    const int64_t *size = a->level->lattice.size;
    for (int64_t z = 0; z < size[2]; z++)
        for (int64_t y = 0; y < size[1]; y += BLOCK_SIDE)
            for (int64_t x = 0; x < size[0]; x += BLOCK_SIDE) {
                slice_block *block = &a->blocks[a->block_count++];
                *block = (slice_block){(z * size[1] + y) * size[0] + x, (int32_t)size[0], .tap_count = 1};
                for (int64_t j = 0; j < VXM_MIN(BLOCK_SIDE, size[1] - y); j++)
                    for (int64_t i = 0; i < VXM_MIN(BLOCK_SIDE, size[0] - x); i++)
                        block->rows[j] |= (uint16_t)(!isnan(a->level->voxels[block->pixel + j * size[0] + i]) << i);
            }
    VXM_TRY(send_level(a, a->level, 0, false, VXM_PIXELS));
    VXM_TRY(send_level(a, moving, 1, false, VXM_BLURRED));
    return send_level(a, moving, 1, true, VXM_COVERAGE);
}

static vxm_status compare(const vxm_aligner *a, const vxm_affine *pose, double gain, double offset)
{
    const int64_t *size = a->level->lattice.size;
    vxm_affine map = vxm_lattice_map(&a->level->lattice), to_voxels = vxm_lattice_map(&a->lattice);
    vxm_invert(&to_voxels, &to_voxels);
    map = vxm_compose(&a->fixed.frame, &map);
    map = vxm_compose(pose, &map);
    map = vxm_compose(&to_voxels, &map);
    for (int column = 0; column < 4 && a->flat; column++)
        map.m[2][column] = column == 3;
    for (slice_block *block = a->blocks; block < a->blocks + a->block_count; block++) {
        const int64_t line = block->pixel / size[0], z = line / size[1];
        double origin[3];
        vxm_move_point(&map, (double)(block->pixel % size[0]), (double)(line % size[1]), (double)z, origin);
        for (int axis = 0; axis < 3; axis++) {
            block->origin[axis] = (float)origin[axis];
            block->across[axis] = (float)map.m[axis][0];
            block->down[axis] = (float)map.m[axis][1];
        }
        block->gain[0] = (float)gain;
    }
    block_params params = vxm_block_params(&a->lattice, 0.75, 0);
    params.offset = (float)offset;
    params.trust = 1;
    VXM_TRY(vxm_send_blocks(a->core, a->blocks, 0, a->block_count));
    return vxm_compare_blocks(a->core, params, 1, 0, a->block_count, a->sums);
}

vxm_pivot vxm_trial_pivot(const vxm_aligner *a, const vxm_affine *pose)
{
    vxm_pivot pivot = {.radius = a->fixed.radius};
    vxm_move_point(pose, a->fixed.middle[0], a->fixed.middle[1], a->fixed.middle[2], pivot.centre);
    return pivot;
}

vxm_affine vxm_affine_step(const vxm_pivot *pivot, const double step[12])
{
    vxm_affine map = VXM_IDENTITY;
    for (int axis = 0; axis < 3; axis++) {
        map.m[axis][3] = step[axis];
        for (int along = 0; along < 3; along++) {
            map.m[axis][along] += step[3 * (1 + along) + axis] / pivot->radius;
            map.m[axis][3] -= step[3 * (1 + along) + axis] / pivot->radius * pivot->centre[along];
        }
    }
    return map;
}

vxm_affine vxm_grow_pose(const vxm_pivot *pivot, double factor, const vxm_affine *pose)
{
    const double scale = vxm_step_length(pose, 0);
    return vxm_scale_about(pivot, fmin(fmax(scale * factor, 1 / MOST_SCALE), MOST_SCALE) / scale, pose);
}

/* `moved` is in voxels. */
static vxm_status take_step(const vxm_aligner *a, vxm_owner *owner, vxm_alignment_model model, vxm_affine *pose,
                            double *moved)
{
    const vxm_pivot pivot = vxm_trial_pivot(a, pose);
    const double voxel = a->lattice.step;
    vxm_fit fit = {.terms = 4};
    vxm_network network;
    for (int block = 0; block < a->block_count; block++) {
        const vxm_basis basis = vxm_affine_basis(&a->blocks[block], &a->lattice, &pivot);
        if (a->sums[block].all.count > 0)
            vxm_fit_block(&fit, &a->sums[block], &basis, voxel);
    }
    const double damper = 1e-6 * (fit.hessian[0][0] + fit.hessian[1][1] + fit.hessian[2][2]) + 1e-3 / (voxel * voxel);
    vxm_free_intensity(&fit, 1e-3, 1e-3);
    if (model == VXM_RIGID)
        vxm_make_rigid(&fit);
    if (model == VXM_RIGID_TO_ATLAS)
        vxm_make_similarity(&fit);
    const int size = 3 * fit.terms;
    VXM_TRY(vxm_new_network(owner, fit.terms, 1, 0, &network));
    vxm_add_fit(&network, 0, &fit, 1);
    for (int64_t i = 0; i < size; i++)
        network.hessians[i * (size + 1)] += damper;
    VXM_TRY(vxm_solve_network(owner, &network));
    *moved = fmin(vxm_make_unit(size, network.steps) / voxel, 1.5);
    for (int i = 0; i < size; i++)
        network.steps[i] *= *moved * voxel;
    if (model == VXM_RIGID_TO_ATLAS)
        *pose = vxm_grow_pose(&pivot, vxm_exp(network.steps[6] / pivot.radius), pose);
    const vxm_affine step = (model == VXM_AFFINE ? vxm_affine_step : vxm_pose_of)(&pivot, network.steps);
    *pose = vxm_compose(&step, pose);
    return VXM_OK;
}

vxm_status vxm_refine_trial(const vxm_aligner *a, vxm_alignment_model model, int most_steps, vxm_trial *t)
{
    double gain = 1, offset = 0, moved = INFINITY;
    if (a->information)
        return vxm_raise_information(a, model, most_steps, t);
    for (int step = 0;; step++) {
        vxm_owner owner = {.runtime = a->core->runtime};
        vxm_agreement all = {0};
        VXM_TRY(compare(a, &t->pose, gain, offset));
        for (int block = 0; block < a->block_count; block++)
            vxm_add_agreement(&all, &a->sums[block].all);
        t->misfit = all.count < a->least_overlap ? 2 : 1 - vxm_correlation(&all, 0);
        if (step == most_steps || moved < 2e-3 || !(all.count > 0))
            return VXM_OK;
        const vxm_status status = take_step(a, &owner, model, &t->pose, &moved);
        vxm_empty(&owner);
        VXM_TRY(status);
        const double slope = (all.rz - all.r * all.z / all.count) / fmax(all.zz - all.z * all.z / all.count, 1e-9);
        const double new_gain = fmin(fmax(gain * (1 + slope), 0.3), 10);
        offset += (all.r - (new_gain / gain - 1) * all.z) / all.count;
        gain = new_gain;
    }
}

vxm_status vxm_find_pose(vxm_aligner *a, vxm_trial *best)
{
    VXM_TRY(a->alignment->model == VXM_RIGID_TO_ATLAS ? vxm_search_atlas_poses(a, best) : vxm_search_poses(a, best));
    for (int level = VXM_MAX(a->fixed.count - 2, 0); level >= 0; level--) {
        VXM_TRY(vxm_enter_level(a, level));
        VXM_TRY(
            vxm_refine_trial(a, a->alignment->model, level ? VXM_MOST_ALIGN_STEPS : VXM_MOST_ALIGN_STEPS / 2, best));
    }
    return VXM_OK;
}

static vxm_status find_pose(vxm_aligner *a, vxm_in_core *core, vxm_trial *best)
{
    a->core = core;
    VXM_TRY(vxm_in_core_send(core, core->arrays[VXM_TAPS], 0, &(slice_tap){.weight = 1}, sizeof(slice_tap)));
    return vxm_find_pose(a, best);
}

static vxm_status work(vxm_in_core *core, void *state)
{
    vxm_aligner *a = state;
    VXM_TRY(find_pose(a, core, &a->whole));
    vxm_trial best = a->whole;
    a->alignment->correlation = 1 - best.misfit;
    if (a->alignment->correlation < VXM_POOR_CORRELATION) {
        VXM_TRY(vxm_enter_level(a, a->fixed.count - 1));
        VXM_TRY(vxm_refine_trial(a, VXM_RIGID, 0, &best));
        a->coarse_correlation = 1 - best.misfit;
    }
    a->alignment->scale = 1;
    if (a->alignment->model == VXM_RIGID_TO_ATLAS) {
        const vxm_pivot pivot = vxm_trial_pivot(a, &best.pose);
        a->alignment->scale = vxm_step_length(&best.pose, 0);
        best.pose = vxm_scale_about(&pivot, 1 / a->alignment->scale, &best.pose);
    }
    a->alignment->transform = vxm_compose(&a->moving.frame, &best.pose);
    return VXM_OK;
}

/* A mask's outline helps where the other image has it too, and misleads where that shows the surroundings. So both fits
 * are judged within the mask. */
static vxm_status work_within_mask(vxm_in_core *core, void *state)
{
    vxm_aligner *a = state;
    vxm_trial best, whole = a->whole;
    VXM_TRY(find_pose(a, core, &best));
    VXM_TRY(vxm_refine_trial(a, VXM_RIGID, 0, &whole));
    if (!(best.misfit < CLEARLY * whole.misfit))
        best = whole;
    if (1 - best.misfit >= VXM_POOR_CORRELATION && best.misfit < a->whole.misfit) {
        a->alignment->correlation = 1 - best.misfit;
        a->alignment->transform = vxm_compose(&a->moving.frame, &best.pose);
    }
    return VXM_OK;
}

/* The coarsest level still has some 16 voxels along the smaller image's typical side, or 32 in a plane. */
static int count_levels(const vxm_info *moving, const vxm_info *fixed, double step)
{
    const double voxels = fixed->size[VXM_Z] > 1 ? 4096 : 1024;
    const double coarsest = fmin(vxm_finest_step(moving, voxels), vxm_finest_step(fixed, voxels));
    return (int)fmin(fmax(floor(vxm_log2(coarsest / step)), 0) + 1, VXM_MOST_LEVELS);
}

vxm_status vxm_check_alignable(vxm_runtime *runtime, const vxm_node *moving, const vxm_node *fixed)
{
    for (int i = 0; i < 2; i++) {
        const vxm_node *image = i ? fixed : moving;
        vxm_affine world = vxm_world_of(&image->info);
        if (!vxm_invert(&world, &world))
            return VXM_FAIL(
                runtime, VXM_ERROR_INPUT,
                "the voxel-to-world matrix of %s is singular, so it has no place in the world. Repair its header",
                vxm_node_origin(image));
    }
    if (moving->info.size[VXM_Z] == 1 && fixed->info.size[VXM_Z] > 1)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s is one plane, which cannot fill the volume of %s. Swap the two",
                        vxm_node_origin(moving), vxm_node_origin(fixed));
    return VXM_OK;
}

/* The fixed image's grid in the moving one's unit, and the finest voxel of both pyramids. */
static double common_step(const vxm_node *moving, const vxm_node *fixed, bool rough, vxm_info *grid)
{
    const double voxels = rough ? ROUGH_VOXELS : FINEST_VOXELS;
    *grid = fixed->info;
    if (moving->info.unit)
        vxm_info_set_unit(grid, moving->info.unit);
    return fmax(vxm_finest_step(&moving->info, voxels), vxm_finest_step(grid, voxels));
}

typedef struct job_sizes {
    int64_t blocks, staged;
} job_sizes;

static vxm_in_core_job size_job(const vxm_lattice *moving, const vxm_lattice *fixed, job_sizes *sizes)
{
    vxm_in_core_job job = {"register", .or_else = "; or register smaller copies, and apply the transform with affine",
                           work};
    const vxm_lattice padded = vxm_pad_lattice(*moving, 1);
    const int64_t voxels = vxm_lattice_voxels(&padded) + BLOCK_SIDE;
    *sizes = (job_sizes){blocks_of(fixed), VXM_MAX(voxels, vxm_lattice_voxels(fixed) + BLOCK_SIDE)};
    vxm_size_model(&job, vxm_lattice_voxels(fixed), sizes->blocks, 1);
    job.bytes[VXM_BLURRED] = job.bytes[VXM_COVERAGE] = voxels * (int64_t)sizeof(float);
    job.host_bytes =
        sizes->staged * (int64_t)sizeof(float) + sizes->blocks * (int64_t)(sizeof(slice_block) + sizeof(block_sums));
    return job;
}

vxm_status vxm_plan_alignment(vxm_graph *graph, const vxm_node *moving, const vxm_node *fixed, bool rough)
{
    vxm_info grid;
    job_sizes sizes;
    const double step = common_step(moving, fixed, rough, &grid);
    const vxm_lattice lattices[] = {vxm_finest_lattice(&moving->info, step), vxm_finest_lattice(&grid, step)};
    vxm_in_core_job job = size_job(&lattices[0], &lattices[1], &sizes);
    for (int i = 0; i < 2; i++) /* the pyramids, whose coarser levels add a third at most */
        job.host_bytes += vxm_lattice_voxels(&lattices[i]) * (int64_t)sizeof(float) * 4 / 3;
    job.host_bytes += vxm_information_bytes(&lattices[1]);
    return vxm_plan_in_core(graph->engine, &job);
}

static vxm_status align(vxm_graph *graph, vxm_owner *owner, vxm_node *moving, vxm_node *fixed, vxm_aligner *a)
{
    vxm_info grid;
    job_sizes sizes;
    const double step = common_step(moving, fixed, a->alignment->rough, &grid);
    const int count = count_levels(&moving->info, &grid, step);
    VXM_TRY(vxm_read_pyramid(graph, owner, moving, &moving->info, step, count, &a->moving));
    VXM_TRY(vxm_read_pyramid(graph, owner, fixed, &grid, step, count, &a->fixed));
    for (int i = 0; i < 2; i++) {
        a->alignment->mean[i] = (i ? a->fixed : a->moving).mean;
        a->alignment->deviation[i] = (i ? a->fixed : a->moving).deviation;
    }
    vxm_in_core_job job = size_job(&a->moving.levels->lattice, &a->fixed.levels->lattice, &sizes);
    job.state = a;
    VXM_TRY(vxm_plan_in_core(graph->engine, &job));
    job.host_bytes = 0;
    VXM_NEW(owner, a->blocks, sizes.blocks);
    VXM_NEW(owner, a->sums, sizes.blocks);
    VXM_NEW(owner, a->staged, sizes.staged);
    if (a->alignment->metric != VXM_BY_INFORMATION) {
        VXM_TRY(vxm_run_in_core(graph->engine, &job));
        job.work = work_within_mask;
        if (a->alignment->model != VXM_RIGID_TO_ATLAS && a->alignment->correlation < GOOD && vxm_leave_out_surround(a))
            VXM_TRY(vxm_run_in_core(graph->engine, &job));
    }
    return a->alignment->metric == VXM_BY_CORRELATION ? VXM_OK : vxm_align_contrasts(owner, a);
}

vxm_status vxm_align(vxm_graph *graph, vxm_node *moving, vxm_node *fixed, vxm_alignment *alignment)
{
    vxm_owner owner = {.runtime = graph->runtime};
    vxm_aligner a = {alignment, graph->engine, .flat = moving->info.size[VXM_Z] == 1};
    vxm_relay relay;
    vxm_begin_relay(graph->runtime, &relay);
    const vxm_status status = align(graph, &owner, moving, fixed, &a);
    vxm_end_relay(graph->runtime, &relay);
    vxm_empty(&owner);
    VXM_TRY(status);
    if (a.is_distinct)
        return VXM_OK;
    if (alignment->correlation < VXM_POOR_CORRELATION && a.coarse_correlation < ONLY_NOISY)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "no pose was found in which %s overlaps and resembles %s: the best correlation is %.2f. If "
                        "one shows much more than the other, crop or mask it to the same part. Check their voxel sizes "
                        "and units%s",
                        vxm_node_origin(moving), vxm_node_origin(fixed), fmax(alignment->correlation, 0),
                        a.tried_information ? "" : ", and that what is bright in one is bright in the other");
    if (alignment->correlation < VXM_POOR_CORRELATION)
        VXM_WARN(graph->runtime,
                 "%s and %s correlate by %.2f when blurred, but by only %.2f in detail, as noisy images do",
                 vxm_node_origin(moving), vxm_node_origin(fixed), a.coarse_correlation, alignment->correlation);
    return VXM_OK;
}
