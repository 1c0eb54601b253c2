/* Rearranging on the CPU: whole rows where x stays x, and otherwise square blocks, turned in a buffer that stays in
 * cache; limited by bandwidth. */
#include "device/simd.h"
#include "ops/geometry/rearrange.cl"

enum { BLOCK = 32, RUN = 256 };

static void widen_row(const char *in, int from, int step, char *out, int to, int count)
{
    uint32_t words[RUN];
    for (int done = 0; done < count; done += RUN) {
        const int n = vxm_least(count - done, RUN);
        VXM_WITH_TYPE(from, FROM,
                      for (int i = 0; i < n; i++) words[i] =
                          rearrange_widen(vxm_load_word(in, FROM, (int64_t)step * (done + i)), FROM, to))
        VXM_WITH_TYPE(to, TO, for (int i = 0; i < n; i++) vxm_store_word(out, TO, done + i, words[i]))
    }
}

INLINE void reverse_row(const void *restrict in, void *restrict out, int type, int count)
{
    for (int64_t i = 0; i < count; i++)
        vxm_store_word(out, type, i, vxm_load_word(in, type, -i));
}

static void move_row(const vxm_call *call, const rearrange_params *params, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const vxm_window *box = &call->tile.out;
    const size_t bytes = (size_t)vxm_voxel_bytes(box->type);
    const int j = rearrange_source(call, params, 1, 0, y, z);
    const int k = rearrange_source(call, params, 2, 0, y, z);
    if ((j | k) < 0) {
        memset(vxm_row(call->out, box, box->first[0], y, z), 0, bytes * (size_t)(box->end[0] - box->first[0]));
        return;
    }
    const int step = params->sign[0];
    const int inside = step > 0 ? -params->offset[0] : params->offset[0] - in->size[0] + 1;
    const int first = vxm_least(vxm_most(inside, box->first[0]), box->end[0]);
    const int end = vxm_most(vxm_least(inside + in->size[0], box->end[0]), first);
    for (int x = box->first[0]; x < first; x++)
        rearrange_voxel(call, params, x, y, z);
    for (int x = end; x < box->end[0]; x++)
        rearrange_voxel(call, params, x, y, z);
    if (first == end)
        return;
    const void *from = vxm_row(call->in[0], in, params->offset[0] + step * first, j, k);
    void *to = vxm_row(call->out, box, first, y, z);
    if (in->type != box->type)
        widen_row(from, in->type, step, to, box->type, end - first);
    else if (step > 0)
        memcpy(to, from, bytes * (size_t)(end - first));
    else
        VXM_WITH_TYPE(box->type, TYPE, reverse_row(from, to, TYPE, end - first))
}

/* The input's rows, `in_step` apart, become the columns of the output's, which are `out_step` apart. */
INLINE void turn_block(const void *in, int64_t in_step, int sign, void *out, int64_t out_step, int type, int width,
                       int height)
{
    uint32_t block[BLOCK][BLOCK];
    for (int x = 0; x < width; x++) {
        for (int row = 0; row < height; row++)
            block[row][x] = vxm_load_word(in, type, x * in_step + sign * row);
    }
    for (int row = 0; row < height; row++) {
        for (int x = 0; x < width; x++)
            vxm_store_word(out, type, row * out_step + x, block[row][x]);
    }
}

static void turn_at(const vxm_call *call, const rearrange_params *params, const int at[3])
{
    const vxm_window *in = &call->tile.in[0];
    const vxm_window *box = &call->tile.out;
    const int across = params->axis[0];
    int source[3];
    for (int axis = 0; axis < 3; axis++)
        source[axis] = rearrange_source(call, params, axis, at[0], at[1], at[2]);
    const int64_t in_step = params->axis[1] == 0 ? params->sign[1] * in->row : params->sign[2] * in->plane;
    const void *from = vxm_row(call->in[0], in, source[0], source[1], source[2]);
    void *to = vxm_row(call->out, box, at[0], at[1], at[2]);
    VXM_WITH_TYPE(box->type, TYPE,
                  turn_block(from, in_step, params->sign[0], to, across == 1 ? box->row : box->plane, TYPE,
                             vxm_least(box->end[0] - at[0], BLOCK), vxm_least(box->end[across] - at[across], BLOCK)))
}

static void rearrange_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const rearrange_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const int across = params->axis[0];
    for (int z = box->first[2]; z < box->end[2]; z += across == 2 ? BLOCK : 1) {
        for (int y = box->first[1]; y < box->end[1]; y += across == 1 ? BLOCK : 1) {
            if (across == 0)
                move_row(call, params, y, z);
            for (int x = box->first[0]; across != 0 && x < box->end[0]; x += BLOCK)
                turn_at(call, params, (int[]){x, y, z});
        }
    }
}

VXM_CPU_FORMS(rearrange);
