/* An HDF5 attribute as the bytes of an attachment, and back: a head, and then the values as they are stored. Strings of
 * variable length follow each other, each with its terminator. */
#include "io/attributes.h"
#include "io/formats/hdf5/hdf5.h"

#include <string.h>

/* What the oldest layout of files, which all readers know, has room for. Strings of variable length lie elsewhere. */
enum { MOST_STORED_BYTES = 60000, BYTES_FOR_A_STRING = 16 };
enum { NUMBERS, BOOLEANS, FIXED_TEXT, VARIABLE_TEXT };

typedef struct head {
    int32_t sort;
    int32_t detail; /* the vxm_type of numbers, or the width of fixed text */
    int32_t is_utf8;
    int32_t rank;
    hsize_t shape[VXM_MAX_RANK];
} head;

/* False for compounds, references and the like. */
static bool classify(vxm_owner *owner, hid_t stored, head *about)
{
    vxm_hdf5_dataset values = {0};
    if (vxm_h5->H5Tget_class(stored) == H5T_STRING) {
        about->sort = vxm_h5->H5Tis_variable_str(stored) > 0 ? VARIABLE_TEXT : FIXED_TEXT;
        about->detail = (int32_t)VXM_MIN(vxm_h5->H5Tget_size(stored), INT32_MAX);
        about->is_utf8 = vxm_h5->H5Tget_cset(stored) == H5T_CSET_UTF8;
        return true;
    }
    const bool numeric = vxm_hdf5_read_type(owner, stored, &values);
    about->sort = values.kind == VXM_MASK ? BOOLEANS : NUMBERS;
    about->detail = (int32_t)values.type;
    return numeric;
}

/* Negative on failure. */
static hid_t type_of(vxm_owner *owner, const head *about)
{
    if (about->sort == NUMBERS)
        return about->detail >= 0 && about->detail < VXM_COUNT(vxm_h5->types) ? vxm_h5->types[about->detail] : -1;
    if (about->sort == BOOLEANS) {
        const hid_t type = vxm_hdf5_own(owner, vxm_h5->H5Tenum_create(vxm_h5->types[VXM_INT8]));
        const bool done = vxm_h5->H5Tenum_insert(type, "FALSE", &(int8_t){0}) >= 0 &&
                          vxm_h5->H5Tenum_insert(type, "TRUE", &(int8_t){1}) >= 0;
        return done ? type : -1;
    }
    const hid_t type = vxm_hdf5_own(owner, vxm_h5->H5Tcopy(vxm_h5->text));
    const bool fixed = about->sort == FIXED_TEXT;
    const bool done = vxm_h5->H5Tset_size(type, fixed ? (size_t)about->detail : H5T_VARIABLE) >= 0 &&
                      vxm_h5->H5Tset_cset(type, about->is_utf8 ? H5T_CSET_UTF8 : H5T_CSET_ASCII) >= 0 &&
                      (!fixed || vxm_h5->H5Tset_strpad(type, H5T_STR_NULLPAD) >= 0);
    return done ? type : -1;
}

static vxm_status pack_strings(vxm_owner *owner, char **strings, hssize_t count, vxm_attachment *packed)
{
    packed->size = sizeof(head);
    for (hssize_t i = 0; i < count; i++)
        packed->size += strings[i] ? (int64_t)strlen(strings[i]) + 1 : 1;
    char *bytes = vxm_allocate(owner, packed->size, 1);
    size_t at = sizeof(head);
    if (bytes)
        packed->bytes = memcpy(bytes, packed->bytes, sizeof(head));
    for (hssize_t i = 0; i < count; i++) {
        const size_t length = strings[i] ? strlen(strings[i]) : 0;
        if (bytes && length)
            memcpy(bytes + at, strings[i], length + 1);
        at += length + 1;
        vxm_h5->H5free_memory(strings[i]);
    }
    return bytes ? VXM_OK : VXM_ERROR_SPACE;
}

vxm_status vxm_hdf5_pack_attribute(const vxm_array *array, vxm_owner *owner, hid_t attribute, vxm_attachment *packed)
{
    const hid_t space = vxm_hdf5_own(owner, vxm_h5->H5Aget_space(attribute));
    const hssize_t count = vxm_h5->H5Sget_simple_extent_npoints(space);
    head about = {.rank = vxm_h5->H5Sget_simple_extent_ndims(space)};
    char *bytes;
    packed->size = 0;
    if (about.rank < 0 || about.rank > VXM_MAX_RANK || count < 0 || (count == 0 && about.rank == 0) ||
        vxm_h5->H5Sget_simple_extent_dims(space, about.shape, NULL) < 0 ||
        !classify(owner, vxm_hdf5_own(owner, vxm_h5->H5Aget_type(attribute)), &about))
        return VXM_OK;
    const hid_t type = type_of(owner, &about);
    const int64_t width = about.sort == VARIABLE_TEXT ? BYTES_FOR_A_STRING : (int64_t)vxm_h5->H5Tget_size(type);
    if ((double)count * (double)width + (double)strlen(packed->name) > MOST_STORED_BYTES) {
        VXM_FILE_NOTICE(array, VXM_NOTE, "the attribute %s of %s is too large to be kept in outputs", packed->name,
                        array->path);
        return VXM_OK;
    }
    VXM_NEW(owner, bytes, (int64_t)sizeof about + count * width);
    packed->bytes = memcpy(bytes, &about, sizeof about);
    if (vxm_h5->H5Aread(attribute, type, bytes + sizeof about) < 0)
        return VXM_OK;
    if (about.sort == VARIABLE_TEXT)
        return pack_strings(owner, (char **)(bytes + sizeof about), count, packed);
    packed->size = (int64_t)sizeof about + count * width;
    return VXM_OK;
}

/* NULL if memory ran out. Strings that the bytes lack are empty. */
static const char **unpack_strings(vxm_owner *owner, const char *bytes, int64_t size, hssize_t count)
{
    const char **strings = vxm_allocate(owner, count, sizeof *strings);
    for (hssize_t i = 0; strings && i < count; i++) {
        const char *end = memchr(bytes, '\0', (size_t)size);
        strings[i] = end ? bytes : "";
        size -= end ? end + 1 - bytes : 0;
        bytes = end ? end + 1 : bytes;
    }
    return strings;
}

/* Bytes that make no sense, as those of a damaged resume state may, are passed over. */
bool vxm_hdf5_restore_attribute(vxm_owner *owner, hid_t object, const char *name, const vxm_attachment *packed)
{
    const int64_t size = packed->size - (int64_t)sizeof(head);
    head about = {.rank = -1};
    if (size >= 0)
        memcpy(&about, packed->bytes, sizeof about);
    if (about.rank < 0 || about.rank > VXM_MAX_RANK)
        return true;
    const char *values = (const char *)packed->bytes + sizeof about;
    const hid_t type = type_of(owner, &about);
    const hid_t space = vxm_hdf5_own(owner, vxm_h5->H5Screate_simple(about.rank, about.shape, NULL));
    const hssize_t count = vxm_h5->H5Sget_simple_extent_npoints(space);
    const bool variable = about.sort == VARIABLE_TEXT;
    if (type < 0 || count < 0)
        return false;
    if ((double)count * (variable ? 1 : (double)vxm_h5->H5Tget_size(type)) > (double)size)
        return true;
    const void *from = variable ? (const void *)unpack_strings(owner, values, size, count) : values;
    const hid_t attribute =
        vxm_hdf5_own(owner, vxm_h5->H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    return from && attribute >= 0 && vxm_h5->H5Awrite(attribute, type, from) >= 0;
}
