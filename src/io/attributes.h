/* What HDF5 and Zarr share: calibration axis by axis, the conventions by which programs state it in attributes, and
 * keeping the other attributes while they are true. */
#ifndef VXM_IO_ATTRIBUTES_H
#define VXM_IO_ATTRIBUTES_H

#include "base/json.h"
#include "io/field.h"

#include <jansson.h>

typedef struct vxm_axis_scale {
    double step;     /* 0 if unknown; negative if the axis runs backwards */
    double origin;   /* of the first voxel's centre */
    vxm_phrase unit; /* as the file spells it */
} vxm_axis_scale;

/* Sets the voxel size, the unit, the time step and offset and, if `placed`, the placement. */
vxm_status vxm_calibrate(vxm_array *array, const vxm_axis_scale scales[VXM_AXES], bool placed);
/* Takes the axes from a list of names, or of objects with a name, key or type, if it names them all. */
void vxm_name_axes_by_list(vxm_array *array, const json_t *names);
/* Takes the axes and the calibration from whichever conventions an object of attributes follows. */
vxm_status vxm_follow_conventions(vxm_array *array, const json_t *attributes);

/* Attaches an attribute under the name `prefix` + `attribute->name`, unless writers restate what it says. Its name and
 * its value, which may be NULL, tell which changes make it untrue. */
vxm_status vxm_keep_attribute(vxm_array *array, const char *prefix, vxm_attachment attribute, const json_t *value);
/* Once the axes and the calibration are known, and all attributes kept. Drops what `changes` make untrue. */
vxm_status vxm_close_attributes(vxm_array *array, unsigned changes);
/* The attribute's own name, if the attachment is one of this format and prefix that still holds; otherwise NULL. */
const char *vxm_kept_attribute(const vxm_info *info, const vxm_attachment *at, const char *format, const char *prefix);

/* As ASCII text that belongs to the owner. Fails if `json` is NULL. */
vxm_status vxm_json_line(vxm_owner *owner, const json_t *json, const char **text);

#endif
