/* Axes and calibration in HDF5, which has no standard for them: the conventions of Fiji's HDF5 plugin, ilastik,
 * dimension labels and NeXus. */
#include "io/extras.h"
#include "io/hdf5/hdf5.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#define UNIT "voxmill_unit"
#define TIME_STEP "voxmill_time_step"
enum { MOST_STRINGS = 1024 };

static hssize_t open_attribute(vxm_owner *owner, hid_t object, const char *name, hid_t *attribute)
{
    *attribute = vxm_hdf5_own(owner, vxm_h5->H5Aopen(object, name, H5P_DEFAULT));
    return vxm_h5->H5Sget_simple_extent_npoints(vxm_hdf5_own(owner, vxm_h5->H5Aget_space(*attribute)));
}

const char *vxm_hdf5_text(vxm_owner *owner, hid_t object, const char *name)
{
    hid_t attribute;
    const hssize_t count = open_attribute(owner, object, name, &attribute);
    const hid_t type = vxm_hdf5_own(owner, vxm_h5->H5Aget_type(attribute));
    const size_t width = vxm_h5->H5Tget_size(type);
    if (count < 1 || count > MOST_STRINGS || width > VXM_HDF5_MOST_TEXT / (size_t)count ||
        vxm_h5->H5Tget_class(type) != H5T_STRING)
        return "";
    const bool variable = vxm_h5->H5Tis_variable_str(type) > 0;
    char *stored = vxm_allocate(owner, count, width);
    char *text = vxm_allocate(owner, VXM_HDF5_MOST_TEXT, 1);
    if (!stored || !text || vxm_h5->H5Aread(attribute, type, stored) < 0)
        return "";
    for (hssize_t i = 0; i < count; i++) {
        char *item = variable ? ((char **)stored)[i] : stored + (size_t)i * width;
        /* Imaris stores text as a list of letters. */
        vxm_append(text, VXM_HDF5_MOST_TEXT, "%s%.*s", i && width > 1 ? "," : "",
                   variable ? VXM_HDF5_MOST_TEXT : (int)width, item ? item : "");
        if (variable)
            vxm_h5->H5free_memory(item);
    }
    return text;
}

/* Reads up to `most` numbers, and returns how many there are; 0 if they are not all above zero. */
static int read_sizes(vxm_owner *owner, hid_t object, const char *name, int most, double *values)
{
    hid_t attribute;
    const hssize_t count = open_attribute(owner, object, name, &attribute);
    bool valid = count > 0 && count <= most && vxm_h5->H5Aread(attribute, vxm_h5->types[VXM_FLOAT64], values) >= 0;
    for (hssize_t i = 0; valid && i < count; i++)
        valid = isfinite(values[i]) && values[i] > 0;
    return valid ? (int)count : 0;
}

/* Takes the next name from a list with commas or, in old NeXus files, colons. */
static vxm_phrase next_name(const char **list)
{
    const size_t length = strcspn(*list, ",:");
    const vxm_phrase name = vxm_phrase_of("%.*s", (int)length, *list);
    *list += length + ((*list)[length] != '\0');
    return name;
}

static void name_from_list(vxm_array *array, const char *list)
{
    char axes[VXM_MAX_RANK + 1] = {0};
    for (int d = 0; *list && d < VXM_MAX_RANK; d++)
        axes[d] = vxm_axis_named(next_name(&list).text);
    vxm_array_name_axes(array, axes);
}

static void name_from_tags(vxm_array *array, const char *text)
{
    char axes[VXM_MAX_RANK + 1] = {0};
    json_t *json = json_loads(text, 0, NULL);
    const json_t *tags = json_object_get(json, "axes");
    for (size_t d = 0; d < json_array_size(tags) && d < VXM_MAX_RANK; d++) {
        const char *key = json_string_value(json_object_get(json_array_get(tags, d), "key"));
        axes[d] = vxm_axis_named(key ? key : "");
    }
    json_decref(json);
    vxm_array_name_axes(array, axes);
}

/* The step between the first two values of a NeXus axis, or 0. */
static double axis_step(vxm_owner *owner, hid_t axis)
{
    vxm_hdf5_dataset dataset;
    double values[2];
    const hsize_t first = 0;
    const hsize_t count = 2;
    if (!vxm_hdf5_look(owner, axis, &dataset) || dataset.rank != 1 || dataset.shape[0] < 2)
        return 0;
    const hid_t stored = vxm_hdf5_own(owner, vxm_h5->H5Dget_space(axis));
    const hid_t memory = vxm_hdf5_own(owner, vxm_h5->H5Screate_simple(1, &count, NULL));
    if (vxm_h5->H5Sselect_hyperslab(stored, H5S_SELECT_SET, &first, NULL, &count, NULL) < 0 ||
        vxm_h5->H5Dread(axis, vxm_h5->types[VXM_FLOAT64], memory, stored, H5P_DEFAULT, values) < 0)
        return 0;
    return isfinite(values[1] - values[0]) ? fabs(values[1] - values[0]) : 0;
}

static void read_nexus_axes(vxm_array *array, vxm_owner *owner, hid_t group)
{
    const char *list = vxm_hdf5_text(owner, group, "axes");
    double steps[3] = {0};
    vxm_unit units[3] = {0};
    name_from_list(array, list);
    for (int d = 0; d < array->rank && *list; d++) {
        const hid_t values = vxm_hdf5_own(owner, vxm_h5->H5Oopen(group, next_name(&list).text, H5P_DEFAULT));
        const int axis = array->axes[d] - 'x';
        if (axis >= 0) {
            steps[axis] = axis_step(owner, values);
            units[axis] = vxm_unit_named(vxm_hdf5_text(owner, values, "units"));
        }
    }
    for (int axis = 0; axis < 3 && units[VXM_X] && steps[VXM_X] > 0; axis++) {
        array->info.unit = units[VXM_X];
        array->info.voxel_size[axis] = units[axis] ? vxm_length_in(steps[axis], units[axis], units[VXM_X]) : 0;
    }
}

/* Sizes are listed slowest first. */
static void read_voxel_size(vxm_info *info, vxm_owner *owner, hid_t object)
{
    double sizes[3];
    const int in_micrometres = read_sizes(owner, object, "element_size_um", 3, sizes);
    const int count = in_micrometres ? in_micrometres : read_sizes(owner, object, "voxel_size", 3, sizes);
    if (count < 2)
        return;
    info->unit = in_micrometres ? VXM_MICROMETRE : vxm_unit_named(vxm_hdf5_text(owner, object, "unit"));
    for (int axis = 0; axis < 3; axis++)
        info->voxel_size[axis] = axis < count ? sizes[count - 1 - axis] : 0;
}

void vxm_hdf5_describe(vxm_array *array, const vxm_hdf5_image *image, hid_t dataset)
{
    vxm_owner *owner = image->owner;
    vxm_info *info = &array->info;
    char *parent;
    if (vxm_path_folder(owner, image->name, &parent) != VXM_OK)
        return;
    const hid_t group = vxm_hdf5_own(owner, vxm_h5->H5Oopen(image->file, parent, H5P_DEFAULT));
    if (strcmp(vxm_hdf5_text(owner, group, "NX_class"), "NXdata") == 0)
        read_nexus_axes(array, owner, group);
    name_from_list(array, vxm_hdf5_text(owner, dataset, "DIMENSION_LABELS"));
    name_from_tags(array, vxm_hdf5_text(owner, dataset, "axistags"));
    read_voxel_size(info, owner, dataset);
    const vxm_unit unit = vxm_unit_named(vxm_hdf5_text(owner, dataset, UNIT));
    if (unit)
        vxm_info_set_unit(info, unit);
    double step;
    if (read_sizes(owner, dataset, TIME_STEP, 1, &step))
        info->time_step = step;
    for (int extra = 0; extra < VXM_EXTRAS; extra++)
        vxm_array_note_extra(array, (vxm_extra)extra, vxm_hdf5_text(owner, dataset, vxm_extra_names[extra]));
}

/* With `count` 0, a single value. */
static bool put(vxm_owner *owner, hid_t object, const char *name, hid_t type, hsize_t count, const void *values)
{
    const hid_t space = vxm_hdf5_own(owner, vxm_h5->H5Screate_simple(count > 0, &count, NULL));
    const hid_t attribute =
        vxm_hdf5_own(owner, vxm_h5->H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    return attribute >= 0 && vxm_h5->H5Awrite(attribute, type, values) >= 0;
}

bool vxm_hdf5_put_attributes(vxm_owner *owner, hid_t dataset, const vxm_info *info)
{
    static const char *const names[] = {"x", "y", "z", "c", "t"};
    const hid_t number = vxm_h5->types[VXM_FLOAT64];
    const hid_t text = vxm_hdf5_own(owner, vxm_h5->H5Tcopy(vxm_h5->text));
    const char *labels[VXM_AXES];
    double sizes[3];
    hsize_t rank = 0;
    hsize_t known = 0;
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        if (vxm_stores_axis(info, axis))
            labels[rank++] = names[axis];
        if (axis <= VXM_Z && info->voxel_size[axis] > 0)
            sizes[known++] = vxm_length_in(info->voxel_size[axis], info->unit, info->unit ? VXM_MICROMETRE : 0);
    }
    bool done =
        vxm_h5->H5Tset_size(text, H5T_VARIABLE) >= 0 && put(owner, dataset, "DIMENSION_LABELS", text, rank, labels);
    if (known > 1)
        done = done && put(owner, dataset, info->unit ? "element_size_um" : "voxel_size", number, known, sizes);
    if (info->unit && info->unit != VXM_MICROMETRE)
        done = done && put(owner, dataset, UNIT, text, 0, &vxm_unit_names[info->unit]);
    if (info->time_step > 0)
        done = done && put(owner, dataset, TIME_STEP, number, 0, &info->time_step);
    vxm_extras extras;
    done = done && vxm_make_extras(owner, info, VXM_SAYS_UNKNOWN_SIZE, &extras) == VXM_OK;
    for (int extra = 0; done && extra < VXM_EXTRAS; extra++) {
        if (extras.text[extra])
            done = put(owner, dataset, vxm_extra_names[extra], text, 0, &extras.text[extra]);
    }
    return done;
}
