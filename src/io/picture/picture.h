/* Small RGB pictures with captions, saved as PNG. */
#ifndef VXM_IO_PICTURE_PICTURE_H
#define VXM_IO_PICTURE_PICTURE_H

#include "base/commit.h"
#include "base/info.h"

typedef struct vxm_picture {
    int width, height;
    uint8_t *pixels;
} vxm_picture;

vxm_status vxm_picture_create(vxm_owner *owner, int width, int height, uint8_t grey, vxm_picture *picture);
uint8_t *vxm_picture_pixel(const vxm_picture *picture, int x, int y);
/* These clip to the picture. A colour is 0xRRGGBB. Text is white, and knows numbers and small letters. */
enum { VXM_LETTER_WIDTH = 12, VXM_LETTER_HEIGHT = 14 };
void vxm_picture_paint(const vxm_picture *picture, int left, int top, int width, int height, uint32_t colour);
void vxm_picture_fill(const vxm_picture *picture, int left, int top, int width, int height, uint8_t grey);
void vxm_picture_write(const vxm_picture *picture, int left, int top, const char *text);
/* How long a voxel is drawn along an axis: its size, as far as that is known. */
double vxm_picture_step(const vxm_info *info, int axis);
/* A bar of up to 160 pixels and its length, where a step of 1 takes `scale` pixels. */
void vxm_picture_scale_bar(const vxm_picture *picture, int left, int top, double scale, const vxm_info *info);
/* The bytes of a PNG file, which messages call `path`. */
vxm_status vxm_picture_encode(vxm_owner *owner, const vxm_picture *picture, const char *path, char **packed,
                              int64_t *bytes);

#endif
