/* The Gaussian mean of many maps over the voxels that take part. A map is spread over a grid of pairs, its value and 1
 * or two zeros, which is folded along z, y and x; then one of each pair divides the other. */
#include "device/kernel.cl"

enum {
    MEAN_EMPTY,  /* for each pair of the grid; z runs over the planes of all maps */
    MEAN_SPREAD, /* for each voxel; y picks the map */
    MEAN_FOLD,   /* for each pair */
    MEAN_DIVIDE, /* for each voxel */
};

typedef struct __attribute__((aligned(8), may_alias)) mean_pair {
    float sum, weight;
} mean_pair;

/* Places and lengths are in pairs. */
typedef struct masked_mean_params {
    int64_t from, to; /* in the workspace, which has two grids for each map */
    int64_t grid;
    int64_t weights; /* the middle one's word in the table, which starts with each voxel's place in a grid */
    int32_t row;     /* it ends in zeros as wide as the radius along x */
    int32_t height, depth;
    int32_t axis, radius, stride; /* of the fold */
    int32_t first_map;
    int32_t phase;
} masked_mean_params;

/* A row's start, and the taps that stay within the grid, counted from the centre. */
typedef struct mean_row {
    int64_t start;
    int first, last;
} mean_row;

INLINE mean_row mean_row_at(const masked_mean_params *params, int y, int z)
{
    const int at = params->axis == 2 ? z % params->depth : y, side = params->axis == 2 ? params->depth : params->height;
    const mean_row row = {((int64_t)z * params->height + y) * params->row,
                          params->axis ? vxm_most(-params->radius, -at) : -params->radius,
                          params->axis ? vxm_least(params->radius, side - 1 - at) : params->radius};
    return row;
}

INLINE void masked_mean_voxel(const vxm_call *call, const masked_mean_params *params, int x, int y, int z)
{
    GLOBAL const mean_pair *from = (GLOBAL const mean_pair *)call->partial + params->from;
    GLOBAL mean_pair *to = (GLOBAL mean_pair *)call->partial + params->to;
    if (params->phase == MEAN_EMPTY || params->phase == MEAN_FOLD) {
        GLOBAL const float *weights = (GLOBAL const float *)call->table + params->weights;
        const mean_row row = mean_row_at(params, y, z);
        mean_pair total = {0, 0};
        from += row.start + x;
        for (int tap = row.first; tap <= (params->phase == MEAN_FOLD ? row.last : row.first - 1); tap++) {
            const mean_pair next = from[tap * params->stride];
            total.sum = vxm_fma(weights[tap], next.sum, total.sum);
            total.weight = vxm_fma(weights[tap], next.weight, total.weight);
        }
        to[row.start + x] = total;
        return;
    }
    const int64_t place = y * params->grid + ((GLOBAL const uint32_t *)call->table)[x];
    const float value = vxm_word_float(vxm_input(call, 0, x, params->first_map + y, 0), call->tile.in[0].type);
    if (params->phase == MEAN_DIVIDE) {
        const uint32_t mean = value == value ? vxm_float_word(from[place].sum / from[place].weight) : VXM_NAN_BITS;
        ((GLOBAL float *)call->out)[vxm_index(&call->tile.out, x, params->first_map + y, 0)] = vxm_bits_float(mean);
    } else if (value == value) {
        const mean_pair spread = {value, 1};
        to[place] = spread;
    }
}

VXM_PLAIN_KERNEL(masked_mean, masked_mean_params)
