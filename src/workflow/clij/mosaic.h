/* Macros fill a stack plane by plane. As steps, each paste would pass over all of it; a mosaic is a source that holds
 * the patches, and lays them over zeros as it is read. It never changes, and shares its patches with later ones. */
#ifndef VXM_WORKFLOW_CLIJ_MOSAIC_H
#define VXM_WORKFLOW_CLIJ_MOSAIC_H

#include "api/context.h"

/* Zeros, of the image's size and type. */
vxm_status vxm_blank_mosaic(const vxm_volume *like, vxm_volume **result);
/* Computes the patch, which has the image's type. The result is NULL where a step serves better: if the patch is much
 * of the image, or memory is short. */
vxm_status vxm_add_to_mosaic(vxm_volume *image, vxm_volume *patch, const int64_t at[VXM_AXES], vxm_volume **result);

#endif
