/* Takes each voxel of the result through matrices and displacement fields. The first input is the image, and the fields
 * follow it. Positions are in the voxels of each field in turn, and come from the volume's own indices. */
#ifndef VXM_OPS_GEOMETRY_TRANSPORT_CL
#define VXM_OPS_GEOMETRY_TRANSPORT_CL

#include "kernels/elementary.cl"

enum {
    TRANSPORT_NEAREST,
    TRANSPORT_LINEAR,
    TRANSPORT_CUBIC,        /* the image holds the coefficients of its spline, with mirrored borders */
    TRANSPORT_DISPLACEMENT, /* one coordinate of the last position, less that of `own` */
    TRANSPORT_JACOBIAN,     /* the determinant, on the one field's own grid */
};
enum { TRANSPORT_FIELDS = 3, TRANSPORT_NEWTON_STEPS = 40 };

#ifdef __OPENCL_VERSION__
typedef float4 transport_four;
#define transport_load_four(from) vload4(0, from)
#else
typedef float transport_four __attribute__((vector_size(16), aligned(4), may_alias));
#define transport_load_four(from) (*(const transport_four *)(from))
#endif

/* Matrices go by rows. */
typedef struct transport_stage {
    float mixing[9]; /* from the field's values to its voxels */
    float slope[9];  /* of the displacement beyond its edges */
    float after[12]; /* to the next field's voxels, or to the image's */
    int32_t channels;
} transport_stage;

typedef struct transport_params {
    float first[12];
    transport_stage stages[TRANSPORT_FIELDS];
    float own[4];
    float guess[12], reach[3]; /* where an inverse starts, and how far from there it may lie */
    int32_t fields, phase, axis;
    int32_t zero_border; /* or else the nearest voxel */
    int32_t backwards;   /* through the one field */
} transport_params;

INLINE float row_times(const float *row, const float p[3], float start)
{
    return vxm_fma(row[0], p[0], vxm_fma(row[1], p[1], vxm_fma(row[2], p[2], start)));
}

INLINE void transport_move(const float map[12], float p[3])
{
    const float x = row_times(map, p, map[3]), y = row_times(map + 4, p, map[7]), z = row_times(map + 8, p, map[11]);
    p[0] = x;
    p[1] = y;
    p[2] = z;
}

/* NaN gives the least. */
INLINE float transport_clamp(float value, float least, float most)
{
    const float raised = value > least ? value : least;
    return raised < most ? raised : most;
}

/* The corner of the cell that holds a position, within the window. */
typedef struct transport_cell {
    int64_t index, steps[3];
    float shares[3], beyond[3];
} transport_cell;

INLINE transport_cell transport_cell_at(const vxm_window *in, const float p[3])
{
    transport_cell cell;
    int at[3];
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const float inside = transport_clamp(p[axis], 0, (float)(in->size[axis] - 1));
        const int whole = vxm_least((int)inside, vxm_most(in->size[axis] - 2, 0));
        at[axis] = vxm_most(vxm_least(whole, in->end[axis] - 1), in->first[axis]);
        cell.steps[axis] = at[axis] + 1 < in->end[axis] ? axis == 0 ? 1 : axis == 1 ? in->row : in->plane : 0;
        cell.shares[axis] = inside - (float)whole;
        cell.beyond[axis] = p[axis] - inside;
    }
    cell.index = vxm_index(in, at[0], at[1], at[2]);
    return cell;
}

INLINE float transport_blend(float share, float a, float b)
{
    return vxm_fma(share, b - a, a);
}

/* Linear, with its slopes. */
INLINE float transport_linear(GLOBAL const void *voxels, int type, const transport_cell *cell, int64_t offset,
                              float slopes[3])
{
    const float *shares = cell->shares;
    float rows[4], rises[4];
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int64_t at = cell->index + offset + (i & 1) * cell->steps[1] + i / 2 * cell->steps[2];
        const float left = vxm_word_float(vxm_load_word(voxels, type, at), type);
        rises[i] = vxm_word_float(vxm_load_word(voxels, type, at + cell->steps[0]), type) - left;
        rows[i] = vxm_fma(shares[0], rises[i], left);
    }
    const float near = transport_blend(shares[1], rows[0], rows[1]), far = transport_blend(shares[1], rows[2], rows[3]);
    slopes[0] = transport_blend(shares[2], transport_blend(shares[1], rises[0], rises[1]),
                                transport_blend(shares[1], rises[2], rises[3]));
    slopes[1] = transport_blend(shares[2], rows[1] - rows[0], rows[3] - rows[2]);
    slopes[2] = far - near;
    return transport_blend(shares[2], near, far);
}

/* Moves a position by a field, and gives the derivative of that. */
INLINE void transport_displace(const vxm_call *call, int input, const transport_stage *stage, float p[3],
                               float derivative[9])
{
    const vxm_window *in = &call->tile.in[input];
    const transport_cell cell = transport_cell_at(in, p);
    const int64_t channel = stage->channels == 3 ? in->time / 3 : in->time / 2;
    float values[3] = {0, 0, 0}, slopes[3][3] = {{0, 0, 0}, {0, 0, 0}, {0, 0, 0}};
    UNROLL
    for (int i = 0; i < 3; i++) {
        if (i < stage->channels)
            values[i] = transport_linear(call->in[input], VXM_FLOAT32, &cell, i * channel, slopes[i]);
    }
    UNROLL
    for (int i = 0; i < 3; i++) {
        p[i] += row_times(stage->mixing + 3 * i, values, row_times(stage->slope + 3 * i, cell.beyond, 0));
        UNROLL
        for (int j = 0; j < 3; j++) {
            const float along[3] = {slopes[0][j], slopes[1][j], slopes[2][j]};
            derivative[3 * i + j] =
                (float)(i == j) +
                (cell.beyond[j] != 0 ? stage->slope[3 * i + j] : row_times(stage->mixing + 3 * i, along, 0));
        }
    }
}

INLINE float transport_cofactor(const float m[9], int i, int j)
{
    const int a = 3 * ((i + 1) % 3), b = 3 * ((i + 2) % 3), c = (j + 1) % 3, d = (j + 2) % 3;
    return m[a + c] * m[b + d] - m[a + d] * m[b + c];
}

INLINE float transport_determinant(const float m[9])
{
    return m[0] * transport_cofactor(m, 0, 0) + m[1] * transport_cofactor(m, 0, 1) + m[2] * transport_cofactor(m, 0, 2);
}

/* Newton's method. A step that does not come nearer is halved, and at last is the plain one against the error. */
INLINE void transport_solve(const vxm_call *call, const transport_params *params, float p[3])
{
    const float target[3] = {p[0], p[1], p[2]};
    transport_move(params->guess, p);
    const float start[3] = {p[0], p[1], p[2]};
    float step[3] = {0, 0, 0}, error[3] = {0, 0, 0}, least = 1e30F;
    for (int iteration = 0, failures = 0; iteration < TRANSPORT_NEWTON_STEPS && least > 1e-7F; iteration++) {
        float tried[3], moved[3], derivative[9];
        UNROLL
        for (int i = 0; i < 3; i++)
            moved[i] = tried[i] =
                transport_clamp(p[i] + step[i], start[i] - params->reach[i], start[i] + params->reach[i]);
        transport_displace(call, 1, params->stages, moved, derivative);
        const float off[3] = {target[0] - moved[0], target[1] - moved[1], target[2] - moved[2]};
        const float square = row_times(off, off, 0), determinant = transport_determinant(derivative);
        const bool nearer = square < least;
        failures = nearer ? 0 : failures + 1;
        least = nearer ? square : least;
        UNROLL
        for (int i = 0; i < 3; i++) {
            const float column[3] = {transport_cofactor(derivative, 0, i), transport_cofactor(derivative, 1, i),
                                     transport_cofactor(derivative, 2, i)};
            p[i] = nearer ? tried[i] : p[i];
            error[i] = nearer ? off[i] : error[i];
            step[i] = nearer && determinant > 0.01F ? row_times(column, off, 0) / determinant
                      : nearer || failures == 5     ? error[i]
                                                    : step[i] / 2;
        }
    }
}

/* By central differences, and one-sided ones at the edges. */
INLINE float transport_jacobian(const vxm_call *call, const transport_stage *stage, const int at[3])
{
    const vxm_window *in = &call->tile.in[1];
    GLOBAL const float *own = (GLOBAL const float *)call->in[1] + vxm_index(in, at[0], at[1], at[2]);
    float derivative[9];
    UNROLL
    for (int j = 0; j < 3; j++) {
        const int64_t step = j == 0 ? 1 : j == 1 ? in->row : in->plane, channel = in->time / stage->channels;
        const int back = at[j] > 0, on = at[j] + 1 < in->size[j];
        float along[3] = {0, 0, 0};
        for (int i = 0; i < stage->channels; i++)
            along[i] = (own[i * channel + on * step] - own[i * channel - back * step]) * (back && on ? 0.5F : 1);
        UNROLL
        for (int i = 0; i < 3; i++)
            derivative[3 * i + j] = row_times(stage->mixing + 3 * i, along, (float)(i == j));
    }
    return transport_determinant(derivative);
}

INLINE void transport_spline(float share, float weights[4])
{
    const float rest = 1 - share;
    weights[0] = rest * rest * (rest * 0.16666667F);
    weights[1] = vxm_fma(share * share, vxm_fma(share, 0.5F, -1.0F), 0.6666667F);
    weights[2] = vxm_fma(rest * rest, vxm_fma(rest, 0.5F, -1.0F), 0.6666667F);
    weights[3] = share * share * (share * 0.16666667F);
}

/* Along z and y for each of four columns, and then along x. */
INLINE float transport_cubic(const vxm_call *call, const float p[3])
{
    const vxm_window *in = &call->tile.in[0];
    GLOBAL const float *voxels = (GLOBAL const float *)call->in[0] + in->origin;
    float weights[3][4];
    transport_four sums = {0, 0, 0, 0};
    int at[3][4];
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const int last = in->size[axis] - 1;
        const float inside = transport_clamp(p[axis], 0, (float)last);
        transport_spline(inside - (float)(int)inside, weights[axis]);
        UNROLL
        for (int tap = 0; tap < 4; tap++) {
            const int place = (int)inside + tap - 1;
            const int mirrored = vxm_least(vxm_most(place, -place), 2 * last - place);
            at[axis][tap] = vxm_most(vxm_least(mirrored, in->end[axis] - 1), in->first[axis]);
        }
    }
    const bool adjacent = at[0][3] == at[0][0] + 3; /* as nearly all are, so that one load serves the four */
    UNROLL
    for (int row = 0; row < 16; row++) {
        GLOBAL const float *line = voxels + at[1][row % 4] * in->row + at[2][row / 4] * in->plane;
        transport_four values = {0, 0, 0, 0};
        if (adjacent)
            values = transport_load_four(line + at[0][0]);
        else
            values = (transport_four){line[at[0][0]], line[at[0][1]], line[at[0][2]], line[at[0][3]]};
        sums += weights[1][row % 4] * weights[2][row / 4] * values;
    }
    union {
        transport_four all;
        float each[4];
    } columns = {sums};
    return row_times(weights[0], columns.each, weights[0][3] * columns.each[3]);
}

/* An image reaches half a voxel past its outer centres. */
INLINE uint32_t transport_sample(const vxm_call *call, const transport_params *params, const float p[3])
{
    const vxm_window *in = &call->tile.in[0];
    bool inside = true;
    int nearest[3];
    float slopes[3];
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const float last = (float)(in->size[axis] - 1);
        inside &= params->zero_border ? (p[axis] >= -0.5F) & (p[axis] < last + 0.5F) : p[axis] == p[axis];
        nearest[axis] =
            vxm_most(vxm_least((int)(transport_clamp(p[axis], 0, last) + 0.5F), in->end[axis] - 1), in->first[axis]);
    }
    if (!inside)
        return 0;
    if (params->phase == TRANSPORT_NEAREST)
        return vxm_input(call, 0, nearest[0], nearest[1], nearest[2]);
    if (params->phase == TRANSPORT_CUBIC)
        return vxm_float_word(transport_cubic(call, p));
    const transport_cell cell = transport_cell_at(in, p);
    return vxm_float_word(transport_linear(call->in[0], in->type, &cell, 0, slopes));
}

INLINE void transport_voxel(const vxm_call *call, const transport_params *params, int x, int y, int z)
{
    const int at[3] = {x, y, z};
    const float own[3] = {(float)x, (float)y, (float)z};
    float p[3] = {own[0], own[1], own[2]}, derivative[9];
    if (params->phase == TRANSPORT_JACOBIAN) {
        vxm_output(call, x, y, z, vxm_float_word(transport_jacobian(call, params->stages, at)));
        return;
    }
    transport_move(params->first, p);
    UNROLL
    for (int field = 0; field < TRANSPORT_FIELDS; field++) {
        if (field >= params->fields)
            break;
        if (field == 0 && params->backwards)
            transport_solve(call, params, p);
        else
            transport_displace(call, 1 + field, &params->stages[field], p, derivative);
        transport_move(params->stages[field].after, p);
    }
    const float along = params->axis == 0 ? p[0] : params->axis == 1 ? p[1] : p[2];
    vxm_output(call, x, y, z,
               params->phase < TRANSPORT_DISPLACEMENT
                   ? transport_sample(call, params, p)
                   : vxm_float_word(along - row_times(params->own, own, params->own[3])));
}

VXM_PLAIN_KERNEL(transport, transport_params)

#endif
