/* The JSON file that BIDS keeps beside a NIfTI image. */
#include "api/reconstruct/sidecar.h"

#include "base/file.h"
#include "base/text.h"

#include <jansson.h>
#include <string.h>

enum { LARGEST_SIDECAR = 1 << 24 };

vxm_status vxm_sidecar_thickness(vxm_owner *owner, const char *image, double least, double most, double *thickness)
{
    const size_t ending = vxm_ends_with(image, ".nii.gz") ? 7 : vxm_ends_with(image, ".nii") ? 4 : 0;
    char *path, *text;
    vxm_file *file;
    json_error_t error;
    VXM_TRY(vxm_own_text(owner, &path, "%.*s.json", (int)(strlen(image) - ending), image));
    if (!ending || !vxm_path_look(path).exists)
        return VXM_OK;
    VXM_TRY(vxm_file_open(owner, path, &file));
    VXM_NEW(owner, text, VXM_MIN(file->size, LARGEST_SIDECAR) + 1);
    VXM_TRY(vxm_file_read(file, 0, VXM_MIN(file->size, LARGEST_SIDECAR), text));
    json_t *json = json_loads(text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0), 0, &error);
    const json_t *field = json_object_get(json, "SliceThickness");
    const bool readable = json, stated = field;
    *thickness = json_number_value(field);
    json_decref(json);
    if (!readable)
        return VXM_FAIL(owner->host, VXM_ERROR_INPUT, "%s, line %d: %s. Repair it, or give --thickness", path,
                        error.line, error.text);
    if (stated && !(*thickness >= least && *thickness <= most))
        return VXM_FAIL(owner->host, VXM_ERROR_INPUT,
                        "SliceThickness in %s is not a number from %g to %g. Repair it, or give --thickness", path,
                        least, most);
    return VXM_OK;
}
