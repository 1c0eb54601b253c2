/* Values that are no images and that no kernel makes: tables, transforms, models, pictures and meshes on the host. */
#ifndef VXM_ENGINE_GRAPH_CONTENTS_H
#define VXM_ENGINE_GRAPH_CONTENTS_H

#include "base/affine.h"
#include "base/file.h"

/* Takes the bytes of a file, in order. */
typedef struct vxm_sink {
    vxm_status (*write)(void *state, const void *data, int64_t bytes);
    void *state;
    const char *path; /* of the file, for contents that have several formats; or NULL */
} vxm_sink;

/* The state of a sink that gathers the bytes in memory. Start it as {owner}. */
typedef struct vxm_collector {
    vxm_owner *owner;
    char *data;
    int64_t bytes, room;
} vxm_collector;
vxm_status vxm_collect(void *collector, const void *data, int64_t bytes);

/* It has one of `row`, `bytes`, `stored` and `matrix`. The pointers must be the graph's own memory, or outlast it. */
typedef struct vxm_contents {
    const char *name; /* for messages */
    void *state;
    /* A table of numbers. `row` is called from several threads at once. */
    int64_t rows;
    vxm_status (*row)(void *state, int64_t row, double *values);
    /* A file that is made as it is written. The owner is emptied afterwards. */
    vxm_status (*bytes)(void *state, vxm_owner *owner, const vxm_sink *sink);
    /* A file that is in memory. */
    const void *stored;
    int64_t stored_bytes;
    const vxm_affine *matrix;

    /* Of `bytes` that compute images. */
    vxm_volume *images[2]; /* those, whose steps the parts of a job may share */
    bool has_dry_run;      /* which a sink without `write` asks for */
} vxm_contents;

/* "an image", "a table"; and the extension of its file, which is NULL for an image and where any will do. */
const char *vxm_value_noun(vxm_value_type type);
const char *vxm_value_extension(vxm_value_type type);
/* Of any contents but a table of numbers. */
vxm_status vxm_write_contents(vxm_runtime *runtime, const vxm_contents *contents, const vxm_sink *sink);

#endif
