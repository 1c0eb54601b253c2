/* The header of an MRC or CCP4 file, as the MRC2014 standard lays it out, with IMOD's two words. */
#ifndef VXM_IO_MRC_HEADER_H
#define VXM_IO_MRC_HEADER_H

#include "io/formats.h"

enum { VXM_MRC_INT8, VXM_MRC_INT16, VXM_MRC_FLOAT32, VXM_MRC_UINT16 = 6, VXM_MRC_FLOAT16 = 12 };
enum { VXM_MRC_IMAGES = 0, VXM_MRC_VOLUME = 1, VXM_MRC_VOLUMES = 401 }; /* space groups */
#define VXM_DEGREE (3.14159265358979323846 / 180)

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
    int32_t before_version[3];
    int32_t version;
    int32_t before_imod[10];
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

vxm_status vxm_mrc_prepare(vxm_writer *writer);

#endif
