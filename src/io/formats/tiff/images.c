/* Sorting a TIFF's pages into images, passing over thumbnails and pyramid levels, and choosing one. */
#include "io/formats/tiff/flavours.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_LAYOUTS = 1024 };

typedef struct group {
    struct group *next;
    struct group *next_open; /* among those that any page of their layout joins */
    vxm_tiff_image image;
    bool reduced, passed_over;
} group;

typedef struct walk {
    vxm_array *array;
    vxm_tiff_handle *handle;
    vxm_tiff_grouping grouping;
    group *first, *last, *open;
    int64_t owed; /* pages that the last group still expects */
    int64_t copies;
    bool merges;
} walk;

static vxm_status add_group(walk *job, const vxm_tiff_layout *layout, group **made)
{
    VXM_NEW(job->array->owner, *made, 1);
    (*made)->image = (vxm_tiff_image){.file = job->handle->file, .layout = *layout};
    (*made)->reduced = vxm_tiff_field(job->handle, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE;
    *(job->last ? &job->last->next : &job->first) = *made;
    job->last = *made;
    return VXM_OK;
}

/* An array of one plane starts no image of its own: a loop that writes a plane at a time means a stack. */
static vxm_status find_shaped_group(walk *job, vxm_owner *owner, const vxm_tiff_layout *layout, group **found)
{
    vxm_tiff_header header;
    bool several_planes;
    VXM_TRY(vxm_tiff_read_header(owner, job->handle, 0, &header));
    const int64_t directories = vxm_shaped_directories(header.statement, layout, &several_planes);
    if (!several_planes || (job->merges && directories > 1))
        return VXM_OK;
    job->owed = directories - 1;
    return add_group(job, layout, found);
}

static vxm_status find_group(walk *job, const vxm_tiff_layout *layout, group **found)
{
    *found = job->owed > 0 && vxm_tiff_same_layout(layout, &job->last->image.layout) ? job->last : NULL;
    job->owed = *found ? job->owed - 1 : 0;
    if (!*found && job->grouping == VXM_BY_SHAPE) {
        vxm_owner owner = {.runtime = job->array->runtime};
        const vxm_status status = find_shaped_group(job, &owner, layout, found);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    int layouts = 0;
    for (group *at = job->open; at && !*found; at = at->next_open, layouts++)
        *found = vxm_tiff_same_layout(layout, &at->image.layout) ? at : NULL;
    if (*found)
        return VXM_OK;
    if (layouts == MOST_LAYOUTS)
        return VXM_BAD_FILE(job->array, "has pages of more than the limit of %d sizes", MOST_LAYOUTS);
    VXM_TRY(add_group(job, layout, found));
    (*found)->next_open = job->open;
    job->open = *found;
    return VXM_OK;
}

/* Some writers mark every page as reduced, so one is passed over only if it is smaller too. */
static bool is_copy(const walk *job)
{
    const uint32_t kind = vxm_tiff_field(job->handle, TIFFTAG_SUBFILETYPE);
    const uint32_t width = vxm_tiff_field(job->handle, TIFFTAG_IMAGEWIDTH);
    if (!job->first)
        return false;
    if (job->grouping == VXM_FIRST_SIZE)
        return width != job->first->image.layout.width ||
               vxm_tiff_field(job->handle, TIFFTAG_IMAGELENGTH) != job->first->image.layout.height;
    return kind & FILETYPE_MASK || (kind & FILETYPE_REDUCEDIMAGE && width < job->last->image.layout.width);
}

static vxm_status sort_pages(walk *job)
{
    for (bool found = true; found;) {
        if (is_copy(job)) {
            job->copies++;
        } else {
            vxm_tiff_layout layout;
            group *own;
            VXM_TRY(vxm_tiff_read_layout(job->array, job->handle, &layout));
            VXM_TRY(find_group(job, &layout, &own));
            VXM_TRY(vxm_tiff_add_page(job->array, job->handle, &own->image));
        }
        if (job->grouping == VXM_FIRST_PAGE)
            break;
        VXM_TRY(vxm_tiff_go_to(job->handle, job->handle->number + 1, &found));
    }
    return VXM_OK;
}

static bool is_level_of(const vxm_tiff_image *level, const vxm_tiff_image *image)
{
    const vxm_tiff_layout *small = &level->layout;
    const vxm_tiff_layout *large = &image->layout;
    bool shrunk = false;
    for (int factor = 2; factor <= 4; factor++)
        shrunk |= fabs((double)large->width / factor - small->width) < 1 &&
                  fabs((double)large->height / factor - small->height) < 1;
    return shrunk && small->width < large->width && small->type == large->type && small->samples == large->samples &&
           level->page_count == image->page_count;
}

/* A thumbnail may come before its image, and a pyramid need not mark its levels, except that tifffile does. */
static void pass_over_copies(walk *job)
{
    for (group *at = job->open; at; at = at->next_open) {
        for (const group *later = at->next; later && at->reduced && !at->passed_over; later = later->next)
            at->passed_over = later->image.layout.width > at->image.layout.width;
        for (const group *earlier = at->next_open; earlier && job->grouping == VXM_BY_LAYOUT;
             earlier = earlier->next_open)
            at->passed_over |= is_level_of(&at->image, &earlier->image);
        job->copies += at->passed_over ? at->image.page_count : 0;
    }
}

vxm_status vxm_tiff_named_image(vxm_array *array, int64_t count, int64_t *number)
{
    *number = -1;
    array->one_of_several = count > 1;
    if (!array->member)
        return VXM_OK;
    array->member_found = true;
    VXM_TRY(vxm_parse_integer(array->runtime, "the number of the image", array->member + strspn(array->member, "/"), 0,
                              INT32_MAX, number));
    if (*number >= count)
        return VXM_BAD_FILE(array, "holds %" PRId64 " image%s, numbered from 0, and no image %" PRId64, count,
                            count == 1 ? "" : "s", *number);
    return VXM_OK;
}

vxm_status vxm_tiff_refuse_images(const vxm_array *array, int64_t count, const char *list)
{
    return VXM_BAD_FILE(array, "is not one stack, but %" PRId64 " images: %s%s. Choose one by its number, as in %s:0",
                        count, list, count > VXM_TIFF_LISTED ? "; ..." : "", array->path);
}

vxm_status vxm_tiff_choose_image(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_grouping grouping,
                                 vxm_tiff_image *image)
{
    /* Sizes in --axes say how all the file's pages are to be split. */
    const bool splits = array->options->axes && strchr(array->options->axes, '=') && !array->member;
    walk job = {array, handle, grouping, .merges = splits};
    vxm_phrase list = {{0}};
    int64_t count = 0;
    int64_t number;
    VXM_TRY(sort_pages(&job));
    pass_over_copies(&job);
    if (job.copies)
        VXM_FILE_NOTICE(array, VXM_NOTE, "%s: passing over %" PRId64 " thumbnails or reduced copies of the image",
                        array->path, job.copies);
    for (const group *at = job.first; at; at = at->next) {
        if (!at->passed_over && count < VXM_TIFF_LISTED)
            vxm_append(list.text, sizeof list.text, "%s%" PRId64 " is %" PRId64 " page%s of %s", count ? "; " : "",
                       count, at->image.page_count, at->image.page_count > 1 ? "s" : "",
                       vxm_tiff_layout_text(&at->image.layout).text);
        count += !at->passed_over;
    }
    VXM_TRY(vxm_tiff_named_image(array, count, &number));
    if (number < 0 && count > 1)
        return vxm_tiff_refuse_images(array, count, list.text);
    number = VXM_MAX(number, 0);
    for (const group *at = job.first; at; at = at->next) {
        if (!at->passed_over && number-- == 0)
            *image = at->image;
    }
    return VXM_OK;
}
