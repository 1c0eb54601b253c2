/* The tags of DigitalMicrograph's files, versions 3 and 4. */
#ifndef VXM_IO_FORMATS_GATAN_TAGS_H
#define VXM_IO_FORMATS_GATAN_TAGS_H

#include "io/tree.h"

/* Numbers get their value, arrays their place in the file, and those named Name and Units their text too. What lies in
 * a group that says nothing of the images is passed over. */
vxm_status vxm_gatan_read_tags(vxm_tree *tree, bool *big_endian);

#endif
