/* The JSON file that BIDS keeps beside a NIfTI image. */
#ifndef VXM_OPS_RECONSTRUCT_SIDECAR_H
#define VXM_OPS_RECONSTRUCT_SIDECAR_H

#include "base/memory.h"

/* SliceThickness in mm, which must lie from `least` to `most`; 0 if there is no sidecar, or it states none. */
vxm_status vxm_sidecar_thickness(vxm_owner *owner, const char *image, double least, double most, double *thickness);

#endif
