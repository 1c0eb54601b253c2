/* The steps of a rolling ball, within planes of float32. The table has the ball's heights on a square. NaN is passed
 * over. */
#include "kernels/elementary.cl"

enum {
    BALL_SHRINK, /* the minimum of each block */
    BALL_ROLL, /* sign times the minimum of sign times the value, less the height: an erosion, or with -1 a dilation */
    BALL_ENLARGE, /* linear between the blocks' centres, and beyond the last */
};
enum { BALL_PIECE_WIDTH = 256, BALL_PIECE_HEIGHT = 32, BALL_LANES = 64 }; /* on the CPU */

typedef struct ball_params {
    int32_t phase;
    int32_t side;   /* of a block, or of the ball's square */
    int32_t offset; /* from a result to the first voxel of its square, along x and y */
    float sign;
} ball_params;

INLINE float ball_value(const vxm_call *call, int x, int y, int z)
{
    return ((GLOBAL const float *)call->in[0])[vxm_index(&call->tile.in[0], x, y, z)];
}

INLINE uint32_t ball_result(float least, float sign)
{
    return least == VXM_INFINITY ? VXM_NAN_BITS : vxm_float_word(sign * least + 0.0F);
}

INLINE uint32_t ball_least(const vxm_call *call, const ball_params *params, int left, int top, int z)
{
    const int32_t *size = call->tile.in[0].size;
    float least = VXM_INFINITY;
    for (int j = vxm_most(-top, 0); j < vxm_least(params->side, size[1] - top); j++) {
        for (int i = vxm_most(-left, 0); i < vxm_least(params->side, size[0] - left); i++) {
            const float height =
                params->phase == BALL_ROLL ? ((GLOBAL const float *)call->table)[j * params->side + i] : 0;
            const float level = params->sign * ball_value(call, left + i, top + j, z) - height;
            least = level < least ? level : least;
        }
    }
    return ball_result(least, params->sign);
}

/* The first of the two blocks that a voxel lies between. */
INLINE int ball_block(int at, int side, int blocks)
{
    return vxm_most(vxm_least((at - side / 2) / side, blocks - 2), 0);
}

INLINE float ball_weight(int at, int side, int block)
{
    return 1 - (float)(2 * (at - block * side) + 1 - side) / (float)(2 * side);
}

INLINE float ball_blend(float weight, float first, float second)
{
    return first * weight + second * (1 - weight);
}

INLINE uint32_t ball_enlarged(const vxm_call *call, int side, int x, int y, int z)
{
    const int32_t *size = call->tile.in[0].size;
    const int i = ball_block(x, side, size[0]), j = ball_block(y, side, size[1]);
    const int right = i + (size[0] > 1), below = j + (size[1] > 1);
    const float along = ball_weight(x, side, i);
    return vxm_float_word(
        ball_blend(ball_weight(y, side, j), ball_blend(along, ball_value(call, i, j, z), ball_value(call, right, j, z)),
                   ball_blend(along, ball_value(call, i, below, z), ball_value(call, right, below, z))));
}

INLINE void ball_voxel(const vxm_call *call, const ball_params *params, int x, int y, int z)
{
    const int step = params->phase == BALL_SHRINK ? params->side : 1;
    vxm_output(call, x, y, z,
               params->phase == BALL_ENLARGE
                   ? ball_enlarged(call, params->side, x, y, z)
                   : ball_least(call, params, x * step + params->offset, y * step + params->offset, z));
}

VXM_PLAIN_KERNEL(ball, ball_params)
