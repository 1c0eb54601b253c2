/* Choosing among a file's images, and telling a mosaic from separate positions of the stage. */
#include "io/scenes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_IN_MESSAGE = 1200 };
#define WIDEST_GAP 0.1     /* between tiles that adjoin, as a share of their side */
#define SPARSEST 32.0      /* the most area that a mosaic spans, in units of its tiles' */
#define SMALLEST_STEP 0.25 /* between tiles that are not one place taken twice */

static int64_t number_in(const char *text)
{
    return *text && strlen(text) < 18 && !text[strspn(text, "0123456789")] ? strtoll(text, NULL, 10) : -1;
}

static vxm_phrase scene_text(const vxm_scenes *scenes, int64_t index)
{
    const vxm_scene_facts scene = scenes->describe(scenes->state, index);
    vxm_phrase text = vxm_phrase_of("%" PRId64, scene.number);
    if (*scene.name.text)
        vxm_append(text.text, sizeof text.text, " '%.150s'", scene.name.text);
    if (*scene.size.text)
        vxm_append(text.text, sizeof text.text, " (%s)", scene.size.text);
    return text;
}

/* A list that is too long for a message comes before it, as notes. */
static vxm_status refuse(const vxm_array *array, const vxm_scenes *scenes, const char *complaint)
{
    char list[MOST_IN_MESSAGE + sizeof(vxm_phrase)] = "";
    for (int64_t i = 0; i < scenes->count && strlen(list) < MOST_IN_MESSAGE; i++)
        vxm_append(list, sizeof list, "%s%s", i ? "; " : ": ", scene_text(scenes, i).text);
    const bool fits = strlen(list) < MOST_IN_MESSAGE;
    for (int64_t i = 0; i < scenes->count && !fits; i++)
        vxm_notify(array->runtime, VXM_NOTE, "%s %s", scenes->noun, scene_text(scenes, i).text);
    return VXM_BAD_FILE(array, "%sholds %" PRId64 " %s%s. Choose one by its number or name, as in %s:%" PRId64,
                        complaint, scenes->count, scenes->count == 1 ? scenes->noun : scenes->plural,
                        fits ? list : ", which the notes above list", array->path,
                        scenes->describe(scenes->state, 0).number);
}

/* How many answer to it. A number is tried before a name that is one. */
static int64_t find(const vxm_scenes *scenes, const char *member, int64_t *index)
{
    int64_t found = 0;
    for (int by_name = 0; by_name < 2 && !found; by_name++) {
        for (int64_t i = 0; i < scenes->count; i++) {
            const vxm_scene_facts scene = scenes->describe(scenes->state, i);
            if (by_name ? *member && strcasecmp(scene.name.text, member) == 0 : scene.number == number_in(member)) {
                *index = i;
                found++;
            }
        }
    }
    return found;
}

vxm_status vxm_choose_scene(vxm_array *array, const vxm_scenes *scenes, int64_t *index, int64_t *part)
{
    *index = 0;
    if (part)
        *part = -1;
    if (scenes->count < 1)
        return VXM_BAD_FILE(array, "holds no image");
    if (scenes->count > VXM_MOST_SCENES)
        return VXM_BAD_FILE(array, "holds more than the limit of %d %s", VXM_MOST_SCENES, scenes->plural);
    if (!array->member)
        return scenes->count == 1 ? VXM_OK : refuse(array, scenes, "");
    array->member_found = true;
    vxm_phrase member = vxm_phrase_of("%s", array->member + strspn(array->member, "/"));
    int64_t found = find(scenes, member.text, index);
    char *slash = strrchr(member.text, '/');
    if (!found && part && slash && number_in(slash + 1) >= 0) {
        *part = number_in(slash + 1);
        *slash = '\0';
        found = find(scenes, member.text, index);
    }
    if (found == 1)
        return VXM_OK;
    return refuse(
        array, scenes,
        vxm_phrase_of("has %s %s '%.100s'. It ", found ? "more than one" : "no", scenes->noun, member.text).text);
}

vxm_status vxm_new_mosaic(vxm_array *array, int64_t count, int64_t width, int64_t height, vxm_mosaic *mosaic)
{
    if (count < 1 || count > VXM_MOST_MOSAIC_TILES)
        return VXM_BAD_FILE(array, "states %" PRId64 " stage positions, but the limit is %d", count,
                            VXM_MOST_MOSAIC_TILES);
    *mosaic = (vxm_mosaic){count, {width, height}, .size = {width, height}};
    VXM_NEW(array->owner, mosaic->corner, count);
    return VXM_OK;
}

/* In sides of a tile, along the axis on which they are further apart. Infinite if it is unknown. */
static double step_between(const vxm_mosaic *mosaic, int a, int b)
{
    const double x = fabs(mosaic->corner[a][0] - mosaic->corner[b][0]) / (double)mosaic->tile_size[0];
    const double y = fabs(mosaic->corner[a][1] - mosaic->corner[b][1]) / (double)mosaic->tile_size[1];
    return isfinite(x + y) ? VXM_MAX(x, y) : INFINITY;
}

/* A scan may cover several pieces of tissue, so it is enough that every tile has a neighbour. The wells of a plate
 * are further apart than those. */
static bool is_mosaic(const vxm_mosaic *mosaic)
{
    double area = 1;
    for (int axis = 0; axis < 2; axis++) {
        double least = INFINITY, most = -INFINITY;
        for (int64_t i = 0; i < mosaic->count; i++) {
            least = VXM_MIN(least, mosaic->corner[i][axis]);
            most = VXM_MAX(most, mosaic->corner[i][axis]);
        }
        area *= 1 + (most - least) / (double)mosaic->tile_size[axis];
    }
    if (!(area <= SPARSEST * (double)mosaic->count))
        return false;
    for (int a = 0; a < mosaic->count; a++) {
        double nearest = INFINITY;
        for (int b = 0; b < mosaic->count; b++) {
            const double step = a == b ? INFINITY : step_between(mosaic, a, b);
            nearest = VXM_MIN(nearest, step);
        }
        if (nearest < SMALLEST_STEP || nearest > 1 + WIDEST_GAP)
            return false;
    }
    return true;
}

bool vxm_lay_mosaic(const vxm_array *array, vxm_mosaic *mosaic)
{
    if (!is_mosaic(mosaic))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        double least = INFINITY, most = 0;
        for (int64_t i = 0; i < mosaic->count; i++)
            least = fmin(least, mosaic->corner[i][axis]);
        for (int64_t i = 0; i < mosaic->count; i++) {
            mosaic->corner[i][axis] = fmin(round(mosaic->corner[i][axis] - least), VXM_MAX_SIDE);
            most = fmax(most, mosaic->corner[i][axis]);
        }
        mosaic->size[axis] = (int64_t)most + mosaic->tile_size[axis];
    }
    VXM_FILE_NOTICE(array, VXM_NOTE,
                    "laying the %" PRId64
                    " tiles of %s at their stage positions; where they overlap, the later one shows",
                    mosaic->count, array->path);
    return true;
}

vxm_status vxm_settle_mosaic(const vxm_array *array, int64_t scene, int64_t part, vxm_mosaic *mosaic, int64_t *first)
{
    *first = VXM_MAX(part, 0);
    if (part >= mosaic->count)
        return VXM_BAD_FILE(array, "has %" PRId64 " tiles in that image, numbered from 0, and no tile %" PRId64,
                            mosaic->count, part);
    if (part >= 0 || mosaic->count == 1) {
        mosaic->count = 1;
        mosaic->corner[0][0] = mosaic->corner[0][1] = 0;
        return VXM_OK;
    }
    if (!vxm_lay_mosaic(array, mosaic))
        return VXM_BAD_FILE(array,
                            "has %" PRId64
                            " stage positions in that image, which do not make a mosaic. Choose one, from "
                            "0, as in %s:%" PRId64 "/0",
                            mosaic->count, array->path, scene);
    return VXM_OK;
}
