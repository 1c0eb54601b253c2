/* How each block agrees with the volume, and the sums of a Gauss-Newton step towards agreeing better. First a work item
 * sums a column of a block into `partial`; then one sums the columns, in order, for each term of the result. */
#include "ops/reconstruct/solver/block.cl"

enum { SUM_COLUMNS, SUM_BLOCKS };

/* Of the prediction z and the residual r, over a block. */
typedef struct agreement {
    float count, z, zz, r, rz, rr;
} agreement;

/* G is the slope of z along an axis of the volume, for each voxel; i and j count a block's pixels. */
typedef struct block_sums {
    float slopes[6][6];   /* GxGx, GxGy, GxGz, GyGy, GyGz, GzGz; times 1, i, j, ii, ij, jj */
    float mixed[3][3][3]; /* z, 1, r; times Gx, Gy, Gz; times 1, i, j */
    agreement believed;   /* as all above, with outliers discounted */
    agreement all;
} block_sums;

/* A column has the same without the powers of i. */
#define BLOCK_TERMS 75
#define COLUMN_TERMS 48

INLINE void add_agreement(float sums[][HELD], int lane, float weight, float z, float r)
{
    sums[0][lane] += weight;
    sums[1][lane] = vxm_fma(weight, z, sums[1][lane]);
    sums[2][lane] = vxm_fma(weight * z, z, sums[2][lane]);
    sums[3][lane] = vxm_fma(weight, r, sums[3][lane]);
    sums[4][lane] = vxm_fma(weight * r, z, sums[4][lane]);
    sums[5][lane] = vxm_fma(weight * r, r, sums[5][lane]);
}

INLINE void add_moments(float sums[][HELD], int lane, float value, float j, bool squared)
{
    sums[0][lane] += value;
    sums[1][lane] = vxm_fma(value, j, sums[1][lane]);
    if (squared)
        sums[2][lane] = vxm_fma(value, j * j, sums[2][lane]);
}

INLINE void add_row(const vxm_call *call, const block_params *params, GLOBAL const slice_block *block, int column,
                    int j, int width, float sums[COLUMN_TERMS][HELD])
{
    const float here[3] = {0, 0, 0};
    block_row row;
    float seen[4][HELD], covered[4][HELD];
    block_locate(call, params, block, column, j, width, &row);
    block_predict(call, params, block, &row, width, true, seen);
    EACH_LANE(width)
        covered[0][lane] = 0;
    block_sample((GLOBAL const float *)call->in[IN_COVERAGE] + params->guard, params, &row, width, here, params->trust,
                 false, covered);
    EACH_LANE(width) {
        const float known = covered[0][lane] < 1 ? covered[0][lane] : 1;
        const float z = row.gain[lane] * seen[0][lane], r = row.value[lane] - z;
        const float share = row.share[lane] * known * known, weight = share * block_belief(params, r);
        const float slope[3] = {row.gain[lane] * seen[1][lane], row.gain[lane] * seen[2][lane],
                                row.gain[lane] * seen[3][lane]};
        UNROLL
        for (int a = 0; a < 3; a++) {
            const float weighted = weight * slope[a];
            UNROLL
            for (int b = a; b < 3; b++)
                add_moments(&sums[(a + b + (a > 0)) * 3], lane, weighted * slope[b], (float)j, true);
            add_moments(&sums[18 + 2 * a], lane, weighted * z, (float)j, false);
            add_moments(&sums[24 + 2 * a], lane, weighted, (float)j, false);
            add_moments(&sums[30 + 2 * a], lane, weighted * r, (float)j, false);
        }
        add_agreement(&sums[36], lane, weight, z, r);
        add_agreement(&sums[42], lane, share, z, r);
    }
}

INLINE void sum_columns(const vxm_call *call, const block_params *params, int item, int width)
{
    GLOBAL const slice_block *block =
        (GLOBAL const slice_block *)call->in[IN_BLOCKS] + params->first_block + item / BLOCK_SIDE;
    const int column = item % BLOCK_SIDE;
    float sums[COLUMN_TERMS][HELD];
    UNROLL_ALL
    for (int term = 0; term < COLUMN_TERMS; term++)
        EACH_LANE(width)
            sums[term][lane] = 0;
    for (int j = 0; j < BLOCK_SIDE; j++) {
        if (block->rows[j])
            add_row(call, params, block, column, j, width, sums);
    }
    GLOBAL float *columns = (GLOBAL float *)call->partial + (item - column) * COLUMN_TERMS + column;
    UNROLL_ALL
    for (int term = 0; term < COLUMN_TERMS; term++)
        EACH_LANE(width)
            columns[term * BLOCK_SIDE + lane] = sums[term][lane];
}

INLINE void sum_block(const vxm_call *call, int item)
{
    const int term = item % BLOCK_TERMS;
    const int moment = term < 36 ? term % 6 : term < 63 ? term % 3 : 0;
    const int power_of_i = moment == 3 ? 2 : moment == 1 || moment == 4;
    const int power_of_j = moment == 5 ? 2 : moment == 2 || moment == 4;
    const int source = (term < 36 ? term / 6 * 3 : term < 63 ? 18 + (term - 36) / 3 * 2 : term - 27) + power_of_j;
    GLOBAL const float *columns =
        (GLOBAL const float *)call->partial + (item / BLOCK_TERMS * COLUMN_TERMS + source) * BLOCK_SIDE;
    float sum = 0;
    for (int i = 0; i < BLOCK_SIDE; i++)
        sum = vxm_fma(columns[i], (float)(power_of_i == 2 ? i * i : power_of_i ? i : 1), sum);
    ((GLOBAL float *)call->out)[item] = sum;
}

INLINE void similarity_voxel(const vxm_call *call, const block_params *params, int x, int y, int z)
{
    (void)y;
    (void)z;
    if (params->phase == SUM_COLUMNS)
        sum_columns(call, params, x, 1);
    else
        sum_block(call, x);
}

VXM_PLAIN_KERNEL(similarity, block_params)
