/* The parts of reading Leica LIF. `image` is an element Image of its XML. */
#ifndef VXM_IO_FORMATS_LIF_LIF_H
#define VXM_IO_FORMATS_LIF_LIF_H

#include "io/formats/formats.h"
#include "io/tree.h"

/* The numbers of its dimensions. */
enum { VXM_LIF_X = 1, VXM_LIF_Y, VXM_LIF_Z, VXM_LIF_T, VXM_LIF_EMISSION, VXM_LIF_EXCITATION = 9, VXM_LIF_TILE };
#define VXM_LIF_DIMENSION "ImageDescription/Dimensions/DimensionDescription"
#define VXM_LIF_CHANNEL "ImageDescription/Channels/ChannelDescription"

typedef struct vxm_lif_choice {
    const vxm_branch *image;
    int64_t number, tile;  /* the tile is -1 unless the user has named one */
    int64_t offset, bytes; /* of its block of memory */
} vxm_lif_choice;

/* Sets the dimensions and the calibration, and serves the voxels. */
vxm_status vxm_lif_serve(vxm_array *array, const vxm_file *file, const vxm_lif_choice *choice);
/* Once the array has its dimensions. */
vxm_status vxm_lif_read_channels(vxm_array *array, const vxm_branch *image);
/* The dimension of this number, or NULL; and the step between its elements, in its own unit. */
const vxm_branch *vxm_lif_dimension(const vxm_branch *image, int number);
double vxm_lif_step(const vxm_branch *dimension);

#endif
