/* Serving slabs of a TIFF. Plain pages are read by offset; others are decoded chunk by chunk, with a libtiff handle
 * for each thread. */
#include "base/pool.h"
#include "io/formats/tiff/decode.h"

#include <string.h>

typedef struct vxm_tiff_decoder {
    vxm_tiff_handle handle;
    vxm_coder coder;
    vxm_owner owner, file_owner;
    const char *path; /* as in the page */
    unsigned char *chunk;
    int64_t directory; /* that the handle is at; 0 if unknown */
} decoder;

/* The part of every page that a read wants, as x, y and sample; and how its work is cut up. */
typedef struct reading {
    vxm_array *array;
    const vxm_tiff_image *image;
    const vxm_slab *slab;
    int page_rank;
    vxm_box wanted;
    vxm_box covered; /* `wanted`, widened to start on a chunk */
    int64_t piece[VXM_AXES];
    int64_t pieces; /* in each page */
    char *to;
} reading;

static const vxm_tiff_page *page_of(const reading *job, int64_t index)
{
    return &job->image->pages[vxm_slab_position(job->slab, job->array->shape, job->page_rank, index)];
}

static char *place_of(const reading *job, int64_t index)
{
    return job->to + index * vxm_box_voxels(&job->wanted) * vxm_type_size(job->image->layout.type);
}

static vxm_status file_of(const vxm_tiff_image *image, const vxm_tiff_page *page, vxm_owner *owner,
                          const vxm_file **file)
{
    vxm_file *other = NULL;
    if (page->path)
        VXM_TRY(vxm_file_open(owner, page->path, &other));
    *file = other ? other : image->file;
    return VXM_OK;
}

static vxm_status read_by_offset(const reading *job, int64_t index, vxm_owner *owner)
{
    const vxm_tiff_page *page = page_of(job, index);
    vxm_raw raw = {.offset = page->data,
                   .rank = job->array->rank - job->page_rank,
                   .value_bytes = vxm_type_size(job->image->layout.type),
                   .swapped = page->big_endian};
    VXM_TRY(file_of(job->image, page, owner, &raw.stream.file));
    vxm_slab slab = {0};
    for (int d = 0; d < raw.rank; d++) {
        raw.shape[d] = job->array->shape[job->page_rank + d];
        slab.first[d] = job->slab->first[job->page_rank + d];
        slab.count[d] = job->slab->count[job->page_rank + d];
    }
    return vxm_raw_read(&raw, &slab, place_of(job, index));
}

static vxm_status read_plain_page(void *state, int64_t index, int worker)
{
    (void)worker;
    const reading *job = state;
    const vxm_tiff_page *page = page_of(job, index);
    if (!page->directory)
        return vxm_tiff_refuse_plane(job->array, job->page_rank, page - job->image->pages, "Pick planes that it has");
    vxm_owner owner = {.runtime = job->array->runtime};
    const vxm_status status = page->data ? read_by_offset(job, index, &owner) : VXM_OK;
    vxm_empty(&owner);
    return status;
}

/* Copies what `part` wants of one decoded chunk, which holds `chunk`. */
static void copy_chunk(const reading *job, const unsigned char *from, const vxm_box *chunk, const vxm_box *part,
                       char *to)
{
    const vxm_tiff_layout *layout = &job->image->layout;
    const vxm_box *wanted = &job->wanted;
    const int64_t bytes = vxm_type_size(layout->type);
    const int64_t held = vxm_side(chunk, 2);
    const int64_t taken = vxm_side(part, 2);
    const int64_t x0 = VXM_MAX(chunk->first[0], part->first[0]);
    const int64_t width = VXM_MIN(chunk->end[0], part->end[0]) - x0;
    const int64_t row_bytes = (vxm_side(chunk, 0) * held * layout->bits + 7) / 8;
    const int64_t plane = layout->planar ? part->first[2] - wanted->first[2] : 0;
    for (int64_t y = VXM_MAX(chunk->first[1], part->first[1]); y < VXM_MIN(chunk->end[1], part->end[1]); y++) {
        const unsigned char *row = from + (y - chunk->first[1]) * row_bytes;
        const int64_t line = plane * vxm_side(wanted, 1) + y - wanted->first[1];
        char *out = to + (line * vxm_side(wanted, 0) + x0 - wanted->first[0]) * taken * bytes;
        const int64_t first = (x0 - chunk->first[0]) * held + part->first[2] - chunk->first[2];
        if (layout->bits % 8 == 0 && taken == held) {
            memcpy(out, row + first * bytes, (size_t)(width * taken * bytes));
            continue;
        }
        for (int64_t x = 0; x < width; x++) {
            for (int64_t at = first + x * held; at < first + x * held + taken; at++, out += bytes) {
                const uint16_t packed = layout->bits % 8 ? vxm_tiff_unpack(row, at, layout->bits) : 0;
                memcpy(out, layout->bits % 8 ? (const void *)&packed : row + at * bytes, (size_t)bytes);
            }
        }
    }
}

static vxm_status select_page(const vxm_tiff_image *image, decoder *own, const vxm_tiff_page *page)
{
    if (!own->chunk)
        VXM_NEW(&own->owner, own->chunk, image->decoded_bytes + image->stored_bytes);
    if (own->path == page->path && own->directory == page->directory)
        return VXM_OK;
    if (own->path != page->path || !own->directory) {
        own->directory = 0;
        vxm_tiff_close(&own->handle);
        vxm_empty(&own->file_owner);
        const vxm_file *file;
        VXM_TRY(file_of(image, page, &own->file_owner, &file));
        VXM_TRY(vxm_tiff_open(file, &own->handle));
        own->path = page->path;
    }
    own->directory = 0;
    if (!TIFFSetSubDirectory(own->handle.tiff, (uint64_t)page->directory) ||
        vxm_check_cancelled(own->owner.runtime) != VXM_OK)
        return vxm_tiff_failure(&own->handle);
    if (vxm_tiff_field(&own->handle, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
        TIFFSetField(own->handle.tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    if (page->predictor > PREDICTOR_NONE && vxm_tiff_field(&own->handle, TIFFTAG_PREDICTOR) > PREDICTOR_NONE)
        TIFFSetField(own->handle.tiff, TIFFTAG_PREDICTOR, PREDICTOR_NONE);
    own->directory = page->directory;
    return VXM_OK;
}

/* Pages may be chunked differently from the first, so a part can take more than one chunk. */
static vxm_status decode_part(const reading *job, decoder *own, int predictor, const vxm_box *part, char *to)
{
    TIFF *tiff = own->handle.tiff;
    const vxm_tiff_layout *layout = &job->image->layout;
    const bool tiled = TIFFIsTiled(tiff);
    const uint16_t sample = layout->planar ? (uint16_t)part->first[2] : 0;
    const int64_t held = layout->planar ? 1 : layout->samples;
    uint32_t width = layout->width;
    uint32_t height = 0;
    if (tiled)
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &width);
    TIFFGetFieldDefaulted(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &height);
    if (width == 0 || height == 0)
        return vxm_tiff_failure(&own->handle);
    for (int64_t y = part->first[1] / height * height; y < part->end[1]; y += height) {
        for (int64_t x = part->first[0] / width * width; x < part->end[0]; x += width) {
            const vxm_box chunk = {{x, y, sample}, {x + width, VXM_MIN(y + height, layout->height), sample + held}};
            const uint32_t number = tiled ? TIFFComputeTile(tiff, (uint32_t)x, (uint32_t)y, 0, sample)
                                          : TIFFComputeStrip(tiff, (uint32_t)y, sample);
            VXM_TRY(vxm_tiff_decode(&own->handle, &own->coder,
                                    &(vxm_tiff_chunk){layout, number, width, vxm_side(&chunk, 1), predictor, own->chunk,
                                                      job->image->decoded_bytes, job->image->stored_bytes}));
            copy_chunk(job, own->chunk, &chunk, part, to);
        }
    }
    return VXM_OK;
}

static vxm_status decode_piece(void *state, int64_t task, int lane)
{
    const reading *job = state;
    decoder *own = &job->image->decoders[lane];
    const vxm_tiff_page *page = page_of(job, task / job->pieces);
    if (page->data)
        return VXM_OK;
    vxm_box part = vxm_box_piece(&job->covered, job->piece, task % job->pieces);
    for (int axis = 0; axis < 2; axis++)
        part.first[axis] = VXM_MAX(part.first[axis], job->wanted.first[axis]);
    VXM_TRY(select_page(job->image, own, page));
    return decode_part(job, own, page->predictor, &part, place_of(job, task / job->pieces));
}

/* In place and from the end, since the floats take more room. */
static void look_up(const vxm_tiff_image *image, int64_t count, void *data)
{
    const int bytes = vxm_type_size(image->layout.type);
    for (int64_t i = count; i-- > 0;) {
        uint16_t stored = ((const uint8_t *)data)[i * bytes];
        if (bytes == 2)
            memcpy(&stored, (const char *)data + 2 * i, 2);
        memcpy((char *)data + 4 * i, &image->values[stored], 4);
    }
}

static vxm_status read_slab(vxm_array *array, const vxm_slab *slab, void *to)
{
    const vxm_tiff_image *image = array->state;
    const vxm_tiff_layout *layout = &image->layout;
    const int page_rank = array->rank - (layout->samples > 1 ? 3 : 2);
    const int y = page_rank + layout->planar;
    const int dimensions[3] = {y + 1, y, layout->planar ? page_rank : y + 2};
    reading job = {.array = array, .image = image, .slab = slab, .page_rank = page_rank, .to = to};
    job.wanted = (vxm_box){.end = {1, 1, 1, 1, 1}};
    for (int axis = 0; axis < (layout->samples > 1 ? 3 : 2); axis++) {
        job.wanted.first[axis] = slab->first[dimensions[axis]];
        job.wanted.end[axis] = job.wanted.first[axis] + slab->count[dimensions[axis]];
    }
    const int64_t pages = vxm_slab_values(slab, page_rank);
    VXM_TRY(vxm_parallel(array->runtime, pages, read_plain_page, &job));
    if (image->decoder_count) {
        memcpy(job.piece,
               (int64_t[]){image->chunk_width, image->chunk_height, layout->planar ? 1 : layout->samples, 1, 1},
               sizeof job.piece);
        job.covered = job.wanted;
        for (int axis = 0; axis < 2; axis++)
            job.covered.first[axis] -= job.covered.first[axis] % job.piece[axis];
        job.pieces = vxm_box_pieces(&job.covered, job.piece);
        VXM_TRY(vxm_parallel_lanes(array->runtime, image->decoder_count, pages * job.pieces, decode_piece, &job));
    }
    for (int64_t i = image->offset_by_half ? vxm_slab_values(slab, array->rank) : 0; i-- > 0;)
        ((uint16_t *)to)[i] ^= 0x8000;
    if (image->values)
        look_up(image, vxm_slab_values(slab, array->rank), to);
    return VXM_OK;
}

static void close_decoders(void *object)
{
    const vxm_tiff_image *image = object;
    for (int i = 0; i < image->decoder_count; i++) {
        vxm_tiff_close(&image->decoders[i].handle);
        vxm_coder_stop(&image->decoders[i].coder);
        vxm_empty(&image->decoders[i].file_owner);
        vxm_empty(&image->decoders[i].owner);
    }
}

vxm_status vxm_tiff_serve(vxm_array *array, vxm_tiff_image *image)
{
    const vxm_tiff_layout *layout = &image->layout;
    const int64_t chunk_bytes = image->decoded_bytes + image->stored_bytes;
    VXM_TRY(vxm_tiff_match_pages(array, image));
    const int page_rank = array->rank;
    if (layout->planar)
        vxm_array_add_dimension(array, 'c', layout->samples, 1);
    vxm_array_add_dimension(array, 'y', layout->height, image->chunk_height);
    vxm_array_add_dimension(array, 'x', layout->width, image->chunk_width);
    if (layout->samples > 1 && !layout->planar)
        vxm_array_add_dimension(array, 'c', layout->samples, layout->samples);
    memcpy(array->axes + page_rank, image->page_axes, strlen(image->page_axes));
    array->info.type = image->offset_by_half ? VXM_INT16 : layout->type;
    if (image->values)
        array->info.type = VXM_FLOAT32;
    array->read = read_slab;
    array->state = image;
    array->access.by_rows = !chunk_bytes;
    if (!chunk_bytes)
        return VXM_OK;

    const int count = vxm_lane_count(array->runtime, array->options->workspace_limit, chunk_bytes);
    VXM_NEW(array->owner, image->decoders, count);
    for (; image->decoder_count < count; image->decoder_count++)
        image->decoders[image->decoder_count] =
            (decoder){.owner.runtime = array->runtime, .file_owner.runtime = array->runtime};
    array->access.seconds_per_byte = 3e-9;
    array->access.workspace_bytes = count * chunk_bytes;
    return vxm_defer(array->owner, close_decoders, image);
}
