/* What the metadata of a Zarr array, of version 2 or 3, says about its values and chunks. */
#include "base/convert.h"
#include "io/formats/zarr/zarr.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHARD_CHUNKS = 1 << 24 };

static vxm_status damaged(const vxm_array *array, const char *key)
{
    return VXM_BAD_FILE(array, "is damaged: its metadata has no valid %s. Export it again", key);
}

static vxm_status unknown(const vxm_array *array, const char *what, const char *name)
{
    return VXM_BAD_FILE(
        array,
        "uses the %s '%.60s', which voxmill does not read. Save it again on a regular grid, with blosc, "
        "zstd or gzip",
        what, name);
}

/* Version 3 allows a bare name for an object that holds only its name. */
static const char *name_of(const json_t *json)
{
    return json_is_string(json) ? json_string_value(json) : vxm_zarr_text(json, "name");
}

static const json_t *settings_of(const json_t *json)
{
    return json_object_get(json, "configuration");
}

static vxm_status read_counts(const vxm_array *array, const json_t *object, const char *key, int64_t *counts)
{
    const json_t *list = json_object_get(object, key);
    if (json_array_size(list) != (size_t)array->rank)
        return damaged(array, key);
    for (int d = 0; d < array->rank; d++) {
        counts[d] = json_integer_value(json_array_get(list, (size_t)d));
        if (!json_is_integer(json_array_get(list, (size_t)d)) || counts[d] < 0)
            return damaged(array, key);
    }
    return VXM_OK;
}

static vxm_status read_type(vxm_array *array, const vxm_zarr_node *node, vxm_zarr_layout *layout)
{
    if (node->version == 2)
        return vxm_numpy_type(array, vxm_zarr_text(node->metadata, "dtype"), &layout->big_endian);
    const char *name = name_of(json_object_get(node->metadata, "data_type"));
    const int type = vxm_find_name(name, vxm_type_names);
    array->info.type = type < 0 ? VXM_UINT8 : (vxm_type)type;
    array->info.kind = type < 0 ? VXM_MASK : VXM_INTENSITIES;
    if (type < 0 && strcmp(name, "bool") != 0)
        return VXM_BAD_FILE(array, "holds values of type '%.40s', which are not plain real numbers. Save it as float32",
                            name);
    return VXM_OK;
}

static vxm_status read_fill(const vxm_array *array, const json_t *fill, vxm_zarr_layout *layout)
{
    const char *text = json_string_value(fill);
    const int special = text ? vxm_find_name(text, (const char *const[]){"NaN", "Infinity", "-Infinity", NULL}) : -1;
    bool as_bits = !vxm_type_is_float(array->info.type) && !json_is_real(fill);
    double number = special >= 0 ? (double[]){NAN, INFINITY, -INFINITY}[special] : json_number_value(fill);
    uint64_t bits = json_is_true(fill) ? 1 : (uint64_t)json_integer_value(fill);
    if (text && special < 0) {
        char *end;
        const bool hexadecimal = strncmp(text, "0x", 2) == 0;
        bits = strtoull(text, &end, hexadecimal ? 16 : 10);
        number = (double)bits;
        if (*end)
            return damaged(array, "fill_value");
        as_bits |= hexadecimal;
    }
    if (!as_bits)
        VXM_TRY(vxm_convert(array->runtime, 1, VXM_FLOAT64, &number, array->info.type, &bits, &(vxm_losses){0}));
    memcpy(layout->fill, &bits, sizeof bits);
    return VXM_OK;
}

static const char *without_package(const char *name)
{
    return name + (strncmp(name, "numcodecs.", 10) == 0 ? 10 : 0);
}

static bool changes_type(const json_t *settings)
{
    const char *stored = vxm_zarr_text(settings, "astype");
    return *stored && strcmp(stored, vxm_zarr_text(settings, "dtype")) != 0;
}

/* In version 3 a type may go by its name, and has the byte order that the codec "bytes" states. */
static bool read_delta(const json_t *settings, vxm_codecs *codecs)
{
    const char *text = vxm_zarr_text(settings, "dtype");
    const int named = vxm_find_name(text, vxm_type_names);
    const char *sort = text + strspn(text, "<>|=");
    codecs->delta_type = (vxm_type)VXM_MAX(named, 0);
    codecs->delta_big_endian = *text == '>';
    const bool known = named >= 0 || (strlen(sort) == 2 && vxm_type_of(sort[0], sort[1] - '0', &codecs->delta_type));
    return known && codecs->delta_type != VXM_FLOAT16 && !changes_type(settings);
}

static bool has_step(const vxm_codecs *codecs, vxm_codec codec)
{
    for (int i = 0; i < codecs->count; i++) {
        if (codecs->step[i] == codec)
            return true;
    }
    return false;
}

/* False for settings that voxmill cannot decode. */
static bool read_settings(vxm_codec codec, const json_t *settings, vxm_codecs *codecs)
{
    const char *location = vxm_zarr_text(settings, "location");
    if (codec == VXM_DELTA)
        return !has_step(codecs, codec) && read_delta(settings, codecs);
    if (codec == VXM_SHUFFLE) {
        const json_t *width = json_object_get(settings, "elementsize");
        codecs->shuffled_bytes = width ? (int)VXM_MIN(VXM_MAX(json_integer_value(width), 1), INT32_MAX) : 4;
        return !has_step(codecs, codec);
    }
    return !*location || strcmp(location, codec == VXM_CRC32C ? "end" : "start") == 0;
}

/* These only round the values as they are written. */
static bool needs_no_decoding(const char *name, const json_t *settings)
{
    name = without_package(name);
    return strcmp(name, "bitround") == 0 || (strcmp(name, "quantize") == 0 && !changes_type(settings));
}

static vxm_status add_codec(const vxm_array *array, const char *name, const json_t *settings, vxm_codecs *codecs)
{
    static const char *const names[] = {"zlib",   "gzip", "zstd",  "blosc", "lzf",     "shuffle",
                                        "crc32c", "lz4",  "delta", "crc32", "adler32", NULL};
    const int codec = vxm_find_name(without_package(name), names);
    if (needs_no_decoding(name, settings))
        return VXM_OK;
    if (codec < 0 || codecs->count == VXM_MOST_CODECS || !read_settings((vxm_codec)codec, settings, codecs))
        return unknown(array, "codec", name);
    codecs->step[codecs->count++] = (vxm_codec)codec;
    return VXM_OK;
}

static vxm_status read_version_2(vxm_array *array, const json_t *metadata, vxm_zarr_layout *layout)
{
    const json_t *filters = json_object_get(metadata, "filters");
    const json_t *compressor = json_object_get(metadata, "compressor");
    VXM_TRY(read_counts(array, metadata, "chunks", array->chunk));
    for (size_t i = 0; i < json_array_size(filters); i++) {
        const json_t *filter = json_array_get(filters, i);
        VXM_TRY(add_codec(array, vxm_zarr_text(filter, "id"), filter, &layout->source.codecs));
    }
    if (compressor && !json_is_null(compressor))
        VXM_TRY(add_codec(array, vxm_zarr_text(compressor, "id"), compressor, &layout->source.codecs));
    for (int d = 0; d < array->rank && *vxm_zarr_text(metadata, "order") == 'F'; d++)
        layout->source.order[d] = array->rank - 1 - d;
    layout->separator_stated = *vxm_zarr_text(metadata, "dimension_separator");
    layout->separator = *vxm_zarr_text(metadata, "dimension_separator") == '/' ? '/' : '.';
    return VXM_OK;
}

static vxm_status add_transposition(const vxm_array *array, const json_t *settings, int *order)
{
    int64_t taken[VXM_MAX_RANK];
    int before[VXM_MAX_RANK];
    int seen = 0;
    VXM_TRY(read_counts(array, settings, "order", taken));
    memcpy(before, order, sizeof before);
    for (int d = 0; d < array->rank; d++) {
        if (taken[d] >= array->rank || seen >> taken[d] & 1)
            return damaged(array, "order");
        seen |= 1 << taken[d];
        order[d] = before[taken[d]];
    }
    return VXM_OK;
}

static bool is_big_endian(const json_t *codec)
{
    return strcmp(vxm_zarr_text(settings_of(codec), "endian"), "big") == 0;
}

static vxm_status read_codecs(const vxm_array *array, const json_t *codecs, vxm_zarr_layout *layout)
{
    bool bytes = false;
    bool transposed = false;
    for (size_t i = 0; i < json_array_size(codecs); i++) {
        const json_t *codec = json_array_get(codecs, i);
        const bool delta = strcmp(name_of(codec), "numcodecs.delta") == 0 && !transposed;
        if (bytes || delta || needs_no_decoding(name_of(codec), settings_of(codec))) {
            VXM_TRY(add_codec(array, name_of(codec), settings_of(codec), &layout->source.codecs));
        } else if (strcmp(name_of(codec), "transpose") == 0 && layout->source.codecs.count == 0) {
            transposed = true;
            VXM_TRY(add_transposition(array, settings_of(codec), layout->source.order));
        } else if (strcmp(name_of(codec), "bytes") == 0) {
            layout->source.codecs.delta_big_endian = layout->big_endian = is_big_endian(codec);
            bytes = true;
        } else {
            return unknown(array, strcmp(name_of(codec), "sharding_indexed") ? "codec" : "nested codec",
                           name_of(codec));
        }
    }
    return bytes ? VXM_OK : damaged(array, "codecs");
}

/* The array's chunks become the inner ones, which are the unit of decoding. */
static vxm_status read_sharding(vxm_array *array, const json_t *settings, vxm_zarr_layout *layout)
{
    const json_t *codecs = json_object_get(settings, "index_codecs");
    memcpy(layout->per_shard, array->chunk, sizeof layout->per_shard);
    VXM_TRY(read_counts(array, settings, "chunk_shape", array->chunk));
    int64_t chunks = 1;
    for (int d = 0; d < array->rank; d++) {
        if (!array->chunk[d] || !layout->per_shard[d] || layout->per_shard[d] % array->chunk[d])
            return damaged(array, "chunk_shape");
        layout->per_shard[d] /= array->chunk[d];
        if (layout->per_shard[d] > MOST_SHARD_CHUNKS / chunks)
            return VXM_BAD_FILE(array, "has shards past the limit of %d chunks", MOST_SHARD_CHUNKS);
        chunks *= layout->per_shard[d];
    }
    for (size_t i = 0; i < json_array_size(codecs); i++) {
        if (i > 1 || strcmp(name_of(json_array_get(codecs, i)), i ? "crc32c" : "bytes") != 0)
            return unknown(array, "index codec", name_of(json_array_get(codecs, i)));
    }
    layout->sharded = true;
    layout->source.lane_bytes = layout->index_bytes = 16 * chunks;
    layout->index_checked = json_array_size(codecs) == 2;
    layout->index_big_endian = is_big_endian(json_array_get(codecs, 0));
    layout->index_first = strcmp(vxm_zarr_text(settings, "index_location"), "start") == 0;
    return read_codecs(array, json_object_get(settings, "codecs"), layout);
}

/* The standard lets a reader pass over a field that it does not know only if the field says so. */
static vxm_status check_fields(const vxm_array *array, const json_t *metadata)
{
    static const char *const known[] = {
        "zarr_format", "node_type",          "shape",      "data_type",       "chunk_grid",           "fill_value",
        "codecs",      "chunk_key_encoding", "attributes", "dimension_names", "storage_transformers", NULL};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)metadata, key, value) {
        if (vxm_find_name(key, known) < 0 && !json_is_false(json_object_get(value, "must_understand")))
            return VXM_BAD_FILE(array,
                                "has the field '%.60s', which a reader must understand and voxmill does not. Save it "
                                "again without that extension",
                                key);
    }
    return VXM_OK;
}

static vxm_status read_version_3(vxm_array *array, const json_t *metadata, vxm_zarr_layout *layout)
{
    const json_t *grid = json_object_get(metadata, "chunk_grid");
    const json_t *keys = json_object_get(metadata, "chunk_key_encoding");
    const json_t *codecs = json_object_get(metadata, "codecs");
    const json_t *transformer = json_array_get(json_object_get(metadata, "storage_transformers"), 0);
    VXM_TRY(check_fields(array, metadata));
    if (strcmp(name_of(grid), "regular") != 0)
        return unknown(array, "grid", name_of(grid));
    if (transformer)
        return unknown(array, "storage transformer", name_of(transformer));
    layout->prefixed = strcmp(name_of(keys), "default") == 0;
    if (!layout->prefixed && strcmp(name_of(keys), "v2") != 0)
        return unknown(array, "key encoding", name_of(keys));
    const char separator = *vxm_zarr_text(settings_of(keys), "separator");
    layout->separator = separator == '/' || (!separator && layout->prefixed) ? '/' : '.';
    layout->separator_stated = true;
    VXM_TRY(read_counts(array, settings_of(grid), "chunk_shape", array->chunk));
    if (json_array_size(codecs) == 1 && strcmp(name_of(json_array_get(codecs, 0)), "sharding_indexed") == 0)
        return read_sharding(array, settings_of(json_array_get(codecs, 0)), layout);
    return read_codecs(array, codecs, layout);
}

vxm_status vxm_zarr_read_layout(vxm_array *array, const vxm_zarr_node *node, vxm_zarr_layout *layout)
{
    const json_t *version = json_object_get(node->metadata, "zarr_format");
    if (json_integer_value(version) > node->version)
        return VXM_BAD_FILE(array, "is of a later version of Zarr than voxmill reads. Save it as version 2 or 3");
    array->rank = layout->rank = (int)json_array_size(json_object_get(node->metadata, "shape"));
    VXM_TRY(vxm_array_guess_axes(array));
    for (int d = 0; d < array->rank; d++) {
        layout->source.order[d] = d;
        layout->per_shard[d] = 1;
    }
    VXM_TRY(read_counts(array, node->metadata, "shape", array->shape));
    VXM_TRY(read_type(array, node, layout));
    VXM_TRY(read_fill(array, json_object_get(node->metadata, "fill_value"), layout));
    return (node->version == 2 ? read_version_2 : read_version_3)(array, node->metadata, layout);
}
