/* A TIFF directory's tags as they are stored. libtiff hides repeated tags and where a value lies, and rounds
 * fractions. Whatever lies outside the file reads as absent. */
#ifndef VXM_IO_FORMATS_TIFF_TAGS_H
#define VXM_IO_FORMATS_TIFF_TAGS_H

#include "io/blob.h"
#include "io/formats/tiff/tiff.h"

typedef struct vxm_tiff_tags {
    vxm_owner *owner; /* of all that is loaded through it */
    const vxm_file *file;
    int word; /* 4, or 8 in BigTIFF */
    int64_t place, count;
    vxm_blob entries;
    int64_t next; /* the directory that follows; or 0 */
} vxm_tiff_tags;

typedef struct vxm_tiff_tag {
    int type; /* 0 if the tag is absent */
    int64_t count, bytes;
    int64_t place;   /* of its values */
    int64_t pointer; /* the entry's own value, for private tags that hold an offset whatever their type */
} vxm_tiff_tag;

/* At offset 0: of the handle's present directory. */
vxm_status vxm_tiff_read_tags(vxm_owner *owner, const vxm_tiff_handle *handle, int64_t offset, vxm_tiff_tags *tags);
/* To another directory of the same file. */
vxm_status vxm_tiff_move_tags(vxm_tiff_tags *tags, int64_t offset);
/* `repeat` passes over as many entries of the same code. */
vxm_tiff_tag vxm_tiff_find_tag(const vxm_tiff_tags *tags, int code, int repeat);
/* As many of these bytes as the file has. */
vxm_status vxm_tiff_load(const vxm_tiff_tags *tags, int64_t place, int64_t size, vxm_blob *bytes);
vxm_status vxm_tiff_load_tag(const vxm_tiff_tags *tags, int code, int repeat, vxm_blob *bytes);

/* In lines of "KEY = VALUE": the value of a key that starts a line or follows a dot; empty if there is none. */
vxm_phrase vxm_tiff_setting(const char *text, const char *key);

#endif
