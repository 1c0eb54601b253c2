/* What a context is, for the files that implement the public functions. */
#ifndef VXM_API_CONTEXT_H
#define VXM_API_CONTEXT_H

#include "api/registry.h"
#include "api/spelling.h"
#include "base/json.h"
#include "engine/exec/job.h"

struct vxm_context {
    vxm_engine engine;
    vxm_notice_callback notice;
    void *notice_user;
    vxm_speller speller;
    char message[VXM_MESSAGE_SIZE]; /* as last handed out */
    char *json;                     /* likewise */

    /* Of the last job, for its report. */
    json_t *steps, *outputs;
    bool steps_change; /* as the job runs */
};

/* Every public call starts here, which forgets the last one's error. */
vxm_runtime *vxm_begin_call(vxm_context *context);
vxm_context *vxm_context_of(const vxm_volume *volume);
/* The same for a call that makes a step, which vxm_end_graph ends. */
vxm_status vxm_begin_graph(vxm_context *context, vxm_graph **graph, vxm_volume **volume);
/* Refuses a value of another type. */
vxm_status vxm_check_type(const vxm_volume *volume, vxm_value_type type);

/* Before a job: notes the inputs and operations behind some volumes, for the report. After it: adds what they found. */
vxm_status vxm_remember_steps(vxm_volume *const *volumes, int count);
vxm_status vxm_remember_findings(vxm_volume *const *volumes, int count);
vxm_status vxm_remember_outputs(vxm_volume *const *volumes, const char *const *paths, int count);
/* Takes over `json`, which is NULL if making it ran out of memory. */
vxm_status vxm_hand_out(vxm_context *context, json_t *json, const char **text);
/* As the schema has them. */
json_t *vxm_describe_params(const vxm_param *params);

/* Checks the options of vxm_write. */
vxm_status vxm_describe_output(vxm_volume *volume, const char *path, const char *const *options, vxm_output_file *file,
                               bool *dry_run);
/* As vxm_write_all, but the outputs then wait in the commit. */
vxm_status vxm_write_into(vxm_commit *commit, vxm_volume *const *volumes, const char *const *paths,
                          const char *const *const *options, int count);
/* Gives a note for each output of the job that has just run with these options. */
void vxm_tell_of_outputs(vxm_volume *const *volumes, const char *const *paths, int count, const char *const *options);

#endif
