/* An output that takes boxes and appears whole or not at all. */
#ifndef VXM_IO_WRITER_H
#define VXM_IO_WRITER_H

#include "base/commit.h"
#include "io/journal.h"
#include "io/reader.h"

typedef struct vxm_write_options {
    bool force;
    const char *compression; /* as --compression; or NULL */
    int64_t chunk[3];        /* 0 leaves it to the format */
    int64_t workspace_limit; /* a soft limit */
    const char *pyramid;     /* as --pyramid; or NULL */
    const char *shard;       /* as --shard; or NULL */
    bool sampled;            /* a pyramid's levels take the nearest value, as those of labels do */
    vxm_commit *commit;      /* takes the output when it is finished; NULL if it is never started */
    /* Zarr notes each chunk in it, unless it is NULL. With one that lasts, any other format is `staged`: written as
     * Zarr within the journal's folder, from where it can be converted. */
    vxm_journal *journal;
} vxm_write_options;

/* Belongs to its owner, and leaves nothing on disk unless it is committed. One thread at a time calls it. */
typedef struct vxm_writer {
    vxm_owner *owner;
    vxm_runtime *runtime;
    const char *path;
    const char *member; /* the dataset that was named after a colon; or NULL */
    char *folder;
    vxm_info info; /* the format may widen the type */
    vxm_write_options options;
    bool staged;

    /* Filled by the format. Boxes lie within one frame and are made of whole chunks; a sequential writer must get
     * them in order. A write that fails leaves the writer as it was, so that the box can be written again. */
    vxm_access access;
    bool channels_slowest; /* a sequential writer's order of frames; otherwise time is slowest */
    int64_t disk_bytes;    /* an upper bound if `compressed` */
    bool compressed;
    vxm_status (*start)(struct vxm_writer *writer);
    vxm_status (*write)(struct vxm_writer *writer, const vxm_box *box, const void *from);
    vxm_status (*finish)(struct vxm_writer *writer);
    /* With an open journal: sets a bit for each chunk, numbered x fastest, that a part has written and that is still
     * there. */
    vxm_status (*mark_written)(const struct vxm_writer *writer, int part, uint8_t *bits);
    void *state;
} vxm_writer;

/* Chooses the format by the extension and checks the place. Does not touch the disk. */
vxm_status vxm_writer_prepare(vxm_owner *owner, const char *path, const vxm_info *info,
                              const vxm_write_options *options, vxm_writer **writer);
/* Whether the format notes its progress in a journal, even in a plain run. */
bool vxm_output_has_journal(const char *file);

/* Refuses a dataset, named as FILE:MEMBER, that is among a reader's inputs. */
vxm_status vxm_check_member_not_input(vxm_runtime *runtime, const vxm_reader *reader, const char *path);

static inline void vxm_set_bit(uint8_t *bits, int64_t index)
{
    bits[index / 8] |= (uint8_t)(1U << index % 8);
}

static inline bool vxm_has_bit(const uint8_t *bits, int64_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

/* In formats that have any rank: time and channel are left out where there is only one. */
static inline bool vxm_stores_axis(const vxm_info *info, int axis)
{
    return axis <= VXM_Z || info->size[axis] > 1;
}

/* For formats that offer no compression or chunks. */
vxm_status vxm_writer_refuse_packing(const vxm_writer *writer);
/* For formats: hands the whole file to the commit. */
vxm_status vxm_writer_commit(const vxm_writer *writer, vxm_file *file);

/* A file that is a header, the frames and a footer. */
typedef struct vxm_flat_file {
    const void *header, *footer; /* these last as long as the writer */
    int64_t header_bytes, footer_bytes;
    bool gzip;
    bool plain_header; /* the compressed stream starts after it */
    bool big_endian;
} vxm_flat_file;
vxm_status vxm_writer_use_flat(vxm_writer *writer, const vxm_flat_file *layout);

/* Cuts "FILE.h5:MEMBER" in two, and the slashes from the end of a folder's name. */
vxm_status vxm_split_output(vxm_owner *owner, const char *path, char **file, const char **member);

#endif
