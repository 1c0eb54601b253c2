/* Opening a CZI: choosing one of its images, whose planes are then made of sub-blocks. */
#include "io/formats/czi/czi.h"
#include "io/scenes.h"

#include <inttypes.h>
#include <string.h>

/* Places in the file's header. */
enum { FILE_PART = 48, DIRECTORY = 52, METADATA = 60, ATTACHMENTS = 72, HEADER_BYTES = 80 };

typedef struct image {
    vxm_czi_block *blocks;
    int64_t count;
    int64_t first[VXM_AXES], size[VXM_AXES];
    int64_t *starts; /* of each plane's blocks, and their end */
    int64_t pixel_bytes;
} image;

typedef struct listing {
    image *images;
    int64_t count;
    const vxm_branch *scenes;
    bool varies[VXM_CZI_RANK];
} listing;

static bool recognise(const vxm_head *head)
{
    return memcmp(head->bytes, "ZISRAWFILE", 10) == 0;
}

static void measure(image *own)
{
    for (int axis = 0; axis < VXM_AXES; axis++) {
        int64_t least = INT64_MAX, end = INT64_MIN;
        for (const vxm_czi_block *block = own->blocks; block < own->blocks + own->count; block++) {
            const int64_t side = axis == VXM_X ? block->width : axis == VXM_Y ? block->height : 1;
            least = VXM_MIN(least, block->start[axis]);
            end = VXM_MAX(end, block->start[axis] + side);
        }
        own->first[axis] = least;
        own->size[axis] = end - least;
    }
}

static vxm_status list_images(vxm_owner *owner, vxm_czi_block *blocks, int64_t count, listing *list)
{
    int64_t images = 1;
    for (int64_t i = 1; i < count; i++)
        images += !vxm_czi_same_image(&blocks[i - 1], &blocks[i]);
    VXM_NEW(owner, list->images, images);
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || !vxm_czi_same_image(&blocks[i - 1], &blocks[i]))
            list->images[list->count++].blocks = &blocks[i];
        list->images[list->count - 1].count++;
        for (int d = VXM_CZI_SCENE; d < VXM_CZI_RANK; d++)
            list->varies[d] |= blocks[i].start[d] != blocks[0].start[d];
    }
    for (int64_t i = 0; i < list->count; i++)
        measure(&list->images[i]);
    return VXM_OK;
}

static vxm_scene_facts describe(const void *state, int64_t index)
{
    static const char *const nouns[] = {"block", "view", "illumination", "rotation", "phase"};
    const listing *list = state;
    const int32_t *start = list->images[index].blocks->start;
    const vxm_branch *stated =
        vxm_alike_with(list->scenes, "Index", vxm_phrase_of("%" PRId32, start[VXM_CZI_SCENE]).text);
    vxm_scene_facts scene = {index, vxm_phrase_of("%s", vxm_text_at(stated, "Name")),
                             vxm_size_text(list->images[index].size)};
    for (int d = VXM_CZI_SCENE + 1; d < VXM_CZI_RANK; d++) {
        if (list->varies[d])
            vxm_append(scene.size.text, sizeof scene.size.text, ", %s %" PRId32, nouns[d - VXM_CZI_SCENE - 1],
                       start[d]);
    }
    return scene;
}

static vxm_status keep_tile(const vxm_array *array, int64_t tile, image *own)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < own->count; i++) {
        if (own->blocks[i].start[VXM_CZI_TILE] == tile)
            own->blocks[kept++] = own->blocks[i];
    }
    if (!kept)
        return VXM_BAD_FILE(array, "has no tile %" PRId64 " in that scene", tile);
    own->count = kept;
    measure(own);
    return VXM_OK;
}

static vxm_status read_type(vxm_array *array, image *own, vxm_plane_source *source)
{
    static const struct {
        vxm_type type;
        int samples;
    } types[] = {{VXM_UINT8, 1},         {VXM_UINT16, 1}, {VXM_FLOAT32, 1},      {VXM_UINT8, 3},  {VXM_UINT16, 3},
                 [8] = {VXM_FLOAT32, 3}, {VXM_UINT8, 4},  [12] = {VXM_INT32, 1}, {VXM_FLOAT64, 1}};
    const int code = own->blocks->pixel_type;
    if (code < 0 || code >= VXM_COUNT(types) || !types[code].samples)
        return vxm_refuse_variant(array, "complex or unknown values");
    array->info.type = types[code].type;
    source->samples = types[code].samples;
    source->blue_first = source->samples > 1;
    own->pixel_bytes = (int64_t)source->samples * vxm_type_size(array->info.type);
    return VXM_OK;
}

static vxm_status check_blocks(vxm_array *array, const image *own, vxm_plane_source *source)
{
    for (const vxm_czi_block *block = own->blocks; block < own->blocks + own->count; block++) {
        const int packing = block->compression;
        if (block->pixel_type != own->blocks->pixel_type)
            return vxm_refuse_variant(array, "channels of different types");
        if (packing && packing != VXM_CZI_LZW && (packing < VXM_CZI_JPEG_XR || packing > VXM_CZI_ZSTD_WITH_HEADER))
            return vxm_refuse_variant(array, packing == VXM_CZI_JPEG
                                                 ? "JPEG compression"
                                                 : vxm_phrase_of("the compression %d", packing).text);
        if (packing == VXM_CZI_JPEG_XR)
            VXM_TRY(vxm_jpeg_xr_load(array));
        if (packing)
            source->unpacked_bytes = VXM_MAX(source->unpacked_bytes, own->pixel_bytes * block->width * block->height);
        source->tile_width = VXM_MAX(source->tile_width, block->width);
        source->tile_height = VXM_MAX(source->tile_height, block->height);
    }
    return VXM_OK;
}

/* Blocks are sorted as the planes are numbered. */
static vxm_status index_planes(vxm_array *array, image *own)
{
    const int64_t *size = own->size, planes = size[VXM_T] * size[VXM_C] * size[VXM_Z];
    if (planes > VXM_MAX_FRAMES)
        return VXM_BAD_FILE(array, "spans more than the limit of %d planes", VXM_MAX_FRAMES);
    VXM_NEW(array->owner, own->starts, planes + 1);
    for (const vxm_czi_block *block = own->blocks; block < own->blocks + own->count; block++) {
        int64_t plane = 0;
        for (int axis = VXM_T; axis >= VXM_Z; axis--)
            plane = plane * size[axis] + block->start[axis] - own->first[axis];
        own->starts[plane + 1]++;
    }
    for (int64_t plane = 0; plane < planes; plane++)
        own->starts[plane + 1] += own->starts[plane];
    return VXM_OK;
}

static int64_t count_tiles(const vxm_plane_source *source, int64_t plane)
{
    const image *own = source->state;
    return own->starts[plane + 1] - own->starts[plane];
}

static vxm_plane_tile tile_of(const vxm_plane_source *source, int64_t plane, int64_t index)
{
    const image *own = source->state;
    const vxm_czi_block *block = &own->blocks[own->starts[plane] + index];
    return (vxm_plane_tile){block - own->blocks,
                            block->start[VXM_X] - own->first[VXM_X],
                            block->start[VXM_Y] - own->first[VXM_Y],
                            block->width,
                            block->height,
                            block->offset,
                            0,
                            block->width * own->pixel_bytes,
                            block->compression};
}

static vxm_status serve(vxm_array *array, const vxm_file *file, image *own)
{
    vxm_plane_source source = {file, .count = count_tiles, tile_of, vxm_czi_locate, vxm_czi_unpack, own};
    VXM_TRY(vxm_check_size(array->runtime, VXM_ERROR_INPUT, array->path, own->size));
    VXM_TRY(read_type(array, own, &source));
    VXM_TRY(check_blocks(array, own, &source));
    VXM_TRY(index_planes(array, own));
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        if (axis != VXM_C || own->size[axis] > 1 || source.samples == 1)
            vxm_array_add_dimension(array, "xyzct"[axis], own -> size[axis], 1);
    }
    return vxm_array_use_planes(array, &source);
}

static vxm_status read_file(vxm_array *array, vxm_owner *owner, vxm_stream stream)
{
    const vxm_file *file = stream.file;
    const vxm_branch *metadata;
    vxm_blob header;
    vxm_czi_block *blocks;
    listing list = {0};
    image *own;
    int64_t count, index, tile;
    VXM_TRY(vxm_czi_load_segment(owner, file, 0, "ZISRAWFILE", HEADER_BYTES, &header));
    if (vxm_blob_integer(&header, FILE_PART, 4) != 0)
        return vxm_refuse_variant(array, "pixels in several files");
    VXM_TRY(vxm_czi_read_directory(array, owner, file, vxm_blob_signed(&header, DIRECTORY, 8), &blocks, &count));
    VXM_TRY(vxm_czi_read_xml(owner, file, vxm_blob_signed(&header, METADATA, 8), &metadata));
    VXM_TRY(list_images(owner, blocks, count, &list));
    list.scenes = vxm_branch_at(metadata, "Information/Image/Dimensions/S/Scenes/Scene");
    VXM_TRY(vxm_choose_scene(array, &(vxm_scenes){"scene", "scenes", list.count, describe, &list}, &index, &tile));
    VXM_NEW(array->owner, own, 1);
    *own = list.images[index];
    if (tile >= 0)
        VXM_TRY(keep_tile(array, tile, own));
    VXM_TRY(serve(array, file, own));
    VXM_TRY(vxm_czi_read_metadata(array, metadata, own->first[VXM_C], own->size[VXM_C]));
    return vxm_czi_read_time_step(array, owner, file, vxm_blob_signed(&header, ATTACHMENTS, 8), own->size[VXM_T]);
}

const vxm_format vxm_format_czi = {.name = "Zeiss CZI", .recognise = recognise, .parse = read_file};
