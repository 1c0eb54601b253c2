/* Reading the attributes of a dataset, for its axes and calibration and to keep them. */
#include "io/attributes.h"
#include "base/json.h"
#include "io/formats/hdf5/hdf5.h"

#include <string.h>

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

static json_t *names_json(const char *list)
{
    json_t *names = json_array();
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ",");
        names = vxm_json_append(names, json_stringn_nocheck(list, length));
    }
    return names;
}

/* Text or numbers, alone or as a list; NULL for anything else. Of a long list, only the start. */
static json_t *value_json(vxm_owner *owner, hid_t object, const char *name)
{
    hid_t attribute;
    const hssize_t count = open_attribute(owner, object, name, &attribute);
    const hid_t type = vxm_hdf5_own(owner, vxm_h5->H5Aget_type(attribute));
    if (vxm_h5->H5Tget_class(type) == H5T_STRING) {
        const char *text = vxm_hdf5_text(owner, object, name);
        return count > 1 && vxm_h5->H5Tget_size(type) > 1 ? names_json(text) : json_string_nocheck(text);
    }
    double *values = count > 0 && count <= VXM_HDF5_MOST_TEXT ? vxm_allocate(owner, count, sizeof *values) : NULL;
    if (!values || vxm_h5->H5Aread(attribute, vxm_h5->types[VXM_FLOAT64], values) < 0)
        return NULL;
    if (count == 1)
        return json_real(values[0]);
    json_t *list = json_array();
    for (hssize_t i = 0; i < VXM_MIN(count, VXM_MAX_RANK + 1); i++)
        list = vxm_json_append(list, json_real(values[i]));
    return list;
}

typedef struct collection {
    vxm_array *array;
    const char *prefix; /* of the attachments; NULL to keep none */
    json_t *values;
} collection;

static vxm_status collect(const collection *job, vxm_owner *owner, hid_t object, const char *name)
{
    /* These describe how the file is laid out, which an output does not follow. */
    static const char *const of_the_layout[] = {"CLASS",
                                                "NX_class",
                                                "signal",
                                                "default",
                                                "target",
                                                "file_name",
                                                "MATLAB_class",
                                                "_NCProperties",
                                                "_Netcdf4Coordinates",
                                                "_Netcdf4Dimid",
                                                "IMAGE_SUBCLASS",
                                                "INTERLACE_MODE",
                                                "PYTABLES_FORMAT_VERSION",
                                                NULL};
    json_t *value = value_json(owner, object, name);
    if (value && json_object_set_new_nocheck(job->values, name, value) != 0)
        return VXM_FAIL(owner->runtime, VXM_ERROR_SPACE, "there is no memory for the attributes of %s",
                        job->array->path);
    if (!job->prefix || vxm_find_name(name, of_the_layout) >= 0)
        return vxm_check_cancelled(owner->runtime);
    vxm_attachment packed = {vxm_format_hdf5.name, .name = name};
    const hid_t attribute = vxm_hdf5_own(owner, vxm_h5->H5Aopen(object, name, H5P_DEFAULT));
    VXM_TRY(vxm_hdf5_pack_attribute(job->array, owner, attribute, &packed));
    return packed.size ? vxm_keep_attribute(job->array, job->prefix, packed, value)
                       : vxm_check_cancelled(owner->runtime);
}

static herr_t visit_attribute(hid_t object, const char *name, const H5A_info_t *about, void *state)
{
    (void)about;
    const collection *job = state;
    vxm_owner owner = {.runtime = job->array->runtime};
    const vxm_status status = collect(job, &owner, object, name);
    vxm_empty(&owner);
    return status == VXM_OK ? 0 : -1;
}

/* An attribute that libhdf5 cannot open ends the list, and does not stop the voxels from being read. */
static vxm_status collect_all(vxm_array *array, vxm_owner *owner, hid_t object, const char *prefix, json_t **values)
{
    collection job = {array, prefix, *values = json_object()};
    VXM_TRY(vxm_own_json(owner, job.values));
    if (vxm_h5->H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, visit_attribute, &job) < 0 &&
        vxm_check_cancelled(array->runtime) == VXM_OK)
        VXM_FILE_NOTICE(array, VXM_WARNING, "some attributes of %s cannot be read: %s", array->path,
                        vxm_hdf5_complaint().text);
    return vxm_check_cancelled(array->runtime);
}

static vxm_status read_own(vxm_array *array, const json_t *values)
{
    const char *unit_name = json_string_value(json_object_get(values, VXM_HDF5_UNIT));
    const double step = json_number_value(json_object_get(values, VXM_HDF5_TIME_STEP));
    if (unit_name && vxm_unit_named(unit_name))
        vxm_info_set_unit(&array->info, vxm_unit_named(unit_name));
    if (step > 0 && array->info.time_step == 0)
        array->info.time_step = step;
    for (int extra = 0; extra < VXM_EXTRAS; extra++) {
        const char *text = json_string_value(json_object_get(values, vxm_extra_names[extra]));
        VXM_TRY(vxm_array_note_extra(array, (vxm_extra)extra, text ? text : ""));
    }
    vxm_metadata *metadata;
    if (!json_object_get(values, "axistags"))
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    return vxm_attach(array->owner, metadata, &(vxm_attachment){vxm_format_hdf5.name, .name = VXM_HDF5_FOR_ILASTIK});
}

vxm_status vxm_hdf5_describe(vxm_array *array, const vxm_hdf5_image *image, hid_t dataset)
{
    vxm_owner *owner = image->owner;
    json_t *values;
    char *parent;
    VXM_TRY(vxm_path_folder(owner, image->name, &parent));
    const hid_t group = vxm_hdf5_own(owner, vxm_h5->H5Oopen(image->file, parent, H5P_DEFAULT));
    if (strcmp(vxm_hdf5_text(owner, group, "NX_class"), "NXdata") == 0)
        VXM_TRY(vxm_hdf5_read_nexus_axes(array, owner, group));
    if (vxm_h5->H5Aexists(group, "EMAN.apix_x") > 0) {
        VXM_TRY(collect_all(array, owner, group, NULL, &values));
        VXM_TRY(vxm_follow_conventions(array, values));
    }
    VXM_TRY(collect_all(array, owner, dataset, image->pattern ? NULL : VXM_HDF5_OF_DATASET, &values));
    vxm_name_axes_by_list(array, json_object_get(values, "DIMENSION_LABELS"));
    VXM_TRY(vxm_hdf5_read_scales(array, owner, dataset));
    VXM_TRY(vxm_follow_conventions(array, values));
    VXM_TRY(read_own(array, values));
    if (image->pattern)
        return VXM_OK;
    const hid_t root = vxm_hdf5_own(owner, vxm_h5->H5Oopen(image->file, "/", H5P_DEFAULT));
    VXM_TRY(collect_all(array, owner, root, VXM_HDF5_OF_FILE, &values));
    return vxm_close_attributes(array, 0);
}
