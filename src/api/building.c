/* A builder reads a PSF, a transform or a model whole. If kernels have yet to make that, the step is built with a
 * stand-in for it, and built again by the first job that needs the result. */
#include "api/building.h"

#include "base/elementary.h"
#include "engine/graph/cast.h"
#include "engine/graph/deferred.h"

#include <math.h>

typedef struct waiting_step {
    vxm_args *args;
    vxm_subjob subjob;
} waiting_step;

/* The rows of a reduction are read while the job runs, and a list of tables at once. */
static bool must_wait(const vxm_param *input, const vxm_node *node)
{
    if (!node || vxm_is_stored(node))
        return false;
    if (node->type == VXM_IMAGE)
        return input->role == VXM_PATTERN;
    return !(node->type == VXM_TABLE && (vxm_is_reduction(node) || input->list));
}

static vxm_status read_blob(vxm_reader *reader, const vxm_box *box, void *to)
{
    const int64_t *size = reader->info.size, width = vxm_side(box, VXM_X), height = vxm_side(box, VXM_Y);
    for (int64_t i = 0; i < vxm_box_voxels(box); i++) {
        const int64_t at[] = {i % width, i / width % height, i / width / height};
        double square = 0;
        for (int axis = 0; axis < 3; axis++) {
            const int64_t from_centre = box->first[axis] + at[axis] - size[axis] / 2;
            square += vxm_square(8.0 * (double)from_centre / (double)size[axis]);
        }
        ((float *)to)[i] = (float)vxm_exp(-square / 2);
    }
    return VXM_OK;
}

/* For a pattern, a Gaussian that fills it. */
static vxm_status add_stand_in(vxm_graph *graph, vxm_node *node, vxm_node **stand_in)
{
    vxm_reader *reader;
    if (node->type != VXM_IMAGE) {
        *stand_in = node->deferred->stand_in;
        return VXM_OK;
    }
    VXM_NEW(&graph->owner, reader, 1);
    *reader =
        (vxm_reader){node->info, vxm_node_origin(node), "a stand-in", .access.chunk = {1, 1, 1}, .read = read_blob};
    reader->info.type = VXM_FLOAT32;
    const vxm_store store = vxm_store_of_reader(reader);
    return vxm_add_source(graph, &reader->info, &store, stand_in);
}

static vxm_status build_later(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const waiting_step *step = state;
    const vxm_operation *operation = step->args->operation;
    vxm_args args = *step->args;
    args.planning = !known;
    for (int i = 0; operation->inputs[i].name && !known; i++) {
        vxm_arg *arg = &args.inputs[i];
        if (must_wait(&operation->inputs[i], arg->node))
            VXM_TRY(add_stand_in(graph, arg->node, &arg->node));
        VXM_NEW(&graph->owner, arg->nodes, arg->count + 1); /* NOLINT(bugprone-sizeof-expression) */
        for (int item = 0; item < arg->count; item++) {
            arg->nodes[item] = step->args->inputs[i].nodes[item];
            if (must_wait(&operation->inputs[i], arg->nodes[item]))
                VXM_TRY(add_stand_in(graph, arg->nodes[item], &arg->nodes[item]));
        }
    }
    return operation->build(graph, &args, args.inputs->node, values);
}

/* The caller's reference is to this graph, so the result must be a node of it. */
static vxm_status own_result(vxm_graph *graph)
{
    vxm_node *result = graph->result;
    return result->graph == graph ? VXM_OK : vxm_add_copy(graph, result, &result->info, &graph->result);
}

/* Returns their number. `awaited` may be NULL. */
static int list_awaited(const vxm_args *args, vxm_node **awaited)
{
    const vxm_param *inputs = args->operation->inputs;
    int count = 0;
    for (int i = 0; inputs && inputs[i].name; i++) {
        const vxm_arg *arg = &args->inputs[i];
        for (int item = 0; item < VXM_MAX(arg->count, 1); item++) {
            vxm_node *node = arg->count ? arg->nodes[item] : arg->node;
            if (must_wait(&inputs[i], node) && awaited)
                awaited[count] = node;
            count += must_wait(&inputs[i], node);
        }
    }
    return count;
}

vxm_status vxm_build_step(vxm_graph *graph, const vxm_args *args)
{
    const int count = list_awaited(args, NULL);
    waiting_step *step;
    vxm_node **awaited;
    if (!count) {
        VXM_TRY(args->operation->build(graph, args, args->inputs->node, &graph->result));
        return own_result(graph);
    }
    VXM_NEW(&graph->owner, step, 1);
    VXM_NEW(&graph->owner, awaited, count); /* NOLINT(bugprone-sizeof-expression) */
    step->subjob = (vxm_subjob){graph, awaited, .input_count = list_awaited(args, awaited)};
    VXM_TRY(vxm_copy_args(&graph->owner, args, &step->args));
    return vxm_add_deferred(graph, &step->subjob, build_later, step, &graph->result);
}

typedef struct waiting_output {
    vxm_node *volume;
    const char *name;
    vxm_subjob subjob;
} waiting_output;

static vxm_status build_output_later(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const waiting_output *output = state;
    const vxm_graph *maker = output->volume->graph;
    (void)known;
    return maker->descriptor->build_output(graph, maker->state, output->name, values);
}

vxm_status vxm_build_output(vxm_graph *graph, vxm_node *volume, const char *name)
{
    waiting_output *output;
    VXM_NEW(&graph->owner, output, 1);
    *output = (waiting_output){volume, name, {graph, &output->volume, .input_count = 1}};
    if (volume->kind == VXM_DEFERRED_NODE && volume->deferred->build == build_later)
        return vxm_add_deferred(graph, &output->subjob, build_output_later, output, &graph->result);
    VXM_TRY(build_output_later(graph, output, true, &graph->result));
    return own_result(graph);
}
