/* Micro-Manager's stacks and NDTiff. Both store planes in the order of their arrival, in one file or several, with an
 * index of each plane's coordinates. Time, channel and depth are axes; all other coordinates number the images. */
#include "base/path.h"
#include "io/field.h"
#include "io/tiff/flavours.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>

enum { STACK_MARK = 54773648, NDTIFF_MARK = 483729, SUMMARY_MARK = 2355492, INDEX_MARK = 3453623, TAG_PLANE = 51123 };
enum { T, Z, C, IMAGE, COORDINATES };

typedef struct plane {
    struct plane *next;
    int64_t at[COORDINATES];
    vxm_tiff_page page;
} plane;

typedef struct dataset {
    vxm_array *array;
    vxm_tiff_image *image;
    const vxm_tiff_tags *tags;
    char *folder;
    vxm_tiff_page first_page;
    json_t *summary;
    json_t *names[COORDINATES]; /* the numbers of coordinates that are not numbers themselves, by their text */
    plane *planes, **end;
    vxm_phrase prefix;
} dataset;

static void release_json(void *json)
{
    json_decref(json);
}

/* NULL if it is not JSON. */
static vxm_status parse(const dataset *set, const char *text, int64_t size, json_t **json)
{
    *json = json_loadb(text, (size_t)size, JSON_DISABLE_EOF_CHECK, NULL);
    return vxm_defer(set->tags->owner, release_json, *json);
}

/* Some versions write numbers as strings. */
static double number_of(const json_t *object, const char *key, double absent)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : vxm_tiff_number(json_string_value(value), absent);
}

static vxm_status number_for(dataset *set, int coordinate, const char *name, int64_t *number)
{
    json_t *names = set->names[coordinate];
    const json_t *known = json_object_get(names, name);
    *number = known ? json_integer_value(known) : (int64_t)json_object_size(names);
    if (!known && json_object_set_new_nocheck(names, name, json_integer(*number)) != 0)
        return VXM_FAIL(set->array->host, VXM_ERROR_SPACE, "out of memory while opening %s", set->array->path);
    return VXM_OK;
}

static vxm_status add_plane(dataset *set, plane found)
{
    VXM_NEW(set->tags->owner, *set->end, 1);
    **set->end = found;
    set->end = &(*set->end)->next;
    return VXM_OK;
}

/* NULL for the array's own file. */
static vxm_status path_of(const dataset *set, const char *name, const char **path)
{
    VXM_TRY(vxm_own_text(set->array->owner, (char **)path, "%s/%s", set->folder, name));
    if (!vxm_same_file(vxm_path_look(*path).id, vxm_path_look(set->array->path).id))
        return vxm_array_note_input(set->array, *path, NULL);
    *path = NULL;
    return VXM_OK;
}

/* Five numbers for each plane: its channel, slice, frame and position, and where its directory lies. */
static vxm_status read_stack_index(dataset *set, const vxm_tiff_tags *tags, const char *path)
{
    vxm_tiff_bytes start, head, index;
    VXM_TRY(vxm_tiff_load(tags, 8, 8, &start));
    VXM_TRY(vxm_tiff_load(tags, vxm_tiff_integer(&start, 4, 4), 8, &head));
    const int64_t count = vxm_tiff_integer(&head, 0, 4) == INDEX_MARK ? vxm_tiff_integer(&head, 4, 4) : 0;
    VXM_TRY(vxm_tiff_load(tags, vxm_tiff_integer(&start, 4, 4) + 8, 20 * count, &index));
    for (int64_t at = 0; vxm_tiff_integer(&index, at + 16, 4); at += 20) {
        plane found = {.page = {path, .directory = vxm_tiff_integer(&index, at + 16, 4)}};
        for (int field = 0; field < 4; field++)
            found.at[(int[]){C, Z, T, IMAGE}[field]] = vxm_tiff_integer(&index, at + 4 * (int64_t)field, 4);
        VXM_TRY(add_plane(set, found));
    }
    return VXM_OK;
}

static vxm_status read_sibling(void *state, const char *name, bool *stop) // NOLINT(readability-non-const-parameter)
{
    (void)stop;
    dataset *set = state;
    const char *path = NULL;
    vxm_file *file;
    if (strncmp(name, set->prefix.text, strlen(set->prefix.text)) == 0 && vxm_ends_with(name, ".tif"))
        VXM_TRY(path_of(set, name, &path));
    if (!path)
        return VXM_OK;
    vxm_owner owner = {.host = set->array->host};
    vxm_tiff_tags tags = {&owner, .entries.big_endian = set->tags->entries.big_endian};
    vxm_status status = vxm_file_open(&owner, path, &file);
    tags.file = file;
    if (status == VXM_OK)
        status = read_stack_index(set, &tags, path);
    vxm_empty(&owner);
    return status;
}

static vxm_status read_coordinates(dataset *set, json_t *axes, plane *found)
{
    static const char *const letters[] = {"time", "z", "channel", NULL};
    vxm_phrase others = {{0}};
    const char *key;
    const json_t *value;
    json_object_foreach(axes, key, value)
    {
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
    return number_for(set, IMAGE, others.text, &found->at[IMAGE]);
}

/* For each plane: its coordinates as JSON and its file's name, each after its length, then eight numbers. The first
 * five are where its pixels lie, their width, height and type, and their compression. */
static vxm_status read_ndtiff_index(dataset *set, const char *path)
{
    vxm_tiff_tags source = {.owner = set->tags->owner};
    vxm_tiff_bytes index;
    vxm_phrase last_name = {{0}};
    const char *last_path = NULL;
    VXM_TRY(vxm_array_note_input(set->array, path, NULL));
    VXM_TRY(vxm_file_open(source.owner, path, (vxm_file **)&source.file));
    VXM_TRY(vxm_tiff_load(&source, 0, source.file->size, &index));
    for (int64_t at = 0; vxm_tiff_integer(&index, at, 4);) {
        const int64_t name = at + 8 + vxm_tiff_integer(&index, at, 4);
        const int64_t numbers = name + vxm_tiff_integer(&index, name - 4, 4);
        json_t *axes =
            numbers + 32 <= index.size ? json_loadb(index.data + at + 4, (size_t)(name - at - 8), 0, NULL) : NULL;
        plane found = {.page = set->first_page};
        const vxm_status status = axes ? read_coordinates(set, axes, &found) : VXM_OK;
        json_decref(axes);
        VXM_TRY(status);
        const vxm_phrase file =
            axes ? vxm_phrase_of("%.*s", (int)VXM_MIN(numbers - name, 300), index.data + name) : last_name;
        if (!axes || strpbrk(file.text, "/\\") || vxm_tiff_integer(&index, numbers + 16, 4) ||
            vxm_tiff_integer(&index, numbers + 4, 4) != set->image->layout.width ||
            vxm_tiff_integer(&index, numbers + 8, 4) != set->image->layout.height)
            return VXM_BAD_FILE(set->array, "has an NDTiff.index that is damaged, or lists planes of another size. "
                                            "Copy it again, or move it away and name the pages with --axes");
        if (strcmp(file.text, last_name.text) != 0)
            VXM_TRY(path_of(set, file.text, &last_path));
        last_name = file;
        found.page.path = last_path;
        found.page.data = vxm_tiff_integer(&index, numbers, 4);
        VXM_TRY(add_plane(set, found));
        at = numbers + 32;
    }
    return VXM_OK;
}

/* The image that the user has named, or else the only one that has planes in the array's own file. */
static vxm_status choose_image(dataset *set, int64_t *number)
{
    int64_t count = 0, own = -1;
    bool several = false;
    vxm_phrase list = {{0}};
    for (const plane *at = set->planes; at; at = at->next) {
        count = VXM_MAX(count, at->at[IMAGE] + 1);
        several |= !at->page.path && own >= 0 && own != at->at[IMAGE];
        own = at->page.path ? own : at->at[IMAGE];
    }
    VXM_TRY(vxm_tiff_named_image(set->array, count, number));
    if (*number >= 0 || (own >= 0 && !several) || count == 1) {
        *number = *number >= 0 ? *number : VXM_MAX(own, 0);
        return VXM_OK;
    }
    void *name = json_object_iter(set->names[IMAGE]);
    for (int i = 0; i < VXM_MIN(count, VXM_TIFF_LISTED); i++, name = json_object_iter_next(set->names[IMAGE], name)) {
        const vxm_phrase text =
            name ? vxm_phrase_of("%s", json_object_iter_key(name)) : vxm_phrase_of("position %d ", i);
        vxm_append(list.text, sizeof list.text, "%s%d is %.*s", i ? "; " : "", i, (int)strlen(text.text) - 1,
                   text.text);
    }
    return vxm_tiff_refuse_images(set->array, count, list.text);
}

typedef struct source {
    vxm_owner owner;
    const char *path;
    vxm_tiff_handle *handle;
} source;

/* NDTiff's index says where the pixels lie; a stack's leads to their directory. */
static vxm_status find_pixels(dataset *set, source *open, vxm_tiff_page *page)
{
    const char *path = page->path;
    if (!open->handle || open->path != path) {
        vxm_file *file;
        vxm_empty(&open->owner);
        open->path = path;
        VXM_TRY(vxm_file_open(&open->owner, path ? path : set->array->path, &file));
        VXM_TRY(vxm_tiff_open_owned(&open->owner, file, &open->handle));
    }
    if (page->data) {
        open->handle->past_end =
            (double)page->data + vxm_tiff_page_bytes(&set->image->layout) > (double)open->handle->file->size;
        return open->handle->past_end ? vxm_tiff_failure(open->handle) : VXM_OK;
    }
    if (!TIFFSetSubDirectory(open->handle->tiff, (uint64_t)page->directory) || open->handle->past_end)
        return vxm_tiff_failure(open->handle);
    VXM_TRY(vxm_tiff_read_page(set->array, open->handle, set->image, page));
    page->path = path;
    return VXM_OK;
}

static vxm_status place_planes(dataset *set, int64_t number, const int64_t first[3], const int64_t size[3])
{
    vxm_tiff_image *image = set->image;
    source open = {.owner.host = set->array->host};
    vxm_status status = VXM_OK;
    VXM_NEW(set->array->owner, image->pages, size[T] * size[Z] * size[C]);
    image->page_count = image->page_room = size[T] * size[Z] * size[C];
    for (plane *at = set->planes; at && status == VXM_OK; at = at->next) {
        if (at->at[IMAGE] != number)
            continue;
        status = find_pixels(set, &open, &at->page);
        image->pages[((at->at[T] - first[T]) * size[Z] + at->at[Z] - first[Z]) * size[C] + at->at[C] - first[C]] =
            at->page;
    }
    vxm_empty(&open.owner);
    return status;
}

static vxm_status read_channels(dataset *set, int64_t first, int64_t count)
{
    const json_t *names = json_object_get(set->summary, "ChNames");
    const json_t *colours = json_object_get(set->summary, "ChColors");
    void *named = json_object_iter(set->names[C]);
    vxm_channel *channels;
    if (!names && !named)
        return VXM_OK;
    VXM_TRY(vxm_tiff_new_channels(set->array, count, &channels));
    for (int64_t c = 0; c < first && named; c++)
        named = json_object_iter_next(set->names[C], named);
    for (int64_t c = 0; c < count; c++, named = json_object_iter_next(set->names[C], named)) {
        const size_t place = (size_t)(first + c);
        const char *name = named ? json_object_iter_key(named) : json_string_value(json_array_get(names, place));
        if (name)
            VXM_TRY(vxm_field_text(set->array->owner, name, strlen(name), &channels[c].name));
        channels[c].colour = named ? 0 : (uint32_t)json_integer_value(json_array_get(colours, place)) & 0xffffff;
    }
    return VXM_OK;
}

static vxm_status arrange(dataset *set, bool is_stack)
{
    static const char *const planned[] = {"Frames", "Slices", "Channels"};
    int64_t number, first[3] = {INT64_MAX, INT64_MAX, INT64_MAX}, last[3] = {INT32_MIN, INT32_MIN, INT32_MIN}, size[3];
    double planes = 1;
    VXM_TRY(choose_image(set, &number));
    for (const plane *at = set->planes; at; at = at->next) {
        for (int axis = 0; axis < 3 && at->at[IMAGE] == number; axis++) {
            first[axis] = is_stack ? 0 : VXM_MIN(first[axis], at->at[axis]);
            last[axis] = VXM_MAX(last[axis], at->at[axis]);
        }
    }
    if (first[T] == INT64_MAX)
        return VXM_BAD_FILE(set->array, "has no planes of position %" PRId64 ". Put their files beside it", number);
    for (int axis = 0; axis < 3; axis++) {
        const double stated = is_stack ? fmin(number_of(set->summary, planned[axis], 1), VXM_MAX_SIDE) : 1;
        size[axis] = (int64_t)fmax((double)(last[axis] - first[axis] + 1), stated);
        planes *= (double)size[axis];
        if (size[axis] > 1)
            vxm_array_add_dimension(set->array, "tzc"[axis], size[axis], 1);
    }
    if (planes > VXM_TIFF_MOST_PAGES)
        return VXM_BAD_FILE(set->array, "states %.0f planes, past the limit of %d", planes, VXM_TIFF_MOST_PAGES);
    VXM_TRY(place_planes(set, number, first, size));
    return read_channels(set, first[C], size[C]);
}

static vxm_status read_calibration(dataset *set, const vxm_tiff_header *header)
{
    vxm_info *info = &set->array->info;
    vxm_tiff_bytes text;
    json_t *first;
    VXM_TRY(vxm_tiff_load_tag(set->tags, TAG_PLANE, 0, &text));
    VXM_TRY(parse(set, text.data, text.size, &first));
    const double pixel = number_of(set->summary, "PixelSize_um", number_of(first, "PixelSizeUm", NAN));
    vxm_tiff_set_side(info, VXM_X, pixel, "um");
    vxm_tiff_set_side(info, VXM_Y, pixel, "um");
    if (isnan(pixel)) /* 0 says that it is not known, whatever the tags state */
        VXM_TRY(vxm_tiff_read_calibration(set->array, header));
    vxm_tiff_set_side(info, VXM_Z, fabs(number_of(set->summary, "z-step_um", 0)), "um");
    info->time_step = fmax(number_of(set->summary, "Interval_ms", 0), 0) / 1000;
    if (set->image->pages[0].path || set->image->pages[0].data != set->first_page.data)
        return VXM_OK;
    return vxm_tiff_set_stage_position(set->array, (double[]){number_of(first, "XPositionUm", NAN),
                                                              number_of(first, "YPositionUm", NAN),
                                                              number_of(first, "ZPositionUm", NAN)});
}

static vxm_status read_stack(dataset *set)
{
    const char *name = strrchr(set->array->path, '/') ? strrchr(set->array->path, '/') + 1 : set->array->path;
    const char *mark = strstr(name, "_MMStack");
    VXM_TRY(read_stack_index(set, set->tags, NULL));
    if (!mark || !set->planes || set->array->in_series)
        return VXM_OK;
    set->prefix = vxm_phrase_of("%.*s_MMStack", (int)(mark - name), name);
    return vxm_folder_visit(set->array->host, set->folder, read_sibling, set);
}

vxm_status vxm_micromanager_read(vxm_array *array, vxm_tiff_handle *handle, const vxm_tiff_header *header,
                                 vxm_tiff_image *image)
{
    dataset set = {array, image, &header->tags, .end = &set.planes};
    vxm_owner *owner = header->tags.owner;
    vxm_tiff_bytes start, summary;
    char *index;
    VXM_TRY(vxm_tiff_load(set.tags, 8, 32, &start));
    const bool is_stack = vxm_tiff_integer(&start, 0, 4) == STACK_MARK;
    int64_t at = is_stack ? 24 : 8; /* NDTiff 3 has a minor version before the summary */
    at += !is_stack && vxm_tiff_integer(&start, at, 4) != SUMMARY_MARK ? 4 : 0;
    if ((!is_stack && vxm_tiff_integer(&start, 0, 4) != NDTIFF_MARK) || vxm_tiff_integer(&start, at, 4) != SUMMARY_MARK)
        return VXM_OK;
    array->format = is_stack && vxm_tiff_integer(&start, 16, 4) != NDTIFF_MARK ? "Micro-Manager TIFF" : "NDTiff";
    VXM_TRY(vxm_tiff_load(set.tags, 16 + at, vxm_tiff_integer(&start, at + 4, 4), &summary));
    VXM_TRY(parse(&set, summary.data, summary.size, &set.summary));
    for (int coordinate = 0; coordinate < COORDINATES; coordinate++)
        VXM_TRY(parse(&set, "{}", 2, &set.names[coordinate]));
    VXM_TRY(vxm_path_folder(owner, array->path, &set.folder));
    VXM_TRY(vxm_own_text(owner, &index, "%s/NDTiff.index", set.folder));
    VXM_TRY(vxm_tiff_read_page(array, handle, image, &set.first_page));
    if (set.first_page.data && is_stack && json_object_get(set.summary, "Frames"))
        VXM_TRY(read_stack(&set));
    if (set.first_page.data && !is_stack && vxm_path_look(index).exists)
        VXM_TRY(read_ndtiff_index(&set, index));
    if (!set.planes)
        return VXM_OK;
    VXM_TRY(arrange(&set, is_stack));
    return read_calibration(&set, header);
}
