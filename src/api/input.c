/* Volumes from files and from the caller's memory, and the options that pick a part of them. */
#include "api/context.h"
#include "api/operations.h"
#include "base/os.h"
#include "ops/geometry/match.h"

#include <math.h>
#include <string.h>

vxm_status vxm_set_voxel_size(vxm_runtime *runtime, const char *text, vxm_info *info)
{
    vxm_numbers sizes;
    VXM_TRY(vxm_parse_triple(runtime, "voxel-size", text, &sizes));
    const vxm_unit unit = sizes.unit[0];
    for (int axis = 0; axis < 3; axis++) {
        if (sizes.value[axis] <= 0 || !sizes.unit[axis] != !unit)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "voxel-size is '%s', but must be above zero, as in 0.2,0.2,1um",
                            text);
    }
    if (unit) {
        vxm_info_set_unit(info, unit);
        info->unit = unit;
    } else if (info->unit) {
        vxm_notify(runtime, VXM_NOTE, "taking the voxel size to be in %s, the input's own unit",
                   vxm_unit_names[info->unit]);
    } else {
        VXM_WARN(runtime, "the voxel size has no unit; state one as in --voxel-size %sum", text);
    }
    for (int axis = 0; axis < 3; axis++)
        vxm_set_step(info, axis, unit ? vxm_length_in(sizes.value[axis], sizes.unit[axis], unit) : sizes.value[axis]);
    return VXM_OK;
}

static vxm_status set_placement(vxm_runtime *runtime, const char *text, vxm_info *info)
{
    double numbers[13];
    vxm_affine world, inverse;
    const char *at = text;
    for (int i = 0; i < VXM_COUNT(numbers) && at; i++) {
        const char *end;
        numbers[i] = vxm_os_parse_number(at, &end);
        at = end != at && isfinite(numbers[i]) && *end == (i < 12 ? ',' : '\0') ? end + 1 : NULL;
    }
    if (at)
        memcpy(world.m, numbers + 1, sizeof world.m);
    if (!at || numbers[0] < 1 || numbers[0] > 5 || !vxm_invert(&world, &inverse))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "placement is '%s', but must be a space from 1 to 5 and then the 12 numbers of a "
                        "voxel-to-world matrix that can be inverted, by rows and with commas between",
                        text);
    info->origin_only = false;
    info->placement[1] = (vxm_placement){0};
    info->placement[0].space = (int)numbers[0];
    memcpy(info->placement[0].matrix, world.m, sizeof world.m);
    for (int axis = 0; axis < 3; axis++)
        info->voxel_size[axis] = vxm_step_along(info->placement, axis);
    return VXM_OK;
}

static vxm_status set_time_step(vxm_runtime *runtime, const char *text, vxm_info *info)
{
    const char *end;
    info->time_step = vxm_os_parse_number(text, &end);
    if (*end || !(info->time_step > 0) || !isfinite(info->time_step))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "time-step is '%s', but must be a number of seconds above zero",
                        text);
    return VXM_OK;
}

/* What the caller knows better than the file. */
static vxm_status restate(vxm_runtime *runtime, const char *const *options, vxm_info *info)
{
    int kind = (int)info->kind, unit = (int)info->unit;
    if (vxm_option(options, "unit"))
        VXM_TRY(vxm_parse_choice(runtime, "unit", vxm_option(options, "unit"), vxm_unit_names, &unit));
    if (vxm_option(options, "kind"))
        VXM_TRY(vxm_parse_choice(runtime, "kind", vxm_option(options, "kind"), vxm_kind_names, &kind));
    info->unit = (vxm_unit)unit;
    info->kind = (vxm_kind)kind;
    if (vxm_option(options, "placement"))
        VXM_TRY(set_placement(runtime, vxm_option(options, "placement"), info));
    if (vxm_option(options, "time-step"))
        VXM_TRY(set_time_step(runtime, vxm_option(options, "time-step"), info));
    const char *voxel_size = vxm_option(options, "voxel-size");
    return voxel_size ? vxm_set_voxel_size(runtime, voxel_size, info) : VXM_OK;
}

/* A region or a voxel size that is meant for another file applies once this one has that file's orientation. */
static vxm_status orient_like(vxm_graph *graph, const vxm_info *like, vxm_node **whole)
{
    vxm_index_map moves;
    if (!like || graph->engine->settings.pair_by_index || !vxm_is_reoriented(like, &(*whole)->info, false, &moves))
        return VXM_OK;
    return vxm_reorient(graph, &moves, true, whole);
}

static vxm_status add_part(vxm_graph *graph, const vxm_info *stated, const vxm_store *store, const vxm_info *like,
                           const char *const *options, vxm_volume **volume)
{
    vxm_node *stored;
    VXM_TRY(vxm_add_source(graph, stated, store, &stored));
    vxm_node *whole = stored;
    VXM_TRY(orient_like(graph, like, &whole));
    VXM_TRY(restate(graph->runtime, options, &whole->info));
    vxm_info info = whole->info;
    vxm_box part = vxm_box_of(info.size);
    VXM_TRY(vxm_parse_part(graph->runtime, vxm_option(options, "region"), vxm_option(options, "channel"),
                           vxm_option(options, "time"), &part));
    VXM_TRY(vxm_keep_recipe(graph, options, NULL));
    VXM_TRY(vxm_info_of_part(&graph->owner, &part, &info));
    VXM_TRY(vxm_add_part(graph, whole, part.first, &info, volume));
    graph->origin = whole == stored ? *volume : stored;
    graph->as_read = &stored->info;
    graph->stated_kind = vxm_option(options, "kind");
    graph->from_files = store->reader;
    return VXM_OK;
}

enum { FILE_OPTIONS = 3 }; /* the first ones, which an array in memory does not take */
static const char *const input_options[] = {VXM_READ_OPTIONS, "placement", "unit", "time-step", NULL};

static vxm_status open_file(vxm_graph *graph, vxm_opener opener, const char *path, const vxm_info *like,
                            const char *const *options, vxm_volume **volume)
{
    const vxm_read_options settings = {.axes = vxm_option(options, "axes"),
                                       .workspace_limit = vxm_engine_workspace_limit(graph->engine),
                                       .raw = vxm_option(options, "raw"),
                                       .stored_type = vxm_option(options, "stored-type"),
                                       .picks_time = vxm_option(options, "time"),
                                       .picks_part = vxm_option(options, "time") || vxm_option(options, "channel") ||
                                                     vxm_option(options, "region"),
                                       .states_voxel_size = vxm_option(options, "voxel-size"),
                                       .pairs_by_index = graph->engine->settings.pair_by_index};
    vxm_reader *reader;
    VXM_TRY(vxm_check_options(graph->runtime, "an input file", options, input_options));
    VXM_TRY(vxm_own_text(&graph->owner, (char **)&graph->path, "%s", path));
    VXM_TRY(opener(&graph->owner, path, &settings, &reader));
    const vxm_store store = vxm_store_of_reader(reader);
    return add_part(graph, &reader->info, &store, like, options, volume);
}

vxm_status vxm_open_with(vxm_context *context, vxm_opener opener, const char *path, const char *const *options,
                         vxm_volume **volume)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, volume));
    return vxm_end_graph(graph, open_file(graph, opener, path, NULL, options, volume), volume);
}

vxm_status vxm_open_like(vxm_context *context, const char *path, const vxm_info *like, const char *const *options,
                         vxm_volume **volume)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, volume));
    return vxm_end_graph(graph, open_file(graph, vxm_reader_open, path, like, options, volume), volume);
}

vxm_status vxm_open(vxm_context *context, const char *path, const char *const *options, vxm_volume **volume)
{
    return vxm_open_with(context, vxm_reader_open, path, options, volume);
}

static vxm_status wrap_array(vxm_graph *graph, const void *data, vxm_info info, const char *const *options,
                             vxm_volume **volume)
{
    vxm_buffer *buffer;
    if (!data || (unsigned)info.type > VXM_FLOAT64 || (uintptr_t)data % (uintptr_t)vxm_type_size(info.type))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "the array is NULL, of an unknown type, or not aligned to its type");
    VXM_TRY(vxm_check_options(graph->runtime, "an array", options, input_options + FILE_OPTIONS));
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_USAGE, "the array", info.size));
    VXM_NEW(&graph->owner, buffer, 1);
    buffer->data = (void *)data;
    const vxm_box whole = vxm_box_of(info.size);
    const vxm_store store = vxm_store_of_memory(buffer, info.type, &whole);
    return add_part(graph, &info, &store, NULL, options, volume);
}

vxm_status vxm_wrap(vxm_context *context, const void *data, vxm_type type, const int64_t size[VXM_AXES],
                    const char *const *options, vxm_volume **volume)
{
    vxm_graph *graph;
    vxm_info info = {.type = type};
    memcpy(info.size, size, sizeof info.size);
    VXM_TRY(vxm_begin_graph(context, &graph, volume));
    return vxm_end_graph(graph, wrap_array(graph, data, info, options, volume), volume);
}

void vxm_release(vxm_volume *volume)
{
    if (!volume)
        return;
    vxm_drop_values(volume);
    vxm_graph_release(volume->graph);
}

const vxm_info *vxm_describe(const vxm_volume *volume)
{
    return &volume->info;
}
