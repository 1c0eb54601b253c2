/* Checking dcm2niix's arrangement of the slices, where it is only a guess, against the headers of the files. */
#ifndef VXM_IO_FORMATS_DICOM_LAYOUT_H
#define VXM_IO_FORMATS_DICOM_LAYOUT_H

#include "io/formats/dicom/converter.h"

/* Both take the opened output of a verbose run, and the number of its series. */

/* Refuses volumes of single-slice files unless each has the same, evenly spaced positions. `verified` stays false if
 * the files state none, or if the series has `several` outputs that lie in different places. */
vxm_status vxm_dicom_check_positions(const vxm_array *array, const vxm_converter *converter, int64_t number,
                                     bool several, bool *verified);
/* A mosaic needs evidence for the number and the order of its slices: Siemens's image header, or else a protocol whose
 * slices lie at its tiles, which it is then `changed` to follow. Any other is refused. `facts` may be NULL. */
vxm_status vxm_dicom_settle_mosaic(vxm_array *array, const vxm_converter *converter, int64_t number,
                                   const json_t *facts, bool *changed);

#endif
