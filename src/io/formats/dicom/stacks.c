/* Picking the stacks for a reconstruction out of a study, which also holds localisers and other contrasts. */
#include "io/blob.h"
#include "io/formats/dicom/converter.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FEWEST_SLICES = 4 };
#define ALIKE_ECHO_TIMES 0.2 /* the share by which those of one contrast differ at most */

typedef struct candidate {
    vxm_scene_facts series;
    const char *fault; /* why it is left out; or NULL */
    double echo_time;
} candidate;

static vxm_status examine(const vxm_converter *converter, const char *name, candidate *own)
{
    enum { DIMENSIONS = 42 }; /* in NIfTI's header */
    const json_t *facts;
    char *path;
    vxm_file *file;
    vxm_blob sides;
    VXM_TRY(vxm_converter_facts(converter, name, &facts));
    VXM_TRY(vxm_own_text(converter->owner, &path, "%s/%s.nii", converter->folder, name));
    VXM_TRY(vxm_file_open(converter->owner, path, &file));
    VXM_TRY(vxm_blob_load(converter->owner, file, DIMENSIONS, 8, &sides));
    vxm_file_close(file);
    const char *acquisition = json_string_value(json_object_get(facts, "MRAcquisitionType"));
    *own = (candidate){vxm_series_named(name), .echo_time = json_number_value(json_object_get(facts, "EchoTime"))};
    if (vxm_blob_integer(&sides, 4, 2) < FEWEST_SLICES || vxm_has_image_type(facts, "LOCALIZER"))
        own->fault = "a localiser, or of too few slices";
    else if (vxm_blob_integer(&sides, 6, 2) > 1)
        own->fault = "a series of volumes";
    else if (acquisition && strcmp(acquisition, "3D") == 0)
        own->fault = "acquired in 3D";
    else if (vxm_has_image_type(facts, "DERIVED"))
        own->fault = "derived from others";
    else if (vxm_has_image_type(facts, "PHASE") || vxm_has_image_type(facts, "P"))
        own->fault = "a map of phases";
    return VXM_OK;
}

static bool is_alike(const candidate *a, const candidate *b)
{
    return !a->fault && !b->fault &&
           fabs(a->echo_time - b->echo_time) <= ALIKE_ECHO_TIMES * fmax(a->echo_time, b->echo_time);
}

/* The contrast that most stacks have; among equals, that of the longest echo, as T2-weighted stacks have. */
static void keep_one_contrast(candidate *all, int64_t count)
{
    candidate best = {.echo_time = 0};
    int64_t most = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t alike = 0;
        for (int64_t k = 0; k < count; k++)
            alike += is_alike(&all[i], &all[k]);
        if (alike > most || (alike && alike == most && all[i].echo_time > best.echo_time)) {
            most = alike;
            best = all[i];
        }
    }
    for (int64_t i = 0; i < count; i++) {
        if (!all[i].fault && !is_alike(&all[i], &best))
            all[i].fault = "of another echo time";
    }
}

/* Each series is listed under the name of its study and patient. */
static vxm_status check_one_study(vxm_converter *converter)
{
    vxm_runtime *runtime = converter->owner->runtime;
    vxm_listed_volume *volumes;
    int64_t count;
    VXM_TRY(vxm_converter_list(converter, "%k_%i", &volumes, &count));
    for (int64_t i = 1; i < count; i++) {
        if (strcmp(volumes[i].name, volumes[0].name) != 0)
            return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                            "%s holds more than one study or patient. Give the folder of one, or name "
                            "the series to use, as in -i %s:5 %s:6",
                            converter->name, converter->name, converter->name);
    }
    if (converter->passed_over)
        VXM_WARN(runtime,
                 "leaving out a series of %s whose compression this dcm2niix does not read. Install a later one",
                 converter->name);
    return VXM_OK;
}

static vxm_status list_stacks(vxm_owner *owner, vxm_owner *brief, const char *folder, const char ***paths, int *count)
{
    vxm_converter converter;
    vxm_converted outputs;
    candidate *all;
    VXM_TRY(vxm_converter_start(brief, folder, &converter));
    VXM_TRY(check_one_study(&converter));
    VXM_TRY(vxm_converter_run(&converter, (const char *const[]){NULL}));
    VXM_TRY(vxm_converter_outputs(&converter, NULL, &outputs));
    VXM_NEW(brief, all, outputs.count);
    VXM_NEW(owner, *paths, outputs.count);
    for (int64_t i = 0; i < outputs.count; i++) {
        VXM_TRY(examine(&converter, outputs.names[i], &all[i]));
        if (i && all[i].series.number == all[i - 1].series.number)
            all[i].fault = all[i - 1].fault = "not one volume";
    }
    keep_one_contrast(all, outputs.count);
    *count = 0;
    for (const candidate *one = all; one < all + outputs.count; one++) {
        const char *fault = one->fault;
        if (one == all || one->series.number != one[-1].series.number)
            vxm_notify(owner->runtime, VXM_NOTE, "%s the series %" PRId64 " '%s' of %s%s%s",
                       fault ? "leaving out" : "taking", one->series.number, one->series.name.text, folder,
                       fault ? ", which is " : "", fault ? fault : "");
        if (!fault)
            VXM_TRY(vxm_own_text(owner, (char **)&(*paths)[(*count)++], "%s:%" PRId64, folder, one->series.number));
    }
    if (!*count)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "%s has no stack of 2D slices. Name the series to use, as in -i %s:5 %s:6", folder, folder,
                        folder);
    return VXM_OK;
}

vxm_status vxm_dicom_list_stacks(vxm_owner *owner, const char *folder, const char ***paths, int *count)
{
    vxm_owner brief = {.runtime = owner->runtime};
    const vxm_status status = list_stacks(owner, &brief, folder, paths, count);
    vxm_empty(&brief);
    return status;
}
