/* Gathering the support's voxels from the subjects' frames, several subjects at a time. */
#include "ops/stats/inference/subjects.h"

#include "base/pool.h"
#include "engine/graph/cast.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_VOXELS = 1 << 16, MOST_PIECE_VOXELS = 1 << 24 };

typedef struct subject {
    const vxm_store *store;
    int64_t channel, time;
    bool starts_source, ends_source;
} subject;

typedef struct gathering {
    vxm_reader reader;
    vxm_runtime *runtime;
    const vxm_support *support;
    subject *subjects;
    int lanes;
    bool by_planes;       /* some chunks span several */
    int64_t piece_voxels; /* the most that one read takes */
    int64_t piece_bytes;

    /* The current read. */
    const vxm_box *box;
    char *to, *pieces;
} gathering;

/* The first of the support's voxels from `first` to `end` that lies at `place` or later. */
static int64_t first_from(const vxm_support *support, int64_t first, int64_t end, int64_t place)
{
    while (first < end) {
        const int64_t middle = first + (end - first) / 2;
        if (support->voxels[middle] < place)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* A box of consecutive voxels of the grid around the support's from `first` on. Returns where those end. */
static int64_t next_piece(const gathering *all, int64_t first, vxm_box *box)
{
    const int64_t *size = all->support->size;
    const int64_t strides[] = {1, size[0], size[0] * size[1], size[0] * size[1] * size[2]};
    const int64_t start = all->support->voxels[first];
    int axis = all->by_planes ? VXM_Z : VXM_Y;
    while (axis > VXM_X && strides[axis] > all->piece_voxels)
        axis--;
    const int64_t within = start % strides[axis + 1];
    const int64_t span = all->piece_voxels / strides[axis] * strides[axis];
    const int64_t limit = start - within + VXM_MIN(within / span * span + span, strides[axis + 1]);
    const int64_t end = first_from(all->support, first, all->box->end[VXM_X], limit);
    const int64_t last = all->support->voxels[end - 1];
    bool whole = false;
    for (axis = VXM_Z; axis >= VXM_X; axis--) {
        box->first[axis] = whole ? 0 : start / strides[axis] % size[axis];
        box->end[axis] = whole ? size[axis] : last / strides[axis] % size[axis] + 1;
        whole |= vxm_side(box, axis) > 1;
    }
    return end;
}

/* Picks the support's voxels from a piece that starts at `origin`. */
static void pick(const uint32_t *voxels, int64_t count, int64_t origin, vxm_type from_type, const char *from,
                 vxm_type to_type, void *to)
{
#define PICK(bytes)                                                                                                    \
    for (int64_t i = 0; i < count; i++)                                                                                \
    memcpy((char *)to + i * (bytes), from + (voxels[i] - origin) * (bytes), bytes)
    const int bytes = vxm_type_size(from_type);
    if (from_type != to_type) {
        for (int64_t i = 0; i < count; i++)
            vxm_to_doubles(1, from_type, from + (voxels[i] - origin) * bytes, (double *)to + i);
    } else if (bytes == 1) {
        PICK(1);
    } else if (bytes == 2) {
        PICK(2);
    } else if (bytes == 4) {
        PICK(4);
    } else {
        PICK(8);
    }
}

static vxm_status gather_one(const gathering *all, int64_t y, char *piece)
{
    const subject *own = &all->subjects[y];
    const vxm_box *wanted = all->box;
    const vxm_type type = all->reader.info.type;
    const int64_t *size = all->support->size;
    const int bytes = vxm_type_size(type);
    char *to = all->to + (y - wanted->first[VXM_Y]) * vxm_side(wanted, VXM_X) * bytes;
    vxm_box box = {{0, 0, 0, own->channel, own->time}, {0, 0, 0, own->channel + 1, own->time + 1}};
    for (int64_t first = wanted->first[VXM_X], end; first < wanted->end[VXM_X]; first = end) {
        end = next_piece(all, first, &box);
        const bool as_it_is = own->store->type == type && vxm_box_voxels(&box) == end - first;
        VXM_TRY(vxm_check_cancelled(all->runtime));
        VXM_TRY(vxm_store_read(all->runtime, own->store, &box, as_it_is ? to : piece));
        if (!as_it_is)
            pick(all->support->voxels + first, end - first,
                 box.first[VXM_X] + size[0] * (box.first[VXM_Y] + size[1] * box.first[VXM_Z]), own->store->type, piece,
                 type, to);
        to += (end - first) * bytes;
    }
    vxm_reader *reader = own->store->reader;
    const bool finished = own->ends_source && wanted->end[VXM_X] == all->support->count;
    return finished && reader && reader->verify && !reader->access.concurrent ? reader->verify(reader) : VXM_OK;
}

static bool reads_serially(const vxm_store *store)
{
    return store->reader && !store->access.concurrent;
}

/* Where a source allows one thread only, its first subject's task does them all. */
static vxm_status gather_task(void *state, int64_t index, int lane)
{
    const gathering *all = state;
    int64_t y = all->box->first[VXM_Y] + index;
    const bool serial = reads_serially(all->subjects[y].store);
    if (serial && index > 0 && !all->subjects[y].starts_source)
        return VXM_OK;
    do
        VXM_TRY(gather_one(all, y++, all->pieces + lane * all->piece_bytes));
    while (serial && y < all->box->end[VXM_Y] && !all->subjects[y].starts_source);
    return VXM_OK;
}

static vxm_status read_gathered(vxm_reader *reader, const vxm_box *box, void *to)
{
    gathering *all = reader->state;
    vxm_owner owner = {.runtime = all->runtime};
    VXM_NEW(&owner, all->pieces, all->lanes * all->piece_bytes);
    all->box = box;
    all->to = to;
    const vxm_status status = vxm_parallel_lanes(all->runtime, all->lanes, vxm_side(box, VXM_Y), gather_task, all);
    vxm_empty(&owner);
    return status;
}

/* A computed volume is kept where the host can read it. */
static vxm_status store_of(vxm_graph *graph, vxm_multi_stage *job, vxm_node *source, const vxm_store **store)
{
    vxm_node *copy;
    *store = &source->source;
    if (vxm_is_source(source))
        return VXM_OK;
    VXM_TRY(vxm_add_copy(graph, source, &source->info, &copy));
    VXM_TRY(vxm_stage_keep(job, copy, VXM_IN_RAM));
    *store = vxm_values_of(copy);
    return VXM_OK;
}

static vxm_status list_subjects(vxm_graph *graph, vxm_multi_stage *job, const vxm_study *study, gathering *all)
{
    VXM_NEW(&graph->owner, all->subjects, vxm_study_volumes(study));
    subject *next = all->subjects;
    for (int i = 0; i < study->source_count + study->further_count; i++) {
        const vxm_info *info = &study->sources[i]->info;
        const int64_t frames = vxm_info_frames(info);
        const vxm_store *store;
        VXM_TRY(store_of(graph, job, study->sources[i], &store));
        for (int64_t frame = 0; frame < frames; frame++)
            *next++ =
                (subject){store, frame % info->size[VXM_C], frame / info->size[VXM_C], frame == 0, frame == frames - 1};
    }
    return VXM_OK;
}

static int by_address(const void *a, const void *b)
{
    const uintptr_t one = *(const uintptr_t *)a, other = *(const uintptr_t *)b;
    return (one > other) - (one < other);
}

/* How many threads could read at once: one only, if two sources are parts of a file that allows no more. */
static vxm_status count_lanes(vxm_owner *owner, const gathering *all, int subjects, int *lanes)
{
    uintptr_t *readers;
    size_t count = 0;
    VXM_NEW(owner, readers, subjects);
    *lanes = 0;
    for (const subject *own = all->subjects; own < all->subjects + subjects; own++) {
        *lanes += own->starts_source || !reads_serially(own->store);
        if (own->starts_source && reads_serially(own->store))
            readers[count++] = (uintptr_t)own->store->reader;
    }
    qsort(readers, count, sizeof *readers, by_address);
    for (size_t i = 1; i < count; i++)
        *lanes = readers[i] == readers[i - 1] ? 1 : *lanes;
    return VXM_OK;
}

/* Sizes the pieces and the lanes within a format's share of the budget, and tells the planner what reading costs. */
static void describe(gathering *all, int subjects, int64_t room)
{
    const int64_t plane = all->support->size[0] * all->support->size[1];
    vxm_access *access = &all->reader.access;
    int64_t depth = 1, held = 0, voxel_bytes = 1, copies = 0;
    for (const subject *own = all->subjects; own < all->subjects + subjects; own++) {
        const vxm_access *its = &own->store->access;
        if (own->store->type != all->reader.info.type)
            all->reader.info.type = VXM_FLOAT64;
        depth = VXM_MAX(depth, its->chunk[VXM_Z]);
        held = VXM_MAX(held, its->workspace_bytes);
        copies = VXM_MAX(copies, its->box_copies);
        voxel_bytes = VXM_MAX(voxel_bytes, vxm_type_size(own->store->type));
        access->seconds_per_byte = VXM_MAX(access->seconds_per_byte, its->seconds_per_byte);
        access->sequential |= its->sequential || its->seconds_per_byte > 0 || its->chunk[VXM_Z] > 1;
    }
    all->by_planes = depth > 1;
    const int64_t wanted = all->by_planes ? VXM_MIN(plane * depth, MOST_PIECE_VOXELS) : VXM_MIN(plane, PIECE_VOXELS);
    all->piece_voxels = VXM_MAX(VXM_MIN(wanted, room / (voxel_bytes * (1 + copies))), 1);
    all->piece_bytes = vxm_round_up(all->piece_voxels * voxel_bytes, 64);
    const int64_t each = held + all->piece_bytes * (1 + copies);
    all->lanes = (int)VXM_MAX(VXM_MIN(VXM_MIN(all->lanes, all->runtime->threads), room / each), 1);
    access->workspace_bytes = all->lanes * each;
    access->chunk[VXM_X] = access->chunk[VXM_Z] = 1;
    access->chunk[VXM_Y] = all->lanes; /* fewer subjects at a time take as long */
}

vxm_status vxm_add_gathered(vxm_graph *graph, vxm_multi_stage *job, const vxm_study *study, vxm_node **matrix)
{
    gathering *all;
    VXM_NEW(&graph->owner, all, 1);
    *all = (gathering){.runtime = graph->runtime, .support = &study->support};
    VXM_TRY(list_subjects(graph, job, study, all));
    VXM_TRY(count_lanes(&graph->owner, all, vxm_study_volumes(study), &all->lanes));
    all->reader = (vxm_reader){
        .info = {{study->support.count, vxm_study_volumes(study), 1, 1, 1}, .type = all->subjects->store->type},
        .name = vxm_node_origin(study->sources[0]),
        .read = read_gathered,
        .state = all};
    describe(all, vxm_study_volumes(study), vxm_engine_workspace_limit(graph->engine));
    const vxm_store store = vxm_store_of_reader(&all->reader);
    VXM_TRY(vxm_add_source(graph, &all->reader.info, &store, matrix));
    return store.access.sequential ? vxm_stage_keep(job, *matrix, VXM_IN_RAM) : VXM_OK;
}
