/* The two rules that all tables share. Both look at the first 1000 rows.
 *
 * Separator: of semicolons, tabs, blanks and commas, the one that gives the expected header, or else most numbers.
 *
 * Decimals: a point or a comma, but not both. A number such as 1,234 or 1.234 is refused unless other numbers show its
 * mark to be the decimal one. Where none does, that is the point between commas or blanks; and between tabs too,
 * unless a column mixes 1.234 with whole numbers such as 987. */
#ifndef VXM_IO_TEXT_DIALECT_H
#define VXM_IO_TEXT_DIALECT_H

#include "base/text.h"
#include "io/text/number.h"
#include "io/text/rows.h"

#define VXM_ANY_SEPARATOR ";\t ,"

/* Sets the separator, which is one of `separators`, and the decimal mark; and rewinds. `key` is a name that the
 * header may have; "" if the first row is a header with any names; or NULL. */
vxm_status vxm_find_dialect(vxm_rows *rows, const char *separators, const char *key);

/* A number, or true or false, which are 1 and 0. */
bool vxm_scan_cell(const char *cell, vxm_number *number);
/* The same for a cell of the current row, with the answer in `found`. Fails if it breaks the rule for decimals. */
vxm_status vxm_cell_number(vxm_rows *rows, int column, double *value, bool *found);
/* Completes "line 3: mean " for a cell that is no number: what it is and, where that shows, the cure; else `advice`. */
vxm_phrase vxm_why_no_number(const char *cell, const char *advice);

#endif
