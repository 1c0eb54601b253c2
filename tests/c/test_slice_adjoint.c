/* <A x, y> = <x, A' y> for the slice model, with oblique blocks, several taps, gains, windows and missing pixels. */
#include "api/context.h"
#include "ops/reconstruct/solver/model.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, VXM_OK)
#define UNIT 0x1p24F

enum { BLOCKS = 9, TAPS = 3, SIDE = 30, VOXELS = SIDE * SIDE * SIDE, PIXELS = BLOCKS * BLOCK_SIDE * BLOCK_SIDE };

static uint32_t seed;

static float between(float low, float high)
{
    seed = seed * 1664525 + 1013904223;
    return low + (high - low) * (float)(seed >> 8) / (1 << 24);
}

static void send_values(const vxm_in_core *core, int array, float *values, int count, float low, float high)
{
    for (int i = 0; i < count; i++)
        values[i] = between(low, high);
    OK(vxm_in_core_send(core, core->arrays[array], 0, values, count * (int64_t)sizeof *values));
}

/* Some of its pixels fall outside the volume. */
static slice_block random_block(int index)
{
    slice_block block = {(int64_t)index * BLOCK_SIDE * BLOCK_SIDE,
                         BLOCK_SIDE,
                         .tap_count = TAPS,
                         .gain = {between(0.7F, 1.3F), between(-0.01F, 0.01F), between(-0.01F, 0.01F), 1e-3F},
                         .tent = {between(4, 12), 0.06F, between(4, 12), 0.09F},
                         .weight = between(0.2F, 1)};
    for (int axis = 0; axis < 3; axis++) {
        block.origin[axis] = between(10, 20);
        block.across[axis] = between(-0.8F, 0.8F);
        block.down[axis] = between(-0.8F, 0.8F);
        block.normal[axis] = between(-1, 1);
    }
    for (int draw = 0; draw < 2 * BLOCK_SIDE; draw++) /* three quarters count */
        block.rows[draw / 2] |= (uint16_t)between(0, 65535);
    return block;
}

static vxm_status compare_products(vxm_in_core *core, void *state)
{
    static const slice_tap taps[TAPS] = {{0.3F, 0, -1.4F, 0.3F}, {0, 0, 0, 0.5F}, {-0.1F, 0.4F, 1.1F, 0.2F}};
    static float x[VOXELS], y[PIXELS + BLOCK_SIDE], flat[VOXELS];
    static int32_t spread[VOXELS];
    slice_block blocks[BLOCKS];
    block_sums sums[BLOCKS];
    block_params params = vxm_block_params(&(vxm_lattice){{SIDE, SIDE, SIDE}, .step = 1}, 3, 0);
    double forth = 0, back = 0;
    (void)state;
    params.trust = params.limit = 4;
    params.unit = UNIT;
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = random_block(i);
    OK(vxm_send_blocks(core, blocks, 0, BLOCKS));
    OK(vxm_in_core_send(core, core->arrays[VXM_TAPS], 0, taps, sizeof taps));
    send_values(core, VXM_PIXELS, y, VXM_COUNT(y), -0.7F, 1);
    send_values(core, VXM_COVERAGE, flat, VOXELS, 1, 1);

    send_values(core, VXM_BLURRED, x, VOXELS, -0.7F, 1);
    OK(vxm_compare_blocks(core, params, TAPS, 0, BLOCKS, sums));
    for (int i = 0; i < BLOCKS; i++) /* y is the residual plus the prediction */
        forth += blocks[i].weight * ((double)sums[i].all.rz + sums[i].all.zz);

    send_values(core, VXM_BLURRED, flat, VOXELS, 0, 0); /* so the residuals are y */
    send_values(core, VXM_SPREAD, flat, VOXELS, 0, 0);
    OK(vxm_spread_blocks(core, params, TAPS, 0, BLOCKS, true));
    OK(vxm_in_core_fetch(core, core->arrays[VXM_SPREAD], 0, spread, sizeof spread));
    for (int i = 0; i < VOXELS; i++)
        back += (double)x[i] * spread[i] / UNIT;

    assert_true(forth > 1);
    assert_true(fabs(forth - back) < 1e-5 * forth);
    return VXM_OK;
}

static void spreading_is_the_adjoint_of_predicting(void **state)
{
    vxm_context *context;
    vxm_in_core_job job = {"adjoint", .or_else = "", compare_products};
    (void)state;
    vxm_size_model(&job, PIXELS, BLOCKS, TAPS);
    job.bytes[VXM_COVERAGE] = job.bytes[VXM_BLURRED] = job.bytes[VXM_SPREAD] = VOXELS * sizeof(float);
    OK(vxm_context_create(&context));
    OK(vxm_configure(context, "device", "cpu"));
    for (uint32_t trial = 1; trial <= 5; trial++) {
        seed = trial;
        OK(vxm_plan_in_core(&context->engine, &job));
        OK(vxm_run_in_core(&context->engine, &job));
    }
    vxm_context_destroy(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(spreading_is_the_adjoint_of_predicting)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
