/* A number as people and spreadsheets write it. */
#ifndef VXM_IO_TEXT_NUMBER_H
#define VXM_IO_TEXT_NUMBER_H

#include <stdbool.h>

typedef struct vxm_number {
    double value;  /* infinite if it is too large */
    char mark;     /* the point or comma that was taken as decimal; or 0 */
    bool doubtful; /* the mark could separate thousands, as in 1,234 */
} vxm_number;

/* True if all of `text` is digits with perhaps a sign, a decimal point or comma, and an exponent. */
bool vxm_scan_number(const char *text, vxm_number *number);
/* The bytes of a minus sign at `text`, which may be Unicode's or a dash; 0 if there is none. */
int vxm_minus_length(const char *text);

#endif
