/* The one way to read a text file. It is UTF-16 if a byte-order mark says so, and else UTF-8; other bytes are refused.
 * The text comes as UTF-8 with no byte-order mark and no NUL, and every kind of line ending as \n. */
#ifndef VXM_IO_TEXT_DECODE_H
#define VXM_IO_TEXT_DECODE_H

#include "base/file.h"

typedef struct vxm_text_kind {
    const char *name;   /* for messages: "a script" */
    int64_t most_bytes; /* of the file */
    vxm_status refusal; /* for a file that is too long, or is not text */
} vxm_text_kind;

vxm_status vxm_load_text(vxm_owner *owner, const char *path, const vxm_text_kind *kind, char **text);

/* A file of any size, line by line. Belongs to its owner, and keeps the file open. */
typedef struct vxm_lines {
    vxm_runtime *runtime;
    const char *path;
    int64_t file_bytes;
    char *text; /* of the current line, without its ending; NULL after the last. It may be changed in place. */
    int64_t length;
    int64_t number; /* from 1 */
    struct vxm_decoder *decoder;
} vxm_lines;

vxm_status vxm_open_lines(vxm_owner *owner, vxm_file_source source, const vxm_text_kind *kind, vxm_lines *lines);
vxm_status vxm_next_line(vxm_lines *lines);
void vxm_rewind_lines(vxm_lines *lines);

#endif
