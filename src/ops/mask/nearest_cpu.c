/* Distances on the CPU. Lines are copied side by side into a workspace that stays in cache. Where all distances are
 * short, a vectorised search outwards finds them, limited by bandwidth; otherwise each line takes the envelope. */
#include "device/simd.h"
#include "ops/mask/nearest.cl"

/* Between two zeros, or a zero and the end of the row, which is then far away. */
INLINE void fill_stretch(uint32_t *row, float weight, int first, int end, int left, int right)
{
    for (int x = first; x < end; x++) {
        const float steps = (float)vxm_least(x - left, right - x);
        row[x] = vxm_float_bits(weight * (steps * steps));
    }
}

/* Rows short enough that a float holds the square of any step. */
static void distance_row(const vxm_call *call, const nearest_params *params, int y, int z)
{
    enum { FAR = 1 << 20 };
    const vxm_bit_grid *grid = &params->grid;
    const int first = params->first_word + call->tile.out.first[0], end = params->first_word + call->tile.out.end[0];
    const uint32_t *zeros = call->partial + vxm_word_at(grid, 0, y, z);
    uint32_t *row =
        (uint32_t *)vxm_row(call->out, &call->tile.out, first, grid->first[1] + y, grid->first[2] + z) - first;
    uint32_t before = 1;
    int left = -FAR;
    memset(row + first, 0, (size_t)(end - first) * sizeof *row);
    for (int w = 0; w < grid->words; before = zeros[w++] >> 31) {
        for (uint32_t changes = (zeros[w] ^ (zeros[w] << 1 | before)) & vxm_bits_within(grid, w); changes;
             changes &= changes - 1) {
            const int x = 32 * w + vxm_lowest_bit(changes);
            if (zeros[w] >> x % 32 & 1)
                fill_stretch(row, (float)params->weight, vxm_most(left + 1, first), vxm_least(x, end), left, x);
            else if (x > 0)
                left = x - 1;
        }
    }
    if (zeros[grid->words - 1] >> (grid->side[0] - 1) % 32 & 1)
        return;
    fill_stretch(row, left < 0 ? vxm_bits_float(NEAREST_NONE) : (float)params->weight, vxm_most(left + 1, first), end,
                 left, FAR);
}

static void distance_rows(const vxm_call *call, const nearest_params *params)
{
    for (int z = call->tile.out.first[2]; z < call->tile.out.end[2]; z++) {
        for (int y = call->tile.out.first[1]; y < call->tile.out.end[1]; y++)
            distance_row(call, params, y, z);
    }
}

INLINE bool any_above(vxm_words words, uint32_t bound)
{
#if defined(__AVX512F__)
    return _mm512_cmpgt_epu32_mask((__m512i)words, _mm512_set1_epi32((int)bound));
#elif defined(__aarch64__)
    return vmaxvq_u32(words) > bound;
#else
    const vxm_words above = (vxm_words)(words > bound);
    uint64_t halves[VXM_LANES / 2], any = 0;
    memcpy(halves, &above, sizeof halves);
    for (int i = 0; i < VXM_LANES / 2; i++)
        any |= halves[i];
    return any;
#endif
}

/* As search_strip, a row at a time. Floats that are not negative order as their words. */
static bool search_block(const nearest_line *line, const nearest_params *params)
{
    const float weight = (float)params->weight, unit = params->unit;
    for (int at = line->first; at < line->end; at++) {
        for (int lane = 0; lane < line->in_stride; lane += VXM_LANES) {
            const uint32_t *column = line->in + lane;
            vxm_words least = *(const vxm_words *)(column + at * line->in_stride);
            for (int step = 1; any_above(least, vxm_float_bits(weight * (float)(step * step - step))); step++) {
                if (step > NEAREST_FURTHEST)
                    return false;
                const vxm_words near = vxm_min_lanes(
                    *(const vxm_words *)(column + vxm_most(at - step, 0) * line->in_stride),
                    *(const vxm_words *)(column + vxm_least(at + step, line->length - 1) * line->in_stride));
                least = vxm_min_lanes(
                    least, (vxm_words)vxm_fma_lanes(weight, (vxm_floats){0} + (float)(step * step), (vxm_floats)near));
            }
            vxm_floats result = (vxm_floats)least;
            for (int i = 0; i < VXM_LANES && params->last; i++)
                result[i] = vxm_sqrt(result[i]) * unit;
            *(vxm_floats *)(line->out + (at - line->first) * line->out_stride + lane) = result;
        }
    }
    return true;
}

/* Whole blocks are the rule, and their constant size saves a call for each row. */
INLINE void copy_words(uint32_t *to, const uint32_t *from, int64_t count)
{
    if (count == NEAREST_COLUMNS)
        memcpy(to, from, NEAREST_COLUMNS * sizeof *to);
    else
        memcpy(to, from, (size_t)count * sizeof *to);
}

INLINE void sweep_block(const vxm_call *call, const nearest_params *params, int i, int j, int columns,
                        uint32_t *workspace)
{
    enum { AHEAD = 12, LINE_WORDS = 16 };
    const nearest_line whole = line_at(call, params, i, j);
    const int in_words = 1 + params->labelled, out_words = 1 + (params->labelled && !params->last);
    const int64_t pitch = (int64_t)nearest_columns(params) * in_words, used = (int64_t)columns * in_words;
    uint32_t *in = workspace, *out = in + whole.length * pitch;
    nearest_line line = {in,        out,    out + whole.length * pitch, pitch, pitch, 1, whole.length, whole.first,
                         whole.end, whole.x};
    if (used < pitch)
        memset(in, 0, (size_t)(whole.length * pitch) * sizeof *in);
    for (int at = 0; at < whole.length; at++) {
        for (int word = 0; word < used && at + AHEAD < whole.length; word += LINE_WORDS)
            __builtin_prefetch(whole.in + (at + AHEAD) * whole.in_stride + word);
        copy_words(in + at * pitch, whole.in + at * whole.in_stride, used);
    }
    const bool searched = !params->labelled && params->weight && pitch % VXM_LANES == 0 && search_block(&line, params);
    for (int column = 0; column < columns && !searched;
         column++, line.in += in_words, line.out += out_words, line.x++) {
        if (!sweep_line(&line, params))
            vxm_poke(call->partial, 1U);
    }
    const int from = out_words == 2 && 2 * whole.x < params->first_word;
    const int to = columns * out_words - (out_words == 2 && 2 * (whole.x + columns) > params->end_word);
    for (int at = 0; at < whole.end - whole.first; at++) {
        for (int word = 0; word < to && at + AHEAD < whole.end - whole.first; word += LINE_WORDS)
            __builtin_prefetch(whole.out + (at + AHEAD) * whole.out_stride + word, 1);
        copy_words(whole.out + at * whole.out_stride + from, out + at * pitch + from, to - from);
    }
}

INLINE void sweep_lines(const vxm_call *call, nearest_params params, bool labelled, uint32_t *workspace)
{
    const vxm_window *box = &call->tile.out;
    const int most = nearest_columns(&params);
    params.labelled = labelled;
    for (int j = box->first[1]; j < box->end[1]; j++) {
        for (int i = box->first[0]; i < box->end[0]; i += most)
            sweep_block(call, &params, i, j, vxm_least(most, box->end[0] - i), workspace);
    }
}

static void nearest_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const nearest_params *params = untyped;
    if (params->phase == NEAREST_LINES && params->labelled)
        sweep_lines(call, *params, true, workspace);
    else if (params->phase == NEAREST_LINES)
        sweep_lines(call, *params, false, workspace);
    else if (params->phase == NEAREST_ROWS && !params->labelled && params->size <= 4096)
        distance_rows(call, params);
    else
        VXM_EACH_PHASE(nearest, nearest_params, NEAREST_SEARCH, call, params);
}

VXM_CPU_VARIANTS(nearest);
