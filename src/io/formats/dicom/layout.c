/* dcm2niix divides a series into volumes by counting its files, and checks the spacing only if there is one volume.
 * Without Siemens's image header, it takes every tile of a mosaic as a slice, running from feet to head. */
#include "io/formats/dicom/layout.h"

#include "base/affine.h"
#include "base/distance.h"
#include "base/os.h"
#include "io/blob.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TOLERANCE 0.2   /* mm, as dcm2niix has for the spacing of slices */
#define SAME_PLACE 0.01 /* mm; it prints six digits */
#define MOST_HEADER_BYTES (4 * VXM_MIB)
enum { MOST_PROTOCOL_BYTES = 1 << 20, MOST_PROTOCOL_SLICES = 1024 };

/* What a verbose run prints of a file. */
typedef struct record {
    const char *path; /* ends with its line */
    int64_t series, size[3];
    double position[3]; /* NaN if it states none */
    bool uncounted;     /* a mosaic that does not state its number of slices */
} record;

/* Numbers that follow a label, with one letter between them. */
static void read_numbers(const char *line, const char *label, int count, double *numbers)
{
    const char *at = strstr(line, label), *end;
    for (int i = 0; i < count; i++)
        numbers[i] = NAN;
    at = at ? at + strlen(label) : "";
    for (int i = 0; i < count && *at; i++, at = end + (*end != '\0')) {
        const double number = vxm_os_parse_number(at, &end);
        if (end == at)
            return;
        numbers[i] = number;
    }
}

static int64_t whole_number(double value)
{
    return fabs(value) < 0x1p53 ? (int64_t)value : -1;
}

/* A file's warnings come first, then its name, its position, and a line of sizes. */
static bool next_record(const char **log, record *file)
{
    *file = (record){.path = "", .position = {NAN, NAN, NAN}};
    while (**log) {
        const char *start = *log;
        const size_t length = strcspn(start, "\r\n");
        const vxm_phrase line = vxm_phrase_of("%.*s", (int)VXM_MIN(length, 100), start);
        *log += length + strspn(start + length, "\r\n");
        if (vxm_starts_with(line.text, "DICOM file: ")) {
            file->path = start + strlen("DICOM file: ");
        } else if (vxm_starts_with(line.text, " patient position (0020,0032)")) {
            read_numbers(line.text, ")\t", 3, file->position);
        } else if (vxm_starts_with(line.text, "Warning: ")) {
            file->uncounted |= strstr(line.text, "Guessing this is a mosaic") ||
                               strstr(line.text, "Mosaic inferred without CSA") ||
                               strstr(line.text, "MOSAIC but number of slices");
        } else if (vxm_starts_with(line.text, " acq ")) {
            double series, size[3];
            read_numbers(line.text, " ser ", 1, &series);
            read_numbers(line.text, " dim ", 3, size);
            file->series = whole_number(series);
            for (int axis = 0; axis < 3; axis++)
                file->size[axis] = whole_number(size[axis]);
            return true;
        }
    }
    return false;
}

static int64_t size_along(const vxm_array *array, char axis)
{
    const char *found = strchr(array->axes, axis);
    return found ? array->shape[found - array->axes] : 1;
}

static double distance(const double a[3], const double b[3])
{
    return sqrt(vxm_squared_distance(3, a, b));
}

typedef struct place {
    double position[3];
    double height; /* along the stack */
    int64_t files;
} place;

static int by_height(const void *first, const void *second)
{
    const place *a = first, *b = second;
    return (a->height > b->height) - (a->height < b->height);
}

/* The distinct positions of the series' single slices, in order. It stops at one more than the array has. */
static int64_t list_places(const vxm_array *array, const char *log, int64_t number, place *places)
{
    const vxm_affine world = vxm_world_of(&array->info);
    int64_t count = 0;
    for (record file; count <= size_along(array, 'z') && next_record(&log, &file);) {
        const double *at = file.position;
        if (file.series != number || file.size[0] != size_along(array, 'x') || file.size[1] != size_along(array, 'y') ||
            file.size[2] != 1 || !isfinite(at[0] + at[1] + at[2]))
            continue;
        place *own = places;
        while (own < places + count && distance(own->position, at) > SAME_PLACE)
            own++;
        if (own == places + count) /* DICOM's x and y run against NIfTI's */
            places[count++] = (place){{at[0], at[1], at[2]},
                                      .height = at[2] * world.m[2][2] - at[0] * world.m[0][2] - at[1] * world.m[1][2]};
        own->files++;
    }
    qsort(places, (size_t)count, sizeof *places, by_height);
    return count;
}

static vxm_status check_places(const vxm_array *array, const place *places, int64_t count, bool has_duplicates)
{
    for (int64_t i = 0; i < count; i++) {
        if (places[i].files < size_along(array, 't') || (places[i].files != places->files && !has_duplicates))
            return VXM_BAD_FILE(array, VXM_DICOM_LACKS_SLICES);
    }
    const double first = distance(places[0].position, places[1].position);
    for (int64_t i = 2; i < count; i++) {
        const double step = distance(places[i - 1].position, places[i].position);
        if (fabs(step - first) > TOLERANCE)
            return VXM_BAD_FILE(array,
                                "has slices that are unevenly spaced, by %.3g and %.3g mm, or lacks some. Copy or "
                                "export it again",
                                first, step);
    }
    return VXM_OK;
}

vxm_status vxm_dicom_check_positions(const vxm_array *array, const vxm_converter *converter, int64_t number,
                                     bool several, bool *verified)
{
    const int64_t depth = size_along(array, 'z');
    place *places;
    *verified = depth == 1 || size_along(array, 't') == 1;
    if (*verified)
        return VXM_OK;
    VXM_NEW(converter->owner, places, depth + 1);
    const int64_t count = list_places(array, converter->log, number, places);
    if (count == 0 || (count != depth && several))
        return VXM_OK;
    if (count != depth)
        return VXM_BAD_FILE(array,
                            "has files that do not make whole volumes of %" PRId64 " slices, so some may be missing. "
                            "Copy or export it again",
                            depth);
    *verified = true;
    return check_places(array, places, count,
                        strstr(converter->log, "identical time, series, acquisition and instance"));
}

/* What Siemens's private headers say of a mosaic. */
typedef struct siemens_headers {
    bool has_normal;      /* the image header states the direction from each tile to the next */
    const char *protocol; /* text within the series header, which anonymisers often keep; empty if there is none */
} siemens_headers;

/* An entry of the image header has its name in 64 bytes, then three other fields and the number of its values. */
static bool is_slice_normal(const vxm_blob *header, const char *text)
{
    enum { VALUE_COUNT = 76 };
    const size_t length = strlen(text), own = strlen("SliceNormalVector");
    return length >= own && strcmp(text + length - own, "SliceNormalVector") == 0 &&
           vxm_blob_integer(header, text + length - own - header->data + VALUE_COUNT, 4) >= 3;
}

static vxm_status load_headers(vxm_owner *owner, const record *first, siemens_headers *found)
{
    char *path;
    vxm_file *file;
    vxm_blob header;
    *found = (siemens_headers){.protocol = ""};
    VXM_TRY(vxm_own_text(owner, &path, "%.*s", (int)strcspn(first->path, "\r\n"), first->path));
    if (!vxm_path_look(path).exists)
        return VXM_OK;
    VXM_TRY(vxm_file_open(owner, path, &file));
    VXM_TRY(vxm_blob_load(owner, file, 0, VXM_MIN(file->size, MOST_HEADER_BYTES), &header));
    for (const char *text = header.data; text < header.data + header.size; text += strlen(text) + 1) {
        found->has_normal |= is_slice_normal(&header, text);
        if (!*found->protocol && strstr(text, "### ASCCONV BEGIN") && strlen(text) <= MOST_PROTOCOL_BYTES)
            found->protocol = text;
    }
    return VXM_OK;
}

/* Its lines are NAME = VALUE, and those of 0 are left out. */
static double protocol_value(const char *protocol, const char *name)
{
    const char *line = strstr(protocol, vxm_phrase_of("\nsSliceArray.%s", name).text);
    const char *equals = line ? strchr(line, '=') : NULL;
    return equals ? vxm_leading_number(equals + 1 + strspn(equals + 1, " \t"), 0) : 0;
}

/* Whether the centre of the protocol's slice is that of the array's plane z. dcm2niix has flipped the rows. */
static bool lies_at(const vxm_array *array, const char *protocol, int64_t slice, int64_t z)
{
    static const char *const names[] = {"dSag", "dCor", "dTra"};
    const vxm_affine world = vxm_world_of(&array->info);
    const double x = (double)size_along(array, 'x') / 2, y = (double)size_along(array, 'y') / 2 - 1;
    double stated[3], found[3];
    for (int i = 0; i < 3; i++) {
        const double *m = world.m[i];
        stated[i] = protocol_value(protocol, vxm_phrase_of("asSlice[%" PRId64 "].sPosition.%s", slice, names[i]).text);
        found[i] = (i < 2 ? -1 : 1) * (m[0] * x + m[1] * y + m[2] * (double)z + m[3]);
    }
    return distance(stated, found) <= TOLERANCE;
}

/* Whether each of the protocol's slices is at a plane: the first at `z`, and the next `step` further. */
static bool all_lie_at(const vxm_array *array, const char *protocol, int64_t count, int64_t z, int step)
{
    for (int64_t slice = 0; slice < count; slice++) {
        if (!lies_at(array, protocol, slice, z + slice * step))
            return false;
    }
    return true;
}

/* The file's position is that of its first tile, so that must be the slice at one end of the protocol's stack. 1 if the
 * others are the array's next planes, -1 if they run the other way; else 0. */
static int direction_of(const vxm_array *array, const char *protocol, int64_t count)
{
    if (count < 2 || count > MOST_PROTOCOL_SLICES)
        return 0;
    for (int sign = 1; sign >= -1; sign -= 2) {
        if (all_lie_at(array, protocol, count, 0, sign) ||
            all_lie_at(array, protocol, count, sign * (count - 1), -sign))
            return sign;
    }
    return 0;
}

/* The scanner takes the smallest square of tiles that holds the slices. */
static bool needs_all_tiles(int64_t slices, int64_t tiles)
{
    return slices >= 1 && slices <= tiles && ceil(sqrt((double)slices)) == ceil(sqrt((double)tiles));
}

/* The scanner fills a mosaic up with blank tiles. Looks at the first volume's, from `count` on. */
static vxm_status check_rest_is_blank(vxm_owner *owner, vxm_array *array, int64_t count, bool *blank)
{
    vxm_slab slab = {0};
    uint8_t *rest;
    int64_t bytes = vxm_type_size(array->info.type);
    for (int i = 0; i < array->rank; i++) {
        slab.first[i] = array->axes[i] == 'z' ? count : 0;
        slab.count[i] = strchr("xyz", array->axes[i]) ? array->shape[i] - slab.first[i] : 1;
        bytes *= slab.count[i];
    }
    VXM_NEW(owner, rest, bytes);
    VXM_TRY(array->read(array, &slab, rest));
    const int64_t each = vxm_type_size(array->info.type);
    *blank = memcmp(rest, rest + each, (size_t)(bytes - each)) == 0;
    return VXM_OK;
}

/* Tiles that hold pixels are kept, even beyond the slices. */
static vxm_status follow_protocol(vxm_owner *owner, vxm_array *array, int64_t count, int direction)
{
    const int64_t tiles = size_along(array, 'z');
    bool blank = true;
    VXM_TRY(count < tiles ? check_rest_is_blank(owner, array, count, &blank) : VXM_OK);
    array->shape[strchr(array->axes, 'z') - array->axes] = blank ? count : tiles;
    for (vxm_placement *placement = array->info.placement; placement < array->info.placement + 2; placement++) {
        for (int row = 0; row < 3; row++)
            placement->matrix[row][VXM_Z] *= direction;
    }
    VXM_FILE_NOTICE(array, VXM_NOTE,
                    "%s is a mosaic without Siemens's image header; taking its %" PRId64
                    " slices and their order from the scanner's protocol%s",
                    array->path, count, direction < 0 ? ". dcm2niix guesses the opposite order" : "");
    if (!blank)
        VXM_FILE_NOTICE(array, VXM_WARNING,
                        "%s has pixels in all of its %" PRId64 " tiles, though its protocol has %" PRId64
                        " slices, so it was edited after the scan. The planes from z=%" PRId64
                        " on are kept, but are no slices of the scan",
                        array->path, tiles, count, count);
    return VXM_OK;
}

static bool is_made_by(const json_t *facts, const char *maker)
{
    const char *stated = json_string_value(json_object_get(facts, "Manufacturer"));
    return stated && strcmp(stated, maker) == 0;
}

vxm_status vxm_dicom_settle_mosaic(vxm_array *array, const vxm_converter *converter, int64_t number,
                                   const json_t *facts, bool *changed)
{
    const int64_t tiles = size_along(array, 'z');
    const char *log = converter->log;
    record first = {.path = ""};
    siemens_headers headers;
    bool uncounted = tiles == 1 && strstr(log, "XA10 Mosaics");
    for (record file; next_record(&log, &file);) {
        uncounted |= file.series == number && file.uncounted;
        first = file.series == number && !*first.path ? file : first;
    }
    *changed = false;
    if (!uncounted && tiles == 1)
        return VXM_OK;
    if (!uncounted && is_made_by(facts, "UIH")) /* whose files list the positions of their tiles */
        return strstr(converter->log, "Unable to determine slice direction")
                   ? VXM_BAD_FILE(array, "is a mosaic that does not state the order of its slices. Export it again, "
                                         "with United Imaging's private tags")
                   : VXM_OK;
    if (!is_made_by(facts, "Siemens")) /* dcm2niix then takes the mosaic's corner for that of its first tile */
        return VXM_BAD_FILE(array, "is a mosaic that does not name Siemens as its manufacturer, so its position is "
                                   "unknown. Export it again, with that tag and Siemens's private headers");
    VXM_TRY(load_headers(converter->owner, &first, &headers));
    const int64_t count = whole_number(protocol_value(headers.protocol, "lSize"));
    const bool fits = uncounted ? needs_all_tiles(count, tiles) : count == tiles;
    const int direction = fits ? direction_of(array, headers.protocol, count) : 0;
    if (headers.has_normal && !uncounted) {
        if (direction < 0)
            return VXM_BAD_FILE(array, "is a mosaic whose image header and protocol state opposite orders of its "
                                       "slices. Export it again from the scanner");
        return VXM_OK;
    }
    if (direction == 0)
        return VXM_BAD_FILE(array,
                            "is a mosaic that does not state the %s of its slices, and has %s. Export it again, with "
                            "Siemens's private headers",
                            uncounted ? "number and the order" : "order",
                            *headers.protocol ? "a protocol whose slices are not its tiles" : "no protocol");
    *changed = direction < 0 || count < tiles;
    return *changed ? follow_protocol(converter->owner, array, count, direction) : VXM_OK;
}
