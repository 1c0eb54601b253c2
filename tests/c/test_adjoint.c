/* <A x, y> = <x, A' y> for the linear operators inside deconvolution, whole and in tiles. */
#include "api/context.h"
#include "api/registry.h"
#include "kernels/sweep/params.h"
#include "ops/deconvolve/restoration.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, VXM_OK)

static void fill(float *values, int64_t count, uint32_t seed)
{
    for (int64_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = (float)(seed >> 8) / (1 << 24) - 0.4F;
    }
}

static vxm_node *random_volume(vxm_context *context, vxm_graph *graph, const int64_t size[VXM_AXES], uint32_t seed)
{
    vxm_volume *volume;
    float *values = vxm_allocate(&graph->owner, size[0] * size[1] * size[2], sizeof *values);
    fill(values, size[0] * size[1] * size[2], seed);
    OK(vxm_wrap(context, values, VXM_FLOAT32, size, NULL, &volume));
    OK(vxm_own_volume(&graph->owner, volume));
    return volume;
}

/* <sums of `from`, other>, over the norms of both. */
static double product(vxm_graph *graph, const vxm_convolution *how, vxm_node *from, const vxm_node *other,
                      double *norms)
{
    const float *given = other->source.buffer->data;
    float *sums = vxm_allocate(&graph->owner, vxm_info_voxels(&other->info), sizeof *sums);
    double dot = 0, squares[2] = {0};
    vxm_node *node;
    OK(vxm_sum_by_fft(graph, how, from, &node));
    assert_memory_equal(node->info.size, other->info.size, sizeof other->info.size);
    OK(vxm_job_read(node, NULL, sums, VXM_FLOAT32));
    for (int64_t i = 0; i < vxm_info_voxels(&other->info); i++) {
        dot += (double)sums[i] * given[i];
        squares[0] += (double)sums[i] * sums[i];
        squares[1] += (double)given[i] * given[i];
    }
    *norms = sqrt(squares[0] * squares[1]);
    return dot;
}

typedef void (*pair_maker)(vxm_restoration *r, vxm_convolution pair[2]);

static void check_pair(pair_maker make, const char *tile)
{
    vxm_context *context;
    vxm_graph *graph;
    vxm_convolution pair[2];
    double norms;
    OK(vxm_context_create(&context));
    OK(vxm_configure(context, "device", "cpu"));
    OK(vxm_configure(context, "tile", tile));
    OK(vxm_graph_create(&context->engine, &graph));
    graph->operation = "sum";
    vxm_restoration r = {graph, .recipe = &(vxm_recipe){.alpha = 0.01, .beta = 0.01, .order = 10}};
    OK(vxm_new_pattern(graph, &graph->owner, "the PSF", (int64_t[]){9, 6, 4}, &r.psf));
    fill(r.psf.values, vxm_pattern_voxels(&r.psf), 1);
    r.psf.centre[VXM_X] = 2;
    *vxm_pattern_at(&r.psf, 2, 3, 2) = 9;
    vxm_normalise_pattern(&r.psf);
    OK(vxm_copy_pattern(graph, "the PSF", &r.psf, &r.flipped));
    vxm_flip_pattern(&r.flipped);
    make(&r, pair);

    vxm_node *x = random_volume(context, graph, (int64_t[]){31, 24, 12, 1, 1}, 2);
    vxm_node *y = random_volume(context, graph, vxm_info_of_sums(&pair[0], x).size, 3);
    const double forth = product(graph, &pair[0], x, y, &norms), back = product(graph, &pair[1], y, x, &norms);
    assert_true(fabs(forth) > 1e-3 * norms);
    assert_true(fabs(forth - back) < 1e-6 * norms);
    vxm_graph_release(graph);
    vxm_context_destroy(context);
}

static void make_blur(vxm_restoration *r, vxm_convolution pair[2])
{
    pair[0] = vxm_inner_correlation(&r->flipped);
    pair[1] = vxm_outer_correlation(&r->psf);
}

/* The adjoint of a PSF's back-projector is that of the PSF turned round. */
static void make_back_projectors(vxm_restoration *r, vxm_convolution pair[2])
{
    for (int i = 0; i < 2; i++, r->psf = r->flipped) {
        vxm_pattern taps;
        OK(vxm_back_projector(r, &taps));
        pair[i] = vxm_correlation_with(&taps, VXM_BORDER_ZERO);
    }
}

static void the_blur_between_the_grids_has_its_adjoint(void **state)
{
    (void)state;
    check_pair(make_blur, NULL);
    check_pair(make_blur, "26,7,5");
}

static void the_back_projector_has_its_adjoint(void **state)
{
    (void)state;
    check_pair(make_back_projectors, NULL);
    check_pair(make_back_projectors, "16,24,7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_blur_between_the_grids_has_its_adjoint),
                                       cmocka_unit_test(the_back_projector_has_its_adjoint)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
