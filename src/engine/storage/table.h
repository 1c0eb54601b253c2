/* Tables: rows of one size and unknown number. All tables of a job share one cache of pages within the host's budget,
 * and what does not fit goes to scratch files. Any thread may use them. */
#ifndef VXM_ENGINE_STORAGE_TABLE_H
#define VXM_ENGINE_STORAGE_TABLE_H

#include "base/memory.h"

enum { VXM_LEAST_TABLE_BYTES = 128 << 10, VXM_LONGEST_ROW = 1152, VXM_LONGEST_KEY = 20 /* words */ };

typedef struct vxm_page_pool vxm_page_pool;
typedef struct vxm_table vxm_table;

/* It takes up to `limit` bytes as they are needed. Without a `folder`, tables that outgrow that are an error. Its
 * tables must go before it does. */
vxm_status vxm_page_pool_create(vxm_owner *owner, int64_t limit, const char *folder, vxm_page_pool **cache);
/* The most that its tables had on disk at once. */
int64_t vxm_page_pool_spilled(const vxm_page_pool *cache);
/* While only the library's caller uses tables, they repeat this progress now and then, so that it can cancel. Negative
 * ends that. NULL is allowed. */
void vxm_page_pool_attend(vxm_page_pool *cache, double done);
/* How many places of its tables can be read in turn without evicting each other. */
int vxm_page_pool_streams(const vxm_page_pool *cache);
/* The bytes of its limit that it has not taken yet. */
int64_t vxm_page_pool_spare(const vxm_page_pool *cache);

vxm_status vxm_table_create(vxm_owner *owner, vxm_page_pool *cache, int row_bytes, vxm_table **table);
/* Frees the rows, before the owner would. */
void vxm_table_clear(vxm_table *table);
/* Keeps only the first rows. */
void vxm_table_shorten(vxm_table *table, int64_t rows);
int64_t vxm_table_rows(const vxm_table *table);
int vxm_table_row_bytes(const vxm_table *table);

vxm_status vxm_table_append(vxm_table *table, int64_t count, const void *rows);
/* Of rows that exist. */
vxm_status vxm_table_get(vxm_table *table, int64_t first, int64_t count, void *rows);
/* For many threads at once, which mostly need not wait for each other. No table may be written meanwhile. */
vxm_status vxm_table_get_shared(vxm_table *table, int64_t index, void *row);
vxm_status vxm_table_set(vxm_table *table, int64_t first, int64_t count, const void *rows);

/* Rows are ordered by their first `words` 32-bit words. `combine` folds a row into another with the same key, and must
 * be free of order; NULL keeps any one of them. */
typedef struct vxm_order {
    int words;
    void (*combine)(const void *state, void *row, const void *other);
    const void *state;
} vxm_order;

/* Replaces the table by one of the owner's, sorted and with each key once. Fastest when long stretches are in order. */
vxm_status vxm_table_sort(vxm_owner *owner, vxm_page_pool *cache, const vxm_order *order, vxm_table **table);
/* In a sorted table, the first row whose key is not below this one. */
vxm_status vxm_table_find(vxm_table *table, const uint32_t *key, int words, int64_t *index);

#endif
