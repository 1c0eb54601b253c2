/* What a volume is apart from its values: types, units, limits and placement in the world. */
#ifndef VXM_BASE_INFO_H
#define VXM_BASE_INFO_H

#include "base/text.h"

/* Limits. Coordinates with their halos then fit 32 bits, and byte offsets 64. */
#define VXM_MAX_SIDE (1 << 29)
#define VXM_MAX_FRAMES (1 << 24)
#define VXM_MAX_VOXELS 0x1p53

/* Indexed by the enums, and ended by NULL. */
extern const char *const vxm_type_names[];
extern const char *const vxm_kind_names[];
extern const char *const vxm_unit_names[];

int vxm_type_size(vxm_type type);
bool vxm_type_is_float(vxm_type type);
bool vxm_type_is_signed(vxm_type type);
/* False if no type is of that sort ('u', 'i' or 'f') and size. */
bool vxm_type_of(char sort, int bytes, vxm_type *type);
/* The type that kernels use for these values: the same, except for float16 and the 64-bit types. */
vxm_type vxm_kernel_type(vxm_type type);

/* Knows the spellings that files use. VXM_UNIT_UNKNOWN for anything else. */
vxm_unit vxm_unit_named(const char *name);
/* Any unit of length that a file may name, SI prefixes included: the nearest one that voxmill has, and how many of
 * those it is. False, with no unit and a factor of 1, for any other name. */
bool vxm_length_unit(const char *name, vxm_unit *unit, double *factor);
/* Seconds in a unit of time, as files spell it; 0 if it is unknown. */
double vxm_seconds_in(const char *unit);
/* A length in one known unit, stated in another. */
double vxm_length_in(double length, vxm_unit from, vxm_unit to);
/* Restates the voxel size and the placements in another unit. Does nothing if the present unit is unknown. */
void vxm_info_set_unit(vxm_info *info, vxm_unit unit);

/* Refuses sizes past the limits with the given status, naming `what`. */
vxm_status vxm_check_size(vxm_runtime *runtime, vxm_status status, const char *what, const int64_t size[VXM_AXES]);
int64_t vxm_info_voxels(const vxm_info *info);
int64_t vxm_info_bytes(const vxm_info *info);
/* A frame is one channel of one time point. Frames are numbered with the channel fastest. */
int64_t vxm_info_frames(const vxm_info *info);
/* The placement that applies, or NULL. */
const vxm_placement *vxm_info_placement(const vxm_info *info);
/* "512x512x64, 2 channels" */
vxm_phrase vxm_size_text(const int64_t size[VXM_AXES]);

#endif
