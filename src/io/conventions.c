/* Axes and calibration in attributes, for which there is no standard: the conventions of ilastik, Fiji's HDF5 plugin,
 * xarray, CREMI and funlib, OpenOrganelle and EMAN2. */
#include "io/attributes.h"

#include <math.h>
#include <string.h>
#include <strings.h>

static void place(vxm_info *info, const vxm_axis_scale *scales, const double origin[3])
{
    vxm_place_at(info, origin);
    for (int axis = 0; axis < 3; axis++) {
        if (scales[axis].step < 0) {
            info->placement[0].matrix[axis][axis] *= -1;
            info->origin_only = false;
        }
    }
}

static vxm_status calibrate_time(vxm_array *array, const vxm_axis_scale *scale)
{
    const double seconds = vxm_seconds_in(scale->unit.text);
    vxm_metadata *metadata;
    if (seconds > 0 && isfinite(scale->step * seconds))
        array->info.time_step = fabs(scale->step) * seconds;
    if (!isnormal(scale->origin * seconds))
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    metadata->time_offset = scale->origin * seconds;
    return VXM_OK;
}

/* The unit is that of x. An axis whose own cannot be stated in it has no known size, and its origin counts voxels. */
vxm_status vxm_calibrate(vxm_array *array, const vxm_axis_scale scales[VXM_AXES], bool placed)
{
    static const char *const no_units[] = {"", "pixel", "pixels", "px", "voxel", "voxels", NULL};
    vxm_info *info = &array->info;
    const char *unit_of_x = scales[VXM_X].unit.text;
    double origin[3] = {0};
    double factor;
    if (!vxm_length_unit(unit_of_x, &info->unit, &factor) && vxm_find_name(unit_of_x, no_units) < 0)
        VXM_FILE_NOTICE(array, VXM_WARNING,
                        "%s states its voxel size in '%.40s', which is no unit that voxmill knows; --voxel-size can "
                        "state one",
                        array->path, unit_of_x);
    for (int axis = 0; axis < 3; axis++) {
        const vxm_axis_scale *scale = &scales[axis];
        vxm_unit unit;
        const bool known = vxm_length_unit(scale->unit.text, &unit, &factor);
        const double step = fabs(vxm_length_in(scale->step * factor, unit, info->unit));
        const bool usable = isnormal(step) && (info->unit ? known : strcasecmp(scale->unit.text, unit_of_x) == 0);
        info->voxel_size[axis] = usable ? step : 0;
        if (isnormal(scale->step))
            origin[axis] =
                usable ? vxm_length_in(scale->origin * factor, unit, info->unit) : scale->origin / fabs(scale->step);
    }
    /* Where a size must be stated, 1 with no unit is what writers put for "unknown". */
    if (!info->unit && info->voxel_size[VXM_X] == 1 && info->voxel_size[VXM_Y] == 1 &&
        (info->voxel_size[VXM_Z] == 1 || info->voxel_size[VXM_Z] == 0))
        memset(info->voxel_size, 0, sizeof info->voxel_size);
    memset(info->placement, 0, sizeof info->placement);
    info->origin_only = false;
    if (placed)
        place(info, scales, origin);
    return calibrate_time(array, &scales[VXM_T]);
}

static const char *text_of(const json_t *json)
{
    return json_is_string(json) ? json_string_value(json) : "";
}

void vxm_name_axes_by_list(vxm_array *array, const json_t *names)
{
    static const char *const keys[] = {"name", "key", "type"};
    char axes[VXM_MAX_RANK + 1] = {0};
    for (size_t d = 0; d < json_array_size(names) && d < VXM_MAX_RANK; d++) {
        const json_t *axis = json_array_get(names, d);
        /* funlib marks the axes that are not space with a caret. */
        axes[d] = vxm_axis_named(vxm_phrase_of("%.*s", (int)strcspn(text_of(axis), "^"), text_of(axis)).text);
        for (int i = 0; i < VXM_COUNT(keys) && axes[d] == '?'; i++)
            axes[d] = vxm_axis_named(text_of(json_object_get(axis, keys[i])));
    }
    const char *letters = text_of(names);
    for (size_t d = 0; letters[d] && d < VXM_MAX_RANK; d++)
        axes[d] = vxm_axis_named((char[]){letters[d], '\0'});
    vxm_array_name_axes(array, axes);
}

/* A list has an entry for each dimension, or for each in space. Where `zyx`, a short one is in that order, however
 * the array is stored. */
static const json_t *entry_for(const vxm_array *array, const json_t *list, int axis, bool zyx)
{
    const int count = (int)VXM_MIN(json_array_size(list), VXM_MAX_RANK + 1);
    const int dimension = vxm_array_dimension(array, axis);
    int spatial = 0;
    int before = 0;
    for (int other = 0; other < 3; other++) {
        const int d = vxm_array_dimension(array, other);
        spatial += d >= 0;
        before += d >= 0 && d < dimension;
    }
    if (count == array->rank && !(zyx && count <= 3))
        return dimension >= 0 ? json_array_get(list, (size_t)dimension) : NULL;
    if (axis > VXM_Z || count < 2 || count > 3)
        return NULL;
    if (zyx || count != spatial)
        return axis < count ? json_array_get(list, (size_t)(count - 1 - axis)) : NULL;
    return dimension >= 0 ? json_array_get(list, (size_t)before) : NULL;
}

typedef struct lists {
    const json_t *steps, *origins;
    const json_t *units; /* a list, or one for all of space */
    const char *unit;    /* if there are none */
    bool zyx;
} lists;

static vxm_status calibrate_by_lists(vxm_array *array, lists stated)
{
    vxm_axis_scale scales[VXM_AXES] = {0};
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const char *unit = text_of(entry_for(array, stated.units, axis, stated.zyx));
        if (axis <= VXM_Z && !json_is_array(stated.units))
            unit = stated.unit ? stated.unit : text_of(stated.units);
        vxm_unit length;
        if (axis <= VXM_Z && !json_is_array(stated.units) && !vxm_length_unit(unit, &length, &(double){0}))
            unit = ""; /* it is that of the values */
        scales[axis] = (vxm_axis_scale){fmax(json_number_value(entry_for(array, stated.steps, axis, stated.zyx)), 0),
                                        json_number_value(entry_for(array, stated.origins, axis, stated.zyx)),
                                        vxm_phrase_of("%s", unit)};
    }
    const bool placed = json_array_size(stated.origins) == json_array_size(stated.steps);
    return scales[VXM_X].step > 0 && scales[VXM_Y].step > 0 ? vxm_calibrate(array, scales, placed) : VXM_OK;
}

/* ilastik stores JSON as text. The caller releases the result. */
static json_t *parsed(const json_t *attributes, const char *name)
{
    json_t *value = json_object_get(attributes, name);
    return json_is_string(value) ? json_loads(json_string_value(value), 0, NULL) : json_incref(value);
}

static vxm_status follow_ilastik(vxm_array *array, const json_t *attributes)
{
    vxm_axis_scale scales[VXM_AXES] = {0};
    json_t *tags = parsed(attributes, "axistags");
    json_t *units = parsed(attributes, "axis_units");
    const json_t *axes = json_object_get(tags, "axes");
    vxm_name_axes_by_list(array, axes);
    for (size_t d = 0; d < json_array_size(axes); d++) {
        const char *key = text_of(json_object_get(json_array_get(axes, d), "key"));
        const char *letter = strchr("xyzct", vxm_axis_named(key));
        if (letter)
            scales[VXM_AXES - strlen(letter)] =
                (vxm_axis_scale){fmax(json_number_value(json_object_get(json_array_get(axes, d), "resolution")), 0),
                                 .unit = vxm_phrase_of("%s", text_of(json_object_get(units, key)))};
    }
    json_decref(tags);
    json_decref(units);
    return scales[VXM_X].step > 0 ? vxm_calibrate(array, scales, false) : calibrate_time(array, &scales[VXM_T]);
}

static vxm_status follow_eman(vxm_array *array, const json_t *attributes)
{
    vxm_axis_scale scales[VXM_AXES] = {0};
    for (int axis = 0; axis < 3; axis++) {
        const json_t *step = json_object_get(attributes, vxm_phrase_of("EMAN.apix_%c", "xyz"[axis]).text);
        scales[axis] = (vxm_axis_scale){fmax(json_number_value(step), 0), .unit = {"angstrom"}};
    }
    return scales[VXM_X].step > 0 ? vxm_calibrate(array, scales, false) : VXM_OK;
}

static const json_t *first_of(const json_t *attributes, const char *const *names)
{
    while (*names && !json_object_get(attributes, *names))
        names++;
    return *names ? json_object_get(attributes, *names) : NULL;
}

/* Where a file follows several, the last one stands. */
vxm_status vxm_follow_conventions(vxm_array *array, const json_t *attributes)
{
    static const char *const axis_lists[] = {"axes", "axis_names", "_ARRAY_DIMENSIONS", "DIMENSION_LABELS"};
    static const char *const unit_names[] = {"voxel_size_unit", "resolution_unit", "unit", "units", NULL};
    const json_t *transform = json_object_get(attributes, "transform");
    const json_t *units = first_of(attributes, unit_names);
    const json_t *origins = json_object_get(attributes, "offset");
    vxm_name_axes_by_list(array, json_object_get(transform, "axes"));
    for (int i = 0; i < VXM_COUNT(axis_lists); i++)
        vxm_name_axes_by_list(array, json_object_get(attributes, axis_lists[i]));
    VXM_TRY(follow_ilastik(array, attributes));
    VXM_TRY(follow_eman(array, attributes));
    const lists conventions[] = {{json_object_get(attributes, "resolution"), origins, .units = units},
                                 {json_object_get(transform, "scale"), json_object_get(transform, "translate"),
                                  .units = json_object_get(transform, "units")},
                                 {json_object_get(attributes, "voxel_size"), origins, units, .zyx = true},
                                 {json_object_get(attributes, "element_size_um"), .unit = "um", .zyx = true}};
    for (int i = 0; i < VXM_COUNT(conventions); i++)
        VXM_TRY(calibrate_by_lists(array, conventions[i]));
    return VXM_OK;
}
