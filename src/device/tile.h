/* What every kernel is told about its launch. Compiled as C11 and as OpenCL C 1.2, with the same layout. */
#ifndef VXM_DEVICE_TILE_H
#define VXM_DEVICE_TILE_H

#ifdef __OPENCL_VERSION__
typedef uchar uint8_t;
typedef char int8_t;
typedef ushort uint16_t;
typedef short int16_t;
typedef uint uint32_t;
typedef int int32_t;
typedef ulong uint64_t;
typedef long int64_t;
/* The first values of vxm_type. */
enum { VXM_UINT8, VXM_INT8, VXM_UINT16, VXM_INT16, VXM_UINT32, VXM_INT32, VXM_FLOAT32 };
#else
#include "voxmill.h"
#endif

#define VXM_MAX_INPUTS 6
#define VXM_MAX_CONSTANTS 24
#define VXM_MOST_LANES 16 /* floats in a vector of any CPU */

/* The part of a frame that a buffer holds. Coordinates are the volume's own, never the tile's. */
typedef struct vxm_window {
    int64_t origin; /* voxel (x, y, z) is element origin + x + y * row + z * plane */
    int64_t row;
    int64_t plane;
    int64_t time;     /* from one time point to the next, for a kernel whose `need` asks for several */
    int32_t first[3]; /* what may be touched */
    int32_t end[3];
    int32_t size[3]; /* of the whole volume */
    int32_t type;
} vxm_window;

/* The kernel works on the voxels from out.first to out.end. That holds for reductions too, which write none. */
typedef struct vxm_tile {
    vxm_window in[VXM_MAX_INPUTS];
    vxm_window out;
    uint32_t constants[VXM_MAX_CONSTANTS]; /* of an epilogue */
} vxm_tile;

/* For kernels that have no parameters. */
typedef struct vxm_no_params {
    int32_t unused;
} vxm_no_params;

#endif
