/* Writing TIFF with ImageJ's description, tifffile's or OME's: the header and first directory, the voxels, then the
 * other directories. Plain pages have fixed places; compressed or tiled chunks are appended as they come. */
#include "base/pool.h"
#include "io/field.h"
#include "io/formats/tiff/describe.h"

#include <libdeflate.h>
#include <math.h>
#include <string.h>

enum { ENTRIES = 19, STRIP_BYTES = 256 << 10 };

typedef struct encoder {
    struct libdeflate_compressor *compressor;
    char *plain, *packed;
} encoder;

typedef struct tiff_output {
    vxm_file *file;
    char *description;
    vxm_tiff_notes notes;
    uint8_t orientation; /* 0 for the usual one */
    int64_t metadata_bytes;
    bool big, tiled, chunked;
    int64_t pages;
    int64_t directories; /* 1 in ImageJ's layout for large stacks */
    int64_t chunk[VXM_AXES];
    int64_t chunks; /* in each page */
    int64_t chunk_bytes, packed_room;
    int64_t directory_room;
    int64_t data_start;
    atomic_int_fast64_t data_end;
    uint64_t *offsets, *lengths; /* of every chunk, if chunked */
    int encoder_count;
    encoder *encoders;
} tiff_output;

/* A directory being laid out: entries in front, and behind them the values that do not fit an entry. */
typedef struct directory {
    unsigned char *bytes;
    size_t word; /* 4, or 8 in BigTIFF */
    int64_t place;
    size_t entry_end, end;
    uint64_t entry_count;
} directory;

static void add_entry(directory *d, uint16_t tag, TIFFDataType type, uint64_t count, const void *values, size_t stride)
{
    const size_t width = (size_t)TIFFDataWidth(type);
    unsigned char *entry = d->bytes + d->entry_end;
    unsigned char *to = entry + 4 + d->word;
    memcpy(entry, (uint16_t[]){tag, (uint16_t)type}, 4);
    memcpy(entry + 4, &count, d->word);
    if (count * width > d->word) {
        memcpy(to, &(int64_t){d->place + (int64_t)d->end}, d->word);
        to = d->bytes + d->end;
        d->end += (count * width + 1) / 2 * 2;
    }
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * width, (const char *)values + i * stride, width);
    d->entry_end += 4 + 2 * d->word;
    d->entry_count++;
}

static void add_number(directory *d, uint16_t tag, TIFFDataType type, int64_t value)
{
    add_entry(d, tag, type, 1, &value, 0);
}

static void add_resolution(directory *d, uint16_t tag, double voxel_size)
{
    const double per_unit = voxel_size > 0 ? fmin(fmax(1 / voxel_size, 1e-9), 1e9) : 1;
    const double denominator = floor(fmin(4e9 / per_unit, 4e9));
    add_entry(d, tag, TIFF_RATIONAL, 1, (uint32_t[]){(uint32_t)round(per_unit * denominator), (uint32_t)denominator},
              0);
}

static void add_entries(const vxm_writer *writer, int64_t page, directory *d)
{
    const tiff_output *out = writer->state;
    const vxm_info *info = &writer->info;
    const uint64_t plain[2] = {(uint64_t)(out->data_start + page * out->chunk_bytes), (uint64_t)out->chunk_bytes};
    const uint64_t *offsets = out->chunked ? out->offsets + page * out->chunks : &plain[0];
    const uint64_t *lengths = out->chunked ? out->lengths + page * out->chunks : &plain[1];
    const TIFFDataType wide = out->big ? TIFF_LONG8 : TIFF_LONG;
    add_number(d, TIFFTAG_IMAGEWIDTH, TIFF_LONG, info->size[VXM_X]);
    add_number(d, TIFFTAG_IMAGELENGTH, TIFF_LONG, info->size[VXM_Y]);
    add_number(d, TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, 8 * (int64_t)vxm_type_size(info->type));
    add_number(d, TIFFTAG_COMPRESSION, TIFF_SHORT, writer->compressed ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE);
    add_number(d, TIFFTAG_PHOTOMETRIC, TIFF_SHORT, PHOTOMETRIC_MINISBLACK);
    if (page == 0)
        add_entry(d, TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, strlen(out->description) + 1, out->description, 1);
    if (!out->tiled)
        add_entry(d, TIFFTAG_STRIPOFFSETS, wide, (uint64_t)out->chunks, offsets, sizeof *offsets);
    if (out->orientation)
        add_number(d, TIFFTAG_ORIENTATION, TIFF_SHORT, out->orientation);
    add_number(d, TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, 1);
    if (!out->tiled) {
        add_number(d, TIFFTAG_ROWSPERSTRIP, TIFF_LONG, out->chunk[VXM_Y]);
        add_entry(d, TIFFTAG_STRIPBYTECOUNTS, wide, (uint64_t)out->chunks, lengths, sizeof *lengths);
    }
    add_resolution(d, TIFFTAG_XRESOLUTION, info->voxel_size[VXM_X]);
    add_resolution(d, TIFFTAG_YRESOLUTION, info->voxel_size[VXM_Y]);
    add_number(d, TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, RESUNIT_NONE);
    if (out->tiled) {
        add_number(d, TIFFTAG_TILEWIDTH, TIFF_LONG, out->chunk[VXM_X]);
        add_number(d, TIFFTAG_TILELENGTH, TIFF_LONG, out->chunk[VXM_Y]);
        add_entry(d, TIFFTAG_TILEOFFSETS, wide, (uint64_t)out->chunks, offsets, sizeof *offsets);
        add_entry(d, TIFFTAG_TILEBYTECOUNTS, wide, (uint64_t)out->chunks, lengths, sizeof *lengths);
    }
    add_number(d, TIFFTAG_SAMPLEFORMAT, TIFF_SHORT,
               vxm_type_is_float(info->type)    ? SAMPLEFORMAT_IEEEFP
               : vxm_type_is_signed(info->type) ? SAMPLEFORMAT_INT
                                                : SAMPLEFORMAT_UINT);
    if (page == 0 && out->notes.count) {
        add_entry(d, VXM_TAG_IMAGEJ_LENGTHS, TIFF_LONG, (uint64_t)out->notes.count, out->notes.lengths, 4);
        add_entry(d, VXM_TAG_IMAGEJ_BLOCKS, TIFF_BYTE, (uint64_t)out->notes.size, out->notes.blocks, 1);
    }
}

static vxm_status finish(vxm_writer *writer)
{
    tiff_output *out = writer->state;
    const size_t word = out->big ? 8 : 4;
    const size_t count_bytes = out->big ? 8 : 2;
    const unsigned char headers[2][16] = {{'I', 'I', 42, 0, 16}, {'I', 'I', 43, 0, 8, 0, 0, 0, 16}};
    unsigned char *bytes;
    VXM_NEW(writer->owner, bytes, out->directory_room + out->metadata_bytes);
    VXM_TRY(vxm_file_write(out->file, 0, sizeof headers[0], headers[out->big]));
    int64_t place = sizeof headers[0];
    for (int64_t page = 0; page < out->directories; page++) {
        directory d = {bytes, word, place, count_bytes, count_bytes + ENTRIES * (4 + 2 * word) + word, 0};
        memset(bytes, 0, (size_t)out->directory_room);
        add_entries(writer, page, &d);
        place = page == 0 ? vxm_round_up(out->data_end, 2) : place + (int64_t)d.end;
        memcpy(bytes, &d.entry_count, count_bytes);
        if (page + 1 < out->directories)
            memcpy(bytes + d.entry_end, &place, word);
        VXM_TRY(vxm_file_write(out->file, d.place, (int64_t)d.end, bytes));
    }
    VXM_TRY(vxm_file_resize(out->file, place));
    return vxm_writer_commit(writer, out->file);
}

typedef struct encoding {
    const vxm_writer *writer;
    const vxm_box *box;
    const char *from;
} encoding;

static vxm_status encode_chunk(const encoding *job, const encoder *own, const vxm_box *part)
{
    const vxm_info *info = &job->writer->info;
    tiff_output *out = job->writer->state;
    const int64_t value_bytes = vxm_type_size(info->type);
    const int64_t row = out->chunk[VXM_X] * value_bytes;
    const char *data = job->from + vxm_box_offset(job->box, part) * value_bytes;
    int64_t bytes = out->tiled ? out->chunk_bytes : row * vxm_side(part, VXM_Y);
    if (out->tiled) {
        memset(own->plain, 0, (size_t)bytes);
        for (int64_t y = 0; y < vxm_side(part, VXM_Y); y++)
            memcpy(own->plain + y * row, data + y * vxm_side(job->box, VXM_X) * value_bytes,
                   (size_t)(vxm_side(part, VXM_X) * value_bytes));
        data = own->plain;
    }
    if (own->compressor) {
        bytes = (int64_t)libdeflate_zlib_compress(own->compressor, data, (size_t)bytes, own->packed,
                                                  (size_t)out->packed_room);
        data = own->packed;
    }
    const int64_t *at = part->first;
    const int64_t page = (at[VXM_T] * info->size[VXM_Z] + at[VXM_Z]) * info->size[VXM_C] + at[VXM_C];
    const int64_t across = vxm_divide_up(info->size[VXM_X], out->chunk[VXM_X]);
    const int64_t index = page * out->chunks + at[VXM_Y] / out->chunk[VXM_Y] * across + at[VXM_X] / out->chunk[VXM_X];
    out->offsets[index] = (uint64_t)atomic_fetch_add(&out->data_end, bytes);
    out->lengths[index] = (uint64_t)bytes;
    return vxm_file_write(out->file, (int64_t)out->offsets[index], bytes, data);
}

static vxm_status encode_piece(void *state, int64_t index, int lane)
{
    const encoding *job = state;
    const tiff_output *out = job->writer->state;
    const vxm_box part = vxm_box_piece(job->box, out->chunk, index);
    return encode_chunk(job, &out->encoders[lane], &part);
}

static vxm_status write_box(vxm_writer *writer, const vxm_box *box, const void *from)
{
    tiff_output *out = writer->state;
    if (out->chunked) {
        const int64_t end_before = out->data_end;
        encoding job = {.writer = writer, .box = box, .from = from};
        const vxm_status status = vxm_parallel_lanes(writer->runtime, out->encoder_count,
                                                     vxm_box_pieces(box, out->chunk), encode_piece, &job);
        if (status != VXM_OK)
            out->data_end = end_before;
        return status;
    }
    vxm_raw raw = vxm_raw_of_volume(&writer->info, "tzcyx");
    const vxm_slab slab = vxm_slab_of_box(box, "tzcyx");
    raw.stream.file = out->file;
    raw.offset = out->data_start;
    return vxm_raw_write(&raw, &slab, from);
}

static void free_compressor(void *compressor)
{
    libdeflate_free_compressor(compressor);
}

static vxm_status start(vxm_writer *writer)
{
    tiff_output *out = writer->state;
    VXM_TRY(vxm_file_create(writer->owner, writer->path, &out->file));
    if (!out->chunked)
        return vxm_file_reserve(out->file, out->data_end);
    VXM_NEW(writer->owner, out->offsets, out->pages * out->chunks);
    VXM_NEW(writer->owner, out->lengths, out->pages * out->chunks);
    VXM_NEW(writer->owner, out->encoders, out->encoder_count);
    for (encoder *own = out->encoders; own < out->encoders + out->encoder_count; own++) {
        VXM_NEW(writer->owner, own->plain, out->chunk_bytes);
        VXM_NEW(writer->owner, own->packed, out->packed_room);
        if (!writer->compressed)
            continue;
        own->compressor = libdeflate_alloc_compressor(1);
        if (!own->compressor)
            return VXM_FAIL(writer->runtime, VXM_ERROR_SPACE, "out of memory while compressing %s", writer->path);
        VXM_TRY(vxm_defer(writer->owner, free_compressor, own->compressor));
    }
    return VXM_OK;
}

static vxm_status choose_chunks(vxm_writer *writer, tiff_output *out)
{
    const vxm_write_options *options = &writer->options;
    const int64_t *size = writer->info.size;
    const int64_t value_bytes = vxm_type_size(writer->info.type);
    int compression = 0;
    if (options->compression)
        VXM_TRY(vxm_parse_choice(writer->runtime, "compression", options->compression,
                                 (const char *const[]){"none", "deflate", NULL}, &compression));
    writer->compressed = compression;
    out->tiled = options->chunk[VXM_X];
    out->chunked = out->tiled || writer->compressed;
    if (out->tiled && (options->chunk[VXM_X] % 16 || options->chunk[VXM_Y] % 16 ||
                       options->chunk[VXM_X] * options->chunk[VXM_Y] > 1 << 26))
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                        "the chunks of a TIFF must be multiples of 16 in x and y, and at most 2^26 pixels; try 256");
    const int64_t strip = writer->compressed ? VXM_MAX(STRIP_BYTES / (size[VXM_X] * value_bytes), 1) : size[VXM_Y];
    const int64_t chunk[VXM_AXES] = {out->tiled ? options->chunk[VXM_X] : size[VXM_X],
                                     out->tiled ? options->chunk[VXM_Y] : VXM_MIN(strip, size[VXM_Y]), 1, 1, 1};
    memcpy(out->chunk, chunk, sizeof chunk);
    out->chunks = vxm_divide_up(size[VXM_X], chunk[VXM_X]) * vxm_divide_up(size[VXM_Y], chunk[VXM_Y]);
    out->chunk_bytes = chunk[VXM_X] * chunk[VXM_Y] * value_bytes;
    writer->access.by_rows = !out->chunked;
    if (!out->chunked)
        return VXM_OK;
    out->packed_room = (int64_t)libdeflate_zlib_compress_bound(NULL, (size_t)out->chunk_bytes);
    const int64_t each = out->chunk_bytes + out->packed_room + 256 * VXM_KIB;
    out->encoder_count = vxm_lane_count(writer->runtime, options->workspace_limit, each);
    memcpy(writer->access.chunk, chunk, sizeof writer->access.chunk);
    writer->access.seconds_per_byte = writer->compressed ? 6e-9 : 0;
    writer->access.workspace_bytes = out->encoder_count * each + 16 * out->pages * out->chunks;
    return VXM_OK;
}

static vxm_status describe(vxm_writer *writer, tiff_output *out, bool *for_imagej)
{
    vxm_info *info = &writer->info;
    const bool ome = vxm_ends_with(writer->path, ".ome.tif") || vxm_ends_with(writer->path, ".ome.tiff") ||
                     vxm_ends_with(writer->path, ".ome.btf");
    const double side = fmin(info->voxel_size[VXM_X], info->voxel_size[VXM_Y]);
    if (!ome && side > 0 && side < 1e-8) /* too small for the fraction of a resolution tag */
        vxm_info_set_unit(info, VXM_ANGSTROM);
    *for_imagej = !ome && vxm_imagej_reads(info);
    if (*for_imagej) {
        VXM_TRY(vxm_imagej_make_notes(writer, &out->notes));
        VXM_TRY(vxm_imagej_describe(writer, &out->notes, &out->description));
    } else {
        VXM_TRY((ome ? vxm_ome_describe : vxm_shaped_describe)(writer, &out->description));
    }
    vxm_copy_attachment(info, vxm_format_tiff.name, VXM_TIFF_ORIENTATION, &out->orientation, 1);
    out->metadata_bytes = (int64_t)strlen(out->description) + 4 * out->notes.count + out->notes.size + 4;
    return VXM_OK;
}

vxm_status vxm_tiff_prepare(vxm_writer *writer)
{
    tiff_output *out;
    VXM_NEW(writer->owner, out, 1);
    out->directories = out->pages = writer->info.size[VXM_Z] * vxm_info_frames(&writer->info);
    if (out->pages > VXM_TIFF_MOST_DIRECTORIES)
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE, "%s would have more than the limit of %d pages. Write a .nii",
                        writer->path, VXM_TIFF_MOST_DIRECTORIES);
    VXM_TRY(choose_chunks(writer, out));
    bool for_imagej;
    VXM_TRY(describe(writer, out, &for_imagej));
    out->directory_room = 64 + ENTRIES * 20 + 16 * out->chunks;
    out->data_start = vxm_round_up(16 + out->directory_room + out->metadata_bytes, 256);
    const int64_t data_bytes = out->pages * out->chunks * VXM_MAX(out->chunk_bytes, out->packed_room);
    out->data_end = out->data_start + (out->chunked ? 0 : data_bytes);
    writer->disk_bytes = out->data_start + data_bytes + out->pages * out->directory_room;

    const bool imagej_reads_it = for_imagej && !out->chunked && out->chunk_bytes <= INT32_MAX;
    out->big = vxm_ends_with(writer->path, ".btf") || (writer->disk_bytes > UINT32_MAX && !imagej_reads_it);
    if (writer->disk_bytes > UINT32_MAX && !out->big) {
        out->directories = 1;
        vxm_notify(
            writer->runtime, VXM_NOTE,
            "%s passes 4 GiB and is laid out as ImageJ does then. Fiji and tifffile read that, but other programs "
            "see one page; name it .btf for BigTIFF",
            writer->path);
    }
    writer->state = out;
    writer->start = start;
    writer->write = write_box;
    writer->finish = finish;
    return VXM_OK;
}
