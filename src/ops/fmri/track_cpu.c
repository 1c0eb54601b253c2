/* Motion on the CPU: the sums of neighbouring work items are lanes. Limited by the scattered loads. */
#include "device/simd.h"
#include "ops/fmri/track.cl"

static void track_tuned(const vxm_call *shared, const void *untyped, void *workspace)
{
    const track_params params = *(const track_params *)untyped;
    const vxm_call call = *shared;
    const int first = call.tile.out.first[0], end = call.tile.out.end[0];
    float map[15];
    if (params.phase != TRACK_SUM || track_is_settled(&call, &params)) {
        track_plain(shared, untyped, workspace);
        return;
    }
    float *partial = track_partial(&call, &params, 0);
    track_prepare(&call, &params, map);
    for (int i = 0; i < TRACK_POINTS_EACH; i++) {
        INDEPENDENT
        for (int item = first; item < end; item++) {
            float terms[TRACK_SUMS];
            track_terms(&call, &params, map, i * params.items + item, terms);
            UNROLL
            for (int sum = 0; sum < TRACK_SUMS; sum++) {
                const float before = partial[sum * params.items + item];
                partial[sum * params.items + item] = (i ? before : -0.0F) + terms[sum];
            }
        }
    }
}

VXM_CPU_VARIANTS(track);
