/* Building JSON with jansson. NULL stands for "out of memory" and is passed on, so that a failure anywhere inside shows
 * at the top. */
#ifndef VXM_BASE_JSON_H
#define VXM_BASE_JSON_H

#include "base/memory.h"

#include <jansson.h>

/* Bytes that are not UTF-8, as in some file names, become question marks. */
json_t *vxm_json_text(const char *text);
/* Null for NaN and infinity, which JSON lacks. */
json_t *vxm_json_number(double value);
/* Each takes over both values, and gives the first. */
json_t *vxm_json_append(json_t *array, json_t *item);
json_t *vxm_json_with(json_t *object, const char *key, json_t *value);
json_t *vxm_json_merge(json_t *object, json_t *more);
/* Has the owner release it. */
vxm_status vxm_own_json(vxm_owner *owner, const json_t *json);

#endif
