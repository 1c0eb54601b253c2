/* The cache of pages behind tables. Pages are found by a hash of their table and number, and evicted by the clock rule.
 */
#include "engine/storage/table.h"

#include "base/file.h"
#include "base/os.h"
#include "base/text.h"

#include <string.h>

enum { SMALLEST_PAGE = 2 << 10, LARGEST_PAGE = 64 << 10, PAGE_OVERHEAD = 256, MOVES_BETWEEN_LOOKS = 4096, NONE = -1 };
enum { MOST_PAGES_TOGETHER = 128 };

typedef struct page {
    vxm_table *table; /* NULL if the page is free */
    int64_t number;
    char *bytes;
    int32_t next; /* in its bucket, or among the free pages */
    bool changed, recent;
} page;

struct vxm_page_pool {
    vxm_owner owner;
    vxm_mutex lock;
    const char *folder;
    int64_t limit, on_disk, most_on_disk, moves;
    double done, shown; /* progress, and when it was last shown */
    int page_shift;
    int32_t room, made, hand, first_free;
    page *pages;
    char *reserve; /* the bytes of pages that are not yet made */
    int32_t reserved;
    int32_t *buckets; /* as many as there is room for pages; each holds an index plus 1 */
};

struct vxm_table {
    vxm_page_pool *cache;
    int row_bytes;
    int64_t rows;
    vxm_owner file_owner;
    vxm_file *file; /* NULL until a page is evicted */
    int64_t file_bytes;
    page *last; /* a guess at the next one wanted */
};

static void destroy_cache(void *object)
{
    vxm_page_pool *cache = object;
    vxm_empty(&cache->owner);
    vxm_mutex_destroy(&cache->lock);
}

vxm_status vxm_page_pool_create(vxm_owner *owner, int64_t limit, const char *folder, vxm_page_pool **cache)
{
    vxm_page_pool *made;
    VXM_NEW(owner, made, 1);
    *made = (vxm_page_pool){
        .owner.runtime = owner->runtime, .folder = folder, .limit = limit, .done = -1, .first_free = NONE};
    vxm_mutex_init(&made->lock);
    VXM_TRY(vxm_defer(owner, destroy_cache, made));
    while (1 << made->page_shift < VXM_MIN(VXM_MAX(limit / 512, SMALLEST_PAGE), LARGEST_PAGE))
        made->page_shift++;
    made->room = (int32_t)VXM_MIN(limit / ((1 << made->page_shift) + PAGE_OVERHEAD), INT32_MAX);
    VXM_NEW(&made->owner, made->pages, made->room);
    VXM_NEW(&made->owner, made->buckets, made->room);
    *cache = made;
    return VXM_OK;
}

int64_t vxm_page_pool_spilled(const vxm_page_pool *cache)
{
    return cache->most_on_disk;
}

void vxm_page_pool_attend(vxm_page_pool *cache, double done)
{
    if (cache)
        cache->done = done;
}

int vxm_page_pool_streams(const vxm_page_pool *cache)
{
    return cache->room / 4;
}

int64_t vxm_page_pool_spare(const vxm_page_pool *cache)
{
    return (int64_t)(cache->room - cache->made - cache->reserved) << cache->page_shift;
}

static int32_t *bucket_of(const vxm_table *table, int64_t number)
{
    const uint64_t spread = ((uintptr_t)table * 0x9e3779b97f4a7c15U >> 32) + (uint64_t)number;
    return &table->cache->buckets[spread % (uint64_t)table->cache->room];
}

static void forget_page(vxm_page_pool *cache, page *old)
{
    int32_t *link = bucket_of(old->table, old->number);
    while (&cache->pages[*link - 1] != old)
        link = &cache->pages[*link - 1].next;
    *link = old->next;
    old->table = NULL;
    old->next = cache->first_free;
    cache->first_free = (int32_t)(old - cache->pages);
}

static vxm_status spill(vxm_page_pool *cache, const page *old)
{
    vxm_table *table = old->table;
    const int64_t bytes = (int64_t)1 << cache->page_shift;
    if (!cache->folder)
        return VXM_FAIL(cache->owner.runtime, VXM_ERROR_SPACE,
                        "the tables of labels outgrew their share of memory (%s), and the scratch folder is in memory "
                        "too. Raise --memory, or give --scratch a folder on a real disk",
                        vxm_bytes_text((double)cache->limit).text);
    if (!table->file)
        VXM_TRY(vxm_file_create_scratch(&table->file_owner, cache->folder, &table->file));
    VXM_TRY(vxm_file_write(table->file, old->number * bytes, bytes, old->bytes));
    const int64_t growth = VXM_MAX((old->number + 1) * bytes - table->file_bytes, 0);
    table->file_bytes += growth;
    cache->on_disk += growth;
    cache->most_on_disk = VXM_MAX(cache->most_on_disk, cache->on_disk);
    return VXM_OK;
}

/* Leaves a page at the head of the free ones. */
static vxm_status make_room(vxm_page_pool *cache)
{
    if (cache->first_free != NONE)
        return VXM_OK;
    if (cache->made < cache->room) {
        if (!cache->reserved) { /* in growing blocks, which the system can give as huge pages */
            const int32_t count =
                VXM_MIN(VXM_MIN(VXM_MAX(cache->made, 1), MOST_PAGES_TOGETHER), cache->room - cache->made);
            VXM_NEW(&cache->owner, cache->reserve, (int64_t)count << cache->page_shift);
            cache->reserved = count;
        }
        cache->pages[cache->made].bytes = cache->reserve + ((int64_t)--cache->reserved << cache->page_shift);
        cache->pages[cache->made].next = NONE;
        cache->first_free = cache->made++;
        return VXM_OK;
    }
    for (; cache->pages[cache->hand].recent; cache->hand = (cache->hand + 1) % cache->room)
        cache->pages[cache->hand].recent = false;
    page *old = &cache->pages[cache->hand];
    cache->hand = (cache->hand + 1) % cache->room;
    if (old->changed)
        VXM_TRY(spill(cache, old));
    forget_page(cache, old);
    return VXM_OK;
}

/* Makes the page the table's `last`. */
static vxm_status select_page(vxm_table *table, int64_t number)
{
    vxm_page_pool *cache = table->cache;
    int32_t *bucket = bucket_of(table, number);
    for (int32_t link = *bucket; link; link = cache->pages[link - 1].next) {
        table->last = &cache->pages[link - 1];
        if (table->last->table == table && table->last->number == number)
            return VXM_OK;
    }
    VXM_TRY(vxm_check_cancelled(cache->owner.runtime));
    VXM_TRY(make_room(cache));
    page *fresh = table->last = &cache->pages[cache->first_free];
    const int64_t bytes = (int64_t)1 << cache->page_shift;
    if (number * bytes < table->file_bytes)
        VXM_TRY(vxm_file_read(table->file, number * bytes, bytes, fresh->bytes));
    cache->first_free = fresh->next;
    *fresh = (page){.table = table, .number = number, .bytes = fresh->bytes, .next = *bucket};
    *bucket = (int32_t)(fresh - cache->pages) + 1;
    return VXM_OK;
}

/* One of `to` and `from` is NULL. */
static vxm_status move_rows(vxm_table *table, int64_t first, int64_t count, char *to, const char *from)
{
    vxm_page_pool *cache = table->cache;
    const int64_t page_bytes = (int64_t)1 << cache->page_shift;
    const int64_t start = first * table->row_bytes;
    const bool alone = cache->done >= 0;
    vxm_status status = VXM_OK;
    if (!alone)
        vxm_lock(&cache->lock);
    for (int64_t done = 0, all = count * table->row_bytes; done < all;) {
        const int64_t number = (start + done) >> cache->page_shift;
        const int64_t within = (start + done) & (page_bytes - 1);
        const int64_t bytes = VXM_MIN(all - done, page_bytes - within);
        if (!table->last || table->last->table != table || table->last->number != number)
            status = select_page(table, number);
        if (status != VXM_OK)
            break;
        if (to)
            memcpy(to + done, table->last->bytes + within, (size_t)bytes);
        else if (from)
            memcpy(table->last->bytes + within, from + done, (size_t)bytes);
        table->last->recent = true;
        table->last->changed |= !to;
        done += bytes;
    }
    if (!alone)
        vxm_unlock(&cache->lock);
    if (alone && ++cache->moves % MOVES_BETWEEN_LOOKS == 0 && vxm_os_seconds() > cache->shown + 0.05) {
        cache->shown = vxm_os_seconds();
        VXM_TRY(vxm_show_progress(cache->owner.runtime, cache->done));
    }
    return status;
}

void vxm_table_clear(vxm_table *table)
{
    vxm_page_pool *cache = table->cache;
    vxm_lock(&cache->lock);
    for (page *held = cache->pages; held < cache->pages + cache->made; held++) {
        if (held->table == table)
            forget_page(cache, held);
    }
    cache->on_disk -= table->file_bytes;
    vxm_empty(&table->file_owner);
    *table = (vxm_table){.cache = cache, .row_bytes = table->row_bytes, .file_owner = table->file_owner};
    vxm_unlock(&cache->lock);
}

static void destroy_table(void *table)
{
    vxm_table_clear(table);
}

vxm_status vxm_table_create(vxm_owner *owner, vxm_page_pool *cache, int row_bytes, vxm_table **table)
{
    vxm_table *made;
    VXM_NEW(owner, made, 1);
    *made = (vxm_table){.cache = cache, .row_bytes = row_bytes, .file_owner.runtime = owner->runtime};
    VXM_TRY(vxm_defer(owner, destroy_table, made));
    *table = made;
    return VXM_OK;
}

void vxm_table_shorten(vxm_table *table, int64_t rows)
{
    table->rows = rows;
}

int64_t vxm_table_rows(const vxm_table *table)
{
    return table->rows;
}

int vxm_table_row_bytes(const vxm_table *table)
{
    return table->row_bytes;
}

vxm_status vxm_table_append(vxm_table *table, int64_t count, const void *rows)
{
    VXM_TRY(move_rows(table, table->rows, count, NULL, rows));
    table->rows += count;
    return VXM_OK;
}

vxm_status vxm_table_get(vxm_table *table, int64_t first, int64_t count, void *rows)
{
    return move_rows(table, first, count, rows, NULL);
}

/* Until a page has been evicted, all are where the buckets say, and reading moves none. */
vxm_status vxm_table_get_shared(vxm_table *table, int64_t index, void *row)
{
    const vxm_page_pool *cache = table->cache;
    const int64_t start = index * table->row_bytes, within = start & (((int64_t)1 << cache->page_shift) - 1);
    if (cache->made == cache->room || within + table->row_bytes > (int64_t)1 << cache->page_shift)
        return vxm_table_get(table, index, 1, row);
    const page *held = &cache->pages[*bucket_of(table, start >> cache->page_shift) - 1];
    while (held->table != table || held->number != start >> cache->page_shift)
        held = &cache->pages[held->next - 1];
    memcpy(row, held->bytes + within, (size_t)table->row_bytes);
    return VXM_OK;
}

vxm_status vxm_table_set(vxm_table *table, int64_t first, int64_t count, const void *rows)
{
    return move_rows(table, first, count, NULL, rows);
}
