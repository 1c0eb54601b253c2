/* The parts of the TIFF format: libtiff handles, the index of pages, their voxels, and ImageJ's metadata. */
#ifndef VXM_IO_TIFF_TIFF_H
#define VXM_IO_TIFF_TIFF_H

#include "io/formats.h"

#include <tiffio.h>

/* libtiff walks no more directories than this, but ImageJ's large stacks have only one. */
enum { VXM_TIFF_MOST_PAGES = 1 << 24, VXM_TIFF_MOST_DIRECTORIES = 1000000 };

/* A libtiff handle, for one thread at a time. It prints nothing, and keeps its last complaint. */
typedef struct vxm_tiff_handle {
    TIFF *tiff;
    const vxm_file *file;
    int64_t position;
    bool past_end;
    int64_t number; /* of the directory that vxm_tiff_go_to last reached */
    vxm_phrase complaint;
} vxm_tiff_handle;

/* The handle must stay where it is until it is closed. Closing one that is not open does nothing. */
vxm_status vxm_tiff_open(const vxm_file *file, vxm_tiff_handle *handle);
void vxm_tiff_close(void *handle);
vxm_status vxm_tiff_open_owned(vxm_owner *owner, const vxm_file *file, vxm_tiff_handle **handle);
/* Walks to a directory by its number, unless the file has fewer. Going back starts from the first. */
vxm_status vxm_tiff_go_to(vxm_tiff_handle *handle, int64_t number, bool *found);
/* Records why libtiff failed. */
vxm_status vxm_tiff_failure(const vxm_tiff_handle *handle);

typedef struct vxm_tiff_page {
    const char *path; /* of another file than the image's own, opened when needed; or NULL */
    bool big_endian;
    int64_t directory;
    int64_t data; /* where its values lie plain and in order; 0 if libtiff must decode them */
} vxm_tiff_page;

/* What all pages of an image have in common. */
typedef struct vxm_tiff_layout {
    uint32_t width, height;
    uint16_t samples, bits;
    bool planar;
    vxm_type type;
} vxm_tiff_layout;

typedef struct vxm_tiff_image {
    const vxm_file *file;
    vxm_tiff_layout layout; /* all zero until a page has been read */
    bool offset_by_half;    /* ImageJ's int16, stored as value + 32768 */
    vxm_tiff_page *pages;
    int64_t page_count, page_room;
    uint32_t chunk_width, chunk_height; /* of the first page that needs decoding; 0 if none does */
    int64_t chunk_bytes;                /* the most that decoding any chunk takes */
    int decoder_count;
    struct vxm_tiff_decoder *decoders;
} vxm_tiff_image;

/* Checks the handle's present directory against the image's layout, and finds its data. */
vxm_status vxm_tiff_read_page(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image, vxm_tiff_page *page);
/* Walks the directories from the handle's present one, checks them, and adds them to the image's pages. */
vxm_status vxm_tiff_index(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image);
/* Makes the image `count` pages that follow each other from its first, as ImageJ stores large stacks. */
vxm_status vxm_tiff_extend(vxm_array *array, vxm_tiff_image *image, int64_t count);
/* After the array has been given the dimensions that count the pages: adds those of a page, and serves the voxels. */
vxm_status vxm_tiff_serve(vxm_array *array, vxm_tiff_image *image);

/* Pixels per unit, from the resolution tags; 0 where absent. */
typedef struct vxm_tiff_resolution {
    double x, y;
    int unit; /* RESUNIT_... */
} vxm_tiff_resolution;

void vxm_tiff_plain_voxel_size(vxm_info *info, vxm_tiff_resolution resolution);

/* Adds the page dimensions and the calibration that an ImageJ description states. */
vxm_status vxm_imagej_read(vxm_array *array, const char *description, vxm_tiff_resolution resolution,
                           vxm_tiff_image *image);
vxm_status vxm_imagej_describe(const vxm_writer *writer, char **description);

vxm_status vxm_tiff_prepare(vxm_writer *writer);

#endif
