/* An array of evenly spaced planes, each the linear mix of the two nearest of an uneven stack. */
#include "io/formats/dicom/checks.h"

#include "base/convert.h"

#include <math.h>

enum { MOST_GROWTH = 4 };

typedef struct uneven {
    vxm_array stored;
    int dimension; /* of z */
    const double *heights;
    int64_t count;
} uneven;

static vxm_status read_plane(uneven *stack, vxm_slab slab, int64_t z, void *buffer, double *values)
{
    slab.first[stack->dimension] = z;
    slab.count[stack->dimension] = 1;
    VXM_TRY(stack->stored.read(&stack->stored, &slab, buffer));
    vxm_to_doubles(vxm_slab_values(&slab, stack->stored.rank), stack->stored.info.type, buffer, values);
    return VXM_OK;
}

static vxm_status mix_planes(const vxm_array *array, const vxm_slab *slab, vxm_owner *owner, float *to)
{
    uneven *stack = array->state;
    const int d = stack->dimension;
    const int64_t pixels = vxm_slab_values(slab, array->rank) / slab->count[d];
    const double *heights = stack->heights;
    double *buffer, *below, *above;
    VXM_NEW(owner, buffer, pixels);
    VXM_NEW(owner, below, pixels);
    VXM_NEW(owner, above, pixels);
    for (int64_t z = slab->first[d], lower = 0; z < slab->first[d] + slab->count[d]; z++, to += pixels) {
        const double height = heights[stack->count - 1] * (double)z / (double)(array->shape[d] - 1);
        const int64_t before = lower;
        while (lower < stack->count - 2 && heights[lower + 1] <= height)
            lower++;
        if (z == slab->first[d] || lower != before) {
            VXM_TRY(read_plane(stack, *slab, lower, buffer, below));
            VXM_TRY(read_plane(stack, *slab, lower + 1, buffer, above));
        }
        const double weight = (height - heights[lower]) / (heights[lower + 1] - heights[lower]);
        for (int64_t i = 0; i < pixels; i++)
            to[i] = (float)(below[i] + weight * (above[i] - below[i]));
    }
    return VXM_OK;
}

static vxm_status read_slab(vxm_array *array, const vxm_slab *slab, void *to)
{
    vxm_owner owner = {.runtime = array->runtime};
    const vxm_status status = mix_planes(array, slab, &owner, to);
    vxm_empty(&owner);
    return status;
}

/* The new step is about the smallest of the old. */
vxm_status vxm_dicom_interpolate(vxm_array *array, const double *heights)
{
    const int64_t count = vxm_array_side(array, VXM_Z),
                  pixels = vxm_array_side(array, VXM_X) * vxm_array_side(array, VXM_Y);
    int64_t values;
    uneven *stack;
    VXM_TRY(vxm_array_bytes(array, 1, &values));
    if (values != count * pixels)
        return vxm_refuse_variant(array, "unevenly spaced slices in colour or in several volumes");
    VXM_NEW(array->owner, stack, 1);
    *stack = (uneven){*array, vxm_array_dimension(array, VXM_Z), heights, count};
    double least = INFINITY;
    for (int64_t i = 1; i < count; i++)
        least = fmin(least, heights[i] - heights[i - 1]);
    array->shape[stack->dimension] = llround(fmin(heights[count - 1] / least + 1, MOST_GROWTH * (double)count));
    array->info.type = VXM_FLOAT32;
    array->access.workspace_bytes += 4 * pixels * (int64_t)sizeof(double);
    array->access.concurrent = false;
    array->read = read_slab;
    array->verify = NULL;
    array->state = stack;
    return VXM_OK;
}
