/* Serving slabs of tiled planes. A task is a band of rows of one plane, so tasks never write the same voxel and each
 * lays its tiles in order. Unpacked tiles are kept, as far as the workspace allows, for the next band, box or channel.
 */
#include "io/planes.h"

#include "base/stream.h"
#include "io/blob.h"
#include "io/slots.h"

#include <inttypes.h>
#include <string.h>

#define MOST_CACHE_BYTES (256 * VXM_MIB)
enum { BAND_BYTES = 512 << 10, PIECE_BYTES = 256 << 10, SMALL_GAP = 2 << 10, MOST_SLOTS = 1021 };
enum { STREAMED_BYTES = 4 << 20, STREAMED_WIDTH = 256 };

typedef struct server {
    vxm_plane_source source;
    const vxm_array *array;
    int rows; /* their dimension */
    int64_t value_bytes, pixel_bytes, piece_bytes;
    vxm_codecs codecs;
    int lane_count;
    vxm_lane *lanes;
    vxm_slots slots;

    /* Of the current read. */
    const vxm_slab *slab;
    int64_t first_sample, sample_count; /* that stay interleaved */
    int64_t outputs, output_stride;     /* or that each go to an array of their own */
    int64_t band_rows, bands;
    bool streams; /* two 16-bit samples are parted, and there are more than the caches hold */
    char *to;
} server;

/* The part of a tile that a band takes. */
typedef struct overlap {
    int64_t skipped; /* bytes of the tile before it */
    int64_t width, height;
    char *to;
    int64_t to_row_bytes;
} overlap;

/* With the sizes constant, the compiler turns this loop into vector shuffles. */
static inline void gather(const char *restrict from, char *restrict to, int64_t count, size_t width, int64_t samples)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * (int64_t)width, from + i * samples * (int64_t)width, width);
}

#define GATHER(width, samples)                                                                                         \
    case (width)*8 + (samples):                                                                                        \
        gather(from, to, count, width, samples);                                                                       \
        break

static void gather_sample(const server *s, const char *from, char *to, int64_t count)
{
    switch (s->source.samples <= 4 ? s->value_bytes * 8 + s->source.samples : s->value_bytes) {
        GATHER(1, 2);
        GATHER(1, 3);
        GATHER(1, 4);
        GATHER(2, 2);
        GATHER(2, 3);
        GATHER(2, 4);
    case 2:
        gather(from, to, count, 2, s->source.samples);
        break;
    default:
        gather(from, to, count, (size_t)s->value_bytes, s->source.samples);
    }
}

static int64_t stored_sample(const server *s, int64_t index)
{
    const int64_t sample = s->first_sample + index;
    return s->source.blue_first && sample < 3 ? 2 - sample : sample;
}

static void copy_row(const server *s, const char *from, char *to, int64_t count)
{
    if (s->source.samples == 1) {
        memcpy(to, from, (size_t)(count * s->value_bytes));
    } else if (s->sample_count == 1) {
        for (int64_t i = 0; i < s->outputs; i++)
            gather_sample(s, from + stored_sample(s, i) * s->value_bytes, to + i * s->output_stride, count);
    } else {
        for (int64_t i = 0; i < count * s->sample_count; i++)
            memcpy(to + i * s->value_bytes,
                   from + i / s->sample_count * s->pixel_bytes + stored_sample(s, i % s->sample_count) * s->value_bytes,
                   (size_t)s->value_bytes);
    }
}

static vxm_status locate(const server *s, vxm_plane_tile *tile)
{
    if (s->source.locate)
        VXM_TRY(s->source.locate(&s->source, tile));
    return vxm_check_stretch(s->source.file, tile->offset, tile->bytes);
}

static vxm_status lay_plain(const server *s, vxm_lane *lane, vxm_plane_tile tile, overlap part)
{
    const vxm_file *file = s->source.file;
    const int64_t used = part.width * s->pixel_bytes;
    VXM_TRY(locate(s, &tile));
    if (tile.bytes < (tile.height - 1) * tile.row_bytes + tile.width * s->pixel_bytes)
        return VXM_DAMAGED(file, "a plane has fewer bytes than its size needs");
    if (s->source.samples == 1 && used == tile.row_bytes && used == part.to_row_bytes)
        return vxm_file_read(file, tile.offset + part.skipped, part.height * used, part.to);
    if (!lane->state)
        lane->state = vxm_allocate(&lane->owner, s->piece_bytes, 1);
    if (!lane->state)
        return VXM_ERROR_SPACE;
    const bool streams = s->streams && part.width >= STREAMED_WIDTH;
    const int64_t together = tile.row_bytes - used > SMALL_GAP ? 1 : VXM_MAX(s->piece_bytes / tile.row_bytes, 1);
    for (int64_t y = 0; y < part.height; y += together) {
        const int64_t rows = VXM_MIN(together, part.height - y);
        VXM_TRY(vxm_file_read(file, tile.offset + part.skipped + y * tile.row_bytes, (rows - 1) * tile.row_bytes + used,
                              lane->state));
        char *to = part.to + y * part.to_row_bytes;
        for (int64_t i = 0; i < s->outputs && streams; i++)
            vxm_stream_halves(to + i * s->output_stride, part.to_row_bytes, lane->state, tile.row_bytes, part.width,
                              rows, (int)stored_sample(s, i));
        for (int64_t i = 0; i < rows && !streams; i++)
            copy_row(s, (const char *)lane->state + i * tile.row_bytes, to + i * part.to_row_bytes, part.width);
    }
    return VXM_OK;
}

/* LZW can make noise half as large again, and JPEG XR fills a small tile up to whole blocks. */
static int64_t coder_size(const vxm_plane_source *source)
{
    return source->unpacked_bytes + source->unpacked_bytes / 2 + 64 * VXM_KIB;
}

static vxm_status unpack(const server *s, vxm_lane *lane, vxm_plane_tile tile, vxm_slot *held)
{
    if (!lane->coder.spare)
        VXM_TRY(vxm_coder_start(&lane->owner, &s->codecs, coder_size(&s->source), &lane->coder));
    if (!held->data)
        VXM_NEW(&lane->owner, held->data, s->source.unpacked_bytes);
    VXM_TRY(locate(s, &tile));
    if (tile.bytes > lane->coder.room)
        return VXM_DAMAGED(s->source.file, "a compressed plane is far longer than its values");
    VXM_TRY(vxm_file_read(s->source.file, tile.offset, tile.bytes, lane->coder.packed));
    return s->source.unpack(&s->source, &lane->coder, &tile, held->data);
}

static vxm_status lay_packed(const server *s, vxm_lane *lane, vxm_plane_tile tile, overlap part)
{
    vxm_slot *held = vxm_slot_lock(&s->slots, tile.number);
    const vxm_status status = held->key == tile.number ? VXM_OK : unpack(s, lane, tile, held);
    for (int64_t y = 0; y < part.height && status == VXM_OK; y++)
        copy_row(s, held->data + part.skipped + y * tile.row_bytes, part.to + y * part.to_row_bytes, part.width);
    return vxm_slot_unlock(held, tile.number, status);
}

static vxm_status refuse_missing(const server *s, int64_t plane)
{
    const vxm_array *array = s->array;
    vxm_phrase place = {{0}};
    for (int d = s->rows - 1; d >= 0; plane /= array->shape[d--]) {
        if (array->shape[d] > 1)
            vxm_append(place.text, sizeof place.text, " %c=%" PRId64, array->axes[d], plane % array->shape[d]);
    }
    return VXM_BAD_FILE(array,
                        "lacks the plane%s, as when an acquisition is stopped early or a channel skips planes. Choose "
                        "what it has with --time, --channel or --region",
                        place.text);
}

static vxm_status read_band(void *state, int64_t index, int lane)
{
    const server *s = state;
    const int64_t *first = s->slab->first + s->rows, *count = s->slab->count + s->rows;
    const int64_t plane = vxm_slab_position(s->slab, s->array->shape, s->rows, index / s->bands);
    const int64_t band = first[0] / s->band_rows + index % s->bands;
    const int64_t top = VXM_MAX(band * s->band_rows, first[0]);
    const int64_t bottom = VXM_MIN((band + 1) * s->band_rows, first[0] + count[0]);
    const int64_t pixel = s->sample_count * s->value_bytes, row_bytes = count[1] * pixel;
    const int64_t tiles = s->source.count(&s->source, plane);
    char *to = s->to + (index / s->bands * count[0] + top - first[0]) * row_bytes;
    if (tiles == 0)
        return refuse_missing(s, plane);
    for (int64_t i = 0; i < tiles; i++) {
        const vxm_plane_tile tile = s->source.tile(&s->source, plane, i);
        const int64_t x = VXM_MAX(tile.x, first[1]), y = VXM_MAX(tile.y, top);
        overlap part = {.width = VXM_MIN(tile.x + tile.width, first[1] + count[1]) - x,
                        .height = VXM_MIN(tile.y + tile.height, bottom) - y,
                        .to_row_bytes = row_bytes};
        const bool leaves_gaps = i == 0 && (part.width < count[1] || part.height < bottom - top);
        for (int64_t output = 0; output < s->outputs && leaves_gaps; output++)
            memset(to + output * s->output_stride, 0, (size_t)((bottom - top) * row_bytes));
        if (part.width <= 0 || part.height <= 0)
            continue;
        part.skipped = (y - tile.y) * tile.row_bytes + (x - tile.x) * s->pixel_bytes;
        part.to = to + (y - top) * row_bytes + (x - first[1]) * pixel;
        VXM_TRY((tile.packing ? lay_packed : lay_plain)(s, &s->lanes[lane], tile, part));
    }
    return VXM_OK;
}

/* With a stride of 0, the samples stay interleaved. */
static vxm_status read_samples(vxm_array *array, const vxm_slab *slab, void *to, int64_t stride)
{
    server *s = array->state;
    const int64_t *first = slab->first + s->rows, *count = slab->count + s->rows;
    s->array = array;
    s->slab = slab;
    s->to = to;
    s->first_sample = s->source.samples > 1 ? first[2] : 0;
    s->sample_count = s->source.samples > 1 && !stride ? count[2] : 1;
    s->outputs = stride ? count[2] : 1;
    s->output_stride = stride;
    s->streams = s->source.samples == 2 && s->value_bytes == 2 && s->sample_count == 1 &&
                 vxm_slab_values(slab, array->rank) * s->value_bytes >= STREAMED_BYTES;
    s->band_rows = s->slots.count ? s->source.tile_height
                                  : vxm_divide_up(BAND_BYTES, VXM_MIN(count[1], s->source.tile_width) * s->pixel_bytes);
    s->bands = vxm_divide_up(first[0] + count[0], s->band_rows) - first[0] / s->band_rows;
    return vxm_parallel_lanes(array->runtime, s->lane_count, vxm_slab_values(slab, s->rows) * s->bands, read_band, s);
}

static vxm_status read_slab(vxm_array *array, const vxm_slab *slab, void *to)
{
    return read_samples(array, slab, to, 0);
}

static void close_server(void *object)
{
    const server *s = object;
    for (int i = 0; i < s->lane_count; i++)
        vxm_empty(&s->lanes[i].owner);
}

static void plan_workspace(vxm_array *array, server *s, int64_t array_bytes)
{
    const int64_t limit = array->options->workspace_limit, tile = s->source.unpacked_bytes;
    const int64_t each = s->piece_bytes + (tile ? vxm_coder_bytes(&s->codecs, coder_size(&s->source)) : 0);
    s->lane_count = vxm_lane_count(array->runtime, limit, each + tile);
    if (tile) {
        const int64_t spare = VXM_MIN(VXM_MIN(limit - s->lane_count * each, MOST_CACHE_BYTES), 2 * array_bytes) / tile;
        s->slots.count = VXM_MAX(VXM_MIN((spare - 1) | 1, MOST_SLOTS), s->lane_count);
        array->chunk[s->rows] = s->source.tile_height;
        array->chunk[s->rows + 1] = s->source.tile_width;
    }
    array->access.by_rows = !tile;
    array->access.seconds_per_byte = tile ? 3e-9 : 2e-10 * (s->source.samples - 1);
    array->access.workspace_bytes += s->lane_count * each + s->slots.count * tile;
}

vxm_status vxm_array_use_planes(vxm_array *array, const vxm_plane_source *source)
{
    server *s;
    int64_t bytes;
    VXM_NEW(array->owner, s, 1);
    *s = (server){*source, .rows = array->rank - 2, .value_bytes = vxm_type_size(array->info.type)};
    if (source->samples > 1)
        vxm_array_add_dimension(array, 'c', source->samples, 1);
    VXM_TRY(vxm_array_bytes(array, (int)s->value_bytes, &bytes));
    s->pixel_bytes = s->value_bytes * source->samples;
    if (source->unpacked_bytes > VXM_MOST_CHUNK_BYTES || source->tile_width > VXM_MOST_CHUNK_BYTES / s->pixel_bytes)
        return VXM_BAD_FILE(array, "has rows or compressed planes past the limit of %s",
                            vxm_bytes_text(VXM_MOST_CHUNK_BYTES).text);
    s->piece_bytes = VXM_MAX(PIECE_BYTES, source->tile_width * s->pixel_bytes);
    s->codecs = (vxm_codecs){.count = 2, .value_bytes = (int)s->value_bytes}; /* so that a coder has both its buffers */
    plan_workspace(array, s, bytes);
    VXM_NEW(array->owner, s->lanes, s->lane_count);
    VXM_TRY(vxm_slots_start(array->owner, &s->slots));
    for (int i = 0; i < s->lane_count; i++)
        s->lanes[i].owner.runtime = array->runtime;
    array->read = read_slab;
    array->read_samples = source->samples > 1 ? read_samples : NULL;
    array->state = s;
    return vxm_defer(array->owner, close_server, s);
}
