/* What a volume has and a format has no word for, as named texts that other programs pass over. */
#ifndef VXM_IO_EXTRAS_H
#define VXM_IO_EXTRAS_H

#include "base/metadata.h"

typedef enum vxm_extra {
    VXM_EXTRA_KIND,
    VXM_EXTRA_SFORM,
    VXM_EXTRA_QFORM,
    VXM_EXTRA_UNKNOWN,  /* what the standard fields state only because they must: x, y, z, unit, orientation */
    VXM_EXTRA_METADATA, /* JSON */
    VXM_EXTRAS
} vxm_extra;
extern const char *const vxm_extra_names[VXM_EXTRAS + 1];

/* Each is NULL if there is nothing to say, or else one line of ASCII. */
typedef struct vxm_extras {
    const char *text[VXM_EXTRAS];
} vxm_extras;

/* What a format can say in its own words, and so needs no extra for. */
enum {
    VXM_SAYS_UNKNOWN_SIZE = 1, /* otherwise it states 1 */
    VXM_SAYS_ORIGIN = 2,
    VXM_SAYS_MATRIX = 4,
    VXM_SAYS_KIND = 8,
    VXM_SAYS_DESCRIPTION = 16,
    VXM_SAYS_CHANNELS = 32,
    VXM_SAYS_STAGE_POSITION = 64,
    VXM_SAYS_TIME_OFFSET = 128,
    VXM_SAYS_MRI_AXES = 256,
    VXM_SAYS_SLICE_TIMES = 512,
    VXM_SAYS_INTENT = 1024,
    VXM_SAYS_IMAGE_STACK = 2048,
    VXM_CARRIES_ATTACHMENTS = 4096, /* the reverse: the extras take those of any format along */
};
vxm_status vxm_make_extras(vxm_owner *owner, const vxm_info *info, unsigned says, vxm_extras *extras);
/* After the standard fields and the size are in `info`. Where they disagree, the standard fields win, since another
 * program may have corrected them. Ignores text that makes no sense. */
vxm_status vxm_apply_extras(vxm_owner *owner, const vxm_extras *extras, vxm_info *info);
/* Whether the extras say that a voxel size of 1 along this axis is stated only because one must be. */
bool vxm_size_is_unknown(const vxm_extras *extras, int axis);
/* The extra that a text such as "voxmill_kind=mask" names, and its value; -1 for any other text. */
int vxm_extra_in(const char *text, const char **value);
/* Restates the geometry in a format's unit. Along an axis of unknown size, the placement still counts voxels. */
void vxm_restate_in(vxm_info *info, vxm_unit unit);

/* The metadata as JSON, or NULL if there is none; and the reverse, which fills only what `info` lacks. */
vxm_status vxm_metadata_text(vxm_owner *owner, const vxm_info *info, unsigned says, const char **text);
vxm_status vxm_parse_metadata(vxm_owner *owner, const char *text, vxm_info *info);

#endif
