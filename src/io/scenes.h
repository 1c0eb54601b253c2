/* Files that hold several images: choosing one by FILE:NUMBER or FILE:NAME, and laying the tiles of a mosaic. */
#ifndef VXM_IO_SCENES_H
#define VXM_IO_SCENES_H

#include "io/array.h"

enum { VXM_MOST_SCENES = 1 << 16, VXM_MOST_MOSAIC_TILES = 1 << 14 };

typedef struct vxm_scene_facts {
    int64_t number;
    vxm_phrase name; /* may be empty */
    vxm_phrase size;
} vxm_scene_facts;

typedef struct vxm_scenes {
    const char *noun, *plural; /* "scene" */
    int64_t count;
    vxm_scene_facts (*describe)(const void *state, int64_t index);
    const void *state;
} vxm_scenes;

/* The only one, or the one that the array's member names; otherwise fails with a list. With `part` not NULL the member
 * may end in "/PART", a number, and `part` is -1 if it does not. */
vxm_status vxm_choose_scene(vxm_array *array, const vxm_scenes *scenes, int64_t *index, int64_t *part);

/* Tiles of one size. */
typedef struct vxm_mosaic {
    int64_t count;
    int64_t tile_size[2];
    double (*corner)[2]; /* in pixels; whole numbers from 0 once they are laid */
    int64_t size[2];
} vxm_mosaic;

/* Gives it corners for the caller to fill. */
vxm_status vxm_new_mosaic(vxm_array *array, int64_t count, int64_t width, int64_t height, vxm_mosaic *mosaic);
/* Lays the tiles, and says so, if they adjoin and none lies on top of another. If not, they are separate positions. */
bool vxm_lay_mosaic(const vxm_array *array, vxm_mosaic *mosaic);
/* Makes it one tile, if the user has named one, and otherwise lays it or fails. `first` is the first tile that is used.
 */
vxm_status vxm_settle_mosaic(const vxm_array *array, int64_t scene, int64_t part, vxm_mosaic *mosaic, int64_t *first);

#endif
