/* Finding and reading sidecars. */
#include "io/sidecar.h"

#include "base/path.h"
#include "base/text.h"
#include "io/text/decode.h"
#include "io/text/number.h"

#include <jansson.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static void free_json(void *json)
{
    json_decref(json);
}

const json_t *vxm_sidecar_field(const vxm_sidecar *sidecar, const char *key)
{
    json_t *json = sidecar->json;
    const json_t *field = json_object_get(json, key);
    for (void *item = json_object_iter(json); item && !field; item = json_object_iter_next(json, item)) {
        if (strcasecmp(json_object_iter_key(item), key) == 0)
            field = json_object_iter_value(item);
    }
    return json_is_null(field) ? NULL : field;
}

double vxm_field_number(const json_t *field, const char *unit)
{
    vxm_number number;
    if (json_array_size(field) == 1)
        field = json_array_get(field, 0);
    if (!json_is_string(field))
        return json_is_number(field) ? json_number_value(field) : NAN;
    const char *text = json_string_value(field);
    text += strspn(text, " ");
    const size_t length = strcspn(text, (char[]){' ', *unit, 0});
    const char *rest = text + length + strspn(text + length, " ");
    if ((*rest && strcmp(rest, unit) != 0) || !vxm_scan_number(vxm_phrase_of("%.*s", (int)length, text).text, &number))
        return NAN;
    return number.value;
}

static vxm_phrase text_of(const json_t *field)
{
    vxm_phrase phrase = {""};
    const size_t length = json_dumpb(field, phrase.text, 60, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return length <= 60 ? phrase : vxm_phrase_of("a long value");
}

vxm_status vxm_load_sidecar(vxm_owner *owner, const char *path, const char *cure, vxm_sidecar *sidecar)
{
    static const vxm_text_kind kind = {"a sidecar", 16 * VXM_MIB, VXM_ERROR_INPUT};
    char *text;
    json_error_t error;
    VXM_TRY(vxm_load_text(owner, path, &kind, &text));
    *sidecar = (vxm_sidecar){path, json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error)};
    if (!sidecar->json)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s, line %d: %s. %s", path, error.line, error.text, cure);
    VXM_TRY(vxm_defer(owner, free_json, sidecar->json));
    if (!json_is_object(sidecar->json))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s holds a list, but a sidecar is one object. %s", path,
                        cure);
    return VXM_OK;
}

vxm_status vxm_find_sidecar(vxm_owner *owner, const char *image, const char *cure, vxm_sidecar *sidecar)
{
    const size_t ending = !image ? 0 : vxm_ends_with(image, ".nii.gz") ? 7 : vxm_ends_with(image, ".nii") ? 4 : 0;
    char *path;
    *sidecar = (vxm_sidecar){0};
    if (!ending)
        return VXM_OK;
    VXM_TRY(vxm_own_text(owner, &path, "%.*s.json", (int)(strlen(image) - ending), image));
    return vxm_path_look(path).exists ? vxm_load_sidecar(owner, path, cure, sidecar) : VXM_OK;
}

vxm_status vxm_sidecar_number(vxm_runtime *runtime, const vxm_sidecar *sidecar, const char *key, const char *unit,
                              const double limits[2], const char *cure, double *value)
{
    const json_t *field = vxm_sidecar_field(sidecar, key);
    *value = field ? vxm_field_number(field, unit) : 0;
    if (field && !(*value >= limits[0] && *value <= limits[1]))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s in %s is %s, but must be a number of %s from %g to %g. %s", key,
                        sidecar->path, text_of(field).text, unit, limits[0], limits[1], cure);
    return VXM_OK;
}
