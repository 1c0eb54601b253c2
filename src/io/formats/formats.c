/* The list of formats: finding an input's by its content and an output's by its extension. */
#include "io/formats/formats.h"

#include "base/path.h"
#include "io/formats/dicom/dicom.h"

#include <string.h>

/* The last four have no sure mark. */
static const vxm_format *const formats[] = {
    &vxm_format_tiff,  &vxm_format_ome,         &vxm_format_png,  &vxm_format_nifti, &vxm_format_npy, &vxm_format_hdf5,
    &vxm_format_zarr,  &vxm_format_nrrd,        &vxm_format_jpeg, &vxm_format_czi,   &vxm_format_nd2, &vxm_format_lif,
    &vxm_format_dicom, &vxm_format_deltavision, &vxm_format_mrc,  &vxm_format_gatan, &vxm_format_mgh};

static vxm_status open_as(const vxm_format *format, vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    if (format->open)
        return format->open(array, stream, head);
    vxm_owner owner = {.runtime = array->runtime};
    const vxm_status status = format->parse(array, &owner, stream);
    vxm_empty(&owner);
    return status;
}

static vxm_status open_by_content(vxm_array *array)
{
    const char *path;
    vxm_stream stream;
    vxm_head head = {0};
    VXM_TRY(vxm_nifti_header_path(array, &path));
    VXM_TRY(vxm_stream_open(array, path, &stream));
    VXM_TRY(vxm_stream_peek(stream, sizeof head.bytes, head.bytes, &head.count));
    if (head.count == 0)
        return VXM_BAD_FILE(array, "is empty. Copy or export it again");
    if (!stream.gzip && vxm_is_surely_dicom(&head))
        return vxm_dicom_open(array);
    VXM_TRY(vxm_refuse_by_content(array, &head));
    for (int i = 0; i < VXM_COUNT(formats); i++) {
        array->format = formats[i]->name;
        if (!formats[i]->recognise || !formats[i]->recognise(&head))
            continue;
        if (stream.gzip && !formats[i]->reads_gzip)
            return VXM_BAD_FILE(array, "is gzipped %s, which cannot be read in parts. Unpack it with gunzip",
                                array->format);
        return open_as(formats[i], array, stream, &head);
    }
    bool is_hdf5;
    VXM_TRY(vxm_hdf5_past_head(stream.file, &is_hdf5));
    array->format = vxm_format_hdf5.name;
    if (is_hdf5)
        return vxm_format_hdf5.open(array, stream, &head);
    VXM_TRY(vxm_refuse_by_name(array));
    return VXM_BAD_FILE(
        array, "is not a TIFF, NIfTI, HDF5, MRC or other file that voxmill reads. Export it as one of those; or, if "
               "it holds only voxels, describe it as in --raw 512,512,100,uint16");
}

static bool is_store(const char *path)
{
    return vxm_is_address(path) || vxm_is_zarr(path) || vxm_is_n5(path);
}

vxm_status vxm_array_open(vxm_array *array)
{
    if (is_store(array->path))
        VXM_TRY(vxm_zarr_open(array));
    else
        VXM_TRY(array->options->raw ? vxm_headerless_open(array) : open_by_content(array));
    if (array->member && !array->member_found)
        return VXM_BAD_FILE(array, "holds one image, with no part named '%s'. Leave out the colon and the name",
                            array->member);
    return VXM_OK;
}

/* Cuts "FILE:MEMBER" in two. A name that exists is taken as it is, whatever colons or braces it holds. */
static void split_member(char *path, vxm_array *array)
{
    if (vxm_path_look(path).exists)
        return;
    for (char *colon = vxm_path_colon(path); colon; colon = strchr(colon + 1, ':')) {
        *colon = '\0';
        if (vxm_path_look(path).exists || (vxm_is_separator(colon[1]) && !strpbrk(colon + 1, "{*"))) {
            array->member = vxm_member_after(colon);
            return;
        }
        *colon = ':';
    }
}

/* Replacing a folder would destroy the inputs within it. */
static vxm_status note_folders_above(vxm_array *array)
{
    char *path;
    VXM_TRY(vxm_path_folder(array->owner, array->path, &path));
    VXM_TRY(vxm_path_resolve(array->owner, vxm_path_look(array->path).exists ? array->path : path, &path));
    for (char *slash = path + strlen(path); slash && slash >= path + vxm_path_root_length(path);
         slash = strrchr(path, '/')) {
        *slash = '\0';
        if (vxm_path_look(path).folder)
            VXM_TRY(vxm_array_note_input(array, path, NULL));
    }
    return VXM_OK;
}

/* The file that names a single image stays open. Others that it refers to may be opened as they are needed. */
static void note_held(const vxm_array *array, vxm_file_id file)
{
    for (const vxm_file_link *link = array->files; link; link = link->next)
        ((vxm_file_link *)link)->held = vxm_same_file(link->id, file);
}

static vxm_status retype(vxm_array *array, const char *text)
{
    int type;
    VXM_TRY(vxm_parse_choice(array->runtime, "stored-type", text, vxm_type_names, &type));
    const vxm_type stated = array->info.type;
    if (vxm_type_is_float(stated) || vxm_type_is_float(type) || vxm_type_size(type) != vxm_type_size(stated))
        return VXM_FAIL(
            array->runtime, VXM_ERROR_USAGE,
            "%s holds %s, and stored-type can only say whether integers have a sign. To convert, use --type",
            array->path, vxm_type_names[stated]);
    array->info.type = (vxm_type)type;
    return VXM_OK;
}

static vxm_status open_on_disk(vxm_array *array, char *name)
{
    bool is_dicom = false;
    split_member(name, array);
    const vxm_path_facts facts = vxm_path_look(name);
    const bool series = facts.exists ? facts.folder && !is_store(name) : strpbrk(name, "{*") != NULL;
    if (series && facts.folder && !array->options->raw)
        VXM_TRY(vxm_is_dicom_folder(array->runtime, name, &is_dicom));
    if (is_dicom)
        VXM_TRY(vxm_dicom_open(array));
    else
        VXM_TRY(series ? vxm_series_open(array) : vxm_array_open(array));
    if (facts.exists && !facts.folder)
        note_held(array, facts.id);
    return note_folders_above(array);
}

vxm_status vxm_reader_open(vxm_owner *owner, const char *path, const vxm_read_options *options, vxm_reader **reader)
{
    vxm_array *array;
    char *name;
    VXM_NEW(owner, array, 1);
    VXM_TRY(vxm_own_text(owner, &name, "%s", path));
    *array = (vxm_array){.owner = owner, .runtime = owner->runtime, .path = name, .options = options};
    VXM_TRY(vxm_is_address(name) ? vxm_array_open(array) : open_on_disk(array, name));
    if (options->stored_type)
        VXM_TRY(retype(array, options->stored_type));
    VXM_TRY(vxm_array_as_reader(array, reader));
    array->options = NULL;
    return VXM_OK;
}

vxm_status vxm_format_for_output(vxm_runtime *runtime, const char *path, const vxm_format **format)
{
    for (int i = 0; i < VXM_COUNT(formats); i++) {
        *format = formats[i];
        for (const char *const *extension = formats[i]->extensions; extension && *extension; extension++) {
            if (vxm_ends_with(path, *extension))
                return VXM_OK;
        }
    }
    return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                    "cannot tell what format to write %s in. End its name with .tif, .ome.tif, .nii, .nii.gz, .mrc, "
                    ".h5, .zarr, .nrrd, .mgz or .npy",
                    path);
}
