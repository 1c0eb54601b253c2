/* An image that is spread over numbered files. */
#ifndef VXM_IO_SERIES_SERIES_H
#define VXM_IO_SERIES_SERIES_H

#include "io/formats.h"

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

#endif
