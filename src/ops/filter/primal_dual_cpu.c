/* Total variation on the CPU: the primal update of a row serves as the next row's too, so each is made twice and not
 * four times; limited by bandwidth. */
#include "device/simd.h"
#include "ops/filter/primal_dual.cl"

static const float zeros[PRIMAL_DUAL_PITCH];

typedef struct primal_row {
    float u[PRIMAL_DUAL_PITCH], overshot[PRIMAL_DUAL_PITCH];
} primal_row;

/* `to` holds the image's row in `u`. */
static void update_primal(const primal_dual_params params, primal_row *restrict to, int first, int count,
                          const float *restrict state, int64_t row, const float *restrict above,
                          const float *restrict behind)
{
    const float *qx = state + STATE_Q * row, *qy = qx + row, *qz = qy + row;
    for (int i = first; i < count; i++) {
        to->u[i] = primal_update(&params, state[i], to->u[i], qx[i] - qx[i - 1], qy[i] - above[i], qz[i] - behind[i]);
        to->overshot[i] = primal_overshoot(&params, to->u[i], state[i]);
    }
}

static void fill_row(const vxm_call *call, const primal_dual_params *params, primal_row *restrict to, int count, int x,
                     int y, int z)
{
    const vxm_window *in = call->tile.in;
    const void *image = vxm_row(call->in[0], in, x, y, z);
    VXM_WITH_TYPE(in->type, TYPE,
                  for (int i = 0; i < count; i++) to->u[i] = vxm_word_float(vxm_load_word(image, TYPE, i), TYPE))
    if (params->phase == STEP_FIRST) {
        memcpy(to->overshot, to->u, (size_t)count * sizeof(float));
        return;
    }
    const float *state = primal_dual_state(call, x, y, z);
    const int64_t row = in[1].row;
    if (x == 0)
        to->overshot[0] = primal_at(call, params, x, y, z, to->u);
    update_primal(*params, to, x == 0, count, state, row, y ? state + (STATE_Q + 1 - STATE_ROWS) * row : zeros,
                  z ? state + (STATE_Q + 2) * row - in[1].plane : zeros);
}

/* Rows ahead that lie outside the volume are NULL; `inside` voxels have a neighbour along x. */
typedef struct dual_rows {
    const float *here, *below, *ahead;
    int inside, count;
} dual_rows;

static void update_dual(const primal_dual_params params, const dual_rows rows, const float *restrict old, int64_t row,
                        float *restrict qx, float *restrict qy, float *restrict qz)
{
    const float *here = rows.here;
    const float *below = rows.below ? rows.below : zeros, *from_y = rows.below ? here : zeros;
    const float *ahead = rows.ahead ? rows.ahead : zeros, *from_z = rows.ahead ? here : zeros;
    for (int i = 0; i < rows.count; i++) {
        const float dx = here[i + 1] - here[i];
        float q[3] = {old[i], old[row + i], old[2 * row + i]};
        dual_update(&params, q, i < rows.inside ? dx : 0, below[i] - from_y[i], ahead[i] - from_z[i]);
        qx[i] = q[0];
        qy[i] = q[1];
        qz[i] = q[2];
    }
}

static void step_plane(const vxm_call *call, const primal_dual_params *params, int z, primal_row *rows)
{
    const vxm_window *out = &call->tile.out;
    const int32_t *size = call->tile.in[0].size;
    const int x = params->first[0] + out->first[0], top = params->first[1] + out->first[1];
    const int count = out->end[0] - out->first[0], wide = vxm_least(count + 1, size[0] - x);
    const bool fresh = params->phase == STEP_FIRST;
    fill_row(call, params, &rows[top & 1], wide, x, top, z);
    for (int y = top; y < params->first[1] + out->end[1]; y++) {
        primal_row *here = &rows[y & 1], *below = &rows[~y & 1], *ahead = &rows[2];
        float *next = vxm_row(call->out, out, x, STATE_ROWS * y, z), *q = next + STATE_Q * out->row;
        if (y + 1 < size[1])
            fill_row(call, params, below, wide, x, y + 1, z);
        if (z + 1 < size[2])
            fill_row(call, params, ahead, count, x, y, z + 1);
        memcpy(next, here->u, (size_t)count * sizeof(float));
        const int64_t row = fresh ? 0 : call->tile.in[1].row;
        update_dual(*params,
                    (dual_rows){here->overshot, y + 1 < size[1] ? below->overshot : NULL,
                                z + 1 < size[2] ? ahead->overshot : NULL, wide - 1, count},
                    fresh ? zeros : primal_dual_state(call, x, y, z) + STATE_Q * row, row, q, q + out->row,
                    q + 2 * out->row);
    }
}

static void finish_plane(const vxm_call *call, const primal_dual_params *params, int z, primal_row *row)
{
    const vxm_window *out = &call->tile.out;
    const int x = params->first[0] + out->first[0], count = out->end[0] - out->first[0];
    for (int y = params->first[1] + out->first[1]; y < params->first[1] + out->end[1]; y++) {
        float *to = vxm_row(call->out, out, x, y, z);
        fill_row(call, params, row, count, x, y, z);
        for (int i = 0; i < count; i++)
            to[i] = vxm_bits_float(vxm_float_word(row->u[i]));
    }
}

static void primal_dual_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const primal_dual_params *params = untyped;
    for (int k = call->tile.out.first[2]; k < call->tile.out.end[2]; k++)
        (params->phase == STEP_LAST ? finish_plane : step_plane)(call, params, params->first[2] + k, workspace);
}

VXM_CPU_VARIANTS(primal_dual);
