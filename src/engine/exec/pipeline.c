/* The pipeline: a thread for each stage, while the caller's thread shows progress. A stage takes a tile when the one
 * before has finished it, and the one after has freed its slot. */
#include "engine/exec/pipeline.h"

#define BRIEF_SECONDS 0.1 /* one tile, or one stage, that is done by then needs no threads to show progress */
#define FEW_SECONDS 5e-4  /* the awake tiles of an iteration, if they take less than threads do to start */
#define PROGRESS_INTERVAL 0.05

typedef struct pipeline pipeline;

typedef struct lane {
    pipeline *line;
    vxm_stage stage;
    int64_t done;
    vxm_condition woken;
    vxm_thread thread;
} lane;

struct pipeline {
    vxm_flow flow;
    vxm_runtime *runtime;
    const vxm_box *box;
    int64_t tiles;
    double from, to;
    int lane_count;
    lane lanes[VXM_STAGES];
    vxm_mutex lock;
    vxm_condition ended;
    enum { WAITING, RUNNING, STOPPED } state;
};

static vxm_status run_tile(lane *own)
{
    const pipeline *line = own->line;
    const vxm_flow *flow = &line->flow;
    const int64_t index = flow->awake ? flow->awake[own->done] : own->done / flow->pass->parts;
    const vxm_box tile = vxm_box_piece(line->box, flow->pass->tile, index);
    VXM_TRY(vxm_check_cancelled(line->runtime));
    return vxm_flow_run_stage(flow, own->stage, &tile, own->done);
}

static vxm_status show_progress(const pipeline *line, int64_t done)
{
    return vxm_show_progress(line->runtime, line->from + (line->to - line->from) * (double)done / (double)line->tiles);
}

static vxm_status run_serially(pipeline *line)
{
    line->flow.on_callers_thread = true;
    for (int64_t tile = 0; tile < line->tiles; tile++) {
        VXM_TRY(show_progress(line, tile));
        for (lane *own = line->lanes; own < line->lanes + line->lane_count; own++) {
            VXM_TRY(run_tile(own));
            own->done++;
        }
    }
    return VXM_OK;
}

static void set_state(pipeline *line, int state)
{
    line->state = state;
    for (int i = 0; i < line->lane_count; i++)
        vxm_wake_one(&line->lanes[i].woken);
    vxm_wake_one(&line->ended);
}

static void *run_lane(void *argument)
{
    lane *own = argument;
    pipeline *line = own->line;
    lane *before = own > line->lanes ? own - 1 : NULL;
    lane *after = own < line->lanes + line->lane_count - 1 ? own + 1 : NULL;
    vxm_lock(&line->lock);
    while (line->state != STOPPED && own->done < line->tiles) {
        if (line->state == WAITING || (before && before->done <= own->done) ||
            (after && after->done + VXM_RING <= own->done)) {
            vxm_wait(&own->woken, &line->lock);
            continue;
        }
        vxm_unlock(&line->lock);
        const vxm_status status = run_tile(own);
        vxm_lock(&line->lock);
        own->done += status == VXM_OK;
        if (status != VXM_OK || (!after && own->done == line->tiles))
            set_state(line, STOPPED);
        if (before)
            vxm_wake_one(&before->woken);
        if (after)
            vxm_wake_one(&after->woken);
    }
    vxm_unlock(&line->lock);
    return NULL;
}

/* False, with nothing done, if the system has too few threads to give. */
static bool run_together(pipeline *line)
{
    int started = 0;
    while (started < line->lane_count &&
           vxm_thread_start(&line->lanes[started].thread, run_lane, &line->lanes[started]))
        started++;
    vxm_lock(&line->lock);
    set_state(line, started == line->lane_count ? RUNNING : STOPPED);
    while (line->state != STOPPED) {
        const int64_t done = line->lanes[line->lane_count - 1].done;
        vxm_unlock(&line->lock);
        show_progress(line, done); /* if it cancels, the stages find that at their next checkpoint */
        vxm_lock(&line->lock);
        if (line->state != STOPPED)
            vxm_wait_at_most(&line->ended, &line->lock, PROGRESS_INTERVAL);
    }
    vxm_unlock(&line->lock);
    for (int i = 0; i < started; i++)
        vxm_thread_join(line->lanes[i].thread);
    if (started < line->lane_count)
        VXM_WARN(line->runtime, "the system refused a thread; reading, computing and writing take turns, same result");
    return started == line->lane_count;
}

vxm_status vxm_run_pipeline(const vxm_flow *flow, const vxm_box *box, double from, double to, int64_t *finished)
{
    const vxm_pass *pass = flow->pass;
    const int64_t tiles = flow->awake ? flow->awake_count : vxm_box_pieces(box, pass->tile) * pass->parts;
    pipeline line = {*flow, &flow->engine->runtime, box, tiles, from, to, .state = WAITING};
    vxm_mutex_init(&line.lock);
    vxm_condition_init(&line.ended);
    for (vxm_stage stage = 0; stage < VXM_STAGES; stage++) {
        if (!vxm_flow_has_stage(flow, stage))
            continue;
        line.lanes[line.lane_count] = (lane){.line = &line, .stage = stage};
        vxm_condition_init(&line.lanes[line.lane_count++].woken);
    }
    const bool one_core = line.runtime->threads == 1 && !vxm_pass_transfers(pass);
    const bool brief =
        (pass->tiles == 1 || line.lane_count == 1) && pass->seconds < BRIEF_SECONDS * vxm_pass_iterations(pass);
    const bool few =
        flow->awake && pass->seconds * (double)tiles < FEW_SECONDS * (double)pass->tiles * vxm_pass_iterations(pass);
    const bool serial = one_core || brief || few;
    line.runtime->crowded = !serial && vxm_pass_transfers(pass); /* a driver spins while it waits */
    if (serial || !run_together(&line))
        run_serially(&line);
    line.runtime->crowded = false;
    *finished = line.lanes[line.lane_count - 1].done / pass->parts;
    for (int i = 0; i < line.lane_count; i++)
        vxm_condition_destroy(&line.lanes[i].woken);
    vxm_condition_destroy(&line.ended);
    vxm_mutex_destroy(&line.lock);
    return vxm_check_cancelled(line.runtime);
}
