/* A rolling ball on the CPU. A piece is packed with NaN around the image, and 64 results stay in registers while the
 * ball passes over them; limited by the rate of loads. */
#include "device/simd.h"
#include "ops/morphology/ball.cl"

static void pack(const vxm_call *call, const ball_params *params, float *packed, int64_t pitch)
{
    const vxm_window *box = &call->tile.out, *in = &call->tile.in[0];
    const int left = box->first[0] + params->offset, z = box->first[2];
    const int first = vxm_most(left, 0), end = vxm_least(box->end[0] + params->offset + params->side - 1, in->size[0]);
    for (int j = 0; j < box->end[1] - box->first[1] + params->side - 1; j++, packed += pitch) {
        const int y = box->first[1] + params->offset + j;
        for (int i = 0; i < pitch; i++)
            packed[i] = VXM_NAN;
        for (int x = first; x < end && y >= 0 && y < in->size[1]; x++)
            packed[x - left] = params->sign * ball_value(call, x, y, z);
    }
}

INLINE vxm_floats lesser(vxm_floats level, vxm_floats least)
{
#if defined(__AVX512F__)
    return _mm512_min_ps(level, least);
#elif defined(__AVX2__)
    return _mm256_min_ps(level, least);
#else
    const vxm_words below = (vxm_words)(level < least);
    return (vxm_floats)(((vxm_words)level & below) | ((vxm_words)least & ~below));
#endif
}

static void roll(const float *packed, int64_t pitch, const float *heights, int side, float results[BALL_LANES])
{
    vxm_floats least[BALL_LANES / VXM_LANES];
    for (int k = 0; k < BALL_LANES / VXM_LANES; k++)
        least[k] = (vxm_floats){0} + VXM_INFINITY;
    for (int j = 0; j < side; j++, packed += pitch, heights += side) {
        for (int i = 0; i < side; i++) {
            if (heights[i] < 0)
                continue;
            UNROLL
            for (int k = 0; k < BALL_LANES / VXM_LANES; k++)
                least[k] = lesser(*(const vxm_floats *)(packed + i + (int64_t)k * VXM_LANES) - heights[i], least[k]);
        }
    }
    memcpy(results, least, sizeof least);
}

static void roll_piece(const vxm_call *call, const ball_params *params, float *packed)
{
    const vxm_window *box = &call->tile.out;
    const int width = box->end[0] - box->first[0];
    const int64_t pitch = (width + BALL_LANES - 1) / BALL_LANES * BALL_LANES + params->side;
    pack(call, params, packed, pitch);
    for (int y = box->first[1]; y < box->end[1]; y++, packed += pitch) {
        uint32_t *to = vxm_row(call->out, box, box->first[0], y, box->first[2]);
        for (int x = 0; x < width; x += BALL_LANES) {
            float least[BALL_LANES];
            roll(packed + x, pitch, call->table, params->side, least);
            for (int i = 0; i < vxm_least(BALL_LANES, width - x); i++)
                vxm_store_word(to, VXM_FLOAT32, x + i, ball_result(least[i], params->sign));
        }
    }
}

INLINE void run_phase(const vxm_call *call, int phase, int side)
{
    const vxm_call typed = vxm_typed_call(call, VXM_FLOAT32, VXM_FLOAT32);
    ball_voxels(&typed, &(ball_params){phase, side, 0, 1});
}

static void ball_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const ball_params *params = untyped;
    vxm_call plane = *call;
    if (params->phase == BALL_SHRINK)
        run_phase(call, BALL_SHRINK, params->side);
    else if (params->phase == BALL_ENLARGE && params->side == 4)
        run_phase(call, BALL_ENLARGE, 4);
    else if (params->phase == BALL_ENLARGE)
        run_phase(call, BALL_ENLARGE, params->side == 2 ? 2 : 8);
    for (; params->phase == BALL_ROLL && plane.tile.out.first[2] < call->tile.out.end[2]; plane.tile.out.first[2]++)
        roll_piece(&plane, params, workspace);
}

VXM_CPU_VARIANTS(ball);
