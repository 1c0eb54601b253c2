/* Opening an ND2. Each frame is a chunk: a time stamp, and then rows with the channels interleaved. */
#include "io/field.h"
#include "io/formats/nd2/nd2.h"
#include "io/planes.h"
#include "io/scenes.h"

#include <math.h>
#include <string.h>

enum { STAMP_BYTES = 8, MOST_COMPONENTS = 1024 };
enum { LOSSLESS, LOSSY, UNCOMPRESSED };

typedef struct frames {
    vxm_nd2_loops loops;
    int64_t size[VXM_AXES];
    int64_t count;
    int64_t *offsets;
    int64_t row_bytes;
    bool deflated;
    vxm_mosaic mosaic;
    int64_t first_position;
    const vxm_nd2_point *points; /* while opening */
} frames;

static bool recognise(const vxm_head *head)
{
    return memcmp(head->bytes, "\xda\xce\xbe\x0a", 4) == 0;
}

static int64_t frame_of(const frames *all, int64_t plane, int64_t position)
{
    int64_t frame = 0, stride = 1;
    for (int i = all->loops.count - 1; i >= 0; stride *= all->loops.size[i--]) {
        const bool of_positions = all->loops.axis[i] == 'p';
        frame += stride * (of_positions ? all->first_position + position : plane % all->loops.size[i]);
        plane /= of_positions ? 1 : all->loops.size[i];
    }
    return frame;
}

static int64_t count_tiles(const vxm_plane_source *source, int64_t plane)
{
    const frames *all = source->state;
    for (int64_t i = 0; i < all->mosaic.count; i++) {
        if (!all->offsets[frame_of(all, plane, i)])
            return 0;
    }
    return all->mosaic.count;
}

static vxm_plane_tile tile_of(const vxm_plane_source *source, int64_t plane, int64_t index)
{
    const frames *all = source->state;
    const int64_t frame = frame_of(all, plane, index);
    return (vxm_plane_tile){frame,
                            (int64_t)all->mosaic.corner[index][0],
                            (int64_t)all->mosaic.corner[index][1],
                            source->tile_width,
                            source->tile_height,
                            all->offsets[frame],
                            0,
                            all->row_bytes,
                            all->deflated};
}

static vxm_status locate(const vxm_plane_source *source, vxm_plane_tile *tile)
{
    VXM_TRY(vxm_nd2_enter_chunk(source->file, &tile->offset, &tile->bytes));
    tile->offset += STAMP_BYTES;
    tile->bytes -= STAMP_BYTES;
    return VXM_OK;
}

static vxm_status unpack(const vxm_plane_source *source, vxm_coder *coder, const vxm_plane_tile *tile, char *to)
{
    if (vxm_decode_step(coder, VXM_ZLIB, coder->packed, tile->bytes, to, source->unpacked_bytes) !=
        source->unpacked_bytes)
        return VXM_DAMAGED(source->file, "a frame does not decode to its size");
    return VXM_OK;
}

static vxm_status read_attributes(vxm_array *array, const vxm_branch *attributes, frames *all)
{
    int64_t *size = all->size;
    const int64_t bits = vxm_count_at(attributes, "uiBpcInMemory", 0);
    const int64_t compression = vxm_count_at(attributes, "eCompression", UNCOMPRESSED);
    const int64_t tile_width = vxm_count_at(attributes, "uiTileWidth", 0),
                  tile_height = vxm_count_at(attributes, "uiTileHeight", 0);
    size[VXM_X] = vxm_count_at(attributes, "uiWidth", 0);
    size[VXM_Y] = vxm_count_at(attributes, "uiHeight", 0);
    size[VXM_C] = vxm_count_at(attributes, "uiComp", 0);
    size[VXM_Z] = size[VXM_T] = 1;
    VXM_TRY(vxm_check_size(array->runtime, VXM_ERROR_INPUT, array->path, size));
    if (bits != 8 && bits != 16 && bits != 32)
        return vxm_refuse_variant(array, "values of other than 8, 16 or 32 bits");
    if (compression == LOSSY)
        return vxm_refuse_variant(array, "lossy compression");
    if ((tile_width > 0 && tile_width < size[VXM_X]) || (tile_height > 0 && tile_height < size[VXM_Y]))
        return vxm_refuse_variant(array, "frames that are stored in tiles");
    array->info.type = bits == 8 ? VXM_UINT8 : bits == 16 ? VXM_UINT16 : VXM_FLOAT32;
    all->deflated = compression == LOSSLESS;
    all->row_bytes = vxm_count_at(attributes, "uiWidthBytes", 0);
    if (size[VXM_C] > MOST_COMPONENTS || all->row_bytes < size[VXM_X] * size[VXM_C] * bits / 8 ||
        all->row_bytes > INT32_MAX)
        return VXM_BAD_FILE(array, "states rows that do not hold its pixels, or more than the limit of %d channels",
                            MOST_COMPONENTS);
    return VXM_OK;
}

/* A file without loops is a plain sequence. One that was stopped early has fewer frames than its loops. */
static vxm_status count_frames(vxm_array *array, int64_t stored, frames *all)
{
    vxm_nd2_loops *loops = &all->loops;
    if (loops->count == 0 && stored > 1)
        *loops = (vxm_nd2_loops){1, "t", {VXM_MIN(stored, VXM_ND2_MOST_FRAMES + 1)}, .period = loops->period};
    all->count = 1;
    for (int i = 0; i < loops->count; i++) {
        all->count *= loops->size[i];
        if (all->count > VXM_ND2_MOST_FRAMES)
            return VXM_BAD_FILE(array, "states more than the limit of %d frames", VXM_ND2_MOST_FRAMES);
        if (loops->axis[i] != 'p')
            all->size[loops->axis[i] == 'z' ? VXM_Z : VXM_T] = loops->size[i];
    }
    return stored > all->count ? vxm_refuse_variant(array, "more frames than its loops explain") : VXM_OK;
}

static vxm_scene_facts describe(const void *state, int64_t index)
{
    const frames *all = state;
    return (vxm_scene_facts){index, vxm_phrase_of("%s", all->points[index].name), vxm_size_text(all->size)};
}

/* The file states how the camera is turned against the stage, and which way the stage's axes run. */
static void find_corners(const vxm_branch *picture, frames *all)
{
    const vxm_branch *device = vxm_branch_at(picture, "sPicturePlanes/sSampleSetting/a0/pDeviceSetting");
    const double step = vxm_number_at(picture, "dCalibration", 0);
    const double along_x = step * vxm_number_at(device, "m_iXOrientation0", 0);
    const double along_y = step * vxm_number_at(device, "m_iYOrientation0", 0);
    const double a = along_x * vxm_number_at(picture, "dStgLgCT11", 1),
                 b = along_x * vxm_number_at(picture, "dStgLgCT12", 0);
    const double c = along_y * vxm_number_at(picture, "dStgLgCT21", 0),
                 d = along_y * vxm_number_at(picture, "dStgLgCT22", 1);
    for (int64_t i = 0; i < all->mosaic.count; i++) {
        const double *stage = all->points[i].position;
        all->mosaic.corner[i][0] = (d * stage[0] - b * stage[1]) / (a * d - b * c);
        all->mosaic.corner[i][1] = (a * stage[1] - c * stage[0]) / (a * d - b * c);
    }
}

static vxm_status choose_position(vxm_array *array, vxm_owner *owner, const vxm_branch *picture, frames *all)
{
    const int64_t count = VXM_MAX(vxm_nd2_list_points(all->loops.positions, NULL, 0), 1);
    vxm_nd2_point *points;
    VXM_TRY(vxm_new_mosaic(array, count, all->size[VXM_X], all->size[VXM_Y], &all->mosaic));
    VXM_NEW(owner, points, count);
    *points = (vxm_nd2_point){{vxm_number_at(picture, "dXPos", NAN), vxm_number_at(picture, "dYPos", NAN),
                               vxm_number_at(picture, "dZPos", NAN)},
                              ""};
    vxm_nd2_list_points(all->loops.positions, points, count);
    all->points = points;
    find_corners(picture, all);
    if (!array->member && vxm_lay_mosaic(array, &all->mosaic))
        return VXM_OK;
    VXM_TRY(vxm_choose_scene(array, &(vxm_scenes){"position", "positions", count, describe, all}, &all->first_position,
                             NULL));
    VXM_TRY(vxm_set_stage_position(array, points[all->first_position].position));
    return vxm_settle_mosaic(array, 0, all->first_position, &all->mosaic, &all->first_position);
}

/* The mean of what was measured, over the time points that were taken; else the period that was asked for. */
static vxm_status read_time_step(vxm_array *array, const vxm_nd2_map *map, const frames *all)
{
    const bool z_is_outer = memchr(all->loops.axis, 'z', strcspn(all->loops.axis, "t"));
    vxm_blob stamps;
    if (all->size[VXM_T] == 1)
        return VXM_OK;
    VXM_TRY(vxm_nd2_load_chunk(map, "CustomData|AcqTimesCache!", &stamps));
    array->info.time_step = all->loops.period;
    for (int64_t last = all->size[VXM_T] - 1; last > 0; last--) {
        const int64_t frame = frame_of(all, last * (z_is_outer ? 1 : all->size[VXM_Z]), 0);
        const double span = vxm_blob_real(&stamps, 8 * frame, 8) - vxm_blob_real(&stamps, 8 * frame_of(all, 0, 0), 8);
        if (all->offsets[frame] && span > 0 && isfinite(span)) {
            array->info.time_step = span / 1e3 / (double)last;
            break;
        }
    }
    return VXM_OK;
}

static vxm_status serve(vxm_array *array, const vxm_file *file, const vxm_branch *picture, frames *all)
{
    const int64_t *size = all->size, channels = vxm_count_at(picture, "sPicturePlanes/uiCount", size[VXM_C]);
    const double step = vxm_number_at(picture, "bCalibrated", 0) != 0 ? vxm_number_at(picture, "dCalibration", 0) : 0;
    vxm_set_side(&array->info, VXM_X, step, "um");
    vxm_set_side(&array->info, VXM_Y, step, "um");
    vxm_set_side(&array->info, VXM_Z, step > 0 ? all->loops.z_step : 0, "um");
    for (int i = 0; i < all->loops.count; i++) {
        if (all->loops.axis[i] != 'p')
            vxm_array_add_dimension(array, all->loops.axis[i], all->loops.size[i], 1);
    }
    vxm_array_add_dimension(array, 'y', all->mosaic.size[1], 1);
    vxm_array_add_dimension(array, 'x', all->mosaic.size[0], 1);
    if (channels != size[VXM_C] && (channels != 1 || size[VXM_C] != 3))
        return vxm_refuse_variant(array, "several channels, of which some are in colour");
    return vxm_array_use_planes(array,
                                &(vxm_plane_source){file, (int)size[VXM_C], channels != size[VXM_C], size[VXM_Y],
                                                    size[VXM_X], all->deflated ? size[VXM_Y] * all->row_bytes : 0,
                                                    count_tiles, tile_of, locate, unpack, all});
}

static vxm_status read_file(vxm_array *array, vxm_owner *owner, vxm_stream stream)
{
    vxm_nd2_map map;
    const vxm_branch *attributes, *experiment, *picture, *texts;
    frames *all;
    VXM_NEW(array->owner, all, 1);
    VXM_TRY(vxm_nd2_read_map(owner, stream.file, &map));
    VXM_TRY(vxm_nd2_read_metadata(&map, "ImageAttributes", "!", &attributes));
    VXM_TRY(vxm_nd2_read_metadata(&map, "ImageMetadata", "!", &experiment));
    VXM_TRY(vxm_nd2_read_metadata(&map, "ImageMetadataSeq", "|0!", &picture));
    VXM_TRY(vxm_nd2_read_metadata(&map, "ImageTextInfo", "!", &texts));
    VXM_TRY(read_attributes(array, attributes, all));
    VXM_TRY(vxm_nd2_read_loops(array, experiment, &all->loops));
    VXM_TRY(count_frames(array, vxm_count_at(attributes, "uiSequenceCount", 1), all));
    VXM_NEW(array->owner, all->offsets, all->count);
    vxm_nd2_find_frames(&map, all->offsets, all->count);
    VXM_TRY(choose_position(array, owner, picture, all));
    VXM_TRY(read_time_step(array, &map, all));
    VXM_TRY(vxm_nd2_read_channels(array, picture, texts, all->size[VXM_C]));
    return serve(array, stream.file, picture, all);
}

const vxm_format vxm_format_nd2 = {.name = "Nikon ND2", .recognise = recognise, .parse = read_file};
