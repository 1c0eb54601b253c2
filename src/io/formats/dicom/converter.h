/* Running dcm2niix, and what it leaves. Its outputs are named NUMBER_DESCRIPTION, with further endings where a series
 * makes several. */
#ifndef VXM_IO_FORMATS_DICOM_CONVERTER_H
#define VXM_IO_FORMATS_DICOM_CONVERTER_H

#include "io/formats/dicom/dicom.h"
#include "io/scenes.h"

#include <jansson.h>

#define VXM_DICOM_LACKS_SLICES "lacks slices of some of its volumes. Copy or export it again"
#define VXM_DICOM_UNKNOWN_COMPRESSION                                                                                  \
    "has a DICOM compression that this dcm2niix does not read. Install a later one, or unpack it with gdcmconv --raw"

typedef struct vxm_converter {
    vxm_owner *owner;
    const char *name; /* of the input, for messages */
    char *input, *folder;
    const char *log;  /* of the last run */
    bool passed_over; /* it met a compression that it does not read */
    bool some_failed; /* it gave up some of the series */
    bool expects_one; /* a run is stopped, and that is no error, once it makes a second volume */
    int made;         /* volumes, as far as they were then counted */
} vxm_converter;

typedef struct vxm_converted {
    int64_t count;
    const char **names; /* sorted by number, and without ".nii" */
} vxm_converted;

typedef struct vxm_listed_volume {
    const char *key; /* for the option -n */
    const char *name;
} vxm_listed_volume;

vxm_status vxm_converter_start(vxm_owner *owner, const char *path, vxm_converter *converter);
/* The options are ended by NULL. */
vxm_status vxm_converter_run(vxm_converter *converter, const char *const *options);
/* What a run would make, each named by a pattern of dcm2niix's option -f. */
vxm_status vxm_converter_list(vxm_converter *converter, const char *pattern, vxm_listed_volume **volumes,
                              int64_t *count);
/* Those of one series, or with NULL of all. */
vxm_status vxm_converter_outputs(const vxm_converter *converter, const int64_t *series, vxm_converted *outputs);
/* What it noted beside an output; NULL if that is missing. */
vxm_status vxm_converter_facts(const vxm_converter *converter, const char *name, const json_t **facts);
bool vxm_has_image_type(const json_t *facts, const char *word);
bool vxm_is_made_by(const json_t *facts, const char *maker);
/* The number and the description in the name of an output. */
vxm_scene_facts vxm_series_named(const char *name);

/* Converts the folder's only series, or the one that the array's member names, in a verbose run. `part` is set if the
 * member names one. */
vxm_status vxm_convert_series(vxm_array *array, vxm_converter *converter, vxm_converted *outputs, int64_t *part);

#endif
