/* The header of an MRC or CCP4 file, as the MRC2014 standard lays it out, with IMOD's two words. */
#ifndef VXM_IO_FORMATS_MRC_HEADER_H
#define VXM_IO_FORMATS_MRC_HEADER_H

#include "io/formats/formats.h"

enum { VXM_MRC_INT8, VXM_MRC_INT16, VXM_MRC_FLOAT32, VXM_MRC_UINT16 = 6, VXM_MRC_FLOAT16 = 12 };
enum { VXM_MRC_IMAGES = 0, VXM_MRC_VOLUME = 1, VXM_MRC_VOLUMES = 401 }; /* space groups */
/* SerialEM's words for bytes that hold two values each. */
#define VXM_MRC_PACKED "4 bits packed"

typedef struct vxm_mrc {
    int32_t count[3]; /* columns, rows and sections */
    int32_t mode;
    int32_t start[3];    /* in the same order */
    int32_t sampling[3]; /* of the cell, along x, y and z */
    float cell[3];
    float angles[3];
    int32_t axis[3]; /* of the columns, rows and sections; x is 1 */
    float least, greatest, mean;
    int32_t space_group;
    int32_t extended_bytes;
    int32_t before_type[2];
    char extended_type[4];
    int32_t version;
    int32_t before_counts[4];
    int16_t per_section[2]; /* what the extended header holds, in terms that depend on its type */
    int32_t before_imod[5];
    int32_t imod_stamp, imod_flags;
    int32_t before_origin[9];
    float origin[3];
    char tag[4];
    unsigned char machine[4];
    float deviation;
    int32_t label_count;
    char labels[10][80];
} vxm_mrc;
_Static_assert(sizeof(vxm_mrc) == 1024, "the header has no padding");

static inline bool vxm_mrc_is_crystal(const vxm_mrc *header)
{
    return header->space_group > VXM_MRC_VOLUME && header->space_group <= 230;
}

/* In this order. */
void vxm_mrc_read_voxel_size(vxm_info *info, const vxm_mrc *header);
vxm_status vxm_mrc_read_labels(vxm_array *array, const vxm_mrc *header);
vxm_status vxm_mrc_read_placement(vxm_array *array, const vxm_mrc *header);
vxm_status vxm_mrc_read_extended(vxm_array *array, vxm_stream stream, const vxm_mrc *header, bool big_endian);

/* The info is in angstroms, or has no unit. Returns what the header then says, as VXM_SAYS_... */
unsigned vxm_mrc_set_geometry(vxm_mrc *header, const vxm_info *info, bool image_stack);
vxm_status vxm_mrc_set_labels(const vxm_writer *writer, const vxm_info *info, unsigned says, vxm_mrc *header);
/* Returns the bytes of the extended header, or NULL. */
const void *vxm_mrc_set_extended(vxm_mrc *header, const vxm_info *info);

vxm_status vxm_mrc_prepare(vxm_writer *writer);

#endif
