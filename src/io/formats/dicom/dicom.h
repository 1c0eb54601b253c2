/* DICOM, which the program dcm2niix turns into NIfTI in a private folder. Of all that the files say, only the geometry,
 * the scaling and the timing go further. */
#ifndef VXM_IO_FORMATS_DICOM_DICOM_H
#define VXM_IO_FORMATS_DICOM_DICOM_H

#include "io/formats/formats.h"

/* Whether a folder is to be read as DICOM, and not as numbered slices. */
vxm_status vxm_is_dicom_folder(vxm_runtime *runtime, const char *path, bool *found);
bool vxm_looks_like_dicom(const vxm_head *head);
/* Even if it starts as another format does. */
bool vxm_is_surely_dicom(const vxm_head *head);
/* As a copy that was cut off leaves one. dcm2niix passes over it. */
vxm_status vxm_has_empty_file_beside(vxm_owner *owner, const char *path, bool *found);
/* Opens the file at the array's path, or the folder's only series, or the one that its member names. */
vxm_status vxm_dicom_open(vxm_array *array);
/* The series of a study that are stacks of one contrast, as "FOLDER:NUMBER". Says which it leaves out. */
vxm_status vxm_dicom_list_stacks(vxm_owner *owner, const char *folder, const char ***paths, int *count);

#endif
