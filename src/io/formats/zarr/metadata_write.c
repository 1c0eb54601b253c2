/* The JSON files of a store that is written: version 2, or version 3 where it has shards. */
#include "base/json.h"
#include "io/formats/zarr/zarr.h"

#include <inttypes.h>
#include <string.h>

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

static vxm_status put_json(const vxm_writer *writer, const char *name, json_t *json)
{
    enum { FLAGS = JSON_INDENT(2) | JSON_REAL_PRECISION(15) };
    const size_t bytes = json_dumpb(json, NULL, 0, FLAGS);
    char *text = vxm_allocate(writer->owner, (int64_t)bytes, 1);
    const bool made = text && bytes && json_dumpb(json, text, bytes, FLAGS) == bytes;
    json_decref(json);
    if (!made)
        return VXM_FAIL(writer->runtime, VXM_ERROR_SPACE, "cannot make the metadata of %s", writer->path);
    return vxm_folder_put(((const vxm_zarr_output *)writer->state)->folder, name, text, (int64_t)bytes);
}

/* Without `values`, of the axes' names. */
static json_t *list_json(const vxm_info *info, const int64_t *values)
{
    json_t *list = json_array();
    for (int axis = VXM_T; axis >= VXM_X; axis--) {
        if (vxm_stores_axis(info, axis))
            list = vxm_json_append(list, values ? json_integer(values[axis]) : json_stringn(&"xyzct"[axis], 1));
    }
    return list;
}

static json_t *bytes_codec(void)
{
    return json_pack("{ss s{ss}}", "name", "bytes", "configuration", "endian", "little");
}

static json_t *inner_codecs(const vxm_codecs *codecs)
{
    json_t *list = json_pack("[o]", bytes_codec());
    if (codecs->count == 0)
        return list;
    if (codecs->step[0] == VXM_GZIP)
        return vxm_json_append(list, json_pack("{ss s{si}}", "name", "gzip", "configuration", "level", 1));
    if (codecs->step[0] == VXM_ZSTD)
        return vxm_json_append(
            list, json_pack("{ss s{si sb}}", "name", "zstd", "configuration", "level", 1, "checksum", true));
    return vxm_json_append(list, json_pack("{ss s{ss si ss si si}}", "name", "blosc", "configuration", "cname", "lz4",
                                           "clevel", 5, "shuffle", "shuffle", "typesize", codecs->value_bytes,
                                           "blocksize", 0));
}

static vxm_status put_sharded_array(const vxm_writer *writer, int level)
{
    const vxm_zarr_output *out = writer->state;
    const vxm_info *info = &writer->info;
    json_t *sharding = json_pack("{so so s[o{ss}] ss}", "chunk_shape", list_json(info, out->sink.chunk), "codecs",
                                 inner_codecs(&out->sink.codecs), "index_codecs", bytes_codec(), "name", "crc32c",
                                 "index_location", "end");
    json_t *json = json_pack("{si ss so ss si so}", "zarr_format", 3, "node_type", "array", "shape",
                             list_json(info, out->levels[level].size), "data_type", vxm_type_names[info->type],
                             "fill_value", 0, "dimension_names", list_json(info, NULL));
    json = vxm_json_with(
        json, "chunk_grid",
        json_pack("{ss s{so}}", "name", "regular", "configuration", "chunk_shape", list_json(info, out->unit)));
    json = vxm_json_with(json, "chunk_key_encoding",
                         json_pack("{ss s{ss}}", "name", "default", "configuration", "separator", "/"));
    json = vxm_json_with(json, "codecs", json_pack("[{ss so}]", "name", "sharding_indexed", "configuration", sharding));
    return put_json(writer, vxm_phrase_of("%d/zarr.json", level).text, json);
}

/* OME-Zarr 0.5 has its keys under "ome", with one version for them all. */
static json_t *as_version_5(json_t *attributes)
{
    json_t *ome = json_pack("{ss}", "version", "0.5");
    for (const char *const *key = (const char *const[]){"multiscales", "omero", "image-label", NULL}; *key; key++) {
        json_t *value = json_object_get(attributes, *key);
        if (!value)
            continue;
        json_object_del(json_is_array(value) ? json_array_get(value, 0) : value, "version");
        ome = vxm_json_with(ome, *key, json_incref(value));
        json_object_del(attributes, *key);
    }
    return vxm_json_with(attributes, "ome", ome);
}

vxm_status vxm_zarr_put_metadata(const vxm_writer *writer)
{
    static const char group[] = "{\"zarr_format\": 2}\n";
    const vxm_zarr_output *out = writer->state;
    for (int level = 0; level < out->level_count; level++)
        VXM_TRY((out->sharded ? put_sharded_array : put_array)(writer, level));
    if (out->sharded)
        return put_json(writer, "zarr.json",
                        json_pack("{si ss so}", "zarr_format", 3, "node_type", "group", "attributes",
                                  as_version_5(vxm_ngff_describe(writer))));
    VXM_TRY(put_json(writer, ".zattrs", vxm_ngff_describe(writer)));
    return vxm_folder_put(out->folder, ".zgroup", group, sizeof group - 1);
}
