/* Reading, uploading, computing, downloading and writing one tile. */
#include "engine/exec/stages.h"
#include "engine/exec/reuse.h"

#include "base/os.h"
#include "engine/exec/spectrum.h"
#include "engine/share/contributions.h"
#include "engine/share/division.h"
#include "engine/storage/packed.h"

#include <string.h>

/* Whether the stages around the kernels take the step's values from its store, or to it. */
static bool is_moved(const vxm_step *step)
{
    return !step->in_place && !step->packed;
}

static bool step_has_stage(const vxm_pass *pass, const vxm_step *step, vxm_stage stage)
{
    const bool enters = step->from && is_moved(step);
    const bool leaves =
        (step->to && is_moved(step)) || step->direct || (step->work && step->work->reduce.partial_bytes);
    const bool has[VXM_STAGES] = {enters, enters && vxm_pass_transfers(pass), step->work || step->packed,
                                  leaves && vxm_pass_transfers(pass), leaves};
    return has[stage];
}

bool vxm_flow_has_stage(const vxm_flow *flow, vxm_stage stage)
{
    for (int i = 0; i < flow->pass->step_count; i++) {
        if (step_has_stage(flow->pass, &flow->pass->steps[i], stage))
            return true;
    }
    return false;
}

/* A result keeps its buffer through the parts of a tile. */
static int slot_of(const vxm_pass *pass, const vxm_step *step, int64_t number)
{
    return (int)((step->to ? number / pass->parts : number) % VXM_RING);
}

/* One step of one tile, in one stage. */
typedef struct duty {
    const vxm_flow *flow;
    vxm_runtime *runtime;
    const vxm_step *step;
    vxm_step_buffers *own;
    const vxm_box *regions, *region;
    const vxm_box *tile;
    int64_t number; /* of the tile and the part of the taps */
    int slot;
    int64_t voxels, bytes;
} duty;

static void *on_host(const duty *t, vxm_step_role staged, vxm_step_role working)
{
    return t->own->of[t->own->of[staged][0] ? staged : working][t->slot]->data;
}

/* Whether the step's values go straight between its store and the device. */
static bool skips_staging(const duty *t)
{
    const vxm_store *store = t->step->from ? t->step->from : t->step->to;
    return store && store->place == VXM_IN_RAM && store->buffer->pinned && vxm_box_frames(t->region) == 1;
}

static vxm_status move_box(const duty *t)
{
    const vxm_store *store = t->step->from ? t->step->from : t->step->to;
    const int64_t bytes = vxm_type_size(store->type), row = vxm_side(&store->box, VXM_X) * bytes;
    const vxm_host_box box = {
        (char *)store->buffer->data + vxm_box_offset(&store->box, t->region) * bytes,
        row,
        row * vxm_side(&store->box, VXM_Y),
        {vxm_side(t->region, VXM_X) * bytes, vxm_side(t->region, VXM_Y), vxm_side(t->region, VXM_Z)}};
    return vxm_move_box(t->own->of[VXM_WORKING][t->slot], &box, t->step->from);
}

/* Where each frame of a plain copy into RAM is one stretch there, it is read in its place. NULL otherwise. */
static void *destination_of(const duty *t)
{
    const vxm_store *from = t->step->from, *to = t->step->to;
    const vxm_type type = t->step->node->info.type;
    if (t->flow->pass->device || !from || !to || to->place != VXM_IN_RAM || from->type != type || to->type != type)
        return NULL;
    bool whole = true;
    const int axes = from->reader && vxm_side(t->region, VXM_T) == 1 ? 3 : VXM_AXES;
    for (int axis = 0; axis < axes; axis++) {
        if (!whole && vxm_side(t->region, axis) > 1)
            return NULL;
        whole = whole && vxm_side(t->region, axis) == vxm_side(&to->box, axis);
    }
    return (char *)to->buffer->data + vxm_box_offset(&to->box, t->region) * vxm_type_size(type);
}

static vxm_status read_step(const duty *t)
{
    if (skips_staging(t))
        return VXM_OK;
    void *destination = destination_of(t);
    const vxm_store *from = t->step->from, *to = t->step->to;
    if (destination && from->reader)
        return vxm_store_read_frames(from, t->region, destination, vxm_store_bytes(to) / vxm_box_frames(&to->box));
    if (destination)
        return vxm_store_read(t->runtime, from, t->region, destination);
    const vxm_type type = t->step->node->info.type;
    void *values = on_host(t, VXM_STAGED, VXM_WORKING);
    if (from->type == type)
        return vxm_store_read(t->runtime, from, t->region, values);
    vxm_losses losses = {0};
    void *stored = t->own->of[VXM_AS_STORED][0]->data;
    VXM_TRY(vxm_store_read(t->runtime, from, t->region, stored));
    VXM_TRY(vxm_convert(t->runtime, t->voxels, from->type, stored, type, values, &losses));
    if (losses.clipped)
        return VXM_FAIL(t->runtime, VXM_ERROR_INPUT,
                        "%s holds values as large as %g, or else below the range of %s, which operations work in. %s",
                        vxm_node_origin(t->step->node), losses.largest, vxm_type_names[type],
                        type == VXM_INT32 && losses.largest <= UINT32_MAX
                            ? "If they are labels, add --kind labels; if not, convert it with --type float32 first"
                            : "If they are not labels, convert it with --type float32 first");
    return VXM_OK;
}

static vxm_status upload_step(const duty *t)
{
    if (skips_staging(t))
        return move_box(t);
    return vxm_upload(t->own->of[VXM_WORKING][t->slot], 0, t->own->of[VXM_STAGED][t->slot]->data, t->bytes);
}

/* How kernels see `part` of a step's values, from its first frame on. */
static const vxm_buffer *window_of(const duty *t, int index, const vxm_box *part, vxm_window *window)
{
    const vxm_step *step = &t->flow->pass->steps[index];
    const vxm_store *store = step->from ? step->from : step->to;
    const vxm_box *held = step->in_place ? &store->box : &t->regions[index];
    const vxm_box corner = {.first = {0, 0, 0, part->first[VXM_C], part->first[VXM_T]}};
    *window = (vxm_window){.origin = vxm_box_offset(held, &corner),
                           .row = vxm_side(held, VXM_X),
                           .plane = vxm_side(held, VXM_X) * vxm_side(held, VXM_Y),
                           .time = vxm_box_voxels(held) / vxm_side(held, VXM_T),
                           .type = (int32_t)step->node->info.type};
    for (int axis = 0; axis < 3; axis++) {
        window->first[axis] = (int32_t)part->first[axis];
        window->end[axis] = (int32_t)part->end[axis];
        window->size[axis] = (int32_t)step->node->info.size[axis];
    }
    return step->in_place ? store->buffer
                          : t->flow->buffers[index].of[VXM_WORKING][slot_of(t->flow->pass, step, t->number)];
}

static int64_t frame_of(const vxm_node *node, const vxm_box *box)
{
    return box->first[VXM_T] * node->info.size[VXM_C] + box->first[VXM_C];
}

static vxm_status update_table(const duty *t, const vxm_box *part)
{
    const vxm_work *work = t->step->work;
    const int64_t frame = work->constants.fill ? frame_of(t->step->node, part) : 0;
    if (!work->constants.bytes || t->own->table_frame == frame)
        return VXM_OK;
    if (work->constants.fill) {
        VXM_TRY(vxm_device_finish(t->flow->device)); /* a launch may still be reading the last one */
        work->constants.fill(t->step->node, frame, t->own->table);
    }
    t->own->table_frame = frame;
    return vxm_upload(t->own->of[VXM_CONSTANTS][0], 0, work->constants.fill ? t->own->table : work->constants.data,
                      work->constants.bytes);
}

static vxm_status update_spectrum(const duty *t, vxm_tile_context *context)
{
    const int64_t part = t->number % t->flow->pass->parts;
    context->shape = vxm_step_shape(t->step);
    context->part = vxm_taps_part(t->step, part);
    context->first_part = part == 0;
    context->last_part = part == t->flow->pass->parts - 1;
    context->spectrum = t->own->of[VXM_SPECTRUM][0];
    if (t->own->spectrum_part == part)
        return VXM_OK;
    t->own->spectrum_part = part;
    return vxm_fill_spectrum(context);
}

static vxm_status hand_over(const duty *t, const vxm_launch *launch, const vxm_box *part)
{
    vxm_buffer *(*shared)[VXM_RING] = t->flow->buffers[0].of;
    const vxm_current_share *share = t->flow->engine->share;
    vxm_tile_context given = {.node = t->step->node,
                              .runtime = t->runtime,
                              .box = *part,
                              .frame = frame_of(t->step->node, part),
                              .on_gpu = vxm_pass_transfers(t->flow->pass),
                              .specialises = t->flow->pass->specialises && vxm_pass_transfers(t->flow->pass),
                              .mirror = shared[VXM_MIRROR][0] ? shared[VXM_MIRROR][0]->data : NULL,
                              .launch = *launch,
                              .root = t->flow->pass->stored,
                              .tile = *t->tile,
                              .share = share ? &share->box : NULL,
                              .device = t->flow->device,
                              .on_callers_thread = t->flow->on_callers_thread,
                              .workspace = shared[VXM_WORKSPACE][0]};
    given.launch.partial = given.workspace;
    if (t->step->work->taps)
        VXM_TRY(update_spectrum(t, &given));
    VXM_TRY(t->step->work->compute(&given));
    if (given.changed && share)
        share->contributions->note.changed |= !given.is_settled;
    else if (given.changed)
        t->flow->changed[t->number] |= given.is_settled ? VXM_TILE_CHANGED : VXM_TILE_UNSETTLED;
    return VXM_OK;
}

/* Gives a launch what a step needs of one of its inputs for a part of its region. */
static void bind_input(const duty *t, const vxm_step *step, int input, const vxm_box *part, vxm_launch *launch,
                       int slot)
{
    const vxm_box need = vxm_step_need(step, input, part, t->number % t->flow->pass->parts);
    launch->in[slot] = window_of(t, step->inputs[input], &need, &launch->tile.in[slot]);
}

/* The kernel takes the place of all steps that are fused into this one. It has the table of its base, if any. */
static vxm_status specialise_launch(const duty *t, const vxm_box *part, vxm_launch *launch)
{
    static const vxm_no_params no_params;
    const vxm_pass *pass = t->flow->pass;
    const vxm_specialised *own = t->own->specialised;
    launch->kernel = &own->kernel;
    launch->params = &no_params;
    launch->cost = own->cost;
    for (int slot = 0; slot < own->input_count; slot++)
        bind_input(t, &pass->steps[own->inputs[slot].step], own->inputs[slot].input, part, launch, slot);
    vxm_fill_constants(pass, (int)(t->step - pass->steps), frame_of(t->step->node, part), launch->tile.constants);
    if (own->base < 0)
        return VXM_OK;
    duty base = *t;
    base.step = &pass->steps[own->base];
    base.own = &t->flow->buffers[own->base];
    launch->params = base.step->work->params;
    launch->table = base.own->of[VXM_CONSTANTS][0];
    launch->tile.out.type = (int32_t)base.step->node->info.type;
    return update_table(&base, part);
}

static vxm_status run_kernels(const duty *t)
{
    const vxm_step *step = t->step;
    const vxm_work *work = step->work;
    vxm_launch launch = {work->kernel, work->params, .table = t->own->of[VXM_CONSTANTS][0],
                         .partial = t->own->of[VXM_PARTIAL][t->slot], .cost = work->cost};
    if (work->reduce.partial_bytes)
        VXM_TRY(vxm_upload(t->own->of[VXM_PARTIAL][t->slot], 0, t->own->zeros, work->reduce.partial_bytes));
    for (int64_t frame = 0; frame < vxm_box_frames(t->region); frame++) {
        const vxm_box part = vxm_box_frame(t->region, frame);
        launch.out = window_of(t, (int)(step - t->flow->pass->steps), &part, &launch.tile.out);
        VXM_TRY(t->own->specialised ? specialise_launch(t, &part, &launch) : update_table(t, &part));
        for (int input = 0; input < step->input_count && !t->own->specialised; input++)
            bind_input(t, step, input, &part, &launch, input);
        VXM_TRY(work->compute ? hand_over(t, &launch, &part) : vxm_device_launch(t->flow->device, &launch));
    }
    return VXM_OK;
}

static vxm_status compute_step(const duty *t)
{
    const vxm_step *step = t->step;
    if (step->work && step->fused_into < 0)
        VXM_TRY(run_kernels(t));
    for (int64_t frame = 0; frame < vxm_box_frames(t->region) && step->packed; frame++) {
        const vxm_box part = vxm_box_frame(t->region, frame);
        vxm_window window;
        const vxm_buffer *values = window_of(t, (int)(step - t->flow->pass->steps), &part, &window);
        VXM_TRY(step->from ? vxm_unpack_box(step->from->packed, &part, values, &window)
                           : vxm_pack_box(step->to->packed, &part, values, &window));
    }
    return VXM_OK;
}

static vxm_status download_step(const duty *t)
{
    vxm_buffer *(*of)[VXM_RING] = t->own->of;
    if (of[VXM_STAGED][0])
        VXM_TRY(skips_staging(t) ? move_box(t)
                                 : vxm_download(of[VXM_WORKING][t->slot], 0, of[VXM_STAGED][t->slot]->data, t->bytes));
    if (of[VXM_PARTIAL][0])
        VXM_TRY(vxm_download(of[VXM_PARTIAL][t->slot], 0, of[VXM_PARTIAL_STAGED][t->slot]->data,
                             t->step->work->reduce.partial_bytes));
    return VXM_OK;
}

static vxm_status store_values(const duty *t)
{
    const vxm_store *to = t->step->to;
    const vxm_type type = t->step->node->info.type;
    const void *values = on_host(t, VXM_STAGED, VXM_WORKING);
    if (to->type == type)
        return vxm_store_write(t->runtime, to, t->region, values);
    vxm_losses losses = {0};
    void *stored = t->own->of[VXM_AS_STORED][1]->data;
    VXM_TRY(vxm_convert(t->runtime, t->voxels, type, values, to->type, stored, &losses));
    VXM_TRY(vxm_store_write(t->runtime, to, t->region, stored));
    vxm_add_losses(&t->flow->pass->target->losses, &losses);
    return VXM_OK;
}

/* Tiles come in order, so the one that ends a frame, or a channel's series, completes its total. */
static vxm_status merge_partial(const duty *t)
{
    const vxm_node *node = t->step->node;
    const vxm_work *work = t->step->work;
    const vxm_current_share *share = t->flow->engine->share;
    char *total = t->own->totals + (work->schedule.series ? t->region->first[VXM_C] * work->reduce.total_bytes : 0);
    work->reduce.merge(node, on_host(t, VXM_PARTIAL_STAGED, VXM_PARTIAL), total);
    bool complete = work->reduce.finish && (!work->schedule.series || t->region->end[VXM_T] == node->info.size[VXM_T]);
    for (int axis = 0; axis < 3; axis++)
        complete = complete && t->region->end[axis] == (share ? share->box.end : node->info.size)[axis];
    if (!complete)
        return VXM_OK;
    const int64_t frame = work->schedule.series ? t->region->first[VXM_C] : frame_of(node, t->region);
    if (share) {
        const vxm_contribution entry = {frame, (int16_t)node->state->shared->number, true,
                                        (int32_t)work->reduce.total_bytes};
        VXM_TRY(vxm_add_contribution(share->contributions, entry, total));
    } else {
        VXM_TRY(work->reduce.finish(node, frame, total));
        vxm_remember_total(node, frame, total);
    }
    memset(total, 0, (size_t)work->reduce.total_bytes);
    return VXM_OK;
}

static vxm_status write_step(const duty *t)
{
    const vxm_store *from = t->step->from, *to = t->step->to;
    if (t->step->direct)
        return vxm_box_copy(t->runtime, t->region, vxm_type_size(to->type), from->buffer->data, &from->box,
                            to->buffer->data, &to->box);
    if (to && is_moved(t->step) && to->place != VXM_TO_VISITOR && !skips_staging(t) && !destination_of(t))
        VXM_TRY(store_values(t));
    return t->step->work && t->step->work->reduce.partial_bytes ? merge_partial(t) : VXM_OK;
}

static vxm_status visit_tile(const vxm_flow *flow, const vxm_box *tile, int slot)
{
    const vxm_target *target = flow->pass->target;
    const void *values[VXM_MAX_ROOTS] = {0};
    for (int i = 0; i < flow->pass->step_count; i++) {
        const duty t = {.own = &flow->buffers[i], .slot = slot};
        if (flow->pass->steps[i].to)
            values[flow->pass->steps[i].to - target->stores] = on_host(&t, VXM_STAGED, VXM_WORKING);
    }
    return target->visitor->visit(target->visitor->state, tile, values);
}

vxm_status vxm_flow_run_stage(const vxm_flow *flow, vxm_stage stage, const vxm_box *tile, int64_t number)
{
    static vxm_status (*const actions[VXM_STAGES])(const duty *) = {read_step, upload_step, compute_step, download_step,
                                                                    write_step};
    const vxm_pass *pass = flow->pass;
    vxm_record *record = &flow->engine->record;
    vxm_box *regions = flow->regions[stage];
    const double start = vxm_os_seconds();
    const int64_t part = number % pass->parts;
    vxm_status status = VXM_OK;
    if (stage > VXM_COMPUTE && part < pass->parts - 1)
        return VXM_OK;
    vxm_pass_regions(pass, tile, part, regions);
    for (int i = 0; i < pass->step_count && status == VXM_OK; i++) {
        const vxm_step *step = &pass->steps[i];
        if (!step_has_stage(pass, step, stage))
            continue;
        const int64_t voxels = vxm_box_voxels(&regions[i]);
        const duty t = {flow,
                        &flow->engine->runtime,
                        step,
                        &flow->buffers[i],
                        regions,
                        &regions[i],
                        tile,
                        number,
                        .slot = slot_of(pass, step, number),
                        .voxels = voxels,
                        .bytes = voxels * vxm_type_size(step->node->info.type)};
        if (voxels > step->voxels)
            status = VXM_FAIL(t.runtime, VXM_ERROR_SPACE, "a tile outgrew its plan; this is a fault in voxmill");
        else
            status = actions[stage](&t);
        record->stage_bytes[stage] += stage < VXM_COMPUTE || (step->to && is_moved(step)) ? t.bytes : 0;
    }
    /* Even after an error: no launch may outlive its buffers. */
    if (stage == VXM_COMPUTE && vxm_device_finish(flow->device) != VXM_OK)
        status = vxm_check_cancelled(&flow->engine->runtime);
    if (stage == VXM_WRITE && pass->target && pass->target->visitor && status == VXM_OK)
        status = visit_tile(flow, tile, (int)(number % VXM_RING));
    record->stage_seconds[stage] += vxm_os_seconds() - start;
    return status;
}
