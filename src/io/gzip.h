/* gzip streams: inflated on one thread, deflated on all. */
#ifndef VXM_IO_GZIP_H
#define VXM_IO_GZIP_H

#include "base/file.h"

#define VXM_GZIP_BEST_RATIO 1032 /* deflate cannot shrink anything further */

typedef struct vxm_gzip_reader vxm_gzip_reader;

/* The stream runs from `start` to the end of the file. */
vxm_status vxm_gzip_open(vxm_owner *owner, const vxm_file *file, int64_t start, vxm_gzip_reader **reader);
/* Told the inflated length, the reader keeps restart points within the limit, which bound the cost of going back. */
vxm_status vxm_gzip_expect(vxm_gzip_reader *reader, int64_t bytes, int64_t workspace_limit);
/* With `got` NULL, an early end is an error. */
vxm_status vxm_gzip_read(vxm_gzip_reader *reader, int64_t offset, int64_t bytes, void *to, int64_t *got);
/* Reads to the end, once, where the checksum is. */
vxm_status vxm_gzip_verify(vxm_gzip_reader *reader);

/* The file is a single member. Its bytes follow from the contents, whatever the threads and the pieces. */
typedef struct vxm_gzip_writer vxm_gzip_writer;

int64_t vxm_gzip_workspace_bytes(const vxm_runtime *runtime, int64_t workspace_limit);
vxm_status vxm_gzip_start(vxm_owner *owner, const vxm_file *file, int64_t start, int64_t workspace_limit,
                          vxm_gzip_writer **writer);
/* Appends all or nothing. */
vxm_status vxm_gzip_append(vxm_gzip_writer *writer, const void *from, int64_t bytes);
vxm_status vxm_gzip_finish(vxm_gzip_writer *writer);

#endif
