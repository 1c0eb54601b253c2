/* Walking a TIFF's pages once, to check them and note where each lies. */
#include "io/tiff/tiff.h"

#include <inttypes.h>
#include <string.h>

static uint16_t short_field(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag)
{
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static vxm_status read_layout(const vxm_array *array, TIFF *tiff, vxm_tiff_layout *layout)
{
    const uint16_t samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    const uint16_t bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE);
    const uint16_t format = short_field(tiff, TIFFTAG_SAMPLEFORMAT);
    const uint16_t compression = short_field(tiff, TIFFTAG_COMPRESSION);
    *layout = (vxm_tiff_layout){long_field(tiff, TIFFTAG_IMAGEWIDTH),
                                long_field(tiff, TIFFTAG_IMAGELENGTH),
                                samples,
                                bits,
                                samples > 1 && short_field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE,
                                VXM_UINT8};
    const char sort = "?uifu?"[VXM_MIN(format, 5)];
    const bool packed = sort == 'u' && bits >= 1 && bits < 16;
    if ((bits % 8 && !packed) || !vxm_type_of(sort, (bits + 7) / 8, &layout->type))
        return VXM_BAD_FILE(array, "has %d-bit samples of format %d, which voxmill does not read. Export it as float32",
                            bits, format);
    if (!TIFFIsCODECConfigured(compression) || compression == COMPRESSION_OJPEG)
        return VXM_BAD_FILE(array, "uses TIFF compression %d, which libtiff cannot decode here. Export it uncompressed",
                            compression);
    if (short_field(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR && compression != COMPRESSION_JPEG)
        return VXM_BAD_FILE(array, "holds YCbCr colour. Export it as RGB or grey");
    if (long_field(tiff, TIFFTAG_IMAGEDEPTH) > 1)
        return VXM_BAD_FILE(array, "has three-dimensional pages. Export it with one plane to a page");
    return VXM_OK;
}

static vxm_phrase layout_text(const vxm_tiff_layout *layout)
{
    return vxm_phrase_of("%" PRIu32 "x%" PRIu32 " with %d %s%s sample%s", layout->width, layout->height,
                         layout->samples, layout->planar ? "planar " : "", vxm_type_names[layout->type],
                         layout->samples > 1 ? "s" : "");
}

static double page_bytes(const vxm_tiff_layout *layout)
{
    return (double)layout->width * layout->height * layout->samples * vxm_type_size(layout->type);
}

/* Checks that the page's chunks lie within the file, and finds whether they can be read without libtiff. */
static vxm_status locate_data(vxm_tiff_handle *handle, vxm_tiff_image *image, vxm_tiff_page *page)
{
    TIFF *tiff = handle->tiff;
    const bool tiled = TIFFIsTiled(tiff);
    const uint32_t count = tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const uint64_t file_size = (uint64_t)handle->file->size;
    const uint64_t start = TIFFGetStrileOffset(tiff, 0);
    bool plain = !tiled && short_field(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_NONE && image->layout.bits % 8 == 0 &&
                 short_field(tiff, TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB;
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
    if (plain && (double)(next - start) == page_bytes(&image->layout)) {
        page->data = (int64_t)start;
        return VXM_OK;
    }
    if (short_field(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    const uint64_t decoded = tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
    if (decoded == 0 || decoded > (uint64_t)1 << 40)
        return vxm_tiff_failure(handle);
    image->chunk_bytes = VXM_MAX(image->chunk_bytes, (int64_t)(decoded + largest));
    if (!image->chunk_width) {
        image->chunk_width = tiled ? long_field(tiff, TIFFTAG_TILEWIDTH) : image->layout.width;
        image->chunk_height =
            VXM_MIN(long_field(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP), image->layout.height);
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
    image->page_room = VXM_MAX(count, 2 * image->page_room + 64);
    VXM_NEW(array->owner, image->pages, image->page_room);
    if (before)
        memcpy(image->pages, before, (size_t)image->page_count * sizeof *before);
    return VXM_OK;
}

vxm_status vxm_tiff_read_page(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image, vxm_tiff_page *page)
{
    vxm_tiff_layout layout;
    VXM_TRY(read_layout(array, handle->tiff, &layout));
    if (image->layout.samples == 0)
        image->layout = layout;
    const vxm_tiff_layout *first = &image->layout;
    if (layout.width != first->width || layout.height != first->height || layout.samples != first->samples ||
        layout.bits != first->bits || layout.planar != first->planar || layout.type != first->type)
        return VXM_BAD_FILE(
            array, "is not one stack: it starts with %s, but page %" PRId64 " of %s is %s. Save its images apart",
            layout_text(first).text, handle->number, handle->file->path, layout_text(&layout).text);
    *page = (vxm_tiff_page){.big_endian = TIFFIsBigEndian(handle->tiff),
                            .directory = (int64_t)TIFFCurrentDirOffset(handle->tiff)};
    return locate_data(handle, image, page);
}

/* Some writers mark every page as reduced, so one is passed over only if it is smaller too. */
static bool is_thumbnail(TIFF *tiff, const vxm_tiff_image *image)
{
    return image->page_count && (long_field(tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) &&
           long_field(tiff, TIFFTAG_IMAGEWIDTH) < image->layout.width;
}

vxm_status vxm_tiff_index(vxm_array *array, vxm_tiff_handle *handle, vxm_tiff_image *image)
{
    int64_t thumbnails = 0;
    for (bool found = true; found;) {
        if (is_thumbnail(handle->tiff, image)) {
            thumbnails++;
        } else {
            VXM_TRY(make_room(array, image, image->page_count + 1));
            VXM_TRY(vxm_tiff_read_page(array, handle, image, &image->pages[image->page_count++]));
        }
        VXM_TRY(vxm_tiff_go_to(handle, handle->number + 1, &found));
    }
    if (thumbnails)
        VXM_FILE_NOTICE(array, VXM_NOTE, "%s: passing over %" PRId64 " reduced copies of the image", array->path,
                        thumbnails);
    return VXM_OK;
}

vxm_status vxm_tiff_extend(vxm_array *array, vxm_tiff_image *image, int64_t count)
{
    const vxm_tiff_page first = image->pages[0];
    const double bytes = page_bytes(&image->layout);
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
