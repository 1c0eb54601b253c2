/* Small helpers for jansson. */
#include "base/json.h"

#include "base/text.h"

#include <math.h>

json_t *vxm_json_text(const char *text)
{
    json_t *json = json_string(text);
    if (json)
        return json;
    vxm_phrase plain = vxm_phrase_of("%s", text);
    for (char *letter = plain.text; *letter; letter++) {
        if (*letter & 0x80)
            *letter = '?';
    }
    return json_string(plain.text);
}

json_t *vxm_json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *unless_failed(json_t *json, int failed)
{
    if (!failed)
        return json;
    json_decref(json);
    return NULL;
}

json_t *vxm_json_append(json_t *array, json_t *item)
{
    return unless_failed(array, json_array_append_new(array, item));
}

json_t *vxm_json_with(json_t *object, const char *key, json_t *value)
{
    return unless_failed(object, json_object_set_new(object, key, value));
}

json_t *vxm_json_merge(json_t *object, json_t *more)
{
    return unless_failed(object, json_object_update_new(object, more));
}

static void release_json(void *json)
{
    json_decref(json);
}

vxm_status vxm_own_json(vxm_owner *owner, const json_t *json)
{
    return vxm_defer(owner, release_json, (void *)json);
}
