/* The planes of a Zeiss LSM. A directory holds one strip for each channel, and is followed by a thumbnail's. */
#include "io/formats/tiff/lsm.h"

#include "io/field.h"
#include "io/formats/tiff/ome.h"
#include "io/planes.h"
#include "io/scenes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Places in the record. */
enum { SIZES = 8, TYPE = 28, STEPS = 40, SCAN_TYPE = 88, INTERVAL = 112, CHANNEL_TYPES = 120, TIME_STAMPS = 132 };
enum { POSITIONS = 264, TILES = 268, TILE_PLACES = 336 };
enum { MOST_STRIPS = 1 << 22, PLAIN = 0, LZW, LZW_OF_DIFFERENCES };

typedef struct file_layout {
    int64_t size[VXM_AXES];
    int row_axis;
    int64_t positions, tiles;
    int64_t pages;  /* of one tile */
    int64_t strips; /* of one page */
    int packing;
    int64_t *offsets; /* of each strip, by tile, position and page; 0 if it is missing */
    int64_t position, first_tile;
    int64_t row_bytes;
    vxm_mosaic mosaic;
} file_layout;

static int64_t tag_value(const vxm_tiff_tags *tags, int code, int64_t absent)
{
    const vxm_tiff_tag tag = vxm_tiff_find_tag(tags, code, 0);
    return !tag.type ? absent : tag.type == TIFF_SHORT ? tag.pointer & UINT16_MAX : tag.pointer;
}

static vxm_status read_type(vxm_array *array, const vxm_tiff_tags *tags, const vxm_blob *record, int64_t channels)
{
    enum { MIXED, BYTES, TWELVE_BITS, SIXTEEN_BITS, FLOATS = 5 };
    vxm_blob list;
    const int64_t stated = vxm_blob_integer(record, TYPE, 4);
    VXM_TRY(vxm_tiff_load(tags, vxm_blob_integer(record, CHANNEL_TYPES, 4), stated == MIXED ? 4 * channels : 0, &list));
    for (int64_t c = 0; c < channels; c++) {
        const int64_t code = stated == MIXED ? vxm_blob_integer(&list, 4 * c, 4) : stated;
        const vxm_type type = code == BYTES ? VXM_UINT8 : code == FLOATS ? VXM_FLOAT32 : VXM_UINT16;
        if ((type == VXM_UINT16 && code != TWELVE_BITS && code != SIXTEEN_BITS) || (c && type != array->info.type))
            return vxm_refuse_variant(array, "channels of different or unknown types");
        array->info.type = type;
    }
    return VXM_OK;
}

/* The rows of a line scan run along z or time. */
static vxm_status read_sizes(vxm_array *array, const vxm_tiff_tags *tags, const vxm_blob *record, file_layout *layout)
{
    static const int row_axes[] = {VXM_Y, VXM_Z, VXM_T, VXM_Y, VXM_Z, VXM_T, VXM_Y, VXM_Y, VXM_Z, VXM_Z, VXM_T};
    const int64_t scan = vxm_blob_integer(record, SCAN_TYPE, 2), *size = layout->size;
    if (scan >= VXM_COUNT(row_axes))
        return vxm_refuse_variant(array, "an unknown type of scan");
    for (int axis = 0; axis < VXM_AXES; axis++)
        layout->size[axis] = VXM_MAX(vxm_blob_signed(record, SIZES + 4 * axis, 4), 1);
    layout->row_axis = row_axes[scan];
    layout->positions = VXM_MAX(vxm_blob_signed(record, POSITIONS, 4), 1);
    layout->tiles = VXM_MAX(vxm_blob_signed(record, TILES, 4), 1);
    layout->pages = (layout->row_axis == VXM_Z ? 1 : size[VXM_Z]) * (layout->row_axis == VXM_T ? 1 : size[VXM_T]);
    layout->strips =
        tag_value(tags, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_CONTIG ? 1 : size[VXM_C];
    if (size[VXM_C] > UINT16_MAX ||
        (double)layout->pages * (double)layout->strips * (double)layout->positions * (double)layout->tiles >
            MOST_STRIPS)
        return VXM_BAD_FILE(array, "states more than the limit of %d planes", MOST_STRIPS);
    const int64_t compression = tag_value(tags, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (compression != COMPRESSION_NONE && compression != COMPRESSION_LZW)
        return vxm_refuse_variant(array, "another compression than LZW");
    if (compression == COMPRESSION_LZW)
        layout->packing = tag_value(tags, TIFFTAG_PREDICTOR, 1) == PREDICTOR_HORIZONTAL ? LZW_OF_DIFFERENCES : LZW;
    return read_type(array, tags, record, size[VXM_C]);
}

/* Notes the strips of a directory, unless it is a thumbnail's. */
static vxm_status read_page(vxm_array *array, vxm_tiff_tags *tags, file_layout *layout, int64_t *page)
{
    vxm_blob offsets;
    if (tag_value(tags, TIFFTAG_SUBFILETYPE, 0) != 0)
        return VXM_OK;
    VXM_TRY(vxm_tiff_load_tag(tags, TIFFTAG_STRIPOFFSETS, 0, &offsets));
    if (tag_value(tags, TIFFTAG_IMAGEWIDTH, 0) != layout->size[VXM_X] ||
        tag_value(tags, TIFFTAG_IMAGELENGTH, 0) != layout->size[layout->row_axis] ||
        offsets.size != 4 * layout->strips || tag_value(tags, TIFFTAG_SAMPLESPERPIXEL, 1) != layout->size[VXM_C])
        return vxm_refuse_variant(array, "pages that are not as its record states");
    for (int64_t i = 0; i < layout->strips; i++)
        layout->offsets[*page * layout->strips + i] = vxm_blob_integer(&offsets, 4 * i, 4);
    ++*page;
    return VXM_OK;
}

static vxm_status read_pages(vxm_array *array, const vxm_tiff_tags *first, file_layout *layout)
{
    const int64_t pages = layout->pages * layout->positions * layout->tiles;
    VXM_NEW(array->owner, layout->offsets, pages * layout->strips);
    int64_t next = first->place - 2, page = 0;
    for (int64_t visited = 0; next && page < pages && visited <= 2 * pages; visited++) {
        vxm_owner owner = {.runtime = array->runtime};
        vxm_tiff_tags tags = {&owner, first->file, .word = 4};
        vxm_status status = vxm_tiff_move_tags(&tags, next);
        if (status == VXM_OK && tags.count)
            status = read_page(array, &tags, layout, &page);
        vxm_empty(&owner);
        VXM_TRY(status);
        next = tags.next == next ? 0 : tags.next;
    }
    return VXM_OK;
}

/* Offsets have 32 bits even in a larger file, but they rise in the order of acquisition, which has time slowest. */
static void unwrap_offsets(file_layout *layout)
{
    const int64_t times = layout->row_axis == VXM_T ? 1 : layout->size[VXM_T];
    const int64_t places = layout->positions * layout->tiles, run = layout->pages / times * layout->strips;
    int64_t before = 0;
    for (int64_t i = 0; i < times * places * run; i++) {
        int64_t *offset = &layout->offsets[(i / run % places * times + i / run / places) * run + i % run];
        if (*offset == 0)
            continue;
        *offset += before >> 32 << 32;
        *offset += *offset < before ? (int64_t)1 << 32 : 0;
        before = *offset;
    }
}

static vxm_plane_tile tile_of(const vxm_plane_source *source, int64_t plane, int64_t index)
{
    const file_layout *layout = source->state;
    const int64_t place = (layout->first_tile + index) * layout->positions + layout->position;
    const int64_t number = place * layout->pages * layout->strips + plane, offset = layout->offsets[number];
    const int64_t bytes = layout->row_bytes * source->tile_height;
    /* The stated length of a compressed strip is that of its values. */
    return (vxm_plane_tile){number,
                            (int64_t)layout->mosaic.corner[index][0],
                            (int64_t)layout->mosaic.corner[index][1],
                            source->tile_width,
                            source->tile_height,
                            offset,
                            layout->packing ? VXM_MIN(bytes + bytes / 2 + 64, source->file->size - offset) : bytes,
                            layout->row_bytes,
                            layout->packing};
}

static int64_t count_tiles(const vxm_plane_source *source, int64_t plane)
{
    const file_layout *layout = source->state;
    for (int64_t i = 0; i < layout->mosaic.count; i++) {
        if (tile_of(source, plane, i).offset == 0)
            return 0;
    }
    return layout->mosaic.count;
}

#define ADD_UP(type)                                                                                                   \
    for (int64_t x = source->samples; x < tile->width * source->samples; x++)                                          \
    ((type *)row)[x] += ((type *)row)[x - source->samples]

static vxm_status unpack(const vxm_plane_source *source, vxm_coder *coder, const vxm_plane_tile *tile, char *to)
{
    const int64_t bytes = source->unpacked_bytes;
    const int width = coder->codecs->value_bytes;
    if (vxm_lzw_decode((unsigned char *)coder->packed, tile->bytes, (unsigned char *)to, bytes, bytes) != bytes)
        return VXM_DAMAGED(source->file, "a plane does not decode to its size");
    for (char *row = to; row < to + bytes && tile->packing == LZW_OF_DIFFERENCES; row += tile->row_bytes) {
        if (width == 1)
            ADD_UP(uint8_t);
        else if (width == 2)
            ADD_UP(uint16_t);
        else
            ADD_UP(uint32_t);
    }
    return VXM_OK;
}

static vxm_scene_facts describe(const void *state, int64_t index)
{
    return (vxm_scene_facts){index, .size = vxm_size_text(((const file_layout *)state)->size)};
}

static vxm_status choose_tiles(vxm_array *array, const vxm_tiff_tags *tags, const vxm_blob *record, file_layout *layout)
{
    vxm_blob places;
    int64_t part;
    vxm_mosaic *mosaic = &layout->mosaic;
    VXM_TRY(vxm_choose_scene(array, &(vxm_scenes){"position", "positions", layout->positions, describe, layout},
                             &layout->position, &part));
    VXM_TRY(vxm_new_mosaic(array, layout->tiles, layout->size[VXM_X], layout->size[layout->row_axis], mosaic));
    const int64_t list = vxm_blob_integer(record, TILE_PLACES, 4);
    VXM_TRY(vxm_tiff_load(tags, list + 4, list && layout->row_axis == VXM_Y ? 24 * layout->tiles : 0, &places));
    for (int64_t i = 0; i < 2 * layout->tiles; i++)
        mosaic->corner[i / 2][i % 2] =
            vxm_blob_real(&places, i / 2 * 24 + i % 2 * 8, 8) / vxm_blob_real(record, STEPS + i % 2 * 8, 8);
    return vxm_settle_mosaic(array, layout->position, part, mosaic, &layout->first_tile);
}

/* The stated interval is 0 where frames followed each other at once, so the stamps come first. */
static vxm_status read_calibration(vxm_array *array, const vxm_tiff_tags *tags, const vxm_blob *record, int64_t times)
{
    vxm_blob stamps;
    for (int axis = 0; axis < 3; axis++) {
        const double micrometres = 1e6 * vxm_blob_real(record, STEPS + 8 * axis, 8);
        vxm_set_side(&array->info, axis, micrometres > 1e-6 ? micrometres : 0, "um");
    }
    if (times == 1)
        return VXM_OK;
    const int64_t list = vxm_blob_integer(record, TIME_STAMPS, 4);
    VXM_TRY(vxm_tiff_load(tags, list, list ? 8 + 8 * times : 0, &stamps));
    const double span = vxm_blob_real(&stamps, 8 * times, 8) - vxm_blob_real(&stamps, 8, 8);
    array->info.time_step = vxm_blob_integer(&stamps, 4, 4) == times && span > 0 && isfinite(span)
                                ? span / (double)(times - 1)
                                : fmax(vxm_blob_real(record, INTERVAL, 8), 0);
    return VXM_OK;
}

static vxm_status open_lsm(vxm_array *array, const vxm_tiff_tags *tags, const vxm_blob *record)
{
    file_layout *layout;
    VXM_NEW(array->owner, layout, 1);
    const int64_t *size = layout->size;
    array->format = "Zeiss LSM";
    VXM_TRY(read_sizes(array, tags, record, layout));
    VXM_TRY(vxm_check_size(array->runtime, VXM_ERROR_INPUT, array->path, size));
    VXM_TRY(choose_tiles(array, tags, record, layout));
    VXM_TRY(read_pages(array, tags, layout));
    if (tags->file->size > UINT32_MAX)
        unwrap_offsets(layout);
    VXM_TRY(read_calibration(array, tags, record, size[VXM_T]));
    VXM_TRY(vxm_lsm_read_channels(array, tags, record, size[VXM_C]));
    if (layout->row_axis != VXM_T)
        vxm_array_add_dimension(array, 't', size[VXM_T], 1);
    if (layout->row_axis != VXM_Z)
        vxm_array_add_dimension(array, 'z', size[VXM_Z], 1);
    if (layout->strips > 1)
        vxm_array_add_dimension(array, 'c', layout->strips, 1);
    vxm_array_add_dimension(array, "xyzct"[layout->row_axis], layout -> mosaic.size[1], 1);
    vxm_array_add_dimension(array, 'x', layout->mosaic.size[0], 1);
    const int samples = (int)(size[VXM_C] / layout->strips);
    const int64_t height = size[layout->row_axis];
    layout->row_bytes = size[VXM_X] * samples * vxm_type_size(array->info.type);
    return vxm_array_use_planes(array, &(vxm_plane_source){tags->file, samples, false, height, size[VXM_X],
                                                           layout->packing ? height * layout->row_bytes : 0,
                                                           count_tiles, tile_of, NULL, unpack, layout});
}

/* Other programs copy the tag into files that they lay out in their own way. */
vxm_status vxm_lsm_try(vxm_array *array, vxm_owner *owner, const vxm_file *file, bool *found)
{
    vxm_tiff_tags tags = {owner, file, .word = 4};
    vxm_blob start, record, description;
    VXM_TRY(vxm_tiff_load(&tags, 0, 8, &start));
    *found = false;
    if (!vxm_blob_has(&start, 0, "II*"))
        return VXM_OK;
    VXM_TRY(vxm_tiff_move_tags(&tags, vxm_blob_integer(&start, 4, 4)));
    VXM_TRY(vxm_tiff_load_tag(&tags, VXM_TAG_LSM, 0, &record));
    if (!vxm_blob_has(&record, 0, "LI") || record.size < 8 || (record.data[3] != 3 && record.data[3] != 4))
        return VXM_OK;
    record.size = VXM_MIN(record.size, vxm_blob_integer(&record, 4, 4));
    VXM_TRY(vxm_tiff_load_tag(&tags, TIFFTAG_IMAGEDESCRIPTION, 0, &description));
    *found = !vxm_is_ome(description.data);
    return *found ? open_lsm(array, &tags, &record) : VXM_OK;
}
