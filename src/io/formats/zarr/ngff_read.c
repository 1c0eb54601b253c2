/* Reading OME-Zarr's metadata, of versions up to 0.5, and keeping a node's other attributes. */
#include "io/attributes.h"
#include "io/formats/zarr/zarr.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const json_t *ome_attributes(const vxm_zarr_node *group)
{
    const json_t *nested = json_object_get(group->attributes, "ome");
    return nested ? nested : group->attributes;
}

const json_t *vxm_ngff_image(const vxm_zarr_node *group)
{
    return json_array_get(json_object_get(ome_attributes(group), "multiscales"), 0);
}

/* Applies an object's transformations, in order. True if one of them is a translation. */
static bool transform(const json_t *object, size_t d, vxm_axis_scale *scale)
{
    const json_t *list = json_object_get(object, "coordinateTransformations");
    bool translated = false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *stated = json_array_get(json_object_get(json_array_get(list, i), "scale"), d);
        const json_t *shift = json_array_get(json_object_get(json_array_get(list, i), "translation"), d);
        const double factor = json_is_number(stated) ? json_number_value(stated) : 1;
        scale->step *= factor;
        scale->origin = scale->origin * factor + json_number_value(shift);
        translated |= json_is_number(shift);
    }
    return translated;
}

/* Release 0.1.0 stated a translation for every image, and voxmill_sform too for those that had a placement. */
static bool always_translates(const json_t *image)
{
    const char *type = vxm_zarr_text(image, "type");
    return json_object_size(image) == 5 && strcmp(vxm_zarr_text(image, "version"), "0.4") == 0 &&
           strcmp(vxm_zarr_text(image, "name"), "image") == 0 &&
           (strcmp(type, "mean") == 0 || strcmp(type, "nearest") == 0);
}

/* True if the level is placed. */
static bool read_scales(const vxm_array *array, const json_t *image, size_t index, vxm_axis_scale scales[VXM_AXES])
{
    const json_t *level = json_array_get(json_object_get(image, "datasets"), index);
    bool placed = false;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const int d = vxm_array_dimension(array, axis);
        vxm_axis_scale *scale = &scales[axis];
        *scale = (vxm_axis_scale){.step = d >= 0};
        if (d < 0)
            continue;
        const json_t *about = json_array_get(json_object_get(image, "axes"), (size_t)d);
        scale->unit = vxm_phrase_of("%s", vxm_zarr_text(about, "unit"));
        bool translated = transform(level, (size_t)d, scale);
        translated |= transform(image, (size_t)d, scale);
        if (axis <= VXM_Z)
            placed |= (translated && !always_translates(image)) || scale->origin != 0 || scale->step < 0;
    }
    return placed;
}

/* Takes the info from the first level's grid to another's, so that all levels have one orientation. */
static void move_to_level(vxm_info *info, const vxm_axis_scale *first, const vxm_axis_scale *level, bool placed)
{
    const bool calibrated = info->voxel_size[VXM_X] > 0;
    if (placed && !vxm_info_placement(info))
        vxm_place_at(info, (double[3]){0});
    for (int axis = 0; axis < 3; axis++) {
        const double factor = level[axis].step / first[axis].step;
        const double shift = (level[axis].origin - first[axis].origin) / first[axis].step;
        if (!isnormal(factor) || !isfinite(shift))
            continue;
        info->voxel_size[axis] = fabs(factor) * (calibrated ? info->voxel_size[axis] : 1);
        for (int i = 0; i < 2 * 3; i++) {
            double *row = info->placement[i / 3].matrix[i % 3];
            row[3] += row[axis] * shift;
            row[axis] *= factor;
        }
    }
    if (isnormal(level[VXM_T].step / first[VXM_T].step))
        info->time_step *= fabs(level[VXM_T].step / first[VXM_T].step);
}

static vxm_status read_geometry(vxm_array *array, const vxm_zarr_node *group, size_t index)
{
    vxm_axis_scale first[VXM_AXES];
    vxm_axis_scale level[VXM_AXES];
    vxm_extras extras = {{0}};
    VXM_TRY(vxm_calibrate(array, first, read_scales(array, vxm_ngff_image(group), 0, first)));
    for (int extra = 0; extra < VXM_EXTRA_METADATA; extra++)
        extras.text[extra] = json_string_value(json_object_get(group->attributes, vxm_extra_names[extra]));
    VXM_TRY(vxm_apply_extras(array->owner, &extras, &array->info));
    if (index > 0)
        move_to_level(&array->info, first, level, read_scales(array, vxm_ngff_image(group), index, level));
    return VXM_OK;
}

/* Under the name of the key, unless it is absent. */
static vxm_status attach_value(vxm_array *array, vxm_owner *owner, const json_t *object, const char *key,
                               unsigned voided_by)
{
    const char *text;
    vxm_metadata *metadata;
    if (!json_object_get(object, key))
        return VXM_OK;
    VXM_TRY(vxm_json_line(owner, json_object_get(object, key), &text));
    if (!vxm_may_attach(array, (int64_t)strlen(text), key))
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    return vxm_attach(
        array->owner, metadata,
        &(vxm_attachment){vxm_format_zarr.name, key, text, (int64_t)strlen(text), .voided_by = voided_by});
}

vxm_status vxm_zarr_keep_attributes(vxm_array *array, vxm_owner *owner, const vxm_zarr_node *node, unsigned changes)
{
    static const char *const of_the_store[] = {"multiscales", "omero", "ome",      "image-label",           "labels",
                                               "plate",       "well",  "_creator", "bioformats2raw.layout", NULL};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)node->attributes, key, value) {
        const char *text;
        if (vxm_find_name(key, of_the_store) >= 0)
            continue;
        VXM_TRY(vxm_json_line(owner, value, &text));
        const vxm_attachment attribute = {vxm_format_zarr.name, key, text, .size = (int64_t)strlen(text)};
        VXM_TRY(vxm_keep_attribute(array, VXM_ZARR_ATTRIBUTE, attribute, value));
    }
    return vxm_close_attributes(array, changes);
}

/* A colour must be stated, and white is what writers put for none. */
static vxm_status read_channels(vxm_array *array, const json_t *list)
{
    const int64_t count = (int64_t)json_array_size(list);
    vxm_metadata *metadata;
    vxm_channel *channels;
    if (count == 0)
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    VXM_NEW(array->owner, channels, count);
    metadata->channels = channels;
    metadata->channel_count = count;
    for (int64_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, (size_t)i);
        const char *label = vxm_zarr_text(item, "label");
        const char *colour = vxm_zarr_text(item, "color");
        const unsigned long bits = strtoul(vxm_phrase_of("%.6s", colour + (*colour == '#')).text, NULL, 16);
        VXM_TRY(vxm_field_text(array->owner, label, strlen(label), &channels[i].name));
        channels[i].colour = bits < 0xffffff ? (uint32_t)bits : 0;
        channels[i].emission = fmax(json_number_value(json_object_get(item, "emissionWave")), 0);
    }
    return VXM_OK;
}

vxm_status vxm_ngff_read(vxm_array *array, vxm_owner *owner, const vxm_zarr_node *group, const char *level_path,
                         bool *found)
{
    const json_t *ome = ome_attributes(group);
    const json_t *image = vxm_ngff_image(group);
    const json_t *levels = json_object_get(image, "datasets");
    size_t level = 0;
    while (level < json_array_size(levels) &&
           strcmp(vxm_zarr_text(json_array_get(levels, level), "path"), level_path) != 0)
        level++;
    *found = level < json_array_size(levels);
    if (!*found)
        return VXM_OK;
    array->format = "OME-Zarr";
    vxm_name_axes_by_list(array, json_object_get(image, "axes"));
    if (json_object_get(ome, "image-label"))
        array->info.kind = VXM_LABELS;
    VXM_TRY(read_geometry(array, group, level));
    VXM_TRY(vxm_zarr_keep_attributes(array, owner, group, level > 0 ? VXM_NEW_GRID | VXM_NEW_VALUES : 0));
    if (strcmp(vxm_zarr_text(image, "name"), "image") != 0)
        VXM_TRY(attach_value(array, owner, image, "name", VXM_NEW_QUANTITY));
    VXM_TRY(attach_value(array, owner, ome, "omero", VXM_NEW_VALUES | VXM_NEW_QUANTITY | VXM_NEW_CHANNELS));
    VXM_TRY(attach_value(array, owner, ome, "image-label", VXM_NEW_VALUES | VXM_NEW_QUANTITY));
    VXM_TRY(read_channels(array, json_object_get(json_object_get(ome, "omero"), "channels")));
    return vxm_array_note_extra(array, VXM_EXTRA_METADATA,
                                vxm_zarr_text(group->attributes, vxm_extra_names[VXM_EXTRA_METADATA]));
}
