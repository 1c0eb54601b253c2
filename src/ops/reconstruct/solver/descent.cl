/* The steps of a reconstruction that go voxel by voxel. Arrays are taken as one line each, with zeros before and after,
 * and no pixel comes near enough to the volume's sides to see that rows wrap round. */
#include "device/kernel.cl"

#define UNCOVERED 1e6F
#define MOST_BLUR 12 /* voxels to each side */

enum {
    DESCENT_FILL,
    DESCENT_BLUR,       /* in[0] along `stride` */
    DESCENT_BLUR_SUMS,  /* the same of fixed-point numbers */
    DESCENT_BLUR_CLEAR, /* the same of floats, and `partial` becomes zeros */
    DESCENT_GUIDE,      /* in[0], but UNCOVERED where the coverage, in[1], is none */
    DESCENT_STEP,       /* from in[0], with the guide in[2]: see descent_step */
    DESCENT_PHASES,
};

typedef struct descent_params {
    int32_t phase;
    int32_t first; /* the voxel of work item 0 */
    int32_t row, plane;
    int32_t stride, radius;
    float weights[MOST_BLUR + 1]; /* from the middle outwards */
    float value;                  /* to fill with, or of one unit of the sums */
    float least_coverage;
    float steepness; /* one over the square of the difference at which smoothing starts to spare an edge */
    float smoothing, momentum, floor, spared;
} descent_params;

INLINE float descent_load(const vxm_call *call, const descent_params *params, int at)
{
    if (params->phase == DESCENT_BLUR_SUMS)
        return (float)((GLOBAL const int32_t *)call->in[0])[at] * params->value;
    return ((GLOBAL const float *)call->in[0])[at];
}

INLINE float descent_blur(const vxm_call *call, const descent_params *params, int at)
{
    float sum = params->weights[0] * descent_load(call, params, at);
    UNROLL
    for (int tap = 1; tap <= params->radius; tap++)
        sum = vxm_fma(params->weights[tap],
                      descent_load(call, params, at - tap * params->stride) +
                          descent_load(call, params, at + tap * params->stride),
                      sum);
    return sum;
}

INLINE float descent_guide(const vxm_call *call, const descent_params *params, int at)
{
    const float blurred = ((GLOBAL const float *)call->in[0])[at];
    return ((GLOBAL const float *)call->in[1])[at] > params->least_coverage ? blurred : UNCOVERED;
}

/* Each of the 26 neighbours pulls on a voxel, by Charbonnier's weight of the slope between them in the guide; so noise
 * does not pass for an edge, and smoothing goes on along edges. Most of the guide's own slope is spared, since the
 * slices have measured that. A voxel that no pixel covers follows its covered neighbours, or it would show in their
 * guide. `out` has the spread residuals.
 *
 * The step's end replaces the estimate in `partial`. The result is Nesterov's point beyond it, where the next starts.
 */
INLINE float descent_step(const vxm_call *call, const descent_params *params, int at)
{
    GLOBAL const float *volume = (GLOBAL const float *)call->in[0], *guide = (GLOBAL const float *)call->in[2];
    GLOBAL float *estimate = (GLOBAL float *)call->partial;
    const bool covered = guide[at] < UNCOVERED;
    float flow = 0, stiffness = 0;
    UNROLL_ALL
    for (int side = 0; side < 27; side++) {
        const int x = side % 3 - 1, y = side / 3 % 3 - 1, z = side / 9 - 1;
        const int other = at + x + y * params->row + z * params->plane;
        const float squares = (float)(x * x + y * y + z * z), slope = guide[other] - guide[at];
        const float rise = covered ? slope : 0;
        if (squares == 0)
            continue;
        const float weight = 1.0F / vxm_sqrt(vxm_fma(params->steepness * squares * rise, rise, squares * squares));
        const float link = guide[other] < UNCOVERED ? weight : 0;
        flow = vxm_fma(link, vxm_fma(-params->spared, rise, volume[other] - volume[at]), flow);
        stiffness += link;
    }
    const float push = vxm_fma(params->smoothing, flow, ((GLOBAL const float *)call->out)[at]);
    const float hessian = vxm_fma(1.5F * params->smoothing, stiffness, ((GLOBAL const float *)call->in[1])[at]);
    const float stepped = volume[at] + (covered ? push : flow) / (covered ? hessian : stiffness > 0 ? stiffness : 1);
    const float after = stepped > params->floor ? stepped : params->floor, before = estimate[at];
    estimate[at] = after;
    return vxm_fma(covered ? params->momentum : 0, after - before, after);
}

INLINE void descent_voxel(const vxm_call *call, const descent_params *params, int x, int y, int z)
{
    (void)y;
    (void)z;
    const int at = params->first + x;
    ((GLOBAL float *)call->out)[at] = params->phase == DESCENT_FILL    ? params->value
                                      : params->phase == DESCENT_GUIDE ? descent_guide(call, params, at)
                                      : params->phase == DESCENT_STEP  ? descent_step(call, params, at)
                                                                       : descent_blur(call, params, at);
    if (params->phase == DESCENT_BLUR_CLEAR)
        call->partial[at] = 0;
}

VXM_PLAIN_KERNEL(descent, descent_params)
