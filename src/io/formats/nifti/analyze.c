/* Analyze 7.5, as SPM reads it: placed by a .mat file or by the origin in its header. SPM counts voxels from 1, and
 * takes x as running from the subject's right to left unless the .mat file says otherwise. */
#include "base/convert.h"
#include "io/formats/nifti/header.h"

#include <math.h>
#include <string.h>

enum { UNIT_OFFSET = 56, ORIGIN_OFFSET = 253, ALIGNED = 2 };

/* "mat" is the whole placement. The older "M" lacks the flip of x. */
static vxm_status place_by_matrix(vxm_array *array, const char *path, vxm_nifti *header, bool *has_sides)
{
    vxm_file *file;
    double matrix[16];
    bool found = true;
    VXM_TRY(vxm_array_open_file(array, path, &file));
    VXM_TRY(vxm_matlab_matrix(file, "mat", matrix, has_sides));
    if (!*has_sides)
        VXM_TRY(vxm_matlab_matrix(file, "M", matrix, &found));
    if (!found && file->size > 0)
        return VXM_BAD_FILE(array,
                            "is placed by %s, in which no 4x4 matrix named mat or M can be read. Save that again "
                            "with -v6; or move it away, if it is about something else",
                            path);
    for (int row = 0; found && row < 3; row++) {
        const double sign = row == 0 && !*has_sides ? -1 : 1;
        for (int column = 0; column < 4; column++) {
            header->srow[4 * row + column] += sign * matrix[4 * column + row];
            header->srow[4 * row + 3] += column < 3 ? sign * matrix[4 * column + row] : 0;
        }
        header->sform_code = ALIGNED;
    }
    return VXM_OK;
}

/* Other programs keep text in the same bytes, which gives an origin far outside the image. */
static void place_by_origin(const vxm_head *head, vxm_nifti *header)
{
    int16_t origin[3];
    memcpy(origin, head->bytes + ORIGIN_OFFSET, sizeof origin);
    if (header->big_endian)
        vxm_swap_bytes(3, 2, origin);
    bool stated = origin[0] || origin[1] || origin[2];
    for (int axis = 0; axis < 3; axis++) {
        const double size = axis < header->dim[0] ? header->dim[axis + 1] : 1;
        const double step = header->pixdim[axis + 1] != 0 ? fabs(header->pixdim[axis + 1]) : 1;
        stated = stated && origin[axis] > -size && origin[axis] < 2 * size;
        header->srow[4 * axis + axis] = axis == VXM_X ? -step : step;
        header->srow[4 * axis + 3] = (1 - origin[axis]) * header->srow[4 * axis + axis];
    }
    header->sform_code = stated ? ALIGNED : 0;
}

static void keep_shared_fields(const vxm_head *head, vxm_nifti *header)
{
    const vxm_nifti all = *header;
    const vxm_unit unit = vxm_unit_named(vxm_phrase_of("%.2s", (const char *)head->bytes + UNIT_OFFSET).text);
    /* SPM's scale factor and offset lie where NIfTI's slope and intercept do. */
    *header = (vxm_nifti){.version = all.version,
                          .big_endian = all.big_endian,
                          .datatype = all.datatype,
                          .vox_offset = all.vox_offset,
                          .scl_slope = all.scl_slope,
                          .scl_inter = all.scl_inter,
                          .xyzt_units = unit == VXM_MICROMETRE ? VXM_NIFTI_MICROMETRES : VXM_NIFTI_MILLIMETRES};
    memcpy(header->dim, all.dim, sizeof all.dim);
    memcpy(header->pixdim, all.pixdim, sizeof all.pixdim);
    memcpy(header->descrip, all.descrip, sizeof all.descrip);
    for (int i = 1; i <= 3 && unit == VXM_CENTIMETRE; i++)
        header->pixdim[i] *= 10;
}

vxm_status vxm_nifti_from_analyze(vxm_array *array, const vxm_head *head, const char *mat_path, vxm_nifti *header)
{
    bool has_sides = false;
    keep_shared_fields(head, header);
    if (mat_path)
        VXM_TRY(place_by_matrix(array, mat_path, header, &has_sides));
    if (header->sform_code == 0)
        place_by_origin(head, header);
    if (!has_sides)
        VXM_FILE_NOTICE(
            array, VXM_WARNING, "%s is Analyze 7.5, which does not tell left from right; taking %s", array->path,
            header->sform_code != 0 ? "x as running from right to left, as SPM does" : "its orientation as unknown");
    return VXM_OK;
}
