/* Writing OME-Zarr's metadata, as version 0.4 has it. */
#include "io/attributes.h"
#include "io/formats/zarr/zarr.h"

#include <math.h>

static const char letters[] = "xyzct";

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
            axes =
                vxm_json_append(axes, json_pack("{ss# ss ss*}", "name", &letters[axis], 1, "type", type, "unit", unit));
    }
    return axes;
}

/* A mean lies at the centre of the voxels that it comes from, and a label at the first of them. */
static json_t *describe_level(const vxm_writer *writer, const vxm_zarr_level *level, int number)
{
    const vxm_info *info = &writer->info;
    double origin[3];
    json_t *scale = json_array();
    json_t *translation = json_array();
    bool translated = vxm_origin_of(info, origin) && vxm_info_placement(info);
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        const double stated = axis <= VXM_Z ? info->voxel_size[axis] : axis == VXM_T ? info->time_step : 0;
        const double step = stated > 0 ? stated : 1;
        const double factor = axis <= VXM_Z ? (double)level->factor[axis] : 1;
        const double shift = writer->options.sampled ? 0 : (factor - 1) / 2 * step;
        const double start = axis == VXM_T && stated > 0 ? vxm_metadata_of(info)->time_offset : 0;
        translated |= shift != 0;
        if (vxm_stores_axis(info, axis)) {
            scale = vxm_json_append(scale, json_real(step * factor));
            translation = vxm_json_append(translation, json_real(axis <= VXM_Z ? origin[axis] + shift : start));
        }
    }
    json_t *steps = json_pack("[{ss so}]", "type", "scale", "scale", scale);
    if (translated)
        steps = vxm_json_append(steps, json_pack("{ss sO}", "type", "translation", "translation", translation));
    json_decref(translation);
    return json_pack("{ss so}", "path", vxm_phrase_of("%d", number).text, "coordinateTransformations", steps);
}

/* NULL if there is none. */
static json_t *value_of(const vxm_attachment *at)
{
    return at && at->size ? json_loadb(at->bytes, (size_t)at->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
}

/* As it was read, if it still holds and is an object; otherwise empty. */
static json_t *earlier_object(const vxm_info *info, const char *key)
{
    json_t *earlier = value_of(vxm_find_attachment(info, vxm_format_zarr.name, key));
    if (json_is_object(earlier))
        return vxm_json_with(earlier, "version", json_string("0.4"));
    json_decref(earlier);
    return json_pack("{ss}", "version", "0.4");
}

/* The standard demands a window for display. Where none was read, it is the type's range. */
static json_t *describe_window(const vxm_info *info)
{
    const bool unit_range = vxm_type_is_float(info->type) || info->kind == VXM_MASK;
    const double values = ldexp(1, 8 * vxm_type_size(info->type));
    const double least = vxm_type_is_signed(info->type) && !unit_range ? -values / 2 : 0;
    const double most = unit_range ? 1 : least + values - 1;
    return json_pack("{sf sf sf sf}", "min", least, "max", most, "start", least, "end", most);
}

static json_t *describe_channel(const vxm_info *info, const vxm_channel *channel, json_t *earlier)
{
    json_t *json = json_is_object(earlier) ? json_incref(earlier) : json_pack("{sb}", "active", true);
    if (channel->name)
        json = vxm_json_with(json, "label", json_string_nocheck(channel->name));
    if (!json_object_get(json, "window"))
        json = vxm_json_with(json, "window", describe_window(info));
    return vxm_json_with(json, "color",
                         json_string(vxm_phrase_of("%06X", channel->colour ? channel->colour : 0xffffff).text));
}

static json_t *describe_channels(const vxm_info *info)
{
    const vxm_metadata *metadata = vxm_metadata_of(info);
    json_t *omero = earlier_object(info, "omero");
    json_t *view = json_object_get(omero, "rdefs");
    json_t *list = json_array();
    for (int64_t i = 0; i < metadata->channel_count; i++) {
        json_t *earlier = json_array_get(json_object_get(omero, "channels"), (size_t)i);
        list = vxm_json_append(list, describe_channel(info, &metadata->channels[i], earlier));
    }
    if (json_integer_value(json_object_get(view, "defaultZ")) >= info->size[VXM_Z])
        json_object_del(view, "defaultZ");
    if (json_integer_value(json_object_get(view, "defaultT")) >= info->size[VXM_T])
        json_object_del(view, "defaultT");
    return vxm_json_with(omero, "channels", list);
}

/* What other programs read, beyond the grid. */
static json_t *with_metadata(json_t *all, const vxm_info *info)
{
    const vxm_metadata *metadata = vxm_metadata_of(info);
    for (const vxm_attachment *at = metadata->attachments; at; at = at->next) {
        const char *name = vxm_kept_attribute(info, at, vxm_format_zarr.name, VXM_ZARR_ATTRIBUTE);
        if (name)
            all = vxm_json_with(all, name, value_of(at));
    }
    if (metadata->channel_count)
        all = vxm_json_with(all, "omero", describe_channels(info));
    if (info->kind != VXM_LABELS)
        return all;
    json_t *labels = earlier_object(info, "image-label");
    json_object_del(labels, "source"); /* a path from where the labels lay */
    return vxm_json_with(all, "image-label", labels);
}

static unsigned what_is_said(const vxm_writer *writer)
{
    const vxm_metadata *metadata = vxm_metadata_of(&writer->info);
    unsigned says = writer->staged ? VXM_CARRIES_ATTACHMENTS : VXM_SAYS_CHANNELS;
    for (int64_t i = 0; i < metadata->channel_count; i++) {
        const vxm_channel *at = &metadata->channels[i];
        if (at->excitation != 0 || at->emission != 0 || at->colour == 0xffffff)
            says &= ~(unsigned)VXM_SAYS_CHANNELS;
    }
    /* An axis of unknown size is the one without a unit. */
    return says | (writer->info.unit && writer->info.voxel_size[VXM_X] > 0 ? VXM_SAYS_UNKNOWN_SIZE : 0);
}

json_t *vxm_ngff_describe(const vxm_writer *writer)
{
    const vxm_zarr_output *out = writer->state;
    const vxm_info *info = &writer->info;
    vxm_extras extras;
    if (vxm_make_extras(writer->owner, info, what_is_said(writer), &extras) != VXM_OK)
        return NULL;
    json_t *levels = json_array();
    for (int level = 0; level < out->level_count; level++)
        levels = vxm_json_append(levels, describe_level(writer, &out->levels[level], level));
    json_t *name = writer->staged ? NULL : value_of(vxm_find_attachment(info, vxm_format_zarr.name, "name"));
    json_t *all = json_pack("{s[{ss so ss s{ss} so so}]}", "multiscales", "version", "0.4", "name",
                            name ? name : json_string("image"), "type", writer->options.sampled ? "nearest" : "mean",
                            "metadata", "method", "voxmill", "axes", describe_axes(info), "datasets", levels);
    if (!writer->staged)
        all = with_metadata(all, info);
    for (int extra = 0; extra < VXM_EXTRAS; extra++) {
        if (extras.text[extra])
            all = vxm_json_with(all, vxm_extra_names[extra], json_string(extras.text[extra]));
    }
    return all;
}
