/* Helpers for the formats that fill in an array. */
#include "io/array.h"

#include "base/os.h"

#include <inttypes.h>
#include <string.h>

void vxm_array_complain(const vxm_array *array, const char *format, ...)
{
    char text[VXM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vxm_os_format(text, sizeof text, format, arguments);
    va_end(arguments);
    vxm_record_error(array->runtime, VXM_ERROR_INPUT, "%s %s", array->path, text);
}

vxm_status vxm_copy_link(vxm_owner *owner, const vxm_file_link *link, const vxm_file_link **list)
{
    vxm_file_link *copy;
    VXM_NEW(owner, copy, 1);
    *copy = *link;
    copy->next = *list;
    *list = copy;
    if (link->path || link->chunks)
        VXM_TRY(vxm_own_text(owner, (char **)&copy->path, "%s", link->path ? link->path : link->chunks));
    copy->held = false;
    if (link->member)
        VXM_TRY(vxm_own_text(owner, (char **)&copy->member, "%s", link->member));
    return link->chunks ? vxm_own_text(owner, (char **)&copy->chunks, "%s", link->chunks) : VXM_OK;
}

vxm_status vxm_array_note_input(vxm_array *array, const char *path, const char *member)
{
    const vxm_path_facts facts = vxm_path_look(path);
    return vxm_copy_link(
        array->owner,
        &(vxm_file_link){facts.id, member, .stamp = facts.stamp, .path = facts.exists && !facts.folder ? path : NULL},
        &array->files);
}

vxm_status vxm_array_open_file(vxm_array *array, const char *path, vxm_file **file)
{
    VXM_TRY(vxm_file_open(array->owner, path, file));
    return vxm_array_note_input(array, path, NULL);
}

vxm_status vxm_array_note_extra(vxm_array *array, vxm_extra extra, const char *text)
{
    return *text ? vxm_own_text(array->owner, (char **)&array->extras.text[extra], "%s", text) : VXM_OK;
}

void vxm_array_add_dimension(vxm_array *array, char axis, int64_t size, int64_t chunk)
{
    array->axes[array->rank] = axis;
    array->shape[array->rank] = size;
    array->chunk[array->rank++] = chunk;
}

int vxm_array_dimension(const vxm_array *array, int axis)
{
    const char *found = strchr(array->axes, "xyzct"[axis]);
    return found ? (int)(found - array->axes) : -1;
}

int64_t vxm_array_side(const vxm_array *array, int axis)
{
    const int dimension = vxm_array_dimension(array, axis);
    return dimension < 0 ? 1 : array->shape[dimension];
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

char vxm_axis_named(const char *name)
{
    static const char *const names[] = {"x", "y", "z", "c", "t", "channel", "channels", "time", NULL};
    return "?xyzctcct"[vxm_find_name(name, names) + 1];
}

void vxm_array_name_axes(vxm_array *array, const char *axes)
{
    bool complete = strlen(axes) == (size_t)array->rank && !strchr(axes, '?');
    for (int d = 0; complete && d < array->rank; d++)
        complete = strchr(axes, axes[d]) == axes + d;
    if (!complete)
        return;
    memcpy(array->axes, axes, (size_t)array->rank);
    array->axes_guessed = false;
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

int64_t vxm_slab_position(const vxm_slab *slab, const int64_t *shape, int rank, int64_t index)
{
    int64_t position = 0;
    int64_t stride = 1;
    for (int d = rank - 1; d >= 0; d--) {
        position += (slab->first[d] + index % slab->count[d]) * stride;
        index /= slab->count[d];
        stride *= shape[d];
    }
    return position;
}

int vxm_lane_count(const vxm_runtime *runtime, int64_t workspace_limit, int64_t bytes)
{
    return (int)VXM_MAX(VXM_MIN(workspace_limit / bytes, runtime->threads), 1);
}
