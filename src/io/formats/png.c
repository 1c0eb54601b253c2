/* Reading PNG, a row at a time. Values are the stored ones: no palette, gamma or stretching of few bits. */
#include "io/formats/formats.h"

#include <png.h>
#include <string.h>

typedef struct picture {
    const vxm_file *file;
    png_structp png;
    png_infop info;
    int64_t position;
    int64_t next_row;
    int64_t row_bytes;
    int passes; /* more than 1 if interlaced, and then all rows are held */
    bool ended;
    unsigned char *rows;
} picture;

static bool recognise(const vxm_head *head)
{
    return png_sig_cmp(head->bytes, 0, 8) == 0;
}

static void on_error(png_structp png, png_const_charp complaint)
{
    const picture *in = png_get_error_ptr(png);
    vxm_record_error(in->file->runtime, VXM_ERROR_INPUT, "%s is damaged: %s. Copy or export it again", in->file->path,
                     complaint);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp complaint)
{
    (void)png, (void)complaint;
}

static void read_bytes(png_structp png, png_bytep to, size_t bytes)
{
    picture *in = png_get_io_ptr(png);
    if (vxm_file_read(in->file, in->position, (int64_t)bytes, to) != VXM_OK)
        png_longjmp(png, 1);
    in->position += (int64_t)bytes;
}

static void close_picture(void *object)
{
    picture *in = object;
    png_destroy_read_struct(&in->png, &in->info, NULL);
    in->next_row = INT64_MAX;
}

static vxm_status restart(picture *in)
{
    close_picture(in);
    in->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, in, on_error, on_warning);
    in->info = png_create_info_struct(in->png);
    if (!in->info)
        return VXM_FAIL(in->file->runtime, VXM_ERROR_SPACE, "out of memory while opening %s", in->file->path);
    if (setjmp(png_jmpbuf(in->png)))
        return vxm_check_cancelled(in->file->runtime);
    in->position = 0;
    png_set_read_fn(in->png, in, read_bytes);
    png_set_keep_unknown_chunks(in->png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep) "acTL", 1);
    png_read_info(in->png, in->info);
    png_set_benign_errors(in->png, 0); /* among the pixels, they are a wrong checksum or a wrong length */
    const int64_t stored_row = (int64_t)png_get_rowbytes(in->png, in->info);
    if (stored_row * png_get_image_height(in->png, in->info) / VXM_GZIP_BEST_RATIO > in->file->size)
        png_error(in->png, "its header promises more than it holds");
    png_set_packing(in->png);
    png_set_swap(in->png);
    in->passes = png_set_interlace_handling(in->png);
    png_read_update_info(in->png, in->info);
    if (in->row_bytes && in->row_bytes != (int64_t)png_get_rowbytes(in->png, in->info))
        png_error(in->png, "it changed while it was being read");
    in->row_bytes = (int64_t)png_get_rowbytes(in->png, in->info);
    in->next_row = 0;
    in->ended = false;
    return VXM_OK;
}

/* Decodes up to and including a row. */
static vxm_status advance(picture *in, int64_t row, int64_t height)
{
    if (setjmp(png_jmpbuf(in->png))) {
        close_picture(in);
        return vxm_check_cancelled(in->file->runtime);
    }
    for (; in->next_row < (in->passes > 1 ? in->passes * height : row + 1); in->next_row++)
        png_read_row(in->png, in->rows + (in->passes > 1 ? in->next_row % height * in->row_bytes : 0), NULL);
    if (!in->ended && in->next_row == in->passes * height) {
        png_set_benign_errors(in->png, 1);
        png_read_end(in->png, NULL);
        in->ended = true;
    }
    return VXM_OK;
}

static vxm_status read_slab(vxm_array *array, const vxm_slab *slab, void *to)
{
    picture *in = array->state;
    const int64_t value_bytes = vxm_type_size(array->info.type);
    const int64_t pixel = in->row_bytes / array->shape[1];
    const int64_t taken = array->rank > 2 ? slab->count[2] * value_bytes : pixel;
    const int64_t start = slab->first[1] * pixel + (array->rank > 2 ? slab->first[2] * value_bytes : 0);
    if (!in->rows)
        VXM_NEW(array->owner, in->rows, array->access.workspace_bytes);
    if (!in->png || (in->passes == 1 && in->next_row > slab->first[0]))
        VXM_TRY(restart(in));
    char *out = to;
    for (int64_t y = slab->first[0]; y < slab->first[0] + slab->count[0]; y++, out += slab->count[1] * taken) {
        VXM_TRY(advance(in, y, array->shape[0]));
        const unsigned char *row = in->rows + (in->passes > 1 ? y * in->row_bytes : 0) + start;
        if (taken == pixel)
            memcpy(out, row, (size_t)(slab->count[1] * pixel));
        for (int64_t x = 0; taken < pixel && x < slab->count[1]; x++)
            memcpy(out + x * taken, row + x * pixel, (size_t)taken);
    }
    return VXM_OK;
}

/* The checksums come after the last row. */
static vxm_status verify(vxm_array *array)
{
    picture *in = array->state;
    return in->png && in->next_row > 0 ? advance(in, array->shape[0] - 1, array->shape[0]) : VXM_OK;
}

static vxm_status refuse_animation(const vxm_array *array, const picture *in)
{
    png_unknown_chunkp chunks;
    if (png_get_unknown_chunks(in->png, in->info, &chunks) && chunks[0].size >= 4 &&
        png_get_uint_32(chunks[0].data) > 1)
        return VXM_BAD_FILE(array, "is an animated PNG, whose frames voxmill does not read. Save them as a TIFF stack");
    return VXM_OK;
}

static void read_voxel_size(vxm_info *info, const picture *in)
{
    const double per_metre[] = {png_get_x_pixels_per_meter(in->png, in->info),
                                png_get_y_pixels_per_meter(in->png, in->info)};
    if (per_metre[0] * 0.0254 <= VXM_MOST_PRINT_DPI || per_metre[1] == 0)
        return;
    info->unit = VXM_MICROMETRE;
    for (int axis = VXM_X; axis <= VXM_Y; axis++)
        info->voxel_size[axis] = 1e6 / per_metre[axis];
}

static vxm_status open_png(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    (void)head;
    picture *in;
    VXM_NEW(array->owner, in, 1);
    in->file = stream.file;
    VXM_TRY(vxm_defer(array->owner, close_picture, in));
    VXM_TRY(restart(in));
    VXM_TRY(refuse_animation(array, in));
    read_voxel_size(&array->info, in);
    const int64_t height = png_get_image_height(in->png, in->info);
    const int64_t width = png_get_image_width(in->png, in->info);
    const int channels = png_get_channels(in->png, in->info);
    vxm_array_add_dimension(array, 'y', height, height);
    vxm_array_add_dimension(array, 'x', width, width);
    if (channels > 1)
        vxm_array_add_dimension(array, 'c', channels, channels);
    array->info.type = png_get_bit_depth(in->png, in->info) == 16 ? VXM_UINT16 : VXM_UINT8;
    array->access.seconds_per_byte = 8e-9;
    array->access.workspace_bytes = in->row_bytes * (in->passes > 1 ? height : 1);
    array->read = read_slab;
    array->verify = verify;
    array->state = in;
    return VXM_OK;
}

const vxm_format vxm_format_png = {.name = "PNG", .recognise = recognise, .open = open_png};
