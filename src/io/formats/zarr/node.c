/* Loading the JSON that makes a folder a Zarr array or group. */
#include "io/formats/zarr/zarr.h"
#include "io/text/decode.h"

#include <string.h>

static void release_json(void *json)
{
    json_decref(json);
}

/* Python writes NaN and Infinity bare, and a fill value may be past 2^63; jansson takes neither unless it is quoted.
 * `to` needs room for twice the text. */
static void quote_odd_numbers(const char *from, char *to)
{
    while (*from) {
        size_t length = strcspn(from, "\"{}[],: \t\r\n");
        const bool odd = strncmp(from, "NaN", 3) == 0 || strncmp(from + (*from == '-'), "Infinity", 8) == 0 ||
                         (length >= 19 && strspn(from, "0123456789") == length);
        if (*from == '"') {
            for (length = 1; from[length] && from[length] != '"'; length++)
                length += from[length] == '\\' && from[length + 1];
            length += from[length] == '"';
        }
        length = VXM_MAX(length, 1);
        *to = '"';
        memcpy(to + odd, from, length);
        to += length + odd;
        from += length;
        *to = '"';
        to += odd;
    }
    *to = '\0';
}

static vxm_status parse_file(vxm_owner *owner, const char *path, json_t **json)
{
    static const vxm_text_kind kind = {"JSON", VXM_ZARR_MOST_JSON_BYTES, VXM_ERROR_INPUT};
    char *text;
    char *quoted;
    json_error_t error;
    VXM_TRY(vxm_load_text(owner, path, &kind, &text));
    VXM_NEW(owner, quoted, 2 * (int64_t)strlen(text) + 2);
    quote_odd_numbers(text, quoted);
    *json = json_loads(quoted, JSON_ALLOW_NUL, &error);
    if (!*json)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s is damaged: %s, on line %d. Copy or export it again", path,
                        error.text, error.line);
    return VXM_OK;
}

/* Leaves `json` NULL if there is no such file. */
static vxm_status load_json(vxm_owner *owner, const char *folder, const char *name, const json_t **json)
{
    vxm_owner brief = {.runtime = owner->runtime};
    char *path;
    json_t *parsed = NULL;
    vxm_status status = vxm_own_text(&brief, &path, "%s/%s", folder, name);
    if (status == VXM_OK && !vxm_path_is_absent(path))
        status = parse_file(&brief, path, &parsed);
    vxm_empty(&brief);
    *json = parsed;
    return parsed ? vxm_defer(owner, release_json, parsed) : status;
}

vxm_status vxm_zarr_load_node(vxm_owner *owner, const char *path, vxm_zarr_node *node)
{
    *node = (vxm_zarr_node){.path = path};
    if (!vxm_path_look(path).folder)
        return VXM_OK;
    VXM_TRY(load_json(owner, path, "zarr.json", &node->metadata));
    if (node->metadata) {
        node->version = 3;
        node->is_array = strcmp(vxm_zarr_text(node->metadata, "node_type"), "array") == 0;
        node->attributes = json_object_get(node->metadata, "attributes");
        return VXM_OK;
    }
    VXM_TRY(load_json(owner, path, ".zarray", &node->metadata));
    node->is_array = node->metadata;
    if (!node->is_array)
        VXM_TRY(load_json(owner, path, ".zgroup", &node->metadata));
    node->version = node->metadata ? 2 : 0;
    return node->metadata ? load_json(owner, path, ".zattrs", &node->attributes) : VXM_OK;
}

const char *vxm_zarr_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

bool vxm_is_zarr(const char *path)
{
    static const char *const marks[] = {"zarr.json", ".zarray", ".zgroup"};
    for (int i = 0; i < VXM_COUNT(marks); i++) {
        char name[VXM_PATH_SIZE] = "";
        vxm_append(name, sizeof name, "%s/%s", path, marks[i]);
        const vxm_path_facts facts = vxm_path_look(name);
        if (facts.exists && !facts.folder)
            return true;
    }
    return false;
}
