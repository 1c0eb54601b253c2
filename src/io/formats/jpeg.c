/* Reading JPEG through libjpeg. The rows are held if the workspace allows, and are otherwise decoded again for each
 * channel. The library's warnings mean lost pixels, so they are errors. */
#include "base/os.h"
#include "base/pool.h"
#include "io/formats/formats.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>
/* It needs the former. */
#include <jerror.h>

typedef struct picture {
    const vxm_file *file;
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    jmp_buf failure;
    bool started;
    int64_t position;
    int64_t row_bytes, held_rows;
    unsigned char *rows;
    unsigned char input[16 << 10];
} picture;

static bool recognise(const vxm_head *head)
{
    return memcmp(head->bytes, "\xff\xd8\xff", 3) == 0;
}

static void on_error(j_common_ptr jpeg)
{
    picture *in = jpeg->client_data;
    char complaint[JMSG_LENGTH_MAX];
    in->errors.format_message(jpeg, complaint);
    vxm_record_error(
        in->file->runtime, VXM_ERROR_INPUT,
        "%s is damaged, or a variant of JPEG that voxmill does not read: %s. Copy it again, or save it as TIFF",
        in->file->path, complaint);
    longjmp(in->failure, 1);
}

static void on_message(j_common_ptr jpeg, int level)
{
    if (level < 0 && jpeg->err->msg_code != JWRN_JFIF_MAJOR)
        on_error(jpeg);
}

static void do_nothing(j_decompress_ptr jpeg)
{
    (void)jpeg;
}

static boolean refill(j_decompress_ptr jpeg)
{
    picture *in = jpeg->client_data;
    const int64_t bytes = VXM_MIN(in->file->size - in->position, (int64_t)sizeof in->input);
    if (bytes <= 0)
        ERREXIT(jpeg, JERR_INPUT_EOF);
    if (vxm_file_read(in->file, in->position, bytes, in->input) != VXM_OK)
        longjmp(in->failure, 1);
    in->position += bytes;
    in->source.next_input_byte = in->input;
    in->source.bytes_in_buffer = (size_t)bytes;
    return TRUE;
}

static void skip(j_decompress_ptr jpeg, long bytes)
{
    picture *in = jpeg->client_data;
    in->position += VXM_MAX(bytes, 0) - (int64_t)in->source.bytes_in_buffer;
    in->source.bytes_in_buffer = 0;
}

static void close_picture(void *object)
{
    picture *in = object;
    jpeg_destroy_decompress(&in->jpeg);
    in->started = false;
}

static vxm_status read_header(picture *in)
{
    close_picture(in);
    in->jpeg.err = jpeg_std_error(&in->errors);
    in->jpeg.client_data = in;
    in->errors.error_exit = on_error;
    in->errors.emit_message = on_message;
    if (setjmp(in->failure))
        return vxm_check_cancelled(in->file->runtime);
    jpeg_create_decompress(&in->jpeg);
    in->position = 0;
    in->source = (struct jpeg_source_mgr){NULL, 0, do_nothing, refill, skip, jpeg_resync_to_restart, do_nothing};
    in->jpeg.src = &in->source;
    jpeg_read_header(&in->jpeg, TRUE);
    if (in->row_bytes && in->row_bytes != (int64_t)in->jpeg.image_width * in->jpeg.num_components)
        ERREXIT(&in->jpeg, JERR_WIDTH_OVERFLOW);
    return VXM_OK;
}

/* Decodes up to and including a row. */
static vxm_status advance(picture *in, int64_t row)
{
    if (!in->started || row < (int64_t)in->jpeg.output_scanline - in->held_rows)
        VXM_TRY(read_header(in));
    if (setjmp(in->failure)) {
        in->started = false;
        return vxm_check_cancelled(in->file->runtime);
    }
    if (!in->started)
        in->started = jpeg_start_decompress(&in->jpeg);
    while (in->jpeg.output_scanline <= row)
        jpeg_read_scanlines(&in->jpeg, &(JSAMPROW){in->rows + in->jpeg.output_scanline % in->held_rows * in->row_bytes},
                            1);
    return VXM_OK;
}

typedef struct reading {
    picture *in;
    const vxm_slab *slab;
    int64_t samples, taken; /* of a pixel */
    unsigned char *to;
} reading;

static vxm_status copy_row(void *state, int64_t index, int worker)
{
    (void)worker;
    const reading *job = state;
    const int64_t *first = job->slab->first, width = job->slab->count[1], taken = job->taken;
    const unsigned char *row =
        job->in->rows + (first[0] + index) % job->in->held_rows * job->in->row_bytes + first[1] * job->samples;
    unsigned char *restrict out = job->to + index * width * taken;
    if (taken == job->samples) {
        memcpy(out, row, (size_t)(width * taken));
        return VXM_OK;
    }
    row += first[2];
    for (int64_t c = 0; c < taken; c++) {
        for (int64_t x = 0; x < width; x++)
            out[x * taken + c] = row[3 * x + c];
    }
    return VXM_OK;
}

/* Decoding takes one thread, so another has the system provide the pages meanwhile. */
static vxm_status decode_or_prepare(void *state, int64_t index, int worker)
{
    (void)worker;
    const reading *job = state;
    const int64_t *count = job->slab->count, end = job->slab->first[0] + count[0];
    if (index == 0)
        return advance(job->in, end - 1);
    vxm_os_prepare_pages(job->in->rows, (size_t)(end * job->in->row_bytes));
    vxm_os_prepare_pages(job->to, (size_t)(count[0] * count[1] * job->taken));
    return VXM_OK;
}

static vxm_status read_slab(vxm_array *array, const vxm_slab *slab, void *to)
{
    picture *in = array->state;
    reading job = {in, slab, array->rank > 2 ? 3 : 1, array->rank > 2 ? slab->count[2] : 1, to};
    if (!in->rows)
        VXM_NEW(array->owner, in->rows, in->held_rows * in->row_bytes);
    if (in->held_rows == array->shape[0]) {
        VXM_TRY(vxm_parallel(array->runtime, 2, decode_or_prepare, &job));
        return vxm_parallel(array->runtime, slab->count[0], copy_row, &job);
    }
    for (int64_t y = 0; y < slab->count[0]; y++) {
        VXM_TRY(advance(in, slab->first[0] + y));
        copy_row(&job, y, 0);
    }
    return VXM_OK;
}

static void read_voxel_size(vxm_info *info, const struct jpeg_decompress_struct *jpeg)
{
    enum { PER_INCH = 1, PER_CENTIMETRE };
    const double micrometres = jpeg->density_unit == PER_INCH ? 25400 : jpeg->density_unit == PER_CENTIMETRE ? 1e4 : 0;
    if (micrometres == 0 || jpeg->X_density * 25400 / micrometres <= VXM_MOST_PRINT_DPI || jpeg->Y_density == 0)
        return;
    info->unit = VXM_MICROMETRE;
    info->voxel_size[VXM_X] = micrometres / jpeg->X_density;
    info->voxel_size[VXM_Y] = micrometres / jpeg->Y_density;
}

static vxm_status open_jpeg(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    (void)head;
    picture *in;
    VXM_NEW(array->owner, in, 1);
    in->file = stream.file;
    VXM_TRY(vxm_defer(array->owner, close_picture, in));
    VXM_TRY(read_header(in));
    const int64_t height = in->jpeg.image_height, width = in->jpeg.image_width, channels = in->jpeg.num_components;
    if (channels != 1 && channels != 3)
        return VXM_BAD_FILE(array, "is a JPEG in CMYK, which voxmill does not read. Save it as RGB or grey");
    read_voxel_size(&array->info, &in->jpeg);
    vxm_array_add_dimension(array, 'y', height, height);
    vxm_array_add_dimension(array, 'x', width, width);
    if (channels > 1)
        vxm_array_add_dimension(array, 'c', channels, channels);
    in->row_bytes = width * channels;
    in->held_rows = channels > 1 && height * in->row_bytes <= array->options->workspace_limit ? height : 1;
    /* For several scans the library holds every coefficient. */
    const bool scans = in->jpeg.progressive_mode || in->jpeg.comps_in_scan < channels;
    array->access.workspace_bytes = (in->held_rows + (scans ? 2 * height : 0) + 64) * in->row_bytes;
    array->access.seconds_per_byte = 3e-9;
    array->info.type = VXM_UINT8;
    array->read = read_slab;
    array->state = in;
    return VXM_OK;
}

const vxm_format vxm_format_jpeg = {.name = "JPEG", .recognise = recognise, .open = open_jpeg};
