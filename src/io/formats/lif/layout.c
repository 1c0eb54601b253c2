/* Where the voxels of a LIF image lie: each dimension has a stride in bytes, and each channel an offset. */
#include "io/field.h"
#include "io/formats/lif/lif.h"
#include "io/planes.h"
#include "io/scenes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_CHANNELS = 1024, MOST_DIMENSIONS = VXM_MAX_RANK - 2, BLUE = 3 };

typedef struct dimension {
    char axis;
    int64_t size, stride;
} dimension;

typedef struct layout {
    int64_t offset;
    int count;
    dimension outer[MOST_DIMENSIONS]; /* slowest first; the last is that of the rows */
    int64_t channel_count, *channel_offsets;
    int64_t tile_stride;
    vxm_mosaic mosaic;
} layout;

static int64_t count_tiles(const vxm_plane_source *source, int64_t plane)
{
    (void)plane;
    return ((const layout *)source->state)->mosaic.count;
}

static vxm_plane_tile tile_of(const vxm_plane_source *source, int64_t plane, int64_t index)
{
    const layout *own = source->state;
    int64_t offset = own->offset + index * own->tile_stride;
    for (int d = own->count - 2; d >= 0; plane /= own->outer[d--].size)
        offset += plane % own->outer[d].size * own->outer[d].stride;
    offset += own->channel_offsets[plane];
    return (vxm_plane_tile){0,
                            (int64_t)own->mosaic.corner[index][0],
                            (int64_t)own->mosaic.corner[index][1],
                            source->tile_width,
                            source->tile_height,
                            offset,
                            source->file->size - offset,
                            .row_bytes = own->outer[own->count - 1].stride};
}

/* The channels of a colour camera lie within each pixel. */
static vxm_status read_channels(vxm_array *array, const vxm_branch *image, layout *own, vxm_plane_source *source)
{
    const vxm_branch *first = vxm_branch_at(image, VXM_LIF_CHANNEL), *channel = first;
    const int64_t bits = vxm_count_at(first, "Resolution", 0), count = vxm_count_alike(first);
    const int bytes = bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
    const bool real = vxm_count_at(first, "DataType", 0) == 1;
    if (bits < 1 || count > MOST_CHANNELS || !vxm_type_of(real ? 'f' : 'u', bytes, &array->info.type))
        return vxm_refuse_variant(array, "no channels, more than 1024, or an unknown type");
    const int64_t pixel = vxm_count_at(vxm_lif_dimension(image, VXM_LIF_X), "BytesInc", 0);
    source->samples = count == 3 && pixel == 3 * (int64_t)bytes ? 3 : 1;
    if (pixel != (int64_t)source->samples * bytes)
        return vxm_refuse_variant(array, "an image whose rows do not run along x");
    own->channel_count = count / source->samples;
    VXM_NEW(array->owner, own->channel_offsets, count);
    for (int64_t c = 0; channel; channel = vxm_next_alike(channel), c++) {
        const int64_t offset = vxm_count_at(channel, "BytesInc", 0);
        if ((vxm_count_at(channel, "Resolution", 0) + 7) / 8 != (bits + 7) / 8 ||
            (vxm_count_at(channel, "DataType", 0) == 1) != real || vxm_count_at(channel, "BitInc", 0) != 0 ||
            offset < 0)
            return vxm_refuse_variant(array, "channels of different types, or packed bits");
        own->channel_offsets[c] = source->samples == 1 ? offset : 0;
        source->blue_first |= source->samples > 1 && offset == 0 && vxm_count_at(channel, "ChannelTag", 0) == BLUE;
    }
    return VXM_OK;
}

static vxm_status add_dimension(const vxm_array *array, const vxm_branch *stated, layout *own)
{
    const int64_t number = vxm_count_at(stated, "DimID", 0);
    const dimension added = {(char)(number >= VXM_LIF_X && number <= VXM_LIF_EXCITATION ? " xyztc???c"[number] : '?'),
                             vxm_count_at(stated, "NumberOfElements", 0), vxm_count_at(stated, "BytesInc", 0)};
    if (number == VXM_LIF_X || number == VXM_LIF_TILE || added.size == 1)
        return VXM_OK;
    if (added.axis == '?' || added.axis == 'x' || own->count == MOST_DIMENSIONS - 1)
        return vxm_refuse_variant(array, vxm_phrase_of("the dimension %" PRId64 ", or too many", number).text);
    if (added.size < 1 || added.stride < 1)
        return VXM_BAD_FILE(array, "is damaged: a dimension has no size or no stride. Copy or export it again");
    int d = own->count++;
    for (; d > 0 && own->outer[d - 1].stride < added.stride; d--)
        own->outer[d] = own->outer[d - 1];
    own->outer[d] = added;
    return VXM_OK;
}

/* The stage's axes may be swapped against the image's, and then reversed. */
static void find_corners(const vxm_branch *image, vxm_mosaic *mosaic)
{
    const vxm_branch *scan = vxm_alike_with(vxm_branch_at(image, "Attachment"), "Name", "TileScanInfo");
    const vxm_branch *tile = vxm_branch_at(scan, "Tile");
    const bool swapped = vxm_number_at(scan, "SwapXY", 0) != 0;
    for (int64_t i = 0; i < mosaic->count; i++, tile = vxm_next_alike(tile)) {
        for (int axis = 0; axis < 2; axis++) {
            const double sign = vxm_number_at(scan, axis ? "FlipY" : "FlipX", 0) != 0 ? -1 : 1;
            mosaic->corner[i][axis] = sign * vxm_number_at(tile, axis != swapped ? "PosY" : "PosX", NAN) /
                                      fabs(vxm_lif_step(vxm_lif_dimension(image, VXM_LIF_X + axis)));
        }
    }
}

static vxm_status choose_tiles(vxm_array *array, const vxm_lif_choice *choice, const vxm_plane_source *source,
                               layout *own)
{
    const vxm_branch *tiles = vxm_lif_dimension(choice->image, VXM_LIF_TILE);
    int64_t first;
    own->tile_stride = vxm_count_at(tiles, "BytesInc", 0);
    VXM_TRY(vxm_new_mosaic(array, vxm_count_at(tiles, "NumberOfElements", 1), source->tile_width, source->tile_height,
                           &own->mosaic));
    double end = (double)(own->mosaic.count - 1) * (double)own->tile_stride +
                 (double)source->tile_width * source->samples * vxm_type_size(array->info.type);
    for (int d = 0; d < own->count; d++)
        end += (double)(own->outer[d].size - 1) * (double)own->outer[d].stride;
    for (int64_t c = 0; c < own->channel_count; c++) {
        if (end + (double)own->channel_offsets[c] > (double)choice->bytes || own->tile_stride < 0 ||
            source->tile_width < 1)
            return VXM_DAMAGED(source->file,
                               "an image is larger than its block of memory, as when its acquisition was stopped");
    }
    if (own->outer[own->count - 1].axis == 'y')
        find_corners(choice->image, &own->mosaic);
    VXM_TRY(vxm_settle_mosaic(array, choice->number, choice->tile, &own->mosaic, &first));
    own->offset = choice->offset + first * own->tile_stride;
    return VXM_OK;
}

static void read_calibration(vxm_info *info, const vxm_branch *image)
{
    for (int axis = 0; axis < 3; axis++) {
        const vxm_branch *stated = vxm_lif_dimension(image, VXM_LIF_X + axis);
        const bool metres = strcmp(vxm_text_at(stated, "Unit"), "m") == 0;
        if (*vxm_text_at(stated, "Unit"))
            vxm_set_side(info, axis, fabs(vxm_lif_step(stated)) * (metres ? 1e6 : 1),
                         metres ? "um" : vxm_text_at(stated, "Unit"));
    }
    const vxm_branch *time = vxm_lif_dimension(image, VXM_LIF_T);
    info->time_step = fabs(vxm_lif_step(time)) * vxm_seconds_in(vxm_text_at(time, "Unit"));
}

vxm_status vxm_lif_serve(vxm_array *array, const vxm_file *file, const vxm_lif_choice *choice)
{
    layout *own;
    VXM_NEW(array->owner, own, 1);
    vxm_plane_source source = {file, .count = count_tiles, .tile = tile_of, .state = own};
    VXM_TRY(read_channels(array, choice->image, own, &source));
    for (const vxm_branch *at = vxm_branch_at(choice->image, VXM_LIF_DIMENSION); at; at = vxm_next_alike(at))
        VXM_TRY(add_dimension(array, at, own));
    source.tile_width = vxm_count_at(vxm_lif_dimension(choice->image, VXM_LIF_X), "NumberOfElements", 0);
    if (own->count == 0)
        own->outer[own->count++] = (dimension){'y', 1, VXM_MAX(choice->bytes, 1)};
    source.tile_height = own->outer[own->count - 1].size;
    VXM_TRY(choose_tiles(array, choice, &source, own));
    read_calibration(&array->info, choice->image);
    if (own->channel_count > 1)
        vxm_array_add_dimension(array, 'c', own->channel_count, 1);
    for (int d = 0; d < own->count; d++)
        vxm_array_add_dimension(array, own->outer[d].axis,
                                d == own->count - 1 ? own->mosaic.size[1] : own->outer[d].size, 1);
    vxm_array_add_dimension(array, 'x', own->mosaic.size[0], 1);
    return vxm_array_use_planes(array, &source);
}
