/* The formats: how each is recognised, opened and written. io/formats.c lists them. */
#ifndef VXM_IO_FORMATS_H
#define VXM_IO_FORMATS_H

#include "io/array.h"
#include "io/raw.h"
#include "io/writer.h"

/* The start of a file, after any gzip wrapper, filled up with zeros. */
typedef struct vxm_head {
    unsigned char bytes[1024];
    int64_t count;
} vxm_head;

typedef struct vxm_format {
    const char *name;
    bool (*recognise)(const vxm_head *head);
    vxm_status (*open)(vxm_array *array, vxm_stream stream, const vxm_head *head);
    const char *const *extensions; /* that it is written by; ended by NULL */
    /* Checks that the volume can be stored, and fills in the writer. Does not touch the disk. */
    vxm_status (*prepare)(vxm_writer *writer);
} vxm_format;

extern const vxm_format vxm_format_tiff, vxm_format_nifti, vxm_format_npy;

/* The format that writes this path, by its extension. */
vxm_status vxm_format_for_output(vxm_host *host, const char *path, const vxm_format **format);

#endif
