/* Copying rows of a box that is far larger than the caches. */
#ifndef VXM_BASE_STREAM_H
#define VXM_BASE_STREAM_H

#include <stdint.h>

/* The rows are `bytes` long, and follow each other at the two strides. */
void vxm_stream_rows(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t bytes, int64_t rows);
/* The same for one `half`, 0 or 1, of each of a row's `count` pairs of 16-bit values. */
void vxm_stream_halves(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count, int64_t rows,
                       int half);

#endif
