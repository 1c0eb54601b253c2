/* The index within each file of a Micro-Manager stack, and the one that lies beside those of NDTiff. */
#include "base/path.h"
#include "io/formats/tiff/micromanager.h"

#include <inttypes.h>
#include <string.h>

enum { INDEX_MARK = 3453623 };

static vxm_status number_for(vxm_mm_dataset *set, int coordinate, const char *name, int64_t *number)
{
    json_t *names = set->names[coordinate];
    const json_t *known = json_object_get(names, name);
    *number = known ? json_integer_value(known) : (int64_t)json_object_size(names);
    if (!known && json_object_set_new_nocheck(names, name, json_integer(*number)) != 0)
        return VXM_FAIL(set->array->runtime, VXM_ERROR_SPACE, "out of memory while opening %s", set->array->path);
    return VXM_OK;
}

static vxm_status add_plane(vxm_mm_dataset *set, vxm_mm_plane found)
{
    VXM_NEW(set->tags->owner, *set->end, 1);
    **set->end = found;
    set->end = &(*set->end)->next;
    return VXM_OK;
}

/* NULL for the array's own file. */
static vxm_status path_of(const vxm_mm_dataset *set, const char *name, const char **path)
{
    VXM_TRY(vxm_own_text(set->array->owner, (char **)path, "%s/%s", set->folder, name));
    if (!vxm_same_file(vxm_path_look(*path).id, vxm_path_look(set->array->path).id))
        return vxm_array_note_input(set->array, *path, NULL);
    *path = NULL;
    return VXM_OK;
}

/* Five numbers for each plane: its channel, slice, frame and position, and where its directory lies. */
static vxm_status read_stack_index(vxm_mm_dataset *set, const vxm_tiff_tags *tags, const char *path)
{
    vxm_blob start, head, index;
    VXM_TRY(vxm_tiff_load(tags, 8, 8, &start));
    VXM_TRY(vxm_tiff_load(tags, vxm_blob_integer(&start, 4, 4), 8, &head));
    const int64_t count = vxm_blob_integer(&head, 0, 4) == INDEX_MARK ? vxm_blob_integer(&head, 4, 4) : 0;
    VXM_TRY(vxm_tiff_load(tags, vxm_blob_integer(&start, 4, 4) + 8, 20 * count, &index));
    for (int64_t at = 0; vxm_blob_integer(&index, at + 16, 4); at += 20) {
        vxm_mm_plane found = {.page = {path, .directory = vxm_blob_integer(&index, at + 16, 4)}};
        for (int field = 0; field < 4; field++)
            found.at[(int[]){VXM_MM_C, VXM_MM_Z, VXM_MM_T, VXM_MM_IMAGE}[field]] =
                vxm_blob_integer(&index, at + 4 * (int64_t)field, 4);
        VXM_TRY(add_plane(set, found));
    }
    return VXM_OK;
}

static vxm_status read_sibling(void *state, const char *name, bool *stop) // NOLINT(readability-non-const-parameter)
{
    (void)stop;
    vxm_mm_dataset *set = state;
    const char *path = NULL;
    vxm_file *file;
    if (strncmp(name, set->prefix.text, strlen(set->prefix.text)) == 0 && vxm_ends_with(name, ".tif"))
        VXM_TRY(path_of(set, name, &path));
    if (!path)
        return VXM_OK;
    vxm_owner owner = {.runtime = set->array->runtime};
    vxm_tiff_tags tags = {&owner, .entries.big_endian = set->tags->entries.big_endian};
    vxm_status status = vxm_file_open(&owner, path, &file);
    tags.file = file;
    if (status == VXM_OK)
        status = read_stack_index(set, &tags, path);
    vxm_empty(&owner);
    return status;
}

static vxm_status read_coordinates(vxm_mm_dataset *set, json_t *axes, vxm_mm_plane *found)
{
    static const char *const letters[] = {"time", "z", "channel", NULL};
    vxm_phrase others = {{0}};
    const char *key;
    const json_t *value;
    json_object_foreach(axes, key, value) {
        const int axis = vxm_find_name(key, letters);
        const int64_t number = (int32_t)json_integer_value(value);
        const vxm_phrase text =
            json_is_string(value) ? vxm_phrase_of("%s", json_string_value(value)) : vxm_phrase_of("%" PRId64, number);
        if (axis >= 0 && json_is_string(value))
            VXM_TRY(number_for(set, axis, text.text, &found->at[axis]));
        else if (axis >= 0)
            found->at[axis] = number;
        else if (strcmp(key, others.text) < 0) /* keys come in any order */
            others = vxm_phrase_of("%s=%s %s", key, text.text, others.text);
        else
            others = vxm_phrase_of("%s%s=%s ", others.text, key, text.text);
    }
    return number_for(set, VXM_MM_IMAGE, others.text, &found->at[VXM_MM_IMAGE]);
}

/* For each plane: its coordinates as JSON and its file's name, each after its length, then eight numbers. The first
 * five are where its pixels lie, their width, height and type, and their compression. */
vxm_status vxm_mm_index_ndtiff(vxm_mm_dataset *set, const char *path)
{
    vxm_tiff_tags source = {.owner = set->tags->owner};
    vxm_blob index;
    vxm_phrase last_name = {{0}};
    const char *last_path = NULL;
    VXM_TRY(vxm_array_note_input(set->array, path, NULL));
    VXM_TRY(vxm_file_open(source.owner, path, (vxm_file **)&source.file));
    VXM_TRY(vxm_tiff_load(&source, 0, source.file->size, &index));
    for (int64_t at = 0; vxm_blob_integer(&index, at, 4);) {
        const int64_t name = at + 8 + vxm_blob_integer(&index, at, 4);
        const int64_t numbers = name + vxm_blob_integer(&index, name - 4, 4);
        json_t *axes =
            numbers + 32 <= index.size ? json_loadb(index.data + at + 4, (size_t)(name - at - 8), 0, NULL) : NULL;
        vxm_mm_plane found = {.page = set->first_page};
        const vxm_status status = axes ? read_coordinates(set, axes, &found) : VXM_OK;
        json_decref(axes);
        VXM_TRY(status);
        const vxm_phrase file =
            axes ? vxm_phrase_of("%.*s", (int)VXM_MIN(numbers - name, 300), index.data + name) : last_name;
        if (!axes || strpbrk(file.text, "/\\") || vxm_blob_integer(&index, numbers + 16, 4) ||
            vxm_blob_integer(&index, numbers + 4, 4) != set->image->layout.width ||
            vxm_blob_integer(&index, numbers + 8, 4) != set->image->layout.height)
            return VXM_BAD_FILE(set->array, "has an NDTiff.index that is damaged, or lists planes of another size. "
                                            "Copy it again, or move it away and name the pages with --axes");
        if (strcmp(file.text, last_name.text) != 0)
            VXM_TRY(path_of(set, file.text, &last_path));
        last_name = file;
        found.page.path = last_path;
        found.page.data = vxm_blob_integer(&index, numbers, 4);
        VXM_TRY(add_plane(set, found));
        at = numbers + 32;
    }
    return VXM_OK;
}

vxm_status vxm_mm_index_stack(vxm_mm_dataset *set)
{
    const char *name = vxm_path_name(set->array->path);
    const char *mark = strstr(name, "_MMStack");
    VXM_TRY(read_stack_index(set, set->tags, NULL));
    if (!mark || !set->planes || set->array->in_series)
        return VXM_OK;
    set->prefix = vxm_phrase_of("%.*s_MMStack", (int)(mark - name), name);
    return vxm_folder_visit(set->array->runtime, set->folder, read_sibling, set);
}
