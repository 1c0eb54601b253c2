/* Drawing and saving pictures. */
#include "io/picture.h"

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

void vxm_picture_fill(const vxm_picture *picture, int left, int top, int width, int height, uint8_t grey)
{
    width = VXM_MIN(width, picture->width - left);
    for (int y = top; y < VXM_MIN(top + height, picture->height) && width > 0; y++)
        memset(vxm_picture_pixel(picture, left, y), grey, 3 * (size_t)width);
}

/* Seven rows of five dots for each letter, the top bit on the left. "u" is drawn as the micro sign. */
static const char letters[] = "0125.-+346789Acehilmnosuvx";
static const uint8_t glyphs[][7] = {
    {14, 17, 17, 17, 17, 17, 14}, {4, 12, 4, 4, 4, 4, 14},      {14, 17, 1, 2, 4, 8, 31},
    {31, 16, 30, 1, 1, 17, 14},   {0, 0, 0, 0, 0, 12, 12},      {0, 0, 0, 14, 0, 0, 0},
    {0, 4, 4, 31, 4, 4, 0},       {30, 1, 1, 14, 1, 1, 30},     {17, 17, 17, 31, 1, 1, 1},
    {14, 16, 16, 30, 17, 17, 14}, {31, 1, 2, 4, 4, 4, 4},       {14, 17, 17, 14, 17, 17, 14},
    {14, 17, 17, 15, 1, 1, 14},   {4, 0, 14, 17, 31, 17, 17},   {0, 0, 15, 16, 16, 16, 15},
    {0, 0, 14, 17, 31, 16, 15},   {16, 16, 30, 17, 17, 17, 17}, {4, 0, 4, 4, 4, 4, 4},
    {4, 4, 4, 4, 4, 4, 6},        {0, 0, 30, 21, 21, 21, 21},   {0, 0, 30, 17, 17, 17, 17},
    {0, 0, 14, 17, 17, 17, 14},   {0, 0, 15, 16, 14, 1, 30},    {0, 0, 18, 18, 18, 29, 16},
    {0, 0, 17, 17, 17, 10, 4},    {0, 0, 17, 10, 4, 10, 17}};

void vxm_picture_write(const vxm_picture *picture, int left, int top, const char *text)
{
    for (; *text; text++, left += 12) {
        const char *letter = strchr(letters, *text);
        for (int dot = 0; letter && dot < 35; dot++) {
            if (glyphs[letter - letters][dot / 5] >> (4 - dot % 5) & 1)
                vxm_picture_fill(picture, left + 2 * (dot % 5), top + 2 * (dot / 5), 2, 2, 255);
        }
    }
}

vxm_status vxm_picture_save(vxm_owner *owner, const vxm_picture *picture, const char *path)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)picture->width,
                       .height = (png_uint_32)picture->height,
                       .format = PNG_FORMAT_RGB};
    png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
    char *packed;
    VXM_NEW(owner, packed, (int64_t)bytes);
    if (!png_image_write_to_memory(&image, packed, &bytes, 0, picture->pixels, 0, NULL))
        return VXM_FAIL(owner->host, VXM_ERROR_SPACE, "cannot encode %s: %s", path, image.message);
    return vxm_file_save(owner->host, path, packed, (int64_t)bytes);
}
