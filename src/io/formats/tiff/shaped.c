/* tifffile's description: an array's shape, perhaps its axes, and whatever the user added, as JSON. */
#include "io/formats/tiff/flavours.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DIMENSIONS = 32 };

/* Without the dimensions of size 1. */
typedef struct shape {
    int rank;
    int64_t size[MOST_DIMENSIONS];
    char axes[MOST_DIMENSIONS + 1]; /* '?' where unnamed */
    double pages;
    bool truncated; /* one directory serves them all */
} shape;

bool vxm_is_shaped(const char *description)
{
    return (description[0] == '{' && strstr(description, "\"shape\":")) || strncmp(description, "shape=(", 7) == 0;
}

/* Samples and wavelengths are channels. Angles, phases, tiles and the like keep their letters, and need --axes. */
static char axis_for(char letter)
{
    if (letter == 'S' || letter == 'E')
        return 'c';
    return (char)(letter == 'Q' || letter == 'I' || !isupper((unsigned char)letter) ? '?' : letter - 'A' + 'a');
}

static void add_size(shape *stated, int64_t size, char letter)
{
    stated->pages *= (double)VXM_MAX(size, 0);
    if (size <= 1 || stated->rank == MOST_DIMENSIONS)
        return;
    stated->axes[stated->rank] = axis_for((char)toupper((unsigned char)letter));
    stated->size[stated->rank++] = size;
}

static shape parse_shape(const char *description, const json_t *json, const vxm_tiff_layout *layout)
{
    const json_t *sizes = json_object_get(json, "shape");
    const char *axes = json_string_value(json_object_get(json, "axes"));
    const bool named = axes && strlen(axes) == json_array_size(sizes);
    shape stated = {.pages = 1, .truncated = json_is_true(json_object_get(json, "truncated"))};
    for (size_t d = 0; d < json_array_size(sizes); d++)
        add_size(&stated, json_integer_value(json_array_get(sizes, d)), (char)(named ? axes[d] : '?'));
    const char *at = description[0] == 's' ? strchr(description, '(') : NULL; /* as it was written before JSON */
    for (; at && strtoll(at + 1, NULL, 10) > 0; at = strchr(at + 1, ','))
        add_size(&stated, strtoll(at + 1, NULL, 10), '?');
    stated.pages /= (double)layout->width * layout->height * layout->samples;
    if (!(stated.pages >= 1 && stated.pages <= 0x1p53 && stated.pages == floor(stated.pages)))
        return (shape){.pages = 1};
    return stated;
}

/* Python writes NaN and Infinity into JSON, and jansson refuses them. The shape comes first, or with the axes. */
static json_t *parse_json(const char *description)
{
    json_t *json = json_loads(description, 0, NULL);
    if (json || description[0] != '{')
        return json;
    json = json_object();
    for (int i = 0; i < 3; i++) {
        const char *key = (const char *[]){"shape", "axes", "truncated"}[i];
        const char *at = strstr(description, vxm_phrase_of("\"%s\":", key).text);
        if (at)
            json_object_set_new(json, key,
                                json_loads(at + strlen(key) + 3, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL));
    }
    return json;
}

int64_t vxm_shaped_directories(const char *description, const vxm_tiff_layout *layout, bool *several_planes)
{
    json_t *json = vxm_is_shaped(description) ? parse_json(description) : NULL;
    const shape stated = parse_shape(vxm_is_shaped(description) ? description : "", json, layout);
    json_decref(json);
    *several_planes = stated.pages > 1;
    return stated.truncated ? 1 : (int64_t)stated.pages;
}

/* The last dimensions lie within a page, whatever they are called. Takes them off the shape. */
static bool name_page_axes(shape *stated, vxm_tiff_image *image)
{
    const vxm_tiff_layout *layout = &image->layout;
    const int64_t interleaved[] = {layout->height, layout->width, layout->samples};
    const int64_t planar[] = {layout->samples, layout->height, layout->width};
    char axes[sizeof image->page_axes] = "";
    bool named = true;
    for (int d = layout->samples > 1 ? 2 : 1; d >= 0; d--) {
        const int64_t size = (layout->planar ? planar : interleaved)[d];
        if (size > 1 && (stated->rank == 0 || stated->size[--stated->rank] != size))
            return false;
        axes[d] = (char)(size > 1 ? stated->axes[stated->rank] : '-');
        named = named && axes[d] != '?';
    }
    stated->axes[stated->rank] = '\0';
    if (named && strspn(axes, "-") < strlen(axes))
        memcpy(image->page_axes, axes, sizeof axes);
    return true;
}

/* Unnamed dimensions are the last of t, c and z that are free. */
static void add_dimensions(vxm_array *array, shape *stated, const vxm_tiff_image *image)
{
    const char *within = *image->page_axes ? image->page_axes : image->layout.samples > 1 ? "c" : "";
    const char *free = "zct";
    for (int d = stated->rank - 1; d >= 0; d--) {
        if (stated->axes[d] != '?')
            continue;
        while (*free && (strchr(stated->axes, *free) || strchr(within, *free)))
            free++;
        stated->axes[d] = (char)(*free ? *free : '?');
        array->axes_guessed |= stated->rank > 1;
    }
    for (int d = 0; d < stated->rank; d++)
        vxm_array_add_dimension(array, stated->axes[d], stated->size[d], 1);
}

static vxm_status read_dimensions(vxm_array *array, shape stated, vxm_tiff_image *image)
{
    if (stated.pages > 1 && image->page_count == 1 && (stated.truncated || !vxm_tiff_is_lone_plane(array, image)))
        VXM_TRY(vxm_tiff_extend(array, image, (int64_t)stated.pages));
    const bool fits = name_page_axes(&stated, image) && stated.rank <= VXM_MAX_RANK - 3;
    const bool counted = stated.pages == (double)image->page_count;
    if (fits && (counted || (stated.rank > 1 && image->page_count > 1)))
        add_dimensions(array, &stated, image);
    else if (!fits && counted)
        return vxm_tiff_unexplained(array, image, "the shape that it states does not fit them");
    else if (image->page_count > 1)
        vxm_array_add_dimension(array, (char)(fits && stated.axes[0] == 't' ? 't' : 'z'), image->page_count, 1);
    return VXM_OK;
}

/* Users add ImageJ's keys to it, and so does voxmill. */
static vxm_status read_keys(vxm_array *array, const vxm_tiff_header *header, json_t *json)
{
    const char **keys;
    const char *key;
    const json_t *value;
    int64_t count = 0;
    VXM_NEW(header->tags.owner, keys, 2 * (int64_t)json_object_size(json) + 1);
    json_object_foreach(json, key, value) {
        char *number = NULL;
        if (json_is_number(value))
            VXM_TRY(vxm_own_text(header->tags.owner, &number, "%.17g", json_number_value(value)));
        if (number || json_is_string(value)) {
            keys[count++] = key;
            keys[count++] = number ? number : json_string_value(value);
        }
    }
    if (vxm_option(keys, "description"))
        VXM_TRY(vxm_set_description(array, vxm_option(keys, "description")));
    return vxm_imagej_read_keys(array, keys, header);
}

vxm_status vxm_shaped_read(vxm_array *array, const vxm_tiff_header *header, vxm_tiff_image *image)
{
    json_t *json = parse_json(header->statement);
    vxm_status status = read_dimensions(array, parse_shape(header->statement, json, &image->layout), image);
    if (status == VXM_OK)
        status = read_keys(array, header, json);
    json_decref(json);
    return status;
}
