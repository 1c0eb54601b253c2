/* What a context is, for the files that implement the public functions and for the command. */
#ifndef VXM_API_CONTEXT_H
#define VXM_API_CONTEXT_H

#include "api/option_names.h"
#include "engine/exec/job.h"

#include <jansson.h>
#include <math.h>

struct vxm_context {
    vxm_engine engine;
    json_t *steps; /* of the last job, for its report */
    char *json;    /* the text last handed out */
};

/* Every public call starts here, which forgets the last one's error. */
vxm_runtime *vxm_begin_call(vxm_context *context);
vxm_context *vxm_context_of(const vxm_volume *volume);

/* As vxm_open, with another function in place of vxm_reader_open. */
typedef vxm_status (*vxm_opener)(vxm_owner *owner, const char *path, const vxm_read_options *options,
                                 vxm_reader **reader);
vxm_status vxm_open_with(vxm_context *context, vxm_opener opener, const char *path, const char *const *options,
                         vxm_volume **volume);
/* As vxm_open. If the file has the grid of `like` but for flips and the order of axes, it is brought to that before the
 * options apply. `like` may be NULL. */
vxm_status vxm_open_like(vxm_context *context, const char *path, const vxm_info *like, const char *const *options,
                         vxm_volume **volume);
/* Applies a voxel-size option to an info. */
vxm_status vxm_set_voxel_size(vxm_runtime *runtime, const char *text, vxm_info *info);

/* Notes the inputs and operations behind some volumes, for the next report. */
vxm_status vxm_remember_steps(vxm_volume *const *volumes, int count);
/* An option that is yes or no. Leaves `on` alone if it is absent. */
vxm_status vxm_parse_switch(vxm_runtime *runtime, const char *const *options, const char *name, bool *on);
/* Checks the options of vxm_write. */
vxm_status vxm_describe_output(vxm_volume *volume, const char *path, const char *const *options, vxm_output_file *file,
                               bool *dry_run);
/* As vxm_write_all, but the outputs then wait in the commit. */
vxm_status vxm_write_into(vxm_commit *commit, vxm_volume *const *volumes, const char *const *paths,
                          const char *const *const *options, int count);
/* Takes over `json`, which is NULL if making it ran out of memory. */
vxm_status vxm_hand_out(vxm_context *context, json_t *json, const char **text);
/* Bytes that are not UTF-8, as in some file names, become question marks. */
json_t *vxm_json_text(const char *text);
/* Takes over both. Gives the array; or NULL if either is NULL, or memory runs out. */
json_t *vxm_json_append(json_t *array, json_t *item);

/* The same for a field of an object. */
static inline json_t *vxm_json_with(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* JSON has no NaN or infinity. */
static inline json_t *vxm_json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

#endif
