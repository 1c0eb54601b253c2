/* What a format provides: an array with its dimensions as stored. io/axes.c turns that into x, y, z, c and t. */
#ifndef VXM_IO_ARRAY_H
#define VXM_IO_ARRAY_H

#include "io/reader.h"

enum { VXM_MAX_RANK = 8 };

/* A box in the stored dimensions, slowest first. */
typedef struct vxm_slab {
    int64_t first[VXM_MAX_RANK];
    int64_t count[VXM_MAX_RANK];
} vxm_slab;

typedef struct vxm_array {
    /* Given to the format. */
    vxm_owner *owner;
    vxm_host *host;
    const char *path;
    const vxm_read_options *options;
    vxm_file_link *files;

    /* Filled by the format. */
    const char *format;
    int rank;
    int64_t shape[VXM_MAX_RANK];
    int64_t chunk[VXM_MAX_RANK]; /* 0 is as 1 */
    char axes[VXM_MAX_RANK + 1]; /* a letter of "xyzct" for each dimension */
    bool axes_guessed;           /* the user should be told, unless --axes is given */
    bool column_major;           /* --axes names the dimensions in the reverse of their stored order */
    vxm_info info;               /* all but the size */
    vxm_access access;           /* all but the chunk */
    /* Fills a dense array in stored order, with values of info.type in the host's byte order. */
    vxm_status (*read)(struct vxm_array *array, const vxm_slab *slab, void *to);
    vxm_status (*verify)(struct vxm_array *array); /* may be NULL */
    void *state;
} vxm_array;

/* Fails with "PATH " and the rest of a sentence. */
#define VXM_BAD_FILE(array, ...)                                                                                       \
    (vxm_record_error((array)->host, VXM_ERROR_INPUT, __VA_ARGS__),                                                    \
     vxm_prefix_error((array)->host, "%s ", (array)->path), VXM_ERROR_INPUT)

/* Opens a file and notes it as an input. */
vxm_status vxm_array_open_file(vxm_array *array, const char *path, vxm_file **file);
void vxm_array_add_dimension(vxm_array *array, char axis, int64_t size, int64_t chunk);
/* For formats that name no axes: the last `rank` of t, c, z, y, x. */
vxm_status vxm_array_guess_axes(vxm_array *array);
/* Refuses an empty array, or one past the limits. */
vxm_status vxm_array_bytes(const vxm_array *array, int value_bytes, int64_t *bytes);
int64_t vxm_slab_values(const vxm_slab *slab, int rank);

vxm_status vxm_array_as_reader(vxm_array *array, vxm_reader **reader);

#endif
