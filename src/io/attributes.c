/* Keeping the attributes of HDF5 and Zarr. Nothing says what one means, so its name and shape tell which changes make
 * it untrue: a size or an offset goes with the grid, a maximum with the values, and a sample's name stays. */
#include "io/attributes.h"

#include <ctype.h>
#include <string.h>

/* An attachment of no format, which holds the voxel size and unit that the attributes were read with. */
#define CALIBRATION "calibration"

/* Words end at anything but a letter, and where a capital follows a small letter. */
static bool has_word(const char *name, const char *const *words)
{
    const unsigned char *at = (const unsigned char *)name;
    while (*at) {
        int length = 0;
        while (isalpha(at[length]) && !(length > 0 && isupper(at[length]) && islower(at[length - 1])))
            length++;
        if (vxm_find_name(vxm_phrase_of("%.*s", length, (const char *)at).text, words) >= 0)
            return true;
        at += VXM_MAX(length, 1);
    }
    return false;
}

static unsigned changes_that_void(const char *name, const json_t *value)
{
    static const char *const of_meaning[] = {"scale_factor",  "add_offset",  "unit",  "units",          "long_name",
                                             "standard_name", "description", "title", "interpretation", NULL};
    static const char *const of_values[] = {"min", "max", "minimum", "maximum",   "mean",   "median",
                                            "std", "sum", "range",   "histogram", "fill",   "hash",
                                            "md",  "sha", "dtype",   "checksum",  "drange", NULL};
    static const char *const of_grid[] = {
        "resolution", "offset", "origin",     "spacing",     "voxel",     "pixel",  "size",
        "shape",      "scale",  "step",       "translation", "transform", "affine", "matrix",
        "dim",        "dims",   "dimensions", "axis",        "axes",      "extent", "bbox",
        "bounds",     "roi",    "position",   "factors",     "apix",      "width",  "height",
        "depth",      "chunks", "thickness",  "orientation", "direction", "center", "centre",
        "dx",         "dy",     "dz",         "x",           "y",         "z",      NULL};
    static const char *const of_channels[] = {"channel", "channels", "wavelength", "wavelengths", NULL};
    static const char *const of_times[] = {"frames", "times", "timestamps", "interval", "dt", NULL};
    const json_t *first = json_is_array(value) ? json_array_get(value, 0) : value;
    vxm_unit unit;
    if (has_word(name, (const char *const[]){"unit", "units", NULL}) && json_is_string(first) &&
        vxm_length_unit(json_string_value(first), &unit, &(double){0}))
        return VXM_NEW_GRID;
    if (vxm_find_name(name, of_meaning) >= 0)
        return VXM_NEW_QUANTITY;
    if (has_word(name, of_values))
        return VXM_NEW_VALUES | VXM_NEW_QUANTITY | VXM_NEW_LAYOUT;
    unsigned changes = has_word(name, of_grid) ? VXM_NEW_LAYOUT : 0;
    changes |= has_word(name, of_channels) ? VXM_NEW_CHANNELS : 0;
    changes |= has_word(name, of_times) ? VXM_NEW_TIMES | VXM_NEW_PLANES : 0;
    /* A list may have an entry for each plane, channel or time point. */
    return changes | (json_array_size(value) > 1 ? VXM_NEW_PLANES | VXM_NEW_CHANNELS | VXM_NEW_TIMES : 0);
}

vxm_status vxm_keep_attribute(vxm_array *array, const char *prefix, vxm_attachment attribute, const json_t *value)
{
    static const char *const restated[] = {"axes",       "axis_names",      "axistags",          "axis_units",
                                           "voxel_size", "element_size_um", "_ARRAY_DIMENSIONS", "DIMENSION_LABELS",
                                           NULL};
    vxm_metadata *metadata;
    char *name;
    if (vxm_find_name(attribute.name, restated) >= 0 || strncmp(attribute.name, "voxmill_", 8) == 0 ||
        !vxm_may_attach(array, attribute.size, attribute.name))
        return VXM_OK;
    attribute.voided_by = changes_that_void(attribute.name, value);
    VXM_TRY(vxm_field_text(array->owner, attribute.name, strlen(attribute.name), &attribute.name));
    VXM_TRY(vxm_own_text(array->owner, &name, "%s%s", prefix, attribute.name ? attribute.name : "?"));
    attribute.name = name;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    return vxm_attach(array->owner, metadata, &attribute);
}

static vxm_phrase calibration_text(const vxm_info *info)
{
    return vxm_phrase_of("%.6g,%.6g,%.6g%s", info->voxel_size[VXM_X], info->voxel_size[VXM_Y], info->voxel_size[VXM_Z],
                         vxm_unit_names[info->unit]);
}

static bool is_stored_as_written(const vxm_array *array)
{
    const char *rest = "tczyx";
    for (int d = 0; rest && d < array->rank; d++)
        rest = strchr(rest, array->axes[d]);
    return rest && !array->options->axes;
}

vxm_status vxm_close_attributes(vxm_array *array, unsigned changes)
{
    const vxm_phrase text = calibration_text(&array->info);
    vxm_metadata *metadata;
    if (!vxm_metadata_of(&array->info)->attachments)
        return VXM_OK;
    VXM_TRY(vxm_void_metadata(array->owner, &array->info, changes | (is_stored_as_written(array) ? 0 : VXM_NEW_GRID)));
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    return vxm_attach(array->owner, metadata,
                      &(vxm_attachment){"", CALIBRATION, text.text, (int64_t)strlen(text.text), .voided_by = 0});
}

/* An option can replace the voxel size while every voxel stays where it is. */
const char *vxm_kept_attribute(const vxm_info *info, const vxm_attachment *at, const char *format, const char *prefix)
{
    const vxm_phrase text = calibration_text(info);
    vxm_phrase then = {{0}};
    if (strcmp(at->format, format) != 0 || strncmp(at->name, prefix, strlen(prefix)) != 0)
        return NULL;
    vxm_copy_attachment(info, "", CALIBRATION, then.text, strlen(text.text));
    return at->voided_by & VXM_NEW_GRID && strcmp(then.text, text.text) != 0 ? NULL : at->name + strlen(prefix);
}

vxm_status vxm_json_line(vxm_owner *owner, const json_t *json, const char **text)
{
    enum { FLAGS = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY };
    const size_t length = json ? json_dumpb(json, NULL, 0, FLAGS) : 0;
    char *made;
    VXM_NEW(owner, made, (int64_t)length + 1);
    *text = made;
    if (length == 0 || json_dumpb(json, made, length, FLAGS) != length)
        return VXM_FAIL(owner->runtime, VXM_ERROR_SPACE,
                        "there is no memory for the image's metadata. Close other programs");
    return VXM_OK;
}
