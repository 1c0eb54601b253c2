/* The layouts of a design file. For src/io/design only. */
#ifndef VXM_IO_TEXT_DESIGN_LAYOUTS_H
#define VXM_IO_TEXT_DESIGN_LAYOUTS_H

#include "io/text/design/design.h"
#include "io/text/dialect.h"

enum { VXM_LARGEST_DESIGN_SIZE = 1 << 26 };

/* sized.c: VEST, or else BROCCOLI's format. */
vxm_status vxm_read_sized_design(vxm_owner *owner, vxm_rows *rows, bool vest, vxm_design *design);
/* table.c. `passing` is emptied after the call. */
vxm_status vxm_read_design_table(vxm_owner *owner, vxm_owner *passing, vxm_rows *rows, const char *text_column,
                                 vxm_design *design);

/* design.c. `advice` ends the message for a cell that is no number. */
vxm_status vxm_design_number(vxm_rows *rows, int column, const char *advice, double *value);
vxm_status vxm_allocate_design(vxm_owner *owner, vxm_design *design);

#endif
