/* What a file says of an image beyond its grid: the one model that every format fills and writes from. */
#ifndef VXM_BASE_METADATA_H
#define VXM_BASE_METADATA_H

#include "base/affine.h"
#include "base/box.h"
#include "base/memory.h"

/* How a microscope formed the image. */
typedef enum vxm_modality {
    VXM_UNKNOWN_MODALITY,
    VXM_WIDEFIELD,
    VXM_CONFOCAL,
    VXM_SPINNING_DISK,
    VXM_AIRYSCAN,
    VXM_MULTIPHOTON,
    VXM_LIGHT_SHEET,
    VXM_SUPER_RESOLUTION,
    VXM_TIRF,
    VXM_TRANSMITTED_LIGHT,
    VXM_OTHER_MODALITY,
} vxm_modality;
extern const char *const vxm_modality_names[];

#define VXM_WIDEST_PINHOLE 1e4 /* um */

typedef struct vxm_channel {
    const char *name;            /* or NULL */
    double excitation, emission; /* nm; 0 if unknown */
    uint32_t colour;             /* 0xRRGGBB; 0 if unknown */
    vxm_modality modality;
    double aperture, immersion; /* the objective's NA and its medium's refractive index; 0 if unknown */
    double pinhole;             /* its diameter in Airy units; 0 if unknown */
    double pinhole_diameter;    /* um, in the pinhole's own plane, whose magnification few files state; 0 if unknown */
} vxm_channel;

/* What a step changes. Metadata names the changes that make it untrue. */
enum {
    VXM_NEW_VALUES = 1,   /* any arithmetic or interpolation */
    VXM_NEW_QUANTITY = 2, /* the values mean something else, as a mask's or a distance's do */
    VXM_NEW_GRID = 4,     /* voxels move, come or go along x, y or z */
    VXM_NEW_PLANES = 8,   /* the same along z, or z becomes another axis */
    VXM_NEW_CHANNELS = 16,
    VXM_NEW_TIMES = 32,
};

/* Bytes that only their own format can hold, such as a NIfTI extension or an HDF5 attribute. */
typedef struct vxm_attachment {
    const char *format; /* a vxm_format's name */
    const char *name;   /* the format's own */
    const void *bytes;
    int64_t size;
    unsigned voided_by; /* VXM_NEW_... */
    const struct vxm_attachment *next;
} vxm_attachment;

/* All text is UTF-8. It never changes once a volume points to it; it belongs to the volume's graph or an earlier one.
 */
typedef struct vxm_metadata {
    const char *description; /* or NULL */
    int64_t channel_count;   /* the volume's; or 0 */
    const vxm_channel *channels;
    double time_offset; /* of the first time point, in seconds */

    bool has_stage_position;
    double stage_position[3]; /* in micrometres */
    bool image_stack;         /* the planes are separate images, as in a tilt series */

    /* MRI. Axes count from 1 for x, and are 0 if unknown. */
    int frequency_axis, phase_axis, slice_axis;
    int64_t slice_count;       /* the size along the slice axis, which is z if unknown; or 0 */
    const double *slice_times; /* seconds from the start of a time point; NaN for a slice that was not acquired */
    double slice_thickness;    /* mm; 0 if unknown */

    /* What the values are, by NIfTI's codes; 0 for nothing special. Labels are a kind, and no intent. */
    int intent;
    double intent_parameters[3];
    const char *intent_name; /* or NULL */

    const vxm_attachment *attachments;
} vxm_metadata;

/* Never NULL. */
const vxm_metadata *vxm_metadata_of(const vxm_info *info);
/* Points the info at a copy of its metadata that the caller may change. */
vxm_status vxm_edit_metadata(vxm_owner *owner, vxm_info *info, vxm_metadata **metadata);
/* Adds a copy at the end of the list. */
vxm_status vxm_attach(vxm_owner *owner, vxm_metadata *metadata, const vxm_attachment *attachment);
/* Points the info at a copy that needs nothing of any other owner. */
vxm_status vxm_own_metadata(vxm_owner *owner, vxm_info *info);

/* Drops what these changes make untrue, and lists that do not fit the info's size. */
vxm_status vxm_void_metadata(vxm_owner *owner, vxm_info *info, unsigned changes);

/* Gives `info`, which has its new size, the metadata of `old` as it stands after whole voxels have moved. */
vxm_status vxm_move_metadata(vxm_owner *owner, const vxm_info *old, const vxm_index_map *map, vxm_info *info);
/* The same for volumes that are joined along an axis. */
vxm_status vxm_join_metadata(vxm_owner *owner, const vxm_info *const *parts, int count, int axis, vxm_info *info);

#endif
