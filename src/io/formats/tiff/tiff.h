/* The parts of the TIFF format: libtiff handles, the index of pages, and their voxels. */
#ifndef VXM_IO_FORMATS_TIFF_TIFF_H
#define VXM_IO_FORMATS_TIFF_TIFF_H

#include "io/formats/formats.h"

#include <tiffio.h>

/* libtiff walks no more directories than this, but ImageJ's large stacks have only one. */
enum { VXM_TIFF_MOST_PAGES = 1 << 24, VXM_TIFF_MOST_DIRECTORIES = 1000000 };

enum { VXM_TAG_IMAGEJ_LENGTHS = 50838, VXM_TAG_IMAGEJ_BLOCKS = 50839 };
/* The attachment that holds the Orientation tag, as one byte. */
#define VXM_TIFF_ORIENTATION "Orientation"

/* A libtiff handle, for one thread at a time. It prints nothing, and keeps its last complaint: an error, or a
 * decoder's warning of damage. */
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
/* A tag of the present directory that holds one integer, or its default. */
uint32_t vxm_tiff_field(const vxm_tiff_handle *handle, uint32_t tag);
/* Records why libtiff failed. */
vxm_status vxm_tiff_failure(const vxm_tiff_handle *handle);

typedef struct vxm_tiff_page {
    const char *path; /* of another file than the image's own, opened when needed; or NULL */
    bool big_endian;
    uint16_t predictor;
    int64_t directory; /* 0 if the plane is missing */
    int64_t data;      /* where its values lie plain and in order; 0 if libtiff must decode them */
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
    float *values;          /* that each stored integer stands for; or NULL */
    char page_axes[4];      /* of the dimensions within a page, as stored, unless they are y, x and channels */
    bool predicted;         /* its first page states a predictor that libtiff would ignore */
    vxm_tiff_page *pages;
    int64_t page_count, page_room;
    uint32_t chunk_width, chunk_height;  /* of the first page that needs decoding; 0 if none does */
    int64_t decoded_bytes, stored_bytes; /* the most that any chunk takes */
    int decoder_count;
    struct vxm_tiff_decoder *decoders;
} vxm_tiff_image;

vxm_status vxm_tiff_read_layout(const vxm_array *array, const vxm_tiff_handle *handle, vxm_tiff_layout *layout);
bool vxm_tiff_same_layout(const vxm_tiff_layout *a, const vxm_tiff_layout *b);
vxm_phrase vxm_tiff_layout_text(const vxm_tiff_layout *layout);
double vxm_tiff_page_bytes(const vxm_tiff_layout *layout);

/* Checks the handle's present directory against the image's layout, and finds its data. */
vxm_status vxm_tiff_read_page(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image, vxm_tiff_page *page);
/* Adds the present directory, which is known to have the image's layout, to its pages. */
vxm_status vxm_tiff_add_page(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image);
/* Whether the file is whole with the image's one page, and shows no trace of more planes behind it; or
 * --axes says that there is only one. */
bool vxm_tiff_is_lone_plane(const vxm_array *array, const vxm_tiff_image *image);
/* Makes the image `count` pages that follow each other from its first, as ImageJ stores large stacks. */
vxm_status vxm_tiff_extend(vxm_array *array, vxm_tiff_image *image, int64_t count);

/* For pages whose meaning is unknown: they are one dimension if --axes names them, and are refused otherwise. `why`
 * completes "... has 6 pages, but". */
vxm_status vxm_tiff_unexplained(vxm_array *array, const vxm_tiff_image *image, const char *why);
/* Checks the array's dimensions against the pages. Where planes are missing, keeps what the user has asked for. */
vxm_status vxm_tiff_match_pages(vxm_array *array, vxm_tiff_image *image);
/* The array's first `rank` dimensions count the planes. */
vxm_status vxm_tiff_refuse_plane(const vxm_array *array, int rank, int64_t plane, const char *cure);
/* After the array has been given the dimensions that count the pages: adds those of a page, and serves the voxels. */
vxm_status vxm_tiff_serve(vxm_array *array, vxm_tiff_image *image);

vxm_status vxm_tiff_prepare(vxm_writer *writer);

#endif
