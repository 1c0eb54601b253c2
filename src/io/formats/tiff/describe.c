/* The description of a .tif: ImageJ's lines, or tifffile's JSON for values that ImageJ would misread. */
#include "io/formats/tiff/describe.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

enum { MOST_KEYS = 6 + VXM_EXTRAS };

/* The geometry and the extras, which both forms state under the same names. */
typedef struct keys {
    int count;
    const char *name[MOST_KEYS];
    const char *text[MOST_KEYS]; /* NULL for a number */
    double number[MOST_KEYS];
} keys;

/* It takes bytes as unsigned, and turns 32-bit integers into floats by way of signed ones, which only small numbers
 * such as labels survive. It refuses the other types. */
bool vxm_imagej_reads(const vxm_info *info)
{
    const bool wide = info->type == VXM_UINT32 || info->type == VXM_INT32;
    return wide ? info->kind != VXM_INTENSITIES : info->type <= VXM_FLOAT32 && info->type != VXM_INT8;
}

static void add_key(keys *list, const char *name, const char *text, double number)
{
    list->name[list->count] = name;
    list->text[list->count] = text;
    list->number[list->count++] = number;
}

static vxm_status list_keys(const vxm_writer *writer, keys *list)
{
    static const char *const origins[] = {"xorigin", "yorigin", "zorigin"};
    const vxm_info *info = &writer->info;
    double origin[3];
    vxm_extras extras;
    if (info->unit)
        add_key(list, "unit", info->unit == VXM_MICROMETRE ? "micron" : vxm_unit_names[info->unit], 0);
    if (info->voxel_size[VXM_Z] > 0)
        add_key(list, "spacing", NULL, info->voxel_size[VXM_Z]);
    if (info->time_step > 0)
        add_key(list, "finterval", NULL, info->time_step);
    const bool upright = vxm_origin_of(info, origin) && vxm_info_placement(info);
    for (int axis = 0; axis < 3 && upright; axis++)
        add_key(list, origins[axis], NULL,
                0 - origin[axis] / (info->voxel_size[axis] > 0 ? info->voxel_size[axis] : 1));
    VXM_TRY(vxm_make_extras(writer->owner, info, VXM_SAYS_DESCRIPTION | (upright ? VXM_SAYS_ORIGIN : 0), &extras));
    for (int extra = 0; extra < VXM_EXTRAS; extra++) {
        if (extras.text[extra])
            add_key(list, vxm_extra_names[extra], extras.text[extra], 0);
    }
    return VXM_OK;
}

vxm_status vxm_imagej_describe(const vxm_writer *writer, const vxm_tiff_notes *notes, char **description)
{
#define ADD(...) vxm_append(*description, size, __VA_ARGS__)
    static const char *const counts[] = {[VXM_Z] = "slices", [VXM_C] = "channels", [VXM_T] = "frames"};
    const vxm_info *info = &writer->info;
    keys list = {0};
    size_t size = 1024;
    VXM_TRY(list_keys(writer, &list));
    for (int i = 0; i < list.count; i++)
        size += list.text[i] ? strlen(list.text[i]) : 0;
    VXM_NEW(writer->owner, *description, (int64_t)size);
    ADD("ImageJ=1.11a\nimages=%" PRId64 "\n", info->size[VXM_Z] * vxm_info_frames(info));
    for (int axis = VXM_Z; axis <= VXM_T; axis++) {
        if (info->size[axis] > 1)
            ADD("%s=%" PRId64 "\n", counts[axis], info->size[axis]);
    }
    if (vxm_info_frames(info) > 1)
        ADD("hyperstack=true\nmode=%s\n", notes->has_colours ? "composite" : "grayscale");
    if (info->kind == VXM_MASK)
        ADD("min=0\nmax=1\n"); /* or it opens black */
    for (int i = 0; i < list.count; i++) {
        if (list.text[i])
            ADD("%s=%s\n", list.name[i], list.text[i]);
        else
            ADD("%s=%.15g\n", list.name[i], list.number[i]);
    }
    ADD("loop=false\n");
    return VXM_OK;
}

/* NULL if memory runs out. */
static json_t *shaped_json(const vxm_info *info, const keys *list)
{
    const char *description = vxm_metadata_of(info)->description;
    json_t *shape = json_array();
    char axes[VXM_AXES + 1] = "";
    int failed = 0;
    for (int d = 0; d < VXM_AXES; d++) {
        const int axis = (int[]){VXM_T, VXM_Z, VXM_C, VXM_Y, VXM_X}[d];
        if (axis > VXM_Y && info->size[axis] == 1)
            continue;
        failed |= json_array_append_new(shape, json_integer(info->size[axis]));
        axes[strlen(axes)] = "XYZCT"[axis];
    }
    json_t *json = json_object();
    failed |= json_object_set_new(json, "shape", shape);
    failed |= json_object_set_new(json, "axes", json_string(axes));
    if (description)
        failed |= json_object_set_new(json, "description", json_string_nocheck(description));
    for (int i = 0; i < list->count; i++)
        failed |= json_object_set_new(json, list->name[i],
                                      list->text[i] ? json_string(list->text[i]) : json_real(list->number[i]));
    if (failed)
        json_decref(json);
    return failed ? NULL : json;
}

vxm_status vxm_shaped_describe(const vxm_writer *writer, char **description)
{
    keys list = {0};
    VXM_TRY(list_keys(writer, &list));
    json_t *json = shaped_json(&writer->info, &list);
    const size_t length = json_dumpb(json, NULL, 0, JSON_ENSURE_ASCII);
    *description = vxm_allocate(writer->owner, (int64_t)length + 1, 1);
    const bool made = length && *description && json_dumpb(json, *description, length, JSON_ENSURE_ASCII) == length;
    json_decref(json);
    return made ? VXM_OK
                : VXM_FAIL(writer->runtime, VXM_ERROR_SPACE, "out of memory while describing %s", writer->path);
}
