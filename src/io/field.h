/* Moving the fields of binary headers into metadata and back. */
#ifndef VXM_IO_FIELD_H
#define VXM_IO_FIELD_H

#include "io/array.h"

/* Of all that is attached to one image, since it is held in memory. */
#define VXM_MOST_ATTACHED_BYTES (16 * VXM_MIB)
/* The changes after which anything said of single voxels, planes, channels or time points is in doubt. */
enum { VXM_NEW_LAYOUT = VXM_NEW_GRID | VXM_NEW_CHANNELS | VXM_NEW_TIMES };

/* A field of up to `size` bytes as UTF-8, with '?' for each byte that is not, and no spaces at its end. NULL if that
 * leaves nothing. */
vxm_status vxm_field_text(vxm_owner *owner, const char *field, size_t size, const char **text);
/* Copies as many whole characters as fit in `size` bytes, and no terminator. False if some did not. */
bool vxm_fill_field(char *field, size_t size, const char *text);

/* Sets one side, if it is above 0. The first side sets the unit; one whose unit cannot be compared with that stays
 * unknown. */
void vxm_set_side(vxm_info *info, int axis, double length, const char *unit);
/* Gives the array's metadata as many channels, for the caller to fill. */
vxm_status vxm_new_channels(vxm_array *array, int64_t count, vxm_channel **channels);
vxm_status vxm_set_description(vxm_array *array, const char *text);
/* In micrometres; NaN where unknown. */
vxm_status vxm_set_stage_position(vxm_array *array, const double position[3]);

/* Whether `size` more bytes may be attached. If not, warns that `what` is not kept. */
bool vxm_may_attach(const vxm_array *array, int64_t size, const char *what);
/* NULL if there is none of that name. */
const vxm_attachment *vxm_find_attachment(const vxm_info *info, const char *format, const char *name);
/* Copies an attachment that has exactly this size; false if there is none. */
bool vxm_copy_attachment(const vxm_info *info, const char *format, const char *name, void *to, size_t size);

#endif
