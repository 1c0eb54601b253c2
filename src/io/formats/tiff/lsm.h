/* Zeiss LSM: TIFF's directories, with faults that libtiff refuses, and a record of its own for what they mean. */
#ifndef VXM_IO_FORMATS_TIFF_LSM_H
#define VXM_IO_FORMATS_TIFF_LSM_H

#include "io/formats/tiff/tags.h"

enum { VXM_TAG_LSM = 34412 };

/* Opens the file if it is one. `owner` is for what is needed only while opening. */
vxm_status vxm_lsm_try(vxm_array *array, vxm_owner *owner, const vxm_file *file, bool *found);
/* Names, colours, wavelengths and optics, from the blocks that the record points to. */
vxm_status vxm_lsm_read_channels(vxm_array *array, const vxm_tiff_tags *tags, const vxm_blob *record, int64_t count);

#endif
