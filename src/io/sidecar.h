/* The JSON file that BIDS keeps beside a NIfTI image. `cure` ends a refusal. */
#ifndef VXM_IO_SIDECAR_H
#define VXM_IO_SIDECAR_H

#include "base/memory.h"
#include "base/text.h"

typedef struct vxm_sidecar {
    const char *path;
    struct json_t *json; /* NULL if there is none */
} vxm_sidecar;

vxm_status vxm_load_sidecar(vxm_owner *owner, const char *path, const char *cure, vxm_sidecar *sidecar);
/* That of an image, whose path may be NULL. */
vxm_status vxm_find_sidecar(vxm_owner *owner, const char *image, const char *cure, vxm_sidecar *sidecar);
/* NULL if it is absent or null. A key in another case serves if the exact one is absent. */
const struct json_t *vxm_sidecar_field(const vxm_sidecar *sidecar, const char *key);
/* DICOM's decimals are strings, and R puts each value in a list: 3.5, "3.5", "3.5 mm" or [3.5]. Else NaN. */
double vxm_field_number(const struct json_t *field, const char *unit);
/* 0 if it is absent. */
vxm_status vxm_sidecar_number(vxm_runtime *runtime, const vxm_sidecar *sidecar, const char *key, const char *unit,
                              const double limits[2], const char *cure, double *value);

#endif
