/* A stored row has two words for each key, two for its number, and then its values. */
#include "ops/table/keyed.h"

#include <math.h>
#include <string.h>

#define SIGN (UINT64_C(1) << 63)

typedef uint32_t stored_row[VXM_LONGEST_ROW / sizeof(uint32_t)];

static void put_bits(uint32_t *words, int place, uint64_t bits)
{
    words += (ptrdiff_t)2 * place;
    words[0] = (uint32_t)(bits >> 32);
    words[1] = (uint32_t)bits;
}

static void put_keys(uint32_t *words, const double *keys, int count)
{
    for (int i = 0; i < count; i++) {
        const double key = keys[i] + 0.0; /* -0 is 0 */
        uint64_t bits;
        memcpy(&bits, &key, sizeof bits);
        put_bits(words, i, isnan(key) ? UINT64_MAX : bits & SIGN ? ~bits : bits | SIGN);
    }
}

static void unpack(const vxm_keyed *keyed, const uint32_t *words, double *row)
{
    for (int i = 0; i < keyed->keys; i++, words += 2) {
        uint64_t bits = (uint64_t)words[0] << 32 | words[1];
        bits = bits & SIGN ? bits ^ SIGN : ~bits;
        memcpy(&row[i], &bits, sizeof bits);
    }
    memcpy(row + keyed->keys, words + 2, (size_t)keyed->values * sizeof *row);
}

vxm_status vxm_start_keyed(vxm_node *node, int keys, int values, vxm_keyed *keyed)
{
    *keyed = (vxm_keyed){node, keys, .values = values};
    return vxm_new_table(node, (keys + 1 + values) * (int)sizeof(double), &keyed->table);
}

vxm_status vxm_add_keyed(const vxm_keyed *keyed, const double *row)
{
    stored_row words;
    put_keys(words, row, keyed->keys);
    put_bits(words, keyed->keys, (uint64_t)vxm_keyed_rows(keyed));
    memcpy(words + (ptrdiff_t)2 * (keyed->keys + 1), row + keyed->keys, (size_t)keyed->values * sizeof *row);
    return vxm_table_append(keyed->table, 1, words);
}

vxm_status vxm_sort_keyed(vxm_keyed *keyed)
{
    return vxm_sort_table(keyed->node, &(vxm_order){.words = 2 * (keyed->keys + 1)}, &keyed->table);
}

vxm_status vxm_get_keyed(const vxm_keyed *keyed, int64_t index, double *row)
{
    stored_row words;
    VXM_TRY(vxm_table_get(keyed->table, index, 1, words));
    unpack(keyed, words, row);
    return VXM_OK;
}

vxm_status vxm_find_keyed(const vxm_keyed *keyed, const double *keys, int count, int64_t *index)
{
    uint32_t words[VXM_LONGEST_KEY] = {0};
    put_keys(words, keys, count);
    return vxm_table_find(keyed->table, words, 2 * count, index);
}

vxm_status vxm_match_keyed(const vxm_keyed *keyed, int64_t index, const double *keys, int count, double *row,
                           bool *matches)
{
    uint32_t wanted[VXM_LONGEST_KEY] = {0};
    stored_row words;
    *matches = false;
    if (index >= vxm_keyed_rows(keyed))
        return VXM_OK;
    put_keys(wanted, keys, count);
    VXM_TRY(vxm_table_get(keyed->table, index, 1, words));
    *matches = memcmp(words, wanted, (size_t)count * sizeof(double)) == 0;
    if (*matches)
        unpack(keyed, words, row);
    return VXM_OK;
}
