/* The host's side of packing. It lists the bricks of a box, as many at a time as the arena's buffers take, and launches
 * once for each slab that holds any. Those off the device go through the transfer buffer, which counts as one more. */
#include "engine/storage/packed.h"

#include "base/info.h"
#include "base/pool.h"
#include "engine/storage/bricks.cl"

enum { WORD = sizeof(uint32_t), SEGMENT_COST = 400, COPIED_TOGETHER = 16 };

VXM_DECLARE_KERNEL(bricks);
static const vxm_kernel kernel = {VXM_KERNEL(bricks, bricks_params)};

struct vxm_packed {
    vxm_arena *arena;
    vxm_box box;
    int64_t count[3]; /* of the bricks of a frame, along each axis */
    vxm_page_range *bricks;
    vxm_page_range rest; /* of the page that it is filling */
};

typedef struct vxm_brick_visit {
    brick_entry entry;
    vxm_page_range *brick;
    int slab;
} brick_visit;

/* Packing or unpacking one box. */
typedef struct brick_walk {
    vxm_packed *volume;
    vxm_arena *arena;
    vxm_launch launch;
    bricks_params params;
    vxm_page_range *frame;           /* its first brick */
    int64_t first[3], end[3], at[3]; /* in bricks */
    brick_visit *visits;
    int count;
    int64_t transfer_words;
} brick_walk;

int64_t vxm_brick_side(int axis)
{
    return axis == VXM_Z ? BRICK_DEPTH : BRICK_SIDE;
}

bool vxm_suits_bricks(const vxm_box *box)
{
    return vxm_side(box, VXM_X) >= BRICK_SIDE && vxm_side(box, VXM_Y) >= BRICK_SIDE;
}

static int64_t brick_count(const vxm_box *box)
{
    return vxm_box_pieces(box, (int64_t[]){BRICK_SIDE, BRICK_SIDE, BRICK_DEPTH, 1, 1});
}

/* A segment has a descriptor and a least value at most. The smallest pages may be left a quarter empty. */
int64_t vxm_most_packed_bytes(const vxm_box *box, vxm_type type)
{
    const int64_t segments = brick_count(box) * BRICK_SIDE * VXM_MIN(vxm_side(box, VXM_Z), BRICK_DEPTH);
    return segments * (BRICK_SIDE * vxm_type_size(type) + 2 * WORD) / 3 * 4 + VXM_LEAST_PAGE_BYTES;
}

int64_t vxm_brick_index_bytes(const vxm_box *box)
{
    return brick_count(box) * (int64_t)sizeof(vxm_page_range);
}

static int list_room(const vxm_arena_layout *layout)
{
    return (int)(layout->list_bytes / (int64_t)sizeof(brick_entry));
}

int64_t vxm_packing_host_bytes(const vxm_arena_layout *layout)
{
    return layout->transfer_bytes + layout->list_bytes + list_room(layout) * (int64_t)sizeof(brick_visit);
}

static void release(void *object)
{
    vxm_packed *volume = object;
    for (int64_t i = 0, count = brick_count(&volume->box); i < count; i++)
        vxm_arena_give_back(volume->arena, &volume->bricks[i]);
    vxm_arena_give_back(volume->arena, &volume->rest);
}

vxm_status vxm_packed_create(vxm_owner *owner, vxm_arena *arena, const vxm_box *box, vxm_packed **volume)
{
    vxm_packed *made;
    VXM_NEW(owner, made, 1);
    *made = (vxm_packed){arena, .box = *box};
    for (int axis = 0; axis < 3; axis++)
        made->count[axis] = vxm_divide_up(vxm_side(box, axis), vxm_brick_side(axis));
    VXM_NEW(owner, made->bricks, brick_count(box));
    *volume = made;
    return vxm_defer(owner, release, made);
}

static vxm_status begin_walk(vxm_packed *volume, const vxm_box *box, brick_walk *walk)
{
    vxm_arena *arena = volume->arena;
    const vxm_box *all = &volume->box;
    const int64_t frame =
        (box->first[VXM_T] - all->first[VXM_T]) * vxm_side(all, VXM_C) + box->first[VXM_C] - all->first[VXM_C];
    VXM_TRY(vxm_arena_buffer(arena, VXM_DEVICE_MEMORY, arena->layout.list_bytes, &arena->list));
    VXM_TRY(vxm_arena_buffer(arena, VXM_STAGING_MEMORY, arena->layout.list_bytes, &arena->staged_list));
    if (!arena->visits)
        VXM_NEW(&arena->owner, arena->visits, list_room(&arena->layout));
    *walk = (brick_walk){volume,
                         arena,
                         {&kernel, &walk->params, .partial = arena->list, .cost = SEGMENT_COST},
                         {.along_x = arena->device->info.class >= VXM_NATIVE_CPU,
                          .depth = (int32_t)VXM_MIN(vxm_side(all, VXM_Z), BRICK_DEPTH)},
                         volume->bricks + frame * volume->count[0] * volume->count[1] * volume->count[2],
                         .visits = arena->visits};
    for (int axis = 0; axis < 3; axis++) {
        walk->params.first[axis] = (int32_t)box->first[axis];
        walk->params.end[axis] = (int32_t)box->end[axis];
        walk->at[axis] = walk->first[axis] = (box->first[axis] - all->first[axis]) / vxm_brick_side(axis);
        walk->end[axis] = vxm_divide_up(box->end[axis] - all->first[axis], vxm_brick_side(axis));
    }
    return VXM_OK;
}

/* Lists the next bricks; false if there are no more. */
static bool list_bricks(brick_walk *walk)
{
    const vxm_packed *volume = walk->volume;
    const int room = list_room(&walk->arena->layout);
    int64_t *at = walk->at;
    for (walk->count = 0; walk->count < room && at[VXM_Z] < walk->end[VXM_Z];) {
        const int along = (int)VXM_MIN(walk->end[VXM_X] - at[VXM_X], room - walk->count);
        brick_visit visit = {.brick = walk->frame + (at[2] * volume->count[1] + at[1]) * volume->count[0] + at[0]};
        for (int axis = 0; axis < 3; axis++)
            visit.entry.corner[axis] = (int32_t)(volume->box.first[axis] + at[axis] * vxm_brick_side(axis));
        for (int i = 0; i < along; i++, visit.brick++, visit.entry.corner[VXM_X] += BRICK_SIDE)
            walk->visits[walk->count++] = visit;
        at[VXM_X] += along;
        for (int axis = VXM_X; axis < VXM_Z && at[axis] == walk->end[axis]; axis++) {
            at[axis] = walk->first[axis];
            at[axis + 1]++;
        }
    }
    return walk->count > 0;
}

static vxm_status transfer(vxm_arena *arena, const vxm_buffer *buffer, const vxm_buffer *staged, int64_t offset,
                           int64_t bytes, bool up)
{
    char *host = (char *)staged->data + offset;
    *(up ? &arena->uploaded_bytes : &arena->downloaded_bytes) += bytes;
    return up ? vxm_upload_in_order(buffer, offset, host, bytes) : vxm_download_in_order(buffer, offset, host, bytes);
}

static vxm_status launch(brick_walk *walk, int phase, int first, int count)
{
    vxm_window *items = &walk->launch.tile.out;
    walk->params.phase = phase;
    walk->params.first_entry = first;
    items->first[0] = items->first[1] = items->first[2] = 0;
    items->end[0] = BRICK_SIDE * walk->params.depth;
    items->end[1] = count;
    items->end[2] = 1;
    return vxm_device_launch(walk->arena->device, &walk->launch);
}

/* Says where the words of each visit from `first` on are, as far as the transfer buffer has room. Returns their end. An
 * empty brick needs no packing, and is unpacked with whichever slab came before it. */
static int locate(brick_walk *walk, int first, bool unpacking)
{
    const vxm_arena *arena = walk->arena;
    int end = first, page = -1, slab = 0;
    uint32_t page_start = 0;
    for (walk->transfer_words = 0; end < walk->count; end++) {
        brick_visit *visit = &walk->visits[end];
        const vxm_page_range brick = *visit->brick;
        if (brick.words && brick.page != page) {
            page = brick.page;
            slab = vxm_arena_slab(arena, page);
            page_start = vxm_arena_start(arena, &(vxm_page_range){.page = page});
        }
        visit->slab = brick.words || unpacking ? slab : -1;
        visit->entry.start = brick.words ? page_start + (uint32_t)brick.offset : BRICK_EMPTY;
        if (!brick.words || slab < arena->layout.device_slabs)
            continue;
        if ((walk->transfer_words + brick.words) * WORD > arena->layout.transfer_bytes)
            break;
        visit->entry.start = (uint32_t)walk->transfer_words;
        walk->transfer_words += brick.words;
    }
    return end;
}

/* The host copies the words of some visits, while others cross the bus. */
typedef struct copying {
    vxm_arena *arena;
    const brick_visit *visits;
    int count;
    bool reading;
    int64_t first_word, words; /* that cross */
} copying;

/* Bricks that follow each other in a page are copied as one. */
static vxm_status copy_some(const copying *copy, int64_t index)
{
    const brick_visit *visit = copy->visits + index * COPIED_TOGETHER;
    const brick_visit *end = copy->visits + VXM_MIN((index + 1) * COPIED_TOGETHER, copy->count);
    while (visit < end) {
        if (visit->slab != copy->arena->layout.device_slabs || visit->brick->words == 0) {
            visit++;
            continue;
        }
        uint32_t *words = (uint32_t *)copy->arena->staged->data + visit->entry.start;
        vxm_page_range run = *visit->brick;
        for (visit++; visit < end && (visit->brick->words == 0 || (visit->brick->page == run.page &&
                                                                   visit->brick->offset == run.offset + run.words));
             visit++)
            run.words += visit->brick->words;
        VXM_TRY(vxm_arena_copy(copy->arena, &run, words, copy->reading));
    }
    return VXM_OK;
}

static vxm_status cross_or_copy(void *state, int64_t index, int worker)
{
    (void)worker;
    const copying *copy = state;
    vxm_arena *arena = copy->arena;
    if (index > 0)
        return copy_some(copy, index - 1);
    return copy->words ? transfer(arena, arena->transfer, arena->staged, copy->first_word * WORD, copy->words * WORD,
                                  copy->reading)
                       : VXM_OK;
}

/* Between the transfer buffer and the pages off the device. It goes in parts, so that the bus and the host overlap. */
static vxm_status move_words(const brick_walk *walk, int first, int end, bool up)
{
    enum { MOST_PARTS = 4, LEAST_PART_WORDS = 1 << 19 };
    const int parts = (int)VXM_MIN(vxm_divide_up(walk->transfer_words, LEAST_PART_WORDS), MOST_PARTS);
    int visits[MOST_PARTS + 1] = {first};
    int64_t words[MOST_PARTS + 1] = {0};
    for (int part = 1; part <= parts; part++) {
        visits[part] = visits[part - 1];
        words[part] = words[part - 1];
        for (; visits[part] < end && words[part] < walk->transfer_words * part / parts; visits[part]++) {
            const brick_visit *visit = &walk->visits[visits[part]];
            words[part] += visit->slab == walk->arena->layout.device_slabs ? visit->brick->words : 0;
        }
    }
    for (int step = 0; step <= parts; step++) {
        const int copied = step - !up, crossing = step - up;
        copying copy = {walk->arena, .reading = up};
        if (copied >= 0 && copied < parts) {
            copy.visits = walk->visits + visits[copied];
            copy.count = visits[copied + 1] - visits[copied];
        }
        if (crossing >= 0 && crossing < parts) {
            copy.first_word = words[crossing];
            copy.words = words[crossing + 1] - words[crossing];
        }
        VXM_TRY(vxm_parallel(walk->arena->owner.runtime, 1 + vxm_divide_up(copy.count, COPIED_TOGETHER), cross_or_copy,
                             &copy));
    }
    return VXM_OK;
}

/* A counting sort puts the list in the order of the slabs. */
static vxm_status launch_by_slab(brick_walk *walk, const brick_visit *visits, int count, int phase)
{
    vxm_arena *arena = walk->arena;
    const int off_device = (int)arena->layout.device_slabs;
    brick_entry *list = arena->staged_list->data;
    int ends[VXM_MOST_DEVICE_SLABS + 2] = {0};
    for (int i = 0; i < count; i++)
        ends[visits[i].slab + 1] += visits[i].slab >= 0;
    for (int slab = 0; slab <= off_device; slab++)
        ends[slab + 1] += ends[slab];
    for (int i = 0; i < count; i++) {
        if (visits[i].slab >= 0)
            list[ends[visits[i].slab]++] = visits[i].entry;
    }
    VXM_TRY(transfer(arena, arena->list, arena->staged_list, 0, ends[off_device] * (int64_t)sizeof *list, true));
    for (int slab = 0, first = 0; slab <= off_device; first = ends[slab++]) {
        const vxm_buffer *words = slab == off_device ? arena->transfer : arena->slabs ? arena->slabs[slab] : NULL;
        *(phase == BRICKS_UNPACK ? &walk->launch.in[0] : &walk->launch.out) = words;
        if (ends[slab] > first)
            VXM_TRY(launch(walk, phase, first, ends[slab] - first));
    }
    return VXM_OK;
}

static vxm_status run_listed(brick_walk *walk, int phase)
{
    vxm_arena *arena = walk->arena;
    for (int first = 0, end; first < walk->count; first = end) {
        end = locate(walk, first, phase == BRICKS_UNPACK);
        if (walk->transfer_words) {
            VXM_TRY(vxm_arena_buffer(arena, VXM_DEVICE_MEMORY, arena->layout.transfer_bytes, &arena->transfer));
            VXM_TRY(vxm_arena_buffer(arena, VXM_STAGING_MEMORY, arena->layout.transfer_bytes, &arena->staged));
        }
        if (walk->transfer_words && phase == BRICKS_UNPACK)
            VXM_TRY(move_words(walk, first, end, true));
        VXM_TRY(launch_by_slab(walk, walk->visits + first, end - first, phase));
        if (walk->transfer_words && phase == BRICKS_PACK)
            VXM_TRY(move_words(walk, first, end, false));
    }
    return VXM_OK;
}

/* Gives each listed brick the room that its new values need. */
static vxm_status make_room(brick_walk *walk)
{
    vxm_arena *arena = walk->arena;
    brick_entry *list = arena->staged_list->data;
    const int64_t bytes = walk->count * (int64_t)sizeof *list;
    for (int i = 0; i < walk->count; i++) {
        list[i] = walk->visits[i].entry;
        vxm_arena_give_back(arena, walk->visits[i].brick);
    }
    VXM_TRY(transfer(arena, arena->list, arena->staged_list, 0, bytes, true));
    VXM_TRY(launch(walk, BRICKS_MEASURE, 0, walk->count));
    VXM_TRY(transfer(arena, arena->list, arena->staged_list, 0, bytes, false));
    for (int i = 0; i < walk->count; i++) {
        const int words = BRICK_SIDE * walk->params.depth + (int)(list[i].used % BRICK_OCCUPIED);
        if (list[i].used >= BRICK_OCCUPIED)
            VXM_TRY(vxm_arena_take(arena, &walk->volume->rest, words, walk->visits[i].brick));
    }
    return VXM_OK;
}

vxm_status vxm_pack_box(vxm_packed *volume, const vxm_box *box, const vxm_buffer *from, const vxm_window *window)
{
    brick_walk walk;
    VXM_TRY(begin_walk(volume, box, &walk));
    walk.launch.in[0] = from;
    walk.launch.tile.in[0] = *window;
    while (list_bricks(&walk)) {
        VXM_TRY(make_room(&walk));
        VXM_TRY(run_listed(&walk, BRICKS_PACK));
    }
    return VXM_OK;
}

vxm_status vxm_unpack_box(vxm_packed *volume, const vxm_box *box, const vxm_buffer *to, const vxm_window *window)
{
    brick_walk walk;
    VXM_TRY(begin_walk(volume, box, &walk));
    walk.launch.out = to;
    walk.launch.tile.out = *window;
    while (list_bricks(&walk))
        VXM_TRY(run_listed(&walk, BRICKS_UNPACK));
    return VXM_OK;
}
