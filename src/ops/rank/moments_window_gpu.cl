/* Moments on the GPU, compiled for their window, their MOMENT and their number of INPUTS. The sums are those of the
 * plain variant, in its order. Limited by bandwidth for a line, and by the rate of instructions for a sphere. */
#include "kernels/window_gpu.cl"

typedef struct moment_inputs {
    window_offsets offsets[INPUTS];
    GLOBAL const uchar *planes[INPUTS][SIDE_Z];
} moment_inputs;

INLINE uint32_t moment_word(const moment_inputs *from, int input, int i, int j, int k)
{
    const int present = min(input, INPUTS - 1);
    return window_word(from->planes[present][k], input ? VXM_FLOAT32 : IN_TYPE, &from->offsets[present], i, j);
}

INLINE float moment_term(const moment_inputs *from, int i, int j, int k, float pivot, float mean, bool squares)
{
    const uint32_t word = moment_word(from, 0, i, j, k);
    float term = vxm_word_float(word, IN_TYPE) - pivot;
    if (INPUTS > 1 || is_wider_than_float(IN_TYPE))
        term += INPUTS > 1 ? as_float(moment_word(from, 1, i, j, k)) : rounding_offset(word, IN_TYPE);
    if (squares)
        term = (term - mean) * (term - mean);
    return squares && INPUTS > 1 ? term + as_float(moment_word(from, 2, i, j, k)) : term;
}

/* As mean_moment, into `means`. */
INLINE void window_moments(float *means, const float *pivots, const moment_inputs *from, bool squares)
{
    float totals[WINDOW_RUN] = {0};
#define CHORD(i, k, radius)                                                                                            \
    UNROLL                                                                                                             \
    for (int row = 0; row < WINDOW_RUN; row++) {                                                                       \
        float sum = 0;                                                                                                 \
        UNROLL                                                                                                         \
        for (int dy = -radius; dy <= radius; dy++)                                                                     \
            sum += moment_term(from, i, row + dy - LOW_Y, k, pivots[row], means[row], squares);                        \
        totals[row] += sum;                                                                                            \
    }
    EACH_CHORD
    UNROLL
    for (int row = 0; row < WINDOW_RUN; row++)
        means[row] = totals[row] / (float)VOXELS;
}

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_rank_params))
{
    VXM_GATHER_CALL;
    const int3 at = window_start(&tile.out, 1);
    if (window_is_outside(&tile.out, at))
        return;
    moment_inputs from;
    float pivots[WINDOW_RUN], moments[WINDOW_RUN] = {0};
    uint32_t words[WINDOW_RUN];
    UNROLL
    for (int input = 0; input < INPUTS; input++) {
        from.offsets[input] = window_offsets_at(&call.tile.in[input], at);
        UNROLL
        for (int k = 0; k < SIDE_Z; k++)
            from.planes[input][k] = window_plane(&call, input, input ? VXM_FLOAT32 : IN_TYPE, at.z + LOW_Z + k);
    }
    UNROLL
    for (int row = 0; row < WINDOW_RUN; row++)
        pivots[row] =
            MOMENT == VXM_MOMENT_MEAN ? 0 : vxm_word_float(moment_word(&from, 0, -LOW_X, row - LOW_Y, -LOW_Z), IN_TYPE);
    window_moments(moments, pivots, &from, false);
    if (MOMENT == VXM_MOMENT_VARIANCE)
        window_moments(moments, pivots, &from, true);
    UNROLL
    for (int row = 0; row < WINDOW_RUN; row++)
        words[row] = vxm_float_word(moments[row]);
    vxm_output_rows(&call, at.x, at.y, at.z, words, WINDOW_RUN, 1);
}
