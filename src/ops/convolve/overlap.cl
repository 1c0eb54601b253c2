/* Overlap-save: moving a tile with its halo into the grid of an FFT, and the sums out of it. A work item takes a few
 * rows, so that its loads are in flight together; limited by bandwidth. */
#ifndef VXM_OPS_CONVOLVE_OVERLAP_CL
#define VXM_OPS_CONVOLVE_OVERLAP_CL

#include "kernels/sweep/border.cl"

#define OVERLAP_ROWS 8
#define OVERLAP_LARGEST 0x1p80F /* sums of anything larger could overflow */

enum {
    OVERLAP_LOAD,   /* the input into the grid; what is not usable as 0, which sets the word after the grid */
    OVERLAP_MARK,   /* 1 for what is not usable */
    OVERLAP_SPREAD, /* marks to the `taps` places that see them, along `axis` */
    OVERLAP_STORE,  /* the grid into the result */
    OVERLAP_ADD,
    OVERLAP_SPOIL, /* NaN where it is marked */
    OVERLAP_GATHER /* adds the result to the grid */
};

typedef struct overlap_params {
    int32_t phase, border, axis, taps;
    int32_t corner[3]; /* what stands at the grid's first place */
    int32_t extent[3]; /* of what is moved; a load fills the rest with zeros */
    int32_t rows;      /* of the grid */
    int64_t row, plane, floats;
} overlap_params;

INLINE bool vxm_is_usable(float value)
{
    return value < OVERLAP_LARGEST && value > -OVERLAP_LARGEST;
}

INLINE float overlap_loaded(int phase, float value)
{
    return phase == OVERLAP_MARK ? (float)!vxm_is_usable(value) : vxm_is_usable(value) ? value : 0;
}

INLINE int overlap_source(const vxm_call *call, const overlap_params *params, int axis, int at)
{
    return at < params->extent[axis]
               ? vxm_border(params->corner[axis] + at, call->tile.in[0].size[axis], params->border)
               : -1;
}

INLINE void overlap_load(const vxm_call *call, const overlap_params *params, int x, int y, int z)
{
    GLOBAL float *grid = (GLOBAL float *)call->partial + (x + y * params->row + z * params->plane);
    const int from_x = overlap_source(call, params, 0, x), from_z = overlap_source(call, params, 2, z);
    const vxm_window *in = &call->tile.in[0];
    const int first = params->corner[1] + y;
    uint32_t words[OVERLAP_ROWS] = {0};
    bool usable = true;
    if ((from_x | first | from_z) >= 0 && first + OVERLAP_ROWS <= in->size[1] &&
        y + OVERLAP_ROWS <= params->extent[1]) {
        const int64_t start = vxm_index(in, from_x, first, from_z);
        UNROLL
        for (int i = 0; i < OVERLAP_ROWS; i++)
            words[i] = vxm_load_word(call->in[0], in->type, start + i * in->row);
    } else if ((from_x | from_z) >= 0) {
        UNROLL
        for (int i = 0; i < OVERLAP_ROWS; i++) {
            const int from_y = overlap_source(call, params, 1, y + i);
            words[i] = from_y < 0 ? 0 : vxm_input(call, 0, from_x, from_y, from_z);
        }
    }
    UNROLL
    for (int i = 0; i < OVERLAP_ROWS; i++) {
        const float value = vxm_word_float(words[i], call->tile.in[0].type);
        usable &= vxm_is_usable(value);
        if (y + i < params->rows)
            grid[i * params->row] = overlap_loaded(params->phase, value);
    }
    if (!usable)
        vxm_poke(call->partial + params->floats, 1U);
}

INLINE void overlap_spread(const vxm_call *call, const overlap_params *params, int x, int y, int z)
{
    GLOBAL float *line = (GLOBAL float *)call->partial + (x + y * params->row + z * params->plane);
    const int64_t stride = params->axis == 0 ? 1 : params->axis == 1 ? params->row : params->plane;
    const int length = params->axis == 0   ? params->extent[0]
                       : params->axis == 1 ? params->extent[1]
                                           : params->extent[2];
    int since = params->taps;
    for (int at = length - 1; at >= 0; at--) {
        since = line[at * stride] != 0 ? 0 : since + 1;
        line[at * stride] = (float)(since < params->taps);
    }
}

INLINE float overlap_moved(int phase, float in_grid, float in_result)
{
    if (phase == OVERLAP_SPOIL)
        return in_grid != 0 ? vxm_bits_float(VXM_NAN_BITS) : in_result;
    return phase == OVERLAP_STORE ? in_grid : in_grid + in_result;
}

INLINE void overlap_move(const vxm_call *call, const overlap_params *params, int x, int y, int z)
{
    const vxm_window *box = &call->tile.out;
    GLOBAL float *grid = (GLOBAL float *)call->partial + (x + y * params->row + z * params->plane);
    GLOBAL float *result =
        (GLOBAL float *)call->out + vxm_index(box, params->corner[0] + x, params->corner[1] + y, params->corner[2] + z);
    float values[OVERLAP_ROWS];
    UNROLL
    for (int i = 0; i < OVERLAP_ROWS; i++) {
        const int own = vxm_least(i, params->extent[1] - 1 - y);
        values[i] = overlap_moved(params->phase, grid[own * params->row],
                                  params->phase == OVERLAP_STORE ? 0 : result[own * box->row]);
    }
    GLOBAL float *to = params->phase == OVERLAP_GATHER ? grid : result;
    UNROLL
    for (int i = 0; i < OVERLAP_ROWS; i++) {
        if (y + i < params->extent[1])
            to[i * (params->phase == OVERLAP_GATHER ? params->row : box->row)] = values[i];
    }
}

INLINE void overlap_voxel(const vxm_call *call, const overlap_params *params, int x, int y, int z)
{
    if (params->phase <= OVERLAP_MARK)
        overlap_load(call, params, x, y * OVERLAP_ROWS, z);
    else if (params->phase == OVERLAP_SPREAD)
        overlap_spread(call, params, x, y, z);
    else
        overlap_move(call, params, x, y * OVERLAP_ROWS, z);
}

VXM_PLAIN_KERNEL(overlap, overlap_params)

#endif
