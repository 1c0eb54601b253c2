/* Writing a dataset's axes, calibration and extras, and the attributes that were kept from an input. */
#include "io/attributes.h"
#include "io/formats/hdf5/hdf5.h"

#include <string.h>

static const char *const axis_names[] = {"x", "y", "z", "c", "t"};

/* With `count` 0, a single value. */
static bool put(vxm_owner *owner, hid_t object, const char *name, hid_t type, hsize_t count, const void *values)
{
    const hid_t space = vxm_hdf5_own(owner, vxm_h5->H5Screate_simple(count > 0, &count, NULL));
    const hid_t attribute =
        vxm_hdf5_own(owner, vxm_h5->H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    return attribute >= 0 && vxm_h5->H5Awrite(attribute, type, values) >= 0;
}

/* Takes over the JSON. */
static bool put_json(vxm_owner *owner, hid_t object, const char *name, hid_t text_type, json_t *json)
{
    const char *text;
    const vxm_status status = vxm_json_line(owner, json, &text);
    json_decref(json);
    return status == VXM_OK && put(owner, object, name, text_type, 0, &text);
}

static bool put_ilastik_axes(vxm_owner *owner, hid_t dataset, hid_t text, const vxm_info *info)
{
    static const int flags[] = {2, 2, 2, 1, 8}; /* VIGRA's for space, channels and time */
    json_t *axes = json_array();
    json_t *units = json_object();
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        const double step = axis <= VXM_Z ? info->voxel_size[axis] : axis == VXM_T ? info->time_step : 0;
        const char *unit = axis == VXM_T ? "s" : vxm_unit_names[info->unit];
        if (!vxm_stores_axis(info, axis))
            continue;
        axes = vxm_json_append(axes, json_pack("{ss si sf ss}", "key", axis_names[axis], "typeFlags", flags[axis],
                                               "resolution", step, "description", ""));
        units = vxm_json_with(units, axis_names[axis], json_string(step > 0 ? unit : ""));
    }
    const bool done = put_json(owner, dataset, "axistags", text, json_pack("{so}", "axes", axes));
    return put_json(owner, dataset, "axis_units", text, units) && done;
}

static bool put_calibration(vxm_owner *owner, hid_t dataset, hid_t text, const vxm_info *info)
{
    const hid_t number = vxm_h5->types[VXM_FLOAT64];
    const char *labels[VXM_AXES];
    double sizes[3];
    hsize_t rank = 0;
    hsize_t known = 0;
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        if (vxm_stores_axis(info, axis))
            labels[rank++] = axis_names[axis];
        if (axis <= VXM_Z && info->voxel_size[axis] > 0)
            sizes[known++] = vxm_length_in(info->voxel_size[axis], info->unit, info->unit ? VXM_MICROMETRE : 0);
    }
    bool done = put(owner, dataset, "DIMENSION_LABELS", text, rank, labels);
    if (known > 1 && info->voxel_size[VXM_X] > 0 && info->voxel_size[VXM_Y] > 0)
        done = done && put(owner, dataset, info->unit ? "element_size_um" : "voxel_size", number, known, sizes);
    if (info->unit && info->unit != VXM_MICROMETRE)
        done = done && put(owner, dataset, VXM_HDF5_UNIT, text, 0, &vxm_unit_names[info->unit]);
    if (info->time_step > 0)
        done = done && put(owner, dataset, VXM_HDF5_TIME_STEP, number, 0, &info->time_step);
    if (vxm_find_attachment(info, vxm_format_hdf5.name, VXM_HDF5_FOR_ILASTIK))
        done = done && put_ilastik_axes(owner, dataset, text, info);
    return done;
}

/* A file that held something before keeps its own attributes. */
static bool is_new(hid_t root)
{
    H5G_info_t about;
    return vxm_h5->H5Gget_info(root, &about) >= 0 && about.nlinks == 1;
}

static bool put_kept(vxm_owner *owner, hid_t object, const vxm_info *info, const char *prefix)
{
    for (const vxm_attachment *at = vxm_metadata_of(info)->attachments; at; at = at->next) {
        const char *name = vxm_kept_attribute(info, at, vxm_format_hdf5.name, prefix);
        if (name && vxm_h5->H5Aexists(object, name) == 0 && !vxm_hdf5_restore_attribute(owner, object, name, at))
            return false;
    }
    return true;
}

bool vxm_hdf5_put_attributes(vxm_owner *owner, hid_t dataset, const vxm_info *info)
{
    const hid_t text = vxm_hdf5_own(owner, vxm_h5->H5Tcopy(vxm_h5->text));
    const hid_t root = vxm_hdf5_own(owner, vxm_h5->H5Oopen(dataset, "/", H5P_DEFAULT));
    vxm_extras extras;
    bool done = root >= 0 && vxm_h5->H5Tset_size(text, H5T_VARIABLE) >= 0 &&
                put_calibration(owner, dataset, text, info) &&
                vxm_make_extras(owner, info, VXM_SAYS_UNKNOWN_SIZE, &extras) == VXM_OK;
    for (int extra = 0; done && extra < VXM_EXTRAS; extra++) {
        if (extras.text[extra])
            done = put(owner, dataset, vxm_extra_names[extra], text, 0, &extras.text[extra]);
    }
    return done && put_kept(owner, dataset, info, VXM_HDF5_OF_DATASET) &&
           (!is_new(root) || put_kept(owner, root, info, VXM_HDF5_OF_FILE));
}
