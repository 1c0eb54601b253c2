/* Writing files that are a header followed by the voxels, plain or as gzip. */
#include "base/convert.h"
#include "io/raw.h"
#include "io/writer.h"

#include <string.h>

typedef struct flat {
    vxm_flat_file layout;
    vxm_file *file;
    vxm_gzip_writer *gzip;
    vxm_raw raw;
} flat;

static vxm_status start(vxm_writer *writer)
{
    flat *out = writer->state;
    const vxm_flat_file *layout = &out->layout;
    const int64_t plain_bytes = !layout->gzip || layout->plain_header ? layout->header_bytes : 0;
    VXM_TRY(vxm_file_create(writer->owner, writer->path, &out->file));
    out->raw.stream.file = out->file;
    if (!layout->gzip)
        VXM_TRY(vxm_file_reserve(out->file, writer->disk_bytes));
    VXM_TRY(vxm_file_write(out->file, 0, plain_bytes, layout->header));
    if (!layout->gzip)
        return VXM_OK;
    VXM_TRY(vxm_gzip_start(writer->owner, out->file, plain_bytes, writer->options.workspace_limit, &out->gzip));
    return vxm_gzip_append(out->gzip, layout->header, layout->header_bytes - plain_bytes);
}

static vxm_status write_stored(vxm_writer *writer, const vxm_box *box, const void *from)
{
    const flat *out = writer->state;
    if (out->gzip)
        return vxm_gzip_append(out->gzip, from, vxm_box_voxels(box) * out->raw.value_bytes);
    const vxm_slab slab = vxm_slab_of_box(box, writer->channels_slowest ? "ctzyx" : "tczyx");
    return vxm_raw_write(&out->raw, &slab, from);
}

static vxm_status write_swapped(vxm_writer *writer, const vxm_box *box, const void *from)
{
    const int width = vxm_type_size(writer->info.type);
    vxm_owner owner = {.runtime = writer->runtime};
    char *copy = vxm_allocate(&owner, vxm_box_voxels(box), (size_t)width);
    if (!copy)
        return VXM_ERROR_SPACE;
    memcpy(copy, from, (size_t)(vxm_box_voxels(box) * width));
    vxm_swap_bytes(vxm_box_voxels(box), width, copy);
    const vxm_status status = write_stored(writer, box, copy);
    vxm_empty(&owner);
    return status;
}

static vxm_status finish(vxm_writer *writer)
{
    const flat *out = writer->state;
    const int64_t bytes = out->layout.footer_bytes;
    if (bytes)
        VXM_TRY(out->gzip ? vxm_gzip_append(out->gzip, out->layout.footer, bytes)
                          : vxm_file_write(out->file, writer->disk_bytes - bytes, bytes, out->layout.footer));
    if (out->gzip)
        VXM_TRY(vxm_gzip_finish(out->gzip));
    return vxm_writer_commit(writer, out->file);
}

vxm_status vxm_writer_use_flat(vxm_writer *writer, const vxm_flat_file *layout)
{
    flat *out;
    const bool swaps = layout->big_endian && vxm_type_size(writer->info.type) > 1;
    VXM_NEW(writer->owner, out, 1);
    out->layout = *layout;
    out->raw = vxm_raw_of_volume(&writer->info, writer->channels_slowest ? "ctzyx" : "tczyx");
    out->raw.offset = layout->header_bytes;
    writer->state = out;
    writer->disk_bytes = layout->header_bytes + vxm_info_bytes(&writer->info) + layout->footer_bytes;
    writer->compressed = writer->access.sequential = layout->gzip;
    writer->access.by_rows = !layout->gzip;
    writer->access.box_copies = swaps;
    if (layout->gzip) {
        writer->access.seconds_per_byte = 3e-9;
        writer->access.workspace_bytes = vxm_gzip_workspace_bytes(writer->runtime, writer->options.workspace_limit);
    }
    writer->start = start;
    writer->write = swaps ? write_swapped : write_stored;
    writer->finish = finish;
    return VXM_OK;
}
