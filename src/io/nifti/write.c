/* Writing NIfTI: version 1 unless an axis is too long for it. Channels go to the fifth dimension. */
#include "io/nifti/header.h"

#include <string.h>

static void set_geometry(vxm_nifti *header, vxm_info info)
{
    enum { METRES = 1, MILLIMETRES = 2, MICROMETRES = 3, SECONDS = 8 };
    if (info.unit != VXM_METRE)
        vxm_info_set_unit(&info, info.unit < VXM_MILLIMETRE ? VXM_MICROMETRE : VXM_MILLIMETRE);
    const int length = info.unit == VXM_METRE ? METRES : info.unit == VXM_MILLIMETRE ? MILLIMETRES : MICROMETRES;
    header->xyzt_units = (info.unit ? length : 0) + (info.time_step > 0 ? SECONDS : 0);
    for (int i = 0; i < 8; i++)
        header->pixdim[i] = i >= 1 && i <= 3 && info.voxel_size[i - 1] > 0 ? info.voxel_size[i - 1] : 1;
    if (info.time_step > 0)
        header->pixdim[4] = info.time_step;
    header->sform_code = info.placement[0].space;
    header->qform_code = info.placement[1].space;
    memcpy(header->srow, info.placement[0].matrix, sizeof header->srow);
    if (info.placement[1].space)
        vxm_nifti_set_qform(header, &info.placement[1]);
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
        return VXM_FAIL(writer->host, VXM_ERROR_USAGE, "NIfTI cannot hold %s. Add --type float32, which loses nothing",
                        vxm_type_names[info->type]);
    for (int i = 0; i < 8; i++) {
        header.dim[i] = (double)dim[i];
        header.version = dim[i] > INT16_MAX ? 2 : header.version;
    }
    memcpy(header.magic, header.version == 1 ? "n+1" : "n+2", 4);
    header.vox_offset = (header.version == 1 ? VXM_NIFTI1_BYTES : VXM_NIFTI2_BYTES) + 4;
    if (info->kind != VXM_INTENSITIES) {
        header.intent_code = VXM_NIFTI_LABEL_INTENT;
        vxm_append(header.intent_name, sizeof header.intent_name, "%s", vxm_kind_names[info->kind]);
    } else if (size[VXM_C] > 1) {
        header.intent_code = VXM_NIFTI_VECTOR_INTENT;
    }
    set_geometry(&header, *info);

    unsigned char bytes[VXM_NIFTI2_BYTES + 4] = {0};
    vxm_nifti_encode(&header, bytes);
    writer->channels_slowest = size[VXM_C] > 1 && size[VXM_T] > 1;
    return vxm_writer_use_flat(writer, bytes, (int64_t)header.vox_offset, vxm_ends_with(writer->path, ".gz"));
}
