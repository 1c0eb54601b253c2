/* N5, which differs from Zarr in its words, in listing the fastest dimension first, and in a header on each block. */
#include "io/attributes.h"
#include "io/blob.h"
#include "io/formats/zarr/zarr.h"

#include <string.h>

static vxm_status read_sides(const vxm_array *array, const json_t *metadata, const char *key, int64_t *sides)
{
    const json_t *list = json_object_get(metadata, key);
    for (int d = 0; d < array->rank; d++) {
        sides[d] = json_integer_value(json_array_get(list, (size_t)(array->rank - 1 - d)));
        if (sides[d] < 1 || json_array_size(list) != (size_t)array->rank)
            return VXM_BAD_FILE(array, "is damaged: its metadata has no valid %s. Export it again", key);
    }
    return VXM_OK;
}

static vxm_status read_compression(const vxm_array *array, const json_t *metadata, vxm_codecs *codecs)
{
    static const vxm_codec steps[] = {VXM_GZIP, VXM_BLOSC, VXM_ZSTD};
    const json_t *settings = json_object_get(metadata, "compression");
    const char *name = settings ? vxm_zarr_text(settings, "type") : vxm_zarr_text(metadata, "compressionType");
    const int known = vxm_find_name(name, (const char *const[]){"raw", "gzip", "blosc", "zstd", NULL});
    if (known < 0)
        return VXM_BAD_FILE(
            array, "has the N5 compression '%.40s', which voxmill does not read. Save it with gzip, zstd or blosc",
            name);
    codecs->count = known > 0;
    codecs->step[0] = json_is_true(json_object_get(settings, "useZlib")) ? VXM_ZLIB : steps[VXM_MAX(known, 1) - 1];
    return VXM_OK;
}

vxm_status vxm_n5_read_layout(vxm_array *array, const vxm_zarr_node *node, vxm_zarr_layout *layout)
{
    const char *name = vxm_zarr_text(node->metadata, "dataType");
    const int type = vxm_find_name(name, vxm_type_names);
    if (type < 0 || json_is_true(json_object_get(node->metadata, "isLabelMultiset")))
        return VXM_BAD_FILE(array, "holds values of type '%.40s', which are not plain real numbers",
                            type < 0 ? name : "label multiset");
    array->info.type = (vxm_type)type;
    array->rank = layout->rank = (int)json_array_size(json_object_get(node->metadata, "dimensions"));
    VXM_TRY(vxm_array_guess_axes(array));
    for (int d = 0; d < array->rank; d++)
        layout->per_shard[d] = 1;
    layout->is_n5 = layout->big_endian = layout->separator_stated = true;
    layout->separator = '/';
    VXM_TRY(read_sides(array, node->metadata, "dimensions", array->shape));
    VXM_TRY(read_sides(array, node->metadata, "blockSize", array->chunk));
    return read_compression(array, node->metadata, &layout->source.codecs);
}

/* The list in Zarr's order, with numbers multiplied by those of `factors`. Any other value stays as it is. */
static json_t *reversed(const json_t *list, const json_t *factors)
{
    json_t *made = json_is_array(list) ? json_array() : json_incref((json_t *)list);
    for (size_t i = json_array_size(list); i-- > 0;) {
        json_t *item = json_array_get(list, i), *factor = json_array_get(factors, i);
        made = vxm_json_append(made, json_is_number(item) && json_is_number(factor)
                                         ? vxm_json_number(json_number_value(item) * json_number_value(factor))
                                         : json_incref(item));
    }
    return made;
}

static const json_t *inherited(const vxm_zarr_node *node, const vxm_zarr_node *above, const char *key)
{
    return json_object_get(json_object_get(node->attributes, key) ? node->attributes : above->attributes, key);
}

/* The conventions of N5 Viewer, Neuroglancer and OpenOrganelle. A level's own resolution is already its own, but
 * N5 Viewer's is always that of the first level. */
vxm_status vxm_n5_describe(vxm_array *array, const vxm_zarr_node *node, const vxm_zarr_node *above)
{
    const json_t *viewer = inherited(node, above, "pixelResolution");
    const json_t *steps = viewer ? viewer : inherited(node, above, "resolution");
    const bool own_steps = !viewer && json_object_get(node->attributes, "resolution");
    const json_t *factors = own_steps ? NULL : json_object_get(node->attributes, "downsamplingFactors");
    const json_t *units = json_is_object(viewer) ? json_object_get(viewer, "unit") : inherited(node, above, "units");
    json_t *restated =
        json_pack("{so* so* so* so* sO*}", "resolution",
                  reversed(json_is_object(steps) ? json_object_get(steps, "dimensions") : steps, factors), "units",
                  reversed(units, NULL), "axes", reversed(inherited(node, above, "axes"), NULL), "offset",
                  reversed(json_object_get(node->attributes, "offset"), NULL), "transform",
                  json_object_get(node->attributes, "transform"));
    if (!restated)
        return VXM_FAIL(array->runtime, VXM_ERROR_SPACE, "out of memory while opening %s", array->path);
    const vxm_status status = vxm_follow_conventions(array, restated);
    json_decref(restated);
    return status;
}

/* A block at the edge may be cut to size. Its rows are spread from the last on, so that none is overwritten. */
static void spread(const vxm_array *array, const vxm_slab *block, int value_bytes, char *values)
{
    const int last = array->rank - 1;
    const int64_t row_bytes = block->count[last] * value_bytes;
    for (int64_t row = vxm_slab_values(block, last) - 1; row > 0; row--)
        memmove(values + vxm_slab_position(block, array->chunk, last, row) * array->chunk[last] * value_bytes,
                values + row * row_bytes, (size_t)row_bytes);
}

bool vxm_n5_decode(const vxm_array *array, const vxm_zarr_layout *layout, const int64_t *place, vxm_coder *coder,
                   int64_t bytes, char *to)
{
    const vxm_codecs *codecs = &layout->source.codecs;
    const vxm_blob header = {coder->packed, bytes, true};
    const int64_t mode = vxm_blob_integer(&header, 0, 2), start = 4 + 4 * (array->rank + mode);
    vxm_slab block = {0};
    if (mode > 1 || vxm_blob_integer(&header, 2, 2) != array->rank || start > bytes)
        return false;
    for (int d = 0; d < array->rank; d++) {
        block.count[d] = vxm_blob_integer(&header, 4 * (int64_t)(array->rank - d), 4);
        if (block.count[d] > array->chunk[d] ||
            block.count[d] < VXM_MIN(array->chunk[d], array->shape[d] - place[d] * array->chunk[d]))
            return false;
    }
    const int64_t wanted = vxm_slab_values(&block, array->rank) * codecs->value_bytes;
    if ((codecs->count ? vxm_decode_step(coder, codecs->step[0], coder->packed + start, bytes - start, to, wanted)
                       : bytes - start) != wanted)
        return false;
    if (!codecs->count)
        memcpy(to, coder->packed + start, (size_t)wanted);
    if (wanted < layout->source.chunk_bytes)
        spread(array, &block, codecs->value_bytes, to);
    return true;
}
