/* Conversion of values between all types, on the host. Kernels convert among their own types in the same way. */
#ifndef VXM_BASE_CONVERT_H
#define VXM_BASE_CONVERT_H

#include "base/runtime.h"

/* What a conversion did to the values. */
typedef struct vxm_losses {
    int64_t clipped;      /* outside the new type's range */
    int64_t not_a_number; /* NaN that became 0 */
    double largest;       /* magnitude of the inputs; the device only tells 0 from more */
    bool has_values;      /* some output is not 0 */
} vxm_losses;

void vxm_add_losses(vxm_losses *total, const vxm_losses *more);

/* Rounds to nearest, ties to even, and saturates. Adds to `losses`. Runs in parallel. */
vxm_status vxm_convert(vxm_runtime *runtime, int64_t count, vxm_type from_type, const void *from, vxm_type to_type,
                       void *to, vxm_losses *losses);
/* Exact, but for 64-bit integers past 2^53. */
void vxm_to_doubles(int64_t count, vxm_type type, const void *from, double *to);
void vxm_swap_bytes(int64_t count, int value_bytes, void *values);

#endif
