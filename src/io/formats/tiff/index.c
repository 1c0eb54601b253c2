/* Checking a TIFF's pages, and noting where each lies. */
#include "io/formats/tiff/tags.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

vxm_status vxm_tiff_read_layout(const vxm_array *array, const vxm_tiff_handle *handle, vxm_tiff_layout *layout)
{
    const uint16_t samples = (uint16_t)vxm_tiff_field(handle, TIFFTAG_SAMPLESPERPIXEL);
    const uint16_t bits = (uint16_t)vxm_tiff_field(handle, TIFFTAG_BITSPERSAMPLE);
    const uint16_t format = (uint16_t)vxm_tiff_field(handle, TIFFTAG_SAMPLEFORMAT);
    const uint16_t compression = (uint16_t)vxm_tiff_field(handle, TIFFTAG_COMPRESSION);
    *layout = (vxm_tiff_layout){vxm_tiff_field(handle, TIFFTAG_IMAGEWIDTH),
                                vxm_tiff_field(handle, TIFFTAG_IMAGELENGTH),
                                samples,
                                bits,
                                samples > 1 && vxm_tiff_field(handle, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE,
                                VXM_UINT8};
    const char sort = "?uifu?"[VXM_MIN(format, 5)];
    const bool packed = sort == 'u' && bits >= 1 && bits < 16;
    if ((bits % 8 && !packed) || !vxm_type_of(sort, (bits + 7) / 8, &layout->type))
        return VXM_BAD_FILE(array, "has %d-bit samples of format %d, which voxmill does not read. Export it as float32",
                            bits, format);
    if (compression >= 65000 && compression <= 65002)
        return VXM_BAD_FILE(array, "holds electron events (EER), which voxmill does not read. Render them to TIFF or "
                                   "MRC first, as relion_convert_to_tiff does");
    if (!TIFFIsCODECConfigured(compression) || compression == COMPRESSION_OJPEG)
        return VXM_BAD_FILE(array, "uses TIFF compression %d, which libtiff cannot decode here. Export it uncompressed",
                            compression);
    if (vxm_tiff_field(handle, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR && compression != COMPRESSION_JPEG)
        return VXM_BAD_FILE(array, "holds YCbCr colour. Export it as RGB or grey");
    if (vxm_tiff_field(handle, TIFFTAG_IMAGEDEPTH) > 1)
        return VXM_BAD_FILE(array, "has three-dimensional pages. Export it with one plane to a page");
    return VXM_OK;
}

bool vxm_tiff_same_layout(const vxm_tiff_layout *a, const vxm_tiff_layout *b)
{
    return a->width == b->width && a->height == b->height && a->samples == b->samples && a->bits == b->bits &&
           a->planar == b->planar && a->type == b->type;
}

vxm_phrase vxm_tiff_layout_text(const vxm_tiff_layout *layout)
{
    vxm_phrase text =
        vxm_phrase_of("%" PRIu32 "x%" PRIu32 " %s", layout->width, layout->height, vxm_type_names[layout->type]);
    if (layout->samples > 1)
        vxm_append(text.text, sizeof text.text, " in %d%s samples", layout->samples, layout->planar ? " planar" : "");
    return text;
}

double vxm_tiff_page_bytes(const vxm_tiff_layout *layout)
{
    return (double)layout->width * layout->height * layout->samples * vxm_type_size(layout->type);
}

/* libtiff knows the tag only beside some codecs. Those made for pictures predict in ways of their own. */
static vxm_status read_predictor(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image, vxm_tiff_page *page)
{
    const uint32_t compression = vxm_tiff_field(handle, TIFFTAG_COMPRESSION);
    const bool hidden = compression == COMPRESSION_NONE || compression == COMPRESSION_PACKBITS;
    const bool known = compression == COMPRESSION_LZW || compression == COMPRESSION_DEFLATE ||
                       compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_ZSTD ||
                       compression == COMPRESSION_LZMA;
    page->predictor = known ? (uint16_t)vxm_tiff_field(handle, TIFFTAG_PREDICTOR) : 0;
    if (hidden && (image->predicted || !image->pages || page == image->pages)) {
        vxm_owner owner = {.runtime = array->runtime};
        vxm_tiff_tags tags;
        vxm_blob value = {0};
        vxm_status status = vxm_tiff_read_tags(&owner, handle, 0, &tags);
        if (status == VXM_OK)
            status = vxm_tiff_load_tag(&tags, TIFFTAG_PREDICTOR, 0, &value);
        page->predictor = (uint16_t)vxm_blob_integer(&value, 0, (int)VXM_MIN(value.size, 4));
        image->predicted |= page->predictor > PREDICTOR_NONE;
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    if (page->predictor > (image->layout.bits % 8 ? PREDICTOR_HORIZONTAL : PREDICTOR_FLOATINGPOINT))
        return VXM_BAD_FILE(array, "uses TIFF predictor %d, which voxmill does not undo. Export it without one",
                            page->predictor);
    return VXM_OK;
}

/* Checks that the page's chunks lie within the file, and finds whether they can be read without libtiff. */
static vxm_status locate_data(vxm_tiff_handle *handle, vxm_tiff_image *image, vxm_tiff_page *page)
{
    TIFF *tiff = handle->tiff;
    const bool tiled = TIFFIsTiled(tiff);
    const uint32_t count = tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const uint64_t file_size = (uint64_t)handle->file->size;
    const uint64_t start = TIFFGetStrileOffset(tiff, 0);
    bool plain = !tiled && vxm_tiff_field(handle, TIFFTAG_COMPRESSION) == COMPRESSION_NONE &&
                 image->layout.bits % 8 == 0 && vxm_tiff_field(handle, TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB &&
                 page->predictor <= PREDICTOR_NONE;
    uint64_t next = start;
    uint64_t largest = 0;
    for (uint32_t chunk = 0; chunk < count; chunk++) {
        const uint64_t offset = TIFFGetStrileOffset(tiff, chunk);
        const uint64_t bytes = TIFFGetStrileByteCount(tiff, chunk);
        handle->past_end |= offset > file_size || bytes > file_size - offset;
        if (offset == 0 || bytes == 0)
            handle->complaint = vxm_phrase_of("part of page %" PRId64 " was never written", handle->number);
        if (handle->past_end || offset == 0 || bytes == 0)
            return vxm_tiff_failure(handle);
        plain = plain && offset == next;
        next = offset + bytes;
        largest = VXM_MAX(largest, bytes);
    }
    if (plain && (double)(next - start) == vxm_tiff_page_bytes(&image->layout)) {
        page->data = (int64_t)start;
        return VXM_OK;
    }
    if (vxm_tiff_field(handle, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    const uint64_t decoded = tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
    if (decoded == 0 || decoded > (uint64_t)1 << 40)
        return vxm_tiff_failure(handle);
    const uint64_t row = tiled ? TIFFTileRowSize64(tiff) : TIFFScanlineSize64(tiff);
    image->decoded_bytes = VXM_MAX(image->decoded_bytes, (int64_t)decoded);
    image->stored_bytes = VXM_MAX(image->stored_bytes, (int64_t)VXM_MAX(largest, row));
    if (!image->chunk_width) {
        image->chunk_width = tiled ? vxm_tiff_field(handle, TIFFTAG_TILEWIDTH) : image->layout.width;
        image->chunk_height =
            VXM_MIN(vxm_tiff_field(handle, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP), image->layout.height);
    }
    return VXM_OK;
}

static vxm_status make_room(vxm_array *array, vxm_tiff_image *image, int64_t count)
{
    if (count > VXM_TIFF_MOST_PAGES)
        return VXM_BAD_FILE(array, "has more than the limit of %d pages", VXM_TIFF_MOST_PAGES);
    if (count <= image->page_room)
        return VXM_OK;
    const vxm_tiff_page *before = image->pages;
    image->page_room = VXM_MAX(count, 2 * image->page_room + 4);
    VXM_NEW(array->owner, image->pages, image->page_room);
    if (before)
        memcpy(image->pages, before, (size_t)image->page_count * sizeof *before);
    return VXM_OK;
}

static vxm_status locate_page(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image, vxm_tiff_page *page)
{
    *page = (vxm_tiff_page){.big_endian = TIFFIsBigEndian(handle->tiff),
                            .directory = (int64_t)TIFFCurrentDirOffset(handle->tiff)};
    VXM_TRY(read_predictor(array, handle, image, page));
    return locate_data(handle, image, page);
}

vxm_status vxm_tiff_read_page(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image, vxm_tiff_page *page)
{
    vxm_tiff_layout layout;
    VXM_TRY(vxm_tiff_read_layout(array, handle, &layout));
    if (image->layout.samples == 0)
        image->layout = layout;
    const vxm_tiff_layout *first = &image->layout;
    if (!vxm_tiff_same_layout(&layout, first))
        return VXM_BAD_FILE(
            array, "is not one stack: it starts with %s, but page %" PRId64 " of %s is %s. Save its images apart",
            vxm_tiff_layout_text(first).text, handle->number, handle->file->path, vxm_tiff_layout_text(&layout).text);
    return locate_page(array, handle, image, page);
}

vxm_status vxm_tiff_add_page(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image)
{
    VXM_TRY(make_room(array, image, image->page_count + 1));
    return locate_page(array, handle, image, &image->pages[image->page_count++]);
}

bool vxm_tiff_is_lone_plane(const vxm_array *array, const vxm_tiff_image *image)
{
    enum { PADDING = 8 };
    const vxm_tiff_page *page = &image->pages[0];
    const double bytes = vxm_tiff_page_bytes(&image->layout);
    if (array->options->axes && !strpbrk(array->options->axes, "zctZCT") &&
        (double)(image->file->size - page->data) < 2 * bytes)
        return true;
    if (page->directory > page->data)
        return !page->data || (double)(page->directory - page->data) < 2 * bytes;
    return (double)(image->file->size - page->data) < bytes + VXM_MIN(bytes, PADDING);
}

vxm_status vxm_tiff_extend(vxm_array *array, vxm_tiff_image *image, int64_t count)
{
    const vxm_tiff_page first = image->pages[0];
    const double bytes = vxm_tiff_page_bytes(&image->layout);
    const double held = (double)(image->file->size - first.data) / bytes;
    /* An acquisition that was stopped ends with a plane, and a copy that was cut short seldom does. */
    if ((array->options->picks_time || array->options->axes) && held == floor(held) && held < (double)count)
        count = (int64_t)held;
    if (image->page_count > 1 || !first.data || (double)first.data + (double)count * bytes > (double)image->file->size)
        return VXM_BAD_FILE(
            array, "is truncated: it states %" PRId64 " images but holds fewer. Copy or export it again", count);
    VXM_TRY(make_room(array, image, count));
    for (; image->page_count < count; image->page_count++) {
        image->pages[image->page_count] = first;
        image->pages[image->page_count].data += image->page_count * (int64_t)bytes;
    }
    return VXM_OK;
}
