/* ImageJ's description: lines of key=value in the first page. Keys that start with voxmill_ carry what ImageJ has no
 * word for; it ignores them. */
#include "io/formats/tiff/flavours.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

bool vxm_is_imagej(const char *description)
{
    return strncmp(description, "ImageJ=", 7) == 0 || strncmp(description, "SCIFIO=", 7) == 0;
}

static vxm_status split_keys(vxm_owner *owner, const char *description, const char ***keys)
{
    char *line;
    int64_t count = 1;
    for (const char *at = description; *at; at++)
        count += *at == '=' ? 2 : 0;
    VXM_NEW(owner, *keys, count);
    VXM_TRY(vxm_own_text(owner, &line, "%s\n", description));
    for (count = 0; *line; line += strlen(line) + 1) {
        line[strcspn(line, "\r\n")] = '\0';
        char *equals = strchr(line, '=');
        if (!equals)
            continue;
        *equals = '\0';
        (*keys)[count++] = line;
        (*keys)[count++] = line = equals + 1;
    }
    return VXM_OK;
}

static double number_of(const char *const *keys, const char *key, double absent)
{
    return vxm_leading_number(vxm_option(keys, key), absent);
}

static const char *text_of(const char *const *keys, const char *key, const char *absent)
{
    const char *text = vxm_option(keys, key);
    return text && *text ? text : absent;
}

/* Slowest first. Micro-Manager and Bio-Formats may state another order than ImageJ's own. */
static void add_dimensions(vxm_array *array, const char *const *keys, const double sizes[3])
{
    static const char letters[] = "czt";
    const char *order = text_of(keys, "order", letters);
    if (strlen(order) != 3 || strspn(letters, order) != 3)
        order = letters;
    for (int d = 2; d >= 0; d--) {
        const double size = sizes[strchr(letters, order[d]) - letters];
        if (size > 1)
            vxm_array_add_dimension(array, order[d], (int64_t)size, 1);
    }
}

static vxm_status read_dimensions(vxm_array *array, const char *const *keys, vxm_tiff_image *image)
{
    const double frames = number_of(keys, "frames", 1);
    double channels = number_of(keys, "channels", 1);
    double images = number_of(keys, "images", (double)image->page_count);
    const double planes = frames * number_of(keys, "slices", 1);
    if (image->layout.samples == channels && (planes == images || planes == (double)image->page_count))
        channels = 1; /* some writers count the samples of an RGB page as channels */
    if (vxm_option(keys, "slices"))
        images = planes * channels; /* its own count may be stale */
    if (images > 1 && image->page_count == 1 && !vxm_tiff_is_lone_plane(array, image))
        VXM_TRY(vxm_tiff_extend(array, image, (int64_t)fmin(images, 0x1p53)));
    const double pages = (double)image->page_count;
    const double slices = number_of(keys, "slices", fmax(floor(fmax(images, pages) / (channels * frames)), 1));
    const double sizes[] = {channels, slices, frames};
    for (int d = 0; d < 3; d++) {
        if (sizes[d] < 1 || sizes[d] != floor(sizes[d]) || sizes[d] > VXM_MAX_SIDE)
            return vxm_tiff_unexplained(
                array, image,
                vxm_phrase_of("states %g channels, %g slices and %g frames", channels, slices, frames).text);
    }
    /* Programs that cut planes out of a stack copy its description. A copy that was cut short breaks off instead. */
    if (channels * slices * frames > pages && (pages == 1 || channels * frames == 1)) {
        VXM_FILE_NOTICE(array, VXM_WARNING, "%s has %" PRId64 " of the %.0f images that it states; taking it as it is",
                        array->path, image->page_count, channels * slices * frames);
        add_dimensions(array, keys, (double[]){1, pages, 1});
    } else {
        add_dimensions(array, keys, sizes);
    }
    return VXM_OK;
}

/* ImageJ states pixels per centimetre only if that is the image's unit. Other programs do so beside a unit of their
 * choice, which ImageJ allows for if it is "um". */
static bool counts_per_centimetre(const char *unit, vxm_tiff_resolution resolution)
{
    return resolution.unit == RESUNIT_CENTIMETER &&
           (strcmp(unit, "um") == 0 || resolution.x * 2.54 > VXM_MOST_PRINT_DPI);
}

static void read_voxel_size(vxm_array *array, const char *const *keys, const vxm_tiff_header *header)
{
    vxm_info *info = &array->info;
    const vxm_tiff_resolution resolution = header->resolution;
    const char *unit = text_of(keys, "unit", "");
    /* ImageJ leaves out a spacing of 1, but a single slice among others says nothing of their distance. */
    const bool implied = vxm_is_imagej(header->statement) && !(array->in_series && !strchr(array->axes, 'z'));
    double sizes[3] = {resolution.x > 0 ? 1 / resolution.x : 1, resolution.y > 0 ? 1 / resolution.y : 1,
                       fabs(number_of(keys, "spacing", implied))};
    vxm_unit known;
    double factor;
    /* In tifffile's JSON, a unit alone may be that of the values. */
    const bool stated = vxm_is_imagej(header->statement) || vxm_option(keys, "spacing") ||
                        vxm_option(keys, vxm_extra_names[VXM_EXTRA_UNKNOWN]) || (*unit && sizes[0] != 1);
    if (!stated || (!*unit && resolution.unit > RESUNIT_NONE))
        return; /* the tags speak for themselves */
    if (!vxm_length_unit(unit, &known, &factor) && sizes[0] == 1 && sizes[1] == 1 && (sizes[2] == 1 || sizes[2] == 0))
        return;
    for (int axis = 0; axis < 3; axis++) {
        const char *own = text_of(keys, vxm_phrase_of("%cunit", "xyz"[axis]).text, unit);
        if (axis < VXM_Z && known && counts_per_centimetre(unit, resolution)) {
            sizes[axis] = vxm_length_in(sizes[axis], VXM_CENTIMETRE, known) / factor;
            own = unit;
        }
        vxm_set_side(info, axis, sizes[axis], own);
    }
}

/* ImageJ's origin is the pixel at which the coordinates are 0. */
static void read_origin(vxm_info *info, const char *const *keys)
{
    double origin[3];
    bool stated = false;
    for (int axis = 0; axis < 3; axis++) {
        const double pixel = number_of(keys, vxm_phrase_of("%corigin", "xyz"[axis]).text, NAN);
        stated |= !isnan(pixel);
        origin[axis] = isnan(pixel) ? 0 : 0 - pixel * (info->voxel_size[axis] > 0 ? info->voxel_size[axis] : 1);
    }
    if (stated)
        vxm_place_at(info, origin);
}

vxm_status vxm_imagej_read_keys(vxm_array *array, const char *const *keys, const vxm_tiff_header *header)
{
    vxm_info *info = &array->info;
    read_voxel_size(array, keys, header);
    VXM_TRY(vxm_tiff_read_calibration(array, header));
    read_origin(info, keys);
    info->time_step = fmax(number_of(keys, "finterval", 0), 0) * vxm_seconds_in(text_of(keys, "tunit", "s"));
    for (int extra = 0; extra < VXM_EXTRAS; extra++)
        VXM_TRY(vxm_array_note_extra(array, (vxm_extra)extra, text_of(keys, vxm_extra_names[extra], "")));
    return VXM_OK;
}

vxm_status vxm_imagej_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image)
{
    const char **keys;
    VXM_TRY(split_keys(header->tags.owner, header->statement, &keys));
    VXM_TRY(read_dimensions(array, keys, image));
    VXM_TRY(vxm_imagej_read_keys(array, keys, header));
    VXM_TRY(vxm_imagej_read_notes(array, &header->tags));
    return vxm_imagej_read_intensities(array, keys, image);
}
