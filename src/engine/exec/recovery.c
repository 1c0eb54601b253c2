/* What to do when a device fails: less memory, then shorter launches on a new context, then the next device. */
#include "engine/exec/run.h"

#include <string.h>

enum { MOST_HALVINGS = 12, MOST_LOSSES = 3 };

const char *vxm_sameness(const vxm_run *run)
{
    return run->inexact ? "same result but for rounding" : "same result";
}

static void announce(vxm_run *run, const vxm_phrase *remedy)
{
    vxm_record *record = &run->engine->record;
    char cause[VXM_MESSAGE_SIZE];
    memcpy(cause, run->runtime->message, sizeof cause);
    vxm_clear_error(run->runtime);
    VXM_WARN(run->runtime, "%s; %s, %s", cause, remedy->text, vxm_sameness(run));
    if (record->recovery_count < VXM_RECORDED)
        record->recoveries[record->recovery_count] = vxm_phrase_of("%s; %s", cause, remedy->text);
    record->recovery_count++;
}

static vxm_status give_up(vxm_run *run, vxm_status status, const char *cure)
{
    char cause[VXM_MESSAGE_SIZE];
    memcpy(cause, run->runtime->message, sizeof cause);
    vxm_clear_error(run->runtime);
    return VXM_FAIL(run->runtime, status, "%s. %s", cause, cure);
}

static vxm_status take_next_device(vxm_run *run, int from)
{
    VXM_TRY(vxm_engine_choose(run->engine, from));
    run->device_budget = vxm_engine_device_budget(run->engine);
    run->halvings = run->losses_of_device = 0;
    return VXM_OK;
}

/* The device has failed its self-test, before any work. The choice is made again as if that had been known. */
static vxm_status choose_again(vxm_run *run)
{
    vxm_clear_error(run->runtime);
    vxm_engine_close(run->engine);
    return take_next_device(run, run->engine->chosen_number);
}

static vxm_status leave_device(vxm_run *run, bool for_memory)
{
    vxm_engine *engine = run->engine;
    vxm_engine_close(engine);
    if (!vxm_device_word_is_open(vxm_engine_device_word(engine)))
        return for_memory
                   ? give_up(run, VXM_ERROR_SPACE, "Close the programs that hold its memory, or use --device cpu")
                   : give_up(
                         run, VXM_ERROR_DEVICE,
                         "It did not recover: use --device auto, which moves on to the next device, or --device cpu");
    /* The native CPU is always further down the list, and never fails in these ways. */
    VXM_TRY(take_next_device(run, engine->chosen_number + 1));
    const vxm_phrase remedy = vxm_phrase_of("finishing on %s", engine->chosen.name);
    announce(run, &remedy);
    return VXM_OK;
}

/* Half of what the plan used, not of what it was allowed, so that the next plan is sure to differ. */
static void halve_budget(vxm_run *run)
{
    run->device_budget = VXM_MIN(run->device_budget, run->planned_device_bytes) / 2;
    run->halvings++;
}

vxm_status vxm_recover(vxm_run *run, vxm_status status, bool while_planning)
{
    vxm_engine *engine = run->engine;
    if (while_planning && status == VXM_ERROR_SPACE && run->halvings) {
        vxm_clear_error(run->runtime);
        vxm_record_error(run->runtime, status, "%s has too little free memory for this job", engine->chosen.name);
        return leave_device(run, true);
    }
    if (status == VXM_ERROR_SPACE && run->overflowed && !run->unpacked) {
        const vxm_phrase remedy = vxm_phrase_of("continuing without packing");
        run->unpacked = true;
        announce(run, &remedy);
        return VXM_OK;
    }
    if (status != VXM_ERROR_DEVICE || while_planning || engine->record.recovery_count == VXM_MOST_RECOVERIES)
        return status;
    if (vxm_engine_objection(engine))
        return choose_again(run);

    vxm_phrase remedy;
    if (engine->device && engine->device->out_of_memory) {
        if (run->halvings >= MOST_HALVINGS)
            return leave_device(run, true);
        vxm_engine_clear_device(engine);
        halve_budget(run);
        remedy = vxm_phrase_of("another program may hold memory; continuing with %s",
                               vxm_bytes_text((double)run->device_budget).text);
    } else {
        if (++run->losses_of_device > MOST_LOSSES)
            return leave_device(run, false);
        vxm_engine_close(engine);
        engine->caution = VXM_MAX(engine->caution, run->losses_of_device);
        /* NVIDIA's driver gives one code for a lost context and for a late failure to allocate. */
        if (run->losses_of_device > 1 && run->planned_device_bytes > 16 * VXM_MIB)
            halve_budget(run);
        remedy = vxm_phrase_of("reopening it, with shorter launches");
    }
    announce(run, &remedy);
    return VXM_OK;
}
