/* Rearranging on the CPU: whole rows where x stays x, and otherwise square blocks, turned in a buffer that stays in
 * cache; limited by bandwidth. */
#include "device/simd.h"
#include "ops/geometry/rearrange.cl"
#include "ops/geometry/transpose_cpu.h"

enum { RUN = 256 };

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

/* Only a step that keeps the type reaches past the input. */
INLINE void fill_edge(const void *restrict row, const vxm_window *in, const rearrange_params *params,
                      void *restrict out, int type, const int edge[2])
{
    for (int x = edge[0]; x < edge[1]; x++) {
        const int i = vxm_border(params->offset[0] + params->sign[0] * x, in->size[0], params->border);
        vxm_store_word(out, type, x - edge[0], i < 0 ? 0 : vxm_load_word(row, type, i - in->first[0]));
    }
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
    const int edges[][2] = {{box->first[0], first}, {end, box->end[0]}};
    for (int side = 0; side < 2 && end - first < box->end[0] - box->first[0]; side++)
        VXM_WITH_TYPE(box->type, TYPE,
                      fill_edge(vxm_row(call->in[0], in, in->first[0], j, k), in, params,
                                vxm_row(call->out, box, edges[side][0], y, z), TYPE, edges[side]))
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

INLINE void store_block(const vxm_block *block, int sign, void *restrict out, int64_t stride, int type, int width,
                        int height)
{
    for (int row = 0; row < height; row++) {
        const uint32_t *words = block->words[sign > 0 ? row : height - 1 - row];
        for (int x = 0; x < width; x++)
            vxm_store_word(out, type, row * stride + x, words[x]);
    }
}

static void transpose_at(const vxm_call *call, const rearrange_params *params, const int at[3])
{
    const vxm_window *in = &call->tile.in[0];
    const vxm_window *box = &call->tile.out;
    const int across = params->axis[0];
    int source[3];
    for (int axis = 0; axis < 3; axis++)
        source[axis] = rearrange_source(call, params, axis, at[0], at[1], at[2]);
    const int64_t in_step = params->axis[1] == 0 ? params->sign[1] * in->row : params->sign[2] * in->plane;
    const int width = vxm_least(box->end[0] - at[0], VXM_BLOCK);
    const int height = vxm_least(box->end[across] - at[across], VXM_BLOCK);
    const int lowest = params->sign[0] > 0 ? source[0] : source[0] - height + 1;
    void *to = vxm_row(call->out, box, at[0], at[1], at[2]);
    vxm_block block;
    vxm_transpose_block(vxm_row(call->in[0], in, lowest, source[1], source[2]), in_step, in->type, width, height,
                        &block);
    VXM_WITH_TYPE(box->type, TYPE,
                  store_block(&block, params->sign[0], to, across == 1 ? box->row : box->plane, TYPE, width, height))
}

/* Whether the piece's rows follow each other in memory on both sides, as they are. */
static bool is_one_run(const vxm_call *call, const rearrange_params *params)
{
    const vxm_window *in = &call->tile.in[0];
    const vxm_window *box = &call->tile.out;
    bool run = in->type == box->type && in->row == box->row && box->row == box->end[0] - box->first[0];
    for (int axis = 0; axis < 3; axis++)
        run &= params->axis[axis] == axis && params->sign[axis] > 0 && box->first[axis] + params->offset[axis] >= 0 &&
               box->end[axis] + params->offset[axis] <= in->size[axis];
    return run;
}

static void rearrange_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const rearrange_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const int across = params->axis[0];
    if (is_one_run(call, params)) {
        const int32_t *by = params->offset;
        for (int z = box->first[2]; z < box->end[2]; z++)
            memcpy(vxm_row(call->out, box, box->first[0], box->first[1], z),
                   vxm_row(call->in[0], &call->tile.in[0], box->first[0] + by[0], box->first[1] + by[1], z + by[2]),
                   (size_t)(box->row * (box->end[1] - box->first[1]) * vxm_voxel_bytes(box->type)));
        return;
    }
    for (int z = box->first[2]; z < box->end[2]; z += across == 2 ? VXM_BLOCK : 1) {
        for (int y = box->first[1]; y < box->end[1]; y += across == 1 ? VXM_BLOCK : 1) {
            if (across == 0)
                move_row(call, params, y, z);
            for (int x = box->first[0]; across != 0 && x < box->end[0]; x += VXM_BLOCK)
                transpose_at(call, params, (int[]){x, y, z});
        }
    }
}

VXM_CPU_VARIANTS(rearrange);
