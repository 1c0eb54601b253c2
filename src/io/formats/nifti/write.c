/* Writing NIfTI: version 1 unless an axis is too long for it. Channels go to the fifth dimension. */
#include "io/formats/nifti/header.h"

#include <math.h>
#include <string.h>

static bool is_sheared(const vxm_placement *placement)
{
    const double(*m)[4] = placement->matrix;
    bool sheared = false;
    for (int a = 0; a < 3; a++) {
        const int b = (a + 1) % 3;
        const double product = m[0][a] * m[0][b] + m[1][a] * m[1][b] + m[2][a] * m[2][b];
        sheared |= fabs(product) > 1e-5 * vxm_step_along(placement, a) * vxm_step_along(placement, b);
    }
    return sheared;
}

/* MRC states everything in angstroms, scans too, and most programs take NIfTI's unit as mm whatever it says. */
static vxm_unit nearest_unit(const vxm_info *info)
{
    if (info->unit == VXM_ANGSTROM && vxm_length_in(info->voxel_size[VXM_X], info->unit, VXM_MILLIMETRE) >= 0.01)
        return VXM_MILLIMETRE;
    if (info->unit == VXM_METRE)
        return VXM_METRE;
    return info->unit < VXM_MILLIMETRE ? VXM_MICROMETRE : VXM_MILLIMETRE;
}

static void set_geometry(vxm_nifti *header, vxm_info info)
{
    static const int codes[] = {[VXM_MICROMETRE] = VXM_NIFTI_MICROMETRES,
                                [VXM_MILLIMETRE] = VXM_NIFTI_MILLIMETRES,
                                [VXM_METRE] = VXM_NIFTI_METRES};
    vxm_restate_in(&info, nearest_unit(&info));
    if (info.voxel_size[VXM_X] + info.voxel_size[VXM_Y] + info.voxel_size[VXM_Z] > 0 || vxm_info_placement(&info))
        header->xyzt_units = codes[info.unit];
    for (int i = 0; i < 8; i++)
        header->pixdim[i] = i >= 1 && i <= 3 && info.voxel_size[i - 1] > 0 ? info.voxel_size[i - 1] : 1;
    /* A quaternion has no shear, so only the sform can state such a grid. */
    if (info.placement[1].space && is_sheared(&info.placement[1])) {
        info.placement[0] = *vxm_info_placement(&info);
        info.placement[1].space = 0;
    }
    header->sform_code = info.placement[0].space;
    header->qform_code = info.placement[1].space;
    memcpy(header->srow, info.placement[0].matrix, sizeof header->srow);
    if (info.placement[1].space)
        vxm_nifti_set_qform(header, &info.placement[1]);
}

/* The header, four bytes that say whether extensions follow, and the extensions. */
static vxm_status use_header(vxm_writer *writer, vxm_nifti *header, unsigned says)
{
    vxm_extras extras;
    unsigned char *bytes;
    VXM_TRY(vxm_make_extras(writer->owner, &writer->info, says, &extras));
    const int start = vxm_nifti_bytes(header) + 4;
    const int64_t size = start + vxm_nifti_put_extensions(&writer->info, &extras, NULL);
    VXM_NEW(writer->owner, bytes, size);
    header->vox_offset = (double)size;
    vxm_nifti_encode(header, bytes);
    bytes[start - 4] = size > start;
    vxm_nifti_put_extensions(&writer->info, &extras, bytes + start);
    VXM_TRY(vxm_writer_refuse_packing(writer));
    return vxm_writer_use_flat(
        writer, &(vxm_flat_file){bytes, .header_bytes = size, .gzip = vxm_ends_with(writer->path, ".gz")});
}

vxm_status vxm_nifti_prepare(vxm_writer *writer)
{
    const vxm_info *info = &writer->info;
    const int64_t *size = info->size;
    const int64_t dim[8] = {size[VXM_C] > 1 ? 5 : size[VXM_T] > 1 ? 4 : 3,
                            size[VXM_X],
                            size[VXM_Y],
                            size[VXM_Z],
                            size[VXM_T],
                            size[VXM_C],
                            1,
                            1};
    vxm_nifti header = {.version = 1,
                        .datatype = vxm_nifti_datatype(info->type),
                        .bitpix = 8 * vxm_type_size(info->type),
                        .scl_slope = 1};
    if (header.datatype == 0)
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                        "NIfTI cannot hold %s. Add --type float32, which loses nothing", vxm_type_names[info->type]);
    for (int i = 0; i < 8; i++) {
        header.dim[i] = (double)dim[i];
        header.version = dim[i] > INT16_MAX ? 2 : header.version;
    }
    memcpy(header.magic, header.version == 1 ? "n+1" : "n+2", 4);
    set_geometry(&header, *info);
    writer->channels_slowest = size[VXM_C] > 1 && size[VXM_T] > 1;
    return use_header(writer, &header, VXM_SAYS_MATRIX | vxm_nifti_set_metadata(&header, info));
}
