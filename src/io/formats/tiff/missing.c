/* Images that lack planes which their metadata states, as an acquisition does that was stopped early. */
#include "io/formats/tiff/tiff.h"

#include <inttypes.h>
#include <string.h>

/* The stated planes, as a row of positions along the dimension that may be cut short: time, or else the slowest. */
typedef struct planes {
    vxm_array *array;
    vxm_tiff_image *image;
    int dimension;
    int64_t count, inner, size;
} planes;

static bool has_plane(const vxm_tiff_image *image, int64_t plane)
{
    return plane < image->page_count && image->pages[plane].directory;
}

static bool is_whole(const planes *all, int64_t position)
{
    for (int64_t first = position * all->inner; first < all->count; first += all->size * all->inner) {
        for (int64_t plane = first; plane < first + all->inner; plane++) {
            if (!has_plane(all->image, plane))
                return false;
        }
    }
    return true;
}

static vxm_status keep_first(const planes *all, int64_t size)
{
    vxm_array *array = all->array;
    vxm_tiff_image *image = all->image;
    vxm_tiff_page *pages;
    int64_t kept = 0;
    VXM_NEW(array->owner, pages, all->count / all->size * size);
    for (int64_t plane = 0; plane < all->count; plane++) {
        if (plane / all->inner % all->size < size)
            pages[kept++] = has_plane(image, plane) ? image->pages[plane] : (vxm_tiff_page){0};
    }
    image->pages = pages;
    image->page_count = image->page_room = kept;
    array->shape[all->dimension] = size;
    if (size < all->size)
        VXM_FILE_NOTICE(array, VXM_WARNING,
                        "%s states %" PRId64 " along %c, but its whole ones end after %" PRId64 "; taking those",
                        array->path, all->size, array->axes[all->dimension], size);
    return VXM_OK;
}

vxm_status vxm_tiff_refuse_plane(const vxm_array *array, int rank, int64_t plane, const char *cure)
{
    vxm_phrase place = {{0}};
    for (int d = rank - 1; d >= 0; plane /= array->shape[d--])
        vxm_append(place.text, sizeof place.text, "%c=%" PRId64 "%s", array->axes[d], plane % array->shape[d],
                   d ? ", " : "");
    return VXM_BAD_FILE(array, "lacks the plane %s that its metadata states. %s", place.text, cure);
}

vxm_status vxm_tiff_unexplained(vxm_array *array, const vxm_tiff_image *image, const char *why)
{
    array->rank = 0;
    memset(array->axes, 0, sizeof array->axes);
    if (image->page_count == 1)
        return VXM_OK;
    if (!array->options->axes)
        return VXM_BAD_FILE(array, "(%s) has %" PRId64 " pages, but %s. Say what they are with --axes, as in %s",
                            array->format, image->page_count, why, "z,y,x or t,z=10,c=2,y,x");
    vxm_array_add_dimension(array, 'z', image->page_count, 1);
    return VXM_OK;
}

static vxm_status refuse(const planes *all, int64_t missing, int64_t whole, bool in_order)
{
    vxm_phrase cure = vxm_phrase_of("Copy or export it again, or pick planes that it has with --time, --channel or "
                                    "--region");
    if (whole && all->array->axes[all->dimension] == 't')
        cure = vxm_phrase_of("If the acquisition was stopped early, --time 0:%" PRId64 " reads the time points that "
                             "are whole; otherwise copy or export it again",
                             whole);
    else if (in_order)
        cure = vxm_phrase_of("If the acquisition was stopped early, --axes z,y,x reads the %" PRId64 " planes that "
                             "exist; otherwise copy or export it again",
                             missing);
    return vxm_tiff_refuse_plane(all->array, all->array->rank, missing, cure.text);
}

static int count_letters(const char *axes)
{
    int count = 0;
    for (; *axes; axes++)
        count += strchr("xyzctXYZCT", *axes) != NULL;
    return count;
}

static vxm_status take_what_exists(const planes *all, int64_t missing)
{
    vxm_array *array = all->array;
    const vxm_read_options *options = array->options;
    int64_t leading = 0;
    int64_t end = all->size;
    bool in_order = missing > 0; /* no plane follows a missing one */
    while (is_whole(all, leading))
        leading++;
    while (end > leading && !is_whole(all, end - 1))
        end--;
    for (int64_t plane = missing; plane < all->image->page_count; plane++)
        in_order &= !has_plane(all->image, plane);

    if (options->axes && in_order && (!leading || count_letters(options->axes) <= 3)) {
        VXM_FILE_NOTICE(array, VXM_WARNING, "%s has only %" PRId64 " of its %" PRId64 " planes; taking those",
                        array->path, missing, all->count);
        all->image->page_count = missing;
        return vxm_tiff_unexplained(array, all->image, "");
    }
    if (options->axes && leading && leading == end)
        return keep_first(all, end);
    if (options->picks_time && end && array->axes[all->dimension] == 't')
        return keep_first(all, end);
    return options->picks_part ? keep_first(all, all->size) : refuse(all, missing, leading, in_order);
}

vxm_status vxm_tiff_match_pages(vxm_array *array, vxm_tiff_image *image)
{
    double stated = 1;
    for (int d = 0; d < array->rank; d++)
        stated *= (double)array->shape[d];
    if (stated < (double)image->page_count || stated > VXM_TIFF_MOST_PAGES)
        return vxm_tiff_unexplained(array, image, vxm_phrase_of("its metadata states %.0f", stated).text);
    const int time = vxm_array_dimension(array, VXM_T);
    planes all = {array, image, VXM_MAX(time, 0), (int64_t)stated, .inner = 1};
    all.size = VXM_MAX(array->shape[all.dimension], 1);
    for (int d = all.dimension + 1; d < array->rank; d++)
        all.inner *= array->shape[d];
    for (int64_t plane = 0; plane < all.count; plane++) {
        if (has_plane(image, plane))
            continue;
        if (array->rank == 0)
            return VXM_BAD_FILE(array, "lacks the plane that its metadata states. Copy or export it again");
        return take_what_exists(&all, plane);
    }
    return VXM_OK;
}
