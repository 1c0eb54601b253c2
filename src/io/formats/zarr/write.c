/* Writing OME-Zarr 0.4: a version 2 group with an array for each level. Chunks that are all zero are left out. */
#include "io/formats/zarr/zarr.h"

#include <inttypes.h>
#include <string.h>

enum { NONE, DEFLATE, ZSTD, BLOSC };
static const char *const compressions[] = {"none", "deflate", "zstd", "blosc", NULL};

vxm_phrase vxm_zarr_output_key(const vxm_writer *writer, int level, const int64_t first[VXM_AXES])
{
    const vxm_zarr_output *out = writer->state;
    vxm_phrase key = vxm_phrase_of("%d", level);
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        if (vxm_stores_axis(&writer->info, axis))
            vxm_append(key.text, sizeof key.text, "/%" PRId64, first[axis] / out->sink.chunk[axis]);
    }
    return key;
}

static vxm_status put_chunk(vxm_writer *writer, const int64_t first[VXM_AXES], const void *data, int64_t bytes)
{
    const vxm_zarr_output *out = writer->state;
    const vxm_phrase key = vxm_zarr_output_key(writer, out->level, first);
    if (bytes)
        VXM_TRY(vxm_folder_put(out->folder, key.text, data, bytes));
    else
        vxm_folder_drop(out->folder, key.text);
    return out->level == 0 && writer->options.journal ? vxm_zarr_log_chunk(writer, first, bytes) : VXM_OK;
}

static vxm_phrase list_text(const vxm_info *info, const int64_t values[VXM_AXES])
{
    vxm_phrase text = {{0}};
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        if (vxm_stores_axis(info, axis))
            vxm_append(text.text, sizeof text.text, "%" PRId64 "%s", values[axis], axis ? ", " : "");
    }
    return text;
}

static vxm_status put_array(const vxm_writer *writer, int level)
{
    static const char *const compressors[] = {
        [VXM_ZLIB] = "{\"id\": \"zlib\", \"level\": 1}",
        [VXM_ZSTD] = "{\"id\": \"zstd\", \"level\": 1}",
        [VXM_BLOSC] = "{\"id\": \"blosc\", \"cname\": \"lz4\", \"clevel\": 5, \"shuffle\": 1, \"blocksize\": 0}"};
    const vxm_zarr_output *out = writer->state;
    const vxm_info *info = &writer->info;
    char *text;
    VXM_TRY(vxm_own_text(writer->owner, &text,
                         "{\n  \"zarr_format\": 2,\n  \"shape\": [%s],\n  \"chunks\": [%s],\n  \"dtype\": \"%s\",\n"
                         "  \"compressor\": %s,\n  \"fill_value\": 0,\n  \"order\": \"C\",\n  \"filters\": null,\n"
                         "  \"dimension_separator\": \"/\"\n}\n",
                         list_text(info, out->levels[level].size).text, list_text(info, out->sink.chunk).text,
                         vxm_numpy_type_text(info->type).text,
                         out->sink.codecs.count ? compressors[out->sink.codecs.step[0]] : "null"));
    return vxm_folder_put(out->folder, vxm_phrase_of("%d/.zarray", level).text, text, (int64_t)strlen(text));
}

static vxm_status put_group(const vxm_writer *writer)
{
    enum { FLAGS = JSON_INDENT(2) | JSON_REAL_PRECISION(15) };
    static const char group[] = "{\"zarr_format\": 2}\n";
    const vxm_zarr_output *out = writer->state;
    json_t *json = vxm_ngff_describe(writer);
    const size_t bytes = json_dumpb(json, NULL, 0, FLAGS);
    char *text = vxm_allocate(writer->owner, (int64_t)bytes, 1);
    const bool made = text && bytes && json_dumpb(json, text, bytes, FLAGS) == bytes;
    json_decref(json);
    if (!made)
        return VXM_FAIL(writer->runtime, VXM_ERROR_SPACE, "cannot make the metadata of %s", writer->path);
    VXM_TRY(vxm_folder_put(out->folder, ".zattrs", text, (int64_t)bytes));
    return vxm_folder_put(out->folder, ".zgroup", group, sizeof group - 1);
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
    vxm_status status = vxm_zarr_load_node(&owner, writer->path, &store.node);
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
    return vxm_sink_start(writer, &out->sink);
}

static vxm_status write_box(vxm_writer *writer, const vxm_box *box, const void *from)
{
    return vxm_sink_write(writer, &((const vxm_zarr_output *)writer->state)->sink, box, from);
}

static vxm_status finish(vxm_writer *writer)
{
    const vxm_zarr_output *out = writer->state;
    VXM_TRY(vxm_pyramid_write(writer));
    for (int level = 0; level < out->level_count; level++)
        VXM_TRY(put_array(writer, level));
    VXM_TRY(put_group(writer));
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
    if (stored)
        VXM_TRY(vxm_parse_extent(writer->runtime, name, stored, writer->options.chunk));
    VXM_TRY(vxm_sink_prepare(writer, sink, writer->options.pyramid ? sizeof(double) : 0));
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
                                 .put = put_chunk};
    writer->state = out;
    writer->start = start;
    writer->write = write_box;
    writer->finish = finish;
    writer->mark_written = vxm_zarr_mark_written;
    VXM_TRY(prepare_chunks(writer, &out->sink));
    return vxm_pyramid_plan(writer);
}
