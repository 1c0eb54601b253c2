/* The fields of a NIfTI-1 or NIfTI-2 header that voxmill uses, apart from their layout on disk. */
#ifndef VXM_IO_FORMATS_NIFTI_HEADER_H
#define VXM_IO_FORMATS_NIFTI_HEADER_H

#include "io/formats/formats.h"

enum { VXM_NIFTI1_BYTES = 348, VXM_NIFTI2_BYTES = 540 };
enum { VXM_NIFTI_METRES = 1, VXM_NIFTI_MILLIMETRES, VXM_NIFTI_MICROMETRES };

/* When each slice from `start` to `end` was acquired. */
typedef struct vxm_nifti_slices {
    double code, start, end, duration;
} vxm_nifti_slices;

/* Every number is a double, whatever its stored type. */
typedef struct vxm_nifti {
    int version; /* 1 or 2 */
    bool big_endian;
    char magic[4];
    char intent_name[16], descrip[80], aux_file[24];
    double dim[8], pixdim[8];
    double intent_code, datatype, bitpix, vox_offset, scl_slope, scl_inter, xyzt_units;
    double qform_code, sform_code;
    double quatern[3], qoffset[3], srow[12];
    double dim_info, intent_p[3], toffset, cal_range[2];
    vxm_nifti_slices slices;
} vxm_nifti;

static inline int vxm_nifti_bytes(const vxm_nifti *header)
{
    return header->version == 1 ? VXM_NIFTI1_BYTES : VXM_NIFTI2_BYTES;
}

/* False unless the bytes start with the size of a header. */
bool vxm_nifti_decode(const unsigned char *bytes, vxm_nifti *header);
/* Into zeroed bytes, little-endian. */
void vxm_nifti_encode(const vxm_nifti *header, unsigned char *bytes);

/* 0 for float16, which NIfTI lacks. */
int vxm_nifti_datatype(vxm_type type);

void vxm_nifti_get_qform(const vxm_nifti *header, vxm_placement *placement);
/* The matrix must be a rotation times the voxel size, perhaps with z flipped. */
void vxm_nifti_set_qform(vxm_nifti *header, const vxm_placement *placement);

/* In seconds, for `count` slices; NaN outside the range. False if the fields state no times. */
bool vxm_nifti_slice_times(const vxm_nifti_slices *slices, int64_t count, double *times);
/* Whether the fields state exactly these times. */
bool vxm_nifti_slices_match(const vxm_nifti_slices *slices, int64_t count, const double *times);
/* False, and zeros, if none of NIfTI's orders gives these times. */
bool vxm_nifti_fit_slices(int64_t count, const double *times, vxm_nifti_slices *slices);

/* The kind, the time step and the metadata that the header states. */
vxm_status vxm_nifti_get_metadata(vxm_array *array, const vxm_nifti *header);
/* The reverse. Returns what the header then says, as VXM_SAYS_... */
unsigned vxm_nifti_set_metadata(vxm_nifti *header, const vxm_info *info);

/* Reads those that lie between the header and byte `end`, or the end of the stream. */
vxm_status vxm_nifti_read_extensions(vxm_array *array, vxm_stream stream, const vxm_nifti *header, int64_t end);
/* Returns how many bytes the extensions take, and writes them into zeroed bytes unless `to` is NULL. */
int64_t vxm_nifti_put_extensions(const vxm_info *info, const vxm_extras *extras, unsigned char *to);

/* Clears the fields in which Analyze has other things than NIfTI, and states SPM's placement as the sform.
 * `mat_path` may be NULL. */
vxm_status vxm_nifti_from_analyze(vxm_array *array, const vxm_head *head, const char *mat_path, vxm_nifti *header);
/* The first 4x4 of a MATLAB file's real variable, column after column. */
vxm_status vxm_matlab_matrix(const vxm_file *file, const char *name, double matrix[16], bool *found);

vxm_status vxm_nifti_prepare(vxm_writer *writer);

#endif
