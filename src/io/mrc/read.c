/* Reading MRC, CCP4 and IMOD files, plain or gzipped, with their order of axes applied. */
#include "base/convert.h"
#include "io/extras.h"
#include "io/mrc/header.h"

#include <math.h>
#include <string.h>

enum { IMOD_STAMP = 1146047817, MODE_RGB = 16, MODE_NIBBLES = 101, DELTAVISION = 0xc0a0 };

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
    const bool imod = header->imod_stamp == IMOD_STAMP;
    const bool standard = header->version / 10 >= 2014 && header->version / 10 < 2100;
    const bool high = !standard && header->least >= 0 && header->greatest > 127;
    const bool has_sign = imod ? header->imod_flags & 1 : !high;
    array->info.type = has_sign ? VXM_INT8 : VXM_UINT8;
    if (!array->options->stored_type)
        VXM_FILE_NOTICE(array, imod || standard ? VXM_NOTE : VXM_WARNING,
                        "%s: taking its bytes as %s, as %s says; otherwise add --stored-type %s", array->path,
                        has_sign ? "signed" : "unsigned",
                        imod   ? "IMOD's flag"
                        : high ? "its stated maximum"
                               : "the MRC2014 standard",
                        has_sign ? "uint8" : "int8");
    return VXM_OK;
}

/* The cell's first edge lies along x and its second in the plane of x and y. False if it has right angles, or none. */
static bool skew_of(const vxm_mrc *header, double directions[3][3])
{
    double cosine[3];
    bool skewed = false;
    for (int i = 0; i < 3; i++) {
        if (!(header->angles[i] > 1 && header->angles[i] < 179))
            return false;
        skewed |= fabsf(header->angles[i] - 90) > 1e-3;
        cosine[i] = header->angles[i] == 90 ? 0 : cos(header->angles[i] * VXM_DEGREE);
    }
    const double sine = sqrt(1 - cosine[2] * cosine[2]);
    const double lean = (cosine[0] - cosine[1] * cosine[2]) / sine;
    const double height = 1 - cosine[1] * cosine[1] - lean * lean;
    const double found[3][3] = {{1, cosine[2], cosine[1]}, {0, sine, lean}, {0, 0, sqrt(fmax(height, 0))}};
    if (skewed && height > 0)
        memcpy(directions, found, sizeof found);
    return skewed && height > 0;
}

static void read_geometry(vxm_array *array, const vxm_mrc *header)
{
    vxm_info *info = &array->info;
    for (int axis = 0; axis < 3; axis++) {
        const double size = header->sampling[axis] > 0 ? (double)header->cell[axis] / header->sampling[axis] : 0;
        info->voxel_size[axis] = isfinite(size) && size > 0 && (axis == 0 || info->voxel_size[0] > 0) ? size : 0;
    }
    if (info->voxel_size[VXM_X] == 0)
        return;
    info->unit = VXM_ANGSTROM;
    double directions[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    const bool skewed = skew_of(header, directions);
    /* Microscopy programs state an origin, and crystallographic ones the index of the first voxel. */
    const float distance = fabsf(header->origin[0]) + fabsf(header->origin[1]) + fabsf(header->origin[2]);
    vxm_placement placement = {.space = skewed};
    for (int row = 0; row < 3; row++) {
        double *m = placement.matrix[row];
        for (int i = 0; i < 3; i++) {
            const int axis = header->axis[i] - 1;
            m[axis] = directions[row][axis] * (info->voxel_size[axis] > 0 ? info->voxel_size[axis] : 1);
            m[3] += m[axis] * header->start[i];
        }
        m[3] = isnormal(distance) ? header->origin[row] : m[3];
        placement.space |= m[3] != 0;
    }
    if (placement.space)
        info->placement[0] = placement;
    if (skewed)
        VXM_FILE_NOTICE(array, VXM_WARNING, "%s has a cell with angles of %g, %g and %g; filters take them as 90",
                        array->path, header->angles[0], header->angles[1], header->angles[2]);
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
    if (memcmp(header.tag, "MAP", 3) != 0 &&
        (head->bytes[96 + big_endian] | head->bytes[97 - big_endian] << 8) == DELTAVISION)
        return vxm_refuse_vendor(array, "DeltaVision");
    if (!orders_axes(&header)) {
        VXM_FILE_NOTICE(array, VXM_WARNING, "%s states no valid order of axes; taking x, y, z", array->path);
        memcpy(header.axis, (int32_t[]){1, 2, 3}, sizeof header.axis);
    }
    if (header.extended_bytes < 0)
        return VXM_BAD_FILE(array, "is damaged: its header has a negative length. Export it again");
    VXM_TRY(read_type(array, &header));
    read_shape(array, &header);
    read_geometry(array, &header);
    for (int i = 0; i < VXM_COUNT(header.labels); i++) {
        const vxm_phrase label = vxm_phrase_of("%.80s", header.labels[i]);
        const vxm_phrase key = vxm_phrase_of("%s=", vxm_extra_names[VXM_EXTRA_KIND]);
        /* Programs keep the labels of a file whose values they change, and then add their own. */
        if (i == header.label_count - (int64_t)1 && strncmp(label.text, key.text, strlen(key.text)) == 0)
            VXM_TRY(vxm_array_note_extra(array, VXM_EXTRA_KIND, label.text + strlen(key.text)));
    }

    int64_t *columns = &array->shape[array->rank - 1];
    const int64_t width = *columns;
    *columns = header.mode == MODE_NIBBLES ? (width + 1) / 2 : width;
    VXM_TRY(vxm_array_use_raw(array, stream, (int64_t)sizeof header + header.extended_bytes, big_endian));
    *columns = width;
    if (header.mode == MODE_NIBBLES)
        array->read = read_nibbles;
    return VXM_OK;
}

const vxm_format vxm_format_mrc = {.name = "MRC",
                                   .recognise = recognise,
                                   .open = open_mrc,
                                   .extensions = (const char *const[]){".mrc", ".mrcs", ".map", ".rec", NULL},
                                   .prepare = vxm_mrc_prepare,
                                   .reads_gzip = true};
