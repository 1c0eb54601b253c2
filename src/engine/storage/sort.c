/* Sorting a table of any size. Chunks are sorted in memory if the pool has some to spare. The stretches that are in
 * order are then merged, many at a time, until one is left. */
#include "engine/storage/table.h"

#include <string.h>

enum { MOST_STRETCHES = 64, FEWEST_CHUNK_ROWS = 64, MOST_CHUNK_BYTES = 32 << 20 };

typedef struct stretch {
    int64_t next, end;
    uint32_t key[VXM_LONGEST_KEY]; /* of the next row */
} stretch;

typedef struct merger {
    vxm_runtime *runtime;
    const vxm_order *order;
    vxm_table *from, *to;
    int count;
    stretch stretches[MOST_STRETCHES];
    stretch *heap[MOST_STRETCHES];
} merger;

typedef union any_row {
    max_align_t alignment;
    uint32_t words[VXM_LONGEST_ROW / sizeof(uint32_t)];
} any_row;

static int compare_keys(const uint32_t *a, const uint32_t *b, int words)
{
    for (int i = 0; i < words; i++) {
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    }
    return 0;
}

static vxm_status read_key(vxm_table *table, int64_t index, int words, uint32_t *key)
{
    any_row row;
    VXM_TRY(vxm_table_get(table, index, 1, &row));
    memcpy(key, row.words, (size_t)words * sizeof *key);
    return VXM_OK;
}

/* Adds the stretch of rising keys that starts at `at`, and moves past it. */
static vxm_status add_stretch(merger *m, int64_t *at)
{
    const int words = m->order->words;
    stretch *added = m->heap[m->count] = &m->stretches[m->count];
    m->count++;
    uint32_t keys[2][VXM_LONGEST_KEY];
    added->next = *at;
    VXM_TRY(read_key(m->from, *at, words, added->key));
    memcpy(keys[*at & 1], added->key, sizeof added->key);
    for (++*at; *at < vxm_table_rows(m->from); ++*at) {
        VXM_TRY(read_key(m->from, *at, words, keys[*at & 1]));
        if (compare_keys(keys[*at & 1], keys[~*at & 1], words) <= 0)
            break;
    }
    added->end = *at;
    return VXM_OK;
}

static void sift_down(merger *m, int at)
{
    const int words = m->order->words;
    for (int child = 2 * at + 1; child < m->count; at = child, child = 2 * at + 1) {
        child += child + 1 < m->count && compare_keys(m->heap[child + 1]->key, m->heap[child]->key, words) < 0;
        if (compare_keys(m->heap[at]->key, m->heap[child]->key, words) <= 0)
            return;
        stretch *parent = m->heap[at];
        m->heap[at] = m->heap[child];
        m->heap[child] = parent;
    }
}

static vxm_status take_least(merger *m, any_row *row)
{
    stretch *least = m->heap[0];
    VXM_TRY(vxm_table_get(m->from, least->next++, 1, row));
    if (least->next < least->end)
        VXM_TRY(read_key(m->from, least->next, m->order->words, least->key));
    else
        m->heap[0] = m->heap[--m->count];
    sift_down(m, 0);
    return VXM_OK;
}

static vxm_status merge_stretches(merger *m)
{
    for (int at = m->count / 2; at >= 0; at--)
        sift_down(m, at);
    while (m->count) {
        any_row row;
        VXM_TRY(take_least(m, &row));
        while (m->count && compare_keys(m->heap[0]->key, row.words, m->order->words) == 0) {
            any_row other;
            VXM_TRY(take_least(m, &other));
            if (m->order->combine)
                m->order->combine(m->order->state, &row, &other);
        }
        VXM_TRY(vxm_table_append(m->to, 1, &row));
    }
    return vxm_check_cancelled(m->runtime);
}

/* A radix sort, which passes over the bytes that all keys share. Gives the array of indices that ends up sorted. */
static uint32_t *sort_indices(const uint32_t *rows, size_t pitch, int words, uint32_t count, uint32_t *indices)
{
    uint32_t *spare = indices + count;
    for (uint32_t i = 0; i < count; i++)
        indices[i] = i;
    for (const uint32_t *column = rows + words; column-- > rows;) {
        uint32_t varying = 0;
        for (uint32_t i = 1; i < count; i++)
            varying |= column[i * pitch] ^ *column;
        for (int shift = 0; shift < 32 && varying >> shift; shift += 8) {
            uint32_t starts[257] = {0}, *sorted = spare;
            for (uint32_t i = 0; i < count; i++)
                starts[1 + (column[i * pitch] >> shift & 255)]++;
            for (int digit = 1; digit < 256; digit++)
                starts[digit] += starts[digit - 1];
            for (uint32_t i = 0; i < count; i++)
                sorted[starts[column[indices[i] * pitch] >> shift & 255]++] = indices[i];
            spare = indices;
            indices = sorted;
        }
    }
    return indices;
}

/* Moves `count` rows from `first` on to `*kept`, in order and with each key once. `room` holds twice as many. */
static vxm_status sort_chunk(const vxm_order *order, vxm_table *table, int64_t first, uint32_t count, uint32_t *room,
                             int64_t *kept)
{
    const size_t pitch = (size_t)vxm_table_row_bytes(table) / sizeof *room;
    uint32_t *sorted = room + count * pitch;
    VXM_TRY(vxm_table_get(table, first, count, room));
    const uint32_t *indices = sort_indices(room, pitch, order->words, count, sorted + count * pitch);
    uint32_t *next = sorted;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t *row = room + indices[i] * pitch;
        if (i == 0 || compare_keys(next - pitch, row, order->words) != 0) {
            memcpy(next, row, pitch * sizeof *row);
            next += pitch;
        } else if (order->combine) {
            order->combine(order->state, next - pitch, row);
        }
    }
    const int64_t distinct = (next - sorted) / (int64_t)pitch;
    *kept += distinct;
    return vxm_table_set(table, *kept - distinct, distinct, sorted);
}

static vxm_status sort_chunks(vxm_owner *owner, const vxm_order *order, vxm_table *table, int64_t chunk)
{
    const int64_t rows = vxm_table_rows(table);
    int64_t kept = 0;
    uint32_t *room;
    VXM_NEW(owner, room, 2 * chunk * (vxm_table_row_bytes(table) / (int64_t)sizeof *room + 1));
    for (int64_t first = 0; first < rows; first += chunk) {
        VXM_TRY(vxm_check_cancelled(owner->runtime));
        VXM_TRY(sort_chunk(order, table, first, (uint32_t)VXM_MIN(rows - first, chunk), room, &kept));
    }
    vxm_table_shorten(table, kept);
    return VXM_OK;
}

vxm_status vxm_table_sort(vxm_owner *owner, vxm_page_pool *cache, const vxm_order *order, vxm_table **table)
{
    const int most = VXM_MIN(vxm_page_pool_streams(cache), MOST_STRETCHES);
    merger m = {.runtime = owner->runtime, .order = order};
    const int64_t rows = vxm_table_rows(*table);
    int64_t rising = 0;
    m.from = *table;
    VXM_TRY(rows ? add_stretch(&m, &rising) : VXM_OK);
    if (rising == rows)
        return VXM_OK;
    m.count = 0;
    const int64_t chunk =
        VXM_MIN(vxm_page_pool_spare(cache) / 2, MOST_CHUNK_BYTES) / (2 * vxm_table_row_bytes(*table) + 8);
    if (VXM_MIN(chunk, rows) >= FEWEST_CHUNK_ROWS) {
        vxm_owner passing = {.runtime = owner->runtime};
        const vxm_status status = sort_chunks(&passing, order, *table, VXM_MIN(chunk, rows));
        vxm_empty(&passing);
        if (status != VXM_OK || chunk >= rows)
            return status;
    }
    for (int merges = 2; merges > 1;) {
        m.from = *table;
        VXM_TRY(vxm_table_create(owner, cache, vxm_table_row_bytes(m.from), &m.to));
        merges = 0;
        for (int64_t at = 0; at < vxm_table_rows(m.from); merges++) {
            while (m.count < most && at < vxm_table_rows(m.from))
                VXM_TRY(add_stretch(&m, &at));
            if (merges == 0 && m.count == 1)
                return VXM_OK;
            VXM_TRY(merge_stretches(&m));
        }
        vxm_table_clear(m.from);
        *table = m.to;
    }
    return VXM_OK;
}

vxm_status vxm_table_find(vxm_table *table, const uint32_t *key, int words, int64_t *index)
{
    *index = 0;
    for (int64_t end = vxm_table_rows(table); *index < end;) {
        const int64_t middle = *index + (end - *index) / 2;
        uint32_t there[VXM_LONGEST_KEY];
        VXM_TRY(read_key(table, middle, words, there));
        if (compare_keys(there, key, words) < 0)
            *index = middle + 1;
        else
            end = middle;
    }
    return VXM_OK;
}
