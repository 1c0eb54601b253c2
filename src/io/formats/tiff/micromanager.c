/* Micro-Manager's stacks and NDTiff. Both store planes in the order of their arrival, in one file or several, with an
 * index of each plane's coordinates. Time, channel and depth are axes; all other coordinates number the images. */
#include "io/formats/tiff/micromanager.h"
#include "base/json.h"
#include "base/path.h"
#include "io/field.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { STACK_MARK = 54773648, NDTIFF_MARK = 483729, SUMMARY_MARK = 2355492, TAG_PLANE = 51123 };
/* NULL if it is not JSON. */
static vxm_status parse(const vxm_mm_dataset *set, const char *text, int64_t size, json_t **json)
{
    *json = json_loadb(text, (size_t)size, JSON_DISABLE_EOF_CHECK, NULL);
    return vxm_own_json(set->tags->owner, *json);
}

/* Some versions write numbers as strings. */
static double number_of(const json_t *object, const char *key, double absent)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : vxm_leading_number(json_string_value(value), absent);
}

/* The image that the user has named, or else the only one that has planes in the array's own file. */
static vxm_status choose_image(vxm_mm_dataset *set, int64_t *number)
{
    int64_t count = 0, own = -1;
    bool several = false;
    vxm_phrase list = {{0}};
    for (const vxm_mm_plane *at = set->planes; at; at = at->next) {
        count = VXM_MAX(count, at->at[VXM_MM_IMAGE] + 1);
        several |= !at->page.path && own >= 0 && own != at->at[VXM_MM_IMAGE];
        own = at->page.path ? own : at->at[VXM_MM_IMAGE];
    }
    VXM_TRY(vxm_tiff_named_image(set->array, count, number));
    if (*number >= 0 || (own >= 0 && !several) || count == 1) {
        *number = *number >= 0 ? *number : VXM_MAX(own, 0);
        return VXM_OK;
    }
    void *name = json_object_iter(set->names[VXM_MM_IMAGE]);
    for (int i = 0; i < VXM_MIN(count, VXM_TIFF_LISTED);
         i++, name = json_object_iter_next(set->names[VXM_MM_IMAGE], name)) {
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
static vxm_status find_pixels(vxm_mm_dataset *set, source *open, vxm_tiff_page *page)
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

static vxm_status place_planes(vxm_mm_dataset *set, int64_t number, const int64_t first[3], const int64_t size[3])
{
    vxm_tiff_image *image = set->image;
    source open = {.owner.runtime = set->array->runtime};
    vxm_status status = VXM_OK;
    VXM_NEW(set->array->owner, image->pages, size[VXM_MM_T] * size[VXM_MM_Z] * size[VXM_MM_C]);
    image->page_count = image->page_room = size[VXM_MM_T] * size[VXM_MM_Z] * size[VXM_MM_C];
    for (vxm_mm_plane *at = set->planes; at && status == VXM_OK; at = at->next) {
        if (at->at[VXM_MM_IMAGE] != number)
            continue;
        status = find_pixels(set, &open, &at->page);
        image->pages[((at->at[VXM_MM_T] - first[VXM_MM_T]) * size[VXM_MM_Z] + at->at[VXM_MM_Z] - first[VXM_MM_Z]) *
                         size[VXM_MM_C] +
                     at->at[VXM_MM_C] - first[VXM_MM_C]] = at->page;
    }
    vxm_empty(&open.owner);
    return status;
}

static vxm_status read_channels(vxm_mm_dataset *set, int64_t first, int64_t count)
{
    const json_t *names = json_object_get(set->summary, "ChNames");
    const json_t *colours = json_object_get(set->summary, "ChColors");
    void *named = json_object_iter(set->names[VXM_MM_C]);
    vxm_channel *channels;
    if (!names && !named)
        return VXM_OK;
    VXM_TRY(vxm_new_channels(set->array, count, &channels));
    for (int64_t c = 0; c < first && named; c++)
        named = json_object_iter_next(set->names[VXM_MM_C], named);
    for (int64_t c = 0; c < count; c++, named = json_object_iter_next(set->names[VXM_MM_C], named)) {
        const size_t place = (size_t)(first + c);
        const char *name = named ? json_object_iter_key(named) : json_string_value(json_array_get(names, place));
        if (name)
            VXM_TRY(vxm_field_text(set->array->owner, name, strlen(name), &channels[c].name));
        channels[c].colour = named ? 0 : (uint32_t)json_integer_value(json_array_get(colours, place)) & 0xffffff;
    }
    return VXM_OK;
}

static vxm_status arrange(vxm_mm_dataset *set, bool is_stack)
{
    static const char *const planned[] = {"Frames", "Slices", "Channels"};
    int64_t number, first[3] = {INT64_MAX, INT64_MAX, INT64_MAX}, last[3] = {INT32_MIN, INT32_MIN, INT32_MIN}, size[3];
    double planes = 1;
    VXM_TRY(choose_image(set, &number));
    for (const vxm_mm_plane *at = set->planes; at; at = at->next) {
        for (int axis = 0; axis < 3 && at->at[VXM_MM_IMAGE] == number; axis++) {
            first[axis] = is_stack ? 0 : VXM_MIN(first[axis], at->at[axis]);
            last[axis] = VXM_MAX(last[axis], at->at[axis]);
        }
    }
    if (first[VXM_MM_T] == INT64_MAX)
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
    return read_channels(set, first[VXM_MM_C], size[VXM_MM_C]);
}

static vxm_status read_calibration(vxm_mm_dataset *set, const vxm_tiff_header *header)
{
    vxm_info *info = &set->array->info;
    vxm_blob text;
    json_t *first;
    VXM_TRY(vxm_tiff_load_tag(set->tags, TAG_PLANE, 0, &text));
    VXM_TRY(parse(set, text.data, text.size, &first));
    const double pixel = number_of(set->summary, "PixelSize_um", number_of(first, "PixelSizeUm", NAN));
    vxm_set_side(info, VXM_X, pixel, "um");
    vxm_set_side(info, VXM_Y, pixel, "um");
    if (isnan(pixel)) /* 0 says that it is not known, whatever the tags state */
        VXM_TRY(vxm_tiff_read_calibration(set->array, header));
    vxm_set_side(info, VXM_Z, fabs(number_of(set->summary, "z-step_um", 0)), "um");
    info->time_step = fmax(number_of(set->summary, "Interval_ms", 0), 0) / 1000;
    if (set->image->pages[0].path || set->image->pages[0].data != set->first_page.data)
        return VXM_OK;
    return vxm_set_stage_position(set->array,
                                  (double[]){number_of(first, "XPositionUm", NAN), number_of(first, "YPositionUm", NAN),
                                             number_of(first, "ZPositionUm", NAN)});
}

vxm_status vxm_micromanager_read(vxm_array *array, vxm_tiff_handle *handle, const vxm_tiff_header *header,
                                 vxm_tiff_image *image)
{
    vxm_mm_dataset set = {array, image, &header->tags, .end = &set.planes};
    vxm_owner *owner = header->tags.owner;
    vxm_blob start, summary;
    char *index;
    VXM_TRY(vxm_tiff_load(set.tags, 8, 32, &start));
    const bool is_stack = vxm_blob_integer(&start, 0, 4) == STACK_MARK;
    int64_t at = is_stack ? 24 : 8; /* NDTiff 3 has a minor version before the summary */
    at += !is_stack && vxm_blob_integer(&start, at, 4) != SUMMARY_MARK ? 4 : 0;
    if ((!is_stack && vxm_blob_integer(&start, 0, 4) != NDTIFF_MARK) || vxm_blob_integer(&start, at, 4) != SUMMARY_MARK)
        return VXM_OK;
    array->format = is_stack && vxm_blob_integer(&start, 16, 4) != NDTIFF_MARK ? "Micro-Manager TIFF" : "NDTiff";
    VXM_TRY(vxm_tiff_load(set.tags, 16 + at, vxm_blob_integer(&start, at + 4, 4), &summary));
    VXM_TRY(parse(&set, summary.data, summary.size, &set.summary));
    for (int coordinate = 0; coordinate < VXM_MM_COORDINATES; coordinate++)
        VXM_TRY(parse(&set, "{}", 2, &set.names[coordinate]));
    VXM_TRY(vxm_path_folder(owner, array->path, &set.folder));
    VXM_TRY(vxm_own_text(owner, &index, "%s/NDTiff.index", set.folder));
    VXM_TRY(vxm_tiff_read_page(array, handle, image, &set.first_page));
    if (set.first_page.data && is_stack && json_object_get(set.summary, "Frames"))
        VXM_TRY(vxm_mm_index_stack(&set));
    if (set.first_page.data && !is_stack && vxm_path_look(index).exists)
        VXM_TRY(vxm_mm_index_ndtiff(&set, index));
    if (!set.planes)
        return VXM_OK;
    VXM_TRY(arrange(&set, is_stack));
    return read_calibration(&set, header);
}
