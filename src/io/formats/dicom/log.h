/* What a verbose run of dcm2niix prints: the geometry of each file, and the files and doubts behind each output. */
#ifndef VXM_IO_FORMATS_DICOM_LOG_H
#define VXM_IO_FORMATS_DICOM_LOG_H

#include "io/blob.h"
#include "io/formats/dicom/converter.h"

/* Lengths are in mm, along NIfTI's axes; NaN where the file states none. */
typedef struct vxm_dicom_file {
    const char *path; /* ends with its line */
    int64_t series, acquisition, instance, echo;
    int64_t size[3], bits;
    int64_t offset; /* of its pixels */
    bool is_phase;
    double position[3];     /* of its first pixel */
    double direction[2][3]; /* along a row, and down a column */
    double spacing[2];
    bool uncounted;  /* a mosaic that does not state its number of slices */
    bool fragmented; /* it has several compressed frames */
    int64_t plane;   /* in its volume, once that is worked out */
} vxm_dicom_file;

/* Moves the log on. False at its end. */
bool vxm_next_dicom_file(const char **log, vxm_dicom_file *file);

/* The conversion that made an output. */
typedef struct vxm_dicom_source {
    int64_t file_count;
    vxm_dicom_file first;
    const char *first_path;
    vxm_blob header;  /* the start of that file */
    const char *said; /* by dcm2niix, during this conversion alone */
    int64_t version;  /* of dcm2niix, as a date such as 20220720 */
    bool uneven;      /* the spacing of its slices varies */
    bool incomplete;  /* its headers state another number of slices */
    bool ragged;      /* its positions repeat, but not as often as each other */
} vxm_dicom_source;

vxm_status vxm_find_dicom_source(const vxm_converter *converter, const char *output, vxm_dicom_source *source);

#endif
