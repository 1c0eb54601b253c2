/* Writing OME-Zarr: a group with an array for each level. Chunks that are all zero are left out. */
#include "io/formats/zarr/zarr.h"

#include <inttypes.h>
#include <string.h>

enum { NONE, DEFLATE, ZSTD, BLOSC };
static const char *const compressions[] = {"none", "deflate", "zstd", "blosc", NULL};

vxm_phrase vxm_zarr_output_key(const vxm_writer *writer, int level, const int64_t first[VXM_AXES])
{
    const vxm_zarr_output *out = writer->state;
    vxm_phrase key = vxm_phrase_of(out->sharded ? "%d/c" : "%d", level);
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        if (vxm_stores_axis(&writer->info, axis))
            vxm_append(key.text, sizeof key.text, "/%" PRId64, first[axis] / out->unit[axis]);
    }
    return key;
}

vxm_status vxm_zarr_put_file(const vxm_writer *writer, const int64_t first[VXM_AXES], const void *data, int64_t bytes)
{
    const vxm_zarr_output *out = writer->state;
    const vxm_phrase key = vxm_zarr_output_key(writer, out->level, first);
    if (bytes)
        VXM_TRY(vxm_folder_put(out->folder, key.text, data, bytes));
    else
        vxm_folder_drop(out->folder, key.text);
    return out->level == 0 && writer->options.journal ? vxm_zarr_log_chunk(writer, first, bytes) : VXM_OK;
}

typedef struct earlier_store {
    const vxm_writer *writer;
    vxm_zarr_node node;
} earlier_store;

static bool is_part_of_image(const vxm_zarr_node *node, const char *name)
{
    const json_t *levels = json_object_get(vxm_ngff_image(node), "datasets");
    if (*name == '.')
        return true;
    if (node->is_array) /* the keys of chunks */
        return !name[(*name == 'c') + strspn(name + (*name == 'c'), "0123456789.")];
    for (size_t i = 0; i < json_array_size(levels); i++) {
        const char *path = vxm_zarr_text(json_array_get(levels, i), "path");
        if (strlen(name) == strcspn(path, "/") && strncmp(name, path, strlen(name)) == 0)
            return true;
    }
    return false;
}

static vxm_status check_member(void *state, const char *name, bool *stop)
{
    const earlier_store *store = state;
    char path[VXM_PATH_SIZE] = "";
    vxm_append(path, sizeof path, "%s/%s", store->writer->path, name);
    *stop = !is_part_of_image(&store->node, name) && vxm_path_look(path).folder && !vxm_path_is_link(path);
    if (*stop)
        return VXM_FAIL(store->writer->runtime, VXM_ERROR_USAGE,
                        "%s exists and holds more than one image: %s would be lost with it, so not even --force "
                        "replaces it. Move that out, or choose another name",
                        store->writer->path, name);
    return VXM_OK;
}

static vxm_status check_only_an_image(const vxm_writer *writer)
{
    vxm_owner owner = {.runtime = writer->runtime};
    earlier_store store = {.writer = writer};
    vxm_status status = vxm_zarr_load_node(&owner, NULL, writer->path, &store.node);
    if (status == VXM_OK)
        status = vxm_folder_visit(writer->runtime, writer->path, check_member, &store);
    vxm_empty(&owner);
    return status;
}

static vxm_status check_place(const vxm_writer *writer)
{
    const vxm_path_facts earlier = vxm_path_look(writer->path);
    if (earlier.exists && !vxm_is_zarr(writer->path))
        return VXM_FAIL(writer->runtime, VXM_ERROR_USAGE,
                        "%s exists and is not a Zarr store, so not even --force replaces it. Choose another name",
                        writer->path);
    if (earlier.exists)
        VXM_TRY(check_only_an_image(writer));
    return vxm_check_output(writer->runtime, writer->path, writer->options.force);
}

static vxm_status start(vxm_writer *writer)
{
    vxm_zarr_output *out = writer->state;
    vxm_journal *journal = writer->options.journal;
    VXM_TRY(journal ? vxm_journal_open(journal)
                    : vxm_folder_create(writer->options.commit->owner, writer->path, VXM_FRESH, &out->folder));
    if (journal) {
        out->folder = journal->folder;
        vxm_zarr_start_log(writer);
    }
    if (out->sharded)
        VXM_TRY(vxm_shard_start(writer));
    return vxm_sink_start(writer, &out->sink);
}

static vxm_status write_box(vxm_writer *writer, const vxm_box *box, const void *from)
{
    const vxm_zarr_output *out = writer->state;
    if (!out->sharded)
        return vxm_sink_write(writer, &out->sink, box, from);
    for (int64_t i = 0; i < vxm_box_pieces(box, out->unit); i++) {
        const vxm_box shard = vxm_box_piece(box, out->unit, i);
        vxm_shard_begin(writer);
        VXM_TRY(vxm_sink_write_part(writer, &out->sink, box, from, &shard));
        VXM_TRY(vxm_shard_put(writer, shard.first));
    }
    return VXM_OK;
}

static vxm_status finish(vxm_writer *writer)
{
    const vxm_zarr_output *out = writer->state;
    VXM_TRY(vxm_pyramid_write(writer));
    VXM_TRY(vxm_zarr_put_metadata(writer));
    if (writer->staged)
        return VXM_OK;
    VXM_TRY(check_place(writer));
    return vxm_commit_add_folder(writer->options.commit, out->folder, writer->options.force);
}

/* A journal that was loaded has its chunks already. */
static vxm_status prepare_chunks(vxm_writer *writer, vxm_chunk_sink *sink)
{
    static const char name[] = VXM_CHUNKS_ENTRY;
    vxm_journal *journal = writer->options.journal;
    const char *stored = journal ? vxm_option(journal->job, name) : NULL;
    int64_t shard[3] = {0};
    if (stored)
        VXM_TRY(vxm_parse_extent(writer->runtime, name, stored, writer->options.chunk));
    VXM_TRY(vxm_shard_choose(writer, shard));
    VXM_TRY(vxm_sink_prepare(writer, sink, writer->options.pyramid ? sizeof(double) : 0));
    VXM_TRY(vxm_shard_prepare(writer, shard));
    const vxm_phrase chosen =
        vxm_phrase_of("%" PRId64 ",%" PRId64 ",%" PRId64, sink->chunk[0], sink->chunk[1], sink->chunk[2]);
    return journal && !stored ? vxm_journal_add(journal, name, chosen.text) : VXM_OK;
}

vxm_status vxm_zarr_prepare(vxm_writer *writer)
{
    static const vxm_codec codecs[] = {[DEFLATE] = VXM_ZLIB, [ZSTD] = VXM_ZSTD, [BLOSC] = VXM_BLOSC};
    vxm_zarr_output *out;
    int compression = BLOSC;
    if (!writer->staged)
        VXM_TRY(check_place(writer));
    if (writer->options.compression)
        VXM_TRY(
            vxm_parse_choice(writer->runtime, "compression", writer->options.compression, compressions, &compression));
    VXM_NEW(writer->owner, out, 1);
    out->sink = (vxm_chunk_sink){.codecs = {.count = compression != NONE, .step = {codecs[compression]}},
                                 .skips_zeros = !writer->staged,
                                 .put = vxm_zarr_put_file};
    out->sharded = writer->options.shard;
    if (out->sharded) { /* version 3 has gzip in place of zlib */
        out->sink.codecs.step[0] = compression == DEFLATE ? VXM_GZIP : codecs[compression];
        out->sink.put = vxm_shard_take;
    }
    writer->state = out;
    writer->start = start;
    writer->write = write_box;
    writer->finish = finish;
    writer->mark_written = vxm_zarr_mark_written;
    VXM_TRY(prepare_chunks(writer, &out->sink));
    return vxm_pyramid_plan(writer);
}
