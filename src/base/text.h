/* Numbers, sizes and names as users type and read them, in any locale. */
#ifndef VXM_BASE_TEXT_H
#define VXM_BASE_TEXT_H

#include "base/runtime.h"

/* Short text returned by value, for use inside a call: VXM_FAIL(..., "%s", vxm_bytes_text(n).text). */
typedef struct vxm_phrase {
    char text[320];
} vxm_phrase;

vxm_phrase vxm_phrase_of(const char *format, ...) VXM_PRINTF(1, 2);
/* Appends to the text in a buffer of `size` bytes, cutting what does not fit. */
void vxm_append(char *text, size_t size, const char *format, ...) VXM_PRINTF(3, 4);

/* Text of any length. Start it as {owner}. Once memory has run out, the error is recorded and nothing more is added. */
typedef struct vxm_text {
    struct vxm_owner *owner;
    char *characters; /* NULL until something is added */
    size_t length, room;
} vxm_text;
void vxm_add_text(vxm_text *text, const char *format, ...) VXM_PRINTF(2, 3);

/* "1.4 GiB"; and the same rounded up as an option takes it, "1434M". */
vxm_phrase vxm_bytes_text(double bytes);
vxm_phrase vxm_budget_text(int64_t bytes);
/* Lists of names end with NULL. "a, b or c". */
vxm_phrase vxm_choices_text(const char *const *names);
/* " Did you mean NAME?" for the nearest name, if any is near; otherwise empty. */
vxm_phrase vxm_suggestion(const char *typed, const char *const *names);

extern const char *const vxm_no_yes[];

/* The index of a name, ignoring case; -1 if it is absent. */
int vxm_find_name(const char *name, const char *const *names);
bool vxm_starts_with(const char *text, const char *start);
bool vxm_ends_with(const char *text, const char *ending);

/* Each parses all of `text`, or fails with a usage error about `what`. */
vxm_status vxm_parse_choice(vxm_runtime *runtime, const char *what, const char *text, const char *const *names,
                            int *index);
vxm_status vxm_parse_bytes(vxm_runtime *runtime, const char *what, const char *text, int64_t *bytes);
vxm_status vxm_parse_integer(vxm_runtime *runtime, const char *what, const char *text, int64_t least, int64_t most,
                             int64_t *value);
/* Three counts from 1, or one for all axes. */
vxm_status vxm_parse_extent(vxm_runtime *runtime, const char *what, const char *text, int64_t extent[3]);

/* Up to three numbers with commas between, each with a unit or none: "0.5,0.5,2um". */
typedef struct vxm_numbers {
    int count;
    double value[3];
    vxm_unit unit[3];
} vxm_numbers;
vxm_status vxm_parse_numbers(vxm_runtime *runtime, const char *what, const char *text, vxm_numbers *numbers);
/* The same, but three numbers, or one that is repeated. A unit after only the last one applies to all. */
vxm_status vxm_parse_triple(vxm_runtime *runtime, const char *what, const char *text, vxm_numbers *numbers);

/* In a list of names and values: the value of `name`, or NULL. */
const char *vxm_option(const char *const *options, const char *name);
/* An option that is yes or no. Leaves `on` alone if it is absent. */
vxm_status vxm_parse_switch(vxm_runtime *runtime, const char *const *options, const char *name, bool *on);
/* Refuses a name that is unknown, repeated or has no value. `whose` completes "... has no option". */
vxm_status vxm_check_options(vxm_runtime *runtime, const char *whose, const char *const *options,
                             const char *const *names);

#endif
