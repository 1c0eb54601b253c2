/* The public calls that make inputs: images in files, in memory or behind a callback, and values that are no images. */
#include "api/context.h"
#include "base/checksum.h"
#include "io/text/csv_write.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

vxm_status vxm_open(vxm_context *context, const char *path, const char *const *options, vxm_volume **volume)
{
    vxm_begin_call(context);
    return vxm_open_file(&context->engine, vxm_reader_open, path, NULL, options, volume);
}

vxm_status vxm_open_like(const vxm_volume *other, const char *path, const char *const *options, vxm_volume **volume)
{
    const vxm_graph *graph = other->graph;
    const bool shares_region =
        vxm_option(options, "region") && !vxm_option(options, "voxel-size") && graph->as_read.size[VXM_X];
    vxm_begin_call(vxm_context_of(other));
    return vxm_open_file(graph->engine, vxm_reader_open, path, shares_region ? &graph->as_read : NULL, options, volume);
}

static vxm_status describe_array(vxm_runtime *runtime, const char *what, vxm_type type, const int64_t size[VXM_AXES],
                                 vxm_info *info)
{
    *info = (vxm_info){.type = type};
    memcpy(info->size, size, sizeof info->size);
    return vxm_check_size(runtime, VXM_ERROR_USAGE, what, size);
}

static vxm_status wrap_array(vxm_graph *graph, const void *data, vxm_type type, const int64_t size[VXM_AXES],
                             const char *const *options)
{
    vxm_buffer *buffer;
    vxm_info info;
    if (!data || (unsigned)type > VXM_FLOAT64 || (uintptr_t)data % (uintptr_t)vxm_type_size(type))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "the array is NULL, of an unknown type, or not aligned to its type");
    VXM_TRY(describe_array(graph->runtime, "the array", type, size, &info));
    VXM_NEW(&graph->owner, buffer, 1);
    buffer->data = (void *)data;
    const vxm_box whole = vxm_box_of(size);
    const vxm_store store = vxm_store_of_memory(buffer, type, &whole);
    return vxm_add_input(graph, &info, &store, options);
}

vxm_status vxm_wrap(vxm_context *context, const void *data, vxm_type type, const int64_t size[VXM_AXES],
                    const char *const *options, vxm_volume **volume)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, volume));
    return vxm_end_graph(graph, wrap_array(graph, data, type, size, options), volume);
}

static vxm_status wrap_copy(vxm_graph *graph, const void *data, vxm_type type, const int64_t size[VXM_AXES],
                            const char *const *options)
{
    vxm_info info;
    char *values;
    if (!data || (unsigned)type > VXM_FLOAT64)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the array is NULL, or of an unknown type");
    VXM_TRY(describe_array(graph->runtime, "the array", type, size, &info));
    VXM_NEW(&graph->owner, values, vxm_info_bytes(&info));
    const vxm_box whole = vxm_box_of(size);
    VXM_TRY(vxm_box_copy(graph->runtime, &whole, vxm_type_size(type), data, &whole, values, &whole));
    vxm_give_serial(graph);
    return wrap_array(graph, values, type, size, options);
}

vxm_status vxm_wrap_copy(vxm_context *context, const void *data, vxm_type type, const int64_t size[VXM_AXES],
                         const char *const *options, vxm_volume **volume)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, volume));
    return vxm_end_graph(graph, wrap_copy(graph, data, type, size, options), volume);
}

typedef struct callback_reader {
    vxm_reader reader;
    vxm_runtime *runtime;
    vxm_box_callback callback;
    void *user;
} callback_reader;

static vxm_status call_back(vxm_reader *reader, const vxm_box *box, void *to)
{
    const callback_reader *source = reader->state;
    int64_t size[VXM_AXES];
    for (int axis = 0; axis < VXM_AXES; axis++)
        size[axis] = vxm_side(box, axis);
    if (source->callback(source->user, box->first, size, to) != 0)
        return VXM_FAIL(source->runtime, VXM_ERROR_INPUT, "the callback that supplies an image has failed");
    return VXM_OK;
}

static vxm_status wrap_callback(vxm_graph *graph, callback_reader given, vxm_type type, const int64_t size[VXM_AXES],
                                const char *const *options)
{
    callback_reader *source;
    if (!given.callback || (unsigned)type > VXM_FLOAT64)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the callback is NULL, or its type is unknown");
    VXM_NEW(&graph->owner, source, 1);
    *source = given;
    source->reader = (vxm_reader){
        .name = "the callback's image", "a callback", .access.chunk = {1, 1, 1}, .read = call_back, .state = source};
    VXM_TRY(describe_array(graph->runtime, source->reader.name, type, size, &source->reader.info));
    const vxm_store store = vxm_store_of_reader(&source->reader);
    return vxm_add_input(graph, &source->reader.info, &store, options);
}

vxm_status vxm_wrap_callback(vxm_context *context, vxm_box_callback callback, void *user, vxm_type type,
                             const int64_t size[VXM_AXES], const char *const *options, vxm_volume **volume)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, volume));
    const callback_reader given = {.runtime = graph->runtime, callback, user};
    return vxm_end_graph(graph, wrap_callback(graph, given, type, size, options), volume);
}

/* ---- Values that are no images ---- */

static vxm_status copy_bytes(vxm_graph *graph, const void *data, int64_t bytes, void **copy)
{
    char *made;
    if (bytes < 0 || (!data && bytes))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the values are NULL, or their number is negative");
    VXM_NEW(&graph->owner, made, bytes + 1);
    *copy = bytes ? memcpy(made, data, (size_t)bytes) : made;
    return VXM_OK;
}

/* The cache and resume journals know the step by the checksum of its values. */
static vxm_status add_value(vxm_graph *graph, const char *name, vxm_value_type type, const char *const *columns,
                            vxm_contents contents, uint64_t checksum)
{
    VXM_TRY(vxm_own_text(&graph->owner, (char **)&contents.name, "%s", name ? name : vxm_value_noun(type)));
    VXM_TRY(vxm_keep_arguments(
        graph, (const char *const[]){"checksum", vxm_phrase_of("%016" PRIx64, checksum).text, NULL}, NULL));
    return vxm_add_contents(graph, type, columns, &contents, &graph->result);
}

typedef struct number_table {
    double *values;
    int columns;
} number_table;

static vxm_status copy_row(void *state, int64_t row, double *values)
{
    const number_table *table = state;
    memcpy(values, table->values + row * table->columns, (size_t)table->columns * sizeof *values);
    return VXM_OK;
}

static vxm_status wrap_table(vxm_graph *graph, const char *name, const char *const *columns, const double *values,
                             int64_t rows)
{
    number_table *table;
    char **names;
    uint64_t checksum = 0;
    VXM_NEW(&graph->owner, table, 1);
    VXM_NEW(&graph->owner, names, VXM_MAX_COLUMNS + 1);
    for (; columns && *columns; columns++) {
        if (table->columns == VXM_MAX_COLUMNS || !**columns || strpbrk(*columns, ",;\"\t\r\n"))
            return VXM_FAIL(
                graph->runtime, VXM_ERROR_USAGE,
                "a table of numbers has up to %d columns, whose names hold no comma, semicolon, quote, tab or "
                "line break. Give any other as the bytes of its CSV file",
                VXM_MAX_COLUMNS);
        VXM_TRY(vxm_own_text(&graph->owner, &names[table->columns++], "%s", *columns));
        checksum = vxm_crc64(checksum, *columns, (int64_t)strlen(*columns) + 1);
    }
    if (!table->columns || rows > (int64_t)VXM_MAX_VOXELS / VXM_MAX_COLUMNS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the table has no columns, or more than 2^46 rows");
    const int64_t bytes = VXM_MAX(rows, -1) * table->columns * (int64_t)sizeof *values;
    VXM_TRY(copy_bytes(graph, values, bytes, (void **)&table->values));
    return add_value(graph, name, VXM_TABLE, (const char *const *)names, (vxm_contents){.state = table, rows, copy_row},
                     vxm_crc64(checksum, table->values, bytes));
}

vxm_status vxm_wrap_table(vxm_context *context, const char *name, const char *const *columns, const double *values,
                          int64_t rows, vxm_volume **table)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, table));
    return vxm_end_graph(graph, wrap_table(graph, name, columns, values, rows), table);
}

static vxm_status wrap_transform(vxm_graph *graph, const char *name, const double *matrix)
{
    vxm_affine *copy;
    VXM_TRY(copy_bytes(graph, matrix, sizeof *copy, (void **)&copy));
    for (int i = 0; i < 12; i++) {
        if (!isfinite(matrix[i]))
            return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "the transform holds %g, but must be finite",
                            fabs(matrix[i]));
    }
    return add_value(graph, name, VXM_TRANSFORM, NULL, (vxm_contents){.matrix = copy},
                     vxm_crc64(0, copy, sizeof *copy));
}

vxm_status vxm_wrap_transform(vxm_context *context, const char *name, const double matrix[12], vxm_volume **transform)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, transform));
    return vxm_end_graph(graph, wrap_transform(graph, name, matrix), transform);
}

static vxm_status wrap_bytes(vxm_graph *graph, const char *name, vxm_value_type type, const void *data, int64_t bytes)
{
    void *copy;
    if (type != VXM_TABLE && type != VXM_MODEL)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "only a table or a model may be given as the bytes of its file");
    VXM_TRY(copy_bytes(graph, data, bytes, &copy));
    return add_value(graph, name, type, NULL, (vxm_contents){.stored = copy, bytes}, vxm_crc64(0, copy, bytes));
}

vxm_status vxm_wrap_bytes(vxm_context *context, const char *name, vxm_value_type type, const void *data, size_t bytes,
                          vxm_volume **value)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, value));
    return vxm_end_graph(graph, wrap_bytes(graph, name, type, data, (int64_t)bytes), value);
}
