/* What the programs that write TIFF mean by its pages and tags. */
#ifndef VXM_IO_FORMATS_TIFF_FLAVOURS_H
#define VXM_IO_FORMATS_TIFF_FLAVOURS_H

#include "io/field.h"
#include "io/formats/tiff/tags.h"

enum {
    VXM_TAG_GEL_FORM = 33445,
    VXM_TAG_SIS_SETTINGS = 33471,
    VXM_TAG_SIS_RECORD = 33560,
    VXM_TAG_NIH = 43314,
};

/* Pixels per unit, from the resolution tags; 0 where absent. */
typedef struct vxm_tiff_resolution {
    double x, y;
    int unit; /* RESUNIT_...; 0 if the tag is absent */
} vxm_tiff_resolution;

/* What a directory says of the image that it starts. Its texts are never NULL. */
typedef struct vxm_tiff_header {
    vxm_tiff_tags tags;
    const char *description;
    const char *statement; /* ImageJ's or tifffile's description, which may be the second; or empty */
    const char *software;
    vxm_tiff_resolution resolution;
} vxm_tiff_header;

/* At offset 0: of the handle's present directory. */
vxm_status vxm_tiff_read_header(vxm_owner *owner, const vxm_tiff_handle *handle, int64_t offset,
                                vxm_tiff_header *header);
bool vxm_is_imagej(const char *description);
bool vxm_is_shaped(const char *description);

/* How the pages of a file make images. */
typedef enum vxm_tiff_grouping {
    VXM_BY_LAYOUT,  /* those of one size and type belong together */
    VXM_BY_SHAPE,   /* the same, except where tifffile describes an array of several pages */
    VXM_FIRST_SIZE, /* a slide: all others are its levels, thumbnail and label */
    VXM_FIRST_PAGE,
} vxm_tiff_grouping;
/* Walks the file and fills `image` with the only image, or the one that the user has named. */
vxm_status vxm_tiff_choose_image(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_grouping grouping,
                                 vxm_tiff_image *image);
/* The number after the colon in FILE:N, which must be below `count`; -1 if there is none. */
vxm_status vxm_tiff_named_image(vxm_array *array, int64_t count, int64_t *number);
/* A list of images is cut short after this many. */
enum { VXM_TIFF_LISTED = 6 };
/* `list` is "0 is ...; 1 is ...". */
vxm_status vxm_tiff_refuse_images(const vxm_array *array, int64_t count, const char *list);

/* Each of these gives the array the dimensions that count the image's pages, and what else the flavour states. */
typedef vxm_status (*vxm_tiff_flavour)(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image);
vxm_status vxm_imagej_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image);
vxm_status vxm_shaped_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image);
vxm_status vxm_scanimage_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image);
vxm_status vxm_fluoview_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image);
vxm_status vxm_sis_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image);
vxm_status vxm_nih_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image);
vxm_status vxm_gel_read(vxm_array *array, const vxm_tiff_tags *tags, vxm_tiff_image *image);
/* Finds the pages too. Sets the array's format but leaves it without pages if the file has no index that serves. */
vxm_status vxm_micromanager_read(vxm_array *array, vxm_tiff_handle *handle, const vxm_tiff_header *header,
                                 vxm_tiff_image *image);

/* How many pages tifffile's description counts on; 1 if it has one directory for them all. */
int64_t vxm_shaped_directories(const char *description, const vxm_tiff_layout *layout, bool *several_planes);
/* ImageJ's keys for the geometry, and voxmill's extras, from a list of names and values. */
vxm_status vxm_imagej_read_keys(vxm_array *array, const char *const *keys, const vxm_tiff_header *header);
vxm_status vxm_imagej_read_intensities(vxm_array *array, const char *const *keys, vxm_tiff_image *image);
/* ImageJ's binary tags: the description, and channels' names and colours. */
vxm_status vxm_imagej_read_notes(vxm_array *array, const vxm_tiff_tags *tags);

/* The voxel size that a microscope's own tags state, or else the resolution, unless it is known already. */
vxm_status vxm_tiff_read_calibration(vxm_array *array, const vxm_tiff_header *header);

#endif
