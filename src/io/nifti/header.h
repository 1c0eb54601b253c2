/* The fields of a NIfTI-1 or NIfTI-2 header that voxmill uses, apart from their layout on disk. */
#ifndef VXM_IO_NIFTI_HEADER_H
#define VXM_IO_NIFTI_HEADER_H

#include "io/formats.h"

enum { VXM_NIFTI1_BYTES = 348, VXM_NIFTI2_BYTES = 540, VXM_NIFTI_LABEL_INTENT = 1002, VXM_NIFTI_VECTOR_INTENT = 1007 };

/* Every number is a double, whatever its stored type. */
typedef struct vxm_nifti {
    int version; /* 1 or 2 */
    bool big_endian;
    char magic[4];
    char intent_name[17];
    double dim[8], pixdim[8];
    double intent_code, datatype, bitpix, vox_offset, scl_slope, scl_inter, xyzt_units;
    double qform_code, sform_code;
    double quatern[3], qoffset[3], srow[12];
} vxm_nifti;

/* False unless the bytes start with the size of a header. */
bool vxm_nifti_decode(const unsigned char *bytes, vxm_nifti *header);
/* Into zeroed bytes, little-endian. */
void vxm_nifti_encode(const vxm_nifti *header, unsigned char *bytes);

/* 0 for float16, which NIfTI lacks. */
int vxm_nifti_datatype(vxm_type type);

void vxm_nifti_get_qform(const vxm_nifti *header, vxm_placement *placement);
/* The matrix must be a rotation times the voxel size, perhaps with z flipped. */
void vxm_nifti_set_qform(vxm_nifti *header, const vxm_placement *placement);

vxm_status vxm_nifti_prepare(vxm_writer *writer);

#endif
