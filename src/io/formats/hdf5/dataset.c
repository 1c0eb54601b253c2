/* Opening an HDF5 dataset, and making sure that it can be read. */
#include "io/formats/hdf5/hdf5.h"

#include <string.h>

vxm_status vxm_hdf5_open_file(const vxm_array *array, vxm_owner *owner, const char *path, hid_t *file)
{
    /* voxmill caches chunks itself, within its budget. */
    const hid_t access = vxm_hdf5_own(owner, vxm_h5->H5Pcreate(vxm_h5->file_access));
    if (access < 0 || vxm_h5->H5Pset_cache(access, 0, 1, 0, 1) < 0 ||
        (*file = vxm_hdf5_open_to_read(owner, path, access)) < 0)
        return VXM_FAIL(array->runtime, VXM_ERROR_INPUT,
                        "%s cannot be read: %s. Close any program that writes it, or copy it again", path,
                        vxm_hdf5_complaint().text);
    return VXM_OK;
}

/* h5py stores booleans as an enumeration of one byte. Any other enumeration names classes. */
static bool is_boolean(hid_t type)
{
    return vxm_h5->H5Tget_size(type) == 1 && vxm_h5->H5Tget_nmembers(type) == 2 &&
           (vxm_h5->H5Tget_member_index(type, "TRUE") >= 0 || vxm_h5->H5Tget_member_index(type, "true") >= 0);
}

bool vxm_hdf5_read_type(vxm_owner *owner, hid_t stored, vxm_hdf5_dataset *dataset)
{
    if (vxm_h5->H5Tget_class(stored) == H5T_ENUM && is_boolean(stored)) {
        dataset->kind = VXM_MASK;
        dataset->type = VXM_UINT8;
        dataset->memory_type = stored;
        return dataset->plain = true;
    }
    if (vxm_h5->H5Tget_class(stored) == H5T_ENUM) {
        dataset->kind = VXM_LABELS;
        stored = vxm_hdf5_own(owner, vxm_h5->H5Tget_super(stored));
    }
    const H5T_class_t sort = vxm_h5->H5Tget_class(stored);
    const int bytes = (int)VXM_MIN(vxm_h5->H5Tget_size(stored), 100);
    const int letter = sort == H5T_FLOAT ? 'f' : vxm_h5->H5Tget_sign(stored) == H5T_SGN_NONE ? 'u' : 'i';
    if ((sort != H5T_INTEGER && sort != H5T_FLOAT) || !vxm_type_of((char)letter, bytes, &dataset->type))
        return false;
    if (dataset->type == VXM_FLOAT16 && vxm_h5->H5Tget_ebias(stored) != 15)
        dataset->type = VXM_FLOAT32;
    const hid_t little = vxm_hdf5_own(owner, vxm_h5->H5Tcopy(stored));
    dataset->memory_type = vxm_h5->types[dataset->type];
    dataset->big_endian = vxm_h5->H5Tget_order(stored) == H5T_ORDER_BE;
    dataset->plain =
        vxm_h5->H5Tset_order(little, H5T_ORDER_LE) >= 0 && vxm_h5->H5Tequal(little, dataset->memory_type) > 0;
    return true;
}

bool vxm_hdf5_look(vxm_owner *owner, hid_t object, vxm_hdf5_dataset *dataset)
{
    *dataset = (vxm_hdf5_dataset){.id = object};
    if (vxm_h5->H5Iget_type(object) != H5I_DATASET)
        return false;
    hsize_t shape[H5S_MAX_RANK];
    const hid_t space = vxm_hdf5_own(owner, vxm_h5->H5Dget_space(object));
    dataset->rank = vxm_h5->H5Sget_simple_extent_dims(space, shape, NULL);
    for (int d = 0; d < VXM_MIN(dataset->rank, VXM_MAX_RANK); d++)
        dataset->shape[d] = (int64_t)shape[d];
    return dataset->rank >= 0 && vxm_hdf5_read_type(owner, vxm_hdf5_own(owner, vxm_h5->H5Dget_type(object)), dataset);
}

static vxm_status check_filters(const vxm_array *array, hid_t settings)
{
    for (int i = 0; i < vxm_h5->H5Pget_nfilters(settings); i++) {
        char name[64] = "";
        const H5Z_filter_t filter =
            vxm_h5->H5Pget_filter2(settings, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (!vxm_hdf5_provide_filter(filter))
            return VXM_BAD_FILE(array,
                                "needs the HDF5 filter %d (%.*s), which is not installed. Install its plugin and name "
                                "the plugin's folder in HDF5_PLUGIN_PATH",
                                filter, (int)strcspn(name, ";"), name);
    }
    return VXM_OK;
}

vxm_status vxm_hdf5_open_dataset(vxm_array *array, vxm_owner *owner, hid_t file, const char *name, int depth,
                                 vxm_hdf5_dataset *dataset)
{
    const hid_t object = vxm_hdf5_own(owner, vxm_h5->H5Oopen(file, name, H5P_DEFAULT));
    if (object < 0)
        return VXM_BAD_FILE(array, "lacks the %s %s: %s", depth ? "virtual dataset's source" : "dataset", name,
                            vxm_hdf5_complaint().text);
    if (!vxm_hdf5_look(owner, object, dataset) || dataset->rank < 1 || dataset->rank > VXM_AXES)
        return VXM_BAD_FILE(array, "has no image at %s, which takes plain real numbers in 1 to 5 dimensions", name);
    char holder[VXM_PATH_SIZE] = ""; /* another file, if a link leads there */
    hsize_t chunk[VXM_MAX_RANK] = {0};
    dataset->settings = vxm_hdf5_own(owner, vxm_h5->H5Dget_create_plist(object));
    if (dataset->settings < 0 || vxm_h5->H5Fget_name(object, holder, sizeof holder) < 0)
        return VXM_HDF5_FAILURE(array);
    VXM_TRY(vxm_array_note_input(array, holder, name));
    dataset->in_own_file = vxm_same_file(vxm_path_look(holder).id, vxm_path_look(array->path).id);
    dataset->layout = vxm_h5->H5Pget_layout(dataset->settings);
    if (dataset->layout == H5D_CHUNKED &&
        vxm_h5->H5Pget_chunk(dataset->settings, dataset->rank, chunk) != dataset->rank)
        return VXM_HDF5_FAILURE(array);
    for (int d = 0; d < dataset->rank; d++)
        dataset->chunk[d] = (int64_t)chunk[d];
    VXM_TRY(check_filters(array, dataset->settings));
    return dataset->layout == H5D_VIRTUAL ? vxm_hdf5_check_virtual(array, holder, depth, dataset)
                                          : vxm_hdf5_check_external(array, owner, holder, dataset);
}
