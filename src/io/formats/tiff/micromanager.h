/* The planes of a Micro-Manager acquisition, as its indexes list them. */
#ifndef VXM_IO_FORMATS_TIFF_MICROMANAGER_H
#define VXM_IO_FORMATS_TIFF_MICROMANAGER_H

#include "io/formats/tiff/flavours.h"

#include <jansson.h>

enum { VXM_MM_T, VXM_MM_Z, VXM_MM_C, VXM_MM_IMAGE, VXM_MM_COORDINATES };

typedef struct vxm_mm_plane {
    struct vxm_mm_plane *next;
    int64_t at[VXM_MM_COORDINATES];
    vxm_tiff_page page;
} vxm_mm_plane;

typedef struct vxm_mm_dataset {
    vxm_array *array;
    vxm_tiff_image *image;
    const vxm_tiff_tags *tags;
    char *folder;
    vxm_tiff_page first_page;
    json_t *summary;
    json_t *names[VXM_MM_COORDINATES]; /* the numbers of coordinates that are not numbers themselves, by their text */
    vxm_mm_plane *planes, **end;
    vxm_phrase prefix;
} vxm_mm_dataset;

/* Each adds the planes of the array's own file, and of the others of its acquisition. */
vxm_status vxm_mm_index_stack(vxm_mm_dataset *set);
vxm_status vxm_mm_index_ndtiff(vxm_mm_dataset *set, const char *path);

#endif
