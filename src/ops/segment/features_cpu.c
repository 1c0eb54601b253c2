/* Features on the CPU: a vector loop gives the terms of a strip, and a small cache of labels gathers their sums, so
 * that the shared table sees a label about once a piece; limited by the arithmetic of the eigenvalues. */
#include "device/simd.h"
#include "ops/segment/features.cl"

enum { PITCH = PER_LABEL_LONGEST_STRIP + 16, FEATURE_CACHE = 512 };

typedef struct held_sums {
    int64_t sums[SCALE_SUMS];
    uint32_t label;
} held_sums;

typedef struct gathering {
    held_sums cache[FEATURE_CACHE];
    uint32_t terms[SCALE_SUMS * PITCH];
} gathering;
_Static_assert(sizeof(gathering) <= FEATURE_WORKSPACE, "the workspace is too small");

INLINE void scale_row(const features_params params, int dimensions, feature_steps steps, const float *restrict at,
                      const float *restrict means, const float *restrict squares, uint32_t *restrict terms, int end)
{
    steps.back[0] = -1;
    steps.ahead[0] = 1;
    for (int i = 1; i < end; i++)
        scale_terms(params.sigma, dimensions, at + i, &steps, means[i], squares[i], terms + i, PITCH);
}

static void fill_terms(const vxm_call *call, const features_params *params, const per_label_strip *strip,
                       uint32_t *restrict terms)
{
    const int x = strip->at[0], y = strip->at[1], z = strip->at[2], last = strip->length - 1;
    const float *first = feature_input(call, 1, x, y, z), *second = feature_input(call, 2, x, y, z);
    if (params->sums == INTENSITY_SUMS) {
        for (int i = 0; i <= last; i++)
            intensity_terms(first[i], second[i], terms + i, PITCH);
        return;
    }
    const feature_steps steps = feature_steps_at(&call->tile.in[1], x, y, z);
    if (params->dimensions == 2)
        scale_row(*params, 2, steps, first, second, feature_input(call, 3, x, y, z), terms, last);
    else
        scale_row(*params, 3, steps, first, second, feature_input(call, 3, x, y, z), terms, last);
    for (int i = 0; i <= last; i += vxm_most(last, 1))
        terms_at(call, params, x + i, y, z, terms + i, PITCH);
}

static __attribute__((noinline)) void evict(const vxm_call *call, const features_params *params, held_sums *held)
{
    report_sums(call, params, held->label, held->sums);
    held->label = 0;
}

INLINE void gather(const vxm_call *call, const features_params *params, const per_label_strip *strip, int sums,
                   gathering *g)
{
    const uint32_t *labels = vxm_row(call->in[0], call->tile.in, strip->at[0], strip->at[1], strip->at[2]);
    for (int i = 0; i < strip->length; i++) {
        held_sums *held = &g->cache[labels[i] % FEATURE_CACHE];
        if (!labels[i])
            continue;
        if (held->label != labels[i] && held->label)
            evict(call, params, held);
        held->label = labels[i];
        UNROLL
        for (int sum = 0; sum < sums; sum++)
            held->sums[sum] += g->terms[sum * PITCH + i];
    }
}

static void features_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const features_params *params = untyped;
    const vxm_window *items = &call->tile.out;
    gathering *g = workspace;
    memset(g->cache, 0, sizeof g->cache);
    for (int k = items->first[2]; k < items->end[2]; k++) {
        for (int j = items->first[1]; j < items->end[1]; j++) {
            const per_label_strip strip = per_label_strip_of(call, &params->layout, items->first[0], j, k);
            fill_terms(call, params, &strip, g->terms);
            if (params->sums == INTENSITY_SUMS)
                gather(call, params, &strip, INTENSITY_SUMS, g);
            else
                gather(call, params, &strip, SCALE_SUMS, g);
        }
    }
    for (held_sums *held = g->cache; held < g->cache + FEATURE_CACHE; held++) {
        if (held->label)
            evict(call, params, held);
    }
}

VXM_CPU_VARIANTS(features);
