/* The phases and parameters of samples.cl. */
#ifndef VXM_OPS_FMRI_SAMPLES_LAYOUT_CL
#define VXM_OPS_FMRI_SAMPLES_LAYOUT_CL

#include "device/kernel.cl"

enum {
    SAMPLES_STANDARDISE, /* from a gathered series: each voxel's course with a mean of 0 and a variance of 1, and then a
                            1 */
    SAMPLES_MIX,         /* times the table's matrix */
    SAMPLES_BEND,        /* the hyperbolic tangent of that */
    SAMPLES_CROSS,       /* a plane for each chunk of voxels: row j has the first input's columns times column j of the
                            second, and one more row has their squares */
};
enum { SAMPLES_ROWS = 8, SAMPLES_CHUNK = 2048 };

typedef struct samples_params {
    int32_t phase;
    int32_t depth;             /* the input's columns that count */
    int32_t first, end, plane; /* the tile's rows, and its first plane */
} samples_params;

#endif
