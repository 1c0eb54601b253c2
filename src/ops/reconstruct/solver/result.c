/* The finished volume: cut to the grid and the region, and in the inputs' units. */
#include "base/elementary.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

#define COVERED 0.02 /* of what one stack gives a voxel */
#define AGREED 0.3   /* of the pixels at a voxel must be in their own masks */

static void crop(const vxm_lattice *outer, const char *from, const vxm_lattice *grid, char *to, int64_t each)
{
    const int64_t margin = (outer->size[0] - grid->size[0]) / 2;
    for (int64_t z = 0; z < grid->size[2]; z++)
        for (int64_t y = 0; y < grid->size[1]; y++)
            memcpy(to + (z * grid->size[1] + y) * grid->size[0] * each,
                   from + (((z + margin) * outer->size[1] + y + margin) * outer->size[0] + margin) * each,
                   (size_t)(grid->size[0] * each));
}

static vxm_status fetch(const vxm_solver *solver, int array, float *padded, float *volume)
{
    const vxm_lattice *lattice = &solver->level->lattice;
    const int64_t each = sizeof *volume;
    VXM_TRY(vxm_in_core_fetch(solver->core, solver->core->arrays[array], solver->level->guard * each, padded,
                              vxm_lattice_voxels(lattice) * each));
    crop(lattice, (const char *)padded, &solver->scene->grid, (char *)volume, each);
    return VXM_OK;
}

/* Each stack's mask moves with its slices, and they vote. It uses the scene's volume for the count. */
static vxm_status vote_on_region(vxm_solver *solver, float *padded, uint8_t *region)
{
    const vxm_scene *scene = solver->scene;
    const double step = scene->grid.step;
    VXM_TRY(vxm_cut_blocks(solver, VXM_INSIDE));
    VXM_TRY(vxm_place_all(solver));
    VXM_TRY(vxm_cover(solver));
    VXM_TRY(fetch(solver, VXM_COVERAGE, padded, scene->volume));
    for (int64_t i = 0; i < vxm_lattice_voxels(&scene->grid); i++) {
        const bool agreed = scene->volume[i] > fmax(AGREED * scene->coverage[i], COVERED * solver->level->density);
        region[i] = agreed ? VXM_INSIDE : VXM_FAR;
    }
    return vxm_widen(solver->core->runtime, region, scene->grid.size, (double[]){step, step, step}, scene->dilation,
                     VXM_INSIDE);
}

int64_t vxm_finishing_bytes(const vxm_scene *scene, const vxm_level_plan *level)
{
    return (int64_t)sizeof(float) * vxm_lattice_voxels(&level->lattice) + 3 * vxm_lattice_voxels(&scene->grid);
}

vxm_status vxm_finish_volume(vxm_solver *solver)
{
    vxm_scene *scene = solver->scene;
    const int64_t count = vxm_lattice_voxels(&scene->grid);
    const double unit = scene->unit = vxm_exp(vxm_mean_log_gain(scene, true));
    double density = 0;
    float *padded;
    uint8_t *region;
    VXM_NEW(&solver->core->owner, padded, vxm_lattice_voxels(&solver->level->lattice));
    VXM_NEW(&solver->core->owner, region, count);
    VXM_TRY(fetch(solver, VXM_COVERAGE, padded, scene->coverage));
    if (scene->region)
        crop(&scene->wide, (const char *)scene->region, &scene->grid, (char *)region, 1);
    else
        VXM_TRY(vote_on_region(solver, padded, region));
    VXM_TRY(fetch(solver, VXM_ESTIMATE, padded, scene->volume));
    for (int i = 0; i < scene->stack_count; i++)
        density += solver->level->layers[i].density / scene->stack_count;
    scene->wanted = scene->gaps = 0;
    for (int64_t i = 0; i < count; i++) {
        const bool wanted = region[i] == VXM_INSIDE, covered = scene->coverage[i] > COVERED * solver->level->density;
        scene->wanted += wanted;
        scene->gaps += wanted && !covered;
        scene->volume[i] = wanted && covered ? (float)(scene->volume[i] * unit) : 0;
        scene->coverage[i] = wanted && covered ? (float)(scene->coverage[i] / density) : 0;
    }
    scene->residual = solver->sigma * unit;
    return VXM_OK;
}
