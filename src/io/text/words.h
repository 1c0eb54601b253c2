/* Text in tables. A cell of text is a number too: its place among the table's words, which are in order. So it is
 * sorted, grouped and joined as any number is. */
#ifndef VXM_IO_TEXT_WORDS_H
#define VXM_IO_TEXT_WORDS_H

#include "base/memory.h"

enum { VXM_MOST_WORD_BYTES = 64 << 20, VXM_LONGEST_WORD = 1000 };

/* Numbers come first, by their values; and then the rest, by their characters' codes. Belongs to its owner. */
typedef struct vxm_dictionary {
    vxm_owner *owner;
    const char **of; /* ended by NULL once it is sorted */
    int64_t count, sorted, room, bytes;
    int longest;
} vxm_dictionary;

/* Copies the word. `source` is for messages. */
vxm_status vxm_add_word(vxm_dictionary *words, const char *source, const char *word);
void vxm_sort_words(vxm_dictionary *words);
/* Once they are sorted; -1 if it is absent. */
int64_t vxm_find_word(const vxm_dictionary *words, const char *word);

#endif
