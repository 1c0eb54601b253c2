/* Loading the JSON that makes a folder an array or a group, of Zarr or N5. */
#include "base/json.h"
#include "base/pool.h"
#include "io/formats/zarr/zarr.h"
#include "io/text/decode.h"

#include <string.h>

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

enum { VERSION_3, ARRAY, GROUP, ATTRIBUTES, N5_ATTRIBUTES, FILES };
static const char *const file_names[FILES] = {"zarr.json", ".zarray", ".zgroup", ".zattrs", "attributes.json"};

/* A site's files are all asked for at once, which saves round trips. */
typedef struct folder {
    vxm_owner *owner;
    vxm_owner brief;
    vxm_site *site;
    vxm_site_request files[FILES];
} folder;

static vxm_status fetch_file(void *state, int64_t index, int lane)
{
    (void)lane;
    folder *own = state;
    return vxm_site_fetch(own->site, &own->files[index]);
}

static vxm_status list_files(folder *own, const char *path)
{
    enum { USUAL_BYTES = 64 << 10 };
    for (vxm_site_request *file = own->files; file < own->files + FILES; file++) {
        *file = (vxm_site_request){.offset = VXM_WHOLE, .room = own->site ? USUAL_BYTES : 0, .probe = true};
        VXM_TRY(vxm_own_text(&own->brief, (char **)&file->address, "%s/%s", path, file_names[file - own->files]));
        VXM_NEW(&own->brief, file->to, file->room + 1);
    }
    return own->site ? vxm_parallel_waiting(own->brief.runtime, FILES, FILES, fetch_file, own) : VXM_OK;
}

/* NULL if there is no such file. */
static vxm_status load_text(folder *own, vxm_site_request *file, char **text)
{
    static const vxm_text_kind kind = {"JSON", VXM_ZARR_MOST_JSON_BYTES, VXM_ERROR_INPUT};
    *text = NULL;
    if (!own->site)
        return vxm_path_is_absent(file->address) ? VXM_OK : vxm_load_text(&own->brief, file->address, &kind, text);
    while (file->answer == VXM_TOO_LONG) {
        if (file->room >= VXM_ZARR_MOST_JSON_BYTES)
            return VXM_FAIL(own->brief.runtime, VXM_ERROR_INPUT, "%s is past the limit of %s", file->address,
                            vxm_bytes_text(VXM_ZARR_MOST_JSON_BYTES).text);
        file->room *= 32;
        VXM_NEW(&own->brief, file->to, file->room + 1);
        VXM_TRY(vxm_site_fetch(own->site, file));
    }
    file->to[file->bytes] = '\0';
    *text = file->answer == VXM_FETCHED ? file->to : NULL;
    return VXM_OK;
}

/* Leaves `json` NULL if there is no such file. */
static vxm_status load_json(folder *own, int which, const json_t **json)
{
    char *text, *quoted;
    json_error_t error;
    VXM_TRY(load_text(own, &own->files[which], &text));
    if (!text)
        return VXM_OK;
    VXM_NEW(&own->brief, quoted, 2 * (int64_t)strlen(text) + 2);
    quote_odd_numbers(text, quoted);
    *json = json_loads(quoted, JSON_ALLOW_NUL, &error);
    if (!*json)
        return VXM_FAIL(own->brief.runtime, VXM_ERROR_INPUT, "%s is damaged: %s, on line %d. Copy or export it again",
                        own->files[which].address, own->site ? "it is no JSON" : error.text, error.line);
    return vxm_own_json(own->owner, *json);
}

static vxm_status load_node(folder *own, vxm_zarr_node *node)
{
    VXM_TRY(list_files(own, node->path));
    VXM_TRY(load_json(own, VERSION_3, &node->metadata));
    if (node->metadata) {
        node->version = 3;
        node->is_array = strcmp(vxm_zarr_text(node->metadata, "node_type"), "array") == 0;
        node->attributes = json_object_get(node->metadata, "attributes");
        return VXM_OK;
    }
    VXM_TRY(load_json(own, ARRAY, &node->metadata));
    node->is_array = node->metadata;
    if (!node->is_array)
        VXM_TRY(load_json(own, GROUP, &node->metadata));
    node->forbidden = own->files[ATTRIBUTES].answer == VXM_FORBIDDEN;
    if (node->metadata) {
        node->version = 2;
        return load_json(own, ATTRIBUTES, &node->attributes);
    }
    VXM_TRY(load_json(own, N5_ATTRIBUTES, &node->metadata));
    node->attributes = node->metadata;
    node->version = node->metadata ? VXM_N5 : 0;
    node->is_array = json_object_get(node->metadata, "dimensions") && json_object_get(node->metadata, "blockSize");
    return VXM_OK;
}

vxm_status vxm_zarr_load_node(vxm_owner *owner, vxm_site *site, const char *path, vxm_zarr_node *node)
{
    folder own = {owner, {.runtime = owner->runtime}, .site = site};
    *node = (vxm_zarr_node){.path = path};
    const vxm_status status = site || vxm_path_look(path).folder ? load_node(&own, node) : VXM_OK;
    vxm_empty(&own.brief);
    return status;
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

/* Other programs too have an attributes.json, so it must hold a word of N5's, unless the path says N5. */
bool vxm_is_n5(const char *path)
{
    vxm_runtime runtime;
    vxm_zarr_node node;
    if (!vxm_path_look(path).folder)
        return false;
    vxm_runtime_init(&runtime);
    vxm_owner owner = {.runtime = &runtime};
    const bool loaded = vxm_zarr_load_node(&owner, NULL, path, &node) == VXM_OK && node.version == VXM_N5;
    const bool found = loaded && (node.is_array || json_object_get(node.metadata, "n5"));
    vxm_empty(&owner);
    vxm_runtime_destroy(&runtime);
    return found || vxm_ends_with(path, ".n5") || vxm_ends_with(path, ".n5/") || (loaded && strstr(path, ".n5/"));
}
