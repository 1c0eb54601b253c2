/* Preparing an output. */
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
    if (vxm_is_address(path))
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "an output cannot be an address. Write it to a disk, and upload it");
    VXM_TRY(vxm_split_output(owner, path, &file, &made->member));
    made->path = file;
    VXM_TRY(vxm_format_for_output(owner->runtime, file, &format));
    if (format == &vxm_format_hdf5 && !made->member && !options->force && vxm_path_look(file).exists)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "%s exists. Add a dataset to it as in %s:/name, or add --force to replace the whole file", file,
                        file);
    if (!made->member)
        VXM_TRY(vxm_check_output(owner->runtime, file, options->force));
    if ((options->pyramid || options->shard) && format != &vxm_format_zarr)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "%s cannot hold %s. Leave that option out, or write a .zarr",
                        path, options->pyramid ? "a pyramid" : "shards");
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
