/* The 17 automatic thresholds of ImageJ, with its conventions for rounding, ties and ends. */
#ifndef VXM_OPS_MASK_IMAGEJ_METHODS_H
#define VXM_OPS_MASK_IMAGEJ_METHODS_H

#include <stdint.h>

enum { VXM_IMAGEJ_BINS = 256 };
/* clang-format off */
#define VXM_IMAGEJ_METHOD_NAMES \
    "imagej-default", "huang", "intermodes", "imagej-isodata", "ij-isodata", "imagej-li", "max-entropy", "imagej-mean", \
    "min-error", "minimum", "moments", "imagej-otsu", "percentile", "renyi-entropy", "shanbhag", "imagej-triangle", "imagej-yen"
/* clang-format on */

/* The last bin of the background, or -1 if the method finds none. At least two bins must hold voxels. */
int vxm_imagej_threshold(int method, const int64_t counts[VXM_IMAGEJ_BINS]);

#endif
