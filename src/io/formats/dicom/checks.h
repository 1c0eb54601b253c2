/* Checking dcm2niix's output against the headers of the files, where it guesses or is known to err. Each check corrects
 * what the headers settle, and refuses the rest. */
#ifndef VXM_IO_FORMATS_DICOM_CHECKS_H
#define VXM_IO_FORMATS_DICOM_CHECKS_H

#include "io/formats/dicom/log.h"

#define VXM_DICOM_TOLERANCE 0.2 /* mm, as dcm2niix has for the spacing of slices */

/* Before the NIfTI at `path` is opened: rewrites signed values whose unused high bits lack their sign. */
vxm_status vxm_dicom_extend_signs(vxm_owner *owner, const vxm_dicom_source *source, const char *path);
/* Refuses pixels in a form that dcm2niix misreads. */
vxm_status vxm_dicom_check_pixels(const vxm_array *array, const vxm_dicom_source *source);

/* Refuses volumes of single-slice files unless each has the same, evenly spaced positions. `verified` stays false if
 * the files state none, or if the series has `several` outputs that lie in different places. Slices of a tilted gantry
 * get a sheared matrix, and uneven ones are interpolated. */
vxm_status vxm_dicom_settle_slices(vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                   bool several, bool *verified);
/* Makes the array's planes evenly spaced. `heights` ascend from 0, one for each stored plane, and must last. */
vxm_status vxm_dicom_interpolate(vxm_array *array, const double *heights);
/* Puts the times of a volume's slices in the order of its planes. False if that is unknown. */
bool vxm_dicom_order_times(const vxm_array *array, const vxm_dicom_source *source, const json_t *facts, double *times,
                           int64_t count);

/* A mosaic needs evidence for the number and the order of its slices: Siemens's image header, or else a protocol whose
 * slices lie at its tiles, which it is then `changed` to follow. Any other is refused. `facts` may be NULL. */
vxm_status vxm_dicom_settle_mosaic(vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                   const json_t *facts, bool *changed);

#endif
