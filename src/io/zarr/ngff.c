/* OME-Zarr's metadata: reading versions up to 0.5, and writing 0.4, which the most programs open. */
#include "io/extras.h"
#include "io/zarr/zarr.h"

#include <math.h>
#include <string.h>

static const char letters[] = "xyzct";

static const json_t *ome_attributes(const vxm_zarr_node *group)
{
    const json_t *nested = json_object_get(group->attributes, "ome");
    return nested ? nested : group->attributes;
}

const json_t *vxm_ngff_image(const vxm_zarr_node *group)
{
    return json_array_get(json_object_get(ome_attributes(group), "multiscales"), 0);
}

void vxm_zarr_name_axes(vxm_array *array, const json_t *names)
{
    char axes[VXM_MAX_RANK + 1] = {0};
    for (size_t d = 0; d < json_array_size(names) && d < VXM_MAX_RANK; d++) {
        const json_t *axis = json_array_get(names, d);
        axes[d] = vxm_axis_named(json_is_string(axis) ? json_string_value(axis) : vxm_zarr_text(axis, "name"));
        if (axes[d] == '?')
            axes[d] = vxm_axis_named(vxm_zarr_text(axis, "type"));
    }
    vxm_array_name_axes(array, axes);
}

/* Applies an object's transformations, in order, to the place of voxel 0 and the step to the next. */
static void transform(const json_t *object, size_t d, double *origin, double *step)
{
    const json_t *list = json_object_get(object, "coordinateTransformations");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *scale = json_array_get(json_object_get(json_array_get(list, i), "scale"), d);
        const double factor = json_is_number(scale) ? json_number_value(scale) : 1;
        *step *= factor;
        *origin = *origin * factor +
                  json_number_value(json_array_get(json_object_get(json_array_get(list, i), "translation"), d));
    }
}

static void read_calibration(vxm_array *array, const json_t *image, const json_t *level)
{
    vxm_info *info = &array->info;
    double origins[3] = {0};
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const char *found = strchr(array->axes, letters[axis]);
        if (!found || axis == VXM_C)
            continue;
        const size_t d = (size_t)(found - array->axes);
        const char *unit_name = vxm_zarr_text(json_array_get(json_object_get(image, "axes"), d), "unit");
        const vxm_unit unit = vxm_unit_named(unit_name);
        double origin = 0;
        double step = 1;
        transform(level, d, &origin, &step);
        transform(image, d, &origin, &step);
        step = isfinite(step) ? fabs(step) : 0;
        info->unit = axis == VXM_X ? unit : info->unit;
        if (axis == VXM_T) {
            info->time_step = step * vxm_seconds_in(unit_name);
        } else if (!unit == !info->unit) {
            info->voxel_size[axis] = vxm_length_in(step, unit, info->unit);
            origins[axis] = vxm_length_in(origin, unit, info->unit);
        }
    }
    /* The standard demands a scale, so 1 with no unit is what writers put for "unknown". */
    if (!info->unit && info->voxel_size[VXM_X] == 1 && info->voxel_size[VXM_Y] == 1 &&
        (info->voxel_size[VXM_Z] == 1 || info->voxel_size[VXM_Z] == 0))
        memset(info->voxel_size, 0, sizeof info->voxel_size);
    if (origins[0] != 0 || origins[1] != 0 || origins[2] != 0)
        vxm_place_at(info, origins);
}

bool vxm_ngff_read(vxm_array *array, const vxm_zarr_node *group, const char *level_path)
{
    const json_t *image = vxm_ngff_image(group);
    const json_t *levels = json_object_get(image, "datasets");
    size_t level = 0;
    while (level < json_array_size(levels) &&
           strcmp(vxm_zarr_text(json_array_get(levels, level), "path"), level_path) != 0)
        level++;
    if (level == json_array_size(levels))
        return false;
    array->format = "OME-Zarr";
    vxm_zarr_name_axes(array, json_object_get(image, "axes"));
    read_calibration(array, image, json_array_get(levels, level));
    if (json_object_get(ome_attributes(group), "image-label"))
        array->info.kind = VXM_LABELS;
    for (int extra = 0; extra < (level == 0 ? VXM_EXTRAS : VXM_EXTRA_SFORM); extra++)
        vxm_array_note_extra(array, (vxm_extra)extra, vxm_zarr_text(group->attributes, vxm_extra_names[extra]));
    return true;
}

/* Takes over both; NULL if either is, or if memory runs out. */
static json_t *appended(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *describe_axes(const vxm_info *info)
{
    static const char *const units[] = {NULL,         "angstrom",   "nanometer", "micrometer",
                                        "millimeter", "centimeter", "meter",     "inch"};
    json_t *axes = json_array();
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        const char *type = axis == VXM_T ? "time" : axis == VXM_C ? "channel" : "space";
        const char *unit = axis <= VXM_Z && info->voxel_size[axis] > 0 ? units[info->unit]
                           : axis == VXM_T && info->time_step > 0      ? "second"
                                                                       : NULL;
        if (vxm_stores_axis(info, axis))
            axes = appended(axes, json_pack("{ss# ss ss*}", "name", &letters[axis], 1, "type", type, "unit", unit));
    }
    return axes;
}

/* A mean lies at the centre of the voxels that it comes from, and a label at the first of them. */
static json_t *describe_level(const vxm_info *info, const vxm_zarr_level *level, int number)
{
    double origin[3];
    json_t *scale = json_array();
    json_t *translation = json_array();
    vxm_origin_of(info, origin);
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        const double stated = axis <= VXM_Z ? info->voxel_size[axis] : axis == VXM_T ? info->time_step : 0;
        const double step = stated > 0 ? stated : 1;
        const double factor = axis <= VXM_Z ? (double)level->factor[axis] : 1;
        const double shift = info->kind == VXM_INTENSITIES ? (factor - 1) / 2 * step : 0;
        if (vxm_stores_axis(info, axis)) {
            scale = appended(scale, json_real(step * factor));
            translation = appended(translation, json_real(axis <= VXM_Z ? origin[axis] + shift : 0));
        }
    }
    return json_pack("{ss s[{ss so} {ss so}]}", "path", vxm_phrase_of("%d", number).text, "coordinateTransformations",
                     "type", "scale", "scale", scale, "type", "translation", "translation", translation);
}

json_t *vxm_ngff_describe(const vxm_writer *writer)
{
    const vxm_zarr_output *out = writer->state;
    const vxm_info *info = &writer->info;
    json_t *levels = json_array();
    for (int level = 0; level < out->level_count; level++)
        levels = appended(levels, describe_level(info, &out->levels[level], level));
    vxm_extras extras;
    json_t *all =
        json_pack("{s[{ss ss ss so so}]}", "multiscales", "version", "0.4", "name", "image", "type",
                  info->kind == VXM_INTENSITIES ? "mean" : "nearest", "axes", describe_axes(info), "datasets", levels);
    bool done =
        all && vxm_make_extras(writer->owner, info, writer->staged ? VXM_CARRIES_ATTACHMENTS : 0, &extras) == VXM_OK;
    for (int extra = 0; done && extra < VXM_EXTRAS; extra++)
        done = !extras.text[extra] ||
               json_object_set_new(all, vxm_extra_names[extra], json_string(extras.text[extra])) == 0;
    if (!done)
        json_decref(all);
    return done ? all : NULL;
}
