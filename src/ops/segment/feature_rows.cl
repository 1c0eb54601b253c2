/* The features of voxels, as a volume of int16 that has a row for each feature of each of the image's rows. */
#ifndef VXM_OPS_SEGMENT_FEATURE_ROWS_CL
#define VXM_OPS_SEGMENT_FEATURE_ROWS_CL

#include "ops/segment/differences.cl"
#include "ops/segment/feature_keys.cl"

enum {
    ROWS_PLAIN,  /* a float makes one row */
    ROWS_SCALE,  /* a Gaussian makes the rows of its scale */
    ROWS_COPY,   /* rows are copied */
    ROWS_FLOATS, /* a row of keys gives floats */
    ROWS_SHARES, /* a row of uint8 gives floats, over `scale[0]` */
};

/* The rows of a scale. In a plane the gap between its two eigenvalues takes the place of
 * the middle one. A scale may leave its gaps out. */
enum { ROW_GAUSSIAN, ROW_GRADIENT, ROW_LARGEST, ROW_SMALLEST, ROW_MIDDLE, ROW_UPPER_GAP, ROW_LOWER_GAP, ROWS_A_SCALE };

/* The kernel goes over the image's voxels. */
typedef struct rows_params {
    int32_t phase;
    int32_t in_rows, out_rows; /* for each of the image's */
    int32_t first;             /* of the rows that are written; or the one that is read */
    int32_t dimensions;
    int32_t scale_rows;
    float scale[3]; /* a Gaussian's sigmas */
} rows_params;

/* The gaps between eigenvalues tell sheets from tubes, which a tree could not do by one threshold. */
INLINE void scale_keys(const float sigma[3], int dimensions, GLOBAL const float *at, const feature_steps *steps,
                       int16_t *keys, int64_t pitch)
{
    float slope[3], hessian[6];
    differentiate(sigma, at, steps, slope, hessian);
    const eigen_values values = eigen_of(hessian, dimensions);
    keys[ROW_GAUSSIAN * pitch] = feature_key(*at);
    keys[ROW_GRADIENT * pitch] = feature_key(slope_length(slope));
    keys[ROW_LARGEST * pitch] = feature_key(values.largest);
    keys[ROW_SMALLEST * pitch] = feature_key(values.smallest);
    keys[ROW_MIDDLE * pitch] = feature_key(dimensions == 2 ? values.largest - values.smallest : values.middle);
    keys[ROW_UPPER_GAP * pitch] = feature_key(values.largest - values.middle);
    keys[ROW_LOWER_GAP * pitch] = feature_key(values.middle - values.smallest);
}

INLINE void feature_rows_voxel(const vxm_call *call, const rows_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0], *out = &call->tile.out;
    const int64_t from = vxm_index(in, x, y * params->in_rows, z), to = vxm_index(out, x, y * params->out_rows, z);
    if (params->phase >= ROWS_FLOATS) {
        const int64_t at = from + params->first * in->row;
        ((GLOBAL float *)call->out)[to] = params->phase == ROWS_FLOATS
                                              ? feature_value(((GLOBAL const int16_t *)call->in[0])[at])
                                              : (float)((GLOBAL const uint8_t *)call->in[0])[at] / params->scale[0];
        return;
    }
    GLOBAL int16_t *keys = (GLOBAL int16_t *)call->out + to + params->first * out->row;
    if (params->phase == ROWS_COPY) {
        for (int row = 0; row < params->in_rows; row++)
            keys[row * out->row] = ((GLOBAL const int16_t *)call->in[0])[from + row * in->row];
    } else if (params->phase == ROWS_PLAIN) {
        *keys = feature_key(((GLOBAL const float *)call->in[0])[from]);
    } else {
        const feature_steps steps = feature_steps_at(in, x, y, z);
        int16_t own[ROWS_A_SCALE];
        scale_keys(params->scale, params->dimensions == 2 ? 2 : 3, (GLOBAL const float *)call->in[0] + from, &steps,
                   own, 1);
        UNROLL
        for (int row = 0; row < ROWS_A_SCALE; row++) {
            if (row < params->scale_rows)
                keys[row * out->row] = own[row];
        }
    }
}

VXM_PLAIN_KERNEL(feature_rows, rows_params)

#endif
