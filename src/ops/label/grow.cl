/* Grows labels within a mask, in synchronous steps that alternate 26 and 6 neighbours; a voxel takes the greatest label
 * around it. Which voxels a step reaches is worked out on bits, so labels are read only for those. */
#include "ops/label/field.cl"

enum { GROW_START, GROW_ALL_AROUND, GROW_BY_FACES };
enum { GROW_PLANES = 3 }; /* the mask, and the voxels that have labels before and after a step */

typedef struct grow_params {
    vxm_field field;
    int64_t before, after;
    int32_t phase;
    int32_t unused;
} grow_params;

/* Bit i + 1 is voxel i of the word, with the voxels on either side of it. */
INLINE uint64_t labelled_around(const vxm_call *call, const grow_params *params, int w, int y, int z)
{
    const vxm_bit_grid *grid = &params->field.grid;
    if (y < 0 || z < 0 || y >= grid->side[1] || z >= grid->side[2])
        return 0;
    GLOBAL const uint32_t *word = call->partial + params->before + vxm_word_at(grid, w, y, z);
    return (w > 0 ? word[-1] >> 31 : 0) | (uint64_t)word[0] << 1 |
           (w + 1 < grid->words ? (uint64_t)(word[1] & 1) << 33 : 0);
}

/* Which of the three voxels of a row count as neighbours. */
INLINE uint32_t row_pattern(const grow_params *params, int row)
{
    return params->phase == GROW_ALL_AROUND || row == 4 ? 7 : row % 2 ? 2 : 0;
}

/* The voxels of a word that have a labelled neighbour. `rows` receives the bits of the nine rows around. */
INLINE uint32_t find_near(const vxm_call *call, const grow_params *params, int w, int y, int z, uint64_t *rows)
{
    uint64_t near = 0;
    UNROLL
    for (int row = 0; row < 9; row++) {
        const uint32_t pattern = row_pattern(params, row);
        rows[row] = pattern ? labelled_around(call, params, w, y + row % 3 - 1, z + row / 3 - 1) : 0;
        near |= pattern == 7 ? rows[row] | rows[row] >> 1 | rows[row] >> 2 : rows[row] >> 1;
    }
    return (uint32_t)near;
}

INLINE uint32_t grow_word(const vxm_call *call, const grow_params *params, uint32_t open, int w, int y, int z)
{
    const vxm_field *field = &params->field;
    uint64_t rows[9];
    const uint32_t reached = open & find_near(call, params, w, y, z, rows);
    for (uint32_t rest = reached; rest; rest &= rest - 1) {
        const int bit = vxm_lowest_bit(rest);
        GLOBAL uint32_t *own = vxm_field_at(call, field, 32 * w + bit, y, z);
        uint32_t greatest = 0;
        UNROLL
        for (int row = 0; row < 9; row++) {
            const int64_t offset = (row / 3 - 1) * field->plane + (row % 3 - 1) * field->row - 1;
            for (uint32_t three = (uint32_t)(rows[row] >> bit) & row_pattern(params, row); three; three &= three - 1) {
                const uint32_t label = own[offset + vxm_lowest_bit(three)];
                greatest = label > greatest ? label : greatest;
            }
        }
        *own = greatest;
    }
    if (reached)
        vxm_field_is_busy(call, field);
    return reached;
}

INLINE void grow_voxel(const vxm_call *call, const grow_params *params, int w, int y, int z)
{
    const vxm_bit_grid *grid = &params->field.grid;
    const int64_t at = vxm_word_at(grid, w, y, z);
    GLOBAL uint32_t *mask = call->partial + FIELD_HEADER_WORDS + at;
    if (params->phase == GROW_START) {
        const uint32_t inside = vxm_pack(call, 0, grid, w, y, z);
        *mask = inside;
        call->partial[params->after + at] = inside ? vxm_pack(call, 1, grid, w, y, z) : 0;
        return;
    }
    const uint32_t done = call->partial[params->before + at];
    const uint32_t open = *mask & ~done;
    call->partial[params->after + at] = open ? done | grow_word(call, params, open, w, y, z) : done;
}

VXM_PLAIN_KERNEL(grow, grow_params)
