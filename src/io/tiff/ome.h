/* What voxmill takes from OME-XML, and the XML that it writes. */
#ifndef VXM_IO_TIFF_OME_H
#define VXM_IO_TIFF_OME_H

#include "io/tiff/tiff.h"

enum { VXM_OME_MOST_BYTES = 256 << 20, VXM_OME_MOST_DEPTH = 256 };

/* One TiffData element: planes that follow each other in one file. */
typedef struct vxm_ome_run {
    struct vxm_ome_run *next;
    int64_t first[VXM_AXES]; /* of z, c and t */
    int64_t directory;
    int64_t planes;   /* -1 for all that the file has */
    const char *file; /* NULL for the file that holds the XML */
} vxm_ome_run;

typedef struct vxm_ome {
    int64_t image_count;
    const char *metadata_file; /* if the XML only points to another file's */
    /* Of the image that was asked for. */
    vxm_info info;
    char order[4]; /* "czt" in some order, fastest first */
    vxm_ome_run *runs;
} vxm_ome;

/* What `ome` points to belongs to `owner`. Errors name the array's path. */
vxm_status vxm_ome_parse(const vxm_array *array, vxm_owner *owner, const char *xml, int64_t image, vxm_ome *ome);
bool vxm_is_ome(const char *text);

/* Gives the array its page dimensions and calibration, and the image its pages, from whatever files hold them. With
 * `xml` NULL, the array's file is all XML. Leaves the image without pages if the file is to be read as a plain TIFF. */
vxm_status vxm_ome_read(vxm_array *array, const char *xml, vxm_tiff_image *image);
vxm_status vxm_ome_describe(const vxm_writer *writer, char **description);

#endif
