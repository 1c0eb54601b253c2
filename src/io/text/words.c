/* New words wait at the end of the list, which is sorted whenever it is full. */
#include "io/text/words.h"

#include "base/box.h"
#include "io/text/number.h"

#include <stdlib.h>
#include <string.h>

static int compare_words(const void *first, const void *second)
{
    const char *const words[] = {*(const char *const *)first, *(const char *const *)second};
    vxm_number numbers[2];
    const bool is_number[] = {vxm_scan_number(words[0], &numbers[0]), vxm_scan_number(words[1], &numbers[1])};
    if (is_number[0] != is_number[1])
        return is_number[0] ? -1 : 1;
    if (is_number[0] && numbers[0].value != numbers[1].value)
        return numbers[0].value < numbers[1].value ? -1 : 1;
    return strcmp(words[0], words[1]);
}

int64_t vxm_find_word(const vxm_dictionary *words, const char *word)
{
    const char **found =
        words->sorted ? bsearch(&word, words->of, (size_t)words->sorted, sizeof word, compare_words) : NULL;
    return found ? found - words->of : -1;
}

void vxm_sort_words(vxm_dictionary *words)
{
    if (words->sorted == words->count)
        return;
    qsort(words->of, (size_t)words->count, sizeof *words->of, compare_words);
    words->sorted = 1;
    for (int64_t i = 1; i < words->count; i++) {
        if (strcmp(words->of[i], words->of[words->sorted - 1]) != 0)
            words->of[words->sorted++] = words->of[i];
    }
    words->count = words->sorted;
    words->of[words->count] = NULL;
}

static vxm_status make_room(vxm_dictionary *words)
{
    const char **before = words->of;
    vxm_sort_words(words);
    if (2 * words->count < words->room)
        return VXM_OK;
    words->room = 2 * words->room + 16;
    VXM_NEW(words->owner, words->of, words->room + 1);
    for (int64_t i = 0; i < words->count; i++)
        words->of[i] = before[i];
    return VXM_OK;
}

vxm_status vxm_add_word(vxm_dictionary *words, const char *source, const char *word)
{
    enum { OVERHEAD = 64 }; /* of its allocation, and its places in the lists */
    const size_t length = strlen(word);
    if ((words->count && strcmp(words->of[words->count - 1], word) == 0) || vxm_find_word(words, word) >= 0)
        return VXM_OK;
    words->bytes += (int64_t)length + OVERHEAD;
    if (length > VXM_LONGEST_WORD || words->bytes > VXM_MOST_WORD_BYTES)
        return VXM_FAIL(words->owner->runtime, VXM_ERROR_INPUT,
                        "%s has more text than the limit of %d bytes in a cell, or of %d MiB in all cells that differ. "
                        "Leave a column of text out of the file",
                        source, VXM_LONGEST_WORD, VXM_MOST_WORD_BYTES >> 20);
    VXM_TRY(words->count < words->room ? VXM_OK : make_room(words));
    words->longest = VXM_MAX(words->longest, (int)length);
    return vxm_own_text(words->owner, (char **)&words->of[words->count++], "%s", word);
}
