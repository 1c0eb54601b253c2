/* The other files that a dataset's voxels lie in. libhdf5 serves the fill value or zeros for what is missing from
 * them, so they are looked for as it looks, and checked. */
#include "base/os.h"
#include "io/formats/hdf5/hdf5.h"

#include <inttypes.h>
#include <string.h>

#define ORIGIN "${ORIGIN}"
enum { MOST_VIRTUAL_DEPTH = 4 };

/* A prefix may start with a word for the folder of the file that holds the dataset. */
static vxm_status add_prefix(vxm_owner *owner, const char *prefix, const char *folder, const char *name, char **path)
{
    if (strncmp(prefix, ORIGIN, strlen(ORIGIN)) == 0)
        return vxm_own_text(owner, path, "%s%s/%s", folder, prefix + strlen(ORIGIN), name);
    return vxm_own_text(owner, path, "%s/%s", prefix, name);
}

static void try_place(const char *place, const char **path)
{
    if (!*path && vxm_path_look(place).exists)
        *path = place;
}

/* Where libhdf5 looks for a virtual dataset's source, in its order. NULL if it is in none of those places.
 * It parts prefixes at colons on Windows too. */
static vxm_status locate_source(vxm_owner *owner, const char *holder, const char *name, const char **path)
{
    const char *prefixes = vxm_os_variable("HDF5_VDS_PREFIX");
    const char *relative = vxm_path_root_length(name) ? vxm_path_name(name) : name;
    char *folder;
    char *place;
    *path = strcmp(name, ".") == 0 ? holder : NULL;
    if (vxm_path_root_length(name))
        try_place(name, path);
    for (const char *at = prefixes; at && *at; at += strspn(at, ":")) {
        const int length = (int)strcspn(at, ":");
        VXM_TRY(vxm_own_text(owner, &place, "%.*s%s%s", length, at, length ? "/" : "", relative));
        try_place(place, path);
        at += length;
    }
    VXM_TRY(vxm_path_folder(owner, holder, &folder));
    VXM_TRY(add_prefix(owner, prefixes ? prefixes : ORIGIN, folder, relative, &place));
    try_place(place, path);
    VXM_TRY(add_prefix(owner, ORIGIN, folder, relative, &place));
    try_place(place, path);
    try_place(relative, path);
    VXM_TRY(vxm_path_resolve(owner, holder, &place));
    VXM_TRY(vxm_path_folder(owner, place, &folder));
    VXM_TRY(add_prefix(owner, ORIGIN, folder, relative, &place));
    try_place(place, path);
    return VXM_OK;
}

/* Replaces "%b" by the number and "%%" by "%". True if there was a number. */
static bool expand(const char *pattern, int number, char *name)
{
    bool numbered = false;
    for (const char *at = pattern; *at; at++) {
        const bool escaped = at[0] == '%' && at[1];
        at += escaped;
        if (escaped && *at == 'b')
            vxm_append(name, VXM_PATH_SIZE, "%d", number);
        else
            vxm_append(name, VXM_PATH_SIZE, "%c", *at);
        numbered |= escaped && *at == 'b';
    }
    return numbered;
}

typedef struct mapping {
    const char *holder;
    vxm_hdf5_dataset *dataset;
    size_t index;
    int depth;
    char file_pattern[VXM_PATH_SIZE], name_pattern[VXM_PATH_SIZE];
} mapping;

/* A mapping with no end takes what its source has. */
static bool is_too_short(vxm_owner *owner, const mapping *map, const vxm_hdf5_dataset *source)
{
    const hid_t target = vxm_hdf5_own(owner, vxm_h5->H5Pget_virtual_vspace(map->dataset->settings, map->index));
    const hid_t taken = vxm_hdf5_own(owner, vxm_h5->H5Pget_virtual_srcspace(map->dataset->settings, map->index));
    const hssize_t wanted = vxm_h5->H5Sget_select_npoints(target);
    hsize_t first[H5S_MAX_RANK];
    hsize_t last[H5S_MAX_RANK] = {0};
    double held = 1;
    bool outside = false;
    const bool part = vxm_h5->H5Sget_select_type(taken) == H5S_SEL_HYPERSLABS &&
                      vxm_h5->H5Sget_select_npoints(taken) > 0 && vxm_h5->H5Sget_select_bounds(taken, first, last) >= 0;
    for (int d = 0; d < source->rank; d++) {
        held *= (double)source->shape[d];
        outside |= part && last[d] >= (hsize_t)source->shape[d];
    }
    return outside || held < (double)wanted;
}

/* With numbered sources, the dataset ends where they do. NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status check_source(vxm_array *array, vxm_owner *owner, const mapping *map, int number, bool *more)
{
    char *file_name;
    char *name;
    const char *path;
    hid_t file;
    vxm_hdf5_dataset source;
    vxm_hdf5_dataset *dataset = map->dataset;
    VXM_NEW(owner, file_name, VXM_PATH_SIZE);
    VXM_NEW(owner, name, VXM_PATH_SIZE);
    *more = expand(map->file_pattern, number, file_name);
    *more |= expand(map->name_pattern, number, name);
    VXM_TRY(locate_source(owner, map->holder, file_name, &path));
    if (!path && number == 0)
        return VXM_BAD_FILE(array, "is a virtual dataset whose source %s is missing. Put it back beside it", file_name);
    if (path)
        VXM_TRY(vxm_hdf5_open_file(array, owner, path, &file));
    if (!path || (number > 0 && vxm_h5->H5Lexists(file, name, H5P_DEFAULT) <= 0)) {
        *more = false;
        return VXM_OK;
    }
    VXM_TRY(vxm_hdf5_open_dataset(array, owner, file, name, map->depth + 1, &source));
    if (is_too_short(owner, map, &source))
        return VXM_BAD_FILE(array,
                            "is truncated: its source %s:%s holds less than is mapped from it. Copy that again, or "
                            "open the sources themselves",
                            path, name);
    for (int d = 1; map->index == 0 && number == 0 && source.chunk[0] && d <= dataset->rank; d++)
        dataset->chunk[dataset->rank - d] = d <= source.rank ? source.chunk[source.rank - d] : 1;
    return vxm_check_cancelled(array->runtime);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
vxm_status vxm_hdf5_check_virtual(vxm_array *array, const char *holder, int depth, vxm_hdf5_dataset *dataset)
{
    mapping map = {holder, dataset, .depth = depth};
    size_t count = 0;
    if (depth == MOST_VIRTUAL_DEPTH)
        return VXM_BAD_FILE(array, "has virtual datasets nested past the limit of %d", MOST_VIRTUAL_DEPTH);
    if (vxm_h5->H5Pget_virtual_count(dataset->settings, &count) < 0)
        return VXM_HDF5_FAILURE(array);
    for (; map.index < count; map.index++) {
        bool more = true;
        if (vxm_h5->H5Pget_virtual_filename(dataset->settings, map.index, map.file_pattern, VXM_PATH_SIZE - 1) < 0 ||
            vxm_h5->H5Pget_virtual_dsetname(dataset->settings, map.index, map.name_pattern, VXM_PATH_SIZE - 1) < 0)
            return VXM_HDF5_FAILURE(array);
        for (int number = 0; more; number++) {
            vxm_owner owner = {.runtime = array->runtime};
            const vxm_status status = check_source(array, &owner, &map, number, &more);
            vxm_empty(&owner);
            VXM_TRY(status);
        }
    }
    return VXM_OK;
}

/* A relative name is taken from the working folder, unless the environment gives a prefix. */
static vxm_status check_part(vxm_array *array, vxm_owner *owner, const char *holder, char *path, int64_t end)
{
    const char *prefix = vxm_os_variable("HDF5_EXTFILE_PREFIX");
    char *folder;
    VXM_TRY(vxm_path_folder(owner, holder, &folder));
    if (prefix && !vxm_path_root_length(path))
        VXM_TRY(add_prefix(owner, prefix, folder, path, &path));
    const vxm_path_facts facts = vxm_path_look(path);
    if (!facts.exists)
        return VXM_BAD_FILE(array,
                            "keeps its voxels in %s, which is missing. Put it back, or name its folder in "
                            "HDF5_EXTFILE_PREFIX",
                            path);
    if (facts.size < end)
        return VXM_BAD_FILE(array,
                            "is truncated: it keeps voxels up to byte %" PRId64 " of %s, which has %" PRId64
                            " bytes. Copy that again",
                            end, path, facts.size);
    return vxm_array_note_input(array, path, NULL);
}

vxm_status vxm_hdf5_check_external(vxm_array *array, vxm_owner *owner, const char *holder,
                                   const vxm_hdf5_dataset *dataset)
{
    const int count = vxm_h5->H5Pget_external_count(dataset->settings);
    double left = (double)vxm_h5->H5Tget_size(vxm_hdf5_own(owner, vxm_h5->H5Dget_type(dataset->id)));
    for (int d = 0; d < dataset->rank; d++)
        left *= (double)dataset->shape[d];
    for (int i = 0; i < count && left > 0; i++) {
        char path[VXM_PATH_SIZE] = "";
        off_t offset = 0;
        hsize_t room;
        if (vxm_h5->H5Pget_external(dataset->settings, (unsigned)i, sizeof path - 1, path, &offset, &room) < 0)
            return VXM_HDF5_FAILURE(array);
        const double bytes = VXM_MIN((double)room, left);
        left -= bytes;
        VXM_TRY(check_part(array, owner, holder, path, (int64_t)VXM_MIN((double)offset + bytes, 0x1p62)));
    }
    return VXM_OK;
}
