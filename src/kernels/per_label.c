/* The host's side of a per-label reduction. The hash table starts small on the CPU, and at half its largest size on a
 * GPU; when it is too full it grows, and at its largest the box is halved. Each box's rows are sorted and appended to
 * the node's table, which is merged at the end.
 */
#include "kernels/per_label.h"

#include <string.h>

enum { FEWEST_SLOT_BITS = 4, FIRST_SLOT_BITS = 10, GPU_STRIP = 32, MOST_HALVINGS = 96, BATCH_WORDS = 2048 };
#define MOST_WORDS (16 << 20)

extern const char vxm_compact_program[];
static const vxm_kernel compact_kernel = {"compact", vxm_compact_program, .params_bytes = sizeof(per_label_layout)};

typedef struct entry {
    uint32_t a, b, slot;
} entry;

static int sums_at(const vxm_per_label *per_label)
{
    return (int)vxm_round_up(PER_LABEL_MAXIMA + per_label->maxima, PER_LABEL_SUM_WORDS);
}

static int row_words(const vxm_per_label *per_label)
{
    return sums_at(per_label) + per_label->sums * PER_LABEL_SUM_WORDS;
}

/* The mirror has two entries for each slot after the rows, to sort them by. */
static int64_t words_for(const vxm_per_label *per_label, int slot_bits)
{
    return PER_LABEL_HEADER_WORDS +
           ((int64_t)(row_words(per_label) + 2 * sizeof(entry) / sizeof(uint32_t)) << slot_bits);
}

/* At most two bytes for each voxel. */
static int most_slot_bits(const vxm_per_label *per_label, const vxm_box *box)
{
    int bits = FEWEST_SLOT_BITS;
    while (words_for(per_label, bits + 1) <= VXM_MIN(vxm_box_voxels(box) / 2, MOST_WORDS))
        bits++;
    return bits;
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    return words_for(node->work.state, most_slot_bits(node->work.state, box));
}

void vxm_per_label_describe(vxm_per_label *per_label, vxm_work *work)
{
    per_label->slot_bits = FIRST_SLOT_BITS;
    work->state = per_label;
    work->workspace.words = workspace_words;
    work->workspace.mirrored = true;
    work->schedule.launches = 16; /* its transfers and its sorting take as long */
    work->rows.bytes = row_words(per_label) * (int)sizeof(uint32_t);
}

static uint32_t digit_of(const entry *one, int shift)
{
    return (uint32_t)(((uint64_t)one->a << 32 | one->b) >> shift) & 255;
}

/* A radix sort, which passes over the bytes that are 0 in every key. Gives the array that ends up sorted. */
static entry *sort_entries(entry *entries, entry *spare, size_t count)
{
    entry used = {0};
    for (size_t i = 0; i < count; i++)
        used = (entry){used.a | entries[i].a, .b = used.b | entries[i].b};
    for (int shift = 0; shift < 64; shift += 8) {
        uint32_t starts[257] = {0};
        if (!digit_of(&used, shift))
            continue;
        for (size_t i = 0; i < count; i++)
            starts[1 + digit_of(&entries[i], shift)]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[digit_of(&entries[i], shift)]++] = entries[i];
        entry *sorted = spare;
        spare = entries;
        entries = sorted;
    }
    return entries;
}

static void place_in_frame(const vxm_tile_context *context, const vxm_box *box, uint32_t *row)
{
    const int64_t *size = context->node->info.size;
    const int64_t index = (uint32_t)~row[PER_LABEL_FIRST_IN_BOX];
    const int64_t line = index / vxm_side(box, VXM_X);
    const int64_t y = box->first[VXM_Y] + line % vxm_side(box, VXM_Y);
    const int64_t z = box->first[VXM_Z] + line / vxm_side(box, VXM_Y);
    const int64_t first = (z * size[VXM_Y] + y) * size[VXM_X] + box->first[VXM_X] + index % vxm_side(box, VXM_X);
    row[PER_LABEL_FRAME] = (uint32_t)context->frame;
    row[PER_LABEL_FIRST_HIGH] = (uint32_t)(first >> 32);
    row[PER_LABEL_FIRST_LOW] = (uint32_t)first;
}

/* From that many slots, the first of which is `first`. */
static vxm_status collect(const vxm_tile_context *context, const per_label_layout *layout, const vxm_box *box,
                          uint32_t first, uint32_t slots)
{
    const size_t words = (size_t)layout->row_words;
    uint32_t *rows = context->mirror;
    entry *entries = (entry *)(rows + slots * words);
    size_t count = 0;
    VXM_TRY(vxm_fetch(context, PER_LABEL_HEADER_WORDS + (int64_t)(first * words), (int64_t)(slots * words), rows));
    for (uint32_t slot = 0; slot < slots; slot++) {
        if (rows[slot * words + PER_LABEL_A])
            entries[count++] = (entry){rows[slot * words + PER_LABEL_A], rows[slot * words + PER_LABEL_B], slot};
    }
    entries = sort_entries(entries, entries + count, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t *row = rows + entries[i].slot * words;
        place_in_frame(context, box, row);
        VXM_TRY(vxm_contribute(context, row, (int)(words * sizeof *row)));
    }
    return VXM_OK;
}

static vxm_status try_box(const vxm_tile_context *context, per_label_layout *layout, const vxm_box *box, double cost,
                          uint32_t *full)
{
    int64_t strips[3];
    for (int axis = 0; axis < 3; axis++) {
        layout->first[axis] = (int32_t)box->first[axis];
        layout->end[axis] = (int32_t)box->end[axis];
        strips[axis] = vxm_divide_up(vxm_side(box, axis), axis == layout->axis ? layout->strip : 1);
    }
    VXM_TRY(vxm_clear(context, 0, PER_LABEL_HEADER_WORDS + ((int64_t)layout->row_words << layout->slot_bits)));
    VXM_TRY(
        vxm_launch_items(context, layout, strips, cost * (double)VXM_MIN(layout->strip, vxm_side(box, layout->axis))));
    const uint32_t slots = 1U << layout->slot_bits;
    const bool compacts =
        context->on_gpu && layout->slot_bits < most_slot_bits(context->node->work.state, &context->box);
    vxm_tile_context compacting = *context;
    uint32_t header[PER_LABEL_HEADER_WORDS];
    compacting.launch.kernel = &compact_kernel;
    VXM_TRY(vxm_launch_items(&compacting, layout, (int64_t[]){compacts ? slots : 0, 1, 1}, 4.0 * layout->row_words));
    VXM_TRY(vxm_fetch(context, 0, PER_LABEL_HEADER_WORDS, header));
    *full = header[0];
    if (*full)
        return VXM_OK;
    return collect(context, layout, box, compacts ? slots : 0, compacts ? header[PER_LABEL_COMPACTED] : slots);
}

vxm_status vxm_per_label_tile(vxm_tile_context *context, per_label_layout *layout, double cost)
{
    vxm_per_label *per_label = context->node->work.state;
    const int most_bits = most_slot_bits(per_label, &context->box);
    vxm_box waiting[MOST_HALVINGS] = {context->box};
    *layout = (per_label_layout){.axis = vxm_strip_axis(context),
                                 .strip = context->on_gpu ? GPU_STRIP : PER_LABEL_LONGEST_STRIP,
                                 .row_words = row_words(per_label),
                                 .sums_at = sums_at(per_label)};
    if (context->on_gpu)
        per_label->slot_bits = VXM_MAX(per_label->slot_bits, most_bits - 1);
    for (int count = 1; count > 0;) {
        vxm_box *box = &waiting[count - 1];
        uint32_t full;
        layout->slot_bits = VXM_MIN(per_label->slot_bits, most_bits);
        VXM_TRY(try_box(context, layout, box, cost, &full));
        if (!full) {
            count--;
        } else if (layout->slot_bits < most_bits) {
            per_label->slot_bits = VXM_MIN(layout->slot_bits + 2, most_bits);
        } else { /* this ends, since one voxel has at most nine keys */
            const int axis = vxm_side(box, VXM_Z) > 1 ? VXM_Z : vxm_side(box, VXM_Y) > 1 ? VXM_Y : VXM_X;
            waiting[count] = *box;
            box->first[axis] = waiting[count++].end[axis] = (box->first[axis] + box->end[axis]) / 2;
        }
    }
    return VXM_OK;
}

vxm_wide vxm_per_label_sum(const vxm_per_label *per_label, const uint32_t *row, int sum)
{
    vxm_wide value;
    memcpy(&value, row + sums_at(per_label) + (ptrdiff_t)sum * PER_LABEL_SUM_WORDS, sizeof value);
    return value;
}

static void combine(const void *state, void *into, const void *from)
{
    const vxm_per_label *per_label = state;
    uint32_t *row = into;
    const uint32_t *other = from;
    if (vxm_per_label_first(other) < vxm_per_label_first(row))
        memcpy(row + PER_LABEL_FIRST_HIGH, other + PER_LABEL_FIRST_HIGH, 2 * sizeof *row);
    for (int i = PER_LABEL_MAXIMA; i < PER_LABEL_MAXIMA + per_label->maxima; i++)
        row[i] = VXM_MAX(row[i], other[i]);
    for (int sum = 0; sum < per_label->sums; sum++) {
        const vxm_wide total = vxm_per_label_sum(per_label, row, sum) + vxm_per_label_sum(per_label, other, sum);
        memcpy(row + sums_at(per_label) + (ptrdiff_t)sum * PER_LABEL_SUM_WORDS, &total, sizeof total);
    }
}

vxm_status vxm_per_label_merge(vxm_node *node)
{
    return vxm_sort_rows(node, &(vxm_order){PER_LABEL_B + 1, combine, node->work.state});
}

vxm_status vxm_convert_rows(vxm_node *node, int row_bytes, vxm_row_converter convert, void *state)
{
    vxm_table *old = vxm_node_rows(node);
    const int64_t old_words = vxm_table_row_bytes(old) / (int)sizeof(uint32_t),
                  words = row_bytes / (int)sizeof(uint32_t);
    const int64_t batch = BATCH_WORDS / VXM_MAX(old_words, words);
    VXM_TRY(vxm_replace_rows(node, row_bytes));
    for (int64_t first = 0; first < vxm_table_rows(old); first += batch) {
        _Alignas(max_align_t) uint32_t from[BATCH_WORDS], to[BATCH_WORDS];
        const int64_t count = VXM_MIN(vxm_table_rows(old) - first, batch);
        int64_t kept = 0;
        VXM_TRY(vxm_table_get(old, first, count, from));
        for (int64_t i = 0; i < count; i++)
            kept += convert(state, from + i * old_words, to + kept * words);
        VXM_TRY(vxm_table_append(vxm_node_rows(node), kept, to));
    }
    vxm_table_clear(old);
    return VXM_OK;
}
