/* Super-resolution: the volume that best explains the slices where they lie, with a penalty on its slopes that spares
 * edges. Nesterov's descent, each step scaled by the coverage. */
#include "base/elementary.h"
#include "ops/reconstruct/solver/descent.cl"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

#define FIRST_GUESS 0.5F    /* of voxels that no pixel has reached */
#define PLAIN_STEPS 3       /* of a cold start, before residuals tell of outliers */
#define LEAST_COVERAGE 1e-3 /* of one stack's */
#define EDGE 0.05           /* a slope, in scaled intensity for each millimetre */
#define STRENGTH 1.1
#define SPARED 0.9F

_Static_assert(MOST_BLUR == VXM_MOST_BLUR, "levels are planned for the kernel's blur");

VXM_DECLARE_KERNEL(descent);
static const vxm_kernel descent_kernel = {VXM_KERNEL(descent, descent_params)};

enum { NONE = -1 };

static descent_params params_of(const vxm_solver *solver, int phase)
{
    const vxm_level_plan *level = solver->level;
    descent_params params = {phase, (int32_t)level->guard, (int32_t)level->lattice.size[0],
                             (int32_t)(level->lattice.size[0] * level->lattice.size[1]), .radius = level->blur_radius};
    memcpy(params.weights, level->blur, sizeof params.weights);
    return params;
}

static vxm_status launch(const vxm_solver *solver, const descent_params *params, int from, int to, int also)
{
    vxm_buffer *const *arrays = solver->core->arrays;
    const bool steps = params->phase >= DESCENT_GUIDE;
    const vxm_launch made = {&descent_kernel,
                             params,
                             .in = {from == NONE ? NULL : arrays[from], steps ? arrays[VXM_COVERAGE] : NULL,
                                    params->phase == DESCENT_STEP ? arrays[VXM_GUIDE] : NULL},
                             .out = arrays[to],
                             .partial = also == NONE ? NULL : arrays[also],
                             .cost = 30};
    const int64_t guards = 2 * (solver->level->guard - params->first);
    return vxm_in_core_launch(solver->core, made, vxm_lattice_voxels(&solver->level->lattice) + guards);
}

static vxm_status fill(const vxm_solver *solver, int array, float value, bool guards)
{
    descent_params params = params_of(solver, DESCENT_FILL);
    params.first = guards ? 0 : params.first;
    params.value = value;
    return launch(solver, &params, NONE, array, NONE);
}

vxm_status vxm_clear_volumes(const vxm_solver *solver)
{
    for (int array = VXM_COVERAGE; array < VXM_MODEL_ARRAYS; array++)
        VXM_TRY(fill(solver, array, 0, true));
    return VXM_OK;
}

/* Along each axis in turn, to and fro. The sums of VXM_SPREAD are cleared as well. */
static vxm_status blur(const vxm_solver *solver, int from, int to, int between)
{
    descent_params params = params_of(solver, from == VXM_SPREAD ? DESCENT_BLUR_SUMS : DESCENT_BLUR);
    params.value = 1 / vxm_params_at(solver).unit;
    params.stride = 1;
    VXM_TRY(launch(solver, &params, from, to, NONE));
    params.phase = DESCENT_BLUR;
    params.stride = params.row;
    VXM_TRY(launch(solver, &params, to, between, NONE));
    params.phase = from == VXM_SPREAD ? DESCENT_BLUR_CLEAR : DESCENT_BLUR;
    params.stride = params.plane;
    return launch(solver, &params, between, to, from == VXM_SPREAD ? from : NONE);
}

static vxm_status spread(const vxm_solver *solver, const vxm_descent *descent, bool doubts, int to)
{
    block_params params = vxm_params_at(solver);
    params.left_out = descent->left_out;
    params.doubt = doubts ? params.doubt : 0;
    VXM_TRY(vxm_spread_blocks(solver->core, params, solver->level->tap_count / solver->scene->stack_count,
                              vxm_first_block(solver, descent->first_stack),
                              vxm_first_block(solver, descent->end_stack), to != VXM_COVERAGE));
    return blur(solver, VXM_SPREAD, to, VXM_BLURRED);
}

vxm_status vxm_cover(const vxm_solver *solver)
{
    return spread(solver, &(vxm_descent){.left_out = -1, .end_stack = solver->scene->stack_count}, false, VXM_COVERAGE);
}

/* The penalty is that of a prior on the area of edges, weighed against residuals of the typical size; so it holds for
 * any noise, voxel size and number of stacks. */
static descent_params penalty_of(const vxm_solver *solver, const vxm_descent *descent)
{
    const double step = solver->level->lattice.step, slope = EDGE * solver->scene->edge;
    descent_params params = params_of(solver, DESCENT_GUIDE);
    params.least_coverage = (float)(LEAST_COVERAGE * solver->level->density);
    params.steepness = (float)vxm_pow(slope * step, -2);
    params.smoothing = (float)(STRENGTH * descent->smoothing * vxm_square(solver->sigma) * step / slope);
    params.spared = SPARED;
    params.floor = solver->scene->least < 0 ? -VXM_BRIGHTEST : 0;
    return params;
}

static vxm_status take_step(const vxm_solver *solver, const vxm_descent *descent, int step)
{
    vxm_buffer **arrays = solver->core->arrays;
    const bool averages = !descent->warm && step == 0; /* it makes the weighted mean of the pixels */
    const int run = step - !descent->warm;
    descent_params params = penalty_of(solver, descent);
    params.smoothing = averages ? 0 : params.smoothing;
    params.momentum = averages || step == descent->steps - 1 ? 0 : (float)(run + 1) / (float)(run + 4);
    VXM_TRY(launch(solver, &params, VXM_BLURRED, VXM_GUIDE, NONE));
    VXM_TRY(spread(solver, descent, descent->warm || step >= PLAIN_STEPS, VXM_SPARE));
    params.phase = DESCENT_STEP;
    VXM_TRY(launch(solver, &params, VXM_AHEAD, VXM_SPARE, VXM_ESTIMATE));
    vxm_buffer *ahead = arrays[VXM_SPARE];
    arrays[VXM_SPARE] = arrays[VXM_AHEAD];
    arrays[VXM_AHEAD] = ahead;
    return blur(solver, VXM_AHEAD, VXM_BLURRED, VXM_SPARE);
}

vxm_status vxm_descend(const vxm_solver *solver, vxm_descent descent)
{
    VXM_TRY(spread(solver, &descent, false, VXM_COVERAGE));
    for (int array = VXM_BLURRED; array <= VXM_AHEAD && !descent.warm; array++)
        VXM_TRY(fill(solver, array, FIRST_GUESS, false));
    if (descent.warm)
        VXM_TRY(blur(solver, VXM_AHEAD, VXM_BLURRED, VXM_SPARE));
    for (int step = 0; step < descent.steps; step++)
        VXM_TRY(take_step(solver, &descent, step));
    return VXM_OK;
}
