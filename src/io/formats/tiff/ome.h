/* What voxmill takes from OME-XML. */
#ifndef VXM_IO_FORMATS_TIFF_OME_H
#define VXM_IO_FORMATS_TIFF_OME_H

#include "io/formats/tiff/flavours.h"

enum { VXM_OME_MOST_BYTES = 256 << 20, VXM_OME_MOST_DEPTH = 256 };

/* One TiffData element: planes that follow each other in one file. */
typedef struct vxm_ome_run {
    struct vxm_ome_run *next;
    int64_t first[VXM_AXES]; /* of z, c and t */
    int64_t directory;
    int64_t planes;   /* -1 for all that the file has */
    const char *file; /* NULL for the file that holds the XML */
    bool own;         /* the file is the array's, going by its identifier */
} vxm_ome_run;

typedef struct vxm_ome_channel {
    struct vxm_ome_channel *next;
    vxm_channel channel;
} vxm_ome_channel;

/* The images that have planes in the array's own file. */
typedef struct vxm_ome_share {
    int64_t count, first, last;
} vxm_ome_share;

/* A further dimension, which OME's Modulo annotation folds into z or t, where it varies fastest. */
typedef struct vxm_ome_modulo {
    int64_t size; /* 0 if there is none */
    vxm_phrase type;
} vxm_ome_modulo;

typedef struct vxm_ome {
    vxm_phrase id; /* of the file that holds the XML */
    int64_t image_count;
    vxm_phrase list; /* of the first images */
    vxm_ome_share by_id, by_name;
    const char *metadata_file; /* if the XML only points to another file's */

    /* Of the image that was asked for. */
    vxm_info info;
    char order[4]; /* "czt" in some order, fastest first */
    vxm_ome_run *runs;
    vxm_ome_channel *channels;
    const char *description;
    double stage_position[3], time_offset;
    vxm_ome_modulo modulo[VXM_AXES];
    vxm_extras extras;
} vxm_ome;

/* `own_id` identifies the array's file if the XML is another's; it is NULL otherwise. What `ome` points to belongs to
 * `owner`. Errors name the array's path. */
vxm_status vxm_ome_parse(const vxm_array *array, vxm_owner *owner, const char *xml, const char *own_id, int64_t image,
                         vxm_ome *ome);
bool vxm_is_ome(const char *text);
/* The last part of a path from any system. */
const char *vxm_ome_file_name(const char *path);

/* Gives the array its page dimensions and calibration, and the image its pages, from whatever files hold them. With
 * `xml` NULL, the array's file is all XML. Leaves the image without pages if the file is to be read as a plain TIFF. */
vxm_status vxm_ome_read(vxm_array *array, const char *xml, vxm_tiff_image *image);

#endif
