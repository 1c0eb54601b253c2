/* Vincent's (1993) scans for grey reconstruction, forwards and backwards, a row at a time. They settle most voxels at a
 * few cycles each, where a flood makes 26 offers. */
#include "ops/label/flood.h"

enum { PIECE = 256, MOST_PAIRS = 8, FEW_CHANGES = 200 /* one voxel in so many */ };

typedef struct scan {
    vxm_call call;
    const flood_params *params;
    int step; /* 1 forwards, -1 backwards */
    int64_t changes;
} scan;

static void take_least(uint32_t *restrict least, const uint32_t *restrict row, int first, int end)
{
    for (int i = first; i < end; i++)
        least[i] = VXM_MIN(least[i], row[i]);
}

/* The least cost among the neighbours in rows that the scan has passed. */
static void look_back(const scan *s, int x, int y, int z, int count, uint32_t *least)
{
    const vxm_field *field = &s->params->field;
    const int32_t *side = field->grid.side;
    memset(least, 0xff, (size_t)count * sizeof *least);
    for (int near = 0; near < 12; near++) {
        const int dx = near % 3 - 1, j = y + s->step * (near / 3 % 3 - 1), k = z + s->step * (near / 9 - 1);
        if (flood_is_neighbour(near, s->params->connectivity) && j >= 0 && j < side[VXM_Y] && k >= 0 && k < side[VXM_Z])
            take_least(least, vxm_field_at(&s->call, field, x, j, k) + dx, x + dx < 0,
                       VXM_MIN(count, side[VXM_X] - x - dx));
    }
}

/* A voxel that a backward scan leaves alone has made its offers both ways, so only the others are flagged. */
static void scan_row(scan *s, int y, int z)
{
    const vxm_field *field = &s->params->field;
    const int width = field->grid.side[VXM_X], pieces = (width + PIECE - 1) / PIECE;
    uint32_t *costs = vxm_field_at(&s->call, field, 0, y, z), before = FLOOD_UNREACHED;
    uint32_t *flags = &s->call.partial[FIELD_HEADER_WORDS + vxm_word_at(&field->grid, 0, y, z)];
    const uint32_t *heights = (const uint32_t *)s->call.in[0] + vxm_field_index(field, s->call.tile.in, 0, y, z);
    for (int piece = 0; piece < pieces; piece++) {
        const int x = PIECE * (s->step > 0 ? piece : pieces - 1 - piece), count = VXM_MIN(PIECE, width - x);
        uint32_t least[PIECE];
        look_back(s, x, y, z, count, least);
        take_least(least, costs + x, 0, count);
        for (int i = s->step > 0 ? 0 : count - 1, left = count; left > 0; left--, i += s->step) {
            const uint32_t offer = VXM_MIN(least[i], before);
            least[i] = before = VXM_MAX(offer, heights[x + i]);
        }
        for (int first = 0; first < count && s->step < 0; first += 32) {
            uint32_t bits = 0;
            for (int i = 0; i < VXM_MIN(32, count - first); i++)
                bits |= (uint32_t)(least[first + i] != costs[x + first + i]) << i;
            flags[(x + first) / 32] = bits;
            s->changes += vxm_count_bits(bits);
        }
        memcpy(costs + x, least, (size_t)count * sizeof *least);
    }
}

vxm_status vxm_scan_costs(const vxm_tile_context *context, const flood_params *params)
{
    const int32_t *side = params->field.grid.side;
    const int64_t rows = (int64_t)side[VXM_Y] * side[VXM_Z];
    scan s = {vxm_call_on_host(context), params, .step = 1};
    for (int done = 0; done < 2 * MOST_PAIRS; done++, s.step = -s.step) {
        s.changes = 0;
        for (int64_t i = 0; i < rows; i++) {
            const int64_t row = s.step > 0 ? i : rows - 1 - i;
            scan_row(&s, (int)(row % side[VXM_Y]), (int)(row / side[VXM_Y]));
            if (i % 4096 == 0)
                VXM_TRY(vxm_check_tile_cancelled(context));
        }
        if (s.step < 0 && s.changes * FEW_CHANGES < rows * side[VXM_X])
            break;
    }
    return VXM_OK;
}
