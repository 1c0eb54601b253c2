/* FreeSurfer's MGH, and MGZ, which is the same as gzip. All of it is big-endian; the time step follows the voxels. */
#include "base/convert.h"
#include "io/blob.h"
#include "io/formats/formats.h"

#include <math.h>
#include <string.h>

enum { SIZES = 4, TYPE = 20, HAS_GEOMETRY = 28, GEOMETRY = 30, HEADER_BYTES = 284, FOOTER_FLOATS = 5 };
enum { LABEL_INTENT = 1 };

/* In mm. The centre is that of the voxel at half the size. */
typedef struct geometry {
    float step[3], direction[3][3], centre[3];
} geometry;

static const struct {
    int code;
    vxm_type type;
} types[] = {{0, VXM_UINT8}, {1, VXM_INT32}, {3, VXM_FLOAT32}, {4, VXM_INT16}, {10, VXM_UINT16}};

/* Coronal slices, as FreeSurfer assumes where a file states nothing. */
static const geometry coronal = {{1, 1, 1}, {{-1, 0, 0}, {0, 0, -1}, {0, 1, 0}}, {0}};

static vxm_blob blob_of(const vxm_head *head)
{
    return (vxm_blob){(const char *)head->bytes, head->count, true};
}

/* The version's higher bytes may state an intent. */
static bool recognise(const vxm_head *head)
{
    const vxm_blob header = blob_of(head);
    bool sane = head->bytes[3] == 1 && head->count >= HEADER_BYTES && vxm_blob_integer(&header, TYPE, 4) <= 11 &&
                (vxm_blob_integer(&header, 0, 2) == 0 || vxm_blob_integer(&header, 1, 2) == 0xffff);
    for (int i = 0; i < 4; i++)
        sane = sane && vxm_blob_signed(&header, SIZES + 4 * i, 4) > 0;
    return sane;
}

static void read_geometry(vxm_array *array, const vxm_blob *header)
{
    vxm_info *info = &array->info;
    vxm_affine world = {{{0}}};
    for (int row = 0; row < 3; row++) {
        world.m[row][3] = vxm_blob_real(header, GEOMETRY + 48 + 4 * row, 4);
        for (int axis = 0; axis < 3; axis++) {
            info->voxel_size[axis] = fmax(vxm_blob_real(header, GEOMETRY + 4 * axis, 4), 0);
            world.m[row][axis] = info->voxel_size[axis] * vxm_blob_real(header, GEOMETRY + 12 + 12 * axis + 4 * row, 4);
            world.m[row][3] -= world.m[row][axis] * (double)array->shape[3 - axis] / 2;
        }
    }
    info->unit = info->voxel_size[VXM_X] > 0 ? VXM_MILLIMETRE : VXM_UNIT_UNKNOWN;
    if (!vxm_invert(&world, &(vxm_affine){{{0}}}))
        return;
    info->placement[0].space = 1;
    memcpy(info->placement[0].matrix, world.m, sizeof world.m);
}

static vxm_status read_time_step(vxm_array *array, vxm_stream stream)
{
    char milliseconds[4] = {0};
    int64_t bytes, got;
    VXM_TRY(vxm_array_bytes(array, vxm_type_size(array->info.type), &bytes));
    if (stream.gzip)
        VXM_TRY(vxm_gzip_read(stream.gzip, HEADER_BYTES + bytes, 4, milliseconds, &got));
    else if (stream.file->size >= HEADER_BYTES + bytes + 4)
        VXM_TRY(vxm_file_read(stream.file, HEADER_BYTES + bytes, 4, milliseconds));
    array->info.time_step = fmax(vxm_blob_real(&(vxm_blob){milliseconds, 4, true}, 0, 4), 0) / 1e3;
    return VXM_OK;
}

static vxm_status open_mgh(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    const vxm_blob header = blob_of(head);
    const int code = (int)vxm_blob_integer(&header, TYPE, 4);
    int type = 0;
    while (type < VXM_COUNT(types) && types[type].code != code)
        type++;
    if (type == VXM_COUNT(types))
        return VXM_BAD_FILE(array, "has the MGH type %d, which is not a plain real number. Save it as float", code);
    array->info.type = types[type].type;
    array->info.kind = vxm_blob_integer(&header, 1, 2) == LABEL_INTENT ? VXM_LABELS : VXM_INTENSITIES;
    for (int i = 3; i >= 0; i--)
        vxm_array_add_dimension(array, "xyzt"[i], vxm_blob_integer(&header, SIZES + 4 * i, 4), 1);
    if (vxm_blob_signed(&header, HAS_GEOMETRY, 2) > 0)
        read_geometry(array, &header);
    VXM_TRY(vxm_array_use_raw(array, stream, HEADER_BYTES, true));
    return array->shape[0] > 1 ? read_time_step(array, stream) : VXM_OK;
}

static geometry geometry_of(vxm_info info)
{
    geometry made;
    vxm_restate_in(&info, VXM_MILLIMETRE);
    const vxm_affine world = vxm_world_of(&info);
    for (int axis = 0; axis < 3; axis++) {
        const vxm_placement *placement = vxm_info_placement(&info);
        const double step = placement ? vxm_step_along(placement, axis) : world.m[axis][axis];
        double centre = world.m[axis][3];
        made.step[axis] = (float)step;
        for (int i = 0; i < 3; i++) {
            made.direction[axis][i] = (float)(world.m[i][axis] / step);
            centre += world.m[axis][i] * (double)info.size[i] / 2;
        }
        made.centre[axis] = (float)centre;
    }
    return made;
}

/* Only the latest FreeSurfer knows uint16. A label that does not fit int32 is an error when it is converted. */
static vxm_status choose_type(vxm_writer *writer, int *code)
{
    vxm_info *info = &writer->info;
    if (info->type == VXM_INT8)
        info->type = VXM_INT16;
    if (info->type == VXM_FLOAT16)
        info->type = VXM_FLOAT32;
    if (info->type == VXM_UINT16 ||
        (info->kind == VXM_LABELS && !vxm_type_is_float(info->type) && vxm_type_size(info->type) >= 4))
        info->type = VXM_INT32;
    for (int i = 0; i < VXM_COUNT(types); i++) {
        *code = types[i].code;
        if (types[i].type == info->type)
            return VXM_OK;
    }
    return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE, "MGH cannot hold %s. Add --type %s, or write a .nii.gz",
                    vxm_type_names[info->type], vxm_type_is_float(info->type) ? "float32" : "int32");
}

static vxm_status prepare(vxm_writer *writer)
{
    const vxm_info *info = &writer->info;
    unsigned char *header;
    float *footer;
    int code;
    VXM_TRY(vxm_writer_refuse_packing(writer));
    VXM_TRY(choose_type(writer, &code));
    if (info->size[VXM_C] > 1 && info->size[VXM_T] > 1)
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                        "MGH cannot hold both channels and time points. Choose one with --channel, or write a .nii.gz");
    VXM_NEW(writer->owner, header, HEADER_BYTES);
    VXM_NEW(writer->owner, footer, FOOTER_FLOATS);
    const int32_t numbers[] = {1,
                               (int32_t)info->size[VXM_X],
                               (int32_t)info->size[VXM_Y],
                               (int32_t)info->size[VXM_Z],
                               (int32_t)vxm_info_frames(info),
                               code};
    const geometry placed = geometry_of(*info);
    memcpy(header, numbers, sizeof numbers);
    vxm_swap_bytes(VXM_COUNT(numbers), 4, header);
    header[HAS_GEOMETRY + 1] = info->voxel_size[VXM_X] > 0 || vxm_info_placement(info);
    geometry stored = header[HAS_GEOMETRY + 1] ? placed : coronal;
    vxm_swap_bytes(sizeof stored / 4, 4, &stored);
    memcpy(header + GEOMETRY, &stored, sizeof stored);
    footer[0] = (float)(info->time_step * 1e3);
    vxm_swap_bytes(1, 4, footer);
    return vxm_writer_use_flat(writer,
                               &(vxm_flat_file){header, footer, HEADER_BYTES, FOOTER_FLOATS * sizeof *footer,
                                                .gzip = !vxm_ends_with(writer->path, ".mgh"), .big_endian = true});
}

const vxm_format vxm_format_mgh = {.name = "MGH",
                                   .recognise = recognise,
                                   .open = open_mgh,
                                   .extensions = (const char *const[]){".mgz", ".mgh", ".mgh.gz", NULL},
                                   .prepare = prepare,
                                   .reads_gzip = true};
