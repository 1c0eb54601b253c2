/* Axes whose coordinates are datasets of their own: NeXus's, and the dimension scales of HDF5 and netCDF. */
#include "io/attributes.h"
#include "io/formats/hdf5/hdf5.h"

#include <math.h>
#include <string.h>

static bool read_value(vxm_owner *owner, hid_t dataset, hsize_t index, double *value)
{
    const hsize_t one = 1;
    const hid_t stored = vxm_hdf5_own(owner, vxm_h5->H5Dget_space(dataset));
    const hid_t memory = vxm_hdf5_own(owner, vxm_h5->H5Screate_simple(1, &one, NULL));
    return vxm_h5->H5Sselect_hyperslab(stored, H5S_SELECT_SET, &index, NULL, &one, NULL) >= 0 &&
           vxm_h5->H5Dread(dataset, vxm_h5->types[VXM_FLOAT64], memory, stored, H5P_DEFAULT, value) >= 0;
}

/* An axis lists the place of each voxel or, with one value more, of their edges. The mean step has the least
 * rounding in it; if the first is far from that, the axis has no one step. */
static vxm_axis_scale read_axis(vxm_owner *owner, hid_t axis, int64_t voxels)
{
    vxm_axis_scale scale = {.unit = vxm_phrase_of("%s", vxm_hdf5_text(owner, axis, "units"))};
    vxm_hdf5_dataset list;
    double first, second, last;
    if (!vxm_hdf5_look(owner, axis, &list) || list.rank != 1 || list.shape[0] < 2 ||
        !read_value(owner, axis, 0, &first) || !read_value(owner, axis, 1, &second) ||
        !read_value(owner, axis, (hsize_t)list.shape[0] - 1, &last))
        return scale;
    const double step = (last - first) / (double)(list.shape[0] - 1);
    if (fabs(second - first - step) <= 0.1 * fabs(step)) {
        scale.step = step;
        scale.origin = first + (list.shape[0] == voxels + 1 ? step / 2 : 0);
    }
    return scale;
}

/* `lists` has a dataset for each dimension, or a negative number. Angles and the like are no calibration. */
static vxm_status calibrate_by(vxm_array *array, vxm_owner *owner, const hid_t *lists)
{
    vxm_axis_scale scales[VXM_AXES] = {0};
    vxm_unit unit;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const int d = vxm_array_dimension(array, axis);
        if (d >= 0)
            scales[axis] = read_axis(owner, lists[d], array->shape[d]);
    }
    const bool in_space = scales[VXM_X].step != 0 && vxm_length_unit(scales[VXM_X].unit.text, &unit, &(double){0});
    return in_space ? vxm_calibrate(array, scales, true) : VXM_OK;
}

/* The names have commas between them or, in old files, colons. */
vxm_status vxm_hdf5_read_nexus_axes(vxm_array *array, vxm_owner *owner, hid_t group)
{
    const char *names = vxm_hdf5_text(owner, group, "axes");
    char axes[VXM_MAX_RANK + 1] = {0};
    hid_t lists[VXM_MAX_RANK];
    for (int d = 0; d < VXM_MAX_RANK; d++) {
        const size_t length = strcspn(names, ",:");
        const vxm_phrase name = vxm_phrase_of("%.*s", (int)length, names);
        if (*names)
            axes[d] = vxm_axis_named(name.text);
        lists[d] = *names ? vxm_hdf5_own(owner, vxm_h5->H5Oopen(group, name.text, H5P_DEFAULT)) : -1;
        names += length + (names[length] != '\0');
    }
    vxm_array_name_axes(array, axes);
    return calibrate_by(array, owner, lists);
}

/* The attribute has a list of references for each dimension, of which the first is taken. */
vxm_status vxm_hdf5_read_scales(vxm_array *array, vxm_owner *owner, hid_t dataset)
{
    const hid_t attribute = vxm_hdf5_own(owner, vxm_h5->H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT));
    const hid_t space = vxm_hdf5_own(owner, vxm_h5->H5Aget_space(attribute));
    const hid_t type = vxm_hdf5_own(owner, vxm_h5->H5Tvlen_create(vxm_h5->reference));
    char axes[VXM_MAX_RANK + 1] = {0};
    hid_t lists[VXM_MAX_RANK];
    hvl_t references[VXM_MAX_RANK] = {0};
    if (vxm_h5->H5Sget_simple_extent_npoints(space) != array->rank || vxm_h5->H5Aread(attribute, type, references) < 0)
        return VXM_OK;
    for (int d = 0; d < VXM_MAX_RANK; d++) {
        char path[VXM_PATH_SIZE] = "";
        const void *first = references[d].len ? references[d].p : NULL;
        lists[d] = first ? vxm_hdf5_own(owner, vxm_h5->H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, first)) : -1;
        vxm_h5->H5free_memory(references[d].p);
        if (lists[d] >= 0 && vxm_h5->H5Iget_name(lists[d], path, sizeof path) > 0 && strrchr(path, '/'))
            axes[d] = vxm_axis_named(strrchr(path, '/') + 1);
    }
    vxm_array_name_axes(array, axes);
    return calibrate_by(array, owner, lists);
}
