/* Reading NIfTI-1, NIfTI-2 and Analyze 7.5, as one file or a pair, plain or gzipped. */
#include "base/elementary.h"
#include "io/formats/nifti/header.h"

#include <math.h>
#include <string.h>

enum { RGB = 128, RGBA = 2304 };

static bool recognise(const vxm_head *head)
{
    vxm_nifti header;
    /* An MRC file with 348 or 540 columns starts the same way. */
    return vxm_nifti_decode(head->bytes, &header) &&
           ((header.magic[0] == 'n' && header.magic[2] == '0' + header.version) || !vxm_format_mrc.recognise(head));
}

static vxm_status read_shape(vxm_array *array, const vxm_nifti *header)
{
    if (header->dim[0] < 1 || header->dim[0] > 7)
        return VXM_BAD_FILE(array, "is damaged: it states %g dimensions. Export it again", header->dim[0]);
    for (int d = (int)header->dim[0]; d >= 1; d--) {
        const int64_t size = (int64_t)fmax(fmin(header->dim[d], 0x1p62), -1);
        if (d <= 3 || size != 1)
            vxm_array_add_dimension(array, " xyztc??"[d], size, 1);
    }
    if (header->datatype == RGB || header->datatype == RGBA) {
        vxm_array_add_dimension(array, 'c', header->datatype == RGB ? 3 : 4, 1);
        array->info.type = VXM_UINT8;
        return VXM_OK;
    }
    for (int type = 0; vxm_type_names[type]; type++) {
        array->info.type = (vxm_type)type;
        if (header->datatype != 0 && vxm_nifti_datatype(array->info.type) == header->datatype)
            return VXM_OK;
    }
    return VXM_BAD_FILE(array, "has NIfTI datatype %g, which is not a plain real number. Export it as float32",
                        header->datatype);
}

static void cross_product(const vxm_placement *placement, double normal[3])
{
    const double(*m)[4] = placement->matrix;
    for (int row = 0; row < 3; row++)
        normal[row] = m[(row + 1) % 3][0] * m[(row + 2) % 3][1] - m[(row + 2) % 3][0] * m[(row + 1) % 3][1];
}

/* The sform of a single plane may leave out the step across it. */
static void complete_plane(vxm_placement *placement, double step)
{
    double normal[3];
    cross_product(placement, normal);
    const double length = vxm_hypot(vxm_hypot(normal[0], normal[1]), normal[2]);
    for (int row = 0; row < 3 && length > 0; row++)
        placement->matrix[row][VXM_Z] = normal[row] / length * (step > 0 ? step : 1);
}

static bool is_usable(const vxm_placement *placement)
{
    double normal[3];
    double volume = 0;
    double origin = 0;
    cross_product(placement, normal);
    for (int row = 0; row < 3; row++) {
        volume += normal[row] * placement->matrix[row][VXM_Z];
        origin += placement->matrix[row][3];
    }
    return isfinite(volume + origin) && volume != 0;
}

/* The furthest apart that the two forms put any voxel, as a bound. */
static double disagreement(const vxm_nifti *header, const vxm_placement forms[2])
{
    double worst = 0;
    for (int row = 0; row < 3; row++) {
        double apart = fabs(forms[0].matrix[row][3] - forms[1].matrix[row][3]);
        for (int column = 0; column < 3 && column < header->dim[0]; column++)
            apart += fabs(forms[0].matrix[row][column] - forms[1].matrix[row][column]) * header->dim[column + 1];
        worst = fmax(worst, apart);
    }
    return worst;
}

static void read_placements(vxm_array *array, const vxm_nifti *header)
{
    vxm_placement *forms = array->info.placement;
    const double codes[2] = {header->sform_code, header->qform_code};
    memcpy(forms[0].matrix, header->srow, sizeof forms[0].matrix);
    vxm_nifti_get_qform(header, &forms[1]);
    if ((header->dim[0] < 3 || header->dim[3] == 1) && vxm_step_along(&forms[0], VXM_Z) == 0)
        complete_plane(&forms[0], array->info.voxel_size[VXM_Z]);
    for (int i = 0; i < 2; i++) {
        if (codes[i] > 0 && !is_usable(&forms[i]))
            VXM_FILE_NOTICE(array, VXM_WARNING, "%s has an invalid %cform, which is ignored", array->path, "sq"[i]);
        if (codes[i] > 0 && is_usable(&forms[i]))
            forms[i].space = (int)fmin(codes[i], INT16_MAX);
        else
            forms[i] = (vxm_placement){0};
    }
    if (forms[0].space && forms[1].space && disagreement(header, forms) > 0.1 * array->info.voxel_size[0])
        VXM_FILE_NOTICE(
            array, VXM_WARNING,
            "the sform and qform of %s disagree by up to %.3g %s; using the sform, as most tools but ITK do",
            array->path, disagreement(header, forms), vxm_unit_names[array->info.unit]);
}

static void read_geometry(vxm_array *array, const vxm_nifti *header)
{
    static const vxm_unit lengths[8] = {VXM_UNIT_UNKNOWN, VXM_METRE, VXM_MILLIMETRE, VXM_MICROMETRE};
    vxm_info *info = &array->info;
    const uint32_t units = (uint32_t)(int32_t)header->xyzt_units;
    info->unit = lengths[units & 7];
    for (int axis = 0; axis < 3; axis++)
        info->voxel_size[axis] = isfinite(header->pixdim[axis + 1]) ? fabs(header->pixdim[axis + 1]) : 0;
    read_placements(array, header);
    /* The sform has its own steps, whatever pixdim says. Where they agree, pixdim has less rounding in it. */
    for (int axis = 0; axis < 3 && info->placement[0].space; axis++) {
        const double step = vxm_step_along(&info->placement[0], axis);
        const bool unknown = info->voxel_size[axis] == 1 && vxm_size_is_unknown(&array->extras, axis);
        if (!unknown && fabs(step - info->voxel_size[axis]) > 1e-4 * step)
            info->voxel_size[axis] = step;
    }
    /* Voxels of 1 with no unit and no place are what writers put for "unknown". */
    if (!info->unit && !vxm_info_placement(info) && info->voxel_size[0] == 1 && info->voxel_size[1] == 1 &&
        info->voxel_size[2] == 1)
        memset(info->voxel_size, 0, sizeof info->voxel_size);
}

/* The other file of a pair, in either case and gzipped or not, preferring one spelt like `path`. NULL if there is
 * none. */
static vxm_status find_twin(vxm_array *array, const char *path, const char *own, const char *other, const char **twin)
{
    const int zipped = vxm_ends_with(path, ".gz");
    const int stem = (int)strlen(path) - (zipped ? 7 : 4);
    *twin = NULL;
    if (!vxm_ends_with(path, vxm_phrase_of("%s%s", own, zipped ? ".gz" : "").text))
        return VXM_OK;
    for (int i = 0; i < 4 && !*twin; i++) {
        char *name;
        VXM_TRY(vxm_own_text(array->owner, &name, "%.*s%s%s", stem, path, other, i / 2 != zipped ? ".gz" : ""));
        for (int letter = 1; letter < 4 && i % 2; letter++)
            name[stem + letter] += 'A' - 'a';
        *twin = vxm_path_look(name).exists ? name : NULL;
    }
    return VXM_OK;
}

vxm_status vxm_nifti_header_path(vxm_array *array, const char **path)
{
    VXM_TRY(find_twin(array, array->path, ".img", ".hdr", path));
    *path = *path ? *path : array->path;
    return VXM_OK;
}

/* Voxels can start with gzip's mark by chance, so the name decides. */
static vxm_status open_voxel_file(vxm_array *array, const char *header_path, vxm_stream *stream)
{
    const char *path = array->path;
    vxm_file *file;
    if (strcmp(header_path, path) == 0)
        VXM_TRY(find_twin(array, header_path, ".hdr", ".img", &path));
    if (!path)
        return VXM_BAD_FILE(array, "is the header of a pair whose .img file is missing. Put it beside the .hdr");
    if (vxm_ends_with(path, ".gz"))
        return vxm_stream_open(array, path, stream);
    VXM_TRY(vxm_array_open_file(array, path, &file));
    *stream = (vxm_stream){.file = file};
    return VXM_OK;
}

static vxm_status open_nifti(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    vxm_nifti header;
    vxm_nifti_decode(head->bytes, &header);
    const int header_bytes = vxm_nifti_bytes(&header);
    if (head->count < header_bytes)
        return VXM_BAD_FILE(array, "is truncated: it ends inside its header. Copy or export it again");
    const bool single = strcmp(header.magic, header.version == 1 ? "n+1" : "n+2") == 0;
    const bool analyze = !single && strcmp(header.magic, header.version == 1 ? "ni1" : "ni2") != 0;
    const vxm_stream header_stream = stream;
    if (!single)
        VXM_TRY(open_voxel_file(array, stream.file->path, &stream));
    if (analyze) {
        const char *mat_path;
        VXM_TRY(find_twin(array, header_stream.file->path, ".hdr", ".mat", &mat_path));
        VXM_TRY(vxm_nifti_from_analyze(array, head, mat_path, &header));
    }
    if (!(header.vox_offset >= 0 && header.vox_offset < 0x1p53))
        return VXM_BAD_FILE(array, "is damaged: its voxels start at byte %g. Export it again", header.vox_offset);
    array->format = analyze ? "Analyze 7.5" : header.version == 1 ? "NIfTI-1" : "NIfTI-2";
    VXM_TRY(read_shape(array, &header));
    VXM_TRY(vxm_nifti_get_metadata(array, &header));
    if (!analyze)
        VXM_TRY(
            vxm_nifti_read_extensions(array, header_stream, &header, single ? (int64_t)header.vox_offset : INT64_MAX));
    read_geometry(array, &header);

    /* Old writers leave the offset at 0; the standard then means the first possible byte. */
    const double offset = fmax(header.vox_offset, single ? header_bytes + 4 : 0);
    VXM_TRY(vxm_array_use_raw(array, stream, (int64_t)offset, header.big_endian));
    const double intercept = isfinite(header.scl_inter) ? header.scl_inter : 0;
    const bool colour = header.datatype == RGB || header.datatype == RGBA;
    if (colour || !isfinite(header.scl_slope) || header.scl_slope == 0 || (header.scl_slope == 1 && intercept == 0))
        return VXM_OK;
    return vxm_array_scale(array, header.scl_slope, intercept);
}

const vxm_format vxm_format_nifti = {.name = "NIfTI",
                                     .recognise = recognise,
                                     .open = open_nifti,
                                     .extensions = (const char *const[]){".nii", ".nii.gz", NULL},
                                     .prepare = vxm_nifti_prepare,
                                     .reads_gzip = true};
