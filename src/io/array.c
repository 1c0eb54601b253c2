/* Helpers for the formats that fill in an array. */
#include "io/array.h"

#include <inttypes.h>
#include <string.h>

vxm_status vxm_array_open_file(vxm_array *array, const char *path, vxm_file **file)
{
    vxm_file_link *link;
    VXM_TRY(vxm_file_open(array->owner, path, file));
    VXM_NEW(array->owner, link, 1);
    *link = (vxm_file_link){vxm_path_look(path).id, array->files};
    array->files = link;
    return VXM_OK;
}

void vxm_array_add_dimension(vxm_array *array, char axis, int64_t size, int64_t chunk)
{
    array->axes[array->rank] = axis;
    array->shape[array->rank] = size;
    array->chunk[array->rank++] = chunk;
}

vxm_status vxm_array_guess_axes(vxm_array *array)
{
    if (array->rank < 1 || array->rank > VXM_AXES)
        return VXM_BAD_FILE(array, "has %d dimensions, but an image has 1 to 5", array->rank);
    for (int d = 0; d < array->rank; d++)
        array->axes[array->column_major ? array->rank - 1 - d : d] = "tczyx"[VXM_AXES - array->rank + d];
    array->axes_guessed = array->rank == 4;
    return VXM_OK;
}

vxm_status vxm_array_bytes(const vxm_array *array, int value_bytes, int64_t *bytes)
{
    double values = 1;
    for (int d = 0; d < array->rank; d++) {
        if (array->shape[d] < 1)
            return VXM_BAD_FILE(array, "holds no voxels: it states a dimension of %" PRId64, array->shape[d]);
        values *= (double)array->shape[d];
    }
    if (values > VXM_MAX_VOXELS)
        return VXM_BAD_FILE(array, "states %.3g voxels, past the limit of 2^53; its header is probably damaged",
                            values);
    *bytes = (int64_t)values * value_bytes;
    return VXM_OK;
}

int64_t vxm_slab_values(const vxm_slab *slab, int rank)
{
    int64_t values = 1;
    for (int d = 0; d < rank; d++)
        values *= slab->count[d];
    return values;
}
