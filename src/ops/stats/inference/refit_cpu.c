/* A thread takes 64 voxels through a chunk of shuffles, with their residuals and products in its cache. Six rows of
 * products at a time stay in registers; limited by the rate of fma. */
#include "device/simd.h"
#include "ops/stats/inference/refit.cl"

enum { VECTORS = VXM_LANES == 16 ? 4 : 2, WIDTH = VECTORS * VXM_LANES };

/* Apart from its caller, which would compete for its registers. */
static __attribute__((noinline)) void multiply_rows(const float *rows, const float *residuals, int64_t subjects,
                                                    float *products)
{
    vxm_floats sums[REFIT_CPU_ROWS][VECTORS] = {{{0}}};
    for (int64_t i = 0; i < subjects; i++) {
        vxm_floats values[VECTORS];
        UNROLL
        for (int v = 0; v < VECTORS; v++)
            values[v] = ((const vxm_floats *)(residuals + i * REFIT_BLOCK))[v];
        UNROLL
        for (int row = 0; row < REFIT_CPU_ROWS; row++) {
            UNROLL
            for (int v = 0; v < VECTORS; v++)
                sums[row][v] = vxm_fma_lanes(rows[row * subjects + i], values[v], sums[row][v]);
        }
    }
    UNROLL
    for (int64_t row = 0; row < REFIT_CPU_ROWS; row++) {
        UNROLL
        for (int v = 0; v < VECTORS; v++)
            ((vxm_floats *)(products + row * REFIT_BLOCK))[v] = sums[row][v];
    }
}

static void multiply(const vxm_call *call, const refit_params *params, const refit_strip *strip, const float *residuals,
                     float *products, bool plain)
{
    const int64_t subjects = params->subjects;
    const int first = (strip->first_shuffle - params->first_shuffle) * params->rank;
    const float *rows = (const float *)call->partial + params->bases_at + first * subjects;
    for (int row = 0; row < strip->shuffles * params->rank; row += plain ? 1 : REFIT_CPU_ROWS) {
        float *to = products + (int64_t)row * REFIT_BLOCK;
        for (int x = 0; x < REFIT_BLOCK; x += plain ? 1 : WIDTH) {
            if (plain)
                to[x] = plain_product(call, params, strip->voxel + x, first + row);
            else
                multiply_rows(rows + row * subjects, residuals + x, subjects, to + x);
        }
    }
}

static void judge_block(const vxm_call *call, const refit_params *params, int voxel, float *rows, bool plain)
{
    const int count = vxm_least(params->end_voxel - voxel, REFIT_BLOCK), most = refit_cpu_shuffles(params->rank);
    float *products = rows;
    for (int y = 0; y <= params->subjects + params->effects; y++, products += REFIT_BLOCK) {
        const float *from = vxm_row(call->in[0], &call->tile.in[0], voxel, y, 0);
        if (count == REFIT_BLOCK)
            memcpy(products, from, sizeof(refit_lanes));
        for (int x = 0; x < REFIT_BLOCK && count < REFIT_BLOCK; x++)
            products[x] = x < count ? from[x] : y < params->subjects ? 0 : VXM_NAN;
    }
    for (int first = 0; first < params->shuffles; first += most) {
        const refit_strip strip = {voxel, params->first_shuffle + first, vxm_least(params->shuffles - first, most),
                                   rows + (int64_t)params->subjects * REFIT_BLOCK, products};
        multiply(call, params, &strip, rows, products, plain);
        for (int test = 0; test < params->tests; test++)
            judge_strip(call, params, &strip, test, ~0U);
    }
}

static void gather_row(const vxm_call *call, const refit_params *params, int row)
{
    float *to = (float *)call->partial + params->bases_at + (int64_t)row * params->subjects;
    for (int i = 0; i < params->subjects; i++)
        to[i] = shuffled_basis(call, params, row, i);
}

static void run_phase(const vxm_call *given, const refit_params *shared, void *workspace, bool plain)
{
    const vxm_call call = *given;
    const refit_params params = *shared;
    const vxm_window *box = &call.tile.out;
    for (int y = box->first[1]; y < box->end[1]; y++) {
        for (int x = box->first[0]; x < box->end[0]; x++) {
            if (params.phase == REFIT_CLEAR)
                vxm_output(&call, x, y, 0, 0);
            else if (params.phase == REFIT_GATHER)
                gather_row(&call, &params, y);
            else
                judge_block(&call, &params, params.first_voxel + y * REFIT_BLOCK, workspace, plain);
        }
    }
}

static void refit_plain(const vxm_call *call, const void *params, void *workspace)
{
    run_phase(call, params, workspace, true);
}

static void refit_tuned(const vxm_call *call, const void *params, void *workspace)
{
    run_phase(call, params, workspace, false);
}

VXM_CPU_VARIANTS(refit);
