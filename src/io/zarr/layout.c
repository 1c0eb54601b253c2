/* What the metadata of a Zarr array, of version 2 or 3, says about its values and chunks. */
#include "base/convert.h"
#include "io/zarr/zarr.h"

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
        VXM_TRY(vxm_convert(array->host, 1, VXM_FLOAT64, &number, array->info.type, &bits, &(vxm_losses){0}));
    memcpy(layout->fill, &bits, sizeof bits);
    return VXM_OK;
}

static vxm_status add_codec(const vxm_array *array, const char *name, const json_t *settings, vxm_codecs *codecs)
{
    static const char *const names[] = {"zlib", "gzip", "zstd", "blosc", "lzf", "shuffle", "crc32c", NULL};
    const int codec = vxm_find_name(name + (strncmp(name, "numcodecs.", 10) == 0 ? 10 : 0), names);
    if (codec < 0 || codecs->count == VXM_MOST_CODECS ||
        (codec == VXM_SHUFFLE &&
         json_integer_value(json_object_get(settings, "elementsize")) != vxm_type_size(array->info.type)))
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
    for (size_t i = 0; i < json_array_size(codecs); i++) {
        const json_t *codec = json_array_get(codecs, i);
        if (bytes) {
            VXM_TRY(add_codec(array, name_of(codec), settings_of(codec), &layout->source.codecs));
        } else if (strcmp(name_of(codec), "transpose") == 0) {
            VXM_TRY(add_transposition(array, settings_of(codec), layout->source.order));
        } else if (strcmp(name_of(codec), "bytes") == 0) {
            layout->big_endian = is_big_endian(codec);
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

static vxm_status read_version_3(vxm_array *array, const json_t *metadata, vxm_zarr_layout *layout)
{
    const json_t *grid = json_object_get(metadata, "chunk_grid");
    const json_t *keys = json_object_get(metadata, "chunk_key_encoding");
    const json_t *codecs = json_object_get(metadata, "codecs");
    const json_t *transformer = json_array_get(json_object_get(metadata, "storage_transformers"), 0);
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
