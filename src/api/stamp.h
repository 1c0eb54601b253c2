/* For the Python package, whose volumes are pickled as their steps and made again elsewhere. */
#ifndef VXM_API_STAMP_H
#define VXM_API_STAMP_H

#include "voxmill.h"

/* A number that changes with any file that the volume is made from: the sizes and dates of images as they were opened,
 * a sample of their present contents, and all those of the files that its parameters name. It is the same on every
 * machine that sees the same files. */
VXM_API vxm_status vxm_stamp_files(vxm_volume *volume, uint64_t *stamp);

#endif
