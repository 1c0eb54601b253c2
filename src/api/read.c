/* The public calls that compute a value into memory. */
#include "api/context.h"
#include "api/registry.h"
#include "engine/exec/job.h"

#include <inttypes.h>
#include <string.h>

vxm_status vxm_check_type(const vxm_volume *volume, vxm_value_type type)
{
    const vxm_graph *graph = volume->graph;
    if (volume->type == type)
        return VXM_OK;
    return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "%s%s is %s, where %s is needed",
                    graph->operation ? "the result of " : "",
                    graph->operation ? graph->operation : vxm_node_origin(volume), vxm_value_noun(volume->type),
                    vxm_value_noun(type));
}

typedef struct memory_range {
    uintptr_t first, end;
} memory_range;

/* Tiles are written while later ones are still to be read. */
static vxm_status check_apart(void *state, vxm_graph *step)
{
    const memory_range *output = state;
    const vxm_node *node = vxm_is_kept(step) ? step->result : step->origin;
    const uintptr_t start = node && node->source.buffer ? (uintptr_t)node->source.buffer->data : 0;
    if (start && start < output->end && output->first < start + (uintptr_t)vxm_store_bytes(&node->source))
        return VXM_FAIL(step->runtime, VXM_ERROR_USAGE, "the output array overlaps an input. Use another array");
    return VXM_OK;
}

vxm_status vxm_read_box(vxm_volume *volume, const int64_t first[VXM_AXES], const int64_t size[VXM_AXES], void *data,
                        vxm_type type, size_t bytes)
{
    vxm_runtime *runtime = vxm_begin_call(vxm_context_of(volume));
    vxm_box box;
    VXM_TRY(vxm_check_type(volume, VXM_IMAGE));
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
    VXM_TRY(vxm_visit_steps(&volume, 1, check_apart, &(memory_range){(uintptr_t)data, (uintptr_t)data + bytes}));
    VXM_TRY(vxm_remember_steps(&volume, 1));
    VXM_TRY(vxm_job_read(volume, &box, data, type));
    return vxm_remember_findings(&volume, 1);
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
    return vxm_remember_findings(&table, 1);
}

vxm_status vxm_read_transform(vxm_volume *transform, double matrix[12])
{
    vxm_affine found;
    vxm_begin_call(vxm_context_of(transform));
    VXM_TRY(vxm_check_type(transform, VXM_TRANSFORM));
    VXM_TRY(vxm_remember_steps(&transform, 1));
    VXM_TRY(vxm_job_read_matrix(transform, &found));
    memcpy(matrix, found.m, sizeof found.m);
    return vxm_remember_findings(&transform, 1);
}

typedef struct byte_taker {
    vxm_runtime *runtime;
    vxm_bytes_callback callback;
    void *user;
} byte_taker;

static vxm_status hand_out_bytes(void *state, const void *data, int64_t bytes)
{
    const byte_taker *taker = state;
    if (taker->callback(taker->user, data, (size_t)bytes) != 0)
        return VXM_FAIL(taker->runtime, VXM_CANCELLED, "cancelled");
    return VXM_OK;
}

vxm_status vxm_read_bytes(vxm_volume *value, vxm_bytes_callback callback, void *user)
{
    vxm_runtime *runtime = vxm_begin_call(vxm_context_of(value));
    if (value->type == VXM_IMAGE || value->type == VXM_RESULTS || !callback)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s has no bytes to hand out, or there is no callback to take them",
                        vxm_value_noun(value->type));
    VXM_TRY(vxm_remember_steps(&value, 1));
    VXM_TRY(vxm_job_read_bytes(value, &(vxm_sink){hand_out_bytes, .state = &(byte_taker){runtime, callback, user}}));
    return vxm_remember_findings(&value, 1);
}

vxm_status vxm_keep(vxm_volume *volume)
{
    vxm_begin_call(vxm_context_of(volume));
    VXM_TRY(vxm_check_type(volume, VXM_IMAGE));
    VXM_TRY(vxm_remember_steps(&volume, 1));
    VXM_TRY(vxm_job_keep(volume));
    return vxm_remember_findings(&volume, 1);
}

const void *vxm_kept_values(const vxm_volume *volume)
{
    const bool in_ram =
        volume->graph->kept && vxm_is_source(volume) && volume->source.place == VXM_IN_RAM && volume->source.owner.last;
    return in_ram && !volume->whole && volume->source.type == volume->info.type ? volume->source.buffer->data : NULL;
}
