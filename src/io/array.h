/* What a format provides: an array with its dimensions as stored. io/axes.c turns that into x, y, z, c and t. */
#ifndef VXM_IO_ARRAY_H
#define VXM_IO_ARRAY_H

#include "base/world.h"
#include "io/extras.h"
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
    vxm_runtime *runtime;
    const char *path;
    const char *member; /* what the user named after a colon; or NULL */
    const vxm_read_options *options;
    bool in_series; /* one of several numbered files */
    bool quiet;     /* its notices have been given already */
    const vxm_file_link *files;

    /* Filled by the format. */
    const char *format;
    bool member_found;
    bool one_of_several; /* images that its metadata describes */
    int rank;
    int64_t shape[VXM_MAX_RANK];
    int64_t chunk[VXM_MAX_RANK]; /* 0 is as 1 */
    char axes[VXM_MAX_RANK + 1]; /* a letter of "xyzct" for each dimension */
    bool axes_guessed;           /* the user should be told, unless --axes is given */
    bool column_major;           /* --axes names the dimensions in the reverse of their stored order */
    vxm_info info;               /* all but the size */
    vxm_extras extras;           /* as found; they are applied once the axes are known */
    vxm_access access;           /* all but the chunk */
    /* Fills a dense array in stored order, with values of info.type in the host's byte order. */
    vxm_status (*read)(struct vxm_array *array, const vxm_slab *slab, void *to);
    /* The same with a dense array for each index of the last dimension, `stride` bytes apart. May be NULL. */
    vxm_status (*read_samples)(struct vxm_array *array, const vxm_slab *slab, void *to, int64_t stride);
    vxm_status (*verify)(struct vxm_array *array); /* may be NULL */
    void *state;
} vxm_array;

/* Fails with "PATH " and the rest of a sentence. */
#define VXM_BAD_FILE(array, ...) (vxm_array_complain(array, __VA_ARGS__), VXM_ERROR_INPUT)
void vxm_array_complain(const vxm_array *array, const char *format, ...) VXM_PRINTF(2, 3);
#define VXM_FILE_NOTICE(array, level, ...) ((array)->quiet ? (void)0 : vxm_notify((array)->runtime, level, __VA_ARGS__))

/* Notes a file, a folder or a dataset as an input, which no output may replace. */
vxm_status vxm_array_note_input(vxm_array *array, const char *path, const char *member);
/* Opens a file and notes it as an input. */
vxm_status vxm_array_open_file(vxm_array *array, const char *path, vxm_file **file);
/* Keeps a copy of an extra, unless the text is empty. */
vxm_status vxm_array_note_extra(vxm_array *array, vxm_extra extra, const char *text);
void vxm_array_add_dimension(vxm_array *array, char axis, int64_t size, int64_t chunk);
/* Where one of VXM_X to VXM_T is stored, and its size: -1 and 1 if the array lacks it. */
int vxm_array_dimension(const vxm_array *array, int axis);
int64_t vxm_array_side(const vxm_array *array, int axis);
/* For formats that name no axes: the last `rank` of t, c, z, y, x. */
vxm_status vxm_array_guess_axes(vxm_array *array);
/* The letter for a name such as "Z" or "channel"; '?' for any other. */
char vxm_axis_named(const char *name);
/* Takes the letters in place of a guess, if there is a different one for each dimension. */
void vxm_array_name_axes(vxm_array *array, const char *axes);
/* Refuses an empty array, or one past the limits. */
vxm_status vxm_array_bytes(const vxm_array *array, int value_bytes, int64_t *bytes);
int64_t vxm_slab_values(const vxm_slab *slab, int rank);
/* Where the slab's value `index` lies among those of the whole array, going by their first `rank` dimensions. */
int64_t vxm_slab_position(const vxm_slab *slab, const int64_t *shape, int rank, int64_t index);
/* How many threads may each hold `bytes` of workspace: at least one. */
int vxm_lane_count(const vxm_runtime *runtime, int64_t workspace_limit, int64_t bytes);

vxm_status vxm_array_as_reader(vxm_array *array, vxm_reader **reader);

#endif
