/* A reader that serves other sources flipped, transposed, padded or joined. */
#include "ops/geometry/wide.h"

#include "base/pool.h"

#include <string.h>

typedef struct view {
    vxm_reader reader;
    vxm_runtime *runtime;
    int count;
    const vxm_node *sources[VXM_MAX_INPUTS];
    rearrange_params moves;            /* of a single source */
    int axis;                          /* along which several are joined */
    int64_t start[VXM_MAX_INPUTS + 1]; /* of each along that */
    bool renames;
    int from[VXM_AXES]; /* the source's axis that each one is, if so */
} view;

typedef struct gathering {
    const view *from;
    const vxm_box *box;
    vxm_box read;
    const char *values;
    char *to;
} gathering;

static vxm_status gather_row(void *state, int64_t row, int worker)
{
    (void)worker;
    const gathering *job = state;
    const rearrange_params *moves = &job->from->moves;
    const vxm_info *info = &job->from->sources[0]->info;
    const int64_t width = vxm_side(job->box, VXM_X), height = vxm_side(job->box, VXM_Y);
    const size_t bytes = (size_t)vxm_type_size(info->type);
    int64_t at[3] = {0, job->box->first[VXM_Y] + row % height, job->box->first[VXM_Z] + row / height};
    char *to = job->to + (size_t)(row * width) * bytes;
    for (at[VXM_X] = job->box->first[VXM_X]; at[VXM_X] < job->box->end[VXM_X]; at[VXM_X]++, to += bytes) {
        int64_t index = 0;
        bool inside = true;
        for (int axis = VXM_Z; axis >= VXM_X; axis--) {
            const int place = vxm_border(moves->offset[axis] + moves->sign[axis] * (int)at[moves->axis[axis]],
                                         (int)info->size[axis], moves->border);
            inside &= place >= 0;
            index = index * vxm_side(&job->read, axis) + place - job->read.first[axis];
        }
        if (!inside)
            memset(to, 0, bytes);
        else if (bytes == sizeof(uint64_t))
            memcpy(to, job->values + index * (int64_t)sizeof(uint64_t), sizeof(uint64_t));
        else
            memcpy(to, job->values + (size_t)index * bytes, bytes);
    }
    return VXM_OK;
}

static vxm_status read_moved(vxm_owner *owner, const view *v, const vxm_box *box, void *to)
{
    const vxm_node *source = v->sources[0];
    gathering job = {v, box, vxm_rearranged_from(&v->moves, source->info.size, box), .to = to};
    char *values;
    for (int axis = 0; axis < 3; axis++) {
        job.read.first[axis] = VXM_MIN(VXM_MAX(job.read.first[axis], 0), source->info.size[axis] - 1);
        job.read.end[axis] = VXM_MAX(VXM_MIN(job.read.end[axis], source->info.size[axis]), job.read.first[axis] + 1);
    }
    VXM_NEW(owner, values, vxm_box_voxels(&job.read) * vxm_type_size(source->info.type));
    VXM_TRY(vxm_store_read(v->runtime, &source->source, &job.read, values));
    job.values = values;
    return vxm_parallel(v->runtime, vxm_side(box, VXM_Y) * vxm_side(box, VXM_Z), gather_row, &job);
}

static vxm_status read_joined(vxm_owner *owner, const view *v, int index, const vxm_box *box, void *to)
{
    const vxm_node *source = v->sources[index];
    const vxm_type type = v->reader.info.type;
    vxm_box part = *box;
    char *values, *widened;
    part.first[v->axis] = VXM_MAX(box->first[v->axis], v->start[index]);
    part.end[v->axis] = VXM_MIN(box->end[v->axis], v->start[index + 1]);
    if (part.first[v->axis] >= part.end[v->axis])
        return VXM_OK;
    int64_t back[VXM_AXES] = {0};
    for (int axis = VXM_C; axis <= VXM_T; axis++)
        back[axis] = source->info.size[axis] == 1 ? -part.first[axis] : 0;
    back[v->axis] = -v->start[index];
    const vxm_box own = vxm_box_shift(&part, back);
    const int64_t count = vxm_box_voxels(&own);
    VXM_NEW(owner, values, count * vxm_type_size(source->source.type));
    VXM_TRY(vxm_store_read(v->runtime, &source->source, &own, values));
    widened = values;
    if (source->source.type != type) {
        VXM_NEW(owner, widened, count * vxm_type_size(type));
        VXM_TRY(vxm_convert(v->runtime, count, source->source.type, values, type, widened, &(vxm_losses){0}));
    }
    return vxm_box_copy(v->runtime, &part, vxm_type_size(type), widened, &part, to, box);
}

static vxm_status read_renamed(const view *v, const vxm_box *box, char *to)
{
    const int64_t bytes = vxm_side(box, VXM_X) * vxm_side(box, VXM_Y) * vxm_type_size(v->reader.info.type);
    for (int64_t z = box->first[VXM_Z]; z < box->end[VXM_Z]; z++, to += bytes) {
        vxm_box plane = *box;
        for (int axis = VXM_Z; axis < VXM_AXES; axis++) {
            plane.first[v->from[axis]] = axis == VXM_Z ? z : box->first[axis];
            plane.end[v->from[axis]] = plane.first[v->from[axis]] + 1;
        }
        VXM_TRY(vxm_store_read(v->runtime, &v->sources[0]->source, &plane, to));
    }
    return VXM_OK;
}

static vxm_status read_view(vxm_reader *reader, const vxm_box *box, void *to)
{
    const view *v = reader->state;
    vxm_status status = VXM_OK;
    if (v->renames)
        return read_renamed(v, box, to);
    for (int i = 0; i < v->count && status == VXM_OK; i++) {
        vxm_owner owner = {.runtime = v->runtime};
        status = v->count == 1 ? read_moved(&owner, v, box, to) : read_joined(&owner, v, i, box, to);
        vxm_empty(&owner);
    }
    return status;
}

/* A stream that is read in another order than its own is decoded anew for each box, as if it were one chunk. */
static void add_access(view *v, const vxm_node *source)
{
    const rearrange_params *moves = &v->moves;
    const vxm_access *own = &source->source.access;
    vxm_access *all = &v->reader.access;
    const bool in_order = moves->axis[VXM_Y] == VXM_Y && moves->axis[VXM_Z] == VXM_Z && moves->sign[VXM_Y] > 0 &&
                          moves->sign[VXM_Z] > 0 &&
                          (moves->border == VXM_BORDER_ZERO || moves->border == VXM_BORDER_NEAREST);
    for (int axis = 0; axis < 3; axis++) {
        const int64_t chunk = own->sequential && !in_order ? source->info.size[axis] : own->chunk[axis];
        all->chunk[moves->axis[axis]] = VXM_MAX(all->chunk[moves->axis[axis]], chunk);
    }
    all->by_rows |= own->by_rows;
    all->sequential |= own->sequential && in_order;
    all->seconds_per_byte = VXM_MAX(all->seconds_per_byte, own->seconds_per_byte);
    all->workspace_bytes += own->workspace_bytes;
    all->box_copies = VXM_MAX(all->box_copies, own->box_copies + (v->count > 1 ? 2 : 1));
}

/* A job watches and verifies the sources behind a view, so each of them joins its list. */
static vxm_status add_view(vxm_graph *graph, view *v, vxm_node *const *sources, const vxm_info *info, vxm_node **result)
{
    vxm_node *viewed = NULL;
    v->runtime = graph->runtime;
    v->reader = (vxm_reader){*info, vxm_node_origin(sources[0]), "", .read = read_view, .state = v};
    for (int i = 0; i < v->count; i++) {
        v->sources[i] = sources[i];
        add_access(v, sources[i]);
        for (vxm_node *read = sources[i], *copy; read; read = read->viewed, viewed = copy) {
            VXM_TRY(vxm_add_part(graph, read, (int64_t[VXM_AXES]){0}, &read->info, &copy));
            copy->viewed = viewed;
        }
    }
    const vxm_store store = vxm_store_of_reader(&v->reader);
    VXM_TRY(vxm_add_source(graph, info, &store, result));
    (*result)->viewed = viewed;
    return VXM_OK;
}

vxm_status vxm_rearrange_source(vxm_graph *graph, vxm_node *source, const rearrange_params *moves, const vxm_info *info,
                                vxm_node **result)
{
    view *v;
    VXM_NEW(&graph->owner, v, 1);
    *v = (view){.count = 1, .moves = *moves};
    return add_view(graph, v, &source, info, result);
}

vxm_status vxm_join_sources(vxm_graph *graph, vxm_node *const *sources, int count, int axis, const vxm_info *info,
                            vxm_node **result)
{
    view *v;
    VXM_NEW(&graph->owner, v, 1);
    *v = (view){.count = count, .moves = VXM_IN_PLACE, .axis = axis};
    for (int i = 0; i < count; i++)
        v->start[i + 1] = v->start[i] + sources[i]->info.size[axis];
    return add_view(graph, v, sources, info, result);
}

vxm_status vxm_rename_axes(vxm_graph *graph, vxm_node *source, const int from[VXM_AXES], vxm_node **result)
{
    vxm_info info = {.type = source->source.type, .kind = source->info.kind};
    view *v;
    VXM_NEW(&graph->owner, v, 1);
    *v = (view){.count = 1, .moves = VXM_IN_PLACE, .renames = true};
    for (int axis = 0; axis < VXM_AXES; axis++)
        info.size[axis] = source->info.size[v->from[axis] = from[axis]];
    return add_view(graph, v, &source, &info, result);
}
