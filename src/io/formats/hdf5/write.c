/* Writing an HDF5 dataset. libhdf5 is not safe against crashes, so a file that exists is copied, changed and renamed.
 * A plain dataset is only laid out by the library and then written by offset; chunks reach it already packed. */
#include "io/formats/hdf5/hdf5.h"

#include <string.h>

enum { COPY_BYTES = 1 << 20 };
enum { READ_WRITE = 1, TRUNCATE = 2 }; /* libhdf5's own names for these call the library */

typedef struct hdf5_output {
    const char *name;
    bool chunked;
    uint64_t version; /* of the earlier file, when it was copied */
    vxm_chunk_sink sink;
    vxm_file *file;
    vxm_raw raw;
    vxm_owner ids; /* all but the file's */
    hid_t open_file, dataset;
} hdf5_output;

static vxm_status fail_to_write(const vxm_writer *writer)
{
    return VXM_FAIL(writer->runtime, VXM_ERROR_SPACE, "cannot write %s: %s. Free some space, or write to another disk",
                    writer->path, vxm_hdf5_complaint().text);
}

/* Leaves out the axes that the dataset lacks, slowest first. Returns its rank. */
static int stored_order(const vxm_info *info, const int64_t values[VXM_AXES], hsize_t *stored)
{
    int rank = 0;
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        if (vxm_stores_axis(info, axis))
            stored[rank++] = (hsize_t)values[axis];
    }
    return rank;
}

/* Only a dataset is ever replaced, and only with --force. */
static vxm_status check_name(const vxm_writer *writer, vxm_owner *owner, hid_t file, bool *taken)
{
    const hdf5_output *out = writer->state;
    const hid_t object = vxm_hdf5_own(owner, vxm_h5->H5Oopen(file, out->name, H5P_DEFAULT));
    *taken = vxm_h5->H5Lexists(file, out->name, H5P_DEFAULT) > 0;
    if (object >= 0 && vxm_h5->H5Iget_type(object) != H5I_DATASET)
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                        "%s:/%s is a group, which not even --force replaces. Choose another name", writer->path,
                        out->name);
    if (*taken && !writer->options.force)
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                        "%s:/%s exists. Add --force to replace it, or choose another name", writer->path, out->name);
    char *parent;
    VXM_TRY(vxm_own_text(owner, &parent, "%s", out->name));
    for (char *slash = strrchr(parent, '/'); slash; slash = strrchr(parent, '/')) {
        char own[VXM_PATH_SIZE] = "";
        char holder[VXM_PATH_SIZE] = "";
        *slash = '\0';
        const hid_t group = vxm_hdf5_own(owner, vxm_h5->H5Oopen(file, parent, H5P_DEFAULT));
        vxm_h5->H5Fget_name(file, own, sizeof own);
        vxm_h5->H5Fget_name(group, holder, sizeof holder);
        if (group >= 0 && (vxm_h5->H5Iget_type(group) != H5I_GROUP || strcmp(own, holder) != 0))
            return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE, "%s:/%s is not a group of that file. Choose another name",
                            writer->path, parent);
    }
    return vxm_check_cancelled(writer->runtime);
}

static vxm_status check_earlier_file(const vxm_writer *writer)
{
    vxm_owner owner = {.runtime = writer->runtime};
    bool taken;
    vxm_hdf5_enter();
    const hid_t file = vxm_hdf5_open_to_read(&owner, writer->path, H5P_DEFAULT);
    const vxm_status status =
        file >= 0 ? check_name(writer, &owner, file, &taken)
                  : VXM_FAIL(writer->runtime, VXM_ERROR_INPUT,
                             "cannot add to %s: %s. Close any program that writes it, or choose another file",
                             writer->path, vxm_hdf5_complaint().text);
    vxm_empty(&owner);
    vxm_hdf5_leave();
    return status;
}

static vxm_status copy_earlier_file(const vxm_writer *writer, vxm_owner *owner)
{
    const hdf5_output *out = writer->state;
    vxm_file *earlier;
    char *bytes;
    VXM_TRY(vxm_file_open(owner, writer->path, &earlier));
    VXM_NEW(owner, bytes, VXM_MIN(COPY_BYTES, earlier->size));
    for (int64_t at = 0; at < earlier->size; at += COPY_BYTES) {
        VXM_TRY(vxm_show_progress(writer->runtime, 0));
        VXM_TRY(vxm_file_read(earlier, at, VXM_MIN(COPY_BYTES, earlier->size - at), bytes));
        VXM_TRY(vxm_file_write(out->file, at, VXM_MIN(COPY_BYTES, earlier->size - at), bytes));
    }
    return VXM_OK;
}

static bool create_dataset(const vxm_writer *writer)
{
    hdf5_output *out = writer->state;
    const vxm_hdf5 *h = vxm_h5;
    hsize_t shape[VXM_AXES];
    hsize_t chunk[VXM_AXES];
    const int rank = stored_order(&writer->info, writer->info.size, shape);
    const hid_t space = vxm_hdf5_own(&out->ids, h->H5Screate_simple(rank, shape, NULL));
    const hid_t link = vxm_hdf5_own(&out->ids, h->H5Pcreate(h->link_creation));
    const hid_t settings = vxm_hdf5_own(&out->ids, h->H5Pcreate(h->dataset_creation));
    bool done = h->H5Pset_create_intermediate_group(link, 1) >= 0 &&
                h->H5Pset_char_encoding(link, H5T_CSET_UTF8) >= 0 && h->H5Pset_obj_track_times(settings, false) >= 0;
    if (out->chunked)
        done = done && h->H5Pset_chunk(settings, stored_order(&writer->info, out->sink.chunk, chunk), chunk) >= 0;
    else
        done = done && h->H5Pset_alloc_time(settings, H5D_ALLOC_TIME_EARLY) >= 0 &&
               h->H5Pset_fill_time(settings, H5D_FILL_TIME_NEVER) >= 0;
    if (out->sink.codecs.count)
        done = done && h->H5Pset_shuffle(settings) >= 0 && h->H5Pset_deflate(settings, 1) >= 0;
    out->dataset = done ? vxm_hdf5_own(&out->ids, h->H5Dcreate2(out->open_file, out->name, h->types[writer->info.type],
                                                                space, link, settings, H5P_DEFAULT))
                        : -1;
    return out->dataset >= 0 && vxm_hdf5_put_attributes(&out->ids, out->dataset, &writer->info);
}

static void abandon(void *object)
{
    hdf5_output *out = object;
    vxm_hdf5_enter();
    vxm_empty(&out->ids);
    if (out->open_file >= 0)
        vxm_h5->H5Fclose(out->open_file);
    out->open_file = -1;
    vxm_hdf5_leave();
}

static vxm_status close_file(const vxm_writer *writer)
{
    hdf5_output *out = writer->state;
    const hid_t file = out->open_file;
    if (vxm_h5->H5Fflush(file, H5F_SCOPE_LOCAL) < 0)
        return fail_to_write(writer);
    vxm_empty(&out->ids);
    out->open_file = -1;
    return vxm_h5->H5Fclose(file) < 0 ? fail_to_write(writer) : VXM_OK;
}

static vxm_status lay_out(const vxm_writer *writer, bool adding)
{
    hdf5_output *out = writer->state;
    char *path;
    bool taken = false;
    VXM_TRY(vxm_path_for_library(writer->owner, out->file->partial_path, &path));
    /* The partial file is locked already. */
    const hid_t access = vxm_hdf5_own(&out->ids, vxm_h5->H5Pcreate(vxm_h5->file_access));
    const hid_t root = vxm_hdf5_own(&out->ids, vxm_h5->H5Pcreate(vxm_h5->file_creation));
    if (vxm_h5->H5Pset_file_locking(access, false, true) >= 0 && vxm_h5->H5Pset_obj_track_times(root, false) >= 0)
        out->open_file =
            adding ? vxm_h5->H5Fopen(path, READ_WRITE, access) : vxm_h5->H5Fcreate(path, TRUNCATE, root, access);
    if (out->open_file < 0)
        return fail_to_write(writer);
    vxm_owner owner = {.runtime = writer->runtime};
    const vxm_status status = check_name(writer, &owner, out->open_file, &taken);
    vxm_empty(&owner);
    VXM_TRY(status);
    if ((taken && vxm_h5->H5Ldelete(out->open_file, out->name, H5P_DEFAULT) < 0) || !create_dataset(writer))
        return fail_to_write(writer);
    if (out->chunked)
        return VXM_OK;
    out->raw = vxm_raw_of_volume(&writer->info, "tczyx");
    out->raw.stream.file = out->file;
    out->raw.offset = (int64_t)vxm_h5->H5Dget_offset(out->dataset);
    return out->raw.offset < 0 ? fail_to_write(writer) : close_file(writer);
}

static vxm_status start(vxm_writer *writer)
{
    hdf5_output *out = writer->state;
    vxm_owner owner = {.runtime = writer->runtime};
    if (writer->member)
        VXM_TRY(vxm_commit_reopen(writer->options.commit, writer->path, &out->file));
    const bool reopened = out->file; /* it has the datasets of earlier jobs that share the commit */
    if (!reopened)
        VXM_TRY(vxm_file_create(writer->owner, writer->path, &out->file));
    out->file->may_be_reopened = writer->member;
    out->version = vxm_path_version(writer->path);
    const bool adding = reopened || (writer->member && out->version);
    vxm_status status = adding && !reopened ? copy_earlier_file(writer, &owner) : VXM_OK;
    vxm_empty(&owner);
    VXM_TRY(status);
    VXM_TRY(vxm_defer(writer->owner, abandon, out));
    vxm_hdf5_enter();
    status = lay_out(writer, adding);
    vxm_hdf5_leave();
    VXM_TRY(status);
    return out->chunked ? vxm_sink_start(writer, &out->sink)
                        : vxm_file_reserve(out->file, out->raw.offset + vxm_info_bytes(&writer->info));
}

static vxm_status put_chunk(const vxm_writer *writer, const int64_t first[VXM_AXES], const void *data, int64_t bytes)
{
    const hdf5_output *out = writer->state;
    hsize_t corner[VXM_AXES];
    stored_order(&writer->info, first, corner);
    vxm_hdf5_enter();
    const bool done = vxm_h5->H5Dwrite_chunk(out->dataset, H5P_DEFAULT, 0, corner, (size_t)bytes, data) >= 0;
    const vxm_status status = done ? VXM_OK : fail_to_write(writer);
    vxm_hdf5_leave();
    return status;
}

static vxm_status write_box(vxm_writer *writer, const vxm_box *box, const void *from)
{
    const hdf5_output *out = writer->state;
    const vxm_slab slab = vxm_slab_of_box(box, "tczyx");
    return out->chunked ? vxm_sink_write(writer, &out->sink, box, from) : vxm_raw_write(&out->raw, &slab, from);
}

static vxm_status finish(vxm_writer *writer)
{
    const hdf5_output *out = writer->state;
    vxm_hdf5_enter();
    const vxm_status status = out->chunked ? close_file(writer) : VXM_OK;
    vxm_hdf5_leave();
    VXM_TRY(status);
    if (!writer->member)
        return vxm_writer_commit(writer, out->file);
    return vxm_commit_add_file(writer->options.commit, out->file, out->version);
}

vxm_status vxm_hdf5_prepare(vxm_writer *writer)
{
    hdf5_output *out;
    int compression = 0;
    if (writer->options.compression)
        VXM_TRY(vxm_parse_choice(writer->runtime, "compression", writer->options.compression,
                                 (const char *const[]){"none", "deflate", NULL}, &compression));
    if (writer->member && (!*writer->member || vxm_ends_with(writer->member, "/")))
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE, "name a dataset after the colon, as in %s:/data",
                        writer->path);
    VXM_TRY(vxm_hdf5_load(writer->runtime, writer->path));
    VXM_NEW(writer->owner, out, 1);
    *out =
        (hdf5_output){.name = writer->member ? writer->member : "data",
                      .chunked = compression || writer->options.chunk[0],
                      .sink = {.codecs = {.count = 2 * compression, .step = {VXM_SHUFFLE, VXM_ZLIB}}, .put = put_chunk},
                      .ids.runtime = writer->runtime,
                      .open_file = -1};
    writer->state = out;
    writer->start = start;
    writer->write = write_box;
    writer->finish = finish;
    writer->access.by_rows = !out->chunked;
    writer->disk_bytes = vxm_info_bytes(&writer->info) + 16 * VXM_KIB;
    if (out->chunked)
        VXM_TRY(vxm_sink_prepare(writer, &out->sink, 0));
    if (!writer->member || !vxm_path_look(writer->path).exists)
        return VXM_OK;
    vxm_file *earlier;
    VXM_TRY(vxm_file_open(writer->owner, writer->path, &earlier));
    writer->disk_bytes += earlier->size;
    return check_earlier_file(writer);
}
