/* The words of chains and scripts. */
#ifndef VXM_WORKFLOW_SCAN_H
#define VXM_WORKFLOW_SCAN_H

#include "base/memory.h"

/* A copy of it can look ahead. */
typedef struct vxm_scanner {
    vxm_runtime *runtime;
    const char *at; /* every line ends with \n */
    char *words;    /* where the next word is copied to */
    bool by_lines;  /* a line ends a statement, and counts as a place */
    int depth;      /* of brackets */
    int place;
    int word_place; /* of the last word */
} vxm_scanner;

vxm_status vxm_start_scanner(vxm_owner *owner, const char *text, size_t length, bool by_lines, vxm_scanner *scanner);
void vxm_skip_lines(vxm_scanner *scanner);
/* Passes this sign and the blanks after it, if it comes next. */
bool vxm_take_sign(vxm_scanner *scanner, char sign);
bool vxm_step_is_over(const vxm_scanner *scanner);

/* A word ends at a blank or |, unless that is in quotes or the blank follows a comma. Unless it is a `value`, it ends
 * at = too. It may be empty. */
vxm_status vxm_take_word(vxm_scanner *scanner, bool value, const char **word);

#endif
