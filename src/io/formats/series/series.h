/* An image that is spread over numbered files. */
#ifndef VXM_IO_FORMATS_SERIES_SERIES_H
#define VXM_IO_FORMATS_SERIES_SERIES_H

#include "io/formats/formats.h"

enum { VXM_SERIES_MOST_FILES = 1 << 20, VXM_SERIES_AXES = 3 };
#define VXM_SERIES_LETTERS "tcz"

typedef struct vxm_series_file {
    char *path;
    int64_t number[VXM_SERIES_AXES]; /* as in its name; 0 along an axis that is not named */
} vxm_series_file;

typedef struct vxm_series {
    vxm_series_file *files;
    int64_t count, room;
    bool named[VXM_SERIES_AXES]; /* by the pattern */
    int64_t size[VXM_SERIES_AXES];
} vxm_series;

/* Lists the images of the folder at the array's path, or the files that match its pattern, sorted by name. */
vxm_status vxm_series_list(vxm_array *array, vxm_series *series);
/* Sorts the files by number and sets the sizes, refusing gaps. Where no axis is named, the number that varies is z. */
vxm_status vxm_series_arrange(vxm_array *array, vxm_series *series);

/* For each of the first file's x, y and z: the axis of another file that runs along it, and whether backwards. */
typedef struct vxm_series_orientation {
    bool moved;
    int axis[3];
    bool flipped[3];
} vxm_series_orientation;

/* Where the slices or slabs of one volume lie, in the indices of the first. It starts as zeros. */
typedef struct vxm_series_track {
    int64_t count;
    double last[3], step[3]; /* the last one's shift, and the mean step */
} vxm_series_track;

/* Adds the next file along z. False if it is not one more step of the same length and direction. */
bool vxm_series_follow(vxm_series_track *track, const vxm_info *first, const vxm_info *next);
/* Gives the first file's grid the step along z that the files' places show. False if they make no stack. */
bool vxm_series_place(const vxm_series_track *track, vxm_info *first);

/* False if the two state different grids, other than by flips and the order of axes. */
bool vxm_series_match(const vxm_info *first, const vxm_info *other, bool side_by_side,
                      vxm_series_orientation *orientation);
/* The part's dimension for one of the first file's; -1 if it has none. */
int vxm_series_dimension(const vxm_array *first, int dimension, const vxm_array *part,
                         const vxm_series_orientation *orientation);
/* Reads a slab of the first file's dimensions from a part. Its buffer belongs to `owner`. */
vxm_status vxm_series_read_reoriented(const vxm_array *first, vxm_array *part,
                                      const vxm_series_orientation *orientation, const vxm_slab *slab, vxm_owner *owner,
                                      char *to);

#endif
