/* Checking dcm2niix's output against the headers of the files, where it guesses or is known to err. Each check corrects
 * what the headers settle, and refuses the rest. */
#ifndef VXM_IO_FORMATS_DICOM_CHECKS_H
#define VXM_IO_FORMATS_DICOM_CHECKS_H

#include "io/formats/dicom/log.h"

#define VXM_DICOM_TOLERANCE 0.2 /* mm, as dcm2niix has for the spacing of slices */
#define VXM_DICOM_EVEN "/even"

/* Before the NIfTI at `path` is opened: rewrites signed values whose unused high bits lack their sign. */
vxm_status vxm_dicom_extend_signs(vxm_owner *owner, const vxm_dicom_source *source, const char *path);
/* dcm2niix then makes it 1 mm. */
bool vxm_dicom_lacks_pixel_size(const vxm_dicom_source *source);
/* Refuses pixels in a form that dcm2niix misreads. */
vxm_status vxm_dicom_check_pixels(const vxm_array *array, const vxm_dicom_source *source);

/* Those that are alike in all that would keep them out of one volume, by their instance numbers. */
typedef struct vxm_dicom_files {
    vxm_dicom_file *list;
    int64_t count;
} vxm_dicom_files;

vxm_status vxm_list_dicom_files(const vxm_converter *converter, const vxm_dicom_source *source, vxm_dicom_files *files);
/* For several volumes of single slices, whose planes are known; and for files that each hold a volume. */
vxm_status vxm_check_slice_order(const vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                 const vxm_dicom_files *files, const json_t *facts);
vxm_status vxm_check_volume_order(const vxm_array *array, const vxm_dicom_source *source, const vxm_dicom_files *files);

typedef struct vxm_dicom_slices {
    /* Given. */
    const char *name;     /* by which the user can choose this volume */
    bool may_interpolate; /* the user has added VXM_DICOM_EVEN to it */
    bool shares_number;   /* with other volumes, whose files may then be among its own */
    /* Found. */
    bool verified; /* no volume lacks a slice that another has */
    bool interpolated;
} vxm_dicom_slices;

/* Refuses volumes of single-slice files unless each has the same, evenly spaced positions, and gives them the matrix
 * that puts them there. That of a tilted gantry is sheared. */
vxm_status vxm_dicom_settle_slices(vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                   const json_t *facts, vxm_dicom_slices *slices);
/* Makes the array's planes evenly spaced. `heights` ascend from 0, one for each stored plane, and must last. */
vxm_status vxm_dicom_interpolate(vxm_array *array, const double *heights);

void vxm_dicom_settle_time_step(vxm_array *array, const vxm_dicom_source *source, const json_t *facts);
/* Puts the times of a volume's slices in the order of its planes. False if that is unknown. */
bool vxm_dicom_order_times(const vxm_array *array, const vxm_dicom_source *source, const json_t *facts, double *times,
                           int64_t count);

/* A mosaic needs evidence for the number and the order of its slices: Siemens's image header, or else a protocol whose
 * slices lie at its tiles, which it is then `changed` to follow. Any other is refused. `facts` may be NULL. */
vxm_status vxm_dicom_settle_mosaic(vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                   const json_t *facts, bool *changed);

#endif
