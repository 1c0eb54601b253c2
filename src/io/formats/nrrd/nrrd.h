/* What reading and writing NRRD share. */
#ifndef VXM_IO_FORMATS_NRRD_NRRD_H
#define VXM_IO_FORMATS_NRRD_NRRD_H

#include "io/formats/formats.h"
#include "io/tree.h"

/* The header's fields are children of the root, by their names in lower case and without spaces. Its keys are the
 * children of the one named VXM_NRRD_KEYS. */
#define VXM_NRRD_KEYS ":="

/* For each vxm_type, the names that it goes by, each followed by a comma. The first is written. */
const char *vxm_nrrd_type_names(vxm_type type);
/* Sets the dimensions, the voxel size, the placement and the time step. */
vxm_status vxm_nrrd_read_axes(vxm_array *array, const vxm_branch *header);
vxm_status vxm_nrrd_prepare(vxm_writer *writer);

#endif
