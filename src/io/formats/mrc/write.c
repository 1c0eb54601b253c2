/* Writing MRC2014. Viewers trust the header's statistics, so they are taken from the finished file, in fixed blocks:
 * they then do not depend on the tiles. */
#include "base/convert.h"
#include "base/pool.h"
#include "io/formats/mrc/header.h"

#include <math.h>

enum { PIECE = 4096, BLOCK = 64 * PIECE, BLOCKS_AT_ONCE = 256, WAYS = 4 };

/* Of the values less `shift`, which keeps the variance accurate. */
typedef struct totals {
    double least, greatest, sum, squares;
} totals;

typedef struct mrc_output {
    const vxm_info *info;
    vxm_mrc header;
    const void *extended;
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
        VXM_TRY(vxm_show_progress(writer->runtime, 1));
        VXM_TRY(vxm_parallel(writer->runtime, count, total_block, out));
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
    VXM_TRY(vxm_file_write(out->file, sizeof out->header, out->header.extended_bytes, out->extended));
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

static vxm_status describe(const vxm_writer *writer, mrc_output *out)
{
    vxm_info info = writer->info;
    vxm_restate_in(&info, VXM_ANGSTROM);
    const bool image_stack = vxm_ends_with(writer->path, ".mrcs") || vxm_metadata_of(&info)->image_stack;
    const unsigned says = vxm_mrc_set_geometry(&out->header, &info, image_stack);
    if (!info.unit && info.voxel_size[VXM_X] > 0)
        vxm_notify(writer->runtime, VXM_NOTE,
                   "the voxel size has no unit, so other programs will find none in %s; --voxel-size can state one",
                   writer->path);
    else if (vxm_info_placement(&info) && !(says & (VXM_SAYS_ORIGIN | VXM_SAYS_MATRIX)))
        vxm_notify(writer->runtime, VXM_NOTE,
                   "MRC has no word for turned or flipped axes, so %s keeps them in labels that only voxmill reads",
                   writer->path);
    out->extended = vxm_mrc_set_extended(&out->header, &info);
    return vxm_mrc_set_labels(writer, &info, says, &out->header);
}

static vxm_status choose_mode(vxm_writer *writer, int32_t *mode)
{
    static const int32_t modes[] = {
        -1, VXM_MRC_INT8, VXM_MRC_UINT16, VXM_MRC_INT16, -1, -1, VXM_MRC_FLOAT32, -1, -1, VXM_MRC_FLOAT16, -1};
    vxm_info *info = &writer->info;
    if (info->type == VXM_UINT8) {
        info->type = VXM_UINT16;
        vxm_notify(writer->runtime, VXM_NOTE, "the bytes of MRC are signed, so %s will hold the same values as uint16",
                   writer->path);
    }
    *mode = modes[info->type];
    if (*mode < 0)
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                        "MRC cannot hold %s. Add --type float32, int16 or uint16; or write a .nii or a .h5",
                        vxm_type_names[info->type]);
    return VXM_OK;
}

vxm_status vxm_mrc_prepare(vxm_writer *writer)
{
    const vxm_info *info = &writer->info;
    if (info->size[VXM_C] > 1 || info->size[VXM_Z] * info->size[VXM_T] > INT32_MAX)
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                        "MRC holds one channel and under 2^31 sections, but the image is %s. Pick a part with "
                        "--channel or --time",
                        vxm_size_text(info->size).text);
    mrc_output *out;
    VXM_TRY(vxm_writer_refuse_packing(writer));
    VXM_NEW(writer->owner, out, 1);
    out->header = (vxm_mrc){.version = 20141, .tag = {'M', 'A', 'P', ' '}, .machine = {0x44, 0x44}};
    VXM_TRY(choose_mode(writer, &out->header.mode));
    VXM_TRY(describe(writer, out));
    out->info = info;
    out->raw = vxm_raw_of_volume(info, "tczyx");
    out->raw.offset = (int64_t)sizeof out->header + out->header.extended_bytes;
    writer->disk_bytes = out->raw.offset + vxm_info_bytes(info);
    writer->access.by_rows = true;
    writer->state = out;
    writer->start = start;
    writer->write = write_box;
    writer->finish = finish;
    return VXM_OK;
}
