/* Listing the series of a folder, and converting the one that is meant. */
#include "base/folder.h"
#include "io/formats/dicom/converter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PICKED = 16 }; /* that dcm2niix takes at once */

/* The volumes of one number, and unless the user has given a number, of one name. */
typedef struct series {
    vxm_scene_facts scene;
    int64_t count;                 /* of volumes */
    const char *keys[MOST_PICKED]; /* by which dcm2niix picks them */
    bool can_be_picked;
} series;

static vxm_scene_facts describe_series(const void *state, int64_t index)
{
    const series *own = (const series *)state + index;
    vxm_scene_facts scene = own->scene;
    if (own->count > 1)
        scene.size = vxm_phrase_of("%" PRId64 " volumes", own->count);
    return scene;
}

static int by_number(const void *first, const void *second)
{
    const series *a = first, *b = second;
    if (a->scene.number != b->scene.number)
        return a->scene.number < b->scene.number ? -1 : 1;
    return strcmp(a->scene.name.text, b->scene.name.text);
}

/* A key is a checksum, with a later echo after a point. dcm2niix reads that as tenths, so it must be one digit. */
static void add_volume(series *own, const char *key)
{
    const char *point = strchr(key, '.');
    own->can_be_picked &= own->count < MOST_PICKED && (!point || strlen(point) == 2);
    if (own->can_be_picked)
        own->keys[own->count] = key;
    own->count++;
}

static vxm_status list_series(vxm_converter *converter, bool by_name, series **list, int64_t *count)
{
    vxm_listed_volume *volumes;
    int64_t volume_count;
    VXM_TRY(vxm_converter_list(converter, "%s_%d", &volumes, &volume_count));
    VXM_NEW(converter->owner, *list, volume_count + 1);
    *count = 0;
    for (const vxm_listed_volume *volume = volumes; volume < volumes + volume_count; volume++) {
        const vxm_scene_facts scene = vxm_series_named(volume->name);
        series *own = *list;
        while (own < *list + *count &&
               (own->scene.number != scene.number || (by_name && strcmp(own->scene.name.text, scene.name.text) != 0)))
            own++;
        if (own == *list + *count)
            (*list)[(*count)++] = (series){scene, .can_be_picked = true};
        add_volume(own, volume->key);
    }
    qsort(*list, (size_t)*count, sizeof **list, by_number);
    return VXM_OK;
}

/* Most folders hold one series, and a listing would read all its files once more. A failure is left to that way too. */
static vxm_status try_as_one_series(vxm_array *array, vxm_converter *converter, bool *done)
{
    const vxm_converter before = *converter;
    converter->expects_one = true;
    const vxm_status status = vxm_converter_run(converter, (const char *const[]){"-v", "1", NULL});
    *done = status == VXM_OK && converter->made == 1 && !converter->passed_over && !converter->some_failed &&
            !strstr(converter->log, "Error");
    if (*done || (status != VXM_OK && status != VXM_ERROR_INPUT))
        return status;
    vxm_clear_error(array->runtime);
    vxm_remove_temporary_folder(converter->folder);
    *converter = before;
    return vxm_temporary_folder(array->owner, &converter->folder);
}

/* Names are compared as dcm2niix writes them. */
static vxm_status spell_member(vxm_array *array)
{
    char *member;
    VXM_TRY(vxm_own_text(array->owner, &member, "%s", array->member));
    for (char *at = strpbrk(member, " <>:;\"|?*^$"); at; at = strpbrk(at, " <>:;\"|?*^$"))
        *at = '_';
    array->member = member;
    return VXM_OK;
}

static vxm_status choose_series(vxm_array *array, vxm_converter *converter, const series **chosen, int64_t *part)
{
    series *list;
    int64_t count, index;
    VXM_TRY(array->member ? spell_member(array) : VXM_OK);
    const bool is_number = array->member && !array->member[strspn(array->member, "/0123456789")];
    VXM_TRY(list_series(converter, !is_number, &list, &count));
    if (converter->passed_over && (!array->member || count == 0))
        return VXM_BAD_FILE(
            array,
            "has a series in a compression that this dcm2niix does not read. Install a later one, as of pip or "
            "conda-forge%s",
            count ? vxm_phrase_of("; or choose another series, as in %.200s:%" PRId64, array->path, list->scene.number)
                        .text
                  : "");
    if (converter->passed_over || converter->some_failed)
        VXM_FILE_NOTICE(array, array->member ? VXM_NOTE : VXM_WARNING, "leaving out files of %s %s", array->path,
                        converter->passed_over ? "whose compression this dcm2niix does not read"
                                               : "that dcm2niix could not convert; they may be damaged or incomplete");
    VXM_TRY(vxm_choose_scene(array, &(vxm_scenes){"series", "series", count, describe_series, list}, &index, part));
    *chosen = &list[index];
    return VXM_OK;
}

vxm_status vxm_convert_series(vxm_array *array, vxm_converter *converter, vxm_converted *outputs, int64_t *part)
{
    const char *options[2 * MOST_PICKED + 3] = {"-v", "1"};
    const series *chosen;
    bool done = false;
    VXM_TRY(array->member ? VXM_OK : try_as_one_series(array, converter, &done));
    if (done)
        return vxm_converter_outputs(converter, NULL, outputs);
    VXM_TRY(choose_series(array, converter, &chosen, part));
    for (int64_t i = 0; chosen->can_be_picked && i < chosen->count; i++) {
        options[2 * i + 2] = "-n";
        options[2 * i + 3] = chosen->keys[i];
    }
    VXM_TRY(vxm_converter_run(converter, options));
    return vxm_converter_outputs(converter, &chosen->scene.number, outputs);
}
