/* The metadata of a TIFF that is being written. All of it belongs to the writer's owner. */
#ifndef VXM_IO_FORMATS_TIFF_DESCRIBE_H
#define VXM_IO_FORMATS_TIFF_DESCRIBE_H

#include "io/formats/tiff/tiff.h"

/* ImageJ's binary tags. */
typedef struct vxm_tiff_notes {
    uint32_t *lengths;
    int64_t count; /* 0 if there are none */
    char *blocks;
    int64_t size;
    bool has_colours;
} vxm_tiff_notes;

/* Whether ImageJ takes these values for what they are. */
bool vxm_imagej_reads(const vxm_info *info);
vxm_status vxm_imagej_make_notes(const vxm_writer *writer, vxm_tiff_notes *notes);
vxm_status vxm_imagej_describe(const vxm_writer *writer, const vxm_tiff_notes *notes, char **description);
/* tifffile's JSON, with ImageJ's keys for the geometry. */
vxm_status vxm_shaped_describe(const vxm_writer *writer, char **description);
vxm_status vxm_ome_describe(const vxm_writer *writer, char **description);

#endif
