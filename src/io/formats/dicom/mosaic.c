/* Without Siemens's image header, dcm2niix takes every tile of a mosaic as a slice, running from feet to head. */
#include "io/formats/dicom/checks.h"

#include "base/affine.h"
#include "base/distance.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_PROTOCOL_BYTES = 1 << 20, MOST_PROTOCOL_SLICES = 1024 };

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

static siemens_headers find_headers(const vxm_blob *header)
{
    siemens_headers found = {.protocol = ""};
    for (const char *text = header->data; text < header->data + header->size; text += strlen(text) + 1) {
        found.has_normal |= is_slice_normal(header, text);
        if (!*found.protocol && strstr(text, "### ASCCONV BEGIN") && strlen(text) <= MOST_PROTOCOL_BYTES)
            found.protocol = text;
    }
    return found;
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
    const double x = (double)vxm_array_side(array, VXM_X) / 2, y = (double)vxm_array_side(array, VXM_Y) / 2 - 1;
    double stated[3], found[3];
    for (int i = 0; i < 3; i++) {
        const double *m = world.m[i];
        stated[i] = protocol_value(protocol, vxm_phrase_of("asSlice[%" PRId64 "].sPosition.%s", slice, names[i]).text);
        found[i] = (i < 2 ? -1 : 1) * (m[0] * x + m[1] * y + m[2] * (double)z + m[3]);
    }
    return sqrt(vxm_squared_distance(3, stated, found)) <= VXM_DICOM_TOLERANCE;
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
    const int64_t tiles = vxm_array_side(array, VXM_Z);
    bool blank = true;
    VXM_TRY(count < tiles ? check_rest_is_blank(owner, array, count, &blank) : VXM_OK);
    array->shape[vxm_array_dimension(array, VXM_Z)] = blank ? count : tiles;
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

vxm_status vxm_dicom_settle_mosaic(vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                   const json_t *facts, bool *changed)
{
    const int64_t tiles = vxm_array_side(array, VXM_Z);
    const bool uncounted = source->first.uncounted || (tiles == 1 && strstr(converter->log, "XA10 Mosaics"));
    *changed = false;
    if (!uncounted && tiles == 1)
        return VXM_OK;
    if (!uncounted && vxm_is_made_by(facts, "UIH")) /* whose files list the positions of their tiles */
        return strstr(source->said, "Unable to determine slice direction")
                   ? VXM_BAD_FILE(array, "is a mosaic that does not state the order of its slices. Export it again, "
                                         "with United Imaging's private tags")
                   : VXM_OK;
    if (!vxm_is_made_by(facts, "Siemens")) /* dcm2niix then takes the mosaic's corner for that of its first tile */
        return VXM_BAD_FILE(array, "is a mosaic that does not name Siemens as its manufacturer, so its position is "
                                   "unknown. Export it again, with that tag and Siemens's private headers");
    const siemens_headers headers = find_headers(&source->header);
    const int64_t count = (int64_t)fmax(fmin(protocol_value(headers.protocol, "lSize"), INT32_MAX), 0);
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
