/* Slices as the kernels see them: blocks of 16x16 pixels, each with its own place in the volume.
 *
 * A pixel's PSF is a Gaussian. Its round part has been applied to the volume already; the rest, mostly along the
 * slice's normal, is a few trilinear taps. Functions take `width` columns of a row at once: 1, or on the CPU all 16. */
#ifndef VXM_OPS_RECONSTRUCT_SOLVER_BLOCK_CL
#define VXM_OPS_RECONSTRUCT_SOLVER_BLOCK_CL

#include "kernels/elementary.cl"

#define BLOCK_SIDE 16
#ifdef __OPENCL_VERSION__
#define HELD 1
#else
#define HELD BLOCK_SIDE
#endif
#define EACH_LANE(count) for (int lane = 0; lane < (count); lane++)

/* The inputs of kernels over blocks. Their table is the taps. */
enum { IN_PIXELS, IN_BLOCKS, IN_BLURRED, IN_COVERAGE };

typedef struct slice_block {
    int64_t pixel; /* the index of its first */
    int32_t row;   /* pixels to the next */
    int32_t fold;
    int32_t first_tap, tap_count;
    float origin[3], across[3], down[3]; /* in voxels: its first pixel, and the steps to the next */
    float normal[3];                     /* voxels in a millimetre through the slice */
    float gain[4];                       /* a + b i + (c + d i) j */
    float tent[4];                       /* its patch's window: centre and slope in i, and then in j */
    float weight, unused;
    uint16_t rows[BLOCK_SIDE]; /* a bit for each pixel that counts */
} slice_block;

typedef struct slice_tap {
    float across, down, normal; /* pixels, pixels and millimetres */
    float weight;
} slice_tap;

typedef struct block_params {
    int32_t phase;
    int32_t first_block;
    int32_t left_out;   /* a fold */
    int32_t row, plane; /* of the volume */
    int32_t guard;      /* voxels in its arrays before the first */
    uint32_t last;      /* voxel that has all eight neighbours */
    float low, high[3]; /* pixels count only between these */
    float offset;       /* a pixel should be gain * volume + offset */
    float doubt;        /* a residual r counts 1 / (1 + doubt r^2) */
    float limit, unit;  /* what is spread is cut at this size, and counted in units of 1 / unit */
    float trust;        /* a pixel is compared in full where the coverage is 1 / trust */
} block_params;

typedef struct block_row {
    float at[3][HELD];
    float share[HELD]; /* 0 for a pixel that does not count, which is then put somewhere harmless */
    float gain[HELD], value[HELD];
} block_row;

/* A cube of eight voxels, and a point in it. */
typedef struct block_cell {
    int index;
    float x, y, z;
} block_cell;

INLINE float block_tent(float at, float centre, float slope)
{
    const float height = vxm_fma(-vxm_abs(at - centre), slope, 1.0F);
    return height > 0 ? height : 0;
}

INLINE void block_locate(const vxm_call *call, const block_params *params, GLOBAL const slice_block *block, int column,
                         int j, int width, block_row *row)
{
    GLOBAL const float *pixels = (GLOBAL const float *)call->in[IN_PIXELS] + block->pixel + j * block->row + column;
    const int bits = block->rows[j];
    const float height = block_tent((float)j, block->tent[2], block->tent[3]);
    const float x0 = vxm_fma((float)j, block->down[0], block->origin[0]);
    const float y0 = vxm_fma((float)j, block->down[1], block->origin[1]);
    const float z0 = vxm_fma((float)j, block->down[2], block->origin[2]);
    const float gain = vxm_fma((float)j, block->gain[2], block->gain[0]);
    const float rise = vxm_fma((float)j, block->gain[3], block->gain[1]);
    EACH_LANE(width) {
        const float i = (float)(column + lane);
        const float x = vxm_fma(i, block->across[0], x0), y = vxm_fma(i, block->across[1], y0);
        const float z = vxm_fma(i, block->across[2], z0);
        const int counts = (bits >> (column + lane) & 1) & (x >= params->low) & (y >= params->low) &
                           (z >= params->low) & (x <= params->high[0]) & (y <= params->high[1]) &
                           (z <= params->high[2]);
        const float share = height * block_tent(i, block->tent[0], block->tent[1]);
        row->at[0][lane] = counts ? x : params->low;
        row->at[1][lane] = counts ? y : params->low;
        row->at[2][lane] = counts ? z : params->low;
        row->share[lane] = counts ? share : 0;
        row->gain[lane] = vxm_fma(i, rise, gain);
        row->value[lane] = pixels[lane] - params->offset;
    }
}

INLINE void block_tap_shift(GLOBAL const slice_block *block, slice_tap tap, float shift[3])
{
    UNROLL
    for (int axis = 0; axis < 3; axis++)
        shift[axis] = vxm_fma(tap.across, block->across[axis],
                              vxm_fma(tap.down, block->down[axis], tap.normal * block->normal[axis]));
}

INLINE block_cell block_cell_at(const block_params *params, const block_row *row, int lane, const float shift[3])
{
    const float x = row->at[0][lane] + shift[0], y = row->at[1][lane] + shift[1], z = row->at[2][lane] + shift[2];
    const uint32_t index =
        (uint32_t)(int)x + (uint32_t)(int)y * (uint32_t)params->row + (uint32_t)(int)z * (uint32_t)params->plane;
    const block_cell cell = {(int)(index < params->last ? index : params->last), x - (float)(int)x, y - (float)(int)y,
                             z - (float)(int)z};
    return cell;
}

INLINE float block_mix(float a, float b, float share)
{
    return vxm_fma(share, b - a, a);
}

/* Adds `weight` times the value to sums[0], and with `slopes` those along x, y and z to the others. */
INLINE void block_sample(GLOBAL const float *volume, const block_params *params, const block_row *row, int width,
                         const float shift[3], float weight, bool slopes, float sums[4][HELD])
{
    block_cell cells[HELD];
    float near[4][HELD], far[4][HELD];
    EACH_LANE(width)
        cells[lane] = block_cell_at(params, row, lane, shift);
    EACH_LANE(width) {
        UNROLL
        for (int edge = 0; edge < 4; edge++) {
            GLOBAL const float *pair =
                volume + cells[lane].index + (edge & 1) * params->row + (edge >> 1) * params->plane;
            near[edge][lane] = pair[0];
            far[edge][lane] = pair[1];
        }
    }
    EACH_LANE(width) {
        const block_cell cell = cells[lane];
        const float d0 = far[0][lane] - near[0][lane], d1 = far[1][lane] - near[1][lane];
        const float d2 = far[2][lane] - near[2][lane], d3 = far[3][lane] - near[3][lane];
        const float v0 = vxm_fma(cell.x, d0, near[0][lane]), v1 = vxm_fma(cell.x, d1, near[1][lane]);
        const float v2 = vxm_fma(cell.x, d2, near[2][lane]), v3 = vxm_fma(cell.x, d3, near[3][lane]);
        const float below = block_mix(v0, v1, cell.y), above = block_mix(v2, v3, cell.y);
        sums[0][lane] = vxm_fma(weight, block_mix(below, above, cell.z), sums[0][lane]);
        if (slopes) {
            const float along_x = block_mix(block_mix(d0, d1, cell.y), block_mix(d2, d3, cell.y), cell.z);
            sums[1][lane] = vxm_fma(weight, along_x, sums[1][lane]);
            sums[2][lane] = vxm_fma(weight, block_mix(v1 - v0, v3 - v2, cell.z), sums[2][lane]);
            sums[3][lane] = vxm_fma(weight, above - below, sums[3][lane]);
        }
    }
}

/* What the volume shows at each pixel of the row, before its gain. */
INLINE void block_predict(const vxm_call *call, const block_params *params, GLOBAL const slice_block *block,
                          const block_row *row, int width, bool slopes, float seen[4][HELD])
{
    GLOBAL const slice_tap *taps = (GLOBAL const slice_tap *)call->table + block->first_tap;
    EACH_LANE(width)
        seen[0][lane] = seen[1][lane] = seen[2][lane] = seen[3][lane] = 0;
    for (int tap = 0; tap < block->tap_count; tap++) {
        float shift[3];
        block_tap_shift(block, taps[tap], shift);
        block_sample((GLOBAL const float *)call->in[IN_BLURRED] + params->guard, params, row, width, shift,
                     taps[tap].weight, slopes, seen);
    }
}

INLINE float block_belief(const block_params *params, float residual)
{
    return 1.0F / vxm_fma(params->doubt * residual, residual, 1.0F);
}

#endif
