/* Writing MRC2014. Viewers trust the header's statistics, so they are taken from the finished file, in fixed blocks:
 * they then do not depend on the tiles. */
#include "base/convert.h"
#include "base/pool.h"
#include "io/extras.h"
#include "io/mrc/header.h"

#include <math.h>
#include <string.h>

enum { PIECE = 4096, BLOCK = 64 * PIECE, BLOCKS_AT_ONCE = 256, WAYS = 4 };

/* Of the values less `shift`, which keeps the variance accurate. */
typedef struct totals {
    double least, greatest, sum, squares;
} totals;

typedef struct mrc_output {
    const vxm_info *info;
    vxm_mrc header;
    vxm_file *file;
    vxm_raw raw;
    double shift;
    int64_t first_block;
    totals blocks[BLOCKS_AT_ONCE];
} mrc_output;

static const totals nothing = {INFINITY, -INFINITY, 0, 0};

static inline void add_totals(totals *all, totals more)
{
    all->least = more.least < all->least ? more.least : all->least;
    all->greatest = more.greatest > all->greatest ? more.greatest : all->greatest;
    all->sum += more.sum;
    all->squares += more.squares;
}

static vxm_status read_values(const mrc_output *out, int64_t first, int64_t count, double *values)
{
    float stored[PIECE];
    VXM_TRY(
        vxm_file_read(out->file, out->raw.offset + first * out->raw.value_bytes, count * out->raw.value_bytes, stored));
    vxm_to_doubles(count, out->info->type, stored, values);
    return VXM_OK;
}

static vxm_status total_block(void *state, int64_t index, int worker)
{
    (void)worker;
    mrc_output *out = state;
    const int64_t start = (out->first_block + index) * BLOCK;
    const int64_t end = VXM_MIN(start + BLOCK, vxm_info_voxels(out->info));
    const double shift = out->shift;
    totals ways[WAYS] = {nothing, nothing, nothing, nothing}; /* apart, so that the additions overlap */
    for (int64_t first = start; first < end; first += PIECE) {
        double values[PIECE];
        const int64_t count = VXM_MIN(end - first, PIECE);
        VXM_TRY(read_values(out, first, count, values));
        for (int64_t i = count; i % WAYS; i++)
            values[i] = shift;
        for (int64_t i = 0; i < count; i += WAYS) {
            for (int way = 0; way < WAYS; way++) {
                const double value = values[i + way];
                add_totals(&ways[way], (totals){value, value, value - shift, (value - shift) * (value - shift)});
            }
        }
    }
    out->blocks[index] = nothing;
    for (int way = 0; way < WAYS; way++)
        add_totals(&out->blocks[index], ways[way]);
    return VXM_OK;
}

static vxm_status finish(vxm_writer *writer)
{
    mrc_output *out = writer->state;
    const int64_t voxels = vxm_info_voxels(out->info);
    const int64_t blocks = vxm_divide_up(voxels, BLOCK);
    totals all = nothing;
    VXM_TRY(read_values(out, 0, 1, &out->shift));
    for (out->first_block = 0; out->first_block < blocks; out->first_block += BLOCKS_AT_ONCE) {
        const int64_t count = VXM_MIN(blocks - out->first_block, BLOCKS_AT_ONCE);
        VXM_TRY(vxm_show_progress(writer->host, 1));
        VXM_TRY(vxm_parallel(writer->host, count, total_block, out));
        for (int64_t i = 0; i < count; i++)
            add_totals(&all, out->blocks[i]);
    }
    /* A maximum below the minimum, a mean below both and a negative deviation each mean "not known". */
    const double mean = all.sum / (double)voxels;
    const bool known = isfinite(all.squares);
    out->header.least = known ? (float)all.least : 0;
    out->header.greatest = known ? (float)all.greatest : -1;
    out->header.mean = known ? (float)(mean + out->shift) : -2;
    out->header.deviation = known ? (float)sqrt(fmax(all.squares / (double)voxels - mean * mean, 0)) : -1;
    VXM_TRY(vxm_file_write(out->file, 0, sizeof out->header, &out->header));
    return vxm_writer_commit(writer, out->file);
}

static vxm_status start(vxm_writer *writer)
{
    mrc_output *out = writer->state;
    VXM_TRY(vxm_file_create(writer->owner, writer->path, &out->file));
    out->raw.stream.file = out->file;
    return vxm_file_reserve(out->file, writer->disk_bytes);
}

static vxm_status write_box(vxm_writer *writer, const vxm_box *box, const void *from)
{
    const vxm_slab slab = vxm_slab_of_box(box, "tczyx");
    return vxm_raw_write(&((const mrc_output *)writer->state)->raw, &slab, from);
}

/* A skewed cell has its first edge along x and its second in the plane of x and y, and starts on its own grid. */
static bool set_skewed_cell(vxm_mrc *header, const vxm_placement *placement)
{
    const double(*m)[4] = placement->matrix;
    if (m[1][0] != 0 || m[2][0] != 0 || m[2][1] != 0 || m[0][0] <= 0 || m[1][1] <= 0 || m[2][2] <= 0)
        return false;
    double start[3];
    bool on_grid = true;
    for (int row = 2; row >= 0; row--) {
        const int a = (row + 1) % 3;
        const int b = (row + 2) % 3;
        const double lengths = hypot(hypot(m[0][a], m[1][a]), m[2][a]) * hypot(hypot(m[0][b], m[1][b]), m[2][b]);
        header->angles[row] =
            (float)(acos((m[0][a] * m[0][b] + m[1][a] * m[1][b] + m[2][a] * m[2][b]) / lengths) / VXM_DEGREE);
        start[row] = m[row][3];
        for (int column = row + 1; column < 3; column++)
            start[row] -= m[row][column] * start[column];
        start[row] /= m[row][row];
        on_grid = on_grid && fabs(start[row] - round(start[row])) < 1e-3 && fabs(start[row]) < INT32_MAX;
    }
    for (int row = 0; row < 3; row++) {
        header->start[row] = on_grid ? (int32_t)round(start[row]) : 0;
        header->origin[row] = on_grid ? 0 : (float)m[row][3];
    }
    return true;
}

static void set_geometry(const vxm_writer *writer, vxm_mrc *header)
{
    vxm_info info = writer->info;
    double origin[3];
    if (!info.unit && info.voxel_size[VXM_X] > 0)
        VXM_WARN(writer->host, "the voxel size has no unit, and %s will state it as angstroms", writer->path);
    vxm_info_set_unit(&info, VXM_ANGSTROM);
    const bool upright = vxm_origin_of(&info, origin);
    for (int axis = 0; axis < 3; axis++) {
        header->count[axis] = header->sampling[axis] = (int32_t)info.size[axis];
        header->cell[axis] = (float)(info.voxel_size[axis] * (double)info.size[axis]);
        header->angles[axis] = 90;
        header->axis[axis] = axis + 1;
        header->origin[axis] = (float)origin[axis];
    }
    header->count[VXM_Z] *= (int32_t)info.size[VXM_T];
    header->space_group = info.size[VXM_T] > 1 ? VXM_MRC_VOLUMES : info.size[VXM_Z] > 1;
    if (vxm_ends_with(writer->path, ".mrcs") && info.size[VXM_T] == 1) {
        header->space_group = VXM_MRC_IMAGES;
        header->sampling[VXM_Z] = 1;
        header->cell[VXM_Z] = (float)info.voxel_size[VXM_Z];
    }
    if (!upright && !set_skewed_cell(header, vxm_info_placement(&info)))
        VXM_WARN(writer->host, "%s has no place for turned or flipped axes, so the orientation is lost; .nii keeps it",
                 writer->path);
}

static vxm_status choose_mode(vxm_writer *writer, int32_t *mode)
{
    static const int32_t modes[] = {
        -1, VXM_MRC_INT8, VXM_MRC_UINT16, VXM_MRC_INT16, -1, -1, VXM_MRC_FLOAT32, -1, -1, VXM_MRC_FLOAT16, -1};
    vxm_info *info = &writer->info;
    if (info->type == VXM_UINT8) {
        info->type = VXM_UINT16;
        vxm_notify(writer->host, VXM_NOTE, "the bytes of MRC are signed, so %s will hold the same values as uint16",
                   writer->path);
    }
    *mode = modes[info->type];
    if (*mode < 0)
        return VXM_FAIL(writer->host, VXM_ERROR_USAGE,
                        "MRC cannot hold %s. Add --type float32, int16 or uint16; or write a .nii or a .h5",
                        vxm_type_names[info->type]);
    return VXM_OK;
}

vxm_status vxm_mrc_prepare(vxm_writer *writer)
{
    const vxm_info *info = &writer->info;
    if (info->size[VXM_C] > 1 || info->size[VXM_Z] * info->size[VXM_T] > INT32_MAX)
        return VXM_FAIL(writer->host, VXM_ERROR_USAGE,
                        "MRC holds one channel and under 2^31 sections, but the image is %s. Pick a part with "
                        "--channel or --time",
                        vxm_size_text(info->size).text);
    mrc_output *out;
    VXM_TRY(vxm_writer_refuse_packing(writer));
    VXM_NEW(writer->owner, out, 1);
    out->header = (vxm_mrc){.version = 20141, .tag = {'M', 'A', 'P', ' '}, .machine = {0x44, 0x44}};
    VXM_TRY(choose_mode(writer, &out->header.mode));
    set_geometry(writer, &out->header);
    if (info->kind != VXM_INTENSITIES)
        vxm_append(out->header.labels[out->header.label_count++], sizeof out->header.labels[0], "%s=%s",
                   vxm_extra_names[VXM_EXTRA_KIND], vxm_kind_names[info->kind]);
    out->info = info;
    out->raw = vxm_raw_of_volume(info, "tczyx");
    out->raw.offset = sizeof out->header;
    writer->disk_bytes = out->raw.offset + vxm_info_bytes(info);
    writer->access.by_rows = true;
    writer->state = out;
    writer->start = start;
    writer->write = write_box;
    writer->finish = finish;
    return VXM_OK;
}
