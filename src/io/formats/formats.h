/* The formats: how each is recognised, opened and written. io/formats/formats.c lists them. */
#ifndef VXM_IO_FORMATS_FORMATS_H
#define VXM_IO_FORMATS_FORMATS_H

#include "io/array.h"
#include "io/raw.h"
#include "io/writer.h"

/* Up to a printer's resolution, what a picture states is a program's default and not a measurement. */
enum { VXM_MOST_PRINT_DPI = 601 };

/* The start of a file, after any gzip wrapper, filled up with zeros. */
typedef struct vxm_head {
    unsigned char bytes[1024];
    int64_t count;
} vxm_head;

typedef struct vxm_format {
    const char *name;
    bool (*recognise)(const vxm_head *head); /* NULL for a format of folders */
    vxm_status (*open)(vxm_array *array, vxm_stream stream, const vxm_head *head);
    const char *const *extensions; /* that it is written by; ended by NULL */
    /* Checks that the volume can be stored, and fills in the writer. Does not touch the disk. */
    vxm_status (*prepare)(vxm_writer *writer);
    bool reads_gzip;
    /* In place of `open`. The owner is for what is needed only while opening. */
    vxm_status (*parse)(vxm_array *array, vxm_owner *owner, vxm_stream stream);
} vxm_format;

extern const vxm_format vxm_format_tiff, vxm_format_ome, vxm_format_png, vxm_format_nifti, vxm_format_npy,
    vxm_format_mrc, vxm_format_hdf5, vxm_format_zarr, vxm_format_nrrd, vxm_format_mgh, vxm_format_jpeg,
    vxm_format_deltavision, vxm_format_gatan, vxm_format_czi, vxm_format_nd2, vxm_format_lif, vxm_format_dicom;

/* Opens the one file or Zarr store at the array's path. */
vxm_status vxm_array_open(vxm_array *array);
/* Opens the numbered files of a folder, or those that match a pattern. */
vxm_status vxm_series_open(vxm_array *array);
/* Opens a file that has no header, as the options describe it. */
vxm_status vxm_headerless_open(vxm_array *array);
/* The header of an Analyze or NIfTI pair, if the array's path names its voxels; otherwise that path. */
vxm_status vxm_nifti_header_path(vxm_array *array, const char **path);

/* NumPy's names for types, such as "<u2", which Zarr uses too. Reading one sets the array's type and kind. */
vxm_status vxm_numpy_type(vxm_array *array, const char *text, bool *big_endian);
vxm_phrase vxm_numpy_type_text(vxm_type type);

/* Whether a file is HDF5 with a user block that is longer than the head. */
vxm_status vxm_hdf5_past_head(const vxm_file *file, bool *found);

bool vxm_is_zarr(const char *path);
bool vxm_is_n5(const char *path);
/* Opens either, on disk or at an address. */
vxm_status vxm_zarr_open(vxm_array *array);

/* Fails if the file is in a format that voxmill knows of but does not read, going by its content or its name. */
vxm_status vxm_refuse_by_content(const vxm_array *array, const vxm_head *head);
vxm_status vxm_refuse_by_name(const vxm_array *array);
vxm_status vxm_refuse_vendor(const vxm_array *array, const char *format);
/* For a format that is read. `what` completes "... file with". */
vxm_status vxm_refuse_variant(const vxm_array *array, const char *what);

/* The format that writes this path, by its extension. */
vxm_status vxm_format_for_output(vxm_runtime *runtime, const char *path, const vxm_format **format);

#endif
