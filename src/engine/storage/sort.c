/* Sorting a table of any size: its stretches that are in order are merged, many at a time, until one is left. */
#include "engine/storage/table.h"

#include <string.h>

enum { MOST_STRETCHES = 64 };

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

vxm_status vxm_table_sort(vxm_owner *owner, vxm_page_pool *cache, const vxm_order *order, vxm_table **table)
{
    const int most = VXM_MIN(vxm_page_pool_streams(cache), MOST_STRETCHES);
    merger m = {.runtime = owner->runtime, .order = order};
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
