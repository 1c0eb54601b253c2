/* The parts of reading Zeiss CZI: its directory of sub-blocks, their pixels and its XML. */
#ifndef VXM_IO_FORMATS_CZI_CZI_H
#define VXM_IO_FORMATS_CZI_CZI_H

#include "io/formats/formats.h"
#include "io/planes.h"
#include "io/tree.h"

enum { VXM_CZI_SEGMENT_HEADER = 32 };
enum { VXM_CZI_JPEG = 1, VXM_CZI_LZW, VXM_CZI_JPEG_XR = 4, VXM_CZI_ZSTD, VXM_CZI_ZSTD_WITH_HEADER };

/* The first five are the volume's. Each value of those from the scene on makes an image of its own. */
#define VXM_CZI_DIMENSIONS "XYZCTMSBVIRH"
enum { VXM_CZI_TILE = VXM_AXES, VXM_CZI_SCENE, VXM_CZI_RANK = sizeof VXM_CZI_DIMENSIONS - 1 };

typedef struct vxm_czi_block {
    int32_t start[VXM_CZI_RANK];
    int32_t width, height;
    int32_t pixel_type, compression;
    int64_t offset;
} vxm_czi_block;

/* The first bytes of a segment's data, after a check of its name. Its header lies just before them. */
vxm_status vxm_czi_load_segment(vxm_owner *owner, const vxm_file *file, int64_t offset, const char *name, int64_t bytes,
                                vxm_blob *data);
/* The blocks of full resolution, sorted by image, then by t, c, z and tile. They belong to the array. */
vxm_status vxm_czi_read_directory(vxm_array *array, vxm_owner *owner, const vxm_file *file, int64_t offset,
                                  vxm_czi_block **blocks, int64_t *count);
bool vxm_czi_same_image(const vxm_czi_block *a, const vxm_czi_block *b);

/* A plane source's callbacks. */
vxm_status vxm_czi_locate(const vxm_plane_source *source, vxm_plane_tile *tile);
vxm_status vxm_czi_unpack(const vxm_plane_source *source, vxm_coder *coder, const vxm_plane_tile *tile, char *to);
/* Fails if jxrlib is missing. */
vxm_status vxm_jpeg_xr_load(const vxm_array *array);
/* Colour comes with blue first. False if the data is damaged, or is not of the tile's size and type. */
bool vxm_jpeg_xr_decode(char *from, const vxm_plane_tile *tile, int samples, int value_bytes, char *to);

/* The element Metadata, or NULL if the file has none. */
vxm_status vxm_czi_read_xml(vxm_owner *owner, const vxm_file *file, int64_t offset, const vxm_branch **metadata);
/* Sets the voxel size, the time step and the channels from `first_channel` on. */
vxm_status vxm_czi_read_metadata(vxm_array *array, const vxm_branch *metadata, int64_t first_channel, int64_t channels);
/* From the attached time stamps, if there is one for each time point. */
vxm_status vxm_czi_read_time_step(vxm_array *array, vxm_owner *owner, const vxm_file *file, int64_t offset,
                                  int64_t times);

#endif
