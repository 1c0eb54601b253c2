/* Dense arrays of plain values in a file or a gzip stream, read and written by slab. */
#ifndef VXM_IO_RAW_H
#define VXM_IO_RAW_H

#include "io/array.h"
#include "io/gzip.h"

/* The bytes of a file, inflated if it is gzip. */
typedef struct vxm_stream {
    const vxm_file *file;
    vxm_gzip_reader *gzip; /* NULL for a plain file */
} vxm_stream;

vxm_status vxm_stream_open(vxm_array *array, const char *path, vxm_stream *stream);
vxm_status vxm_stream_read(vxm_stream stream, int64_t offset, int64_t bytes, void *to);
/* The first `bytes`, or as many as there are. */
vxm_status vxm_stream_peek(vxm_stream stream, int64_t bytes, void *to, int64_t *got);

typedef struct vxm_raw {
    vxm_stream stream;
    int64_t offset;
    int rank;
    int64_t shape[VXM_MAX_RANK];
    int value_bytes;
    bool swapped; /* big-endian; for reading only */
} vxm_raw;

vxm_status vxm_raw_read(const vxm_raw *raw, const vxm_slab *slab, void *to);
vxm_status vxm_raw_write(const vxm_raw *raw, const vxm_slab *slab, const void *from);

/* `order` names all five axes, slowest first: "tczyx". */
vxm_raw vxm_raw_of_volume(const vxm_info *info, const char *order);
vxm_slab vxm_slab_of_box(const vxm_box *box, const char *order);

/* For a format that has set the array's shape and type: serves it from `offset`, if the stream is long enough.
 * The array's state becomes the vxm_raw. */
vxm_status vxm_array_use_raw(vxm_array *array, vxm_stream stream, int64_t offset, bool big_endian);
/* Makes the array serve stored * slope + intercept, as floats. */
vxm_status vxm_array_scale(vxm_array *array, double slope, double intercept);

#endif
