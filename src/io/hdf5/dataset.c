/* Opening an HDF5 dataset, and making sure that it can be read: libhdf5 itself would serve the fill value for a
 * virtual dataset whose source is missing. */
#include "base/os.h"
#include "io/hdf5/hdf5.h"

#include <string.h>

enum { MOST_VIRTUAL_DEPTH = 4 };

vxm_status vxm_hdf5_open_file(const vxm_array *array, vxm_owner *owner, const char *path, hid_t *file)
{
    /* voxmill caches chunks itself, within its budget. Flag 0 is read-only. */
    const hid_t access = vxm_hdf5_own(owner, vxm_h5->H5Pcreate(vxm_h5->file_access));
    if (access < 0 || vxm_h5->H5Pset_cache(access, 0, 1, 0, 1) < 0 ||
        (*file = vxm_hdf5_own(owner, vxm_h5->H5Fopen(path, 0, access))) < 0)
        return VXM_FAIL(array->host, VXM_ERROR_INPUT,
                        "%s cannot be read: %s. Close any program that writes it, or copy it again", path,
                        vxm_hdf5_complaint().text);
    return VXM_OK;
}

static bool read_type(vxm_owner *owner, vxm_hdf5_dataset *dataset)
{
    const hid_t stored = vxm_hdf5_own(owner, vxm_h5->H5Dget_type(dataset->id));
    const H5T_class_t sort = vxm_h5->H5Tget_class(stored);
    const int bytes = (int)VXM_MIN(vxm_h5->H5Tget_size(stored), 100);
    /* h5py stores booleans as an enumeration of one byte. */
    dataset->is_mask = sort == H5T_ENUM && bytes == 1;
    if (dataset->is_mask) {
        dataset->type = VXM_UINT8;
        dataset->memory_type = stored;
        return dataset->plain = true;
    }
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
    return dataset->rank >= 0 && read_type(owner, dataset);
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

/* Where libhdf5 looks for a source, in its order. NULL if it is in none of those places. */
static vxm_status locate_source(vxm_owner *owner, const char *holder, const char *name, const char **path)
{
    const char *prefix = vxm_os_variable("HDF5_VDS_PREFIX");
    const char *relative = name[0] == '/' ? strrchr(name, '/') + 1 : name;
    char *folder;
    char *beside;
    char *prefixed;
    VXM_TRY(vxm_path_folder(owner, holder, &folder));
    VXM_TRY(vxm_own_text(owner, &beside, "%s/%s", folder, relative));
    VXM_TRY(vxm_own_text(owner, &prefixed, "%s/%s", prefix ? prefix : folder, relative));
    const char *const places[] = {strcmp(name, ".") == 0 ? holder
                                  : name[0] == '/'       ? name
                                                         : "",
                                  prefixed, beside, relative};
    *path = NULL;
    for (int i = 0; i < VXM_COUNT(places) && !*path; i++)
        *path = vxm_path_look(places[i]).exists ? places[i] : NULL;
    return VXM_OK;
}

static vxm_status open_at_depth(vxm_array *array, vxm_owner *owner, hid_t file, const char *name, int depth,
                                vxm_hdf5_dataset *dataset);

/* NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status check_source(vxm_array *array, vxm_owner *owner, const char *holder, size_t index, int depth,
                               vxm_hdf5_dataset *dataset)
{
    char *file_name;
    char *name;
    const char *path;
    hid_t file;
    vxm_hdf5_dataset source;
    VXM_NEW(owner, file_name, VXM_PATH_SIZE);
    VXM_NEW(owner, name, VXM_PATH_SIZE);
    if (vxm_h5->H5Pget_virtual_filename(dataset->settings, index, file_name, VXM_PATH_SIZE - 1) < 0 ||
        vxm_h5->H5Pget_virtual_dsetname(dataset->settings, index, name, VXM_PATH_SIZE - 1) < 0)
        return VXM_HDF5_FAILURE(array);
    /* With numbered sources, the dataset ends where they do: the first stands for all. */
    for (int i = 0; i < 2; i++) {
        for (char *mark = strchr(i ? name : file_name, '%'); mark && mark[1]; mark = strchr(mark + 1, '%')) {
            *mark = mark[1] == 'b' ? '0' : '%';
            memmove(mark + 1, mark + 2, strlen(mark + 1));
        }
    }
    VXM_TRY(locate_source(owner, holder, file_name, &path));
    if (!path)
        return VXM_BAD_FILE(array, "is a virtual dataset whose source %s is missing. Put it back beside it", file_name);
    VXM_TRY(vxm_hdf5_open_file(array, owner, path, &file));
    VXM_TRY(open_at_depth(array, owner, file, name, depth + 1, &source));
    for (int d = 1; index == 0 && source.chunk[0] && d <= dataset->rank; d++)
        dataset->chunk[dataset->rank - d] = d <= source.rank ? source.chunk[source.rank - d] : 1;
    return VXM_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status check_sources(vxm_array *array, const char *holder, int depth, vxm_hdf5_dataset *dataset)
{
    size_t count = 0;
    if (depth == MOST_VIRTUAL_DEPTH)
        return VXM_BAD_FILE(array, "has virtual datasets nested past the limit of %d", MOST_VIRTUAL_DEPTH);
    if (vxm_h5->H5Pget_virtual_count(dataset->settings, &count) < 0)
        return VXM_HDF5_FAILURE(array);
    for (size_t i = 0; i < count; i++) {
        vxm_owner owner = {.host = array->host};
        const vxm_status status = check_source(array, &owner, holder, i, depth, dataset);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status open_at_depth(vxm_array *array, vxm_owner *owner, hid_t file, const char *name, int depth,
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
    return dataset->layout == H5D_VIRTUAL ? check_sources(array, holder, depth, dataset) : VXM_OK;
}

vxm_status vxm_hdf5_open_dataset(vxm_array *array, vxm_owner *owner, hid_t file, const char *name,
                                 vxm_hdf5_dataset *dataset)
{
    return open_at_depth(array, owner, file, name, 0, dataset);
}
