/* The public calls that run a volume. */
#include "api/context.h"
#include "api/operations.h"
#include "engine/exec/job.h"

#include <inttypes.h>

vxm_status vxm_parse_switch(vxm_runtime *runtime, const char *const *options, const char *name, bool *on)
{
    int index = *on;
    if (vxm_option(options, name))
        VXM_TRY(vxm_parse_choice(runtime, name, vxm_option(options, name), vxm_no_yes, &index));
    *on = index;
    return VXM_OK;
}

vxm_status vxm_describe_output(vxm_volume *volume, const char *path, const char *const *options, vxm_output_file *file,
                               bool *dry_run)
{
    vxm_runtime *runtime = volume->graph->runtime;
    int type = (int)volume->info.type;
    *dry_run = false;
    *file = (vxm_output_file){
        volume, path,
        .options = {.compression = vxm_option(options, "compression"), .pyramid = vxm_option(options, "pyramid")}};
    VXM_TRY(vxm_check_options(runtime, "an output", options,
                              (const char *const[]){VXM_PACKING_OPTIONS, VXM_RUN_OPTIONS, NULL}));
    VXM_TRY(vxm_parse_switch(runtime, options, "force", &file->options.force));
    VXM_TRY(vxm_parse_switch(runtime, options, "dry-run", dry_run));
    if (vxm_option(options, "type"))
        VXM_TRY(vxm_parse_choice(runtime, "type", vxm_option(options, "type"), vxm_type_names, &type));
    if (vxm_option(options, "chunk"))
        VXM_TRY(vxm_parse_extent(runtime, "chunk", vxm_option(options, "chunk"), file->options.chunk));
    if (vxm_is_table(volume) &&
        (vxm_option(options, "type") || file->options.chunk[0] || file->options.compression || file->options.pyramid))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is a table, which has no type, compression, chunks or pyramid",
                        path);
    file->type = (vxm_type)type;
    return VXM_OK;
}

int vxm_is_table(const vxm_volume *volume)
{
    return volume->work.columns != NULL;
}

const char *const *vxm_column_names(const vxm_volume *table)
{
    return vxm_is_table(table) && !table->work.columns->extension ? table->work.columns->names : NULL;
}

static vxm_status check_is_image(const vxm_volume *volume)
{
    if (vxm_is_table(volume))
        return VXM_FAIL(volume->graph->runtime, VXM_ERROR_USAGE, "the result of %s is a table. Write it to a .csv file",
                        volume->graph->operation);
    return VXM_OK;
}

/* Tiles are written while later ones are still to be read. */
static vxm_status check_apart(vxm_volume *volume, uintptr_t first, size_t bytes)
{
    vxm_node_list list;
    VXM_TRY(vxm_list_nodes(&volume, 1, false, &list));
    for (int i = 0; i < list.count; i++) {
        const vxm_store *source = &list.nodes[i]->source;
        const uintptr_t start = source->buffer ? (uintptr_t)source->buffer->data : 0;
        if (start && start < first + bytes && first < start + (uintptr_t)vxm_store_bytes(source))
            return VXM_FAIL(volume->graph->runtime, VXM_ERROR_USAGE,
                            "the output array overlaps an input. Use another array");
    }
    return VXM_OK;
}

vxm_status vxm_read_box(vxm_volume *volume, const int64_t first[VXM_AXES], const int64_t size[VXM_AXES], void *data,
                        vxm_type type, size_t bytes)
{
    vxm_runtime *runtime = vxm_begin_call(vxm_context_of(volume));
    vxm_box box;
    VXM_TRY(check_is_image(volume));
    for (int axis = 0; axis < VXM_AXES; axis++) {
        if (first[axis] < 0 || size[axis] < 1 || size[axis] > volume->info.size[axis] - first[axis])
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "along %c, the box is empty or not within the volume, which is %s", "xyzct"[axis],
                            vxm_size_text(volume->info.size).text);
        box.first[axis] = first[axis];
        box.end[axis] = first[axis] + size[axis];
    }
    if (!data || (unsigned)type > VXM_FLOAT64 || (uintptr_t)data % (uintptr_t)vxm_type_size(type))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "the output array is NULL, of an unknown type, or not aligned to its type");
    const int64_t needed = vxm_box_voxels(&box) * vxm_type_size(type);
    if (bytes != (size_t)needed)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "the output array has %zu bytes, but %s voxels of %s take %" PRId64,
                        bytes, vxm_size_text(size).text, vxm_type_names[type], needed);
    VXM_TRY(check_apart(volume, (uintptr_t)data, bytes));
    VXM_TRY(vxm_remember_steps(&volume, 1));
    VXM_TRY(vxm_job_read(volume, &box, data, type));
    return vxm_remember_fits(&volume, 1);
}

vxm_status vxm_read(vxm_volume *volume, void *data, vxm_type type, size_t bytes)
{
    return vxm_read_box(volume, (int64_t[VXM_AXES]){0}, volume->info.size, data, type, bytes);
}

vxm_status vxm_read_table(vxm_volume *table, vxm_rows_callback callback, void *user)
{
    vxm_runtime *runtime = vxm_begin_call(vxm_context_of(table));
    if (!vxm_column_names(table) || !callback)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "this result is no table, or there is no callback to take its rows");
    VXM_TRY(vxm_remember_steps(&table, 1));
    VXM_TRY(vxm_job_read_rows(table, callback, user));
    return vxm_remember_fits(&table, 1);
}

vxm_status vxm_keep(vxm_volume *volume)
{
    vxm_begin_call(vxm_context_of(volume));
    VXM_TRY(check_is_image(volume));
    VXM_TRY(vxm_remember_steps(&volume, 1));
    VXM_TRY(vxm_job_keep(volume));
    return vxm_remember_fits(&volume, 1);
}
