/* Sources, and the options that describe them or pick a part of them. */
#include "ops/input/open.h"

#include "base/metadata.h"
#include "base/os.h"
#include "engine/graph/evaluate.h"
#include "ops/geometry/match.h"
#include "ops/operation.h"

#include <math.h>
#include <string.h>

const vxm_param vxm_input_options[] = {
    {"raw", VXM_TEXT, "For an input with no header; add ,big-endian or ,offset=BYTES as needed",
     .metavar = "X,Y,Z,TYPE"},
    {"stored-type", VXM_TEXT, "For an input that is wrong about the sign of its integers: uint8, int8, ...",
     .metavar = "TYPE"},
    {"axes", VXM_TEXT, "The input's axes, slowest first, with sizes to split pages: t,z,c=2,y,x", .metavar = "SPEC"},
    {"kind", VXM_CHOICE, "What the input holds, if it is not marked", .choices = vxm_kind_names, .metavar = "KIND"},
    {"voxel-size", VXM_TEXT, "For an input that states none or a wrong one: 0.2,0.2,1um", .role = VXM_VOXEL_SIZE,
     .metavar = "X,Y,Z"},
    {"region", VXM_TEXT, "Use a part of the input; from 0, half-open, ends may be left out", .role = VXM_REGION,
     .metavar = "X0:X1,Y0:Y1,Z0:Z1"},
    {"channel", VXM_TEXT, "Use one channel, from 0, or a range C0:C1", .role = VXM_FRAME_INDEX, .metavar = "C"},
    {"time", VXM_TEXT, "Use one time point, from 0, or a range T0:T1", .role = VXM_FRAME_INDEX, .metavar = "T"},
    {0}};
enum { FILE_OPTIONS = 3 }; /* the first ones, which only a file takes */

/* For programs, which know an image's geometry from elsewhere. */
static const vxm_param geometry_options[] = {{"placement", .kind = VXM_TEXT},     {"steps", .kind = VXM_TEXT},
                                             {"unit", .kind = VXM_CHOICE},        {"time-step", .kind = VXM_NUMBER},
                                             {"time-offset", .kind = VXM_NUMBER}, {0}};

vxm_status vxm_set_voxel_size(vxm_runtime *runtime, const char *text, vxm_info *info)
{
    vxm_numbers sizes;
    VXM_TRY(vxm_parse_triple(runtime, "--voxel-size", text, &sizes));
    const vxm_unit unit = sizes.unit[0];
    for (int axis = 0; axis < 3; axis++) {
        if (sizes.value[axis] <= 0 || !sizes.unit[axis] != !unit)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--voxel-size is '%s', but must be above zero, as in 0.2,0.2,1um",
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

static vxm_status set_steps(vxm_runtime *runtime, const char *text, vxm_info *info)
{
    vxm_numbers steps;
    VXM_TRY(vxm_parse_triple(runtime, "steps", text, &steps));
    for (int axis = 0; axis < 3; axis++) {
        if (steps.value[axis] < 0 || steps.unit[axis] || vxm_info_placement(info))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "steps is '%s', but must be plain numbers, 0 where unknown, for an image with no placement",
                            text);
        info->voxel_size[axis] = steps.value[axis];
    }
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

static vxm_status set_time_offset(vxm_owner *owner, const char *text, vxm_info *info)
{
    const char *end;
    vxm_metadata *metadata;
    VXM_TRY(vxm_edit_metadata(owner, info, &metadata));
    metadata->time_offset = vxm_os_parse_number(text, &end);
    if (*end || end == text || !isfinite(metadata->time_offset))
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "time-offset is '%s', but must be a number of seconds", text);
    return VXM_OK;
}

/* What the caller knows better than the file. */
static vxm_status restate(vxm_owner *owner, const char *const *options, vxm_info *info)
{
    vxm_runtime *runtime = owner->runtime;
    int kind = (int)info->kind, unit = (int)info->unit;
    if (vxm_option(options, "unit"))
        VXM_TRY(vxm_parse_choice(runtime, "unit", vxm_option(options, "unit"), vxm_unit_names, &unit));
    if (vxm_option(options, "kind"))
        VXM_TRY(vxm_parse_choice(runtime, "--kind", vxm_option(options, "kind"), vxm_kind_names, &kind));
    info->unit = (vxm_unit)unit;
    info->kind = (vxm_kind)kind;
    if (vxm_option(options, "placement"))
        VXM_TRY(set_placement(runtime, vxm_option(options, "placement"), info));
    if (vxm_option(options, "steps"))
        VXM_TRY(set_steps(runtime, vxm_option(options, "steps"), info));
    if (vxm_option(options, "time-step"))
        VXM_TRY(set_time_step(runtime, vxm_option(options, "time-step"), info));
    if (vxm_option(options, "time-offset"))
        VXM_TRY(set_time_offset(owner, vxm_option(options, "time-offset"), info));
    const char *voxel_size = vxm_option(options, "voxel-size");
    return voxel_size ? vxm_set_voxel_size(runtime, voxel_size, info) : VXM_OK;
}

/* A region or a voxel size that is meant for another file applies once this one has that file's orientation. */
static vxm_status orient_like(vxm_graph *graph, const vxm_info *like, vxm_node **whole)
{
    vxm_index_map moves;
    if (!like || vxm_pairs_by_index(graph) || !vxm_is_reoriented(like, &(*whole)->info, false, &moves))
        return VXM_OK;
    return vxm_reorient(graph, &moves, true, whole);
}

static vxm_status add_part(vxm_graph *graph, const vxm_info *stated, const vxm_store *store, const vxm_info *like,
                           const char *const *options)
{
    vxm_node *stored;
    VXM_TRY(vxm_add_source(graph, stated, store, &stored));
    vxm_node *whole = stored;
    VXM_TRY(orient_like(graph, like, &whole));
    VXM_TRY(restate(&graph->owner, options, &whole->info));
    vxm_info info = whole->info;
    vxm_box part = vxm_box_of(info.size);
    VXM_TRY(vxm_parse_part(graph->runtime, vxm_option(options, "region"), vxm_option(options, "channel"),
                           vxm_option(options, "time"), &part));
    VXM_TRY(vxm_keep_arguments(graph, options, NULL));
    VXM_TRY(vxm_info_of_part(&graph->owner, &part, &info));
    VXM_TRY(vxm_add_part(graph, whole, part.first, &info, &graph->result));
    graph->origin = whole == stored ? graph->result : stored;
    graph->as_read = stored->info;
    graph->as_read.metadata = NULL;
    graph->paired_by_index = vxm_pairs_by_index(graph);
    graph->stated_kind = vxm_option(options, "kind");
    return VXM_OK;
}

static vxm_status open_file(vxm_graph *graph, vxm_opener opener, const char *path, const vxm_info *like,
                            const char *const *options)
{
    const vxm_read_options settings = {.axes = vxm_option(options, "axes"),
                                       .workspace_limit = vxm_engine_workspace_limit(graph->engine),
                                       .raw = vxm_option(options, "raw"),
                                       .stored_type = vxm_option(options, "stored-type"),
                                       .picks_time = vxm_option(options, "time"),
                                       .picks_part = vxm_option(options, "time") || vxm_option(options, "channel") ||
                                                     vxm_option(options, "region"),
                                       .states_voxel_size = vxm_option(options, "voxel-size"),
                                       .pairs_by_index = vxm_pairs_by_index(graph)};
    vxm_reader *reader;
    VXM_TRY(vxm_check_given(graph->runtime, "an input file", options,
                            (const vxm_param *const[]){vxm_input_options, geometry_options, NULL}));
    VXM_TRY(vxm_own_text(&graph->owner, (char **)&graph->path, "%s", path));
    VXM_TRY(opener(&graph->owner, path, &settings, &reader));
    const vxm_store store = vxm_store_of_reader(reader);
    graph->from_files = true;
    return add_part(graph, &reader->info, &store, like, options);
}

vxm_status vxm_open_file(struct vxm_engine *engine, vxm_opener opener, const char *path, const vxm_info *like,
                         const char *const *options, vxm_node **volume)
{
    vxm_graph *graph;
    *volume = NULL;
    VXM_TRY(vxm_graph_create(engine, &graph));
    return vxm_end_graph(graph, open_file(graph, opener, path, like, options), volume);
}

vxm_status vxm_add_input(vxm_graph *graph, const vxm_info *info, const vxm_store *store, const char *const *options)
{
    VXM_TRY(vxm_check_given(graph->runtime, "an array", options,
                            (const vxm_param *const[]){vxm_input_options + FILE_OPTIONS, geometry_options, NULL}));
    return add_part(graph, info, store, NULL, options);
}
