/* Small RGB pictures with captions, saved as PNG. */
#ifndef VXM_IO_PICTURE_H
#define VXM_IO_PICTURE_H

#include "base/file.h"

typedef struct vxm_picture {
    int width, height;
    uint8_t *pixels;
} vxm_picture;

vxm_status vxm_picture_create(vxm_owner *owner, int width, int height, uint8_t grey, vxm_picture *picture);
uint8_t *vxm_picture_pixel(const vxm_picture *picture, int x, int y);
/* Both clip to the picture. Text is white, 14 pixels high, and knows numbers and the names of units. */
void vxm_picture_fill(const vxm_picture *picture, int left, int top, int width, int height, uint8_t grey);
void vxm_picture_write(const vxm_picture *picture, int left, int top, const char *text);
/* Whole or not at all. */
vxm_status vxm_picture_save(vxm_owner *owner, const vxm_picture *picture, const char *path);

#endif
