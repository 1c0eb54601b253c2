/* What a reconstruction gives: the volume, the coverage, the poses, a picture, and its entry in the report. */
#include "base/elementary.h"
#include "ops/inspect/inspect.h"
#include "ops/reconstruct/reconstruct.h"
#include "ops/register/align.h"

#include <math.h>
#include <string.h>

enum { FIRST_OF_MATRIX = 7 };
static const char *const columns[] = {"stack", "slice", "package", "pixels", "weight", "correlation", "gain",
                                      "m00",   "m01",   "m02",     "m03",    "m10",    "m11",         "m12",
                                      "m13",   "m20",   "m21",     "m22",    "m23",    NULL};

typedef struct map_output {
    vxm_reconstruction *reconstruction;
    int which;
} map_output;

vxm_status vxm_add_scene_map(vxm_graph *graph, vxm_reconstruction *r, int which, vxm_node **map)
{
    const vxm_box whole = vxm_box_of(r->grid.size);
    const vxm_store store = vxm_store_of_memory(&r->buffers[which], VXM_FLOAT32, &whole);
    return vxm_add_source(graph, &r->grid, &store, map);
}

static vxm_status add_volume_as_found(vxm_graph *graph, void *reconstruction, bool known, vxm_node **values)
{
    (void)known;
    return vxm_add_scene_map(graph, reconstruction, VXM_VOLUME_MAP, values);
}

static vxm_status add_map(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const map_output *output = state;
    vxm_reconstruction *r = output->reconstruction;
    vxm_node *maps[2];
    (void)known;
    if (!r->to_align[1])
        return vxm_add_scene_map(graph, r, output->which, values);
    for (int i = 0; i < 2; i++)
        VXM_TRY(vxm_add_scene_map(graph, r, i, &maps[i]));
    return vxm_move_to_reference(graph, r, maps, output->which, values);
}

static vxm_subjob *last_subjob(vxm_reconstruction *r)
{
    return r->to_align[1] ? &r->aligning : &r->solving;
}

static vxm_status defer_map(vxm_graph *graph, vxm_reconstruction *r, int which, vxm_node **result)
{
    map_output *output;
    VXM_NEW(&graph->owner, output, 1);
    *output = (map_output){r, which};
    return vxm_add_deferred(graph, last_subjob(r), add_map, output, result);
}

vxm_status vxm_add_reconstructed(vxm_graph *graph, vxm_reconstruction *r, vxm_node **result)
{
    if (r->to_align[1]) {
        VXM_TRY(vxm_add_deferred(graph, &r->solving, add_volume_as_found, r, &r->to_align[0]));
        VXM_TRY(vxm_check_alignable(graph->runtime, r->to_align[0], r->to_align[1]));
    }
    return defer_map(graph, r, VXM_VOLUME_MAP, result);
}

static vxm_status describe_slice(void *state, int64_t row, double *values)
{
    const vxm_reconstruction *r = state;
    const vxm_slice *slice = &r->scene.slices[row];
    const vxm_stack *stack = &r->scene.stacks[slice->stack];
    vxm_affine map, to_output;
    vxm_invert(&r->from_output, &to_output);
    vxm_invert(&r->scene.frame, &map);
    map = vxm_compose(&slice->pose, &map);
    map = vxm_compose(&r->scene.frame, &map);
    map = vxm_compose(&to_output, &map);
    const double facts[FIRST_OF_MATRIX] = {slice->stack + 1,
                                           slice->index,
                                           slice->index % VXM_MAX(stack->interleave, 1),
                                           rint(slice->pixels),
                                           slice->weight,
                                           slice->pixels > 0 ? slice->correlation : NAN,
                                           stack->scale * vxm_exp(stack->log_gain + slice->log_gain) / r->scene.unit};
    memcpy(values, facts, sizeof facts);
    memcpy(values + FIRST_OF_MATRIX, map.m, sizeof map.m);
    return VXM_OK;
}

static vxm_status add_poses(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const vxm_reconstruction *r = state;
    const vxm_contents contents = {"the poses", state, known ? r->scene.slice_count : 0, .row = describe_slice};
    return vxm_add_contents(graph, VXM_TABLE, columns, &contents, values);
}

static vxm_status add_picture(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    vxm_node *volume;
    VXM_TRY(add_map(graph, &(map_output){state, VXM_VOLUME_MAP}, known, &volume));
    return vxm_add_preview(graph, volume, NULL, values);
}

vxm_status vxm_build_reconstruction_output(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    if (strcmp(name, "coverage") == 0)
        return defer_map(graph, state, VXM_COVERAGE_MAP, result);
    return vxm_add_deferred(graph, last_subjob(state), strcmp(name, "poses") == 0 ? add_poses : add_picture, state,
                            result);
}

static json_t *describe_stack(const vxm_scene *scene, int index, bool ran)
{
    const vxm_stack *stack = &scene->stacks[index];
    const vxm_standing standing = vxm_standing_of(scene, index, index + 1);
    json_t *facts =
        json_pack("{so sI sf sf sf}", "file", vxm_json_text(stack->name), "slices", (json_int_t)stack->size[2],
                  "spacing", stack->spacing[2], "thickness", stack->thickness, "noise", stack->noise * stack->scale);
    if (!ran)
        return facts;
    facts = vxm_json_with(facts, "packages", stack->interleave ? json_integer(stack->interleave) : json_null());
    facts = vxm_json_with(facts, "used_slices", json_integer(standing.used));
    facts = vxm_json_with(facts, "rejected_slices", json_integer(standing.rejected));
    facts = vxm_json_with(facts, "weight", vxm_json_number(standing.weight));
    facts = vxm_json_with(facts, "correlation", vxm_json_number(standing.correlation));
    return vxm_json_with(facts, "correlation_with_others", vxm_json_number(scene->checked ? standing.check : NAN));
}

json_t *vxm_describe_reconstruction(void *reconstruction, json_t *entry)
{
    const vxm_reconstruction *r = reconstruction;
    const vxm_scene *scene = &r->scene;
    const int64_t *size = scene->grid.size;
    json_t *stacks = json_array();
    for (int i = 0; i < scene->stack_count; i++)
        stacks = vxm_json_append(stacks, describe_stack(scene, i, r->solving.done));
    return vxm_json_merge(entry, json_pack("{so si sf s[III] so sI sI}", "stacks", stacks, "template",
                                           scene->template_stack + 1, "resolution", scene->grid.step, "size",
                                           (json_int_t)size[0], (json_int_t)size[1], (json_int_t)size[2], "residual",
                                           vxm_json_number(r->solving.done ? scene->residual : NAN), "region_voxels",
                                           (json_int_t)scene->wanted, "uncovered_voxels", (json_int_t)scene->gaps));
}
