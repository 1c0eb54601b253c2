/* Per-label reductions on the CPU. A thread sums in rows of its own, without atomics, and adds each to the shared table
 * when another label needs its place. Limited by the scan of the labels, and then by the arithmetic of each run. */
#include "device/simd.h"
#include "ops/measure/regions.cl"

static __attribute__((noinline)) void hand_in(const vxm_call *call, const per_label_layout *layout, uint32_t *own)
{
    uint32_t *row = per_label_row(call, layout, own[PER_LABEL_A], 0);
    for (int i = PER_LABEL_FIRST_IN_BOX; row && i < layout->sums_at; i++)
        per_label_raise(&row[i], own[i]);
    for (int i = layout->sums_at; row && i < layout->row_words; i += PER_LABEL_SUM_WORDS) {
        uint64_t halves[2];
        memcpy(halves, own + i, sizeof halves);
        per_label_add_halves(row, layout, (i - layout->sums_at) / PER_LABEL_SUM_WORDS, halves[0], halves[1]);
    }
}

INLINE uint32_t *own_row(const vxm_call *call, const per_label_layout *layout, uint32_t *rows, uint32_t label)
{
    uint32_t *row =
        rows + (size_t)(label * 0x9e3779b1U / (UINT32_MAX / REGIONS_OWN_ROWS + 1)) * (size_t)layout->row_words;
    if (row[PER_LABEL_A] == label)
        return row;
    if (row[PER_LABEL_A])
        hand_in(call, layout, row);
    memset(row, 0, (size_t)layout->row_words * sizeof *row);
    row[PER_LABEL_A] = label;
    return row;
}

/* `call` and `params` are copies that nothing else sees, so that the compiler keeps their constants. */
INLINE void add_strips(const vxm_call *call, const regions_params *params, const vxm_call *given,
                       const per_label_layout *shared, uint32_t *rows)
{
    const vxm_window *items = &call->tile.out;
    for (int z = items->first[2]; z < items->end[2]; z++) {
        for (int y = items->first[1]; y < items->end[1]; y++) {
            for (int x = items->first[0]; x < items->end[0]; x++) {
                const per_label_strip strip = per_label_strip_of(call, &params->layout, x, y, z);
                run_finder finder = run_finder_of(call, &params->layout, &strip);
                for (int first, end; find_run(call, &finder, &first, &end);) {
                    const uint32_t label = ((const uint32_t *)call->in[0])[finder.start + first];
                    const region_run run = {own_row(given, shared, rows, label),
                                            {strip.at[0] + first, strip.at[1], strip.at[2]},
                                            {1, 0, 0},
                                            end - first};
                    add_run(call, params, &run, label);
                }
            }
        }
    }
}

static void regions_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const regions_params *given = untyped;
    const size_t words = (size_t)given->layout.row_words;
    uint32_t *rows = workspace;
    if (call->tile.in[0].type != VXM_UINT32) {
        regions_plain(call, given, workspace);
        return;
    }
    vxm_call typed = *call;
    regions_params params = *given;
    typed.tile.in[0].type = VXM_UINT32;
    params.layout.axis = 0;
    params.layout.exclusive = true;
    for (size_t i = 0; i < REGIONS_OWN_ROWS; i++)
        rows[i * words + PER_LABEL_A] = 0;
    add_strips(&typed, &params, call, &given->layout, rows);
    for (size_t i = 0; i < REGIONS_OWN_ROWS; i++) {
        if (rows[i * words + PER_LABEL_A])
            hand_in(call, &given->layout, rows + i * words);
    }
}

VXM_CPU_VARIANTS(regions);
