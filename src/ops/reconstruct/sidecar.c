/* The JSON file that BIDS keeps beside a NIfTI image. */
#include "ops/reconstruct/sidecar.h"

#include "base/path.h"
#include "base/text.h"
#include "io/text/decode.h"
#include "io/text/number.h"

#include <jansson.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define KEY "SliceThickness"
#define CURE "Repair it, or give --thickness"

static void free_json(void *json)
{
    json_decref(json);
}

/* A key in another case serves if the exact one is absent. */
static const json_t *find_thickness(json_t *json)
{
    const json_t *field = json_object_get(json, KEY);
    for (void *item = json_object_iter(json); item && !field; item = json_object_iter_next(json, item)) {
        if (strcasecmp(json_object_iter_key(item), KEY) == 0)
            field = json_object_iter_value(item);
    }
    return field;
}

/* DICOM's decimals are strings, and R puts each value in a list: 3.5, "3.5", "3.5 mm" or [3.5]. Else NaN. */
static double millimetres_of(const json_t *field)
{
    vxm_number number;
    if (json_array_size(field) == 1)
        field = json_array_get(field, 0);
    if (!json_is_string(field))
        return json_is_number(field) ? json_number_value(field) : NAN;
    const char *text = json_string_value(field);
    text += strspn(text, " ");
    const size_t length = strcspn(text, " m");
    const char *unit = text + length + strspn(text + length, " ");
    if ((*unit && strcmp(unit, "mm") != 0) || !vxm_scan_number(vxm_phrase_of("%.*s", (int)length, text).text, &number))
        return NAN;
    return number.value;
}

static vxm_phrase text_of(const json_t *field)
{
    vxm_phrase phrase = {""};
    const size_t length = json_dumpb(field, phrase.text, 60, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return length <= 60 ? phrase : vxm_phrase_of("a long value");
}

vxm_status vxm_sidecar_thickness(vxm_owner *owner, const char *image, double least, double most, double *thickness)
{
    static const vxm_text_kind kind = {"a sidecar", 16 * VXM_MIB, VXM_ERROR_INPUT};
    const size_t ending = vxm_ends_with(image, ".nii.gz") ? 7 : vxm_ends_with(image, ".nii") ? 4 : 0;
    char *path, *text;
    json_error_t error;
    *thickness = 0;
    VXM_TRY(vxm_own_text(owner, &path, "%.*s.json", (int)(strlen(image) - ending), image));
    if (!ending || !vxm_path_look(path).exists)
        return VXM_OK;
    VXM_TRY(vxm_load_text(owner, path, &kind, &text));
    json_t *json = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    if (!json)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s, line %d: %s. " CURE, path, error.line, error.text);
    VXM_TRY(vxm_defer(owner, free_json, json));
    if (!json_is_object(json))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s holds a list, but a sidecar is one object. " CURE, path);
    const json_t *field = find_thickness(json);
    if (!field || json_is_null(field))
        return VXM_OK;
    *thickness = millimetres_of(field);
    if (!(*thickness >= least && *thickness <= most))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        KEY " in %s is %s, but must be a number of mm from %g to %g. " CURE, path, text_of(field).text,
                        least, most);
    return VXM_OK;
}
