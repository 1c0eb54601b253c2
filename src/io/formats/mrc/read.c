/* Reading MRC, CCP4 and IMOD files, plain or gzipped, with their order of axes applied. */
#include "base/convert.h"
#include "io/formats/mrc/header.h"

#include <stdlib.h>
#include <string.h>

enum { IMOD_STAMP = 1146047817, MODE_RGB = 16, MODE_NIBBLES = 101 };
enum { IMOD_SIGNED_BYTES = 1, IMOD_STANDARD_ORIGIN = 4, IMOD_PACKED_BYTES = 16 };

static bool orders_axes(const vxm_mrc *header)
{
    int seen = 0;
    for (int i = 0; i < 3; i++)
        seen |= header->axis[i] >= 1 && header->axis[i] <= 3 ? 1 << header->axis[i] : 1;
    return seen == 14;
}

/* Old files lack the tag, and machine stamps are often wrong: the byte order is the one in which the header is sane. */
static int sanity(const vxm_head *head, bool big_endian, vxm_mrc *header)
{
    memcpy(header, head->bytes, sizeof *header);
    if (big_endian)
        vxm_swap_bytes(offsetof(vxm_mrc, tag) / 4, 4, header);
    bool sane = header->mode >= 0 && header->mode <= MODE_NIBBLES;
    for (int i = 0; i < 3; i++)
        sane = sane && header->count[i] > 0 && header->count[i] < 1 << 24;
    return sane + 2 * orders_axes(header);
}

static bool recognise(const vxm_head *head)
{
    vxm_mrc header;
    return sanity(head, false, &header) == 3 || sanity(head, true, &header) == 3 || memcmp(header.tag, "MAP", 3) == 0;
}

static bool is_standard(const vxm_mrc *header)
{
    return header->version / 10 >= 2014 && header->version / 10 < 2100;
}

static vxm_status read_type(vxm_array *array, const vxm_mrc *header)
{
    static const struct {
        int mode;
        vxm_type type;
    } modes[] = {{VXM_MRC_INT16, VXM_INT16},     {VXM_MRC_FLOAT32, VXM_FLOAT32}, {VXM_MRC_UINT16, VXM_UINT16},
                 {VXM_MRC_FLOAT16, VXM_FLOAT16}, {MODE_RGB, VXM_UINT8},          {MODE_NIBBLES, VXM_UINT8}};
    for (int i = 0; i < VXM_COUNT(modes); i++) {
        array->info.type = modes[i].type;
        if (modes[i].mode == header->mode)
            return VXM_OK;
    }
    if (header->mode != VXM_MRC_INT8)
        return VXM_BAD_FILE(array, "has MRC mode %d, which is not a plain real number. Export it as float32",
                            header->mode);
    /* Files from before the standard have either sign, which only their stated range can tell. */
    const bool stated_range = header->least < header->greatest;
    bool has_sign = true;
    bool sure = true;
    const char *witness = "the MRC2014 standard";
    if (header->imod_stamp == IMOD_STAMP) {
        has_sign = header->imod_flags & IMOD_SIGNED_BYTES;
        witness = "IMOD's flag";
    } else if (!is_standard(header) && header->least >= 0 && header->greatest > 127) {
        has_sign = false;
        witness = "its stated maximum";
    } else if (!is_standard(header)) {
        sure = stated_range && header->least < 0 && header->greatest <= 127;
    }
    array->info.type = has_sign ? VXM_INT8 : VXM_UINT8;
    if (!array->options->stored_type)
        VXM_FILE_NOTICE(array, sure ? VXM_NOTE : VXM_WARNING,
                        "%s: taking its bytes as %s, as %s says; otherwise add --stored-type %s", array->path,
                        has_sign ? "signed" : "unsigned", witness, has_sign ? "uint8" : "int8");
    return VXM_OK;
}

/* Before the tag came in, its place and the next two held the origin as z, x and y. Later writers that only lack the
 * tag put their machine stamp and the deviation there. */
static bool has_oldest_layout(const vxm_mrc *header)
{
    static const unsigned char zeros[8];
    const bool stamped =
        (header->machine[0] == 0x44 || header->machine[0] == 0x11) && !header->machine[2] && !header->machine[3];
    return memcmp(header->tag, "MAP", 3) != 0 && header->imod_stamp != IMOD_STAMP && !is_standard(header) && !stamped &&
           memcmp((const char *)header + offsetof(vxm_mrc, tag), zeros, sizeof zeros) != 0;
}

/* IMOD stated the origin with the opposite sign, until it took up the standard's and set a flag to say so. */
static void mend_origin(vxm_mrc *header, bool big_endian)
{
    const bool oldest = has_oldest_layout(header);
    if (oldest) {
        float zxy[3];
        memcpy(zxy, (const char *)header + offsetof(vxm_mrc, tag), sizeof zxy);
        if (big_endian)
            vxm_swap_bytes(3, 4, zxy);
        memcpy(header->origin, (float[]){zxy[1], zxy[2], zxy[0]}, sizeof header->origin);
    }
    const bool opposite =
        header->imod_stamp == IMOD_STAMP && !(header->imod_flags & IMOD_STANDARD_ORIGIN) && !is_standard(header);
    for (int axis = 0; axis < 3 && (oldest || opposite); axis++)
        header->origin[axis] = 0 - header->origin[axis];
}

/* Early SerialEM set no flag, and IMOD knows its frames by their label and the sizes of the K2 and K3 cameras. */
static bool has_packed_bytes(const vxm_mrc *header)
{
    static const int frames[][2] = {{7676, 7420}, {7680, 7424}, {11520, 8184}};
    bool camera = false;
    for (int i = 0; i < 2 * VXM_COUNT(frames); i++)
        camera |= llabs(header->count[0] - (int64_t)frames[i / 2][i % 2] / 2) <= 2 &&
                  llabs(header->count[1] - (int64_t)frames[i / 2][1 - i % 2]) <= 2;
    const bool labelled =
        header->label_count == 1 && strstr(vxm_phrase_of("%.80s", header->labels[0]).text, VXM_MRC_PACKED);
    const bool flagged = header->imod_stamp == IMOD_STAMP && header->imod_flags & IMOD_PACKED_BYTES;
    return header->mode == VXM_MRC_INT8 && (flagged || (camera && labelled));
}

/* Restates the header as the standard would have it. */
static vxm_status mend_header(const vxm_array *array, vxm_mrc *header, bool big_endian)
{
    if (big_endian) {
        vxm_swap_bytes(1, 4, &header->label_count);
        vxm_swap_bytes(1, 4, header->extended_type); /* which is text */
    }
    if (header->extended_bytes < 0)
        return VXM_BAD_FILE(array, "is damaged: its header has a negative length. Export it again");
    if (!orders_axes(header)) {
        if (header->axis[0] || header->axis[1] || header->axis[2])
            VXM_FILE_NOTICE(array, VXM_WARNING, "%s states no valid order of axes; taking x, y, z", array->path);
        memcpy(header->axis, (int32_t[]){1, 2, 3}, sizeof header->axis);
    }
    mend_origin(header, big_endian);
    if (has_packed_bytes(header) && header->count[0] > 0 && header->count[0] <= VXM_MAX_SIDE) {
        header->mode = MODE_NIBBLES;
        header->count[0] *= 2;
    }
    return VXM_OK;
}

static void read_shape(vxm_array *array, const vxm_mrc *header)
{
    const int64_t sections = header->count[2];
    const int64_t depth = header->sampling[2];
    const bool volumes = header->space_group >= VXM_MRC_VOLUMES && header->space_group <= VXM_MRC_VOLUMES + 229 &&
                         depth > 0 && depth < sections && sections % depth == 0;
    if (volumes)
        vxm_array_add_dimension(array, 't', sections / depth, 1);
    for (int i = 2; i >= 0; i--)
        vxm_array_add_dimension(array, " xyz"[header->axis[i]], i == 2 && volumes ? depth : header->count[i], 1);
    if (header->mode == MODE_RGB)
        vxm_array_add_dimension(array, 'c', 3, 1);
}

/* Two values to a byte, the low half first; each row starts on a new byte. */
static vxm_status read_nibbles(vxm_array *array, const vxm_slab *slab, void *to)
{
    const int last = array->rank - 1;
    const int64_t first = slab->first[last];
    const int64_t width = slab->count[last];
    vxm_slab packed = *slab;
    packed.first[last] = first / 2;
    packed.count[last] = (first + width + 1) / 2 - first / 2;
    VXM_TRY(vxm_raw_read(array->state, &packed, to));
    uint8_t *values = to;
    for (int64_t row = vxm_slab_values(slab, last) - 1; row >= 0; row--) {
        for (int64_t x = width - 1; x >= 0; x--) {
            const int64_t at = x + first % 2;
            values[row * width + x] = values[row * packed.count[last] + at / 2] >> at % 2 * 4 & 15;
        }
    }
    return VXM_OK;
}

static vxm_status open_mrc(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    vxm_mrc header;
    if (head->count < (int64_t)sizeof header)
        return VXM_BAD_FILE(array, "is truncated: it ends inside its header. Copy or export it again");
    const bool big_endian = sanity(head, true, &header) > sanity(head, false, &header);
    sanity(head, big_endian, &header);
    VXM_TRY(mend_header(array, &header, big_endian));
    VXM_TRY(read_type(array, &header));
    read_shape(array, &header);
    vxm_mrc_read_voxel_size(&array->info, &header);
    VXM_TRY(vxm_mrc_read_labels(array, &header));
    VXM_TRY(vxm_mrc_read_placement(array, &header));

    int64_t *columns = &array->shape[array->rank - 1];
    const int64_t width = *columns;
    *columns = header.mode == MODE_NIBBLES ? (width + 1) / 2 : width;
    VXM_TRY(vxm_array_use_raw(array, stream, (int64_t)sizeof header + header.extended_bytes, big_endian));
    *columns = width;
    if (header.mode == MODE_NIBBLES)
        array->read = read_nibbles;
    return vxm_mrc_read_extended(array, stream, &header, big_endian);
}

const vxm_format vxm_format_mrc = {.name = "MRC",
                                   .recognise = recognise,
                                   .open = open_mrc,
                                   .extensions = (const char *const[]){".mrc", ".mrcs", ".map", ".rec", NULL},
                                   .prepare = vxm_mrc_prepare,
                                   .reads_gzip = true};
