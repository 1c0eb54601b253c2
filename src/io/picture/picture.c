/* Drawing and saving pictures. */
#include "io/picture/picture.h"

#include "base/elementary.h"

#include <math.h>
#include <png.h>
#include <string.h>

vxm_status vxm_picture_create(vxm_owner *owner, int width, int height, uint8_t grey, vxm_picture *picture)
{
    *picture = (vxm_picture){.width = width, .height = height};
    VXM_NEW(owner, picture->pixels, 3 * (int64_t)width * height);
    vxm_picture_fill(picture, 0, 0, width, height, grey);
    return VXM_OK;
}

uint8_t *vxm_picture_pixel(const vxm_picture *picture, int x, int y)
{
    return picture->pixels + 3 * ((int64_t)y * picture->width + x);
}

void vxm_picture_paint(const vxm_picture *picture, int left, int top, int width, int height, uint32_t colour)
{
    const uint8_t channels[3] = {(uint8_t)(colour >> 16), (uint8_t)(colour >> 8), (uint8_t)colour};
    for (int y = VXM_MAX(top, 0); y < VXM_MIN(top + height, picture->height); y++) {
        for (int x = VXM_MAX(left, 0); x < VXM_MIN(left + width, picture->width); x++)
            memcpy(vxm_picture_pixel(picture, x, y), channels, 3);
    }
}

void vxm_picture_fill(const vxm_picture *picture, int left, int top, int width, int height, uint8_t grey)
{
    vxm_picture_paint(picture, left, top, width, height, grey * 0x010101U);
}

/* Seven rows of five dots for each letter, the top bit on the left. "~" is the micro sign, and "A" the angstrom. */
static const char letters[] = "0125.-+346789Acehilmnos~vxbdfgkprtuwyz,:=<LRajq[]_";
static const uint8_t glyphs[][7] = {
    {14, 17, 17, 17, 17, 17, 14}, {4, 12, 4, 4, 4, 4, 14},      {14, 17, 1, 2, 4, 8, 31},
    {31, 16, 30, 1, 1, 17, 14},   {0, 0, 0, 0, 0, 12, 12},      {0, 0, 0, 14, 0, 0, 0},
    {0, 4, 4, 31, 4, 4, 0},       {30, 1, 1, 14, 1, 1, 30},     {17, 17, 17, 31, 1, 1, 1},
    {14, 16, 16, 30, 17, 17, 14}, {31, 1, 2, 4, 4, 4, 4},       {14, 17, 17, 14, 17, 17, 14},
    {14, 17, 17, 15, 1, 1, 14},   {4, 0, 14, 17, 31, 17, 17},   {0, 0, 15, 16, 16, 16, 15},
    {0, 0, 14, 17, 31, 16, 15},   {16, 16, 30, 17, 17, 17, 17}, {4, 0, 4, 4, 4, 4, 4},
    {4, 4, 4, 4, 4, 4, 6},        {0, 0, 30, 21, 21, 21, 21},   {0, 0, 30, 17, 17, 17, 17},
    {0, 0, 14, 17, 17, 17, 14},   {0, 0, 15, 16, 14, 1, 30},    {0, 0, 18, 18, 18, 29, 16},
    {0, 0, 17, 17, 17, 10, 4},    {0, 0, 17, 10, 4, 10, 17},    {16, 16, 30, 17, 17, 17, 30},
    {1, 1, 15, 17, 17, 17, 15},   {6, 8, 8, 28, 8, 8, 8},       {0, 0, 15, 17, 15, 1, 14},
    {16, 16, 18, 20, 24, 20, 18}, {0, 0, 30, 17, 30, 16, 16},   {0, 0, 22, 24, 16, 16, 16},
    {8, 8, 28, 8, 8, 8, 6},       {0, 0, 17, 17, 17, 17, 15},   {0, 0, 17, 17, 21, 21, 10},
    {0, 0, 17, 17, 15, 1, 14},    {0, 0, 31, 2, 4, 8, 31},      {0, 0, 0, 0, 12, 4, 8},
    {0, 0, 4, 0, 0, 4, 0},        {0, 0, 31, 0, 31, 0, 0},      {0, 2, 4, 8, 4, 2, 0},
    {16, 16, 16, 16, 16, 16, 31}, {30, 17, 17, 30, 20, 18, 17}, {0, 0, 14, 1, 15, 17, 15},
    {2, 0, 6, 2, 2, 18, 12},      {0, 0, 15, 17, 15, 1, 1},     {14, 8, 8, 8, 8, 8, 14},
    {14, 2, 2, 2, 2, 2, 14},      {0, 0, 0, 0, 0, 0, 31}};

void vxm_picture_write(const vxm_picture *picture, int left, int top, const char *text)
{
    for (; *text; text++, left += VXM_LETTER_WIDTH) {
        const char *letter = strchr(letters, *text);
        for (int dot = 0; letter && dot < 35; dot++) {
            if (glyphs[letter - letters][dot / 5] >> (4 - dot % 5) & 1)
                vxm_picture_fill(picture, left + 2 * (dot % 5), top + 2 * (dot / 5), 2, 2, 255);
        }
    }
}

static bool is_calibrated(const vxm_info *info)
{
    return info->voxel_size[VXM_X] > 0 && info->voxel_size[VXM_Y] > 0;
}

double vxm_picture_step(const vxm_info *info, int axis)
{
    const double step = info->voxel_size[info->voxel_size[axis] > 0 ? axis : VXM_X];
    return is_calibrated(info) ? fmin(fmax(step, 1e-100), 1e100) : 1;
}

/* The length is 1, 2 or 5 times a power of ten. */
void vxm_picture_scale_bar(const vxm_picture *picture, int left, int top, double scale, const vxm_info *info)
{
    const char *unit = !is_calibrated(info)           ? "voxels"
                       : info->unit == VXM_ANGSTROM   ? "A"
                       : info->unit == VXM_MICROMETRE ? "~m"
                                                      : vxm_unit_names[info->unit];
    const double most = 160 / scale;
    const double decade = vxm_pow(10, floor(vxm_log10(most)));
    const double length = decade * (most >= 5 * decade ? 5 : most >= 2 * decade ? 2 : 1);
    const int pixels = (int)lround(length * scale);
    vxm_picture_fill(picture, left, top + 5, pixels, 5, 255);
    vxm_picture_write(picture, left + pixels + VXM_LETTER_WIDTH / 2, top, vxm_phrase_of("%g %s", length, unit).text);
}

vxm_status vxm_picture_encode(vxm_owner *owner, const vxm_picture *picture, const char *path, char **packed,
                              int64_t *bytes)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)picture->width,
                       .height = (png_uint_32)picture->height,
                       .format = PNG_FORMAT_RGB};
    png_alloc_size_t room = PNG_IMAGE_PNG_SIZE_MAX(image);
    VXM_NEW(owner, *packed, (int64_t)room);
    if (!png_image_write_to_memory(&image, *packed, &room, 0, picture->pixels, 0, NULL))
        return VXM_FAIL(owner->runtime, VXM_ERROR_SPACE, "cannot encode %s: %s", path, image.message);
    *bytes = (int64_t)room;
    return VXM_OK;
}
