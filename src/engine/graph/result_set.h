/* A result that is a set of files under one root, such as the maps of a study. The operation lists the members, and
 * builds each as a further output. api/sets/ writes them, keeps the journal, and deals with an earlier run's files. */
#ifndef VXM_ENGINE_GRAPH_RESULT_SET_H
#define VXM_ENGINE_GRAPH_RESULT_SET_H

#include "engine/graph/checkpoint.h"
#include "engine/graph/deferred.h"

typedef struct vxm_member {
    const char *name;     /* that selects it */
    const char *file;     /* its file's name, after the root and an underscore */
    const char *own_path; /* instead of that; or NULL */
    int64_t bytes;        /* of an image; else 0 */
    const char *path;     /* where it was last written; or NULL */
} vxm_member;

/* How the files of an earlier run are known. An image's description is `mark` and then its `file`. */
typedef struct vxm_set_naming {
    const char *mark;
    bool (*is_file_name)(const char *file); /* that some run would write */
    /* For a file that is no image: the name of the image that it goes with, without an extension; and whether it starts
     * as such a file does. */
    vxm_phrase (*image_for)(const char *file);
    bool (*starts_right)(const char *file, const char *start);
} vxm_set_naming;

typedef struct vxm_set_image {
    vxm_node *volume;
    const char *option; /* NULL for the operation's first input */
} vxm_set_image;

typedef struct vxm_result_set {
    int count;
    vxm_member *members;
    vxm_subjob *subjob;           /* that all members wait for; NULL if there are none */
    const vxm_set_naming *naming; /* NULL leaves the files of an earlier run */

    /* What a journal names, and what finishing opens again: the images, and the mask or NULL. */
    vxm_set_image *images;
    int image_count;
    vxm_node *mask;
    const char *column_options[3]; /* that were given a column of a table, and no file; ended by NULL */
    bool in_one_run;               /* it keeps no journal, and so can be neither resumed nor shared */

    /* While it is being written; else NULL. */
    const char *root;
    vxm_checkpoints *checkpoints; /* NULL also if the run has no use for a journal */
} vxm_result_set;

#endif
