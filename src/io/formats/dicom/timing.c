/* The time step and the slice times, where dcm2niix's are known to be wrong. */
#include "io/formats/dicom/checks.h"

#include "base/affine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ORDERS_TIMES 20241211 /* the oldest dcm2niix that is known to get the times of Siemens's slices right */
enum { LAST_KNOWN_XA = 30 };  /* to older ones */

/* GE's delay between volumes is only in the facts. Where it varies, there is no step. */
void vxm_dicom_settle_time_step(vxm_array *array, const vxm_dicom_source *source, const json_t *facts)
{
    const double stated = json_number_value(json_object_get(facts, "RepetitionTime"));
    if (strstr(source->said, "with Variable Delays"))
        array->info.time_step = 0;
    else if (vxm_is_made_by(facts, "GE") && array->info.time_step > 0 && stated > 1.001 * array->info.time_step)
        array->info.time_step = stated;
}

/* Old versions take slices that were excited together as one after another. */
static bool is_unknown_xa(const vxm_dicom_source *source, const json_t *facts)
{
    const char *software = json_string_value(json_object_get(facts, "SoftwareVersions"));
    const char *version = software ? strstr(software, "XA") : NULL;
    return strstr(source->said, "Siemens XA exported as classic") ||
           (version && strtol(version + strlen("XA"), NULL, 10) > LAST_KNOWN_XA);
}

/* Old versions leave the times in the order of the files, even if they flip the planes so that the first file is last.
 */
bool vxm_dicom_order_times(const vxm_array *array, const vxm_dicom_source *source, const json_t *facts, double *times,
                           int64_t count)
{
    const vxm_affine world = vxm_world_of(&array->info);
    vxm_affine to_voxels;
    if (source->version >= ORDERS_TIMES || !vxm_is_made_by(facts, "Siemens"))
        return true;
    if (is_unknown_xa(source, facts))
        return false;
    if (vxm_has_image_type(facts, "MOSAIC") || strstr(source->said, "so slice times are flipped"))
        return true;
    if (strstr(source->said, "order is not spatial") || !vxm_invert(&world, &to_voxels))
        return false;
    double z = to_voxels.m[VXM_Z][3];
    for (int axis = 0; axis < 3; axis++)
        z += to_voxels.m[VXM_Z][axis] * source->first.position[axis];
    const bool flipped = fabs(z - (double)(count - 1)) < 0.5;
    for (int64_t i = 0; flipped && i < count / 2; i++) {
        const double time = times[i];
        times[i] = times[count - 1 - i];
        times[count - 1 - i] = time;
    }
    return flipped || fabs(z) < 0.5;
}
