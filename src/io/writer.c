/* Preparing an output, and writing those that are a header followed by the voxels. */
#include "io/formats/formats.h"

#include <string.h>

vxm_status vxm_split_output(vxm_owner *owner, const char *path, char **file, const char **member)
{
    *member = NULL;
    VXM_TRY(vxm_own_text(owner, file, "%s", path));
    for (char *colon = vxm_path_colon(*file); colon; colon = strchr(colon + 1, ':')) {
        *colon = '\0';
        for (const char *const *extension = vxm_format_hdf5.extensions; *extension; extension++) {
            if (vxm_ends_with(*file, *extension)) {
                *member = vxm_member_after(colon);
                *member += strspn(*member, "/");
                return VXM_OK;
            }
        }
        *colon = ':';
    }
    vxm_path_trim(*file);
    return VXM_OK;
}

vxm_status vxm_check_member_not_input(vxm_runtime *runtime, const vxm_reader *reader, const char *path)
{
    vxm_owner owner = {.runtime = runtime};
    char *file;
    const char *member;
    vxm_status status = vxm_split_output(&owner, path, &file, &member);
    const vxm_path_facts output = status == VXM_OK && member ? vxm_path_look(file) : (vxm_path_facts){0};
    for (const vxm_file_link *link = reader->files; link && output.exists; link = link->next) {
        if (link->member && vxm_same_file(link->id, output.id) &&
            strcmp(link->member + strspn(link->member, "/"), member) == 0)
            status = VXM_FAIL(runtime, VXM_ERROR_USAGE,
                              "%s is both an input and the output. Choose another name for the output", path);
    }
    vxm_empty(&owner);
    return status;
}

bool vxm_output_has_journal(const char *file)
{
    return vxm_ends_with(file, vxm_format_zarr.extensions[0]);
}

/* The final format is tried out first, so that what it would refuse costs no work. */
static vxm_status prepare_staged(vxm_writer *writer, const vxm_format *format)
{
    vxm_owner owner = {.runtime = writer->runtime};
    vxm_writer trial = *writer;
    trial.owner = &owner;
    const vxm_status status = format->prepare(&trial);
    vxm_empty(&owner);
    VXM_TRY(status);
    writer->staged = true;
    writer->options =
        (vxm_write_options){.workspace_limit = trial.options.workspace_limit, .journal = trial.options.journal};
    return vxm_format_zarr.prepare(writer);
}

vxm_status vxm_writer_prepare(vxm_owner *owner, const char *path, const vxm_info *info,
                              const vxm_write_options *options, vxm_writer **writer)
{
    const vxm_format *format;
    vxm_writer *made;
    char *file;
    VXM_NEW(owner, made, 1);
    *made = (vxm_writer){
        .owner = owner, .runtime = owner->runtime, .info = *info, .options = *options, .access.chunk = {1, 1, 1}};
    made->options.sampled |= info->kind != VXM_INTENSITIES;
    VXM_TRY(vxm_split_output(owner, path, &file, &made->member));
    made->path = file;
    VXM_TRY(vxm_format_for_output(owner->runtime, file, &format));
    if (format == &vxm_format_hdf5 && !made->member && !options->force && vxm_path_look(file).exists)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "%s exists. Add a dataset to it as in %s:/name, or add --force to replace the whole file", file,
                        file);
    if (!made->member)
        VXM_TRY(vxm_check_output(owner->runtime, file, options->force));
    if (options->pyramid && format != &vxm_format_zarr)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "%s cannot hold a pyramid. Leave that option out, or write a .zarr", path);
    VXM_TRY(vxm_path_folder(owner, file, &made->folder));
    *writer = made;
    return vxm_journal_lasts(options->journal) && format != &vxm_format_zarr ? prepare_staged(made, format)
                                                                             : format->prepare(made);
}

vxm_status vxm_writer_refuse_packing(const vxm_writer *writer)
{
    if (writer->options.compression || writer->options.chunk[0])
        return VXM_FAIL(
            writer->runtime, VXM_ERROR_USAGE,
            "%s has no choice of compression or chunks. Leave those options out, or write a .tif, .h5 or .zarr",
            writer->path);
    return VXM_OK;
}

vxm_status vxm_writer_commit(const vxm_writer *writer, vxm_file *file)
{
    return vxm_commit_add_file(writer->options.commit, file, vxm_replacing(writer->options.force));
}

typedef struct flat {
    char *header;
    vxm_file *file;
    vxm_gzip_writer *gzip;
    vxm_raw raw;
} flat;

static vxm_status start_flat(vxm_writer *writer)
{
    flat *out = writer->state;
    VXM_TRY(vxm_file_create(writer->owner, writer->path, &out->file));
    out->raw.stream.file = out->file;
    if (!writer->compressed) {
        VXM_TRY(vxm_file_reserve(out->file, writer->disk_bytes));
        return vxm_file_write(out->file, 0, out->raw.offset, out->header);
    }
    VXM_TRY(vxm_gzip_start(writer->owner, out->file, writer->options.workspace_limit, &out->gzip));
    return vxm_gzip_append(out->gzip, out->header, out->raw.offset);
}

static vxm_status write_flat(vxm_writer *writer, const vxm_box *box, const void *from)
{
    const flat *out = writer->state;
    if (out->gzip)
        return vxm_gzip_append(out->gzip, from, vxm_box_voxels(box) * out->raw.value_bytes);
    const vxm_slab slab = vxm_slab_of_box(box, writer->channels_slowest ? "ctzyx" : "tczyx");
    return vxm_raw_write(&out->raw, &slab, from);
}

static vxm_status finish_flat(vxm_writer *writer)
{
    const flat *out = writer->state;
    if (out->gzip)
        VXM_TRY(vxm_gzip_finish(out->gzip));
    return vxm_writer_commit(writer, out->file);
}

vxm_status vxm_writer_use_flat(vxm_writer *writer, const void *header, int64_t header_bytes, bool gzip)
{
    flat *out;
    VXM_TRY(vxm_writer_refuse_packing(writer));
    VXM_NEW(writer->owner, out, 1);
    VXM_NEW(writer->owner, out->header, header_bytes);
    memcpy(out->header, header, (size_t)header_bytes);
    out->raw = vxm_raw_of_volume(&writer->info, writer->channels_slowest ? "ctzyx" : "tczyx");
    out->raw.offset = header_bytes;
    writer->state = out;
    writer->disk_bytes = header_bytes + vxm_info_bytes(&writer->info);
    writer->compressed = writer->access.sequential = gzip;
    writer->access.by_rows = !gzip;
    if (gzip) {
        writer->access.seconds_per_byte = 3e-9;
        writer->access.workspace_bytes = vxm_gzip_workspace_bytes(writer->runtime, writer->options.workspace_limit);
    }
    writer->start = start_flat;
    writer->write = write_flat;
    writer->finish = finish_flat;
    return VXM_OK;
}
