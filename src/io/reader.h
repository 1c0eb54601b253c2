/* A source of voxels that serves any box: a file, or something generated. */
#ifndef VXM_IO_READER_H
#define VXM_IO_READER_H

#include "base/box.h"
#include "base/file.h"
#include "base/info.h"

/* What the planner must know about reading or writing by box. */
typedef struct vxm_access {
    int64_t chunk[3];        /* the unit of decoding; 1 along an axis that has none */
    bool by_rows;            /* each stretch of consecutive voxels costs a system call */
    bool sequential;         /* a stream: boxes should come in the order of its voxels */
    bool concurrent;         /* several threads may read at once */
    bool is_sparse;          /* it stores so few bytes that filling the box takes longer than they do */
    double seconds_per_byte; /* of decoding or encoding, on one thread; 0 for plain bytes */
    int64_t workspace_bytes; /* held apart from the box */
    double latency;          /* the seconds that each box, and each further `at_once` chunks, wait */
    int64_t at_once;
    int box_copies; /* further buffers the size of the box */
} vxm_access;

typedef struct vxm_file_link {
    vxm_file_id id;
    const char *member; /* the dataset within it; or NULL */
    uint64_t stamp;     /* as it was opened */
    const char *chunks; /* a folder of files that are read, too many to list; or NULL */
    const char *path;   /* NULL if it is not watched for changes */
    bool held;          /* open for as long as the reader is */
    const struct vxm_file_link *next;
} vxm_file_link;
/* Puts a copy, which is not held, at the head of a list. */
vxm_status vxm_copy_link(vxm_owner *owner, const vxm_file_link *link, const vxm_file_link **list);

/* Belongs to the owner that it was opened with. One thread at a time calls it, unless it is `concurrent`. */
typedef struct vxm_reader {
    vxm_info info;
    const char *name; /* for messages */
    const char *format;
    vxm_access access;
    const vxm_file_link *files; /* all that it reads, none of which may become an output */
    /* Fills a dense array with a box that lies within one frame. */
    vxm_status (*read)(struct vxm_reader *reader, const vxm_box *box, void *to);
    /* Called after a job's last read, for checks that only the end of a stream allows. May be NULL. */
    vxm_status (*verify)(struct vxm_reader *reader);
    void *state;
    bool axes_guessed; /* the file does not name them */
    /* Where the channels are interleaved: as `read`, for several channels at one time, each `stride` bytes after the
     * one before. NULL if that would be no faster. */
    vxm_status (*read_channels)(struct vxm_reader *reader, const vxm_box *box, void *to, int64_t stride);
} vxm_reader;

typedef struct vxm_read_options {
    const char *axes;        /* as --axes; or NULL */
    int64_t workspace_limit; /* a soft limit: a single chunk may be larger */
    const char *raw;         /* as --raw; or NULL */
    const char *stored_type; /* as --stored-type; or NULL */
    bool picks_time;         /* the user has asked for some time points, so those that were never taken may go */
    bool picks_part;         /* or for any part, so a missing plane is an error only if it is read */
    bool states_voxel_size;  /* so the files of a series need not agree on it */
    bool pairs_by_index;     /* nor on anything else but their size */
} vxm_read_options;

/* Recognises the format by content. The path may be a folder or a pattern, and may end in ":MEMBER". */
vxm_status vxm_reader_open(vxm_owner *owner, const char *path, const vxm_read_options *options, vxm_reader **reader);

#endif
